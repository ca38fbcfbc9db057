//! The core: a connection that takes and gives bytes, and never waits.

use alloc::boxed::Box;

use rand_core::TryCryptoRng;

use super::{
    Config, Error, Memory, Primitives, board::Choice, config::Profile, context::Attempt,
    memory::Lease, session::Session,
};
use crate::kernel::words::copy;

/// A connection to the server, without a transport.
///
/// # The order of calls
///
/// 1. Make it with [`new`](Self::new), and open a transport.
/// 2. Send what [`outgoing`](Self::outgoing) gives, and report it with [`sent`](Self::sent), until
///    it gives nothing. Do so again after each other call, even one that failed.
/// 3. Give [`receive`](Self::receive) what arrives, and keep what it does not take for later. Or
///    read straight into [`incoming`](Self::incoming), and call [`received`](Self::received).
/// 4. From [`is_established`](Self::is_established) on, [`write`](Self::write) takes data and
///    [`read`](Self::read) gives the server's. [`close`](Self::close) ends our direction.
/// 5. If the handshake or its transport fails, and [`can_retry`](Self::can_retry) holds, call
///    [`retry`](Self::retry), open a new transport, and go back to 2.
///
/// Any other order is safe too: a call that comes too early takes or gives no bytes. An error of
/// the handshake or of a record is final, and each later call repeats it.
pub struct Connection<'a> {
    // The session's blocks must be freed before the lease ends, so it comes first.
    session: Box<Session<'a>>,
    lease: Lease<'a>,
    plan: Plan<'a>,
}

/// What a session is made from.
#[derive(Clone, Copy)]
pub(super) struct Plan<'a> {
    pub(super) profile: &'a Profile<'a>,
    pub(super) primitives: Choice<'a>,
    pub(super) attempt: Attempt,
}

/// Fills its argument with random bytes, and tells whether it could.
pub(super) type Draw<'a> = &'a mut dyn FnMut(&mut [u8]) -> bool;

impl<'a> Connection<'a> {
    /// Computes the ClientHello, in `memory` or with `None` on the program's heap.
    ///
    /// Everything rests on `random`: it must be a hardware source, or a generator that one seeded
    /// since the last reset.
    pub fn new<H, C>(
        config: &'a Config<'a, H, C>,
        memory: impl Into<Option<&'a mut Memory>>,
        random: &mut (impl TryCryptoRng + ?Sized),
    ) -> Result<Self, Error>
    where
        (H, C): Primitives<'a>,
    {
        Self::first(config, memory.into(), true, random)
    }

    pub(super) fn first<H, C>(
        config: &'a Config<'a, H, C>,
        memory: Option<&'a mut Memory>,
        can_dial_again: bool,
        random: &mut (impl TryCryptoRng + ?Sized),
    ) -> Result<Self, Error>
    where
        (H, C): Primitives<'a>,
    {
        let attempt = Attempt::first(&config.profile, can_dial_again);
        let primitives = Choice::of(&config.primitives);
        let plan = Plan { profile: &config.profile, primitives, attempt };
        Self::start(plan, Lease(memory), &mut |bytes| random.try_fill_bytes(bytes).is_ok())
    }

    fn start(plan: Plan<'a>, mut lease: Lease<'a>, draw: Draw<'_>) -> Result<Self, Error> {
        let has_board = plan.primitives.hash.is_some() || plan.primitives.cipher.is_some();
        let needs = plan.profile.needs(plan.profile.server_key(plan.attempt.is_spare), has_board);
        lease.prepare(&needs)?;
        let session = lease.run(|| Session::new(&plan, &needs, lease.callbacks(), draw))?;
        let mut connection = Self { session, lease, plan };
        connection.outgoing()?;
        Ok(connection)
    }

    /// Whether the handshake has not succeeded, and there is another way to try: with our whole
    /// chain, where this one named it, and then with the server's other key. So there are at most
    /// three attempts.
    pub fn can_retry(&self) -> bool {
        self.session.may_be_refused() && self.plan.attempt.next().is_some()
    }

