//! SHA-3 and SHAKE (FIPS 202), a whole lane at a time and with no buffer beside the state.

use crate::kernel::KeccakState;

pub(crate) struct Function {
    rate_in_lanes: usize,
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
    pub(crate) fn hash(&self, parts: &[&[u8]], mut out: &mut [u8]) {
        let mut sponge = Sponge::EMPTY;
        sponge.absorb(self, parts);
        while out.len() > 8 * self.rate_in_lanes {
            sponge.read(out.split_off_mut(..8 * self.rate_in_lanes).unwrap_or_default());
            sponge.permute();
        }
        sponge.read(out);
    }
}

pub(crate) struct Sponge(KeccakState);

impl Sponge {
    pub(crate) const EMPTY: Self = Self(KeccakState::ZERO);

    /// Takes a whole input, and makes the first block of output.
    #[inline(never)]
    pub(crate) fn absorb(&mut self, function: &Function, parts: &[&[u8]]) {
        let (mut index, mut tail) = (0, &[][..]);
        for part in parts {
            debug_assert!(tail.is_empty());
            let lanes;
            (lanes, tail) = part.as_chunks();
            for lane in lanes {
                self.0.xor_lane(index, u64::from_le_bytes(*lane));
                index += 1;
                if index == function.rate_in_lanes {
                    self.permute();
                    index = 0;
                }
            }
        }
        let last = tail.iter().rfold(function.suffix.into(), |lane, x| lane << 8 | u64::from(*x));
        self.0.xor_lane(index, last);
        self.0.xor_lane(function.rate_in_lanes - 1, 1 << 63);
        self.permute();
    }

    /// Copies out the start of the current block.
    pub(crate) fn read(&self, out: &mut [u8]) {
        self.0.read(out.as_chunks_mut().0);
    }

    pub(crate) fn permute(&mut self) {
        self.0.permute();
    }
}
