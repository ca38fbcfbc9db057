//! Routes and access rules, by every way into a connection.

use kemtls::Protocol;

use super::kit::*;
use crate::kit::Desk;

const NAMES: &str = "ca --name a.test b.test *.wild.test exact.wild.test localhost 127.0.0.1";

fn route(rules: &str, name: &'static str) -> String {
    format!("[[serve.route]]\nforward = '{}'\n{rules}\n", Backend::named(name))
}

#[test]
fn the_name_picks_the_site_and_the_protocol_its_route() {
    let desk = Desk::new();
    desk.issue_for("kem", NAMES);
    let routes = [
        route("", "default"),
        route("names = '*.Wild.Test'", "wild"),
        route("names = ['EXACT.wild.test.']", "exact"),
        route("names = 'a.test'", "a"),
        route("names = ['a.test', 'b.test']\nalpn = 'h2'", "h2"),
    ];
    desk.configure(&routes.concat());
    let server = desk.serve_file();
    let ask = |name, alpn: &[&str]| server.ask(&desk.client().alpn(alpn).build().unwrap(), name);
    for (name, alpn, backend, agreed) in [
        ("localhost", &[][..], "default", None),
        ("127.0.0.1", &["h2"], "default", None),
        ("x.wild.test", &[], "wild", None),
        ("exact.wild.test", &["h2"], "exact", None),
        ("a.test", &[], "a", None),
        ("a.test", &["http/1.1"], "a", None),
        ("a.test", &["http/1.1", "h2"], "h2", Some(b"h2".to_vec())),
        ("b.test", &["h2"], "h2", Some(b"h2".to_vec())),
    ] {
        let (answer, negotiated) = ask(name, alpn).unwrap();
        assert_eq!((&*answer, negotiated.alpn), (backend, agreed), "{name}");
    }
    // A site never falls back to another's routes.
    fails(ask("b.test", &[]), "no_application_protocol");
    fails(ask("b.test", &["http/1.1"]), "no_application_protocol");
}

#[test]
fn without_a_default_route_other_names_and_no_name_go_nowhere() {
    let desk = Desk::new();
    desk.issue_for("kem", NAMES);
    desk.configure(&route("names = 'a.test'", "a"));
    let mut server = desk.serve_file();
    let key = desk.identity("kem").public_key().clone();
    for config in [desk.client(), desk.client().pin(key)].map(|client| client.build().unwrap()) {
        fails(server.ask(&config, "b.test"), "unrecognized_name");
        server.logs("error: there is no route for b.test");
        fails(server.ask(&config, "127.0.0.1"), "unrecognized_name");
        server.logs("without a name");
    }
}

#[test]
fn an_access_rule_holds_in_the_full_handshake_in_pdk_and_after_resumption() {
    let desk = Desk::new();
    for name in ["app.clients.test", "admin.test", "*.other.test"] {
        desk.issue_for(name, &format!("ca --usage client --name {name}"));
    }
    let allowing = |names: &str| {
        let backend = Backend::named("db");
        desk.configure(&format!(
            "client-ca = 'ca/root.pem'\nforward = '{backend}'\nallow = {names}"
        ));
    };
    allowing("['*.clients.test', 'ADMIN.test.', 'root.other.test']");
    let mut server = desk.serve_file();
    let client = |name| desk.client().identity(desk.identity(name));
    let resuming = client("admin.test").build().unwrap();
    let caching = client("admin.test").cache_in_memory().build().unwrap();
    for config in [&resuming, &caching] {
        assert_eq!(server.ask(config, "localhost").unwrap().1.protocol, Protocol::Kemtls);
    }
    assert!(server.ask(&resuming, "localhost").unwrap().1.resumed);
    assert_eq!(server.ask(&caching, "localhost").unwrap().1.protocol, Protocol::KemtlsPdk);
    fails(server.ask(&client("*.other.test").build().unwrap(), "localhost"), "access_denied");
    server.logs("access denied");

    allowing("'*.clients.test'");
    server.reload();
    for (config, way) in [(&resuming, "resumed"), (&caching, "kemtls-pdk")] {
        fails(server.ask(config, "localhost"), "access_denied");
        let line = server.logs("access denied");
        assert!(line.contains(way) && line.contains("admin.test"), "{line}");
    }
    assert_eq!(
        server.ask(&client("app.clients.test").build().unwrap(), "localhost").unwrap().0,
        "db"
    );
}

#[test]
fn a_name_from_one_sites_ca_opens_no_other_site() {
    let desk = Desk::new();
    desk.issue_for("kem", NAMES);
    desk.run("ca init other", b"").succeeded();
    desk.issue_for("ours", "ca --usage client --name admin");
    desk.issue_for("theirs", "other --usage client --name admin");
    let routes = [
        route("", "public"),
        route("names = 'a.test'\nclient-ca = 'ca/root.pem'\nallow = 'admin'", "a"),
        route("names = 'b.test'\nclient-ca = 'other/root.pem'", "b"),
    ];
    desk.configure(&routes.concat());
    let server = desk.serve_file();
    let key = desk.identity("kem").public_key().clone();
    for client in [&|| desk.client(), &|| desk.client().pin(key.clone())] as [&dyn Fn() -> _; 2] {
        let [ours, theirs] =
            ["ours", "theirs"].map(|name| client().identity(desk.identity(name)).build().unwrap());
        assert_eq!(server.ask(&ours, "a.test").unwrap().0, "a");
        assert_eq!(server.ask(&theirs, "b.test").unwrap().0, "b");
        assert_eq!(server.ask(&theirs, "127.0.0.1").unwrap().0, "public");
        fails(server.ask(&theirs, "a.test"), "the peer sent the alert");
        fails(server.ask(&client().build().unwrap(), "a.test"), "certificate_required");
    }
}

#[test]
fn a_name_in_capitals_or_with_a_final_dot_meets_the_same_rules() {
    let desk = Desk::new();
    desk.issue_for("kem", NAMES);
    // Only the site has a protocol, and the client has another: the alert shows who answered.
    desk.configure(&(route("", "public") + &route("names = 'a.test'\nalpn = 'h2'", "a")));
    let server = desk.serve_file();
    let config = desk.client().alpn(["other"]).build().unwrap();
    for (name, alert) in [("A.TeSt", 120), ("a.test.", 120), ("a.test..", 47)] {
        let stand_in = "z".repeat(name.len());
        let client = kemtls::Connection::client(&config, &stand_in.parse().unwrap()).unwrap();
        let mut hello = client.outgoing().to_vec();
        let at = hello.windows(name.len()).position(|part| part == stand_in.as_bytes()).unwrap();
        hello[at..at + name.len()].copy_from_slice(name.as_bytes());
        let mut socket = server.dial();
        std::io::Write::write_all(&mut socket, &hello).unwrap();
        assert_eq!(read_all(&mut socket).unwrap().last(), Some(&alert), "{name}");
    }
}
