//! Round-3 Kyber and the variants that Ferro et al. compare. **For study, not for use:** ML-KEM
//! has replaced Kyber, v1 and v2 were never specified, and CPA is safe for one use of a key only.
//!
//! | Variant | XOF, PRF | KDF | H, G |
//! | --- | --- | --- | --- |
//! | round 3 | SHAKE | SHAKE256 | SHA3-256, SHA3-512 |
//! | 90s | AES-256-CTR | SHA-256 | SHA-256, SHA-512 |
//! | v1 | AES-256-CTR | SHA-256 | SHA3-256, SHA3-512 |
//! | v2 | SHAKE | SHAKE256 | SHA-256, SHA-512 |
//!
//! CPA is round 3's inner encryption alone: G makes a message and coins from the seed, and the
//! message is the secret. Keys are checked on import as ML-KEM's are.

use aes::{
    Aes256Enc,
    cipher::{BlockCipherEncrypt, KeyInit},
};
use sha2::{Digest, Sha256, Sha512};
use zeroize::Zeroize;

use crate::{
    Kem, ML_KEM_512, ML_KEM_768, ML_KEM_1024, PrivateKey, PublicKey, fips203,
    kem::Transform,
    pke::{Ciphertext, LEVEL_512, LEVEL_768, LEVEL_1024, Level, Pke},
    symmetric::{Hashes, SHA3, SHAKE, Streams, Take, Wiped},
};

/// A choice of symmetric functions and transform.
#[derive(Debug)]
#[non_exhaustive]
pub struct Variant {
    /// Its name in reports.
    pub name: &'static str,
    /// At 512, 768 and 1024.
    pub levels: [Kem; 3],
}

/// AES-256 and SHA-2, on whose speed the variants' order depends.
pub trait Primitives {
    /// An expanded key.
    type Aes;

    /// Expands an AES-256 key.
    fn aes(key: &[u8; 32]) -> Self::Aes;
    /// Encrypts each block in place.
    fn encrypt(aes: &Self::Aes, blocks: &mut [[u8; 16]]);
    /// Hashes the two parts as one message.
    fn sha256(parts: [&[u8]; 2], out: &mut [u8; 32]);
    /// Hashes the two parts as one message.
    fn sha512(parts: [&[u8]; 2], out: &mut [u8; 64]);
}

macro_rules! variant {
    ($name:literal, $($part:expr),+) => {
        Variant {
            name: $name,
            levels: [kem(LEVEL_512, $($part),+), kem(LEVEL_768, $($part),+), kem(LEVEL_1024, $($part),+)],
        }
    };
}

/// ML-KEM, for comparison, and then the variants. Their AES and SHA-2 use the CPU's instructions
/// for those, where it has them.
pub const VARIANTS: &[Variant] = &{
    let [nineties, v1, v2] = variants_with::<RustCrypto>();
    let ml_kem = Variant { name: "ML-KEM", levels: [ML_KEM_512, ML_KEM_768, ML_KEM_1024] };
    [
        ml_kem,
        variant!("round 3", SHAKE, SHA3, KYBER),
        nineties,
        v1,
        v2,
        variant!("CPA", SHAKE, SHA3, CPA),
    ]
};

/// The three variants that use AES or SHA-2, with other code for those.
pub const fn variants_with<P: Primitives>() -> [Variant; 3] {
    let sha2 = Hashes { h: P::sha256, g: P::sha512 };
    let aes = Streams {
        // Six blocks are whole groups of 3 bytes, and whole pairs for the bitsliced AES.
        xof: |seed, position, take| aes_blocks::<P>(seed, position, 6, take),
        prf: |seed, [nonce, eta], take| {
            aes_blocks::<P>(seed, [nonce, 0], 2 * usize::from(eta), take)
        },
        kdf: P::sha256,
    };
    [
        variant!("90s", aes, sha2, KYBER),
        variant!("v1", aes, SHA3, KYBER),
        variant!("v2", SHAKE, sha2, KYBER),
    ]
}

const fn kem(level: Level, streams: Streams, hashes: Hashes, transform: Transform) -> Kem {
    Kem { pke: Pke { level, streams }, hashes, transform }
}

const KYBER: Transform = Transform {
    re_encrypts: true,
    hashes_rank: false,
    encapsulate: |key, seed, ciphertext, secret| {
        let (mut message, mut shared) = (Wiped::EMPTY, Wiped::EMPTY);
        (key.kem.hashes.h)([seed, &[]], &mut message.0);
        fips203::encapsulate(key, &message.0, ciphertext, &mut shared.0);
        bind(key.kem, &shared, ciphertext, secret);
    },
    decapsulate: |key, ciphertext, secret| {
        let mut shared = Wiped::EMPTY;
        shared.0.copy_from_slice(key.rejection_seed());
        fips203::replace_if_genuine(key, ciphertext, &mut shared.0);
        bind(key.kem, &shared, ciphertext, secret);
    },
};

/// Round 3's last step, which ML-KEM dropped.
fn bind(kem: &Kem, shared: &Wiped<32>, ciphertext: &[u8], secret: &mut [u8; 32]) {
    let mut hash = [0; 32];
    (kem.hashes.h)([ciphertext, &[]], &mut hash);
    (kem.pke.streams.kdf)([&shared.0, &hash], secret);
}

const CPA: Transform = Transform {
    re_encrypts: false,
    hashes_rank: false,
    encapsulate: encrypt,
    decapsulate: decrypt,
};

fn encrypt(key: &PublicKey<'_>, seed: &[u8; 32], ciphertext: &mut [u8], secret: &mut [u8; 32]) {
    let mut derived = Wiped::EMPTY;
    (key.kem.hashes.g)([seed, &[]], &mut derived.0);
    let (message, coins) = derived.halves();
    secret.copy_from_slice(message);
    key.kem.pke.encrypt(key.as_bytes(), secret, coins, &mut Ciphertext::Write(ciphertext));
}

fn decrypt(key: &PrivateKey<'_>, ciphertext: &[u8], secret: &mut [u8; 32]) {
    key.kem.pke.decrypt(key.vector(), ciphertext, secret);
}

struct RustCrypto;

impl Primitives for RustCrypto {
    type Aes = Aes256Enc;

    fn aes(key: &[u8; 32]) -> Aes256Enc {
        Aes256Enc::new(key.into())
    }

    fn encrypt(aes: &Aes256Enc, blocks: &mut [[u8; 16]]) {
        aes.encrypt_blocks(aes::Block::cast_slice_from_core_mut(blocks));
    }

    fn sha256([a, b]: [&[u8]; 2], out: &mut [u8; 32]) {
        Sha256::new_with_prefix(a).chain_update(b).finalize_into(out.into());
    }

    fn sha512([a, b]: [&[u8]; 2], out: &mut [u8; 64]) {
        Sha512::new_with_prefix(a).chain_update(b).finalize_into(out.into());
    }
}

/// AES-256-CTR, `count` blocks at a time.
fn aes_blocks<P: Primitives>(key: &[u8; 32], nonce: [u8; 2], count: usize, take: Take<'_>) {
    let cipher = P::aes(key);
    let (mut buffer, mut counter) = ([[0; 16]; 6], 0);
    let blocks = buffer.get_mut(..count).unwrap_or_default();
    loop {
        for block in &mut *blocks {
            *block = (u128::from(u16::from_be_bytes(nonce)) << 112 | counter).to_be_bytes();
            counter += 1;
        }
        P::encrypt(&cipher, blocks);
        if !take(blocks.as_flattened()) {
            return blocks.as_flattened_mut().zeroize();
        }
    }
}
