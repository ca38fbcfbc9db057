//! The CAs that are known to stand below a store's roots. A store holds only roots, and most lists
//! are an intermediate's, so this is how it can tell whom its lists let in.

use std::{
    collections::{BTreeMap, HashMap},
    iter,
    sync::{Arc, RwLock},
};

use kemtls_util::sync;
use kemtls_x509::certificate::Certificate;

use super::Roots;
use crate::CertificateId;

/// Whoever holds a CA's key can make any number of CAs below it.
const MAX_FROM_PEERS: usize = 256;

#[derive(Default)]
pub(super) struct KnownIssuers(RwLock<BTreeMap<Vec<[u8; 32]>, KnownIssuer>>);

#[derive(Clone)]
pub(super) struct KnownIssuer {
    /// The issuer, and those above it up to a root. Their signatures were checked.
    path: Arc<[Box<[u8]>]>,
    /// A peer has shown a leaf of it. Otherwise it comes from our own files.
    pub(super) has_peers: bool,
}

impl KnownIssuer {
    pub(super) fn path(&self) -> Vec<Certificate<'_>> {
        self.path.iter().flat_map(|der| Certificate::parse(der)).collect()
    }
}

impl KnownIssuers {
    pub(super) fn all(&self) -> Vec<KnownIssuer> {
        sync::read(&self.0).values().cloned().collect()
    }

    /// `path` runs from an issuer of leaves to a root, and `ids` from any of those leaves.
    pub(super) fn note(&self, path: &[&Certificate<'_>], ids: &[CertificateId], has_peers: bool) {
        let Some((leaf, above)) = ids.split_first() else { return };
        let ids = iter::once(leaf.without_serial()).chain(above.iter().copied());
        let key: Vec<_> = ids.map(CertificateId::to_bytes).collect();
        let known = sync::read(&self.0);
        let is_news = match known.get(&key) {
            Some(issuer) => has_peers && !issuer.has_peers,
            None => !has_peers || known.len() < MAX_FROM_PEERS,
        };
        drop(known);
        if is_news {
            let path = path.iter().map(|ca| ca.der.into()).collect();
            let mut known = sync::write(&self.0);
            known.entry(key).or_insert(KnownIssuer { path, has_peers }).has_peers |= has_peers;
        }
    }
}

/// The identifiers of a path from an issuer to a root, after that of a leaf that no list names.
pub(super) fn ids_under(path: &[&Certificate<'_>]) -> Vec<CertificateId> {
    let leaf = path.first().map(|issuer| CertificateId::any_leaf_of(issuer));
    let links = path.iter().zip(path.iter().skip(1));
    leaf.into_iter().chain(links.map(|(ca, issuer)| CertificateId::new(ca, issuer))).collect()
}

/// CA certificates from our own files, by their subjects.
pub(super) struct Pool<'a, 'der>(HashMap<&'der [u8], Vec<&'a Certificate<'der>>>);

impl<'a, 'der> Pool<'a, 'der> {
    pub(super) fn new(certificates: &'a [Certificate<'der>]) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for ca in certificates.iter().filter(|one| one.is_ca()) {
            by_subject.entry(ca.subject).or_default().push(ca);
        }
        Self(by_subject)
    }
}

impl Roots {
    /// The roots with the name and the key of `ca`, which are several after a renewal.
    pub(super) fn like<'a>(
        &'a self,
        ca: &'a Certificate<'_>,
    ) -> impl Iterator<Item = Certificate<'a>> {
        self.named(ca.subject).filter(|root| root.spki == ca.spki)
    }

    /// Notes the issuer of `start`, or `start` itself if it is a CA, provided that signatures
    /// lead from it to a root through `pool`.
    pub(super) fn trace(&self, start: &Certificate<'_>, pool: &Pool<'_, '_>, max_chain: usize) {
        let note = |path: &[&Certificate<'_>]| {
            let path = path.get(usize::from(!start.is_ca())..).unwrap_or_default();
            self.issuers.note(path, &ids_under(path), false);
        };
        if self.like(start).next().is_some() {
            return note(&[start]);
        }
        let (mut path, mut top) = (vec![start], start);
        while path.len() <= max_chain {
            let signed_it = |ca: &Certificate<'_>| {
                top.names_issuer(ca) && ca.is_ca() && ca.signed(&top.envelope, &self.algorithms)
            };
            if let Some(root) = self.named(top.issuer).find(signed_it) {
                return note(&[&path[..], &[&root]].concat());
            }
            let above = pool.0.get(top.issuer).into_iter().flatten().copied();
            let above = above.filter(|ca| !ca.looks_self_signed() && signed_it(ca));
            // Of several certificates for one CA, one that a root issued, and then the latest.
            let rank =
                |ca: &&Certificate<'_>| (self.named(ca.issuer).next().is_some(), ca.not_after);
            let Some(next) = above.max_by_key(rank) else { return };
            top = next;
            path.push(top);
        }
    }

    /// Takes over the issuers that peers have shown to an earlier store, if their roots are ours.
    pub(super) fn inherit(&self, earlier: &Self) {
        for issuer in earlier.issuers.all().iter().filter(|issuer| issuer.has_peers) {
            let path = issuer.path();
            let path: Vec<_> = path.iter().collect();
            if path.last().is_some_and(|root| self.like(root).next().is_some()) {
                self.issuers.note(&path, &ids_under(&path), true);
            }
        }
    }
}
