//! A KEMTLS client for a server whose key it already holds: one round trip, no signature, and no
//! certificate to check. It runs on `kemtls-proto`, of which it links this flow alone.
//!
//! A [`Connection`] takes and gives bytes, in [`Memory`] that the program hands over. [`Client`]
//! drives one over `embedded-io` 0.7, and with the feature `async`, `AsyncClient` over
//! `embedded-io-async`. Randomness comes through `rand_core` 0.10. This crate exports all three.
//!
//! ```no_run
//! use embedded_io::{Read, Write};
//! use kemtls_micro::pdk::{Client, Config, Error, Memory};
//! use rand_core::TryCryptoRng;
//!
//! fn report<T: Read + Write>(
//!     config: &Config<'_>,
//!     memory: &mut Memory,
//!     socket: T,
//!     random: impl TryCryptoRng,
//!     reconnect: fn(&mut T) -> Result<(), T::Error>,
//! ) -> Result<(), Error<T::Error>> {
//!     let mut client = Client::dial(config, memory, socket, random, reconnect)?;
//!     client.write_all(b"21.5 degrees")?;
//!     client.close()
//! }
//! ```

mod allocator;
#[cfg(feature = "async")]
mod async_client;
mod board;
mod client;
mod config;
mod connection;
mod context;
mod error;
#[cfg(feature = "x25519")]
mod hybrid;
mod identity;
mod keys;
mod memory;
mod ml_kem;
mod rows;
mod server_key;
mod session;
mod size;
mod suite;

#[cfg(feature = "std")]
pub use allocator::current_thread;
pub use allocator::{Allocator, NoHeap};
#[cfg(feature = "async")]
pub use async_client::AsyncClient;
pub use board::{Cipher, CipherKind, HardwareFailed, Primitives, Sha256, Sha256State, Software};
pub use client::Client;
pub use config::Config;
pub use connection::Connection;
pub use embedded_io;
#[cfg(feature = "async")]
pub use embedded_io_async;
pub use error::Error;
pub use keys::{Keys, PreparedIdentity, PreparedServerKey};
pub use memory::Memory;
pub use size::{KeyKind, memory_size};
