//! A ClientHello as a program sees it when it chooses how to serve the client.

use core::fmt;

use kemtls_traits::KeyAlgorithm;

use crate::{
    codec::Codes,
    message::{self, OfferedSchemes},
};

/// What a client offers in its first ClientHello. Anybody can have written it.
///
/// A list that is malformed reads as empty here.
#[derive(Clone, Copy)]
pub struct ClientHello<'a> {
    pub(super) parsed: &'a message::ClientHello<'a>,
    pub(super) server_name: Option<&'a str>,
}

impl<'a> ClientHello<'a> {
    /// The name that it asks for (SNI), in lower case and without a final dot. It holds only
    /// letters, digits and `-._:`, and has no empty label.
    pub fn server_name(&self) -> Option<&'a str> {
        self.server_name
    }

    /// Its application protocols (ALPN).
    pub fn alpn(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.parsed.alpn().ok().flatten().into_iter().flatten()
    }

    /// The numbers of its cipher suites.
    pub fn cipher_suites(&self) -> impl Iterator<Item = u16> + use<'a> {
        self.parsed.cipher_suites.iter()
    }

    /// The numbers of its key exchange groups.
    pub fn groups(&self) -> impl Iterator<Item = u16> + use<'a> {
        self.parsed.groups().unwrap_or_default().iter()
    }

    /// The numbers in its `signature_algorithms`, which lists KEMs too.
    pub fn signature_schemes(&self) -> impl Iterator<Item = u16> + use<'a> {
        self.schemes().iter()
    }

    /// Whether it can authenticate a server whose key is of this algorithm.
    pub fn accepts(&self, algorithm: KeyAlgorithm) -> bool {
        let offered = self.schemes();
        match algorithm {
            KeyAlgorithm::Kem(row) => offered.contains(row.scheme),
            KeyAlgorithm::Signature(row) => {
                row.schemes.iter().any(|one| one.signs_handshakes && offered.contains(one.code))
            }
        }
    }

    /// The fingerprint of the server key that a PDK client has stored.
    pub fn stored_key(&self) -> Option<&'a [u8; 32]> {
        Some(self.parsed.stored_key().ok()??.fingerprint)
    }

    fn schemes(&self) -> Codes<'a> {
        OfferedSchemes::read(self.parsed.extensions).map(|offered| offered.keys).unwrap_or_default()
    }
}

impl fmt::Debug for ClientHello<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientHello")
            .field("server_name", &self.server_name)
            .finish_non_exhaustive()
    }
}
