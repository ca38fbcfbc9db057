//! ML-KEM (FIPS 203) at all three levels.
//!
//! The caller supplies all randomness. No branch or address depends on a secret, and each operation
//! wipes the stack that held one. The time does depend on the matrix's seed ρ, which is public.
//!
//! ```
//! use kemtls_kernels::{Cpu, ml_kem::{ML_KEM_768, PrivateKey}};
//!
//! # let (seed, message) = ([1; 64], [2; 32]);
//! if let Some(cpu) = Cpu::enabled() {
//!     let key = PrivateKey::from_seed(cpu, &ML_KEM_768, &seed);
//!     let (mut ciphertext, mut sent, mut received) = ([0; 1088], [0; 32], [0; 32]);
//!     ML_KEM_768.encapsulate(cpu, key.public_key(), &message, &mut ciphertext, &mut sent)?;
//!     key.decapsulate(&ciphertext, &mut received)?;
//!     assert_eq!(sent, received);
//! }
//! # Ok::<(), kemtls_kernels::ml_kem::WrongLength>(())
//! ```

mod arithmetic;
mod encoding;
mod pke;
mod sampling;
#[cfg(test)]
mod tests;

use alloc::{vec, vec::Vec};
use core::hint::black_box;

use kemtls_simd::{Function, wipe};

use self::{
    arithmetic::Q,
    encoding::{Compression, POLY_LEN, WHOLE},
    sampling::{Binomial, ETA_2, ETA_3, Matrix, Noise},
};
use crate::{
    Cpu,
    lattice::{
        heap::Polys,
        lanes::{Hash, Lanes, Task},
        ring::Arithmetic,
        vector::{Vector, vectorized},
    },
    wiping_stack,
};

/// The hash functions of section 4.1.
const G: Function = Function::SHA3_512;
const H: Function = Function::SHA3_256;
const J: Function = Function::SHAKE256;

const MAX_K: usize = 4;
const MAX_CIPHERTEXT_LEN: usize = 1568;
/// More stack than any operation's secret part uses: 15 KiB, or 126 KiB if it is not optimised.
const STACK: usize = if cfg!(debug_assertions) { 160 << 10 } else { 18 << 10 };

type Poly = [Vector<16>; 8];

/// A key or a ciphertext, or the buffer for one, does not have the parameter set's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongLength;

fn check_len(bytes: &[u8], len: usize) -> Result<(), WrongLength> {
    if bytes.len() == len { Ok(()) } else { Err(WrongLength) }
}

/// A parameter set (section 8).
pub struct Parameters {
    k: usize,
    eta_1: &'static Binomial,
    u: Compression,
    v: Compression,
}

/// ML-KEM-512.
pub static ML_KEM_512: Parameters = Parameters::new(2, &ETA_3, 10, 4);
/// ML-KEM-768.
pub static ML_KEM_768: Parameters = Parameters::new(3, &ETA_2, 10, 4);
/// ML-KEM-1024.
pub static ML_KEM_1024: Parameters = Parameters::new(4, &ETA_2, 11, 5);

impl Parameters {
    const fn new(k: usize, eta_1: &'static Binomial, d_u: usize, d_v: usize) -> Self {
        Self { k, eta_1, u: Compression::new(d_u), v: Compression::new(d_v) }
    }

    /// The length of an encapsulation key.
    pub const fn public_key_len(&self) -> usize {
        self.vector_len() + 32
    }

    /// The length of a ciphertext.
    pub const fn ciphertext_len(&self) -> usize {
        self.k * self.u.len() + self.v.len()
    }

    const fn vector_len(&self) -> usize {
        self.k * POLY_LEN
    }

    /// The type and modulus checks of section 7.2. The other functions check only lengths.
    pub fn is_public_key(&self, cpu: Cpu, public_key: &[u8]) -> bool {
        public_key.len() == self.public_key_len()
            && vectorized(
                cpu,
                #[inline(always)]
                || {
                    let mut excess = 0;
                    for index in 0..8 * self.k {
                        let t = WHOLE.unpack(cpu, public_key, index);
                        excess |= t.exceeds(t.splat(Q - 1));
                    }
                    excess == 0
                },
            )
    }

    /// Algorithm 17, to a key that is used once.
    pub fn encapsulate(
        &self,
        cpu: Cpu,
        public_key: &[u8],
        message: &[u8; 32],
        ciphertext: &mut [u8],
        secret: &mut [u8; 32],
    ) -> Result<(), WrongLength> {
        check_len(public_key, self.public_key_len())?;
        let matrix = &mut [[Vector::zero(cpu); 8]; MAX_K * MAX_K][..self.k * self.k];
        let hash = self.expand(cpu, public_key, matrix);
        self.encapsulate_expanded(cpu, (matrix, public_key), &hash, message, ciphertext, secret)
    }

    /// Samples the matrix in the spare lanes of H(ek), which it gives.
    fn expand(&self, cpu: Cpu, public_key: &[u8], matrix: &mut [Poly]) -> [u8; 32] {
        let (mut lanes, mut hash) = (Lanes::new(cpu), [0; 32]);
        let mut matrix = Matrix::streams(self.k, &public_key[self.vector_len()..], matrix);
        lanes.finish(&mut Hash::new(H, [public_key], &mut hash), &mut [&mut matrix]);
        lanes.finish(&mut matrix, &mut []);
        hash
    }

