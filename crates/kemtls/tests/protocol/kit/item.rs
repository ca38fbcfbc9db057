//! What crosses a link, decrypted, and the means to edit it.

use std::fmt;

pub use Side::{Client, Server};
use kemtls::Alert;

pub const CLIENT_HELLO: u8 = 1;
pub const SERVER_HELLO: u8 = 2;
pub const NEW_SESSION_TICKET: u8 = 4;
pub const ENCRYPTED_EXTENSIONS: u8 = 8;
pub const CERTIFICATE: u8 = 11;
pub const CERTIFICATE_REQUEST: u8 = 13;
pub const CERTIFICATE_VERIFY: u8 = 15;
pub const FINISHED: u8 = 20;
pub const KEY_UPDATE: u8 = 24;
pub const KEM_ENCAPSULATION: u8 = 30;

pub const CHANGE_CIPHER_SPEC: Content = Content::Record(20);
pub const ALERT: Content = Content::Record(21);
/// A handshake record whose bytes need not be one whole message.
pub const HANDSHAKE: Content = Content::Record(22);
pub const DATA: Content = Content::Record(23);

pub const SERVER_NAME: u16 = 0;
pub const SUPPORTED_GROUPS: u16 = 10;
pub const SIGNATURE_ALGORITHMS: u16 = 13;
pub const ALPN: u16 = 16;
pub const CACHED_INFO: u16 = 25;
pub const PRE_SHARED_KEY: u16 = 41;
pub const EARLY_DATA: u16 = 42;
pub const SUPPORTED_VERSIONS: u16 = 43;
pub const COOKIE: u16 = 44;
pub const PSK_MODES: u16 = 45;
pub const CERTIFICATE_AUTHORITIES: u16 = 47;
pub const SIGNATURE_ALGORITHMS_CERT: u16 = 50;
pub const KEY_SHARE: u16 = 51;
pub const STORED_AUTH_KEY: u16 = 0xFF4B;
pub const EARLY_AUTH: u16 = 0xFF4C;
pub const KNOWN_ISSUERS: u16 = 0xFF4D;
pub const KEPT_CERTIFICATE: u16 = 0xFF4E;
pub const UNKNOWN_EXTENSION: u16 = 0x7A7A;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Client { Server } else { Client }
    }
}

/// The keys that protect a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Epoch {
    Plain,
    Early,
    Handshake,
    Authenticated,
    Application,
}

