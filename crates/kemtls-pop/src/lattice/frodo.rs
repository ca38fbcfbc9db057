//! FrodoKEM's key equation B = AS + E, with the matrix from SHAKE128.

use std::array::from_fn;

use kemtls_simd::{Function, Kernel, LANES, Sponges};

use super::{Family, Lanes, Lattice, Ring};
use crate::{
    kernel::{self, Block},
    secret::Buffer,
    shares::lanes,
};

pub(super) const ERRORS_640: Family = Family::Frodo(&[
    4643, 13363, 20579, 25843, 29227, 31145, 32103, 32525, 32689, 32745, 32762, 32766,
]);
pub(super) const ERRORS_976: Family =
    Family::Frodo(&[5638, 15915, 23689, 28571, 31116, 32217, 32613, 32731, 32760, 32766]);
pub(super) const ERRORS_1344: Family = Family::Frodo(&[9142, 23462, 30338, 32361, 32725, 32765]);

/// The columns of S, E and B.
const COLUMNS: usize = 8;

pub(crate) struct Matrix {
    kernel: Kernel,
    ring: Ring,
    n: usize,
    entries: Vec<u16>,
}

impl Matrix {
    pub(super) fn expand(kernel: Kernel, lattice: &Lattice, rho: &[u8]) -> Self {
        let n = lattice.size;
        let (mut entries, mut bytes) = (Vec::with_capacity(n * n), vec![0; LANES * 2 * n]);
        for first in (0..n).step_by(LANES) {
            let rows: [_; LANES] = from_fn(|lane| ((first + lane) as u16).to_le_bytes());
            let mut sponges = Sponges::new(kernel, Function::SHAKE128);
            sponges.absorb(rows.each_ref().map(|row| &row[..]));
            sponges.absorb([rho; LANES]);
            sponges.finish().fill_blocks(lanes(&mut bytes));
            entries.extend(bytes.as_chunks().0.iter().map(|entry| u16::from_le_bytes(*entry)));
        }
        Self { kernel, ring: lattice.ring(), n, entries }
    }

    /// Eight lanes of eight columns are one product with 64 columns. `secret` is S transposed.
    pub(super) fn apply(&self, secret: &[Lanes], error: &mut [Lanes]) {
        let mut blocks = Buffer::<Block>::zeroed(2 * self.n);
        let factor = kernel::entries_mut(&mut blocks);
        for (j, row) in factor.as_chunks_mut().0.chunks_exact_mut(COLUMNS).enumerate() {
            row.iter_mut().enumerate().for_each(|(k, lanes)| *lanes = secret[k * self.n + j]);
        }
        let error = error.as_flattened_mut();
        kernel::multiply_add(
            self.kernel,
            &self.entries,
            factor.as_chunks().0,
            error.as_chunks_mut().0,
        );
        error.iter_mut().for_each(|entry| *entry = self.ring.reduce_once(*entry));
    }
}

/// The sample for 16 random bits, in two's complement.
pub(super) fn gaussian(table: &[u16], draw: u16) -> u16 {
    let magnitude: u16 = table.iter().map(|entry| entry.wrapping_sub(draw >> 1) >> 15).sum();
    (magnitude ^ (draw & 1).wrapping_neg()).wrapping_add(draw & 1)
}

/// A private key holds S as signed 16-bit numbers, also where q is 2^15.
pub(super) fn extend_signs(bits: usize, entries: &mut [u16]) {
    entries
        .iter_mut()
        .for_each(|entry| *entry = ((*entry << (16 - bits)) as i16 >> (16 - bits)) as u16);
}

/// FrodoKEM packs the most significant bit first: our packing, between these two reversals.
pub(super) fn reverse_entries(bits: usize, entries: &mut [u16]) {
    entries.iter_mut().for_each(|entry| *entry = entry.reverse_bits() >> (16 - bits));
}

pub(super) fn reverse_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.reverse_bits()).collect()
}
