//! One interface to every TLS stack, ours included, so that a case is written once.

mod binary;
mod go;
mod library;
mod openssl;
mod rustls;

use std::{
    fmt,
    net::TcpStream,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::Result;
use kemtls::algorithms::{CipherSuite, Group};

pub use self::{binary::Binary, go::Go, library::Library, openssl::OpenSsl, rustls::Rustls};
use crate::{facts::Facts, pki::Credential, relay::Listener};

/// What one side made of a connection. Success includes the whole dialogue.
pub type Outcome = Result<Facts>;

/// Both methods write secrets to [`key_log`] in `folder`, which is theirs for other files too.
pub trait Stack: Sync {
    fn name(&self) -> &'static str;

    fn has(&self, feature: Feature) -> bool;

    /// Starts a server for so many connections, one after the other.
    fn serve(&self, setup: &Setup, connections: usize, folder: &Path) -> Result<Server>;

    /// Connects so many times, keeping tickets in between.
    fn connect(
        &self,
        setup: &Setup,
        connections: usize,
        port: u16,
        folder: &Path,
    ) -> Result<Vec<Outcome>>;
}

pub struct Server {
    pub port: u16,
    /// To be called once the connections have ended.
    pub finish: Box<dyn FnOnce() -> Result<Vec<Outcome>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Client,
    Server,
}

/// What only some stacks can be made to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    ChooseSuite,
    /// Send the key share for a group other than the one that it thinks best.
    OrderGroups,
    /// Offer only [`Setup::scheme`], besides signing with it.
    LimitOfferedSchemes,
    Resume(Role),
    EarlyData,
    UpdateKeys,
    Export,
    HalfClose(Role),
    /// Cut records down to this size.
    Fragment(usize),
    Pad,
    NoMiddleboxCompatibility(Role),
    Cookie,
}

/// One side's settings. Empty lists leave a stack's defaults.
#[derive(Clone, Default)]
pub struct Setup {
    /// Only our servers take more than one.
    pub credentials: Vec<Credential>,
    /// What the peer's chain must lead to. With it, a server requires a client certificate.
    pub root: Option<PathBuf>,
    /// The name that a client wants, or that a stock server expects to be asked for.
    pub name: Option<&'static str>,
    /// A client sends a share for the first, and for X25519 if that is the second.
    pub groups: Vec<&'static Group>,
    pub suite: Option<&'static CipherSuite>,
    /// The one signature scheme for handshakes.
    pub scheme: Option<u16>,
    /// Offer every group and scheme that the stack has, those that are off by default too.
    pub everything: bool,
    pub alpn: Vec<&'static str>,
    /// A client sends 0-RTT data where a ticket allows it; a server issues such tickets.
    pub early_data: bool,
    pub update_keys: bool,
    /// The server answers only after the client's close_notify.
    pub half_close: bool,
    pub fragment: Option<usize>,
    pub padding: Option<usize>,
    pub no_middlebox_compatibility: bool,
    pub cookie: bool,
    pub only_tls12: bool,
    /// Where our client keeps servers' chains. It then keeps no tickets.
    pub cache: Option<PathBuf>,
    /// How long the relay holds back what follows this client's first record.
    pub lag: Duration,
}

pub fn key_log(folder: &Path) -> PathBuf {
    folder.join("keys.log")
}

impl Role {
    pub fn other(self) -> Self {
        self.pick(Self::Server, Self::Client)
    }

    pub fn pick<T>(self, client: T, server: T) -> T {
        match self {
            Self::Client => client,
            Self::Server => server,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.pick("client", "server"))
    }
}

impl Setup {
    fn wanted_name(&self) -> &'static str {
        self.name.unwrap_or(crate::pki::SERVER)
    }

    fn group_names(&self) -> Vec<&'static str> {
        self.groups.iter().map(|group| group.info.name).collect()
    }
}

impl Server {
    fn in_thread(port: u16, serve: impl FnOnce() -> Result<Vec<Outcome>> + Send + 'static) -> Self {
        let mut thread = Awaited(Some(thread::spawn(serve)));
        Self { port, finish: Box::new(move || thread.join()) }
    }

    fn in_process(
        connections: usize,
        serve: impl Fn(TcpStream) -> Outcome + Send + 'static,
    ) -> Result<Self> {
        let listener = Listener::new()?;
        Ok(Self::in_thread(listener.port, move || {
            (0..connections).map(|_| listener.accept().map(&serve)).collect()
        }))
    }
}

/// A thread that is waited for even when its case fails first. It may own a child process, which
/// would otherwise outlive the run.
struct Awaited<T>(Option<thread::JoinHandle<T>>);

impl<T> Awaited<T> {
    fn join(&mut self) -> T {
        self.0.take().unwrap().join().unwrap()
    }
}

impl<T> Drop for Awaited<T> {
    fn drop(&mut self) {
        let _ = self.0.take().map(thread::JoinHandle::join);
    }
}
