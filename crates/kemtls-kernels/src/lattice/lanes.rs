//! Runs unrelated hashes side by side.
//!
//! Eight Keccak permutations cost as much as one. So an operation takes as long as its longest chain
//! of permutations, if all its other hashing goes into the spare lanes of that chain. Which lane
//! does what depends only on lengths and on public seeds.

use core::ops::Range;

use kemtls_simd::{Function, LANES, States};

use super::vector::{Vector, vectorized};
use crate::Cpu;

/// The longest block, SHAKE128's, rounded up to whole vectors.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([u8; 192]);

/// Eight sponges, each free or in use by a [`Task`].
pub(crate) struct Lanes {
    cpu: Cpu,
    states: States,
    /// The start of each state after the last permutation, if a task asked for that.
    blocks: [Block; LANES],
    wants_blocks: bool,
    /// A bit for each lane that is in use.
    busy: u8,
    /// Whether the free lanes' states are zero.
    is_clean: bool,
}

/// Hashing that advances by one permutation at a time.
pub(crate) trait Task {
    /// Claims the lanes that it can use, and absorbs into them.
    fn absorb(&mut self, lanes: &mut Lanes);

    /// Takes its output, and frees the lanes that it has finished with.
    fn squeeze(&mut self, lanes: &mut Lanes);

    fn is_done(&self) -> bool;
}

impl Lanes {
    #[inline(always)]
    pub(crate) fn new(cpu: Cpu) -> Self {
        let blocks = [Block([0; 192]); LANES];
        Self { cpu, states: States::new(), blocks, wants_blocks: false, busy: 0, is_clean: true }
    }

    /// Runs `task` to its end. The others advance in the lanes that it leaves free.
    ///
    /// Every task that has begun and is not done must be among them, since its lanes are permuted.
    pub(crate) fn finish(&mut self, task: &mut dyn Task, others: &mut [&mut dyn Task]) {
        while !task.is_done() {
            task.absorb(self);
            others.iter_mut().for_each(|other| other.absorb(self));
            self.permute();
            task.squeeze(self);
            others.iter_mut().for_each(|other| other.squeeze(self));
        }
    }

    fn permute(&mut self) {
        let keccak = self.cpu.keccak();
        if core::mem::take(&mut self.wants_blocks) {
            let rate = Function::SHAKE128.rate();
            let blocks = self.blocks.each_mut().map(|block| &mut block.0[..rate]);
            keccak.squeeze(&mut self.states, Function::SHAKE128, blocks);
        } else {
            keccak.permute_lanes(&mut self.states, LANES);
        }
        self.is_clean = false;
    }

    /// A free lane, with an empty state.
    #[inline]
    fn claim(&mut self) -> Option<usize> {
        let lane = self.busy.trailing_ones() as usize;
        if lane == LANES {
            return None;
        }
        if !self.is_clean {
            let free = !self.busy;
            vectorized(
                self.cpu,
                #[inline(always)]
                || {
                    for words in &mut self.states.0 {
                        Vector::<32>::zero(self.cpu).store_parts(free, words);
                    }
                },
            );
            self.is_clean = true;
        }
        self.busy |= 1 << lane;
        Some(lane)
    }

    /// Ends a message that fills `len` bytes of its last block (FIPS 202, section 5.1).
    #[inline]
    fn pad(&mut self, lane: usize, function: Function, len: usize) {
        self.states.0[len / 8][lane] ^= u64::from(function.suffix()) << (len % 8 * 8);
        self.states.0[function.rate() / 8 - 1][lane] ^= 1 << 63;
    }
}

/// One hash of a message in `PARTS` parts, with at most a block of output.
pub(crate) struct Hash<'a, const PARTS: usize> {
    function: Function,
    /// What is not yet absorbed.
    message: [&'a [u8]; PARTS],
    output: &'a mut [u8],
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Waiting,
    Absorbing { lane: usize },
    Padded { lane: usize },
    Done,
}

