//! What ML-KEM and ML-DSA share: vectors of coefficients, the NTT, bit packing, and hashing in
//! eight lanes.

pub(crate) mod heap;
#[cfg(test)]
pub(crate) mod interval;
pub(crate) mod lanes;
pub(crate) mod packing;
pub(crate) mod ring;
pub(crate) mod vector;
