//! Keccak and the NTT, where the time goes. Both back ends give the same values.

#[cfg(armv6m)]
mod armv6m;
#[cfg(not(armv6m))]
mod portable;

#[cfg(armv6m)]
pub(crate) use armv6m::{KeccakState, cyclic_inverse_ntt, ntt};
#[cfg(not(armv6m))]
pub(crate) use portable::{KeccakState, cyclic_inverse_ntt, ntt};
