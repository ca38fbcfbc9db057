//! X25519 (RFC 7748) on AVX-512 IFMA.
//!
//! No branch or address depends on a scalar, and each function wipes the stack that it used. A
//! peer's point of small order gives a secret of all zeros, which **the caller must refuse**.
//!
//! ```
//! use kemtls_kernels::{Cpu, x25519::{Peer, X25519}};
//!
//! if let Some(cpu) = Cpu::enabled() {
//!     let (x25519, [alice, bob]) = (X25519::new(cpu), [[1; 32], [2; 32]]);
//!     let [mut sent, mut received] = [[0; 32]; 2];
//!     let answer = x25519.exchange(&bob, Peer::Point(&x25519.public_key(&alice)), &mut sent);
//!     x25519.agree(&alice, &answer, &mut received);
//!     assert_eq!(sent, received);
//! }
//! ```

mod comb;
mod divide;
mod edwards;
mod field;
mod ladder;
mod lanes;
#[cfg(test)]
mod tests;

use self::{
    comb::Comb,
    edwards::Point,
    lanes::{Lanes, Zmm, function},
};
use crate::{Cpu, sha256::Hashing, wiping_stack};

/// More stack than any operation on a secret uses.
const STACK: usize = if cfg!(debug_assertions) { 128 << 10 } else { 16 << 10 };

/// Runs an operation on secrets, and wipes the stack that it used.
macro_rules! secretly {
    ($v:expr, $body:expr) => {
        wiping_stack::<STACK, _>(|| function!($v, $body))
    };
}

/// The u-coordinate of the base point (RFC 7748, section 4.1).
const BASE: [u8; 32] = {
    let mut u = [0; 32];
    u[0] = 9;
    u
};

/// The X25519 function. It holds the base point's [`Table`], so make one and keep it.
pub struct X25519 {
    v: Zmm,
    base: Table,
}

/// Multiples of a public key, in 61 KiB, that spare each exchange with it the ladder.
pub struct Table(Comb<Zmm>);

/// The other party's public key.
pub enum Peer<'a> {
    /// As it was sent.
    Point(&'a [u8; 32]),
    /// The same, with hashing to do within its ladder.
    PointAndHashing(&'a [u8; 32], Hashing<'a>),
    /// From [`X25519::table`].
    Table(&'a Table),
}

/// A multiplication that runs together with other work.
pub struct Job<'a> {
    /// Our private key.
    pub scalar: &'a [u8; 32],
    /// The other party's public key.
    pub peer: &'a [u8; 32],
    /// Receives X25519(`scalar`, `peer`).
    pub secret: &'a mut [u8; 32],
}

impl X25519 {
    /// Computes the base point's table.
    pub fn new(cpu: Cpu) -> Self {
        let v = Zmm::new(cpu);
        Self { v, base: Table(Comb::new(v, Point::from_u(v, &BASE).0)) }
    }

    /// The table of a public key, or `None` if it lies on the twist.
    pub fn table(&self, point: &[u8; 32]) -> Option<Table> {
        let (point, exists) = Point::from_u(self.v, point);
        exists.then(|| Table(Comb::new(self.v, point)))
    }

    /// X25519(`scalar`, 9).
    pub fn public_key(&self, scalar: &[u8; 32]) -> [u8; 32] {
        let mut public_key = [0; 32];
        secretly!(self.v, {
            let product = self.base.0.multiply(self.v, &Scalar::decode(scalar));
            product.divide(1).output().encode(0, &mut public_key);
        });
        public_key
    }

    /// Sets `secret` to X25519(`scalar`, `peer`).
    pub fn agree(&self, scalar: &[u8; 32], peer: &[u8; 32], secret: &mut [u8; 32]) {
        self.agree_and_hash(Job { scalar, peer, secret }, None);
    }

    /// [`Self::agree`], with any hashing done within its ladder.
    pub fn agree_and_hash(&self, job: Job<'_>, hashing: Option<Hashing<'_>>) {
        let Job { scalar, peer, secret } = job;
        secretly!(self.v, {
            let product = ladder::multiply(self.v, &Scalar::decode(scalar), peer, hashing);
            product.divide(1).output().encode(0, secret);
        });
    }

    /// [`Self::agree`] and [`Self::public_key`] with one inversion. Returns the public key.
    pub fn exchange(&self, scalar: &[u8; 32], peer: Peer<'_>, secret: &mut [u8; 32]) -> [u8; 32] {
        let mut public_key = [0; 32];
        secretly!(self.v, {
            let scalar = Scalar::decode(scalar);
            let shared = match peer {
                Peer::Point(point) => ladder::multiply(self.v, &scalar, point, None),
                Peer::PointAndHashing(point, hashing) => {
                    ladder::multiply(self.v, &scalar, point, Some(hashing))
                }
                Peer::Table(table) => table.0.multiply(self.v, &scalar),
            };
            let both = shared.blend(0b10, self.base.0.multiply(self.v, &scalar));
            let both = both.divide(2).output();
            both.encode(0, secret);
            both.encode(1, &mut public_key);
        });
        public_key
    }

    /// [`Self::exchange`] for `new` and [`Self::agree`] for `old`, with their two ladders side by
    /// side. Neither job's input has any effect on the other's result.
    pub fn exchange_and_agree(&self, new: Job<'_>, old: Job<'_>) -> [u8; 32] {
        let mut public_key = [0; 32];
        secretly!(self.v, {
            let scalars = [&Scalar::decode(new.scalar), &Scalar::decode(old.scalar)];
            let shared = ladder::multiply_two(self.v, scalars, [new.peer, old.peer]);
            let all = shared.blend(0b100, self.base.0.multiply(self.v, scalars[0]));
            let all = all.divide(4).output();
            all.encode(0, new.secret);
            all.encode(1, old.secret);
            all.encode(2, &mut public_key);
        });
        public_key
    }
}

/// A multiple of 8 from 2^254 up to 2^255, as little-endian words.
struct Scalar([u64; 4]);

impl Scalar {
    /// RFC 7748, section 5, `decodeScalar25519`.
    #[inline(always)]
    fn decode(bytes: &[u8; 32]) -> Self {
        let [a, b, c, d] = field::words(bytes);
        Self([a & !7, b, c, d & (u64::MAX >> 1) | 1 << 62])
    }

    /// 1 if the ladder swaps its points before the step for bit `t`, and otherwise 0.
    #[inline(always)]
    fn swaps_at(&self, t: usize) -> u64 {
        (self.0[t / 64] >> (t % 64) ^ self.0[(t + 1) / 64] >> ((t + 1) % 64)) & 1
    }
}
