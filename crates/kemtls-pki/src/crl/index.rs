//! A trust store's lists, found by name so that a handshake's cost does not grow with them.

use std::{collections::HashMap, sync::RwLock};

use kemtls_util::sync;

use super::{
    CaName, CertificateId, Crl,
    id::{NameHash, name_hash},
};

#[derive(Default)]
pub(crate) struct Crls {
    given: Vec<Crl>,
    pub(super) by_issuer: HashMap<CaName, Lists>,
    /// A [`CertificateId`] has only a hash of the exact bytes of its issuer's name. These are the
    /// ones that were seen in lists, in roots and on validated paths.
    pub(super) spellings: RwLock<HashMap<NameHash, CaName>>,
    /// The fingerprints of lists that were dated in the future when they came, each with the time
    /// at which it goes stale. Their dates stay suspect after the clock has caught up.
    pub(super) misdated: HashMap<[u8; 32], u64>,
}

/// The lists that bear one name.
#[derive(Default)]
pub(crate) struct Lists {
    pub(crate) given: Vec<Crl>,
    /// Lists from before a reload that stay, because their successors may lack some entries.
    pub(crate) kept: Vec<Crl>,
}

static NO_LISTS: Lists = Lists { given: Vec::new(), kept: Vec::new() };

impl Crls {
    pub(crate) fn new(crls: impl IntoIterator<Item = Crl>) -> Self {
        let mut new = Self { given: crls.into_iter().collect(), ..Self::default() };
        for crl in &new.given {
            let name = new.learn(&crl.0.issuer);
            new.by_issuer.entry(name).or_default().given.push(crl.clone());
        }
        new
    }

    pub(crate) fn given(&self) -> &[Crl] {
        &self.given
    }

    /// The lists of each name.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &Lists> {
        self.by_issuer.values()
    }

    /// The lists that bear this name, however they spell it.
    pub(crate) fn of(&self, name: &[u8]) -> &Lists {
        self.by_issuer.get(&self.learn(name)).unwrap_or(&NO_LISTS)
    }

    /// The lists that bear the name of that certificate's issuer, if that name was ever seen.
    pub(crate) fn about(&self, id: &CertificateId) -> Option<&Lists> {
        let spellings = sync::read(&self.spellings);
        Some(self.by_issuer.get(spellings.get(&id.issuer_name)?).unwrap_or(&NO_LISTS))
    }

    fn learn(&self, name: &[u8]) -> CaName {
        let (spelling, name) = (name_hash(name), CaName::of(name));
        if !sync::read(&self.spellings).contains_key(&spelling) {
            sync::write(&self.spellings).insert(spelling, name);
        }
        name
    }
}

impl Lists {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Crl> + Clone {
        self.given.iter().chain(&self.kept)
    }

    /// The last to go stale of the lists that `count` and are not dated in the future. A list that
    /// was kept only stands in for a successor that is dated in the future.
    pub(crate) fn current(&self, count: impl Fn(&Crl) -> bool, now: u64) -> Option<&Crl> {
        let needs_cover = self.given.iter().any(|crl| crl.is_ahead(now) && count(crl));
        let lists = self.given.iter().chain(self.kept.iter().filter(|_| needs_cover));
        lists.filter(|crl| !crl.is_ahead(now) && count(crl)).max_by_key(|crl| crl.end())
    }
}
