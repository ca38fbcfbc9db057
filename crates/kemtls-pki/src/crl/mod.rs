//! Certificate revocation lists (RFC 5280, section 5).

mod id;
mod read;
mod revocation;
mod signers;
mod write;

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

pub use self::{
    id::CertificateId,
    revocation::{Reason, Revocation},
};
use self::{read::Scope, signers::Signers};
pub(crate) use self::{signers::Verdict, write::write};
use crate::{
    Error, LoadOptions,
    certificate::Certificate,
    input::{self, Contents, Item},
    pem, text, time,
};

/// One CA's list of the certificates that it has revoked, indexed for look-up. Its signature is
/// checked by the [`TrustStore`](crate::TrustStore) that is given it.
#[derive(Clone)]
pub struct Crl(Arc<Inner>);

struct Inner {
    der: Box<[u8]>,
    file: Option<PathBuf>,
    issuer: Box<[u8]>,
    issuer_hash: id::NameHash,
    authority_key_id: Option<Box<[u8]>>,
    this_update: u64,
    next_update: Option<u64>,
    number: Option<String>,
    scope: Scope,
    /// Sorted.
    entries: Vec<Entry>,
    signers: Signers,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    serial: id::SerialHash,
    pub(crate) reason: Reason,
    pub(crate) time: u64,
}

impl Crl {
    /// Reads every CRL of a file, of which there must be one at least.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`Crl::load`], with another table or other limits.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Vec<Self>, Error> {
        let options = options.into().for_file(path.as_ref());
        input::load(path.as_ref(), options, |bytes| Self::from_bytes_with(bytes, options))
    }

    /// As [`Crl::load`], from a file's content.
    pub fn from_bytes(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        Self::from_bytes_with(bytes, LoadOptions::default())
    }

    /// As [`Crl::from_bytes`], with another table or other limits.
    pub fn from_bytes_with<'a>(
        bytes: &[u8],
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Vec<Self>, Error> {
        let options = options.into();
        let contents = Contents::parse(bytes, options)?;
        let crls = contents.0.iter().filter_map(|item| match item {
            Item::Crl(der) => Some(Self::from_der(der, options)),
            _ => None,
        });
        let crls = crls.collect::<Result<Vec<_>, _>>()?;
        if crls.is_empty() { Err(contents.lacks("a revocation list")) } else { Ok(crls) }
    }

    /// Its encoding.
    pub fn der(&self) -> &[u8] {
        &self.0.der
    }

    /// An `X509 CRL` block.
    pub fn to_pem(&self) -> String {
        pem::encode_public("X509 CRL", self.der())
    }

    /// The name of the CA that it claims to be from, safe to print.
    pub fn issuer(&self) -> String {
        text::distinguished_name(&self.0.issuer)
    }

    /// When it was made.
    pub fn this_update(&self) -> SystemTime {
        time::system_time(self.0.this_update)
    }

    /// When it goes stale, if it says.
    pub fn next_update(&self) -> Option<SystemTime> {
        self.0.next_update.map(time::system_time)
    }

    /// How many certificates it lists.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether it lists none.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    /// Its CRL number in hexadecimal, if it has one.
    pub fn number(&self) -> Option<&str> {
        self.0.number.as_deref()
    }

    /// What it lists, in its own order.
    pub fn revocations(&self) -> impl Iterator<Item = Revocation> {
        read::revocations(self.der())
    }

    pub(crate) fn from_der(der: &[u8], options: LoadOptions<'_>) -> Result<Self, Error> {
        Ok(Self(Arc::new(read::parse(der, options)?)))
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// The content of its issuer's Name.
    pub(crate) fn issuer_name(&self) -> &[u8] {
        &self.0.issuer
    }

    pub(crate) fn find(&self, id: &CertificateId) -> Option<Entry> {
        let at = self.0.entries.binary_search_by_key(&id.serial, |entry| entry.serial).ok()?;
        self.0.entries.get(at).copied()
    }

    /// Whether it would list the certificate if that were revoked. Without the certificate, only
    /// a list of all that its CA has revoked is sure to.
    pub(crate) fn covers(&self, certificate: Option<&Certificate<'_>>) -> bool {
        certificate.map_or(self.0.scope.is_whole(), |one| self.0.scope.covers(one))
    }

    pub(crate) fn leaves_out_cas(&self) -> bool {
        self.0.scope.only_leaves
    }

    /// When it goes stale, in seconds.
    pub(crate) fn end(&self) -> u64 {
        self.0.next_update.unwrap_or(u64::MAX)
    }
}

impl fmt::Debug for Crl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crl")
            .field("issuer", &self.issuer())
            .field("entries", &self.len())
            .finish_non_exhaustive()
    }
}

/// A trust store's lists, found by name so that a handshake's cost does not grow with them.
#[derive(Default)]
pub(crate) struct Crls {
    all: Vec<Crl>,
    by_issuer: HashMap<id::NameHash, Vec<Crl>>,
}

impl Crls {
    pub(crate) fn new(crls: impl IntoIterator<Item = Crl>) -> Self {
        let mut new = Self { all: crls.into_iter().collect(), by_issuer: HashMap::new() };
        for crl in &new.all {
            new.by_issuer.entry(crl.0.issuer_hash).or_default().push(crl.clone());
        }
        new
    }

    pub(crate) fn all(&self) -> &[Crl] {
        &self.all
    }

    /// Those that bear the name of that certificate's issuer.
    pub(crate) fn about(&self, id: &CertificateId) -> impl Iterator<Item = &Crl> {
        self.by_issuer.get(&id.issuer_name).into_iter().flatten()
    }
}
