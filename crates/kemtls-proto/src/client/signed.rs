//! TLS 1.3 as RFC 8446 has it: after a signing certificate, or in a resumption.

use alloc::boxed::Box;

use kemtls_traits::{KeyAlgorithm, SignatureAlgorithm};

use super::{
    ClientContext, Ticket,
    certificate::{Answer, Certified},
    connected,
    encrypted_extensions::{self, CachedInfo},
};
use crate::{
    Authentication, Negotiated, Peer, Protocol, Work,
    authentication::receive_certificate_verify,
    message::Message,
    private_key::{AfterKey, KeyUse},
    schedule::{
        FinishedKey, HandshakeStage, MainStage, Secret, Side, TrafficSecrets, finished_key,
    },
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

pub(super) fn start<C: ClientContext>(
    handshake: Handshake,
    algorithm: &'static SignatureAlgorithm,
    Certified { server, from_cache, answer }: Certified<C::Peer>,
) -> Box<dyn State<C>> {
    let mut next = AwaitServerFinished::new(handshake, server.authentication(), server, answer);
    next.negotiated.cached_certificate = from_cache;
    Box::new(AwaitCertificateVerify { algorithm, next })
}

pub(super) fn resume<C: ClientContext>(
    handshake: Handshake,
    ticket: Ticket<C::Peer>,
    offered_cache: bool,
) -> Box<dyn State<C>> {
    let cached_info = CachedInfo::without_certificate(offered_cache);
    Box::new(AwaitResumedExtensions { handshake, ticket, cached_info })
}

struct AwaitResumedExtensions<P> {
    handshake: Handshake,
    ticket: Ticket<P>,
    cached_info: CachedInfo,
}

impl<C: ClientContext> State<C> for AwaitResumedExtensions<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut handshake, ticket, cached_info } = *self;
        encrypted_extensions::receive(cx, &mut handshake, message, cached_info)?;
        let mut next = AwaitServerFinished::new(
            handshake,
            ticket.server_auth,
            ticket.server,
            Answer::NotAsked,
        );
        next.negotiated.client_auth = ticket.client_auth;
        next.negotiated.resumed = true;
        Ok(Box::new(next))
    }
}

struct AwaitCertificateVerify<P> {
    algorithm: &'static SignatureAlgorithm,
    next: AwaitServerFinished<P>,
}

impl<C: ClientContext> State<C> for AwaitCertificateVerify<C::Peer> {
    fn work(&self, _: &C, _: Message<'_>) -> Option<Work<'static>> {
        Some(Work::PeerKey(KeyAlgorithm::Signature(self.algorithm)))
    }

    fn receive(self: Box<Self>, _: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { algorithm, mut next } = *self;
        receive_certificate_verify(
            &mut next.transcript,
            message,
            algorithm,
            &next.server,
            Side::Server,
        )?;
        Ok(Box::new(next))
    }
}

struct AwaitServerFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: HandshakeStage,
    secrets: TrafficSecrets,
    server: P,
    answer: Answer,
}

impl<P> AwaitServerFinished<P> {
    fn new(handshake: Handshake, server_auth: Authentication, server: P, answer: Answer) -> Self {
        let Handshake { parameters, transcript, keys, secrets } = handshake;
        let negotiated = parameters.negotiated(Protocol::Tls13, server_auth);
        Self { negotiated, transcript, keys, secrets, server, answer }
    }
}

impl<C: ClientContext> State<C> for AwaitServerFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, secrets, server, answer } = *self;
        let suite = negotiated.cipher_suite;
        cx.receive_finished(
            &mut transcript,
            message,
            &finished_key(suite.hash, &secrets.server.value),
        )?;
        let keys = keys.into_main(None);
        let hash = transcript.hash();
        cx.read_with(suite, &keys.server_traffic_secret(&hash))?;

        let ours = answer.send(cx, &mut transcript)?;
        let mut flight = LastFlight {
            negotiated,
            transcript,
            finished_key: finished_key(suite.hash, &secrets.client.value),
            traffic: keys.client_traffic_secret(&hash),
            exporter: keys.exporter_secret(&hash),
            keys,
            server,
        };
        let Some(ours) = ours else { return flight.finish(cx) };
        flight.negotiated.client_auth = Some(ours.authentication(cx.context)?);
        let key = KeyUse::new(ours, Side::Client);
        key.sign(cx, key.content(&flight.transcript), flight)
    }
}

/// The server has finished. Our CertificateVerify, if any, and our Finished remain.
struct LastFlight<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    finished_key: FinishedKey,
    traffic: Secret,
    exporter: Secret,
    server: P,
}

impl<C: ClientContext> AfterKey<C> for LastFlight<C::Peer> {
    fn proceed(mut self, cx: &mut Cx<'_, C>, certificate_verify: &[u8]) -> Next<C> {
        cx.send(&mut self.transcript, certificate_verify)?;
        self.finish(cx)
    }
}

impl<P> LastFlight<P> {
    fn finish<C: ClientContext<Peer = P>>(mut self, cx: &mut Cx<'_, C>) -> Next<C> {
        cx.send_finished(&mut self.transcript, &self.finished_key)?;
        cx.write_with(self.negotiated.cipher_suite, &self.traffic)?;
        cx.establish(self.negotiated, Some(self.server), self.exporter);
        Ok(connected::start(cx.context, self.keys, &self.transcript.hash()))
    }
}
