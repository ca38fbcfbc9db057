//! What the bindings to C, Go and Python share, so that all have the same [`Options`], the same
//! [`Cause`]s of errors and the same report of a [`Session`]. This crate is internal: its interface
//! may change in any release.

#![forbid(unsafe_code)]

mod configure;
mod error;
mod options;
mod session;

pub use error::{Cause, Error};
pub use options::{Loaded, Options, Source};
pub use session::{Session, Step};
pub use zeroize::Zeroizing;
