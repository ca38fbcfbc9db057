//! ServerHello and EncryptedExtensions, with which every flow opens.

use alloc::vec::Vec;
use core::any::Any;

use kemtls_traits::{CipherSuite, Random, SecretBytes};

use super::{ServerContext, ServerCredential};
use crate::{
    Error, Misbehaviour, Settings,
    codec::Writer,
    message::{self, CACHED_CERTIFICATE, ClientHello, LEGACY_VERSION, TLS_1_3, extension, kind},
    negotiated::Parameters,
    record::SizeLimit,
    schedule::HandshakeStage,
    state::{Cx, Handshake},
    transcript::Transcript,
};

/// A ClientHello that we will answer with a ServerHello.
pub(super) struct Opening<'a> {
    pub(super) hello: ClientHello<'a>,
    pub(super) parameters: Parameters,
    /// What stands before the hello in the transcript, after a HelloRetryRequest.
    pub(super) prefix: &'a [u8],
    /// The client sent an early Certificate, with this hello or with the one before it.
    pub(super) early_auth: bool,
}

/// What the answer takes up of the client's offers.
#[derive(Clone, Copy)]
pub(super) enum Accept<'a> {
    Nothing,
    CachedCertificate,
    Ticket { index: u16 },
    StoredKey { early_certificate: Option<&'a [u8]> },
}

/// A ServerHello whose key exchange is done, and that is yet to be sent.
pub(super) struct Reply {
    server_hello: Vec<u8>,
    rest: HelloSent,
}

/// The ServerHello is out. It does not depend on the early secret, but all that follows does.
pub(super) struct HelloSent {
    parameters: Parameters,
    transcript: Transcript,
    key_share_secret: SecretBytes,
    size_limit: Option<SizeLimit>,
    encrypted_extensions: Vec<u8>,
}

impl Opening<'_> {
    pub(super) fn server_name(&self) -> Option<&str> {
        self.parameters.server_name.as_deref()
    }

    /// Whether a credential is configured for the name asked. Without a name, all are.
    pub(super) fn wants(&self, credential: &impl ServerCredential) -> bool {
        self.server_name().is_none_or(|name| credential.is_for(name))
    }

    /// Promises to keep the client's certificate, if it asks for that and we keep any.
    pub(super) fn offer_to_keep(&mut self, settings: &Settings) {
        self.parameters.keeps_certificate =
            settings.kept_certificate && self.hello.extensions.has(extension::KEPT_CERTIFICATE);
    }

    /// Sends both messages, and leaves the handshake keys in place. `psk` is a ticket's secret.
    pub(super) fn answer<C: ServerContext>(
        self,
        cx: &mut Cx<'_, C>,
        accept: Accept<'_>,
        psk: Option<&[u8]>,
    ) -> Result<Handshake, Error> {
        self.reply(cx, accept, None)?.send(cx)?.finish(cx, psk)
    }

    /// Answers the client's key share. Meanwhile the group may do the work of `begun`, or else hash
    /// the hello: see [`Kem::encapsulate_beside`](kemtls_traits::Kem::encapsulate_beside).
    pub(super) fn reply<C: ServerContext>(
        self,
        cx: &mut Cx<'_, C>,
        accept: Accept<'_>,
        begun: Option<&mut dyn Any>,
    ) -> Result<Reply, Error> {
        let (suite, group) = (self.parameters.cipher_suite, self.parameters.group);
        let sizes = group.kem.sizes();
        let mut shares = self.hello.key_shares()?.filter(|(code, _)| *code == group.code);
        let share = match (shares.next(), shares.next()) {
            (Some((_, share)), None) if share.len() == sizes.public_key => share,
            (_, None) => return Err(Misbehaviour::WrongKeyShareLength.into()),
            (_, Some(_)) => return Err(Misbehaviour::DuplicateKeyShare.into()),
        };

        let size_limit = SizeLimit::read(self.hello.extensions)?;

        let early_certificate = match accept {
            Accept::StoredKey { early_certificate } => early_certificate,
            Accept::Nothing | Accept::CachedCertificate | Accept::Ticket { .. } => None,
        };
        let before = [self.prefix, self.hello.raw, early_certificate.unwrap_or_default()];

        let mut random = [0; 32];
        cx.random.fill(&mut random)?;
        let mut answer = |pending: &mut dyn Any| {
            encode_server_hello(&random, &self.hello, suite, sizes.ciphertext, |w| {
                let secret = w.extension(extension::KEY_SHARE, |w| {
                    w.u16(group.code);
                    w.field(2, |w| {
                        let ciphertext = w.space(sizes.ciphertext);
                        group.kem.encapsulate_beside(share, cx.random, ciphertext, pending)
                    })
                });
                accept.acknowledge(w);
                secret.map_err(|error| Error::blaming_peer(error, Misbehaviour::InvalidKeyShare))
            })
        };
        // The encapsulation has idle time for one other job: a decapsulation, or else the hashing.
        let mut transcript = Transcript::new(suite.hash, &[]);
        let (server_hello, key_share_secret) = match begun {
            Some(begun) => {
                before.iter().for_each(|message| transcript.add(message));
                answer(begun)?
            }
            None => transcript.add_beside(&before, answer)?,
        };

        let rest = HelloSent {
            transcript,
            encrypted_extensions: self.encrypted_extensions(cx.context, accept)?,
            parameters: self.parameters,
            key_share_secret,
            size_limit,
        };
        Ok(Reply { server_hello, rest })
    }

    fn encrypted_extensions<C: ServerContext>(
        &self,
        context: &C,
        accept: Accept<'_>,
    ) -> Result<Vec<u8>, Error> {
        // RFC 6066, section 3: the name is acknowledged where it guided our choice.
        let any_is = |wanted| context.credentials().iter().any(|ours| self.wants(ours) == wanted);
        let name_guided = !matches!(accept, Accept::Ticket { .. })
            && self.server_name().is_some()
            && (context.has_selected() || any_is(false) && any_is(true));
        message::encode(kind::ENCRYPTED_EXTENSIONS, 32, |w| {
            w.field(2, |w| {
                if name_guided {
                    w.extension(extension::SERVER_NAME, |_| ());
                }
                if let Some(protocol) = &self.parameters.alpn {
                    w.extension(extension::ALPN, |w| w.field(2, |w| w.bytes_field(1, protocol)));
                }
                if self.hello.extensions.has(extension::RECORD_SIZE_LIMIT) {
                    SizeLimit::ours(context.settings()).write(w);
                }
                if matches!(accept, Accept::CachedCertificate) {
                    w.extension(extension::CACHED_INFO, |w| {
                        w.bytes_field(2, &[CACHED_CERTIFICATE])
                    });
                }
                if self.parameters.keeps_certificate {
                    w.extension(extension::KEPT_CERTIFICATE, |_| ());
                }
            });
        })
    }
}

