//! The CA's own certificates: its root, its issuer, the issuers before that one, and which of
//! those the root has revoked.

use std::{
    cmp::Reverse,
    iter,
    path::{Path, PathBuf},
};

use kemtls_pki::{CertificateSummary, Chain, Crl, Error, ErrorKind, LoadOptions, Revocation};
use kemtls_traits::Algorithms;
use kemtls_x509::{certificate::Certificate, signed::Signed, text};

use super::{
    Ca,
    folder::{ISSUER, ROOT, ROOT_LIST},
    former, records,
};

/// An issuer that a CA has or had.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Issuer {
    /// Its certificate, and those between it and the root.
    pub chain: Chain,
    /// What its certificate says.
    pub summary: CertificateSummary,
    /// Where that is kept, if the CA has a folder.
    pub file: Option<PathBuf>,
    /// Whether it is the one that signs new certificates.
    pub is_current: bool,
    /// Its entry in the root's CRL.
    pub revocation: Option<Revocation>,
}

#[derive(Clone)]
pub(super) struct Issuers {
    pub(super) root: Chain,
    pub(super) current: Chain,
    /// The latest first.
    pub(super) former: Vec<Chain>,
    /// There is one once the root has revoked an issuer.
    pub(super) root_list: Option<Crl>,
}

impl Ca {
    /// The CA's issuer and those before it, the latest first.
    pub fn issuers(&self) -> Result<Vec<Issuer>, Error> {
        let ca = self.current();
        let describe = |chain: &Chain| {
            let is_current = *chain == ca.issuers.current;
            let file = self.folder.as_ref().map(|folder| match is_current {
                true => folder.join(ISSUER),
                false => former::path(folder, chain, former::CHAIN),
            });
            Ok(Issuer {
                summary: CertificateSummary::from_der_with(chain.leaf(), &ca.algorithms)?,
                revocation: ca.issuers.revocation(chain),
                chain: chain.clone(),
                file,
                is_current,
            })
        };
        ca.issuers.all().map(describe).collect()
    }
}

impl Issuers {
    pub(super) fn new(root: Chain, current: Chain) -> Self {
        Self { root, current, former: Vec::new(), root_list: None }
    }

