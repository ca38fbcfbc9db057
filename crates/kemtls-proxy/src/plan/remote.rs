//! The parts of a plan that name a CA's services: its ACME directory, and the URLs of its CRLs.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// The certificates that a listener gets for itself, over tls-alpn-01 on its own port.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AcmePlan {
    /// The URL of the CA's directory.
    pub directory: String,
    /// The DNS names and addresses of each certificate.
    pub names: Vec<String>,
    /// The folder for the account, the keys and the certificates.
    pub state: PathBuf,
    /// The roots of the CA's HTTPS certificate, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The contact addresses of a new account.
    pub emails: Vec<String>,
    /// The operator agrees to the CA's terms of service.
    pub agree_tos: bool,
    /// The identifier of the key that binds a new account.
    pub eab_kid: Option<String>,
}

/// Where revocation lists come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum CrlSource {
    /// A file that somebody else keeps current.
    File(PathBuf),
    /// A URL, which is fetched again and again.
    Url(CrlUrl),
}

/// The URL of revocation lists, and where the last good ones are kept.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CrlUrl {
    /// An http or https URL.
    pub url: String,
    /// Without a folder nothing is kept, and a warning says so.
    pub cache: Option<PathBuf>,
}

impl CrlSource {
    /// Takes what begins with `SCHEME://` for a URL, and all else for a file.
    pub fn new(value: &Path) -> Self {
        let is_scheme = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphabetic());
        match value.to_str().map(str::trim) {
            Some(url) if url.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme)) => {
                Self::Url(CrlUrl { url: url.into(), cache: None })
            }
            _ => Self::File(value.into()),
        }
    }

    /// Sets the folder in which a URL's lists are kept.
    pub fn kept_in(self, cache: Option<&Path>) -> Self {
        match self {
            Self::Url(url) => Self::Url(CrlUrl { cache: cache.map(Into::into), ..url }),
            file => file,
        }
    }

    pub(crate) fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::File(file) => Some(file),
            Self::Url(_) => None,
        }
    }
}

impl fmt::Display for CrlSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => file.display().fmt(f),
            Self::Url(url) => f.write_str(&url.url),
        }
    }
}
