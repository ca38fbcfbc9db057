//! `--check`, `/health` and `verify`, held against what becomes of a real client.

use serde_json::{Value, json};

use super::{altered::DAY, kit::*};
use crate::kit::{Desk, Server, files, has, with_time_enough};

const METRICS: &str = "--metrics 127.0.0.1:0";
const CLIENT_CA: &str = "--client-ca ca/root.pem";
const EXPIRED: [i64; 2] = [-2 * DAY, -DAY];

/// Makes a faulty chain of the one in a file.
type Alteration<'a> = &'a dyn Fn(&str) -> String;

impl Monitor {
    fn health(&self) -> (u16, Value) {
        let (code, body) = self.get("/health");
        (code, body.parse().unwrap())
    }

    #[track_caller]
    fn says(&self, code: u16, status: &str) {
        let (found, body) = self.health();
        assert_eq!((found, &body["status"]), (code, &json!(status)), "{body:#}");
    }
}

impl Desk {
    fn check(&self, command: &str) -> crate::kit::Outcome {
        self.run(&format!("{command} --listen 127.0.0.1:0 --check"), b"")
    }

    /// Writes NAME.pem, and NAME.key from another name's.
    fn write_pair(&self, name: &str, chain: String, key_of: &str) {
        self.write(&format!("{name}.pem"), chain);
        self.write(&format!("{name}.key"), self.read(&format!("{key_of}.key")));
    }

    /// The check, the health and the log all give the fault, before any peer has come.
    #[track_caller]
    fn start_unfit(&self, command: &str, status: &str, words: &str) -> Server {
        self.check(command).failed(1, words);
        let mut proxy = self.proxy(&format!("{command} {METRICS}"));
        let monitor = proxy.monitor();
        monitor.says(503, status);
        assert_eq!(monitor.metric(&["kemtls_health", status]), 1);
        proxy.logs(words);
        proxy
    }

    /// Each of the two commands, with this chain for its own and these roots and lists for its
    /// peer's, is unfit. And indeed it completes no handshake with a sound peer.
    #[track_caller]
    fn both_are_unfit(&self, ours: [&str; 2], trust: &str, status: &str, words: &str) {
        let serve = format!("serve --echo {} --client-ca {trust}", files(ours[0]));
        let server = self.start_unfit(&serve, status, words);
        assert_eq!(self.connect(&server, &format!("{TRUST} {}", files("client"))).status, Some(1));

        let server = self.serve("kem", CLIENT_CA);
        let tunnel =
            format!("tunnel --to 127.0.0.1:{} {} --ca {trust}", server.port, files(ours[1]));
        is_reset(self.start_unfit(&tunnel, status, words).ask_plainly());
    }
}