impl Epoch {
    pub fn log_label(self, sender: Side) -> String {
        let sender = if sender == Client { "CLIENT" } else { "SERVER" };
        match self {
            Self::Plain => String::new(),
            Self::Early => format!("{sender}_EARLY_HANDSHAKE_TRAFFIC_SECRET"),
            Self::Handshake => format!("{sender}_HANDSHAKE_TRAFFIC_SECRET"),
            Self::Authenticated => format!("{sender}_AUTH_HANDSHAKE_TRAFFIC_SECRET"),
            Self::Application => format!("{sender}_TRAFFIC_SECRET_0"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Message(u8),
    Record(u8),
}

/// A handshake message without its header, or the content of another record.
#[derive(Clone, PartialEq)]
pub struct Item {
    pub from: Side,
    pub epoch: Epoch,
    pub content: Content,
    pub body: Vec<u8>,
}

impl Item {
    pub fn new(from: Side, epoch: Epoch, content: Content, body: &[u8]) -> Self {
        Self { from, epoch, content, body: body.into() }
    }

    /// Something else from the same sender, under the same keys.
    pub fn beside(&self, content: Content, body: &[u8]) -> Self {
        Self::new(self.from, self.epoch, content, body)
    }

    pub fn is(&self, from: Side, kind: u8) -> bool {
        self.from == from && self.content == Content::Message(kind)
    }

    /// Whether this is a message of the handshake proper.
    pub fn is_handshake(&self) -> bool {
        matches!(self.content, Content::Message(_)) && self.epoch != Epoch::Application
    }

    pub fn is_retry(&self) -> bool {
        self.is(Server, SERVER_HELLO)
            && self.body[2..34] == super::crypto::sha256(b"HelloRetryRequest")
    }

    pub fn alert(&self) -> Option<Alert> {
        (self.content == ALERT).then(|| Alert(self.body[1]))
    }

    /// As it stands in a record, and in the transcript.
    pub fn encoded(&self) -> Vec<u8> {
        match self.content {
            Content::Message(kind) => [&[kind], &field(3, &self.body)[..]].concat(),
            Content::Record(_) => self.body.clone(),
        }
    }

    pub fn extensions(&self) -> Vec<(u16, Vec<u8>)> {
        let mut rest = &self.body[self.extensions_at() + 2..];
        let mut list = Vec::new();
        while !rest.is_empty() {
            let end = 4 + number(&rest[2..4]);
            list.push((number(&rest[..2]) as u16, rest[4..end].to_vec()));
            rest = &rest[end..];
        }
        list
    }

    pub fn extension(&self, kind: u16) -> Option<Vec<u8>> {
        self.extensions().into_iter().find(|(other, _)| *other == kind).map(|(_, body)| body)
    }

    pub fn edit_extensions(&mut self, edit: impl FnOnce(&mut Vec<(u16, Vec<u8>)>)) {
        let mut list = self.extensions();
        edit(&mut list);
        let list = list.iter().map(|(kind, body)| [&kind.to_be_bytes(), &*field(2, body)].concat());
        self.body.truncate(self.extensions_at());
        self.body.extend(field(2, &list.collect::<Vec<_>>().concat()));
    }

    /// Replaces an extension. A new one goes first, since pre_shared_key must stay last.
    pub fn set(&mut self, kind: u16, body: &[u8]) {
        self.edit_extensions(|list| match list.iter_mut().find(|(other, _)| *other == kind) {
            Some((_, old)) => *old = body.into(),
            None => list.insert(0, (kind, body.into())),
        });
    }

    pub fn change(&mut self, kind: u16, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut body = self.extension(kind).unwrap();
        edit(&mut body);
        self.set(kind, &body);
    }

    pub fn remove(&mut self, kind: u16) {
        assert!(self.extension(kind).is_some(), "{self:?} has no extension {kind}");
        self.edit_extensions(|list| list.retain(|(other, _)| *other != kind));
    }

    pub fn extensions_at(&self) -> usize {
        let behind = |at: usize, width: usize| at + width + number(&self.body[at..at + width]);
        match self.content {
            Content::Message(CLIENT_HELLO) => behind(behind(behind(34, 1), 2), 1),
            Content::Message(SERVER_HELLO) => behind(34, 1) + 3,
            Content::Message(ENCRYPTED_EXTENSIONS) => 0,
            Content::Message(CERTIFICATE_REQUEST) => behind(0, 1),
            Content::Message(NEW_SESSION_TICKET) => behind(behind(8, 1), 2),
            _ => panic!("{self:?} has no extensions"),
        }
    }
}

/// The notation of the flows' scripts.
impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["", "e:", "hs:", "ahs:", "ap:"][self.epoch as usize])?;
        f.write_str(match self.content {
            Content::Message(CLIENT_HELLO) => "CH",
            Content::Message(SERVER_HELLO) if self.is_retry() => "HRR",
            Content::Message(SERVER_HELLO) => "SH",
            Content::Message(ENCRYPTED_EXTENSIONS) => "EE",
            Content::Message(CERTIFICATE) if self.body == [0; 4] => "Empty",
            Content::Message(CERTIFICATE) if self.body.len() == 33 => "Hash",
            Content::Message(CERTIFICATE) => "Cert",
            Content::Message(CERTIFICATE_REQUEST) => "CR",
            Content::Message(CERTIFICATE_VERIFY) => "CV",
            Content::Message(KEM_ENCAPSULATION) => "KE",
            Content::Message(FINISHED) => "Fin",
            other => return write!(f, "{other:?}"),
        })
    }
}

/// `bytes` behind their length.
pub fn field(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[4 - width..], bytes].concat()
}

pub fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number * 256 + usize::from(*byte))
}

/// One entry of key_share.
pub fn share(group: u16, key: &[u8]) -> Vec<u8> {
    [&group.to_be_bytes(), &*field(2, key)].concat()
}

pub fn flip_last(bytes: &mut [u8]) {
    *bytes.last_mut().unwrap() ^= 1;
}

/// The body of a Certificate message.
pub fn certificate_body(identity: &kemtls::Identity) -> Vec<u8> {
    let entries = identity.chain().certificates().flat_map(|der| [field(3, der), vec![0, 0]]);
    [vec![0], field(3, &entries.collect::<Vec<_>>().concat())].concat()
}
