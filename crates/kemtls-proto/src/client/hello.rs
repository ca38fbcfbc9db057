//! The first ClientHello, and the second after a HelloRetryRequest.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use kemtls_traits::{CipherSuite, Digest, EphemeralKey, Group, KeyAlgorithm, Random};

use super::{
    ClientContext, StoredKey, Ticket,
    early_auth::{self, EarlyAuth},
    first_flight::FirstFlight,
    server_hello::AwaitServerHello,
};
use crate::{
    Error, Peer, Settings, Work,
    codec::Writer,
    message::{
        self, CACHED_CERTIFICATE, ClientHello, KnownIssuers, LEGACY_VERSION, Message,
        OfferedSchemes, PSK_DHE, TLS_1_3, extension, kind,
    },
    pause::Paused,
    record::SizeLimit,
    schedule::{EarlyStage, Side},
    state::{Cx, Next, State},
};

/// A ClientHello, with the secrets behind what it offers.
pub(super) struct Offer<P> {
    pub(super) hello: Vec<u8>,
    pub(super) shares: Vec<Share>,
    pub(super) stored_key: Option<OfferedKey<P>>,
    pub(super) ticket: Option<(Ticket<P>, Duration)>,
    pub(super) cached: Option<(P, [u8; 32])>,
    /// The first hello named our certificate.
    pub(super) has_named: bool,
}

pub(super) struct Share {
    pub(super) group: &'static Group,
    /// The group under which this key's classical half was sent as well.
    pub(super) half: Option<&'static Group>,
    pub(super) key: Box<dyn EphemeralKey>,
}

impl Share {
    pub(super) fn serves(&self, code: u16) -> bool {
        self.group.code == code || self.half.is_some_and(|half| half.code == code)
    }
}

pub(super) struct OfferedKey<P> {
    pub(super) server: P,
    pub(super) secret: Box<Digest>,
    pub(super) early_auth: Option<EarlyAuth>,
}

pub(crate) fn start<C: ClientContext>(cx: &mut Cx<'_, C>) -> Next<C> {
    let context = cx.context;
    let settings = context.settings();
    let algorithms = &settings.algorithms;
    let (Some(&first_suite), false) =
        (algorithms.cipher_suites.first(), algorithms.groups.is_empty())
    else {
        return Err(Error::Misuse("a client needs a cipher suite and a group").into());
    };
    if algorithms.kems.is_empty() && settings.signature_schemes().next().is_none() {
        return Err(
            Error::Misuse("a client must offer some way for the server to authenticate").into()
        );
    }
    const { assert!(!C::PACED || C::PDK_ONLY && !C::PAUSES && !C::RETRIES) };
    if C::PACED && algorithms.cipher_suites.len() > 1 {
        return Err(Error::Misuse("a paced client has one suite").into());
    }
    // RFC 8446, section 4.2.8.
    let mut groups = algorithms.groups.iter();
    if !settings.key_shares.iter().all(|share| groups.any(|group| group.code == share.code)) {
        return Err(Error::Misuse("key shares must be among the groups, and in their order").into());
    }

    let stored_key = context.stored_key();
    if C::PAUSES {
        let shares = settings.key_shares.iter().map(|group| Work::KeyExchange(group));
        let stored = stored_key.as_ref().map(|key| key.server.authentication().algorithm);
        let mut steps = shares.chain(stored.map(Work::PeerKey));
        if let Some(work) = steps.find(|work| context.pauses_for(*work)) {
            return cx.pause(BeforeHello { work, first_suite });
        }
    }
    send_hello(cx, first_suite, stored_key)
}

struct BeforeHello {
    work: Work<'static>,
    first_suite: &'static CipherSuite,
}

impl<C: ClientContext> Paused<C> for BeforeHello {
    fn work(&self) -> Work<'_> {
        self.work
    }

    fn resume(
        self: Box<Self>,
        _: Box<dyn State<C>>,
        cx: &mut Cx<'_, C>,
        _: Option<&[u8]>,
    ) -> Next<C> {
        send_hello(cx, self.first_suite, cx.context.stored_key())
    }
}

