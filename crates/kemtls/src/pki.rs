//! Keys, certificates, revocation lists and path validation.
//!
//! With the feature `ca`, this also has a certificate authority (`Ca`) and certificate requests
//! (`Csr`).

#[cfg(feature = "ca")]
pub use kemtls_ca::*;
pub use kemtls_pki::*;
