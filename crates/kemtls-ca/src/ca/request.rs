//! What a certificate is to say: its names, its key's algorithm and its terms.

use std::time::Duration;

use kemtls_pki::{Error, ErrorKind, Usage};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::time::DAY;

/// What the CA decides about a certificate, whoever made its key.
#[derive(Clone, Debug)]
pub struct Terms {
    pub(super) usage: Usage,
    pub(super) lifetime: Duration,
    pub(super) crl_url: Option<String>,
}

impl Terms {
    /// Sets the side that it is for.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }

    /// Sets its lifetime, which ends at [`Ca::not_after`](crate::Ca::not_after) at the latest.
    pub fn days(self, days: u32) -> Self {
        self.lifetime(Duration::from_secs(u64::from(days) * DAY))
    }

    /// As [`Terms::days`], in whole seconds.
    pub fn lifetime(mut self, lifetime: Duration) -> Self {
        self.lifetime = lifetime;
        self
    }

    /// Names the place where the CA's CRL is published.
    pub fn crl_url(mut self, url: &str) -> Self {
        self.crl_url = Some(url.into());
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let is_url =
            |url: &String| url.contains("://") && url.bytes().all(|c| c.is_ascii_graphic());
        let problem = match self {
            _ if self.lifetime.as_secs() == 0 => {
                "a certificate must last a day at least, or a second if its lifetime is given as a time"
            }
            _ if !self.crl_url.iter().all(is_url) => {
                "a CRL's address must be an ASCII URL, such as http://ca.example.com/crl"
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::InvalidRequest(problem).into())
    }
}

/// A server's certificate for [`Request::DEFAULT_DAYS`].
impl Default for Terms {
    fn default() -> Self {
        Self { usage: Usage::default(), lifetime: Duration::ZERO, crl_url: None }
            .days(Request::DEFAULT_DAYS)
    }
}

/// What a [`Ca`](crate::Ca) is to make a key and a certificate for.
#[derive(Clone, Debug)]
pub struct Request {
    pub(super) names: Vec<String>,
    pub(super) algorithm: KeyAlgorithm,
    pub(super) terms: Terms,
}

impl Request {
    /// The lifetime of a certificate, unless [`Request::days`] sets another.
    pub const DEFAULT_DAYS: u32 = 90;

    /// A server's certificate for these DNS names, wildcards, IP addresses and URIs.
    pub fn new(names: &[&str], algorithm: KeyAlgorithm) -> Self {
        let names = names.iter().map(|&name| name.into()).collect();
        Self { names, algorithm, terms: Terms::default() }
    }

    /// As [`Terms::usage`].
    pub fn usage(self, usage: Usage) -> Self {
        Self { terms: self.terms.usage(usage), ..self }
    }

    /// As [`Terms::days`].
    pub fn days(self, days: u32) -> Self {
        Self { terms: self.terms.days(days), ..self }
    }

    /// Sets all of its terms.
    pub fn terms(self, terms: Terms) -> Self {
        Self { terms, ..self }
    }
}
