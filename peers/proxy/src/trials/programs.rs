//! Programs that know nothing of KEMTLS.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
};

use anyhow::{Context, Result, ensure};
use kemtls_proxy_trials::{Stage, backend, dial};
use serde_json::Value;

use super::{Pair, examples};

const PAGE: &str = "<p>served through kemtls</p>";
const NOBODY: u32 = 65_534;

/// curl and Chromium fetch a page while a KEMTLS connection to the same port stays open.
pub fn web(stage: &Stage) -> Result<String> {
    let (mut server, port) = stage.proxy(&format!(
        "serve --cert kem.pem --key kem.key --cert ecdsa.pem --key ecdsa.key --alpn http/1.1 \
         --forward 127.0.0.1:{} --log-format json",
        backend(page)?
    ))?;
    let (_tunnel, tunnel_port) =
        stage.proxy(&format!("tunnel --to 127.0.0.1:{port} --ca ca/root.pem --require kemtls"))?;
    let mut kemtls = dial(tunnel_port)?;
    kemtls.write_all(b"GET / HTTP/1.1\r\n")?;

    let url = format!("https://localhost:{port}/");
    let curl =
        format!("curl --disable --silent --show-error --noproxy * --cacert old/root.pem {url}");
    ensure!(stage.output(&mut stage.command(&curl))? == PAGE, "curl got another page");
    let by_curl = server.connections(|lines| lines.len() == 1)?.remove(0);
    ensure!(by_curl["protocol"] == "tls13" && by_curl["outcome"] == "ok", "{by_curl}");

    let document = chromium(stage, &url)?;
    ensure!(document.contains(PAGE), "Chromium shows {document}");
    let is_chromium = |line: &Value| {
        line["bytes_out"].as_u64() > Some(0)
            && line["group"] == "X25519MLKEM768"
            && line["pq_key_exchange"] == true
            && line["pq_authentication"] == false
    };
    server.connections(|lines| lines[1..].iter().any(is_chromium))?;

    let mut response = String::new();
    kemtls.write_all(b"\r\n").and_then(|()| kemtls.read_to_string(&mut response))?;
    ensure!(response.ends_with(PAGE), "the KEMTLS client got {response:?}");
    drop(kemtls);
    server.connections(|lines| lines.iter().any(|line| line["protocol"] == "kemtls"))?;
    Ok(format!("curl with {}, Chromium with X25519MLKEM768, and KEMTLS", by_curl["group"]))
}

/// psql reaches PostgreSQL's Unix socket through a tunnel and a server.
pub fn postgres(stage: &Stage) -> Result<String> {
    let versions = fs::read_dir("/usr/lib/postgresql")?.flatten().map(|entry| entry.path());
    let programs = versions.filter(|folder| folder.join("bin/initdb").exists()).max();
    let programs = programs.context("there is no PostgreSQL server")?.join("bin");
    let command = |line: &str| stage.command(&format!("{}/{line}", programs.display()));
    fs::create_dir(stage.path("pg"))?;
    let is_root = is_root(stage)?;
    if is_root {
        // PostgreSQL refuses to run as root.
        fs::set_permissions(stage.path(""), fs::Permissions::from_mode(0o711))?;
        chown(stage.path("pg"), Some(NOBODY), Some(NOBODY))?;
    }
    let unprivileged = |line: &str| {
        let mut command = command(line);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    stage.output(&mut unprivileged("initdb --no-sync --no-locale --auth=trust -U trial -D pg"))?;
    let mut start = unprivileged("postgres -D pg -p 5432 -c listen_addresses= -c fsync=off -k");
    let mut database = stage.start(start.arg(stage.path("pg")))?;
    database.ends_on = libc::SIGQUIT;
    database.until(|log| log.contains("ready to accept connections").then_some(()))?;

    let mut pair = Pair::new(stage, "unix:pg/.s.PGSQL.5432")?;
    let psql = format!("psql -X -At -h 127.0.0.1 -p {} -U trial -d postgres -c", pair.port);
    let query = |sql| stage.output(command(&psql).arg(sql));
    query("create table t as select generate_series(1, 100000) n")?;
    let rows = query("select n from t order by n")?;
    ensure!(rows.lines().map(str::parse).eq((1..=100_000).map(Ok)), "the rows differ");
    let lines = pair.server.connections(|lines| lines.len() == 2)?;
    for (line, protocol) in lines.iter().zip(["kemtls", "kemtls-pdk"]) {
        ensure!(line["protocol"] == protocol && line["outcome"] == "ok", "{line}");
    }
    examples::postgres(stage, "unix:pg/.s.PGSQL.5432")?;
    Ok("100,000 rows over mutual KEMTLS, then PDK; and tokio-postgres".into())
}

/// The document that Chromium shows. It validates the chain, under our root.
fn chromium(stage: &Stage, url: &str) -> Result<String> {
    fs::create_dir_all(stage.path(".pki/nssdb"))?;
    for action in ["-N --empty-password", "-A -n trial -t C,, -i old/root.pem"] {
        stage.output(&mut stage.command(&format!("certutil -d sql:.pki/nssdb {action}")))?;
    }
    let mut chromium = stage.command(&format!(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
         --disable-background-networking --disable-component-update --disable-sync \
         --user-data-dir=profile --dump-dom {url}"
    ));
    chromium.arg("--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND");
    // As root it does not start with its sandbox.
    chromium.args(is_root(stage)?.then_some("--no-sandbox"));
    stage.output(chromium.env("HOME", stage.path("")))
}

fn page(mut socket: TcpStream) -> io::Result<()> {
    for line in BufReader::new(socket.try_clone()?).lines() {
        if line?.is_empty() {
            let head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close";
            let response = format!("{head}\r\nContent-Length: {}\r\n\r\n{PAGE}", PAGE.len());
            return socket.write_all(response.as_bytes());
        }
    }
    Ok(())
}

fn is_root(stage: &Stage) -> Result<bool> {
    Ok(fs::metadata(stage.path("kem.pem"))?.uid() == 0)
}