#[test]
fn a_leaf_that_peers_refuse_fails_the_check_and_the_health() {
    let desk = Desk::alterable();
    let usage = |unused, bits| [0x55, 29, 15, 1, 1, 0xff, 4, 4, 3, 2, unused, bits];
    let dated = |from: &str, offsets| desk.redated(from, "ca/issuer.key", offsets);
    let using =
        |from: &str, new: [u8; 12]| desk.altered(from, "ca/issuer.key", &usage(5, 0x20), &new);
    let faults: [(Alteration<'_>, _, _); 4] = [
        (&|from| dated(from, EXPIRED), "expired", "expired at"),
        (&|from| dated(from, [DAY, 2 * DAY]), "not_yet_valid", "is not valid before"),
        (&|from| using(from, usage(7, 0x80)), "bad_certificate", "lacks keyEncipherment"),
        (&|from| using(from, usage(5, 0xa0)), "bad_certificate", "its KEM key cannot sign"),
    ];
    for (alter, status, words) in faults {
        desk.write_pair("s", alter("kem.pem"), "kem");
        desk.write_pair("c", alter("client.pem"), "client");
        desk.both_are_unfit(["s", "c"], "ca/root.pem", status, words);
    }
}

#[test]
fn a_flawed_leaf_replaces_only_another_such() {
    let desk = Desk::alterable();
    desk.issue("new", "ca");
    let flawed =
        |from| desk.altered(from, "ca/issuer.key", &[4, 4, 3, 2, 5, 0x20], &[4, 4, 3, 2, 7, 0x80]);
    desk.write_pair("live", desk.read("kem.pem"), "kem");
    let mut sound = desk.serve("live", "--no-watch");
    desk.write_pair("live", flawed("kem.pem"), "kem");
    let mut for_pins = desk.serve("live", "--no-watch");

    desk.write_pair("live", flawed("new.pem"), "new");
    sound.signal("HUP");
    sound.logs("the old set stays: live.pem is of no use to peers");
    desk.echo(&sound, TRUST);
    for_pins.reload();
    desk.echo(&for_pins, "--server-key new.pem");
}

#[test]
fn verify_refuses_a_key_that_no_client_can_encapsulate_to() {
    let desk = Desk::alterable();
    let start = desk.identity("kem").public_key().key()[..12].to_vec();
    desk.write("bad.pem", desk.altered("kem.pem", "ca/issuer.key", &start, &[0xff; 12]));
    for name in ["", "--name localhost"] {
        desk.run(&format!("verify kem.pem {TRUST} {name}"), b"").succeeded();
        desk.run(&format!("verify bad.pem {TRUST} {name}"), b"").failed(1, "key is not valid");
    }
}

#[test]
fn an_expired_root_fails_them_unless_a_valid_one_stands_beside_it() {
    let desk = Desk::alterable();
    let expired = desk.redated("ca/root.pem", "ca/root.key", EXPIRED);
    desk.write("roots.pem", &expired);
    desk.both_are_unfit(["kem", "client"], "roots.pem", "expired", "no peer can be trusted");
    desk.write("roots.pem", expired + &desk.read("ca/root.pem"));
    let checked = desk.check(&format!("serve --echo {} --client-ca roots.pem", files("kem")));
    assert_eq!((checked.status, checked.stderr.as_str()), (Some(0), ""));
}

#[test]
fn a_list_that_is_foreign_stale_or_from_the_future_fails_them() {
    let desk = Desk::alterable();
    desk.run("ca init other", b"").succeeded();
    desk.run("ca crl other --out other.crl", b"").succeeded();
    // The root's own list, from a folder in which the root is the issuer.
    desk.run("ca init top", b"").succeeded();
    for (from, to) in [("pem", "root.pem"), ("pem", "issuer.pem"), ("key", "issuer.key")] {
        desk.write(&format!("top/{to}"), desk.read(&format!("ca/root.{from}")));
    }
    desk.run("ca crl top --out root.crl", b"").succeeded();
    desk.write("stale.crl", desk.crl_at(-31 * DAY) + &desk.read("root.crl"));
    desk.write("future.crl", desk.crl_at(DAY));
    for (file, status, words) in [
        ("other.crl", "bad_crl", "other.crl: no CRL is from CN=kemtls issuer"),
        ("root.crl", "bad_crl", "root.crl: no CRL is from CN=kemtls issuer"),
        ("stale.crl", "stale_crl", "stale.crl went stale at"),
        ("future.crl", "bad_crl", "is not valid before"),
    ] {
        desk.both_are_unfit(["kem", "client"], &format!("ca/root.pem --crl {file}"), status, words);
    }

    let serve = format!("serve --echo {} {CLIENT_CA} --crl root.crl --crl ca.crl", files("kem"));
    assert_eq!(desk.check(&serve).stderr, "");
    let mut server = desk.proxy(&format!("{serve} {METRICS}"));
    server.monitor().says(200, "ok");
    desk.echo(&server, &format!("{TRUST} {}", files("client")));
}

#[test]
fn a_chain_that_ends_in_an_expired_cross_certificate_is_healthy_and_is_renewed() {
    let desk = Desk::alterable();
    // The root's name and key under another issuer, whose signature no peer will check.
    desk.write("cross.pem", desk.redated("ca/root.pem", "ca/root.key", EXPIRED));
    let cross = desk.altered("cross.pem", "ca/issuer.key", b"kemtls root", b"legacy root");
    desk.issue("new", "ca");
    desk.write_pair("live", desk.read("kem.pem") + &cross, "kem");
    assert_eq!(desk.identity("live").chain().certificates().len(), 3);

    desk.check(&format!("serve --echo {}", files("live"))).succeeded();
    let mut server = desk.serve("live", &format!("{METRICS} --no-watch"));
    let monitor = server.monitor();
    monitor.says(200, "ok");
    let end = kemtls_util::time::format_time(desk.identity("kem").not_after());
    assert_eq!(monitor.health().1["listeners"][0]["certificate_expiry"], end);
    let client = desk.client().build().unwrap();
    server.ask(&client, "localhost").unwrap();
    assert!(server.ask(&client, "localhost").unwrap().1.resumed);

    desk.write_pair("live", desk.read("new.pem") + &cross, "new");
    server.reload();
    desk.echo(&server, "--server-key new.pem");
}

#[test]
fn the_expiry_of_the_last_post_quantum_certificate_is_logged_and_degrades_the_health() {
    let desk = Desk::alterable();
    desk.issue_classical();
    let (mut server, monitor) = with_time_enough(|seconds| {
        let brief = desk.redated("kem.pem", "ca/issuer.key", [-DAY, seconds as i64]);
        desk.write_pair("brief", brief, "kem");
        let mut server = desk.serve("brief ecdsa", &format!("{METRICS} --no-watch"));
        let monitor = server.monitor();
        (monitor.health().1["status"] == "ok").then_some((server, monitor))
    });
    server.logs("warning: degraded: only a classical certificate is left, since brief.pem expired");
    monitor.says(200, "degraded");
    has(&monitor.health().1["listeners"][0], json!({ "pq_authentication": "none" }));
    desk.echo(&server, "--ca old/root.pem");
    assert!(!server.process.kill().stderr.contains("degraded"));

    let serve = format!("serve --echo {} {}", files("brief"), files("ecdsa"));
    let checked = desk.check(&serve);
    assert!(checked.status == Some(0) && checked.stderr.contains("degraded"), "{}", checked.stderr);
    desk.serve("brief ecdsa kem", METRICS).monitor().says(200, "ok");
}

#[test]
fn a_name_without_a_valid_certificate_fails_the_check_and_leaves_the_other_names_in_service() {
    let desk = Desk::alterable();
    desk.issue_for("other", "ca --name other.test");
    desk.write("other.pem", desk.redated("other.pem", "ca/issuer.key", EXPIRED));
    let serve = format!("serve --echo {} {}", files("kem"), files("other"));
    desk.check(&serve).failed(1, "other.pem expired at");
    let mut server = desk.proxy(&format!("{serve} {METRICS}"));
    let expected = json!({ "status": "ok", "problems": 1 });
    has(&server.monitor().health().1["listeners"][0], expected);
}

#[test]
fn what_falls_short_of_a_requirement_does_not_count() {
    let desk = Desk::alterable();
    desk.issue_classical();
    desk.write_pair("late", desk.redated("kem.pem", "ca/issuer.key", EXPIRED), "kem");
    let serve = format!("serve --echo {} {} --require pq-auth", files("late"), files("ecdsa"));
    let server = desk.start_unfit(&serve, "expired", "late.pem expired at");
    assert_eq!(desk.connect(&server, "--ca old/root.pem").status, Some(1));

    let server = desk.serve("ecdsa", "");
    let tunnel =
        format!("tunnel --to 127.0.0.1:{} --ca old/root.pem --require pq-auth", server.port);
    let tunnel = desk.start_unfit(&tunnel, "bad_certificate", "root has a classical key");
    is_reset(tunnel.ask_plainly());
}

#[test]
fn our_lists_are_placed_without_the_help_of_any_chain() {
    let desk = Desk::new();
    desk.issue_classical();
    desk.run("ca crl ca --out ca.crl", b"").succeeded();
    desk.run("ca crl old --out old.crl", b"").succeeded();
    let tunnel = format!("tunnel --to 127.0.0.1:{} {TRUST} --crl", crate::kit::closed_port().0);
    let checked = desk.check(&format!("{tunnel} ca.crl"));
    assert_eq!((checked.status, checked.stderr.as_str()), (Some(0), ""));
    desk.start_unfit(&format!("{tunnel} old.crl"), "bad_crl", "old.crl: no CRL is from");

    let mut damaged = kemtls::pki::Crl::load(desk.path("ca.crl")).unwrap()[0].der().to_vec();
    *damaged.last_mut().unwrap() ^= 1;
    desk.write("ca.crl", damaged);
    desk.check(&format!("{tunnel} ca.crl")).failed(1, "altered or forged");
}

#[test]
fn a_list_from_an_unknown_ca_is_not_taken_for_the_right_one() {
    let desk = Desk::alterable();
    desk.issue_classical();
    desk.run("ca init unused", b"").succeeded();
    desk.write("roots.pem", desk.read("ca/root.pem") + &desk.read("unused/root.pem"));
    let [right, foreign] =
        [(&b"kemtls issuer"[..], "right"), (b"kemtls other!", "foreign")].map(|(name, file)| {
            let list = kemtls::pki::Crl::load(desk.path("ca.crl")).unwrap().remove(0);
            let renamed = desk.signed_again(list.der(), "ca/issuer.key", b"kemtls issuer", name);
            desk.write(file, desk.bare(&renamed));
            format!("--client-ca roots.pem --crl {file} {METRICS}")
        });
    for (options, code, status) in [(right, 200, "ok"), (foreign, 503, "bad_crl")] {
        let mut server = desk.serve("ecdsa", &options);
        let monitor = server.monitor();
        monitor.says(200, "unchecked_crl");
        server.logs("cannot be checked until a peer shows that CA");
        desk.issue_for("signer", "ca --usage client --alg ECDSA-P256 --name client.test");
        let outcome = desk.connect(&server, &format!("--ca old/root.pem {}", files("signer")));
        assert_eq!(outcome.status == Some(0), code == 200, "{}", outcome.stderr);
        monitor.says(code, status);
    }
}