fn send_hello<C: ClientContext>(
    cx: &mut Cx<'_, C>,
    first_suite: &'static CipherSuite,
    stored_key: Option<StoredKey<'_, C::Peer>>,
) -> Next<C> {
    let (context, settings) = (cx.context, cx.context.settings());
    let cached = if C::PDK_ONLY { None } else { context.cached_certificate() };
    let ticket = if C::PDK_ONLY || !settings.resumption { None } else { context.take_ticket() };
    let early_auth =
        if stored_key.is_some() && ticket.is_none() { EarlyAuth::choose(context)? } else { None };
    let has_named = early_auth.as_ref().is_some_and(EarlyAuth::is_named);

    let mut randoms = [[0; 32]; 2];
    cx.random.fill(randoms.as_flattened_mut())?;
    let [random, session_id] = randoms;
    cx.session.client_random = Some(random);

    let size = hello_size(settings, stored_key.as_ref())
        + context.server_name().map_or(0, str::len)
        + settings.alpn.iter().map(|protocol| 1 + protocol.len()).sum::<usize>()
        + size_of_val(context.known_issuers());
    let (hello, (shares, stored_key)) = message::encode_with(kind::CLIENT_HELLO, size, |w| {
        let session_id = if settings.middlebox_compatibility { &session_id[..] } else { &[] };
        write_head(w, &random, session_id, settings);
        w.field(2, |w| {
            write_preferences(w, context);
            if let Some((_, hash)) = &cached {
                write_cached_info(w, context.shortened_certificate().iter().chain([hash]));
            }
            let shares = write_shares(w, &settings.key_shares, cx.random)?;
            let offered =
                stored_key.map(|key| write_stored_key(w, cx, key, early_auth)).transpose()?;
            early_auth::write(w, context, offered.as_ref().and_then(|key| key.early_auth.as_ref()));
            write_ticket(w, ticket.as_ref());
            Ok((shares, offered))
        })
    })?;
    let mut offer = Offer { hello, shares, stored_key, ticket, cached, has_named };
    // A PDK-only client has no ticket, but only this test lets the compiler drop the code for one.
    if !C::PDK_ONLY {
        offer.fill_binder(&[])?;
    }

    cx.session.outbound.owes_change_cipher_spec = settings.middlebox_compatibility;
    if C::PACED {
        let flight = FirstFlight::new(first_suite, &offer.hello);
        return Ok(Box::new(AwaitServerHello::new(offer, Some(flight))));
    }
    cx.session.outbound.first_hello(&offer.hello, cx.out)?;
    let hello_hash = || first_suite.hash.hash(&[&offer.hello]);
    if let Some(early) = offer.begin_early_auth(cx, first_suite, hello_hash)? {
        cx.session.outbound.handshake(early.certificate(context)?, cx.out)?;
    }
    Ok(Box::new(AwaitServerHello::new(offer, None)))
}

/// Where a hello's session id begins: behind the header, the version and the random.
const SESSION_ID_AT: usize = 4 + 2 + 32;

impl<P: Peer> Offer<P> {
    pub(super) fn session_id(&self) -> Option<&[u8]> {
        let (len, rest) = self.hello.get(SESSION_ID_AT..)?.split_first()?;
        rest.get(..usize::from(*len))
    }

    /// Frees the rest of a hello that is written and hashed.
    pub(super) fn keep_only_session_id(&mut self) {
        let len = SESSION_ID_AT + 1 + self.session_id().map_or(0, <[u8]>::len);
        self.hello = self.hello.get(..len).unwrap_or_default().to_vec();
    }

    /// Puts the key for the early Certificate in place, and gives that, if there is one.
    pub(super) fn begin_early_auth<C: ClientContext>(
        &self,
        cx: &mut Cx<'_, C>,
        suite: &'static CipherSuite,
        hello_hash: impl FnOnce() -> Digest,
    ) -> Result<Option<&EarlyAuth>, Error> {
        let Some(OfferedKey { secret, early_auth: Some(early), .. }) = &self.stored_key else {
            return Ok(None);
        };
        // AuthKEM-PSK, sections 3.1 and 4.4.1: our Certificate follows under a key derived from SSs.
        let early_stage = EarlyStage::new(suite.hash, Some(secret));
        cx.write_with(suite, &early_stage.early_handshake_secret(&hello_hash()))?;
        Ok(Some(early))
    }

