//! A stop between reading a ClientHello and answering it. The algorithms are known by then, and
//! none has run, so a program can move a slow handshake to another thread, or drop it.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{Group, KeyAlgorithm};

use super::{ClientAuth, ServerContext, certificate, hello, opening::Opening, pdk, resumption};
use crate::{
    Error,
    authentication::Choice,
    message::{ClientHello, Message},
    negotiated::Parameters,
    state::{Cx, Next, State},
};

/// What a server will compute in the rest of a handshake.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Work {
    /// The key exchange.
    pub group: &'static Group,
    /// Our key that a PDK client has encapsulated to.
    pub stored_key: Option<KeyAlgorithm>,
    /// The key of the certificate that we will send, or may have to if PDK falls back.
    pub certificate: Option<KeyAlgorithm>,
    /// Whether a client's chain may have to be validated.
    pub verifies_client: bool,
}

struct Paused {
    hello: Vec<u8>,
    parameters: Parameters,
    prefix: Vec<u8>,
    early_auth: bool,
    work: Work,
}

pub(super) fn start<C: ServerContext>(context: &C, opening: Opening<'_>) -> Next<C> {
    let work = foresee(context, &opening)?;
    let Opening { hello, parameters, prefix, early_auth } = opening;
    let (hello, prefix) = (hello.raw.into(), prefix.into());
    Ok(Box::new(Paused { hello, parameters, prefix, early_auth, work }))
}

impl<C: ServerContext> State<C> for Paused {
    fn receive(self: Box<Self>, _: &mut Cx<'_, C>, _: Message<'_>) -> Next<C> {
        Err(Error::Misuse("the handshake is paused").into())
    }

    fn pending_work(&self) -> Option<&Work> {
        Some(&self.work)
    }

    fn resume(self: Box<Self>, cx: &mut Cx<'_, C>) -> Next<C> {
        let Self { hello, parameters, prefix, early_auth, .. } = *self;
        let hello = ClientHello::parse(Message::new(&hello))?;
        hello::answer(cx, Opening { hello, parameters, prefix: &prefix, early_auth })
    }
}

/// Follows the decisions of [`hello::answer`].
fn foresee<C: ServerContext>(context: &C, opening: &Opening<'_>) -> Result<Work, Error> {
    let group = opening.parameters.group;
    if resumption::find(context, opening)?.is_some() {
        return Ok(Work { group, stored_key: None, certificate: None, verifies_client: false });
    }
    let stored_key = pdk::find(context, opening)?;
    let is_pdk_alone = stored_key.as_ref().is_some_and(|known| !known.reads_early_certificate);
    let certificate = if is_pdk_alone { None } else { certificate::select(context, opening)? };
    let algorithm = |ours: Choice| ours.authentication(context).map(|auth| auth.algorithm);
    Ok(Work {
        group,
        stored_key: stored_key.map(|known| algorithm(known.ours)).transpose()?,
        certificate: certificate.map(algorithm).transpose()?,
        verifies_client: !is_pdk_alone
            && context.client_auth(opening.server_name()) != ClientAuth::None,
    })
}
