//! The settings that an error can point at.

/// A setting that an [`Error`](crate::Error) concerns. A program turns it into its own word: a
/// flag, a key of its file, or an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// [`Builder::groups`](crate::Builder::groups).
    Groups,
    /// [`Builder::key_shares`](crate::Builder::key_shares).
    KeyShares,
    /// [`Builder::cipher_suites`](crate::Builder::cipher_suites).
    CipherSuites,
    /// [`Builder::alpn`](crate::Builder::alpn).
    Alpn,
    /// [`Builder::require`](crate::Builder::require).
    Require,
    /// [`Builder::allow_downgrade`](crate::Builder::allow_downgrade).
    AllowDowngrade,
    /// [`Builder::max_message_size`](crate::Builder::max_message_size).
    MaxMessageSize,
    /// [`Builder::max_certificate_size`](crate::Builder::max_certificate_size).
    MaxCertificateSize,
    /// [`Builder::max_chain`](crate::Builder::max_chain).
    MaxChain,
    /// [`Builder::max_fragment`](crate::Builder::max_fragment).
    MaxFragment,
    /// [`Builder::max_incoming_fragment`](crate::Builder::max_incoming_fragment).
    MaxIncomingFragment,
    /// [`Builder::handshake_timeout`](crate::Builder::handshake_timeout).
    HandshakeTimeout,
    /// [`Builder::half_close_timeout`](crate::Builder::half_close_timeout).
    HalfCloseTimeout,
    /// A limit on files or on certificate requests.
    Pki(kemtls_pki::Setting),
    /// `max_connections`, of an acceptor or of its admission control.
    MaxConnections,
    /// `max_handshakes`, of the same.
    MaxHandshakes,
}

impl Setting {
    /// The name of the method that sets it, with hyphens, such as `max-chain`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Groups => "groups",
            Self::KeyShares => "key-shares",
            Self::CipherSuites => "cipher-suites",
            Self::Alpn => "alpn",
            Self::Require => "require",
            Self::AllowDowngrade => "allow-downgrade",
            Self::MaxMessageSize => "max-message-size",
            Self::MaxCertificateSize => "max-certificate-size",
            Self::MaxChain => "max-chain",
            Self::MaxFragment => "max-fragment",
            Self::MaxIncomingFragment => "max-incoming-fragment",
            Self::HandshakeTimeout => "handshake-timeout",
            Self::HalfCloseTimeout => "half-close-timeout",
            Self::Pki(setting) => setting.name(),
            Self::MaxConnections => "max-connections",
            Self::MaxHandshakes => "max-handshakes",
        }
    }
}

impl From<kemtls_pki::Setting> for Setting {
    fn from(setting: kemtls_pki::Setting) -> Self {
        match setting {
            kemtls_pki::Setting::MaxChain => Self::MaxChain,
            other => Self::Pki(other),
        }
    }
}
