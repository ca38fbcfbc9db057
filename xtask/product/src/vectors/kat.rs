//! NIST's known-answer procedure: its generator, and the text that is hashed.

use std::{convert::Infallible, fmt::Write};

use anyhow::Result;
use aws_lc_rs::{
    cipher::{AES_256, EncryptingKey, UnboundCipherKey},
    digest::{SHA256, digest},
};
use kemtls_traits::Kem;
use kemtls_util::text::hex;
use rand_core::{TryCryptoRng, TryRng, utils::next_word_via_fill};

use super::suite::{Replay, same};

/// The AES-256 CTR DRBG without a derivation function.
#[derive(Clone)]
pub(super) struct Generator {
    key: [u8; 32],
    counter: u128,
}

impl Generator {
    fn new(seed: &[u8]) -> Self {
        let mut generator = Self { key: [0; 32], counter: 0 };
        generator.update(seed);
        generator
    }

    /// Draws bytes. The state is updated after each call, so two draws differ from one long draw.
    pub(super) fn draw(&mut self, len: usize) -> Vec<u8> {
        let bytes = self.keystream(len);
        self.update(&[0; 48]);
        bytes
    }

    fn update(&mut self, data: &[u8]) {
        let next: Vec<u8> = self.keystream(48).iter().zip(data).map(|(a, b)| a ^ b).collect();
        self.key.copy_from_slice(&next[..32]);
        self.counter = u128::from_be_bytes(next[32..].try_into().unwrap());
    }

    fn keystream(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            self.counter = self.counter.wrapping_add(1);
            bytes.extend(self.counter.to_be_bytes());
        }
        let key = UnboundCipherKey::new(&AES_256, &self.key).unwrap();
        EncryptingKey::ecb(key).unwrap().encrypt(&mut bytes).unwrap();
        bytes.truncate(len);
        bytes
    }
}

impl TryRng for Generator {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.copy_from_slice(&self.draw(bytes.len()));
        Ok(())
    }
}

impl TryCryptoRng for Generator {}

/// One key pair and one encapsulation, whose decapsulation has been checked.
pub(super) struct Record {
    pub(super) pk: Vec<u8>,
    pub(super) sk: Vec<u8>,
    pub(super) ct: Vec<u8>,
    pub(super) ss: Vec<u8>,
}

impl Record {
    /// Makes a record with a row of the table.
    pub(super) fn of_row(kem: &'static dyn Kem, seed: &[u8], randomness: &[u8]) -> Result<Self> {
        let key = kem.load_private(seed)?;
        let mut ct = vec![0; kem.sizes().ciphertext];
        let ss = kem.encapsulate(key.public_key(), &mut Replay(randomness), &mut ct)?;
        same("the receiver's secret", &key.decapsulate(&ct)?, &ss)?;
        Ok(Self { pk: key.public_key().into(), sk: seed.into(), ct, ss: ss.to_vec() })
    }

    /// Makes a record with `kemtls-codes`, where a kernel can be forced.
    pub(super) fn of_code(kem: kemtls_codes::Kem, seed: &[u8], randomness: &[u8]) -> Result<Self> {
        let key = kem.private_key(seed)?;
        let mut ct = vec![0; kem.ciphertext_len()];
        let ss = kem.public_key(key.public_key())?.encapsulate(randomness, &mut ct)?;
        same("the receiver's secret", key.decapsulate(&ct)?.as_bytes(), ss.as_bytes())?;
        Ok(Self { pk: key.public_key().into(), sk: seed.into(), ct, ss: ss.as_bytes().into() })
    }
}

/// Makes a record from a seed and an encapsulation's randomness.
pub(super) type Make<'a> = &'a dyn Fn(&[u8], &[u8]) -> Result<Record>;

/// The first `count` records, with an empty line between each two.
pub(super) fn text(
    count: usize,
    make: impl Fn(&mut Generator) -> Result<Record>,
) -> Result<String> {
    let mut seeds = Generator::new(&Vec::from_iter(0..48));
    let mut records = Vec::new();
    for number in 0..count {
        let seed = seeds.draw(48);
        let Record { pk, sk, ct, ss } = make(&mut Generator::new(&seed))?;
        let mut record = format!("count = {number}\n");
        for (name, value) in [("seed", seed), ("pk", pk), ("sk", sk), ("ct", ct), ("ss", ss)] {
            writeln!(record, "{name} = {}", hex(value).to_uppercase())?;
        }
        records.push(record);
    }
    Ok(records.join("\n"))
}

pub(super) fn same_digest(what: &str, ours: impl AsRef<[u8]>, expected: &[u8]) -> Result<()> {
    same(&format!("the SHA-256 of {what}"), digest(&SHA256, ours.as_ref()).as_ref(), expected)
}
