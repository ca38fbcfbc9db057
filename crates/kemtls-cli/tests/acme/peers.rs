//! Stock certbot, lego and OpenSSL against our CA, and our client and server against Pebble.

use std::{fs, net::TcpStream};

use kemtls::Identity;
use serde_json::{Value, json};

use crate::{
    kit::{
        OPEN, Process, World,
        dns::Record,
        eventually, provided, succeeded,
        user::{summary, text},
        web::redirect,
    },
    own_certificates::trusting_anybody,
};

/// Always with `--server`: its default is a public CA.
fn certbot(world: &World, roots: &str, line: &str) -> String {
    let own = "--config-dir certbot --work-dir certbot --logs-dir certbot --config /dev/null --non-interactive --agree-tos";
    let line = format!("{line} --server https://{}/directory {own}", world.address(10));
    let mut command = world.program(&provided("KEMTLS_TEST_CERTBOT"), &line);
    succeeded(command.env_clear().env("REQUESTS_CA_BUNDLE", world.path(roots)).output().unwrap())
}

#[test]
#[ignore = "needs certbot: cargo xtask acme"]
fn certbot_binds_an_account_and_gets_renews_and_revokes_an_ecdsa_certificate() {
    let world = World::new();
    let key: Value = world
        .ok(&format!("acme bind {} --allow *.test --json", world.storage("ca")))
        .parse()
        .unwrap();
    let _server = world.serve("--require-binding --allow-network 127.0.0.1");
    let run = |line: &str| certbot(&world, "ca/root.pem", line);
    let binding =
        format!("--eab-kid {} --eab-hmac-key {}", text(&key["kid"]), text(&key["hmac_key"]));
    run(&format!(
        "certonly --webroot -w www -d a.test -d b.test --key-type ecdsa -m admin@a.test {binding}"
    ));
    let [chain, key] =
        ["fullchain", "privkey"].map(|name| format!("certbot/live/a.test/{name}.pem"));
    world.ok(&format!("verify {chain} --ca ca/root.pem --name b.test"));
    let leaf = || summary(Identity::load(world.path(&chain), world.path(&key)).unwrap().chain());
    let first = leaf();
    assert_eq!(first.key_algorithm, "ECDSA-P256");

    // Only renewal information can tell certbot of this.
    world.ok(&format!("ca revoke ca {}", first.serial));
    run("renew --no-random-sleep-on-renew");
    assert_ne!(leaf().serial, first.serial);
    run(&format!(
        "revoke --cert-path {chain} --key-path {key} --reason keycompromise --no-delete-after-revoke"
    ));
    assert!(world.listed("ca").contains(&[leaf().serial, "revoked".into()]));
}

#[test]
#[ignore = "needs certbot: cargo xtask acme"]
fn certbot_gets_kem_certificates_with_a_proof_which_serve_kemtls() {
    // certbot cannot check this CA's signatures, so HTTPS has a certificate from another.
    let world = World::with_ca("");
    world.ok("ca init web --alg ECDSA-P256");
    world.ok("ca issue web --alg ECDSA-P256 --name 127.0.0.10 --out https");
    let _server = world.serve(&format!("{OPEN} --tls-cert https.pem --tls-key https.key"));
    for kem in ["MLKEM768-X25519", "FrodoKEM-640"] {
        world.ok(&format!("csr new --proof --name a.test --alg {kem} --out {kem}"));
        let files = format!(
            "--csr {kem}.csr --fullchain-path {kem}.pem --cert-path {kem}.leaf --chain-path {kem}.issuer"
        );
        certbot(
            &world,
            "web/root.pem",
            &format!("certonly --webroot -w www --register-unsafely-without-email {files}"),
        );
        let _echo = world.serve_echo(&format!("{kem}.pem"), &format!("{kem}.key"));
        let report = world.handshake("a.test");
        assert_eq!([&report["protocol"], &report["server_auth"]], ["kemtls", kem]);
    }
}

/// It listens where the first replica would, and rejects half of all nonces.
fn pebble(world: &World) -> Process {
    pebble_issuing_for(world, 90 * 86400)
}

fn pebble_issuing_for(world: &World, seconds: u64) -> Process {
    world.ok("ca issue ca --alg ECDSA-P256 --name 127.0.0.10 --out https");
    let (address, port) = (world.address(10), world.port);
    // Without a management address it opens no other port.
    let settings = json!({"listenAddress": address, "certificate": "https.pem", "privateKey": "https.key", "httpPort": port, "tlsPort": port, "certificateValidityPeriod": seconds});
    fs::write(world.path("pebble.json"), json!({"pebble": settings}).to_string()).unwrap();
    let mut command =
        world.program("pebble", &format!("-config pebble.json -dnsserver {}", world.address(53)));
    let pebble = world.start(command.envs([
        ("PEBBLE_VA_NOSLEEP", "1"),
        ("PEBBLE_WFE_NONCEREJECT", "50"),
        ("PEBBLE_AUTHZREUSE", "50"),
    ]));
    eventually(|| world.api(10).send("GET", "/dir", "").is_ok());
    pebble
}

