//! Reads a trace.

use anyhow::{Context, Result};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Chain, Identity, PrivateKey};
use kemtls_traits::{CipherSuite, Group, KeyAlgorithm};
use kemtls_util::text::from_hex;
use serde_json::Value;

use super::recorded::Encapsulation;
use crate::vectors::{
    load::{self, Fields},
    suite::{Replay, same},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Client,
    Server,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }

    pub(super) fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

pub(super) struct Trace {
    pub(super) json: Value,
}

impl Trace {
    pub(super) fn load(name: &str) -> Result<Self> {
        Ok(Self { json: load::json(&format!("kemtls/{name}.json"))? })
    }

    pub(super) fn is_pdk(&self) -> bool {
        self.json["flow"] == "pdk" || self.json["flow"] == "pdk-mutual"
    }

    pub(super) fn is_mutual(&self) -> bool {
        self.json["flow"] == "mutual" || self.json["flow"] == "pdk-mutual"
    }

    pub(super) fn has_retry(&self) -> bool {
        const MESSAGE_HASH: u8 = 254;
        self.json["transcript"][0]["type"] == MESSAGE_HASH
    }

    pub(super) fn cipher_suite(&self) -> Result<&'static CipherSuite> {
        let code = u16::from_str_radix(self.json.text("cipher_suite")?, 16)?;
        let suite = ALGORITHMS.cipher_suites.iter().find(|suite| suite.code == code);
        suite.copied().context("the cipher suite is unknown")
    }

    pub(super) fn group(&self) -> Result<&'static Group> {
        let code = u16::from_str_radix(self.json["key_share"].text("group")?, 16)?;
        let group = ALGORITHMS.groups.iter().find(|group| group.code == code);
        group.copied().context("the group is unknown")
    }

    /// `owner` is "server", "client" or "stored".
    pub(super) fn identity(&self, owner: &str) -> Result<Option<Identity>> {
        let keys = &self.json["keys"][owner];
        if keys.is_null() {
            return Ok(None);
        }
        let chain = Chain::from_der(&[&keys.hex("certificate")?]);
        let identity = Identity::new(chain, PrivateKey::from_bytes(&keys.hex("pkcs8")?)?)?;
        same("the fingerprint", &identity.public_key().fingerprint(), &keys.hex("fingerprint")?)?;
        Ok(Some(identity))
    }

    pub(super) fn records(&self, sender: Role) -> Result<Vec<Vec<u8>>> {
        let records = load::list(&self.json["records"][sender.name()])?.iter();
        records
            .map(|record| record.as_str().and_then(from_hex).context("a record is not hexadecimal"))
            .collect()
    }

    /// What a role draws, in order: its hello's random, and a client's session id and key share.
    pub(super) fn randomness(&self, role: Role) -> Result<Vec<u8>> {
        let hello = self.last_hello(role)?;
        let (random, session_id) = (&hello[6..38], &hello[39..71]);
        Ok(match role {
            Role::Client => [random, session_id, &self.key_share_seed()?].concat(),
            Role::Server => random.into(),
        })
    }

    /// The encapsulation to the key share, and then those to certified keys.
    pub(super) fn encapsulations(&self) -> Result<Vec<Encapsulation>> {
        let mut all = vec![self.key_share()?];
        for recorded in load::list(&self.json["encapsulations"])? {
            let identity = self.identity(recorded.text("to")?)?.context("a key is missing")?;
            let (KeyAlgorithm::Kem(row), Some(key)) =
                (identity.key().algorithm(), identity.key().decapsulation_key())
            else {
                anyhow::bail!("an encapsulation is to a signing key");
            };
            all.push(Encapsulation {
                recipient: row.kem.load_private(&key.private_key())?,
                ciphertext: recorded.hex("encapsulation")?,
                secret: recorded.hex("kem_secret")?,
            });
        }
        Ok(all)
    }

    fn key_share(&self) -> Result<Encapsulation> {
        let (group, hello) = (self.group()?, self.last_hello(Role::Server)?);
        let len = group.kem.sizes().ciphertext;
        let head = [group.code.to_be_bytes(), u16::try_from(len)?.to_be_bytes()].concat();
        let share = hello.windows(4 + len).find(|share| share.starts_with(&head));
        let private_key = group.kem.generate(&mut Replay(&self.key_share_seed()?))?;
        Ok(Encapsulation {
            recipient: group.kem.load_private(&private_key)?,
            ciphertext: share.context("the ServerHello has no share")?[4..].into(),
            secret: self.json["key_share"].hex("secret")?,
        })
    }

    fn key_share_seed(&self) -> Result<Vec<u8>> {
        let share = &self.json["key_share"];
        Ok([share.hex("client_mlkem_seed")?, share.hex("client_x25519")?].concat())
    }

    fn last_hello(&self, sender: Role) -> Result<Vec<u8>> {
        let kind = if sender == Role::Client { 1 } else { 2 };
        let mut messages = load::list(&self.json["transcript"])?.iter();
        messages.rfind(|message| message["type"] == kind).context("no hello")?.hex("message")
    }
}
