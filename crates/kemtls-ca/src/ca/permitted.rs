//! The names that an issuer may certify: setting its name constraints, and obeying them.

use std::net::IpAddr;

use kemtls_der::{self as asn1, Reader};
use kemtls_pki::{Error, ErrorKind, NamePattern};
use kemtls_util::text::shorten;
use kemtls_x509::{
    certificate::Certificate,
    constraints::NameConstraints,
    name::{self, DNS_NAME, IP_ADDRESS, URI},
    text, uri,
};

use super::Ca;
use crate::{csr::refusal, subject};

/// No host has this name (RFC 6761), so permitting it alone permits nothing.
const NO_HOST: &str = "invalid";

/// The names that a new issuer may certify. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Permitted(pub(super) Vec<u8>);

impl Permitted {
    /// Only these, each of which is one of the following. An empty list permits all names.
    ///
    /// - `example.com`: that name, the names below it, and URIs at any of them.
    /// - `*.example.com` or `.example.com`: the same without the name itself.
    /// - `10.0.0.0/8`, or one address.
    /// - `spiffe://example.org`: URIs at that host, whatever their scheme.
    pub fn only(names: &[&str]) -> Result<Self, Error> {
        if names.is_empty() {
            return Ok(Self::default());
        }
        let mut permitted = Vec::new();
        for base in
            names.iter().map(|name| bases(name.trim())).collect::<Result<Vec<_>, _>>()?.concat()
        {
            if !permitted.contains(&base) {
                permitted.push(base);
            }
        }
        // A kind of name that the constraints do not mention would be free.
        let [has_dns, has_uri, has_address] = [DNS_NAME, URI, IP_ADDRESS]
            .map(|tag| permitted.iter().any(|base| base.first() == Some(&tag)));
        permitted.extend((!has_dns).then(|| base(DNS_NAME, NO_HOST)));
        permitted.extend((!has_uri).then(|| base(URI, NO_HOST)));
        let all_addresses = [8, 32].map(|len| base(IP_ADDRESS, vec![0; len]));
        Ok(Self(NameConstraints::encode(
            &permitted,
            if has_address { &[] } else { &all_addresses },
        )))
    }
}

impl Ca {
    /// Fails if the name constraints of the issuer, or of a CA above it, forbid one of these names.
    pub fn check_names(&self, names: &[&str]) -> Result<(), Error> {
        check(&self.current().issuers.path()?, &subject::canonical_names(names)?)
    }
}

/// `names` are in canonical form.
pub(super) fn check(path: &[Certificate<'_>], names: &[String]) -> Result<(), Error> {
    for ca in path {
        let Some(constraints) = ca.extensions.name_constraints.map(NameConstraints) else {
            continue;
        };
        let is_allowed =
            |one: &str| Reader::new(&name::encode(one)).all(|it| constraints.allow(it));
        if let Some(forbidden) = names.iter().find(|one| !is_allowed(one)) {
            return Err(refusal(format_args!(
                "the name constraints of \"{}\" do not permit {forbidden}\n  they are: {}",
                shorten(text::distinguished_name(ca.subject)),
                constraints.describe().join(", ")
            )));
        }
    }
    Ok(())
}

/// The GeneralNames of the subtrees that one name stands for.
fn bases(typed: &str) -> Result<Vec<Vec<u8>>, Error> {
    let invalid = |problem| Error::from(ErrorKind::InvalidName { name: typed.into(), problem });
    if uri::is_uri(typed) {
        let text = uri::canonical(typed).map_err(invalid)?;
        let host = uri::host(&text).filter(|host| name::dns_name(host).is_some());
        let host = host.filter(|_| matches!(uri::path(&text), Some("" | "/" | "/*")));
        let problem = "a constraint can only name a URI's host, as in spiffe://example.org";
        return Ok(vec![base(URI, host.ok_or_else(|| invalid(problem))?)]);
    }
    let (address, bits) = typed.split_once('/').map_or((typed, None), |(a, b)| (a, Some(b)));
    if let Ok(address) = address.trim_matches(['[', ']']).parse() {
        let problem = "a network is written with its first address, as 10.0.0.0/8";
        return Ok(vec![base(IP_ADDRESS, network(address, bits).ok_or_else(|| invalid(problem))?)]);
    }
    let pattern = match typed.starts_with('.') {
        true => NamePattern::parse(&format!("*{typed}"))?,
        false => NamePattern::parse(typed)?,
    };
    let (domain, below) = (pattern.name().as_str(), format!(".{}", pattern.name()));
    Ok(match pattern.is_wildcard() {
        true => vec![base(DNS_NAME, &below), base(URI, &below)],
        false => vec![base(DNS_NAME, domain), base(URI, domain), base(URI, &below)],
    })
}

/// The address and then its mask.
fn network(address: IpAddr, bits: Option<&str>) -> Option<Vec<u8>> {
    let bytes = match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    let all = 8 * bytes.len();
    let bits = bits.map_or(Some(all), |bits| bits.parse().ok().filter(|&bits| bits <= all))?;
    let byte = |at: usize| (0xff00_u16 >> bits.saturating_sub(8 * at).min(8)) as u8;
    let mask: Vec<_> = (0..bytes.len()).map(byte).collect();
    let is_first = bytes.iter().zip(&mask).all(|(byte, mask)| byte & !mask == 0);
    is_first.then(|| [bytes, mask].concat())
}

fn base(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    asn1::encode(tag, &[content.as_ref()])
}
