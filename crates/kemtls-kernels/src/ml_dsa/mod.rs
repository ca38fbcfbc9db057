//! Verification of pure ML-DSA (FIPS 204) at all three levels.
//!
//! Everything here is public, so the time may depend on it and nothing is wiped.
//!
//! ```
//! use kemtls_kernels::{Cpu, ml_dsa::{ML_DSA_65, Rejected}};
//!
//! # let (public_key, signature) = ([1; 1952], [2; 3309]);
//! if let Some(cpu) = Cpu::enabled() {
//!     let verdict = ML_DSA_65.verify(cpu, &public_key, b"message", b"context", &signature);
//!     assert_eq!(verdict, Err(Rejected));
//! }
//! ```

mod arithmetic;
mod encoding;
mod sampling;
#[cfg(test)]
mod tests;

use kemtls_simd::Function;

use self::{
    arithmetic::{approximate_w, ntt, prepare},
    encoding::{Hints, Rounding, Unpacking, read_hints},
    sampling::{Challenge, Matrix},
};
use crate::{
    Cpu,
    lattice::{
        heap::Polys,
        lanes::{Hash, Idle, Lanes, Task},
        ring::Arithmetic,
        vector::{Vector, vectorized},
    },
};

const H: Function = Function::SHAKE256;

/// The bits dropped from t.
const D: i32 = 13;
const MAX_K: usize = 8;
const MAX_L: usize = 7;
/// The longest encoding of w1, ML-DSA-87's.
const MAX_W1_LEN: usize = 1024;

static T1: Unpacking = Unpacking::new(10);
static BYTES: Unpacking = Unpacking::new(8);

type Poly = [Vector<32>; 16];

/// The signature is not valid, or an input has a length that the parameter set does not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejected;

/// A parameter set (section 4).
pub struct Parameters {
    k: usize,
    l: usize,
    tau: usize,
    beta: i32,
    omega: usize,
    /// λ/4, the length of c̃.
    commitment_len: usize,
    gamma_1: i32,
    z: Unpacking,
    rounding: Rounding,
}

/// ML-DSA-44.
pub static ML_DSA_44: Parameters = Parameters {
    k: 4,
    l: 4,
    tau: 39,
    beta: 78,
    omega: 80,
    commitment_len: 32,
    gamma_1: 1 << 17,
    z: Unpacking::new(18),
    rounding: Rounding::new(44),
};

/// ML-DSA-65.
pub static ML_DSA_65: Parameters = Parameters {
    k: 6,
    l: 5,
    tau: 49,
    beta: 196,
    omega: 55,
    commitment_len: 48,
    gamma_1: 1 << 19,
    z: Unpacking::new(20),
    rounding: Rounding::new(16),
};

/// ML-DSA-87.
pub static ML_DSA_87: Parameters = Parameters {
    k: 8,
    l: 7,
    tau: 60,
    beta: 120,
    omega: 75,
    commitment_len: 64,
    gamma_1: 1 << 19,
    z: Unpacking::new(20),
    rounding: Rounding::new(16),
};

/// A signature's parts, with what its message and its commitment hash to.
struct Claim<'a> {
    /// c̃.
    commitment: &'a [u8],
    z: &'a [u8],
    hints: [Hints; MAX_K],
    mu: [u8; 64],
    /// Each coefficient of c, plus one.
    challenge: [u8; 256],
}

impl Parameters {
    /// The length of a public key.
    pub const fn public_key_len(&self) -> usize {
        32 + self.k * T1.len()
    }

    /// The length of a signature.
    pub const fn signature_len(&self) -> usize {
        self.commitment_len + self.l * self.z.len() + self.omega + self.k
    }

    /// Algorithm 3, for a key that is used once.
    pub fn verify(
        &self,
        cpu: Cpu,
        public_key: &[u8],
        message: &[u8],
        context: &[u8],
        signature: &[u8],
    ) -> Result<(), Rejected> {
        let mut claim = self.decode(signature)?;
        let (mut lanes, mut tr) = (Lanes::new(cpu), [0; 64]);
        let mut rows = self.rows_with_t1(cpu, public_key)?;
        // The matrix fits in the spare lanes of the two hashes, unless the message is short.
        let mut matrix = Matrix::streams(self, &public_key[..32], &mut rows);
        lanes.finish(&mut Hash::new(H, [public_key], &mut tr), &mut [&mut matrix]);
        self.hash(&mut lanes, &mut claim, [&tr, context, message], &mut matrix)?;
        lanes.finish(&mut matrix, &mut []);
        self.check(cpu, &mut lanes, &rows, &claim)
    }

