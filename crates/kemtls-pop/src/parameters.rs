//! The fixed list of parameter sets. No number in a proof or a request can add to it.

use std::fmt;

use crate::{
    Error,
    curve::Curve,
    lattice::{self, Lattice},
    pack::packed_len,
};

/// A KEM and a number of parties. More parties give a shorter proof that takes longer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Parameters {
    row: usize,
    size: usize,
}

struct Row {
    name: &'static str,
    id: u8,
    oids: [&'static str; 4],
    lattice: &'static Lattice,
    curve: Option<Curve>,
}

macro_rules! row {
    ($name:literal, $id:literal, $lattice:ident $(, $curve:ident)?) => {
        Row {
            name: $name,
            id: $id,
            oids: row!(@oids $id: 5 8 10 16),
            lattice: &lattice::$lattice,
            curve: row!(@curve $($curve)?),
        }
    };
    (@oids $id:literal: $($depth:literal)*) => {
        [$(concat!(
            "1.2.840.113556.1.8000.2554.41764.40400.37167.17812.34671.12474554.4226936.2.",
            $id, ".", $depth
        )),*]
    };
    (@curve) => { None };
    (@curve $curve:ident) => { Some(Curve::$curve) };
}

static ROWS: &[Row] = &[
    row!("ML-KEM-512", 0, ML_KEM_512),
    row!("ML-KEM-768", 1, ML_KEM_768),
    row!("ML-KEM-1024", 2, ML_KEM_1024),
    row!("MLKEM768-X25519", 3, ML_KEM_768, X25519),
    #[cfg(feature = "nist-curves")]
    row!("MLKEM768-P256", 4, ML_KEM_768, P256),
    #[cfg(feature = "nist-curves")]
    row!("MLKEM1024-P384", 5, ML_KEM_1024, P384),
    #[cfg(feature = "nist-curves")]
    row!("MLKEM768-P384", 6, ML_KEM_768, P384),
    #[cfg(feature = "nist-curves")]
    row!("MLKEM1024-P521", 7, ML_KEM_1024, P521),
    #[cfg(feature = "nist-curves")]
    row!("P256-MLKEM512", 8, ML_KEM_512, P256),
    row!("FrodoKEM-640", 25, FRODO_640),
    row!("FrodoKEM-976", 26, FRODO_976),
    row!("FrodoKEM-1344", 27, FRODO_1344),
];

impl Parameters {
    /// The numbers of parties that a proof may have.
    pub const PARTIES: [u32; 4] = [32, 256, 1024, 65536];

    /// The usual balance of time and size.
    pub const DEFAULT_PARTIES: u32 = 256;

    /// The set for a KEM, such as `ML-KEM-768`. Case, `-` and `_` do not matter.
    pub fn new(kem: &str, parties: u32) -> Result<Self, Error> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|b| !b"-_".contains(b)).map(|b| b.to_ascii_lowercase())
        }
        let row = ROWS.iter().position(|row| letters(row.name).eq(letters(kem)));
        let size = Self::PARTIES.iter().position(|&known| known == parties);
        Ok(Self {
            row: row.ok_or(Error::UnknownKem)?,
            size: size.ok_or(Error::UnknownParties(parties))?,
        })
    }

    /// Every set, KEM by KEM.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len()).flat_map(|row| (0..Self::PARTIES.len()).map(move |size| Self { row, size }))
    }

    /// The set that a dotted OID names.
    pub fn from_oid(oid: &str) -> Option<Self> {
        Self::all().find(|parameters| parameters.oid() == oid)
    }

    /// The KEM's name.
    pub fn kem(self) -> &'static str {
        ROWS[self.row].name
    }

    /// The KEM's number in TLS's `signature_algorithms`.
    pub fn scheme(self) -> u16 {
        0xFF80 + u16::from(ROWS[self.row].id)
    }

    /// The OID that stands where a request names its signature algorithm, dotted.
    pub fn oid(self) -> &'static str {
        ROWS[self.row].oids[self.size]
    }

    /// N, the parties simulated in each repetition.
    pub fn parties(self) -> u32 {
        Self::PARTIES[self.size]
    }

    /// τ, the least number of repetitions that reaches the KEM's security level.
    pub fn repetitions(self) -> usize {
        (8 * self.seed_len()).div_ceil(self.depth())
    }

    /// The length of a public key.
    pub fn public_key_len(self) -> usize {
        self.lattice().public_key_len() + self.curve().map_or(0, Curve::point_len)
    }

    /// The length of [`ProvenKey::private_key`](crate::ProvenKey::private_key).
    pub fn private_key_len(self) -> usize {
        let rest = self.curve().map_or(self.private_key_header().len(), Curve::scalar_len);
        self.lattice().private_key_len() + rest
    }

    /// The length of a proof, with a hybrid's signature.
    pub fn proof_len(self) -> usize {
        self.lattice_proof_len() + self.curve().map_or(0, Curve::signature_len)
    }

    pub(crate) fn lattice(self) -> &'static Lattice {
        ROWS[self.row].lattice
    }

    pub(crate) fn curve(self) -> Option<Curve> {
        ROWS[self.row].curve
    }

    /// D, where N = 2^D: the depth of the seed tree, and the dimensions of the hypercube.
    pub(crate) fn depth(self) -> usize {
        self.parties().ilog2() as usize
    }

    /// L, the length of a seed: the security level in bytes.
    pub(crate) fn seed_len(self) -> usize {
        self.lattice().seed_len
    }

    /// 2L, the length of a digest and of the salt.
    pub(crate) fn digest_len(self) -> usize {
        2 * self.seed_len()
    }

    pub(crate) fn opened_len(self) -> usize {
        packed_len(self.lattice().opened_bits(), self.lattice().opened_count())
    }

    pub(crate) fn offset_len(self) -> usize {
        packed_len(self.lattice().bits, self.lattice().committed)
    }

    /// One repetition's part of a proof: D nodes, a commitment and the offset.
    pub(crate) fn response_len(self) -> usize {
        self.depth() * self.seed_len() + self.digest_len() + self.offset_len()
    }

    pub(crate) fn lattice_proof_len(self) -> usize {
        3 * self.digest_len() + self.opened_len() + self.repetitions() * self.response_len()
    }

    /// `pid`, which every hash takes. A hybrid has its own, so its proof never passes for one of
    /// its lattice half alone.
    pub(crate) fn identifier(self) -> [u8; 8] {
        const VERSION: u8 = 1;
        const HYPERCUBE: u8 = 1;
        let [t0, t1] = (self.repetitions() as u16).to_le_bytes();
        let [m0, m1] = (self.lattice().committed as u16).to_le_bytes();
        [VERSION, ROWS[self.row].id, self.depth() as u8, HYPERCUBE, t0, t1, m0, m1]
    }

    /// RFC 9935 wraps an expanded ML-KEM key that stands alone in an OCTET STRING.
    pub(crate) fn private_key_header(self) -> Vec<u8> {
        let [high, low] = (self.lattice().private_key_len() as u16).to_be_bytes();
        match (self.lattice().family, self.curve()) {
            (lattice::Family::MlKem, None) => vec![0x04, 0x82, high, low],
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {} parties", self.kem(), self.parties())
    }
}

impl fmt::Debug for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
