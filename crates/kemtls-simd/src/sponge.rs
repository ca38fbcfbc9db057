//! The functions of FIPS 202, on one message or on eight of the same length.

use crate::{Kernel, LANES, States, states};

/// A rate and a padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    rate: usize,
    suffix: u8,
}

impl Function {
    /// SHAKE128.
    pub const SHAKE128: Self = Self { rate: 168, suffix: 0x1f };
    /// SHAKE256.
    pub const SHAKE256: Self = Self { rate: 136, suffix: 0x1f };
    /// SHA3-256: the first 32 bytes of the stream.
    pub const SHA3_256: Self = Self { rate: 136, suffix: 0x06 };
    /// SHA3-384: the first 48 bytes of the stream.
    pub const SHA3_384: Self = Self { rate: 104, suffix: 0x06 };
    /// SHA3-512: the first 64 bytes of the stream.
    pub const SHA3_512: Self = Self { rate: 72, suffix: 0x06 };

    /// The bytes in a block.
    #[inline]
    pub const fn rate(self) -> usize {
        self.rate
    }

    /// The byte that follows the message. The block's last byte also gains 0x80.
    #[inline]
    pub const fn suffix(self) -> u8 {
        self.suffix
    }
}

/// One hash that is taking its message. It is wiped when dropped.
#[derive(Clone)]
pub struct Sponge {
    kernel: Kernel,
    function: Function,
    state: [u64; 25],
    position: usize,
}

impl Sponge {
    /// An empty message.
    pub fn new(kernel: Kernel, function: Function) -> Self {
        Self { kernel, function, state: [0; 25], position: 0 }
    }

    /// Appends to the message.
    pub fn absorb(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let now;
            (now, bytes) = bytes.split_at(bytes.len().min(self.function.rate - self.position));
            self.xor(self.position, now);
            self.position += now.len();
            if self.position == self.function.rate {
                self.kernel.permute(&mut self.state);
                self.position = 0;
            }
        }
    }

    /// Ends the message.
    pub fn finish(mut self) -> Stream {
        self.xor(self.position, &[self.function.suffix]);
        self.xor(self.function.rate - 1, &[0x80]);
        self.position = self.function.rate;
        Stream(self)
    }

    fn xor(&mut self, offset: usize, bytes: &[u8]) {
        states::xor_bytes(offset, bytes, |word, value| self.state[word] ^= value);
    }
}

impl Drop for Sponge {
    fn drop(&mut self) {
        crate::wipe(&mut self.state);
    }
}

/// The output of a [`Sponge`].
pub struct Stream(Sponge);

impl Stream {
    /// Reads the next bytes.
    pub fn fill(&mut self, mut bytes: &mut [u8]) {
        let Sponge { kernel, function, state, position } = &mut self.0;
        while !bytes.is_empty() {
            if *position == function.rate {
                kernel.permute(state);
                *position = 0;
            }
            let now;
            (now, bytes) = bytes.split_at_mut(bytes.len().min(function.rate - *position));
            states::read_bytes(*position, now, |word| state[word]);
            *position += now.len();
        }
    }
}

/// Eight hashes in lock step.
#[derive(Clone)]
pub struct Sponges {
    kernel: Kernel,
    function: Function,
    states: States,
    position: usize,
}

impl Sponges {
    /// Eight empty messages.
    pub fn new(kernel: Kernel, function: Function) -> Self {
        Self { kernel, function, states: States::new(), position: 0 }
    }

    /// Appends one part to each message.
    ///
    /// # Panics
    ///
    /// If the parts differ in length.
    pub fn absorb(&mut self, parts: [&[u8]; LANES]) {
        let (len, mut done) = (parts[0].len(), 0);
        assert!(parts.iter().all(|part| part.len() == len));
        while done < len {
            let now = (len - done).min(self.function.rate - self.position);
            for (lane, part) in parts.iter().enumerate() {
                self.states.xor_bytes(lane, self.position, &part[done..][..now]);
            }
            done += now;
            self.position += now;
            if self.position == self.function.rate {
                self.kernel.permute_lanes(&mut self.states, LANES);
                self.position = 0;
            }
        }
    }

    /// Ends the messages.
    pub fn finish(mut self) -> Streams {
        for lane in 0..LANES {
            self.states.xor_bytes(lane, self.position, &[self.function.suffix]);
            self.states.xor_bytes(lane, self.function.rate - 1, &[0x80]);
        }
        Streams(self)
    }
}

/// The outputs of [`Sponges`].
pub struct Streams(Sponges);

impl Streams {
    /// Reads the next blocks of each stream, as [`Kernel::squeeze`] does.
    pub fn fill_blocks(&mut self, outputs: [&mut [u8]; LANES]) {
        self.0.kernel.squeeze(&mut self.0.states, self.0.function, outputs);
    }
}
