use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
    path::Path,
    str::FromStr,
    sync::Arc,
};

use ipnet::IpNet;
use kemtls::Address;
use socket2::SockAddr;

/// A place to listen or to connect to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Endpoint {
    Tcp(Address),
    Unix(Arc<Path>),
}

/// Some peers, by where they connect from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Network {
    Ip(IpNet),
    Unix,
}

impl Endpoint {
    pub(crate) fn takes_a_free_port(&self) -> bool {
        matches!(self, Self::Tcp(address) if address.port() == 0)
    }

    /// Refuses a path that no socket can have.
    pub(crate) fn check(&self) -> Result<(), String> {
        match self {
            Self::Unix(path) if SockAddr::unix(path).is_err() => {
                Err(format!("{self} is too long for a Unix socket, which takes about 100 bytes"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses what cannot be dialled, by a listener at `own`.
    pub(crate) fn check_target(&self, own: Option<&Self>) -> Result<(), String> {
        if self.takes_a_free_port() {
            Err(format!("{self} cannot be dialled: port 0 is only for listening"))
        } else if own == Some(self) {
            Err(format!("{self} is this listener's own address"))
        } else {
            self.check()
        }
    }

    /// A name is looked up each time, so that a backend may move.
    pub(super) async fn resolve(&self) -> io::Result<Vec<SockAddr>> {
        match self {
            Self::Unix(path) => Ok(vec![SockAddr::unix(path)?]),
            Self::Tcp(address) => {
                let found = tokio::net::lookup_host((address.host().as_str(), address.port()));
                Ok(found.await?.map(Into::into).collect())
            }
        }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_path = ["/", "./", "../"].iter().any(|start| text.starts_with(start));
        match text.strip_prefix("unix:").or(is_path.then_some(text)) {
            Some("") => Err("unix: needs a path".into()),
            Some(path) => Ok(Self::Unix(Path::new(path).into())),
            None => text.parse().map(Self::Tcp).map_err(|error| error.to_string()),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

impl Network {
    /// A peer without an address is on a Unix socket.
    pub(crate) fn contains(&self, peer: Option<SocketAddr>) -> bool {
        match (self, peer) {
            (Self::Ip(network), Some(peer)) => network.contains(&peer.ip()),
            (Self::Unix, None) => true,
            _ => false,
        }
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        if text == "unix" {
            return Ok(Self::Unix);
        }
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self::Ip).map_err(|_| "expected an address, a network as 10.0.0.0/24, or unix")
    }
}

/// An IP socket's address. IPv4 peers of an IPv6 listener get their own form back.
pub(super) fn canonical(address: &SockAddr) -> Option<SocketAddr> {
    address.as_socket().map(|address| (address.ip().to_canonical(), address.port()).into())
}
