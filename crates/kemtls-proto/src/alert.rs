//! The alerts, and what a peer is likely to mean by each.

use core::fmt;

use kemtls_traits::Plain;

/// An alert's description (RFC 8446, section 6).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Alert(pub u8);

macro_rules! alerts {
    ($($constant:ident = $code:literal, $name:literal;)*) => {
        impl Alert {
            $(
                #[doc = concat!("`", $name, "`")]
                pub const $constant: Self = Self($code);
            )*

            fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

alerts! {
    CLOSE_NOTIFY = 0, "close_notify";
    UNEXPECTED_MESSAGE = 10, "unexpected_message";
    BAD_RECORD_MAC = 20, "bad_record_mac";
    RECORD_OVERFLOW = 22, "record_overflow";
    HANDSHAKE_FAILURE = 40, "handshake_failure";
    BAD_CERTIFICATE = 42, "bad_certificate";
    UNSUPPORTED_CERTIFICATE = 43, "unsupported_certificate";
    CERTIFICATE_REVOKED = 44, "certificate_revoked";
    CERTIFICATE_EXPIRED = 45, "certificate_expired";
    CERTIFICATE_UNKNOWN = 46, "certificate_unknown";
    ILLEGAL_PARAMETER = 47, "illegal_parameter";
    UNKNOWN_CA = 48, "unknown_ca";
    ACCESS_DENIED = 49, "access_denied";
    DECODE_ERROR = 50, "decode_error";
    DECRYPT_ERROR = 51, "decrypt_error";
    PROTOCOL_VERSION = 70, "protocol_version";
    INSUFFICIENT_SECURITY = 71, "insufficient_security";
    INTERNAL_ERROR = 80, "internal_error";
    INAPPROPRIATE_FALLBACK = 86, "inappropriate_fallback";
    USER_CANCELED = 90, "user_canceled";
    MISSING_EXTENSION = 109, "missing_extension";
    UNSUPPORTED_EXTENSION = 110, "unsupported_extension";
    UNRECOGNIZED_NAME = 112, "unrecognized_name";
    BAD_CERTIFICATE_STATUS_RESPONSE = 113, "bad_certificate_status_response";
    UNKNOWN_PSK_IDENTITY = 115, "unknown_psk_identity";
    CERTIFICATE_REQUIRED = 116, "certificate_required";
    NO_APPLICATION_PROTOCOL = 120, "no_application_protocol";
}

impl Alert {
    /// This alert, if it can end a connection in failure. A peer would take close_notify for a
    /// clean end and ignore user_canceled, so those two become internal_error.
    #[must_use]
    pub const fn fatal(self) -> Self {
        match self {
            Self::CLOSE_NOTIFY | Self::USER_CANCELED => Self::INTERNAL_ERROR,
            other => other,
        }
    }

    /// What a peer most likely means by it.
    pub(crate) fn meaning(self) -> Option<&'static str> {
        Some(match self {
            Self::CLOSE_NOTIFY => "it closed before the handshake was complete",
            Self::HANDSHAKE_FAILURE => {
                "it shares no group, cipher suite or certificate algorithm with us, or has only TLS 1.2"
            }
            Self::BAD_CERTIFICATE | Self::CERTIFICATE_UNKNOWN => "it refused our certificate",
            Self::UNSUPPORTED_CERTIFICATE => "it cannot use our certificate's algorithm or usage",
            Self::CERTIFICATE_REVOKED => "it holds our certificate to be revoked",
            Self::CERTIFICATE_EXPIRED => "it holds our certificate to be expired or not yet valid",
            Self::UNKNOWN_CA => "it does not trust the CA of our certificate",
            Self::ACCESS_DENIED => "its access rules do not admit us",
            Self::INTERNAL_ERROR => "it failed, or the service behind it did",
            Self::PROTOCOL_VERSION => "it does not support TLS 1.3, the only version that we speak",
            Self::INSUFFICIENT_SECURITY => "it requires stronger algorithms",
            Self::UNRECOGNIZED_NAME => "it does not serve the name that we asked for",
            Self::CERTIFICATE_REQUIRED => {
                "it requires a client certificate, of the same kind (KEM or signing) as its own"
            }
            Self::NO_APPLICATION_PROTOCOL => "it speaks none of our application protocols (ALPN)",
            _ => return None,
        })
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "number {}", Plain(usize::from(self.0))),
        }
    }
}

impl fmt::Debug for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
