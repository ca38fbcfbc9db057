//! What this CPU can run.

use core::fmt;

#[cfg(target_arch = "x86_64")]
cpufeatures::new!(avx2, "avx2", "bmi1", "bmi2", "pclmulqdq", "popcnt");
#[cfg(target_arch = "x86_64")]
cpufeatures::new!(
    avx512,
    "avx512f",
    "avx512bw",
    "avx512dq",
    "avx512vl",
    "avx512vbmi",
    "avx512vbmi2",
    "avx512vpopcntdq",
    "vpclmulqdq",
    "gfni"
);

/// A set of instructions. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Plain Rust.
    Portable,
    /// AVX2, BMI1, BMI2, PCLMULQDQ and POPCNT.
    Avx2,
    /// AVX-512 F, BW, DQ, VL, VBMI, VBMI2 and VPOPCNTDQ, with VPCLMULQDQ and GFNI: Ice Lake, Zen 4
    /// and later.
    Avx512,
}

/// Proof that this CPU has a [`Level`]. All kernels give the same results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kernel(Level);

impl Kernel {
    /// The kernel that runs everywhere.
    pub const PORTABLE: Self = Self(Level::Portable);

    /// The best that this CPU has.
    #[inline]
    pub fn fastest() -> Self {
        #[cfg(target_arch = "x86_64")]
        if avx2::get() {
            return Self(if avx512::get() { Level::Avx512 } else { Level::Avx2 });
        }
        Self::PORTABLE
    }

    /// Every kernel that this CPU can run, the fastest first and the portable one last.
    pub fn available() -> impl Iterator<Item = Self> {
        let best = Self::fastest().0;
        let levels = [Level::Avx512, Level::Avx2, Level::Portable];
        levels.into_iter().filter(move |&level| level <= best).map(Self)
    }

    /// The kernel of that name, if this CPU can run it.
    pub fn named(name: &str) -> Option<Self> {
        Self::available().find(|kernel| kernel.name() == name)
    }

    /// `portable`, `avx2` or `avx512`.
    pub const fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
        }
    }

    /// The instructions that may be used.
    #[inline]
    pub const fn level(self) -> Level {
        self.0
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
