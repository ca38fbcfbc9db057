//! What each side offered in a negotiation that failed.

use std::fmt;

use kemtls_proto::Settings;
use kemtls_traits::{Algorithms, KeyAlgorithm};

use super::join;
use crate::{ALGORITHMS, ClientHello, Mismatch};

/// How much of a list is kept, so that a client cannot fill a log. Our own lists are shorter.
const MAX_ITEMS: usize = 64;
const MAX_PROTOCOL_LEN: usize = 32;

/// Groups that we lack, and that other stacks offer.
const OTHER_GROUPS: [(u16, &str); 7] = [
    (0x001E, "X448"),
    (0x0100, "ffdhe2048"),
    (0x0101, "ffdhe3072"),
    (0x0102, "ffdhe4096"),
    (0x0103, "ffdhe6144"),
    (0x0104, "ffdhe8192"),
    (0x6399, "X25519Kyber768Draft00"),
];

/// One item of an offer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Offered {
    /// A group, a cipher suite or a key's algorithm, by its name.
    Algorithm(&'static str),
    /// One that we know only by its number.
    Unknown(u16),
    /// An application protocol. A client's is cut to 32 bytes.
    Protocol(Vec<u8>),
}

/// What a client offered, whose server then refused it. TLS does not tell it what the server has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientOffer {
    /// The key exchange groups.
    pub groups: Vec<Offered>,
    /// The cipher suites.
    pub cipher_suites: Vec<Offered>,
    /// The algorithms that the server's key may have.
    pub keys: Vec<Offered>,
    /// The application protocols.
    pub alpn: Vec<Offered>,
}

/// The two lists in which a server found nothing in common.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offers {
    /// The first 64 of the client's, without GREASE values and the cipher suites of TLS 1.2.
    pub client: Vec<Offered>,
    /// The server's.
    pub server: Vec<Offered>,
}

impl ClientOffer {
    /// The lists that a server can find lacking when it sends `handshake_failure`.
    pub(crate) fn algorithms(settings: &Settings) -> Self {
        Self {
            groups: groups(settings),
            cipher_suites: cipher_suites(settings),
            keys: keys(settings.algorithms.key_algorithms()),
            alpn: Vec::new(),
        }
    }

    pub(crate) fn protocols(settings: &Settings) -> Self {
        Self { alpn: protocols(settings), ..Self::default() }
    }
}

impl Offers {
    /// `our_keys` are those of the certificates that this client could have been given.
    pub(crate) fn new(
        mismatch: Mismatch,
        hello: &ClientHello<'_>,
        settings: &Settings,
        our_keys: impl Iterator<Item = KeyAlgorithm>,
    ) -> Self {
        let named = |name_of: fn(&Algorithms, u16) -> Option<&'static str>| {
            move |code| {
                let name =
                    name_of(&settings.algorithms, code).or_else(|| name_of(&ALGORITHMS, code));
                name.map_or(Offered::Unknown(code), Offered::Algorithm)
            }
        };
        let (client, server) = match mismatch {
            Mismatch::Group => (distinct(hello.groups().map(named(group_name))), groups(settings)),
            Mismatch::CipherSuite => {
                let of_tls13 = hello.cipher_suites().filter(|code| code >> 8 == 0x13);
                (distinct(of_tls13.map(named(suite_name))), cipher_suites(settings))
            }
            Mismatch::Certificate => {
                (distinct(hello.signature_schemes().map(named(scheme_name))), keys(our_keys))
            }
            Mismatch::Alpn => {
                let cut = |name: &[u8]| name.iter().copied().take(MAX_PROTOCOL_LEN).collect();
                (distinct(hello.alpn().map(cut).map(Offered::Protocol)), protocols(settings))
            }
            _ => Default::default(),
        };
        Self { client, server }
    }
}

fn groups(settings: &Settings) -> Vec<Offered> {
    settings.algorithms.groups.iter().map(|row| Offered::Algorithm(row.info.name)).collect()
}

fn cipher_suites(settings: &Settings) -> Vec<Offered> {
    settings.algorithms.cipher_suites.iter().map(|row| Offered::Algorithm(row.name)).collect()
}

fn keys(algorithms: impl Iterator<Item = KeyAlgorithm>) -> Vec<Offered> {
    distinct(algorithms.map(|algorithm| Offered::Algorithm(algorithm.info().name)))
}

fn protocols(settings: &Settings) -> Vec<Offered> {
    settings.alpn.iter().cloned().map(Offered::Protocol).collect()
}

fn distinct(items: impl Iterator<Item = Offered>) -> Vec<Offered> {
    // GREASE values are 0x0A0A, 0x1A1A and so on.
    let is_grease =
        |item: &Offered| matches!(item, Offered::Unknown(code) if code % 0x1010 == 0x0A0A);
    let mut kept = Vec::new();
    for item in items.filter(|item| !is_grease(item)) {
        if kept.len() < MAX_ITEMS && !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn group_name(table: &Algorithms, code: u16) -> Option<&'static str> {
    let rows = table.groups.iter().map(|row| (row.code, row.info.name));
    rows.chain(OTHER_GROUPS).find(|(known, _)| *known == code).map(|(_, name)| name)
}

fn suite_name(table: &Algorithms, code: u16) -> Option<&'static str> {
    table.cipher_suites.iter().find(|row| row.code == code).map(|row| row.name)
}

/// The algorithm of the keys that a scheme is for, or its own name if it signs only certificates.
fn scheme_name(table: &Algorithms, code: u16) -> Option<&'static str> {
    let kem = table.kems.iter().find(|row| row.scheme == code).map(|row| row.info.name);
    kem.or_else(|| {
        table.signatures.iter().find_map(|row| {
            let scheme = row.schemes.iter().find(|scheme| scheme.code == code)?;
            Some(if scheme.signs_handshakes { row.info.name } else { scheme.name })
        })
    })
}

impl fmt::Display for Offered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Algorithm(name) => f.write_str(name),
            Self::Unknown(code) => write!(f, "{code:#06X}"),
            Self::Protocol(name) => write!(f, "\"{}\"", name.escape_ascii()),
        }
    }
}

impl fmt::Display for ClientOffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("groups", &self.groups),
            ("cipher suites", &self.cipher_suites),
            ("keys", &self.keys),
            ("protocols", &self.alpn),
        ];
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        let lists: Vec<_> =
            lists.map(|(kind, list)| format!("the {kind} {}", join(list, ", "))).collect();
        write!(f, "we offered {}", lists.join("; "))
    }
}

impl fmt::Display for Offers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [client, server] = [&self.client, &self.server]
            .map(|list| if list.is_empty() { "none".into() } else { join(list, ", ") });
        write!(f, "it offered {client}; we have {server}")
    }
}
