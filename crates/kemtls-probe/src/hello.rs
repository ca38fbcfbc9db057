//! ClientHellos in awkward shapes. Only the server's first answer is awaited, so the changes need
//! not enter a transcript.

use std::{thread, time::Duration};

use kemtls_proto::{Alert, Error};

use crate::{Hello, Outcome, socket::Socket};

/// One packet, the default hello's two, HQC's and FrodoKEM's many, and more than one record.
pub(crate) const SHAPES: [Hello; 6] = [
    Hello::Padded(1_000),
    Hello::Padded(2_000),
    Hello::Padded(8_000),
    Hello::Padded(20_000),
    Hello::SplitSegments,
    Hello::SplitRecords,
];

const RECORD_HEADER: usize = 5;
const MAX_RECORD: usize = 1 << 14;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
/// RFC 7685.
const PADDING: u16 = 21;
/// Long enough for the first segment to be read alone.
const PAUSE: Duration = Duration::from_millis(100);

/// `record` is a small ClientHello in one record.
pub(crate) fn try_shape(socket: &mut Socket, record: &[u8], shape: Hello) -> Result<(), Outcome> {
    let message = record.get(RECORD_HEADER..).unwrap_or_default();
    match shape {
        Hello::Padded(len) => {
            let padded = pad(message, len);
            let padded = padded.ok_or(Outcome::NoAnswer("the hello could not be made".into()))?;
            socket.send(&records(&padded, MAX_RECORD));
        }
        Hello::SplitRecords => socket.send(&records(message, message.len().div_ceil(2))),
        Hello::SplitSegments => {
            let (first, second) = record.split_at(record.len() / 2);
            socket.send(first);
            thread::sleep(PAUSE);
            socket.send(second);
        }
    }

    let mut answer = Vec::new();
    socket.fill(&mut answer, RECORD_HEADER + 2)?;
    let error = match *answer {
        [HANDSHAKE, 3, _, _, _, SERVER_HELLO, ..] => return Ok(()),
        [ALERT, 3, _, _, _, _, description, ..] => Error::AlertReceived(Alert(description)),
        _ => Error::NotTls,
    };
    Err(Outcome::Refused(error.to_string()))
}

fn pad(message: &[u8], len: usize) -> Option<Vec<u8>> {
    let body = message.get(4..)?;
    // The version and the random; then the session id, the suites and the compression methods.
    let mut at = 2 + 32;
    for width in [1, 2, 1] {
        let length = body.get(at..at + width)?;
        at += width + length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
    }
    let (head, extensions) = (body.get(..at)?, body.get(at + 2..)?);
    let zeros = vec![0; len.saturating_sub(message.len() + 4)];
    let field =
        |bytes: &[u8]| Some([&u16::try_from(bytes.len()).ok()?.to_be_bytes(), bytes].concat());
    let extensions = field(&[extensions, &PADDING.to_be_bytes(), &field(&zeros)?].concat())?;
    Some([&[CLIENT_HELLO, 0][..], &field(&[head, &extensions].concat())?].concat())
}

fn records(message: &[u8], fragment: usize) -> Vec<u8> {
    let record =
        |part: &[u8]| [&[HANDSHAKE, 3, 1][..], &(part.len() as u16).to_be_bytes(), part].concat();
    message.chunks(fragment.max(1)).flat_map(record).collect()
}
