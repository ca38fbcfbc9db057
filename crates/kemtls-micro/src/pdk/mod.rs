//! A KEMTLS client for a server whose key it already holds: one round trip, no signature, and no
//! certificate to check. It runs on `kemtls-proto`, of which it links this flow alone.
//!
//! Bring a transport (`embedded-io` 0.7), a random source (`rand_core` 0.10), and a heap of about
//! 7 KB. This crate exports both.
//!
//! ```no_run
//! use embedded_io::{Read, Write};
//! use kemtls_micro::pdk::{Client, Config, Error};
//! use rand_core::TryCryptoRng;
//!
//! fn report<T: Read + Write>(
//!     config: &Config<'_>,
//!     transport: T,
//!     random: impl TryCryptoRng,
//! ) -> Result<(), Error<T::Error>> {
//!     let mut client = Client::connect(config, transport, random)?;
//!     client.write_all(b"21.5 degrees")?;
//!     client.close()
//! }
//! ```

mod client;
mod config;
mod error;
#[cfg(feature = "x25519")]
mod hybrid;
mod ml_kem;
mod rows;
mod suite;

pub use client::Client;
pub use config::Config;
pub use embedded_io;
pub use error::Error;
#[cfg(feature = "x25519")]
pub use hybrid::{HYBRID_KEY_LEN, expand_hybrid_key};
