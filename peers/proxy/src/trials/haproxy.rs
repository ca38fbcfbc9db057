//! HAProxy behind a server, and in front of two.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use anyhow::{Result, ensure};
use kemtls_proxy_trials::{Daemon, PATIENCE, Stage, backend, eventually};
use serde_json::Value;

use super::{ask, echo};

const CLIENTS: usize = 4;
/// The most connections that each of them makes.
const LOAD: usize = 2000;

/// HAProxy reads our PROXY headers.
pub fn header(stage: &Stage) -> Result<String> {
    let rules = "mode http\n bind 127.0.0.1:PORT accept-proxy\n http-request return status 200 \
                 content-type text/plain lf-string \"%[src] %[dst_port] %[fc_pp_authority].\"";
    let (_haproxy, behind) = start(stage, rules)?;
    for (version, name) in [("v1", ""), ("v2", "localhost")] {
        let (_server, port) = stage.proxy(&format!(
            "serve --cert ecdsa.pem --key ecdsa.key --forward 127.0.0.1:{behind} \
             --proxy-protocol {version}"
        ))?;
        let seen = stage.output(&mut stage.command(&format!(
            "curl --disable --silent --show-error --noproxy * --ipv4 --interface 127.0.0.7 \
             --cacert old/root.pem https://localhost:{port}/"
        )))?;
        ensure!(
            seen.replace("-.", ".") == format!("127.0.0.7 {port} {name}."),
            "{version}: {seen:?}"
        );
    }
    Ok("HAProxy reads versions 1 and 2".into())
}

/// Two servers that share only files take each other's clients, and outlive each other.
pub fn replicas(stage: &Stage) -> Result<String> {
    stage.kemtls("ca issue ca --alg ML-DSA-65 --name signed.test --out signed")?;
    stage.kemtls("tickets rotate tickets")?;
    let serve = format!(
        "serve --cert kem.pem --key kem.key --cert signed.pem --key signed.key \
         --ticket-keys tickets --accept-proxy-protocol 127.0.0.1 --metrics 127.0.0.1:0 \
         --forward 127.0.0.1:{} --log-format json",
        backend(echo)?
    );
    let mut rules = "mode tcp\n bind 127.0.0.1:PORT\n balance roundrobin\n retries 3\n \
                     option redispatch 1\n option httpchk GET /health\n"
        .to_owned();
    let mut replicas = Vec::new();
    for version in ["send-proxy", "send-proxy-v2"] {
        let (mut replica, port) = stage.proxy(&serve)?;
        let health = replica.port_after("metrics and health on 127.0.0.1:")?;
        rules += &format!(" server {version} 127.0.0.1:{port} {version} check port {health}\n");
        replicas.push(replica);
    }
    let (_haproxy, port) = start(stage, &rules)?;
    let tunnel =
        |name| stage.proxy(&format!("tunnel --to 127.0.0.1:{port} --ca ca/root.pem --name {name}"));
    let ((_kem, kem), (_signed, signed)) = (tunnel("localhost")?, tunnel("signed.test")?);

    // Only each tunnel's first handshake is a full one, whichever replica gets the others.
    let mut rounds = 0;
    let mut round = |replicas: &mut [Daemon]| {
        for port in [kem, kem, kem, kem, signed, signed, signed, signed] {
            ensure!(ask(port, b"ping")? == b"ping", "the answer differs");
        }
        rounds += 1;
        let mut full = 0;
        for replica in replicas {
            let count =
                |lines: &[Value], holds: fn(&&Value) -> bool| lines.iter().filter(holds).count();
            let lines = replica
                .connections(|lines| count(lines, |line| line["outcome"] == "ok") == 4 * rounds)?;
            let pdk = count(&lines, |line| line["protocol"] == "kemtls-pdk");
            let resumed = count(&lines, |line| line["resumed"] == true);
            ensure!(pdk > 0 && resumed > 0, "a replica had {pdk} of PDK and {resumed} resumed");
            full += 4 * rounds - pdk - resumed;
        }
        ensure!(full == 2, "{full} full handshakes");
        Ok(())
    };
    round(&mut replicas)?;
    stage.kemtls("tickets rotate tickets --delay 1s")?;
    for replica in &mut replicas {
        replica.until(|log| log.contains("reloaded").then_some(()))?;
    }
    thread::sleep(std::time::Duration::from_secs(2));
    round(&mut replicas)?;

    let (whole, cut) = kill_under_load([kem, signed], replicas.pop())?;
    Ok(format!("PDK and resumption across two; one killed: {whole} whole, {cut} reported as cut"))
}

/// Gives how many connections were whole, and how many failed.
fn kill_under_load(ports: [u16; 2], victim: Option<Daemon>) -> Result<(usize, usize)> {
    let (whole, cut, goal) =
        (AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let question: Vec<u8> = (0..50_000_u32).map(|n| n as u8).collect();
    let client = || {
        for &port in
            ports.iter().cycle().take(LOAD).take_while(|_| whole.load(Relaxed) < goal.load(Relaxed))
        {
            match ask(port, &question) {
                Ok(answer) if answer == question => whole.fetch_add(1, Relaxed),
                Ok(answer) => anyhow::bail!("{} bytes passed for the whole answer", answer.len()),
                Err(_) => cut.fetch_add(1, Relaxed),
            };
        }
        Ok(())
    };
    thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        let started = eventually("the load", || Ok((whole.load(Relaxed) >= 100).then_some(())));
        drop(victim);
        goal.store(whole.load(Relaxed) + 200, Relaxed);
        clients.into_iter().try_for_each(|client| client.join().unwrap()).and(started)
    })?;
    let (whole, cut) = (whole.into_inner(), cut.into_inner());
    // A client can lose the connection that it had, and one made while the process was dying.
    ensure!(whole >= goal.into_inner() && cut <= 2 * CLIENTS, "{whole} whole, and {cut} cut");
    Ok((whole, cut))
}

fn start(stage: &Stage, rules: &str) -> Result<(Daemon, u16)> {
    let limit = PATIENCE.as_secs();
    let timeouts =
        ["connect", "client", "server", "check"].map(|kind| format!(" timeout {kind} {limit}s\n"));
    let config = format!("global\n maxconn 100\nlisten trial\n{} {rules}\n", timeouts.concat());
    stage.configured(&mut stage.command("haproxy -db -f"), &config)
}
