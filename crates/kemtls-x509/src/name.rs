//! The DNS names, IP addresses and URIs that certificates list (RFC 5280, section 4.2.1.6).

use std::net::IpAddr;

use kemtls_der::{self as asn1, Element, Reader};
use rustls_pki_types::DnsName;

use crate::uri;

/// The tag of a dNSName.
pub const DNS_NAME: u8 = asn1::primitive(2);
/// The tag of a uniformResourceIdentifier.
pub const URI: u8 = asn1::primitive(6);
/// The tag of an iPAddress.
pub const IP_ADDRESS: u8 = asn1::primitive(7);

/// The canonical DNS names, addresses and URIs in a subjectAltName.
pub fn list(alt_names: &[u8]) -> Vec<String> {
    Reader::new(alt_names).filter_map(decode).collect()
}

/// The canonical form of one GeneralName, if it is a DNS name, an address or a URI.
///
/// Access rules and logs rely on these. So a dNSName that is no valid DNS name is left out: it
/// could hold a line break, or pose as an address to get past the name constraints on those.
pub fn decode(name: Element<'_>) -> Option<String> {
    match name.tag {
        DNS_NAME => {
            let name = str::from_utf8(name.content).ok()?;
            is_valid_in_certificate(name).then(|| name.to_ascii_lowercase())
        }
        IP_ADDRESS => Some(address(name.content)?.to_string()),
        URI => uri::canonical(str::from_utf8(name.content).ok()?).ok(),
        _ => None,
    }
}

/// The GeneralName for a canonical name.
pub fn encode(name: &str) -> Vec<u8> {
    match name.parse() {
        Ok(IpAddr::V4(address)) => asn1::encode(IP_ADDRESS, &[&address.octets()]),
        Ok(IpAddr::V6(address)) => asn1::encode(IP_ADDRESS, &[&address.octets()]),
        Err(_) => asn1::encode(if uri::is_uri(name) { URI } else { DNS_NAME }, &[name.as_bytes()]),
    }
}

/// The address with these 4 or 16 bytes.
pub fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// Whether a name from [`list`] covers `name`. A wildcard stands for exactly one label, and a URI
/// only for itself.
pub fn covers(listed: &str, name: &str) -> bool {
    if uri::is_uri(listed) || uri::is_uri(name) {
        return listed == name;
    }
    let name = name.strip_suffix('.').unwrap_or(name);
    match listed.strip_prefix("*.") {
        Some(domain) => wildcard_domain(name).is_some_and(|it| it.eq_ignore_ascii_case(domain)),
        None => listed.eq_ignore_ascii_case(name),
    }
}

/// What follows `*.` in the one wildcard that covers `name`: all but its first label.
pub fn wildcard_domain(name: &str) -> Option<&str> {
    let (label, domain) = name.split_once('.')?;
    (!label.is_empty() && !uri::is_uri(name)).then_some(domain)
}

/// Whether it is a DNS name, or a wildcard over two labels at least.
pub fn is_valid_in_certificate(name: &str) -> bool {
    match name.strip_prefix("*.") {
        Some(domain) => name.len() <= 253 && domain.contains('.') && dns_name(domain).is_some(),
        None => dns_name(name).is_some(),
    }
}

/// The name, if it is a valid one without a final dot.
pub fn dns_name(name: &str) -> Option<DnsName<'_>> {
    DnsName::try_from(name).ok().filter(|_| !name.ends_with('.'))
}
