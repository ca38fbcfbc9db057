//! `kemtls serve`

use std::{io, net::SocketAddr, path::PathBuf, time::Duration};

use kemtls::{Address, Error, ServerConfig, TrustStore, tokio::Stream};
use kemtls_pki::{LoadOptions, Usage};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{
    failure::{Failure, describe},
    output, report, tls,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen, such as 127.0.0.1:4433 or [::]:443; port 0 takes a free one
    #[arg(long, value_name = "ADDR")]
    listen: Address,
    /// Send back what each client sends
    #[arg(long, required = true)]
    echo: bool,
    /// Require a client certificate under these roots
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    #[command(flatten)]
    tls: tls::Args,
}

pub(crate) fn run(args: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    if !args.tls.has_certificate() {
        return Err(Failure::usage(
            "a server needs --cert and --key; `kemtls ca issue` makes them",
        ));
    }
    let mut builder = args.tls.apply(ServerConfig::builder(), Usage::Server, load)?;
    if let Some(roots) = &args.client_ca {
        builder = builder.require_client_auth(TrustStore::load_with(roots, load)?);
    }
    let config = builder.build()?;
    let runtime = tls::runtime(tokio::runtime::Builder::new_multi_thread())?;
    let served = runtime.block_on(listen(&args.listen, config));
    served.map_err(|error| Failure::new(format_args!("cannot listen on {}: {error}", args.listen)))
}

async fn listen(address: &Address, config: ServerConfig) -> io::Result<()> {
    let listener = TcpListener::bind((address.host().as_str(), address.port())).await?;
    output::note(format_args!("listening on {}", listener.local_addr()?));
    loop {
        match listener.accept().await {
            Ok((socket, client)) => drop(tokio::spawn(serve(config.clone(), socket, client))),
            Err(error) => {
                // Most likely out of descriptors, which connections that end will give back.
                output::note(format_args!("warning: cannot accept a connection: {error}"));
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Logs the handshake, and any failure after it.
async fn serve(config: ServerConfig, socket: TcpStream, client: SocketAddr) {
    let served = async {
        socket.set_nodelay(true)?;
        let mut stream = Stream::accept(&config, socket).await?;
        let names = stream.peer().map(|peer| format!(", client names {:?}", peer.names()));
        let summary = report::summary(stream.negotiated());
        output::note(format_args!("{client}: {summary}{}", names.unwrap_or_default()));
        Ok::<_, Error>(echo(&mut stream).await?)
    };
    if let Err(error) = served.await {
        output::note(format_args!("{client}: error: {}", describe(&error)));
    }
}

async fn echo(stream: &mut Stream) -> io::Result<()> {
    // The buffer grows with the traffic, so that a quiet client costs little.
    let mut buffer = vec![0; 1024];
    loop {
        let len = stream.read(&mut buffer).await?;
        if len == 0 {
            return stream.shutdown().await;
        }
        stream.write_all(buffer.get(..len).unwrap_or_default()).await?;
        if len == buffer.len() {
            buffer.resize((4 * len).min(64 * 1024), 0);
        }
    }
}
