//! CPU dispatch, and Keccak on up to eight states at once.
//!
//! **Internal to kemtls.** It serves `kemtls-codes` and `kemtls-pop`, checks its arguments only as
//! far as soundness needs, and may change in any release.
//!
//! ```
//! use kemtls_simd::{Function, Kernel, Sponge};
//!
//! let mut sponge = Sponge::new(Kernel::fastest(), Function::SHAKE128);
//! sponge.absorb(b"");
//! let mut output = [0; 4];
//! sponge.finish().fill(&mut output);
//! assert_eq!(output, [0x7f, 0x9c, 0x2b, 0xa4]);
//! ```

#![no_std]
#![allow(clippy::indexing_slicing, reason = "every index follows from the caller's own lengths")]

mod keccak;
mod kernel;
mod sponge;
mod states;

pub use kernel::{Kernel, Level};
pub use sponge::{Function, Sponge, Sponges, Stream, Streams};
pub use states::{LANES, States};

/// Overwrites `values` at the speed of `memset`, in a way that the compiler may not drop.
#[inline]
pub fn wipe<T: Copy + Default>(values: &mut [T]) {
    values.fill(T::default());
    zeroize::optimization_barrier(values);
}
