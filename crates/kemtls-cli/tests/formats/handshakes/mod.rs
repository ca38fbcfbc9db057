//! A recorded connection of each flow. Fed the other side's records, each role must write its own
//! byte for byte, so a build that passes still talks to the release that made them.

mod dialogue;
mod party;
mod recording;
mod tickets;

use kemtls_proto::{ClientAuth, Negotiated};

use self::{
    dialogue::{Absent, Engine, converse},
    party::Party,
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
};
const KEMTLS: Flow = Flow { name: "kemtls", outcome: "kemtls", server: "kem", ..SIGNED };
const MUTUAL: Flow =
    Flow { name: "kemtls-mutual", outcome: "kemtls mutual", client: Some("client"), ..KEMTLS };

const FLOWS: [Flow; 17] = [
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
];

impl Flow {
    fn client(&self) -> Party {
        let mut party = Party::new(self.client, self.client_groups, self.suite);
        self.known.inspect(|server| party.learn(server, self.tries_pdk));
        self.after.inspect(|earlier| earlier.replay_as_client(&party));
        party
    }

    fn server(&self) -> Party {
        let mut party = Party::new(Some(self.server), GROUPS, self.suite);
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
        assert_eq!(outcome(&client.finish()), self.outcome);
    }

    fn replay_as_server(&self, party: &Party) {
        eprintln!("{}, as the server", self.name);
        recording::play(self.name);
        let mut server = Engine::server(party);
        converse(&mut { Absent::CLIENT }, &mut server);
        assert_eq!(outcome(&server.finish()), self.outcome);
    }
}

fn outcome(agreed: &Negotiated) -> String {
    assert_eq!((agreed.group.info.name, agreed.alpn.as_deref()), (GROUPS[0], Some(&b"sample"[..])));
    let notes = [
        (agreed.client_auth.is_some(), " mutual"),
        (agreed.hello_retry, " retry"),
        (agreed.resumed, " resumed"),
        (agreed.cached_certificate, " cached"),
        (agreed.stored_key_declined, " declined"),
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
        assert_eq!([client, server].map(|side| outcome(&side.finish())), [flow.outcome; 2]);
        recording::save(flow.name);
    }
    tickets::record_if_missing();
}
