//! Reads a recorded TLS 1.3 connection with the help of its key log.
//!
//! No stack tells how it cut or padded records, or whether it sent a KeyUpdate. Without this
//! witness, a case whose option had no effect would pass. It shares no code with the engine.

use anyhow::{Context, Result};
use kemtls::{
    ALGORITHMS, Alert,
    algorithms::{AeadKey, CipherSuite, TAG_LEN},
};

use crate::{
    facts::{Fact, Facts},
    relay::Recording,
};

pub const CLIENT_HELLO: u8 = 1;
pub const SERVER_HELLO: u8 = 2;
pub const ENCRYPTED_EXTENSIONS: u8 = 8;
pub const CERTIFICATE: u8 = 11;
pub const CERTIFICATE_VERIFY: u8 = 15;
pub const FINISHED: u8 = 20;
pub const KEY_UPDATE: u8 = 24;

pub const SERVER_NAME: u16 = 0;
pub const SUPPORTED_GROUPS: u16 = 10;
pub const SIGNATURE_ALGORITHMS: u16 = 13;
pub const ALPN: u16 = 16;
pub const CACHED_INFO: u16 = 25;
pub const PRE_SHARED_KEY: u16 = 41;
pub const EARLY_DATA: u16 = 42;
pub const COOKIE: u16 = 44;
pub const KEY_SHARE: u16 = 51;
pub const STORED_AUTH_KEY: u16 = 0xFF4B;
pub const EARLY_AUTH: u16 = 0xFF4C;

pub struct Wire {
    pub client: Sent,
    pub server: Sent,
}

/// What one side sent.
#[derive(Default)]
pub struct Sent {
    messages: Vec<(u8, Vec<u8>)>,
    pub data: Vec<u8>,
    pub alerts: Vec<Alert>,
    pub change_cipher_specs: usize,
    /// Records under a key that the handshake went on without: 0-RTT, or an early Certificate.
    pub unreadable_records: usize,
    pub longest_fragment: usize,
    pub padding: usize,
}

impl Wire {
    pub fn read(recording: &Recording, key_log: &str) -> Self {
        // The hellos, which need no keys, tell which keys the rest needs.
        let read_both = |client, server| Self {
            client: Sent::read(&recording.from_client, client),
            server: Sent::read(&recording.from_server, server),
        };
        let plain = read_both(vec![], vec![]);
        let keys = |side| {
            let suite = plain.server.hello(SERVER_HELLO).ok()?.suite;
            let suite = *ALGORITHMS.cipher_suites.iter().find(|row| row.code == suite)?;
            let random = plain.client.hello(CLIENT_HELLO).ok()?.random;
            let stages = ["TRAFFIC_SECRET_0", "HANDSHAKE_TRAFFIC_SECRET"].into_iter();
            let secrets = stages.filter_map(|stage| {
                logged(key_log, random).find(|(label, _)| *label == format!("{side}_{stage}"))
            });
            Some(secrets.map(|(_, secret)| Key::new(suite, &secret)).collect())
        };
        read_both(keys("CLIENT").unwrap_or_default(), keys("SERVER").unwrap_or_default())
    }

    pub fn facts(&self) -> Result<Facts> {
        let (client, server) = (self.client.hello(CLIENT_HELLO)?, self.server.hello(SERVER_HELLO)?);
        let encrypted = self.server.messages(ENCRYPTED_EXTENSIONS).next();
        let encrypted = extensions(encrypted.context("no EncryptedExtensions")?);
        let alpn = encrypted.and_then(|list| list.into_iter().find(|(code, _)| *code == ALPN));
        let name = client.extension(SERVER_NAME).and_then(|body| body.get(5..));

        let mut facts = Facts::default();
        facts.set_suite(server.suite)?;
        facts.set_group(server.extension(KEY_SHARE).and_then(number).context("no key share")?)?;
        facts.set(Fact::Resumed, server.extension(PRE_SHARED_KEY).is_some());
        facts.set(Fact::Retried, self.client.messages(CLIENT_HELLO).count() == 2);
        facts.set_or_none(Fact::ServerName, name.map(<[u8]>::escape_ascii));
        facts.set_alpn(alpn.and_then(|(_, body)| body.get(3..)));
        Ok(facts)
    }
}

impl Sent {
    pub fn messages(&self, kind: u8) -> impl Iterator<Item = &[u8]> {
        self.messages.iter().filter(move |message| message.0 == kind).map(|message| &*message.1)
    }

