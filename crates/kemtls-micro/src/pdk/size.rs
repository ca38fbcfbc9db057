//! How much memory a connection needs.
//!
//! A connection takes its large blocks in a fixed order and at fixed sizes: the buffer for records
//! that go out, the ClientHello, and the ephemeral private key. Once the hello is written, the
//! buffers for a record and for a message that come in take its place. The server has no say in any
//! of them. All else is a few small blocks, whose number the protocol bounds.

use super::allocator::Arena;

pub(super) const WORD: usize = size_of::<usize>();

/// A record's header, content type and tag.
const RECORD_OVERHEAD: usize = 22;
/// What can join a record that is still waiting to go: our Finished and an alert.
const LATE_RECORDS: usize = 36 + 2 + 2 * RECORD_OVERHEAD;
/// All of a ServerHello's record but its key share.
const SERVER_HELLO_OVERHEAD: usize = 80;
/// All of a KEMEncapsulation's body but its ciphertext.
const ENCAPSULATION_OVERHEAD: usize = 3;
/// All that the engine reserves for a ClientHello but its key share, ciphertext and names.
const CLIENT_HELLO_OVERHEAD: usize = 272;

/// The algorithm of a key, in the order of the memory that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum KeyKind {
    /// ML-KEM-512.
    MlKem512,
    /// ML-KEM-768.
    MlKem768,
    /// MLKEM768-X25519, which needs the feature `x25519`.
    Hybrid,
    /// ML-KEM-1024.
    MlKem1024,
}

/// The lengths of a public key, a ciphertext and a private key. The hybrid's last includes its
/// further seeds and secrets.
const LENGTHS: [(KeyKind, [u16; 3]); 4] = [
    (KeyKind::MlKem512, [800, 768, 1632]),
    (KeyKind::MlKem768, [1184, 1088, 2400]),
    (KeyKind::Hybrid, [1216, 1120, 2624]),
    (KeyKind::MlKem1024, [1568, 1568, 3168]),
];

impl KeyKind {
    pub(super) fn of_public_key(len: usize) -> Self {
        let row = LENGTHS.iter().find(|(_, [public_key, ..])| usize::from(*public_key) == len);
        row.map_or(Self::MlKem1024, |row| row.0)
    }

    const fn lengths(self) -> [usize; 3] {
        #[expect(clippy::indexing_slicing, reason = "there is a row for each kind")]
        let [public_key, ciphertext, private_key] = LENGTHS[self as usize].1;
        [public_key as usize, ciphertext as usize, private_key as usize]
    }

    const fn server_hello_len(self) -> usize {
        self.lengths()[1] + SERVER_HELLO_OVERHEAD
    }
}

/// The bytes of [`Memory`](super::Memory) that a connection needs on this target, whatever the
/// server sends. `largest` is the largest of the server's key, the spare and the device's own.
///
/// This allows for a server name of 64 bytes and two application protocols of 10. With more, take
/// [`Config::memory_size`](super::Config::memory_size).
pub const fn memory_size(largest: KeyKind, record_size: usize) -> usize {
    total(largest, record_size, 0, WORD)
}

/// The size for a target whose pointers have `word` bytes. `names` is the cost of the server's name
/// and of the protocols.
pub(super) const fn total(
    largest: KeyKind,
    record_size: usize,
    names: usize,
    word: usize,
) -> usize {
    // With large records, a smaller key can need a buffer that a larger one does without.
    let (mut large, mut kinds) = (0, LENGTHS.as_slice());
    while let [(kind, _), rest @ ..] = kinds
        && *kind as u8 <= largest as u8
    {
        let [hello, key, buffers] = large_blocks(*kind, record_size);
        let sum = buffers.saturating_add(hello + key);
        (large, kinds) = (if sum > large { sum } else { large }, rest);
    }
    let usual_names = name_cost(64) + 2 * protocol_cost(10, word);
    let names = if names > usual_names { names } else { usual_names };
    let fixed = small_blocks(word) + board_blocks(word) + Arena::OVERHEAD / WORD * word;
    large.saturating_add(fixed + names)
}

/// A board's hash has a larger state than ours, and the engine needs rows for it.
const fn board_blocks(word: usize) -> usize {
    104 + 14 * word
}

/// The connection, its state, the transcript and the secrets, with the gaps between them.
const fn small_blocks(word: usize) -> usize {
    760 + 140 * word
}

const fn large_blocks(kind: KeyKind, record_size: usize) -> [usize; 3] {
    let [public_key, ciphertext, private_key] = kind.lengths();
    let record = record_size.saturating_add(RECORD_OVERHEAD);
    // Only a buffer no larger than the ServerHello is sure to fit where the ClientHello was.
    let incoming = if record > kind.server_hello_len() { record } else { 0 };
    let buffers = record.saturating_add(LATE_RECORDS).saturating_add(incoming);
    [public_key + ciphertext + CLIENT_HELLO_OVERHEAD, private_key, buffers]
}

/// The server's name is in the hello, and in what the handshake reports.
pub(super) const fn name_cost(len: usize) -> usize {
    2 * len
}

/// A protocol is in the settings too.
pub(super) const fn protocol_cost(len: usize, word: usize) -> usize {
    3 * len + 8 * word
}

/// The sizes for one attempt to connect.
pub(super) struct Needs {
    /// The documented size, which holds for every attempt.
    pub(super) memory_size: usize,
    /// What the attempt takes of a heap.
    pub(super) blocks: [usize; 4],
    pub(super) outgoing: usize,
    pub(super) incoming: usize,
    /// The largest handshake message that the server may send.
    pub(super) message: usize,
}

impl Needs {
    /// `names` is the cost of the name and the protocols.
    pub(super) fn new(
        [server, ours, largest]: [KeyKind; 3],
        record_size: usize,
        names: usize,
        has_board: bool,
    ) -> Self {
        let [hello, key, buffers] = large_blocks(server, record_size);
        let (record, server_hello) = (record_size + RECORD_OVERHEAD, server.server_hello_len());
        let message = server_hello.max(ours.lengths()[1] + ENCAPSULATION_OVERHEAD);
        // These take the hello's place, and with a large key of our own they are the larger.
        let after_hello = 4 + message + if record > server_hello { 0 } else { server_hello };
        let small = small_blocks(WORD) + names + if has_board { board_blocks(WORD) } else { 0 };
        Self {
            memory_size: total(largest, record_size, names, WORD),
            blocks: [buffers, hello.max(after_hello), key, small],
            outgoing: record + LATE_RECORDS,
            // No limit applies to the ServerHello's record, which is not protected.
            incoming: record.max(server_hello),
            message,
        }
    }
}
