//! The lab server: the other end of every measured connection.
//!
//! A client first asks for a set-up, in a line of JSON. The server makes throw-away keys for it,
//! and answers with a root to trust and a name. A ClientHello for that name then gets that set-up,
//! and HTTP inside it.

pub(crate) mod control;
mod cost;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod registry;
mod serving;
mod settings;

use std::{
    convert::Infallible,
    net::{SocketAddr, TcpListener},
    num::NonZeroUsize,
    sync::Arc,
};

use anyhow::{Context, Result};
use kemtls_traits::Algorithms;
use socket2::{Domain, Socket, Type};
use tokio::runtime::Runtime;

pub(crate) use cost::Cost;
use registry::Registry;
pub(crate) use serving::{MAX_ANSWER, TIMING_PATH};

use crate::{
    link::{self, sys},
    terminal,
};

pub(crate) const DEFAULT_CONGESTION: &str = "reno";
/// What the server prints before its address.
pub(crate) const READY: &str = "listening on ";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address to listen on, such as 0.0.0.0:4433. Whoever reaches it can make this machine
    /// generate keys, so open it to the measuring machine alone
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    /// The server's TCP congestion control
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONGESTION)]
    congestion: String,
    /// Threads for connections [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// Serves until the process is killed.
pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Infallible> {
    sys::raise_file_limit();
    let listener = link::listen(socket_for(args.listen)?, args.listen, &args.congestion)?;
    let address = listener.local_addr()?;
    let threads = args.threads.map_or_else(cores, usize::from);
    let _server = Server::start(table, [listener], &args.congestion, threads)?;
    terminal::print(&format!("{READY}{address}\n"))?;
    loop {
        std::thread::park();
    }
}

/// It serves until it is dropped.
pub(crate) struct Server {
    _runtime: Runtime,
}

impl Server {
    pub(crate) fn start(
        table: &'static Algorithms,
        listeners: impl IntoIterator<Item = TcpListener>,
        congestion: &str,
        threads: usize,
    ) -> Result<Self> {
        let (runtime, registry) = (runtime(threads)?, Arc::new(Registry::new(table, congestion)));
        for listener in listeners {
            listener.set_nonblocking(true)?;
            let _inside = runtime.enter();
            let listener = tokio::net::TcpListener::from_std(listener)?;
            runtime.spawn(serving::accept(listener, registry.clone()));
        }
        Ok(Self { _runtime: runtime })
    }
}

/// Its stacks are as large as a main thread's, for KEMs that keep their matrices there.
pub(crate) fn runtime(threads: usize) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).thread_stack_size(8 << 20).enable_all();
    builder.build().context("cannot start threads")
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

pub(crate) fn socket_for(address: SocketAddr) -> std::io::Result<Socket> {
    Socket::new(Domain::for_address(address), Type::STREAM, None)
}