    /// Turns this into the second ClientHello (RFC 8446, section 4.1.2). `prefix` is what stands
    /// before it in the transcript.
    pub(super) fn retry<C: ClientContext>(
        &mut self,
        cx: &mut Cx<'_, C>,
        suite: &CipherSuite,
        new_group: Option<&'static Group>,
        cookie: Option<&[u8]>,
        prefix: &[u8],
    ) -> Result<(), Error> {
        self.ticket.take_if(|(ticket, _)| !ticket.fits(suite));
        if let Some(stored_key) = &mut self.stored_key {
            stored_key.early_auth = None;
        }
        let first = ClientHello::parse(Message::new(&self.hello))?;
        let (second, ()) = message::encode_with(kind::CLIENT_HELLO, self.hello.len(), |w| {
            write_head(w, first.random, first.session_id, cx.context.settings());
            w.field(2, |w| {
                for (kind, body) in first.extensions.iter() {
                    match (kind, new_group) {
                        (extension::KEY_SHARE, Some(group)) => {
                            self.shares = write_shares(w, &[group], cx.random)?;
                        }
                        (extension::EARLY_AUTH | extension::PRE_SHARED_KEY, _) => {}
                        (extension::KEPT_CERTIFICATE, _) => w.extension(kind, |_| ()),
                        _ => w.extension(kind, |w| w.bytes(body)),
                    }
                }
                if let Some(cookie) = cookie {
                    w.extension(extension::COOKIE, |w| w.bytes_field(2, cookie));
                }
                write_ticket(w, self.ticket.as_ref());
                Ok(())
            })
        })?;
        self.hello = second;
        self.fill_binder(prefix)?;

        // The early Certificate is void, and its key with it.
        cx.session.outbound.key = None;
        cx.session.outbound.change_cipher_spec(cx.out)?;
        cx.session.outbound.handshake(&self.hello, cx.out)
    }

    /// Replaces the zeros that end the hello with the ticket's binder (RFC 8446, section 4.2.11.2).
    fn fill_binder(&mut self, prefix: &[u8]) -> Result<(), Error> {
        const MISFIT: Error =
            Error::Misuse("a ticket's binder does not fit its place in the hello");
        let Some((ticket, _)) = &self.ticket else { return Ok(()) };
        let hash = ticket.suite.hash;
        // The hello ends with the list's length, the binder's length, and the binder.
        let binders_at = self.hello.len().checked_sub(3 + hash.output_len()).ok_or(MISFIT)?;
        let (truncated, binders) = self.hello.split_at_mut(binders_at);
        let binder =
            EarlyStage::new(hash, Some(&ticket.psk)).binder(&hash.hash(&[prefix, truncated]));
        let place = binders.get_mut(3..).filter(|place| place.len() == binder.len());
        place.ok_or(MISFIT)?.copy_from_slice(&binder);
        Ok(())
    }
}

/// Estimates the hello's size, so that it is not copied as it grows. A small heap could not hold
/// two copies.
fn hello_size<P: Peer>(settings: &Settings, stored_key: Option<&StoredKey<'_, P>>) -> usize {
    let shares = settings.key_shares.iter().map(|group| 4 + group.kem.sizes().public_key);
    let encapsulation = match stored_key.map(|key| key.server.authentication().algorithm) {
        Some(KeyAlgorithm::Kem(algorithm)) => algorithm.kem.sizes().ciphertext,
        _ => 0,
    };
    let lists = settings.algorithms.groups.len() + 2 * settings.certificate_schemes.len();
    256 + 2 * lists + shares.sum::<usize>() + encapsulation
}

fn write_head(w: &mut Writer, random: &[u8; 32], session_id: &[u8], settings: &Settings) {
    w.u16(LEGACY_VERSION);
    w.bytes(random);
    w.bytes_field(1, session_id);
    w.codes_field(2, settings.algorithms.cipher_suites.iter().map(|suite| suite.code));
    w.bytes_field(1, &[0]);
}

