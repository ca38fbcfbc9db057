//! A dishonest signer for tests, who chooses z and the hints freely.
//!
//! Its public key has t1 = 0. Then w′ = Az does not depend on the challenge, and any z and hints
//! become a signature once the commitment is set to their hash. The arithmetic is FIPS 204's, with
//! no shortcuts and nothing in common with the kernel.

use shake::{ExtendableOutput, Shake128, Shake256, Update, XofReader};

use super::MlDsa;

const Q: i64 = 8_380_417;

pub(super) struct Forger {
    pub(super) public_key: Vec<u8>,
    pub(super) k: usize,
    pub(super) omega: usize,
    pub(super) commitment_len: usize,
    pub(super) gamma_1: i64,
    pub(super) beta: i64,
    gamma_2: i64,
    zetas: Vec<i64>,
    /// Each row of Â, as one list of coefficients.
    matrix: Vec<Vec<i64>>,
}

impl Forger {
    pub(super) fn new(level: &MlDsa) -> Self {
        let (k, l, omega, gamma_1, gamma_2, beta) = match level.public_key_len {
            1312 => (4, 4, 80, 1 << 17, (Q - 1) / 88, 78),
            1952 => (6, 5, 55, 1 << 19, (Q - 1) / 32, 196),
            _ => (8, 7, 75, 1 << 19, (Q - 1) / 32, 120),
        };
        let mut public_key = vec![0; level.public_key_len];
        public_key[..32].fill(3);
        // Algorithms 30 and 32.
        let entry = |row: usize, column: usize| {
            let xof = Shake128::default().chain(&public_key[..32]);
            let mut stream = xof.chain([column as u8, row as u8]).finalize_xof();
            let candidates = std::iter::repeat_with(move || {
                let mut bytes = [0; 8];
                stream.read(&mut bytes[..3]);
                i64::from_le_bytes(bytes) % (1 << 23)
            });
            candidates.filter(|&candidate| candidate < Q).take(256)
        };
        let matrix =
            (0..k).map(|row| (0..l).flat_map(|column| entry(row, column)).collect()).collect();
        let power = |exponent: u8| (0..exponent).fold(1, |power, _| power * 1753 % Q);
        let zetas = (0..=u8::MAX).map(|i| power(i.reverse_bits())).collect();
        Self { public_key, k, omega, commitment_len: 8 * k, gamma_1, beta, gamma_2, zetas, matrix }
    }

    /// The coefficients of some z that is well within its bound.
    pub(super) fn small_z(&self) -> Vec<i64> {
        (0..self.matrix[0].len() as i64).map(|i| i * i % 2001 - 1000).collect()
    }

    /// `hints` numbers the coefficients of all k polynomials in a row. They affect the commitment,
    /// but the signature says that there are none: the caller writes them.
    pub(super) fn sign(
        &self,
        message: &[u8],
        context: &[u8],
        z: &[i64],
        hints: &[usize],
    ) -> Vec<u8> {
        let mut z_hat = z.to_vec();
        z_hat.chunks_mut(256).for_each(|f| self.ntt(f));
        let w = self.matrix.iter().flat_map(|row| {
            let sum = |i| (i..row.len()).step_by(256).map(|j| row[j] * z_hat[j] % Q).sum();
            self.inverse_ntt((0..256).map(sum).collect())
        });
        let w1 = w.enumerate().map(|(at, r)| self.use_hint(r, hints.contains(&at)));
        let w1 = pack(w1, (Q - 1) / (2 * self.gamma_2) - 1);

        let tr = hash(&[&self.public_key], 64);
        let mu = hash(&[&tr, &[0, context.len() as u8], context, message], 64);
        let z = pack(z.iter().map(|z| self.gamma_1 - z), 2 * self.gamma_1 - 1);
        [hash(&[&mu, &w1], self.commitment_len), z, vec![0; self.omega + self.k]].concat()
    }

    /// Algorithm 41.
    fn ntt(&self, f: &mut [i64]) {
        for len in (0..8).rev().map(|layer| 1 << layer) {
            for j in (0..256).filter(|j| j & len == 0) {
                let t = self.zetas[(256 + j) / (2 * len)] * f[j + len] % Q;
                (f[j], f[j + len]) = ((f[j] + t) % Q, (f[j] - t) % Q);
            }
        }
    }

    /// Algorithm 42.
    fn inverse_ntt(&self, mut f: Vec<i64>) -> Vec<i64> {
        for len in (0..8).map(|layer| 1 << layer) {
            for j in (0..256).filter(|j| j & len == 0) {
                let zeta = -self.zetas[(511 - j) / (2 * len)];
                (f[j], f[j + len]) = ((f[j] + f[j + len]) % Q, zeta * (f[j] - f[j + len]) % Q);
            }
        }
        f.iter().map(|x| (x * 8_347_681).rem_euclid(Q)).collect()
    }

    /// Algorithms 36 and 40.
    fn use_hint(&self, r: i64, hint: bool) -> i64 {
        let (span, m) = (2 * self.gamma_2, (Q - 1) / (2 * self.gamma_2));
        let r0 = self.gamma_2 - (self.gamma_2 - r).rem_euclid(span);
        let step = if r0 > 0 { 1 } else { -1 };
        ((r - r0) / span + i64::from(hint) * step).rem_euclid(m)
    }
}

/// Algorithm 16.
fn pack(values: impl Iterator<Item = i64>, largest: i64) -> Vec<u8> {
    let bits = values.flat_map(|value| (0..=largest.ilog2()).map(move |i| (value >> i & 1) as u8));
    let bits: Vec<u8> = bits.collect();
    bits.chunks(8).map(|bits| bits.iter().rfold(0, |byte, bit| byte << 1 | bit)).collect()
}

fn hash(parts: &[&[u8]], len: usize) -> Vec<u8> {
    let mut output = vec![0; len];
    Shake256::default().chain(parts.concat()).finalize_xof().read(&mut output);
    output
}
