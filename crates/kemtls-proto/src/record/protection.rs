//! The AEAD protection of records under one traffic secret.

use alloc::boxed::Box;

use kemtls_traits::{AeadKey, CipherSuite, Digest, TAG_LEN};
use zeroize::Zeroizing;

use super::{HEADER_LEN, Output, content};
use crate::{Error, schedule::Expander};

/// One direction's traffic key and sequence number (RFC 8446, sections 5.2, 5.3 and 7.3).
pub(crate) struct Protection {
    suite: &'static CipherSuite,
    secret: Box<Digest>,
    key: Box<dyn AeadKey>,
    iv: Zeroizing<[u8; 12]>,
    sequence: u64,
}

impl Protection {
    pub(crate) fn new(suite: &'static CipherSuite, secret: Digest) -> Result<Self, Error> {
        // A longer digest would have been cut, here and throughout the key schedule.
        if secret.len() != suite.hash.output_len() {
            return Err(Error::Misuse("a hash has at most 48 bytes"));
        }
        let key_len = suite.aead.key_len();
        let [key, iv] =
            &Expander::new(suite.hash, &secret).expand_two([("key", key_len), ("iv", 12)], &[]);
        let (Some(key), Some(iv)) = (key.get(..key_len), iv.first_chunk()) else {
            return Err(Error::Misuse("an AEAD's key and nonce are at most as long as a digest"));
        };
        let (key, iv) = (suite.aead.key(key)?, Zeroizing::new(*iv));
        Ok(Self { suite, secret: secret.into(), key, iv, sequence: 0 })
    }

    /// The key that follows a KeyUpdate (RFC 8446, section 7.2).
    pub(crate) fn updated(&self) -> Result<Self, Error> {
        let next = Expander::new(self.suite.hash, &self.secret).derive("traffic upd", &[]);
        Self::new(self.suite, next)
    }

    /// True when the key has just one record left, which the KeyUpdate needs.
    pub(crate) fn needs_update(&self) -> bool {
        self.sequence >= self.suite.record_limit.saturating_sub(1)
    }

    pub(crate) fn seal(
        &mut self,
        content_type: u8,
        plaintext: &[u8],
        out: &mut dyn Output,
    ) -> Result<usize, Error> {
        let nonce = self.nonce();
        self.advance()?;
        let len = plaintext.len() + 1 + TAG_LEN;
        let record = out.append(HEADER_LEN + len)?;
        let (header, body) = record.split_first_chunk_mut().ok_or(Error::OutputFailed)?;
        *header = [content::APPLICATION_DATA, 3, 3, (len >> 8) as u8, len as u8];
        // The output will be sent whatever happens here, so it may not be left with plaintext.
        let sealed = self.key.seal_from(&nonce, header, plaintext, content_type, body);
        sealed.inspect_err(|_| body.fill(0))?;
        Ok(HEADER_LEN + len)
    }

    /// Decrypts `body` in place and gives the padded inner plaintext, or `None` if it is not
    /// under this key, in which case the sequence number stays.
    pub(crate) fn open<'a>(
        &mut self,
        header: &[u8; HEADER_LEN],
        body: &'a mut [u8],
    ) -> Result<Option<&'a [u8]>, Error> {
        let Some(len) = body.len().checked_sub(TAG_LEN) else { return Ok(None) };
        if self.key.open(&self.nonce(), header, body).is_err() {
            return Ok(None);
        }
        self.advance()?;
        Ok(body.get(..len))
    }

    fn nonce(&self) -> [u8; 12] {
        let mut nonce = *self.iv;
        let tail = nonce.iter_mut().skip(4);
        tail.zip(self.sequence.to_be_bytes()).for_each(|(byte, count)| *byte ^= count);
        nonce
    }

    fn advance(&mut self) -> Result<(), Error> {
        let next = self.sequence.checked_add(1);
        self.sequence = next.ok_or(Error::Misuse("a traffic key ran out of sequence numbers"))?;
        Ok(())
    }
}
