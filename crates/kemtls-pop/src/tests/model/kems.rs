//! Distributions, key equations and key encodings.

use sha3::{Digest, Sha3_256};

use super::{pack, shake, u16s, unpack};

#[derive(Clone, Copy)]
pub(crate) struct Kem {
    pub(crate) name: &'static str,
    pub(crate) id: u8,
    pub(crate) kappa: usize,
    pub(crate) q: u32,
    pub(crate) w: usize,
    pub(crate) beta: u32,
    pub(crate) u: usize,
    pub(crate) sigma: usize,
    pub(crate) m: usize,
    pub(crate) table: &'static [u32],
}

#[rustfmt::skip]
pub(crate) const KEMS: [Kem; 6] = [
    Kem { name: "ML-KEM-512", id: 0, kappa: 128, q: 3329, w: 12, beta: 3, u: 3, sigma: 1024, m: 1414, table: &[] },
    Kem { name: "ML-KEM-768", id: 1, kappa: 192, q: 3329, w: 12, beta: 2, u: 3, sigma: 1536, m: 2027, table: &[] },
    Kem { name: "ML-KEM-1024", id: 2, kappa: 256, q: 3329, w: 12, beta: 2, u: 3, sigma: 2048, m: 2703, table: &[] },
    Kem { name: "FrodoKEM-640", id: 25, kappa: 128, q: 32768, w: 15, beta: 12, u: 5, sigma: 10240, m: 14489,
        table: &[4643, 13363, 20579, 25843, 29227, 31145, 32103, 32525, 32689, 32745, 32762, 32766] },
    Kem { name: "FrodoKEM-976", id: 26, kappa: 192, q: 65536, w: 16, beta: 10, u: 5, sigma: 15616, m: 20792,
        table: &[5638, 15915, 23689, 28571, 31116, 32217, 32613, 32731, 32760, 32766] },
    Kem { name: "FrodoKEM-1344", id: 27, kappa: 256, q: 65536, w: 16, beta: 6, u: 4, sigma: 21504, m: 27276,
        table: &[9142, 23462, 30338, 32361, 32725, 32765] },
];

impl Kem {
    pub(crate) fn is_ml_kem(&self) -> bool {
        self.q == 3329
    }

    /// `stream` has 2M bytes.
    pub(super) fn small(&self, stream: &[u8]) -> Vec<u32> {
        if self.is_ml_kem() {
            let eta = self.beta as usize;
            let bits = unpack(1, stream, 2 * eta * self.m);
            let sum = |bits: &[u32]| bits.iter().sum::<u32>();
            let value = |bits: &[u32]| (self.q + sum(&bits[..eta]) - sum(&bits[eta..])) % self.q;
            return bits.chunks(2 * eta).map(value).collect();
        }
        let value = |r: u32| {
            let magnitude = self.table.iter().filter(|&&entry| entry < r >> 1).count() as u32;
            if r % 2 == 1 { (self.q - magnitude) % self.q } else { magnitude }
        };
        u16s(stream).map(value).collect()
    }

    /// Long enough for [`Kem::uniform`], by 13 standard deviations or more.
    pub(super) fn stream_len(&self) -> usize {
        if self.is_ml_kem() { 3 * (self.m * 3 / 4) } else { 2 * self.m }
    }

    pub(super) fn uniform(&self, stream: &[u8]) -> Vec<u32> {
        match self.is_ml_kem() {
            true => below_q(stream)[..self.m].to_vec(),
            false => u16s(stream).map(|entry| entry & (self.q - 1)).collect(),
        }
    }

    pub(super) fn matrix(&self, rho: &[u8]) -> Vec<Vec<u16>> {
        let (k, n) = ((self.sigma / 512) as u8, self.sigma / 16);
        let entry = |at| below_q(&shake(128, &[rho, &[at % k, at / k]].concat(), 840));
        let row =
            |i| u16s(&shake(128, &[&(i as u16).to_le_bytes(), rho].concat(), 2 * n)).collect();
        let rows: Vec<Vec<u32>> = match self.is_ml_kem() {
            true => (0..k * k).map(entry).collect(),
            false => (0..n).map(row).collect(),
        };
        rows.iter().map(|row| row.iter().map(|&entry| entry as u16).collect()).collect()
    }

