//! Requests whose KEM key is generated together with a zero-knowledge proof of its possession.
//!
//! The key depends on the proof's first hash, so that hash covers the request with an empty key.
//! The second covers the finished request and the identifier of the proof's parameters.

use kemtls_der::{self as asn1, sequence};
use kemtls_pki::{Error, ErrorKind, PrivateKey, Setting};
use kemtls_pop::{Options, Parameters};
use kemtls_traits::KeyAlgorithm;
use kemtls_x509::{
    algorithm::{self, Identifier},
    spki::{encode_spki, split_spki},
};

use super::{
    Csr,
    make::{self, Draft},
    read::Fields,
    refusal,
};

impl Csr {
    /// The number of simulated parties that balances a proof's size and its time.
    pub const DEFAULT_PARTIES: u32 = Parameters::DEFAULT_PARTIES;

    /// Whether [`Csr::generate`] makes such keys: ML-KEM, its hybrids and FrodoKEM.
    pub fn can_generate(algorithm: KeyAlgorithm) -> bool {
        parameters_for(algorithm, Self::DEFAULT_PARTIES).is_some()
    }

    /// Makes a KEM key together with its request, whose signature is a proof of possession among
    /// 32, 256, 1024 or 65536 simulated `parties`. No other request can get a proof for that key.
    ///
    /// This is not FIPS 203 key generation, and the proof has had no outside review: a flaw in it
    /// could leak the key. [`Csr::new`] with a challenge has neither drawback.
    pub fn generate(
        names: &[&str],
        algorithm: KeyAlgorithm,
        parties: u32,
    ) -> Result<(PrivateKey, Self), Error> {
        let parameters = parameters_for(algorithm, parties).ok_or(ErrorKind::InvalidRequest(
            match Self::can_generate(algorithm) {
                true => "the number of parties must be 32, 256, 1024 or 65536",
                false => "only keys of ML-KEM, its hybrids and FrodoKEM can be made with a proof",
            },
        ))?;
        let draft = Draft::new(names, algorithm, None)?;
        let key_identifier = algorithm::encode(algorithm::key_identifier(algorithm))?;
        let identifier = sequence(&[&algorithm::encode((parameters.oid(), &[]))?]);
        let failed = |cause: kemtls_pop::Error| {
            Error::from(ErrorKind::Proof(cause.to_string())).caused_by(cause)
        };

        let keyless = draft.info(&encode_spki(&key_identifier, &[]));
        let pending =
            kemtls_pop::generate(parameters, &keyless, Options::default()).map_err(failed)?;
        let info = draft.info(&encode_spki(&key_identifier, pending.public_key()));
        let proven = pending.prove(&[&info[..], &identifier].concat()).map_err(failed)?;

        let der = sequence(&[&info, &identifier, &asn1::bit_string(proven.proof())]);
        Ok((
            PrivateKey::from_stored(algorithm, proven.private_key())?,
            Self::made(&der, algorithm)?,
        ))
    }

    /// The number of parties of its proof, if it has one.
    pub fn parties(&self) -> Option<u32> {
        let identifier = Identifier::parse(Fields::parse(self.der()).ok()?.envelope.algorithm);
        Some(named_by(&identifier.ok()?)?.parties())
    }
}

pub(super) fn is_proof(identifier: &Identifier<'_>) -> bool {
    named_by(identifier).is_some()
}

pub(super) fn verify(
    fields: &Fields<'_>,
    algorithm: KeyAlgorithm,
    allowed: &[u32],
) -> Result<(), Error> {
    let envelope = fields.envelope;
    let parameters = named_by(&Identifier::parse(envelope.algorithm)?);
    let (parameters, (key_identifier, key)) = parameters
        .zip(split_spki(fields.spki))
        .ok_or(ErrorKind::Malformed("certificate request"))?;
    let parties = parameters.parties();
    if parameters_for(algorithm, parties) != Some(parameters) {
        let kem = parameters.kem();
        return Err(refusal(format_args!("its key is of {algorithm}, but its proof for {kem}")));
    }
    if !allowed.contains(&parties) {
        let problem = format!("its proof has {parties} parties, and only {allowed:?} are allowed");
        return Err(refusal(problem).with_setting(Setting::AllowParties));
    }
    let keyless = make::info(fields.subject, &encode_spki(key_identifier, &[]), fields.attributes);
    let whole = [envelope.body.encoded, &sequence(&[envelope.algorithm])].concat();
    // This checks the proof's length before it does any work.
    kemtls_pop::verify(parameters, key, &keyless, &whole, envelope.signature, Options::default())
        .map_err(|cause| {
            refusal(format!("its proof of possession is not valid: {cause}")).caused_by(cause)
        })
}

fn named_by(identifier: &Identifier<'_>) -> Option<Parameters> {
    Parameters::from_oid(&identifier.oid).filter(|_| identifier.parameters.is_empty())
}

fn parameters_for(algorithm: KeyAlgorithm, parties: u32) -> Option<Parameters> {
    let KeyAlgorithm::Kem(row) = algorithm else { return None };
    Parameters::new(row.info.name, parties).ok().filter(|found| found.scheme() == row.scheme)
}
