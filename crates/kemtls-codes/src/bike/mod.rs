//! BIKE as submitted to NIST's fourth round (specification 5.1), in the specification's letters.

mod decoder;
mod inverse;

use alloc::{vec, vec::Vec};

use zeroize::Zeroizing;

use self::decoder::{Block, Threshold};
use crate::{
    Kernel,
    hash::{Function, Stream, hash},
    kernel::add,
    ring::{self, Polynomial, Ring, spread},
    secret::{Buffer, copy_if, copy_of, zero_mask, zeroed},
};

/// The seed of (h0, h1), then sigma.
pub(crate) const SEED_LEN: usize = 64;
pub(crate) const MESSAGE_LEN: usize = 32;

pub(crate) static LEVEL_1: Parameters =
    Parameters { r: 12323, d: 71, t: 134, threshold: Threshold::new(1_353_000_000, 697_220) };
pub(crate) static LEVEL_3: Parameters =
    Parameters { r: 24659, d: 103, t: 199, threshold: Threshold::new(1_525_880_000, 526_500) };
pub(crate) static LEVEL_5: Parameters =
    Parameters { r: 40973, d: 137, t: 264, threshold: Threshold::new(1_787_850_000, 402_312) };

pub(crate) struct Parameters {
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
    pub(crate) fn new(parameters: &'static Parameters, kernel: Kernel, h: &[u8]) -> Option<Self> {
        let ring = Ring { n: parameters.r, kernel };
        ring.is_canonical(h).then(|| Self { parameters, ring, h: ring.read(h) })
    }

    pub(crate) fn encapsulate(&self, m: &[u8], ct: &mut [u8]) -> Zeroizing<[u8; 32]> {
        let ring = self.ring;
        let e = function_h(ring, self.parameters.t, m);
        let [e0, e1] = &e;
        let mut sum = ring.multiply(e1, &self.h);
        add(&mut sum, e0);

        let (c0, c1) = ct.split_at_mut(ring.byte_len());
        ring::write(&sum, c0);
        c1.copy_from_slice(&*add_function_l(ring, m, &e));
        function_k(ring.kernel, m, ct)
    }
}

pub(crate) struct PrivateKey {
    parameters: &'static Parameters,
    ring: Ring,
    blocks: [Block; 2],
    sigma: Buffer<u8>,
    public_key: Vec<u8>,
}

impl PrivateKey {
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

    pub(crate) fn decapsulate(&self, ct: &[u8]) -> Zeroizing<[u8; 32]> {
        let ring = self.ring;
        let (c0, c1) = ct.split_at(ring.byte_len());
        let e = decoder::decode(ring, &self.parameters.threshold, &self.blocks, &ring.read(c0));
        let mut m = add_function_l(ring, c1, &e);

        let expected = function_h(ring, self.parameters.t, &*m);
        let words = e.iter().zip(&expected).flat_map(|(a, b)| a.iter().zip(b.iter()));
        // The decoder never saw c0's spare bits, so they are held against it here.
        let spare = u64::from(!ring.is_canonical(c0));
        let difference = words.fold(spare, |all, (a, b)| all | (a ^ b));
        copy_if(!zero_mask(difference), &self.sigma, &mut *m);
        function_k(ring.kernel, &*m, ct)
    }
}

/// BIKE gives the stream's first word to the last position.
fn sample(kernel: Kernel, stream: &mut Stream, weight: usize, range: usize) -> Buffer<u32> {
    let mut positions = stream.words(weight);
    positions.reverse();
    spread(kernel, &mut positions, range);
    positions
}

/// The error (e0, e1) that a message stands for.
fn function_h(ring: Ring, weight: usize, m: &[u8]) -> [Polynomial; 2] {
    let mut stream = Stream::new(ring.kernel, &[m]);
    let mut positions = sample(ring.kernel, &mut stream, weight, 2 * ring.n);
    let e0 = ring.sparse(&positions);
    // Those of e0 wrap round, far out of range.
    positions.iter_mut().for_each(|position| *position = position.wrapping_sub(ring.n as u32));
    [e0, ring.sparse(&positions)]
}

/// `term` + L(e0, e1).
fn add_function_l(ring: Ring, term: &[u8], e: &[Polynomial; 2]) -> Zeroizing<[u8; MESSAGE_LEN]> {
    let mut bytes = zeroed(2 * ring.byte_len());
    for (half, bytes) in e.iter().zip(bytes.chunks_exact_mut(ring.byte_len())) {
        ring::write(half, bytes);
    }
    let mut sum = hash(ring.kernel, Function::SHA3_384, &[&bytes]);
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum ^= term);
    sum
}

fn function_k(kernel: Kernel, m: &[u8], ct: &[u8]) -> Zeroizing<[u8; 32]> {
    hash(kernel, Function::SHA3_384, &[m, ct])
}
