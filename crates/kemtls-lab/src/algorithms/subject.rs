//! An algorithm's three operations, each as the engine calls it.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use kemtls_crypto::SystemRandom;
use kemtls_traits::{Family, Group, Info, Kem, KemAlgorithm, KeyAlgorithm, SignatureAlgorithm};

use super::{Row, external::External};
use crate::timing::{Measurable, Operation, Slot, held_besides, operation};

/// About as long as what CertificateVerify signs.
const MESSAGE: &[u8] = &[0x20; 130];
const DISAGREE: &str = "decapsulation gives another secret than encapsulation";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Group(&'static Group),
    Kem(&'static KemAlgorithm),
    Signature(&'static SignatureAlgorithm),
    /// A KEM that no handshake uses.
    Alone(&'static KemAlgorithm),
    External(&'static External),
}

impl Subject {
    pub(crate) fn info(&self) -> &'static Info {
        match self {
            Self::Group(row) => &row.info,
            Self::Kem(row) | Self::Alone(row) => &row.info,
            Self::External(kem) => &kem.info,
            Self::Signature(row) => &row.info,
        }
    }

    pub(super) fn is_classical(&self) -> bool {
        self.info().family == Family::Classical
    }
}

impl From<KeyAlgorithm> for Subject {
    fn from(algorithm: KeyAlgorithm) -> Self {
        match algorithm {
            KeyAlgorithm::Kem(row) => Self::Kem(row),
            KeyAlgorithm::Signature(row) => Self::Signature(row),
        }
    }
}

impl Measurable for Subject {
    type Row = Row;

    fn name(&self) -> String {
        self.info().name.into()
    }

    /// Nothing is timed that has not passed a round trip.
    fn prepare(&self) -> Result<(Row, Vec<Operation>)> {
        let mut row = Row::of(self);
        let operations = match *self {
            Self::Group(group) => {
                let [keygen, encaps, _] = kem_operations(group.kem, &mut row)?;
                [keygen, encaps, one_use_decapsulation(group.kem)]
            }
            Self::Kem(algorithm) | Self::Alone(algorithm) => {
                kem_operations(algorithm.kem, &mut row)?
            }
            Self::External(kem) => kem.operations(&mut row)?,
            Self::Signature(algorithm) => signature_operations(algorithm, &mut row)?,
        };
        let appended = kemtls_archive::appended_len(self.info());
        row.private_key_stored_bytes = row.private_key_stored_bytes.saturating_sub(appended);
        row.private_key_expanded_bytes =
            row.private_key_expanded_bytes.map(|bytes| bytes.saturating_sub(appended));
        Ok((row, operations.into()))
    }

    fn slots(row: &mut Row) -> Vec<Slot<'_>> {
        row.slots().into()
    }

    fn labels(row: &Row) -> ([String; 2], &'static [&'static str]) {
        let signs = row.signature_bytes.is_some();
        let operations =
            if signs { &["keygen", "sign", "verify"] } else { &["keygen", "encaps", "decaps"] };
        ([row.name.clone(), row.kind.clone()], operations)
    }
}

fn kem_operations(kem: &'static dyn Kem, row: &mut Row) -> Result<[Operation; 3]> {
    let sizes = kem.sizes();
    let stored = kem.generate(&mut SystemRandom).context("key generation")?;
    // A first call also allocates what a library sets up once.
    let public_key = kem.load_private(&stored).context("loading a key")?.public_key().to_vec();
    let (key, held) = held_besides(&public_key, || kem.load_private(&stored));
    let key = Rc::new(key.context("loading a key")?);
    let public_len = key.public_key().len();
    ensure!(
        public_len == sizes.public_key,
        "its public key has {public_len} bytes, not the {} that it states",
        sizes.public_key
    );
    (row.private_key_stored_bytes, row.private_key_expanded_bytes) = (stored.len(), held);
    let mut ciphertext = vec![0; sizes.ciphertext];
    let sent = kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext);
    let sent = sent.context("encapsulation")?;
    ensure!(*sent == *key.decapsulate(&ciphertext).context("decapsulation")?, DISAGREE);

    let keygen = operation(move || {
        let mut public_key = vec![0; sizes.public_key];
        Ok(move || kem.ephemeral(&mut SystemRandom, &mut public_key))
    });
    let encaps = operation({
        let key = key.clone();
        move || {
            let (key, mut ciphertext) = (key.clone(), vec![0; sizes.ciphertext]);
            Ok(move || kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext))
        }
    });
    let decaps = operation(move || {
        let (key, ciphertext) = (key.clone(), ciphertext.clone());
        Ok(move || key.decapsulate(&ciphertext))
    });
    Ok([keygen, encaps, decaps])
}

/// A key share's private key is used up by its decapsulation, so each call needs a new one.
fn one_use_decapsulation(kem: &'static dyn Kem) -> Operation {
    operation(move || {
        let mut public_key = vec![0; kem.sizes().public_key];
        let mut ciphertext = vec![0; kem.sizes().ciphertext];
        let mut key = Some(kem.ephemeral(&mut SystemRandom, &mut public_key)?);
        let sent = kem.encapsulate(&public_key, &mut SystemRandom, &mut ciphertext)?;
        Ok(move || {
            let key = key.take().context("a key share was used twice")?;
            ensure!(*key.decapsulate(&ciphertext)? == *sent, DISAGREE);
            Ok(())
        })
    })
}

fn signature_operations(
    algorithm: &'static SignatureAlgorithm,
    row: &mut Row,
) -> Result<[Operation; 3]> {
    let (signer, schemes) = (algorithm.signer, algorithm.schemes);
    let scheme = schemes.iter().find(|scheme| scheme.signs_handshakes);
    let scheme = scheme.or(schemes.first()).context("it has no signature scheme")?;
    let stored = signer.generate(&mut SystemRandom).context("key generation")?;
    let public_key = signer.load_private(&stored).context("loading a key")?.public_key().to_vec();
    let (key, held) = held_besides(&public_key, || signer.load_private(&stored));
    let key = Rc::new(key.context("loading a key")?);
    (row.private_key_stored_bytes, row.private_key_expanded_bytes) = (stored.len(), held);
    let signature = key.sign(scheme, MESSAGE, &mut SystemRandom).context("signing")?;
    scheme.verifier.verify(key.public_key(), MESSAGE, &signature).context("verifying")?;

    // Most keys are stored as a seed, and only loading one does the work.
    let keygen =
        operation(move || Ok(move || signer.load_private(&signer.generate(&mut SystemRandom)?)));
    let sign = operation({
        let key = key.clone();
        move || {
            let key = key.clone();
            Ok(move || key.sign(scheme, MESSAGE, &mut SystemRandom))
        }
    });
    let verify = operation(move || {
        let (key, signature) = (key.clone(), signature.clone());
        Ok(move || scheme.verifier.verify(key.public_key(), MESSAGE, &signature))
    });
    Ok([keygen, sign, verify])
}
