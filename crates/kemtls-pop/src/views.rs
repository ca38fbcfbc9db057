//! The views, and their digests (Algorithm 1, lines 13 and 14).
//!
//! A view is the linear map G of a sum of shares: the key equation on the entries that stay closed,
//! followed by the entries that are opened. Each dimension of the hypercube has one view.

use std::array::from_fn;

use kemtls_simd::{LANES, Sponges};

use crate::{
    lattice::{KeyMap, Lanes},
    oracle::{Oracle, Tag},
    pack::{pack, packed_len},
    secret::Buffer,
    shares::{Sums, lanes},
};

/// What the verifier needs to find the view of the half that holds the hidden party.
#[derive(Clone, Copy)]
pub(crate) struct Complement<'a> {
    /// Y, the sum of both halves' views.
    pub(crate) target: &'a [u16],
    pub(crate) hidden: u32,
}

/// One thread's working memory. Eight dimensions go side by side.
pub(crate) struct Viewer<'a> {
    oracle: &'a Oracle,
    map: &'a KeyMap,
    order: &'a [u16],
    vectors: Buffer<Lanes>,
    view: Buffer<u16>,
    packed: Buffer<u8>,
}

impl<'a> Viewer<'a> {
    pub(crate) fn new(oracle: &'a Oracle, map: &'a KeyMap, order: &'a [u16]) -> Self {
        let lattice = oracle.parameters.lattice();
        let view_len = lattice.committed - lattice.rows();
        Self {
            oracle,
            map,
            order,
            vectors: Buffer::zeroed(lattice.committed),
            view: Buffer::zeroed(view_len),
            packed: Buffer::zeroed(LANES * packed_len(lattice.bits, view_len)),
        }
    }

    /// Writes the D digests of one repetition. The half sums are reduced.
    pub(crate) fn digest(
        &mut self,
        repetition: usize,
        sums: &Sums,
        complement: Option<Complement<'_>>,
        digests: &mut [u8],
    ) {
        let (oracle, lattice) = (self.oracle, self.oracle.parameters.lattice());
        let len = oracle.parameters.digest_len();
        for (first, digests) in (0..).step_by(LANES).zip(digests.chunks_mut(LANES * len)) {
            for (vector, &index) in self.vectors.iter_mut().zip(self.order) {
                let entries = sums.entries(index.into()).skip(first);
                vector.iter_mut().zip(entries).for_each(|(lane, entry)| *lane = entry);
            }
            self.map.apply(&mut self.vectors[..lattice.values()]);

            let used = lanes(&mut self.packed).into_iter().take(digests.len() / len);
            for (lane, packed) in used.enumerate() {
                let images = self.vectors[lattice.rows()..].iter();
                self.view
                    .iter_mut()
                    .zip(images)
                    .for_each(|(entry, image)| *entry = image[lane % LANES]);
                if let Some(Complement { target, hidden }) = complement
                    && hidden >> (first + lane) & 1 == 0
                {
                    let ring = lattice.ring();
                    self.view.iter_mut().zip(target).for_each(|(y, &sum)| *y = ring.sub(sum, *y));
                }
                pack(lattice.bits, &self.view, packed);
            }

            let prefixes: [_; LANES] =
                from_fn(|lane| oracle.prefix(Tag::View, repetition, (first + lane) as u32));
            let mut sponges = Sponges::new(oracle.kernel, oracle.function);
            sponges.absorb(prefixes.each_ref().map(Vec::as_slice));
            sponges.absorb(lanes(&mut self.packed).map(|packed| &*packed));
            let mut all = vec![0; LANES * len];
            sponges.finish().fill_blocks(lanes(&mut all));
            digests.copy_from_slice(&all[..digests.len()]);
        }
    }
}
