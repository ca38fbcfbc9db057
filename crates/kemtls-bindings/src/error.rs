//! Errors in a form that other languages can take: one of a few causes, and a sentence.

use std::{ffi::CStr, fmt, io, sync::Arc};

use kemtls::{
    Alert, ProtocolError,
    pki::{ErrorKind, VerifyError},
};

/// Declares each cause once, with its number in `kemtls.h` and its name.
macro_rules! causes {
    ($($(#[$documentation:meta])* $variant:ident = $number:literal, $name:literal;)*) => {
        /// Why a call failed. The numbers and the names never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Cause {
            $($(#[$documentation])* $variant = $number,)*
        }

        impl Cause {
            /// Every cause.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its [`name`](Self::name), for C.
            pub const fn c_name(self) -> &'static CStr {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

causes! {
    /// An argument is wrong, or the call came at the wrong time.
    InvalidArgument = 1, c"invalid_argument";
    /// The options cannot work, or a key or a certificate cannot be used.
    Config = 2, c"config";
    /// A file cannot be read or written.
    File = 3, c"file";
    /// The transport failed.
    Io = 4, c"io";
    /// A time limit has passed.
    Timeout = 5, c"timeout";
    /// The transport ended without close_notify.
    Truncated = 6, c"truncated";
    /// The server's certificate is for other names.
    WrongName = 7, c"wrong_name";
    /// The peer's chain leads to no trusted root.
    Untrusted = 8, c"untrusted";
    /// A certificate of the peer's has expired, or is not valid yet.
    Expired = 9, c"expired";
    /// A CRL lists a certificate of the peer's.
    Revoked = 10, c"revoked";
    /// The server does not have the pinned key.
    NotPinned = 11, c"not_pinned";
    /// The peer's chain was refused for another reason, such as a stale CRL.
    BadCertificate = 12, c"bad_certificate";
    /// The client sent no certificate.
    CertificateRequired = 13, c"certificate_required";
    /// The peer falls short of a requirement, or refused an offer that our options narrowed.
    Requirement = 14, c"requirement";
    /// A server that is known to be post-quantum chose something classical.
    Downgrade = 15, c"downgrade";
    /// The two sides have no version, algorithm or application protocol in common.
    Incompatible = 16, c"incompatible";
    /// The peer ended the connection with an alert.
    Alert = 17, c"alert";
    /// The peer's bytes are not TLS.
    NotTls = 18, c"not_tls";
    /// The peer sent more than a limit allows.
    TooLarge = 19, c"too_large";
    /// The client named a certificate that the server does not keep, and must dial again.
    KeptCertificateDeclined = 20, c"kept_certificate_declined";
    /// The peer broke the protocol, or its bytes were changed on the way.
    Protocol = 21, c"protocol";
    /// The library failed.
    Internal = 22, c"internal";
}

/// A failure, with its [`Cause`]. It prints as a whole explanation.
#[derive(Clone, Debug)]
pub struct Error {
    cause: Cause,
    detail: Detail,
    /// The option whose value could not be used.
    option: Option<&'static str>,
}

#[derive(Clone, Debug)]
enum Detail {
    Library(Arc<kemtls::Error>),
    Own(Arc<str>),
}

impl Error {
    /// A failure that a binding found by itself.
    pub fn new(cause: Cause, explanation: impl Into<Arc<str>>) -> Self {
        Self { cause, detail: Detail::Own(explanation.into()), option: None }
    }

    /// The kind of failure.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The library's error, if it is one.
    pub fn library(&self) -> Option<&kemtls::Error> {
        match &self.detail {
            Detail::Library(error) => Some(error),
            Detail::Own(_) => None,
        }
    }

    /// The alert with which the peer ended the connection.
    pub fn alert(&self) -> Option<Alert> {
        match self.library()? {
            kemtls::Error::Protocol(ProtocolError::AlertReceived(alert))
            | kemtls::Error::OfferRefused { alert, .. } => Some(*alert),
            _ => None,
        }
    }

    pub(crate) fn in_option(self, option: &'static str) -> Self {
        Self { option: Some(option), ..self }
    }
}

impl Cause {
    /// Its name, such as `wrong_name`.
    pub fn name(self) -> &'static str {
        self.c_name().to_str().unwrap_or_default()
    }

    fn of(error: &kemtls::Error) -> Self {
        use kemtls::Error;
        match error {
            Error::Protocol(error) => Self::of_protocol(error),
            Error::NotTls(_) => Self::NotTls,
            Error::NothingInCommon { .. } => Self::Incompatible,
            Error::OfferRefused { narrowings, .. } if narrowings.is_empty() => Self::Alert,
            Error::Certificate(error) => Self::of_chain(error),
            Error::NotPinned => Self::NotPinned,
            Error::Refused(_) => Self::BadCertificate,
            Error::ClassicalPeer
            | Error::OfferRefused { .. }
            | Error::RequirementsNotMet { .. } => Self::Requirement,
            Error::Downgrade { .. } => Self::Downgrade,
            Error::KeptCertificateDeclined(_) => Self::KeptCertificateDeclined,
            Error::Truncated { .. } | Error::Abandoned => Self::Truncated,
            Error::HandshakeTimeout { .. } | Error::HalfCloseTimeout { .. } => Self::Timeout,
            Error::Io(error) if error.kind() == io::ErrorKind::TimedOut => Self::Timeout,
            Error::Io(_) => Self::Io,
            Error::Pki(error) if matches!(error.kind(), ErrorKind::Io { .. }) => Self::File,
            Error::Pki(_) | Error::UnknownAlgorithm(_) | Error::Config(_) => Self::Config,
            _ => Self::Internal,
        }
    }

    fn of_protocol(error: &ProtocolError) -> Self {
        match error {
            ProtocolError::AlertReceived(_) => Self::Alert,
            ProtocolError::NotTls => Self::NotTls,
            ProtocolError::Incompatible(_) | ProtocolError::KeyNotOffered(_) => Self::Incompatible,
            ProtocolError::CertificateRequired => Self::CertificateRequired,
            ProtocolError::StoredKeyDeclined => Self::NotPinned,
            ProtocolError::TooLarge { .. } => Self::TooLarge,
            ProtocolError::Misuse(_) => Self::InvalidArgument,
            ProtocolError::Crypto(_) | ProtocolError::OutputFailed => Self::Internal,
            _ => Self::Protocol,
        }
    }

    fn of_chain(error: &VerifyError) -> Self {
        match error {
            VerifyError::WrongName { .. } => Self::WrongName,
            // A CA that bears a trusted one's name, with another key, gives a bad signature.
            VerifyError::UnknownIssuer { .. }
            | VerifyError::BadSignature
            | VerifyError::NotTrustedFor { .. }
            | VerifyError::Distrusted => Self::Untrusted,
            VerifyError::Expired { .. } | VerifyError::NotYetValid { .. } => Self::Expired,
            VerifyError::Revoked { .. } => Self::Revoked,
            VerifyError::ChainTooLong { .. } | VerifyError::TooLarge { .. } => Self::TooLarge,
            _ => Self::BadCertificate,
        }
    }
}

impl From<kemtls::Error> for Error {
    fn from(error: kemtls::Error) -> Self {
        Self { cause: Cause::of(&error), detail: Detail::Library(error.into()), option: None }
    }
}

impl From<kemtls::pki::Error> for Error {
    fn from(error: kemtls::pki::Error) -> Self {
        kemtls::Error::from(error).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        kemtls::Error::from(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.option.iter().try_for_each(|option| write!(f, "{option}: "))?;
        match &self.detail {
            Detail::Library(error) => error.fmt(f)?,
            Detail::Own(explanation) => f.write_str(explanation)?,
        }
        let setting = self.library().and_then(kemtls::Error::setting);
        match setting.map(|setting| setting.name().replace('-', "_")) {
            Some(option) if crate::Options::has(&option) => write!(f, " (see the option {option})"),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.library()?.source()
    }
}
