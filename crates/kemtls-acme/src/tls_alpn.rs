//! The certificate of tls-alpn-01 (RFC 8737, and RFC 8738 for addresses), as a server makes it and
//! as a CA checks it.

use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use kemtls::{ALGORITHMS, Identity};
use kemtls_der::{self as asn1, Reader, encode, sequence};
use kemtls_pki::{Chain, PrivateKey};
use kemtls_x509::{
    algorithm,
    certificate::{Certificate, oid},
    date, extension, name,
};

use crate::{Error, signature, text, time};

/// The challenge's type.
pub(crate) const TYPE: &str = "tls-alpn-01";

/// The application protocol that a CA asks for, and no other client.
pub(crate) const PROTOCOL: &str = "acme-tls/1";

/// id-pe-acmeIdentifier, 1.3.6.1.5.5.7.1.31.
const ACME_IDENTIFIER: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 1, 31];

/// Every CA takes a key of this algorithm.
const KEY_ALGORITHM: &str = "ECDSA-P256";

/// What a CA's hello asks for. A hello cannot name an address, so it has the reverse DNS name.
pub(crate) fn server_name(name: &str) -> String {
    match name.parse() {
        Ok(IpAddr::V4(address)) => {
            let [a, b, c, d] = address.octets();
            format!("{d}.{c}.{b}.{a}.in-addr.arpa")
        }
        Ok(IpAddr::V6(address)) => {
            let digits = kemtls_util::text::hex(address.octets());
            digits.chars().rev().flat_map(|digit| [digit, '.']).chain("ip6.arpa".chars()).collect()
        }
        Err(_) => name.into(),
    }
}

/// A self-signed certificate that answers one challenge, with a key of its own.
pub(crate) fn identity(name: &str, key_authorization: &str) -> Result<Identity, Error> {
    let row = ALGORITHMS.key_algorithm(KEY_ALGORITHM).map_err(kemtls::Error::from)?;
    let key = PrivateKey::generate(row)?;
    let scheme = signature::scheme(row).ok_or(Error::Crypto)?;
    let identifier = sequence(&[&algorithm::encode((scheme.oid, scheme.parameters))?]);
    let common_name = sequence(&[
        &encode(asn1::OID, &[oid::COMMON_NAME]),
        &encode(asn1::UTF8_STRING, &[b"ACME challenge"]),
    ]);
    let subject = sequence(&[&encode(asn1::SET, &[&common_name])]);
    let [start, end] =
        [-time::DAY, time::DAY].map(|offset| date::encode((time::now() + offset).unsigned_abs()));
    let extensions = sequence(&[
        &extension::encode(oid::SUBJECT_ALT_NAME, false, &sequence(&[&general_name(name)])),
        &extension::encode(ACME_IDENTIFIER, true, &extension_value(key_authorization)),
    ]);
    let body = sequence(&[
        &encode(asn1::constructed(0), &[&asn1::integer(&[2])]),
        &asn1::integer(&text::random::<16>()?),
        &identifier,
        &subject,
        &sequence(&[&start, &end]),
        &subject,
        key.public_key().spki(),
        &encode(asn1::constructed(3), &[&extensions]),
    ]);
    let signed = asn1::bit_string(&signature::sign(&key, &body)?);
    Ok(Identity::new(Chain::from_der(&[&sequence(&[&body, &identifier, &signed])]), key)?)
}

/// Makes the checks of RFC 8737, section 3. The error completes "a certificate that", and repeats
/// nothing of the certificate.
pub(crate) fn check(der: &[u8], name: &str, key_authorization: &str) -> Result<(), &'static str> {
    let certificate = Certificate::parse(der).or(Err("cannot be read"))?;
    let alt_names = certificate.extensions.alt_names.unwrap_or_default();
    // The bytes of an address have no case.
    let is_ours = match general_name(name) {
        ours if crate::names::is_address(name) => alt_names == ours,
        ours => {
            let [theirs, ours] = [alt_names, &ours].map(|list| asn1::only(name::DNS_NAME, list));
            theirs.zip(ours).is_some_and(|(theirs, ours)| theirs.eq_ignore_ascii_case(ours))
        }
    };
    if !is_ours {
        return Err("is not for this name alone");
    }
    let mut fields = Reader::new(certificate.envelope.body.content);
    let list = fields.find(|field| field.tag == asn1::constructed(3));
    let list = list.and_then(|list| asn1::only(asn1::SEQUENCE, list.content)).unwrap_or_default();
    let found = extension::each(list).flatten().filter(|one| one.id == ACME_IDENTIFIER);
    match found.collect::<Vec<_>>().as_slice() {
        [one] if !one.is_critical => Err("does not mark its acmeIdentifier as critical"),
        [one] if one.value == extension_value(key_authorization) => Ok(()),
        [_] => Err("has the digest of another key authorization"),
        _ => Err("does not have exactly one acmeIdentifier extension"),
    }
}

fn general_name(name: &str) -> Vec<u8> {
    match name.parse() {
        Ok(IpAddr::V4(address)) => encode(name::IP_ADDRESS, &[&address.octets()]),
        Ok(IpAddr::V6(address)) => encode(name::IP_ADDRESS, &[&address.octets()]),
        Err(_) => encode(name::DNS_NAME, &[name.as_bytes()]),
    }
}

fn extension_value(key_authorization: &str) -> Vec<u8> {
    encode(asn1::OCTET_STRING, &[digest(&SHA256, key_authorization.as_bytes()).as_ref()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_asked_for_by_its_reverse_name() {
        assert_eq!(server_name("192.0.2.1"), "1.2.0.192.in-addr.arpa");
        let zeros = "0.".repeat(22);
        assert_eq!(server_name("2001:db8::1f"), format!("f.1.{zeros}8.b.d.0.1.0.0.2.ip6.arpa"));
    }
}