impl<'a, const PARTS: usize> Hash<'a, PARTS> {
    pub(crate) fn new(
        function: Function,
        message: [&'a [u8]; PARTS],
        output: &'a mut [u8],
    ) -> Self {
        Self { function, message, output, stage: Stage::Waiting }
    }
}

impl<const PARTS: usize> Task for Hash<'_, PARTS> {
    fn absorb(&mut self, lanes: &mut Lanes) {
        if self.stage == Stage::Waiting
            && let Some(lane) = lanes.claim()
        {
            self.stage = Stage::Absorbing { lane };
        }
        let Stage::Absorbing { lane } = self.stage else { return };
        let mut filled = 0;
        for part in self.message.iter_mut().filter(|part| !part.is_empty()) {
            let (now, later) = part.split_at(part.len().min(self.function.rate() - filled));
            lanes.states.xor_bytes(lane, filled, now);
            (*part, filled) = (later, filled + now.len());
        }
        if filled < self.function.rate() {
            lanes.pad(lane, self.function, filled);
            self.stage = Stage::Padded { lane };
        }
    }

    fn squeeze(&mut self, lanes: &mut Lanes) {
        if let Stage::Padded { lane } = self.stage {
            lanes.states.read_bytes(lane, 0, self.output);
            lanes.busy &= !(1 << lane);
            self.stage = Stage::Done;
        }
    }

    fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }
}

/// Turns numbered streams, each of a common seed and its own nonce, into samples.
pub(crate) trait Sampler {
    const FUNCTION: Function;
    /// At most two bytes.
    const NONCE_LEN: usize;

    /// The nonce, to be absorbed with its low byte first.
    fn nonce(&self, stream: usize) -> u16;

    /// Takes a stream's next block. `progress` starts at zero. Tells whether the stream is done.
    fn take(&mut self, cpu: Cpu, stream: usize, block: &[u8], progress: &mut usize) -> bool;
}

/// The task of feeding a [`Sampler`].
pub(crate) struct Streams<'a, S> {
    sampler: S,
    seed: &'a [[u8; 8]],
    waiting: Range<usize>,
    /// For each lane in use, its stream and the sampler's progress.
    running: [Option<(usize, usize)>; LANES],
}

impl<'a, S: Sampler> Streams<'a, S> {
    /// The seed is a whole number of words, and leaves room in a block for the nonce.
    pub(crate) fn new(sampler: S, seed: &'a [u8], count: usize) -> Self {
        Self { sampler, seed: seed.as_chunks().0, waiting: 0..count, running: [None; LANES] }
    }
}

impl<S: Sampler> Task for Streams<'_, S> {
    fn absorb(&mut self, lanes: &mut Lanes) {
        while !self.waiting.is_empty()
            && let Some(lane) = lanes.claim()
        {
            let stream = self.waiting.start;
            self.waiting.start += 1;
            for (words, word) in lanes.states.0.iter_mut().zip(self.seed) {
                words[lane] = u64::from_le_bytes(*word);
            }
            lanes.states.0[self.seed.len()][lane] = self.sampler.nonce(stream).into();
            lanes.pad(lane, S::FUNCTION, 8 * self.seed.len() + S::NONCE_LEN);
            self.running[lane] = Some((stream, 0));
        }
        lanes.wants_blocks |= self.running.iter().any(Option::is_some);
    }

    fn squeeze(&mut self, lanes: &mut Lanes) {
        for (lane, running) in self.running.iter_mut().enumerate() {
            let block = &lanes.blocks[lane].0[..S::FUNCTION.rate()];
            if let Some((stream, progress)) = running
                && self.sampler.take(lanes.cpu, *stream, block, progress)
            {
                lanes.busy &= !(1 << lane);
                *running = None;
            }
        }
    }

    fn is_done(&self) -> bool {
        self.waiting.is_empty() && self.running.iter().all(Option::is_none)
    }
}

/// The task of doing nothing.
pub(crate) struct Idle;

impl Task for Idle {
    fn absorb(&mut self, _: &mut Lanes) {}

    fn squeeze(&mut self, _: &mut Lanes) {}

    fn is_done(&self) -> bool {
        true
    }
}
