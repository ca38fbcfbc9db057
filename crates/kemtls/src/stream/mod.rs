//! Streams, which join a [`Connection`](crate::Connection) to a transport.
//!
//! All the logic is in one [`Driver`](driver::Driver). The blocking stream and the tokio stream
//! differ only in how they wait, which each tells the driver by implementing
//! [`Wire`](wire::Wire).

pub mod blocking;
pub(crate) mod dial;
mod driver;
mod gather;
#[cfg(feature = "tokio")]
mod queues;
mod state;
#[cfg(feature = "tokio")]
pub mod tokio;
mod wire;
