//! The configuration files, the key cache, a pinned key and a report.

use std::{
    io::{Read, Write},
    net::Shutdown,
    os::unix::net::UnixListener,
    thread,
};

use serde_json::{Value, json};

use crate::kit::{Desk, Process, Server, has, port_in};

impl Desk {
    /// The samples, and a folder for `--client-certs`.
    fn with_clients() -> Self {
        let desk = Self::with_samples();
        std::fs::create_dir(desk.path("clients")).unwrap();
        desk.write("clients/client.pem", desk.read("handshakes/client.pem"));
        desk
    }
}

#[test]
fn the_stored_configurations_carry_connections_as_they_say() {
    let desk = Desk::with_samples();
    let backend = UnixListener::bind(desk.path("backend.sock")).unwrap();
    thread::spawn(move || {
        for socket in backend.incoming().flatten() {
            std::io::copy(&mut &socket, &mut &socket).unwrap();
        }
    });
    let mut server = Process::start(&mut desk.command("serve --config serve.toml"));
    server.says("listening on 127.0.0.1");
    let mut tunnel = Process::start(&mut desk.command("tunnel --config tunnel.toml"));
    let ports = [(); 3].map(|()| port_in(&tunnel.says("listening on")));
    let mut tunnel = Server { process: tunnel, port: 0 };

    let forwarded = "PROXY UNKNOWN\r\nping";
    let expected = [
        // By the stored cache, by a pin of the previous key, and to the route for one name.
        (
            forwarded,
            json!({ "protocol": "kemtls-pdk", "group": "SecP256r1MLKEM768", "alpn": "sample" }),
        ),
        (
            forwarded,
            json!({ "protocol": "kemtls-pdk", "group": "X25519", "to": "unix:backend.sock" }),
        ),
        (
            "ping",
            json!({ "protocol": "tls13", "client_auth": "Ed25519", "alpn": "h2", "to": null }),
        ),
    ];
    for (port, (answer, fields)) in ports.into_iter().zip(expected) {
        tunnel.port = port;
        let (mut socket, mut found) = (tunnel.dial(), String::new());
        socket.write_all(b"ping").and(socket.shutdown(Shutdown::Write)).unwrap();
        socket.read_to_string(&mut found).unwrap();
        assert_eq!(found, answer);
        let line: Value = server.says(r#""event":"connection""#).parse().unwrap();
        has(&line, fields);
        has(
            &line,
            json!({ "cipher_suite": "TLS_AES_256_GCM_SHA384", "client_names": ["app.example.com"] }),
        );
    }
}

#[test]
fn the_later_configurations_pass_the_check() {
    let desk = Desk::with_clients();
    desk.write("passphrase", "unused\n");
    for command in ["serve", "tunnel"] {
        let mut check = desk.command(&format!("{command} --config {command}-2.toml --check"));
        let output = check.env("KEMTLS_EAB_HMAC_KEY", "A".repeat(43)).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn every_option_of_the_proxy_is_a_key_in_some_sample() {
    let desk = Desk::with_samples();
    let stored =
        ["serve", "serve-2", "tunnel", "tunnel-2"].map(|it| desk.read(&format!("{it}.toml")));
    let (stored, help) = (stored.concat(), desk.ok("serve --help") + &desk.ok("tunnel --help"));
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let mut missing: Vec<_> = flags.filter(|it| !stored.contains(&format!("\n{it} = "))).collect();
    missing.sort();
    missing.dedup();
    assert_eq!(missing, ["check", "config"]);
}

#[test]
fn the_stored_classical_group_is_not_taken_for_a_downgrade() {
    let desk = Desk::with_samples();
    let server = desk.serve("server", "--groups X25519");
    let options = |cache| format!("--ca ca/root.pem --name localhost --cache {cache}");
    has(&desk.echo(&server, &options("cache-classical")), json!({ "group": "X25519" }));
    desk.connect(&server, &options("cache")).failed(1, "--allow-downgrade");
}

#[test]
fn the_stored_cache_and_the_stored_public_key_each_give_pdk_at_once() {
    let desk = Desk::with_samples();
    let (server, entry) = (desk.serve("server", ""), desk.read("cache/localhost.pem"));
    for options in ["--ca ca/root.pem --name localhost --cache cache", "--server-key server.pub"] {
        has(&desk.echo(&server, options), json!({ "protocol": "kemtls-pdk" }));
    }
    assert_eq!(desk.read("cache/localhost.pem"), entry);
}

#[test]
fn the_stored_promise_lets_the_client_name_its_certificate() {
    let desk = Desk::with_clients();
    let server = desk.serve("server", "--client-ca handshakes/root.pem --client-certs clients");
    let options = "--ca ca/root.pem --name localhost --cache cache-kept \
        --cert handshakes/client.pem --key handshakes/client.key";
    has(&desk.echo(&server, options), json!({ "kept_certificate": true }));
}

#[test]
fn a_report_still_has_each_field_of_the_stored_one_and_replaces_it() {
    let desk = Desk::with_samples();
    let stored: Value = desk.read("report.json").parse().unwrap();
    let report = desk.echo(&desk.serve("server", ""), "--ca ca/root.pem");
    for (field, old) in stored.as_object().unwrap() {
        let new = report.get(field).expect(field);
        assert!(new == old || (new.is_number() && old.is_number()), "{field}: {new}");
    }
}

#[test]
fn rotating_the_stored_ticket_keys_keeps_the_one_in_use() {
    let desk = Desk::with_samples();
    let stored = desk.read("ticket-keys");
    desk.ok("tickets rotate ticket-keys");
    let rotated = desk.read("ticket-keys");
    assert_eq!((rotated.lines().count(), rotated.lines().nth(1)), (3, stored.lines().last()));
}
