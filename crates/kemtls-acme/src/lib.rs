//! ACME (RFC 8555) for keys that decapsulate as well as keys that sign: a CA and a client.
//!
//! A KEM key cannot sign its request. It shows that it is held by a proof of verifiable
//! generation, by a statement (RFC 9883), or by answering a challenge. docs/acme.md has the
//! protocol of that challenge. All HTTPS runs over `kemtls`.
//!
//! This crate is internal: its items are for `kemtls-cli` of the same version, and may change in
//! any release. Its stable interface is the `kemtls acme` commands.

#![forbid(unsafe_code)]

pub mod client;
mod error;
mod external;
mod http;
mod jose;
mod names;
mod revoked;
pub mod server;
mod signature;
mod text;
mod time;
mod tls_alpn;

pub use error::{Error, Fault};
pub use external::ExternalAccount;
pub use revoked::Revoked;
