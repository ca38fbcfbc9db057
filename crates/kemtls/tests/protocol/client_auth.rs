//! A server that requires a client certificate never completes without one.

use crate::kit::*;

fn strict(identity: &kemtls::Identity) -> ServerBuilder {
    server(identity).require_client_auth(CA.trust_store())
}

#[track_caller]
fn assert_certificate_required(link: &mut Link) {
    link.run().assert_refused(Server, Alert::CERTIFICATE_REQUIRED, "sent no certificate");
    link.assert_learnt_nothing(Server);
    assert_says(link.client.failure(), "requires a client certificate");
}

#[test]
fn an_empty_certificate_is_refused_with_or_without_a_retry_or_a_stored_key() {
    for adjust in [|client| client, retrying] {
        for (client, identity) in [(client(), &SIGNING), (client(), &KEM), (pinning(&KEM), &KEM)] {
            let mut link = link(adjust(client), strict(identity));
            assert_certificate_required(&mut link);
            assert!(link.script().contains("Empty"));
        }
    }
}

#[test]
fn a_certificate_of_the_other_kind_is_not_sent_and_not_accepted() {
    assert_certificate_required(&mut link(client().identity(CLIENT_KEM.clone()), strict(&SIGNING)));
    for (flow, other) in [(&KEMTLS_MUTUAL, &CLIENT_SIGNING), (&SIGNED_MUTUAL, &CLIENT_KEM)] {
        let mut link = flow.link();
        link.edit(Client, CERTIFICATE, |message| message.body = certificate_body(other));
        link.assert_refused(Server, Alert::UNSUPPORTED_CERTIFICATE, "which we did not offer");
    }
}

#[test]
fn a_client_cannot_go_straight_to_finished() {
    for flow in [&KEMTLS_MUTUAL, &SIGNED_MUTUAL] {
        let mut link = link(client(), flow.server_builder());
        link.replace(|item| item.is(Client, CERTIFICATE), |_| Vec::new());
        link.assert_refused(Server, Alert::UNEXPECTED_MESSAGE, "Finished where Certificate was");
    }
}

#[test]
fn an_unacceptable_certificate_is_refused_even_where_none_is_required() {
    let cases = [
        (&UNTRUSTED_CLIENT, Alert::UNKNOWN_CA),
        // It is for servers alone.
        (&OLD_KEM, Alert::UNSUPPORTED_CERTIFICATE),
    ];
    for (identity, alert) in cases {
        for server in [strict(&KEM), server(&KEM).allow_client_auth(CA.trust_store())] {
            let mut link = link(client().identity((*identity).clone()), server);
            link.run().assert_refused(Server, alert, "refused").assert_learnt_nothing(Server);
        }
    }
}

#[test]
fn an_unacceptable_early_certificate_is_declined_with_the_key() {
    for body in [vec![0; 4], certificate_body(&UNTRUSTED_CLIENT), certificate_body(&CLIENT_SIGNING)]
    {
        let mut link = PDK_MUTUAL.link();
        let agreed = link.edit(Client, CERTIFICATE, |early| early.body = body).complete();
        assert_eq!(link.message(Server, SERVER_HELLO).extension(STORED_AUTH_KEY), None);
        assert!(agreed.protocol == Protocol::Kemtls && link.server.agreed().client_auth.is_some());
    }
    for server in [strict(&KEM), server(&KEM).allow_client_auth(CA.trust_store())] {
        let mut link = link(pinning(&KEM).identity(UNTRUSTED_CLIENT.clone()), server);
        link.run()
            .assert_refused(Server, Alert::UNKNOWN_CA, "refused")
            .assert_learnt_nothing(Server);
    }
}

#[test]
fn an_early_certificate_under_a_suite_that_the_server_lacks_is_declined() {
    let suite = ["TLS_AES_256_GCM_SHA384"];
    let agreed = PDK_MUTUAL.link_with(|c| c, |s| s.cipher_suites(suite)).complete();
    assert!(agreed.protocol == Protocol::Kemtls && agreed.client_auth.is_some());

    let lenient = server(&KEM).allow_client_auth(CA.trust_store()).cipher_suites(suite);
    let agreed = link(PDK_MUTUAL.client_builder(), lenient).complete();
    assert!(agreed.protocol == Protocol::Kemtls && agreed.client_auth.is_some());
}

#[test]
fn a_server_says_nothing_until_the_announced_early_certificate_comes() {
    let mut link = PDK_MUTUAL.link();
    link.replace(|item| item.is(Client, CERTIFICATE), |_| Vec::new());
    assert!(link.records.iter().all(|record| record.from == Client) && !link.server.may_send());
}

#[test]
fn a_replayed_early_certificate_authenticates_nobody() {
    let server = strict(&KEM).build().unwrap();
    let mut first = Link::new(&PDK_MUTUAL.client_builder().build().unwrap(), &server);
    let flight = first.flight(Client).records.len();
    first.complete();

    let mut replay = Link::between(custom().client(), End::server(&server));
    first.records[..flight].iter().for_each(|record| replay.server.receive(&record.bytes));
    assert!(replay.server.agreed().client_auth.is_none());
    assert!(replay.server.library().peer().is_none() && !replay.server.is_established());
    for record in first.records[flight..].iter().filter(|record| record.from == Client) {
        replay.server.receive(&record.bytes);
    }
    replay
        .assert_refused(Server, Alert::BAD_RECORD_MAC, "not decrypt")
        .assert_learnt_nothing(Server);
}

#[test]
fn an_anonymous_session_does_not_resume_once_a_certificate_is_required() {
    for policy in [ClientAuth::None, ClientAuth::Optional] {
        for identity in [&KEM, &SIGNING] {
            let (client, server) = (client().build().unwrap(), custom().identity(identity));
            let server = server.policy(policy);
            server.serving(&client).complete();
            assert!(server.serving(&client).complete().resumed);
            let mut link = server.policy(ClientAuth::Required).serving(&client);
            assert_certificate_required(&mut link);
            assert!(link.offered(PRE_SHARED_KEY));
        }
    }
}

#[test]
fn an_authenticated_session_does_not_resume_where_clients_are_not_checked() {
    let client = KEMTLS_MUTUAL.client_builder().build().unwrap();
    let server = custom().identity(&KEM).policy(ClientAuth::Required);
    server.serving(&client).complete();
    let mut link = server.policy(ClientAuth::None).serving(&client);
    assert!(!link.complete().resumed && link.offered(PRE_SHARED_KEY));
    assert_eq!(link.server.agreed().client_auth, None);
}

#[test]
fn a_client_with_several_certificates_sends_the_best_that_fits() {
    for (flow, expected) in
        [(&KEMTLS_MUTUAL, DEFAULT_KEM), (&PDK_MUTUAL, DEFAULT_KEM), (&SIGNED_MUTUAL, "ML-DSA-44")]
    {
        let client = if flow.offers_key() { pinning(&KEM) } else { client() };
        let names = ["X25519", "Ed25519", "ML-DSA-44", DEFAULT_KEM];
        let client = names.iter().fold(client, |c, name| c.identity(for_client(&CA, name)));
        let agreed = link(client, flow.server_builder()).complete();
        assert_eq!(agreed.client_auth.unwrap().algorithm.info().name, expected);
    }
}
