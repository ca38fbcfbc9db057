//! When a connection pauses, and how it goes on.

#[cfg(feature = "tokio")]
use std::mem;
use std::sync::Arc;

use kemtls_proto::{Context as _, Work};
use kemtls_traits::Cost;

use super::{Connection, Engine, Side};
use crate::{Error, ExternalKey, KeyRequest, KeyResult, ProtocolError, error::Failure};

/// A Certificate of up to this size cannot hold enough to take more than a few milliseconds.
const QUICK_CHAIN_BYTES: usize = 16 * 1024;
/// A stranger can arrange more certificates than this into many paths, each with a signature to
/// check. A client has chosen its server, so this binds only a server.
const QUICK_CHAIN_CERTIFICATES: usize = 2;

/// What a connection pauses for, besides external keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pausing {
    Never,
    /// To send the records on which the peer can start a slow step of its own.
    ToSend,
    /// For that, and before each of our slow steps.
    ForSlowSteps,
}

/// A kind of slow step. There are few, since all come from our own table or are size classes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum SlowStep {
    /// One of a key or a group, by the name of its row.
    Algorithm(&'static str),
    /// The validation of a chain whose size has this many binary digits.
    Chain(u32),
}

impl Pausing {
    pub(crate) fn applies_to(self, work: Work<'_>, side: Side) -> bool {
        let overlaps = matches!(work, Work::OurKey(operation) if operation.overlaps);
        match self {
            Self::Never => false,
            Self::ToSend => overlaps,
            Self::ForSlowSteps => overlaps || SlowStep::of(work, side).is_some(),
        }
    }
}

impl SlowStep {
    fn of(work: Work<'_>, side: Side) -> Option<Self> {
        let (info, is_private) = match work {
            Work::OurKey(operation) => (operation.algorithm.info(), true),
            Work::KeyExchange(group) => (&group.info, true),
            Work::PeerKey(algorithm) => (algorithm.info(), false),
            Work::Chain { bytes, certificates, .. } => {
                let is_slow = bytes > QUICK_CHAIN_BYTES
                    || side == Side::Server && certificates > QUICK_CHAIN_CERTIFICATES;
                return is_slow.then(|| Self::Chain(usize::BITS - bytes.leading_zeros()));
            }
            _ => return None,
        };
        let is_quick = info.cost == Cost::Quick || info.cost == Cost::SlowPrivateKey && !is_private;
        (!is_quick).then_some(Self::Algorithm(info.name))
    }
}

impl Connection {
    /// Whether to pause before each slow step, so that an event loop can move the connection to
    /// another thread and [`resume`](Self::resume) it there. Off by default.
    ///
    /// The steps are those that [`offload_slow_steps`](crate::Builder::offload_slow_steps) names,
    /// but for the ClientHello, which [`client`](Self::client) has made already. It also pauses
    /// where the peer could start a slow step on the bytes that are outgoing.
    pub fn pause_for_slow_steps(&mut self, on: bool) {
        self.set_pausing(if on { Pausing::ForSlowSteps } else { Pausing::Never });
    }

    /// Whether the handshake waits to be resumed. Bytes that are received meanwhile are kept.
    pub fn is_paused(&self) -> bool {
        self.pending_work().is_some()
    }

    /// The step before which it has paused.
    pub fn pending_work(&self) -> Option<Work<'_>> {
        either!(&self.engine, engine => engine.pending_work())
    }

    /// What it needs of an external key, if it has paused for one. Have that done in any way, and
    /// give the result to [`resume_with`](Self::resume_with).
    pub fn key_request(&self) -> Option<KeyRequest> {
        self.external_key().map(|(_, request)| request)
    }

    /// Does the pending step on this thread, with [`ExternalKey::perform`] if it is such a key's,
    /// and goes on with the bytes that have come. It may pause again.
    pub fn resume(&mut self) -> Result<(), Error> {
        let resumed = self.proceed();
        self.write_files();
        resumed
    }

    /// Goes on with the result of the [`key_request`](Self::key_request). If there is none, that is
    /// an error which leaves the connection as it was.
    pub fn resume_with(&mut self, result: KeyResult) -> Result<(), Error> {
        let request = self.key_request();
        let request = request.ok_or(ProtocolError::Misuse("no external key is awaited"))?;
        let resumed = self.proceed_with(&request, result);
        self.write_files();
        resumed
    }

    pub(super) fn set_pausing(&mut self, pausing: Pausing) {
        match &mut self.engine {
            Engine::Client(engine) => engine.context_mut().pausing = pausing,
            Engine::Server(engine) => engine.context_mut().set_pausing(pausing),
        }
    }

    pub(crate) fn external_key(&self) -> Option<(Arc<dyn ExternalKey>, KeyRequest)> {
        let Work::OurKey(operation) = self.pending_work()? else { return None };
        let credentials = either!(&self.engine, engine => engine.context().credentials());
        let (key, public_key) = credentials.get(operation.credential)?.external_key()?;
        let (public_key, input) = (public_key.clone(), operation.input.into());
        Some((key.clone(), KeyRequest { public_key, scheme: operation.scheme, input }))
    }

    /// As [`resume`](Self::resume), but leaves the writes to files to the caller.
    pub(crate) fn proceed(&mut self) -> Result<(), Error> {
        if let Some((key, request)) = self.external_key() {
            return self.proceed_with(&request, key.perform(&request));
        }
        if !self.is_paused() {
            return self.process();
        }
        let resumed = either!(&mut self.engine, engine => engine.resume(&mut self.outgoing));
        self.after_pause(resumed)
    }

    pub(crate) fn proceed_with(
        &mut self,
        request: &KeyRequest,
        result: KeyResult,
    ) -> Result<(), Error> {
        let answer = request.check(result);
        let (answer, output) = (answer.as_deref().map_err(Clone::clone), &mut self.outgoing);
        let resumed = either!(&mut self.engine, engine => engine.resume_with(answer, output));
        self.after_pause(resumed)
    }

    fn after_pause(&mut self, resumed: Result<(), Failure>) -> Result<(), Error> {
        resumed.map_err(|failure| self.failed(failure))?;
        self.note_progress();
        self.process()
    }
}

/// What a stream needs in order to run a step on another thread.
#[cfg(feature = "tokio")]
impl Connection {
    /// The kind of the pending step, if it is slow and such steps are to be moved.
    pub(crate) fn slow_step(&self) -> Option<SlowStep> {
        let (side, pausing) = match &self.engine {
            Engine::Client(engine) => (Side::Client, engine.context().pausing),
            Engine::Server(engine) => (Side::Server, engine.context().pausing()),
        };
        SlowStep::of(self.pending_work()?, side).filter(|_| pausing == Pausing::ForSlowSteps)
    }

    /// Whether the client can send nothing useful until we resume, and has not sent much else.
    pub(crate) fn keeps_client_waiting(&self) -> bool {
        matches!(&self.engine, Engine::Server(engine) if engine.is_answering_hello())
            && self.incoming.filled().len() < 64 * 1024
    }

    /// Moves the connection out, and leaves one that has failed in case it is never put back.
    pub(crate) fn take(&mut self) -> Self {
        let settings = match &self.engine {
            Engine::Client(engine) => &engine.context().settings,
            Engine::Server(engine) => engine.context().shared_settings(),
        };
        let session = crate::server::Session::Established(settings.clone());
        let mut engine = kemtls_proto::Connection::server(session, Default::default());
        engine.abort(crate::Alert::INTERNAL_ERROR, &mut Vec::new());
        let failed =
            Self::new(Engine::Server(engine), Default::default(), self.started, self.limits);
        mem::replace(self, failed)
    }
}
