//! `kept_certificate`, between honest parties and with clients that name what is not theirs.

use kemtls::{
    Error, Identity, KeptCertificates, TrustStore,
    algorithms::KeyAlgorithm,
    pki::{LoadOptions, Usage},
};

use crate::{
    kit::{crypto::sha256, *},
    revocation::revoking,
};

fn keeping(store: &KeptCertificates) -> ServerBuilder {
    PDK_MUTUAL.server_builder().kept_certificates(store.clone())
}

fn holding(identity: &Identity) -> ClientConfig {
    pinning(&KEM).identity(identity.clone()).build().unwrap()
}

fn dial(client: &ClientConfig, server: ServerBuilder) -> Link {
    Link::between(End::redialling_client(client), End::server(&server.build().unwrap()))
}

/// A client that has been promised, and the store that keeps its certificate.
fn promised(identity: &Identity) -> (ClientConfig, KeptCertificates) {
    let (client, store) = (holding(identity), KeptCertificates::new());
    assert!(!dial(&client, keeping(&store)).complete().kept_certificate);
    (client, store)
}

/// Names the certificate of `victim`, with the key of `own`.
fn posing(victim: &Identity, own: &Identity, server: ServerBuilder) -> Link {
    custom().identity(own).storing_key(&KEM).naming(victim).to(&server.build().unwrap())
}

/// Whether the server completes a handshake in which the key's true holder names this certificate.
fn is_kept(identity: &Identity, server: ServerBuilder) -> bool {
    let mut link = posing(identity, identity, server);
    if !link.run().server.is_established() {
        assert!(matches!(link.server.failure(), Error::KeptCertificateDeclined(_)));
        link.assert_learnt_nothing(Client).assert_learnt_nothing(Server);
    }
    link.server.is_established()
}

#[test]
fn a_promise_in_either_handshake_lets_the_client_name_its_certificate() {
    for builder in [client().cache_in_memory(), pinning(&KEM)] {
        let (client, store) =
            (builder.identity(CLIENT_KEM.clone()).build().unwrap(), KeptCertificates::new());
        let mut first = dial(&client, keeping(&store));
        first.complete();
        for (from, kind) in [(Client, CLIENT_HELLO), (Server, ENCRYPTED_EXTENSIONS)] {
            assert_eq!(first.message(from, kind).extension(KEPT_CERTIFICATE), Some(vec![]));
        }

        let mut link = dial(&client, keeping(&store));
        assert!(link.complete().kept_certificate && link.server.agreed().kept_certificate);
        assert_eq!(link.script(), "CH e:Hash | SH hs:EE hs:KE hs:Fin | hs:Fin");
        assert_eq!(
            link.message(Client, CLIENT_HELLO).extension(KEPT_CERTIFICATE),
            Some(vec![0xFF, 0x83])
        );
        assert_eq!(
            link.message(Client, CERTIFICATE).body,
            field(1, &sha256(CLIENT_KEM.chain().leaf()))
        );
        assert_eq!(link.server.library().peer().unwrap().chain(), Some(CLIENT_KEM.chain()));
    }
}

#[test]
fn a_client_that_cannot_dial_again_never_names_its_certificate() {
    let (client, _) = promised(&CLIENT_KEM);
    assert!(
        !Link::new(&client, &PDK_MUTUAL.server_builder().build().unwrap())
            .complete()
            .kept_certificate
    );
}

#[test]
fn nothing_is_asked_or_promised_where_it_could_not_be_used() {
    for (flow, asks) in [(&KEMTLS_MUTUAL, false), (&PDK, false), (&EARLY_AUTH_UNWANTED, true)] {
        let mut link = flow.link();
        link.complete();
        assert_eq!(link.offered(KEPT_CERTIFICATE), asks);
        assert_eq!(link.message(Server, ENCRYPTED_EXTENSIONS).extension(KEPT_CERTIFICATE), None);
    }
    let mut link = PDK.link();
    link.edit(Server, ENCRYPTED_EXTENSIONS, |answer| answer.set(KEPT_CERTIFICATE, &[]));
    link.assert_refused(Client, Alert::UNSUPPORTED_EXTENSION, "did not send");
}

