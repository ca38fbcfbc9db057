use kemtls_traits::KeyAlgorithm;

use crate::{Error, ErrorKind, name};

/// The side of a connection that a certificate is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// A server.
    #[default]
    Server,
    /// A client.
    Client,
    /// Either.
    Both,
}

/// What a [`Ca`](crate::Ca) is to make a key and a certificate for.
#[derive(Clone, Debug)]
pub struct Request {
    names: Vec<String>,
    pub(super) algorithm: KeyAlgorithm,
    pub(super) usage: Usage,
    pub(super) days: u32,
}

impl Request {
    /// The lifetime of a certificate, unless [`Request::days`] sets another.
    pub const DEFAULT_DAYS: u32 = 90;

    /// A server's certificate for these DNS names, wildcards and IP addresses.
    pub fn new(names: &[&str], algorithm: KeyAlgorithm) -> Self {
        let names = names.iter().map(|&name| name.into()).collect();
        Self { names, algorithm, usage: Usage::default(), days: Self::DEFAULT_DAYS }
    }

    /// Sets the side that it is for.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }

    /// Sets its lifetime, which ends at [`Ca::not_after`](crate::Ca::not_after) at the latest.
    pub fn days(mut self, days: u32) -> Self {
        self.days = days;
        self
    }

    /// Checks the request, and gives its names in canonical form, each once.
    pub(super) fn checked_names(&self) -> Result<Vec<String>, Error> {
        if self.days == 0 {
            return Err(ErrorKind::InvalidRequest("a certificate must last a day at least").into());
        }
        if self.names.is_empty() {
            return Err(ErrorKind::InvalidRequest("a certificate needs a name").into());
        }
        let mut names = Vec::new();
        for name in &self.names {
            let name = name::certifiable(name)?;
            names.extend((!names.contains(&name)).then_some(name));
        }
        Ok(names)
    }
}
