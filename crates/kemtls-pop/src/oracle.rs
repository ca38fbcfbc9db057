//! The random oracles X and H of one proof: SHAKE over a tag, the parameter set and a message.

use kemtls_simd::{Function, Kernel, LANES, Sponge, States};

use crate::Parameters;

/// The domain separator, which is the first byte of every hash.
#[derive(Clone, Copy)]
pub(crate) enum Tag {
    Values = 0,
    Node = 1,
    Share = 2,
    Commitment = 3,
    FirstDigest = 4,
    Opening = 5,
    View = 6,
    SecondDigest = 7,
    HiddenParties = 8,
    Repetition = 9,
    LatticeProof = 10,
}

/// Eight seeds: word `w` of each, for the L/8 words in use.
pub(crate) type Seeds = [[u64; LANES]; 4];

#[derive(Clone)]
pub(crate) struct Oracle {
    pub(crate) parameters: Parameters,
    pub(crate) kernel: Kernel,
    pub(crate) function: Function,
    pub(crate) salt: Vec<u8>,
}

impl Oracle {
    pub(crate) fn new(parameters: Parameters, kernel: Kernel, salt: &[u8]) -> Self {
        Self { parameters, kernel, function: parameters.lattice().shake(), salt: salt.to_vec() }
    }

    pub(crate) fn start(&self, tag: Tag, parts: &[&[u8]]) -> Sponge {
        let mut sponge = Sponge::new(self.kernel, self.function);
        sponge.absorb(&[tag as u8]);
        sponge.absorb(&self.parameters.identifier());
        parts.iter().for_each(|part| sponge.absorb(part));
        sponge
    }

    pub(crate) fn hash(&self, tag: Tag, parts: &[&[u8]]) -> Vec<u8> {
        let mut digest = vec![0; self.parameters.digest_len()];
        self.start(tag, parts).finish().fill(&mut digest);
        digest
    }

    /// What a hash of one node, party or view takes before its content: the tag, pid and at(j, i).
    pub(crate) fn prefix(&self, tag: Tag, repetition: usize, index: u32) -> Vec<u8> {
        let (identifier, repetition) = (self.parameters.identifier(), repetition as u16);
        [&[tag as u8][..], &identifier, &self.salt, &repetition.to_le_bytes(), &index.to_le_bytes()]
            .concat()
    }

    /// The hash of one seed.
    pub(crate) fn hash_seed(
        &self,
        tag: Tag,
        repetition: usize,
        index: u32,
        seed: &[u8],
        to: &mut [u8],
    ) {
        let mut sponge = Sponge::new(self.kernel, self.function);
        sponge.absorb(&self.prefix(tag, repetition, index));
        sponge.absorb(seed);
        sponge.finish().fill(to);
    }
}

/// The hashes of eight seeds at a time. Each message is one block, which is built in place.
pub(crate) struct SeedHasher {
    /// [`Oracle::prefix`] for tag 0 and index 0. It ends one byte short of a word.
    prefix: Vec<u64>,
    seed_words: usize,
    function: Function,
}

impl SeedHasher {
    pub(crate) fn new(oracle: &Oracle, repetition: usize) -> Self {
        let mut prefix = oracle.prefix(Tag::Values, repetition, 0);
        prefix.push(0);
        Self {
            prefix: prefix.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect(),
            seed_words: oracle.parameters.seed_len() / 8,
            function: oracle.function,
        }
    }

    /// Sets `states` to the padded messages for indices from `first` on, not yet permuted.
    pub(crate) fn load(&self, tag: Tag, first: u32, seeds: &Seeds, states: &mut States) {
        let (words, last) = (&mut states.0, self.prefix.len() - 1);
        words[last + 1..].fill([0; LANES]);
        words.iter_mut().zip(&self.prefix).for_each(|(words, &word)| *words = [word; LANES]);
        words[0] = [self.prefix[0] | tag as u64; LANES];
        for (word, index) in words[last].iter_mut().zip(u64::from(first)..) {
            *word |= index << 24;
        }
        for (k, seeds) in seeds[..self.seed_words].iter().enumerate() {
            words[last + k].iter_mut().zip(seeds).for_each(|(word, seed)| *word |= seed << 56);
            words[last + k + 1] = seeds.map(|seed| seed >> 8);
        }
        let suffix = u64::from(self.function.suffix()) << 56;
        words[last + self.seed_words].iter_mut().for_each(|word| *word |= suffix);
        words[self.function.rate() / 8 - 1] = [1 << 63; LANES];
    }
}

/// The length that goes before a field of no fixed size.
pub(crate) fn length_of(field: &[u8]) -> [u8; 8] {
    (field.len() as u64).to_le_bytes()
}
