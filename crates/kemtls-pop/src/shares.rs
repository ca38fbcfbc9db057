//! Expands the parties' seeds to shares and commitments (Algorithm 1, lines 3 and 5), and sums the
//! shares along each dimension of the hypercube. Nearly all of the time goes here.

use std::array::from_fn;

use kemtls_simd::{LANES, Sponge, States};

use crate::{
    Parameters,
    kernel::{self, BLOCK, Block},
    lattice::{Family, ML_KEM_Q},
    oracle::{Oracle, SeedHasher, Tag},
    secret::Buffer,
    tree::Tree,
};

/// SHAKE blocks squeezed at a time: few enough to stay in the first cache. Eight make a whole
/// number of [`Block`]s, and six a whole number of vectors of 12-bit fields.
const FRODO_STRIDE: usize = 8;
const ML_KEM_STRIDE: usize = 6;
const LONGEST_RATE: usize = 168;

/// For each dimension d, the sum over the parties whose index has bit d clear, and then the sum
/// over all. The D + 1 vectors are interleaved block by block.
pub(crate) struct Sums {
    blocks: Buffer<Block>,
    rows: usize,
}

impl Sums {
    pub(crate) fn new(parameters: Parameters) -> Self {
        let rows = parameters.depth() + 1;
        Self { blocks: Buffer::zeroed(rows * parameters.lattice().committed.div_ceil(BLOCK)), rows }
    }

    pub(crate) fn clear(&mut self) {
        self.blocks.fill(Block::default());
    }

    /// For each block of entries, the D half sums and the total.
    pub(crate) fn columns(&mut self) -> impl Iterator<Item = (&mut [Block], &mut Block)> {
        let columns = self.blocks.chunks_exact_mut(self.rows);
        columns.filter_map(|column| column.split_last_mut().map(|(total, halves)| (halves, total)))
    }

    /// One entry of each half sum.
    pub(crate) fn entries(&self, index: usize) -> impl Iterator<Item = u16> {
        let halves = &self.blocks[index / BLOCK * self.rows..][..self.rows - 1];
        halves.iter().map(move |half| half.0[index % BLOCK])
    }
}

/// One thread's working memory for expanding shares.
pub(crate) struct Expander<'a> {
    oracle: &'a Oracle,
    states: States,
    shares: [Buffer<Block>; LANES],
    bytes: Buffer<u8>,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(oracle: &'a Oracle) -> Self {
        let lattice = oracle.parameters.lattice();
        let entries = match lattice.family {
            // The last squeeze may overshoot by all that it holds, and a vector more.
            Family::MlKem => lattice.committed + ML_KEM_STRIDE * LONGEST_RATE * 2 / 3 + 2 * BLOCK,
            Family::Frodo(_) => FRODO_STRIDE * LONGEST_RATE / 2,
        };
        Self {
            oracle,
            states: States::new(),
            shares: from_fn(|_| Buffer::zeroed(entries.div_ceil(BLOCK))),
            bytes: Buffer::zeroed(LANES * (ML_KEM_STRIDE * LONGEST_RATE + 16)),
        }
    }

    /// Adds every party's share to `sums`, which stay below 2q but are not reduced. Gives the
    /// repetition's hash, which has taken the parties' commitments and still lacks the offset.
    pub(crate) fn expand(&mut self, repetition: usize, tree: Tree<'_>, sums: &mut Sums) -> Sponge {
        let oracle = self.oracle;
        let (hasher, len) = (SeedHasher::new(oracle, repetition), oracle.parameters.digest_len());
        let mut hash =
            oracle.start(Tag::Repetition, &[&oracle.salt, &(repetition as u16).to_le_bytes()]);
        let mut commitments = vec![0; LANES * len];
        tree.walk(oracle, &hasher, &mut |first, seeds| {
            hasher.load(Tag::Commitment, first, seeds, &mut self.states);
            oracle.kernel.squeeze(&mut self.states, oracle.function, lanes(&mut commitments));
            if let Tree::Punctured { hidden, commitment, .. } = tree
                && let Some(slot) =
                    commitments.chunks_mut(len).nth(hidden.wrapping_sub(first) as usize)
            {
                slot.copy_from_slice(commitment);
            }
            hash.absorb(&commitments);

            hasher.load(Tag::Share, first, seeds, &mut self.states);
            match oracle.parameters.lattice().family {
                Family::MlKem => self.add_sampled(first, sums),
                Family::Frodo(_) => self.add_streamed(first, sums),
            }
        });
        hash
    }

    /// For FrodoKEM, q is a power of two, so the output of SHAKE is the share as it stands.
    fn add_streamed(&mut self, first: u32, sums: &mut Sums) {
        let Oracle { kernel, function, parameters, .. } = *self.oracle;
        let (stride, mut left) =
            (FRODO_STRIDE * function.rate() / 2, parameters.lattice().committed);
        for part in sums.blocks.chunks_mut(stride / BLOCK * sums.rows) {
            let count = left.min(stride);
            kernel::squeeze(kernel, &mut self.states, function, &mut self.shares, count);
            kernel::fold::<false>(
                kernel,
                self.shares.each_ref().map(|share| &**share),
                first,
                part,
                sums.rows,
            );
            left -= count;
        }
    }

    /// For ML-KEM, a share is the 12-bit fields of the output that are below q.
    fn add_sampled(&mut self, first: u32, sums: &mut Sums) {
        let Oracle { kernel, function, parameters, .. } = *self.oracle;
        let wanted = parameters.lattice().committed;
        let (mut counts, mut carried) = ([0; LANES], 0);
        while let Some(&least) = counts.iter().min().filter(|&&least| least < wanted) {
            let expected_bytes = (wanted - least) * 4096 * 3 / (2 * usize::from(ML_KEM_Q));
            let blocks = (expected_bytes / function.rate()).clamp(1, ML_KEM_STRIDE);
            let end = carried + blocks * function.rate();
            let outputs = lanes(&mut self.bytes).map(|bytes| &mut bytes[carried..end]);
            kernel.squeeze(&mut self.states, function, outputs);

            carried = end % 3;
            let streams = lanes(&mut self.bytes).into_iter();
            for ((bytes, share), count) in streams.zip(&mut self.shares).zip(&mut counts) {
                if *count < wanted {
                    let kept = &mut kernel::entries_mut(share)[*count..];
                    *count += kernel::keep_below_q(kernel, &bytes[..end - carried], kept);
                    (0..carried).for_each(|i| bytes[i] = bytes[end - carried + i]);
                }
            }
        }
        let shares = self.shares.each_ref().map(|share| &**share);
        kernel::fold::<true>(kernel, shares, first, &mut sums.blocks, sums.rows);
    }
}

/// Cuts `values` into eight equal parts.
pub(crate) fn lanes<T>(values: &mut [T]) -> [&mut [T]; LANES] {
    let mut parts = values.chunks_exact_mut(values.len() / LANES);
    from_fn(|_| parts.next().unwrap_or_default())
}
