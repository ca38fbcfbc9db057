//! What authentication adds to a handshake, in bytes and in CPU time.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use kemtls::{Identity, Protocol, TrustStore};
use kemtls_crypto::SystemRandom;
use kemtls_pki::Purpose;
use kemtls_traits::KeyRef;
use serde::{Deserialize, Serialize};

use crate::{
    clock,
    setup::{Savings, Setup},
    stats::Summary,
};

const SAMPLES: usize = 21;
/// A slow signature gets fewer samples.
const BUDGET: Duration = Duration::from_millis(400);

/// The headers of messages and extensions, and their lengths and numbers.
const CERTIFICATE: usize = 4 + 1 + 3;
const CERTIFICATE_ENTRY: usize = 3 + 2;
const CERTIFICATE_VERIFY: usize = 4 + 2 + 2;
const ENCAPSULATION: usize = 4 + 1 + 2;
/// In both hellos, with the fingerprint.
const STORED_KEY: usize = (4 + 1 + 32 + 2) + 4;
/// In the ClientHello, in EncryptedExtensions, and in place of the chain.
const CACHED_INFORMATION: usize = (4 + 2 + 1 + 1 + 32) + (4 + 2 + 1) + (4 + 1 + 32);
/// With one id, in the ClientHello or in CertificateRequest.
const KNOWN_ISSUERS: usize = 4 + 1 + 8;
/// In the ClientHello, in EncryptedExtensions, and in place of the chain.
const KEPT_CERTIFICATE: usize = (4 + 2) + 4 + (4 + 1 + 32);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Cost {
    /// Chains, signatures and encapsulations, in their messages, of each side that authenticates.
    pub(crate) bytes: usize,
    /// Both sides' operations, and validating the chains.
    pub(crate) ms: Summary,
    /// The server's alone, as Nascimento (2024) counts it.
    pub(crate) study_bytes: usize,
    pub(crate) study_ms: Summary,
}

/// The sizes of one identity, and the times of what is done with it.
#[derive(Clone)]
pub(super) struct Operations {
    chain: usize,
    /// The Certificate message with the leaf alone.
    leaf: usize,
    public_key: usize,
    rounds: Vec<Round>,
}

/// In milliseconds of CPU time.
#[derive(Clone, Copy)]
struct Round {
    /// The length of the signature or the ciphertext.
    proof: usize,
    validate: f64,
    /// Signing, or decapsulating.
    private: f64,
    /// Verifying or encapsulating, with a key that has just come, and with one that was kept.
    public: f64,
    public_kept: f64,
}

impl Operations {
    pub(super) fn measure(identity: &Identity, roots: &TrustStore) -> Result<Self> {
        let chain: Vec<&[u8]> = identity.chain().certificates().collect();
        let (mut rounds, started) = (Vec::new(), Instant::now());
        while rounds.len() < 2 || rounds.len() <= SAMPLES && started.elapsed() < BUDGET {
            let (validate, _) = timed(|| roots.verify(&chain, Purpose::Client, SystemTime::now()))?;
            rounds.push(prove(identity, validate)?);
        }
        // The first warms up.
        rounds.remove(0);
        let entries: usize = chain.iter().map(|der| CERTIFICATE_ENTRY + der.len()).sum();
        Ok(Self {
            chain: CERTIFICATE + entries,
            leaf: CERTIFICATE + CERTIFICATE_ENTRY + identity.chain().leaf().len(),
            public_key: identity.public_key().key().len(),
            rounds,
        })
    }

    /// `self` is of the server's identity. The client's counts only if the set-up is mutual.
    pub(super) fn cost(&self, client: &Self, setup: &Setup) -> Result<Cost> {
        let signs = setup.protocol() == Protocol::Tls13;
        let Savings { known_issuers, kept_certificate } = setup.savings;
        let uncached = |side: &Self| {
            let chain = if known_issuers { KNOWN_ISSUERS + side.leaf } else { side.chain };
            chain + side.proof() + if signs { CERTIFICATE_VERIFY } else { ENCAPSULATION }
        };
        let proof = self.proof();
        let (bytes, study_bytes) = match (signs, setup.cached) {
            (true, false) => (uncached(self), self.public_key + proof),
            (true, true) => (CACHED_INFORMATION + CERTIFICATE_VERIFY + proof, proof),
            (false, false) => (uncached(self), self.public_key),
            (false, true) => (STORED_KEY + proof, proof),
        };
        let times = self.rounds.iter().zip(client.rounds.iter().cycle()).map(|(round, theirs)| {
            let uncached = round.validate + round.public + round.private;
            let cached = round.public_kept + round.private;
            let (server, study) = match (signs, setup.cached) {
                (_, true) => (cached, cached),
                (true, false) => (uncached, round.public + round.private),
                (false, false) => (uncached, round.public),
            };
            let validate = if kept_certificate { 0.0 } else { theirs.validate };
            let client = validate + theirs.public + theirs.private;
            (server + if setup.mutual { client } else { 0.0 }, study)
        });
        let (full, study): (Vec<f64>, Vec<f64>) = times.unzip();
        let (ms, study_ms) = Summary::of(&full).zip(Summary::of(&study)).context("no samples")?;
        let kept = KEPT_CERTIFICATE + ENCAPSULATION + client.proof();
        let client = if kept_certificate { kept } else { uncached(client) };
        let bytes = bytes + if setup.mutual { client } else { 0 };
        Ok(Cost { bytes, ms, study_bytes, study_ms })
    }

    fn proof(&self) -> usize {
        self.rounds.first().map_or(0, |round| round.proof)
    }
}

fn prove(identity: &Identity, validate: f64) -> Result<Round> {
    let (public_key, random) = (identity.public_key().key(), &mut SystemRandom);
    match identity.key().as_key_ref() {
        KeyRef::Kem(row, key) => {
            let (kept, proof) = (row.kem.load_public(public_key)?, row.kem.sizes().ciphertext);
            let mut ciphertext = vec![0; proof];
            let (public, _) = timed(|| row.kem.encapsulate(public_key, random, &mut ciphertext))?;
            let (public_kept, _) = timed(|| kept.encapsulate(random, &mut ciphertext))?;
            let (private, _) = timed(|| key.decapsulate(&ciphertext))?;
            Ok(Round { proof, validate, private, public, public_kept })
        }
        KeyRef::Signing(row, key) => {
            // As long as what a CertificateVerify signs.
            let message = [0x20; 130];
            let scheme = row.schemes.iter().find(|scheme| scheme.signs_handshakes);
            let scheme = scheme.with_context(|| format!("{row} cannot sign a handshake"))?;
            let (private, signature) = timed(|| key.sign(scheme, &message, random))?;
            let (public, ()) = timed(|| scheme.verifier.verify(public_key, &message, &signature))?;
            Ok(Round { proof: signature.len(), validate, private, public, public_kept: public })
        }
    }
}

fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(f64, T), E> {
    let before = clock::thread_cpu();
    work().map(|value| (clock::thread_cpu().saturating_sub(before).as_secs_f64() * 1000.0, value))
}
