//! K-PKE (FIPS 203, section 5), after its hashing. The callers have checked all lengths.

use super::{
    MAX_K, Parameters, Poly,
    arithmetic::{canonical, ntt, prepare, product_plus, public_entry},
    encoding::{MESSAGE, POLY_LEN, WHOLE, decode, encode},
    sampling::{ETA_2, Noise},
};
use crate::{
    Cpu,
    lattice::{
        ring::Arithmetic,
        vector::{Vector, vectorized},
    },
};

impl Parameters {
    /// Algorithm 13, from line 8 on: writes ŝ and t̂.
    pub(super) fn derive(
        &self,
        cpu: Cpu,
        matrix: &[Poly],
        noise: &Noise,
        s: &mut [u8],
        t: &mut [u8],
    ) {
        vectorized(
            cpu,
            #[inline(always)]
            || {
                let s_hat = &mut [[[Vector::zero(cpu); 2]; 8]; MAX_K][..self.k];
                for (i, s_hat) in s_hat.iter_mut().enumerate() {
                    let mut entry = ntt(self.eta_1.sample(cpu, &noise.0[i]));
                    prepare(&entry, s_hat);
                    for vector in &mut entry {
                        *vector = canonical(*vector);
                    }
                    encode(&entry, &mut s[i * POLY_LEN..][..POLY_LEN]);
                }
                for i in 0..self.k {
                    let e = self.eta_1.sample(cpu, &noise.0[self.k + i]);
                    encode(
                        &public_entry(&matrix[i..], s_hat, e),
                        &mut t[i * POLY_LEN..][..POLY_LEN],
                    );
                }
            },
        );
    }

    /// Algorithm 14, from line 9 on.
    pub(super) fn encrypt(
        &self,
        cpu: Cpu,
        (matrix, t): (&[Poly], &[u8]),
        noise: &Noise,
        message: &[u8; 32],
        ciphertext: &mut [u8],
    ) {
        vectorized(
            cpu,
            #[inline(always)]
            || {
                let k = self.k;
                let y_hat = &mut [[[Vector::zero(cpu); 2]; 8]; MAX_K][..k];
                let t_hat = &mut [[Vector::zero(cpu); 8]; MAX_K][..k];
                for i in 0..k {
                    prepare(&ntt(self.eta_1.sample(cpu, &noise.0[i])), &mut y_hat[i]);
                    t_hat[i] = decode(cpu, &WHOLE, &t[i * POLY_LEN..][..POLY_LEN]);
                }
                // The k entries of u, and then v.
                for i in 0..=k {
                    let mut addend = ETA_2.sample(cpu, &noise.0[k + i]);
                    let (row, compression) = if i < k {
                        (&matrix[i * k..], &self.u)
                    } else {
                        for (addend, mu) in addend.iter_mut().zip(&MESSAGE.decompress(cpu, message))
                        {
                            *addend = addend.add(*mu);
                        }
                        (&*t_hat, &self.v)
                    };
                    let out = &mut ciphertext[i * self.u.len()..];
                    compression.compress(&product_plus(row, y_hat, &addend), out);
                }
            },
        );
    }

    /// Algorithm 15.
    pub(super) fn decrypt(&self, cpu: Cpu, s: &[u8], ciphertext: &[u8], message: &mut [u8; 32]) {
        vectorized(
            cpu,
            #[inline(always)]
            || {
                let u_hat = &mut [[[Vector::zero(cpu); 2]; 8]; MAX_K][..self.k];
                let s_hat = &mut [[Vector::zero(cpu); 8]; MAX_K][..self.k];
                for i in 0..self.k {
                    let u = self.u.decompress(cpu, &ciphertext[i * self.u.len()..]);
                    prepare(&ntt(u), &mut u_hat[i]);
                    s_hat[i] = decode(cpu, &WHOLE, &s[i * POLY_LEN..][..POLY_LEN]);
                }
                let mut minus_v = self.v.decompress(cpu, &ciphertext[self.k * self.u.len()..]);
                for v in &mut minus_v {
                    *v = v.splat(0).sub(*v);
                }
                // This is minus w. Since q is odd there are no ties, and the sign changes no bit.
                MESSAGE.compress(&product_plus(s_hat, u_hat, &minus_v), message);
            },
        );
    }
}
