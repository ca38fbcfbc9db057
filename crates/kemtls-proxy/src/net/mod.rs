//! TCP and Unix sockets behind one type, and the PROXY protocol.

mod endpoint;
pub(crate) mod header;
mod listener;
mod socket;

pub(crate) use endpoint::{Endpoint, Network};
pub(crate) use listener::Listener;
pub(crate) use socket::Socket;
