//! What a long-running server needs in order to replace its CRLs without losing a revocation.

use std::{
    sync::{Arc, RwLock},
    time::SystemTime,
};

use kemtls_util::{sync, time};

use super::{TrustStore, issuers::Pool};
use crate::{Chain, Crl, Error};

/// # Reloading CRLs
///
/// Build a second store with the new lists, check it against the first, and then put its lists in
/// force. Every configuration that holds a clone of the first store sees them at once.
///
/// ```no_run
/// use std::time::SystemTime;
///
/// use kemtls_pki::{Crl, TrustStore};
///
/// let in_force = TrustStore::load("root.pem")?.with_crls(Crl::load("ca.crl")?)?;
/// // Later, when the file has changed:
/// let next = in_force.clone().with_crls(Crl::load("ca.crl")?)?;
/// next.check_crls(in_force.crl_issuers().iter().map(Vec::as_slice))?;
/// match next.replacing(Some(&in_force), SystemTime::now()) {
///     Ok(next) => in_force.adopt_crls(&next),
///     Err(older) => eprintln!("the new CRL of {} is older than ours", older.issuer()),
/// }
/// # Ok::<(), kemtls_pki::Error>(())
/// ```
impl TrustStore {
    /// The DER of the CAs that were found to have signed this store's CRLs. Handed to the next
    /// store's [`TrustStore::check_crls`], they expose a damaged list before any peer does.
    pub fn crl_issuers(&self) -> Vec<Vec<u8>> {
        self.lists().given().iter().flat_map(Crl::signers).collect()
    }

    /// Shows the store the CAs in chains that you hold, such as your own. It checks the CRLs that
    /// those CAs signed, as [`TrustStore::check_crls`] does, and counts each issuer that is below
    /// a root in [`TrustStore::issuer_verdicts`]. It puts no trust in the chains.
    pub fn learn_issuers(&self, chains: &[&Chain]) -> Result<(), Error> {
        for chain in chains {
            let chain = chain.parse()?;
            let pool = Pool::new(&chain);
            chain.iter().take(1).for_each(|leaf| self.roots.trace(leaf, &pool, self.max_chain));
        }
        self.check_crls(chains.iter().flat_map(|chain| chain.certificates()))
    }

    /// Prepares this store to take the place of `before`. It goes on refusing what `before` had as
    /// revoked, unless a list that is certainly later has dropped the entry.
    ///
    /// Call it with `None` on a server's first store, so that a list which is dated in the future
    /// is remembered as such. The error is a list that is older than the one in force, and adds no
    /// revocation to it.
    pub fn replacing(mut self, before: Option<&Self>, now: SystemTime) -> Result<Self, Crl> {
        let earlier = before.map(Self::lists).unwrap_or_default();
        let crls = self.lists().replacing(&earlier, time::seconds(now))?;
        self.crls = Arc::new(RwLock::new(crls.into()));
        before.inspect(|before| self.roots.inherit(&before.roots));
        Ok(self)
    }

    /// Puts the CRLs of `other` in force in this store and all its clones, and so in every
    /// configuration that was built with one of them.
    pub fn adopt_crls(&self, other: &Self) {
        let crls = other.lists();
        *sync::write(&self.crls) = crls;
    }

    /// The first time at which some CA is left without a valid list, and so the deadline for the
    /// next reload. It is `None` if no list has a next update.
    pub fn first_stale_crl(&self, now: SystemTime) -> Option<SystemTime> {
        let (crls, now) = (self.lists(), time::seconds(now));
        crls.groups().filter_map(|lists| lists.current(|_| true, now)?.next_update()).min()
    }
}
