//! The errors of the prover and the verifier.

use std::fmt;

use crate::Parameters;

/// Why a key was not made, or a proof was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// No proof is defined for this KEM.
    UnknownKem,
    /// The number of parties is not one of [`Parameters::PARTIES`].
    UnknownParties(u32),
    /// The proof does not have the length that its parameters fix.
    #[non_exhaustive]
    ProofLength {
        /// [`Parameters::proof_len`].
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// The public key does not have its KEM's length.
    #[non_exhaustive]
    PublicKeyLength {
        /// [`Parameters::public_key_len`].
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// A coefficient is not below q, or the curve point is not a usable one.
    MalformedPublicKey,
    /// An offset is not below q, or a padding bit is set.
    MalformedProof,
    /// One of the values that the proof opens is not short.
    OpenedValueOutOfRange,
    /// The proof is not one for this key and these contexts.
    Mismatch,
    /// The signature by a hybrid's curve half is wrong.
    CurveSignature,
    /// The system gave no randomness.
    NoRandomness,
    /// The library behind a hybrid's curve half failed.
    CurveFailed,
    /// The pending key was made by another process, which may prove it too.
    Forked,
    /// A value inside the prover lacks the length that the parameters fix. That would be a bug
    /// here.
    Internal,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKem => {
                let sets = Parameters::all().filter(|p| p.parties() == Parameters::DEFAULT_PARTIES);
                let names: Vec<_> = sets.map(Parameters::kem).collect();
                write!(f, "verifiable generation exists only for {}", names.join(", "))
            }
            Self::UnknownParties(parties) => {
                let known = Parameters::PARTIES.map(|parties| parties.to_string()).join(", ");
                write!(f, "a proof cannot have {parties} parties; choose from {known}")
            }
            Self::ProofLength { expected, found } => {
                write!(f, "the proof has {found} bytes, and its parameters call for {expected}")
            }
            Self::PublicKeyLength { expected, found } => {
                write!(f, "the public key has {found} bytes, and its KEM calls for {expected}")
            }
            Self::MalformedPublicKey => f.write_str("the public key is malformed"),
            Self::MalformedProof => f.write_str("the proof is malformed"),
            Self::OpenedValueOutOfRange => f.write_str("the proof opens a value that is too large"),
            Self::Mismatch => f.write_str("the proof does not belong to this key and request"),
            Self::CurveSignature => {
                f.write_str("the curve half's signature does not belong to this key and request")
            }
            Self::Forked => f.write_str("only the process that made a key may prove it"),
            Self::Internal => {
                f.write_str("a value has the wrong length, which is a bug in kemtls-pop")
            }
            Self::NoRandomness => f.write_str("the system gave no randomness"),
            Self::CurveFailed => f.write_str("the curve half could not be made or could not sign"),
        }
    }
}

impl std::error::Error for Error {}
