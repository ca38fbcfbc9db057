//! Peers that have a certificate but not its private key.

use kemtls::Identity;

use crate::kit::{crypto::*, *};

/// The link of `flow`, with one side played by someone who has another key of the same kind.
fn with_impostor(flow: &Flow, side: Side) -> Link {
    let victim: &Identity = if side == Server { flow.server } else { flow.client.unwrap() };
    let own = for_server(&OTHER_CA, victim.key().algorithm().info().name);
    let impostor = custom().posing_as(victim, &own);
    if side == Server {
        let client = flow.client_builder().build().unwrap();
        if flow.holds == Holds::Chain {
            Link::new(&client, &flow.server_builder().build().unwrap()).complete();
        }
        return impostor.policy(flow.policy).serving(&client);
    }
    let impostor = if flow.offers_key() { impostor.storing_key(flow.server) } else { impostor };
    impostor.to(&flow.server_builder().build().unwrap())
}

fn every_impostor() -> impl Iterator<Item = (&'static Flow, Side)> {
    let servers = [&KEMTLS, &KEMTLS_MUTUAL, &PDK, &PDK_MUTUAL, &SIGNED, &SIGNED_MUTUAL, &CACHED];
    let clients = [&KEMTLS_MUTUAL, &PDK_MUTUAL, &SIGNED_MUTUAL];
    let all = servers.map(|flow| (flow, Server)).into_iter().chain(clients.map(|f| (f, Client)));
    all.inspect(|(flow, side)| println!("{}, with a false {side:?}", flow.name))
}

#[test]
fn an_impostor_fails_and_reads_nothing() {
    for (flow, impostor) in every_impostor() {
        let mut link = with_impostor(flow, impostor);
        for side in [Client, Server].repeat(4) {
            if link.end(side).may_send() {
                link.end(side).write(b"secret").unwrap();
            }
            link.flight(side);
        }
        link.assert_learnt_nothing(impostor.other());
        assert!(link.end(impostor.other()).library().peer().is_none());
        assert_eq!(link.end(impostor).data, b"");
    }
}

#[test]
fn an_impostor_fails_even_if_lent_the_traffic_keys() {
    for (flow, impostor) in every_impostor() {
        let mut link = with_impostor(flow, impostor);
        link.meddle(|item| vec![item]).assert_learnt_nothing(impostor.other());
        let alerts = link.seen.iter().filter_map(Item::alert);
        assert_eq!(alerts.take(1).collect::<Vec<_>>(), [Alert::DECRYPT_ERROR]);
    }
}

#[test]
fn an_impostor_cannot_fake_a_clean_end_or_data_under_any_key_that_it_has() {
    for (flow, impostor) in every_impostor() {
        let mut honest = with_impostor(flow, impostor);
        let sent = honest.run().records.iter().filter(|record| record.from == impostor).count();
        let keys = honest.end(impostor).log.len();
        // After each of its records in turn: in plaintext, then under each key.
        for (cut, key) in (0..=sent).flat_map(|cut| (0..=keys).map(move |key| (cut, key))) {
            for inner in [&[1, 0, 21][..], b"forged\x17"] {
                let (mut link, mut delivered) = (with_impostor(flow, impostor), Vec::new());
                link.tamper(|record| {
                    if record.from == impostor && delivered.len() == cut {
                        record.bytes.clear();
                    } else if record.from == impostor {
                        delivered.push(record.epoch);
                    }
                });
                let forged = match link.end(impostor).log.get(key) {
                    Some(line) => {
                        let used = delivered.iter().filter(|e| e.log_label(impostor) == line.label);
                        seal(DEFAULT_CIPHER, &line.secret, used.count() as u64, inner)
                    }
                    None => plain_record(inner[inner.len() - 1], &inner[..inner.len() - 1]),
                };
                link.end(impostor.other()).receive(&forged);
                link.assert_learnt_nothing(impostor.other());
            }
        }
    }
}

#[test]
fn before_finished_even_the_right_key_cannot_end_a_connection_cleanly() {
    for (flow, retry) in every_flow() {
        for side in [Client, Server] {
            let mut link = flow.link_after_retry(retry);
            link.replace(|item| item.is(side, FINISHED), |item| vec![item.beside(ALERT, &[1, 0])]);
            let error = link.assert_learnt_nothing(side.other()).end(side.other()).failure();
            assert_says(error, "closed before the handshake was complete");
        }
    }
}

/// What one who decapsulates with the wrong key can try as a stage's input, and the true input.
fn guesses(message: &Item, wrong_key: &Identity, context: &str) -> (Vec<Vec<u8>>, Vec<u8>) {
    let ciphertext = &message.body[3..];
    let shared = wrong_key.key().decapsulation_key().unwrap().decapsulate(ciphertext).unwrap();
    let export = |shared: &[u8]| hpke_export(own_kem::SCHEME, shared, context);
    let wrong = vec![export(&shared), export(&[]), shared.to_vec(), ZEROS.into(), Vec::new()];
    (wrong, export(&own_kem::secret_in(message)))
}

