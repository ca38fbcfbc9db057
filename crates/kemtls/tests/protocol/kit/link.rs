//! Two ends, and between them a meddler who reads both key logs.

use kemtls::{Alert, ClientConfig, Negotiated, ServerConfig};

use super::{crypto, *};

pub struct Link {
    pub client: End,
    pub server: End,
    /// All that the ends sent, before any edit.
    pub seen: Vec<Item>,
    /// The same, as it stood on the wire.
    pub records: Vec<Record>,
    taps: [Tap; 2],
    cipher: crypto::Cipher,
}

#[derive(Clone)]
pub struct Record {
    pub from: Side,
    pub epoch: Epoch,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct Tap {
    read: Position,
    written: Position,
    partial: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    sequence: [u64; 5],
    key_updates: usize,
}

impl Position {
    fn secret(&self, end: &End, from: Side, epoch: Epoch) -> Option<Vec<u8>> {
        let first = end.secret(&epoch.log_label(from))?.to_vec();
        let updates = if epoch == Epoch::Application { self.key_updates } else { 0 };
        let update = |old: Vec<u8>, _| crypto::expand_label(&old, "traffic upd", &[], old.len());
        Some((0..updates).fold(first, update))
    }

    fn follow(&mut self, item: &Item) {
        if item.is(item.from, KEY_UPDATE) && item.epoch == Epoch::Application {
            self.key_updates += 1;
            self.sequence[Epoch::Application as usize] = 0;
        }
    }
}

impl Link {
    pub fn new(client: &ClientConfig, server: &ServerConfig) -> Self {
        Self::between(End::client(client, HOST), End::server(server))
    }

    pub fn between(client: End, server: End) -> Self {
        let (seen, records, taps) = Default::default();
        Self { client, server, seen, records, taps, cipher: crypto::DEFAULT_CIPHER }
    }

    pub fn end(&mut self, side: Side) -> &mut End {
        if side == Client { &mut self.client } else { &mut self.server }
    }

    /// Takes what one side has to send, without delivering it.
    pub fn take(&mut self, from: Side) -> Vec<Record> {
        let output = self.end(from).take_output();
        let (mut rest, first) = (&output[..], self.records.len());
        while !rest.is_empty() {
            let bytes = rest.split_off(..5 + number(&rest[3..5])).unwrap().to_vec();
            let epoch = self.read(from, &bytes);
            self.records.push(Record { from, epoch, bytes });
        }
        self.records[first..].to_vec()
    }

    /// Delivers what one side has to send, untouched.
    pub fn flight(&mut self, from: Side) -> &mut Self {
        self.carry(from, &mut |_| ());
        self
    }

    /// Delivers all, untouched, until both sides are silent.
    pub fn run(&mut self) -> &mut Self {
        self.tamper(|_| ())
    }

    /// Has an established server write, which releases its tickets. Nothing is delivered yet.
    pub fn server_speaks(&mut self) -> &mut Self {
        self.server.write(b"!").unwrap();
        self
    }

    /// As [`Link::run`], for an attacker on the wire.
    pub fn tamper(&mut self, mut edit: impl FnMut(&mut Record)) -> &mut Self {
        while self.carry(Client, &mut edit) | self.carry(Server, &mut edit) {}
        self
    }

    /// As [`Link::run`], but delivers what `edit` makes of each item. That goes under the keys of
    /// its recipient, so record protection hides no missing check.
    pub fn meddle(&mut self, mut edit: impl FnMut(Item) -> Vec<Item>) -> &mut Self {
        loop {
            let before = self.seen.len();
            for from in [Client, Server] {
                let first = self.seen.len();
                self.take(from);
                for index in first..self.seen.len() {
                    for item in edit(self.seen[index].clone()) {
                        self.inject(&item);
                    }
                }
            }
            if self.seen.len() == before {
                return self;
            }
        }
    }