fn write_preferences<C: ClientContext>(w: &mut Writer, context: &C) {
    let settings = context.settings();
    if let Some(name) = context.server_name() {
        w.extension(extension::SERVER_NAME, |w| {
            w.field(2, |w| {
                w.u8(0);
                w.bytes_field(2, name.as_bytes());
            });
        });
    }
    w.extension(extension::SUPPORTED_VERSIONS, |w| w.codes_field(1, [TLS_1_3]));
    w.extension(extension::SUPPORTED_GROUPS, |w| {
        w.codes_field(2, settings.algorithms.groups.iter().map(|group| group.code));
    });
    OfferedSchemes::write(w, settings.kem_schemes().chain(settings.signature_schemes()), settings);
    if settings.resumption && !C::PDK_ONLY {
        w.extension(extension::PSK_KEY_EXCHANGE_MODES, |w| w.bytes_field(1, &[PSK_DHE]));
    }
    if settings.max_incoming_fragment.is_some() {
        SizeLimit::ours(settings).write(w);
    }
    if !settings.alpn.is_empty() {
        w.extension(extension::ALPN, |w| {
            w.field(2, |w| settings.alpn.iter().for_each(|protocol| w.bytes_field(1, protocol)));
        });
    }
    if !C::PDK_ONLY {
        KnownIssuers::write(w, context);
    }
}

fn write_cached_info<'a>(w: &mut Writer, hashes: impl Iterator<Item = &'a [u8; 32]>) {
    w.extension(extension::CACHED_INFO, |w| {
        w.field(2, |w| {
            for hash in hashes {
                w.u8(CACHED_CERTIFICATE);
                w.bytes_field(1, hash);
            }
        });
    });
}

fn write_shares(
    w: &mut Writer,
    groups: &[&'static Group],
    random: &mut dyn Random,
) -> Result<Vec<Share>, Error> {
    let mut shares: Vec<Share> = Vec::with_capacity(groups.len());
    let mut half_key = Vec::new();
    let write = |w: &mut Writer| {
        for &group in groups {
            let len = group.kem.sizes().public_key;
            let is_half = |hybrid: &&mut Share| {
                hybrid.group.classical_half.is_some_and(|(code, _)| code == group.code)
            };
            w.u16(group.code);
            if let Some(hybrid) = shares.last_mut().filter(is_half)
                && let Some(public_key) = half_key.get(..len)
            {
                w.bytes_field(2, public_key);
                hybrid.half = Some(group);
                continue;
            }
            w.field(2, |w| {
                let public_key = w.space(len);
                shares.push(Share {
                    group,
                    half: None,
                    key: group.kem.ephemeral(random, public_key)?,
                });
                // Should a row's offset be wrong, the next group gets a key of its own.
                let half = group.classical_half.and_then(|(_, offset)| public_key.get(offset..));
                half_key = half.unwrap_or_default().to_vec();
                Ok::<_, Error>(())
            })?;
        }
        Ok::<_, Error>(())
    };
    w.extension(extension::KEY_SHARE, |w| w.field(2, write))?;
    Ok(shares)
}

/// Writes `stored_auth_key` (AuthKEM-PSK, section 4.2.1).
fn write_stored_key<C: ClientContext>(
    w: &mut Writer,
    cx: &mut Cx<'_, C>,
    stored: StoredKey<'_, C::Peer>,
    early_auth: Option<EarlyAuth>,
) -> Result<OfferedKey<C::Peer>, Error> {
    let KeyAlgorithm::Kem(algorithm) = stored.server.authentication().algorithm else {
        return Err(Error::Misuse("a stored key must be a KEM key"));
    };
    let kem_secret = w.extension(extension::STORED_AUTH_KEY, |w| {
        w.bytes_field(1, &stored.fingerprint);
        w.field(2, |w| stored.key.encapsulate(cx.random, w.space(algorithm.kem.sizes().ciphertext)))
    })?;
    let secret = cx.hpke_secret(algorithm, &kem_secret, Side::Server);
    Ok(OfferedKey { server: stored.server, secret: secret.into(), early_auth })
}

/// Leaves the binder zero, since it covers the lengths that are not yet written.
fn write_ticket<P>(w: &mut Writer, ticket: Option<&(Ticket<P>, Duration)>) {
    let Some((ticket, age)) = ticket else { return };
    w.extension(extension::PRE_SHARED_KEY, |w| {
        w.field(2, |w| {
            w.bytes_field(2, &ticket.identity);
            w.u32((age.as_millis() as u32).wrapping_add(ticket.age_add));
        });
        w.field(2, |w| {
            w.field(1, |w| {
                w.space(ticket.suite.hash.output_len());
            });
        });
    });
}
