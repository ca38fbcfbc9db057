//! The ClientHello: what can be agreed, whether to ask for a retry, and which flow follows.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{CipherSuite, Digest, Family, Group};

use super::{
    ServerContext, certificate, offer,
    opening::{Opening, encode_server_hello},
    pdk, resumption,
};
use crate::{
    Error, Limit, Misbehaviour, Mismatch, Settings, Work,
    error::Failed,
    message::{ClientHello, KeptOffer, KnownIssuers, Message, RETRY_RANDOM, extension},
    negotiated::{Naming, Parameters},
    pause::Paused,
    state::{Cx, Next, State},
    transcript::retry_prefix,
};

pub(super) struct AwaitClientHello;

impl<C: ServerContext> State<C> for AwaitClientHello {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let hello = ClientHello::parse(message)?;
        cx.require_record_end()?;
        cx.session.client_random = Some(*hello.random);
        cx.session.outbound.owes_change_cipher_spec = !hello.session_id.is_empty();
        let server_name = hello.server_name()?;
        let offer = offer::ClientHello { parsed: &hello, server_name: server_name.as_deref() };
        cx.context.select(&offer).map_err(Failed)?;

        let settings = cx.context.settings();
        let parameters = agree(&hello, settings).inspect_err(|error| {
            if let Error::Incompatible(mismatch) = error {
                cx.context.note_mismatch(&offer, *mismatch);
            }
        })?;
        // AuthKEM-PSK, section 4.2.2.
        let early_auth = hello.extensions.flag(extension::EARLY_AUTH)?;
        if early_auth
            && (!parameters.stored_key_offered || hello.extensions.has(extension::PRE_SHARED_KEY))
        {
            return Err(Misbehaviour::MisplacedEarlyAuth.into());
        }
        if hello.key_shares()?.any(|(code, _)| code == parameters.group.code) {
            return proceed(cx, Opening { hello, parameters, prefix: &[], early_auth });
        }

        let (suite, group) = (parameters.cipher_suite, parameters.group);
        let (request, ()) = encode_server_hello(&RETRY_RANDOM, &hello, suite, 0, |w| {
            w.extension(extension::KEY_SHARE, |w| w.u16(group.code));
            Ok(())
        })?;
        cx.session.outbound.handshake(&request, cx.out)?;
        cx.session.outbound.change_cipher_spec(cx.out)?;
        decline_early_records(cx, &hello)?;
        Ok(Box::new(AwaitSecondHello {
            group,
            prefix: retry_prefix(suite.hash, message.raw, &request),
            unchanging: unchanging_parts(&hello, settings),
            early_auth,
            naming: parameters.naming,
        }))
    }
}

struct AwaitSecondHello {
    group: &'static Group,
    prefix: Vec<u8>,
    unchanging: Digest,
    early_auth: bool,
    naming: Naming,
}

impl<C: ServerContext> State<C> for AwaitSecondHello {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let hello = ClientHello::parse(message)?;
        cx.require_record_end()?;
        let settings = cx.context.settings();
        // RFC 8446, section 4.1.2.
        if hello.extensions.has(extension::EARLY_AUTH)
            || hello.extensions.has(extension::EARLY_DATA)
        {
            return Err(Misbehaviour::EarlyRecordsAfterRetry.into());
        }
        if *unchanging_parts(&hello, settings) != *self.unchanging {
            return Err(Misbehaviour::ChangedSecondHello.into());
        }
        if !hello.key_shares()?.map(|(code, _)| code).eq([self.group.code]) {
            return Err(Misbehaviour::WrongKeyShareAfterRetry.into());
        }
        let parameters =
            Parameters { hello_retry: true, naming: self.naming, ..agree(&hello, settings)? };
        proceed(
            cx,
            Opening { hello, parameters, prefix: &self.prefix, early_auth: self.early_auth },
        )
    }
}

fn proceed<C: ServerContext>(cx: &mut Cx<'_, C>, opening: Opening<'_>) -> Next<C> {
    if !cx.pauses_for(Work::KeyExchange(opening.parameters.group)) {
        return answer(cx, opening);
    }
    let Opening { hello, parameters, prefix, early_auth } = opening;
    cx.pause(BeforeAnswer {
        hello: hello.raw.into(),
        parameters,
        prefix: prefix.into(),
        early_auth,
    })
}

/// An [`Opening`] that owns its bytes.
struct BeforeAnswer {
    hello: Vec<u8>,
    parameters: Parameters,
    prefix: Vec<u8>,
    early_auth: bool,
}

impl<C: ServerContext> Paused<C> for BeforeAnswer {
    fn work(&self) -> Work<'_> {
        Work::KeyExchange(self.parameters.group)
    }

    fn resume(
        self: Box<Self>,
        _: Box<dyn State<C>>,
        cx: &mut Cx<'_, C>,
        _: Option<&[u8]>,
    ) -> Next<C> {
        let Self { hello, parameters, prefix, early_auth } = *self;
        let hello = ClientHello::parse(Message::new(&hello))?;
        answer(cx, Opening { hello, parameters, prefix: &prefix, early_auth })
    }
}

