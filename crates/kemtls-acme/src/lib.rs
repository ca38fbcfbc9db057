//! ACME (RFC 8555) for keys that decapsulate as well as keys that sign: a CA and a client.
//!
//! A KEM key cannot sign its request. It shows that it is held by a proof of verifiable
//! generation, by a statement (RFC 9883), or by answering a challenge. docs/acme.md has the
//! protocol of that challenge. All HTTPS runs over `kemtls`.
//!
//! It has no Rust API: the hidden items are for `kemtls-cli` of the same version, and may change
//! in any release. Its interface is the `kemtls acme` commands.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod client;
mod error;
mod external;
mod http;
mod jose;
mod names;
mod revoked;
#[doc(hidden)]
pub mod server;
mod text;
mod time;

#[doc(hidden)]
pub use error::Error;
#[doc(hidden)]
pub use external::ExternalAccount;
#[doc(hidden)]
pub use revoked::Revoked;
