//! The queues that hold a connection's incoming and outgoing bytes.

use std::{cell::RefCell, mem};

use kemtls_proto::{Error, Output};

/// Room of this size is worth passing on.
const BULK: usize = 16 * 1024;
/// One for each direction of two connections.
const MAX_SPARES: usize = 4;
/// More than a stream ever reads or writes at once.
const MAX_SPARE_LEN: usize = 512 * 1024;

thread_local! {
    /// Room that waiting connections gave up. Taking it saves allocating and zeroing anew each
    /// time that one wakes.
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A queue of bytes that holds no memory while its connection is idle.
#[derive(Default)]
pub(crate) struct Buffer {
    /// All initialised, so that room is zeroed once and not for each record.
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Buffer {
    pub(crate) fn filled(&self) -> &[u8] {
        self.bytes.get(self.start..self.end).unwrap_or_default()
    }

    pub(crate) fn filled_mut(&mut self) -> &mut [u8] {
        self.bytes.get_mut(self.start..self.end).unwrap_or_default()
    }

    /// Exactly `len` bytes of room behind what is filled.
    pub(crate) fn room(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() - self.end < len {
            self.compact();
            if self.bytes.len() < BULK
                && let Ok(Some(mut spare)) = SPARES.try_with(|spares| spares.borrow_mut().pop())
                && let Some(front) = spare.get_mut(..self.end)
            {
                front.copy_from_slice(self.filled());
                self.bytes = spare;
            }
            if self.bytes.len() - self.end < len {
                self.bytes.resize(self.end + len, 0);
            }
        }
        self.bytes.get_mut(self.end..self.end + len).unwrap_or_default()
    }

    /// Counts `len` bytes of the room as filled.
    pub(crate) fn grow(&mut self, len: usize) {
        self.end = self.end.saturating_add(len).min(self.bytes.len());
    }

    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        if self.bytes.is_empty() && bytes.len() < BULK {
            self.bytes.extend_from_slice(bytes);
        } else {
            self.room(bytes.len()).copy_from_slice(bytes);
        }
        self.grow(bytes.len());
    }

    pub(crate) fn consume(&mut self, len: usize) {
        self.start = self.start.saturating_add(len).min(self.end);
        if self.start == self.end && len > 0 {
            give_up(mem::take(self).bytes);
        }
    }

    /// Keeps little more than what is filled, for a connection that must wait.
    pub(crate) fn shrink(&mut self) {
        if self.filled().len() < self.bytes.len() / 4 || self.start == self.end {
            let bytes = self.filled().to_vec();
            give_up(mem::replace(self, Self { start: 0, end: bytes.len(), bytes }).bytes);
        }
    }

    fn compact(&mut self) {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
    }
}

fn give_up(bytes: Vec<u8>) {
    if (BULK..=MAX_SPARE_LEN).contains(&bytes.len()) {
        // A thread that is ending has no use for it.
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() < MAX_SPARES {
                spares.push(bytes);
            }
        });
    }
}

impl Output for Buffer {
    fn append(&mut self, len: usize) -> Result<&mut [u8], Error> {
        self.room(len);
        self.grow(len);
        self.bytes.get_mut(self.end - len..self.end).ok_or(Error::OutputFailed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_passes_between_buffers_and_content_does_not() {
        let (mut first, mut second) = (Buffer::default(), Buffer::default());
        first.room(8 * BULK).fill(1);
        first.grow(8 * BULK);
        first.consume(8 * BULK - 3);
        first.shrink();
        assert_eq!((first.filled(), first.bytes.len()), (&[1, 1, 1][..], 3));

        second.extend(&[2]);
        second.extend(&[3]);
        assert_eq!((second.filled(), second.bytes.len()), (&[2, 3][..], 8 * BULK));
        second.consume(2);
        assert_eq!(second.bytes.capacity(), 0);
    }
}
