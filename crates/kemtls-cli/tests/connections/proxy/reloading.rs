//! New files take effect, and broken ones do not.

use std::{fs, os::unix::fs::symlink};

use kemtls::Protocol;

use super::kit::*;
use crate::kit::{Desk, Server, files};

/// Whether a new client is shown this certificate's key.
fn presents(desk: &Desk, server: &Server, name: &str) -> bool {
    let stream = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    stream.peer().unwrap().public_key() == Some(desk.identity(name).public_key())
}

fn copy(desk: &Desk, from: &str, to: &str) {
    fs::copy(desk.path(from), desk.path(to)).unwrap();
}

fn copy_pair(desk: &Desk, from: &str, to: &str) {
    for ending in ["pem", "key"] {
        copy(desk, &format!("{from}.{ending}"), &format!("{to}.{ending}"));
    }
}

#[test]
fn half_a_replacement_leaves_the_old_pair_and_the_other_half_completes_it() {
    let desk = Desk::new();
    desk.issue("new", "ca");
    copy_pair(&desk, "kem", "live");
    let mut server = desk.serve("live", "--metrics 127.0.0.1:0");
    let monitor = server.monitor();
    let mut old = server.open(&desk.client().build().unwrap(), "localhost").unwrap();

    copy(&desk, "new.key", "live.key");
    server.logs("reload failed, so the old set stays: live.key does not belong to live.pem");
    assert!(presents(&desk, &server, "kem"));
    assert_eq!(monitor.metric(&["last_reload_successful"]), 0);
    desk.write("live.pem", &desk.read("new.pem").as_bytes()[..999]);
    server.logs("reload failed, so the old set stays: live.pem");
    assert!(presents(&desk, &server, "kem"));

    copy(&desk, "new.pem", "live.pem");
    server.logs("reloaded");
    assert!(presents(&desk, &server, "new"));
    assert_eq!(monitor.metric(&["last_reload_successful"]), 1);
    echoes(&mut old);
}

#[test]
fn a_chain_that_no_peer_could_follow_does_not_replace_a_good_one() {
    let desk = Desk::new();
    desk.run("ca init other", b"").succeeded();
    copy_pair(&desk, "kem", "live");
    let mut server = desk.serve("live", "--no-watch");
    let good = desk.identity("kem");
    let [leaf, issuer] = [0, 1].map(|at| good.chain().certificates().nth(at).unwrap());
    let mut altered = leaf.to_vec();
    altered[leaf.len() - 500] ^= 1;
    let pem = |chain: &[&[u8]]| kemtls::pki::Chain::from_der(chain).to_pem();
    for (content, words) in [
        (pem(&[leaf]), "has lost its leaf's issuer"),
        (pem(&[leaf]) + &desk.read("other/issuer.pem"), "has CA certificates, but not that of"),
        (pem(&[&altered, issuer]), "has a leaf whose signature does not verify"),
    ] {
        desk.write("live.pem", content);
        server.signal("HUP");
        server.logs(&format!("the old set stays: live.pem {words}"));
        assert!(presents(&desk, &server, "kem"));
    }
    desk.issue("live", "other --force");
    server.reload();
}

#[test]
fn swapping_a_link_to_a_folder_is_a_change() {
    let desk = Desk::new();
    for folder in ["one", "two"] {
        fs::create_dir(desk.path(folder)).unwrap();
        desk.issue(&format!("{folder}/tls"), "ca");
    }
    symlink("one", desk.path("live")).and(symlink("two", desk.path("next"))).unwrap();
    let mut server = desk.serve("live/tls", "");
    fs::rename(desk.path("next"), desk.path("live")).unwrap();
    server.logs("reloaded");
    assert!(presents(&desk, &server, "two/tls"));
}

#[test]
fn sessions_outlive_a_reload_but_not_their_client_ca() {
    let desk = Desk::new();
    desk.issue("client", "ca --usage client");
    desk.issue_classical();
    copy(&desk, "ca/root.pem", "clients.pem");
    let mut server = desk.serve("kem", "--client-ca clients.pem --no-watch");
    let config = desk.client().identity(desk.identity("client")).build().unwrap();
    server.ask(&config, "localhost").unwrap();
    server.reload();
    assert!(server.ask(&config, "localhost").unwrap().1.resumed);
    copy(&desk, "old/root.pem", "clients.pem");
    server.reload();
    fails(server.ask(&config, "localhost"), "the peer sent the alert");
}

