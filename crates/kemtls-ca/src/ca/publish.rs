//! Signing CRLs, once the records are known to be whole.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    ptr,
    time::{Duration, SystemTime},
};

use kemtls_pki::{Chain, Crl, Error, ErrorKind, Identity, LoadOptions, PrivateKey, Revocation};
use kemtls_util::{file::exists, time};
use kemtls_x509::{
    certificate::{Certificate, KeyUsage},
    signed::Signed,
    text,
};

use super::{
    Ca, Inner, folder, former,
    issuers::{is_same_ca, revocation_in},
    records, trust,
};
use crate::crl;

/// A revocation, with the issuer of its certificate if that is known.
type Entry<'a> = (Revocation, Option<&'a Chain>);

/// The lists to be replaced that one of the CA's keys has signed, each with that key.
struct Earlier<'a>(Vec<(&'a [u8], &'a Crl)>);

impl Ca {
    /// Signs the current issuer's CRL, of the folder's revocations and `others`, which goes stale
    /// after `lifetime`. Once a CA has been rotated, peers need all of [`Ca::crls`].
    ///
    /// It fails if the folder shows that a revocation is missing from both.
    pub fn crl(&self, others: &[Revocation], lifetime: Duration) -> Result<Crl, Error> {
        self.crl_after(&[], others, lifetime)
    }

    /// As [`Ca::crl`], to follow lists that peers may hold. It keeps their entries and has a higher
    /// number, even if the folder or the clock has been put back. Lists of other CAs are skipped.
    pub fn crl_after(
        &self,
        earlier: &[Crl],
        others: &[Revocation],
        lifetime: Duration,
    ) -> Result<Crl, Error> {
        let ca = self.current();
        let (entries, now) = self.entries(ca, others, lifetime)?;
        let earlier = Earlier::new(earlier, [ca.issuer.chain()], ca)?;
        sign_list(ca, &ca.issuer, &entries, &earlier, now, lifetime)
    }

    /// As [`Ca::crl_after`], for every list that peers need: the issuer's, that of each former
    /// issuer whose leaves have not all expired, and the root's if it has revoked an issuer. A
    /// revoked issuer signs none. `options` open the former issuers' keys.
    pub fn crls<'a>(
        &self,
        earlier: &[Crl],
        others: &[Revocation],
        lifetime: Duration,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Vec<Crl>, Error> {
        let (ca, options) = (self.current(), options.into());
        let (entries, now) = self.entries(ca, others, lifetime)?;
        let earlier = Earlier::new(earlier, ca.issuers.all().chain([&ca.issuers.root]), ca)?;
        let root_lists = earlier.signed_by(&Certificate::parse(ca.issuers.root.leaf())?);
        let is_lost = |chain: &Chain| {
            ca.issuers.revocation(chain).is_none()
                && root_lists.iter().any(|list| revocation_in(list, chain).is_some())
        };
        if ca.issuers.all().any(is_lost) {
            let problem = "the lists to be replaced revoke an issuer that its root.crl does not\n  \
                           restore that file, or run `kemtls ca revoke` for the issuer again";
            return Err(ErrorKind::InvalidCa(problem).into());
        }
        let mut signers = Vec::new();
        if ca.issuers.revocation(&ca.issuers.current).is_none() {
            signers.push(ca.issuer.clone());
        }
        if let Some(folder) = &self.folder {
            for chain in former::with_leaves(folder, &ca.issuers)? {
                let key_file = former::path(folder, chain, former::KEY);
                if !exists(&key_file) {
                    let problem = "this key of a former issuer is missing, and its certificates need \
                                   CRLs\n  restore it, or revoke that issuer";
                    return Err(ErrorKind::InvalidCa(problem).in_file(&key_file));
                }
                let key = PrivateKey::load_with(&key_file, options)?;
                let signer = Identity::new_with(chain.clone(), key, &ca.algorithms);
                signers.push(signer.map_err(|error| error.in_file(&key_file))?);
            }
            // Lists can be signed from a folder that is read-only.
            _ = trust::refresh(folder, &ca.issuers);
        }
        let lists =
            signers.iter().map(|signer| sign_list(ca, signer, &entries, &earlier, now, lifetime));
        lists.chain(ca.issuers.root_list.clone().map(Ok)).collect()
    }

