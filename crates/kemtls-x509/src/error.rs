//! The error of everything that reads, makes or writes keys and certificates.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use kemtls_traits::{CryptoError, KeyAlgorithm};
use kemtls_util::{file, time::format_time};

use crate::text::with_article;

/// Why a key, a certificate or a CA could not be read, made or written.
#[derive(Clone, Debug)]
pub struct Error {
    kind: Box<ErrorKind>,
    path: Option<PathBuf>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// The file or folder at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Names the file, unless a more exact one is named already.
    pub fn in_file(mut self, path: &Path) -> Self {
        self.path.get_or_insert_with(|| path.to_owned());
        self
    }

    /// The system refused `action`, such as "read", on this file.
    pub fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        ErrorKind::Io { action, cause: Arc::new(cause) }.in_file(path)
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { kind: Box::new(kind), path: None }
    }
}

impl From<file::Error> for Error {
    fn from(error: file::Error) -> Self {
        match error {
            file::Error::Io { action, path, cause } => Self::io(action, &path, cause),
            file::Error::Exists(path) => ErrorKind::Exists.in_file(&path),
            file::Error::TooLarge { path, size, limit } => {
                ErrorKind::TooLarge { size, limit, setting: "max-file-size" }.in_file(&path)
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{}: {}", path.display(), self.kind),
            None => self.kind.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

/// The cause of an [`Error`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: &'static str,
        /// The system's answer.
        cause: Arc<io::Error>,
    },
    /// The file or CA to be written is there already.
    #[error("already exists")]
    Exists,
    /// The input is over [`LoadOptions::max_file_size`](crate::LoadOptions::max_file_size), or
    /// a request over [`LoadOptions::max_request_size`](crate::LoadOptions::max_request_size).
    #[error(
        "the size is {}, and the limit {limit} bytes (set by {setting})",
        size.map_or_else(|| format!("at least {} bytes", limit.saturating_add(1)), |size| format!("{size} bytes"))
    )]
    TooLarge {
        /// Its size in bytes; unknown for a pipe or a device.
        size: Option<u64>,
        /// The limit in bytes.
        limit: u64,
        /// The name of the limit.
        setting: &'static str,
    },
    /// The chain is over [`LoadOptions::max_chain`](crate::LoadOptions::max_chain).
    #[error("the chain has {length} certificates, and the limit is {limit} (set by max-chain)")]
    ChainTooLong {
        /// How many certificates it has.
        length: usize,
        /// How many it may have.
        limit: usize,
    },
    /// The input holds something else than was asked for.
    #[error("expected {expected}, but found {found}")]
    WrongContent {
        /// What was asked for.
        expected: &'static str,
        /// What is there.
        found: String,
    },
    /// A PEM block is damaged.
    #[error("the PEM block at line {line} {problem}")]
    Pem {
        /// Where it begins, counting from 1.
        line: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The named structure is not valid DER of its kind.
    #[error("the {0} is damaged: its DER encoding is not valid, or is of an unknown version")]
    Malformed(&'static str),
    /// The private key is under a passphrase, and the options give none.
    #[error("the private key is encrypted, and no passphrase was given")]
    Encrypted,
    /// The passphrase does not open the private key.
    #[error("the passphrase is wrong, or the encrypted private key is damaged")]
    WrongPassphrase,
    /// The private key is encrypted in the way named.
    #[error(
        "the private key is encrypted with {0}, which is not supported\n  \
         `openssl pkcs8 -topk8 -v2 aes-256-cbc -in FILE -out NEW` converts it"
    )]
    UnsupportedEncryption(String),
    /// This build lacks the feature `encrypted-keys`.
    #[error("encrypted private keys need the Cargo feature `encrypted-keys` of kemtls")]
    EncryptionLeftOut,
    /// The system's randomness or the cipher failed.
    #[error("cannot encrypt the private key: the system's randomness or the cipher failed")]
    EncryptionFailed,
    /// The CRL is of the kind described.
    #[error("unsupported CRL: it {0}; give its CA's full CRL")]
    UnsupportedCrl(String),
    /// A CRL is not from the CA whose name it bears.
    #[error("the CRL of \"{issuer}\" is not valid: {problem}")]
    BadCrl {
        /// That name.
        issuer: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The certificate is not one that this CA's issuer signed.
    #[error("this CA did not issue the certificate, which names \"{issuer}\" as its issuer")]
    NotIssuedHere {
        /// The issuer that it names.
        issuer: String,
    },
    /// The table has no row for this OID and these parameters.
    #[error("unsupported algorithm {0}")]
    UnsupportedAlgorithm(String),
    /// A row of the table, named by its OID, has an invalid OID or no signature scheme.
    #[error("the algorithm table's row for {0:?} has an invalid OID or no signature scheme")]
    InvalidRow(&'static str),
    /// An algorithm refused a key, or failed.
    #[error("{algorithm}: {cause}")]
    Crypto {
        /// Which one.
        algorithm: KeyAlgorithm,
        /// Its reason.
        cause: CryptoError,
    },
    /// The private key is not the one that was certified.
    #[error("{}", mismatch(files.as_ref(), *certified, *held))]
    KeyMismatch {
        /// The certificate's file and the key's, if they came from files.
        files: Option<(PathBuf, PathBuf)>,
        /// The algorithm of the certificate's key.
        certified: KeyAlgorithm,
        /// The algorithm of the private key.
        held: KeyAlgorithm,
    },
    /// The text is neither a host name nor an IP address.
    #[error("{name:?} is not a valid DNS name or IP address: {problem}")]
    InvalidName {
        /// The text.
        name: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A request for a certificate cannot be met, for the reason given.
    #[error("{0}")]
    InvalidRequest(&'static str),
    /// A certificate request is refused, for a reason that may be shown to its sender.
    #[error("the request is refused: {0}")]
    BadRequest(String),
    /// A key could not be made with its proof, for the reason given.
    #[error("cannot make a key with its proof: {0}")]
    Proof(String),
    /// The system's store gave no certificate, for the reason given.
    #[error("the system has no trusted roots: {0}")]
    NoSystemRoots(String),
    /// The folder holds no usable CA, for the reason given.
    #[error("not a usable CA: {0}")]
    InvalidCa(&'static str),
    /// The CA's index marks certificates as revoked whose records are missing.
    #[error(
        "revoked.index marks {serial} as revoked, but issued/{serial}.revoked is missing{}\n  \
         restore `issued` from a backup, or run `kemtls ca revoke` for that certificate again; if \
         it was not this CA's, delete its mark",
        if *count > 1 { format!(", like {} more", count - 1) } else { String::new() }
    )]
    LostRevocation {
        /// The serial of the first.
        serial: String,
        /// How many there are.
        count: usize,
    },
    /// A later release wrote the CA's folder.
    #[error("the CA has format {found}, and this kemtls knows none above {known}; upgrade kemtls")]
    NewerCa {
        /// The folder's format.
        found: u64,
        /// The newest that this release reads.
        known: u64,
    },
    /// The CA's own certificates are not valid now.
    #[error(
        "the CA is valid only from {} to {}; check the clock, or make a new CA",
        format_time(*not_before),
        format_time(*not_after)
    )]
    CaNotValid {
        /// The start of its validity.
        not_before: SystemTime,
        /// The end of its validity.
        not_after: SystemTime,
    },
}

impl ErrorKind {
    /// The error of this kind in that file.
    pub fn in_file(self, path: &Path) -> Error {
        Error::from(self).in_file(path)
    }
}

fn mismatch(
    files: Option<&(PathBuf, PathBuf)>,
    certified: KeyAlgorithm,
    held: KeyAlgorithm,
) -> String {
    let headline = match files {
        Some((chain, key)) => format!("{} does not belong to {}", key.display(), chain.display()),
        None => "the private key does not belong to the certificate".into(),
    };
    if certified == held {
        return format!("{headline}\n  both hold {held} keys, but not the same one");
    }
    let [certified, held] = [certified, held].map(|row| with_article(row.info().name));
    format!("{headline}\n  the certificate holds {certified} key, the key file {held} key")
}
