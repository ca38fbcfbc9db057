//! Honest parties, in every flow.

use crate::kit::*;

#[test]
fn every_flow_has_the_specified_messages_under_the_specified_keys() {
    for (flow, retry) in every_flow() {
        let mut link = flow.link_after_retry(retry);
        link.complete();
        let early = if flow.sends_early_certificate() { " e:Cert" } else { "" };
        let again = if retry { " | HRR | CH" } else { "" };
        assert_eq!(link.script(), format!("CH{early}{again} | {}", flow.shape(retry).script));
    }
}

#[test]
fn both_sides_report_what_happened() {
    for (flow, retry) in every_flow() {
        let (mut link, shape) = (flow.link_after_retry(retry), flow.shape(retry));
        let agreed = link.complete();
        assert_eq!(&agreed, link.server.agreed());
        assert_eq!((agreed.protocol, agreed.hello_retry), (shape.protocol, retry));
        assert_eq!(agreed.group.info.name, "X25519MLKEM768");
        assert_eq!(agreed.cipher_suite.name, "TLS_AES_128_GCM_SHA256");
        assert_eq!(agreed.server_name.as_deref(), Some(HOST));
        assert_eq!(agreed.server_auth.algorithm, flow.server.key().algorithm());
        assert!(agreed.pq_key_exchange() && agreed.pq_authentication());
        assert_eq!(agreed.cached_certificate, flow.holds == Holds::Chain);
        assert_eq!(agreed.resumed, flow.holds == Holds::Ticket);
        let declined = flow.offers_key() && shape.protocol != Protocol::KemtlsPdk;
        assert_eq!(agreed.stored_key_declined, declined);

        let client = flow.client.filter(|_| shape.mutual);
        let algorithm = agreed.client_auth.map(|auth| auth.algorithm);
        assert_eq!(algorithm, client.map(|client| client.key().algorithm()));
        let mut peer_of = |side| link.end(side).library().peer().map(|peer| peer.fingerprint());
        assert_eq!(peer_of(Server), client.map(|client| client.public_key().fingerprint()));
        assert_eq!(peer_of(Client), Some(flow.server.public_key().fingerprint()));
    }
}

#[test]
fn both_sides_count_the_bytes_of_the_handshake_without_tickets_or_data() {
    for (flow, retry) in every_flow() {
        let mut link = flow.link_after_retry(retry);
        link.complete();
        for side in [Client, Server] {
            let records = link.records.iter().filter(|record| record.epoch != Epoch::Application);
            let sent: usize = records.filter(|r| r.from == side).map(|r| r.bytes.len()).sum();
            assert_eq!(link.end(side).library().stats().bytes_sent, sent);
            assert_eq!(link.end(side.other()).library().stats().bytes_received, sent);
        }
    }
}

#[test]
fn exporters_agree_and_differ_by_connection_label_and_context() {
    let mut earlier = Vec::new();
    for (flow, retry) in every_flow() {
        let mut link = flow.link_after_retry(retry);
        link.complete();
        for (label, context) in [(b"one", &b""[..]), (b"two", b""), (b"one", b"context")] {
            let [ours, theirs] = [Client, Server].map(|side| {
                let mut material = [0; 70];
                link.end(side).library().export(label, context, &mut material).unwrap();
                material
            });
            assert!(ours == theirs && !earlier.contains(&ours));
            earlier.push(ours);
        }
    }
}

#[test]
fn an_exporter_refuses_what_hkdf_cannot_encode() {
    let mut link = KEMTLS.link();
    let client = link.run().client.library();
    client.export(&[b'x'; 249], &[], &mut [0; 255 * 32]).unwrap();
    client.export(b"", &[], &mut [0; 32]).unwrap();
    assert_says(client.export(&[b'x'; 250], &[], &mut [0; 1]).unwrap_err(), "at most 249 bytes");
    assert_says(client.export(b"x", &[], &mut [0; 255 * 32 + 1]).unwrap_err(), "at most 255");
}

