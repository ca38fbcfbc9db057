//! The rules of the protocol that a peer can break, each with the alert that it earns.

use core::fmt;

use crate::Alert;

macro_rules! misbehaviours {
    ($($variant:ident = $alert:ident, $text:literal;)*) => {
        /// What a peer did against the protocol. It prints as a phrase that follows "the peer".
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Misbehaviour {
            $(
                #[doc = concat!("The peer ", $text, ".")]
                $variant,
            )*
        }

        impl Misbehaviour {
            /// The alert that the peer is sent.
            pub const fn alert(self) -> Alert {
                match self {
                    $(Self::$variant => Alert::$alert,)*
                }
            }

            /// Without `ALL`, the phrases that a paced client cannot need are not linked.
            pub(crate) fn phrase<const ALL: bool>(self) -> &'static str {
                match self {
                    $(Self::$variant if const { ALL || Self::$variant.concerns_pdk() } => $text,)*
                    _ => "broke the protocol",
                }
            }
        }
    };
}

impl fmt::Display for Misbehaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.phrase::<true>())
    }
}

impl Misbehaviour {
    /// Whether a client that has only PDK, and takes no retry, can meet this.
    const fn concerns_pdk(self) -> bool {
        use Misbehaviour::*;
        !matches!(
            self,
            MissingSignatureAlgorithms
                | MissingSupportedGroups
                | BinderCountMismatch
                | ChangedSecondHello
                | CompressionOffered
                | DuplicateKeyShare
                | EarlyRecordsAfterRetry
                | InvalidServerName
                | MisplacedEarlyAuth
                | MisplacedKeptCertificate
                | MissingPskModes
                | PskNotLast
                | WrongBinder
                | WrongKeyShareAfterRetry
                | ChangedCipherSuite
                | CookieTooLarge
                | InvalidCachedInfo
                | InvalidRetryGroup
                | ResumedWithoutKeyExchange
                | RetryWithoutChange
                | SecondRetry
                | TicketNotOffered
                | TicketWithStoredKey
                | CertificateRequestWithContext
                | CertificateWithContext
                | InvalidCertifiedKey
                | WrongCachedHash
                | WrongSignature
                | WrongSignatureScheme
        )
    }
}

