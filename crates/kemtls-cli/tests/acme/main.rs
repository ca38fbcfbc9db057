//! `kemtls acme`, as its users and its peers see it.
//!
//! Everything listens on, and dials, addresses of 127.0.0.0/8, of which only Linux has them all.
//! `cargo xtask acme` runs these tests again on PostgreSQL, with those that are ignored here.

#![cfg(target_os = "linux")]
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod accounts;
mod busy_ca;
mod client;
mod compromise;
mod dishonest_ca;
mod durability;
mod formats;
mod hooks;
mod kit;
mod limits;
mod messages;
mod orders;
mod own_certificates;
mod passphrases;
mod peers;
mod possession;
mod process;
mod revocation;
mod rotation;
mod storage;
mod tls_alpn;
mod validation;
