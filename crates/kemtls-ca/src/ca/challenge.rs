//! Challenges: the holder of any KEM key shows its possession by decapsulating a ciphertext.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_der::{self as asn1, OCTET_STRING, Reader, encode};
use kemtls_pki::{Error, ErrorKind, LoadOptions, PrivateKey, PublicKey};
use kemtls_traits::{CryptoError, Digest, KemAlgorithm, KeyAlgorithm, KeyRef};
use kemtls_util::time::{self, format_time};
use kemtls_x509::{
    date,
    input::{self, Contents, Item},
    pem,
};
use subtle::ConstantTimeEq;

use super::{AcceptedCsr, Ca, Inner};
use crate::{Csr, csr::refusal};

const VERSION: u8 = 1;
const ONLY_KEMS: &str = "a challenge is for a KEM key; a signing key signs its own request";

/// What an answer is good for. Each side supplies its own view, so an answer that was obtained by
/// passing a challenge on to the key's true holder is of no use.
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a> {
    account: &'a [u8],
    order: &'a [u8],
}

impl<'a> Binding<'a> {
    /// An ACME account's thumbprint, and its order, which fixes the names.
    pub fn new(account: &'a [u8], order: &'a [u8]) -> Self {
        Self { account, order }
    }

    /// Exactly this request, for a challenge that travels as a file.
    pub fn to_request(csr: &'a Csr) -> Self {
        Self { account: &[], order: csr.der() }
    }
}

/// An encapsulation to a key, with a tag by which its CA knows the right answer.
///
/// It holds no secret and the CA keeps nothing, so it may be stored anywhere, and any copy of the
/// CA can check the answer.
#[derive(Clone, Debug)]
pub struct Challenge {
    der: Vec<u8>,
    not_after: u64,
    ciphertext: Vec<u8>,
    tag: Vec<u8>,
}

impl Challenge {
    /// Reads the one challenge of a file.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into();
        input::load(path.as_ref(), options, |bytes| {
            Self::from_der(Contents::parse(bytes, options)?.one(
                "a challenge",
                |item| match item {
                    Item::Challenge(der) => Some(der),
                    _ => None,
                },
            )?)
        })
    }

    /// The reverse of [`Challenge::der`].
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        let mut fields = Reader::new(asn1::only(asn1::SEQUENCE, der).unwrap_or_default());
        let version = fields.number();
        if let Some(version) = version.filter(|&version| version > VERSION.into()) {
            let found = format!("one of the newer format {version}; upgrade kemtls");
            return Err(ErrorKind::WrongContent { expected: "a challenge", found }.into());
        }
        let mut read = || {
            version.filter(|&version| version == VERSION.into())?;
            let not_after = date::decode(fields.next()?)?;
            let (ciphertext, tag) = (fields.content(OCTET_STRING)?, fields.content(OCTET_STRING)?);
            fields.end()?;
            Some(Self {
                der: der.into(),
                not_after,
                ciphertext: ciphertext.into(),
                tag: tag.into(),
            })
        };
        Ok(read().ok_or(ErrorKind::Malformed("challenge"))?)
    }

    /// The form in which to store it.
    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// A `KEMTLS CHALLENGE` block.
    pub fn to_pem(&self) -> String {
        pem::encode_public("KEMTLS CHALLENGE", &self.der)
    }

    /// All that the key's holder needs of it.
    pub fn ciphertext(&self) -> &[u8] {
        &self.ciphertext
    }

    /// Until when it may be answered.
    pub fn not_after(&self) -> SystemTime {
        time::system_time(self.not_after)
    }

    /// The answer to a challenge's ciphertext. It tells nothing of the encapsulated secret, so a
    /// CA cannot have a handshake's ciphertext opened this way.
    pub fn answer(
        key: &PrivateKey,
        ciphertext: &[u8],
        binding: Binding<'_>,
    ) -> Result<[u8; 32], Error> {
        let KeyRef::Kem(row, private) = key.as_key_ref() else {
            return Err(ErrorKind::InvalidRequest(ONLY_KEMS).into());
        };
        let secret = private.decapsulate(ciphertext);
        let secret =
            secret.map_err(|cause| ErrorKind::Crypto { algorithm: key.algorithm(), cause })?;
        let answer = answer_from(row, &secret, binding, private.public_key(), ciphertext);
        let cause = CryptoError::Failed("HMAC-SHA256 did not give 32 bytes");
        Ok((*answer).try_into().or(Err(ErrorKind::Crypto { algorithm: key.algorithm(), cause }))?)
    }
}

