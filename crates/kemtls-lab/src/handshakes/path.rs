//! The path to a lab server: an emulated link, loopback, or a real path.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpStream},
    process::Command,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use kemtls::Address;
use kemtls_traits::Algorithms;
use serde::{Deserialize, Serialize};
use socket2::Socket;

use crate::{
    link::{self, Accuracy, End, Link, Queues, Shape, units},
    server::{
        self, DEFAULT_CONGESTION, Registry, Server,
        control::Credentials,
        other::{Other, Stack},
    },
    setup::Setup,
    view::number,
};

#[derive(clap::Args)]
#[group(id = "path")]
#[command(next_help_heading = "Link")]
pub(crate) struct Flags {
    #[command(flatten)]
    emulation: link::Flags,
    /// TCP's congestion control; with --target, the client's
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONGESTION)]
    pub(crate) congestion: String,
    /// Measure the real path to a `kemtls-lab serve`, in place of an emulated link
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "emulation")]
    target: Option<Address>,
    /// Give up on a handshake after this long
    #[arg(long, value_name = "TIME", default_value = "120s", value_parser = units::duration)]
    pub(crate) timeout: Duration,
    /// Make the client's computing take this many times as long, as on a small device
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub(crate) client_slowdown: Option<u32>,
    /// Never have two handshakes under way, even on a slow link
    #[arg(long)]
    one_at_a_time: bool,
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
    pub(crate) client_slowdown: Option<u32>,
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
        let slowed = self.client_slowdown.map(|times| format!(", a client {times} times as slow"));
        format!("{way}, congestion control {ours}{server}{}", slowed.unwrap_or_default())
    }

    /// How the emulator fell short of the link that was asked for.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let Some((shape, emulator)) = self.emulated.as_ref().zip(self.emulator.as_ref()) else {
            return Vec::new();
        };
        let (late_ms, rtt_ms, lost) =
            (emulator.late_us_p99 / 1000.0, shape.rtt_ms, emulator.overruns);
        let late = (late_ms > (rtt_ms * 0.02).max(0.25)).then(|| {
            format!(
                "the emulator was late: by {} ms or more for one packet in a hundred, on a round \
                 trip of {rtt_ms} ms; measure on an idle machine, or at a lower rate",
                number(late_ms)
            )
        });
        let behind = (lost > 0).then(|| {
            format!("the emulator fell behind and lost {lost} packets; raise net.core.rmem_max")
        });
        let stopped =
            emulator.failure.as_ref().map(|cause| format!("the emulator stopped: {cause}"));
        [late, behind, stopped].into_iter().flatten().collect()
    }
}

/// Which way a connection takes to the server.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    /// Over the emulated link, if there is one.
    Measured,
    /// Around the emulated link, for what is not timed.
    Direct,
}

/// On a shorter round trip, another handshake's computing would show in this one's time.
const SLOW_RTT_MS: f64 = 10.0;

/// Its clones share the link and the server.
#[derive(Clone)]
pub(crate) struct Path {
    pub(crate) shape: Option<Shape>,
    pub(crate) timeout: Duration,
    /// The server's. Its port is 0 until there is one.
    pub(crate) address: SocketAddr,
    pub(crate) client_slowdown: Option<u32>,
    /// Whether its handshakes may run beside others.
    pub(crate) side_by_side: bool,
    target: Option<String>,
    congestion: String,
    _server: Option<Arc<Server>>,
    link: Option<Arc<Link>>,
}

impl Flags {
    /// The one path that the flags describe.
    pub(crate) fn open(&self, table: &'static Algorithms, seed: u64) -> Result<Path> {
        self.over(self.shape()?, &Registry::new(table, &self.congestion), seed)
    }

    pub(crate) fn shape(&self) -> Result<Option<Shape>> {
        self.emulation.shape()
    }

    /// Each path of a sweep. Their servers share one set of keys.
    pub(crate) fn open_all(&self, registry: &Arc<Registry>, seed: u64) -> Result<Vec<Path>> {
        let shapes = self.emulation.shapes()?.into_iter().zip(0..);
        shapes
            .map(|(shape, number)| self.over(shape, registry, seed.wrapping_add(number)))
            .collect()
    }

    /// With this link in place of the one that the flags describe.
    pub(crate) fn over(
        &self,
        shape: Option<Shape>,
        registry: &Arc<Registry>,
        seed: u64,
    ) -> Result<Path> {
        let Self { congestion, timeout, .. } = self;
        let mut path = match &self.target {
            Some(target) => Path::to(target, congestion, *timeout)?,
            None => Path::new(shape, Queues::OnePerConnection, congestion, *timeout, seed)?
                .served(registry.clone())?,
        };
        path.client_slowdown = self.client_slowdown;
        path.side_by_side &= !self.one_at_a_time;
        Ok(path)
    }
}

