//! Revocation lists, as they change under a running process.

use std::{sync::mpsc, thread, time::Duration};

use kemtls::{
    ClientConfig, Protocol,
    pki::{Ca, Crl},
};
use serde_json::Value;

use super::{altered::DAY, kit::*};
use crate::kit::{Desk, Server, files};

fn publish(desk: &Desk, revoked: &[&str]) {
    for name in revoked {
        desk.run(&format!("ca revoke ca {name}.pem"), b"").succeeded();
    }
    desk.run("ca crl ca --out ca.crl --force", b"").succeeded();
}

fn client(desk: &Desk, name: &str) -> ClientConfig {
    desk.client().identity(desk.identity(name)).build().unwrap()
}

/// Gives the CA a new issuer, and the list of that one alone.
fn rotate(desk: &Desk) -> String {
    desk.run("ca rotate ca", b"").succeeded();
    Ca::open(desk.path("ca")).unwrap().crl(&[], Duration::from_secs(3600)).unwrap().to_pem()
}

#[test]
fn a_revoked_client_is_shut_out_of_every_handshake_and_a_broken_list_changes_nothing() {
    let desk = Desk::new();
    desk.issue("good", "ca --usage client");
    desk.issue("bad", "ca --usage client");
    publish(&desk, &[]);
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl");
    let client = |name| desk.client().identity(desk.identity(name));
    let good = client("good").build().unwrap();
    let resuming = client("bad").build().unwrap();
    let caching = client("bad").cache_in_memory().build().unwrap();
    for config in [&good, &resuming, &caching] {
        server.ask(config, "localhost").unwrap();
    }
    assert!(server.ask(&resuming, "localhost").unwrap().1.resumed);
    assert_eq!(server.ask(&caching, "localhost").unwrap().1.protocol, Protocol::KemtlsPdk);

    publish(&desk, &["bad"]);
    server.logs("reloaded");
    for config in [&resuming, &caching] {
        fails(server.ask(config, "localhost"), "certificate_revoked");
    }
    assert!(server.ask(&good, "localhost").unwrap().1.resumed);

    let mut forged = kemtls::pki::Crl::load(desk.path("ca.crl")).unwrap()[0].der().to_vec();
    let at = forged.len() - 500;
    forged[at] ^= 1;
    for content in [forged, Vec::new()] {
        desk.write("ca.crl", content);
        server.logs("reload failed");
        fails(server.ask(&resuming, "localhost"), "certificate_revoked");
        server.ask(&good, "localhost").unwrap();
    }
}

#[test]
fn neither_an_older_list_nor_another_cas_replaces_the_one_in_force() {
    let desk = Desk::new();
    desk.issue("good", "ca --usage client");
    desk.issue("bad", "ca --usage client");
    publish(&desk, &[]);
    let older = desk.read("ca.crl");
    desk.run("ca init other", b"").succeeded();
    desk.run("ca crl other --out ca.crl --force", b"").succeeded();
    let foreign = desk.read("ca.crl");
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl --no-watch");
    // The wrong list, with which it started, can be put right.
    publish(&desk, &["bad"]);
    server.reload();
    let [good, bad] =
        ["good", "bad"].map(|name| desk.client().identity(desk.identity(name)).build().unwrap());
    for (content, words) in [(older, "is older than the one"), (foreign, "ca.crl: no CRL is from")]
    {
        desk.write("ca.crl", content);
        server.signal("HUP");
        server.logs(words);
        fails(server.ask(&bad, "localhost"), "certificate_revoked");
        server.ask(&good, "localhost").unwrap();
    }
    // With its root, another CA's list is welcome.
    desk.write("ca/root.pem", desk.read("other/root.pem"));
    server.reload();
}

#[test]
fn a_revoked_server_is_refused_although_its_key_is_cached() {
    let desk = Desk::new();
    publish(&desk, &[]);
    let server = desk.serve("kem", "");
    let mut tunnel = desk.tunnel(server.port, "--crl ca.crl");
    let connect = format!("{TRUST} --crl ca.crl --cache cache");
    for protocol in ["kemtls", "kemtls-pdk"] {
        tunnel.ask_plainly().unwrap();
        tunnel.logs(&format!(": {protocol}, "));
        desk.echo(&server, &connect);
    }
    publish(&desk, &["kem"]);
    tunnel.logs("reloaded");
    is_reset(tunnel.ask_plainly());
    tunnel.logs("revoked");
    desk.connect(&server, &connect).failed(1, "revoked");
}

