//! TLS 1.3 as RFC 8446 has it: after a signing certificate, or in a resumption.

use alloc::boxed::Box;

use kemtls_traits::{KeyAlgorithm, SignatureAlgorithm};

use super::{
    ClientAuth, ServerContext,
    certificate::{self, Presented},
    resumption::Tickets,
};
use crate::{
    Authentication, Error, Negotiated, Peer, Protocol, Work,
    authentication::receive_certificate_verify,
    message::Message,
    private_key::{AfterKey, KeyUse},
    schedule::{FinishedKey, MainStage, Secret, Side, finished_key},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

pub(super) fn start<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    handshake: Handshake,
    presented: Presented,
) -> Next<C> {
    // A chain is not sent ahead, since one more packet might push the flight past TCP's window.
    let overlaps = presented.cached.is_some() && handshake.parameters.group.slow_decapsulation;
    let key = KeyUse::new(presented.ours, Side::Server).overlapping(overlaps);
    key.sign(cx, key.content(&handshake.transcript), CertificateSent { handshake, presented })
}

struct CertificateSent {
    handshake: Handshake,
    presented: Presented,
}

impl<C: ServerContext> AfterKey<C> for CertificateSent {
    fn proceed(mut self, cx: &mut Cx<'_, C>, certificate_verify: &[u8]) -> Next<C> {
        let Presented { ours, cached, client_auth, tickets, .. } = self.presented;
        cx.send(&mut self.handshake.transcript, certificate_verify)?;
        let mut sent =
            Finished::send(cx, self.handshake, ours.authentication(cx.context)?, tickets)?;
        sent.negotiated.cached_certificate = cached.is_some();
        Ok(match client_auth {
            ClientAuth::None => Box::new(AwaitClientFinished { sent, client: None }),
            ClientAuth::Optional | ClientAuth::Required => Box::new(AwaitCertificate(sent)),
        })
    }
}

pub(super) fn resume<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    handshake: Handshake,
    server_auth: Authentication,
    client: Option<(C::Peer, Authentication)>,
    tickets: Tickets,
) -> Next<C> {
    let mut sent = Finished::send(cx, handshake, server_auth, tickets)?;
    sent.negotiated.resumed = true;
    Ok(Box::new(AwaitClientFinished { sent, client }))
}

/// Our flight is out. We send no data yet, since we do not know to whom.
struct Finished {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    client_finished_key: FinishedKey,
    client_traffic: Secret,
    exporter: Secret,
    tickets: Tickets,
}

impl Finished {
    fn send<C: ServerContext>(
        cx: &mut Cx<'_, C>,
        handshake: Handshake,
        server_auth: Authentication,
        tickets: Tickets,
    ) -> Result<Self, Error> {
        let Handshake { parameters, mut transcript, keys, secrets } = handshake;
        let suite = parameters.cipher_suite;
        cx.send_finished(&mut transcript, &finished_key(suite.hash, &secrets.server.value))?;
        let keys = keys.into_main(None);
        let hash = transcript.hash();
        cx.write_with(suite, &keys.server_traffic_secret(&hash))?;
        Ok(Self {
            negotiated: parameters.negotiated(Protocol::Tls13, server_auth),
            transcript,
            client_finished_key: finished_key(suite.hash, &secrets.client.value),
            client_traffic: keys.client_traffic_secret(&hash),
            exporter: keys.exporter_secret(&hash),
            keys,
            tickets,
        })
    }
}

struct AwaitCertificate(Finished);

impl<C: ServerContext> State<C> for AwaitCertificate {
    fn takes_certificate(&self) -> bool {
        true
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let mut sent = self.0;
        let Some(client) =
            certificate::receive(cx.context, &mut sent.negotiated, &mut sent.transcript, message)?
        else {
            return Ok(Box::new(AwaitClientFinished { sent, client: None }));
        };
        match client.authentication().algorithm {
            KeyAlgorithm::Signature(algorithm) => {
                Ok(Box::new(AwaitCertificateVerify { sent, client, algorithm }))
            }
            kem => Err(Error::KeyNotOffered(kem).into()),
        }
    }
}

struct AwaitCertificateVerify<P> {
    sent: Finished,
    client: P,
    algorithm: &'static SignatureAlgorithm,
}

impl<C: ServerContext> State<C> for AwaitCertificateVerify<C::Peer> {
    fn work(&self, _: &C, _: Message<'_>) -> Option<Work<'static>> {
        Some(Work::PeerKey(KeyAlgorithm::Signature(self.algorithm)))
    }

    fn receive(self: Box<Self>, _: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut sent, client, algorithm } = *self;
        receive_certificate_verify(
            &mut sent.transcript,
            message,
            algorithm,
            &client,
            Side::Client,
        )?;
        let authentication = client.authentication();
        Ok(Box::new(AwaitClientFinished { sent, client: Some((client, authentication)) }))
    }
}

struct AwaitClientFinished<P> {
    sent: Finished,
    /// A resumption may leave the client less strongly authenticated than its chain would.
    client: Option<(P, Authentication)>,
}

impl<C: ServerContext> State<C> for AwaitClientFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut sent, client } = *self;
        cx.receive_finished(&mut sent.transcript, message, &sent.client_finished_key)?;
        cx.read_with(sent.negotiated.cipher_suite, &sent.client_traffic)?;
        let (client, client_auth) = client.unzip();
        cx.establish(Negotiated { client_auth, ..sent.negotiated }, client, sent.exporter);
        sent.tickets.issue(cx, sent.keys, &sent.transcript)
    }
}
