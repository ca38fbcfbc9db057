//! Sends a line to the `server` example, and prints the answer. See there for the files.

use std::io::{self, Write};

use kemtls::{ClientConfig, TrustStore, blocking::Stream};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("localhost:4433".into());
    let config = ClientConfig::builder().trust(TrustStore::load("ca/trust.pem")?).build()?;
    let mut stream = Stream::connect(&config, &address)?;
    eprintln!("{:#?}", stream.negotiated());
    stream.write_all(b"hello\n")?;
    stream.close()?;
    io::copy(&mut stream, &mut io::stdout())?;
    Ok(())
}
