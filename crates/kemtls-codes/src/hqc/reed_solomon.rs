//! HQC's outer code: a shortened Reed-Solomon code over GF(256) (sections 2.5.2 to 2.5.4). In v5.1
//! the field is that of AES, with α = 3.
//!
//! Secret elements are only ever multiplied, 32 at a time, by the kernel. Tables hold public
//! powers of α, and are read at public places.

#![allow(clippy::indexing_slicing, reason = "every index follows from the code's public lengths")]

use zeroize::Zeroizing;

use crate::{
    Kernel,
    kernel::Elements,
    secret::{Buffer, copy_of, zero_mask, zeroed},
};

/// `N` rows of at most 58 parity bytes: the first 32 bytes of each, and then the rest.
type ParityRows<const N: usize> = [[Elements; N]; 2];

/// A polynomial of degree at most t, constant term first; or a value for each message byte.
type Secret = Zeroizing<Elements>;

/// A code of length n1 and dimension k, which corrects t = (n1 - k) / 2 errors.
pub(super) struct ReedSolomon {
    pub(super) n1: usize,
    pub(super) k: usize,
    /// For each message byte j, Z^(2t+j) modulo the generator.
    remainders: ParityRows<32>,
    /// For each byte j of a word, α^(ij) for i from 1.
    checks: ParityRows<90>,
    /// For each degree d, α^(-jd) at the message's places j.
    points: [Elements; 32],
}

impl ReedSolomon {
    pub(super) const fn new(n1: usize, k: usize) -> Self {
        let parity = n1 - k;
        let mut powers = [1; 255];
        let mut i = 1;
        while i < 255 {
            powers[i] = multiply_public(powers[i - 1], 3);
            i += 1;
        }

        // Section 2.5.2: the generator polynomial has the roots α to α^2t.
        let mut generator = [0; 64];
        generator[0] = 1;
        let mut root = 1;
        while root <= parity {
            generator = shift_and_add(&generator, powers[root], &generator);
            root += 1;
        }

        let mut code = Self {
            n1,
            k,
            remainders: [[[0; 32]; 32]; 2],
            checks: [[[0; 32]; 90]; 2],
            points: [[0; 32]; 32],
        };
        let mut remainder = [0; 64];
        remainder[parity - 1] = 1;
        let mut j = 0;
        while j < n1 {
            remainder = shift_and_add(&remainder, remainder[parity - 1], &generator);
            let mut i = 0;
            while i < 64 {
                code.checks[i / 32][j][i % 32] = powers[(i + 1) * j % 255];
                if j < k {
                    code.remainders[i / 32][j][i % 32] = remainder[i];
                    code.points[i % 32][j] = powers[(255 - parity - j) * (i % 32) % 255];
                }
                i += 1;
            }
            j += 1;
        }
        code
    }

    /// Section 2.5.3: the codeword is the parity bytes, followed by the message.
    pub(super) fn encode(&self, kernel: Kernel, message: &[u8]) -> Buffer<u8> {
        let mut word = zeroed(self.n1);
        let (parity, tail) = word.split_at_mut(self.parity_len());
        let sum = self.combine_rows(kernel, &self.remainders, message);
        parity.copy_from_slice(&sum.as_flattened()[..parity.len()]);
        tail.copy_from_slice(message);
        word
    }

    /// Section 2.5.4: the message, if the word has at most t errors. With more, the result is
    /// wrong, and decapsulation rejects it when it encrypts again.
    pub(super) fn decode(&self, kernel: Kernel, word: &[u8]) -> Buffer<u8> {
        let t = self.parity_len() / 2;
        // Steps 1 and 2: the syndromes, and from them the error locator.
        let syndromes = self.combine_rows(kernel, &self.checks, word);
        let syndromes = &syndromes.as_flattened()[..2 * t];
        let locator = Secret::new(kernel.arithmetic.locator(syndromes));

        // Steps 4 and 5, by Forney's formula: an error is the evaluator over the locator's
        // derivative. The evaluator's degree is below t, and the locator's scale cancels.
        let mut shifted = zeroed::<Elements>(t);
        for (degree, row) in shifted.iter_mut().enumerate() {
            row[degree..].copy_from_slice(&locator[..32 - degree]);
        }
        let evaluator = Secret::new(kernel.arithmetic.combine(&shifted, syndromes));
        let mut derivative = Secret::default();
        (0..t).step_by(2).for_each(|degree| derivative[degree] = locator[degree + 1]);

        let slopes = self.evaluate(kernel, &derivative[..t]);
        let errors = self.evaluate(kernel, &evaluator[..t]);
        let errors = Secret::new(kernel.arithmetic.divide(&errors, &slopes));

        // Steps 3 and 6: a byte is corrected where the locator has a root.
        let located = self.evaluate(kernel, &locator[..=t]);
        let mut message = copy_of(&word[2 * t..]);
        for (j, byte) in message.iter_mut().enumerate() {
            *byte ^= errors[j] & zero_mask(located[j].into()) as u8;
        }
        message
    }

    fn parity_len(&self) -> usize {
        self.n1 - self.k
    }

    fn combine_rows<const N: usize>(
        &self,
        kernel: Kernel,
        rows: &ParityRows<N>,
        factors: &[u8],
    ) -> Zeroizing<[Elements; 2]> {
        let mut sum = Zeroizing::new([[0; 32]; 2]);
        for half in 0..self.parity_len().div_ceil(32) {
            sum[half] = kernel.arithmetic.combine(&rows[half], factors);
        }
        sum
    }

    /// The polynomial's value at α^-j, for each of the message's places j.
    fn evaluate(&self, kernel: Kernel, coefficients: &[u8]) -> Secret {
        Secret::new(kernel.arithmetic.combine(&self.points, coefficients))
    }
}

/// Z·a + factor·b, for building tables.
const fn shift_and_add(a: &[u8; 64], factor: u8, b: &[u8; 64]) -> [u8; 64] {
    let mut sum = [multiply_public(factor, b[0]); 64];
    let mut i = 1;
    while i < 64 {
        sum[i] = a[i - 1] ^ multiply_public(factor, b[i]);
        i += 1;
    }
    sum
}

const fn multiply_public(mut a: u8, mut b: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        a = (a << 1) ^ (0x1B * (a >> 7));
        b >>= 1;
    }
    product
}

#[cfg(test)]
mod tests {
    use crate::{
        Kernel,
        hqc::{LEVEL_1, LEVEL_3, LEVEL_5},
        seeded,
    };

    #[test]
    fn every_kernel_corrects_every_number_of_errors_up_to_t() {
        let mut stream = seeded::stream();
        for kernel in Kernel::available() {
            for code in [&LEVEL_1.outer, &LEVEL_3.outer, &LEVEL_5.outer] {
                for (errors, round) in
                    (0..=code.parity_len() / 2).flat_map(|e| (0..12).map(move |r| (e, r)))
                {
                    let message = stream.bytes(code.k);
                    let mut word = code.encode(kernel, &message);
                    let places = match round {
                        0 => (0..errors as u32).collect(),
                        1 => (0..code.n1 as u32).rev().take(errors).collect(),
                        _ => seeded::positions(&mut stream, errors, code.n1),
                    };
                    for place in places {
                        word[place as usize] ^= stream.bytes(1)[0].max(1);
                    }
                    assert_eq!(
                        *code.decode(kernel, &word),
                        *message,
                        "{kernel:?}, {errors} errors"
                    );
                }
            }
        }
    }
}
