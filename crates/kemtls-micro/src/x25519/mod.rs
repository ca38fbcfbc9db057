//! X25519 (RFC 7748), in 1.4 KB of stack.
//!
//! A point that is known beforehand, such as a server's, can have a [`Table`] in flash, which makes
//! an agreement with it more than three times as fast.
//!
//! ```
//! use kemtls_micro::x25519::{self, Table};
//! # let (server_scalar, scalar) = ([1; 32], [2; 32]);
//!
//! // When the device's keys are prepared:
//! let server = x25519::public_key(&server_scalar);
//! let bytes = x25519::table(&server).expect("a public key has a table");
//!
//! // On the device, with 32 random bytes as its scalar:
//! let (ours, mut sent) = (x25519::public_key(&scalar), [0; 32]);
//! Table::new(&server, &bytes)?.agree(&scalar, &mut sent)?;
//!
//! let mut received = [0; 32];
//! x25519::agree(&server_scalar, &ours, &mut received)?;
//! assert_eq!(sent, received);
//! # Ok::<(), kemtls_micro::Error>(())
//! ```
//!
//! Each call wipes the stack that it used. The scalar and the secret are the caller's to wipe.

mod comb;
mod division;
#[doc(hidden)]
pub mod field;
mod ladder;
mod table;

pub use table::{TABLE_LEN, Table, table};

use crate::{
    Error,
    encoding::difference,
    kernel::{
        curve::Element,
        words::{opaque, read, wipe_stack},
    },
};

/// More stack than a multiplication takes on a 32-bit core.
const STACK_WORDS: usize = 320;

/// The public key of a scalar, which is 32 random bytes.
pub fn public_key(scalar: &[u8; 32]) -> [u8; 32] {
    let mut point = [0; 32];
    comb::multiply(scalar, table::BASE, &mut point);
    wipe_stack::<STACK_WORDS>();
    point
}

/// Writes the secret that our scalar shares with the holder of `point`.
///
/// # Errors
///
/// [`Error::SmallOrder`] if that is zero (RFC 8446, section 7.4.2).
pub fn agree(scalar: &[u8; 32], point: &[u8; 32], secret: &mut [u8; 32]) -> Result<(), Error> {
    ladder::multiply(scalar, point, secret);
    conclude(secret)
}

/// Inlined, so that it wipes from the frame that called the multiplication.
#[inline(always)]
fn conclude(secret: &[u8; 32]) -> Result<(), Error> {
    wipe_stack::<STACK_WORDS>();
    if opaque(difference(secret, &[0; 32]).into()) == 0 { Err(Error::SmallOrder) } else { Ok(()) }
}

/// RFC 7748, section 5: a multiple of 8 from 2²⁵⁴ on and below 2²⁵⁵.
fn decode_scalar(bytes: &[u8; 32]) -> [u32; 8] {
    let mut scalar = decode_point(bytes);
    scalar[0] &= !7;
    scalar[7] |= 1 << 30;
    scalar
}

/// RFC 7748, section 5: the top bit is ignored.
fn decode_point(bytes: &[u8; 32]) -> Element {
    let mut point = [0; 8];
    read(&mut point, bytes);
    point[7] &= u32::MAX >> 1;
    point
}

/// A word whose lowest bit is the scalar's bit at `index`.
fn bits_from(scalar: &[u32; 8], index: usize) -> u32 {
    scalar.get(index / 32).map_or(0, |word| word >> (index % 32))
}
