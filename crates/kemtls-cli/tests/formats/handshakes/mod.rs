//! A recorded connection of each flow. Fed the other side's records, each role must write its own
//! byte for byte, so a build that passes still talks to the release that made them.

mod dialogue;
mod party;
mod recording;
mod tickets;

use kemtls_proto::{Alert, ClientAuth, Error, Misbehaviour, Negotiated};

use self::{
    dialogue::{Absent, Engine, converse},
    party::{Held, Party},
};

const GROUPS: [&str; 2] = ["X25519MLKEM768", "X25519"];
const AES_128: &str = "TLS_AES_128_GCM_SHA256";

/// Keys are named by their files in `v1/handshakes`.
#[derive(Clone, Copy)]
struct Flow {
    name: &'static str,
    /// As `outcome` puts it.
    outcome: &'static str,
    server: &'static str,
    client: Option<&'static str>,
    /// Whether the server asks a client without a certificate for one.
    asks_in_vain: bool,
    /// The server's certificate that the client has beforehand.
    known: Option<&'static str>,
    /// Or else a known KEM certificate is cached information.
    tries_pdk: bool,
    client_groups: [&'static str; 2],
    suite: &'static str,
    /// The connection that these two had before.
    after: Option<&'static Flow>,
    /// Both sides list the issuers, and the server names its client CA.
    knows_issuers: bool,
    keeping: Keeping,
}

/// How far `kept_certificate` goes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Keeping {
    Off,
    Asked,
    /// The client names a certificate that the server does not have.
    Lost,
    Kept,
}

const SIGNED: Flow = Flow {
    name: "signed",
    outcome: "tls13",
    server: "signing",
    client: None,
    asks_in_vain: false,
    known: None,
    tries_pdk: true,
    client_groups: GROUPS,
    suite: AES_128,
    after: None,
    knows_issuers: false,
    keeping: Keeping::Off,
};
const KEMTLS: Flow = Flow { name: "kemtls", outcome: "kemtls", server: "kem", ..SIGNED };
const MUTUAL: Flow =
    Flow { name: "kemtls-mutual", outcome: "kemtls mutual", client: Some("client"), ..KEMTLS };

const KEPT: Flow = Flow {
    name: "pdk-kept",
    outcome: "kemtls-pdk mutual kept",
    known: Some("kem"),
    knows_issuers: true,
    keeping: Keeping::Kept,
    ..MUTUAL
};

const FLOWS: [Flow; 27] = [
    SIGNED,
    Flow { name: "retry", outcome: "tls13 retry", client_groups: [GROUPS[1], GROUPS[0]], ..SIGNED },
    Flow { name: "resumption", outcome: "tls13 resumed", after: Some(&SIGNED), ..SIGNED },
    Flow { name: "cached", outcome: "tls13 cached", known: Some("signing"), ..SIGNED },
    Flow { name: "signed-mutual", outcome: "tls13 mutual", client: Some("signer"), ..SIGNED },
    Flow { name: "signed-no-certificate", asks_in_vain: true, ..SIGNED },
    KEMTLS,
    Flow { name: "kemtls-no-certificate", asks_in_vain: true, ..KEMTLS },
    Flow { name: "kemtls-sha384", suite: "TLS_AES_256_GCM_SHA384", ..KEMTLS },
    Flow {
        name: "kemtls-cached",
        outcome: "kemtls cached",
        known: Some("kem"),
        tries_pdk: false,
        ..KEMTLS
    },
    MUTUAL,
    Flow { name: "pdk", outcome: "kemtls-pdk", known: Some("kem"), ..KEMTLS },
    Flow { name: "pdk-mutual", outcome: "kemtls-pdk mutual", known: Some("kem"), ..MUTUAL },
    Flow { name: "pdk-declined", outcome: "kemtls declined", known: Some("old"), ..KEMTLS },
    Flow {
        name: "pdk-retry",
        outcome: "kemtls-pdk retry",
        known: Some("kem"),
        client_groups: [GROUPS[1], GROUPS[0]],
        suite: "TLS_CHACHA20_POLY1305_SHA256",
        ..KEMTLS
    },
    Flow {
        name: "pdk-mutual-declined",
        outcome: "kemtls mutual declined",
        known: Some("old"),
        ..MUTUAL
    },
    // A retry discards the early Certificate, without which this server declines the key.
    Flow {
        name: "pdk-mutual-retry",
        outcome: "kemtls mutual retry declined",
        known: Some("kem"),
        client_groups: [GROUPS[1], GROUPS[0]],
        ..MUTUAL
    },
    Flow {
        name: "kemtls-known-issuers",
        outcome: "kemtls shortened",
        knows_issuers: true,
        ..KEMTLS
    },
    Flow {
        name: "signed-known-issuers",
        outcome: "tls13 shortened",
        knows_issuers: true,
        ..SIGNED
    },
    Flow {
        name: "signed-mutual-known-issuers",
        outcome: "tls13 mutual shortened",
        client: Some("signer"),
        knows_issuers: true,
        ..SIGNED
    },
    Flow {
        name: "cached-known-issuers",
        outcome: "tls13 cached",
        known: Some("signing"),
        knows_issuers: true,
        ..SIGNED
    },
    Flow {
        name: "kemtls-mutual-keeping",
        outcome: "kemtls mutual shortened",
        known: None,
        keeping: Keeping::Asked,
        ..KEPT
    },
    Flow {
        name: "pdk-mutual-keeping",
        outcome: "kemtls-pdk mutual",
        keeping: Keeping::Asked,
        ..KEPT
    },
    KEPT,
    Flow { name: "pdk-kept-decoy", outcome: "decoy", keeping: Keeping::Lost, ..KEPT },
    Flow {
        name: "pdk-kept-declined",
        outcome: "kemtls mutual declined shortened unnamed",
        known: Some("old"),
        ..KEPT
    },
    Flow {
        name: "pdk-kept-retry",
        outcome: "kemtls mutual retry declined shortened unnamed",
        client_groups: [GROUPS[1], GROUPS[0]],
        ..KEPT
    },
];