#[test]
fn neither_side_believes_anything_before_the_others_finished() {
    let (client, store) = (holding(&CLIENT_KEM), KeptCertificates::new());
    dial(&client, keeping(&store)).edit(Server, FINISHED, |finished| flip_last(&mut finished.body));
    // Anybody can send another's chain.
    let mut thief =
        custom().posing_as(&CLIENT_KEM, &for_client(&CA, DEFAULT_KEM)).storing_key(&KEM);
    thief.settings.kept_certificate = true;
    thief.to(&keeping(&store).build().unwrap()).run().assert_learnt_nothing(Server);
    assert!(!is_kept(&CLIENT_KEM, keeping(&store)));
    assert!(!dial(&client, keeping(&store)).complete().kept_certificate);
}

#[test]
fn a_lost_certificate_fails_one_handshake_and_the_next_sends_it() {
    let ((client, _), restarted) = (promised(&CLIENT_KEM), KeptCertificates::new());
    let mut link = dial(&client, keeping(&restarted));
    link.run().assert_refused(Client, Alert::DECRYPT_ERROR, "does not keep");
    link.assert_learnt_nothing(Client).assert_learnt_nothing(Server);
    for is_named in [false, true] {
        let agreed = dial(&client, keeping(&restarted)).complete();
        assert_eq!((agreed.protocol, agreed.kept_certificate), (Protocol::KemtlsPdk, is_named));
    }
}

#[test]
fn naming_anothers_certificate_gets_the_same_answer_whether_it_is_kept_or_not() {
    let (own, (_, store)) = (for_client(&CA, DEFAULT_KEM), promised(&CLIENT_KEM));
    let observe = |server: ServerBuilder| {
        let mut link = posing(&CLIENT_KEM, &own, server);
        link.flight(Client).take(Server);
        let may_send = link.server.may_send();
        // It cannot make the right Finished, and sends one all the same.
        link.inject(&Item::new(Client, Epoch::Handshake, Content::Message(FINISHED), &[7; 32]));
        link.assert_refused(Server, Alert::DECRYPT_ERROR, "").assert_learnt_nothing(Server);
        let from_server = link.records.iter().filter(|record| record.from == Server);
        let lengths: Vec<_> =
            from_server.map(|record| (record.epoch, record.bytes.len())).collect();
        let extensions = link.message(Server, ENCRYPTED_EXTENSIONS).body.clone();
        (link.script(), lengths, extensions, may_send, link.server.failure().has_sent_alert())
    };
    let kept = observe(keeping(&store));
    assert_eq!(observe(keeping(&KeptCertificates::new())), kept);
    assert_eq!(observe(keeping(&KeptCertificates::new().with_max_bytes(0))), kept);
    assert_eq!(observe(keeping(&store).require_client_auth(revoking(&[&CLIENT_KEM]))), kept);
    assert_eq!(
        observe(keeping(&KeptCertificates::new()).allow_client_auth(CA.trust_store())),
        kept
    );
    assert!(is_kept(&CLIENT_KEM, keeping(&store)));
}

#[test]
fn even_the_right_finished_does_not_complete_a_decoy() {
    let client = custom().identity(&CLIENT_KEM).storing_key(&KEM).naming(&CLIENT_KEM);
    let server = custom().identity(&KEM).policy(ClientAuth::Optional).with_decoy(&CLIENT_KEM);
    let mut link = Link::between(client.client(), server.server());
    assert!(link.run().client.is_established());
    link.assert_refused(Server, Alert::DECRYPT_ERROR, "wrong Finished")
        .assert_learnt_nothing(Server);
}

#[test]
fn a_kept_certificate_under_another_scheme_gets_the_decoy_of_that_scheme() {
    let (small, (_, store)) = (for_client(&CA, "ML-KEM-512"), promised(&CLIENT_KEM));
    let mut link = posing(&CLIENT_KEM, &small, keeping(&store));
    assert_eq!(link.run().message(Server, KEM_ENCAPSULATION).body.len(), 3 + 768);
    assert!(matches!(link.server.failure(), Error::KeptCertificateDeclined(_)));
}

/// With an odd weight of r2, as in earlier versions of HQC, the parity of u would be that of the
/// public key, and so would tell a decoy from a client's key.
#[test]
fn an_hqc_ciphertext_has_the_same_parity_under_every_key() {
    for (name, bits) in
        [("P256-HQC-1", 17_669_usize), ("P384-HQC-3", 35_851), ("P521-HQC-5", 57_637)]
    {
        let KeyAlgorithm::Kem(row) = kemtls::ALGORITHMS.key_algorithm(name).unwrap() else {
            panic!()
        };
        let (kem, random) = (row.kem, &mut kemtls_crypto::SystemRandom);
        for _ in 0..16 {
            let key = kem.public_key(&kem.generate(random).unwrap()).unwrap();
            let mut ciphertext = vec![0; kem.sizes().ciphertext];
            kem.encapsulate(&key, random, &mut ciphertext).unwrap();
            let u = &ciphertext[..bits.div_ceil(8)];
            assert_eq!(u.iter().map(|byte| byte.count_ones()).sum::<u32>() % 2, 0, "{name}");
        }
    }
}

