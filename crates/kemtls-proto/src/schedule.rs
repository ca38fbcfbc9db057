//! The key schedule: RFC 8446, section 7.1, with KEMTLS's further stage. Each stage is a type,
//! and is consumed to reach the next.

use alloc::boxed::Box;

use kemtls_traits::{Digest, Hash, HmacKey};
use subtle::ConstantTimeEq;

use crate::{
    Error, Misbehaviour,
    precomputed::{empty_hash, handshake_salt},
};

/// Which of the two peers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Server,
}

/// A secret with the label that it has in a key log.
pub(crate) struct Secret {
    pub(crate) label: &'static str,
    /// Boxed, as is each secret that a state holds: a state is moved out of memory that is then
    /// freed unwiped.
    pub(crate) value: Box<Digest>,
}

/// A secret for each direction.
pub(crate) struct TrafficSecrets {
    pub(crate) client: Secret,
    pub(crate) server: Secret,
}

pub(crate) struct EarlyStage(Expander);

impl EarlyStage {
    /// `input` is a resumption PSK or, in PDK, the secret encapsulated to the server.
    pub(crate) fn new(hash: &'static dyn Hash, input: Option<&[u8]>) -> Self {
        Self(Expander::extract(hash, &[], input))
    }

    /// RFC 8446, section 4.2.11.2.
    pub(crate) fn binder(&self, truncated_hello: &Digest) -> Digest {
        let binder_key = self.0.derive("res binder", &empty_hash(self.0.hash));
        finished_key(self.0.hash, &binder_key).verify_data(truncated_hello)
    }

    pub(crate) fn early_handshake_secret(&self, hello: &Digest) -> Secret {
        self.0.secret("c e hs traffic", "CLIENT_EARLY_HANDSHAKE_TRAFFIC_SECRET", hello)
    }

    pub(crate) fn into_handshake(self, key_share_secret: &[u8]) -> HandshakeStage {
        HandshakeStage(self.0.next(Some(key_share_secret)))
    }
}

pub(crate) struct HandshakeStage(Expander);

impl HandshakeStage {
    /// Passes through the early stage, whose input is as for [`EarlyStage::new`].
    pub(crate) fn new(
        hash: &'static dyn Hash,
        early_input: Option<&[u8]>,
        key_share_secret: &[u8],
    ) -> Self {
        match (early_input, handshake_salt(hash)) {
            (None, Some(salt)) => Self(Expander::extract(hash, salt, Some(key_share_secret))),
            _ => EarlyStage::new(hash, early_input).into_handshake(key_share_secret),
        }
    }

    pub(crate) fn traffic_secrets(&self, transcript: &Digest) -> TrafficSecrets {
        let log_labels = ["CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET"];
        self.0.traffic_secrets(["c hs traffic", "s hs traffic"], log_labels, transcript)
    }

    /// The full KEMTLS handshake: from here on, only the holder of the server's key can follow.
    pub(crate) fn into_authenticated(self, server_secret: &[u8]) -> AuthenticatedStage {
        AuthenticatedStage(self.0.next(Some(server_secret)))
    }

    /// Signed TLS and PDK. Only PDK can have a `client_secret`.
    pub(crate) fn into_main(self, client_secret: Option<&[u8]>) -> MainStage {
        MainStage(self.0.next(client_secret))
    }
}

pub(crate) struct AuthenticatedStage(Expander);

impl AuthenticatedStage {
    pub(crate) fn traffic_secrets(&self, transcript: &Digest) -> TrafficSecrets {
        let log_labels =
            ["CLIENT_AUTH_HANDSHAKE_TRAFFIC_SECRET", "SERVER_AUTH_HANDSHAKE_TRAFFIC_SECRET"];
        self.0.traffic_secrets(["c ahs traffic", "s ahs traffic"], log_labels, transcript)
    }

    pub(crate) fn into_main(self, client_secret: Option<&[u8]>) -> MainStage {
        MainStage(self.0.next(client_secret))
    }
}

pub(crate) struct MainStage(Expander);

impl MainStage {
    /// KEMTLS and PDK take Finished keys from this stage, which every encapsulation has entered.
    pub(crate) fn finished_key(&self, sender: Side) -> FinishedKey {
        let label = match sender {
            Side::Client => "client finished",
            Side::Server => "server finished",
        };
        FinishedKey { hash: self.0.hash, key: self.0.derive(label, &[]).into() }
    }

    pub(crate) fn client_traffic_secret(&self, transcript: &Digest) -> Secret {
        self.0.secret("c ap traffic", "CLIENT_TRAFFIC_SECRET_0", transcript)
    }

    pub(crate) fn server_traffic_secret(&self, transcript: &Digest) -> Secret {
        self.0.secret("s ap traffic", "SERVER_TRAFFIC_SECRET_0", transcript)
    }

    pub(crate) fn exporter_secret(&self, transcript: &Digest) -> Secret {
        self.0.secret("exp master", "EXPORTER_SECRET", transcript)
    }

    pub(crate) fn into_resumption(self, transcript: &Digest) -> ResumptionSecret {
        ResumptionSecret { hash: self.0.hash, secret: self.0.derive("res master", transcript) }
    }
}

pub(crate) struct ResumptionSecret {
    hash: &'static dyn Hash,
    secret: Digest,
}

impl ResumptionSecret {
    /// RFC 8446, section 4.6.1.
    pub(crate) fn psk(&self, nonce: &[u8]) -> Digest {
        Expander::new(self.hash, &self.secret).derive("resumption", nonce)
    }
}

pub(crate) struct FinishedKey {
    hash: &'static dyn Hash,
    key: Box<Digest>,
}