    /// `current` must have been read first, since an issuer is filed as former before it goes.
    pub(super) fn read(
        folder: &Path,
        current: Chain,
        options: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        let root = Chain::load_with(folder.join(ROOT), options)?;
        let parsed_root = Certificate::parse(root.leaf())?;
        let mut former = former::chains(folder)?;
        // A killed rotation leaves the issuer that is still in force, or was when another CA came.
        former.retain(|chain| {
            let top = chain.certificates().last().and_then(|der| Certificate::parse(der).ok());
            let is_ours = |top: Certificate<'_>| {
                top.names_issuer(&parsed_root) || top.spki == parsed_root.spki
            };
            chain.leaf() != current.leaf() && top.is_some_and(is_ours)
        });
        former.sort_by_key(|chain| {
            Reverse(Certificate::parse(chain.leaf()).map_or(0, |it| it.not_before))
        });
        let root_list = read_root_list(folder)?;
        let is_signed = |list: &Crl| {
            Signed::parse(list.der())
                .is_some_and(|it| parsed_root.signed(&it, options.algorithms()))
        };
        if !root_list.iter().all(is_signed) {
            let problem = "its root did not sign this list; restore the file from a backup";
            return Err(ErrorKind::InvalidCa(problem).in_file(&folder.join(ROOT_LIST)));
        }
        Ok(Self { root, current, former, root_list })
    }

    /// As [`Issuers::read`], for a run that holds the folder's lock.
    pub(super) fn read_locked(folder: &Path, options: LoadOptions<'_>) -> Result<Self, Error> {
        Self::read(folder, Chain::load_with(folder.join(ISSUER), options)?, options)
    }

    /// Whether the folder has had no rotation and no revocation of an issuer since these were read.
    pub(super) fn are_in(&self, folder: &Path) -> Result<bool, Error> {
        let (issuer, list) = (read_chain(&folder.join(ISSUER))?, read_root_list(folder)?);
        Ok(issuer == self.current
            && list.as_ref().map(Crl::der) == self.root_list.as_ref().map(Crl::der))
    }

    /// These, once `next` has taken the current issuer's place.
    pub(super) fn with_current(&self, root: Chain, next: Chain) -> Self {
        let former = self.all().filter(|chain| chain.leaf() != next.leaf()).cloned().collect();
        Self { root, current: next, former, root_list: self.root_list.clone() }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Chain> + Clone {
        iter::once(&self.current).chain(&self.former)
    }

    /// From the current issuer up to the root.
    pub(super) fn path(&self) -> Result<Vec<Certificate<'_>>, Error> {
        let below = self.current.certificates().filter(|&der| der != self.root.leaf());
        Certificate::parse_all(below.chain([self.root.leaf()]))
    }

    /// The issuer that a certificate names. Its signature decides only between several.
    pub(super) fn of(&self, leaf: &Certificate<'_>, table: &Algorithms) -> Option<&Chain> {
        let parsed =
            self.all().filter_map(|chain| Some((chain, Certificate::parse(chain.leaf()).ok()?)));
        let named: Vec<_> = parsed.filter(|(_, issuer)| leaf.names_issuer(issuer)).collect();
        let found = named
            .iter()
            .find(|(_, issuer)| named.len() == 1 || issuer.signed(&leaf.envelope, table));
        found.map(|(chain, _)| *chain)
    }

    pub(super) fn revocation(&self, issuer: &Chain) -> Option<Revocation> {
        revocation_in(self.root_list.as_ref()?, issuer)
    }

    /// Fails if the root's list lacks an issuer that the folder marks as revoked.
    pub(super) fn check_root_list(&self, folder: &Path) -> Result<(), Error> {
        let is_lost =
            |chain: &&Chain| former::is_marked(folder, chain) && self.revocation(chain).is_none();
        let Some(lost) = self.all().find(is_lost) else { return Ok(()) };
        let problem = "this issuer was revoked, but root.crl lacks it\n  restore that file from a \
                       backup, or run `kemtls ca revoke` for the issuer again";
        Err(ErrorKind::InvalidCa(problem).in_file(&former::path(folder, lost, former::REVOKED)))
    }
}

/// Fails if `issuer` has been revoked, even since the CA was opened.
pub(super) fn check_not_revoked(folder: &Path, issuer: &Chain) -> Result<(), Error> {
    let is_listed =
        read_root_list(folder)?.is_some_and(|list| revocation_in(&list, issuer).is_some());
    let problem = "its issuer has been revoked; `kemtls ca rotate` makes a new one";
    match is_listed || former::is_marked(folder, issuer) {
        true => Err(ErrorKind::InvalidCa(problem).in_file(folder)),
        false => Ok(()),
    }
}

/// Whether both start with a certificate for one name and one key, and so share their CRLs.
pub(super) fn is_same_ca(one: &Chain, other: &Chain) -> bool {
    match [one, other].map(|chain| Certificate::parse(chain.leaf())) {
        [Ok(one), Ok(other)] => (one.subject, one.spki) == (other.subject, other.spki),
        _ => false,
    }
}

pub(super) fn read_chain(path: &Path) -> Result<Chain, Error> {
    Chain::load_with(path, records::unlimited().max_chain(usize::MAX))
}

pub(super) fn revocation_in(list: &Crl, issuer: &Chain) -> Option<Revocation> {
    // Serials are the root's only on a certificate that it signed.
    let issuer =
        Certificate::parse(issuer.leaf()).ok().filter(|_| issuer.certificates().len() == 1)?;
    list.revocations().find(|entry| entry.serial == text::serial(issuer.serial))
}

fn read_root_list(folder: &Path) -> Result<Option<Crl>, Error> {
    let path = folder.join(ROOT_LIST);
    // A run that was killed before its first list was in force leaves a link that leads nowhere.
    match path.try_exists().unwrap_or(true) {
        true => Ok(Crl::load_with(&path, records::unlimited())?.pop()),
        false => Ok(None),
    }
}
