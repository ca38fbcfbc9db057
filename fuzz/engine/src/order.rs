//! Which messages, under which keys, may end in a connection. It is written from the flows in
//! docs/wire-format.md, and shares nothing with the engine's states.

use kemtls_proto::{Negotiated, Protocol};

use crate::{
    Side,
    crypto::{FILL, KEY, epoch},
    party::KEPT_LEAF,
};

/// The peer's handshake messages, joined from the records that the engine took.
#[derive(Default)]
pub(crate) struct Heard {
    partial: Vec<u8>,
    partial_epoch: u8,
    /// Each message's name and key, up to the first Finished.
    words: String,
    finished: bool,
    pub(crate) longest: usize,
}

impl Heard {
    pub(crate) fn add(&mut self, side: Side, payload: &[u8], key: u8) {
        assert!(self.partial.is_empty() || self.partial_epoch == key, "a message under two keys");
        self.partial_epoch = key;
        self.partial.extend(payload);
        while let [kind, high, middle, low, ref rest @ ..] = self.partial[..]
            && let Some(body) = rest.get(..u32::from_be_bytes([0, high, middle, low]) as usize)
        {
            self.longest = self.longest.max(body.len());
            if self.finished {
                let allowed = kind == 24 || (kind == 4 && side == Side::Client);
                assert!(allowed && key == epoch::APPLICATION, "message {kind} after Finished");
            } else {
                self.words += name(kind, body, key);
                self.words += ["", "", "/e", "/hs", "/ahs", "/ap"][usize::from(key)];
                self.words += " ";
                self.finished = kind == 20;
            }
            self.partial.drain(..4 + body.len());
        }
    }

    pub(crate) fn is_between_messages(&self) -> bool {
        self.partial.is_empty()
    }

    /// `established` is false where only sending is allowed so far.
    pub(crate) fn check(&self, side: Side, agreed: &Negotiated, established: bool) {
        let mut words = self.words.split_terminator(' ').peekable();
        let fits =
            flow(side, agreed, established).iter().flat_map(|part| part.split(' ')).all(|wanted| {
                match wanted.strip_prefix('?') {
                    Some(optional) => {
                        words.next_if_eq(&optional);
                        true
                    }
                    None => wanted.is_empty() || words.next() == Some(wanted),
                }
            });
        assert!(fits && words.next().is_none(), "{side:?} took {}for {agreed:?}", self.words);
    }
}

fn name(kind: u8, body: &[u8], key: u8) -> &'static str {
    match (kind, body) {
        (1, _) => "CH",
        (2, [_, _, 0xcf, 0x21, 0xad, 0x74, ..]) if body[2..].starts_with(&RETRY) => "HRR",
        (2, _) => "SH",
        (8, _) => "EE",
        (11, [0, 0, 0, 0]) => "NoCert",
        (11, [32, hash @ ..]) if key == epoch::EARLY && hash == KEPT_LEAF => "Kept",
        (11, [32, hash @ ..]) if key == epoch::EARLY && hash.len() == 32 => "NotKept",
        (11, _) => "Cert",
        (13, _) => "CR",
        (15, [8, 4, 0, 4, signature @ ..]) if signature.len() == KEY.len() => "CV",
        (20, _) if matches!(body.len(), 32 | 48) && body.iter().all(|byte| *byte == FILL) => "F",
        (30, [0, 0, 4, _, _, _, _]) => "KE",
        _ => "Other",
    }
}

/// RFC 8446, section 4.1.3.
const RETRY: [u8; 32] = *b"\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91\
                           \xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c";

/// The hellos, the middle and the end. A `?` marks what may be absent.
fn flow(side: Side, agreed: &Negotiated, established: bool) -> [&'static str; 4] {
    use {Protocol::*, Side::*};
    let hellos = match (side, agreed.hello_retry) {
        (Client, false) => "SH EE/hs",
        (Client, true) => "HRR SH EE/hs",
        (Server, false) => "CH",
        (Server, true) => "CH CH",
    };
    // An early Certificate that is not trusted leads to a full handshake.
    let is_full = agreed.protocol != KemtlsPdk && !agreed.resumed;
    let declined = side == Server && is_full && agreed.stored_key_declined && !agreed.hello_retry;
    let early = if declined { "?Cert/e ?NoCert/e" } else { "" };
    let middle = match (side, agreed.protocol, agreed.client_auth.is_some()) {
        (_, Tls13, _) if agreed.resumed => "",
        (Client, Tls13, false) => "?CR/hs Cert/hs CV/hs",
        (Client, Tls13, true) => "CR/hs Cert/hs CV/hs",
        (Client, Kemtls, false) => "?CR/hs Cert/hs",
        (Client, Kemtls, true) => "CR/hs Cert/hs KE/ahs",
        (Client, KemtlsPdk, false) => "",
        (Client, KemtlsPdk, true) => "KE/hs",
        (Server, Tls13, false) => "?NoCert/hs",
        (Server, Tls13, true) => "Cert/hs CV/hs",
        (Server, Kemtls, false) => "KE/hs ?NoCert/ahs",
        (Server, Kemtls, true) => "KE/hs Cert/ahs",
        // Every Finished is right under these stand-ins, and still no decoy may complete.
        (Server, KemtlsPdk, true) if agreed.kept_certificate => "Kept/e",
        // The client counts only once its Finished has come.
        (Server, KemtlsPdk, false) if !established && agreed.kept_certificate => {
            "?Kept/e ?NotKept/e"
        }
        (Server, KemtlsPdk, false) if !established => "?Cert/e",
        (Server, KemtlsPdk, false) => "",
        (Server, KemtlsPdk, true) => "Cert/e",
        _ => panic!("a flow that is not known here"),
    };
    let end = match (established, side, agreed.protocol) {
        (true, _, Kemtls) => "F/ahs",
        (true, ..) => "F/hs",
        (false, Client, Kemtls) | (false, Server, KemtlsPdk) => "",
        (false, ..) => panic!("{side:?} may send before Finished in {}", agreed.protocol),
    };
    [hellos, early, middle, end]
}
