//! The numbers and the encoding of handshake messages (RFC 5246, 8422).

use super::Error;

pub(super) const CLIENT_HELLO: u8 = 1;
pub(super) const SERVER_HELLO: u8 = 2;
pub(super) const CERTIFICATE: u8 = 11;
pub(super) const SERVER_KEY_EXCHANGE: u8 = 12;
pub(super) const SERVER_HELLO_DONE: u8 = 14;
pub(super) const CLIENT_KEY_EXCHANGE: u8 = 16;
pub(super) const FINISHED: u8 = 20;

pub(super) const VERSION: [u8; 2] = [3, 3];
pub(super) const SERVER_NAME: u16 = 0;
pub(super) const SUPPORTED_GROUPS: u16 = 10;
pub(super) const POINT_FORMATS: u16 = 11;
pub(super) const SIGNATURE_ALGORITHMS: u16 = 13;
pub(super) const KEMS: u16 = 0xFE01;
pub(super) const RENEGOTIATION_INFO: u16 = 0xFF01;

pub(super) const NAMED_CURVE: u8 = 3;
pub(super) const P256: [u8; 2] = [0, 23];
pub(super) const KYBER_512: [u8; 2] = [0, 28];
pub(super) const RSA_PSS_SHA256: [u8; 2] = [8, 4];

pub(super) type Random = [u8; 32];

/// `bytes` behind their length, of `width` bytes.
pub(super) fn field(width: usize, bytes: &[u8]) -> Vec<u8> {
    let length = (bytes.len() as u64).to_be_bytes();
    length.iter().skip(length.len() - width).chain(bytes).copied().collect()
}

pub(super) fn extension(kind: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_be_bytes()[..], &field(2, body)].concat()
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    /// The body of a message of this type.
    pub(super) fn body(message: &'a [u8], kind: u8) -> Result<Self, Error> {
        let mut reader = Self(message);
        reader.expect(&[kind], "the peer sent a message out of order")?;
        reader.field(3)
    }

    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8], Error> {
        Ok(self.0.split_off(..len).ok_or("the peer sent a message that is cut short")?)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        Ok(self.take(N)?.try_into().map_err(|_| "a field has the wrong length")?)
    }

    pub(super) fn field(&mut self, width: usize) -> Result<Self, Error> {
        let len = self.take(width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
        self.take(len).map(Self)
    }

    pub(super) fn expect(&mut self, bytes: &[u8], otherwise: &str) -> Result<(), Error> {
        if self.take(bytes.len())? == bytes { Ok(()) } else { Err(otherwise.into()) }
    }

    pub(super) fn end(self) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err("the peer sent a message that is too long".into())
        }
    }

    /// Whether a list of 16-bit numbers holds this one.
    pub(super) fn lists(self, number: [u8; 2]) -> bool {
        self.0.as_chunks().0.contains(&number)
    }

    /// In a list of extensions, the body of one.
    pub(super) fn extension(mut self, wanted: u16) -> Option<Self> {
        loop {
            let (kind, body) = (self.array().ok()?, self.field(2).ok()?);
            if kind == wanted.to_be_bytes() {
                return Some(body);
            }
        }
    }
}
