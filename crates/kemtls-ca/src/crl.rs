//! The CRLs that the CA writes.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use kemtls_der::{self as asn1, encode, sequence};
use kemtls_pki::{Crl, Error, Identity, Reason, Revocation};
use kemtls_util::time;
use kemtls_x509::{
    certificate::{Certificate, oid},
    date, extension,
    text::serial_bytes,
};

use crate::signing;

/// A list's number, or zero if it has none that fits.
pub(crate) fn number(list: &Crl) -> u128 {
    list.number().and_then(|hex| u128::from_str_radix(hex, 16).ok()).unwrap_or(0)
}

/// Lists each serial once, with its earliest revocation, under a number above `last_number`.
pub(crate) fn write<'a>(
    issuer: &Identity,
    revocations: impl Iterator<Item = &'a Revocation>,
    last_number: u128,
    now: SystemTime,
    lifetime: Duration,
) -> Result<Vec<u8>, Error> {
    let mut earliest = BTreeMap::new();
    for revocation in revocations {
        let serial = asn1::integer(&serial_bytes(&revocation.serial)?);
        let kept = earliest.entry(serial).or_insert(revocation);
        if revocation.time < kept.time {
            *kept = revocation;
        }
    }
    let entries: Vec<u8> =
        earliest.iter().flat_map(|(serial, one)| entry(serial, one, now)).collect();
    // RFC 5280, section 5.1.2.6: an empty list is left out.
    let entries = if entries.is_empty() { entries } else { sequence(&[&entries]) };

    let ca = Certificate::parse(issuer.chain().leaf())?;
    let key_id = ca.extensions.key_id.map(extension::encode_authority_key_id).unwrap_or_default();
    // The clock rises on every replica, where a counter would have to be shared.
    let number = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    let number = number.max(last_number.saturating_add(1)).to_be_bytes();
    let number = extension::encode(oid::CRL_NUMBER, false, &asn1::integer(&number));
    // Peers hold only the root. With this they can check the list before any chain shows its CA.
    let signer = sequence(&issuer.chain().certificates().collect::<Vec<_>>());
    let signer = extension::encode(oid::CRL_SIGNER_CHAIN, false, &signer);
    let now = time::seconds(now);
    signing::sign(issuer.key(), |identifier| {
        sequence(&[
            &asn1::integer(&[1]),
            identifier,
            &sequence(&[ca.subject]),
            &date::encode(now),
            &date::encode(now.saturating_add(lifetime.as_secs())),
            &entries,
            &encode(asn1::constructed(0), &[&sequence(&[&key_id, &signer, &number])]),
        ])
    })
}

fn entry(serial: &[u8], revocation: &Revocation, now: SystemTime) -> Vec<u8> {
    let extensions = match revocation.reason {
        // Section 5.3.1 prefers no extension to this code.
        Reason::Unspecified => Vec::new(),
        reason => {
            let code = encode(asn1::ENUMERATED, &[&[reason.code()]]);
            sequence(&[&extension::encode(oid::REASON_CODE, false, &code)])
        }
    };
    // Some verifiers accept a certificate until its entry's date, which a fast clock may have set.
    sequence(&[serial, &date::encode(time::seconds(revocation.time.min(now))), &extensions])
}
