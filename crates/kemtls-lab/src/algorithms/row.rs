//! One entry of the list `algorithms` in `results.json`.

use serde::{Deserialize, Serialize};

use super::Subject;
use crate::{
    stats::Summary,
    status::{self, AlgorithmStatus},
    timing::{Memory, Slot},
};

pub(super) const GROUP: &str = "group";
pub(super) const KEM: &str = "kem";
pub(super) const SIGNATURE: &str = "signature";

/// What does not apply to the kind, or was not reached before an interrupt, is null.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    /// "group" for key exchange; "kem" or "signature" for a certificate's key.
    pub(crate) kind: String,
    pub(crate) status: String,
    pub(crate) revision: Option<String>,
    /// It takes part in no handshake.
    #[serde(default)]
    pub(crate) alone: bool,
    /// The other program in which it ran.
    pub(crate) program: Option<String>,
    pub(crate) family: String,
    /// 0 for a classical algorithm.
    pub(crate) level: u8,
    pub(crate) public_key_bytes: usize,
    pub(crate) ciphertext_bytes: Option<usize>,
    /// The greatest length.
    pub(crate) signature_bytes: Option<usize>,
    pub(crate) private_key_stored_bytes: usize,
    /// What a loaded key holds in memory, apart from its copies of the public key.
    pub(crate) private_key_expanded_bytes: Option<usize>,
    pub(crate) keygen_us: Option<Summary>,
    pub(crate) encaps_us: Option<Summary>,
    pub(crate) decaps_us: Option<Summary>,
    pub(crate) sign_us: Option<Summary>,
    pub(crate) verify_us: Option<Summary>,
    pub(crate) keygen_memory: Option<Memory>,
    pub(crate) encaps_memory: Option<Memory>,
    pub(crate) decaps_memory: Option<Memory>,
    pub(crate) sign_memory: Option<Memory>,
    pub(crate) verify_memory: Option<Memory>,
}

impl Row {
    /// What the table says of a subject.
    pub(super) fn of(subject: &Subject) -> Self {
        let info = subject.info();
        let kem = |kind, sizes: kemtls_traits::KemSizes| {
            (kind, sizes.public_key, Some(sizes.ciphertext), None)
        };
        let (kind, public_key_bytes, ciphertext_bytes, signature_bytes) = match subject {
            Subject::Group(row) => kem(GROUP, row.kem.sizes()),
            Subject::Kem(row) | Subject::Alone(row) => kem(KEM, row.kem.sizes()),
            Subject::External(kem) => {
                (KEM, kem.description.public_key, Some(kem.description.ciphertext), None)
            }
            Subject::Signature(row) => {
                (SIGNATURE, row.public_key_len, None, Some(row.signature_len))
            }
        };
        Self {
            name: info.name.into(),
            kind: kind.into(),
            status: status::of(info),
            revision: info.revision.map(Into::into),
            alone: matches!(subject, Subject::Alone(_) | Subject::External(_)),
            program: match subject {
                Subject::External(kem) => Some(kem.program.to_string()),
                _ => None,
            },
            family: info.family.to_string(),
            level: info.level,
            public_key_bytes,
            ciphertext_bytes,
            signature_bytes,
            ..Self::default()
        }
    }

    pub(crate) fn algorithm_status(&self) -> AlgorithmStatus {
        AlgorithmStatus::new(&self.name, &self.status, self.revision.as_deref())
    }

    pub(crate) fn is_of(&self, subject: &Subject) -> bool {
        let other = Self::of(subject);
        self.name == other.name && self.kind == other.kind
    }

    /// All three operations together. The intervals are summed, which errs on the wide side.
    pub(crate) fn total_us(&self) -> Option<Summary> {
        let (second, third) =
            (self.encaps_us.or(self.sign_us)?, self.decaps_us.or(self.verify_us)?);
        Some(self.keygen_us?.plus(&second).plus(&third))
    }

    /// Where the figures of a subject's three operations go.
    pub(super) fn slots(&mut self) -> [Slot<'_>; 3] {
        let keygen = (&mut self.keygen_us, &mut self.keygen_memory);
        if self.kind == SIGNATURE {
            let sign = (&mut self.sign_us, &mut self.sign_memory);
            [keygen, sign, (&mut self.verify_us, &mut self.verify_memory)]
        } else {
            let encaps = (&mut self.encaps_us, &mut self.encaps_memory);
            [keygen, encaps, (&mut self.decaps_us, &mut self.decaps_memory)]
        }
    }
}
