//! SHA-3 and SHAKE (FIPS 202), a whole lane at a time and with no buffer beside the state.

use crate::kernel::KeccakState;

#[derive(Clone, Copy)]
pub(crate) struct Function {
    rate_in_lanes: u8,
    /// The domain's bits, and the first of the padding.
    suffix: u8,
}

pub(crate) const SHA3_256: Function = Function { rate_in_lanes: 17, suffix: 0x06 };
pub(crate) const SHA3_512: Function = Function { rate_in_lanes: 9, suffix: 0x06 };
pub(crate) const SHAKE128: Function = Function { rate_in_lanes: 21, suffix: 0x1F };
pub(crate) const SHAKE256: Function = Function { rate_in_lanes: 17, suffix: 0x1F };

impl Function {
    /// `out`, and each part but the last, is a multiple of 8 bytes long.
    #[inline(never)]
    pub(crate) fn hash(&self, parts: &[&[u8]], out: &mut [u8]) {
        let mut sponge = Sponge::new(self);
        sponge.absorb(parts);
        sponge.squeeze(out);
    }
}

pub(crate) struct Sponge {
    state: KeccakState,
    function: Function,
    /// The lanes of this block that are written, or read.
    used: u8,
}

impl Sponge {
    #[inline(always)]
    pub(crate) fn new(function: &Function) -> Self {
        Self { state: KeccakState::ZERO, function: *function, used: 0 }
    }

    /// Takes the whole input.
    #[inline(never)]
    pub(crate) fn absorb(&mut self, parts: &[&[u8]]) {
        let mut tail = &[][..];
        for part in parts {
            debug_assert!(tail.is_empty());
            let mut lanes;
            (lanes, tail) = part.as_chunks();
            while let Some(next @ [_, ..]) = lanes.split_off(..lanes.len().min(self.room())) {
                self.state.xor(self.used.into(), next);
                self.used += next.len() as u8;
                self.make_room();
            }
        }
        let last =
            tail.iter().rfold(u64::from(self.function.suffix), |all, x| all << 8 | u64::from(*x));
        self.state.xor(self.used.into(), &[last.to_le_bytes()]);
        self.used = self.function.rate_in_lanes;
        self.state.xor(usize::from(self.used) - 1, &[u64::to_le_bytes(1 << 63)]);
    }

    /// Inlined, since its caller's frame is the deepest but for the permutation's.
    #[inline(always)]
    pub(crate) fn squeeze(&mut self, out: &mut [u8]) {
        let mut lanes = out.as_chunks_mut().0;
        while !lanes.is_empty() {
            self.make_room();
            let next = lanes.split_off_mut(..lanes.len().min(self.room())).unwrap_or_default();
            self.state.read(self.used.into(), next);
            self.used += next.len() as u8;
        }
    }

    /// Permutes, if this block is used up.
    #[inline(always)]
    pub(crate) fn make_room(&mut self) {
        if self.room() == 0 {
            self.state.permute();
            self.used = 0;
        }
    }

    fn room(&self) -> usize {
        usize::from(self.function.rate_in_lanes - self.used)
    }
}