impl Flow {
    fn party(&self, holds: Option<&str>, groups: [&str; 2]) -> Party {
        let mut party = Party::new(holds, groups, self.suite);
        if self.knows_issuers {
            party.know_issuers();
        }
        if self.keeping != Keeping::Off {
            party.keep_certificates();
        }
        party
    }

    fn client(&self) -> Party {
        let mut party = self.party(self.client, self.client_groups);
        party.names = self.keeping >= Keeping::Lost;
        self.known.inspect(|server| party.learn(server, self.tries_pdk));
        self.after.inspect(|earlier| earlier.replay_as_client(&party));
        party
    }

    fn server(&self) -> Party {
        let mut party = self.party(Some(self.server), GROUPS);
        party.kept = self.client.filter(|_| self.keeping == Keeping::Kept).map(Held::new);
        let without = if self.asks_in_vain { ClientAuth::Optional } else { ClientAuth::None };
        party.client_auth = self.client.map_or(without, |_| ClientAuth::Required);
        self.after.inspect(|earlier| earlier.replay_as_server(&party));
        party
    }

    fn replay_as_client(&self, party: &Party) {
        eprintln!("{}, as the client", self.name);
        recording::play(self.name);
        let mut client = Engine::client(party);
        converse(&mut client, &mut { Absent::SERVER });
        assert_eq!(outcome(client), self.outcome);
    }

    fn replay_as_server(&self, party: &Party) {
        eprintln!("{}, as the server", self.name);
        recording::play(self.name);
        let mut server = Engine::server(party);
        converse(&mut { Absent::CLIENT }, &mut server);
        assert_eq!(outcome(server), self.outcome);
    }
}

fn outcome(side: Engine<'_>) -> String {
    match &side.failure {
        None => {}
        Some(
            Error::Misbehaved { reason: Misbehaviour::WrongFinished, .. }
            | Error::AlertReceived(Alert::DECRYPT_ERROR),
        ) => return "decoy".into(),
        Some(other) => return other.to_string(),
    }
    describe(&side.finish())
}

fn describe(agreed: &Negotiated) -> String {
    assert_eq!((agreed.group.info.name, agreed.alpn.as_deref()), (GROUPS[0], Some(&b"sample"[..])));
    let notes = [
        (agreed.client_auth.is_some(), " mutual"),
        (agreed.hello_retry, " retry"),
        (agreed.resumed, " resumed"),
        (agreed.cached_certificate, " cached"),
        (agreed.stored_key_declined, " declined"),
        (agreed.issuers_omitted, " shortened"),
        (agreed.kept_certificate, " kept"),
        (agreed.kept_certificate_declined, " unnamed"),
    ];
    let notes = notes.into_iter().filter(|(holds, _)| *holds);
    notes.fold(agreed.protocol.to_string(), |text, (_, note)| text + note)
}

#[test]
fn a_client_replays_every_flow() {
    FLOWS.iter().for_each(|flow| flow.replay_as_client(&flow.client()));
}

#[test]
fn a_server_replays_every_flow() {
    FLOWS.iter().for_each(|flow| flow.replay_as_server(&flow.server()));
}

#[test]
#[ignore = "writes the recording of a flow that was just added"]
fn record_the_flows_that_have_no_recording() {
    for flow in FLOWS.iter().filter(|flow| !recording::file(flow.name).exists()) {
        let parties = (flow.client(), flow.server());
        recording::go_live();
        let (mut client, mut server) = (Engine::client(&parties.0), Engine::server(&parties.1));
        converse(&mut client, &mut server);
        assert_eq!([client, server].map(outcome), [flow.outcome; 2]);
        recording::save(flow.name);
    }
    tickets::record_if_missing();
}
