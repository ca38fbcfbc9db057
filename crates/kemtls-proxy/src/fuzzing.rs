//! For the targets in `fuzz/`: the private parsers. Each function says whether its input was taken,
//! and none opens a socket.

#![allow(clippy::indexing_slicing, clippy::panic)]

use std::{
    fmt::{Debug, Display},
    pin::pin,
    str::FromStr,
    task::{Context, Poll, Waker},
};

use kemtls::pki::NamePattern;

use crate::{
    Error,
    net::{Endpoint, Network, header},
    plan::{ListenerPlan, Plan},
    routes::Routes,
};

/// A plan's addresses and routes, but none of the files that it names.
pub fn plan(plan: &Plan) -> Result<(), Error> {
    plan.check_addresses()?;
    plan.listeners.iter().try_for_each(|listener| match listener {
        ListenerPlan::Serve(serve) => Routes::new(serve).map(drop),
        ListenerPlan::Tunnel(_) => Ok(()),
    })
}

/// A PROXY header means the same whatever follows it, and nothing without its last byte.
pub fn proxy_header(bytes: &[u8]) -> bool {
    let read = |mut rest: &[u8]| {
        let len = rest.len();
        let addresses = at_once(header::read(&mut rest));
        addresses.ok().map(|addresses| (addresses, len - rest.len()))
    };
    let Some((addresses, len)) = read(bytes) else { return false };
    assert_eq!(read(&bytes[..len]), Some((addresses, len)));
    assert_eq!(read(&bytes[..len - 1]), None);
    true
}

fn at_once<T>(read: impl Future<Output = T>) -> T {
    match pin!(read).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("a slice does not wait"),
    }
}

/// The value of a flag: an endpoint, a pattern of names or a network.
pub fn value(text: &str) -> bool {
    [reads_back::<Endpoint>(text), reads_back::<NamePattern>(text), text.parse::<Network>().is_ok()]
        .contains(&true)
}

fn reads_back<T: FromStr + Display + Debug + PartialEq>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    assert_eq!(value.to_string().parse().ok(), Some(value));
    true
}

#[test]
fn each_parser_is_reached() {
    assert!(proxy_header(b"PROXY UNKNOWN\r\nmore") && !proxy_header(b"PROXY UNKNOWN\r"));
    assert!(value("[::1]:443") && value("*.a.test") && value("10.0.0.0/8") && !value("*"));
}
