//! Keccak-f\[1600\] (FIPS 202, section 3), written once for words of any width.

/// The same word of one or more states.
pub(super) trait Word: Copy {
    fn splat(value: u64) -> Self;

    fn xor(self, other: Self) -> Self;

    /// `bits` is a constant from 1 to 63.
    fn rotate(self, bits: u32) -> Self;

    /// `self ^ (!b & c)`.
    fn chi(self, b: Self, c: Self) -> Self;

    #[inline(always)]
    fn xor3(self, b: Self, c: Self) -> Self {
        self.xor(b.xor(c))
    }
}

impl Word for u64 {
    #[inline(always)]
    fn splat(value: u64) -> Self {
        value
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        self.rotate_left(bits)
    }

    #[inline(always)]
    fn chi(self, b: Self, c: Self) -> Self {
        self ^ (!b & c)
    }
}

/// Algorithm 5's shift register.
const ROUND_CONSTANTS: [u64; 24] = {
    let (mut constants, mut register, mut t) = ([0; 24], 1u8, 0);
    while t < 24 * 7 {
        constants[t / 7] |= (register as u64 & 1) << ((1 << (t % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        t += 1;
    }
    constants
};

/// Algorithm 2's offsets, by x + 5y.
const ROTATIONS: [u32; 25] = {
    let (mut rotations, mut x, mut y, mut t) = ([0; 25], 1, 0, 0);
    while t < 24 {
        rotations[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
        (x, y) = (y, (2 * x + 3 * y) % 5);
        t += 1;
    }
    rotations
};

/// An array of five, with a constant index in each element.
macro_rules! five {
    ($i:ident => $element:expr) => {
        five!($i => $element; 0 1 2 3 4)
    };
    ($i:ident => $element:expr; $($value:literal)*) => {
        [$({ let $i: usize = $value; $element }),*]
    };
}

#[inline(always)]
pub(super) fn permute<W: Word>(state: &mut [W; 25]) {
    let mut other = *state;
    for &[first, second] in ROUND_CONSTANTS.as_chunks().0 {
        round(state, &mut other, first);
        round(&other, state, second);
    }
}

#[inline(always)]
fn round<W: Word>(from: &[W; 25], to: &mut [W; 25], constant: u64) {
    let parity =
        five!(x => from[x].xor3(from[x + 5], from[x + 10]).xor3(from[x + 15], from[x + 20]));
    let rotated = five!(x => parity[(x + 1) % 5].rotate(1));
    let _ = five!(y => {
        // θ, ρ and π bring one row together.
        let row = five!(x => {
            let column = (x + 3 * y) % 5;
            let word = from[column + 5 * x].xor3(parity[(column + 4) % 5], rotated[column]);
            if x + y == 0 { word } else { word.rotate(ROTATIONS[column + 5 * x]) }
        });
        let _ = five!(x => {
            let word = row[x].chi(row[(x + 1) % 5], row[(x + 2) % 5]);
            to[x + 5 * y] = if x + y == 0 { word.xor(W::splat(constant)) } else { word };
        });
    });
}
