//! Having a CA revoke a certificate (RFC 8555, section 7.6).

use kemtls_pki::{CertificateSummary, Reason};
use serde_json::{Value, json};

use super::session::Session;
use crate::{
    Error,
    jose::AccountKey,
    revoked::{MEMBER, Revoked},
    text,
};

/// `account` is the URL of the key's account, or `None` for the certificate's own key. Gives all
/// that the CA says it has revoked, or else the certificate itself.
pub(super) fn request(
    session: &mut Session<'_>,
    key: &AccountKey,
    account: Option<&str>,
    leaf: &[u8],
    reason: Reason,
) -> Result<Vec<Revoked>, Error> {
    let url = session.directory.revoke_cert.clone();
    let payload = json!({"certificate": text::encode(leaf), "reason": reason.code()});
    let mut is_repeat = false;
    let listed = session.backoff().retry(|time| {
        let may_be_ours = std::mem::replace(&mut is_repeat, true);
        let answer = session.post(key, account, &url, Some(&payload), time)?;
        let list = answer.parse::<Value>("list").ok().and_then(|mut document| {
            serde_json::from_value::<Vec<Revoked>>(document.get_mut(MEMBER)?.take()).ok()
        });
        // A report of a compromise counts even then, and a request whose answer was lost may have.
        if !(answer.is_refusal("alreadyRevoked") && (list.is_some() || may_be_ours)) {
            answer.successful()?;
        }
        Ok(list)
    })?;
    Ok(match listed.filter(|list| !list.is_empty()) {
        Some(list) => list.iter().map(Revoked::printable).collect(),
        None => vec![CertificateSummary::from_der(leaf)?.into()],
    })
}