    /// Gives this attempt up, and starts the next in the same memory. It needs a new transport.
    /// After an error, start again with [`new`](Self::new).
    pub fn retry(self, random: &mut (impl TryCryptoRng + ?Sized)) -> Result<Self, Error> {
        let attempt = self.plan.attempt.next().filter(|_| self.can_retry());
        let Self { session, lease, plan } = self;
        drop(session);
        let attempt = attempt.ok_or(kemtls_proto::Error::Misuse("there is no other attempt"))?;
        Self::start(Plan { attempt, ..plan }, lease, &mut |bytes| {
            random.try_fill_bytes(bytes).is_ok()
        })
    }

    /// The next bytes to send, or none. After a failure these are the alert for it.
    pub fn outgoing(&mut self) -> Result<&[u8], Error> {
        if self.session.owes_first_flight() {
            self.step(&mut Session::write_first_flight)?;
        }
        Ok(self.session.outgoing.unsent())
    }

    /// The first `len` bytes of [`outgoing`](Self::outgoing) are sent.
    pub fn sent(&mut self, len: usize) {
        self.session.outgoing.sent(len);
    }

    /// Takes bytes that have arrived, and tells how many. It stops while data waits to be
    /// [read](Self::read), and takes none before [`outgoing`](Self::outgoing) has come to the end of
    /// the ClientHello.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        let mut taken = 0;
        self.step(&mut |session| {
            loop {
                session.handle_record()?;
                let len = copy(session.incoming(), bytes.get(taken..).unwrap_or_default());
                if len == 0 {
                    return Ok(());
                }
                taken += len;
                session.filled(len);
            }
        })?;
        Ok(taken)
    }

    /// Room for bytes that arrive, up to the end of the next header or record. There is none when
    /// [`receive`](Self::receive) would take none, and from [`Busy`](Error::Busy) until
    /// `received(0)` has succeeded.
    pub fn incoming(&mut self) -> &mut [u8] {
        self.session.incoming()
    }

    /// The first `len` bytes of [`incoming`](Self::incoming) are filled. They count even if this fails.
    pub fn received(&mut self, len: usize) -> Result<(), Error> {
        self.session.filled(len);
        self.step(&mut |session| session.handle_record())
    }

    /// Gives data from the server. 0 means that none has arrived, or that it
    /// [has closed](Self::peer_closed).
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        self.session.read(buffer)
    }

    /// Takes at most one record of data, and tells how much. It takes none during the handshake, or
    /// while there are [`outgoing`](Self::outgoing) bytes.
    pub fn write(&mut self, data: &[u8]) -> Result<usize, Error> {
        let mut taken = 0;
        self.step(&mut |session| session.write(data).map(|len| taken = len))?;
        Ok(taken)
    }

    /// Tells the server that no more data follows. It may still send some. During the handshake,
    /// this gives the connection up.
    pub fn close(&mut self) -> Result<(), Error> {
        self.step(&mut Session::close)
    }

    /// Whether the server has proved that it holds its key.
    pub fn is_established(&self) -> bool {
        self.session.is_established
    }

    /// Whether the server has ended its direction with close_notify, and all its data is read. A
    /// transport that ends without this was cut short.
    pub fn peer_closed(&self) -> bool {
        self.session.peer_closed()
    }

    /// The application protocol that was agreed, once established.
    pub fn alpn(&self) -> Option<&[u8]> {
        self.session.alpn()
    }

    /// Whether a failure of this attempt says less than one of the next.
    pub(super) fn names_certificate(&self) -> bool {
        self.plan.attempt.names_certificate()
    }

    fn step(
        &mut self,
        step: &mut dyn FnMut(&mut Session<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Self { session, lease, plan } = self;
        lease.run(|| session.guard(plan, step))
    }
}
