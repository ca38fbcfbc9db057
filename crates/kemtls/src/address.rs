//! The address of a server, as people write it.

use std::{fmt, io, str::FromStr};

use crate::{ConfigError, Error, ServerName, error::during};

/// A server's `HOST:PORT`. An IPv6 address stands in brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    host: ServerName,
    port: u16,
}

impl Address {
    /// The host, which is also the name that its certificate must have.
    pub fn host(&self) -> &ServerName {
        &self.host
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Says where a connection could not be made, which the system's error does not.
    pub(crate) fn unreachable(&self, cause: io::Error) -> io::Error {
        during(format!("cannot connect to {self}"), cause)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts =
            text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.starts_with('['));
        let Some((host, Ok(port))) = parts.map(|(host, port)| (host, port.parse())) else {
            return Err(ConfigError::InvalidAddress(text.into()).into());
        };
        Ok(Self { host: ServerName::parse(host)?, port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_str() {
            host if host.contains(':') => write!(f, "[{host}]:{}", self.port),
            host => write!(f, "{host}:{}", self.port),
        }
    }
}
