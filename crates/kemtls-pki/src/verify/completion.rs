//! The issuers that a verifier has beforehand, and adding them to a chain that came without them.
//!
//! Such an issuer gets no trust. It is one more intermediate, and the path through it is validated
//! up to a root like any other.

use std::{borrow::Cow, collections::HashMap, sync::Arc, time::SystemTime};

use kemtls_der as asn1;
use kemtls_traits::Algorithms;
use kemtls_util::time;
use kemtls_x509::certificate::Certificate;

use super::{Purpose, TrustStore, Verified, VerifyError};
use crate::{Chain, Error, chain::validity};

/// Bounds the search where many known issuers have one name.
const MAX_ADDED: usize = 32;

/// A chain as it came, and behind it any known issuers that its path may need.
pub(super) type Extended<'a, 'der> = Cow<'a, [&'der [u8]]>;

/// The CA certificates of a trust file that another one there has issued.
#[derive(Default)]
pub(super) struct FileIssuers {
    certificates: Vec<Arc<[u8]>>,
    by_subject: HashMap<Box<[u8]>, Vec<Arc<[u8]>>>,
}

/// A valid chain, with the issuers that its sender left out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Completed {
    /// What it proves.
    pub verified: Verified,
    /// The certificates as they came. If the path needed others, it comes first, from the leaf up.
    pub chain: Chain,
    /// Whether the path needed a certificate that did not come.
    pub has_additions: bool,
}

impl FileIssuers {
    /// Parts a file's certificates into its issuers and its roots.
    pub(super) fn separate<'a>(
        all: Vec<Certificate<'a>>,
        table: &Algorithms,
    ) -> (Self, Vec<Certificate<'a>>) {
        let mut cas = HashMap::<_, Vec<_>>::new();
        for (place, ca) in all.iter().enumerate().filter(|(_, one)| one.is_ca()) {
            cas.entry(ca.subject).or_default().push((place, ca));
        }
        // Each CA's place, with that of one which it has issued.
        let mut issued = HashMap::<_, Vec<_>>::new();
        let mut is_root = vec![true; all.len()];
        for ((place, one), is_root) in all.iter().enumerate().zip(&mut is_root) {
            let above = cas.get(one.issuer).filter(|_| one.is_ca() && !one.looks_self_signed());
            for (issuer_place, issuer) in above.into_iter().flatten() {
                if one.names_issuer(issuer) && issuer.signed(&one.envelope, table) {
                    issued.entry(*issuer_place).or_default().push(place);
                    *is_root = false;
                }
            }
        }
        // CAs that only certify each other are below no root, so they stay roots themselves.
        let mut is_issuer = vec![false; all.len()];
        let mut due: Vec<_> = (0..).zip(is_root).filter(|(_, is)| *is).map(|(at, _)| at).collect();
        while let Some(place) = due.pop() {
            for below in issued.remove(&place).unwrap_or_default() {
                is_issuer.get_mut(below).into_iter().for_each(|is| *is = true);
                due.push(below);
            }
        }
        let (mut issuers, mut roots) = (Self::default(), Vec::new());
        for (one, is_issuer) in all.into_iter().zip(is_issuer) {
            if is_issuer {
                let der = Arc::<[u8]>::from(one.der);
                issuers.by_subject.entry(one.subject.into()).or_default().push(der.clone());
                issuers.certificates.push(der);
            } else {
                roots.push(one);
            }
        }
        (issuers, roots)
    }

    /// `chain`, followed by those of these issuers and of `learned` that its names lead to.
    pub(super) fn extend<'a, 'der>(
        &'der self,
        chain: &'a [&'der [u8]],
        learned: &'der [Arc<[u8]>],
    ) -> Extended<'a, 'der> {
        let (mut extended, mut next) = (Cow::Borrowed(chain), 0);
        if self.certificates.is_empty() && learned.is_empty() {
            return extended;
        }
        while let Some(&der) = extended.get(next) {
            next += 1;
            let Ok(one) = Certificate::parse(der) else { continue };
            let known = learned.iter().chain(self.by_subject.get(one.issuer).into_iter().flatten());
            // Key identifiers only order the search, since validation takes a wrong one too.
            for has_its_id in [true, false] {
                let fits = |ca: Certificate<'_>| {
                    ca.subject == one.issuer && one.names_issuer(&ca) == has_its_id
                };
                for issuer in known.clone() {
                    if extended.len() < chain.len() + MAX_ADDED
                        && !extended.contains(&&**issuer)
                        && Certificate::parse(issuer).is_ok_and(fits)
                    {
                        extended.to_mut().push(issuer);
                    }
                }
            }
        }
        extended
    }
}