    /// Replaces the item that `pick` is first true of.
    #[track_caller]
    pub fn replace(
        &mut self,
        mut pick: impl FnMut(&Item) -> bool,
        edit: impl FnOnce(Item) -> Vec<Item>,
    ) -> &mut Self {
        let mut edit = Some(edit);
        self.meddle(|item| match edit.take_if(|_| pick(&item)) {
            Some(edit) => edit(item),
            None => vec![item],
        });
        assert!(edit.is_none(), "nothing to edit in {:?}", self.seen);
        self
    }

    /// Replaces the item at this position among those that are `counted`.
    #[track_caller]
    pub fn replace_nth(
        &mut self,
        position: usize,
        counted: fn(&Item) -> bool,
        edit: impl FnOnce(Item) -> Vec<Item>,
    ) -> &mut Self {
        let mut positions = 0..;
        self.replace(|item| counted(item) && positions.next() == Some(position), edit)
    }

    /// Edits the next message of this kind.
    #[track_caller]
    pub fn edit(&mut self, from: Side, kind: u8, edit: impl FnOnce(&mut Item)) -> &mut Self {
        let edit = |mut item| {
            edit(&mut item);
            vec![item]
        };
        self.replace(|item| item.is(from, kind), edit)
    }

    /// Delivers an item under the keys of its recipient, or else those of its sender.
    pub fn inject(&mut self, item: &Item) -> &mut Self {
        let content_type = if let Content::Record(other) = item.content { other } else { 22 };
        let encoded = item.encoded();
        for part in encoded.chunks(16_384).chain(encoded.is_empty().then_some(&[][..])) {
            if item.epoch == Epoch::Plain {
                self.end(item.from.other()).receive(&crypto::plain_record(content_type, part));
            } else {
                self.inject_inner(item.from, item.epoch, &[part, &[content_type]].concat());
            }
        }
        self.taps[item.from as usize].written.follow(item);
        self
    }

    /// Delivers one protected record, whose content type and padding are part of `inner`.
    pub fn inject_inner(&mut self, from: Side, epoch: Epoch, inner: &[u8]) -> &mut Self {
        let position = self.taps[from as usize].written;
        let theirs = position.secret(self.end(from.other()), from, epoch);
        let secret = theirs.or_else(|| position.secret(self.end(from), from, epoch)).unwrap();
        let record = crypto::seal(self.cipher, &secret, position.sequence[epoch as usize], inner);
        self.taps[from as usize].written.sequence[epoch as usize] += 1;
        self.end(from.other()).receive(&record);
        self
    }

    /// The first message of this kind.
    #[track_caller]
    pub fn message(&self, from: Side, kind: u8) -> &Item {
        self.seen.iter().find(|item| item.is(from, kind)).expect("no such message was sent")
    }

    pub fn count(&self, from: Side, content: Content) -> usize {
        self.seen.iter().filter(|item| item.from == from && item.content == content).count()
    }

    /// Whether the first ClientHello had this extension.
    pub fn offered(&self, extension: u16) -> bool {
        self.message(Client, CLIENT_HELLO).extension(extension).is_some()
    }

    /// The handshake's messages, with a bar between flights.
    pub fn script(&self) -> String {
        let messages: Vec<_> = self.seen.iter().filter(|item| item.is_handshake()).collect();
        let flights = messages.chunk_by(|a, b| a.from == b.from).map(|flight| {
            flight.iter().map(|item| format!("{item:?}")).collect::<Vec<_>>().join(" ")
        });
        flights.collect::<Vec<_>>().join(" | ")
    }

    /// The transcript, up to and with the last message of this kind.
    pub fn transcript(&self, from: Side, kind: u8) -> Vec<u8> {
        let last = self.seen.iter().rposition(|item| item.is(from, kind)).unwrap();
        let mut transcript = Vec::new();
        for item in self.seen[..=last].iter().filter(|item| item.is_handshake()) {
            if item.is_retry() {
                let hash = crypto::sha256(&self.seen[0].encoded());
                transcript = [&[254, 0, 0, 32], &hash[..]].concat();
            }
            transcript.extend(item.encoded());
        }
        transcript
    }