    /// sigDecode (algorithm 27), but for unpacking z.
    fn decode<'a>(&self, signature: &'a [u8]) -> Result<Claim<'a>, Rejected> {
        if signature.len() != self.signature_len() {
            return Err(Rejected);
        }
        let (commitment, rest) = signature.split_at(self.commitment_len);
        let (z, rest) = rest.split_at(self.l * self.z.len());
        let (positions, ends) = rest.split_at(self.omega);
        let hints = read_hints(positions, ends).ok_or(Rejected)?;
        Ok(Claim { commitment, z, hints, mu: [0; 64], challenge: [0; 256] })
    }

    /// Rows of l + 1 entries: room for Â, and then NTT(t1 · 2^d) from pkDecode (algorithm 23).
    fn rows_with_t1(&self, cpu: Cpu, public_key: &[u8]) -> Result<Polys<32, 16>, Rejected> {
        if public_key.len() != self.public_key_len() {
            return Err(Rejected);
        }
        Ok(vectorized(
            cpu,
            #[inline(always)]
            || {
                let mut rows = Polys::zeroed(cpu, self.k * (self.l + 1));
                for i in 0..self.k {
                    let mut t1 = T1.decode(cpu, &public_key[32 + i * T1.len()..]);
                    for t1 in &mut t1 {
                        *t1 = t1.shift_left(t1.splat(D));
                    }
                    ntt(&mut t1);
                    rows[i * (self.l + 1) + self.l] = t1;
                }
                rows
            },
        ))
    }

    /// Makes μ and c (algorithm 8, lines 7 and 8), with `other` in the spare lanes.
    fn hash(
        &self,
        lanes: &mut Lanes,
        claim: &mut Claim,
        [tr, context, message]: [&[u8]; 3],
        other: &mut dyn Task,
    ) -> Result<(), Rejected> {
        // Algorithm 3, lines 1 and 5.
        let prefix = [0, u8::try_from(context.len()).or(Err(Rejected))?];
        let mut challenge = Challenge::streams(self.tau, claim.commitment, &mut claim.challenge);
        let mut mu = Hash::new(H, [tr, &prefix, context, message], &mut claim.mu);
        lanes.finish(&mut mu, &mut [&mut challenge, other]);
        lanes.finish(&mut challenge, &mut [other]);
        Ok(())
    }

    /// Algorithm 8, from line 9 on.
    fn check(
        &self,
        cpu: Cpu,
        lanes: &mut Lanes,
        rows: &[Poly],
        claim: &Claim,
    ) -> Result<(), Rejected> {
        let w1 = &mut [0; MAX_W1_LEN][..self.k * self.rounding.len()];
        vectorized(
            cpu,
            #[inline(always)]
            || {
                let right = &mut [[[Vector::zero(cpu); 2]; 16]; MAX_L + 1][..=self.l];
                for (j, right) in right.iter_mut().enumerate() {
                    // Both z (algorithm 19) and -c are a constant minus what is stored.
                    let (unpacking, bytes, offset) = match j < self.l {
                        true => (&self.z, &claim.z[j * self.z.len()..], self.gamma_1),
                        false => (&BYTES, &claim.challenge[..], 1),
                    };
                    let (mut f, mut excess) = (unpacking.decode(cpu, bytes), 0);
                    for x in &mut f {
                        *x = x.splat(offset).sub(*x);
                        // Line 13: the size of z is below γ1 - β.
                        let largest = self.gamma_1 - self.beta - 1;
                        excess |= x.exceeds(x.splat(largest)) | x.splat(-largest).exceeds(*x);
                    }
                    if excess != 0 {
                        return Err(Rejected);
                    }
                    prepare(&mut f, right);
                }
                for (i, hints) in claim.hints[..self.k].iter().enumerate() {
                    let w = approximate_w(&rows[i * (self.l + 1)..], right);
                    self.rounding.encode(&w, hints, &mut w1[i * self.rounding.len()..]);
                }
                Ok(())
            },
        )?;
        let commitment = &mut [0; 64][..self.commitment_len];
        lanes.finish(&mut Hash::new(H, [&claim.mu, w1], commitment), &mut []);
        if commitment == claim.commitment { Ok(()) } else { Err(Rejected) }
    }
}

/// A public key with its hash, its matrix and its transformed t1, for using more than once. It takes
/// 20, 36 or 64 KiB.
pub struct ExpandedKey {
    cpu: Cpu,
    parameters: &'static Parameters,
    tr: [u8; 64],
    /// Each row of Â, followed by its entry of NTT(t1 · 2^d).
    rows: Polys<32, 16>,
}

impl ExpandedKey {
    /// Algorithm 8, lines 1, 5 and 6. Any bytes of the right length are a key.
    pub fn new(
        cpu: Cpu,
        parameters: &'static Parameters,
        public_key: &[u8],
    ) -> Result<Self, Rejected> {
        let (mut lanes, mut tr) = (Lanes::new(cpu), [0; 64]);
        let mut rows = parameters.rows_with_t1(cpu, public_key)?;
        let mut matrix = Matrix::streams(parameters, &public_key[..32], &mut rows);
        lanes.finish(&mut Hash::new(H, [public_key], &mut tr), &mut [&mut matrix]);
        lanes.finish(&mut matrix, &mut []);
        Ok(Self { cpu, parameters, tr, rows })
    }

    /// Algorithm 3.
    pub fn verify(&self, message: &[u8], context: &[u8], signature: &[u8]) -> Result<(), Rejected> {
        let (mut lanes, mut claim) = (Lanes::new(self.cpu), self.parameters.decode(signature)?);
        self.parameters.hash(&mut lanes, &mut claim, [&self.tr, context, message], &mut Idle)?;
        self.parameters.check(self.cpu, &mut lanes, &self.rows, &claim)
    }
}
