//! Giving a CA a new issuer under its root, and revoking one.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls_pki::{
    Chain, Crl, Error, ErrorKind, Identity, LoadOptions, PrivateKey, Reason, Revocation,
};
use kemtls_traits::{KeyAlgorithm, SecretBytes, SignatureAlgorithm};
use kemtls_util::{file::exists, text::shorten, time};
use kemtls_x509::{
    certificate::{Certificate, KeyUsage},
    text,
};

use super::{
    BACKDATING, Ca, ISSUER_LIFETIME, Inner, Permitted,
    folder::{self, ISSUER_KEY},
    former,
    issuers::Issuers,
    profile::{Draft, Profile},
    replace,
};
use crate::crl;

/// How a new issuer differs from the one before it. By default it has only another key.
#[derive(Clone, Debug, Default)]
pub struct NewIssuer {
    algorithm: Option<&'static SignatureAlgorithm>,
    permitted: Option<Permitted>,
}

impl NewIssuer {
    /// Sets the algorithm of its key.
    pub fn algorithm(self, algorithm: &'static SignatureAlgorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// Sets the names that it may certify.
    pub fn permitted(self, permitted: Permitted) -> Self {
        Self { permitted: Some(permitted), ..self }
    }

    /// Its key, and the content of its name constraints.
    pub(super) fn generate(
        &self,
        before: &Chain,
        options: LoadOptions<'_>,
    ) -> Result<(PrivateKey, Vec<u8>), Error> {
        let before = Certificate::parse(before.leaf())?;
        let algorithm = match self.algorithm {
            Some(row) => KeyAlgorithm::Signature(row),
            None => before.key_row(options.algorithms())?,
        };
        let constraints = match &self.permitted {
            Some(Permitted(constraints)) => constraints,
            None => before.extensions.name_constraints.unwrap_or_default(),
        };
        Ok((PrivateKey::generate(algorithm)?, constraints.into()))
    }
}

/// # Changing the issuer
///
/// If one of these fails or is killed, the folder holds the CA as it was or as it was to be.
impl Ca {
    /// Gives the CA in `folder` a new issuer under the same root, so peers need change nothing. The
    /// one before it is kept to sign CRLs. The new key is encrypted if that one's is, and under the
    /// same passphrase.
    pub fn rotate<'a>(
        folder: impl AsRef<Path>,
        root_key: &PrivateKey,
        issuer: &NewIssuer,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let (folder, options) = (folder.as_ref(), options.into());
        folder::check_complete(folder)?;
        let passphrase = passphrase_of_issuer(folder, options)?;
        let _lock = replace::lock(folder)?;
        let before = Issuers::read_locked(folder, options)?;
        let root = Identity::new_with(before.root.clone(), root_key.clone(), options.algorithms())?;
        let root = Certificate::parse(root.chain().leaf())?;

        let now = time::seconds(SystemTime::now());
        if now >= root.not_after {
            let problem = "its root has expired; make a new CA, and give peers that one's root";
            return Err(ErrorKind::InvalidCa(problem).in_file(folder));
        }
        let (key, constraints) = issuer.generate(&before.current, options)?;
        let draft = Draft {
            profile: Profile::Issuer(&constraints),
            key: &key.public_key(),
            not_before: now.saturating_sub(BACKDATING).max(root.not_before),
            not_after: (now + ISSUER_LIFETIME).min(root.not_after),
        };
        let chain = Chain::from_der(&[&draft.sign(Some(&root), root_key)?]);
        let after = before.with_current(before.root.clone(), chain);
        Self::put_in_force(folder, Some(&before), after, key, passphrase.as_deref(), options)
    }

