//! Plays a script, and checks what must hold after every step.

use kemtls_proto::{Alert, Connection, Context, Error, Negotiated};

use crate::{
    Side,
    crypto::{KEYS, OPENED, epoch},
    flows, heap,
    order::Heard,
    party::{Party, setup},
    script::{ALERT, DATA, HANDSHAKE, Script, Step, action, records},
};

/// What a connection may hold besides a few copies of the peer's messages.
const FIXED_HEAP: isize = 8 << 10;
/// Past this many bytes from the peer, a script only repeats itself.
const MAX_RECEIVED: usize = 300_000;

/// Where a script ended.
#[derive(Debug, Default)]
pub struct Ending {
    /// What was agreed, if the connection was established.
    pub agreed: Option<Negotiated>,
    pub delivered: Vec<u8>,
    pub peer_closed: bool,
    pub error: Option<Error>,
}

/// Panics if the engine does, or if it breaks a promise.
pub fn run(side: Side, script: &Script) -> Ending {
    let mut out = Vec::new();
    match side {
        Side::Server => play(side, Connection::server(Party::new(script.setup), &KEYS), script),
        Side::Client if script.setup & setup::DEVICE != 0 => {
            let party = Party::<true>::new(script.setup);
            play(side, Connection::client(party, &KEYS, &mut out).unwrap(), script)
        }
        Side::Client => {
            let mut client =
                Connection::client(flows::client(script.setup), &KEYS, &mut out).unwrap();
            resume_all(&mut client, &mut out).unwrap();
            play(side, client, script)
        }
    }
}

/// Resumes a connection until it is not paused. A paused one must take no input.
pub(crate) fn resume_all<C: Context<Error = Error>>(
    connection: &mut Connection<C>,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    while connection.pending_work().is_some() {
        assert!(!connection.may_send(), "a pause after the handshake");
        assert_eq!(connection.receive(&mut [ALERT, 3, 3, 0, 2, 2, 40], out)?.consumed, 0);
        connection.resume(out)?;
    }
    Ok(())
}

fn play<C: Context<Error = Error>>(
    side: Side,
    connection: Connection<C>,
    script: &Script,
) -> Ending {
    let mut watch = Watch {
        side,
        requires_client: side == Side::Server && script.setup & setup::REQUIRES != 0,
        connection,
        input: Vec::new(),
        out: Vec::with_capacity(1024),
        heard: Heard::default(),
        received: 0,
        held: 0,
        closed: false,
        may_send: false,
        ending: Ending::default(),
    };
    let mut last = Vec::new();
    let mut steps_after_failure = 0;
    for step in &script.steps {
        match step.action {
            action::RAW => watch.receive(&step.bytes),
            action::REPEAT => (0..step.detail).for_each(|_| watch.receive(&last)),
            action::SEND => watch.send(&step.bytes),
            action::UPDATE_KEYS => watch.act(|ours, out| ours.update_keys(out)),
            action::CLOSE => watch.act(|ours, out| ours.close(out)),
            action::ABORT => watch.act(|ours, out| {
                ours.abort(Alert(step.detail), out);
                Ok(())
            }),
            action::ZEROS => {
                let bytes = vec![0; 65 * usize::from(step.detail)];
                last = Step { action: epoch::ANY, detail: HANDSHAKE, bytes }.to_record();
                watch.receive(&last);
            }
            _ => {
                last = step.to_record();
                watch.receive(&last);
            }
        }
        steps_after_failure += usize::from(watch.ending.error.is_some());
        if steps_after_failure > 3 {
            break;
        }
    }
    watch.ending
}

struct Watch<C: Context> {
    side: Side,
    requires_client: bool,
    connection: Connection<C>,
    input: Vec<u8>,
    out: Vec<u8>,
    heard: Heard,
    received: usize,
    held: isize,
    /// We have sent an alert.
    closed: bool,
    may_send: bool,
    ending: Ending,
}

impl<C: Context<Error = Error>> Watch<C> {
    fn receive(&mut self, bytes: &[u8]) {
        if self.received < MAX_RECEIVED {
            self.received += bytes.len();
            self.input.extend(bytes);
            while !self.input.is_empty() && self.receive_record() {}
        }
    }

    fn receive_record(&mut self) -> bool {
        let was_established = self.connection.is_established();
        let room = self.out.capacity();
        OPENED.set(None);
        let (result, grown, peak) = heap::measure(|| {
            let received = self.connection.receive(&mut self.input, &mut self.out)?;
            resume_all(&mut self.connection, &mut self.out).map(|()| received)
        });
        let output = (self.out.capacity() - room) as isize;
        // A record that may be an alert under the key before is copied, to be tried twice.
        self.check_heap(self.held + peak - output - self.input.len() as isize);
        // An error's text is the caller's.
        self.held += if result.is_ok() { grown - output } else { 0 };
        if let Some(first) = &self.ending.error {
            assert_eq!(result.as_ref(), Err(first), "an error is final");
        }
        let Ok(received) = result else {
            let error = result.unwrap_err();
            assert!(!matches!(error, Error::Crypto(_) | Error::OutputFailed), "{error}");
            let is_ours = matches!(error, Error::Misuse(_)) && self.ending.error.is_none();
            assert!(!is_ours, "the peer caused an error that blames the program: {error}");
            assert_eq!(
                self.connection.is_established(),
                was_established,
                "established by an error"
            );
            self.check_output(None);
            self.fail(error);
            self.input.clear();
            return false;
        };
        if received.consumed == 0 {
            assert!(received.needed > self.input.len() && received.needed <= 5 + 16_384 + 256);
            assert!(received.data.is_empty() && self.out.is_empty());
            return false;
        }
        let record: Vec<u8> = self.input.drain(..received.consumed).collect();
        let data = &record[received.data];
        if self.ending.peer_closed {
            assert!(data.is_empty() && self.out.is_empty(), "a record after close_notify counted");
            return true;
        }
        self.check_record(&record, data, was_established);
        self.check_progress();
        self.check_output(None);
        true
    }