#[test]
fn the_previous_key_opens_pdk_only_when_asked_for_and_only_for_its_time() {
    let desk = Desk::new();
    desk.issue("new", "ca");
    let pinned = kemtls::ClientConfig::builder().pin(desk.identity("kem").public_key().clone());
    let pinned = pinned.build().unwrap();
    let takes_old_key = |server: &Server| {
        server
            .ask(&pinned, "localhost")
            .is_ok_and(|(_, agreed)| agreed.protocol == Protocol::KemtlsPdk)
    };
    let rotated = |option: &str| {
        copy_pair(&desk, "kem", "live");
        let mut server = desk.serve("live", &format!("--no-watch {option}"));
        assert!(takes_old_key(&server));
        copy_pair(&desk, "new", "live");
        server.reload();
        assert!(presents(&desk, &server, "new"));
        server
    };
    assert!(!takes_old_key(&rotated("")));
    let mut server = rotated("--keep-previous-key 1h");
    assert!(takes_old_key(&server));
    server.reload();
    assert!(takes_old_key(&server));
    let server = rotated("--keep-previous-key 100ms");
    eventually(|| (!takes_old_key(&server)).then_some(()));

    let server = desk.serve("new", "--previous-cert kem.pem --previous-key kem.key");
    assert!(takes_old_key(&server) && presents(&desk, &server, "new"));
}

#[test]
fn sighup_reads_the_configuration_again_and_refuses_what_needs_a_restart() {
    let desk = Desk::new();
    let [one, two] = ["one", "two"].map(Backend::named);
    desk.configure(&format!("forward = '{one}'"));
    let mut server = desk.serve_file();
    let config = desk.client().build().unwrap();

    desk.configure(&format!("forward = '{two}'\nalow = 'admin'"));
    server.signal("HUP");
    server.logs("old set stays: proxy.toml:7: unknown key");
    desk.configure(&format!("forward = '{two}'"));
    desk.write("proxy.toml", desk.read("proxy.toml").replace("127.0.0.1:0", "localhost:0"));
    server.signal("HUP");
    server.logs("needs a restart");
    assert_eq!(server.ask(&config, "localhost").unwrap().0, "one");

    desk.configure(&format!("forward = '{two}'"));
    server.reload();
    assert_eq!(server.ask(&config, "localhost").unwrap().0, "two");
}

#[test]
fn a_key_from_a_pipe_is_not_waited_for_again() {
    let desk = Desk::new();
    let line = "serve --echo --listen 127.0.0.1:0 --cert kem.pem --key /dev/stdin";
    let mut process = crate::kit::Process::start(&mut desk.command(line));
    let key = desk.read("kem.key");
    std::io::Write::write_all(&mut process.child.stdin.take().unwrap(), key.as_bytes()).unwrap();
    let mut server = Server { port: crate::kit::port_in(&process.says("listening on")), process };
    server.signal("HUP");
    server.logs("/dev/stdin is no regular file");
    desk.echo(&server, TRUST);
}

#[test]
fn a_tunnel_takes_up_a_new_certificate_and_keeps_its_connections() {
    let desk = Desk::new();
    desk.issue_for("client", "ca --usage client --name first");
    let mut server = desk.serve("kem", "--client-ca ca/root.pem");
    let mut tunnel = desk.tunnel(server.port, &files("client"));
    let mut old = tunnel.dial();
    echoes(&mut old);
    desk.issue_for("client", "ca --usage client --name second");
    tunnel.logs("reloaded");
    tunnel.ask_plainly().unwrap();
    server.logs(r#"["second"]"#);
    echoes(&mut old);
}

#[test]
fn a_root_that_is_put_into_a_folder_of_roots_takes_effect_and_so_does_a_limit_on_it() {
    let desk = Desk::new();
    desk.issue_classical();
    desk.issue("client", "ca --usage client");
    std::fs::create_dir(desk.path("roots")).unwrap();
    desk.write("roots/old.pem", desk.read("old/root.pem"));
    let mut server = desk.serve("kem", "--client-ca roots");
    let config = desk.client().identity(desk.identity("client")).build().unwrap();
    server.ask(&config, "localhost").unwrap_err();
    desk.replace("roots/new.pem", desk.read("ca/root.pem"));
    server.logs("reloaded");
    server.ask(&config, "localhost").unwrap();
    assert!(server.ask(&config, "localhost").unwrap().1.resumed);

    // The root is then trusted for servers alone, which no ticket may outlast.
    desk.replace("roots/new.pem", desk.root_for(kemtls::pki::Usage::Server));
    server.logs("reloaded");
    server.ask(&config, "localhost").unwrap_err();
}
