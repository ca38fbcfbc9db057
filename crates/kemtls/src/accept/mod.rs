//! Accepting connections under load.
//!
//! [`Admission`] decides which connections a full server keeps, whatever their transport.
//! [`Acceptor`] joins it to a TCP listener, and runs the handshakes.

mod acceptor;
mod admission;
mod shed;
mod socket;
mod table;

pub use acceptor::Acceptor;
pub use admission::{Admission, Permit, WhenFull};
pub use shed::Shed;
pub use socket::Socket;