    /// Has the root revoke one of the CA's [issuers](Ca::issuers), and with it all that it signed.
    /// Gives the revocation that stands, and whether that is this one.
    ///
    /// [`Ca::crls`] has the root's list from then on. That lasts as long as the root, whose key can
    /// therefore go offline again. A CA whose current issuer is revoked must [rotate](Ca::rotate).
    pub fn revoke_issuer(
        &self,
        issuer: &[u8],
        reason: Reason,
        root_key: &PrivateKey,
    ) -> Result<(Revocation, bool), Error> {
        let reason = match reason {
            Reason::KeyCompromise | Reason::CaCompromise => Reason::CaCompromise,
            _ if reason.fits_a_leaf() => reason,
            _ => {
                return Err(
                    ErrorKind::InvalidRequest("that reason does not revoke for good").into()
                );
            }
        };
        let (folder, ca) = (self.folder()?, self.current());
        let options = LoadOptions::from(&ca.algorithms);
        let _lock = replace::lock(folder)?;
        self.check_in_force(folder)?;
        let mut issuers = Issuers::read_locked(folder, options)?;
        let root = Identity::new_with(issuers.root.clone(), root_key.clone(), &ca.algorithms)?;
        let (named, parsed_root) =
            (Certificate::parse(issuer)?, Certificate::parse(root.chain().leaf())?);
        let Some(target) = issuers.all().find(|chain| chain.leaf() == issuer).cloned() else {
            let issuer = shorten(text::distinguished_name(named.issuer));
            return Err(ErrorKind::NotIssuedHere { issuer }.into());
        };
        if target.certificates().len() > 1 || named.looks_self_signed() {
            let problem = "the root did not certify this issuer; ask the CA that did to revoke it";
            return Err(ErrorKind::InvalidRequest(problem).into());
        }
        if !parsed_root.allows(KeyUsage::CRL_SIGN) {
            return Err(ErrorKind::InvalidCa("its root may not sign CRLs").into());
        }

        // The key may have been certified more than once.
        let has_its_key = |chain: &&Chain| {
            chain.certificates().len() == 1
                && Certificate::parse(chain.leaf()).is_ok_and(|it| it.key == named.key)
        };
        let revoked: Vec<_> = issuers.all().filter(has_its_key).cloned().collect();
        let (now, earlier) = (SystemTime::now(), issuers.revocation(&target));
        let entry = |chain: &Chain| {
            Revocation::new(&text::serial(Certificate::parse(chain.leaf())?.serial), now, reason)
        };
        let mut entries = revoked.iter().map(entry).collect::<Result<Vec<_>, _>>()?;
        if revoked.iter().any(|chain| issuers.revocation(chain).is_none()) {
            entries.splice(..0, issuers.root_list.iter().flat_map(Crl::revocations));
            let lifetime =
                Duration::from_secs(parsed_root.not_after.saturating_sub(time::seconds(now)));
            let last_number = issuers.root_list.as_ref().map_or(0, crl::number);
            let list = crl::write(&root, entries.iter(), last_number, now, lifetime)?;
            issuers.root_list = Some(Crl::from_der(&list, options)?);
            replace::write_root_list(folder, &issuers)?;
        }
        revoked.iter().try_for_each(|chain| former::mark_revoked(folder, chain))?;
        if issuers.current == ca.issuers.current {
            ca.succeed(Inner::new(issuers, None, ca.issuer.key().clone(), options)?);
        }
        Ok((earlier.clone().map_or_else(|| entry(&target), Ok)?, earlier.is_none()))
    }

    /// Takes up a rotation, or an issuer's revocation, that the folder has had since it was opened,
    /// and says whether there was one. All clones of this CA follow. A service calls this often: it
    /// reads no key unless something has changed.
    ///
    /// Until then the CA goes on with the issuer that it has, unless that is revoked, and signs no
    /// CRL.
    pub fn follow<'a>(&self, options: impl Into<LoadOptions<'a>>) -> Result<bool, Error> {
        let (Some(folder), ca) = (&self.folder, self.current()) else { return Ok(false) };
        if ca.issuers.are_in(folder)? {
            return Ok(false);
        }
        let next = Inner::open(folder, options.into())?;
        self.check_in_force(folder)?;
        Ok(ca.succeed(next))
    }

    /// Checks a new issuer, and writes it. The caller holds the folder's lock.
    pub(super) fn put_in_force(
        folder: &Path,
        before: Option<&Issuers>,
        after: Issuers,
        key: PrivateKey,
        passphrase: Option<&[u8]>,
        options: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        let key_file = encode_key(&key, passphrase)?;
        let next = Inner::new(after, None, key, options)?;
        next.check_with_a_leaf()?;
        if let Some(before) = before {
            before.check_root_list(folder)?;
            if before.current.leaf() != next.issuers.current.leaf() {
                former::keep(folder, &before.current)?;
            }
        }
        replace::write_issuer(folder, &key_file, &next.issuers)?;
        Ok(Self::in_folder(next.into(), folder))
    }
}

/// The passphrase that opens the issuer's key, if there is a key and it has one.
pub(super) fn passphrase_of_issuer(
    folder: &Path,
    options: LoadOptions<'_>,
) -> Result<Option<SecretBytes>, Error> {
    let path = folder.join(ISSUER_KEY);
    match exists(&path) {
        true => Ok(PrivateKey::load_with_its_passphrase(path, options)?.1),
        false => Ok(None),
    }
}

pub(super) fn encode_key(
    key: &PrivateKey,
    passphrase: Option<&[u8]>,
) -> Result<SecretBytes, Error> {
    passphrase.map_or_else(|| Ok(key.to_pem()), |passphrase| key.to_encrypted_pem(passphrase))
}