    pub(super) fn f(&self, a: &[Vec<u16>], x: &[u32]) -> Vec<u32> {
        let (s, e) = x.split_at(self.sigma / 2);
        if !self.is_ml_kem() {
            let s: Vec<u16> = s.iter().map(|&entry| entry as u16).collect();
            let dot = |row: &[u16], column: &[u16]| {
                row.iter()
                    .zip(column)
                    .fold(0u16, |sum, (a, s)| sum.wrapping_add(a.wrapping_mul(*s)))
            };
            let product = a.iter().flat_map(|row| s.chunks(a.len()).map(|column| dot(row, column)));
            return product.zip(e).map(|(entry, e)| (u32::from(entry) + e) % self.q).collect();
        }
        let (k, s, mut t) = (self.sigma / 512, ntt(s), ntt(e));
        for (at, a) in a.iter().enumerate() {
            let (t, s) = (&mut t[at / k * 256..], &s[at % k * 256..]);
            for (i, gamma) in gammas().into_iter().enumerate() {
                let (a0, a1, s0, s1) =
                    (u32::from(a[2 * i]), u32::from(a[2 * i + 1]), s[2 * i], s[2 * i + 1]);
                t[2 * i] = (t[2 * i] + a0 * s0 + a1 * s1 % 3329 * gamma) % 3329;
                t[2 * i + 1] = (t[2 * i + 1] + a0 * s1 + a1 * s0) % 3329;
            }
        }
        t
    }

    pub(super) fn public_key(&self, b: &[u32], rho: &[u8]) -> Vec<u8> {
        if self.is_ml_kem() {
            return [&pack(12, b), rho].concat();
        }
        let bits: Vec<u32> =
            b.iter().flat_map(|b| (0..self.w).rev().map(move |i| b >> i & 1)).collect();
        [rho, &bits.chunks(8).map(|bits| from_high_bits(bits) as u8).collect::<Vec<_>>()].concat()
    }

    /// b and ρ.
    pub(super) fn read_public_key(&self, key: &[u8]) -> (Vec<u32>, Vec<u8>) {
        if self.is_ml_kem() {
            return (unpack(12, key, self.sigma / 2), key[self.sigma * 3 / 4..][..32].to_vec());
        }
        let bit = |byte: u8, i: usize| u32::from(byte >> i & 1);
        let bits: Vec<_> =
            key[16..].iter().flat_map(|&b| (0..8).rev().map(move |i| bit(b, i))).collect();
        (bits.chunks(self.w).map(from_high_bits).collect(), key[..16].to_vec())
    }

    pub(super) fn private_key(&self, x: &[u32], public_key: &[u8], random: &[u8]) -> Vec<u8> {
        let s = &x[..self.sigma / 2];
        if self.is_ml_kem() {
            return [&pack(12, &ntt(s)), public_key, &Sha3_256::digest(public_key), random]
                .concat();
        }
        let signed = |&s: &u32| if s > self.q / 2 { s + 65536 - self.q } else { s };
        let s = pack(16, &s.iter().map(signed).collect::<Vec<_>>());
        [random, public_key, &s, &shake(self.kappa, public_key, self.kappa / 8)].concat()
    }
}

fn from_high_bits(bits: &[u32]) -> u32 {
    bits.iter().fold(0, |all, bit| 2 * all + bit)
}

fn below_q(stream: &[u8]) -> Vec<u32> {
    let fields = stream.chunks(3).flat_map(|bytes| {
        let [a, b, c] = [0, 1, 2].map(|i| u32::from(bytes[i]));
        [a + 256 * (b % 16), b / 16 + 16 * c]
    });
    fields.filter(|&field| field < 3329).collect()
}

fn gammas() -> [u32; 128] {
    let powers: Vec<u32> =
        std::iter::successors(Some(1), |x| Some(x * 17 % 3329)).take(256).collect();
    std::array::from_fn(|i| powers[usize::from((i as u8).reverse_bits()) + 1])
}

/// By its definition: each polynomial's remainders modulo the 128 factors X² − γ.
fn ntt(polynomials: &[u32]) -> Vec<u32> {
    let (gammas, mut result) = (gammas(), Vec::new());
    for f in polynomials.chunks(256) {
        let mut remainders = [[0; 2]; 128];
        for pair in f.chunks(2).rev() {
            for (r, gamma) in remainders.iter_mut().zip(gammas) {
                *r = [(r[0] * gamma + pair[0]) % 3329, (r[1] * gamma + pair[1]) % 3329];
            }
        }
        result.extend(remainders.as_flattened());
    }
    result
}
