//! Key files, certificates, revocation lists and path validation, for keys that sign and keys that
//! decapsulate. Issuing certificates is the job of `kemtls-ca`.
//!
//! Nothing here knows an algorithm by name: OIDs, parameters and implementations come from an
//! [`Algorithms`](kemtls_traits::Algorithms) table. Functions use the built-in table, and their
//! `_with` forms take another one, or [`LoadOptions`].
//!
//! ```no_run
//! use std::time::SystemTime;
//!
//! use kemtls_pki::{Chain, Purpose, ServerName, TrustStore};
//!
//! let (roots, chain) = (TrustStore::load("ca/root.pem")?, Chain::load("db.pem")?);
//! let chain: Vec<&[u8]> = chain.certificates().collect();
//! let name = ServerName::parse("db.example.com")?;
//! let peer = roots.verify(&chain, Purpose::Server(&name), SystemTime::now())?;
//! assert!(peer.is_post_quantum());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod chain;
mod contents;
mod crl;
#[cfg_attr(not(feature = "encrypted-keys"), path = "encrypted/left_out.rs")]
mod encrypted;
mod identity;
mod name;
mod private_key;
mod public_key;
mod summary;
mod usage;
mod verify;

pub use chain::Chain;
#[doc(hidden)]
pub use contents::read_contents;
pub use crl::{CertificateId, Crl, Reason, Revocation};
pub use identity::Identity;
pub use kemtls_x509::{Error, ErrorKind, LoadOptions, Setting};
pub use name::{NamePattern, ServerName, canonical_name};
pub use private_key::PrivateKey;
pub use public_key::PublicKey;
pub use summary::CertificateSummary;
pub use usage::Usage;
pub use verify::{Completed, Purpose, Standing, TrustStore, Verified, VerifyError};
