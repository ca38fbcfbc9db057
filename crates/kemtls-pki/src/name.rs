//! Host names and IP addresses: as people type them, and as certificates list them.

use std::{collections::HashSet, fmt, net::IpAddr, str::FromStr, sync::Arc};

use rustls_pki_types::DnsName;

use crate::{
    Error, ErrorKind,
    asn1::{self, Element, Reader},
    certificate::oid,
};

pub(crate) const DNS_NAME: u8 = asn1::primitive(2);
pub(crate) const IP_ADDRESS: u8 = asn1::primitive(7);

/// RFC 5280's ub-common-name.
const MAX_COMMON_NAME_LEN: usize = 64;

/// The DNS name or IP address that a server's certificate must hold.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ServerName(Arc<Inner>);

#[derive(PartialEq, Eq, Hash)]
struct Inner {
    text: String,
    parsed: rustls_pki_types::ServerName<'static>,
}

impl ServerName {
    /// Reads a DNS name (in any case, with or without a final dot, international or not) or an
    /// IP address (with or without brackets).
    pub fn parse(name: &str) -> Result<Self, Error> {
        Self::read(name.trim()).map_err(|problem| invalid(name, problem))
    }

    /// The canonical form: lower-case ASCII without a final dot, or an address without brackets.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The name for SNI, which an address does not have.
    pub fn dns_name(&self) -> Option<&str> {
        matches!(self.0.parsed, rustls_pki_types::ServerName::DnsName(_)).then(|| self.as_str())
    }

    pub(crate) fn for_webpki(&self) -> &rustls_pki_types::ServerName<'static> {
        &self.0.parsed
    }

    fn read(name: &str) -> Result<Self, &'static str> {
        let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Ok(address) = bare.unwrap_or(name).parse::<IpAddr>() {
            return Ok(Self(Arc::new(Inner { text: address.to_string(), parsed: address.into() })));
        }
        // Punycode takes quadratic time. No name of 253 characters needs more bytes than this.
        if name.len() > 4 * 256 {
            return Err("it is longer than a DNS name can be");
        }
        let hint = match name {
            "" => "it is empty",
            _ if name.contains([':', '/']) => "give the host alone, without scheme, port or path",
            _ if name.contains([',', ' ']) => "give each name by itself",
            _ if name.contains('*') => "only a certificate can hold a wildcard, as *.example.com",
            _ => {
                "labels have 1 to 63 letters, digits, _ and inner hyphens, and the last is no number"
            }
        };
        let ascii = idna::domain_to_ascii_cow(name.as_bytes(), idna::AsciiDenyList::URL);
        let ascii = ascii.map_err(|_| hint)?;
        let text = ascii.strip_suffix('.').unwrap_or(&ascii);
        // URLs and resolvers take 10.0.0.0x1 for an address, as they do 10.0.0.1.
        let digits = text.rsplit('.').next().and_then(|last| last.strip_prefix("0x"));
        if digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit())) {
            return Err(hint);
        }
        let parsed = dns_name(text).ok_or(hint)?.to_owned().into();
        Ok(Self(Arc::new(Inner { text: text.into(), parsed })))
    }
}

impl FromStr for ServerName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::parse(name)
    }
}

impl fmt::Display for ServerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for ServerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ServerName({self})")
    }
}

/// A name as a certificate would hold it: what [`ServerName::parse`] reads, or a wildcard.
pub fn canonical_name(name: &str) -> Result<String, Error> {
    let Some(domain) = name.trim().strip_prefix("*.") else {
        return Ok(ServerName::parse(name)?.as_str().into());
    };
    let domain = ServerName::read(domain).map_err(|problem| invalid(name, problem))?;
    let wildcard = format!("*.{domain}");
    match is_valid_in_certificate(&wildcard) {
        true => Ok(wildcard),
        false => Err(invalid(name, "a wildcard needs two DNS labels after it, as *.example.com")),
    }
}

/// The canonical form of each name, once. There must be one at least.
pub(crate) fn canonical_names(names: &[impl AsRef<str>]) -> Result<Vec<String>, Error> {
    if names.is_empty() {
        return Err(ErrorKind::InvalidRequest("a certificate needs a name").into());
    }
    let (mut distinct, mut seen) = (Vec::new(), HashSet::new());
    for name in names {
        let name = canonical_name(name.as_ref())?;
        distinct.extend(seen.insert(name.clone()).then_some(name));
    }
    Ok(distinct)
}

/// The GeneralNames for canonical names.
pub(crate) fn encode(names: &[String]) -> Vec<u8> {
    let encoded = names.iter().flat_map(|name| match name.parse() {
        Ok(IpAddr::V4(address)) => asn1::encode(IP_ADDRESS, &[&address.octets()]),
        Ok(IpAddr::V6(address)) => asn1::encode(IP_ADDRESS, &[&address.octets()]),
        Err(_) => asn1::encode(DNS_NAME, &[name.as_bytes()]),
    });
    asn1::sequence(&[&encoded.collect::<Vec<_>>()])
}

/// The content of a Name whose common name is the first of `names` that fits; empty if none does.
/// An IP address never fits, since public CAs refuse a request that has one there.
pub(crate) fn subject_for(names: &[String]) -> Vec<u8> {
    let fits =
        |name: &&String| name.len() <= MAX_COMMON_NAME_LEN && name.parse::<IpAddr>().is_err();
    let Some(name) = names.iter().find(fits) else { return Vec::new() };
    let id = asn1::encode(asn1::OID, &[oid::COMMON_NAME]);
    let value = asn1::encode(asn1::UTF8_STRING, &[name.as_bytes()]);
    asn1::encode(asn1::SET, &[&asn1::sequence(&[&id, &value])])
}

/// The canonical DNS names and addresses in a subjectAltName.
pub(crate) fn list(alt_names: &[u8]) -> Vec<String> {
    Reader::new(alt_names).filter_map(decode).collect()
}

/// Access rules and logs rely on these. So a dNSName that is no valid DNS name is left out: it
/// could hold a line break, or pose as an address to get past the name constraints on those.
pub(crate) fn decode(name: Element<'_>) -> Option<String> {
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
pub(crate) fn covers(listed: &str, name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    match (listed.strip_prefix("*."), name.split_once('.')) {
        (Some(domain), Some((label, rest))) => {
            !label.is_empty() && rest.eq_ignore_ascii_case(domain)
        }
        _ => listed.eq_ignore_ascii_case(name),
    }
}

fn is_valid_in_certificate(name: &str) -> bool {
    match name.strip_prefix("*.") {
        Some(domain) => name.len() <= 253 && domain.contains('.') && dns_name(domain).is_some(),
        None => dns_name(name).is_some(),
    }
}

fn dns_name(name: &str) -> Option<DnsName<'_>> {
    DnsName::try_from(name).ok().filter(|_| !name.ends_with('.'))
}

fn invalid(name: &str, problem: &'static str) -> Error {
    ErrorKind::InvalidName { name: name.into(), problem }.into()
}
