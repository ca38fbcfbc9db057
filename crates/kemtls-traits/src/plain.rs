//! Text and numbers in an error's message, without `core::fmt`'s padding. That takes over a
//! kilobyte of a microcontroller's flash, and a message never uses it.

use core::fmt;

/// Prints a `&str` or a `usize` as it is.
#[derive(Clone, Copy, Debug)]
pub struct Plain<T>(pub T);

impl fmt::Display for Plain<&str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl fmt::Display for Plain<usize> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tens, digit) = (self.0 / 10, self.0 % 10);
        if tens > 0 {
            Self(tens).fmt(f)?;
        }
        f.write_str("0123456789".get(digit..=digit).unwrap_or_default())
    }
}
