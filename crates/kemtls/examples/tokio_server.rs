//! Echoes what many clients send at once. See the `server` example for the files.

use kemtls::{Identity, ServerConfig, tokio::Stream};
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config =
        ServerConfig::builder().identity(Identity::load("server.pem", "server.key")?).build()?;
    let listener =
        TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:4433".into())).await?;
    eprintln!("listening on {}", listener.local_addr()?);
    loop {
        let echo = echo(config.clone(), listener.accept().await?.0);
        tokio::spawn(async { echo.await.unwrap_or_else(|error| eprintln!("{error}")) });
    }
}

async fn echo(config: ServerConfig, socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut reader, mut writer) = io::split(Stream::accept(&config, socket).await?);
    io::copy(&mut reader, &mut writer).await?;
    writer.shutdown().await
}
