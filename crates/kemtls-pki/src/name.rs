//! Host names, IP addresses, URIs and wildcards, from the forms that people type to the canonical one.

use std::{fmt, net::IpAddr, str::FromStr, sync::Arc};

use kemtls_x509::{
    name::{covers, dns_name, is_valid_in_certificate, wildcard_domain},
    uri,
};

use crate::{Error, ErrorKind};

const HOST_ALONE: &str = "give the host alone, without scheme, port or path";

/// The DNS name, IP address or URI that a server's certificate must hold.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ServerName(Arc<Inner>);

#[derive(PartialEq, Eq, Hash)]
struct Inner {
    text: String,
    kind: Kind,
}

#[derive(PartialEq, Eq, Hash)]
enum Kind {
    Host(rustls_pki_types::ServerName<'static>),
    /// With the host that is dialled, if that is known.
    Uri(Option<ServerName>),
}

impl ServerName {
    /// Reads a DNS name (in any case, with or without a final dot, international or not), an
    /// IP address (with or without brackets), or a URI such as `spiffe://example.org/app`.
    pub fn parse(name: &str) -> Result<Self, Error> {
        Self::read(name.trim()).map_err(|problem| invalid(name, problem))
    }

    /// The canonical form: lower-case ASCII without a final dot, or an address without brackets.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The name for SNI. An address has none, and a URI only after [`ServerName::at_host`].
    pub fn dns_name(&self) -> Option<&str> {
        match &self.0.kind {
            Kind::Host(rustls_pki_types::ServerName::DnsName(_)) => Some(self.as_str()),
            Kind::Host(_) => None,
            Kind::Uri(host) => host.as_ref()?.dns_name(),
        }
    }

    /// Whether it is a URI.
    pub fn is_uri(&self) -> bool {
        matches!(self.0.kind, Kind::Uri(_))
    }

    /// Lets a URI send the name of the host that is dialled (SNI), by which a server may choose its
    /// route. The certificate must still hold the URI. Any other name stays as it is.
    #[must_use]
    pub fn at_host(&self, host: &Self) -> Self {
        match self.is_uri() {
            true => Self::new(self.as_str(), Kind::Uri(Some(host.clone()))),
            false => self.clone(),
        }
    }

    /// `None` for a URI, which webpki cannot compare.
    pub(crate) fn for_webpki(&self) -> Option<&rustls_pki_types::ServerName<'static>> {
        match &self.0.kind {
            Kind::Host(host) => Some(host),
            Kind::Uri(_) => None,
        }
    }

    fn new(text: impl Into<String>, kind: Kind) -> Self {
        Self(Arc::new(Inner { text: text.into(), kind }))
    }

    fn read(name: &str) -> Result<Self, &'static str> {
        if !uri::is_uri(name) {
            return Self::read_host(name);
        }
        let text = uri::canonical(name)?;
        let is_web = text.starts_with("https:") || text.starts_with("http:");
        match uri::path(&text) {
            // Whoever pastes a site's address means its host.
            Some("" | "/") if is_web => Err(HOST_ALONE),
            _ if text.contains('*') => Err("only an access rule can end in /*"),
            _ => Ok(Self::new(text, Kind::Uri(None))),
        }
    }

    fn read_host(name: &str) -> Result<Self, &'static str> {
        let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Ok(address) = bare.unwrap_or(name).parse::<IpAddr>() {
            return Ok(Self::new(address.to_string(), Kind::Host(address.into())));
        }
        // Punycode takes quadratic time. No name of 253 characters needs more bytes than this.
        if name.len() > 4 * 256 {
            return Err("it is longer than a DNS name can be");
        }
        let hint = match name {
            "" => "it is empty",
            _ if name.contains([':', '/']) => HOST_ALONE,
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
        Ok(Self::new(text, Kind::Host(parsed)))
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

/// A host's name as a certificate would hold it: a DNS name, a wildcard or an IP address.
pub fn canonical_name(name: &str) -> Result<String, Error> {
    let pattern = NamePattern::of_hosts(name)?;
    if pattern.is_wildcard && !is_valid_in_certificate(&pattern.text) {
        return Err(invalid(name, "a wildcard needs two DNS labels after it, as *.example.com"));
    }
    Ok(pattern.text)
}

/// A DNS name or an address, or a wildcard such as `*.example.com`, which stands for exactly one
/// more label. It may also be a URI, and one that ends in `/*` stands for all below it, at any
/// depth. Routes and access rules are written with these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamePattern {
    text: String,
    name: ServerName,
    is_wildcard: bool,
}

impl NamePattern {
    /// Reads what [`ServerName::parse`] does, or `*.` before a DNS name, or `/*` after a URI.
    pub fn parse(pattern: &str) -> Result<Self, Error> {
        let text = pattern.trim();
        if !uri::is_uri(text) {
            return Self::of_hosts(pattern);
        }
        let name = match text.strip_suffix('*').filter(|prefix| prefix.ends_with('/')) {
            Some(prefix) if !prefix.contains('*') => {
                uri::canonical(prefix).map(|prefix| ServerName::new(prefix, Kind::Uri(None)))
            }
            _ if text.contains('*') => Err("a wildcard can stand only at its end, as /*"),
            _ => ServerName::read(text),
        };
        let name = name.map_err(|problem| invalid(pattern, problem))?;
        let is_wildcard = text.ends_with('*');
        Ok(Self {
            text: format!("{name}{}", if is_wildcard { "*" } else { "" }),
            name,
            is_wildcard,
        })
    }

    fn of_hosts(pattern: &str) -> Result<Self, Error> {
        let domain = pattern.trim().strip_prefix("*.");
        let name = ServerName::read_host(domain.unwrap_or(pattern.trim()));
        let name = name.map_err(|problem| invalid(pattern, problem))?;
        let text = match domain {
            Some(_) if name.dns_name().is_none() => {
                return Err(invalid(pattern, "an address takes no wildcard"));
            }
            Some(_) => format!("*.{name}"),
            None => name.to_string(),
        };
        Ok(Self { text, name, is_wildcard: domain.is_some() })
    }

    /// Whether it covers a name from a hello or a certificate. A wildcard in `name` is only text,
    /// so a certificate for `*.example.com` does not pass for `admin.example.com`.
    pub fn matches(&self, name: &str) -> bool {
        match self.is_wildcard && self.name.is_uri() {
            true => uri::is_below(name, self.name.as_str()),
            false => covers(&self.text, name),
        }
    }

    /// The name itself, or a wildcard without its `*.` or its final `*`.
    pub fn name(&self) -> &ServerName {
        &self.name
    }

    /// Whether it starts with `*.` or ends in `/*`.
    pub fn is_wildcard(&self) -> bool {
        self.is_wildcard
    }

    /// The [`NamePattern::name`] of the one wildcard that would match `name`, by which a map of
    /// many wildcards can be searched.
    pub fn wildcard_domain(name: &str) -> Option<&str> {
        wildcard_domain(name)
    }

    /// The text of the one wildcard that would match `name`.
    pub fn wildcard_for(name: &str) -> Option<String> {
        wildcard_domain(name).map(|domain| format!("*.{domain}"))
    }
}

impl FromStr for NamePattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self, Error> {
        Self::parse(pattern)
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

fn invalid(name: &str, problem: &'static str) -> Error {
    ErrorKind::InvalidName { name: name.into(), problem }.into()
}
