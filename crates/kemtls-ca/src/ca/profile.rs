//! The certificates that the CA writes.

use kemtls_crypto::SystemRandom;
use kemtls_der::{self as asn1, TRUE, encode, sequence};
use kemtls_pki::{Error, ErrorKind, PrivateKey, PublicKey, Usage};
use kemtls_traits::Random;
use kemtls_util::text::hex;
use kemtls_x509::{
    certificate::{Certificate, KeyUsage, oid},
    date, extension,
    spki::sha256,
};

use super::Terms;
use crate::{Csr, csr, signing, subject};

#[derive(Clone, Copy)]
pub(super) enum Profile<'a> {
    Root,
    /// With the content of its name constraints, which is empty if it has none.
    Issuer(&'a [u8]),
    Leaf {
        names: &'a [String],
        terms: &'a Terms,
    },
}

/// A certificate that lacks only its issuer.
pub(super) struct Draft<'a> {
    pub(super) profile: Profile<'a>,
    pub(super) key: &'a PublicKey,
    pub(super) not_before: u64,
    pub(super) not_after: u64,
}

impl Draft<'_> {
    /// Signs with the key of `issuer`, or without one, with the draft's own.
    pub(super) fn sign(
        &self,
        issuer: Option<&Certificate<'_>>,
        issuer_key: &PrivateKey,
    ) -> Result<Vec<u8>, Error> {
        let algorithm = issuer_key.algorithm();
        let failed = |cause| ErrorKind::Crypto { algorithm, cause };
        // 126 random bits need no counter, so runs and replicas need no lock. The two fixed ones
        // keep the number positive and its encoding 16 bytes long.
        let mut serial = [0; 16];
        SystemRandom.fill(&mut serial).map_err(failed)?;
        serial[0] = serial[0] & 0x3f | 0x40;

        let subject = self.subject();
        let authority_key_id = issuer.and_then(|issuer| issuer.extensions.key_id);
        signing::sign(issuer_key, |identifier| {
            sequence(&[
                &encode(asn1::constructed(0), &[&encode(asn1::INTEGER, &[&[2]])]),
                &encode(asn1::INTEGER, &[&serial]),
                identifier,
                &sequence(&[issuer.map_or(&subject, |issuer| issuer.subject)]),
                &sequence(&[&date::encode(self.not_before), &date::encode(self.not_after)]),
                &sequence(&[&subject]),
                self.key.spki(),
                &encode(asn1::constructed(3), &[&self.extensions(&subject, authority_key_id)]),
            ])
        })
    }

    /// A request for this certificate, to a CA that will choose its dates.
    pub(super) fn request(&self, key: &PrivateKey) -> Result<Csr, Error> {
        let subject = self.subject();
        csr::for_issuer(key, &subject, &self.extensions(&subject, None))
    }

    /// The content of the subject's Name.
    fn subject(&self) -> Vec<u8> {
        // The key's hash keeps the names of two CAs apart in one trust store.
        let ca_name = |role| {
            let [a, b, c, d, ..] = self.key.fingerprint();
            format!("kemtls {role} {}", hex([a, b, c, d]))
        };
        match self.profile {
            Profile::Root => subject::name_for(&[ca_name("root")]),
            Profile::Issuer(_) => subject::name_for(&[ca_name("issuer")]),
            Profile::Leaf { names, .. } => subject::name_for(names),
        }
    }

    fn extensions(&self, subject: &[u8], authority_key_id: Option<&[u8]>) -> Vec<u8> {
        let mut list = Vec::new();
        let mut add = |id: &[u8], critical: bool, value: Vec<u8>| {
            list.extend(extension::encode(id, critical, &value));
        };

        let ca_usage = KeyUsage::KEY_CERT_SIGN.bit | KeyUsage::CRL_SIGN.bit;
        let (constraints, usage) = match self.profile {
            Profile::Root => (sequence(&[TRUE]), ca_usage),
            Profile::Issuer(_) => (sequence(&[TRUE, &encode(asn1::INTEGER, &[&[0]])]), ca_usage),
            Profile::Leaf { .. } => (sequence(&[]), KeyUsage::of_leaf(self.key.algorithm()).bit),
        };
        add(oid::BASIC_CONSTRAINTS, true, constraints);
        add(oid::KEY_USAGE, true, KeyUsage::encode(usage));

        if let Profile::Issuer(constraints @ [_, ..]) = self.profile {
            add(oid::NAME_CONSTRAINTS, true, sequence(&[constraints]));
        }
        if let Profile::Leaf { names, terms } = self.profile {
            let [server, client] =
                [oid::SERVER_AUTH, oid::CLIENT_AUTH].map(|id| encode(asn1::OID, &[id]));
            let purposes = match terms.usage {
                Usage::Server => sequence(&[&server]),
                Usage::Client => sequence(&[&client]),
                _ => sequence(&[&server, &client]),
            };
            add(oid::EXTENDED_KEY_USAGE, false, purposes);
            // RFC 5280, section 4.2.1.6: critical when the subject is empty.
            add(oid::SUBJECT_ALT_NAME, subject.is_empty(), subject::alt_names(names));
            if let Some(url) = &terms.crl_url {
                let uri = encode(asn1::primitive(6), &[url.as_bytes()]);
                let point = encode(asn1::constructed(0), &[&encode(asn1::constructed(0), &[&uri])]);
                add(oid::CRL_DISTRIBUTION_POINTS, false, sequence(&[&sequence(&[&point])]));
            }
        }

        // RFC 7093, section 2, method 1.
        let key_id = sha256(self.key.key());
        add(oid::SUBJECT_KEY_ID, false, encode(asn1::OCTET_STRING, &[&key_id[..20]]));
        list.extend(authority_key_id.map(extension::encode_authority_key_id).unwrap_or_default());
        sequence(&[&list])
    }
}
