//! Key files, certificates, requests, revocation, path validation and a certificate authority, for
//! keys that sign and keys that decapsulate.
//!
//! Nothing here knows an algorithm by name: OIDs, parameters and implementations come from an
//! [`Algorithms`](kemtls_traits::Algorithms) table. Functions use the built-in table, and their
//! `_with` twins take another one, or [`LoadOptions`].
//!
//! ```
//! use std::time::SystemTime;
//!
//! use kemtls_crypto::ALGORITHMS;
//! use kemtls_pki::{Ca, Purpose, Request, ServerName};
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

mod algorithm;
mod asn1;
mod atomic;
mod ca;
mod certificate;
mod chain;
mod crl;
mod csr;
mod decode;
mod encrypted;
mod error;
mod extension;
mod identity;
mod input;
mod inspect;
mod name;
mod options;
mod pem;
mod private_key;
mod public_key;
mod signed;
mod text;
mod time;
mod verify;

pub use atomic::Overwrite;
pub use ca::{AcceptedCsr, Binding, Ca, Challenge, Issued, Request, Terms, Usage};
pub use chain::Chain;
pub use crl::{CertificateId, Crl, Reason, Revocation};
pub use csr::{Csr, CsrPolicy, Possession};
pub use error::{Error, ErrorKind};
pub use identity::Identity;
pub use inspect::{CertificateSummary, Summary};
pub use name::ServerName;
pub use options::LoadOptions;
pub use private_key::PrivateKey;
pub use public_key::PublicKey;
pub use verify::{Purpose, Standing, TrustStore, Verified, VerifyError};
// For our own programs, as are the hidden methods.
#[doc(hidden)]
pub use {
    atomic::{Access, AtomicFile, FileSet},
    decode::{decode_text, look_alike_hint, read_text},
    name::canonical_name,
    time::format_time,
};