    fn encapsulate_expanded(
        &self,
        cpu: Cpu,
        key: (&[Poly], &[u8]),
        hash: &[u8; 32],
        message: &[u8; 32],
        ciphertext: &mut [u8],
        secret: &mut [u8; 32],
    ) -> Result<(), WrongLength> {
        check_len(ciphertext, self.ciphertext_len())?;
        wiping_stack::<STACK, _>(|| {
            let mut noise = Noise::EMPTY;
            self.derandomize(&mut Lanes::new(cpu), [message, hash], &mut [], secret, &mut noise);
            self.encrypt(cpu, key, &noise, message, ciphertext);
        });
        Ok(())
    }

    /// (K, r) = G(m ‖ H(ek)), and the noise that r gives (algorithm 14, lines 9 to 17).
    fn derandomize(
        &self,
        lanes: &mut Lanes,
        message_and_hash: [&[u8]; 2],
        others: &mut [&mut dyn Task],
        secret: &mut [u8; 32],
        noise: &mut Noise,
    ) {
        let mut seeds = [0; 64];
        lanes.finish(&mut Hash::new(G, message_and_hash, &mut seeds), others);
        secret.copy_from_slice(&seeds[..32]);
        lanes.finish(&mut noise.streams(&seeds[32..], 2 * self.k + 1, self.eta_1), others);
    }

    fn empty_matrix(&self, cpu: Cpu) -> Polys<16, 8> {
        Polys::zeroed(cpu, self.k * self.k)
    }
}

/// An encapsulation key with its matrix and its hash, for using more than once.
pub struct PublicKey {
    cpu: Cpu,
    parameters: &'static Parameters,
    encoded: Vec<u8>,
    /// The transpose of Â, row by row.
    matrix: Polys<16, 8>,
    hash: [u8; 32],
}

impl PublicKey {
    /// Expands a key that has passed [`Parameters::is_public_key`].
    pub fn new(
        cpu: Cpu,
        parameters: &'static Parameters,
        encoded: &[u8],
    ) -> Result<Self, WrongLength> {
        check_len(encoded, parameters.public_key_len())?;
        let mut matrix = parameters.empty_matrix(cpu);
        let hash = parameters.expand(cpu, encoded, &mut matrix);
        Ok(Self { cpu, parameters, encoded: encoded.into(), matrix, hash })
    }

    /// Algorithm 17.
    pub fn encapsulate(
        &self,
        message: &[u8; 32],
        ciphertext: &mut [u8],
        secret: &mut [u8; 32],
    ) -> Result<(), WrongLength> {
        let key = (&*self.matrix, &*self.encoded);
        self.parameters.encapsulate_expanded(self.cpu, key, &self.hash, message, ciphertext, secret)
    }
}

/// A decapsulation key with its matrix. It is wiped when dropped.
pub struct PrivateKey {
    cpu: Cpu,
    parameters: &'static Parameters,
    /// ŝ ‖ ek ‖ H(ek) ‖ z, as algorithm 16 lays them out.
    encoded: Vec<u8>,
    /// Whether H(ek) is there.
    is_hashed: bool,
    /// The transpose of Â, row by row.
    matrix: Polys<16, 8>,
}

impl PrivateKey {
    /// Algorithm 16, from d ‖ z.
    pub fn from_seed(cpu: Cpu, parameters: &'static Parameters, seed: &[u8; 64]) -> Self {
        let mut key = Self::share_from_seed(cpu, parameters, seed);
        let (at, hash) = (key.encoded.len() - 64, key.hash());
        key.encoded[at..][..32].copy_from_slice(&hash);
        key.is_hashed = true;
        key
    }

    /// The same key, for one use: it leaves H(ek) to decapsulation, which has a lane to spare.
    pub fn share_from_seed(cpu: Cpu, parameters: &'static Parameters, seed: &[u8; 64]) -> Self {
        let mut key = Self::empty(cpu, parameters);
        wiping_stack::<STACK, _>(|| {
            // Algorithm 13, line 1.
            let (mut lanes, mut seeds, (d, z)) = (Lanes::new(cpu), [0; 64], seed.split_at(32));
            lanes.finish(&mut Hash::new(G, [d, &[parameters.k as u8]], &mut seeds), &mut []);
            key.generate(&mut lanes, &seeds[..32], &seeds[32..], z);
        });
        key
    }

    /// A share from ρ, σ and z. With it the checks for leaks vary the secrets and keep ρ fixed.
    pub fn share_from_parts(
        cpu: Cpu,
        parameters: &'static Parameters,
        parts: &[[u8; 32]; 3],
    ) -> Self {
        let mut key = Self::empty(cpu, parameters);
        let [rho, sigma, z] = parts;
        wiping_stack::<STACK, _>(|| key.generate(&mut Lanes::new(cpu), rho, sigma, z));
        key
    }

