//! The emulated link: a veth pair between two network namespaces, and a delay line.
//!
//! Neither end uses ARP, so each addresses its frames to itself, and the other's IP stack drops
//! them. The delay line picks them up with a packet socket, holds them, and sends them across the
//! pair again with the right address. TCP at both ends is the kernel's own.

mod line;
mod namespace;
mod netlink;
mod schedule;
mod shape;
pub(crate) mod sys;
#[cfg(test)]
mod tests;
pub(crate) mod units;

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener},
};

use anyhow::{Result, anyhow};
use rustix::net::{AddressFamily, SocketType};
use socket2::Socket;

pub(crate) use line::Accuracy;
use line::{Line, Port};
use namespace::Namespaces;
use netlink::{Interface, Netlink};
pub(crate) use shape::{Flags, Shape};

const CLIENT: Interface = Interface::new("client", 101, 1);
const SERVER: Interface = Interface::new("server", 102, 2);

/// With these, a connection's timing depends on its own bytes alone.
const TCP_SETTINGS: [(&str, &str); 4] = [
    // Otherwise a connection would start from what the one before it learnt.
    ("tcp_no_metrics_save", "1"),
    // Otherwise a slow signature would shrink the window.
    ("tcp_slow_start_after_idle", "0"),
    // Otherwise a buffer would hold back a flight that the congestion window lets through.
    ("tcp_rmem", "4096 8388608 16777216"),
    ("tcp_wmem", "4096 8388608 16777216"),
];

const REFUSED: &str = "\
The emulated link needs user and network namespaces of its own. To allow them:
  - on Ubuntu 23.10 and later: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
  - elsewhere: sudo sysctl user.max_user_namespaces=1000 user.max_net_namespaces=1000, and on \
older Debian kernel.unprivileged_userns_clone=1
  - in Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
--security-opt systempaths=unconfined
  - if the kernel lacks the veth device: sudo modprobe veth
Or do without: --target measures a real path to `kemtls-lab serve`, and --link loopback this machine.";

/// A link, which lasts until it is dropped. Nothing outside this process can reach it.
pub(crate) struct Link {
    line: Line,
    /// Its newest network namespace is the client's.
    namespaces: Namespaces,
}

impl Link {
    /// Makes the link, and an unbound TCP socket at the server's end.
    pub(crate) fn new(shape: &Shape, seed: u64) -> Result<(Self, Socket)> {
        Self::build(shape, seed).map_err(|cause| anyhow!("{cause}\n{REFUSED}"))
    }

    /// The address of the server's end.
    pub(crate) fn server_address() -> Ipv4Addr {
        SERVER.address
    }

    /// A TCP socket at the client's end, which has a loopback interface too.
    pub(crate) fn client_socket(&self) -> io::Result<Socket> {
        self.namespaces.socket(AddressFamily::INET, SocketType::STREAM)
    }

    /// How well the delay line has done so far.
    pub(crate) fn accuracy(&self) -> Accuracy {
        self.line.accuracy()
    }

    fn build(shape: &Shape, seed: u64) -> io::Result<(Self, Socket)> {
        let namespaces = Namespaces::new().map_err(cannot("make a user namespace"))?;
        let server = End::new(&namespaces)?;
        let listener = namespaces.socket(AddressFamily::INET, SocketType::STREAM)?;
        let client = End::new(&namespaces)?;
        let pair = server.netlink.add_pair(&SERVER, &CLIENT, namespaces.process(), shape.mtu);
        pair.map_err(cannot("make a veth pair"))?;
        let server = server.configure(&SERVER, &CLIENT, shape)?;
        let client = client.configure(&CLIENT, &SERVER, shape)?;
        Ok((Self { line: Line::start(client, server, shape, seed)?, namespaces }, listener))
    }
}

/// Sockets in one network namespace, through which it can be set up from outside.
struct End {
    netlink: Netlink,
    packets: Socket,
}

impl End {
    fn new(namespaces: &Namespaces) -> io::Result<Self> {
        namespaces.enter_new_network().map_err(cannot("make a network namespace"))?;
        for (name, value) in TCP_SETTINGS {
            let file = namespaces.open_for_writing(&format!("/proc/sys/net/ipv4/{name}"));
            let written = file.and_then(|mut file| file.write_all(value.as_bytes()));
            written.map_err(cannot(&format!("set {name} in a network namespace")))?;
        }
        let open = |family| namespaces.socket(family, SocketType::RAW);
        Ok(Self {
            netlink: Netlink::new(open(AddressFamily::NETLINK).map_err(cannot("use netlink"))?),
            packets: open(AddressFamily::PACKET).map_err(cannot("open a packet socket"))?,
        })
    }

    fn configure(self, ours: &Interface, theirs: &Interface, shape: &Shape) -> io::Result<Port> {
        // That turns segmentation offload off too, so the line sees the packets that a wire would.
        sys::disable_checksum_offload(&self.packets, ours.name)
            .map_err(cannot("turn offloads off"))?;
        let configured = self.netlink.configure(ours, theirs, shape.initcwnd);
        configured.map_err(cannot("set up the veth pair"))?;
        Port::new(self.packets, ours).map_err(cannot("listen to the veth pair"))
    }
}

fn cannot(step: &str) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("cannot {step}: {cause}"))
}

/// Chooses a socket's congestion control, and turns Nagle's algorithm off. A listener hands both
/// on to its connections.
pub(crate) fn tune(socket: &Socket, congestion: &str) -> Result<()> {
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_congestion(congestion.as_bytes()).map_err(|cause| {
        let list = match cause.kind() {
            io::ErrorKind::PermissionDenied => "allowed",
            _ => "available",
        };
        let names =
            std::fs::read_to_string(format!("/proc/sys/net/ipv4/tcp_{list}_congestion_control"));
        let names = names.unwrap_or_else(|_| "reno".into());
        crate::failure::usage(format!(
            "the congestion control {congestion:?} is not {list}; these are: {}",
            names.trim()
        ))
    })
}

/// Makes a listener of an unbound socket.
pub(crate) fn listen(socket: Socket, address: SocketAddr, congestion: &str) -> Result<TcpListener> {
    tune(&socket, congestion)?;
    socket.set_reuse_address(true)?;
    let listening = socket.bind(&address.into()).and_then(|()| socket.listen(4096));
    listening.map_err(cannot(&format!("listen on {address}")))?;
    Ok(socket.into())
}
