//! Names, and ACME's identifiers for them (RFC 8555 and, for addresses, RFC 8738).

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub(crate) struct Identifier {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) value: String,
}

impl Identifier {
    /// The identifier of a name that is in canonical form.
    pub(crate) fn new(name: &str) -> Self {
        Self { kind: if is_address(name) { "ip" } else { "dns" }.into(), value: name.into() }
    }
}

pub(crate) fn is_address(name: &str) -> bool {
    name.parse::<IpAddr>().is_ok()
}

pub(crate) fn without_wildcard(name: &str) -> &str {
    name.strip_prefix("*.").unwrap_or(name)
}

/// Whether a `mailto:` URL of this is one address, and nothing more (RFC 8555, section 7.3).
pub(crate) fn is_mailbox(address: &str) -> bool {
    const MAX_LEN: usize = 320;
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && !b",?<>".contains(&byte));
    let has_parts = address.split_once('@').is_some_and(|(user, domain)| {
        !user.is_empty() && kemtls::ServerName::parse(domain).is_ok()
    });
    is_plain && has_parts && address.len() <= MAX_LEN
}

/// What names a certificate to `renewalInfo` and in `replaces` (RFC 9773, section 4.1).
pub(crate) fn certificate_id(certificate: &kemtls_pki::CertificateSummary) -> Option<String> {
    let mut serial = kemtls_util::text::from_hex(&certificate.serial)?;
    if serial.first()? & 0x80 != 0 {
        serial.insert(0, 0);
    }
    let key_id = certificate.authority_key_id.as_ref()?;
    Some(format!("{}.{}", crate::text::encode(key_id), crate::text::encode(serial)))
}
