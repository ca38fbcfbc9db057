//! The lab server: the other end of every measured connection.
//!
//! A client first asks for a set-up, in a line of JSON. The server makes throw-away keys for it,
//! and answers with a root to trust and a name. A ClientHello for that name then gets that set-up,
//! and HTTP inside it.

pub(crate) mod control;
mod cost;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod other;
mod process;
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
pub(crate) use process::{Process, Usage};
pub(crate) use registry::Registry;
pub(crate) use serving::{MAX_ANSWER, TIMING_PATH};

use crate::{
    link::{self, sys},
    terminal,
};

pub(crate) const DEFAULT_CONGESTION: &str = "reno";
/// As large as a main thread's, for KEMs that keep their matrices there.
pub(crate) const STACK_SIZE: usize = 8 << 20;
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
    let _server = Server::start(Registry::new(table, &args.congestion), listener, threads)?;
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
        registry: Arc<Registry>,
        listener: TcpListener,
        threads: usize,
    ) -> Result<Self> {
        let runtime = runtime(threads)?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(serving::accept(listener, registry));
        Ok(Self { _runtime: runtime })
    }
}

pub(crate) fn runtime(threads: usize) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).thread_stack_size(STACK_SIZE).enable_all();
    builder.build().context("cannot start threads")
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

pub(crate) fn socket_for(address: SocketAddr) -> std::io::Result<Socket> {
    Socket::new(Domain::for_address(address), Type::STREAM, None)
}
