//! `serve --acme-directory`: a server that gets and renews its own certificates.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    process::Command,
};

use kemtls::{
    Builder, ClientConfig, Error, Protocol, TrustStore,
    blocking::Stream,
    danger::{Approval, Presented, Refusal},
};
use kemtls_pki::{CertificateSummary, Chain};
use serde_json::json;

use crate::kit::{
    OPEN, Process, Server, World,
    dns::Record,
    eventually,
    user::{sha256, summary},
};

const PREFIXES: [&str; 2] = ["state/acme-kem", "state/acme-signing"];

impl World {
    /// A CA that finds a.test and b.test at the address of [`World::managed`].
    fn ca_for_servers(&self, options: &str) -> Server {
        ["a.test", "b.test"].into_iter().for_each(|name| self.dns.add(name, Record::Address(20)));
        self.serve(&format!("{OPEN} 127.0.0.20 --allow 127.0.0.20 {options}"))
    }

    fn managed_line(&self, last: u8, options: &str) -> String {
        let (listen, ca) = (self.address(last), self.address(10));
        let acme = format!("--acme-directory https://{ca}/directory --acme-state state");
        format!("serve --echo --listen {listen} {acme} --acme-ca ca/root.pem {options}")
    }

    fn managed(&self, options: &str) -> Process {
        let line = self.managed_line(20, &format!("--metrics {} {options}", self.address(21)));
        let process = self.start(&mut self.command(&line));
        process.wait_for("listening on");
        process
    }

    fn client(&self) -> Builder<ClientConfig> {
        ClientConfig::builder().trust(TrustStore::load(self.path("ca/root.pem")).unwrap())
    }

    /// A connection whose byte came back, with the leaf that it was shown.
    pub(crate) fn echo(
        &self,
        client: Builder<ClientConfig>,
        name: &str,
    ) -> Result<(Protocol, CertificateSummary), Error> {
        let mut stream = self.open(client, name)?;
        stream.write_all(b"!").and_then(|()| stream.read_exact(&mut [0]))?;
        Ok((stream.negotiated().protocol, summary(stream.peer().unwrap().chain().unwrap())))
    }

    pub(crate) fn open(&self, client: Builder<ClientConfig>, name: &str) -> Result<Stream, Error> {
        Stream::client(&client.build()?, &name.parse()?, TcpStream::connect(self.address(20))?)
    }

    /// Waits until clients of both kinds get certificates for `name` that are not among `old`.
    #[track_caller]
    fn serves_both(&self, name: &str, old: &[String]) -> Vec<String> {
        let mut serials = Vec::new();
        for algorithm in ["MLKEM768-X25519", "ECDSA-P256"] {
            eventually(|| {
                let shown = self.echo(self.client().server_key_algorithms([algorithm]), name);
                let new = shown.ok().map(|(_, leaf)| leaf.serial).filter(|it| !old.contains(it));
                new.map(|serial| serials.push(serial)).is_some()
            });
        }
        serials
    }

    fn configure(&self, names: &str, rest: &str) {
        let (listen, ca) = (self.address(20), self.address(10));
        let file = format!(
            "version = 1\n[[serve]]\nlisten = '{listen}'\nacme-directory = 'https://{ca}/directory'\n\
             acme-ca = 'ca/root.pem'\nacme-state = 'state'\nacme-name = '{names}'\n{rest}"
        );
        fs::write(self.path("proxy.toml"), file).unwrap();
    }
}