impl TrustStore {
    /// The DER of the CA certificates that were given beside the roots that issued them. They are
    /// not trusted by themselves, but a chain may come without them.
    pub fn issuers(&self) -> &[Arc<[u8]>] {
        &self.roots.file_issuers.certificates
    }

    /// Whether these are the [system's](Self::system) roots.
    pub fn is_system(&self) -> bool {
        self.roots.is_system
    }

    /// The DER distinguished name of each root, and then of each of the [issuers](Self::issuers).
    pub fn subjects(&self) -> impl Iterator<Item = Vec<u8>> {
        let all = self.certificates().chain(self.issuers().iter().map(|der| &**der));
        all.flat_map(Certificate::parse).map(|one| asn1::sequence(&[one.subject]))
    }

    /// As [`verify`](Self::verify), for a chain that may also lack some of the `learned` CA
    /// certificates.
    pub fn complete(
        &self,
        chain: &[&[u8]],
        learned: &[Arc<[u8]>],
        purpose: Purpose<'_>,
        now: SystemTime,
    ) -> Result<Completed, VerifyError> {
        let (mut verified, extended) = self.verify_extended(chain, learned, purpose, now)?;
        let places = verified.0.places;
        if places.iter().all(|place| place < chain.len()) {
            return Ok(Completed { verified, chain: Chain::from_der(chain), has_additions: false });
        }
        let others =
            (1..chain.len()).filter(|place| places.iter().all(|on_path| on_path != *place));
        let order = [0].into_iter().chain(places.iter()).chain(others);
        let ordered: Vec<_> = order.filter_map(|place| extended.get(place).copied()).collect();
        if let Some(leaf) = Arc::get_mut(&mut verified.0) {
            leaf.places = Places::new(1..=places.iter().count());
        }
        Ok(Completed { verified, chain: Chain::from_der(&ordered), has_additions: true })
    }
}

impl Completed {
    /// The intermediate CAs of the validated path, from the leaf up. The chain may hold others,
    /// which nothing has checked.
    pub fn issuers(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.verified.0.places.iter().filter_map(|place| self.chain.certificates().nth(place))
    }
}

/// Where a path's intermediate CAs stand in their chain. The leaf's place, 0, marks the end.
#[derive(Clone, Copy, Default)]
pub(super) struct Places([u8; 6]);

impl Places {
    pub(super) fn new(places: impl Iterator<Item = usize>) -> Self {
        let mut all = Self::default();
        all.0.iter_mut().zip(places).for_each(|(to, place)| *to = place.try_into().unwrap_or(0));
        all
    }

    fn iter(self) -> impl Iterator<Item = usize> + Clone {
        self.0.into_iter().take_while(|place| *place != 0).map(usize::from)
    }
}

impl Chain {
    /// The DER distinguished name of each certificate's issuer.
    pub fn issuer_names(&self) -> Result<Vec<Vec<u8>>, Error> {
        Ok(self.parse()?.iter().map(|one| asn1::sequence(&[one.issuer])).collect())
    }

    /// When it becomes valid.
    pub fn not_before(&self) -> Result<SystemTime, Error> {
        Ok(time::system_time(*validity(&self.parse()?).start()))
    }
}
