//! The ServerHello decides the flow: resumption, PDK, or a certificate.

use alloc::{boxed::Box, vec::Vec};
use core::any::Any;

use kemtls_traits::{CipherSuite, Group, SecretBytes};

use super::{
    ClientContext, certificate,
    first_flight::{FirstFlight, Unwritten},
    hello::{Offer, Share},
    pdk, signed,
};
use crate::{
    Error, Misbehaviour, Peer, Work,
    message::{Extensions, Message, ServerHello, extension},
    negotiated::{Naming, Parameters},
    schedule::HandshakeStage,
    state::{Cx, Handshake, Next, State},
    transcript::{Transcript, retry_prefix},
};

/// A cookie must fit among the second hello's extensions, beside a key share and a ticket.
const MAX_COOKIE_LEN: usize = 16 * 1024;

pub(super) struct AwaitServerHello<P> {
    offer: Offer<P>,
    retry: Option<Retry>,
    /// Only a paced client has this.
    flight: Option<FirstFlight>,
}

/// What a HelloRetryRequest fixed.
struct Retry {
    suite: &'static CipherSuite,
    prefix: Vec<u8>,
}

impl<C: ClientContext> State<C> for AwaitServerHello<C::Peer> {
    /// Both a ServerHello and a HelloRetryRequest begin their `key_share` with the group.
    fn work(&self, context: &C, message: Message<'_>) -> Option<Work<'static>> {
        if !C::PAUSES {
            return None;
        }
        let extensions = ServerHello::parse(message, self.retry.is_some()).ok()?.extensions;
        let code = extensions.get(extension::KEY_SHARE)?.u16().ok()?;
        let group = context.settings().algorithms.groups.iter().find(|group| group.code == code)?;
        Some(Work::KeyExchange(group))
    }

    fn write_first_flight(&mut self, cx: &mut Cx<'_, C>) -> Result<Unwritten, Error> {
        match &mut self.flight {
            Some(flight) if C::PACED => flight.write_record(cx, &mut self.offer),
            _ => Ok(Unwritten::Nothing),
        }
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let hello = ServerHello::parse(message, self.retry.is_some())?;
        cx.require_record_end()?;
        if hello.is_retry && self.retry.is_some() {
            return Err(Misbehaviour::SecondRetry.into());
        }
        if Some(hello.session_id) != self.offer.session_id() {
            return Err(Misbehaviour::WrongSessionId.into());
        }
        let suites = &cx.context.settings().algorithms.cipher_suites;
        let suite = suites.iter().find(|suite| suite.code == hello.cipher_suite);
        let suite = *suite.ok_or(Misbehaviour::CipherSuiteNotOffered)?;
        if self.retry.as_ref().is_some_and(|retry| retry.suite != suite) {
            return Err(Misbehaviour::ChangedCipherSuite.into());
        }
        if hello.is_retry && !C::RETRIES {
            Err(Misbehaviour::RetryNotSupported.into())
        } else if hello.is_retry {
            self.retry(cx, message, hello.extensions, suite)
        } else {
            self.proceed(cx, message, hello.extensions, suite)
        }
    }
}

impl<P: Peer> AwaitServerHello<P> {
    pub(super) fn new(offer: Offer<P>, flight: Option<FirstFlight>) -> Self {
        Self { offer, retry: None, flight }
    }

    /// RFC 8446, section 4.1.4.
    fn retry<C: ClientContext<Peer = P>>(
        mut self: Box<Self>,
        cx: &mut Cx<'_, C>,
        message: Message<'_>,
        extensions: Extensions<'_>,
        suite: &'static CipherSuite,
    ) -> Next<C> {
        extensions.allow_only(&[
            extension::SUPPORTED_VERSIONS,
            extension::KEY_SHARE,
            extension::COOKIE,
        ])?;
        let cookie =
            extensions.get(extension::COOKIE).map(|body| body.only_field(2)).transpose()?;
        if cookie.is_some_and(|cookie| cookie.rest().len() > MAX_COOKIE_LEN) {
            return Err(Misbehaviour::CookieTooLarge.into());
        }
        let new_group = match extensions.get(extension::KEY_SHARE) {
            Some(body) => {
                let code = body.only_u16()?;
                let groups = &cx.context.settings().algorithms.groups;
                let group = groups.iter().find(|group| group.code == code);
                let group =
                    group.filter(|_| !self.offer.shares.iter().any(|share| share.serves(code)));
                Some(*group.ok_or(Misbehaviour::InvalidRetryGroup)?)
            }
            None if cookie.is_none() => {
                return Err(Misbehaviour::RetryWithoutChange.into());
            }
            None => None,
        };
        let prefix = retry_prefix(suite.hash, &self.offer.hello, message.raw);
        self.offer.retry(cx, suite, new_group, cookie.map(|cookie| cookie.rest()), &prefix)?;
        self.retry = Some(Retry { suite, prefix });
        Ok(self)
    }

