//! Every option, as a flag and as the key of the same name in a file.

mod client;
mod process;
mod serve;
mod tls;
mod tunnel;
mod values;
mod waits;

pub use client::ClientOptions;
pub(crate) use client::Loaded;
pub(crate) use process::{LogFormat, ProcessOptions};
pub(crate) use serve::{RouteOptions, ServeOptions};
pub(crate) use tls::TlsOptions;
pub(crate) use tunnel::TunnelOptions;
pub use values::{parse_duration, parse_size};
