//! Giving a trust store its CRLs, at first and after a reload.

use std::{
    collections::HashSet,
    sync::{Arc, RwLock},
    time::SystemTime,
};

use kemtls_util::{sync, time};
use kemtls_x509::certificate::Certificate;

use super::{TrustStore, VerifyError, issuers::Pool, revocation};
use crate::{CertificateId, Chain, Crl, Error, crl::Crls};

impl TrustStore {
    /// Checks every certificate below a root against these CRLs, in place of any given before.
    ///
    /// Unless there are none, a leaf's issuer must have one. A CA above is checked where its
    /// issuer has one. A CRL that is stale or forged refuses all of its CA's certificates. One
    /// that is dated in the future revokes what it lists, and vouches for nothing else.
    ///
    /// A CRL's signature is checked once: here if it is a root's or came with its CA's
    /// certificate, and otherwise when the first chain shows its CA, or by
    /// [`TrustStore::check_crls`].
    pub fn with_crls(mut self, crls: impl IntoIterator<Item = Crl>) -> Result<Self, Error> {
        let crls = Arc::new(Crls::new(crls));
        self.crls = Arc::new(RwLock::new(crls.clone()));
        let mut seen = HashSet::new();
        let attached = crls.given().iter().flat_map(Crl::attached).filter(|der| seen.insert(*der));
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

    /// Checks a path that was validated earlier against today's CRLs, and against nothing else.
    /// `ids` are its [`Verified::ids`](super::Verified::ids), in their order.
    ///
    /// Where that needs the chain, such as for a CRL whose signature is yet to be checked, it
    /// fails with [`VerifyError::NotRechecked`].
    pub fn recheck(&self, ids: &[CertificateId], now: SystemTime) -> Result<(), VerifyError> {
        revocation::recheck(&self.lists(), ids, time::seconds(now))
    }

    /// The DER of the CAs that were found to have signed the CRLs, for the next store's
    /// [`TrustStore::check_crls`].
    #[doc(hidden)]
    pub fn crl_issuers(&self) -> Vec<Vec<u8>> {
        self.lists().given().iter().flat_map(Crl::signers).collect()
    }

    /// As [`TrustStore::check_crls`] with the CAs of our own chains, whose issuers then count in
    /// [`TrustStore::outlook`] if they are below a root.
    #[doc(hidden)]
    pub fn introduce(&self, chains: &[&Chain]) -> Result<(), Error> {
        for chain in chains {
            let chain = chain.parse()?;
            let pool = Pool::new(&chain);
            chain.iter().take(1).for_each(|leaf| self.roots.trace(leaf, &pool, self.max_chain));
        }
        self.check_crls(chains.iter().flat_map(|chain| chain.certificates()))
    }

    /// This store as the successor of `before`, or as the first of its line. It goes on refusing
    /// what `before` had as revoked, unless a list that is surely later has dropped the entry.
    /// The error is a list that is older than the one in force, and adds nothing to it.
    #[doc(hidden)]
    pub fn following(mut self, before: Option<&Self>, now: SystemTime) -> Result<Self, Crl> {
        let earlier = before.map(Self::lists).unwrap_or_default();
        let crls = self.lists().following(&earlier, time::seconds(now))?;
        self.crls = Arc::new(RwLock::new(crls.into()));
        before.inspect(|before| self.roots.inherit(&before.roots));
        Ok(self)
    }

    /// Puts the CRLs of `other` in force in this store and all its clones, and so in every
    /// configuration that was built with one.
    #[doc(hidden)]
    pub fn adopt_crls(&self, other: &Self) {
        let crls = other.lists();
        *sync::write(&self.crls) = crls;
    }

    /// When the first CA is left without a valid list.
    #[doc(hidden)]
    pub fn first_stale_crl(&self, now: SystemTime) -> Option<SystemTime> {
        let (crls, now) = (self.lists(), time::seconds(now));
        crls.groups().filter_map(|lists| lists.current(|_| true, now)?.next_update()).min()
    }

    pub(super) fn lists(&self) -> Arc<Crls> {
        sync::read(&self.crls).clone()
    }
}
