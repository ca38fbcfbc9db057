//! Others' figures for Kyber and ML-KEM: key generation, encapsulation and decapsulation.

pub(crate) const SOURCES: &str = "Ferro et al. ran the reference code on a KL25Z, a Cortex-M0+, \
    and on an Intel i5. The reference code without optimisation matches their KL25Z figures within \
    2%, so mlkem-native, in the same model as ours, is the fairer measure.";

pub(crate) struct Published {
    pub(crate) source: &'static str,
    pub(crate) variant: &'static str,
    pub(crate) level: u32,
    pub(crate) kcycles: [f64; 3],
    /// Peak memory, in KiB.
    pub(crate) memory: Option<[f64; 3]>,
}

const fn figures(
    source: &'static str,
    (variant, level): (&'static str, u32),
    kcycles: [f64; 3],
    memory: Option<[f64; 3]>,
) -> Published {
    Published { source, variant, level, kcycles, memory }
}

const MODEL: &str = "mlkem-native, modelled";
const KL25Z: &str = "Ferro et al., KL25Z";
const I5: &str = "Ferro et al., Intel i5";

pub(crate) const ON_THE_DEVICE: &[Published] = &[
    figures(MODEL, ("ML-KEM", 512), [1051.0, 1220.0, 1550.0], None),
    figures(MODEL, ("ML-KEM", 768), [1698.0, 1970.0, 2425.0], None),
    figures(KL25Z, ("round 3", 512), [6318.0, 8272.0, 8242.0], None),
    figures(KL25Z, ("v1", 512), [13_940.0, 16_190.0, 16_180.0], None),
    figures(KL25Z, ("CPA", 512), [5299.0, 5764.0, 1111.0], None),
];

pub(crate) const ON_A_HOST: &[Published] = &[
    figures(I5, ("round 3", 512), [888.0, 1201.0, 1742.0], Some([10.5, 12.4, 17.1])),
    figures(I5, ("v1", 512), [995.0, 1290.0, 1885.0], Some([10.8, 13.4, 18.2])),
    figures(I5, ("v2", 512), [923.0, 1130.0, 1673.0], Some([10.5, 12.4, 17.1])),
    figures(I5, ("CPA", 512), [836.0, 1133.0, 1334.0], Some([9.6, 12.3, 8.6])),
    figures(I5, ("round 3", 768), [962.0, 1353.0, 2243.0], Some([15.6, 18.3, 25.1])),
    figures(I5, ("round 3", 1024), [1081.0, 1604.0, 3041.0], Some([21.0, 25.3, 34.6])),
];

impl Published {
    pub(crate) fn name(&self) -> String {
        super::name(self.variant, self.level)
    }
}