/// Whether any traffic secret from any of these stages, at any point, opens the record.
fn opens(link: &Link, stages: &[Vec<u8>], record: &[u8]) -> bool {
    let labels = ["c hs", "s hs", "c ahs", "s ahs", "c ap", "s ap"];
    link.seen.iter().filter(|item| item.is_handshake()).any(|item| {
        let Content::Message(kind) = item.content else { return false };
        let transcript = sha256(&link.transcript(item.from, kind));
        stages.iter().flat_map(|stage| labels.map(|label| (stage, label))).any(|(stage, label)| {
            let secret = expand_label(stage, &format!("{label} traffic"), &transcript, 32);
            open(DEFAULT_CIPHER, &secret, 0, record).is_some()
        })
    })
}

#[test]
fn a_false_server_can_derive_no_key_for_the_clients_early_data() {
    let [victim, own] = [(); 2].map(|()| for_server(&CA, own_kem::NAME));
    let impostor = custom().posing_as(&victim, &own).groups(&[own_kem::NAME]);
    let eager = with_own_kem(client()).send_before_server_finished(true);
    let mut link = impostor.serving(&eager.build().unwrap());
    link.flight(Client).flight(Server).client.write(b"secret").unwrap();
    let record = link.take(Client).pop().unwrap().bytes;

    let ephemeral = own_kem::secret_in(link.message(Server, SERVER_HELLO));
    let handshake = next_stage(&mac(ZEROS, ZEROS), &ephemeral);
    let stages = |input: &[u8]| {
        let authenticated = next_stage(&handshake, input);
        [handshake.clone(), next_stage(&authenticated, ZEROS), authenticated]
    };
    let sent = link.message(Client, KEM_ENCAPSULATION);
    let (wrong, right) = guesses(sent, &own, "server authentication");
    assert!(wrong.iter().all(|guess| !opens(&link, &stages(guess), &record)));
    assert!(opens(&link, &stages(&right), &record));
}

#[test]
fn a_false_server_that_presses_on_cannot_make_its_finished() {
    let [victim, own] = [(); 2].map(|()| for_server(&CA, own_kem::NAME));
    let impostor = custom().posing_as(&victim, &own).groups(&[own_kem::NAME]);
    for knows_secret in [false, true] {
        let mut link = impostor.serving(&with_own_kem(client()).build().unwrap());
        link.flight(Client).flight(Server).take(Client);
        let sent = link.message(Client, KEM_ENCAPSULATION);
        let (wrong, right) = guesses(sent, &own, "server authentication");
        let ephemeral = own_kem::secret_in(link.message(Server, SERVER_HELLO));
        let handshake = next_stage(&mac(ZEROS, ZEROS), &ephemeral);
        let input = if knows_secret { &right } else { &wrong[0] };
        let main = next_stage(&next_stage(&handshake, input), ZEROS);
        let key = expand_label(&main, "server finished", &[], 32);
        let body = mac(&key, &sha256(&link.transcript(Client, FINISHED)));
        link.inject(&Item::new(Server, Epoch::Authenticated, Content::Message(FINISHED), &body));
        if knows_secret {
            assert!(link.client.is_established());
        } else {
            link.assert_refused(Client, Alert::DECRYPT_ERROR, "wrong Finished");
        }
    }
}

#[test]
fn a_false_client_can_derive_no_key_for_a_pdk_servers_early_data() {
    let [victim, own] = [(); 2].map(|()| for_client(&CA, own_kem::NAME));
    let identity = for_server(&CA, own_kem::NAME);
    let server = with_own_kem(server(&identity)).require_client_auth(CA.trust_store());
    let impostor = custom().posing_as(&victim, &own).storing_key(&identity);
    let mut link = impostor.groups(&[own_kem::NAME]).to(&server.build().unwrap());
    link.flight(Client).server.write(b"secret").unwrap();
    let record = link.take(Server).pop().unwrap().bytes;

    let shared = own_kem::secret_in(link.message(Client, CLIENT_HELLO));
    let early = mac(ZEROS, &hpke_export(own_kem::SCHEME, &shared, "server authentication"));
    let handshake = next_stage(&early, &own_kem::secret_in(link.message(Server, SERVER_HELLO)));
    let stages = |input: &[u8]| [handshake.clone(), next_stage(&handshake, input)];
    let sent = link.message(Server, KEM_ENCAPSULATION);
    let (wrong, right) = guesses(sent, &own, "client authentication");
    assert!(wrong.iter().all(|guess| !opens(&link, &stages(guess), &record)));
    assert!(opens(&link, &stages(&right), &record));
}

#[test]
fn a_false_server_cannot_read_the_clients_certificate() {
    for flow in [&KEMTLS_MUTUAL, &PDK_MUTUAL] {
        let mut link = with_impostor(flow, Server);
        link.run().assert_refused(Server, Alert::BAD_RECORD_MAC, "lacks the private key");
        let label = link.message(Client, CERTIFICATE).epoch.log_label(Client);
        assert_ne!(link.server.secret(&label).unwrap(), link.client.secret(&label).unwrap());
    }
    let mut link = with_impostor(&SIGNED_MUTUAL, Server);
    assert_eq!(link.run().count(Client, Content::Message(CERTIFICATE)), 0);
}

#[test]
fn a_replayed_server_convinces_no_other_client() {
    for flow in FLOWS {
        let mut first = flow.link_with(|c| c.middlebox_compatibility(false), |s| s);
        first.complete();
        let mut second = flow.link_with(|c| c.middlebox_compatibility(false), |s| s);
        for record in first.records.iter().filter(|record| record.from == Server) {
            second.client.receive(&record.bytes);
        }
        second.assert_learnt_nothing(Client);
    }
}
