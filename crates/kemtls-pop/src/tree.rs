//! A repetition's seeds (Algorithm 1, line 2), as the leaves of a binary tree. Node 1 is the root,
//! node a has the children 2a and 2a + 1, and party i has node N + i.

use std::array::from_fn;

use kemtls_simd::{LANES, States};

use crate::{
    oracle::{Oracle, SeedHasher, Seeds, Tag},
    secret::Buffer,
};

/// What is known of a tree: the prover has all of it, and the verifier all but one leaf.
#[derive(Clone, Copy)]
pub(crate) enum Tree<'a> {
    Whole {
        root: &'a [u8],
    },
    /// The siblings of the path from one party up, and that party's commitment.
    Punctured {
        hidden: u32,
        siblings: &'a [u8],
        commitment: &'a [u8],
    },
}

impl Tree<'_> {
    /// Visits the parties in order, eight at a time, with one batch of nodes in memory for each
    /// level. A hidden party gets a seed that means nothing.
    pub(crate) fn walk(
        self,
        oracle: &Oracle,
        hasher: &SeedHasher,
        visit: &mut dyn FnMut(u32, &Seeds),
    ) {
        let mut top = Seeds::default();
        if let Self::Whole { root } = self {
            set_lane(&mut top, 0, root);
        }
        Walk { tree: self, oracle, hasher, visit, states: States::new() }.descend(1, top);
    }
}

struct Walk<'a> {
    tree: Tree<'a>,
    oracle: &'a Oracle,
    hasher: &'a SeedHasher,
    visit: &'a mut dyn FnMut(u32, &Seeds),
    states: States,
}

impl Walk<'_> {
    /// `nodes` are those from `first` on. Near the root a level has fewer than eight.
    fn descend(&mut self, first: u32, mut nodes: Seeds) {
        let parameters = self.oracle.parameters;
        let (parties, seed_len) = (parameters.parties(), parameters.seed_len());
        let height = parameters.depth() - first.ilog2() as usize;
        if let Tree::Punctured { hidden, siblings, .. } = self.tree
            && let Some(sibling) = siblings.chunks_exact(seed_len).nth(height)
        {
            let lane = (((parties + hidden) >> height) ^ 1).wrapping_sub(first) as usize;
            if lane < LANES {
                set_lane(&mut nodes, lane, sibling);
            }
        }
        if height == 0 {
            return (self.visit)(first - parties, &nodes);
        }

        self.hasher.load(Tag::Node, first, &nodes, &mut self.states);
        self.oracle.kernel.permute_lanes(&mut self.states, first as usize);
        let [left, right]: [Seeds; 2] = from_fn(|half| {
            from_fn(|word| {
                let (even, odd) = (&self.states.0[word], &self.states.0[word + seed_len / 8]);
                from_fn(|lane| [even, odd][lane % 2][4 * half + lane / 2])
            })
        });
        self.descend(2 * first, left);
        if first >= LANES as u32 {
            self.descend(2 * first + LANES as u32, right);
        }
    }
}

fn set_lane(seeds: &mut Seeds, lane: usize, seed: &[u8]) {
    for (words, word) in seeds.iter_mut().zip(seed.as_chunks().0) {
        words[lane] = u64::from_le_bytes(*word);
    }
}

/// Writes what [`Tree::Punctured`] holds at the start of `response`.
pub(crate) fn puncture(
    oracle: &Oracle,
    repetition: usize,
    root: &[u8],
    hidden: u32,
    response: &mut [u8],
) {
    let parameters = oracle.parameters;
    let (len, leaf) = (parameters.seed_len(), parameters.parties() + hidden);
    let (siblings, rest) = response.split_at_mut(parameters.depth() * len);
    let (mut node, mut children) = (Buffer::concat(&[root]), Buffer::zeroed(2 * len));
    for (height, sibling) in siblings.chunks_exact_mut(len).enumerate().rev() {
        oracle.hash_seed(Tag::Node, repetition, leaf >> (height + 1), &node, &mut children);
        let side = (leaf >> height & 1) as usize;
        node.copy_from_slice(&children[side * len..][..len]);
        sibling.copy_from_slice(&children[(side ^ 1) * len..][..len]);
    }
    oracle.hash_seed(Tag::Commitment, repetition, hidden, &node, &mut rest[..2 * len]);
}
