//! Certificate revocation lists (RFC 5280, section 5).

mod id;
mod index;
mod name;
mod read;
mod replace;
mod revocation;
mod signers;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

pub use self::{
    id::CertificateId,
    revocation::{Reason, Revocation},
};
pub(crate) use self::{
    id::serial_text,
    index::{Crls, Lists},
    name::CaName,
    signers::Verdict,
};
use kemtls_util::time;
use kemtls_x509::{
    certificate::Certificate,
    input::{Contents, Item},
    loaders, pem, text,
};

use self::{read::Scope, signers::Signers};
use crate::{Error, LoadOptions};

/// By how many seconds a CA's clock may be ahead of ours.
const CLOCK_SKEW: u64 = 5 * 60;

/// One CA's list of the certificates that it has revoked, indexed for look-up. Its signature is
/// checked by the [`TrustStore`](crate::TrustStore) that is given it.
#[derive(Clone)]
pub struct Crl(Arc<Inner>);

struct Inner {
    der: Box<[u8]>,
    file: Option<PathBuf>,
    issuer: Box<[u8]>,
    fingerprint: [u8; 32],
    /// Certificates that came in the list or in its file. They may show who signed it, and are
    /// not trusted.
    attached: Vec<Box<[u8]>>,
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
    loaders! {
        /// Reads every CRL of a file, of which there must be one at least. Any certificates in the
        /// file serve to check their signatures, and gain no trust by that.
        Vec<Self>, Contents::parse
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

    /// Whether it is dated after `now`, by more than the five minutes that clocks may differ.
    pub fn is_future(&self, now: SystemTime) -> bool {
        self.is_ahead(time::seconds(now))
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

    fn from_contents(contents: &Contents, options: LoadOptions<'_>) -> Result<Vec<Self>, Error> {
        let crls = contents.0.iter().filter_map(|item| match item {
            Item::Crl(der) => Some(read::parse(der, options)),
            _ => None,
        });
        let mut crls = crls.collect::<Result<Vec<_>, _>>()?;
        // A trust store pools them, so one list can bring them for all.
        let first = crls.first_mut().ok_or_else(|| contents.lacks("a revocation list"))?;
        first.attached.extend(contents.certificates().map(Into::into));
        Ok(crls.into_iter().map(|crl| Self(Arc::new(crl))).collect())
    }

    /// Reads exactly one CRL in DER.
    pub fn from_der(der: &[u8], options: LoadOptions<'_>) -> Result<Self, Error> {
        Ok(Self(Arc::new(read::parse(der, options)?)))
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    pub(crate) fn attached(&self) -> impl Iterator<Item = &[u8]> {
        self.0.attached.iter().map(|der| &**der)
    }

    pub(crate) fn find(&self, id: &CertificateId) -> Option<Entry> {
        self.entry(&id.serial)
    }

    /// Whether it would list the certificate if that were revoked. Without the certificate, only
    /// a list of all that its CA has revoked is sure to.
    pub(crate) fn covers(&self, certificate: Option<&Certificate<'_>>) -> bool {
        certificate.map_or(self.0.scope.is_whole(), |one| self.0.scope.covers(one))
    }

    pub(crate) fn leaves_out_cas(&self) -> bool {
        self.0.scope.only_leaves
    }

    pub(crate) fn leaves_out_leaves(&self) -> bool {
        self.0.scope.only_cas
    }

    /// When it goes stale, in seconds.
    pub(crate) fn end(&self) -> u64 {
        self.0.next_update.unwrap_or(u64::MAX)
    }

    fn is_ahead(&self, now: u64) -> bool {
        self.0.this_update > now.saturating_add(CLOCK_SKEW)
    }

    fn entry(&self, serial: &id::SerialHash) -> Option<Entry> {
        let at = self.0.entries.binary_search_by_key(serial, |entry| entry.serial).ok()?;
        self.0.entries.get(at).copied()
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
