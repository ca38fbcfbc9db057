//! The addresses in a plan: where to listen or connect, and where balancers connect from.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    str::FromStr,
    sync::Arc,
};

use ipnet::IpNet;
use kemtls::{Address, dial::interleave};
use socket2::SockAddr;

/// A place to listen or to connect to.
#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// A host and a port.
    Tcp(Address),
    /// A port at every address of this machine, written `:443`.
    Wildcard(u16),
    /// The path of a Unix socket.
    Unix(Arc<Path>),
}

/// Some peers, by where they connect from.
#[derive(Clone, Debug, PartialEq)]
pub enum Network {
    /// Those with an address in this network.
    Ip(IpNet),
    /// Those on a Unix socket.
    Unix,
}

impl Endpoint {
    pub(crate) fn takes_a_free_port(&self) -> bool {
        self.port() == Some(0)
    }

    /// Whether only this machine can connect to it, as far as that shows without DNS.
    pub(crate) fn is_local(&self) -> bool {
        let known = self.known_addresses();
        matches!(self, Self::Unix(_)) || !known.is_empty() && known.iter().all(IpAddr::is_loopback)
    }

    fn port(&self) -> Option<u16> {
        match self {
            Self::Tcp(address) => Some(address.port()),
            Self::Wildcard(port) => Some(*port),
            Self::Unix(_) => None,
        }
    }

    /// The IP addresses that it stands for without DNS.
    fn known_addresses(&self) -> Vec<IpAddr> {
        match self {
            Self::Tcp(address) => match address.host().as_str() {
                "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
                host => host.parse().iter().map(IpAddr::to_canonical).collect(),
            },
            // The second is for a system without IPv6.
            Self::Wildcard(_) => vec![Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()],
            Self::Unix(_) => Vec::new(),
        }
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

    /// Refuses an address that the listener at `own` cannot forward to.
    pub(crate) fn check_target(&self, own: &Self) -> Result<(), String> {
        if self.takes_a_free_port() {
            Err(format!("{self} cannot be dialled: port 0 is only for listening"))
        } else if let Self::Wildcard(port) = self {
            Err(format!("{self} is only for listening; this machine is localhost:{port}"))
        } else if self == own {
            Err(format!("{self} is this listener's own address"))
        } else if loops_back(self, own) {
            Err(format!("{self} leads back to this listener's own address, {own}"))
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
                Ok(interleave(found.await?).map(Into::into).collect())
            }
            Self::Wildcard(port) => {
                let every = self.known_addresses().into_iter();
                Ok(every.map(|ip| SocketAddr::new(ip, *port).into()).collect())
            }
        }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
            return Ok(Self::Wildcard(port));
        }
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
            // Without its final dot, this host would be read back as a Unix socket.
            Self::Tcp(address) if address.host().as_str() == "unix" => {
                write!(f, "unix.:{}", address.port())
            }
            Self::Tcp(address) => address.fmt(f),
            Self::Wildcard(port) => write!(f, ":{port}"),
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

/// Whether dialling `to` can reach the listener at `own`, as far as that shows without DNS.
fn loops_back(to: &Endpoint, own: &Endpoint) -> bool {
    let reaches = |dialled: IpAddr, bound: IpAddr| match bound {
        // A listener on [::] takes IPv4 too.
        _ if bound.is_unspecified() => {
            dialled.is_loopback() && (dialled.is_ipv4() || bound.is_ipv6())
        }
        _ => dialled == bound,
    };
    // The system connects to loopback when it is asked for the unspecified address.
    let dialled = to.known_addresses().into_iter().map(|ip| match ip {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    });
    let bound = own.known_addresses();
    to.port() == own.port()
        && dialled.into_iter().any(|to| bound.iter().any(|own| reaches(to, *own)))
}

/// An IP socket's address. IPv4 peers of an IPv6 listener get their own form back.
pub(super) fn canonical(address: &SockAddr) -> Option<SocketAddr> {
    address.as_socket().map(|address| (address.ip().to_canonical(), address.port()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_named_unix_is_never_shown_as_a_unix_socket() {
        for text in ["unix.:1", "UNIX:1", "unix\n:1"] {
            let endpoint: Endpoint = text.parse().unwrap();
            assert!(matches!(endpoint, Endpoint::Tcp(_)), "{text:?}");
            assert_eq!(endpoint.to_string().parse(), Ok(endpoint));
        }
    }

    #[test]
    fn a_listener_does_not_forward_to_itself_under_another_name() {
        for (listen, to, is_loop) in [
            ("127.0.0.1:443", "LocalHost.:443", true),
            ("[::1]:443", "localhost:443", true),
            ("localhost:443", "127.0.0.1:443", true),
            ("0.0.0.0:443", "localhost:443", true),
            ("0.0.0.0:443", "127.0.0.2:443", true),
            ("[::]:443", "127.0.0.1:443", true),
            (":443", "[::1]:443", true),
            (":443", "localhost:444", false),
            ("127.0.0.1:443", "0.0.0.0:443", true),
            ("127.0.0.1:443", "[::ffff:127.0.0.1]:443", true),
            ("127.0.0.1:443", "localhost:444", false),
            ("127.0.0.2:443", "localhost:443", false),
            ("192.0.2.1:443", "localhost:443", false),
            ("0.0.0.0:443", "[::1]:443", false),
            ("[::]:443", "192.0.2.1:443", false),
            ("[::]:443", "backend.test:443", false),
        ] {
            let [own, target] = [listen, to].map(|text| text.parse::<Endpoint>().unwrap());
            assert_eq!(target.check_target(&own).is_err(), is_loop, "{listen} to {to}");
        }
    }
}
