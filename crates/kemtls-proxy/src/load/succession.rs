//! Whether new CRLs may follow those in force, and which of the earlier ones stay.
//!
//! A list that its source has dropped serves until it is stale, so the lists of one issuer can
//! follow another's in one step. What it revokes stays revoked after that too.

use std::{collections::HashSet, time::SystemTime};

use kemtls::{
    TrustStore,
    pki::{Chain, Crl, Purpose, VerifyError},
};
use kemtls_util::time::format_time;
use kemtls_x509::certificate::Certificate;

use super::crls::{OwnIssuers, in_source, stale_since};
use crate::{Error, plan::CrlSource};

/// A trust store, and where its lists came from.
pub(super) struct Listed {
    pub(super) store: TrustStore,
    /// The lists of each source, in the order of the sources.
    given: Vec<Vec<Crl>>,
    /// The lists that no source has any more.
    pub(super) left_over: Vec<Crl>,
}

/// A source's place, and its new lists.
pub(super) type Change<'a> = (usize, &'a [Crl]);

impl Listed {
    /// Adds the lists of `sources` to `roots`, unless they must not replace those in `before`.
    pub(super) fn new(
        roots: TrustStore,
        given: Vec<Vec<Crl>>,
        sources: &[CrlSource],
        before: Option<&TrustStore>,
        issuers: &OwnIssuers,
    ) -> Result<Self, Error> {
        let refusal = |problem: String| Error::Failed(in_source(sources, problem));
        let signers = before.map(TrustStore::crl_issuers).unwrap_or_default();
        let with = |lists: Vec<Crl>| {
            let store = roots.clone().with_crls(lists)?;
            issuers.introduce(&store)?;
            let store = store.replacing(before, SystemTime::now()).map_err(|older| {
                let (issuer, made) = (older.issuer(), format_time(older.this_update()));
                refusal(format!("the CRL of {issuer} from {made} is older than the one in force"))
            })?;
            store.check_crls(signers.iter().map(Vec::as_slice))?;
            Ok::<_, Error>(store)
        };
        let (mut store, new) = (with(given.concat())?, given.concat());
        let dropped = match before {
            Some(before) => dropped(before, &store)?,
            None => Vec::new(),
        };
        let is_foreign = |list| Crl::is_issuer_known(list) && store.crl_signer_path(list).is_none();
        if let Some((list, _)) = dropped.first().filter(|_| new.iter().all(is_foreign)) {
            return Err(refusal(format!(
                "no CRL is from {} any more, nor from another CA under the roots\n  \
                 if a list is from such a CA, add that CA's chain to the list's file",
                list.issuer()
            )));
        }

        let serving = with_a_fresh_list(dropped.iter().map(|(list, _)| list));
        let (left_over, paths): (Vec<_>, Vec<_>) =
            dropped.into_iter().filter(|(list, _)| serving.contains(&list.issuer())).unzip();
        if !left_over.is_empty() {
            store = with([new, left_over.clone()].concat())?;
            // A CA's certificate may have left the file together with its list.
            let below_roots = paths.iter().filter(|path| path.certificates().len() > 1);
            store.learn_issuers(&below_roots.collect::<Vec<_>>())?;
        }
        Ok(Self { store, given, left_over })
    }

    /// Whether a source has these lists already.
    pub(super) fn has(&self, (place, lists): Change<'_>) -> bool {
        let is_same = |old: &Vec<Crl>| old.iter().map(Crl::der).eq(lists.iter().map(Crl::der));
        self.given.get(place).is_some_and(is_same)
    }

    /// Whether all that is left over from some CA has gone stale.
    pub(super) fn has_stale_left_over(&self) -> bool {
        let serving = with_a_fresh_list(self.left_over.iter());
        self.left_over.iter().any(|list| !serving.contains(&list.issuer()))
    }

    /// Puts all of `changes` in force or none, in the store and in each of its clones.
    pub(super) fn renew(
        &mut self,
        changes: &[Change<'_>],
        sources: &[CrlSource],
        issuers: &OwnIssuers,
    ) -> Result<(), Error> {
        let mut given = self.given.clone();
        for &(place, lists) in changes {
            given.get_mut(place).into_iter().for_each(|old| *old = lists.into());
        }
        let next = Self::new(self.store.clone(), given, sources, Some(&self.store), issuers)?;
        self.store.adopt_crls(&next.store);
        (self.given, self.left_over) = (next.given, next.left_over);
        Ok(())
    }
}

/// The genuine lists of `before` whose CA has none in `next` and is still trusted there, each with
/// the path from that CA to its root.
fn dropped(before: &TrustStore, next: &TrustStore) -> Result<Vec<(Crl, Chain)>, Error> {
    let (old_signers, new_signers) = (before.crl_issuers(), next.crl_issuers());
    let with_lists: HashSet<_> = new_signers.iter().map(|ca| name_and_key(ca)).collect();
    if old_signers.iter().all(|ca| with_lists.contains(&name_and_key(ca))) {
        return Ok(Vec::new());
    }
    let roots = next.clone().with_crls([])?;
    let is_dropped = |path: &Chain| {
        let chain: Vec<_> = path.certificates().collect();
        let check = |store: &TrustStore| store.verify(&chain, Purpose::Any, SystemTime::now());
        !with_lists.contains(&name_and_key(path.leaf()))
            && check(&roots).is_ok()
            && !matches!(check(next), Err(VerifyError::Revoked { .. }))
    };
    let with_path = |list: Crl| before.crl_signer_path(&list).map(|path| (list, path));
    Ok(before
        .crls()
        .into_iter()
        .filter_map(with_path)
        .filter(|(_, path)| is_dropped(path))
        .collect())
}

fn name_and_key(ca: &[u8]) -> Option<(&[u8], &[u8])> {
    Certificate::parse(ca).ok().map(|ca| (ca.subject, ca.spki))
}

/// The names of the CAs that have a list here which is not stale. One CA's lists stay or go
/// together, or an older one could outlast its successor.
fn with_a_fresh_list<'a>(lists: impl Iterator<Item = &'a Crl>) -> HashSet<String> {
    lists.filter(|list| stale_since(list).is_none()).map(Crl::issuer).collect()
}