    #[expect(clippy::boxed_local, reason = "a second move would take a device's stack")]
    fn proceed<C: ClientContext<Peer = P>>(
        self: Box<Self>,
        cx: &mut Cx<'_, C>,
        message: Message<'_>,
        extensions: Extensions<'_>,
        suite: &'static CipherSuite,
    ) -> Next<C> {
        let Self {
            offer: Offer { hello, shares, stored_key, ticket, cached, has_named },
            retry,
            flight,
        } = *self;
        extensions.allow_only(&[
            extension::SUPPORTED_VERSIONS,
            extension::KEY_SHARE,
            extension::PRE_SHARED_KEY,
            extension::STORED_AUTH_KEY,
            extension::EARLY_AUTH,
        ])?;
        let stored_key_offered = stored_key.is_some();
        let early_auth = stored_key.as_ref().and_then(|key| key.early_auth.as_ref());
        let early_auth = accepted(early_auth, extensions.flag(extension::EARLY_AUTH)?)?;
        let taken_key =
            accepted(stored_key.as_ref(), extensions.flag(extension::STORED_AUTH_KEY)?)?;
        let psk_index = extensions.get(extension::PRE_SHARED_KEY).map(|body| body.only_u16());
        let psk_index = psk_index.transpose()?;
        let ticket = accepted(ticket, psk_index.is_some())?.map(|(ticket, _)| ticket);

        let first_suite = cx.context.settings().algorithms.cipher_suites.first().copied();
        if early_auth.is_some() && (taken_key.is_none() || first_suite != Some(suite)) {
            return Err(Misbehaviour::UnreadableEarlyCertificate.into());
        }
        // RFC 8446, section 4.2.11.
        if ticket.is_some() && !extensions.has(extension::KEY_SHARE) {
            return Err(Misbehaviour::ResumedWithoutKeyExchange.into());
        }
        // AuthKEM-PSK, section 3.1: SSs enters the early secret only if the server took the key.
        let early_input = match (taken_key, &ticket) {
            (Some(key), None) => Some(&**key.secret),
            (None, _) if C::PDK_ONLY => return Err(Error::StoredKeyDeclined.into()),
            (None, None) => None,
            (None, Some(ticket)) if psk_index == Some(0) && ticket.fits(suite) => {
                Some(&**ticket.psk)
            }
            (None, Some(_)) => return Err(Misbehaviour::TicketNotOffered.into()),
            (Some(_), Some(_)) => return Err(Misbehaviour::TicketWithStoredKey.into()),
        };

        let early_certificate = match early_auth {
            Some(early) => early.certificate(cx.context)?,
            None => &[],
        };
        let prefix = retry.as_ref().map_or(&[][..], |retry| &retry.prefix);
        let (mut transcript, unhashed_hello) = match flight {
            Some(flight) if C::PACED => (flight.into_transcript(early_auth.is_some())?, &[][..]),
            _ => (Transcript::new(suite.hash, &[]), &hello[..]),
        };
        let messages = [prefix, unhashed_hello, early_certificate, message.raw];
        let exchange = |hashing: &mut dyn Any| complete_key_exchange(shares, extensions, hashing);
        let (group, key_share_secret) = if C::PACED {
            // Decapsulation is the deepest point of a device's stack, so no hash stands above it.
            messages.iter().for_each(|message| transcript.add(message));
            exchange(&mut ())?
        } else {
            transcript.add_beside(&messages, exchange)?
        };
        drop(hello);
        let keys = HandshakeStage::new(suite.hash, early_input, &key_share_secret);
        let secrets = keys.traffic_secrets(&transcript.hash());
        cx.read_with(suite, &secrets.server)?;
        cx.write_with(suite, &secrets.client)?;
        // Only now, so that the server can read the alert.
        if !cx.context.accepts_group(group) {
            return Err(Error::GroupRefused(group).into());
        }

        let parameters = Parameters {
            group,
            cipher_suite: suite,
            server_name: cx.context.server_name().map(Into::into),
            alpn: None,
            hello_retry: retry.is_some(),
            stored_key_offered,
            issuers_omitted: false,
            keeps_certificate: false,
            naming: Naming::new(has_named, early_auth.is_some()),
        };
        let handshake = Handshake { parameters, transcript, keys, secrets };
        let offered_cache = cached.is_some();
        let (early_auth, is_taken) = (early_auth.map(|early| early.ours), taken_key.is_some());
        Ok(match (stored_key.filter(|_| is_taken), ticket) {
            (Some(key), _) => pdk::start(handshake, key.server, early_auth, offered_cache),
            // This was refused above. Repeating it lets the compiler leave the other flows out.
            _ if C::PDK_ONLY => return Err(Error::StoredKeyDeclined.into()),
            (None, Some(ticket)) => signed::resume(handshake, ticket, offered_cache),
            (None, None) => certificate::start(handshake, cached),
        })
    }
}

/// What we offered, if the server took it.
fn accepted<T>(offered: Option<T>, acknowledged: bool) -> Result<Option<T>, Error> {
    if acknowledged { offered.map(Some).ok_or(Extensions::unasked()) } else { Ok(None) }
}

fn complete_key_exchange(
    shares: Vec<Share>,
    extensions: Extensions<'_>,
    hashing: &mut dyn Any,
) -> Result<(&'static Group, SecretBytes), Error> {
    let mut body = extensions.get(extension::KEY_SHARE).ok_or(Misbehaviour::MissingKeyShare)?;
    let code = body.u16()?;
    let ciphertext = body.only_field(2)?.rest();
    let share = shares.into_iter().find(|share| share.serves(code));
    let share = share.ok_or(Misbehaviour::GroupWithoutShare)?;
    let (group, key) = match share.half.filter(|half| half.code == code) {
        Some(half) => {
            let key = share.key.into_classical_half();
            (half, key.ok_or(Error::Misuse("a group lacks the classical half that it names"))?)
        }
        None => (share.group, share.key),
    };
    if ciphertext.len() != group.kem.sizes().ciphertext {
        return Err(Misbehaviour::WrongKeyShareLength.into());
    }
    let secret = key.decapsulate_beside(ciphertext, hashing);
    Ok((group, secret.map_err(|error| Error::blaming_peer(error, Misbehaviour::InvalidKeyShare))?))
}
