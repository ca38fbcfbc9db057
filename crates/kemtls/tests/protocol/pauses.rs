//! Pausing for an external key or a slow step, and going on.

use std::{
    any::Any,
    error::Error as _,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use kemtls::{
    Connection, Error, ExternalKey, ExternalKeyError, Identity, KeyRequest, KeyResult, Work,
    algorithms::*,
};
use kemtls_crypto::SystemRandom;

use crate::kit::*;

fn answer(identity: &Identity, request: &KeyRequest) -> KeyResult {
    Ok(match identity.key().as_key_ref() {
        KeyRef::Kem(_, key) => key.decapsulate(&request.input)?,
        KeyRef::Signing(_, key) => {
            key.sign(request.scheme.unwrap(), &request.input, &mut SystemRandom)?.into()
        }
    })
}

/// The identity's key as an external one, which counts its uses.
fn external(identity: &Identity, uses: &Arc<AtomicUsize>) -> impl ExternalKey {
    let (identity, uses) = (identity.clone(), uses.clone());
    move |request: &KeyRequest| {
        assert_eq!(&request.public_key, identity.public_key());
        uses.fetch_add(1, Relaxed);
        answer(&identity, request)
    }
}

fn server_with(identity: &Identity, key: impl ExternalKey) -> ServerBuilder {
    ServerConfig::builder().key_log(KeyLog).external_identity(identity.chain().clone(), key)
}

/// The flow, with every private key external. Gives the uses of the client's and the server's.
fn with_external_keys(flow: &Flow, retry: bool) -> (Link, [Arc<AtomicUsize>; 2]) {
    let uses: [Arc<AtomicUsize>; 2] = Default::default();
    let mut client = flow.anonymous_client_builder();
    if let Some(ours) = flow.client {
        client = client.external_identity(ours.chain().clone(), external(ours, &uses[0]));
    }
    let client = if retry { retrying(client) } else { client };
    let server = flow.with_policy(server_with(flow.server, external(flow.server, &uses[1])));
    let link = flow.link_between(client, server);
    uses.iter().for_each(|count| count.store(0, Relaxed));
    (link, uses)
}

#[test]
fn every_flow_is_the_same_with_external_keys_and_uses_each_once() {
    for (flow, retry) in every_flow() {
        let (mut link, [client_uses, server_uses]) = with_external_keys(flow, retry);
        let mut local = flow.link_after_retry(retry);
        let agreed = link.complete();
        assert_eq!((&agreed, link.script()), (&local.complete(), local.script()));
        assert_eq!(server_uses.load(Relaxed), usize::from(!agreed.resumed));
        assert_eq!(client_uses.load(Relaxed), usize::from(flow.shape(retry).mutual));
    }
}

/// Runs a link on which the server's `kind` shares a record with the message behind it.
fn joining(link: &mut Link, from: Side, kind: u8) {
    let mut held = None;
    link.meddle(|item| match held.take() {
        None if item.is(from, kind) => {
            held = Some(item.encoded());
            Vec::new()
        }
        None => vec![item],
        Some(first) => {
            vec![Item::new(from, item.epoch, HANDSHAKE, &[first, item.encoded()].concat())]
        }
    });
}

#[test]
fn the_rest_of_a_record_waits_through_a_pause() {
    let (mut link, [client_uses, _]) = with_external_keys(&PDK_MUTUAL, false);
    joining(&mut link, Server, KEM_ENCAPSULATION);
    assert!(link.client.is_established() && link.server.is_established());
    assert_eq!(client_uses.load(Relaxed), 1);
}

#[test]
fn a_record_that_runs_past_a_key_change_is_refused_after_a_pause_too() {
    let (mut link, _) = with_external_keys(&KEMTLS, false);
    link.edit(Client, KEM_ENCAPSULATION, |item| {
        *item =
            Item::new(Client, item.epoch, HANDSHAKE, &[item.encoded(), vec![FINISHED]].concat());
    });
    link.assert_refused(Server, Alert::UNEXPECTED_MESSAGE, "past a key change");
}

#[test]
fn an_external_key_is_not_asked_about_a_ciphertext_of_the_wrong_length() {
    let (mut link, [_, server_uses]) = with_external_keys(&KEMTLS, false);
    link.edit(Client, KEM_ENCAPSULATION, |item| item.body = vec![0, 0, 1, 7]);
    link.assert_refused(Server, Alert::ILLEGAL_PARAMETER, "wrong length");
    assert_eq!(server_uses.load(Relaxed), 0);
}

#[test]
fn an_external_keys_error_is_the_source_and_the_peer_hears_internal_error() {
    let offline = |_: &KeyRequest| -> KeyResult { Err(io::Error::other("offline").into()) };
    for identity in [&KEM, &SIGNING] {
        let mut link = link(client(), server_with(identity, offline));
        link.run();
        assert!(link.server.failure().source().unwrap().is::<io::Error>());
        assert_says(link.server.failure(), "our external key failed: offline");
        assert_says(link.client.failure(), "internal_error");
    }
}

#[test]
fn a_signature_by_another_key_is_not_sent() {
    let other = for_server(&CA, "ML-DSA-44");
    let mut link = link(client(), server_with(&SIGNING, move |it: &KeyRequest| answer(&other, it)));
    link.run();
    assert!(matches!(link.server.failure(), Error::ExternalKey(ExternalKeyError::WrongSignature)));
    assert!(!link.seen.iter().any(|item| item.is(Server, CERTIFICATE_VERIFY)));
}

#[test]
fn a_wrong_or_empty_secret_authenticates_nobody() {
    for secret in [&[7; 32][..], &[]] {
        for client in [client(), pinning(&KEM)] {
            let key = move |_: &KeyRequest| -> KeyResult { Ok(secret.into()) };
            let (client, server) =
                (client.build().unwrap(), server_with(&KEM, key).build().unwrap());
            let mut client = Connection::client(&client, &HOST.parse().unwrap()).unwrap();
            let mut server = Connection::server(&server);
            let failed = (0..3).any(|_| {
                let heard = server.receive(&take(&mut client)).and_then(|()| server.resume());
                heard.and(client.receive(&take(&mut server))).is_err()
            });
            assert!(failed && !client.is_established() && !server.is_established());
        }
    }
}

fn take(connection: &mut Connection) -> Vec<u8> {
    let bytes = connection.outgoing().to_vec();
    connection.sent(bytes.len());
    bytes
}

#[test]
fn a_program_can_answer_later_and_bytes_that_come_meanwhile_are_kept() {
    let unused = |_: &KeyRequest| -> KeyResult { panic!("the program answers") };
    let client = client().send_before_server_finished(true).build().unwrap();
    let mut client = Connection::client(&client, &HOST.parse().unwrap()).unwrap();
    let mut server = Connection::server(&server_with(&KEM, unused).build().unwrap());
    server.receive(&take(&mut client)).unwrap();
    assert_says(server.resume_with(Ok(SecretBytes::zeroed(32))).unwrap_err(), "no external key");
    client.receive(&take(&mut server)).unwrap();
    server.receive(&take(&mut client)).unwrap();

    let request = server.key_request().unwrap();
    client.write(b"early").unwrap();
    server.receive(&take(&mut client)).unwrap();
    let mut buffer = [0; 9];
    assert!(server.is_paused() && server.outgoing().is_empty());
    assert_eq!(server.read(&mut buffer).unwrap(), 0);

    server.resume_with(answer(&KEM, &request)).unwrap();
    assert_eq!((server.read(&mut buffer).unwrap(), &buffer[..5]), (5, &b"early"[..]));
    client.receive(&take(&mut server)).unwrap();
    assert!(client.is_established() && server.stats().time_to_authenticated.is_some());
}

/// The steps before which each side pauses when it is asked to.
fn pauses(client: ClientBuilder, server: ServerBuilder) -> [Vec<String>; 2] {
    let client = Connection::client(&client.build().unwrap(), &HOST.parse().unwrap()).unwrap();
    let mut ends = [client, Connection::server(&server.build().unwrap())];
    ends.iter_mut().for_each(|end| end.pause_for_slow_steps(true));
    let mut steps = [Vec::new(), Vec::new()];
    for to in [1, 0].repeat(4) {
        let flight = take(&mut ends[1 - to]);
        ends[to].receive(&flight).unwrap();
        while let Some(work) = ends[to].pending_work() {
            steps[to].push(match work {
                Work::OurKey(operation) => format!("our {}", operation.algorithm),
                Work::KeyExchange(group) => format!("group {group}"),
                Work::PeerKey(algorithm) => format!("their {algorithm}"),
                _ => "chain".into(),
            });
            ends[to].resume().unwrap();
        }
    }
    assert!(ends.iter().all(Connection::is_established));
    steps
}

#[test]
fn quick_algorithms_never_pause() {
    for flow in FLOWS {
        assert_eq!(
            pauses(flow.client_builder(), flow.server_builder()),
            [[""; 0]; 2],
            "{}",
            flow.name
        );
    }
}

#[test]
fn each_slow_step_pauses_once_under_the_name_of_its_algorithm() {
    const HQC: &str = "P256-HQC-1";
    let [slow, slow_client] = [for_server(&CA, HQC), for_client(&CA, HQC)];
    let requiring = |identity| server(identity).require_client_auth(CA.trust_store());
    let (ours, group) = (["our P256-HQC-1"], ["group HQC-1"]);
    assert_eq!(pauses(client().groups(["HQC-1"]), server(&KEM).groups(["HQC-1"])), [group; 2]);
    assert_eq!(pauses(client().identity(slow_client.clone()), requiring(&slow)), [ours; 2]);
    assert_eq!(pauses(pinning(&slow).identity(slow_client), requiring(&slow)), [ours; 2]);
    assert_eq!(pauses(pinning(&slow), server(&slow)), [&[][..], &ours]);

    let frodo = for_server(&CA, "FrodoKEM-976");
    assert_eq!(pauses(client(), server(&frodo)), [["chain"], ["our FrodoKEM-976"]]);
    let hashing = for_server(&CA, "SLH-DSA-SHA2-128f");
    let expected = [["their SLH-DSA-SHA2-128f"], ["our SLH-DSA-SHA2-128f"]];
    assert_eq!(pauses(client(), server(&hashing)), expected);
}

#[test]
fn a_server_pauses_for_a_clients_chain_of_three_certificates() {
    let mut certificates: Vec<_> = CLIENT_KEM.chain().certificates().collect();
    certificates.push(ECDSA.chain().leaf());
    let chain = kemtls::pki::Chain::from_der(&certificates);
    let long = Identity::new(chain, CLIENT_KEM.key().clone()).unwrap();
    assert_eq!(
        pauses(client().identity(long), KEMTLS_MUTUAL.server_builder()),
        [&[][..], &["chain"]]
    );
}

/// A group that notes the type of the pending work that it was handed.
struct Watching(Mutex<Vec<std::any::TypeId>>);

impl Watching {
    fn inner(&self) -> &'static dyn Kem {
        kemtls::ALGORITHMS.group("X25519").unwrap().kem
    }
}

