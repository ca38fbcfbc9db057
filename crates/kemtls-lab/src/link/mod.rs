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
    process::Command,
    time::Duration,
};

use anyhow::{Result, anyhow};
use rustix::{
    fs::OFlags,
    net::{AddressFamily, SocketType},
};
use socket2::Socket;

pub(crate) use line::{Accuracy, Queues};
use line::{Line, Port};
pub(crate) use namespace::End;
use namespace::Namespaces;
use netlink::{Interface, Netlink};
pub(crate) use shape::{Flags, Preset, Shape};

const CLIENT: Interface = Interface::new("client", 101, 1);
const SERVER: Interface = Interface::new("server", 102, 2);

/// With these, a connection's timing depends on its own bytes alone.
const TCP_SETTINGS: [(&str, &str); 5] = [
    // Otherwise a connection would start from what the one before it learnt.
    ("tcp_no_metrics_save", "1"),
    // Otherwise a slow signature would shrink the window.
    ("tcp_slow_start_after_idle", "0"),
    // Otherwise a buffer would hold back a flight that the congestion window lets through.
    ("tcp_rmem", "4096 8388608 16777216"),
    ("tcp_wmem", "4096 8388608 16777216"),
    // Otherwise clients under load would run out of ports.
    ("tcp_tw_reuse", "1"),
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
    namespaces: Namespaces,
}

impl Link {
    pub(crate) fn new(shape: &Shape, queues: Queues, seed: u64) -> Result<Self> {
        Self::build(shape, queues, seed).map_err(|cause| anyhow!("{cause}\n{REFUSED}"))
    }

    /// The address of the server's end.
    pub(crate) fn server_address() -> Ipv4Addr {
        SERVER.address
    }

    /// An unbound TCP socket. One at the server's end reaches the server without any delay.
    pub(crate) fn socket(&self, end: End) -> io::Result<Socket> {
        self.namespaces.socket(end, AddressFamily::INET, SocketType::STREAM)
    }

    /// Has the command's process start at the server's end, with this congestion control.
    pub(crate) fn host(&self, command: &mut Command, congestion: &str) -> io::Result<()> {
        set(&self.namespaces, End::Server, ("tcp_congestion_control", congestion))?;
        self.namespaces.start_in(End::Server, command).map_err(cannot("enter the link's namespace"))
    }

    /// How well the delay line has done so far.
    pub(crate) fn accuracy(&self) -> Accuracy {
        self.line.accuracy()
    }

    /// The CPU time that the delay line has taken.
    pub(crate) fn cpu(&self) -> Duration {
        self.line.cpu()
    }

    fn build(shape: &Shape, queues: Queues, seed: u64) -> io::Result<Self> {
        let namespaces = Namespaces::new().map_err(cannot("make a user namespace"))?;
        let server = Handles::new(&namespaces, End::Server)?;
        let client = Handles::new(&namespaces, End::Client)?;
        let pair = server.netlink.add_pair(&SERVER, &CLIENT, namespaces.process(), shape.mtu);
        pair.map_err(cannot("make a veth pair"))?;
        let server = server.configure(&SERVER, &CLIENT, shape)?;
        let client = client.configure(&CLIENT, &SERVER, shape)?;
        Ok(Self { line: Line::start([client, server], shape, queues, seed)?, namespaces })
    }
}

fn set(namespaces: &Namespaces, end: End, (name, value): (&str, &str)) -> io::Result<()> {
    let file = namespaces.open(end, &format!("/proc/sys/net/ipv4/{name}"), OFlags::WRONLY);
    let written = file.and_then(|mut file| file.write_all(value.as_bytes()));
    written.map_err(cannot(&format!("set {name} in a network namespace")))
}

/// Sockets in one network namespace, through which it can be set up from outside.
struct Handles {
    netlink: Netlink,
    packets: Socket,
}

impl Handles {
    fn new(namespaces: &Namespaces, end: End) -> io::Result<Self> {
        namespaces.add_network(end).map_err(cannot("make a network namespace"))?;
        TCP_SETTINGS.into_iter().try_for_each(|setting| set(namespaces, end, setting))?;
        let open = |family| namespaces.socket(end, family, SocketType::RAW);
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
