//! Keeping copies of one CA in step, as the replicas of an ACME server do through their database.

use std::time::SystemTime;

use kemtls_pki::{Error, Reason, Revocation};
use kemtls_x509::certificate::Certificate;

use super::{Ca, records};

/// # Services and replicas
///
/// Several copies of a CA's folder can issue at once. To keep them in step, pass each new
/// certificate to the others' [`Ca::record`]. Poll [`Ca::revocations_except`] and
/// [`Ca::late_compromises_except`], and pass what they give to the others' [`Ca::revoke_alone`], or
/// to [`Ca::revoke_unproven`] if the key is not blocked ([`Ca::compromise`]).
impl Ca {
    /// As [`Ca::revoke`], without the search for other certificates of a compromised key, so its
    /// cost does not grow with the folder. The key is still blocked. This is for copying a
    /// revocation from a replica that has made that search.
    pub fn revoke_alone(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        self.add_revocation(leaf, reason, time, Some(Certificate::parse(leaf)?.key))
    }

    /// As [`Ca::revoke`], on the word of somebody who has not shown that they hold the key. That
    /// never blocks the key, which may be another's, nor touches its other certificates.
    pub fn revoke_unproven(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        self.add_revocation(leaf, reason, time, None)
    }

    /// The revocations whose serials the caller does not know yet. It reads only the
    /// folder's index, so its cost does not grow with what was issued.
    pub fn revocations_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Revocation>, Error> {
        self.read_records(|folder| {
            let mut serials = records::marked_serials(folder, None)?;
            serials.retain(|serial| !is_known(serial));
            records::revocations(folder, serials)
        })
    }

    /// As [`Ca::revocations_except`], for the reports of a compromised key that came when its
    /// certificate was revoked already.
    pub fn late_compromises_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Revocation>, Error> {
        self.read_records(|folder| {
            let serials =
                records::late_serials(folder)?.into_iter().filter(|serial| !is_known(serial));
            serials.filter_map(|serial| records::compromise(folder, &serial).transpose()).collect()
        })
    }
}
