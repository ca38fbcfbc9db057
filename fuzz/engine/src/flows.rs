//! The seeds: what each side hears in an honest run of every flow.

use kemtls_proto::{Connection, Context, Negotiated, Protocol};

use crate::{
    Side,
    crypto::{KEYS, epoch},
    party::{Party, setup::*},
    run::{resume_all, run},
    script::{Script, Step, action, records},
};

/// A name, the client's set-up, the server's, and what they must agree on.
type Flow = (&'static str, u32, u32, Protocol, &'static str);

/// A client that names its certificate, and a server that has it.
const NAMING: u32 = KEM_KEY | KEEPING | NAMES;
const KEEPER: u32 = KEM_KEY | REQUIRES | KEEPING;

const FLOWS: &[Flow] = {
    use Protocol::*;
    &[
        ("signed", 0, SIGNING_KEY, Tls13, ""),
        ("signed-mutual", SIGNING_KEY, SIGNING_KEY | REQUIRES, Tls13, "mutual"),
        ("signed-anonymous", 0, SIGNING_KEY | ASKS, Tls13, ""),
        ("signed-cached", CACHED_SIGNING, SIGNING_KEY, Tls13, "cached"),
        ("signed-retry", CLASSICAL_SHARE, SIGNING_KEY, Tls13, "retry"),
        ("signed-classical", 0, SIGNING_KEY | CLASSICAL_ONLY | LONG_HASH, Tls13, ""),
        ("signed-for-stored-key", STORED_KEY | KEM_KEY, SIGNING_KEY, Tls13, "declined"),
        ("resumed", TICKET, SIGNING_KEY, Tls13, "resumed"),
        ("resumed-mutual", TICKET | SIGNING_KEY, SIGNING_KEY | REQUIRES, Tls13, "mutual resumed"),
        ("resumed-retry", TICKET | CLASSICAL_SHARE, SIGNING_KEY, Tls13, "resumed retry"),
        ("kemtls", 0, KEM_KEY | SIGNING_KEY, Kemtls, ""),
        ("kemtls-mutual", KEM_KEY | LARGE_KEM, KEM_KEY | REQUIRES | LARGE_KEM, Kemtls, "mutual"),
        ("kemtls-anonymous", 0, KEM_KEY | ASKS, Kemtls, ""),
        ("kemtls-cached", CACHED_KEM, KEM_KEY, Kemtls, "cached"),
        ("kemtls-retry", CLASSICAL_SHARE, KEM_KEY, Kemtls, "retry"),
        ("pdk", STORED_KEY, KEM_KEY, KemtlsPdk, ""),
        ("pdk-mutual", STORED_KEY | KEM_KEY, KEM_KEY | REQUIRES, KemtlsPdk, "mutual"),
        ("pdk-unasked", STORED_KEY | KEM_KEY, KEM_KEY, KemtlsPdk, ""),
        (
            "pdk-declined",
            STORED_KEY | KEM_KEY | CLASSICAL_SHARE,
            KEM_KEY | ASKS,
            Kemtls,
            "mutual retry declined",
        ),
        ("pdk-retry", STORED_KEY | CLASSICAL_SHARE, KEM_KEY, KemtlsPdk, "retry"),
        ("pdk-slow", STORED_KEY | SLOW_ONLY, KEM_KEY, KemtlsPdk, ""),
        ("pdk-device", DEVICE, KEM_KEY, KemtlsPdk, ""),
        ("pdk-device-mutual", DEVICE | KEM_KEY, KEM_KEY | ASKS, KemtlsPdk, "mutual"),
        (
            "signed-known-issuers",
            SIGNING_KEY | KNOWN_ISSUERS,
            SIGNING_KEY | ASKS | KNOWN_ISSUERS,
            Tls13,
            "mutual shortened",
        ),
        (
            "cached-known-issuers",
            CACHED_SIGNING | KNOWN_ISSUERS,
            SIGNING_KEY | KNOWN_ISSUERS,
            Tls13,
            "cached",
        ),
        (
            "kemtls-keeping",
            KEM_KEY | KEEPING | KNOWN_ISSUERS,
            KEEPER | KNOWN_ISSUERS,
            Kemtls,
            "mutual shortened",
        ),
        ("pdk-keeping", STORED_KEY | KEM_KEY | KEEPING, KEEPER, KemtlsPdk, "mutual"),
        ("pdk-kept", STORED_KEY | NAMING, KEEPER, KemtlsPdk, "mutual kept"),
        ("pdk-kept-device", DEVICE | NAMING, KEEPER, KemtlsPdk, "mutual kept"),
        (
            "pdk-kept-retry",
            STORED_KEY | NAMING | CLASSICAL_SHARE,
            KEEPER,
            Kemtls,
            "mutual retry declined",
        ),
        ("pdk-kept-declined", STORED_KEY | NAMING, KEM_KEY | ASKS, Kemtls, "mutual declined"),
    ]
};

/// Each flow runs with tickets, and again with the other options.
const OPTIONS: [(&str, u32); 2] = [
    ("", RESUMPTION),
    ("-options", RESUMPTION | ALPN | NO_MIDDLEBOX | SMALL_RECORDS | SMALL_LIMITS | PAUSING),
];

