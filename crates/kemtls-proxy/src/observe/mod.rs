//! What an operator sees: the log, the metrics and the health check.

mod describe;
mod health;
mod http;
mod log;
mod metrics;
mod record;

pub use describe::summary;
pub(crate) use http::monitor;
pub use http::{Monitored, serve_monitor};
pub use log::Log;
pub use metrics::Page;
pub(crate) use metrics::{Counters, Reloads};
pub(crate) use record::{Outcome, Record};
