//! The syntax of certificates, requests and key files, which the verifier (`kemtls-pki`) and the
//! certificate authority (`kemtls-ca`) both need. Nothing here decides whom to trust.
//!
//! This crate is internal: its interface may change in any release. The exceptions are [`Error`],
//! [`ErrorKind`], [`Setting`] and [`LoadOptions`], which `kemtls-pki` exports.

#![forbid(unsafe_code)]

pub mod algorithm;
pub mod ber;
pub mod bundle;
pub mod certificate;
pub mod constraints;
pub mod date;
pub mod diagnosis;
mod error;
pub mod extension;
pub mod foreign;
pub mod input;
pub mod name;
mod options;
pub mod pem;
mod setting;
pub mod signed;
pub mod spki;
pub mod text;
pub mod uri;

pub use error::{Error, ErrorKind};
pub use options::{LoadOptions, Loading};
pub use setting::Setting;
