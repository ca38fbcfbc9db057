//! The error of everything that reads, makes or writes keys and certificates.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use kemtls_traits::{CryptoError, KeyAlgorithm};
use kemtls_util::{file, time::format_time};

use crate::{Setting, text::with_article, uri};

/// Why a key, a certificate or a CA could not be read, made or written.
#[derive(Clone, Debug)]
pub struct Error {
    kind: Box<ErrorKind>,
    path: Option<PathBuf>,
    setting: Option<Setting>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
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

    /// The setting whose limit was reached, if one was.
    pub fn setting(&self) -> Option<Setting> {
        self.setting
    }

    /// Names the setting whose limit was reached.
    #[must_use]
    pub fn with_setting(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// Keeps the error that led to this one, for its `source`.
    #[must_use]
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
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
        Self { kind: Box::new(kind), path: None, setting: None, cause: None }
    }
}

impl From<file::Error> for Error {
    fn from(error: file::Error) -> Self {
        match error {
            file::Error::Io { action, path, cause } => Self::io(action, &path, cause),
            file::Error::Exists(path) => ErrorKind::Exists.in_file(&path),
            file::Error::TooLarge { path, size, limit } => {
                too_large(size, limit, Setting::MaxFileSize).in_file(&path)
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

/// The text includes that of the cause, so it is whole by itself.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _).or_else(|| self.kind.source())
    }
}

pub(crate) fn too_large(size: Option<u64>, limit: u64, setting: Setting) -> Error {
    Error::from(ErrorKind::TooLarge { size, limit, setting: setting.name() }).with_setting(setting)
}

/// The cause of an [`Error`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    Io {
        /// What was tried.
        action: &'static str,
        /// The system's answer.
        cause: Arc<io::Error>,
    },
    /// The file or CA to be written is there already.
    Exists,
    /// The input is over [`LoadOptions::max_file_size`](crate::LoadOptions::max_file_size), or
    /// a request over [`LoadOptions::max_request_size`](crate::LoadOptions::max_request_size).
    TooLarge {
        /// Its size in bytes; unknown for a pipe or a device.
        size: Option<u64>,
        /// The limit in bytes.
        limit: u64,
        /// The name of the limit.
        setting: &'static str,
    },
    /// The chain is over [`LoadOptions::max_chain`](crate::LoadOptions::max_chain).
    ChainTooLong {
        /// How many certificates it has.
        length: usize,
        /// How many it may have.
        limit: usize,
    },
    /// The input holds something else than was asked for.
    WrongContent {
        /// What was asked for.
        expected: &'static str,
        /// What is there.
        found: String,
    },
    /// A PEM block is damaged.
    Pem {
        /// Where it begins, counting from 1.
        line: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The named structure is not valid DER of its kind.
    Malformed(&'static str),
    /// A certificate breaks a rule of its encoding. The text says how, and what to do.
    UnusualCertificate(String),
    /// A PKCS#12 file uses what is described.
    UnsupportedPkcs12(String),
    /// The private key is under a passphrase, and the options give none.
    Encrypted,
    /// The passphrase does not open the private key.
    WrongPassphrase,
    /// The private key is encrypted in the way named.
    UnsupportedEncryption(String),
    /// This build lacks the feature `encrypted-keys`.
    EncryptionLeftOut,
    /// The system's randomness or the cipher failed.
    EncryptionFailed,
    /// The CRL is of the kind described.
    UnsupportedCrl(String),
    /// A CRL is not from the CA whose name it bears.
    BadCrl {
        /// That name.
        issuer: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The certificate is not one that this CA's issuer signed.
    NotIssuedHere {
        /// The issuer that it names.
        issuer: String,
    },
    /// The table has no row for this OID and these parameters.
    UnsupportedAlgorithm(String),
    /// A row of the table, named by its OID, has an invalid OID or no signature scheme.
    InvalidRow(&'static str),
    /// An algorithm refused a key, or failed.
    Crypto {
        /// Which one.
        algorithm: KeyAlgorithm,
        /// Its reason.
        cause: CryptoError,
    },
    /// The private key is not the one that was certified.
    KeyMismatch {
        /// The certificate's file and the key's, if they came from files.
        files: Option<(PathBuf, PathBuf)>,
        /// The algorithm of the certificate's key.
        certified: KeyAlgorithm,
        /// The algorithm of the private key.
        held: KeyAlgorithm,
    },
    /// The text is no host name, IP address or URI.
    InvalidName {
        /// The text.
        name: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A request for a certificate cannot be met, for the reason given.
    InvalidRequest(&'static str),
    /// A certificate request is refused, for a reason that may be shown to its sender.
    BadRequest(String),
    /// A key could not be made with its proof, for the reason given.
    Proof(String),
    /// The system's store gave no certificate, for the reason given.
    NoSystemRoots(String),
    /// The folder holds no usable CA, for the reason given.
    InvalidCa(&'static str),
    /// A certificate cannot be the CA's issuer, for the reason given.
    UnusableIssuer(String),
    /// The CA's index marks certificates as revoked whose records are missing.
    LostRevocation {
        /// The serial of the first.
        serial: String,
        /// How many there are.
        count: usize,
    },
    /// A later release wrote the CA's folder.
    NewerCa {
        /// The folder's format.
        found: u64,
        /// The newest that this release reads.
        known: u64,
    },
    /// The CA's own certificates are not valid now.
    CaNotValid {
        /// The start of its validity.
        not_before: SystemTime,
        /// The end of its validity.
        not_after: SystemTime,
    },
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io { action, cause } => write!(f, "cannot {action}: {cause}"),
            Self::Exists => write!(f, "already exists"),
            Self::TooLarge { size, limit, .. } => write!(
                f,
                "the size is {}, and the limit {limit} bytes",
                size.map_or_else(
                    || format!("at least {} bytes", limit.saturating_add(1)),
                    |size| format!("{size} bytes")
                )
            ),
            Self::ChainTooLong { length, limit } => {
                write!(f, "the chain has {length} certificates, and the limit is {limit}")
            }
            Self::WrongContent { expected, found } => {
                write!(f, "expected {expected}, but found {found}")
            }
            Self::Pem { line, problem } => write!(f, "the PEM block at line {line} {problem}"),
            Self::Malformed(what) => write!(
                f,
                "the {what} is damaged: its DER encoding is not valid, or is of an unknown version"
            ),
            Self::UnusualCertificate(fault) => write!(f, "the certificate {fault}"),
            Self::UnsupportedPkcs12(what) => write!(
                f,
                "the PKCS#12 file uses {what}, which is not supported\n  \
                 `openssl pkcs12 -legacy -noenc -in FILE -out NEW` converts it"
            ),
            Self::Encrypted => {
                write!(f, "the private key is encrypted, and no passphrase was given")
            }
            Self::WrongPassphrase => {
                write!(f, "the passphrase is wrong, or the encrypted private key is damaged")
            }
            Self::UnsupportedEncryption(what) => write!(
                f,
                "the private key is encrypted with {what}, which is not supported\n  \
                 `openssl pkcs8 -topk8 -v2 aes-256-cbc -in FILE -out NEW` converts it"
            ),
            Self::EncryptionLeftOut => write!(
                f,
                "encrypted private keys and PKCS#12 files need the Cargo feature `encrypted-keys` of kemtls"
            ),
            Self::EncryptionFailed => write!(
                f,
                "cannot encrypt the private key: the system's randomness or the cipher failed"
            ),
            Self::UnsupportedCrl(what) => {
                write!(f, "unsupported CRL: it {what}; give its CA's full CRL")
            }
            Self::BadCrl { issuer, problem } => {
                write!(f, "the CRL of \"{issuer}\" is not valid: {problem}")
            }
            Self::NotIssuedHere { issuer } => write!(
                f,
                "this CA did not issue the certificate, which names \"{issuer}\" as its issuer"
            ),
            Self::UnsupportedAlgorithm(which) => write!(f, "unsupported algorithm {which}"),
            Self::InvalidRow(oid) => write!(
                f,
                "the algorithm table's row for {oid:?} has an invalid OID or no signature scheme"
            ),
            Self::Crypto { algorithm, cause } => write!(f, "{algorithm}: {cause}"),
            Self::KeyMismatch { files, certified, held } => {
                f.write_str(&mismatch(files.as_ref(), *certified, *held))
            }
            Self::InvalidName { name, problem } => {
                let kind = if uri::is_uri(name) { "name" } else { "DNS name or IP address" };
                write!(f, "{name:?} is not a valid {kind}: {problem}")
            }
            Self::InvalidRequest(problem) => write!(f, "{problem}"),
            Self::BadRequest(problem) => write!(f, "the request is refused: {problem}"),
            Self::Proof(problem) => write!(f, "cannot make a key with its proof: {problem}"),
            Self::NoSystemRoots(problem) => write!(f, "the system has no trusted roots: {problem}"),
            Self::InvalidCa(problem) => write!(f, "not a usable CA: {problem}"),
            Self::UnusableIssuer(problem) => write!(f, "this cannot be the CA's issuer: {problem}"),
            Self::LostRevocation { serial, count } => write!(
                f,
                "revoked.index marks {serial} as revoked, but issued/{serial}.revoked is \
                 missing{}\n  restore `issued` from a backup, or run `kemtls ca revoke` for that \
                 certificate again; if it was not this CA's, delete its mark",
                if *count > 1 { format!(", like {} more", count - 1) } else { String::new() }
            ),
            Self::NewerCa { found, known } => write!(
                f,
                "the CA has format {found}, and this kemtls knows none above {known}; upgrade kemtls"
            ),
            Self::CaNotValid { not_before, not_after } => write!(
                f,
                "the CA is valid only from {} to {}; check the clock, or give it a new issuer with `kemtls ca rotate`",
                format_time(*not_before),
                format_time(*not_after)
            ),
        }
    }
}

impl std::error::Error for ErrorKind {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Io { cause, .. } => Some(&**cause),
            Self::Crypto { cause, .. } => Some(cause),
            _ => None,
        }
    }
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
