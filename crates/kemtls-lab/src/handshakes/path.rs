//! The path to a lab server: an emulated link, loopback, or a real path.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpStream},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use kemtls::Address;
use kemtls_traits::Algorithms;
use serde::{Deserialize, Serialize};
use socket2::Socket;

use crate::{
    link::{self, Accuracy, Link, Shape, units},
    server::{self, DEFAULT_CONGESTION, Server},
};

#[derive(clap::Args)]
#[group(id = "path")]
#[command(next_help_heading = "Link")]
pub(crate) struct Flags {
    #[command(flatten)]
    emulation: link::Flags,
    /// TCP's congestion control; with --target, the client's
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONGESTION)]
    congestion: String,
    /// Measure the real path to a `kemtls-lab serve`, in place of an emulated link
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "emulation")]
    target: Option<Address>,
    /// Give up on a handshake after this long
    #[arg(long, value_name = "TIME", default_value = "120s", value_parser = units::duration)]
    timeout: Duration,
}

/// `link` in the results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    /// A real path's far end.
    pub(crate) target: Option<String>,
    pub(crate) emulated: Option<Shape>,
    pub(crate) congestion: String,
    pub(crate) server_congestion: String,
    pub(crate) emulator: Option<Accuracy>,
}

impl Record {
    /// All that was asked for, and nothing that was measured.
    pub(crate) fn conditions(&self) -> String {
        let way = match (&self.emulated, &self.target) {
            (Some(shape), _) => shape.to_string(),
            (None, Some(target)) => format!("the real path to {target}"),
            (None, None) => "loopback".into(),
        };
        let (ours, theirs) = (&self.congestion, &self.server_congestion);
        let server = if ours == theirs { String::new() } else { format!(" and {theirs}") };
        format!("{way}, congestion control {ours}{server}")
    }
}

/// Which of a path's two addresses a connection goes to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    /// Over the emulated link, if there is one.
    Measured,
    /// Around the emulated link, for what is not timed.
    Direct,
}

pub(crate) struct Path {
    pub(crate) shape: Option<Shape>,
    pub(crate) timeout: Duration,
    target: Option<String>,
    congestion: String,
    measured: SocketAddr,
    direct: SocketAddr,
    _server: Option<Server>,
    link: Option<Link>,
}

impl Path {
    pub(crate) fn open(flags: &Flags, table: &'static Algorithms, seed: u64) -> Result<Self> {
        let Flags { emulation, congestion, target, timeout } = flags;
        match target {
            Some(target) => Self::to(target, congestion, *timeout),
            None => Self::own(emulation.shape()?, congestion, *timeout, table, seed),
        }
    }

    /// To a server in this process: over a link of this shape, or else over loopback.
    pub(crate) fn own(
        shape: Option<Shape>,
        congestion: &str,
        timeout: Duration,
        table: &'static Algorithms,
        seed: u64,
    ) -> Result<Self> {
        let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let (link, far_end) =
            shape.as_ref().map(|shape| Link::new(shape, seed)).transpose()?.unzip();
        let near = link::listen(socket(link.as_ref(), loopback)?, loopback, congestion)?;
        let far =
            far_end.map(|end| link::listen(end, (Link::server_address(), 0).into(), congestion));
        let far = far.transpose()?;
        let (measured, direct) = (far.as_ref().unwrap_or(&near).local_addr()?, near.local_addr()?);
        let _server = Some(Server::start(table, far.into_iter().chain([near]), congestion, 1)?);
        let congestion = congestion.into();
        Ok(Self { shape, timeout, target: None, congestion, measured, direct, _server, link })
    }

    /// To a server that runs already.
    pub(crate) fn to(target: &Address, congestion: &str, timeout: Duration) -> Result<Self> {
        let address = reach(target, timeout)?;
        link::tune(&server::socket_for(address)?, congestion)?;
        Ok(Self {
            shape: None,
            timeout,
            target: Some(target.to_string()),
            congestion: congestion.into(),
            measured: address,
            direct: address,
            _server: None,
            link: None,
        })
    }

    pub(crate) fn address(&self, route: Route) -> SocketAddr {
        if route == Route::Measured { self.measured } else { self.direct }
    }

    /// A socket that has yet to connect.
    pub(super) fn socket(&self) -> Result<Socket> {
        let socket = socket(self.link.as_ref(), self.measured)?;
        link::tune(&socket, &self.congestion)?;
        socket.set_read_timeout(Some(self.timeout))?;
        Ok(socket)
    }

    /// A connection for a question to the server.
    pub(crate) fn control(&self) -> Result<TcpStream> {
        let socket = self.socket()?;
        let connected = socket.connect_timeout(&self.direct.into(), self.timeout);
        connected.with_context(|| format!("cannot connect to {}", self.direct))?;
        Ok(socket.into())
    }

    pub(crate) fn record(&self, server_congestion: &str) -> Record {
        Record {
            target: self.target.clone(),
            emulated: self.shape.clone(),
            congestion: self.congestion.clone(),
            server_congestion: server_congestion.into(),
            emulator: self.link.as_ref().map(Link::accuracy),
        }
    }
}

/// The first of a host's addresses that takes a connection. Timings then leave the name's look-up out.
pub(crate) fn reach(target: &Address, timeout: Duration) -> Result<SocketAddr> {
    let socket = kemtls::dial::connect(target, timeout.min(Duration::from_secs(20)));
    let address = socket.and_then(|socket| socket.peer_addr());
    address.map_err(|cause| anyhow!("cannot connect to {target}: {cause}"))
}

fn socket(link: Option<&Link>, peer: SocketAddr) -> io::Result<Socket> {
    link.map_or_else(|| server::socket_for(peer), Link::client_socket)
}