    /// Runs to the end, sees data cross in both directions, and gives the client's view.
    #[track_caller]
    pub fn complete(&mut self) -> Negotiated {
        self.run();
        let errors = (&self.client.error, &self.server.error);
        let established = self.client.is_established() && self.server.is_established();
        assert!(established && matches!(errors, (None, None)), "{errors:?} in {:?}", self.seen);
        self.client.write(b"ping").unwrap();
        self.server.write(b"pong").unwrap();
        self.run();
        assert!(self.server.data.ends_with(b"ping") && self.client.data.ends_with(b"pong"));
        self.client.agreed().clone()
    }

    /// That side has failed for good with this text, and this alert is the last that it sent.
    #[track_caller]
    pub fn assert_refused(&mut self, by: Side, alert: Alert, text: &str) -> &mut Self {
        self.take(by);
        let last = self.seen.iter().rfind(|item| item.from == by).and_then(Item::alert);
        let end = self.end(by);
        let error = end.error.as_ref().map(with_setting).unwrap_or_default();
        assert!(
            last == Some(alert) && error.contains(text),
            "expected {alert} and {text:?}, but the {by:?} sent {last:?} and says {error:?}"
        );
        assert!(!end.may_send() && !end.peer_closed() && end.write(b"more").is_err());
        self
    }

    /// That side has failed without hearing a Finished, any data or a clean end.
    #[track_caller]
    pub fn assert_learnt_nothing(&mut self, side: Side) -> &mut Self {
        let end = self.end(side);
        assert!(end.error.is_some(), "the {side:?} did not fail");
        assert!(!end.is_established() && !end.peer_closed() && end.data.is_empty());
        assert!(end.negotiated().is_none() && !end.may_send());
        self
    }

    fn carry(&mut self, from: Side, edit: &mut dyn FnMut(&mut Record)) -> bool {
        let mut records = self.take(from);
        if !records.is_empty() {
            let tap = &mut self.taps[from as usize];
            tap.written = tap.read;
        }
        records.iter_mut().for_each(edit);
        let bytes: Vec<_> = records.iter().map(|record| &*record.bytes).collect();
        self.end(from.other()).receive(&bytes.concat());
        !records.is_empty()
    }

    fn read(&mut self, from: Side, record: &[u8]) -> Epoch {
        let (epoch, content_type, payload) = match record[0] {
            23 => self.open(from, record).expect("no logged secret opens a record"),
            other => (Epoch::Plain, other, record[5..].to_vec()),
        };
        let tap = &mut self.taps[from as usize];
        tap.read.sequence[epoch as usize] += 1;
        if content_type != 22 {
            self.seen.push(Item::new(from, epoch, Content::Record(content_type), &payload));
            return epoch;
        }
        tap.partial.extend(payload);
        while let Some(end) = tap.partial.get(1..4).map(|len| 4 + number(len))
            && let Some(body) = tap.partial.get(4..end)
        {
            let item = Item::new(from, epoch, Content::Message(tap.partial[0]), body);
            tap.partial.drain(..end);
            tap.read.follow(&item);
            self.seen.push(item);
        }
        epoch
    }

    fn open(&mut self, from: Side, record: &[u8]) -> Option<(Epoch, u8, Vec<u8>)> {
        let position = self.taps[from as usize].read;
        let epochs = [Epoch::Early, Epoch::Handshake, Epoch::Authenticated, Epoch::Application];
        let latest = epochs.iter().rposition(|epoch| position.sequence[*epoch as usize] > 0);
        for cipher in [self.cipher].into_iter().chain(crypto::CIPHERS) {
            for &epoch in &epochs[latest.unwrap_or(0)..] {
                let sequence = position.sequence[epoch as usize];
                if let Some(secret) = position.secret(self.end(from), from, epoch)
                    && let Some((kind, payload)) = crypto::open(cipher, &secret, sequence, record)
                {
                    self.cipher = cipher;
                    return Some((epoch, kind, payload));
                }
            }
        }
        None
    }
}

/// An error as a program would print it.
fn with_setting(error: &kemtls::Error) -> String {
    match error.setting() {
        Some(setting) => format!("{error} (set by {})", setting.name()),
        None => error.to_string(),
    }
}
