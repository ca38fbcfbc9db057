//! Connects twice to the `tokio_server` example: the second time by PDK, with the key that it
//! learnt. See the `server` example for the files.

use kemtls::{ClientConfig, TrustStore, tokio::Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("localhost:4433".into());
    let config = ClientConfig::builder()
        .trust(TrustStore::load("ca/trust.pem")?)
        .cache_in_memory()
        .build()?;
    for _ in 0..2 {
        let (mut stream, mut answer) = (Stream::connect(&config, &address).await?, String::new());
        stream.write_all(b"hello").await?;
        stream.shutdown().await?;
        stream.read_to_string(&mut answer).await?;
        println!("{answer} over {}", stream.negotiated().protocol);
    }
    Ok(())
}
