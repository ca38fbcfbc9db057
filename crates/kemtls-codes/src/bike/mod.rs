//! BIKE as submitted to NIST's fourth round (specification 5.1). Variables have its letters.
//!
//! The private key is two sparse polynomials (h0, h1), and the public key is h = h1 / h0. A message
//! m determines a sparse error (e0, e1). The ciphertext is c0 = e0 + e1·h, and m masked by a hash
//! of the error. Only the private key can recover the error from c0, by the bit flipping of
//! [`decoder`].
//!
//! Algorithms are cited by their numbers in the specification, as its change log at bikesuite.org
//! gives them. Functions in backquotes are those of awslabs/bike-kem, which implements that
//! specification: `src/kem.c` has the ones that this file cites.

mod decoder;
mod inverse;

use alloc::{vec, vec::Vec};

use zeroize::Zeroizing;

use self::decoder::{Block, Threshold};
use crate::{
    Error, Kernel,
    hash::{Function, Stream, hash},
    kernel::add,
    ring::{self, Polynomial, Ring, to_distinct_positions},
    secret::{Buffer, bit_mask, check_lengths, copy_if, copy_of, equal_mask, zeroed},
};

/// A private key is the seed of (h0, h1), followed by sigma.
pub(crate) const SEED_LEN: usize = 64;
pub(crate) const MESSAGE_LEN: usize = 32;

pub(crate) static LEVEL_1: Parameters =
    Parameters { r: 12323, d: 71, t: 134, threshold: Threshold::new(1_353_000_000, 697_220) };
pub(crate) static LEVEL_3: Parameters =
    Parameters { r: 24659, d: 103, t: 199, threshold: Threshold::new(1_525_880_000, 526_500) };
pub(crate) static LEVEL_5: Parameters =
    Parameters { r: 40973, d: 137, t: 264, threshold: Threshold::new(1_787_850_000, 402_312) };

pub(crate) struct Parameters {
    /// The length of the ring, in bits.
    r: usize,
    /// The weight of each of h0 and h1.
    d: usize,
    /// The weight of e0 and e1 together.
    t: usize,
    threshold: Threshold,
}

impl Parameters {
    pub(crate) const fn public_key_len(&self) -> usize {
        self.r.div_ceil(8)
    }

    pub(crate) const fn ciphertext_len(&self) -> usize {
        self.r.div_ceil(8) + MESSAGE_LEN
    }
}

pub(crate) struct PublicKey {
    parameters: &'static Parameters,
    ring: Ring,
    h: Polynomial,
}

impl PublicKey {
    pub(crate) fn new(
        parameters: &'static Parameters,
        kernel: Kernel,
        h: &[u8],
    ) -> Result<Self, Error> {
        let ring = Ring { n: parameters.r, kernel };
        if !ring.is_canonical(h) {
            return Err(Error::InvalidPublicKey);
        }
        Ok(Self { parameters, ring, h: ring.read(h) })
    }

    /// Encaps (`crypto_kem_enc`): (e0, e1) = H(m), c0 = e0 + e1·h and c1 = m + L(e0, e1). The
    /// shared secret is K(m, c).
    pub(crate) fn encapsulate(
        &self,
        m: &[u8],
        ct: &mut [u8],
    ) -> Result<Zeroizing<[u8; 32]>, Error> {
        let ring = self.ring;
        let e = function_h(ring, self.parameters.t, m);
        let [e0, e1] = &e;
        let mut sum = ring.multiply(e1, &self.h);
        add(&mut sum, e0);

        let (c0, c1) = ct.split_at_mut(ring.byte_len());
        ring::write(&sum, c0);
        c1.copy_from_slice(&*add_function_l(ring, m, &e)?);
        Ok(function_k(ring.kernel, m, ct))
    }
}

pub(crate) struct PrivateKey {
    parameters: &'static Parameters,
    ring: Ring,
    blocks: [Block; 2],
    /// The secret for implicit rejection.
    sigma: Buffer<u8>,
    public_key: Vec<u8>,
}

