//! After the handshake: tickets and KeyUpdate.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use kemtls_traits::{CipherSuite, Digest};

use super::ClientContext;
use crate::{
    Authentication, Error,
    message::{Extensions, MAX_TICKET_LIFETIME, Message, extension, kind},
    schedule::{MainStage, ResumptionSecret},
    state::{Cx, Next, Outcome, State},
};

/// Larger tickets are not kept: they would crowd the next ClientHello.
const MAX_TICKET_LEN: usize = 32 * 1024;

/// What a client needs to resume a session. It holds a secret.
pub struct Ticket<P> {
    pub(super) identity: Vec<u8>,
    pub(super) psk: Box<Digest>,
    pub(super) age_add: u32,
    pub(super) suite: &'static CipherSuite,
    pub(super) server: P,
    pub(super) server_auth: Authentication,
    pub(super) client_auth: Option<Authentication>,
    lifetime: Duration,
}

impl<P> Ticket<P> {
    /// For how long after its arrival the ticket may be used.
    pub fn lifetime(&self) -> Duration {
        self.lifetime
    }

    /// The server, as the full handshake showed it.
    pub fn server(&self) -> &P {
        &self.server
    }

    /// How strongly a session resumed with this ticket authenticates the server.
    pub fn server_auth(&self) -> Authentication {
        self.server_auth
    }

    /// RFC 8446, section 4.6.1: a ticket resumes under any suite with the same hash.
    pub(super) fn fits(&self, suite: &CipherSuite) -> bool {
        self.suite.hash.name() == suite.hash.name()
    }
}

/// `transcript` covers both Finished messages.
pub(super) fn start<C: ClientContext>(
    context: &C,
    keys: MainStage,
    transcript: &Digest,
) -> Box<dyn State<C>> {
    let wanted = !C::PDK_ONLY && context.settings().resumption;
    Box::new(Connected { resumption: wanted.then(|| keys.into_resumption(transcript)) })
}

struct Connected {
    /// `None` if we asked for no tickets.
    resumption: Option<ResumptionSecret>,
}

impl<C: ClientContext> State<C> for Connected {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        match message.kind {
            kind::NEW_SESSION_TICKET => self.receive_ticket(cx, message)?,
            _ => cx.receive_key_update(message)?,
        }
        Ok(self)
    }
}

impl Connected {
    fn receive_ticket<C: ClientContext>(
        &self,
        cx: &Cx<'_, C>,
        message: Message<'_>,
    ) -> Result<(), Error> {
        let mut body = message.expect(kind::NEW_SESSION_TICKET)?;
        let lifetime = Duration::from_secs(body.u32()?.into()).min(MAX_TICKET_LIFETIME);
        let age_add = body.u32()?;
        let nonce = body.field(1)?.rest();
        let identity = body.filled_field(2)?.rest();
        Extensions::read_last(body)?.refuse_misplaced(&[extension::EARLY_DATA])?;

        if !C::PDK_ONLY
            && let Some(resumption) = &self.resumption
            && let Some(Outcome { negotiated, peer: Some(server), .. }) =
                cx.session.progress.outcome()
            && !lifetime.is_zero()
            && identity.len() <= MAX_TICKET_LEN
        {
            cx.context.store_ticket(Ticket {
                identity: identity.into(),
                psk: resumption.psk(nonce).into(),
                age_add,
                suite: negotiated.cipher_suite,
                server: server.clone(),
                server_auth: negotiated.after_resumption(negotiated.server_auth),
                client_auth: negotiated.client_auth.map(|auth| negotiated.after_resumption(auth)),
                lifetime,
            });
        }
        Ok(())
    }
}