impl Reply {
    pub(super) fn send<C: ServerContext>(mut self, cx: &mut Cx<'_, C>) -> Result<HelloSent, Error> {
        cx.send(&mut self.rest.transcript, &self.server_hello)?;
        Ok(self.rest)
    }
}

impl HelloSent {
    /// Puts the handshake keys in place, and sends EncryptedExtensions. `early_input` is a ticket's
    /// secret, or the one that was encapsulated to our stored key.
    pub(super) fn finish<C: ServerContext>(
        self,
        cx: &mut Cx<'_, C>,
        early_input: Option<&[u8]>,
    ) -> Result<Handshake, Error> {
        let Self { parameters, mut transcript, key_share_secret, size_limit, encrypted_extensions } =
            self;
        let suite = parameters.cipher_suite;
        let keys = HandshakeStage::new(suite.hash, early_input, &key_share_secret);
        let secrets = keys.traffic_secrets(&transcript.hash());
        cx.write_with(suite, &secrets.server)?;
        cx.read_with(suite, &secrets.client)?;
        if let Some(theirs) = size_limit {
            cx.limit_records(theirs);
        }
        cx.send(&mut transcript, &encrypted_extensions)?;
        Ok(Handshake { parameters, transcript, keys, secrets })
    }
}

impl Accept<'_> {
    /// RFC 8446, section 4.2.11, and AuthKEM-PSK, section 3.1.
    fn acknowledge(self, w: &mut Writer) {
        match self {
            Self::Nothing | Self::CachedCertificate => {}
            Self::Ticket { index } => w.extension(extension::PRE_SHARED_KEY, |w| w.u16(index)),
            Self::StoredKey { early_certificate } => {
                w.extension(extension::STORED_AUTH_KEY, |_| ());
                if early_certificate.is_some() {
                    w.extension(extension::EARLY_AUTH, |_| ());
                }
            }
        }
    }
}

/// A ServerHello or HelloRetryRequest, with about `share_len` bytes of further extensions.
pub(super) fn encode_server_hello<T>(
    random: &[u8; 32],
    hello: &ClientHello<'_>,
    suite: &CipherSuite,
    share_len: usize,
    extensions: impl FnOnce(&mut Writer) -> Result<T, Error>,
) -> Result<(Vec<u8>, T), Error> {
    message::encode_with(kind::SERVER_HELLO, 96 + share_len, |w| {
        w.u16(LEGACY_VERSION);
        w.bytes(random);
        w.bytes_field(1, hello.session_id);
        w.u16(suite.code);
        w.u8(0);
        w.field(2, |w| {
            w.extension(extension::SUPPORTED_VERSIONS, |w| w.u16(TLS_1_3));
            extensions(w)
        })
    })
}
