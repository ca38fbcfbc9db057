//! Every way through the handshake, with the messages that the specification gives for it.

use std::convert::identity;

use kemtls::{Identity, Protocol};

use super::*;

/// A handshake from the ServerHello on, and how it ends.
pub struct Shape {
    pub script: &'static str,
    pub protocol: Protocol,
    pub mutual: bool,
}

mod shape {
    use super::{Protocol::*, *};

    const fn shape(protocol: Protocol, mutual: bool, script: &'static str) -> Shape {
        Shape { script, protocol, mutual }
    }

    pub const SIGNED: Shape = shape(Tls13, false, "SH hs:EE hs:Cert hs:CV hs:Fin | hs:Fin");
    pub const SIGNED_MUTUAL: Shape =
        shape(Tls13, true, "SH hs:EE hs:CR hs:Cert hs:CV hs:Fin | hs:Cert hs:CV hs:Fin");
    pub const SIGNED_EMPTY: Shape =
        shape(Tls13, false, "SH hs:EE hs:CR hs:Cert hs:CV hs:Fin | hs:Empty hs:Fin");
    pub const CACHED: Shape = shape(Tls13, false, "SH hs:EE hs:Hash hs:CV hs:Fin | hs:Fin");
    pub const RESUMED: Shape = shape(Tls13, false, "SH hs:EE hs:Fin | hs:Fin");
    pub const KEMTLS: Shape = shape(Kemtls, false, "SH hs:EE hs:Cert | hs:KE ahs:Fin | ahs:Fin");
    pub const KEMTLS_MUTUAL: Shape =
        shape(Kemtls, true, "SH hs:EE hs:CR hs:Cert | hs:KE ahs:Cert | ahs:KE | ahs:Fin | ahs:Fin");
    pub const KEMTLS_EMPTY: Shape =
        shape(Kemtls, false, "SH hs:EE hs:CR hs:Cert | hs:KE ahs:Empty ahs:Fin | ahs:Fin");
    pub const PDK: Shape = shape(KemtlsPdk, false, "SH hs:EE hs:Fin | hs:Fin");
    pub const PDK_MUTUAL: Shape = shape(KemtlsPdk, true, "SH hs:EE hs:KE hs:Fin | hs:Fin");
}

/// What a client holds of its server beforehand.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Nothing,
    Chain,
    Key,
    OldKey,
    Ticket,
}

pub struct Flow {
    pub name: &'static str,
    pub server: &'static Shared<Identity>,
    pub policy: ClientAuth,
    pub client: Option<&'static Shared<Identity>>,
    pub holds: Holds,
    shape: Shape,
    /// A retry discards the early Certificate, and so may lead elsewhere.
    after_retry: Option<Shape>,
}

impl Flow {
    const fn new(name: &'static str, server: &'static Shared<Identity>, shape: Shape) -> Self {
        let (policy, holds) = (ClientAuth::None, Holds::Nothing);
        Self { name, server, policy, client: None, holds, shape, after_retry: None }
    }

    const fn with(mut self, policy: ClientAuth, client: Option<&'static Shared<Identity>>) -> Self {
        (self.policy, self.client) = (policy, client);
        self
    }

    const fn holding(mut self, holds: Holds) -> Self {
        self.holds = holds;
        self
    }

    const fn or_after_retry(mut self, shape: Shape) -> Self {
        self.after_retry = Some(shape);
        self
    }

    pub fn shape(&self, retry: bool) -> &Shape {
        self.after_retry.as_ref().filter(|_| retry).unwrap_or(&self.shape)
    }

    pub fn offers_key(&self) -> bool {
        matches!(self.holds, Holds::Key | Holds::OldKey)
    }

    pub fn sends_early_certificate(&self) -> bool {
        self.offers_key() && self.client.is_some()
    }

    /// Whether the server passes over early records unread.
    pub fn skips_records(&self, retry: bool) -> bool {
        self.sends_early_certificate()
            && (retry || self.holds == Holds::OldKey || self.policy == ClientAuth::None)
    }

    pub fn anonymous_client_builder(&self) -> ClientBuilder {
        match self.holds {
            Holds::Nothing | Holds::Ticket => client(),
            Holds::Chain => client().cache_in_memory().resumption(false),
            Holds::Key => pinning(self.server),
            Holds::OldKey => client().pin(OLD_KEM.public_key().clone()),
        }
    }

    pub fn client_builder(&self) -> ClientBuilder {
        let builder = self.anonymous_client_builder();
        self.client.iter().fold(builder, |builder, &ours| builder.identity((**ours).clone()))
    }