    fn check_record(&mut self, record: &[u8], data: &[u8], was_established: bool) {
        let (key, content, payload) = match OPENED.get() {
            Some(key) => {
                let inner = &record[5..record.len() - 16];
                let end = inner.iter().rposition(|byte| *byte != 0).expect("a content type");
                (key, inner[end], &inner[..end])
            }
            None if record[0] == DATA => {
                assert!(self.side == Side::Server && !was_established, "a record was skipped");
                return assert!(data.is_empty());
            }
            None => (epoch::PLAIN, record[0], &record[5..]),
        };
        assert!(payload.len() <= 16_384);
        assert!(!was_established || key == epoch::APPLICATION, "a record under the wrong key");
        assert!(content == HANDSHAKE || self.heard.is_between_messages(), "a message was cut");
        match content {
            HANDSHAKE => self.heard.add(self.side, payload, key),
            DATA => assert!(was_established, "data before Finished"),
            ALERT => assert!(was_established && matches!(payload, [_, 0 | 90]), "an alert passed"),
            _ => assert!((key, content, payload) == (epoch::PLAIN, 20, &[1]), "record {content}"),
        }
        assert_eq!(data, if content == DATA { payload } else { &[] });
        self.ending.delivered.extend(data);
        self.ending.peer_closed = content == ALERT && payload[1] == 0;
        assert_eq!(self.connection.peer_closed(), self.ending.peer_closed);
    }

    fn check_progress(&mut self) {
        let connection = &self.connection;
        let established = connection.is_established();
        assert!(self.heard.longest <= self.longest_allowed(), "a message past its limit");
        let Some(agreed) = connection.negotiated() else {
            return assert!(!established && !connection.may_send() && connection.peer().is_none());
        };
        if self.ending.agreed.is_none() && (established || !self.may_send) {
            self.heard.check(self.side, agreed, established);
            let offered = &connection.context().settings().algorithms;
            assert!(offered.groups.contains(&agreed.group));
            assert!(offered.cipher_suites.contains(&agreed.cipher_suite));
            let alpn = &connection.context().settings().alpn;
            assert!(agreed.alpn.as_ref().is_none_or(|chosen| alpn.contains(chosen)));
            assert_eq!(connection.export(b"label", b"", &mut [0; 40]).is_ok(), established);
            self.ending.agreed = established.then(|| agreed.clone());
        }
        self.may_send = true;
        assert!(!established || self.ending.agreed.as_ref() == Some(agreed), "the outcome changed");
        let knows_peer = self.side == Side::Client || agreed.client_auth.is_some();
        assert_eq!(connection.peer().is_some(), knows_peer);
        assert!(self.side == Side::Client || established || !knows_peer, "an unproven client");
        assert!(!(established && self.requires_client) || knows_peer, "an anonymous client");
    }

    /// Memory follows the bytes that arrived, not a length that was announced, and has a limit.
    fn check_heap(&self, used: isize) {
        let allowed = FIXED_HEAP + 4 * self.received.min(self.longest_allowed()) as isize;
        assert!(used <= allowed, "{used} bytes of heap after {} received", self.received);
    }

    fn longest_allowed(&self) -> usize {
        let settings = self.connection.context().settings();
        settings.max_certificate_size.unwrap_or(settings.max_message_size)
    }

    fn send(&mut self, data: &[u8]) {
        let allowed = self.may_send && !self.closed && self.ending.error.is_none();
        assert_eq!(self.connection.may_send(), allowed);
        assert_eq!(self.connection.send(data, &mut self.out).is_ok(), allowed);
        self.check_output(allowed.then_some(data));
    }

    fn act(&mut self, act: impl FnOnce(&mut Connection<C>, &mut Vec<u8>) -> Result<(), Error>) {
        let result = act(&mut self.connection, &mut self.out);
        assert!(result.is_ok() || self.out.is_empty());
        self.check_output(None);
        if let Err(error) = self.connection.receive(&mut [], &mut self.out) {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: Error) {
        assert!(!error.to_string().is_empty());
        let connection = &self.connection;
        assert!(!connection.may_send() && connection.export(b"label", b"", &mut [0]).is_err());
        let reports = connection.negotiated().is_some() || connection.peer().is_some();
        assert!(connection.is_established() || !reports, "a failed handshake reports an outcome");
        self.ending.error.get_or_insert(error);
    }

    /// Our records are whole, carry `data` and no other, and end with our first alert.
    fn check_output(&mut self, data: Option<&[u8]>) {
        assert!(self.ending.error.is_none() || self.out.is_empty(), "output after a failure");
        let mut sent = Vec::new();
        for record in records(&self.out).map(Step::from_record) {
            assert!(!self.closed, "a record after our alert");
            assert!(record.bytes.len() <= 16_384);
            self.closed = record.detail == ALERT;
            if record.detail == DATA {
                assert_eq!(record.action, epoch::APPLICATION, "data under the wrong key");
                sent.extend(record.bytes);
            }
        }
        assert_eq!(sent, data.unwrap_or_default());
        self.out.clear();
    }
}
