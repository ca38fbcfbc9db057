//! K-PKE (FIPS 203, section 5), with one vector and one more polynomial in memory. The matrix is
//! sampled as it is used, keys are read where they lie, and results leave as they are made.

use crate::{
    encoding::{self, POLY_LEN},
    field::{Factor, Q, RADIX},
    kernel,
    poly::{Poly, Sampler},
    symmetric::{Streams, Wiped},
};

/// The parameters of one level (FIPS 203, table 2). η₂ is always 2.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    pub(crate) rank: usize,
    eta_1: usize,
    u_bits: usize,
    v_bits: usize,
    /// Lends `rank + 1` polynomials, so that one copy of the code takes only the stack of the
    /// level in use.
    lend: fn(Work<'_>),
}

pub(crate) const LEVEL_512: Level =
    Level { rank: 2, eta_1: 3, u_bits: 10, v_bits: 4, lend: lend::<2> };
pub(crate) const LEVEL_768: Level =
    Level { rank: 3, eta_1: 2, u_bits: 10, v_bits: 4, lend: lend::<3> };
pub(crate) const LEVEL_1024: Level =
    Level { rank: 4, eta_1: 2, u_bits: 11, v_bits: 5, lend: lend::<4> };

/// Takes one polynomial, and a vector.
type Work<'a> = &'a mut dyn FnMut(&mut Poly, &mut [Poly]);

fn lend<const RANK: usize>(work: Work<'_>) {
    let mut poly = Poly::EMPTY;
    let mut vector = [Poly::EMPTY; RANK];
    work(&mut poly, &mut vector);
    // The compiler spills lanes of Keccak and coefficients there. The assembly wipes its own.
    #[cfg(not(armv6m))]
    kernel::words::wipe_stack::<288>();
}

impl Level {
    pub(crate) const fn vector_len(&self) -> usize {
        self.rank * POLY_LEN
    }

    pub(crate) const fn ciphertext_len(&self) -> usize {
        32 * (self.rank * self.u_bits + self.v_bits)
    }
}

/// Where a ciphertext goes.
pub(crate) enum Ciphertext<'a> {
    Write(&'a mut [u8]),
    /// It is compared with the first field, and the second becomes non-zero if they differ.
    Compare(&'a [u8], &'a mut u8),
}

impl Ciphertext<'_> {
    #[inline(never)]
    fn push(&mut self, poly: &Poly, bits: usize) {
        let part = ..32 * bits;
        match self {
            Self::Write(out) => {
                kernel::encode_compressed(poly, out.split_off_mut(part).unwrap_or_default());
            }
            Self::Compare(expected, difference) => {
                let expected = expected.split_off(part).unwrap_or_default();
                **difference |= encoding::compare_compressed(poly, expected);
            }
        }
    }
}

/// The encryption at one level. Its callers have checked every length.
#[derive(Clone, Copy)]
pub(crate) struct Pke {
    pub(crate) level: Level,
    pub(crate) streams: Streams,
}

impl Pke {
    /// Algorithm 13, from the output of G on.
    pub(crate) fn generate(
        &self,
        seeds: &Wiped<64>,
        private_key: &mut [u8],
        public_key: &mut [u8],
    ) {
        let (rho, sigma) = seeds.halves();
        (self.level.lend)(&mut |t, s| {
            let (mut private_key, mut public_key) = (&mut *private_key, &mut *public_key);
            for (i, s) in s.iter_mut().enumerate() {
                self.transformed_noise(s, sigma, i);
                s.scale(const { Factor::new(1) });
                encoding::encode(s, private_key.split_off_mut(..POLY_LEN).unwrap_or_default());
                // No inverse transform follows to undo the products' division.
                s.scale(const { Factor::new(RADIX) });
            }
            for i in 0..s.len() {
                self.transformed_noise(t, sigma, s.len() + i);
                for (j, s) in s.iter().enumerate() {
                    self.add_matrix_product(t, rho, [j as u8, i as u8], s);
                }
                t.scale(const { Factor::new(1) });
                encoding::encode(t, public_key.split_off_mut(..POLY_LEN).unwrap_or_default());
            }
            public_key.iter_mut().zip(rho).for_each(|(to, from)| *to = *from);
        });
    }

    /// Algorithm 14.
    pub(crate) fn encrypt(
        &self,
        public_key: &[u8],
        message: &[u8; 32],
        coins: &[u8; 32],
        out: &mut Ciphertext<'_>,
    ) {
        (self.level.lend)(&mut |sum, y| {
            let Some((vector, rho)) = public_key.split_last_chunk() else { return };
            y.iter_mut().enumerate().for_each(|(i, y)| self.transformed_noise(y, coins, i));
            for i in 0..y.len() {
                sum.clear();
                for (j, y) in y.iter().enumerate() {
                    self.add_matrix_product(sum, rho, [i as u8, j as u8], y);
                }
                sum.inverse_ntt();
                self.add_noise(sum, coins, y.len() + i, 2);
                out.push(sum, self.level.u_bits);
            }
            sum.clear();
            for (t, y) in vector.chunks(POLY_LEN).zip(&*y) {
                sum.add_encoded_product(t, y);
            }
            sum.inverse_ntt();
            self.add_noise(sum, coins, 2 * y.len(), 2);
            kernel::add_decompressed(sum, message);
            out.push(sum, self.level.v_bits);
        });
    }

    /// Algorithm 15.
    #[inline(never)]
    pub(crate) fn decrypt(&self, private_key: &[u8], mut ciphertext: &[u8], out: &mut [u8; 32]) {
        let (mut w, mut u) = (Poly::EMPTY, Poly::EMPTY);
        w.clear();
        for s in private_key.chunks(POLY_LEN) {
            let compressed = ciphertext.split_off(..32 * self.level.u_bits).unwrap_or_default();
            u.clear();
            kernel::add_decompressed(&mut u, compressed);
            u.ntt();
            w.add_encoded_product(s, &u);
        }
        w.inverse_ntt();
        w.coefficients().iter_mut().for_each(|x| *x = 2 * Q as u16 - *x);
        kernel::add_decompressed(&mut w, ciphertext);
        kernel::encode_compressed(&w, out);
    }

    fn transformed_noise(&self, poly: &mut Poly, seed: &[u8; 32], nonce: usize) {
        poly.clear();
        self.add_noise(poly, seed, nonce, self.level.eta_1);
        poly.ntt();
    }

    #[inline(never)]
    fn add_noise(&self, poly: &mut Poly, seed: &[u8; 32], nonce: usize, eta: usize) {
        let mut done = 0;
        (self.streams.prf)(seed, [nonce as u8, eta as u8], &mut |bytes| {
            done = kernel::add_noise(poly, done, bytes, eta);
            done < 128
        });
    }

    #[inline(never)]
    fn add_matrix_product(&self, sum: &mut Poly, rho: &[u8; 32], position: [u8; 2], other: &Poly) {
        let mut sampler = Sampler::default();
        let mut take = |block: &[u8]| sum.add_sampled_product(&mut sampler, block, other);
        (self.streams.xof)(rho, position, &mut take);
    }
}
