//! Peers that are known by a URI, or only by a common name.

use serde_json::json;

use super::kit::{Backend, TRUST, read_all};
use crate::kit::{Desk, Server, files, has};

const APP: &str = "spiffe://example.org/team/app";

/// Connects with app.pem, and expects this common name and this URI in the backend's PROXY header.
#[track_caller]
fn passes_on(desk: &Desk, (server, backend): (&Server, &Backend), names: [&str; 2]) {
    let received = std::thread::scope(|scope| {
        let received = scope.spawn(|| read_all(&mut backend.accept()).unwrap());
        desk.connect(server, &format!("{TRUST} {}", files("app"))).succeeded();
        received.join().unwrap()
    });
    for (kind, name) in [0x22, 0xe0].into_iter().zip(names) {
        let field = [&[kind, 0, name.len() as u8], name.as_bytes()].concat();
        assert!(received.windows(field.len()).any(|part| part == field), "{name}");
    }
}

#[test]
fn a_uri_that_no_client_could_dial_is_passed_on_as_a_uri_and_not_as_the_common_name() {
    let (desk, backend) = (Desk::alterable(), Backend::new());
    let server = desk.forward(backend.address(), "--client-ca ca/root.pem --proxy-protocol v2");
    // Our CA certifies neither a site's bare address nor a star.
    for (usual, odd) in [("other://a.test/", "https://a.test/"), ("urn:app:x", "urn:app:*")] {
        desk.issue_for("app", &format!("ca --usage client --name {usual} app.test"));
        let [usual_name, odd_name] =
            [usual, odd].map(|uri| [&[0x86, uri.len() as u8], uri.as_bytes()].concat());
        desk.write("app.pem", desk.altered("app.pem", "ca/issuer.key", &usual_name, &odd_name));
        passes_on(&desk, (&server, &backend), ["app.test", odd]);
    }
}

#[test]
fn a_client_is_admitted_logged_and_passed_on_by_its_uri() {
    let (desk, backend) = (Desk::new(), Backend::new());
    desk.issue_for("app", &format!("ca --usage client --name {APP} app.test"));
    desk.issue_for("other", "ca --usage client --name spiffe://example.org/teammate");
    let rules = "--client-ca ca/root.pem --allow spiffe://example.org/team/* --log-format json";
    let mut server = desk.forward(backend.address(), &format!("{rules} --proxy-protocol v2"));
    desk.connect(&server, &format!("{TRUST} {}", files("other"))).failed(1, "access_denied");
    server.logs_connection();

    passes_on(&desk, (&server, &backend), ["app.test", APP]);
    has(&server.logs_connection(), json!({ "client_names": [APP, "app.test"] }));
}

#[test]
fn a_client_checks_its_server_by_a_uri_and_caches_its_key_under_that() {
    let desk = Desk::new();
    desk.issue_for("app", &format!("ca --name {APP}"));
    let mut server = desk.serve("app", "--log-format json");
    for protocol in ["kemtls", "kemtls-pdk"] {
        let line = format!("connect localhost:{} {TRUST} --name {APP} --cache known", server.port);
        desk.run(&line, b"").succeeded();
        has(&server.logs_connection(), json!({ "protocol": protocol, "server_name": "localhost" }));
    }
    desk.connect(&server, &format!("{TRUST} --name {APP}s")).failed(1, &format!("it holds {APP}"));
}

#[test]
fn a_client_with_only_a_common_name_is_logged_by_it_but_not_admitted_by_it() {
    let desk = Desk::alterable();
    // The subjectAltName becomes an issuerAltName.
    let nameless =
        desk.altered("client.pem", "ca/issuer.key", &[6, 3, 0x55, 29, 17], &[6, 3, 0x55, 29, 18]);
    desk.write("client.pem", nameless);
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --log-format json");
    let config = desk.client().identity(desk.identity("client")).build().unwrap();
    for resumed in [false, true] {
        server.ask(&config, "localhost").unwrap();
        has(
            &server.logs_connection(),
            json!({ "client_names": ["CN=localhost"], "resumed": resumed }),
        );
    }
    let guarded = desk.serve("kem", "--client-ca ca/root.pem --allow localhost");
    desk.connect(&guarded, &format!("{TRUST} {}", files("client"))).failed(1, "access_denied");
}
