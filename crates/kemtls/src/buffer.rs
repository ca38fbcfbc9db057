use kemtls_proto::{Error, Output};

/// A buffer that held this much is in a bulk transfer, and worth keeping for the next record.
const BULK: usize = 16 * 1024;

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
        if self.bytes.is_empty() {
            self.bytes.extend_from_slice(bytes);
        } else {
            self.room(bytes.len()).copy_from_slice(bytes);
        }
        self.grow(bytes.len());
    }

    pub(crate) fn consume(&mut self, len: usize) {
        self.start = self.start.saturating_add(len).min(self.end);
        if self.start == self.end && len > 0 {
            if self.end < BULK {
                self.bytes = Vec::new();
            }
            (self.start, self.end) = (0, 0);
        }
    }

    pub(crate) fn release_if_empty(&mut self) {
        if self.start == self.end {
            *self = Self::default();
        }
    }

    fn compact(&mut self) {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
    }
}

impl Output for Buffer {
    fn append(&mut self, len: usize) -> Result<&mut [u8], Error> {
        self.room(len);
        self.grow(len);
        self.bytes.get_mut(self.end - len..self.end).ok_or(Error::OutputFailed)
    }
}
