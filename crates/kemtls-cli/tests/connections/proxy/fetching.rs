//! `--crl` with a URL.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use kemtls::pki::{CertificateSummary, Chain, Crl};

use super::{altered::DAY, kit::*};
use crate::kit::{Desk, Server, files};

const CHECKED: &str = "--client-ca ca/root.pem --crl-cache kept";

/// A web server with one answer, and the number of times that it has given it.
struct Web {
    url: String,
    answer: Arc<Mutex<(Vec<u8>, usize)>>,
}

impl Web {
    fn new(body: impl AsRef<[u8]>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/ca.crl", listener.local_addr().unwrap());
        let web = Self { url, answer: Arc::default() };
        web.set(body);
        let answer = web.answer.clone();
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                lines.take_while(|line| !line.is_empty()).for_each(drop);
                let (bytes, count) = &mut *answer.lock().unwrap();
                *count += usize::from(socket.write_all(bytes).is_ok());
            }
        });
        web
    }

    fn set(&self, body: impl AsRef<[u8]>) {
        self.answer("200 OK", body.as_ref());
    }

    fn fail(&self) {
        self.answer("503 Busy", b"");
    }

    fn answer(&self, head: &str, body: &[u8]) {
        let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.len());
        *self.answer.lock().unwrap() = ([head.as_bytes(), body].concat(), 0);
    }
}

impl Desk {
    /// With good.pem, and with client.pem revoked in new.crl but not in ca.crl.
    fn with_two_lists() -> Self {
        let desk = Self::alterable();
        desk.issue("good", "ca --usage client");
        desk.run("ca revoke ca client.pem", b"").succeeded();
        desk.run("ca crl ca --out new.crl", b"").succeeded();
        desk
    }

    #[track_caller]
    fn shuts_out_only_the_revoked(&self, server: &Server) {
        let client = |name| self.client().identity(self.identity(name)).build().unwrap();
        fails(server.ask(&client("client"), "localhost"), "certificate_revoked");
        server.ask(&client("good"), "localhost").unwrap();
    }

    /// The common name in this file of our CA's folder, and of the fake one's.
    fn names_of(&self, file: &str) -> [String; 2] {
        ["ca", "fake"].map(|folder| {
            let chain = Chain::load(self.path(&format!("{folder}/{file}"))).unwrap();
            CertificateSummary::from_der(chain.leaf()).unwrap().subject.replace("CN=", "")
        })
    }

    /// A list in the name of our issuer, from another CA that has taken that name.
    fn impostors_list(&self) -> String {
        self.run("ca init fake --alg ML-DSA-44", b"").succeeded();
        let [ours, theirs] = self.names_of("issuer.pem");
        let (ours, theirs) = (ours.as_bytes(), theirs.as_bytes());
        self.run("ca crl fake --out fake.crl", b"").succeeded();
        let list = &Crl::load(self.path("fake.crl")).unwrap()[0];
        let der = self.signed_again(list.der(), "fake/issuer.key", theirs, ours);
        let impostor = self.altered("fake/issuer.pem", "fake/root.key", theirs, ours);
        Crl::from_bytes(&der).unwrap()[0].to_pem() + &impostor
    }

