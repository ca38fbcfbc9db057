//! The few rtnetlink(7) requests that set up a veth pair.

use std::{
    io::{self, Read},
    net::Ipv4Addr,
};

use rustix::process::Pid;
use socket2::Socket;

const VETH_INFO_PEER: u16 = 1;
const RTAX_INITCWND: u16 = 11;
const LOOPBACK_INDEX: i32 = 1;

/// One end of the pair.
pub(super) struct Interface {
    pub(super) name: &'static str,
    pub(super) index: i32,
    pub(super) hardware: [u8; 6],
    pub(super) address: Ipv4Addr,
}

impl Interface {
    /// The addresses are a locally administered one, and one reserved for documentation.
    pub(super) const fn new(name: &'static str, index: i32, host: u8) -> Self {
        Self {
            name,
            index,
            hardware: [2, 0, 0, 0, 0, host],
            address: Ipv4Addr::new(192, 0, 2, host),
        }
    }

    fn describe(&self, mtu: u32) -> Vec<u8> {
        [
            link_header(self.index, libc::IFF_NOARP),
            attribute(libc::IFLA_IFNAME, &[self.name.as_bytes(), b"\0"].concat()),
            attribute(libc::IFLA_ADDRESS, &self.hardware),
            attribute(libc::IFLA_MTU, &mtu.to_ne_bytes()),
            // Otherwise TCP would wait to fill larger frames, which the window may not allow.
            attribute(libc::IFLA_GSO_MAX_SEGS, &1_u32.to_ne_bytes()),
        ]
        .concat()
    }
}

pub(super) struct Netlink(Socket);

impl Netlink {
    pub(super) fn new(socket: Socket) -> Self {
        Self(socket)
    }

    /// Makes `ours` in this socket's namespace, and `theirs` in that of `process`.
    pub(super) fn add_pair(
        &self,
        ours: &Interface,
        theirs: &Interface,
        process: Pid,
        mtu: u32,
    ) -> io::Result<()> {
        let peer = [
            theirs.describe(mtu),
            attribute(libc::IFLA_NET_NS_PID, &process.as_raw_pid().to_ne_bytes()),
        ];
        let kind = [
            attribute(libc::IFLA_INFO_KIND, b"veth\0"),
            attribute(libc::IFLA_INFO_DATA, &attribute(VETH_INFO_PEER, &peer.concat())),
        ];
        let body = [ours.describe(mtu), attribute(libc::IFLA_LINKINFO, &kind.concat())];
        self.request(libc::RTM_NEWLINK, libc::NLM_F_CREATE, &body)
    }

    /// Brings `ours` and loopback up, with a route to `theirs` that carries the initial window.
    pub(super) fn configure(
        &self,
        ours: &Interface,
        theirs: &Interface,
        initcwnd: u32,
    ) -> io::Result<()> {
        for index in [LOOPBACK_INDEX, ours.index] {
            self.request(libc::RTM_SETLINK, 0, &[link_header(index, libc::IFF_UP)])?;
        }
        let (family, index) = (libc::AF_INET as u8, ours.index.to_ne_bytes());
        let address = [
            [[family, 32, 0, libc::RT_SCOPE_UNIVERSE], index].concat(),
            attribute(libc::IFA_LOCAL, &ours.address.octets()),
        ];
        self.request(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &address)?;
        let kind =
            [libc::RT_TABLE_MAIN, libc::RTPROT_STATIC, libc::RT_SCOPE_LINK, libc::RTN_UNICAST];
        let route = [
            [[family, 32, 0, 0], kind, [0; 4]].concat(),
            attribute(libc::RTA_DST, &theirs.address.octets()),
            attribute(libc::RTA_OIF, &index),
            attribute(libc::RTA_METRICS, &attribute(RTAX_INITCWND, &initcwnd.to_ne_bytes())),
        ];
        self.request(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &route)
    }

    fn request(&self, kind: u16, flags: i32, body: &[Vec<u8>]) -> io::Result<()> {
        const HEADER: usize = 16;
        let (body, flags) = (body.concat(), (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16);
        let len = ((HEADER + body.len()) as u32).to_ne_bytes();
        self.0.send(
            &[&len[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat(),
        )?;
        let mut answer = [0; 1024];
        let len = (&self.0).read(&mut answer)?;
        match answer.get(HEADER..len).and_then(<[u8]>::first_chunk).map(|n| i32::from_ne_bytes(*n))
        {
            Some(0) => Ok(()),
            Some(error) => Err(io::Error::from_raw_os_error(error.saturating_neg())),
            None => Err(io::Error::other("the kernel's answer was cut short")),
        }
    }
}

/// An `ifinfomsg` that sets these flags, and leaves the others.
fn link_header(index: i32, flags: i32) -> Vec<u8> {
    [0, index, flags, flags].map(i32::to_ne_bytes).concat()
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let len = (4 + value.len() as u16).to_ne_bytes();
    let mut bytes = [&len, &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}
