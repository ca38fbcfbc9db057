//! The proxies, each in front of the same backend.

use std::{env, fs, process::Command};

use anyhow::{Result, ensure};
use kemtls::{ClientConfig, Protocol, ServerName, TrustStore, blocking::Stream};
use kemtls_proxy_trials::{Daemon, Stage, dial};

use crate::rustls_proxy;

/// Ours sends no tickets to a client that wants none, so OpenSSL is spared them too.
const OPENSSL_CONF: &str = "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\n\
                            system_default = tls\n[tls]\nNumTickets = 0\n";

/// The TLS library under a proxy.
#[derive(Clone, Copy, PartialEq)]
pub enum Stack {
    Kemtls,
    OpenSsl,
    Rustls,
}

pub struct Contestant {
    pub name: String,
    pub stack: Stack,
    pub process: Daemon,
    port: u16,
    client: ClientConfig,
    /// The protocol, the group and the server's key that every handshake must have.
    expected: (Protocol, &'static str, &'static str),
}

/// Ours comes first, with its defaults and its log. The others log nothing.
pub fn start(stage: &Stage, backend: u16) -> Result<Vec<Contestant>> {
    let client = |roots: &str, group| {
        let client = ClientConfig::builder().trust(TrustStore::load(stage.path(roots))?);
        client.groups([group]).cipher_suites(["TLS_AES_128_GCM_SHA256"]).resumption(false).build()
    };
    let (process, port) = stage
        .proxy(&format!("serve --cert kem.pem --key kem.key --forward 127.0.0.1:{backend}"))?;
    let mut contestants = vec![Contestant {
        name: "kemtls".into(),
        stack: Stack::Kemtls,
        process,
        port,
        client: client("ca/trust.pem", "X25519MLKEM768")?,
        expected: (Protocol::Kemtls, "X25519MLKEM768", "MLKEM768-X25519"),
    }];

    let mut add_classical = |name, stack, (process, port)| {
        let (client, expected) =
            (client("old/root.pem", "X25519")?, (Protocol::Tls13, "X25519", "ECDSA-P256"));
        contestants.push(Contestant { name, stack, process, port, client, expected });
        anyhow::Ok(())
    };

    let [chain, key] = ["ecdsa.pem", "ecdsa.key"].map(|name| fs::read(stage.path(name)));
    stage.write("both.pem", [chain?, key?].concat())?;
    stage.write("openssl.cnf", OPENSSL_CONF)?;
    // Small buffers suit short connections, and large ones bulk data.
    let haproxies = [16, 64, 256].map(|kibibytes| {
        (format!("HAProxy, {kibibytes} KiB buffers"), "haproxy -db -f", haproxy(backend, kibibytes))
    });
    for (name, command, config) in
        haproxies.into_iter().chain([("stunnel".into(), "stunnel4", stunnel(backend))])
    {
        let mut command = stage.command(command);
        let command = command.env("OPENSSL_CONF", stage.path("openssl.cnf"));
        add_classical(name, Stack::OpenSsl, stage.configured(command, &config)?)?;
    }

    // One thread does the most for its CPU time. The last is tokio's default, a thread for each core.
    for (provider, kibibytes, threads) in [
        ("aws-lc-rs", 8, "one"),
        ("aws-lc-rs", 64, "one"),
        ("graviola", 8, "one"),
        ("graviola", 64, "one"),
        ("graviola", 8, "all"),
    ] {
        let mut command = Command::new(env::current_exe()?);
        let settings = format!("{provider} {kibibytes} {threads} {backend}");
        command.current_dir(stage.path(".")).env(rustls_proxy::SETTINGS, settings);
        let mut process = stage.start(&mut command)?;
        let port = process.port_after("listening on 127.0.0.1:")?;
        let name = format!("rustls, {provider}, {kibibytes} KiB, threads: {threads}");
        add_classical(name, Stack::Rustls, (process, port))?;
    }
    Ok(contestants)
}

impl Contestant {
    /// A full handshake of the kind that is meant.
    pub fn connect(&self) -> Result<Stream> {
        let stream =
            Stream::client(&self.client, &ServerName::parse("localhost")?, dial(self.port)?)?;
        let agreed = stream.negotiated();
        let found =
            (agreed.protocol, agreed.group.info.name, agreed.server_auth.algorithm.info().name);
        ensure!(found == self.expected && !agreed.resumed && !agreed.hello_retry, "{agreed:?}");
        Ok(stream)
    }
}

/// One thread does the most for its CPU time.
fn haproxy(backend: u16, kibibytes: usize) -> String {
    format!(
        "global
            nbthread 1
            maxconn 1000
            tune.bufsize {}
            tune.ssl.cachesize 0
        listen bench
            mode tcp
            timeout connect 60s
            timeout client 60s
            timeout server 60s
            option tcp-smart-accept
            option tcp-smart-connect
            bind 127.0.0.1:PORT ssl crt both.pem ssl-min-ver TLSv1.3 curves X25519 no-tls-tickets
            server backend 127.0.0.1:{backend}\n",
        kibibytes * 1024
    )
}

fn stunnel(backend: u16) -> String {
    format!(
        "foreground = quiet
        syslog = no
        debug = 0
        pid =
        [bench]
        accept = 127.0.0.1:PORT
        connect = 127.0.0.1:{backend}
        cert = both.pem
        sslVersionMin = TLSv1.3
        curves = X25519
        sessionResume = no
        options = NO_TICKET
        socket = l:TCP_NODELAY=1
        socket = r:TCP_NODELAY=1\n"
    )
}
