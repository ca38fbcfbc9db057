//! TLS's presentation language (RFC 8446, section 3).

use alloc::vec::Vec;

use crate::Error;

/// Reads from the front of a message. Running short is an error that names the message.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    what: &'static str,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { rest: bytes, what }
    }

    pub(crate) fn rest(self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub(crate) fn malformed(&self) -> Error {
        Error::Malformed(self.what)
    }

    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8], Error> {
        let (taken, rest) = self.rest.split_at_checked(len).ok_or(Error::Malformed(self.what))?;
        self.rest = rest;
        Ok(taken)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<&'a [u8; N], Error> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Error::Malformed(self.what))?;
        self.rest = rest;
        Ok(taken)
    }

    pub(crate) fn u8(&mut self) -> Result<u8, Error> {
        self.array().map(|bytes| u8::from_be_bytes(*bytes))
    }

    pub(crate) fn u16(&mut self) -> Result<u16, Error> {
        self.array().map(|bytes| u16::from_be_bytes(*bytes))
    }

    pub(crate) fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(|bytes| u32::from_be_bytes(*bytes))
    }

    /// The field behind a length of `width` bytes.
    pub(crate) fn field(&mut self, width: usize) -> Result<Self, Error> {
        let len = self.take(width)?.iter().fold(0, |len, byte| len << 8 | usize::from(*byte));
        Ok(Self::new(self.take(len)?, self.what))
    }

    /// As [`Reader::field`], for one that may not be empty.
    pub(crate) fn filled_field(&mut self, width: usize) -> Result<Self, Error> {
        let field = self.field(width)?;
        if field.is_empty() { Err(self.malformed()) } else { Ok(field) }
    }

    /// A field that is not empty and is all that remains.
    pub(crate) fn only_field(mut self, width: usize) -> Result<Self, Error> {
        let field = self.filled_field(width)?;
        self.end().map(|()| field)
    }

    /// A number that is all that remains.
    pub(crate) fn only_u16(mut self) -> Result<u16, Error> {
        let value = self.u16()?;
        self.end().map(|()| value)
    }

    pub(crate) fn end(self) -> Result<(), Error> {
        if self.is_empty() { Ok(()) } else { Err(self.malformed()) }
    }

    /// All that remains, as 16-bit numbers.
    pub(crate) fn codes(self) -> Result<Codes<'a>, Error> {
        match self.rest.as_chunks() {
            (codes, []) => Ok(Codes(codes)),
            _ => Err(self.malformed()),
        }
    }
}

/// A list of 16-bit numbers, as it arrived.
#[derive(Clone, Copy, Default)]
pub(crate) struct Codes<'a>(&'a [[u8; 2]]);

impl Codes<'_> {
    pub(crate) fn iter(self) -> impl Iterator<Item = u16> {
        self.0.iter().map(|code| u16::from_be_bytes(*code))
    }

    pub(crate) fn contains(self, code: u16) -> bool {
        self.0.contains(&code.to_be_bytes())
    }
}

/// Builds a message. A field that outgrows its length is reported once, at the end.
pub(crate) struct Writer {
    bytes: Vec<u8>,
    overflowed: bool,
}

impl Writer {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), overflowed: false }
    }

    pub(crate) fn u8(&mut self, value: u8) {
        self.bytes.push(value);
    }

    pub(crate) fn u16(&mut self, value: u16) {
        self.bytes(&value.to_be_bytes());
    }

    pub(crate) fn u32(&mut self, value: u32) {
        self.bytes(&value.to_be_bytes());
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Appends `len` bytes for an algorithm to fill in place.
    pub(crate) fn space(&mut self, len: usize) -> &mut [u8] {
        let start = self.bytes.len();
        self.bytes.resize(start + len, 0);
        self.bytes.get_mut(start..).unwrap_or_default()
    }

    /// What `write` appends, behind its length in `width` bytes.
    pub(crate) fn field<T>(&mut self, width: usize, write: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.bytes.len();
        self.space(width);
        let result = write(self);
        self.close_field(start, width);
        result
    }

    fn close_field(&mut self, start: usize, width: usize) {
        let mut len = self.bytes.len() - start - width;
        for byte in self.bytes.iter_mut().skip(start).take(width).rev() {
            *byte = len as u8;
            len >>= 8;
        }
        self.overflowed |= len != 0;
    }

    pub(crate) fn bytes_field(&mut self, width: usize, bytes: &[u8]) {
        self.field(width, |w| w.bytes(bytes));
    }

    pub(crate) fn codes_field(&mut self, width: usize, codes: impl IntoIterator<Item = u16>) {
        self.field(width, |w| codes.into_iter().for_each(|code| w.u16(code)));
    }

    pub(crate) fn extension<T>(&mut self, kind: u16, write: impl FnOnce(&mut Self) -> T) -> T {
        self.u16(kind);
        self.field(2, write)
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>, Error> {
        if self.overflowed {
            return Err(Error::Misuse("a key, name or list is too long for its handshake field"));
        }
        Ok(self.bytes)
    }
}
