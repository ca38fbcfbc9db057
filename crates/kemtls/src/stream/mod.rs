//! Streams. The blocking and the tokio one are thin shells around one [`Driver`](driver::Driver).

pub mod blocking;
pub(crate) mod dial;
mod driver;
#[cfg(feature = "tokio")]
pub mod tokio;
mod wire;