misbehaviours! {
    // Records and alerts (RFC 8446, sections 5 and 6; RFC 8449).
    DataBeforeFinished = UNEXPECTED_MESSAGE, "sent data before Finished";
    EmptyAlertRecord = UNEXPECTED_MESSAGE, "sent an empty alert record";
    EmptyHandshakeRecord = UNEXPECTED_MESSAGE, "sent an empty handshake record";
    InterruptedMessage = UNEXPECTED_MESSAGE, "broke off a handshake message for another record";
    MissingContentType = UNEXPECTED_MESSAGE, "sent a record without a content type";
    ProtectedRecordWithoutKeys = UNEXPECTED_MESSAGE,
        "sent a protected record before there were keys";
    RecordAcrossKeyChange = UNEXPECTED_MESSAGE, "let a handshake record run past a key change";
    RecordOverOurLimit = RECORD_OVERFLOW, "passed our record size limit";
    RecordSizeLimitTooSmall = ILLEGAL_PARAMETER, "asked for records of less than 64 bytes";
    RecordTooLarge = RECORD_OVERFLOW, "sent a record of more than 16,384 bytes";
    TooManyEmptyRecords = UNEXPECTED_MESSAGE, "sent too many records without data";
    UnexpectedRecordType = UNEXPECTED_MESSAGE, "sent a record of a type that has no place here";
    UnknownAlertLevel = ILLEGAL_PARAMETER, "sent an alert of an unknown level";
    UnknownKeyUpdateRequest = ILLEGAL_PARAMETER, "sent a KeyUpdate with an unknown request";
    UnprotectedHandshakeRecord = UNEXPECTED_MESSAGE, "sent a handshake record without protection";

    // Extensions (RFC 8446, section 4.2).
    DuplicateExtension = ILLEGAL_PARAMETER, "sent an extension twice";
    MisplacedExtension = ILLEGAL_PARAMETER,
        "sent an extension in a message where it does not belong";
    MissingKeyShare = MISSING_EXTENSION, "sent no key_share";
    MissingSignatureAlgorithms = MISSING_EXTENSION, "sent no signature_algorithms";
    MissingSupportedGroups = MISSING_EXTENSION, "sent no supported_groups";
    TooManyExtensions = ILLEGAL_PARAMETER, "sent more than 256 extensions";
    UnsolicitedExtension = UNSUPPORTED_EXTENSION, "answered an extension that we did not send";
    InvalidKeyShare = ILLEGAL_PARAMETER, "sent a key share that is not valid";
    WrongKeyShareLength = ILLEGAL_PARAMETER, "sent a key share of the wrong length";

    // A ClientHello.
    BinderCountMismatch = ILLEGAL_PARAMETER, "did not send one binder for each ticket";
    ChangedSecondHello = ILLEGAL_PARAMETER, "changed its ClientHello in more than was asked";
    CompressionOffered = ILLEGAL_PARAMETER, "offered compression";
    DuplicateKeyShare = ILLEGAL_PARAMETER, "sent two key shares for one group";
    EarlyRecordsAfterRetry = ILLEGAL_PARAMETER, "offered early records in its second ClientHello";
    InvalidServerName = ILLEGAL_PARAMETER, "asked for a server name that is not a host name";
    MisplacedEarlyAuth = ILLEGAL_PARAMETER,
        "sent early_auth without stored_auth_key, or with a ticket";
    MisplacedKeptCertificate = ILLEGAL_PARAMETER, "named a kept certificate without early_auth";
    MissingPskModes = MISSING_EXTENSION, "sent pre_shared_key without psk_key_exchange_modes";
    PskNotLast = ILLEGAL_PARAMETER, "did not send pre_shared_key as the last extension";
    WrongBinder = DECRYPT_ERROR, "sent a ticket without knowing its secret";
    WrongKeyShareAfterRetry = ILLEGAL_PARAMETER, "did not send the one key share that we asked for";

    // A ServerHello, a HelloRetryRequest or EncryptedExtensions.
    AlpnNotOffered = ILLEGAL_PARAMETER, "chose an application protocol that we did not offer";
    ChangedCipherSuite = ILLEGAL_PARAMETER, "changed its cipher suite after HelloRetryRequest";
    CipherSuiteNotOffered = ILLEGAL_PARAMETER, "chose a cipher suite that we did not offer";
    CompressionChosen = ILLEGAL_PARAMETER, "chose compression";
    CookieTooLarge = ILLEGAL_PARAMETER, "sent a cookie of more than 16,384 bytes";
    GroupWithoutShare = ILLEGAL_PARAMETER, "chose a group for which we sent no share";
    InvalidCachedInfo = ILLEGAL_PARAMETER,
        "answered cached_info with something that it cannot omit";
    InvalidRetryGroup = ILLEGAL_PARAMETER, "asked for a share that we sent or did not offer";
    ResumedWithoutKeyExchange = ILLEGAL_PARAMETER, "resumed without a key exchange";
    RetryNotSupported = HANDSHAKE_FAILURE,
        "asked for a second ClientHello, which this client does not send";
    RetryWithoutChange = ILLEGAL_PARAMETER, "asked for a retry with no change";
    SecondRetry = UNEXPECTED_MESSAGE, "sent a second HelloRetryRequest";
    TicketNotOffered = ILLEGAL_PARAMETER, "chose a ticket that we did not offer";
    TicketWithStoredKey = ILLEGAL_PARAMETER, "accepted a ticket and a stored key";
    UnreadableEarlyCertificate = ILLEGAL_PARAMETER,
        "accepted an early Certificate that it could not have read";
    VersionDowngrade = ILLEGAL_PARAMETER,
        "has TLS 1.3 but chose an older version, which is a downgrade";
    VersionNotOffered = ILLEGAL_PARAMETER, "chose a version that we did not offer";
    WrongLegacyVersion = PROTOCOL_VERSION, "chose a version that we did not offer";
    WrongSessionId = ILLEGAL_PARAMETER, "did not echo our session id";

    // Authentication.
    CertificateRequestWithContext = ILLEGAL_PARAMETER, "sent a CertificateRequest with a context";
    CertificateWithContext = ILLEGAL_PARAMETER, "sent a Certificate with a request context";
    EncapsulationWithContext = ILLEGAL_PARAMETER, "sent a KEMEncapsulation with a request context";
    InvalidCertifiedKey = ILLEGAL_PARAMETER, "certified a key that is not valid";
    InvalidEncapsulation = ILLEGAL_PARAMETER, "sent an encapsulation that is not valid";
    WrongCachedHash = ILLEGAL_PARAMETER, "sent the hash of a chain that we do not hold";
    WrongEncapsulationLength = ILLEGAL_PARAMETER, "sent an encapsulation of the wrong length";
    WrongFinished = DECRYPT_ERROR, "sent a wrong Finished";
    WrongSignature = DECRYPT_ERROR, "sent a signature that is not by its certificate's key";
    WrongSignatureScheme = ILLEGAL_PARAMETER, "signed with a scheme that does not fit its key";
}
