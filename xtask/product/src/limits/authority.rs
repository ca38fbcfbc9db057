//! Measures how a CA's costs grow when it has issued, or revoked, ten times as many certificates.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use kemtls::ClientConfig;
use kemtls_ca::{Ca, Request};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{CertificateSummary, Chain, Reason};
use kemtls_util::file::Overwrite;

use super::{
    bodies,
    desk::{Desk, HANG, Server},
    growth::{
        Growth::{Flat, Linear},
        compare, of_command, of_request,
    },
};
use crate::tools;

/// A CA's folder, with an ACME database that has an order for each of its certificates.
struct Authority {
    name: String,
    /// The serial numbers of the certificates that are not revoked.
    serials: Vec<String>,
    serve: String,
}

pub(super) fn run(desk: &Desk) -> Result<()> {
    fs::create_dir(desk.path("www"))?;
    let (web, root) = (TcpListener::bind("127.0.0.1:0")?, desk.path("www"));
    let port = web.local_addr()?.port();
    thread::spawn(move || web.incoming().flatten().for_each(|socket| _ = send_file(socket, &root)));
    desk.ok("csr new --name a.test --alg Ed25519 --out signing")?;

    let signature = ALGORITHMS.signature("Ed25519")?;
    let ca = Ca::new(signature, signature)?;
    let request = Request::new(&["localhost"], ALGORITHMS.key_algorithm("X25519")?);
    let issue = |_| Ok(ca.issue(&request)?.chain().certificates().next().unwrap().to_vec());
    let leaves = (0..10_000).map(issue).collect::<Result<Vec<_>>>()?;
    let client = ClientConfig::builder().trust(ca.trust_store());
    let client = client.handshake_timeout(HANG).build()?;
    let new = |issued, revoked| Authority::new(desk, &ca, &leaves[..issued], revoked, port);
    let usual = new(1000, 30)?;
    let larger = [
        ("1,000, 10,000 issued", new(10_000, 30)?, Flat),
        ("30, 300 revoked", new(1000, 300)?, Linear),
    ];

    for &(what, ref larger, of_revoked) in &larger {
        let both = [&usual, larger];
        for (job, options, growth) in [
            ("ca list", "", Linear),
            ("ca crl", "--out made --force", Linear),
            ("ca issue", "--name a.test --out made --force", Flat),
            ("ca sign", "--csr signing.csr --out made --force", Flat),
        ] {
            compare(&format!("{job}: {what}"), [growth; 2], |size| {
                of_command(desk, || format!("{job} {} {options}", both[size].name))
            })?;
        }
        let servers = [both[0].start(desk)?, both[1].start(desk)?];
        compare(&format!("acme serve, one order: {what}"), [Flat, Linear], |size| {
            let line = both[size].order(&servers[size]);
            of_request(&servers[size], || desk.ok(&line).map(drop))
        })?;
        compare(&format!("acme serve, /crl: {what}"), [of_revoked, Linear], |size| {
            of_request(&servers[size], || bodies::get(&servers[size], &client, "/crl"))
        })?;
    }
    // Revoking comes last, since it changes the counts on which the other comparisons rest.
    let mut serials = usual.serials.iter().rev().cycle();
    for (what, larger, _) in &larger {
        compare(&format!("ca revoke: {what}"), [Flat; 2], |size| {
            let name = &[&usual, larger][size].name;
            of_command(desk, || format!("ca revoke {name} {}", serials.next().unwrap()))
        })?;
    }
    Ok(())
}

impl Authority {
    fn new(desk: &Desk, ca: &Ca, leaves: &[Vec<u8>], revoked: usize, port: u16) -> Result<Self> {
        let name = format!("ca-{}-{revoked}", leaves.len());
        let ca = ca.save(desk.path(&name), Overwrite::No)?;
        // The records are written here, because `Ca::record` would wait for the disk each time.
        fs::create_dir(desk.path(&format!("{name}/issued")))?;
        let mut serials = Vec::new();
        for leaf in leaves {
            let serial = CertificateSummary::from_der(leaf)?.serial;
            desk.write(&format!("{name}/issued/{serial}.pem"), Chain::from_der(&[leaf]).to_pem())?;
            serials.push(serial);
        }
        for leaf in &leaves[..revoked] {
            ca.revoke_alone(leaf, Reason::KeyCompromise, SystemTime::now())?;
        }
        let policy = format!("--allow localhost --allow-network 127.0.0.1 --http-port {port}");
        let serve = format!("acme serve {name} {policy} --validation-timeout 5m");
        let authority = Self { serials: serials.split_off(revoked), name, serve };

        // One real order is placed, and its rows are then copied for each certificate.
        let server = desk.serve(&authority.serve)?;
        desk.ok(&authority.order(&server))?;
        drop(server);
        let list = authority.serials.iter().map(|serial| format!("('{serial}')"));
        authority.sql(
            desk,
            &format!(
                "CREATE TEMP TABLE made (s); INSERT INTO made VALUES {};
                INSERT INTO acme_certificates SELECT s, account, 0, chain, 1 FROM made, acme_certificates;
                INSERT INTO acme_orders SELECT s, account, expires, '', '', s FROM made, acme_orders;
                INSERT INTO acme_authorizations SELECT s, s, 0, name, token, status, challenge, moment, error, thumbprint
                    FROM made, acme_authorizations;",
                list.collect::<Vec<_>>().join(",")
            ),
        )?;
        Ok(authority)
    }

    /// Starts the server, and waits for its first upkeep, which must not count as a request's cost.
    /// The upkeep ends by removing expired rows, such as the one that is planted here.
    fn start(&self, desk: &Desk) -> Result<Server> {
        self.sql(desk, "INSERT INTO acme_counters VALUES ('expired', 0, 0);")?;
        let (server, start) = (desk.serve(&self.serve)?, Instant::now());
        while !self.sql(desk, "SELECT 1 FROM acme_counters WHERE name = 'expired';")?.is_empty() {
            ensure!(start.elapsed() < HANG, "the server's first upkeep never ends");
            thread::sleep(Duration::from_millis(100));
        }
        Ok(server)
    }

    fn order(&self, server: &Server) -> String {
        let (address, name) = (&server.address, &self.name);
        format!(
            "acme order --directory https://{address}/directory --ca {name}/root.pem \
             --name localhost --webroot www --out ordered --force"
        )
    }

    fn sql(&self, desk: &Desk, statements: &str) -> Result<String> {
        desk.write("script", format!(".timeout {}\n{statements}", HANG.as_millis()))?;
        let mut sqlite = Command::new("sqlite3");
        sqlite.current_dir(desk.path("")).args(["-init", "/dev/null", "-batch", "-bail"]);
        tools::output(sqlite.arg(format!("{}/acme.sqlite", self.name)).arg(".read script"))
    }
}

fn send_file(mut socket: TcpStream, root: &Path) -> io::Result<()> {
    let lines = BufReader::new(&socket).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<String>();
    let path = head.split(' ').nth(1).unwrap_or_default().trim_start_matches('/');
    let body = fs::read_to_string(root.join(path))?;
    write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}