    /// Takes an expanded key that has passed the checks of section 7.3.
    pub fn from_expanded(
        cpu: Cpu,
        parameters: &'static Parameters,
        expanded: &[u8],
    ) -> Result<Self, WrongLength> {
        let mut key = Self::empty(cpu, parameters);
        check_len(expanded, key.encoded.len())?;
        key.encoded.copy_from_slice(expanded);
        key.is_hashed = true;
        let rho = &expanded[2 * parameters.vector_len()..][..32];
        Lanes::new(cpu).finish(&mut Matrix::streams(parameters.k, rho, &mut key.matrix), &mut []);
        Ok(key)
    }

    /// The encapsulation key.
    pub fn public_key(&self) -> &[u8] {
        &self.encoded[self.parameters.vector_len()..][..self.parameters.public_key_len()]
    }

    /// Gives `write` the expanded key of algorithm 16, in parts that it must join.
    pub fn with_expanded<T>(&self, write: impl FnOnce(&[&[u8]]) -> T) -> T {
        let (keys, rest) = self.encoded.split_at(self.encoded.len() - 64);
        write(&[keys, &self.hash(), &rest[32..]])
    }

    /// Algorithm 18.
    pub fn decapsulate(&self, ciphertext: &[u8], secret: &mut [u8; 32]) -> Result<(), WrongLength> {
        let (cpu, parameters) = (self.cpu, self.parameters);
        check_len(ciphertext, parameters.ciphertext_len())?;
        wiping_stack::<STACK, _>(|| {
            let (stored_hash, z) = self.encoded[self.encoded.len() - 64..].split_at(32);
            let (mut message, mut hash, mut rejection) = ([0; 32], [0; 32], [0; 32]);
            parameters.decrypt(cpu, &self.encoded, ciphertext, &mut message);

            // J runs for every ciphertext: the time must not show whether it was needed.
            let (mut lanes, mut noise) = (Lanes::new(cpu), Noise::EMPTY);
            let mut j = Hash::new(J, [z, ciphertext], &mut rejection);
            if self.is_hashed {
                hash.copy_from_slice(stored_hash);
            } else {
                lanes.finish(&mut Hash::new(H, [self.public_key()], &mut hash), &mut [&mut j]);
            }
            parameters.derandomize(
                &mut lanes,
                [&message, &hash],
                &mut [&mut j],
                secret,
                &mut noise,
            );
            lanes.finish(&mut j, &mut []);

            let expected = &mut [0; MAX_CIPHERTEXT_LEN][..ciphertext.len()];
            parameters.encrypt(cpu, (&self.matrix, self.public_key()), &noise, &message, expected);
            replace_unless_equal(cpu, [ciphertext, expected], secret, &rejection);
        });
        Ok(())
    }

    fn empty(cpu: Cpu, parameters: &'static Parameters) -> Self {
        let encoded = vec![0; 2 * parameters.vector_len() + 96];
        Self { cpu, parameters, encoded, is_hashed: false, matrix: parameters.empty_matrix(cpu) }
    }

    /// Algorithm 13, from line 2 on.
    fn generate(&mut self, lanes: &mut Lanes, rho: &[u8], sigma: &[u8], z: &[u8]) {
        let (parameters, mut noise) = (self.parameters, Noise::EMPTY);
        let mut matrix = Matrix::streams(parameters.k, rho, &mut self.matrix);
        let mut prf = noise.streams(sigma, 2 * parameters.k, parameters.eta_1);
        lanes.finish(&mut prf, &mut [&mut matrix]);
        lanes.finish(&mut matrix, &mut []);

        let (s, rest) = self.encoded.split_at_mut(parameters.vector_len());
        let (t, rest) = rest.split_at_mut(parameters.vector_len());
        parameters.derive(self.cpu, &self.matrix, &noise, s, t);
        rest[..32].copy_from_slice(rho);
        rest[64..].copy_from_slice(z);
    }

    /// H(ek).
    fn hash(&self) -> [u8; 32] {
        let mut hash = [0; 32];
        Lanes::new(self.cpu).finish(&mut Hash::new(H, [self.public_key()], &mut hash), &mut []);
        hash
    }
}

impl Drop for PrivateKey {
    fn drop(&mut self) {
        wipe(&mut self.encoded);
    }
}

/// Algorithm 18, lines 9 to 11, without a branch.
fn replace_unless_equal(cpu: Cpu, [a, b]: [&[u8]; 2], secret: &mut [u8; 32], rejection: &[u8; 32]) {
    vectorized(
        cpu,
        #[inline(always)]
        || {
            let zero = Vector::<16>::zero(cpu);
            let mut difference = zero;
            for (a, b) in a.chunks(64).zip(b.chunks(64)) {
                difference = difference.or(Vector::load(cpu, a).xor(Vector::load(cpu, b)));
            }
            let unequal = difference.exceeds(zero) | zero.exceeds(difference);
            // Hidden from the compiler, which could branch on a value known to be all or nothing.
            let mask = black_box((u64::from(unequal).wrapping_neg() >> 32) as u32);
            Vector::<16>::load(cpu, secret).blend(mask, Vector::load(cpu, rejection)).store(secret);
        },
    );
}
