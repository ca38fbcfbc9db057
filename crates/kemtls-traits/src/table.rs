//! The table of a program's algorithms, and finding a row by the name that a person typed.

use alloc::{borrow::Cow, string::String, vec::Vec};
use core::fmt;

use crate::{
    CipherSuite, Family, Group, Hash, Info, KemAlgorithm, KeyAlgorithm, SignatureAlgorithm,
};

/// The algorithms that a program knows. Each list is in order of preference.
#[derive(Clone)]
#[non_exhaustive]
pub struct Algorithms {
    /// Key exchange groups.
    pub groups: Cow<'static, [&'static Group]>,
    /// KEMs in certificates.
    pub kems: Cow<'static, [&'static KemAlgorithm]>,
    /// Signing keys.
    pub signatures: Cow<'static, [&'static SignatureAlgorithm]>,
    /// Cipher suites.
    pub cipher_suites: Cow<'static, [&'static CipherSuite]>,
    /// SHA-256, which HPKE and fingerprints use under every cipher suite.
    pub sha256: &'static dyn Hash,
    /// The families of algorithms that this build lacks for want of a Cargo feature.
    pub left_out: &'static [LeftOut],
}

impl Algorithms {
    /// A table of these rows. More can be added through the fields.
    pub const fn new(
        groups: &'static [&'static Group],
        kems: &'static [&'static KemAlgorithm],
        signatures: &'static [&'static SignatureAlgorithm],
        cipher_suites: &'static [&'static CipherSuite],
        sha256: &'static dyn Hash,
    ) -> Self {
        Self {
            groups: Cow::Borrowed(groups),
            kems: Cow::Borrowed(kems),
            signatures: Cow::Borrowed(signatures),
            cipher_suites: Cow::Borrowed(cipher_suites),
            sha256,
            left_out: &[],
        }
    }

    /// Sets the families of algorithms that this build lacks.
    pub const fn with_left_out(mut self, left_out: &'static [LeftOut]) -> Self {
        self.left_out = left_out;
        self
    }

    /// Finds a group by name. Here and below, case, `-`, `_` and the order of a hybrid's parts
    /// are ignored, unless the order is all that tells two rows apart. `secp256r1` stands for
    /// `P256` in any name, and so on for the other curves.
    pub fn group(&self, name: &str) -> Result<&'static Group, UnknownAlgorithm> {
        find(self, "group", name, self.groups.iter().map(|&row| (&row.info, row))).map_err(
            |unknown| {
                let mut large = self.kems.iter().filter(|row| row.kem.sizes().exceeds_key_share());
                let meant = large.find(|row| is_name_or_part(&row.info, name));
                let hint =
                    meant.map(|row| Hint::TooLarge(row.info.name, row.kem.sizes().public_key));
                UnknownAlgorithm { hint: hint.or(unknown.hint), ..unknown }
            },
        )
    }

    /// Finds a certificate KEM by name.
    pub fn kem(&self, name: &str) -> Result<&'static KemAlgorithm, UnknownAlgorithm> {
        find(self, "KEM", name, self.kems.iter().map(|&row| (&row.info, row)))
    }

    /// Finds a kind of signing key by name.
    pub fn signature(&self, name: &str) -> Result<&'static SignatureAlgorithm, UnknownAlgorithm> {
        find(self, "signature algorithm", name, self.signatures.iter().map(|&row| (&row.info, row)))
    }

    /// Finds a certificate KEM or a kind of signing key by name.
    pub fn key_algorithm(&self, name: &str) -> Result<KeyAlgorithm, UnknownAlgorithm> {
        find(self, "key algorithm", name, self.key_algorithms().map(|row| (row.info(), row)))
    }

    /// Every algorithm that a certificate's key can have, KEMs first.
    pub fn key_algorithms(&self) -> impl Iterator<Item = KeyAlgorithm> + Clone {
        let kems = self.kems.iter().map(|&row| KeyAlgorithm::Kem(row));
        kems.chain(self.signatures.iter().map(|&row| KeyAlgorithm::Signature(row)))
    }
}

/// A family of algorithms that a Cargo feature would add to a table. It serves only to explain why
/// a name or an OID is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// The part that all of its rows' names have in common.
    pub name: &'static str,
    /// The feature, as `kemtls` and `kemtls-crypto` both call it.
    pub feature: &'static str,
    /// The OIDs of its keys and signatures.
    pub oids: &'static [&'static str],
}

impl LeftOut {
    /// Describes a family.
    pub const fn new(
        name: &'static str,
        feature: &'static str,
        oids: &'static [&'static str],
    ) -> Self {
        Self { name, feature, oids }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} needs the Cargo feature `{}` of kemtls", self.name, self.feature)
    }
}

impl fmt::Debug for Algorithms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Algorithms")
            .field("groups", &self.groups)
            .field("kems", &self.kems)
            .field("signatures", &self.signatures)
            .field("cipher_suites", &self.cipher_suites)
            .finish_non_exhaustive()
    }
}

