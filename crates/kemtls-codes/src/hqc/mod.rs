//! HQC v5.1: a public-key encryption scheme, and the KEM that is made of it by the salted
//! Fujisaki-Okamoto transform with implicit rejection. Variables have the specification's letters.
//!
//! A ciphertext hides a codeword under noise, which only the private key can bring down to what the
//! code corrects. The code is Reed-Solomon ([`reed_solomon`]) around Reed-Muller ([`reed_muller`]).
//!
//! Sections and figures that are cited here and in the modules below are those of the specification
//! of 19 February 2025, whose encryption scheme and codes v5.1 keeps. The transform changed in
//! version 5, so its steps cite `src/common/kem.c` of the HQC team's v5.0.0 code. Version 5.1 has
//! other weights, field and hashes than either, and `cargo xtask vectors` checks those against its
//! known answers. The hashes, their separators and the order of sampling are all in this file and
//! in [`sample`].

mod reed_muller;
mod reed_solomon;
mod sample;

use alloc::{vec, vec::Vec};

use zeroize::Zeroizing;

use self::reed_solomon::ReedSolomon;
use crate::{
    Error, Kernel,
    hash::{Function, Stream, hash},
    kernel::add,
    ring::{self, Polynomial, Ring},
    secret::{Buffer, copy_if, equal_mask, zeroed},
};

pub(crate) const SEED_LEN: usize = 32;
const SALT_LEN: usize = 16;

// The domain separators: each is the last byte of the input to the hash function of its name.
const G: &[u8] = &[0];
const H: &[u8] = &[1];
const I: &[u8] = &[2];
const J: &[u8] = &[3];

pub(crate) static LEVEL_1: Parameters =
    Parameters { n: 17669, outer: ReedSolomon::new(46, 16), copies: 3, w: 67, w_r: 76 };
pub(crate) static LEVEL_3: Parameters =
    Parameters { n: 35851, outer: ReedSolomon::new(56, 24), copies: 5, w: 101, w_r: 114 };
pub(crate) static LEVEL_5: Parameters =
    Parameters { n: 57637, outer: ReedSolomon::new(90, 32), copies: 5, w: 132, w_r: 150 };

/// One of the parameter sets (section 2.7).
pub(crate) struct Parameters {
    /// The length of the ring, in bits.
    n: usize,
    outer: ReedSolomon,
    /// How often each Reed-Muller word is repeated.
    copies: usize,
    /// The weight of x and y.
    w: usize,
    /// The weight of r1, r2 and e.
    w_r: usize,
}

impl Parameters {
    /// Encapsulation takes the message m, and then the salt.
    pub(crate) const fn randomness_len(&self) -> usize {
        self.outer.k + SALT_LEN
    }

    pub(crate) const fn public_key_len(&self) -> usize {
        SEED_LEN + self.n.div_ceil(8)
    }

    pub(crate) const fn ciphertext_len(&self) -> usize {
        self.n.div_ceil(8) + self.v_len() + SALT_LEN
    }

    const fn v_len(&self) -> usize {
        16 * self.copies * self.outer.n1
    }
}

/// The encapsulation key ek, with h expanded from its seed.
pub(crate) struct PublicKey {
    parameters: &'static Parameters,
    ring: Ring,
    h: Polynomial,
    s: Polynomial,
    /// H(ek).
    digest: [u8; 32],
}

impl PublicKey {
    /// Reads ek, which is the seed of h followed by s (section 2.6.1).
    pub(crate) fn new(
        parameters: &'static Parameters,
        kernel: Kernel,
        ek: &[u8],
    ) -> Result<Self, Error> {
        let ring = Ring { n: parameters.n, kernel };
        let (seed_ek, s) = ek.split_at(SEED_LEN);
        if !ring.is_canonical(s) {
            return Err(Error::InvalidPublicKey);
        }
        let (h, digest) = sample::dense_and_hash(ring, seed_ek, (ek, H))?;
        Ok(Self { parameters, ring, h, s: ring.read(s), digest })
    }

    pub(crate) fn encapsulate(&self, randomness: &[u8], ct: &mut [u8]) -> Zeroizing<[u8; 32]> {
        let (m, salt) = randomness.split_at(self.parameters.outer.k);
        self.encapsulate_message(m, salt, ct)
    }

    /// `crypto_kem_enc`: (K, θ) = G(H(ek), m, salt). The ciphertext is the encryption of m with the
    /// randomness θ, followed by the salt, and the shared secret is K.
    fn encapsulate_message(&self, m: &[u8], salt: &[u8], ct: &mut [u8]) -> Zeroizing<[u8; 32]> {
        let derived = hash::<64>(self.ring.kernel, Function::SHA3_512, &[&self.digest, m, salt, G]);
        let (k, theta) = derived.split_at(32);
        let (u, rest) = ct.split_at_mut(self.ring.byte_len());
        let (v, salt_out) = rest.split_at_mut(self.parameters.v_len());
        self.encrypt(m, theta, u, v);
        salt_out.copy_from_slice(salt);

        let mut secret = Zeroizing::new([0; 32]);
        secret.copy_from_slice(k);
        secret
    }

