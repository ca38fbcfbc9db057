//! Records, their protection (RFC 5288), and the transcript.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    digest::{Context, Digest, SHA384},
};

use super::{
    Error,
    wire::{Reader, VERSION, field},
};

const CHANGE_CIPHER_SPEC: u8 = 20;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const DATA: u8 = 23;
const MAX_PLAINTEXT: usize = 1 << 14;
const MAX_MESSAGE: usize = 128 * 1024;
const TAG_LEN: usize = 16;
const UNDECRYPTABLE: &str = "a record does not decrypt";

pub(super) enum Incoming {
    /// With its header. It is in the transcript already.
    Message(Vec<u8>),
    Data(Vec<u8>),
}

pub(super) struct Records {
    pub(super) outgoing: Vec<u8>,
    incoming: Vec<u8>,
    messages: Vec<u8>,
    transcript: Context,
    write_key: Option<Key>,
    read_key: Option<Key>,
    /// Takes effect with the peer's ChangeCipherSpec, before which no message may come.
    next_read_key: Option<Key>,
}

pub(super) struct Key {
    key: LessSafeKey,
    salt: [u8; 4],
    sequence: u64,
}

impl Key {
    pub(super) fn new(key: &[u8], salt: [u8; 4]) -> Result<Self, Error> {
        let key = UnboundKey::new(&AES_256_GCM, key).map_err(|_| "a key has the wrong length")?;
        Ok(Self { key: LessSafeKey::new(key), salt, sequence: 0 })
    }

    fn next(
        &mut self,
        kind: u8,
        explicit: &[u8],
        len: usize,
    ) -> Result<(Nonce, Aad<Vec<u8>>), Error> {
        let nonce = Nonce::try_assume_unique_for_key(&[&self.salt, explicit].concat());
        let header =
            [&self.sequence.to_be_bytes()[..], &[kind], &VERSION, &(len as u16).to_be_bytes()];
        self.sequence += 1;
        Ok((nonce.map_err(|_| UNDECRYPTABLE)?, Aad::from(header.concat())))
    }

    fn seal(&mut self, kind: u8, plaintext: &[u8]) -> Result<Vec<u8>, Error> {
        let (explicit, mut body) = (self.sequence.to_be_bytes(), plaintext.to_vec());
        let (nonce, aad) = self.next(kind, &explicit, body.len())?;
        self.key.seal_in_place_append_tag(nonce, aad, &mut body).map_err(|_| "cannot encrypt")?;
        Ok([&explicit[..], &body].concat())
    }

    fn open(&mut self, kind: u8, record: &[u8]) -> Result<Vec<u8>, Error> {
        let (explicit, sealed) = record.split_at_checked(8).ok_or(UNDECRYPTABLE)?;
        let (nonce, aad) = self.next(kind, explicit, sealed.len().saturating_sub(TAG_LEN))?;
        let mut body = sealed.to_vec();
        Ok(self.key.open_in_place(nonce, aad, &mut body).map_err(|_| UNDECRYPTABLE)?.to_vec())
    }
}

impl Records {
    pub(super) fn new() -> Self {
        Self {
            outgoing: Vec::new(),
            incoming: Vec::new(),
            messages: Vec::new(),
            transcript: Context::new(&SHA384),
            write_key: None,
            read_key: None,
            next_read_key: None,
        }
    }

    pub(super) fn transcript_hash(&self) -> Digest {
        self.transcript.clone().finish()
    }

    pub(super) fn send_message(&mut self, kind: u8, parts: &[&[u8]]) -> Result<(), Error> {
        let message = [&[kind][..], &field(3, &parts.concat())].concat();
        self.transcript.update(&message);
        self.send(HANDSHAKE, &message)
    }

    pub(super) fn send_data(&mut self, data: &[u8]) -> Result<(), Error> {
        self.send(DATA, data)
    }

    pub(super) fn change_write_key(&mut self, key: Key) -> Result<(), Error> {
        self.send(CHANGE_CIPHER_SPEC, &[1])?;
        self.write_key = Some(key);
        Ok(())
    }

    pub(super) fn expect_read_key(&mut self, key: Key) {
        self.next_read_key = Some(key);
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.incoming.extend(bytes);
    }

    /// `None` when more bytes must come.
    pub(super) fn next(&mut self) -> Result<Option<Incoming>, Error> {
        loop {
            if let Some(message) = self.next_message()? {
                return Ok(Some(Incoming::Message(message)));
            }
            let mut reader = Reader(&self.incoming);
            let (Ok([kind, major, minor]), Ok(body)) = (reader.array(), reader.field(2)) else {
                return Ok(None);
            };
            // A ClientHello usually stands in a record of TLS 1.0.
            if [major, minor] != VERSION && (kind != HANDSHAKE || [major, minor] != [3, 1]) {
                return Err("the peer sent a record of another version".into());
            }
            let payload = match &mut self.read_key {
                Some(key) => key.open(kind, body.0)?,
                None => body.0.to_vec(),
            };
            self.incoming.drain(..self.incoming.len() - reader.0.len());
            match (kind, payload.as_slice()) {
                (HANDSHAKE, _) => self.messages.extend(payload),
                (DATA, _) => return Ok(Some(Incoming::Data(payload))),
                (CHANGE_CIPHER_SPEC, [1])
                    if self.next_read_key.is_some() && self.messages.is_empty() =>
                {
                    self.read_key = self.next_read_key.take();
                }
                (ALERT, [_, alert]) => {
                    return Err(Error(format!("the peer sent the alert {alert}")));
                }
                _ => return Err("the peer sent a record out of order".into()),
            }
        }
    }

    fn next_message(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let mut reader = Reader(&self.messages);
        if reader.take(1).and_then(|_| reader.field(3)).is_err() {
            let is_small = self.messages.len() <= MAX_MESSAGE;
            return if is_small { Ok(None) } else { Err("a message passes 128 KiB".into()) };
        }
        if self.next_read_key.is_some() {
            return Err("the peer sent a message before its ChangeCipherSpec".into());
        }
        let message: Vec<u8> =
            self.messages.drain(..self.messages.len() - reader.0.len()).collect();
        self.transcript.update(&message);
        Ok(Some(message))
    }

    fn send(&mut self, kind: u8, payload: &[u8]) -> Result<(), Error> {
        for part in payload.chunks(MAX_PLAINTEXT) {
            let sealed = self.write_key.as_mut().map(|key| key.seal(kind, part)).transpose()?;
            self.outgoing.extend(
                [&[kind][..], &VERSION, &field(2, sealed.as_deref().unwrap_or(part))].concat(),
            );
        }
        Ok(())
    }
}
