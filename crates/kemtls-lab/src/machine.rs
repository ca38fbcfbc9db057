//! What a reader must know of the machine and the build to judge a figure.

use std::{collections::BTreeMap, env::consts, fs};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Machine {
    pub(crate) cpu: String,
    pub(crate) cores: usize,
    /// Those that some algorithm chooses its code by.
    pub(crate) cpu_features: Vec<String>,
    pub(crate) governor: Option<String>,
    /// The operating system and its kernel's release.
    pub(crate) system: String,
    /// The arithmetic kernel in use, for each family of algorithms that has several.
    pub(crate) kernels: BTreeMap<String, String>,
    pub(crate) versions: BTreeMap<String, String>,
    pub(crate) optimised: bool,
}

impl Machine {
    pub(crate) fn this() -> Self {
        let release = setting("/proc/sys/kernel/osrelease").unwrap_or_default();
        let codes = kemtls_codes::Kernel::available().next().map(|kernel| kernel.name());
        let proofs = Some(kemtls_pop::Kernel::fastest().name());
        let kernels = [("HQC and BIKE", codes), ("Keccak and proofs", proofs)].into_iter();
        let kernels = kernels.filter_map(|(of, name)| Some((of.into(), name?.into())));
        let back_ends = kemtls_crypto::back_ends().into_iter();
        let back_ends = back_ends.map(|code| (code.operation.into(), code.crates.join(" and ")));
        let versions =
            [("kemtls-lab", env!("CARGO_PKG_VERSION")), ("rustc", env!("KEMTLS_LAB_RUSTC"))];
        Self {
            cpu: cpu_model().unwrap_or_else(|| consts::ARCH.into()),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            cpu_features: cpu_features(),
            governor: setting("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            system: format!("{} {} {release}", consts::OS, consts::ARCH).trim().into(),
            kernels: kernels.chain(back_ends).collect(),
            versions: versions.map(|(name, version)| (name.into(), version.into())).into(),
            optimised: !cfg!(debug_assertions),
        }
    }
}

fn setting(path: &str) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().into())
}

fn cpu_model() -> Option<String> {
    let text = setting("/proc/cpuinfo")?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.trim() == "model name").map(|(_, model)| model.trim().into())
}

fn cpu_features() -> Vec<String> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    macro_rules! detected {
        ($detect:ident: $($name:tt)*) => { [$(($name, std::arch::$detect!($name))),*] };
    }
    #[cfg(target_arch = "x86_64")]
    let features = detected!(is_x86_feature_detected:
        "aes" "pclmulqdq" "sha" "bmi2" "adx" "avx2" "avx512f" "avx512ifma" "vaes" "vpclmulqdq" "gfni");
    #[cfg(target_arch = "aarch64")]
    let features = detected!(is_aarch64_feature_detected: "neon" "aes" "pmull" "sha2" "sha3");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let features: [(&str, bool); 0] = [];
    features.iter().filter(|(_, present)| *present).map(|&(name, _)| name.into()).collect()
}
