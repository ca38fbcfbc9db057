//! Kept certificates: `--client-certs`, routes, reloads, and what the log and the metrics say.

use std::fs;

use kemtls::{Error, Negotiated, blocking::Stream};
use serde_json::json;

use super::kit::*;
use crate::kit::{Desk, Server, files, has};

const WATCHED: &str = "--client-ca ca/trust.pem --log-format json --metrics 127.0.0.1:0";

/// A desk whose cache says that the server keeps client.pem, and the options of that client.
fn with_a_promise() -> (Desk, String) {
    let desk = Desk::new();
    desk.issue("client", "ca --usage client");
    let options = format!("{TRUST} --cache cache {}", files("client"));
    desk.echo(&desk.serve("kem", WATCHED), &options);
    (desk, options)
}

fn redial(server: &Server, config: &kemtls::ClientConfig, name: &str) -> Result<Negotiated, Error> {
    let mut stream = Stream::connect_with(config, &name.parse().unwrap(), || server.try_dial())?;
    stream.close()?;
    read_all(&mut stream)?;
    Ok(stream.negotiated().clone())
}

#[test]
fn a_restart_costs_one_fall_back_which_both_sides_show() {
    let (desk, options) = with_a_promise();
    let mut server = desk.serve("kem", WATCHED);
    let monitor = server.monitor();
    let fell_back = json!({"protocol": "kemtls-pdk", "kept_certificate": false, "kept_certificate_declined": true});
    has(&desk.echo(&server, &options), fell_back);
    has(
        &server.logs(r#""outcome":"fell_back""#).parse().unwrap(),
        json!({"kept_certificate_declined": true, "error": null}),
    );
    has(&server.logs_connection(), json!({"outcome": "ok", "kept_certificate": false}));

    server.reload();
    has(
        &desk.echo(&server, &options),
        json!({"kept_certificate": true, "kept_certificate_declined": false}),
    );
    has(&server.logs_connection(), json!({"kept_certificate": true, "issuers_omitted": false}));
    desk.echo(&server, &format!("{TRUST} {}", files("client")));
    has(&server.logs_connection(), json!({"issuers_omitted": true}));
    for kind in ["kept_certificate_declined", "kept_certificate", "issuers_omitted"] {
        assert_eq!(monitor.metric(&[&format!(r#"kind="{kind}""#)]), 1, "{kind}");
    }
    assert_eq!(monitor.metric(&[r#"outcome="handshake_failed""#]), 0);
}

#[test]
fn a_folder_of_chains_spares_that_fall_back_and_is_watched() {
    let (desk, options) = with_a_promise();
    fs::create_dir(desk.path("clients")).unwrap();
    desk.write("clients/server.pem", desk.read("kem.pem"));
    desk.write("clients/client.key", desk.read("client.key"));
    let mut server = desk.serve("kem", "--client-ca ca/trust.pem --client-certs clients");
    server.logs("clients/server.pem is not kept");
    desk.write("clients/.part", desk.read("client.pem"));
    fs::rename(desk.path("clients/.part"), desk.path("clients/client.PEM")).unwrap();
    server.logs("reloaded");
    has(&desk.echo(&server, &options), json!({"kept_certificate": true}));
}

#[test]
fn a_folder_of_chains_that_cannot_serve_says_why() {
    let desk = Desk::new();
    let serve = |options| {
        desk.run(
            &format!(
                "serve --echo --listen 127.0.0.1:0 {} --client-certs clients {options}",
                files("kem")
            ),
            b"",
        )
    };
    serve("").failed(2, "--client-certs needs --client-ca");
    serve("--client-ca ca/trust.pem").failed(1, "clients: cannot list");
    fs::create_dir(desk.path("clients")).unwrap();
    desk.write("clients/cut.pem", &desk.read("kem.pem").as_bytes()[..900]);
    serve("--client-ca ca/trust.pem").failed(1, "clients/cut.pem");
}

#[test]
fn a_certificate_that_one_route_keeps_opens_no_other() {
    let desk = Desk::new();
    desk.run("ca init other", b"").succeeded();
    desk.issue_for("kem", "ca --name *.test.example");
    desk.issue_for("client", "ca --usage client --name app.example");
    let route = |name, rest| {
        format!("[[serve.route]]\nnames = '{name}.test.example'\necho = true\n{rest}\n")
    };
    desk.configure(
        &[
            route("ours", "client-ca = 'ca/trust.pem'"),
            route("roots", "client-ca = 'other/trust.pem'"),
            route("rule", "client-ca = 'ca/trust.pem'\nallow = 'admin.example'"),
        ]
        .concat(),
    );
    let server = desk.serve_file();
    // A pin holds under every name, and so does what the client remembers with it.
    let config = desk.client().identity(desk.identity("client"));
    let config = config.pin(desk.identity("kem").public_key().clone()).build().unwrap();
    for (name, words) in
        [("roots.test.example", "unknown_ca"), ("rule.test.example", "access_denied")]
    {
        redial(&server, &config, "ours.test.example").unwrap();
        assert!(redial(&server, &config, "ours.test.example").unwrap().kept_certificate);
        fails(redial(&server, &config, name), words);
    }
}
