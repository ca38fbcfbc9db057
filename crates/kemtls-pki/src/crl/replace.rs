//! Replacing the CRLs in force without losing a revocation.
//!
//! A CA drops an entry when its certificate has expired, so a later list may say less than an
//! earlier one. But only dates tell which is the later, and a CA's clock can be wrong. So a list
//! stays until one comes that surely follows it, or that has all of its entries.

use kemtls_util::sync;

use super::{Crl, Crls, index::Lists};

impl Crls {
    /// These lists, together with those of `before` that must stay. The error is a list that is
    /// older than the one in force, and adds nothing to it.
    pub(crate) fn replacing(&self, before: &Self, now: u64) -> Result<Self, Crl> {
        let mut next = Self::new(self.given().iter().cloned());
        for known in [self, before] {
            let known = sync::read(&known.spellings);
            sync::write(&next.spellings).extend(&*known);
        }
        next.misdated.extend(before.misdated.iter().filter(|&(_, &end)| now <= end));
        let ahead = self.given().iter().filter(|crl| crl.is_ahead(now));
        next.misdated.extend(ahead.map(|crl| (crl.0.fingerprint, crl.end())));

        for (name, old) in &before.by_issuer {
            let new = self.by_issuer.get(name).map_or(&[][..], |lists| &lists.given);
            if let Some(older) = next.rolled_back(old, new, now) {
                return Err(older.clone());
            }
            // An empty list can still be the only one that is valid today.
            let needs_cover = new.iter().any(|crl| crl.is_ahead(now));
            let kept = old.all().filter(|crl| {
                (needs_cover || !crl.is_empty())
                    && crl.may_be_genuine()
                    && !new.iter().any(|successor| next.replaces(successor, crl))
            });
            let kept: Vec<_> = kept.cloned().collect();
            if !kept.is_empty() {
                next.by_issuer.entry(*name).or_default().kept = kept;
            }
        }
        Ok(next)
    }

    /// The newest of `new`, if that is older than the list in force and none adds a revocation.
    fn rolled_back<'a>(&self, old: &Lists, new: &'a [Crl], now: u64) -> Option<&'a Crl> {
        let is_reliable =
            |crl: &&Crl| crl.0.this_update <= now && !self.is_misdated(crl) && crl.may_be_genuine();
        let in_force = [&old.given, &old.kept]
            .into_iter()
            .find_map(|lists| lists.iter().filter(is_reliable).max_by_key(|crl| crl.order()))?;
        let newest = new.iter().max_by_key(|crl| crl.order())?;
        let adds_nothing = |crl: &Crl| old.all().any(|known| known.has_entries_of(crl));
        (newest.order() < in_force.order() && new.iter().all(adds_nothing)).then_some(newest)
    }

    fn replaces(&self, new: &Crl, old: &Crl) -> bool {
        let is_later = new.order() >= old.order();
        // Two CAs can have one name, as after a change of key.
        let key_ids = new.0.authority_key_id.as_ref().zip(old.0.authority_key_id.as_ref());
        let is_same_ca = key_ids.is_none_or(|(new, old)| new == old);
        match is_same_ca && (new.0.scope.is_whole() || new.0.scope == old.0.scope) {
            false => false,
            // Two lists from the same wrong clock can be compared.
            true if self.is_misdated(new) => is_later && self.is_misdated(old),
            true => is_later || new.has_entries_of(old),
        }
    }

    fn is_misdated(&self, crl: &Crl) -> bool {
        self.misdated.contains_key(&crl.0.fingerprint)
    }
}

impl Crl {
    /// Whether it was made before `other`, a list of the same CA.
    pub fn is_older_than(&self, other: &Self) -> bool {
        self.order() < other.order()
    }

    /// A key that is greater for a later list. Within one second, the CRL number decides.
    fn order(&self) -> (u64, usize, &str) {
        let number = self.number().unwrap_or_default();
        (self.0.this_update, number.len(), number)
    }

    fn has_entries_of(&self, other: &Self) -> bool {
        other.0.entries.iter().all(|entry| self.entry(&entry.serial).is_some())
    }
}