/// A name that no row has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownAlgorithm {
    kind: &'static str,
    name: String,
    hint: Option<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hint {
    Nearest(&'static str),
    LeftOut(&'static LeftOut),
    /// A certificate KEM that can be no group, and the length of its public key.
    TooLarge(&'static str, usize),
}

impl UnknownAlgorithm {
    /// The known name that the user probably meant, if one is close.
    pub fn suggestion(&self) -> Option<&'static str> {
        match self.hint {
            Some(Hint::Nearest(name)) => Some(name),
            _ => None,
        }
    }

    /// The Cargo feature that would add the algorithm, if this build leaves it out.
    pub fn feature(&self) -> Option<&'static str> {
        match self.hint {
            Some(Hint::LeftOut(family)) => Some(family.feature),
            _ => None,
        }
    }
}

impl fmt::Display for UnknownAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name, hint } = self;
        match hint {
            None => write!(f, "unknown {kind} {name:?}"),
            Some(Hint::Nearest(row)) => write!(f, "unknown {kind} {name:?}; did you mean {row}?"),
            Some(Hint::LeftOut(family)) => {
                write!(f, "the {kind} {name:?} is not in this build: {family}")
            }
            Some(Hint::TooLarge(row, len)) => write!(
                f,
                "{name:?} cannot be a {kind}: a {row} public key has {len} bytes, and a key share \
                 holds at most 65,535; use it as a certificate's key"
            ),
        }
    }
}

impl core::error::Error for UnknownAlgorithm {}

fn find<T>(
    table: &Algorithms,
    kind: &'static str,
    name: &str,
    rows: impl Iterator<Item = (&'static Info, T)> + Clone,
) -> Result<T, UnknownAlgorithm> {
    let wanted = normalise(name);
    let matching = |matches: &dyn Fn(&Info, &str) -> bool| {
        let found = rows.clone().find(|(info, _)| names(info).any(|known| matches(info, known)));
        found.map(|(_, row)| row)
    };
    // A name as it stands wins: P384-MLKEM768 must not be taken for another row turned round, nor
    // SecP256r1MLKEM512 for P256-MLKEM512.
    let found = matching(&|_, known| plain(known) == plain(name))
        .or_else(|| matching(&|_, known| normalise(known) == wanted))
        .or_else(|| matching(&|info, known| turned_round(info, known).contains(&wanted)));
    found.ok_or_else(|| {
        let left_out = table.left_out.iter().find(|family| {
            let part = plain(family.name);
            !part.is_empty() && wanted.windows(part.len()).any(|found| found == part)
        });
        let distances = rows.flat_map(|(info, _)| {
            let forms = names(info).flat_map(|known| {
                turned_round(info, known).into_iter().chain([normalise(known), plain(known)])
            });
            forms.map(|form| (edit_distance(&form, &wanted), info.name))
        });
        let nearest = distances.min_by_key(|(distance, _)| *distance);
        let close = nearest.filter(|(distance, _)| *distance <= (wanted.len() / 3).max(2));
        UnknownAlgorithm {
            kind,
            name: name.into(),
            hint: left_out.map(Hint::LeftOut).or(close.map(|(_, name)| Hint::Nearest(name))),
        }
    })
}

/// A part must be longer than a curve's name, which many rows share.
fn is_name_or_part(info: &'static Info, name: &str) -> bool {
    let wanted = normalise(name);
    let mut forms = names(info)
        .flat_map(|known| turned_round(info, known).into_iter().chain([normalise(known)]));
    wanted.len() >= 8 && forms.any(|form| form.windows(wanted.len()).any(|part| part == wanted))
}

fn names(info: &'static Info) -> impl Iterator<Item = &'static str> {
    core::iter::once(info.name).chain(info.aliases.iter().copied())
}

/// The plain name, with each NIST curve called as in `p256`.
fn normalise(name: &str) -> Vec<u8> {
    const CURVES: [(&[u8], &[u8]); 4] = [
        (b"secp256r1", b"p256"),
        (b"prime256v1", b"p256"),
        (b"secp384r1", b"p384"),
        (b"secp521r1", b"p521"),
    ];
    let mut name = plain(name);
    for (long, short) in CURVES {
        if let Some(at) = name.windows(long.len()).position(|part| part == long) {
            name.splice(at..at + long.len(), short.iter().copied());
        }
    }
    name
}

fn plain(name: &str) -> Vec<u8> {
    let kept = name.trim().bytes().filter(|byte| !matches!(byte, b'-' | b'_'));
    kept.map(|byte| byte.to_ascii_lowercase()).collect()
}

/// A hybrid's name with its two parts exchanged, for each place where one part can end: at a
/// letter that follows a digit.
fn turned_round(info: &Info, name: &str) -> Vec<Vec<u8>> {
    if info.family != Family::Hybrid {
        return Vec::new();
    }
    let name = normalise(name);
    let cuts = name.windows(2).enumerate().filter_map(|(at, pair)| match pair {
        [digit, letter] if digit.is_ascii_digit() && letter.is_ascii_alphabetic() => {
            name.split_at_checked(at + 1)
        }
        _ => None,
    });
    cuts.map(|(first, second)| [second, first].concat()).collect()
}

fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (1..=b.len()).collect();
    let mut left = b.len();
    for (line, x) in a.iter().enumerate() {
        let mut diagonal = line;
        left = line + 1;
        for (above, y) in row.iter_mut().zip(b) {
            left = (diagonal + usize::from(x != y)).min(left + 1).min(*above + 1);
            diagonal = core::mem::replace(above, left);
        }
    }
    left
}
