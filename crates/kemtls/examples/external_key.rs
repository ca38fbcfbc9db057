//! An echo server that never sees its private key. Another process holds the key, and signs or
//! decapsulates on request. See the `server` example for the files, whose key may be of any kind.
//!
//! ```sh
//! cargo run --example external_key -- key-service key.sock server.key &
//! cargo run --example external_key -- server key.sock server.pem 127.0.0.1:4433 &
//! echo hello | kemtls connect localhost:4433 --ca ca/trust.pem
//! ```
//!
//! Whoever can connect to `key.sock` can use the key, so keep it in a folder of your own.
//!
//! A request is a connection of its own: two bytes for the signature scheme, or zeros to
//! decapsulate, and then the input. The answer is the result, or nothing if the key refuses.

use std::{
    error::Error,
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    time::Duration,
};

use kemtls::{
    ExternalKey, KeyFuture, KeyRequest, KeyResult, ServerConfig,
    algorithms::{KeyRef, SecretBytes},
    pki::{Chain, PrivateKey},
    tokio::{Acceptor, Socket, Stream},
};
use kemtls_crypto::SystemRandom;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

/// More than any request or answer has, and a buffer of this size is never moved as it fills.
const MAX_MESSAGE: usize = 64 * 1024;
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(10));

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["key-service", socket, key] => key_service(socket.as_ref(), key.as_ref()),
        ["server", socket, chain, address] => {
            let key = KeyService { socket: socket.into() };
            let config = ServerConfig::builder().external_identity(Chain::load(chain)?, key);
            Ok(serve(config.build()?, TcpListener::bind(address).await?).await?)
        }
        _ => Err("give `key-service SOCKET KEY` or `server SOCKET CHAIN ADDRESS`".into()),
    }
}

/// The server's handle to the key.
pub(crate) struct KeyService {
    pub(crate) socket: PathBuf,
}

impl ExternalKey for KeyService {
    /// A blocking stream calls this. Without `start`, a tokio stream would too, on another thread.
    fn perform(&self, request: &KeyRequest) -> KeyResult {
        let mut service = UnixStream::connect(&self.socket)?;
        service.write_all(&encode(request))?;
        service.shutdown(Shutdown::Write)?;
        decode(read_message(&service)?)
    }

    /// A tokio stream awaits this, and holds no thread meanwhile.
    fn start(&self, request: &KeyRequest) -> Option<KeyFuture> {
        let (socket, request) = (self.socket.clone(), encode(request));
        Some(Box::pin(async move {
            let mut service = tokio::net::UnixStream::connect(socket).await?;
            service.write_all(&request).await?;
            service.shutdown().await?;
            let mut answer = Vec::with_capacity(MAX_MESSAGE);
            service.take(MAX_MESSAGE as u64).read_to_end(&mut answer).await?;
            decode(answer.into())
        }))
    }
}

fn encode(request: &KeyRequest) -> Vec<u8> {
    let scheme = request.scheme.map_or(0, |scheme| scheme.code);
    [&scheme.to_be_bytes()[..], &request.input].concat()
}

fn decode(answer: SecretBytes) -> KeyResult {
    if answer.is_empty() { Err("the key service refused".into()) } else { Ok(answer) }
}

fn read_message(socket: &UnixStream) -> io::Result<SecretBytes> {
    socket.set_read_timeout(TIMEOUT)?;
    let mut message = Vec::with_capacity(MAX_MESSAGE);
    socket.take(MAX_MESSAGE as u64).read_to_end(&mut message)?;
    Ok(message.into())
}

pub(crate) async fn serve(config: ServerConfig, listener: TcpListener) -> io::Result<()> {
    eprintln!("listening on {}", listener.local_addr()?);
    let mut acceptor = Acceptor::new(listener, config).on_error(|_, error| eprintln!("{error}"));
    loop {
        let (stream, _) = acceptor.accept().await;
        tokio::spawn(async { echo(stream).await.unwrap_or_else(|error| eprintln!("{error}")) });
    }
}

async fn echo(stream: Stream<Socket>) -> io::Result<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    tokio::io::copy(&mut reader, &mut writer).await?;
    writer.shutdown().await
}

/// The process that holds the key. It stands in for an HSM, and answers one request at a time.
pub(crate) fn key_service(socket: &Path, key: &Path) -> Result<(), Box<dyn Error>> {
    let (key, listener) = (PrivateKey::load(key)?, UnixListener::bind(socket)?);
    eprintln!("holding a key of {}", key.algorithm());
    for client in listener.incoming() {
        answer(&key, client?).unwrap_or_else(|error| eprintln!("{error}"));
    }
    Ok(())
}

fn answer(key: &PrivateKey, mut client: UnixStream) -> Result<(), Box<dyn Error>> {
    let request = read_message(&client)?;
    let (code, input) = request.split_first_chunk().ok_or("the request is too short")?;
    let result = match key.as_key_ref() {
        KeyRef::Kem(_, key) => key.decapsulate(input)?,
        KeyRef::Signing(algorithm, key) => {
            let code = u16::from_be_bytes(*code);
            let mut schemes = algorithm.schemes.iter().filter(|scheme| scheme.signs_handshakes);
            let scheme = schemes.find(|scheme| scheme.code == code).ok_or("a wrong scheme")?;
            key.sign(scheme, input, &mut SystemRandom)?.into()
        }
    };
    Ok(client.write_all(&result)?)
}