#[test]
fn a_session_from_any_flow_resumes_as_it_was_authenticated() {
    for (flow, retry) in every_flow() {
        let mut client = flow.client.iter().fold(custom(), |client, ours| client.identity(ours));
        client = match flow.holds {
            Holds::Nothing | Holds::Ticket => client,
            Holds::Chain => client.caching_chain(flow.server),
            Holds::Key => client.storing_key(flow.server),
            Holds::OldKey => client.storing_key(&OLD_KEM),
        };
        if retry {
            client = client.groups(&["X25519", "X25519MLKEM768"]);
        }
        let server = flow.server_builder().build().unwrap();
        let first = client.to(&server).complete();
        assert_eq!(first.client_auth.is_some(), flow.shape(retry).mutual);

        for _ in 0..2 {
            let mut link = client.to(&server);
            let resumed = link.complete();
            let again = if retry { " | HRR | CH" } else { "" };
            assert_eq!(link.script(), format!("CH{again} | {}", RESUMED.shape(retry).script));
            assert_eq!(&resumed, link.server.agreed());
            assert!(resumed.resumed && resumed.protocol == Protocol::Tls13);
            assert_eq!(resumed.server_auth, first.server_auth);
            assert_eq!(resumed.client_auth, first.client_auth);
        }
    }
}

#[test]
fn each_side_sends_one_change_cipher_spec_after_its_first_hello() {
    for (flow, retry) in every_flow() {
        let mut link = flow.link_after_retry(retry);
        link.complete();
        for side in [Client, Server] {
            let mut sent = link.seen.iter().filter(|item| item.from == side);
            assert_eq!(sent.position(|item| item.content == CHANGE_CIPHER_SPEC), Some(1));
            assert_eq!(link.count(side, CHANGE_CIPHER_SPEC), 1);
        }
        // Only an early Certificate brings the client's forward into its first flight.
        assert_eq!(link.seen[1].from == Client, flow.sends_early_certificate());
    }
}

#[test]
fn without_a_session_id_neither_side_sends_change_cipher_spec() {
    for (flow, retry) in every_flow() {
        let plain = |client| if retry { retrying(client) } else { client };
        let mut link = flow.link_with(|c| plain(c).middlebox_compatibility(false), |s| s);
        link.complete();
        assert_eq!(link.message(Client, CLIENT_HELLO).body[34], 0);
        assert!(link.seen.iter().all(|item| item.content != CHANGE_CIPHER_SPEC));
    }
}

#[test]
fn every_flow_survives_any_fragment_size_and_any_cutting_of_the_stream() {
    let mut random = Seeded::new(1);
    for (seed, (flow, retry)) in (0..).zip(every_flow()) {
        let sizes = [(); 2].map(|()| {
            let scale = [40, 400, 16_000][random.below(3)];
            5 + random.below(scale)
        });
        let client = |client| if retry { retrying(client) } else { client };
        let mut link =
            flow.link_with(|c| client(c).max_fragment(sizes[0]), |s| s.max_fragment(sizes[1]));
        link.client.cutter = Some(Seeded::new(seed));
        link.server.cutter = Some(Seeded::new(!seed));
        let data = random.bytes(3000);
        link.run().client.write(&data).unwrap();
        assert_eq!(link.complete().protocol, flow.shape(retry).protocol);
        assert!(link.server.data.starts_with(&data));
        assert!(link.records.iter().all(|r| r.bytes.len() <= sizes[r.from as usize] + 22));
    }
}

#[test]
fn a_handshake_fits_in_records_of_one_byte() {
    let mut link = PDK.link_with(|c| retrying(c).max_fragment(1), |s| s.max_fragment(1));
    assert_eq!(link.complete().protocol, Protocol::KemtlsPdk);
    assert!(link.records.iter().all(|record| record.bytes.len() <= 23));
}

