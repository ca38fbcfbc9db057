//! The values of options, as people write them. A flag and the key of the same name in a
//! configuration file are both read by the `FromStr` of the option's type.

use std::{fmt, path::Path, str::FromStr, time::Duration};

use kemtls::{ALGORITHMS, algorithms::Group};
use kemtls_proxy::plan::Endpoint;
use kemtls_util::duration::{format_duration, parse_duration};

use crate::failure::Failure;

/// A length of time above zero, such as `500ms` or `1h30m`. A bare number is seconds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Time(pub(crate) Duration);

/// A length of time that may be zero.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Delay(pub(crate) Duration);

/// A number of bytes, such as `65536`, `64K` or `16MiB`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Size(pub(crate) u64);

/// A limit on the bytes of a handshake message.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MessageSize(pub(crate) usize);

/// A whole number above zero.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Count(pub(crate) usize);

/// A key exchange group, by any of its names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct GroupName(pub(crate) &'static Group);

/// An application protocol (ALPN).
#[derive(Clone, PartialEq)]
pub(crate) struct ProtocolName(pub(crate) String);

/// Addresses to connect to, with commas between them.
#[derive(Clone, PartialEq)]
pub(crate) struct Targets(Vec<Endpoint>);

/// A flag's help, for a default that applies later than clap's own would.
pub(crate) fn with_default(help: &str, default: impl fmt::Display) -> String {
    format!("{help} [default: {default}]")
}

impl FromStr for Delay {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_duration(text, Duration::from_secs(1)).map(Self)
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse()? {
            Delay(Duration::ZERO) => Err("expected a time above zero, such as 500ms or 10s"),
            Delay(time) => Ok(Self(time)),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_duration(self.0))
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        time.0
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let unit = match text.strip_prefix(digits).unwrap_or_default().to_lowercase().as_str() {
            "" | "b" => 1,
            "k" | "kib" => 1 << 10,
            "m" | "mib" => 1 << 20,
            "g" | "gib" => 1 << 30,
            _ => return Err("the unit must be KiB, MiB or GiB"),
        };
        let bytes = digits.trim().parse().ok().and_then(|number: u64| number.checked_mul(unit));
        bytes.map(Self).ok_or("expected a size such as 65536 or 16MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.into_iter().find(|(bits, _)| self.0.trailing_zeros() >= *bits) {
            Some((bits, unit)) => write!(f, "{}{unit}", self.0 >> bits),
            None => self.0.fmt(f),
        }
    }
}

impl FromStr for MessageSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse()? {
            Size(..64) => Err("no hello or certificate fits in fewer than 64 bytes"),
            Size(bytes) => Ok(Self(bytes.try_into().unwrap_or(usize::MAX))),
        }
    }
}

impl fmt::Display for MessageSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Size(self.0 as u64).fmt(f)
    }
}

impl FromStr for Count {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = text.parse().ok().filter(|count| *count > 0);
        count.map(Self).ok_or("expected a whole number above zero")
    }
}

impl FromStr for GroupName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        ALGORITHMS.group(name).map(Self).map_err(|unknown| Failure::from(unknown).to_string())
    }
}

impl FromStr for ProtocolName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let name = name.trim();
        let fits = (1..=255).contains(&name.len());
        fits.then(|| Self(name.into())).ok_or("an application protocol's name has 1 to 255 bytes")
    }
}

impl Targets {
    /// All the addresses of an option that was given several times.
    pub(crate) fn join(lists: Vec<Self>) -> Vec<Endpoint> {
        lists.into_iter().flat_map(|Self(list)| list).collect()
    }
}

impl FromStr for Targets {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut list = Vec::new();
        for item in text.split(',') {
            match (item.trim().parse(), list.last_mut()) {
                (Ok(endpoint), _) => list.push(endpoint),
                // The comma belongs to the path.
                (Err(_), Some(Endpoint::Unix(path))) => {
                    *path = Path::new(&format!("{},{item}", path.display())).into();
                }
                (Err(problem), _) => return Err(problem),
            }
        }
        Ok(Self(list))
    }
}
