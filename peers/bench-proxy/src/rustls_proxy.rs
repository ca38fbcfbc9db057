//! The plainest proxy that tokio-rustls allows: X25519, ECDSA, no tickets, no limits and no log.
//! The benchmark starts its own program again to run it.

use std::{io, sync::Arc};

use anyhow::{Result, bail};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    io::copy_bidirectional_with_sizes,
    net::{TcpListener, TcpStream},
    runtime::Builder,
};
use tokio_rustls::TlsAcceptor;

/// The variable that makes this program the proxy. It holds the provider, the size of a buffer in
/// KiB, `one` or `all` for the threads, and the backend's port.
pub const SETTINGS: &str = "RUSTLS_PROXY";

pub fn run(settings: &str) -> Result<()> {
    let [provider, kibibytes, threads, backend] = settings.split(' ').collect::<Vec<_>>()[..]
    else {
        bail!("{SETTINGS} needs four words");
    };
    let acceptor = TlsAcceptor::from(Arc::new(config(provider)?));
    let (buffer, backend) = (kibibytes.parse::<usize>()? * 1024, backend.parse()?);
    let mut runtime =
        if threads == "one" { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let accepting = async move {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        eprintln!("listening on {}", listener.local_addr()?);
        loop {
            let (socket, _) = listener.accept().await?;
            tokio::spawn(forward(acceptor.clone(), socket, backend, buffer));
        }
    };
    // As a task, the loop hands its connections over without waking another thread.
    runtime.enable_io().build()?.block_on(async { tokio::spawn(accepting).await? })
}

fn config(provider: &str) -> Result<ServerConfig> {
    let provider = match provider {
        "graviola" => rustls_graviola::default_provider(),
        _ => aws_lc_rs::default_provider(),
    };
    let chain = CertificateDer::pem_file_iter("ecdsa.pem")?.collect::<Result<_, _>>()?;
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file("ecdsa.key")?)?;
    config.send_tls13_tickets = 0;
    config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
    Ok(config)
}

async fn forward(
    acceptor: TlsAcceptor,
    socket: TcpStream,
    port: u16,
    len: usize,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut client = acceptor.accept(socket).await?;
    let mut backend = TcpStream::connect(("127.0.0.1", port)).await?;
    backend.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut client, &mut backend, len, len).await.map(drop)
}