impl Kem for Watching {
    fn sizes(&self) -> KemSizes {
        self.inner().sizes()
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        self.inner().generate(random)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        self.inner().public_key(private_key)
    }

    fn encapsulate(
        &self,
        key: &[u8],
        random: &mut dyn Random,
        out: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.inner().encapsulate(key, random, out)
    }

    fn encapsulate_beside(
        &self,
        key: &[u8],
        random: &mut dyn Random,
        out: &mut [u8],
        begun: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.0.lock().unwrap().push((*begun).type_id());
        self.encapsulate(key, random, out)
    }

    fn decapsulate(&self, private: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.inner().decapsulate(private, ciphertext)
    }
}

#[test]
fn a_pdk_server_that_can_pause_still_pairs_a_quick_key_with_the_key_exchange() {
    static WATCHING: Watching = Watching(Mutex::new(Vec::new()));
    static GROUP: Group =
        Group::new(Info::new("Watched", Family::Classical, 0, Status::Standard), 0x1D, &WATCHING);
    let mut table = kemtls::ALGORITHMS.clone();
    table.groups = vec![&GROUP].into();
    pauses(pinning(&KEM).groups(["X25519"]), server(&KEM).algorithms(table));
    // A key has a part to hand over only on a processor that can pair it.
    let key = KEM.key().decapsulation_key().unwrap();
    let seen = WATCHING.0.lock().unwrap();
    assert_eq!(seen.len(), 1);
    assert!(key.begin_decapsulation(&[9; 1120]).is_none_or(|begun| seen[0] == (*begun).type_id()));
}