    pub fn server_builder(&self) -> ServerBuilder {
        self.with_policy(server(self.server))
    }

    pub fn with_policy(&self, server: ServerBuilder) -> ServerBuilder {
        match self.policy {
            ClientAuth::None => server,
            ClientAuth::Optional => server.allow_client_auth(CA.trust_store()),
            _ => server.require_client_auth(CA.trust_store()),
        }
    }

    /// A link on which this flow is about to run.
    pub fn link(&self) -> Link {
        self.link_with(identity, identity)
    }

    pub fn link_after_retry(&self, retry: bool) -> Link {
        self.link_with(if retry { retrying } else { identity }, identity)
    }

    pub fn link_with(
        &self,
        client: impl FnOnce(ClientBuilder) -> ClientBuilder,
        server: impl FnOnce(ServerBuilder) -> ServerBuilder,
    ) -> Link {
        self.link_between(client(self.client_builder()), server(self.server_builder()))
    }

    pub fn link_between(&self, client: ClientBuilder, server: ServerBuilder) -> Link {
        let (client, server) = (client.build().unwrap(), server.build().unwrap());
        if matches!(self.holds, Holds::Chain | Holds::Ticket) {
            Link::new(&client, &server).run().server_speaks().run();
        }
        Link::new(&client, &server)
    }
}

use ClientAuth::{Optional, Required};

pub static SIGNED: Flow = Flow::new("signed", &SIGNING, shape::SIGNED);
pub static SIGNED_MUTUAL: Flow = Flow::new("signed, mutual", &SIGNING, shape::SIGNED_MUTUAL)
    .with(Required, Some(&CLIENT_SIGNING));
pub static CACHED: Flow = Flow::new("cached chain", &SIGNING, shape::CACHED).holding(Holds::Chain);
pub static RESUMED: Flow = Flow::new("resumed", &KEM, shape::RESUMED).holding(Holds::Ticket);
pub static KEMTLS: Flow = Flow::new("KEMTLS", &KEM, shape::KEMTLS);
pub static KEMTLS_MUTUAL: Flow =
    Flow::new("KEMTLS, mutual", &KEM, shape::KEMTLS_MUTUAL).with(Required, Some(&CLIENT_KEM));
pub static PDK: Flow = Flow::new("PDK", &KEM, shape::PDK).holding(Holds::Key);
pub static PDK_MUTUAL: Flow = Flow::new("PDK, mutual", &KEM, shape::PDK_MUTUAL)
    .holding(Holds::Key)
    .with(Required, Some(&CLIENT_KEM))
    .or_after_retry(shape::KEMTLS_MUTUAL);
pub static EARLY_AUTH_UNWANTED: Flow = Flow::new("PDK, early_auth unwanted", &KEM, shape::PDK)
    .holding(Holds::Key)
    .with(ClientAuth::None, Some(&CLIENT_KEM));

pub static FLOWS: &[&Flow] = &[
    &SIGNED,
    &SIGNED_MUTUAL,
    &Flow::new("signed, anonymous", &SIGNING, shape::SIGNED_EMPTY).with(Optional, None),
    &CACHED,
    &RESUMED,
    &KEMTLS,
    &KEMTLS_MUTUAL,
    &Flow::new("KEMTLS, anonymous", &KEM, shape::KEMTLS_EMPTY).with(Optional, None),
    &PDK,
    &PDK_MUTUAL,
    &Flow::new("PDK, optionally mutual", &KEM, shape::PDK_MUTUAL)
        .holding(Holds::Key)
        .with(Optional, Some(&CLIENT_KEM))
        .or_after_retry(shape::KEMTLS_MUTUAL),
    &EARLY_AUTH_UNWANTED,
    &Flow::new("PDK, optionally anonymous", &KEM, shape::PDK)
        .holding(Holds::Key)
        .with(Optional, None),
    &Flow::new("PDK declined for KEMTLS", &KEM, shape::KEMTLS).holding(Holds::OldKey),
    &Flow::new("PDK declined for signed", &SIGNING, shape::SIGNED).holding(Holds::OldKey),
    &Flow::new("PDK and early_auth declined", &KEM, shape::KEMTLS_MUTUAL)
        .holding(Holds::OldKey)
        .with(Required, Some(&CLIENT_KEM)),
];

/// Each flow without and with a HelloRetryRequest. A failed test's last line names its flow.
pub fn every_flow() -> impl Iterator<Item = (&'static Flow, bool)> {
    let all = FLOWS.iter().flat_map(|&flow| [(flow, false), (flow, true)]);
    all.inspect(|(flow, retry)| println!("{}, retry: {retry}", flow.name))
}
