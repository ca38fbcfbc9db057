//! The engine of kemtls: TLS 1.3, KEMTLS and KEMTLS-PDK, client and server.
//!
//! It has no I/O, clock or global state. A [`Connection`] decrypts in the buffer that its caller
//! hands it and writes records to an [`Output`]. Algorithms, certificate checks, stores and
//! randomness come from a [`ClientContext`] or a [`ServerContext`].
//!
//! Most programs want the `kemtls` crate, which supplies all of those and adds streams.
//!
//! # Sources
//!
//! Comments cite these texts by section. `docs/wire-format.md` has the numbers and the corner
//! cases that the two drafts leave open, and our extensions `known_issuers` and `kept_certificate`.
//!
//! | Cited as | Text |
//! | --- | --- |
//! | RFC 8446 | TLS 1.3 |
//! | AuthKEM | draft-celi-wiggers-tls-authkem-05, which is KEMTLS |
//! | AuthKEM-PSK | draft-wiggers-tls-authkem-psk-03, which is KEMTLS with pre-distributed keys |

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod alert;
mod authentication;
mod client;
mod codec;
mod connection;
mod context;
mod error;
mod hpke;
mod message;
mod misbehaviour;
mod negotiated;
mod pause;
mod precomputed;
mod private_key;
mod record;
mod schedule;
mod server;
mod settings;
mod state;
mod transcript;
#[cfg(test)]
mod vectors;

pub use alert::Alert;
pub use client::{ClientContext, EarlyCertificate, StoredKey, Ticket, Unwritten};
pub use connection::{Connection, Received};
pub use context::{Context, Credential, CredentialKey, Peer};
pub use error::{Error, Failure, Limit, Mismatch};
pub use hpke::possession_secret;
pub use message::{IssuerId, MAX_KNOWN_ISSUERS, certificate_message};
pub use misbehaviour::Misbehaviour;
pub use negotiated::{Authentication, Negotiated, Protocol};
pub use pause::{KeyOperation, Work};
pub use record::Output;
pub use server::{ClientAuth, ClientHello, KeptClient, ServerContext, ServerCredential};
pub use settings::Settings;
