//! TCP and Unix sockets behind one type, and the PROXY protocol.

mod closing;
mod endpoint;
pub(crate) mod header;
mod listener;
mod send_queue;
mod socket;

pub(crate) use closing::MAX_DISCARDED;
pub use endpoint::{Endpoint, Network};
pub(crate) use listener::Listener;
pub(crate) use socket::Socket;
