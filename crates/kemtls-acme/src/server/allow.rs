//! The lists of what an operator allows.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;
use kemtls::ServerName;

use crate::{Error, names};

/// A range of addresses, as `10.0.0.0/8`, or one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network(pub(super) IpNet);

impl FromStr for Network {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let network = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let expected = "expected a network such as 10.0.0.0/8 or fd00::/8, or an address";
        Ok(Self(network.map_err(|_| Error::Settings(expected.into()))?.trunc()))
    }
}

/// Names that may be ordered.
///
/// | Pattern | Allows |
/// | --- | --- |
/// | `example.com` | that name alone |
/// | `*.example.com` | every name and wildcard below it, at any depth |
/// | `*` | every DNS name |
/// | `10.0.0.0/8`, `10.0.0.1` | those addresses |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamePattern(Pattern);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Name(String),
    /// Every name that ends in this text, which begins with a dot.
    Suffix(String),
    Addresses(IpNet),
}

impl NamePattern {
    /// Whether it allows a name in canonical form.
    pub(super) fn allows(&self, name: &str) -> bool {
        match &self.0 {
            Pattern::Name(allowed) => name == allowed,
            Pattern::Suffix(suffix) => name.ends_with(suffix) && !names::is_address(name),
            Pattern::Addresses(range) => name.parse().is_ok_and(|one: IpAddr| range.contains(&one)),
        }
    }
}

impl FromStr for NamePattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let dns_name = |name| match ServerName::parse(name)?.dns_name() {
            Some(name) => Ok(name.to_owned()),
            None => Err(Error::Settings("addresses are written as 10.0.0.0/8 or fd00::1".into())),
        };
        Ok(Self(match (text.parse(), text.strip_prefix("*.")) {
            (Ok(Network(range)), _) => Pattern::Addresses(range),
            _ if text == "*" => Pattern::Suffix(String::new()),
            _ if text.starts_with('.') => {
                return Err(Error::Settings(format!(
                    "for the names below a domain, write *{}",
                    crate::text::printable(text)
                )));
            }
            (_, Some(domain)) => Pattern::Suffix(format!(".{}", dns_name(domain)?)),
            (_, None) => Pattern::Name(dns_name(text)?),
        }))
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Pattern::Name(name) => name.fmt(f),
            Pattern::Suffix(suffix) => write!(f, "*{suffix}"),
            Pattern::Addresses(range) => range.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_whole_labels_and_its_own_kind_of_name() {
        let names =
            ["a.test", "b.a.test", "c.b.a.test", "*.a.test", "ba.test", "a.test.x", "10.0.0.1"];
        for (pattern, expected) in [
            ("A.Test.", &names[..1]),
            ("*.a.test", &names[1..4]),
            ("*", &names[..6]),
            ("10.0.0.7/24", &names[6..]),
            ("10.0.0.2", &[]),
        ] {
            let pattern: NamePattern = pattern.parse().unwrap();
            assert_eq!(
                names.into_iter().filter(|name| pattern.allows(name)).collect::<Vec<_>>(),
                expected
            );
            assert_eq!(pattern.to_string().parse::<NamePattern>().unwrap(), pattern);
        }
        for wrong in ["", ".a.test", "*a.test", "a.*.test", "*.10.0.0.1", "10.0.0.0/33"] {
            assert!(wrong.parse::<NamePattern>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_wrong_pattern_is_quoted_without_its_control_characters() {
        let error = ".a\u{1b}b".parse::<NamePattern>().unwrap_err().to_string();
        assert!(error.ends_with(r"write *.a\u{1b}b"), "{error}");
    }
}