#[test]
fn messages_under_one_key_may_share_a_record_and_be_padded() {
    let (mut link, mut joined) = (SIGNED.link(), Vec::new());
    link.meddle(|item| {
        if item.from == Server && item.epoch == Epoch::Handshake {
            joined.extend(item.encoded());
            return Vec::new();
        }
        vec![item]
    });
    link.inject_inner(Server, Epoch::Handshake, &[&joined[..], &[22], &[0; 99]].concat());
    assert_eq!(link.complete().protocol, Protocol::Tls13);
}

#[test]
fn a_meddler_who_changes_nothing_disturbs_no_flow() {
    for (flow, retry) in every_flow() {
        let mut link = flow.link_after_retry(retry);
        assert_eq!(link.meddle(|item| vec![item]).complete().protocol, flow.shape(retry).protocol);
    }
}

#[test]
fn cached_information_also_stands_for_a_kem_chain() {
    let mut link = custom().caching_chain(&KEM).to(&server(&KEM).build().unwrap());
    assert!(link.complete().cached_certificate);
    assert_eq!(link.script(), "CH | SH hs:EE hs:Hash | hs:KE ahs:Fin | ahs:Fin");
}

#[test]
fn a_server_that_accepts_a_stored_key_does_not_answer_cached_info() {
    let mut link =
        custom().caching_chain(&KEM).storing_key(&KEM).to(&server(&KEM).build().unwrap());
    assert_eq!(link.complete().protocol, Protocol::KemtlsPdk);
    assert!(link.offered(CACHED_INFO));
    assert_eq!(link.message(Server, ENCRYPTED_EXTENSIONS).extension(CACHED_INFO), None);
}

#[test]
fn a_pdk_only_client_has_pdk_and_nothing_else() {
    let anonymous = Custom::<true>::new().storing_key(&KEM).caching_chain(&KEM);
    let mut link = anonymous.to(&server(&KEM).build().unwrap());
    assert_eq!(link.complete().protocol, Protocol::KemtlsPdk);
    assert!(!link.offered(PSK_MODES) && !link.offered(CACHED_INFO));

    let mutual = anonymous.clone().identity(&CLIENT_KEM);
    let agreed = mutual.to(&PDK_MUTUAL.server_builder().build().unwrap()).complete();
    assert!(agreed.client_auth.is_some());

    for other in [&OLD_KEM, &SIGNING] {
        let mut link = anonymous.to(&server(other).build().unwrap());
        link.run().assert_refused(Client, Alert::HANDSHAKE_FAILURE, "declined the stored key");
    }
}

#[test]
fn a_second_hello_repeats_the_stored_key_and_drops_early_auth() {
    let mut link = PDK_MUTUAL.link_after_retry(true);
    link.complete();
    let hellos: Vec<_> = link.seen.iter().filter(|item| item.is(Client, CLIENT_HELLO)).collect();
    let mut expected = hellos[0].clone();
    expected.remove(EARLY_AUTH);
    expected.set(KEY_SHARE, &hellos[1].extension(KEY_SHARE).unwrap());
    assert_eq!(hellos[1].body, expected.body);
}

#[test]
fn a_cookie_is_echoed_with_or_without_a_new_share() {
    for new_share in [true, false] {
        let (mut link, cookie) = (RESUMED.link_after_retry(true), field(2, b"crumbs"));
        link.edit(Server, SERVER_HELLO, |retry| {
            retry.set(COOKIE, &cookie);
            if !new_share {
                retry.remove(KEY_SHARE);
            }
        });
        let hellos: Vec<_> = link.seen.iter().filter(|i| i.is(Client, CLIENT_HELLO)).collect();
        assert_eq!(hellos[1].extension(COOKIE), Some(cookie));
        assert_eq!(hellos[1].extension(KEY_SHARE) != hellos[0].extension(KEY_SHARE), new_share);
        assert_eq!(hellos[1].extensions().last().unwrap().0, PRE_SHARED_KEY);
    }
}