#[test]
fn a_kept_certificate_that_was_revoked_is_refused_and_the_client_then_learns_why() {
    let (client, store) = promised(&CLIENT_KEM);
    let under = |revoked| keeping(&store).require_client_auth(revoking(&[revoked]));
    assert!(
        is_kept(&CLIENT_KEM, under(&CLIENT_SIGNING)) && !is_kept(&CLIENT_KEM, under(&CLIENT_KEM))
    );
    dial(&client, under(&CLIENT_KEM)).run().assert_learnt_nothing(Client);
    dial(&client, under(&CLIENT_KEM)).run().assert_refused(
        Server,
        Alert::CERTIFICATE_REVOKED,
        "revoked",
    );
}

#[test]
fn a_kept_certificate_serves_only_between_its_dates_and_while_the_crl_is_fresh() {
    let brief =
        CA.issue(&request(&[CLIENT_NAME], DEFAULT_KEM).usage(Usage::Client).days(2)).unwrap();
    let (_, store) = promised(&brief);
    let at = |time| keeping(&store).clock(move || time);
    let (second, hour) = (std::time::Duration::from_secs(1), std::time::Duration::from_secs(HOUR));
    assert!(
        is_kept(&brief, at(brief.not_after())) && !is_kept(&brief, at(brief.not_after() + second))
    );
    assert!(!is_kept(&brief, at(brief.not_before() - second)));
    let later = std::time::SystemTime::now() + 2 * hour;
    assert!(
        is_kept(&brief, at(later))
            && !is_kept(&brief, at(later).require_client_auth(revoking(&[])))
    );
}

#[test]
fn a_kept_certificate_serves_only_under_its_roots_and_the_sites_requirements() {
    let classical = for_client(&CLASSICAL_CA, DEFAULT_KEM);
    let both = || {
        TrustStore::from_der([CA.root().leaf(), CLASSICAL_CA.root().leaf()], LoadOptions::default())
            .unwrap()
    };
    let store = KeptCertificates::new();
    let under = |roots| keeping(&store).require_client_auth(roots);
    dial(&holding(&classical), under(both())).complete();
    assert!(is_kept(&classical, under(both())) && !is_kept(&classical, under(CA.trust_store())));
    assert!(!is_kept(&classical, under(both()).require(kemtls::Requirement::PqAuthentication)));
    let site = under(OTHER_CA.trust_store()).build().unwrap();
    assert!(!is_kept(&classical, under(both()).for_name(HOST, site)));
}

#[test]
fn a_full_store_drops_a_chain_that_its_own_client_has_not_used() {
    let clients = [(); 4].map(|()| for_client(&CA, DEFAULT_KEM));
    let chain_len: usize = clients[0].chain().certificates().map(<[u8]>::len).sum();
    let store = KeptCertificates::new().with_max_bytes(3 * (chain_len + 2500));
    let keep = |client| dial(&holding(client), keeping(&store)).complete();
    clients[..3].iter().for_each(|client| _ = keep(client));
    assert!(is_kept(&clients[0], keeping(&store)));
    // Naming a certificate without its key is no use of it.
    posing(&clients[1], &clients[3], keeping(&store)).run();
    keep(&clients[3]);
    assert_eq!(
        clients.each_ref().map(|client| is_kept(client, keeping(&store))),
        [true, false, true, true]
    );

    let small = store.with_max_bytes(chain_len);
    dial(&holding(&clients[0]), keeping(&small)).complete();
    assert!(clients.iter().all(|client| !is_kept(client, keeping(&small))));
}