#[test]
fn the_health_check_fails_while_stale_lists_shut_out_every_peer_of_a_listener() {
    let desk = Desk::new();
    desk.issue("client", "ca --usage client");
    let list = Ca::open(desk.path("ca")).unwrap().crl(&[], Duration::from_secs(1)).unwrap();
    desk.write("ca.crl", list.to_pem());
    let (lists, metrics) = ("--crl ca.crl", "--metrics 127.0.0.1:0");
    let mut server = desk.serve("kem", &format!("--client-ca ca/root.pem {lists} {metrics}"));
    let mut tunnel = desk.tunnel(server.port, &format!("{lists} {metrics}"));
    let mut pinned = desk.tunnel(server.port, &format!("{lists} {metrics} --server-key kem.pem"));
    let route = "names = 'a.test'\necho = true\nclient-ca = 'ca/root.pem'\ncrl = 'ca.crl'";
    desk.configure(&format!("echo = true\n[[serve.route]]\n{route}"));
    desk.write("proxy.toml", format!("metrics = '127.0.0.1:0'\n{}", desk.read("proxy.toml")));
    let mut partly_open = desk.serve_file();

    let monitors = [&mut server, &mut tunnel, &mut pinned, &mut partly_open].map(Server::monitor);
    let all_say = |expected: [(u16, &str, &str); 4]| {
        for (monitor, (code, status, stale)) in monitors.iter().zip(expected) {
            let answer = eventually(|| {
                let (code, body) = monitor.get("/health");
                let body: Value = body.parse().unwrap();
                (body["listeners"][0]["stale_crl"] == stale).then(|| (code, body["status"].clone()))
            });
            assert_eq!(answer, (code, status.into()));
        }
    };
    let (shut, partly) = ((503, "stale_crl", "all"), (200, "ok", "some"));
    all_say([shut, shut, partly, partly]);
    let client = desk.client().identity(desk.identity("client")).build().unwrap();
    // Validation counts in whole seconds.
    eventually(|| server.ask(&client, "localhost").err());

    publish(&desk, &[]);
    all_say([(200, "ok", "none"); 4]);
    server.ask(&client, "localhost").unwrap();
}

#[test]
fn a_list_from_the_future_bites_at_once_and_holds_back_no_later_one() {
    let desk = Desk::alterable();
    let names = ["first", "second", "third"];
    names.iter().for_each(|name| desk.issue(name, "ca --usage client"));
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl --no-watch");
    let admitted = |server: &Server| {
        names
            .map(|name| desk.connect(server, &format!("{TRUST} {}", files(name))).status == Some(0))
    };
    desk.run("ca revoke ca first.pem", b"").succeeded();
    desk.write("ca.crl", desk.crl_at(DAY));
    server.reload();
    server.logs("ca.crl is dated in the future");
    assert_eq!(admitted(&server), [false, true, true]);

    desk.run("ca revoke ca second.pem", b"").succeeded();
    desk.write("ca.crl", desk.crl_at(0));
    server.reload();
    assert_eq!(admitted(&server), [false, false, true]);
}

#[test]
fn verify_and_connect_take_no_list_from_the_future_for_a_fresh_one() {
    let desk = Desk::alterable();
    desk.write("future.crl", desk.crl_at(DAY));
    desk.write("stale.crl", desk.crl_at(-31 * DAY));
    let server = desk.serve("kem", "");
    for (lists, words) in [
        ("--crl future.crl", "check the CA's clock"),
        ("--crl future.crl --crl stale.crl", "expired"),
    ] {
        desk.run(&format!("verify kem.pem {TRUST} {lists}"), b"").failed(1, words);
        desk.connect(&server, &format!("{TRUST} {lists}")).failed(1, words);
    }
    desk.echo(&server, &format!("{TRUST} --crl future.crl --crl ca.crl"));
}

#[test]
fn a_broken_certificate_holds_back_no_revocation() {
    let desk = Desk::alterable();
    desk.issue("good", "ca --usage client");
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl");
    let [good, bad] =
        ["good", "client"].map(|name| desk.client().identity(desk.identity(name)).build().unwrap());
    let mut open = server.open(&bad, "localhost").unwrap();
    echoes(&mut open);
    let (chain, older) = (desk.read("kem.pem"), desk.read("ca.crl"));
    desk.replace("kem.pem", "broken");
    server.logs("reload failed");

    publish(&desk, &["client"]);
    server.logs("the new CRLs are in force, without a whole reload");
    fails(read_all(&mut open), "certificate_revoked");
    fails(server.ask(&bad, "localhost"), "certificate_revoked");
    server.ask(&good, "localhost").unwrap();

    desk.replace("ca.crl", older);
    desk.replace("kem.pem", chain);
    server.logs("is older than the one in force");
    fails(server.ask(&bad, "localhost"), "certificate_revoked");
}

