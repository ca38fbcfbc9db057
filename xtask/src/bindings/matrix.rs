//! Runs every language as a client against every language as a server.
//!
//! Each has one program, which takes the options of docs/bindings.md as `NAME=VALUE`:
//!
//! - `server OPTION...` prints its port on 127.0.0.1, and serves one connection after another. It
//!   reads a line, sends it back, sends close_notify, and reads on to the client's.
//! - `client PORT NAME OPTION...` sends its input, reads to close_notify, sends its own, and prints
//!   what came.
//!
//! For each connection both then print a line of JSON: what was negotiated, or `{"error": CAUSE}`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    Files,
    process::{Process, Program},
    relay,
};

const KEM: &str = "cert=server.pem key=server.key";
const SIGNING: &str = "cert=signing.pem key=signing.key";
const MUTUAL: &str = "cert=server.pem key=server.key client_ca=ca/root.pem crl=ca.crl";
const REVOKED: &str = "cert=revoked.pem key=revoked.key";

const TRUST: &str = "ca=ca/root.pem";
const CLIENT: &str = "cert=client.pem key=client.key";

/// What the two sides must say.
#[derive(Clone, Copy)]
enum Expected {
    Protocol(&'static str),
    /// The client's cause, and the server's.
    Errors(&'static str, &'static str),
}

#[derive(Clone)]
struct Case {
    server: &'static str,
    name: &'static str,
    client: String,
    is_cut: bool,
    expected: Expected,
}

/// The cases in their order, in which the first use of a cache fills it.
fn cases(cache: &str) -> Vec<Case> {
    use Expected::{Errors, Protocol};
    let case = |server, client, expected| Case {
        server,
        name: "localhost",
        client,
        is_cut: false,
        expected,
    };
    let mut cases = Vec::new();
    for (server, more, protocol) in [
        (KEM, String::new(), "kemtls"),
        (KEM, format!("cache={cache}/one-way"), "kemtls-pdk"),
        (MUTUAL, CLIENT.into(), "kemtls"),
        (MUTUAL, format!("{CLIENT} cache={cache}/mutual"), "kemtls-pdk"),
        (SIGNING, String::new(), "tls13"),
    ] {
        let good = case(server, format!("{TRUST} {more}"), Protocol(protocol));
        if protocol == "kemtls-pdk" {
            cases.push(Case { expected: Protocol("kemtls"), ..good.clone() });
        }
        cases.extend([
            good.clone(),
            Case { name: "wrong.test", expected: Errors("wrong_name", "alert"), ..good.clone() },
            case(server, format!("ca=other/root.pem {more}"), Errors("untrusted", "alert")),
            Case { is_cut: true, expected: Errors("truncated", "truncated"), ..good },
        ]);
    }
    let trusting = |more: &str| format!("{TRUST} {more}");
    cases.extend([
        case(KEM, "server_key=server.pem".into(), Protocol("kemtls-pdk")),
        case(KEM, "server_key=client.pem".into(), Errors("not_pinned", "alert")),
        case(KEM, trusting("require=pq-kex,pq-auth,kemtls crl=ca.crl"), Protocol("kemtls")),
        case(SIGNING, trusting("require=kemtls"), Errors("requirement", "incompatible")),
        case(MUTUAL, trusting(""), Errors("alert", "certificate_required")),
        case(MUTUAL, trusting("cert=stranger.pem key=stranger.key"), Errors("alert", "untrusted")),
        case(MUTUAL, trusting(REVOKED), Errors("alert", "revoked")),
        Case {
            name: "revoked.test",
            ..case(REVOKED, trusting("crl=ca.crl"), Errors("revoked", "alert"))
        },
    ]);
    cases
}

/// The first of `peers` is Rust's, whose fields are those of `--report`.
pub(super) fn run(peers: &[Program], files: &Files) -> Result<()> {
    let fields = greet(&peers[0], files, KEM)?;
    for server in peers {
        let start = |options| Ok((options, Server::start(server, files, options)?));
        let servers: Result<Vec<_>> =
            [KEM, SIGNING, MUTUAL, REVOKED].into_iter().map(start).collect();
        let servers = servers?;
        for client in peers {
            let pair = format!("{} to {}", client.language, server.language);
            let cases = cases(&pair.replace(' ', "-"));
            for case in &cases {
                let (_, server) =
                    servers.iter().find(|(options, _)| *options == case.server).unwrap();
                let outcome =
                    server.meet(client, files, case).and_then(|it| judge(case, it, &fields));
                let Case { server, name, client, is_cut, .. } = case;
                outcome
                    .with_context(|| format!("{pair}: {name} {client}; {server}; cut: {is_cut}"))?;
            }
            println!("{pair:<18}{} cases", cases.len());
        }
    }
    Ok(())
}

/// Has a language's client talk to its server with these options, and gives the client's report.
pub(super) fn greet(peer: &Program, files: &Files, server: &'static str) -> Result<Value> {
    let case = Case { server, ..cases("").remove(0) };
    let reports = Server::start(peer, files, server)?.meet(peer, files, &case)?;
    judge(&case, reports.clone(), &reports[0]).map(|()| reports[0].clone())
}

struct Server {
    process: Process,
    port: u16,
}

impl Server {
    fn start(peer: &Program, files: &Files, options: &str) -> Result<Self> {
        let process =
            Process::start(&mut peer.command(files, &format!("server alpn=b,c {options}")), "")?;
        Ok(Self { port: process.line()?.parse()?, process })
    }

    /// The client's line of JSON, and the server's.
    fn meet(&self, client: &Program, files: &Files, case: &Case) -> Result<[Value; 2]> {
        let port = if case.is_cut { relay::cutting(self.port)? } else { self.port };
        let arguments = format!("client {port} {} alpn=a,b {}", case.name, case.client);
        // This fills more than two records.
        let message = String::from_iter((0..8000).map(|number| format!("{number:04} "))) + ".";
        let input = format!("{message}\n");
        let (code, mut lines) =
            Process::start(&mut client.command(files, &arguments), &input)?.finish()?;
        ensure!(code == Some(0), "the client ended with {code:?}");
        let report: Value = lines.pop().context("the client said nothing")?.parse()?;
        ensure!(report.get("error").is_some() || lines == [message], "the echo is wrong");
        Ok([report, self.process.line().context("in the server")?.parse()?])
    }
}

fn judge(case: &Case, [client, server]: [Value; 2], fields: &Value) -> Result<()> {
    let is_right = match case.expected {
        Expected::Errors(ours, theirs) => client["error"] == ours && server["error"] == theirs,
        Expected::Protocol(protocol) => {
            let wanted = json!({
                "protocol": protocol,
                "group": "X25519MLKEM768",
                "server_auth": if case.server == SIGNING { "ML-DSA-65" } else { "MLKEM768-X25519" },
                "client_auth": (case.server == MUTUAL).then_some("MLKEM768-X25519"),
                "pq_authentication": true,
                "alpn": "b",
            });
            let holds = |side: &Value| {
                fields.as_object().unwrap().keys().all(|name| side.get(name).is_some())
                    && wanted.as_object().unwrap().iter().all(|(name, value)| side[name] == *value)
            };
            holds(&client)
                && holds(&server)
                && client["handshake_bytes_sent"] == server["handshake_bytes_received"]
        }
    };
    ensure!(is_right, "the client says {client}, and the server {server}");
    Ok(())
}
