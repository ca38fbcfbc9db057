//! Finds kernels and KEMs by name, for the programs `constant-time` and `exchanges`.

use kemtls_codes::{Kem, Kernel};

/// These programs only print a failure, so its type does not matter.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Every scheme at every level.
pub const KEMS: [Kem; 6] =
    [Kem::HQC_1, Kem::HQC_3, Kem::HQC_5, Kem::BIKE_L1, Kem::BIKE_L3, Kem::BIKE_L5];

/// The kernel of that name, which must be one that can run here.
pub fn kernel(name: &str) -> Result<Kernel> {
    let kernel = Kernel::available().find(|kernel| kernel.name() == name);
    Ok(kernel.ok_or(format!("the {name} kernel cannot run here"))?)
}

/// The KEM of that name.
pub fn kem(name: &str) -> Result<Kem> {
    let kem = KEMS.into_iter().find(|kem| format!("{kem:?}") == name);
    Ok(kem.ok_or(format!("there is no KEM called {name}"))?)
}
