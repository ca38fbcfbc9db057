//! ClientHellos in awkward shapes. Only the server's first answer is awaited, so the changes need
//! not enter a transcript.

use std::{
    io::{ErrorKind, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

use kemtls::{Alert, Error, ProtocolError, blocking::Transport};

use super::outcome::{Miss, Outcome};

/// A shape of ClientHello that servers and middleboxes are known to mishandle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hello {
    /// Padded to at least this many bytes.
    Padded(usize),
    /// A small one, with a pause between two TCP segments.
    SplitSegments,
    /// A small one, in two records.
    SplitRecords,
}

/// One packet, the default hello's two, HQC's and FrodoKEM's many, and more than one record.
pub(super) const SHAPES: [Hello; 6] = [
    Hello::Padded(1_000),
    Hello::Padded(2_000),
    Hello::Padded(8_000),
    Hello::Padded(20_000),
    Hello::SplitSegments,
    Hello::SplitRecords,
];

pub(super) const RECORD_HEADER: usize = 5;
pub(super) const MAX_RECORD: usize = 1 << 14;
const ALERT: u8 = 21;
pub(super) const HANDSHAKE: u8 = 22;
pub(super) const CLIENT_HELLO: u8 = 1;
pub(super) const SERVER_HELLO: u8 = 2;
/// RFC 7685.
const PADDING: u16 = 21;
/// Long enough for the first segment to be read alone.
const PAUSE: Duration = Duration::from_millis(100);

/// `record` is a small ClientHello in one record.
pub(super) fn try_shape(
    mut socket: TcpStream,
    record: &[u8],
    shape: Hello,
    limit: Duration,
) -> Outcome {
    let message = record.get(RECORD_HEADER..).unwrap_or_default();
    let unmade = || Error::from(ProtocolError::Misuse("the hello cannot be padded"));
    let segments = match shape {
        Hello::Padded(len) => vec![records(&pad(message, len).ok_or_else(unmade)?, MAX_RECORD)],
        Hello::SplitRecords => vec![records(message, message.len().div_ceil(2))],
        Hello::SplitSegments => {
            let (first, second) = record.split_at(record.len() / 2);
            vec![first.into(), second.into()]
        }
    };
    let started = Instant::now();
    for (index, segment) in segments.iter().enumerate() {
        if index > 0 {
            thread::sleep(PAUSE);
        }
        // A server that refuses may leave before it has read all, so only a read tells the outcome.
        let _ = socket.set_write_timeout(Some(limit)).and_then(|()| socket.write_all(segment));
    }

    let mut answer = [0; RECORD_HEADER + 2];
    let mut filled = 0;
    while let Some(room @ [_, ..]) = answer.get_mut(filled..) {
        let left = limit.checked_sub(started.elapsed()).ok_or(Miss::TimedOut(limit))?;
        match socket.read_within(room, left) {
            Ok(0) => return Err(Miss::HungUp),
            Ok(len) => filled += len,
            Err(error) => match error.kind() {
                ErrorKind::Interrupted | ErrorKind::WouldBlock | ErrorKind::TimedOut => {}
                _ => return Err(Miss::Refused(error.into())),
            },
        }
    }
    let error = match answer {
        [HANDSHAKE, 3, _, _, _, SERVER_HELLO, _] => return Ok(()),
        [ALERT, 3, _, _, _, _, description] => ProtocolError::AlertReceived(Alert(description)),
        _ => ProtocolError::NotTls,
    };
    Err(Miss::Refused(error.into()))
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
    let extensions = field(&[extensions, &PADDING.to_be_bytes(), &field(&zeros)?].concat())?;
    Some([&[CLIENT_HELLO, 0][..], &field(&[head, &extensions].concat())?].concat())
}

/// Puts a length of two bytes in front.
pub(super) fn field(bytes: &[u8]) -> Option<Vec<u8>> {
    Some([&u16::try_from(bytes.len()).ok()?.to_be_bytes(), bytes].concat())
}

pub(super) fn records(message: &[u8], fragment: usize) -> Vec<u8> {
    let record =
        |part: &[u8]| [&[HANDSHAKE, 3, 1][..], &(part.len() as u16).to_be_bytes(), part].concat();
    message.chunks(fragment.max(1)).flat_map(record).collect()
}
