//! Whether the kernels can run, and whether they may.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kemtls_simd::{Kernel, Level};

cpufeatures::new!(ifma, "avx512ifma");

static IS_OFF: AtomicBool = AtomicBool::new(false);

/// Proof that this CPU has all of [`Level::Avx512`], and AVX-512 IFMA: Ice Lake, Zen 4 and later.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Kernel);

impl Cpu {
    /// The proof, unless the CPU lacks a feature or the kernels are turned off.
    #[inline]
    pub fn enabled() -> Option<Self> {
        Self::detected().filter(|_| !cfg!(feature = "off") && !IS_OFF.load(Relaxed))
    }

    /// The proof, even if the kernels are turned off. This is for tests and reports.
    #[inline]
    pub fn detected() -> Option<Self> {
        let kernel = Kernel::fastest();
        (kernel.level() >= Level::Avx512 && ifma::get()).then_some(Self(kernel))
    }

    /// The same proof, as `kemtls-simd` takes it.
    #[inline]
    pub fn keccak(self) -> Kernel {
        self.0
    }
}

/// Makes [`Cpu::enabled`] give `None` for the rest of this process. Keys that are already loaded
/// keep the code that loaded them.
pub fn turn_off() {
    IS_OFF.store(true, Relaxed);
}

/// The proof for a test. Without one it says, past the harness's capture, that the test is skipped;
/// `cargo xtask avx512` fails on those words.
#[cfg(test)]
pub(crate) fn for_test() -> Option<Cpu> {
    use std::io::Write;
    let cpu = Cpu::detected();
    if cpu.is_none() {
        writeln!(std::io::stderr(), "skipped without AVX-512 IFMA: run `cargo xtask avx512`")
            .unwrap();
    }
    cpu
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other tests take their proof from `detected`, so the switch does not reach them.
    #[test]
    fn the_feature_and_the_switch_each_turn_the_kernels_off() {
        let Some(_) = for_test() else { return };
        assert_eq!(Cpu::enabled().is_none(), cfg!(feature = "off"));
        turn_off();
        assert!(Cpu::enabled().is_none() && Cpu::detected().is_some());
    }
}
