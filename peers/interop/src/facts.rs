//! What a side, or the wire, says of a connection, in terms that can be compared.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kemtls::{ALGORITHMS, PublicKey};

/// The value of a fact about something that a connection did without.
pub const NONE: &str = "none";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    Protocol,
    Group,
    Suite,
    /// The algorithm of the server's key.
    ServerKey,
    /// The algorithm of the client's key.
    ClientKey,
    ServerName,
    Alpn,
    Resumed,
    Retried,
    Exported,
    CachedCertificate,
    StoredKeyDeclined,
    EarlyDataRejected,
}

/// A stack leaves out what it has no way to tell. Algorithms go by our names.
#[derive(Clone, Debug, Default)]
pub struct Facts(pub BTreeMap<Fact, String>);

impl Facts {
    pub fn set(&mut self, fact: Fact, value: impl ToString) {
        self.0.insert(fact, value.to_string());
    }

    pub fn set_or_none(&mut self, fact: Fact, value: Option<impl ToString>) {
        self.set(fact, value.map_or(NONE.into(), |value| value.to_string()));
    }

    pub fn set_alpn(&mut self, protocol: Option<&[u8]>) {
        self.set_or_none(Fact::Alpn, protocol.map(<[u8]>::escape_ascii));
    }

    pub fn set_group(&mut self, code: u16) -> Result<()> {
        let group = ALGORITHMS.groups.iter().find(|group| group.code == code);
        self.set(Fact::Group, group.with_context(|| format!("unknown group {code:#06x}"))?);
        Ok(())
    }

    pub fn set_suite(&mut self, code: u16) -> Result<()> {
        let suite = ALGORITHMS.cipher_suites.iter().find(|suite| suite.code == code);
        self.set(Fact::Suite, suite.with_context(|| format!("unknown suite {code:#06x}"))?);
        Ok(())
    }

    /// Takes the algorithm from the leaf, in DER or PEM, that a stack says it has accepted.
    pub fn set_key(&mut self, fact: Fact, leaf: Option<&[u8]>) -> Result<()> {
        let key = leaf.map(PublicKey::from_bytes).transpose()?;
        self.set_or_none(fact, key.map(|key| key.algorithm()));
        Ok(())
    }
}