#[test]
#[ignore = "needs Pebble: cargo xtask acme"]
fn our_client_finishes_a_killed_order_at_pebble_and_reports_its_key_as_compromised() {
    let world = World::new();
    let pebble = pebble(&world);
    world.script("hook", "[ $1 = add ] && echo $2 $3 >> txt || echo $2 $3 >> removed");
    let order =
        world.order_line("--name *.a.test --dns-hook ./hook --alg ECDSA-P256 --agree-tos --out a");
    let order = order.replace("/directory", "/dir");
    let run = world.start(&mut world.command(&order));
    eventually(|| world.path("a.pending.json").exists() || world.path("a.pem").exists());
    drop(run);
    world.ok("acme renew a");
    assert!(world.identity("a").is_for("b.a.test") && world.read("removed") == world.read("txt"));
    assert_eq!(pebble.log().matches("Issued certificate").count(), 1, "{}", pebble.log());

    fs::remove_file(world.path("a.account.key")).unwrap();
    assert!(world.ok("acme revoke a --reason key-compromise").contains("*.a.test"));
}

#[test]
#[ignore = "needs Pebble: cargo xtask acme"]
fn our_client_gets_certificates_from_pebble_through_its_rejected_nonces() {
    let world = World::new();
    let (pebble, address) = (pebble(&world), world.address(10));
    let order = format!(
        "acme order --directory https://{address}/dir --ca ca/root.pem --name a.test b.test --webroot www --out a"
    );
    world.fails(&order, 2, "--agree-tos");
    world.fails(&format!("{order} --agree-tos"), 1, "--alg ECDSA-P256");
    world.ok(&format!("{order} --alg ECDSA-P256"));
    assert!(summary(world.identity("a").chain()).issuer.contains("Pebble"));
    assert!(world.ok("acme renew a").contains("not due"));
    for _ in 0..6 {
        world.ok("acme renew a --force");
    }
    world.ok("acme revoke a");

    // These runs need 11, 8 and 7 such requests. Any more were sent again with another nonce.
    let posts = |path| pebble.log().matches(&format!("POST /{path}")).count();
    assert!(
        posts("sign-me-up") + posts("order-plz") + posts("finalize-order") > 11 + 8 + 7,
        "{}",
        pebble.log()
    );
}

#[test]
#[ignore = "needs OpenSSL: cargo xtask acme"]
fn a_site_that_redirects_to_openssl_with_an_expired_self_signed_certificate_is_validated() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} 127.0.0.20 --https-port {}", world.port));
    let (user, address) = (server.api.user(), world.address(20));
    let openssl = |line: &str| succeeded(world.program("openssl", line).output().unwrap());
    // The options have the server ask for another key share, and for a client's certificate.
    for (key, options) in [
        ("rsa:2048", ""),
        ("ec -pkeyopt ec_paramgen_curve:P-384", "-groups P-384"),
        ("ed25519", "-verify 1"),
    ] {
        openssl(&format!(
            "req -new -newkey {key} -nodes -subj /CN=old -keyout site.key -out site.csr"
        ));
        openssl("x509 -req -in site.csr -key site.key -days -1 -out site.pem");
        let line =
            format!("s_server -accept {address} -cert site.pem -key site.key -WWW {options}");
        let site = world.start(&mut world.program("openssl", &line));
        eventually(|| TcpStream::connect(address).is_ok());
        let order = user.order(&["a.test"]);
        let [url, path, expected] = user.challenge(&order.object["authorizations"][0], "http-01");
        fs::write(world.path("answer.txt"), expected).unwrap();
        world.web.set(&path, &redirect(&format!("https://{address}/answer.txt")));
        assert_eq!(user.respond(&url)["status"], "valid", "{key}: {}", site.log());
    }
}

#[test]
#[ignore = "needs Pebble: cargo xtask acme"]
fn our_server_gets_a_signing_certificate_from_pebble_and_renews_it_by_itself() {
    let world = World::new();
    let _pebble = pebble_issuing_for(&world, 10);
    world.dns.add("a.test", Record::Address(20));
    let (listen, ca) = (world.address(20), world.address(10));
    let line = format!(
        "serve --echo --listen {listen} --acme-directory https://{ca}/dir --acme-name a.test \
         --acme-state state --acme-ca ca/root.pem"
    );
    world.start(&mut world.command(&line)).wait_for("(set by --acme-agree-tos)");
    // What a former CA issued must not be served for ever.
    world.ok("ca issue ca --name a.test --out state/acme-kem");

    let server = world.start(&mut world.command(&format!("{line} --acme-agree-tos")));
    let mut serials = std::collections::HashSet::new();
    eventually(|| {
        let leaf = world.echo(trusting_anybody(), "a.test").map(|(_, leaf)| leaf).ok();
        serials.extend(leaf.filter(|it| it.issuer.contains("Pebble")).map(|it| it.serial));
        serials.len() == 2
    });
    server.wait_for("answered tls-alpn-01 for a.test");
    assert!(world.web.seen().is_empty() && !world.path("state/acme-kem.key").exists());
}

#[test]
#[ignore = "needs lego: cargo xtask acme"]
fn lego_gets_a_certificate_over_tls_alpn_01() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} 127.0.0.20"));
    world.dns.add("a.test", Record::Address(20));
    // Always with `--server`: its default is a public CA.
    let line = format!(
        "--server https://{}/directory --path lego --accept-tos --email admin@a.test \
         --domains a.test --tls --tls.port {} run",
        world.address(10),
        world.address(20)
    );
    let mut lego = world.program("lego", &line);
    succeeded(lego.env("LEGO_CA_CERTIFICATES", world.path("ca/root.pem")).output().unwrap());
    world.ok("verify lego/certificates/a.test.crt --ca ca/root.pem --name a.test");
    server.process.wait_for("tls-alpn-01 of a.test");
}