/// Signed TLS takes a Finished key from the sender's handshake secret (RFC 8446, section 4.4.4).
pub(crate) fn finished_key(hash: &'static dyn Hash, base: &Digest) -> FinishedKey {
    FinishedKey { hash, key: Expander::new(hash, base).derive("finished", &[]).into() }
}

impl FinishedKey {
    pub(crate) fn verify_data(&self, transcript: &Digest) -> Digest {
        self.hash.hmac_key(&self.key).sign(&[transcript])
    }

    pub(crate) fn verify(&self, transcript: &Digest, received: &[u8]) -> Result<(), Error> {
        if received.len() != self.hash.output_len() {
            return Err(Error::Malformed("Finished"));
        }
        check_mac(&self.verify_data(transcript), received, Misbehaviour::WrongFinished)
    }
}

pub(crate) fn check_mac(ours: &[u8], theirs: &[u8], reason: Misbehaviour) -> Result<(), Error> {
    if ours.ct_eq(theirs).into() { Ok(()) } else { Err(reason.into()) }
}

/// RFC 8446, section 7.5.
pub(crate) fn export(
    hash: &'static dyn Hash,
    exporter_secret: &Digest,
    label: &[u8],
    context: &[u8],
    out: &mut [u8],
) -> Result<(), Error> {
    if label.len() > 255 - LABEL_PREFIX.len() {
        return Err(Error::Misuse("an exporter's label has at most 249 bytes"));
    }
    if out.len() > 255 * hash.output_len() {
        return Err(Error::Misuse("an exporter gives at most 255 times the hash's length"));
    }
    let secret = Expander::new(hash, exporter_secret).derive(label, &empty_hash(hash));
    Expander::new(hash, &secret).expand_label(b"exporter", &hash.hash(&[context]), out);
    Ok(())
}

const LABEL_PREFIX: &[u8; 6] = b"tls13 ";

/// A secret, prepared as an HMAC key once for all that is expanded from it.
pub(crate) struct Expander {
    hash: &'static dyn Hash,
    key: Box<dyn HmacKey>,
}

impl Expander {
    pub(crate) fn new(hash: &'static dyn Hash, secret: &[u8]) -> Self {
        Self { hash, key: hash.hmac_key(secret) }
    }

    /// HKDF-Extract. No input means a digest's length of zeros; HMAC pads an empty salt to that.
    fn extract(hash: &'static dyn Hash, salt: &[u8], input: Option<&[u8]>) -> Self {
        let zeros = [0; 48].get(..hash.output_len()).unwrap_or_default();
        Self::new(hash, &hash.hmac_key(salt).sign(&[input.unwrap_or(zeros)]))
    }

    fn next(self, input: Option<&[u8]>) -> Self {
        Self::extract(self.hash, &self.derive("derived", &empty_hash(self.hash)), input)
    }

    fn secret(&self, label: &str, log_label: &'static str, transcript: &Digest) -> Secret {
        Secret { label: log_label, value: self.derive(label, transcript).into() }
    }

    /// The labels are the client's and then the server's.
    fn traffic_secrets(
        &self,
        labels: [&str; 2],
        [client_label, server_label]: [&'static str; 2],
        transcript: &Digest,
    ) -> TrafficSecrets {
        let len = self.hash.output_len();
        let [client, server] = &self.expand_two([(labels[0], len), (labels[1], len)], transcript);
        TrafficSecrets {
            client: Secret { label: client_label, value: client.clone().into() },
            server: Secret { label: server_label, value: server.clone().into() },
        }
    }

    /// HKDF-Expand-Label for two labels at once, each with a length of at most a digest's. The
    /// results are whole digests, which the caller cuts to those lengths.
    pub(crate) fn expand_two(&self, labels: [(&str, usize); 2], context: &[u8]) -> [Digest; 2] {
        let [(first, first_len), (second, second_len)] = labels;
        let (first, second, context_len) = (first.as_bytes(), second.as_bytes(), context.len());
        let (before, after) = (&[context_len as u8], &[1]);
        self.key.sign_two(
            &[&label_head(first, first_len), first, before, context, after],
            &[&label_head(second, second_len), second, before, context, after],
        )
    }

    /// HKDF-Expand-Label to a digest's length.
    pub(crate) fn derive(&self, label: impl AsRef<[u8]>, context: &[u8]) -> Digest {
        self.block(&[], label.as_ref(), context, self.hash.output_len(), 1)
    }

    /// HKDF-Expand-Label, to at most 255 digests.
    pub(crate) fn expand_label(&self, label: &[u8], context: &[u8], out: &mut [u8]) {
        let len = out.len();
        let mut previous = Digest::new(&[]);
        for (chunk, counter) in out.chunks_mut(self.hash.output_len().max(1)).zip(1..=u8::MAX) {
            previous = self.block(&previous, label, context, len, counter);
            chunk.iter_mut().zip(previous.iter()).for_each(|(to, from)| *to = *from);
        }
    }

    fn block(&self, previous: &[u8], label: &[u8], context: &[u8], len: usize, n: u8) -> Digest {
        let context_len = [context.len() as u8];
        self.key.sign(&[previous, &label_head(label, len), label, &context_len, context, &[n]])
    }
}

/// The start of an `HkdfLabel`: the output's length, the label's length, and the label's prefix.
fn label_head(label: &[u8], len: usize) -> [u8; 9] {
    let [a, b, c, d, e, f] = *LABEL_PREFIX;
    [(len >> 8) as u8, len as u8, (LABEL_PREFIX.len() + label.len()) as u8, a, b, c, d, e, f]
}
