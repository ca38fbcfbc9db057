//! Post-quantum TLS 1.3 streams whose peers authenticate with KEM keys (KEMTLS) or signatures.
//!
//! Build a [`ClientConfig`] or a [`ServerConfig`] once, and hand it to a [`blocking::Stream`] or
//! a [`tokio::Stream`] for each connection. [`Connection`] is the same without I/O. The features
//! `hyper` and `axum` add a connector and a listener for those crates, and `tracing` reports
//! handshakes and failures as events with the target `kemtls`.
//!
//! What few programs need is behind a feature: `ca` (the certificate authority, which this example
//! uses), `encrypted-keys`, `frodo`, `mceliece` and `slh-dsa`, or `full` for all five. Asking for
//! an algorithm or a key that was left out gives an error that names its feature.
//!
//! ```
//! use std::{io::{Read, Write}, net::TcpListener};
//!
//! use kemtls::{ClientConfig, Protocol, ServerConfig, blocking::Stream, pki};
//!
//! let signature = kemtls::ALGORITHMS.signature("ML-DSA-65")?;
//! let ca = pki::Ca::new(signature, signature)?;
//! let kem = kemtls::ALGORITHMS.key_algorithm("MLKEM768-X25519")?;
//! let identity = ca.issue(&pki::Request::new(&["127.0.0.1"], kem))?;
//!
//! let server = ServerConfig::builder().identity(identity).build()?;
//! let listener = TcpListener::bind("127.0.0.1:0")?;
//! let address = listener.local_addr()?.to_string();
//! std::thread::spawn(move || -> std::io::Result<()> {
//!     let mut stream = Stream::accept(&server, listener.accept()?.0)?;
//!     stream.write_all(b"hello")?;
//!     stream.close()
//! });
//!
//! let client = ClientConfig::builder().trust(ca.trust_store()).build()?;
//! let mut stream = Stream::connect(&client, &address)?;
//! let mut greeting = String::new();
//! stream.read_to_string(&mut greeting)?;
//! assert_eq!((greeting.as_str(), stream.negotiated().protocol), ("hello", Protocol::Kemtls));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Keep a private key in an HSM or in another process | [`ExternalKey`] |
//! | Choose a certificate by what the client offers | [`Resolver`] |
//! | Decide yourself which peers to trust | [`danger`] |
//! | Add an algorithm | [`algorithms`] |
//!
//! KEMTLS is a draft, and this code has not been audited.

#![forbid(unsafe_code)]

#[cfg(feature = "tokio")]
mod accept;
mod address;
#[cfg(feature = "axum")]
pub mod axum;
mod buffer;
mod builder;
mod client;
mod connection;
mod credential;
pub mod danger;
pub mod defaults;
pub mod dial;
mod error;
mod external;
mod file_writes;
#[cfg(feature = "hyper")]
pub mod hyper;
mod known_issuers;
mod peer;
pub mod pki;
pub mod report;
mod requirement;
mod server;
mod stream;
mod trace;

pub use address::Address;
pub use builder::Builder;
pub use client::ClientConfig;
pub use connection::{Connection, Dials, HandshakeStats};
pub use error::{
    ClientOffer, ConfigError, Error, Narrowing, Offered, Offers, OtherProtocol, Setting,
};
pub use external::{ExternalKey, ExternalKeyError, KeyFuture, KeyRequest, KeyResult};
pub use kemtls_crypto::ALGORITHMS;
pub use kemtls_pki::{Identity, PublicKey, ServerName, TrustStore};
pub use kemtls_proto::{
    Alert, Authentication, ClientHello, Error as ProtocolError, KeyOperation, Limit, Misbehaviour,
    Mismatch, Negotiated, Protocol, Work,
};
pub use kemtls_traits as algorithms;
pub use peer::Peer;
pub use requirement::Requirement;
#[cfg(any(test, fuzzing))]
pub use server::fuzzing;
pub use server::{
    KeptCertificates, Resolution, Resolver, ServerConfig, TicketKeys, TicketKeysError,
    TicketKeysProblem,
};
pub use stream::blocking;
#[cfg(feature = "tokio")]
pub use stream::tokio;