impl Path {
    /// Over a link of this shape, or else over loopback. It has no server yet.
    pub(crate) fn new(
        shape: Option<Shape>,
        queues: Queues,
        congestion: &str,
        timeout: Duration,
        seed: u64,
    ) -> Result<Self> {
        let link = shape.as_ref().map(|shape| Link::new(shape, queues, seed)).transpose()?;
        let host = if link.is_some() { Link::server_address() } else { Ipv4Addr::LOCALHOST };
        Ok(Self {
            side_by_side: shape.as_ref().is_some_and(|shape| shape.rtt_ms >= SLOW_RTT_MS),
            shape,
            timeout,
            address: (host, 0).into(),
            client_slowdown: None,
            target: None,
            congestion: congestion.into(),
            _server: None,
            link: link.map(Arc::new),
        })
    }

    /// To a server that runs already.
    pub(crate) fn to(target: &Address, congestion: &str, timeout: Duration) -> Result<Self> {
        let (address, target) = (reach(target, timeout)?, Some(target.to_string()));
        let path =
            Self { address, target, ..Self::new(None, Queues::Shared, congestion, timeout, 0)? };
        path.socket(Route::Measured).map(|_| path)
    }

    /// With a server in this process.
    pub(crate) fn served(&self, registry: Arc<Registry>) -> Result<Self> {
        let listener =
            link::listen(self.socket(Route::Direct)?, self.at(0).address, &self.congestion)?;
        let path = self.at(listener.local_addr()?.port());
        Ok(Self { _server: Some(Arc::new(Server::start(registry, listener, 1)?)), ..path })
    }

    /// With a server of the user's, which has the set-up's keys.
    pub(crate) fn served_by(
        &self,
        stack: &Stack,
        setup: &Setup,
        registry: &Registry,
    ) -> Result<(Self, Other, Credentials)> {
        let probe =
            link::listen(self.socket(Route::Direct)?, self.at(0).address, &self.congestion)?;
        let path = self.at(probe.local_addr()?.port());
        drop(probe);
        let (server, credentials) =
            Other::start(stack, (setup, registry), path.address, |command| self.host(command))?;
        Ok((path, server, credentials))
    }

    /// The same link, to another port.
    pub(crate) fn at(&self, port: u16) -> Self {
        Self { address: (self.address.ip(), port).into(), _server: None, ..self.clone() }
    }

    /// Has the command's process start at the far end.
    pub(crate) fn host(&self, command: &mut Command) -> Result<()> {
        Ok(self.link.iter().try_for_each(|link| link.host(command, &self.congestion))?)
    }

    /// A socket that has yet to connect.
    pub(crate) fn socket(&self, route: Route) -> Result<Socket> {
        let socket = match (&self.link, route) {
            (Some(link), Route::Measured) => link.socket(End::Client),
            (Some(link), Route::Direct) => link.socket(End::Server),
            (None, _) => server::socket_for(self.address),
        }?;
        link::tune(&socket, &self.congestion)?;
        socket.set_read_timeout(Some(self.timeout))?;
        Ok(socket)
    }

    /// A connection for a question to the server.
    pub(crate) fn control(&self) -> Result<TcpStream> {
        let socket = self.socket(Route::Direct)?;
        let connected = socket.connect_timeout(&self.address.into(), self.timeout);
        connected.with_context(|| format!("cannot connect to {}", self.address))?;
        Ok(socket.into())
    }

    /// The CPU time that this process has spent on emulating it.
    pub(crate) fn emulator_cpu(&self) -> Duration {
        self.link.as_ref().map(|link| link.cpu()).unwrap_or_default()
    }

    /// The share of packets lost, which is not known of a real path.
    pub(crate) fn loss(&self) -> Option<f64> {
        let percent = self.shape.as_ref().map_or(0.0, |shape| shape.loss_percent);
        self.target.is_none().then_some(percent / 100.0)
    }

    pub(crate) fn record(&self, server_congestion: &str) -> Record {
        Record {
            target: self.target.clone(),
            emulated: self.shape.clone(),
            congestion: self.congestion.clone(),
            server_congestion: server_congestion.into(),
            emulator: self.link.as_ref().map(|link| link.accuracy()),
            client_slowdown: self.client_slowdown,
        }
    }
}

/// The first of a host's addresses that takes a connection. Timings then leave the name's look-up out.
fn reach(target: &Address, timeout: Duration) -> Result<SocketAddr> {
    let socket = kemtls::dial::connect(target, timeout.min(Duration::from_secs(20)));
    let address = socket.and_then(|socket| socket.peer_addr());
    address.map_err(|cause| anyhow!("cannot connect to {target}: {cause}"))
}