#[test]
fn a_broken_certificate_holds_back_no_file_that_drops_an_issuer() {
    let desk = Desk::alterable();
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl");
    let mut open = server.open(&client(&desk, "client"), "localhost").unwrap();
    desk.replace("kem.pem", "broken");
    server.logs("reload failed");

    desk.write("leaked.pem", desk.read("ca/issuer.pem"));
    rotate(&desk);
    desk.issue("later", "ca --usage client");
    publish(&desk, &["leaked"]);
    fails(read_all(&mut open), "certificate_revoked");
    server.ask(&client(&desk, "later"), "localhost").unwrap();
}

#[test]
fn a_faulty_list_holds_back_no_revocation_in_another_file() {
    let desk = Desk::alterable();
    desk.run("ca init other", b"").succeeded();
    desk.write("roots.pem", desk.read("ca/root.pem") + &desk.read("other/root.pem"));
    for file in ["older.crl", "other.crl"] {
        desk.run(&format!("ca crl other --out {file}"), b"").succeeded();
    }
    let mut forged = Crl::load(desk.path("other.crl")).unwrap()[0].der().to_vec();
    let at = forged.len() - 500;
    forged[at] ^= 1;
    let mut server =
        desk.serve("kem", "--client-ca roots.pem --crl other.crl --crl ca.crl --no-watch");
    for faulty in [desk.read("older.crl").into_bytes(), forged] {
        desk.issue("client", "ca --usage client --force");
        let mut open = server.open(&client(&desk, "client"), "localhost").unwrap();
        echoes(&mut open);
        desk.write("other.crl", faulty);
        publish(&desk, &["client"]);
        server.signal("HUP");
        server.logs("reload failed");
        fails(read_all(&mut open), "certificate_revoked");
    }
}

#[test]
fn a_file_that_keeps_changing_holds_back_no_revocation() {
    let desk = Desk::alterable();
    let server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl");
    let mut open = server.open(&client(&desk, "client"), "localhost").unwrap();
    let (desk, chain) = (&desk, desk.read("kem.pem"));
    thread::scope(|scope| {
        let (_until_dropped, stop) = mpsc::channel::<()>();
        scope.spawn(move || {
            while stop.try_recv() == Err(mpsc::TryRecvError::Empty) {
                desk.replace("kem.pem", &chain);
                thread::sleep(Duration::from_millis(20));
            }
        });
        publish(desk, &["client"]);
        fails(read_all(&mut open), "certificate_revoked");
    });
}

#[test]
fn the_list_of_an_issuer_that_its_file_has_dropped_goes_on_admitting_and_revoking() {
    let desk = Desk::alterable();
    desk.issue("good", "ca --usage client");
    let older = desk.read("ca.crl");
    publish(&desk, &["client"]);
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl --no-watch");
    // The second file has no issuer in common with the first, nor the first with the one in force.
    for _ in 0..2 {
        desk.write("ca.crl", rotate(&desk));
        desk.issue("later", "ca --usage client --force");
        server.reload();
        server.logs("any more; its last one serves until");
        for name in ["good", "later"] {
            server.ask(&client(&desk, name), "localhost").unwrap();
        }
        fails(server.ask(&client(&desk, "client"), "localhost"), "certificate_revoked");
    }
    desk.write("ca.crl", older);
    server.signal("HUP");
    server.logs("is older than the one in force");
    fails(server.ask(&client(&desk, "client"), "localhost"), "certificate_revoked");
}

#[test]
fn a_dropped_list_goes_once_it_is_stale_and_its_revocations_stay() {
    let desk = Desk::alterable();
    desk.issue("good", "ca --usage client");
    desk.run("ca revoke ca client.pem", b"").succeeded();
    let former = Ca::open(desk.path("ca")).unwrap().crl(&[], Duration::from_secs(3)).unwrap();
    desk.write("ca.crl", former.to_pem());
    let options = "--client-ca ca/root.pem --crl ca.crl --no-watch --metrics 127.0.0.1:0";
    let mut server = desk.serve("kem", options);
    desk.write("ca.crl", rotate(&desk));
    server.reload();

    let monitor = server.monitor();
    eventually(|| server.ask(&client(&desk, "good"), "localhost").err());
    eventually(|| {
        let body: Value = monitor.get("/health").1.parse().unwrap();
        (body["listeners"][0]["stale_crl"] == "none").then_some(())
    });
    fails(server.ask(&client(&desk, "client"), "localhost"), "certificate_revoked");
    desk.issue("later", "ca --usage client");
    server.ask(&client(&desk, "later"), "localhost").unwrap();
}
