//! Echoes what many clients send at once. See the `server` example for the files.

use kemtls::{
    Identity, ServerConfig,
    tokio::{Acceptor, Socket, Stream},
};
use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpListener,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config =
        ServerConfig::builder().identity(Identity::load("server.pem", "server.key")?).build()?;
    let listener =
        TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:4433".into())).await?;
    eprintln!("listening on {}", listener.local_addr()?);
    let mut acceptor = Acceptor::new(listener, config).on_error(|_, error| eprintln!("{error}"));
    loop {
        let (stream, _) = acceptor.accept().await;
        tokio::spawn(async { echo(stream).await.unwrap_or_else(|error| eprintln!("{error}")) });
    }
}

async fn echo(stream: Stream<Socket>) -> io::Result<()> {
    let (mut reader, mut writer) = io::split(stream);
    io::copy(&mut reader, &mut writer).await?;
    writer.shutdown().await
}
