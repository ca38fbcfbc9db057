//! A rustls server for `kemtls-lab handshakes --server` and `load --server`, which give it
//! `$ADDRESS`, `$CERT` and `$KEY`. It answers every request with 1024 bytes, and sends no tickets.

use std::{
    env,
    error::Error,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let chain = CertificateDer::pem_file_iter(env::var("CERT")?)?;
    let chain = chain.collect::<std::result::Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(env::var("KEY")?)?;
    let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.send_tls13_tickets = 0;
    let config = Arc::new(config);
    for socket in TcpListener::bind(env::var("ADDRESS")?)?.incoming() {
        let (config, socket) = (config.clone(), socket?);
        // It is the client that reports a failure.
        thread::spawn(move || serve(config, socket));
    }
    Ok(())
}

fn serve(config: Arc<ServerConfig>, socket: TcpStream) -> Result<()> {
    socket.set_nodelay(true)?;
    let answer = format!("HTTP/1.1 200 OK\r\nContent-Length: 1024\r\n\r\n{}", "0".repeat(1024));
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config)?, socket));
    let mut line = String::new();
    while stream.read_line(&mut line)? > 0 {
        if line == "\r\n" {
            stream.get_mut().write_all(answer.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}
