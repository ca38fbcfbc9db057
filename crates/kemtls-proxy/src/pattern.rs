//! The names in routes and in access rules.

use std::{fmt, str::FromStr};

use kemtls::ServerName;

/// A name in a route or an access rule: exact, or `*.suffix` for one more label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    name: ServerName,
    is_wildcard: bool,
}

impl Pattern {
    /// Reads a pattern for the server name in a ClientHello, which is never an address.
    pub fn for_hellos(text: &str) -> Result<Self, String> {
        let pattern: Self = text.parse()?;
        let problem = "clients send no name (SNI) for an address; a route without names takes them";
        if pattern.name.dns_name().is_some() { Ok(pattern) } else { Err(problem.into()) }
    }

    /// `name` is canonical, as hellos and certificates give it. A wildcard in it is only text, so
    /// a certificate for `*.example.com` does not pass for `admin.example.com`.
    pub(crate) fn matches(&self, name: &str) -> bool {
        if !self.is_wildcard {
            return name == self.name.as_str();
        }
        name.split_once('.').is_some_and(|(_, rest)| rest == self.name.as_str())
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let suffix = text.trim().strip_prefix("*.");
        let name = ServerName::parse(suffix.unwrap_or(text)).map_err(|error| error.to_string())?;
        if suffix.is_some() && name.dns_name().is_none() {
            return Err("an address takes no wildcard".into());
        }
        Ok(Self { name, is_wildcard: suffix.is_some() })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label_and_only_in_the_rule() {
        for (pattern, name, matches) in [
            ("DB.Example.", "db.example", true),
            ("bücher.example", "xn--bcher-kva.example", true),
            ("[0::1]", "::1", true),
            ("*.example.com", "a.example.com", true),
            ("*.example.com", "*.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "a.b.example.com", false),
            ("*.example.com", "a.badexample.com", false),
            ("admin.example.com", "*.example.com", false),
        ] {
            assert_eq!(pattern.parse::<Pattern>().unwrap().matches(name), matches, "{name}");
        }
        for refused in ["*", "a.*.com", "*.10.0.0.1", ""] {
            assert!(refused.parse::<Pattern>().is_err(), "{refused}");
        }
    }
}
