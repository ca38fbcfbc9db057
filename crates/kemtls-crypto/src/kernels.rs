//! Which code runs X25519, ML-KEM and ML-DSA verification, and the switch for our AVX-512 kernels.

use kemtls_traits::Info;

use crate::tuned;

// The primitives that have a kernel, as rows name them.
pub(crate) const X25519: &str = "X25519";
pub(crate) const ML_KEM: &str = "ML-KEM";
pub(crate) const ML_DSA: &str = "ML-DSA verification";

/// The code that runs an operation in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackEnd {
    /// `X25519`, `ML-KEM` or `ML-DSA verification`.
    pub operation: &'static str,
    /// The crates that do it: `kemtls-kernels` alone, or libraries.
    pub crates: &'static [&'static str],
}

impl BackEnd {
    /// Whether the algorithm of this row uses the operation.
    pub fn serves(&self, row: &Info) -> bool {
        row.primitives.contains(&self.operation)
    }
}

/// The code behind each operation that has a kernel.
pub fn back_ends() -> Vec<BackEnd> {
    let has_graviola = tuned::ml_kem_768().is_some();
    let libraries: [(_, &[_]); 3] = [
        (X25519, if has_graviola { &["graviola"] } else { &["aws-lc-rs"] }),
        (ML_KEM, if has_graviola { &["graviola", "libcrux-ml-kem"] } else { &["libcrux-ml-kem"] }),
        (ML_DSA, &["aws-lc-rs"]),
    ];
    let back_end = |(operation, crates)| match are_enabled() {
        true => BackEnd { operation, crates: &["kemtls-kernels"] },
        false => BackEnd { operation, crates },
    };
    libraries.map(back_end).into()
}

/// Leaves X25519, ML-KEM and ML-DSA to the libraries for the rest of this process, as the feature
/// `no-kernels` does for a whole build. Call it first: a key that is already loaded keeps its code.
pub fn turn_off_kernels() {
    #[cfg(target_arch = "x86_64")]
    kemtls_kernels::turn_off();
}

fn are_enabled() -> bool {
    #[cfg(target_arch = "x86_64")]
    return kemtls_kernels::Cpu::enabled().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}