    /// What must never replace new.crl, and the words of its refusal.
    fn worse_lists(&self) -> [(Vec<u8>, &'static str); 7] {
        let mut forged = Crl::from_bytes(self.crl_at(60).as_bytes()).unwrap()[0].der().to_vec();
        *forged.last_mut().unwrap() ^= 1;
        let impostors = self.impostors_list();
        [
            (self.read("ca.crl").into(), "is older than"),
            (forged, "altered or forged"),
            (impostors.into(), "no CA that is known"),
            (self.crl_at(DAY).into(), "dated in the future"),
            (self.read("fake.crl").into(), "no CA that is known"),
            (b"<html>Sign in</html>".into(), "/ca.crl: "),
            (Vec::new(), "empty"),
        ]
    }
}

#[test]
fn a_new_list_is_fetched_and_ends_a_revoked_connection_and_is_kept_for_a_start_without_the_ca() {
    let desk = Desk::with_two_lists();
    let web = Web::new(desk.read("ca.crl"));
    let options = format!("{CHECKED} --crl {} --no-watch --metrics 127.0.0.1:0", web.url);
    let mut server = desk.serve("kem", &format!("{options} --crl-refresh 1s"));
    let client = desk.client().identity(desk.identity("client")).build().unwrap();
    let mut open = server.open(&client, "localhost").unwrap();
    echoes(&mut open);

    web.set(Crl::load(desk.path("new.crl")).unwrap()[0].der());
    fails(read_all(&mut open), "certificate_revoked");
    desk.shuts_out_only_the_revoked(&server);
    web.fail();
    server.logs("the old CRL stays");
    assert!(server.monitor().metric(&["crl_fetches_total", "failed"]) > 0);

    let mut restarted = desk.serve("kem", &options);
    restarted.logs("the CRL that was kept is used");
    desk.shuts_out_only_the_revoked(&restarted);
    let elsewhere = options.replace("kept", "empty");
    let line = format!("serve --echo --listen 127.0.0.1:0 {} {elsewhere}", files("kem"));
    desk.run(&line, b"").failed(1, "cannot get a CRL, and none was kept");
}

#[test]
fn a_list_is_fetched_again_by_its_own_dates_however_long_the_interval() {
    let desk = Desk::alterable();
    let web = Web::new(desk.crl_at(4 - 30 * DAY));
    let mut server = desk.serve("kem", &format!("{CHECKED} --crl {} --crl-refresh 24h", web.url));
    web.set(desk.read("ca.crl"));
    server.logs("a new CRL from");
    desk.echo(&server, &format!("{TRUST} {}", files("client")));
}

#[test]
fn no_worse_list_replaces_the_one_in_force_or_the_one_that_is_kept() {
    let desk = Desk::with_two_lists();
    let web = Web::new(desk.read("new.crl"));
    let mut server = desk.serve("kem", &format!("{CHECKED} --crl {}", web.url));
    let kept = format!("kept/{}", desk.list("kept")[0]);
    let before = desk.read(&kept);
    for (body, words) in desk.worse_lists() {
        web.set(body);
        server.reload();
        let warning = server.logs("the old CRL stays");
        assert!(warning.contains(words), "{warning}");
        desk.shuts_out_only_the_revoked(&server);

        let verify = format!("verify client.pem {TRUST} --crl-cache kept --crl {}", web.url);
        let outcome = desk.run(&verify, b"");
        outcome.failed(1, "revoked");
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
        assert_eq!(desk.read(&kept), before);
    }
}

#[test]
fn a_process_that_is_behind_does_not_overwrite_a_later_list() {
    let desk = Desk::with_two_lists();
    let web = Web::new(desk.read("ca.crl"));
    let server = desk.serve("kem", &format!("{CHECKED} --crl {}", web.url));
    let verify = format!("verify client.pem {TRUST} --crl-cache kept --crl {}", web.url);
    web.set(desk.read("new.crl"));
    desk.run(&verify, b"").failed(1, "revoked");

    web.fail();
    server.signal("HUP");
    // The first of these downloads has been dealt with once the second is made.
    eventually(|| (web.answer.lock().unwrap().1 >= 2).then_some(()));
    desk.run(&verify, b"").failed(1, "revoked");
}

#[test]
fn clients_and_routes_take_a_url_and_a_check_writes_nothing() {
    let desk = Desk::with_two_lists();
    let (web, moved) = (Web::new(desk.read("new.crl")), Web::new(""));
    moved.answer(&format!("302 Found\r\nLocation: {}", web.url), b"");
    let route = format!("client-ca = 'ca/root.pem'\ncrl = '{}'\necho = true", moved.url);
    desk.configure(&format!("crl-cache = 'kept'\n[[serve.route]]\n{route}"));
    desk.run("serve --config proxy.toml --check", b"").succeeded();
    assert!(!desk.path("kept").exists());
    desk.shuts_out_only_the_revoked(&desk.serve_file());
    assert_eq!(desk.list("kept").len(), 1);

    let (server, options) = (desk.serve("kem", ""), format!("--crl-cache kept --crl {}", web.url));
    let mut tunnel = desk.tunnel(server.port, &options);
    tunnel.ask_plainly().unwrap();
    desk.run("ca revoke ca kem.pem", b"").succeeded();
    desk.run("ca crl ca --out new.crl --force", b"").succeeded();
    web.set(desk.read("new.crl"));
    desk.connect(&server, &format!("{TRUST} {options}")).failed(1, "revoked");
    tunnel.signal("HUP");
    tunnel.logs("a new CRL from");
    is_reset(tunnel.ask_plainly());
}

#[test]
fn the_cache_has_a_default_place_and_a_download_has_the_limit_of_a_file() {
    let desk = Desk::with_two_lists();
    let web = Web::new(desk.read("new.crl") + &" ".repeat(100_000));
    let verify = format!("verify good.pem {TRUST} --crl {}", web.url);
    for (variable, place) in [("HOME", ".local/state/kemtls/crl"), ("STATE_DIRECTORY", "crl")] {
        let mut command = desk.command(&verify);
        assert!(
            command.env_clear().env(variable, desk.path("")).output().unwrap().status.success()
        );
        assert_eq!(desk.list(place).len(), 1);
    }
    let verify = verify + " --crl-cache kept";
    desk.run(&format!("{verify} --max-file-size 64KiB"), b"").failed(1, "set by --max-file-size");
    desk.run(&verify.replace("http:", "ldap:"), b"").failed(1, "no http or https URL");
}

#[test]
fn a_new_issuer_has_its_list_fetched_at_once_and_a_list_that_is_left_out_stays() {
    let desk = Desk::with_two_lists();
    let web = Web::new(desk.read("new.crl"));
    let server = desk.serve("kem", &format!("{CHECKED} --crl {} --crl-refresh 24h", web.url));
    desk.run("ca rotate ca", b"").succeeded();
    desk.issue("later", "ca --usage client");
    desk.run("ca crl ca --out both.crl", b"").succeeded();
    web.set(Crl::load(desk.path("both.crl")).unwrap()[0].to_pem());

    let later = desk.client().identity(desk.identity("later")).build().unwrap();
    eventually(|| server.ask(&later, "localhost").ok());
    desk.shuts_out_only_the_revoked(&server);
    web.fail();
    desk.shuts_out_only_the_revoked(&desk.serve("kem", &format!("{CHECKED} --crl {}", web.url)));
}

#[test]
fn a_signer_that_only_a_peer_has_shown_exposes_a_forged_list_to_later_runs() {
    let desk = Desk::alterable();
    let genuine = desk.bare(Crl::load(desk.path("ca.crl")).unwrap()[0].der());
    let mut forged = desk.bare(Crl::from_bytes(desk.crl_at(60).as_bytes()).unwrap()[0].der());
    *forged.last_mut().unwrap() ^= 1;
    let (web, server) = (Web::new(genuine), desk.serve("kem", ""));
    let options = |cache: &str| format!("--crl {} --crl-cache {cache}", web.url);
    desk.echo(&server, &format!("{TRUST} {}", options("connect")));
    let tunnel = desk.tunnel(server.port, &options("tunnel"));
    tunnel.ask_plainly().unwrap();
    let kept = format!("tunnel/{}", desk.list("connect")[0]);
    eventually(|| desk.read(&kept).contains("CERTIFICATE").then_some(()));

    web.set(forged);
    for cache in ["connect", "tunnel"] {
        let outcome = desk.connect(&server, &format!("{TRUST} {}", options(cache)));
        outcome.succeeded();
        assert!(outcome.stderr.contains("altered or forged"), "{}", outcome.stderr);
    }
}

#[test]
fn a_list_from_another_key_of_the_same_name_displaces_none() {
    let desk = Desk::with_two_lists();
    desk.write("twin.crl", desk.impostors_list());
    // Our root certifies the impostor, under our issuer's name.
    let [ours, theirs] = ["ca", "fake"].map(|folder| {
        let der = Chain::load(desk.path(&format!("{folder}/issuer.pem"))).unwrap().leaf().to_vec();
        let at = der.windows(3).position(|oid| oid == [0x55, 0x1d, 0x23]).unwrap();
        der[at..][..29].to_vec()
    });
    let mut twin = desk.altered("fake/issuer.pem", "ca/root.key", &theirs, &ours);
    for [ours, theirs] in ["issuer.pem", "root.pem"].map(|file| desk.names_of(file)) {
        desk.write("twin.pem", twin);
        twin = desk.altered("twin.pem", "ca/root.key", theirs.as_bytes(), ours.as_bytes());
    }
    let web = Web::new(desk.read("new.crl"));
    let verify = format!("verify client.pem {TRUST} --crl-cache kept --crl {}", web.url);
    desk.run(&verify, b"").failed(1, "revoked");
    web.set(Crl::load(desk.path("twin.crl")).unwrap()[0].to_pem() + &twin);
    let outcome = desk.run(&verify, b"");
    outcome.failed(1, "revoked");
    assert!(!outcome.stderr.contains("was kept is used"), "{}", outcome.stderr);
}

#[test]
fn a_forged_list_beside_a_genuine_one_is_refused() {
    let desk = Desk::with_two_lists();
    desk.run("ca init fake --alg ML-DSA-44", b"").succeeded();
    desk.write("leaked.pem", desk.read("fake/issuer.pem"));
    desk.run("ca rotate fake", b"").succeeded();
    desk.run("ca revoke fake leaked.pem", b"").succeeded();
    let [ours, theirs] = desk.names_of("root.pem");
    let list = Crl::load(desk.path("fake/root.crl")).unwrap().remove(0);
    let forged = desk.signed_again(list.der(), "fake/root.key", theirs.as_bytes(), ours.as_bytes());

    let web = Web::new(desk.read("new.crl"));
    let mut server = desk.serve("kem", &format!("{CHECKED} --crl {}", web.url));
    web.set(desk.read("new.crl") + &Crl::from_bytes(&forged).unwrap()[0].to_pem());
    server.reload();
    server.logs("the old CRL stays");
    desk.shuts_out_only_the_revoked(&server);
}

#[test]
fn a_running_server_takes_the_lists_that_revoke_its_only_issuer() {
    let desk = Desk::alterable();
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --crl ca.crl --no-watch");
    desk.write("leaked.pem", desk.read("ca/issuer.pem"));
    desk.run("ca rotate ca", b"").succeeded();
    desk.run("ca revoke ca leaked.pem", b"").succeeded();
    desk.issue("good", "ca --usage client");
    desk.issue("next", "ca");
    desk.write("kem.pem", desk.read("next.pem"));
    desk.write("kem.key", desk.read("next.key"));
    desk.run("ca crl ca --out ca.crl --force", b"").succeeded();
    server.reload();
    desk.shuts_out_only_the_revoked(&server);
}
