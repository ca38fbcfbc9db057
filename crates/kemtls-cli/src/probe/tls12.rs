//! The first flight of a TLS 1.2 server, whose certificate is not encrypted. The handshake is
//! abandoned after it, so the server has not proved that it holds the key.

use std::{
    io::{ErrorKind, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use kemtls::{
    ServerName, blocking::Transport, defaults::MAX_MESSAGE_SIZE, pki::CertificateSummary,
};

use super::hello::{
    CLIENT_HELLO, HANDSHAKE, MAX_RECORD, RECORD_HEADER, SERVER_HELLO, field, records,
};

const TLS_1_2: [u8; 2] = [3, 3];
const CERTIFICATE: u8 = 11;
const CERTIFICATE_REQUEST: u8 = 13;
const SERVER_HELLO_DONE: u8 = 14;

/// ECDHE, DHE and RSA with AES-GCM, ChaCha20-Poly1305 and AES-CBC, and the signal for secure
/// renegotiation.
const SUITES: [u16; 21] = [
    0xC02B, 0xC02F, 0xC02C, 0xC030, 0xCCA9, 0xCCA8, 0xC023, 0xC027, 0xC024, 0xC028, 0xC009, 0xC013,
    0xC00A, 0xC014, 0x009E, 0x009F, 0x009C, 0x009D, 0x002F, 0x0035, 0x00FF,
];
/// X25519, P-256, P-384 and P-521.
const GROUPS: [u16; 4] = [29, 23, 24, 25];
/// ECDSA, Ed25519, RSA-PSS and PKCS #1.
const SCHEMES: [u16; 11] =
    [0x0403, 0x0503, 0x0603, 0x0807, 0x0804, 0x0805, 0x0806, 0x0401, 0x0501, 0x0601, 0x0201];

/// What the flight shows.
#[derive(Debug, Default)]
pub(super) struct Flight {
    pub(super) leaf: Option<CertificateSummary>,
    pub(super) requests_certificate: bool,
}

/// `None` unless the server answers with a whole flight of TLS 1.2 in time.
pub(super) fn ask(mut socket: TcpStream, name: &ServerName, limit: Duration) -> Option<Flight> {
    let started = Instant::now();
    socket.write_all(&records(&hello(name)?, MAX_RECORD)).ok()?;
    let mut read = |len: usize| {
        let (mut bytes, mut filled) = (vec![0; len], 0);
        while let Some(room @ [_, ..]) = bytes.get_mut(filled..) {
            match socket.read_within(room, limit.checked_sub(started.elapsed())?) {
                Ok(len @ 1..) => filled += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return None,
            }
        }
        Some(bytes)
    };
    let (mut messages, mut flight) = (Vec::new(), None::<Flight>);
    while messages.len() <= MAX_MESSAGE_SIZE {
        let [HANDSHAKE, 3, _, high, low] = *read(RECORD_HEADER)? else { return None };
        messages.extend(read(u16::from_be_bytes([high, low]).into())?);
        while let Some((&kind, rest)) = messages.split_first()
            && let Some((body, rest)) = split_field(rest)
        {
            match (kind, &mut flight) {
                (SERVER_HELLO, None) if body.starts_with(&TLS_1_2) => {
                    flight = Some(Flight::default())
                }
                (_, None) => return None,
                (CERTIFICATE, Some(flight)) => {
                    let (leaf, _) = split_field(split_field(body)?.0)?;
                    flight.leaf = CertificateSummary::from_der(leaf).ok();
                }
                (CERTIFICATE_REQUEST, Some(flight)) => flight.requests_certificate = true,
                (SERVER_HELLO_DONE, _) => return flight,
                _ => {}
            }
            messages = rest.into();
        }
    }
    None
}

/// Splits off a field with a length of three bytes.
fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&[high, middle, low], rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes([0, high, middle, low]).try_into().ok()?)
}

fn hello(name: &ServerName) -> Option<Vec<u8>> {
    let codes =
        |codes: &[u16]| field(&Vec::from_iter(codes.iter().flat_map(|it| it.to_be_bytes())));
    // supported_groups, ec_point_formats, signature_algorithms and extended_master_secret.
    let mut extensions =
        vec![(10, codes(&GROUPS)?), (11, vec![1, 0]), (13, codes(&SCHEMES)?), (23, Vec::new())];
    if let Some(name) = name.dns_name() {
        extensions.insert(0, (0, field(&[&[0], &field(name.as_bytes())?[..]].concat())?));
    }
    let encode = |(kind, body): &(u8, Vec<u8>)| Some([&[0, *kind], &field(body)?[..]].concat());
    let extensions = extensions.iter().map(encode).collect::<Option<Vec<_>>>()?.concat();
    // No key is ever made from the random. An empty session id follows it, and the suites are
    // followed by the null compression.
    let body = [&TLS_1_2[..], &[0x4B; 32], &[0], &codes(&SUITES)?, &[1, 0], &field(&extensions)?];
    Some([&[CLIENT_HELLO, 0], &field(&body.concat())?[..]].concat())
}
