//! Trusted roots, and what a chain that leads to one of them proves.

mod adapter;
mod causes;
mod completion;
mod error;
mod good_signatures;
mod health;
mod issuers;
mod leaf;
mod lists;
mod loading;
mod path;
mod policy;
mod prepared_keys;
mod recent;
mod reload;
mod revocation;
mod roots;
mod rules;
mod settings;
mod signatures;
mod stand_in;
mod standing;
mod uris;

use std::{
    fmt,
    sync::{Arc, OnceLock, RwLock},
    time::SystemTime,
};

pub use self::completion::Completed;
pub use self::error::VerifyError;
pub use self::standing::Standing;
use kemtls_util::{
    text::{printable, shorten},
    time,
};
use kemtls_x509::{Loading, name, text};

use self::completion::{Extended, Places};
use self::{good_signatures::GoodSignatures, prepared_keys::PreparedKeys, roots::Roots};
use crate::{CertificateId, LoadOptions, PublicKey, ServerName, crl::Crls};

/// What a chain is to be good for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Purpose<'a> {
    /// The server of this name.
    Server(&'a ServerName),
    /// A client, whatever its names.
    Client,
    /// A server of any name, a client, a CA, or a trusted root itself. This is for checking
    /// files: a connection that used it would take any certified peer for the one that it wants.
    Any,
}

/// The certificates that are trusted to issue others, with the table that checks signatures.
#[derive(Clone)]
pub struct TrustStore {
    roots: Arc<Roots>,
    /// Shared with its clones, so that new lists can reach configurations that are in use.
    crls: Arc<RwLock<Arc<Crls>>>,
    max_chain: usize,
    issuers: Option<Arc<IssuerMemory>>,
}

/// What [`TrustStore::remembering_issuers`] keeps.
#[derive(Default)]
struct IssuerMemory {
    signatures: GoodSignatures,
    keys: PreparedKeys,
}

impl TrustStore {
    /// Sets how many certificates a chain may have.
    pub fn with_max_chain(mut self, certificates: usize) -> Self {
        self.max_chain = certificates;
        self
    }

    /// Gives this store and its later clones a new memory of the good signatures on the last 32
    /// intermediate CAs, which saves one verification in most chains, and of the last 16 issuers'
    /// keys, which may make the other cheaper. All else is still checked
    /// each time. A peer can tell from the time taken whether its issuer has been seen.
    #[must_use]
    pub fn remembering_issuers(mut self) -> Self {
        self.issuers = Some(Arc::default());
        self
    }

    /// The DER of each root.
    pub fn certificates(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.roots.certificates.iter().map(|der| &**der)
    }

    /// Validates a chain of DER certificates: the leaf, then the others in any order. It may lack
    /// this store's [issuers](Self::issuers).
    ///
    /// [`VerifyError::Revoked`] comes before any fault in the dates of certificates or CRLs, and
    /// before a CRL that is missing. Outside a handshake, call [`Verified::check_key`] too.
    pub fn verify(
        &self,
        chain: &[&[u8]],
        purpose: Purpose<'_>,
        now: SystemTime,
    ) -> Result<Verified, VerifyError> {
        self.verify_extended(chain, &[], purpose, now).map(|(verified, _)| verified)
    }

    /// Also gives the certificates among which the path was found.
    fn verify_extended<'a, 'der>(
        &'der self,
        chain: &'a [&'der [u8]],
        learned: &'der [Arc<[u8]>],
        purpose: Purpose<'_>,
        now: SystemTime,
    ) -> Result<(Verified, Extended<'a, 'der>), VerifyError> {
        if chain.len() > self.max_chain {
            return Err(VerifyError::ChainTooLong { length: chain.len(), limit: self.max_chain });
        }
        let chain = self.roots.file_issuers.extend(chain, learned);
        let verified = path::verify(self, &chain, purpose, time::seconds(now))
            .map_err(|refusal| path::graver_than_dates(refusal, self, &chain, purpose))?;
        Ok((verified, chain))
    }

    fn new(roots: Roots, options: LoadOptions<'_>) -> Self {
        let roots = Arc::new(roots);
        Self { roots, crls: Arc::default(), max_chain: options.chain_limit(), issuers: None }
    }
}

impl fmt::Debug for TrustStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrustStore")
            .field("roots", &self.roots.certificates.len())
            .field("crls", &self.crls())
            .field("max_chain", &self.max_chain)
            .finish_non_exhaustive()
    }
}

/// What a valid chain says about the holder of its key.
#[derive(Clone)]
pub struct Verified(Arc<Leaf>);

/// Most connections never ask for the names, so they stay DER until one does.
struct Leaf {
    public_key: PublicKey,
    subject: Box<[u8]>,
    alt_names: Box<[u8]>,
    names: OnceLock<Vec<String>>,
    is_post_quantum: bool,
    not_after: u64,
    ids: Vec<CertificateId>,
    places: Places,
}

impl Verified {
    /// The leaf's key.
    pub fn public_key(&self) -> &PublicKey {
        &self.0.public_key
    }

    /// The leaf's DNS names, IP addresses and URIs, in canonical form.
    pub fn names(&self) -> &[String] {
        self.0.names.get_or_init(|| name::list(&self.0.alt_names))
    }

    /// The leaf's subject, safe to print. Name constraints do not cover it, so base access on
    /// [`Verified::names`].
    pub fn subject(&self) -> String {
        text::distinguished_name(&self.0.subject)
    }

    /// The common name in the leaf's subject, safe to print. Like the subject, it is only for show.
    pub fn common_name(&self) -> Option<String> {
        text::common_name(&self.0.subject).map(|name| shorten(printable(&name)))
    }

    /// Whether the leaf's key, and every signature from it up to the root, resists a quantum
    /// computer.
    pub fn is_post_quantum(&self) -> bool {
        self.0.is_post_quantum
    }

    /// When the first certificate of the path expires, the root included.
    pub fn not_after(&self) -> SystemTime {
        time::system_time(self.0.not_after)
    }

    /// The path's certificates from the leaf up, without the root, for [`TrustStore::recheck`].
    pub fn ids(&self) -> &[CertificateId] {
        &self.0.ids
    }
}

impl fmt::Debug for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verified")
            .field("public_key", self.public_key())
            .field("names", &self.names())
            .field("is_post_quantum", &self.is_post_quantum())
            .finish_non_exhaustive()
    }
}