/// Named scripts. Each has been played alone, and has reached its flow's end.
pub fn seeds(side: Side) -> Vec<(String, Vec<u8>)> {
    let mut seeds = Vec::new();
    for (&(name, client, server, protocol, marks), (suffix, options)) in
        FLOWS.iter().flat_map(|flow| OPTIONS.map(|options| (flow, options)))
    {
        let bytes = record(side, client | options, server | options).write();
        let ending = run(side, &Script::read(&bytes));
        let agreed = ending.agreed.as_ref().unwrap_or_else(|| panic!("{name}: {ending:?}"));
        assert_eq!((agreed.protocol, &*marks_of(agreed)), (protocol, marks), "{name}");
        assert!(ending.error.is_none() && ending.peer_closed, "{name}: {ending:?}");
        assert_eq!(ending.delivered, b"beforeafter", "{name}");
        seeds.push((format!("{name}{suffix}"), bytes));
    }
    seeds
}

fn marks_of(agreed: &Negotiated) -> String {
    let marks = [
        (agreed.client_auth.is_some(), "mutual"),
        (agreed.cached_certificate, "cached"),
        (agreed.resumed, "resumed"),
        (agreed.hello_retry, "retry"),
        (agreed.stored_key_declined, "declined"),
        (agreed.issuers_omitted, "shortened"),
        (agreed.kept_certificate, "kept"),
    ];
    marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect::<Vec<_>>().join(" ")
}

/// A client of this set-up. Only a handshake can make its ticket.
pub(crate) fn client(setup: u32) -> Party {
    let party = Party::new(setup);
    if setup & TICKET != 0 {
        let earlier = setup & (SIGNING_KEY | LONG_HASH | NO_NAME) | RESUMPTION;
        let asks = if setup & SIGNING_KEY == 0 { 0 } else { ASKS };
        let mut pair = Pair::new(Party::new(earlier), earlier | SIGNING_KEY | asks);
        pair.exchange();
        pair.server.act(action::CLOSE);
        pair.exchange();
        party.ticket.swap(&pair.client.connection.context().ticket);
    }
    party
}

fn record(side: Side, client_setup: u32, server_setup: u32) -> Script {
    let mut pair = Pair::new(client(client_setup), server_setup);
    pair.exchange();
    for action in [action::SEND, action::UPDATE_KEYS, action::SEND, action::CLOSE] {
        pair.client.act(action);
        pair.server.act(action);
        pair.exchange();
    }
    match side {
        Side::Client => Script { setup: client_setup, steps: pair.client.steps },
        Side::Server => Script { setup: server_setup, steps: pair.server.steps },
    }
}

struct Pair {
    client: End<Party>,
    server: End<Party>,
}

impl Pair {
    fn new(client: Party, server_setup: u32) -> Self {
        let mut out = Vec::new();
        let mut client = Connection::client(client, &KEYS, &mut out).unwrap();
        resume_all(&mut client, &mut out).unwrap();
        let server = Connection::server(Party::new(server_setup), &KEYS);
        Self {
            client: End { connection: client, out, steps: Vec::new() },
            server: End { connection: server, out: Vec::new(), steps: Vec::new() },
        }
    }

    fn exchange(&mut self) {
        while !(self.client.out.is_empty() && self.server.out.is_empty()) {
            self.server.hear(&std::mem::take(&mut self.client.out));
            self.client.hear(&std::mem::take(&mut self.server.out));
        }
    }
}

struct End<C: Context> {
    connection: Connection<C>,
    out: Vec<u8>,
    steps: Vec<Step>,
}

impl<C: Context<Error = kemtls_proto::Error>> End<C> {
    fn hear(&mut self, bytes: &[u8]) {
        for record in records(bytes) {
            self.connection.receive(&mut record.to_vec(), &mut self.out).unwrap();
            resume_all(&mut self.connection, &mut self.out).unwrap();
            let mut step = Step::from_record(record);
            // A message that is moved elsewhere should still be read. An early one may be skipped.
            if step.action > epoch::EARLY {
                step.action = epoch::ANY;
            }
            self.steps.push(step);
        }
    }

    fn act(&mut self, action: u8) {
        let has_sent = self.steps.iter().any(|step| step.action == action::SEND);
        let bytes = if has_sent { &b"after"[..] } else { b"before" };
        match action {
            action::SEND => self.connection.send(bytes, &mut self.out).unwrap(),
            action::UPDATE_KEYS => self.connection.update_keys(&mut self.out).unwrap(),
            _ => self.connection.close(&mut self.out).unwrap(),
        }
        self.steps.push(Step { action, detail: 0, bytes: bytes.into() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_reaches_the_connected_state_of_its_flow() {
        for side in [Side::Client, Side::Server] {
            assert_eq!(seeds(side).len(), FLOWS.len() * OPTIONS.len());
        }
    }

    #[test]
    fn changed_seeds_break_no_promise() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut flip = |bytes: &mut [u8], len: usize, _| {
            if len > 0 {
                bytes[random.usize(..len)] ^= 1 << random.u8(..8);
            }
            len
        };
        for side in [Side::Client, Side::Server] {
            let (mut connected, mut failed) = (0, 0);
            for (round, (_, seed)) in seeds(side).iter().cycle().take(10_000).enumerate() {
                let changed = crate::mutate(seed, round as u32, &mut flip);
                let ending = run(side, &Script::read(&changed));
                connected += usize::from(ending.agreed.is_some());
                failed += usize::from(ending.agreed.is_none());
            }
            assert!(connected > 1000 && failed > 1000, "{connected} and {failed}");
        }
    }
}
