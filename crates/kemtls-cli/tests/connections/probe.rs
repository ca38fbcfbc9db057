//! `probe`. The ways in which a path can fail are tested beside its code, in `src/probe`.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use serde_json::{Value, json};

use crate::kit::{Desk, closed_port, has};

/// A server that refuses TLS 1.3, and answers any other hello with `answer`.
fn answering(answer: Vec<u8>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let mut header = [0; 5];
            let Ok(()) = socket.read_exact(&mut header) else { continue };
            let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
            socket.read_exact(&mut hello).unwrap();
            let offers_tls13 = hello.windows(7).any(|bytes| bytes == [0, 43, 0, 3, 2, 3, 4]);
            let _ = socket.write_all(if offers_tls13 { &[21, 3, 3, 0, 2, 2, 70] } else { &answer });
        }
    });
    port
}

/// The first flight of a TLS 1.2 server that asks for a certificate, in records of 100 bytes.
fn tls12_flight(leaf: &[u8]) -> Vec<u8> {
    let field = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes()[1..], bytes].concat();
    let messages = [(2, vec![3; 38]), (11, field(&field(leaf))), (13, vec![0; 9]), (14, vec![])];
    let flight = messages.map(|(kind, body)| [vec![kind], field(&body)].concat()).concat();
    flight.chunks(100).flat_map(|part| [&[22, 3, 3, 0, part.len() as u8], part].concat()).collect()
}

fn lines(stdout: &[u8]) -> Vec<Value> {
    str::from_utf8(stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_fleet_gets_a_line_for_each_server_in_order_whatever_its_state() {
    let desk = Desk::new();
    desk.issue_classical();
    let strong = desk.serve("kem", "--client-ca ca/root.pem");
    let (weak, (down, _held)) = (desk.serve("ecdsa", "--groups X25519"), closed_port());
    let flight = tls12_flight(desk.identity("ecdsa").chain().leaf());
    let [cut, old] = [flight[..flight.len() - 1].to_vec(), flight].map(answering);
    let rest = [down, old, cut].map(|port| format!("127.0.0.1:{port}\r\n")).concat();
    desk.write(
        "fleet",
        format!("\u{feff}# ours\r\n\r\n127.0.0.1:{} a.test # b\r\n{rest}", weak.port),
    );
    let options = "--targets fleet --json --require pq-kex,pq-auth --jobs 3 --handshake-timeout 1m";
    let outcome = desk.run(&format!("probe 127.0.0.1:{} {options}", strong.port), b"");
    assert!(outcome.status == Some(1) && outcome.stderr.contains("4 of 5 servers failed"));

    let [kem, ecdsa] = ["kem", "ecdsa"].map(|name| {
        let inspected = desk.run(&format!("inspect {name}.pem --json"), b"").stdout;
        let leaf = &serde_json::from_slice::<Value>(&inspected).unwrap()[0];
        json!({ "not_after": leaf["not_after"], "issuer": leaf["issuer"] })
    });
    let unknown = json!({ "not_after": null, "issuer": null });
    let all = json!(["pq-kex", "pq-auth"]);
    let expected = [
        (strong.port, "ok", &kem, json!(true), json!([])),
        (weak.port, "ok", &ecdsa, json!(false), all.clone()),
        (down, "unreachable", &unknown, json!(null), all.clone()),
        (old, "tls12", &ecdsa, json!(true), all.clone()),
        (cut, "handshake_failed", &unknown, json!(null), all),
    ];
    let lines = lines(&outcome.stdout);
    assert_eq!((lines.len(), &lines[1]["name"]), (5, &json!("a.test")));
    for (line, (port, status, leaf, is_asked, unmet)) in lines.iter().zip(expected) {
        has(line, json!({ "address": format!("127.0.0.1:{port}"), "status": status }));
        has(line, json!({ "client_certificate_requested": is_asked, "unmet": unmet }));
        has(line, leaf.clone());
    }
}

#[test]
fn a_requirement_decides_the_exit_status() {
    let desk = Desk::new();
    desk.issue("signing", "ca --alg ML-DSA-44");
    let server = desk.serve("signing", "--client-ca ca/root.pem");
    let target = format!("127.0.0.1:{}", server.port);
    let probe = |required| {
        let line = format!("probe --targets - --handshake-timeout 1m --require {required}");
        desk.run(&line, target.as_bytes())
    };
    let text = String::from_utf8(probe("pq-kex,pq-auth").succeeded().into()).unwrap();
    assert!(text.contains("Clients       asked for a certificate"), "{text}");
    let outcome = probe("pq-auth,kemtls");
    assert!(outcome.status == Some(1) && outcome.stderr.contains("falls short of kemtls (set by"));
}

#[test]
fn a_mistake_in_the_file_of_targets_is_named_before_anything_is_probed() {
    let desk = Desk::empty();
    for (text, words) in [
        ("127.0.0.1:1\n\n127.0.0.1:http", "fleet:3: \"127.0.0.1:http\" is not HOST:PORT"),
        ("127.0.0.1:1 a b", "fleet:1: expected HOST:PORT"),
        ("# nothing", "fleet names no server"),
    ] {
        desk.write("fleet", text);
        desk.run("probe --targets fleet --json", b"").failed(1, words);
    }
}

#[test]
fn probe_reports_what_serve_was_given() {
    let desk = Desk::new();
    desk.issue("signing", "ca --alg ECDSA-P256");
    let server = desk.serve("kem signing", "--groups X25519MLKEM768,X25519");
    let probe = format!("probe 127.0.0.1:{} --handshake-timeout 1m", server.port);

    let found = desk.run(&format!("{probe} --json"), b"").stdout;
    let expected = json!({
        "validated": false,
        "default": {"protocol": "kemtls", "group": "X25519MLKEM768", "server_auth": "MLKEM768-X25519"},
        "groups": ["X25519MLKEM768", "X25519"],
        "signatures": ["ECDSA-P256"],
        "kems": ["MLKEM768-X25519"],
        "kemtls": true,
        "pdk": true,
        "large_hello": true,
        "split_hello": true,
    });
    has(&serde_json::from_slice(&found).unwrap(), expected);

    let text = String::from_utf8(desk.run(&probe, b"").stdout).unwrap();
    assert!(
        text.contains("not validated") && text.contains("KEMTLS        MLKEM768-X25519"),
        "{text}"
    );
}