impl Ca {
    /// Challenges the holder of a KEM key, who has `lifetime` to answer.
    pub fn challenge(
        &self,
        key: &PublicKey,
        binding: Binding<'_>,
        lifetime: Duration,
    ) -> Result<Challenge, Error> {
        let algorithm = key.algorithm();
        let KeyAlgorithm::Kem(row) = algorithm else { return Err(refusal(ONLY_KEMS)) };
        let mut ciphertext = vec![0; row.kem.sizes().ciphertext];
        let secret = row.kem.encapsulate(key.key(), &mut SystemRandom, &mut ciphertext);
        let secret = secret.map_err(|cause| ErrorKind::Crypto { algorithm, cause })?;
        let answer = answer_from(row, &secret, binding, key.key(), &ciphertext);
        let end = date::encode(time::seconds(SystemTime::now()).saturating_add(lifetime.as_secs()));
        let tag = self.current().tag(&end, key, binding, &ciphertext, &answer);
        Challenge::from_der(&asn1::sequence(&[
            &asn1::integer(&[VERSION]),
            &end,
            &encode(OCTET_STRING, &[&ciphertext]),
            &encode(OCTET_STRING, &[&tag]),
        ]))
    }

    /// Challenges the sender of a request that travels as a file, unless no answer could get it
    /// signed. [`Binding::to_request`] is its binding.
    pub fn challenge_request(&self, csr: &Csr, lifetime: Duration) -> Result<Challenge, Error> {
        csr.check_names()?;
        self.check_key(csr)?;
        self.challenge(csr.public_key(), Binding::to_request(csr), lifetime)
    }

    /// Checks that `answer` is the one to a challenge that this CA made for the request's key and
    /// for `binding`, which must fix the request's names.
    pub fn accept_answer(
        &self,
        csr: &Csr,
        challenge: &Challenge,
        binding: Binding<'_>,
        answer: &[u8],
    ) -> Result<AcceptedCsr, Error> {
        csr.check_names()?;
        self.check_key(csr)?;
        let end = date::encode(challenge.not_after);
        let is_right = |ca: &Inner| {
            let tag = ca.tag(&end, csr.public_key(), binding, &challenge.ciphertext, answer);
            bool::from(tag.ct_eq(&challenge.tag))
        };
        // A service that has followed a rotation still takes the answers that were on their way.
        let is_revoked =
            |ca: &&Inner| self.current().issuers.revocation(&ca.issuers.current).is_some();
        if !self.generations().filter(|ca| !is_revoked(ca)).any(is_right) {
            return Err(refusal(
                "the answer is wrong, or the challenge was not made by this CA for this request, or came before a rotation",
            ));
        }
        if SystemTime::now() > challenge.not_after() {
            let end = format_time(challenge.not_after());
            return Err(refusal(format_args!("its challenge expired at {end}")));
        }
        Ok(AcceptedCsr { csr: csr.clone(), signer_serial: None })
    }
}

impl Inner {
    fn tag(
        &self,
        end: &[u8],
        key: &PublicKey,
        binding: Binding<'_>,
        ciphertext: &[u8],
        answer: &[u8],
    ) -> Digest {
        // Every copy of the CA has the issuer's key, and nobody else.
        let ca_key = mac(b"kemtls challenge tag 1", &[&self.issuer.key().to_pem()]);
        mac(&ca_key, &[end, binding.account, binding.order, key.spki(), ciphertext, answer])
    }
}

fn answer_from(
    row: &KemAlgorithm,
    secret: &[u8],
    binding: Binding<'_>,
    key: &[u8],
    ciphertext: &[u8],
) -> Digest {
    let mac_key = kemtls_proto::possession_secret(ALGORITHMS.sha256, row, secret);
    mac(&mac_key, &[binding.account, binding.order, key, ciphertext])
}

/// HMAC-SHA256 over the parts, each behind its length in eight little-endian bytes.
fn mac(key: &[u8], parts: &[&[u8]]) -> Digest {
    let lengths: Vec<_> = parts.iter().map(|part| (part.len() as u64).to_le_bytes()).collect();
    let framed = lengths.iter().zip(parts).flat_map(|(length, &part)| [&length[..], part]);
    ALGORITHMS.sha256.hmac_key(key).sign(&framed.collect::<Vec<_>>())
}