#[test]
fn chains_that_are_given_beforehand_are_validated_and_outlast_a_full_store() {
    let mut store = KeptCertificates::new().with_max_bytes(0);
    let chains =
        [&CLIENT_KEM, &UNTRUSTED_CLIENT, &CLIENT_SIGNING, &KEM].map(|it| it.chain().clone());
    let outcomes = store.add(&revoking(&[&CLIENT_KEM]), &chains).unwrap();
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false, false]);
    assert!(is_kept(&CLIENT_KEM, keeping(&store)) && !is_kept(&UNTRUSTED_CLIENT, keeping(&store)));
    assert!(!is_kept(&CLIENT_KEM, keeping(&store).require_client_auth(revoking(&[&CLIENT_KEM]))));
    assert!(!is_kept(&CLIENT_KEM, keeping(&store.without_added())));
}

#[test]
fn a_retry_another_key_or_a_server_that_keeps_nothing_drops_the_short_form_within_the_handshake() {
    let others: [fn(ServerBuilder) -> ServerBuilder; 3] = [
        |server| server.groups(["MLKEM768"]),
        |_| PDK_MUTUAL.with_policy(server(&OLD_KEM)),
        |server| server.keep_certificates(false),
    ];
    for change in others {
        let store = KeptCertificates::new();
        let client =
            client().pin(KEM.public_key().clone()).identity(CLIENT_KEM.clone()).build().unwrap();
        dial(&client, keeping(&store)).complete();
        let mut link = dial(&client, change(keeping(&store)));
        let agreed = link.complete();
        assert!(agreed.protocol == Protocol::Kemtls && agreed.client_auth.is_some());
        assert!(agreed.kept_certificate_declined && link.server.agreed().kept_certificate_declined);
        let last = link.seen.iter().rfind(|item| item.is(Client, CLIENT_HELLO)).unwrap();
        assert_eq!(last.extension(KEPT_CERTIFICATE).unwrap().is_empty(), agreed.hello_retry);
    }
}

#[test]
fn the_hello_alone_says_which_form_follows() {
    let (_, store) = promised(&CLIENT_KEM);
    let named = || posing(&CLIENT_KEM, &CLIENT_KEM, keeping(&store));
    for body in [certificate_body(&CLIENT_KEM), field(1, &[7; 31]), vec![32; 34], vec![0; 4]] {
        named().edit(Client, CERTIFICATE, |short| short.body = body).assert_refused(
            Server,
            Alert::DECODE_ERROR,
            "Certificate",
        );
    }
    let short = field(1, &sha256(CLIENT_KEM.chain().leaf()));
    let mut link = dial(&holding(&CLIENT_KEM), keeping(&store));
    link.edit(Client, CERTIFICATE, |whole| whole.body = short).assert_refused(
        Server,
        Alert::DECODE_ERROR,
        "Certificate",
    );

    for (body, alert) in [
        (&[0xFF][..], Alert::DECODE_ERROR),
        (&[0xFF, 0x83, 0], Alert::DECODE_ERROR),
        (&[0xFF, 0x83], Alert::ILLEGAL_PARAMETER),
    ] {
        PDK.link()
            .edit(Client, CLIENT_HELLO, |hello| hello.set(KEPT_CERTIFICATE, body))
            .assert_refused(Server, alert, "kept");
    }
}

#[test]
fn the_name_is_in_the_transcript() {
    // This server takes any name for its one client, so only the transcript can tell.
    let mut client = custom().identity(&CLIENT_KEM).storing_key(&KEM).naming(&CLIENT_KEM);
    client.settings.resumption = false;
    let server = custom().identity(&KEM).policy(ClientAuth::Required).keeping(&CLIENT_KEM);
    Link::between(client.client(), server.server()).complete();
    let mut link = Link::between(client.client(), server.server());
    link.edit(Client, CERTIFICATE, |short| flip_last(&mut short.body));
    link.assert_learnt_nothing(Client).assert_learnt_nothing(Server);
}

#[test]
fn clients_that_share_a_cache_folder_each_keep_their_promise() {
    let (folder, store) = (tempfile::tempdir().unwrap(), KeptCertificates::new());
    let identities = [CLIENT_KEM.clone(), for_client(&CA, DEFAULT_KEM)];
    let connect = |identity: &Identity, server| {
        let client = client().cache_in_folder(folder.path()).identity(identity.clone());
        dial(&client.build().unwrap(), server).complete().kept_certificate
    };
    for is_named in [false, true] {
        identities.iter().for_each(|ours| assert_eq!(connect(ours, keeping(&store)), is_named));
    }
    connect(&identities[0], keeping(&store).keep_certificates(false));
    assert_eq!(identities.each_ref().map(|ours| connect(ours, keeping(&store))), [false, true]);
}
