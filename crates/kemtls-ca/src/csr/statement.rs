//! Statements of possession (RFC 9883): the holder of a signing certificate vouches for a KEM key.

use std::time::SystemTime;

use kemtls_crypto::SystemRandom;
use kemtls_der::{self as asn1, Reader, SEQUENCE, sequence};
use kemtls_pki::{Error, ErrorKind, Purpose, TrustStore};
use kemtls_traits::KeyAlgorithm;
use kemtls_x509::{certificate::Certificate, name, signed::Signed};

use super::{Csr, read::Fields, refusal};

pub(crate) struct Statement<'a> {
    csr: &'a Csr,
    envelope: Signed<'a>,
    issuer: &'a [u8],
    pub(crate) serial: &'a [u8],
    /// The signer's, which a request to its own CA may leave out.
    pub(crate) certificate: Option<&'a [u8]>,
}

impl<'a> Statement<'a> {
    pub(crate) fn of(csr: &'a Csr) -> Result<Self, Error> {
        let fields = Fields::parse(csr.der())?;
        let read = || {
            let mut parts = Reader::new(fields.statement?);
            let mut signer = Reader::new(parts.content(SEQUENCE)?);
            let (issuer, serial) = (signer.content(SEQUENCE)?, signer.content(asn1::INTEGER)?);
            let certificate = parts.element(SEQUENCE).map(|element| element.encoded);
            signer.end().and(parts.end())?;
            Some(Self { csr, envelope: fields.envelope, issuer, serial, certificate })
        };
        Ok(read().ok_or(ErrorKind::Malformed("statement of possession"))?)
    }

    /// Checks it against the signer's `chain`, which must lead to a root of `store`.
    pub(crate) fn verify(
        &self,
        chain: &[&[u8]],
        store: &TrustStore,
        now: SystemTime,
    ) -> Result<(), Error> {
        let signer = Certificate::parse(chain.first().ok_or_else(|| {
            refusal("its statement lacks the signer's certificate, which is not known here")
        })?)?;
        if (signer.issuer, signer.serial) != (self.issuer, self.serial) {
            return Err(refusal("its statement names another signer than its certificate"));
        }
        if signer.is_ca() {
            return Err(refusal("its statement is signed by a CA, not by the key's holder"));
        }
        let verified = store.verify(chain, Purpose::Any, now).map_err(|cause| {
            refusal(format!("the signer of its statement is not valid: {cause}")).caused_by(cause)
        })?;
        let key = verified.public_key();
        if !self.envelope.is_by(key.algorithm(), key.key())? {
            return Err(refusal("it was altered, or not signed by the signer of its statement"));
        }
        check_coverage(verified.names(), self.csr.names())?;
        self.check_key()
    }

    /// No proof has looked at the key, so it could be one that no peer can encapsulate to.
    fn check_key(&self) -> Result<(), Error> {
        let key = self.csr.public_key();
        let KeyAlgorithm::Kem(row) = key.algorithm() else { return Ok(()) };
        let mut ciphertext = vec![0; row.kem.sizes().ciphertext];
        let secret = row.kem.encapsulate(key.key(), &mut SystemRandom, &mut ciphertext);
        secret.map(drop).map_err(|cause| refusal(format!("{row}: {cause}")).caused_by(cause))
    }
}

pub(super) fn check_coverage(held: &[String], asked: &[String]) -> Result<(), Error> {
    match asked.iter().find(|asked| !held.iter().any(|held| name::covers(held, asked))) {
        Some(name) => Err(refusal(format_args!("the signer's certificate does not cover {name}"))),
        None => Ok(()),
    }
}

/// The attribute's value.
pub(super) fn encode(signer: &[u8]) -> Result<Vec<u8>, Error> {
    let certificate = Certificate::parse(signer)?;
    let serial = asn1::encode(asn1::INTEGER, &[certificate.serial]);
    Ok(sequence(&[&sequence(&[&sequence(&[certificate.issuer]), &serial]), signer]))
}
