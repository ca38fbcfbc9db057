//! The certificate authority of kemtls, and certificate requests for keys that sign and keys that
//! decapsulate. A program that only checks certificates needs `kemtls-pki` alone, whose types and
//! [`Error`](kemtls_pki::Error) are used here.
//!
//! ```
//! use std::time::SystemTime;
//!
//! use kemtls_ca::{Ca, Request};
//! use kemtls_crypto::ALGORITHMS;
//! use kemtls_pki::{Purpose, ServerName};
//!
//! let signature = ALGORITHMS.signature("ML-DSA-65")?;
//! let ca = Ca::new(signature, signature)?;
//! let kem = ALGORITHMS.key_algorithm("MLKEM768-X25519")?;
//! let identity = ca.issue(&Request::new(&["db.example.com"], kem))?;
//!
//! let chain: Vec<&[u8]> = identity.chain().certificates().collect();
//! let name = ServerName::parse("db.example.com")?;
//! let peer = ca.trust_store().verify(&chain, Purpose::Server(&name), SystemTime::now())?;
//! assert!(peer.is_post_quantum());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod ca;
mod crl;
mod csr;
mod inspect;
mod signing;
mod subject;

pub use ca::{
    AcceptedCsr, Binding, Ca, Challenge, Issued, Issuer, NewIssuer, Permitted, Request, Terms,
};
pub use csr::{Csr, CsrPolicy, Possession};
pub use inspect::Summary;
pub use kemtls_util::file::Overwrite;