    /// All that the lists are to hold, and the time that they bear.
    fn entries<'a>(
        &self,
        ca: &'a Inner,
        others: &[Revocation],
        lifetime: Duration,
    ) -> Result<(Vec<Entry<'a>>, SystemTime), Error> {
        if lifetime.as_secs() == 0 {
            return Err(ErrorKind::InvalidRequest("a CRL must last for some time").into());
        }
        // The clock is read first, so that a list has every revocation older than its number.
        let now = SystemTime::now();
        if time::seconds(now) < ca.not_before {
            return Err(ca.not_valid());
        }
        let mut entries = self.read_records(|folder| {
            let entries = self.all_revocations(folder, others)?;
            if !ca.issuers.are_in(folder)? {
                let problem = "its issuers have changed since it was opened; try again";
                return Err(ErrorKind::InvalidCa(problem).in_file(folder));
            }
            ca.issuers.check_root_list(folder).map(|()| entries)
        })?;
        entries.extend_from_slice(others);
        let issuer_of = |entry: &Revocation| {
            let folder = self.folder.as_ref().filter(|_| !ca.issuers.former.is_empty())?;
            let record = records::certificate(folder, &entry.serial).ok()??;
            ca.issuers.of(&Certificate::parse(record.leaf()).ok()?, &ca.algorithms)
        };
        let issuers: Vec<_> = entries.iter().map(issuer_of).collect();
        Ok((entries.into_iter().zip(issuers).collect(), now))
    }

    /// The folder's revocations, checked against its index and the records that were set aside.
    fn all_revocations(
        &self,
        folder: &Path,
        others: &[Revocation],
    ) -> Result<Vec<Revocation>, Error> {
        if !exists(&folder.join(folder::ISSUED)) && !exists(&folder.join(folder::INDEX)) {
            return Err(ErrorKind::InvalidCa(
                "it has neither `issued` nor `revoked.index`, so its revocations are not known\n  \
                 restore them, or make an empty folder `issued` if it never issued a certificate",
            )
            .in_file(folder));
        }
        // A mark is made after its record, so a run at the same time cannot make one seem lost.
        let marked: BTreeSet<_> = records::marked_serials(folder, None)?.into_iter().collect();
        let recorded = records::revocations(folder, records::revoked_serials(folder)?)?;
        let known: HashSet<_> = recorded.iter().chain(others).map(|one| &one.serial).collect();
        let mut lost: BTreeSet<_> = marked.iter().filter(|one| !known.contains(one)).collect();

        // Version 0.1.0 set the records aside even if `ca init --force` then failed, and left
        // their marks in the index if it did not.
        for aside in folder::records_set_aside(folder)? {
            for serial in records::serials(&aside, records::REVOCATION)? {
                let Ok(Some(leaf)) = records::certificate_in(&aside, &serial) else { continue };
                if self.signer_of(&Certificate::parse(leaf.leaf())?).is_none() {
                    lost.remove(&serial);
                } else if !known.contains(&serial) {
                    return Err(ErrorKind::InvalidCa(
                        "this folder holds revocations of the CA that is in force; move its files \
                         back into `issued`",
                    )
                    .in_file(&aside));
                }
            }
        }
        if let Some(serial) = lost.first() {
            return Err(records::lost(folder, serial, lost.len()));
        }
        for revocation in recorded.iter().filter(|one| !marked.contains(&one.serial)) {
            records::mark_again(folder, &revocation.serial)?;
        }
        Ok(recorded)
    }
}

impl<'a> Earlier<'a> {
    fn new(
        lists: &'a [Crl],
        signers: impl IntoIterator<Item = &'a Chain>,
        ca: &Inner,
    ) -> Result<Self, Error> {
        let signers = Certificate::parse_all(signers.into_iter().map(Chain::leaf))?;
        let with_key = |list: &'a Crl| {
            let (signed, name) = (Signed::parse(list.der())?, list.issuer());
            // The name only orders the search, since another program may have spelled it otherwise.
            let (named, others): (Vec<_>, Vec<_>) =
                signers.iter().partition(|it| text::distinguished_name(it.subject) == name);
            let signer =
                named.into_iter().chain(others).find(|it| it.signed(&signed, &ca.algorithms));
            Some((signer?.spki, list))
        };
        Ok(Self(lists.iter().filter_map(with_key).collect()))
    }

    fn signed_by(&self, signer: &Certificate<'_>) -> Vec<&'a Crl> {
        self.0.iter().filter(|(key, _)| *key == signer.spki).map(|(_, list)| *list).collect()
    }
}

fn sign_list(
    ca: &Inner,
    signer: &Identity,
    entries: &[Entry<'_>],
    earlier: &Earlier<'_>,
    now: SystemTime,
    lifetime: Duration,
) -> Result<Crl, Error> {
    let issuer = Certificate::parse(signer.chain().leaf())?;
    if !issuer.allows(KeyUsage::CRL_SIGN) {
        return Err(ErrorKind::InvalidCa("its issuer may not sign CRLs").into());
    }
    let earlier = earlier.signed_by(&issuer);
    let kept: Vec<_> = earlier.iter().flat_map(|list| list.revocations()).collect();
    let last_number = earlier.iter().map(|list| crl::number(list)).max().unwrap_or(0);
    let same: Vec<_> = ca.issuers.all().filter(|it| is_same_ca(it, signer.chain())).collect();
    // An entry whose certificate cannot be read goes on every list, where it does no harm.
    let own = entries.iter().filter_map(|(entry, its_issuer)| {
        its_issuer.is_none_or(|its| same.iter().any(|it| ptr::eq(*it, its))).then_some(entry)
    });
    let der = crl::write(signer, own.chain(&kept), last_number, now, lifetime)?;
    Crl::from_der(&der, (&ca.algorithms).into())
}
