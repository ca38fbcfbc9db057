//! An algorithm's three operations, each as the engine calls it.

use std::{hint::black_box, rc::Rc};

use anyhow::{Context, Result, ensure};
use kemtls_crypto::SystemRandom;
use kemtls_traits::{CryptoError, Group, Info, Kem, KemAlgorithm, SignatureAlgorithm};

use super::heap;

/// About as long as what CertificateVerify signs.
const MESSAGE: &[u8] = &[0x20; 130];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Group(&'static Group),
    Kem(&'static KemAlgorithm),
    Signature(&'static SignatureAlgorithm),
}

/// One call of an operation, with its inputs and buffers ready.
pub(crate) type Call = Box<dyn FnMut() -> Result<(), CryptoError>>;
/// Prepares a call. That is not measured.
pub(crate) type Operation = Box<dyn Fn() -> Result<Call, CryptoError>>;

/// A subject that has passed a round trip.
pub(crate) struct Checked {
    pub(crate) stored_bytes: usize,
    pub(crate) expanded_bytes: Option<usize>,
    /// Key generation; encapsulation or signing; decapsulation or verifying.
    pub(crate) operations: [Operation; 3],
}

impl Subject {
    pub(crate) fn info(&self) -> &'static Info {
        match self {
            Self::Group(row) => &row.info,
            Self::Kem(row) => &row.info,
            Self::Signature(row) => &row.info,
        }
    }

    pub(crate) fn check(&self) -> Result<Checked> {
        match *self {
            Self::Group(row) => {
                let Checked { operations: [keygen, encaps, _], stored_bytes, expanded_bytes } =
                    check_kem(row.kem)?;
                let operations = [keygen, encaps, one_use_decapsulation(row.kem)];
                Ok(Checked { stored_bytes, expanded_bytes, operations })
            }
            Self::Kem(row) => check_kem(row.kem),
            Self::Signature(row) => check_signature(row),
        }
    }
}

fn check_kem(kem: &'static dyn Kem) -> Result<Checked> {
    let sizes = kem.sizes();
    let stored = kem.generate(&mut SystemRandom).context("key generation")?;
    let (key, held) = heap::held_by(|| kem.load_private(&stored));
    let key = Rc::new(key.context("loading a key")?);
    let public_len = key.public_key().len();
    ensure!(
        public_len == sizes.public_key,
        "its public key has {public_len} bytes, not the {} that it states",
        sizes.public_key
    );
    let mut ciphertext = vec![0; sizes.ciphertext];
    let sent = kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext);
    let sent = sent.context("encapsulation")?;
    let received = key.decapsulate(&ciphertext).context("decapsulation")?;
    ensure!(*sent == *received, "decapsulation gives another secret than encapsulation");

    let keygen = operation(move || {
        let mut public_key = vec![0; sizes.public_key];
        move || kem.ephemeral(&mut SystemRandom, &mut public_key)
    });
    let encaps = operation({
        let key = key.clone();
        move || {
            let (key, mut ciphertext) = (key.clone(), vec![0; sizes.ciphertext]);
            move || kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext)
        }
    });
    let decaps = operation(move || {
        let (key, ciphertext) = (key.clone(), ciphertext.clone());
        move || key.decapsulate(&ciphertext)
    });
    Ok(checked(stored.len(), held, public_len, [keygen, encaps, decaps]))
}

/// A key share's private key is used up by its decapsulation, so each call needs a new one.
fn one_use_decapsulation(kem: &'static dyn Kem) -> Operation {
    Box::new(move || {
        let sizes = kem.sizes();
        let (mut public_key, mut ciphertext) =
            (vec![0; sizes.public_key], vec![0; sizes.ciphertext]);
        let mut key = Some(kem.ephemeral(&mut SystemRandom, &mut public_key)?);
        let sent = kem.encapsulate(&public_key, &mut SystemRandom, &mut ciphertext)?;
        Ok(Box::new(move || {
            let key = key.take().ok_or(CryptoError::Failed("a key share was used twice"))?;
            if *key.decapsulate(&ciphertext)? == *sent {
                Ok(())
            } else {
                Err(CryptoError::Failed("decapsulation gives another secret than encapsulation"))
            }
        }))
    })
}

fn check_signature(row: &'static SignatureAlgorithm) -> Result<Checked> {
    let scheme = row.schemes.iter().find(|scheme| scheme.signs_handshakes);
    let scheme = scheme.or(row.schemes.first()).context("it has no signature scheme")?;
    let stored = row.signer.generate(&mut SystemRandom).context("key generation")?;
    let (key, held) = heap::held_by(|| row.signer.load_private(&stored));
    let key = Rc::new(key.context("loading a key")?);
    let signature = key.sign(scheme, MESSAGE, &mut SystemRandom).context("signing")?;
    scheme.verifier.verify(key.public_key(), MESSAGE, &signature).context("verifying")?;

    let public_len = key.public_key().len();
    // Most keys are stored as a seed, and only loading one does the work.
    let keygen = operation(move || {
        move || row.signer.load_private(&row.signer.generate(&mut SystemRandom)?)
    });
    let sign = operation({
        let key = key.clone();
        move || {
            let key = key.clone();
            move || key.sign(scheme, MESSAGE, &mut SystemRandom)
        }
    });
    let verify = operation(move || {
        let (key, signature) = (key.clone(), signature.clone());
        move || scheme.verifier.verify(key.public_key(), MESSAGE, &signature)
    });
    Ok(checked(stored.len(), held, public_len, [keygen, sign, verify]))
}

fn checked(
    stored: usize,
    held: Option<usize>,
    public: usize,
    operations: [Operation; 3],
) -> Checked {
    let expanded_bytes = held.map(|held| held.saturating_sub(public));
    Checked { stored_bytes: stored, expanded_bytes, operations }
}

/// An operation whose preparation cannot fail, and whose result is dropped.
pub(crate) fn operation<T, C>(prepare: impl Fn() -> C + 'static) -> Operation
where
    C: FnMut() -> Result<T, CryptoError> + 'static,
{
    Box::new(move || {
        let mut call = prepare();
        Ok(Box::new(move || black_box(call()).map(drop)))
    })
}
