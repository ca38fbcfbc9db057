//! The study's figures: a fork of Go 1.16's TLS with liboqs 0.10, on two machines 50 ms apart.

pub(super) const RTT_MS: f64 = 50.0;
/// Its text says "about", of every BIKE set-up at level 1 with a cache.
pub(super) const CACHED_BIKE_L1_MS: f64 = 80.0;

pub(super) struct Level {
    pub(super) number: u8,
    pub(super) hqc: Algorithm,
    pub(super) bike: Algorithm,
    pub(super) mceliece: Algorithm,
    pub(super) dilithium: Algorithm,
}

pub(super) struct Algorithm {
    /// As in a set-up's name.
    pub(super) short: &'static str,
    /// Today's revision, and the study's own.
    pub(super) ours: [&'static str; 2],
    pub(super) theirs: &'static str,
    /// Not given for signatures.
    pub(super) keygen_ms: Option<f64>,
    /// Encapsulation and decapsulation, or signing and verifying.
    pub(super) ms: [f64; 2],
    /// The public key, and the ciphertext or the signature.
    pub(super) bytes: [usize; 2],
    /// For each of those sizes, why it is one byte more than ours, if it is.
    pub(super) spare_byte: [Option<&'static str>; 2],
}

impl Algorithm {
    pub(super) fn name(&self, original: bool) -> &'static str {
        let [today, then] = self.ours;
        if original { then } else { today }
    }

    /// The one that a row of ours stands for.
    pub(super) fn behind(name: &str) -> Option<&'static Self> {
        LEVELS.iter().flat_map(Level::algorithms).find(|algorithm| algorithm.ours.contains(&name))
    }
}

impl Level {
    pub(super) fn algorithms(&self) -> [&Algorithm; 4] {
        [&self.hqc, &self.bike, &self.mceliece, &self.dilithium]
    }
}

const fn kem(
    names: [&'static str; 4],
    [keygen, encaps, decaps]: [f64; 3],
    bytes: [usize; 2],
) -> Algorithm {
    let [short, today, original, theirs] = names;
    let ours = [today, original];
    Algorithm {
        short,
        ours,
        theirs,
        keygen_ms: Some(keygen),
        ms: [encaps, decaps],
        bytes,
        spare_byte: [None; 2],
    }
}

const fn signature(
    [today, original, theirs]: [&'static str; 3],
    ms: [f64; 2],
    bytes: [usize; 2],
) -> Algorithm {
    Algorithm {
        short: "DIL",
        ours: [today, original],
        theirs,
        keygen_ms: None,
        ms,
        bytes,
        spare_byte: [None; 2],
    }
}

#[rustfmt::skip]
pub(super) static LEVELS: [Level; 3] = [
    Level {
        number: 1,
        hqc: kem(["HQC", "P256-HQC-1", "P256-HQC-128-2023", "P256_HQC_128"], [2.10, 4.30, 6.46], [2314, 4498]),
        bike: kem(["BIKE", "P256-BIKE-L1", "P256-BIKE-L1", "P256_BIKE_L1"], [0.30, 0.17, 0.64], [1606, 1638]),
        mceliece: kem(["CM", "P256-McEliece348864", "P256-McEliece348864", "P256_Classic_McEliece_348864"], [48.47, 0.12, 0.14], [261_185, 161]),
        dilithium: signature(["MLDSA44-ECDSA-P256", "P256-Dilithium2", "P256_Dilithium2"], [0.14, 0.14], [1379, 2494]),
    },
    Level {
        number: 3,
        hqc: kem(["HQC", "P384-HQC-3", "P384-HQC-192-2023", "P384_HQC_192"], [6.72, 13.38, 20.26], [4619, 9075]),
        bike: kem(["BIKE", "P384-BIKE-L3", "P384-BIKE-L3", "P384_BIKE_L3"], [1.22, 1.00, 2.67], [3180, 3212]),
        mceliece: kem(["CM", "P384-McEliece460896", "P384-McEliece460896", "P384_Classic_McEliece_460896"], [170.14, 0.80, 0.84], [524_257, 253]),
        dilithium: signature(["MLDSA65-ECDSA-P384", "P384-Dilithium3", "P384_Dilithium3"], [4.34, 8.13], [2051, 3399]),
    },
    Level {
        number: 5,
        hqc: kem(["HQC", "P521-HQC-5", "P521-HQC-256-2023", "P521_HQC_256"], [18.62, 37.93, 48.28], [7378, 14_554]),
        bike: kem(["BIKE", "P521-BIKE-L5", "P521-BIKE-L5", "P521_BIKE_L5"], [8.89, 13.88, 18.21], [5255, 5287]),
        mceliece: kem(["CM", "P521-McEliece6688128", "P521-McEliece6688128", "P521_Classic_McEliece_6688128"], [235.69, 13.93, 13.56], [1_045_125, 341]),
        dilithium: Algorithm {
            spare_byte: [None, Some("the study's total leaves 140 bytes for P-521's signature; DER needs at most 139")],
            ..signature(["MLDSA87-ECDSA-P521", "P521-Dilithium5", "P521_Dilithium5"], [7.23, 13.7], [2727, 4737])
        },
    },
];
