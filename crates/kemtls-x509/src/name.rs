//! The DNS names and IP addresses that certificates list (RFC 5280, section 4.2.1.6).

use std::net::IpAddr;

use kemtls_der::{self as asn1, Element, Reader};
use rustls_pki_types::DnsName;

/// The tag of a dNSName.
pub const DNS_NAME: u8 = asn1::primitive(2);
/// The tag of an iPAddress.
pub const IP_ADDRESS: u8 = asn1::primitive(7);

/// The canonical DNS names and addresses in a subjectAltName.
pub fn list(alt_names: &[u8]) -> Vec<String> {
    Reader::new(alt_names).filter_map(decode).collect()
}

/// The canonical form of one GeneralName, if it is a DNS name or an address.
///
/// Access rules and logs rely on these. So a dNSName that is no valid DNS name is left out: it
/// could hold a line break, or pose as an address to get past the name constraints on those.
pub fn decode(name: Element<'_>) -> Option<String> {
    match name.tag {
        DNS_NAME => {
            let name = str::from_utf8(name.content).ok()?;
            is_valid_in_certificate(name).then(|| name.to_ascii_lowercase())
        }
        IP_ADDRESS => {
            let v4 = <[u8; 4]>::try_from(name.content).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(name.content).map(IpAddr::from));
            Some(address.ok()?.to_string())
        }
        _ => None,
    }
}

/// Whether a name from [`list`] covers `name`. A wildcard stands for exactly one label.
pub fn covers(listed: &str, name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    match listed.strip_prefix("*.") {
        Some(domain) => wildcard_domain(name).is_some_and(|it| it.eq_ignore_ascii_case(domain)),
        None => listed.eq_ignore_ascii_case(name),
    }
}

/// What follows `*.` in the one wildcard that covers `name`: all but its first label.
pub fn wildcard_domain(name: &str) -> Option<&str> {
    name.split_once('.').filter(|(label, _)| !label.is_empty()).map(|(_, domain)| domain)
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
