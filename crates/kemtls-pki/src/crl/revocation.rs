//! One entry of a CRL, and its reason.

use std::{fmt, time::SystemTime};

use kemtls_util::time;
use kemtls_x509::text;

use crate::Error;

/// One entry of a CRL.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Revocation {
    /// The certificate's serial number, in hexadecimal.
    pub serial: String,
    /// When it was revoked, to the second.
    pub time: SystemTime,
    /// Why.
    pub reason: Reason,
}

impl Revocation {
    /// An entry for a hexadecimal serial, which may be in capitals and have colons.
    pub fn new(serial: &str, time: SystemTime, reason: Reason) -> Result<Self, Error> {
        let serial = text::serial(&text::serial_bytes(serial)?);
        Ok(Self { serial, time: time::system_time(time::seconds(time)), reason })
    }
}

/// Why a certificate was revoked (RFC 5280, section 5.3.1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// None is given, or none that is known here.
    #[default]
    Unspecified = 0,
    /// Its private key may be known to others.
    KeyCompromise = 1,
    /// It is a CA's, whose private key may be known to others.
    CaCompromise = 2,
    /// Its names are no longer right.
    AffiliationChanged = 3,
    /// Another has replaced it.
    Superseded = 4,
    /// What it was for has ended.
    CessationOfOperation = 5,
    /// It is suspended, which counts as revoked.
    CertificateHold = 6,
    /// Its holder has lost the right to it.
    PrivilegeWithdrawn = 9,
    /// It is an attribute authority's, whose private key may be known to others.
    AaCompromise = 10,
}

impl Reason {
    const NAMES: [(Self, &str); 9] = [
        (Self::Unspecified, "unspecified"),
        (Self::KeyCompromise, "keyCompromise"),
        (Self::CaCompromise, "cACompromise"),
        (Self::AffiliationChanged, "affiliationChanged"),
        (Self::Superseded, "superseded"),
        (Self::CessationOfOperation, "cessationOfOperation"),
        (Self::CertificateHold, "certificateHold"),
        (Self::PrivilegeWithdrawn, "privilegeWithdrawn"),
        (Self::AaCompromise, "aACompromise"),
    ];

    /// The reason with this number.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::NAMES.into_iter().map(|(reason, _)| reason).find(|reason| reason.code() == code)
    }

    /// Its number in CRLs and in ACME.
    pub fn code(self) -> u8 {
        self as u8
    }

    /// Whether it is a reason to revoke a leaf for good: neither a suspension, nor one that is
    /// about an authority's key.
    pub fn fits_a_leaf(self) -> bool {
        !matches!(self, Self::CaCompromise | Self::CertificateHold | Self::AaCompromise)
    }

    /// The reason with this name in RFC 5280, as `Display` writes it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find(|(_, known)| *known == name).map(|(reason, _)| reason)
    }
}

/// RFC 5280's name.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES.iter().find(|(reason, _)| reason == self).map_or("", |(_, name)| name))
    }
}
