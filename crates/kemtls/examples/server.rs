//! Greets each client in turn. Make its files first:
//!
//! ```text
//! kemtls ca init ca
//! kemtls ca issue ca --name localhost --out server
//! ```

use std::{
    io::{self, Write},
    net::{TcpListener, TcpStream},
};

use kemtls::{Identity, ServerConfig, blocking::Stream};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config =
        ServerConfig::builder().identity(Identity::load("server.pem", "server.key")?).build()?;
    let listener = TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:4433".into()))?;
    eprintln!("listening on {}", listener.local_addr()?);
    for socket in listener.incoming() {
        greet(&config, socket?).unwrap_or_else(|error| eprintln!("{error}"));
    }
    Ok(())
}

fn greet(config: &ServerConfig, socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = Stream::accept(config, socket)?;
    let len = io::copy(&mut stream, &mut io::sink())?;
    let protocol = stream.negotiated().protocol;
    stream.write_all(format!("you sent {len} bytes over {protocol}\n").as_bytes())?;
    stream.close()
}
