//! Giving a trust store its CRLs.

use std::{
    collections::HashSet,
    sync::{Arc, RwLock},
    time::SystemTime,
};

use kemtls_util::{sync, time};
use kemtls_x509::certificate::Certificate;

use super::{TrustStore, VerifyError, issuers::Pool, revocation};
use crate::{
    CertificateId, Chain, Crl, Error,
    crl::{Crls, Verdict},
};

impl TrustStore {
    /// Checks every certificate below a root against these CRLs, in place of any given before.
    ///
    /// Unless there are none, a leaf's issuer must have one. A CA above is checked where its
    /// issuer has one. A CRL that is stale or forged refuses all of its CA's certificates. One
    /// that is dated in the future revokes what it lists, and vouches for nothing else.
    ///
    /// A CRL's signature is checked once: here if the store has its CA's certificate or that
    /// came with it, and otherwise when the first chain shows its CA, or by
    /// [`TrustStore::check_crls`].
    pub fn with_crls(mut self, crls: impl IntoIterator<Item = Crl>) -> Result<Self, Error> {
        let crls = Arc::new(Crls::new(crls));
        self.crls = Arc::new(RwLock::new(crls.clone()));
        let mut seen = HashSet::new();
        let attached = crls.given().iter().flat_map(Crl::attached);
        let attached = attached.chain(self.issuers().iter().map(|der| &**der));
        let attached = attached.filter(|der| seen.insert(*der));
        let attached: Vec<_> = attached.flat_map(Certificate::parse).collect();
        self.check_crls(attached.iter().map(|ca| ca.der))?;
        let pool = Pool::new(&attached);
        for ca in attached.iter().filter(|ca| ca.is_ca() && !crls.of(ca.subject).given.is_empty()) {
            self.roots.trace(ca, &pool, self.max_chain);
        }
        Ok(self)
    }

    /// The CRLs that were given.
    pub fn crls(&self) -> Vec<Crl> {
        self.lists().given().into()
    }

    /// Checks now the signatures of those CRLs that are from the CAs among these DER certificates,
    /// so that a reload can refuse a damaged file. That puts no trust in the certificates.
    pub fn check_crls<'a>(&self, cas: impl IntoIterator<Item = &'a [u8]>) -> Result<(), Error> {
        let (crls, known) = (self.lists(), self.roots.issuers.all());
        if crls.given().is_empty() {
            return Ok(());
        }
        let mut all: Vec<_> = self.certificates().flat_map(Certificate::parse).collect();
        all.extend(known.iter().flat_map(|issuer| issuer.path()));
        for der in cas {
            all.extend(Certificate::parse(der));
        }
        revocation::check_signatures(&crls, &all, &self.roots.algorithms)
    }

    /// The CA that signed `crl`, and those above it up to a root. It is `None` unless the store
    /// knows that CA: as a root, from a peer's chain, from [`TrustStore::learn_issuers`], or from a
    /// list that came with its certificate.
    pub fn crl_signer_path(&self, crl: &Crl) -> Option<Chain> {
        let (named, known) = (Crls::new([crl.clone()]), self.roots.issuers.all());
        let has_signed = |ca: &Certificate<'_>| {
            !named.of(ca.subject).given.is_empty()
                && crl.check_against(ca, &self.roots.algorithms) == Verdict::Signed
        };
        let roots = self.certificates().flat_map(Certificate::parse).map(|root| vec![root]);
        known.iter().map(|issuer| issuer.path()).chain(roots).find_map(|path| {
            let upper = path.iter().skip_while(|ca| !has_signed(ca));
            let upper: Vec<_> = upper.map(|ca| ca.der).collect();
            (!upper.is_empty()).then(|| Chain::from_der(&upper))
        })
    }

    /// Checks a path that was validated earlier against today's CRLs, and against nothing else.
    /// `ids` are its [`Verified::ids`](super::Verified::ids), in their order.
    ///
    /// Where that needs the chain, such as for a CRL whose signature is yet to be checked, it
    /// fails with [`VerifyError::NotRechecked`].
    pub fn recheck(&self, ids: &[CertificateId], now: SystemTime) -> Result<(), VerifyError> {
        revocation::recheck(&self.lists(), ids, time::seconds(now))
    }

    pub(super) fn lists(&self) -> Arc<Crls> {
        sync::read(&self.crls).clone()
    }
}