impl PrivateKey {
    /// KeyGen (`crypto_kem_keypair`): h0 and then h1 come from one stream, and h = h1 / h0.
    pub(crate) fn new(parameters: &'static Parameters, kernel: Kernel, seed: &[u8]) -> Self {
        let ring = Ring { n: parameters.r, kernel };
        let (seed, sigma) = seed.split_at(SEED_LEN - MESSAGE_LEN);
        let mut stream = Stream::new(kernel, &[seed]);
        let mut block = || {
            let positions = sample(kernel, &mut stream, parameters.d, ring.n);
            Block { h: ring.sparse(&positions), positions }
        };
        let (first, second) = (block(), block());

        // h0 has odd weight, and 2 is primitive modulo r, so h0 is a unit.
        let h = ring.multiply(&second.h, &inverse::invert(ring, &first.h));
        let mut public_key = vec![0; ring.byte_len()];
        ring::write(&h, &mut public_key);
        Self { parameters, ring, blocks: [first, second], sigma: copy_of(sigma), public_key }
    }

    pub(crate) fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    /// Decaps (`crypto_kem_dec`): decodes the error, and unmasks m. The secret is K(m, c) if H(m)
    /// is that error, and K(sigma, c) otherwise.
    pub(crate) fn decapsulate(&self, ct: &[u8]) -> Result<Zeroizing<[u8; 32]>, Error> {
        let ring = self.ring;
        let (c0, c1) = ct.split_at(ring.byte_len());
        let e = decoder::decode(ring, &self.parameters.threshold, &self.blocks, &ring.read(c0));
        let mut m = add_function_l(ring, c1, &e)?;

        let expected = function_h(ring, self.parameters.t, &*m);
        // The decoder ignores the spare bits of c0, so a ciphertext that sets one is rejected here.
        let mut accepted = bit_mask(ring.is_canonical(c0).into());
        for (half, expected) in e.iter().zip(&expected) {
            accepted &= equal_mask(half, expected)?;
        }
        copy_if(!accepted, &self.sigma, &mut *m)?;
        Ok(function_k(ring.kernel, &*m, ct))
    }
}

/// Algorithm 3: `weight` distinct positions below `range`. It counts down, so the stream's first
/// word goes to the last position.
fn sample(kernel: Kernel, stream: &mut Stream, weight: usize, range: usize) -> Buffer<u32> {
    let mut positions = stream.words(weight);
    positions.reverse();
    to_distinct_positions(kernel, &mut positions, range);
    positions
}

/// H (`function_h`): the error (e0, e1) that a message determines, sampled over both halves at
/// once.
fn function_h(ring: Ring, weight: usize, m: &[u8]) -> [Polynomial; 2] {
    let mut stream = Stream::new(ring.kernel, &[m]);
    let mut positions = sample(ring.kernel, &mut stream, weight, 2 * ring.n);
    let e0 = ring.sparse(&positions);
    // The positions of e0 wrap round to large numbers, which `sparse` ignores.
    positions.iter_mut().for_each(|position| *position = position.wrapping_sub(ring.n as u32));
    [e0, ring.sparse(&positions)]
}

/// `term` + L(e0, e1), where L (`function_l`) is the first 32 bytes of SHA3-384.
fn add_function_l(
    ring: Ring,
    term: &[u8],
    e: &[Polynomial; 2],
) -> Result<Zeroizing<[u8; MESSAGE_LEN]>, Error> {
    let mut bytes = zeroed(2 * ring.byte_len());
    for (half, bytes) in e.iter().zip(bytes.chunks_exact_mut(ring.byte_len())) {
        ring::write(half, bytes);
    }
    let mut sum = hash(ring.kernel, Function::SHA3_384, &[&bytes]);
    check_lengths(&*sum, term)?;
    add(&mut *sum, term);
    Ok(sum)
}

/// K (`function_k`): the first 32 bytes of SHA3-384 of the message and the ciphertext.
fn function_k(kernel: Kernel, m: &[u8], ct: &[u8]) -> Zeroizing<[u8; 32]> {
    hash(kernel, Function::SHA3_384, &[m, ct])
}