pub(crate) fn trusting_anybody() -> Builder<ClientConfig> {
    ClientConfig::builder()
        .danger_verifier(|_: &Presented<'_>| Ok::<_, Refusal>(Approval::default()))
}

#[test]
fn it_gets_both_kinds_for_names_and_addresses_and_starts_from_them_while_the_ca_is_down() {
    let world = World::new();
    let ca = world.ca_for_servers("");
    let names = "--acme-name a.test --acme-name B.test,127.0.0.20";
    let server = world.managed(names);
    let serials = world.serves_both("b.test", &[]);
    assert_eq!(world.echo(world.client(), "127.0.0.20").unwrap().0, Protocol::Kemtls);
    ca.process.wait_for("tls-alpn-01 of 127.0.0.20");
    assert_eq!(world.web.seen(), [""; 0]);
    let mode = |name: &str| fs::metadata(world.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["state", "state/acme-kem.key"].map(mode), [0o700, 0o600]);
    eventually(|| world.monitored(21, "/metrics").1.contains(r#"renewals_total{result="ok"} 2"#));

    drop((server, ca));
    let server = world.managed(names);
    assert_eq!(world.monitored(21, "/health").0, 200);
    assert_eq!(world.serves_both("a.test", &[]), serials);
    server.wait_for("ACME failed for");
}

#[test]
fn without_certificates_it_is_unhealthy_and_refuses_clients_until_the_ca_is_up() {
    let world = World::new();
    world.ok(&world.managed_line(20, "--acme-name a.test --check"));
    assert!(!world.path("state").exists());
    let server = world.managed("--acme-name a.test --require kemtls");
    server.wait_for("ACME failed for");
    let (code, body) = world.monitored(21, "/health");
    assert!(code == 503 && body.contains("no_certificate"), "{body}");
    assert!(world.echo(trusting_anybody(), "a.test").is_err());
    server.wait_for("there is no certificate for clients yet");

    let _ca = world.ca_for_servers("");
    eventually(|| world.echo(world.client(), "a.test").is_ok());
    assert_eq!(world.monitored(21, "/health").0, 200);
}

#[test]
fn a_revoked_or_lost_certificate_is_replaced_even_while_another_file_fails_every_reload() {
    let world = World::new();
    let _ca = world.ca_for_servers("");
    world.ok("tickets rotate tickets");
    let server = world.managed("--acme-name a.test --ticket-keys tickets --no-watch");
    let first = world.serves_both("a.test", &[]);
    let mut open = world.open(world.client(), "a.test").unwrap();

    fs::write(world.path("tickets"), "damaged").unwrap();
    first.iter().for_each(|serial| _ = world.ok(&format!("ca revoke ca {serial}")));
    server.signal("HUP");
    server.wait_for("reload failed");
    let second = world.serves_both("a.test", &first);
    PREFIXES.iter().for_each(|it| fs::remove_file(world.path(&format!("{it}.pem"))).unwrap());
    world.serves_both("a.test", &second);
    open.write_all(b"!").and_then(|()| open.read_exact(&mut [0])).unwrap();
}

#[test]
fn it_renews_both_by_itself() {
    let world = World::new();
    let _ca = world.ca_for_servers("--lifetime 6s");
    let server = world.managed("--acme-name a.test --no-watch");
    // The log tells, since a busy machine may let such a certificate expire before it is tried.
    for key in ["(MLKEM768-X25519), valid", "(ECDSA-P256), valid"] {
        eventually(|| server.log().matches(key).count() >= 2);
    }
    eventually(|| server.log().matches("new certificates are in force").count() >= 2);
}

#[test]
fn the_successor_of_an_upgrade_gets_the_certificates_while_the_old_process_drains() {
    /// The successor is no child of ours.
    struct Successor(String);
    impl Drop for Successor {
        fn drop(&mut self) {
            let _ = Command::new("sh").args(["-c", &format!("kill -KILL {}", self.0)]).status();
        }
    }
    let world = World::new();
    world.ok("ca issue ca --name own.test --out own");
    let old = world.managed("--acme-name a.test --cert own.pem --key own.key --drain-timeout 10m");
    let mut open = world.open(world.client(), "own.test").unwrap();
    open.write_all(b"!").and_then(|()| open.read_exact(&mut [0])).unwrap();
    old.signal("USR2");
    old.wait_for("draining: 1 open");
    let log = old.log();
    let id = log.lines().find_map(|line| line.strip_prefix("upgraded: the new process is "));
    let _successor = Successor(id.unwrap().into());

    let _ca = world.ca_for_servers("");
    world.serves_both("a.test", &[]);
    // Two more are the CA's own, and one is own.pem.
    assert_eq!(world.listed("ca").len(), 5);
    open.write_all(b"!").and_then(|()| open.read_exact(&mut [0])).unwrap();
}

#[test]
fn damaged_files_do_not_stop_a_start_and_are_replaced() {
    let world = World::new();
    let _ca = world.ca_for_servers("");
    let server = world.managed("--acme-name a.test");
    let first = world.serves_both("a.test", &[]);
    drop(server);
    for name in
        ["acme-kem.pem", "acme-kem.pending.json", "acme-signing.key", "acme-signing.acme.json"]
    {
        fs::write(world.path(&format!("state/{name}")), "damaged").unwrap();
    }
    let _server = world.managed("--acme-name a.test");
    world.serves_both("a.test", &first);
}

#[test]
fn processes_that_share_the_folder_take_turns_and_answer_for_each_other() {
    let world = World::new();
    let _ca = world.ca_for_servers("");
    fs::create_dir(world.path("state")).unwrap();
    let turn = File::create(world.path("state/.acme.lock")).unwrap();
    turn.lock().unwrap();
    // The CA reaches only the first, whichever of them orders.
    let _first = world.managed("--acme-name a.test");
    let second = world.start(&mut world.command(&world.managed_line(22, "--acme-name a.test")));
    second.wait_for("listening on");
    assert!(!world.path("state/acme-account.key").exists());
    turn.unlock().unwrap();
    let serials = world.serves_both("a.test", &[]);
    second.wait_for("new certificates are in force");
    let issued = || world.listed("ca").len();
    // Two more are the CA's own, for HTTPS.
    assert_eq!(issued(), 4);

    eventually(|| turn.try_lock().is_ok());
    world.ok("acme renew state --force");
    world.serves_both("a.test", &serials);
    assert_eq!(issued(), 6);
}

#[test]
fn a_ca_passes_routes_and_client_authentication_and_a_reload_can_add_a_name() {
    let world = World::new();
    let _ca = world.ca_for_servers("");
    world.ok("ca issue ca --name client.test --usage client --out client");
    let rules = "client-ca = 'ca/root.pem'\nrequire = 'kemtls'\ngroups = 'MLKEM1024'\n\
                 [[serve.route]]\nnames = 'b.test'\nalpn = 'h2'\necho = true";
    world.configure("a.test", rules);
    let server = world.start(&mut world.command("serve --config proxy.toml"));
    server.wait_for("new certificates are in force");

    world.configure("a.test, b.test", rules);
    server.signal("HUP");
    let client = || world.client().alpn(["h2"]).groups(["MLKEM1024"]);
    eventually(|| world.echo(client().identity(world.identity("client")), "b.test").is_ok());
    assert!(world.echo(client(), "b.test").is_err());
}

#[test]
fn the_challenge_is_shown_only_for_its_name_and_protocol_and_carries_no_data() {
    let world = World::new();
    world.ok("ca issue ca --name a.test --out own");
    let server = world.managed("--acme-name a.test --cert own.pem --key own.key");
    server.wait_for("ACME failed for");
    let answer = json!({"version": 1, "name": "a.test", "token": "t", "thumbprint": "p"});
    let file = world.path(&format!("state/.challenge.{}.json", sha256("a.test")));
    fs::write(&file, answer.to_string()).unwrap();

    let own = summary(&Chain::load(world.path("own.pem")).unwrap()).serial;
    for protocols in [&[][..], &["h2"], &["acme-tls/1", "h2"], &["acme-tls/2"]] {
        let (_, leaf) = world.echo(trusting_anybody().alpn(protocols), "a.test").unwrap();
        assert_eq!(leaf.serial, own, "{protocols:?}");
    }
    let as_a_ca = |name| world.open(trusting_anybody().alpn(["acme-tls/1"]), name);
    let mut stream = as_a_ca("a.test").unwrap();
    assert_eq!(summary(stream.peer().unwrap().chain().unwrap()).subject, "CN=ACME challenge");
    assert!(stream.write_all(b"!").and_then(|()| stream.read_exact(&mut [0])).is_err());
    assert!(as_a_ca("b.test").is_err() && as_a_ca("127.0.0.20").is_err());
    fs::remove_file(file).unwrap();
    assert!(as_a_ca("a.test").is_err());
    server.wait_for("its name is not being validated");
}

#[test]
fn a_reload_never_leaves_a_working_listener_without_certificates() {
    let world = World::new();
    world.ok("ca issue ca --name a.test --out own");
    world.configure("a.test", "echo = true\ncert = 'own.pem'\nkey = 'own.key'");
    let server = world.start(&mut world.command("serve --config proxy.toml"));
    server.wait_for("listening on");
    world.configure("a.test", "echo = true");
    server.signal("HUP");
    server.wait_for("keep `cert` until the CA has issued one");
    world.echo(world.client(), "a.test").unwrap();
}

#[test]
fn it_binds_its_account_and_names_the_option_for_a_ca_that_it_does_not_trust() {
    let world = World::new();
    let line = format!("acme bind {} --allow a.test --json", world.storage("ca"));
    let key: serde_json::Value = world.ok(&line).parse().unwrap();
    let _ca = world.ca_for_servers("--require-binding");
    world.ok("ca init other --alg ECDSA-P256");
    let line = world.managed_line(20, "--acme-name a.test");
    let server = world.start(&mut world.command(&line.replace("ca/root", "other/root")));
    server.wait_for("a private CA needs its root (set by --acme-ca)");
    drop(server);

    let mut command =
        world.command(&format!("{line} --acme-eab-kid {}", key["kid"].as_str().unwrap()));
    let _server =
        world.start(command.env("KEMTLS_EAB_HMAC_KEY", key["hmac_key"].as_str().unwrap()));
    world.serves_both("a.test", &[]);
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let world = World::new();
    let line = |options: &str| world.managed_line(20, options);
    world.fails(&line(""), 2, "--acme-name is missing");
    world.fails(&line("--acme-name *.a.test"), 2, "a wildcard needs dns-01");
    world.fails(&line("--acme-name a..test"), 2, "a..test");
    world.fails(&line("--acme-name a.test --acme-email nobody"), 2, "one mail address");
    world.fails(&line("--acme-name a.test --acme-eab-kid k"), 2, "KEMTLS_EAB_HMAC_KEY");
    let line = line("--acme-name a.test");
    world.fails(&line.replace("https:", "http:"), 2, "https URL");
    world.fails(&line.replace("ca/root.pem", "absent.pem"), 1, "absent.pem");
    world.fails(&line.replace("state state", "state ca/root.pem"), 1, "is not a folder");

    world.configure("a.test", "echo = true\n");
    let first = world.read("proxy.toml");
    let second =
        first.replace("version = 1", "").replace("a.test", "b.test").replace(".20:", ".22:");
    fs::write(world.path("proxy.toml"), first + &second).unwrap();
    world.fails("serve --config proxy.toml", 1, "another listener keeps other certificates");
}

#[test]
fn a_host_that_the_ca_adds_does_not_make_a_servers_certificate_due() {
    let world = World::new();
    let _ca = world.ca_for_servers("");
    let server = world.managed("--acme-name a.test");
    world.serves_both("a.test", &[]);
    drop(server);
    world.ok("ca issue ca --name a.test www.a.test --out state/acme-kem --force");
    assert!(world.ok("acme renew state/acme-kem").contains("not due"));
}