    /// Encrypt, of Figure 2 in section 2.3.1.
    fn encrypt(&self, m: &[u8], theta: &[u8], u_out: &mut [u8], v_out: &mut [u8]) {
        let (parameters, ring) = (self.parameters, self.ring);
        // Section 2.6.3: r2, e and r1 come from one stream, in that order.
        let mut stream = Stream::new(ring.kernel, &[theta]);
        let mut sample = || sample::encryption_positions(&mut stream, ring, parameters.w_r);
        let (r2, e, r1) = (ring.sparse(&sample()), sample(), sample());

        // u = r1 + h·r2.
        let mut multiplier = ring.multiplier();
        let mut u = multiplier.multiply(&self.h, &r2);
        ring.add_sparse(&mut u, &r1);
        ring::write(&u, u_out);

        // v = Encode(m) + s·r2 + e, truncated to the length of a codeword as it is written.
        let mut v = multiplier.multiply(&self.s, &r2);
        ring.add_sparse(&mut v, &e);
        let codeword = parameters.outer.encode(ring.kernel, m);
        reed_muller::add_encoding(&mut v, &codeword, parameters.copies);
        ring::write(&v, v_out);
    }
}

/// The decapsulation key, with everything expanded that decapsulation needs.
pub(crate) struct PrivateKey {
    public: PublicKey,
    ek: Vec<u8>,
    y: Polynomial,
    /// The secret for implicit rejection.
    sigma: Buffer<u8>,
}

impl PrivateKey {
    /// `crypto_kem_keypair`, around KeyGen of Figure 2 in section 2.3.1.
    pub(crate) fn new(parameters: &'static Parameters, kernel: Kernel, seed_kem: &[u8]) -> Self {
        let (ring, k) = (Ring { n: parameters.n, kernel }, parameters.outer.k);
        // The one seed gives sigma, a seed for x and y, and a public seed for h.
        let mut expansion = Stream::new(kernel, &[seed_kem, &[k as u8]]);
        let (seed_pke, sigma) = (expansion.bytes(SEED_LEN), expansion.bytes(k));
        let seeds = hash::<64>(kernel, Function::SHA3_512, &[&seed_pke, I]);
        let (seed_dk, seed_ek) = seeds.split_at(SEED_LEN);

        // s = x + h·y, where y is sampled before x (section 2.6.3).
        let mut stream = Stream::new(kernel, &[seed_dk]);
        let y = ring.sparse(&sample::key_positions(&mut stream, ring.n, parameters.w));
        let x = sample::key_positions(&mut stream, ring.n, parameters.w);
        let h = sample::dense(ring, seed_ek);
        let mut s = ring.multiply(&h, &y);
        ring.add_sparse(&mut s, &x);

        let mut ek = vec![0; parameters.public_key_len()];
        let (seed_out, s_out) = ek.split_at_mut(SEED_LEN);
        seed_out.copy_from_slice(seed_ek);
        ring::write(&s, s_out);
        let digest = *hash(kernel, Function::SHA3_256, &[&ek, H]);
        Self { public: PublicKey { parameters, ring, h, s, digest }, ek, y, sigma }
    }

    pub(crate) fn public_key(&self) -> &[u8] {
        &self.ek
    }

    /// `crypto_kem_dec`: decrypts, and encapsulates the message again. If that gives another
    /// ciphertext, the secret is J(H(ek), sigma, ct) in place of K.
    pub(crate) fn decapsulate(&self, ct: &[u8]) -> Result<Zeroizing<[u8; 32]>, Error> {
        let public = &self.public;
        let (u, rest) = ct.split_at(public.ring.byte_len());
        let (v, salt) = rest.split_at(public.parameters.v_len());

        let mut expected = zeroed(ct.len());
        let accepted = public.encapsulate_message(&self.decrypt(u, v), salt, &mut expected);
        // The bytes are compared as they came, so a spare bit in u leads to rejection.
        let rejection = [&public.digest, &*self.sigma, ct, J];
        let mut secret = hash(public.ring.kernel, Function::SHA3_256, &rejection);
        copy_if(equal_mask(ct, &expected)?, &*accepted, &mut *secret)?;
        Ok(secret)
    }

    /// Decrypt, of Figure 2: Decode(v - u·y). The inner code is decoded first (section 2.5.1).
    fn decrypt(&self, u: &[u8], v: &[u8]) -> Buffer<u8> {
        let PublicKey { parameters, ring, .. } = self.public;
        let mut noisy = ring.multiply(&ring.read(u), &self.y);
        add(&mut noisy, &ring.read(v));
        let mut word = zeroed(parameters.outer.n1);
        let (truncated, _) = noisy.split_at(parameters.v_len() / 8);
        ring.kernel.arithmetic.decode_reed_muller(truncated, parameters.copies, &mut word);
        parameters.outer.decode(ring.kernel, &word)
    }
}