/// Picks the flow: a ticket comes before a stored key, and that before a certificate.
fn answer<C: ServerContext>(cx: &mut Cx<'_, C>, opening: Opening<'_>) -> Next<C> {
    let session = resumption::find(cx.context, &opening)?;
    let stored_key = if session.is_some() { None } else { pdk::find(cx.context, &opening)? };
    if let Some(known) = &stored_key
        && known.reads_early_certificate
    {
        return pdk::await_early_certificate(cx, opening, known);
    }
    decline_early_records(cx, &opening.hello)?;
    match (session, stored_key) {
        (Some(session), _) => resumption::resume(cx, opening, session),
        (None, Some(known)) => pdk::accept_key_alone(cx, opening, &known),
        (None, None) => certificate::start(cx, opening),
    }
}

/// 0-RTT data (RFC 8446, section 4.2.10) and an unread early Certificate are skipped.
fn decline_early_records<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    hello: &ClientHello<'_>,
) -> Result<(), Error> {
    if hello.extensions.flag(extension::EARLY_DATA)? || hello.extensions.has(extension::EARLY_AUTH)
    {
        // Skipping takes no memory, so it makes no difference whether we ask for certificates.
        let (settings, inbound) = (cx.context.settings(), &mut cx.session.inbound);
        match settings.max_certificate_size {
            Some(max) => inbound.skip_early_records(Limit::SkippedCertificate, max),
            None => inbound.skip_early_records(Limit::SkippedRecords, settings.max_message_size),
        }
    }
    Ok(())
}

fn agree(hello: &ClientHello<'_>, settings: &Settings) -> Result<Parameters, Error> {
    let alpn = match hello.alpn()? {
        Some(offered) if !settings.alpn.is_empty() => {
            let chosen =
                settings.alpn.iter().find(|ours| offered.clone().any(|theirs| theirs == *ours));
            if chosen.is_none() && !settings.allow_other_alpn {
                return Err(Error::Incompatible(Mismatch::Alpn));
            }
            chosen.cloned()
        }
        _ => None,
    };
    // A malformed list is refused in every flow, whether or not it has a chain to shorten.
    KnownIssuers::read(hello.extensions)?;
    Ok(Parameters {
        cipher_suite: choose_suite(hello, settings)?,
        group: choose_group(hello, settings)?,
        server_name: hello.server_name()?,
        alpn,
        hello_retry: false,
        stored_key_offered: hello.stored_key()?.is_some(),
        issuers_omitted: false,
        keeps_certificate: false,
        naming: Naming::new(matches!(hello.kept_certificate()?, KeptOffer::Names(_)), false),
    })
}

/// The client's order decides: it knows whether it has AES hardware, and it protects an early
/// Certificate with its first suite.
fn choose_suite(
    hello: &ClientHello<'_>,
    settings: &Settings,
) -> Result<&'static CipherSuite, Error> {
    let ours = |code| settings.algorithms.cipher_suites.iter().find(|suite| suite.code == code);
    hello
        .cipher_suites
        .iter()
        .find_map(ours)
        .copied()
        .ok_or(Error::Incompatible(Mismatch::CipherSuite))
}

/// A stronger family is worth a retry; within one, a group with a share is taken first.
fn choose_group(hello: &ClientHello<'_>, settings: &Settings) -> Result<&'static Group, Error> {
    let (supported, shares) = (hello.groups()?, hello.key_shares()?);
    let common = settings.algorithms.groups.iter().filter(|group| supported.contains(group.code));
    let best = common.min_by_key(|group| {
        let weakness = match group.info.family {
            Family::Hybrid => 0,
            Family::PostQuantum => 1,
            _ => 2,
        };
        (weakness, !shares.clone().any(|(code, _)| code == group.code))
    });
    best.copied().ok_or(Error::Incompatible(Mismatch::Group))
}

/// A digest of all that we act on and that a second ClientHello must repeat.
fn unchanging_parts(hello: &ClientHello<'_>, settings: &Settings) -> Digest {
    let mut state = settings.algorithms.sha256.start();
    state.update(hello.random);
    state.update(&[hello.session_id.len() as u8]);
    state.update(hello.session_id);
    hello.cipher_suites.iter().for_each(|code| state.update(&code.to_be_bytes()));
    for kind in [
        extension::SERVER_NAME,
        extension::SUPPORTED_GROUPS,
        extension::SIGNATURE_ALGORITHMS,
        extension::SIGNATURE_ALGORITHMS_CERT,
        extension::ALPN,
        extension::CACHED_INFO,
        extension::RECORD_SIZE_LIMIT,
        extension::PSK_KEY_EXCHANGE_MODES,
        extension::STORED_AUTH_KEY,
    ] {
        let body = hello.extensions.get(kind).map(|body| body.rest()).unwrap_or_default();
        state.update(&settings.algorithms.sha256.hash(&[body]));
    }
    // A second hello has the empty form of `kept_certificate` in place of either.
    state.update(&[hello.extensions.has(extension::KEPT_CERTIFICATE).into()]);
    hello.extensions.get(extension::KNOWN_ISSUERS).inspect(|body| state.update(body.rest()));
    state.current()
}
