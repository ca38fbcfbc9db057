//! Cuts what we send into records, and encrypts them.

use alloc::vec::Vec;
use core::num::NonZero;

use super::{HEADER_LEN, MAX_PLAINTEXT, Output, Protection, SizeLimit, content};
use crate::{Alert, Error, message::kind};

/// The sending half of the record layer.
pub(crate) struct Outbound {
    pub(crate) key: Option<Protection>,
    /// Middlebox compatibility: one ChangeCipherSpec precedes the first protected record.
    pub(crate) owes_change_cipher_spec: bool,
    /// The peer asked for a KeyUpdate. It waits for our next data, so that a peer which asks
    /// and never reads cannot fill our output (RFC 8446, section 4.6.3).
    pub(crate) owes_key_update: bool,
    /// NewSessionTicket messages, which wait for our first data or our close_notify. A client that
    /// only writes may have closed its socket by now. Any byte from us would then draw a reset,
    /// and the client's system would discard what it had yet to send.
    pub(crate) tickets: Vec<Vec<u8>>,
    /// All bytes written, but for records of application data.
    pub(crate) control_bytes: usize,
    /// Its type lets the compiler drop the panic for a chunk of no bytes.
    fragment: NonZero<usize>,
}

impl Outbound {
    pub(crate) fn new(max_fragment: usize) -> Self {
        Self {
            key: None,
            owes_change_cipher_spec: false,
            owes_key_update: false,
            tickets: Vec::new(),
            control_bytes: 0,
            fragment: NonZero::new(max_fragment.min(MAX_PLAINTEXT))
                .unwrap_or(NonZero::<usize>::MIN),
        }
    }

    /// Takes the peer's limit, once the last unprotected message is out.
    pub(crate) fn limit(&mut self, limit: SizeLimit) {
        self.fragment = NonZero::new(limit.0).map_or(self.fragment, |max| self.fragment.min(max));
    }

    pub(crate) fn fragment(&self) -> usize {
        self.fragment.get()
    }

    pub(crate) fn handshake(&mut self, message: &[u8], out: &mut dyn Output) -> Result<(), Error> {
        message
            .chunks(self.fragment())
            .try_for_each(|part| self.control(content::HANDSHAKE, part, out))
    }

    /// Old servers expect TLS 1.0 on the records of a first ClientHello (RFC 8446, section 5.1).
    pub(crate) fn first_hello(&mut self, hello: &[u8], out: &mut dyn Output) -> Result<(), Error> {
        hello
            .chunks(self.fragment())
            .try_for_each(|part| self.plain(content::HANDSHAKE, 1, part, out))
    }

    pub(crate) fn alert(&mut self, alert: Alert, out: &mut dyn Output) -> Result<(), Error> {
        if alert != Alert::CLOSE_NOTIFY {
            return self.control(content::ALERT, &[2, alert.0], out);
        }
        self.send_tickets(out)?;
        self.control(content::ALERT, &[1, alert.0], out)
    }

    pub(crate) fn data(&mut self, data: &[u8], out: &mut dyn Output) -> Result<(), Error> {
        for part in data.chunks(self.fragment()) {
            self.send_tickets(out)?;
            if self.owes_key_update || self.traffic_key()?.needs_update() {
                self.update_key(false, out)?;
            }
            self.traffic_key()?.seal(content::APPLICATION_DATA, part, out)?;
        }
        Ok(())
    }

    pub(crate) fn update_key(&mut self, request: bool, out: &mut dyn Output) -> Result<(), Error> {
        let key = self.traffic_key()?;
        key.seal(content::HANDSHAKE, &[kind::KEY_UPDATE, 0, 0, 1, request.into()], out)?;
        *key = key.updated()?;
        // An update that itself asks for one does not answer the peer's request.
        self.owes_key_update &= request;
        Ok(())
    }

    pub(crate) fn change_cipher_spec(&mut self, out: &mut dyn Output) -> Result<(), Error> {
        if core::mem::take(&mut self.owes_change_cipher_spec) {
            self.plain(content::CHANGE_CIPHER_SPEC, 3, &[1], out)?;
        }
        Ok(())
    }

    fn send_tickets(&mut self, out: &mut dyn Output) -> Result<(), Error> {
        core::mem::take(&mut self.tickets).iter().try_for_each(|ticket| self.handshake(ticket, out))
    }

    fn traffic_key(&mut self) -> Result<&mut Protection, Error> {
        self.key.as_mut().ok_or(Error::Misuse("there is no traffic key yet"))
    }

    fn control(&mut self, content: u8, payload: &[u8], out: &mut dyn Output) -> Result<(), Error> {
        if self.key.is_none() {
            return self.plain(content, 3, payload, out);
        }
        self.change_cipher_spec(out)?;
        let len = self.traffic_key()?.seal(content, payload, out)?;
        self.control_bytes = self.control_bytes.saturating_add(len);
        Ok(())
    }

    fn plain(
        &mut self,
        content: u8,
        minor_version: u8,
        payload: &[u8],
        out: &mut dyn Output,
    ) -> Result<(), Error> {
        let len = payload.len();
        match out.append(HEADER_LEN + len)?.split_first_chunk_mut() {
            Some((header, body)) if body.len() == len => {
                *header = [content, 3, minor_version, (len >> 8) as u8, len as u8];
                body.iter_mut().zip(payload).for_each(|(to, from)| *to = *from);
            }
            _ => return Err(Error::OutputFailed),
        }
        self.control_bytes = self.control_bytes.saturating_add(HEADER_LEN + len);
        Ok(())
    }
}