    pub fn hellos(&self, kind: u8) -> impl Iterator<Item = Hello<'_>> {
        self.messages(kind).filter_map(move |body| Hello::parse(kind, body))
    }

    /// The hello that counts, which after a retry is the second.
    pub fn hello(&self, kind: u8) -> Result<Hello<'_>> {
        self.hellos(kind).last().context("no hello was sent")
    }

    /// The scheme of its CertificateVerify.
    pub fn signed_with(&self) -> Option<u16> {
        self.messages(CERTIFICATE_VERIFY).next().and_then(number)
    }

    /// `keys` is a stack, with the current key on top.
    fn read(mut bytes: &[u8], mut keys: Vec<Key>) -> Self {
        let (mut sent, mut handshake) = (Self::default(), Vec::new());
        while let Some(header) = bytes.get(..5) {
            bytes = &bytes[3..];
            let Some(body) = field(&mut bytes, 2) else { break };
            let (content_type, fragment) = if header[0] == 23 {
                let opened = keys.last_mut().and_then(|key| key.open(header, body));
                let Some((content_type, fragment)) = opened else {
                    sent.unreadable_records += 1;
                    continue;
                };
                sent.padding += body.len() - TAG_LEN - 1 - fragment.len();
                (content_type, fragment)
            } else {
                (header[0], body.to_vec())
            };
            match content_type {
                20 => sent.change_cipher_specs += 1,
                21 => sent.alerts.extend(fragment.get(1).copied().map(Alert)),
                22 => handshake.extend(&fragment),
                _ => sent.data.extend(&fragment),
            }
            // An alert may not be cut (RFC 8446, section 5.1), so it says nothing of the limit.
            if content_type != 21 {
                sent.longest_fragment = sent.longest_fragment.max(fragment.len());
            }
            sent.take_messages(&mut handshake, &mut keys);
        }
        sent
    }

    fn take_messages(&mut self, handshake: &mut Vec<u8>, keys: &mut Vec<Key>) {
        while let Some((&kind, mut rest)) = handshake.split_first() {
            let Some(body) = field(&mut rest, 3) else { return };
            self.messages.push((kind, body.to_vec()));
            *handshake = rest.to_vec();
            match (kind, keys.last_mut()) {
                (FINISHED, _) => drop(keys.pop()),
                (KEY_UPDATE, Some(key)) => *key = key.successor(),
                _ => {}
            }
        }
    }
}

pub struct Hello<'a> {
    pub random: &'a [u8],
    pub session_id: &'a [u8],
    /// The server's choice, or the first that the client lists.
    suite: u16,
    extensions: Vec<(u16, &'a [u8])>,
}

impl<'a> Hello<'a> {
    pub fn extension(&self, wanted: u16) -> Option<&'a [u8]> {
        self.extensions.iter().find(|(code, _)| *code == wanted).map(|(_, body)| *body)
    }

    /// The numbers in an extension that is a list of them.
    pub fn list(&self, extension: u16) -> Vec<u16> {
        self.extension(extension).unwrap_or_default().chunks(2).skip(1).filter_map(number).collect()
    }

    fn parse(kind: u8, body: &'a [u8]) -> Option<Self> {
        let (random, mut rest) = body.get(2..)?.split_at_checked(32)?;
        let session_id = field(&mut rest, 1)?;
        let suite;
        if kind == CLIENT_HELLO {
            suite = number(field(&mut rest, 2)?)?;
            field(&mut rest, 1)?;
        } else {
            (suite, rest) = (number(rest)?, rest.get(3..)?);
        }
        Some(Self { random, session_id, suite, extensions: extensions(rest)? })
    }
}

/// The labels and secrets that a key log holds for one connection.
pub fn logged<'a>(
    key_log: &'a str,
    client_random: &[u8],
) -> impl Iterator<Item = (&'a str, Vec<u8>)> + use<'a> {
    let separator = format!(" {} ", hex::encode(client_random));
    key_log.lines().filter_map(move |line| {
        let (label, secret) = line.split_once(&separator)?;
        Some((label, hex::decode(secret).ok()?))
    })
}

struct Key {
    suite: &'static CipherSuite,
    secret: Vec<u8>,
    aead: Box<dyn AeadKey>,
    iv: Vec<u8>,
    sequence: u64,
}

impl Key {
    fn new(suite: &'static CipherSuite, secret: &[u8]) -> Self {
        let aead = suite.aead.key(&expand(suite, secret, "key", suite.aead.key_len())).unwrap();
        let iv = expand(suite, secret, "iv", 12);
        Self { suite, secret: secret.into(), aead, iv, sequence: 0 }
    }

    fn successor(&self) -> Self {
        Self::new(self.suite, &expand(self.suite, &self.secret, "traffic upd", self.secret.len()))
    }

    fn open(&mut self, header: &[u8], body: &[u8]) -> Option<(u8, Vec<u8>)> {
        let sequence = u128::from(self.sequence).to_be_bytes();
        let nonce = std::array::from_fn(|at| self.iv[at] ^ sequence[4 + at]);
        let mut plaintext = body.to_vec();
        self.aead.open(&nonce, header, &mut plaintext).ok()?;
        self.sequence += 1;
        let end = plaintext[..body.len() - TAG_LEN].iter().rposition(|&byte| byte != 0)?;
        Some((plaintext[end], plaintext[..end].to_vec()))
    }
}

/// HKDF-Expand-Label with no context, for at most one block.
fn expand(suite: &CipherSuite, secret: &[u8], label: &str, len: usize) -> Vec<u8> {
    let lengths = [0, len as u8, 6 + label.len() as u8];
    suite.hash.hmac_key(secret).sign(&[&lengths, b"tls13 ", label.as_bytes(), &[0, 1]])[..len]
        .into()
}

fn extensions(mut bytes: &[u8]) -> Option<Vec<(u16, &[u8])>> {
    let (mut list, mut found) = (field(&mut bytes, 2)?, Vec::new());
    while let Some(code) = number(list) {
        list = &list[2..];
        found.push((code, field(&mut list, 2)?));
    }
    Some(found)
}

/// Takes bytes that stand behind a length of `width` bytes.
fn field<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let len = bytes.split_off(..width)?.iter().fold(0, |len, &byte| len << 8 | usize::from(byte));
    bytes.split_off(..len)
}

fn number(bytes: &[u8]) -> Option<u16> {
    bytes.first_chunk().copied().map(u16::from_be_bytes)
}
