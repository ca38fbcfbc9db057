//! The permutation, by the best instructions that a [`Kernel`] allows.

#![allow(unsafe_code, reason = "calls that need CPU features")]

mod rounds;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
use crate::Level;
use crate::{Function, Kernel, LANES, States};

impl Kernel {
    /// Keccak-f\[1600\] on one state.
    pub fn permute(self, state: &mut [u64; 25]) {
        match self.level() {
            // SAFETY: `self` proves that the CPU has the features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => unsafe { x86::bmi(state) },
            _ => portable(state),
        }
    }

    /// Keccak-f\[1600\] on two states.
    pub fn permute2(self, states: &mut [[u64; 2]; 25]) {
        self.permute_first(states, 2);
    }

    /// Keccak-f\[1600\] on the first `count` states. It may permute others too.
    pub fn permute_lanes(self, states: &mut States, count: usize) {
        self.permute_first(&mut states.0, count.min(LANES));
    }

    /// For each block of the outputs, permutes the states and copies that block from them. What is
    /// left of a last, partial block is skipped.
    ///
    /// # Panics
    ///
    /// If the outputs differ in length.
    pub fn squeeze(self, states: &mut States, function: Function, mut outputs: [&mut [u8]; LANES]) {
        let len = outputs[0].len();
        assert!(outputs.iter().all(|output| output.len() == len));
        for at in (0..len).step_by(function.rate()) {
            self.permute_lanes(states, LANES);
            let end = len.min(at + function.rate());
            let done = match self.level() {
                // SAFETY: `self` proves that the CPU has the features.
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => unsafe { x86::read_avx512(states, &mut outputs, at..end) },
                // SAFETY: `self` proves that the CPU has the features.
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => unsafe { x86::read_avx2(states, &mut outputs, at..end) },
                _ => 0,
            };
            for (lane, output) in outputs.iter_mut().enumerate() {
                let rest = &mut output[at + done..end];
                match <&mut [u8; 8]>::try_from(&mut *rest) {
                    // Every rate is an odd number of words, so this is the usual case.
                    Ok(word) => *word = states.0[done / 8][lane].to_le_bytes(),
                    Err(_) => states.read_bytes(lane, done, rest),
                }
            }
        }
    }

    fn permute_first<const N: usize>(self, states: &mut [[u64; N]; 25], count: usize) {
        let mut first = 0;
        while first < count {
            first += self.permute_some(states, first, count - first);
        }
    }

    /// Permutes as many states from `first` on as suit one vector, and gives their number.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn permute_some<const N: usize>(
        self,
        states: &mut [[u64; N]; 25],
        first: usize,
        wanted: usize,
    ) -> usize {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `self` proves that the CPU has the features.
        unsafe {
            match (self.level(), wanted) {
                (Level::Avx512, 5..) if N >= 8 => return x86::avx512_x8(states, first),
                (Level::Avx512, 3..) if N >= 4 => return x86::avx512_x4(states, first),
                (Level::Avx512, 2) => return x86::avx512_x2(states, first),
                (Level::Avx2, 3..) if N >= 4 => return x86::avx2_x4(states, first),
                (Level::Avx2, 2) => return x86::avx2_x2(states, first),
                _ => {}
            }
        }
        let mut state = core::array::from_fn(|word| states[word][first]);
        self.permute(&mut state);
        states.iter_mut().zip(state).for_each(|(words, word)| words[first] = word);
        crate::wipe(&mut state);
        1
    }
}

#[inline(never)]
fn portable(state: &mut [u64; 25]) {
    rounds::permute(state);
}
