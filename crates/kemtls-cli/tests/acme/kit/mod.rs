//! A folder with a CA, a web server and a name server that a test scripts, and the processes.

pub(crate) mod dns;
pub(crate) mod proxy;
pub(crate) mod user;
pub(crate) mod web;

use std::{
    env,
    fs::{self, File},
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Output, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use kemtls::{Identity, TrustStore};
use serde_json::Value;

use self::{dns::Dns, user::Api, web::Web};

/// Ends a test that hangs. Nothing that passes comes near it.
pub(crate) const HANG: Duration = Duration::from_secs(120);

/// The usual policy: names under .test, validated on the web server alone.
pub(crate) const OPEN: &str = "--allow *.test --allow-network 127.0.0.1";

pub(crate) struct World {
    folder: tempfile::TempDir,
    /// The web server holds it on 127.0.0.1. So no other test has it, and all else uses it too, on
    /// other addresses.
    pub(crate) port: u16,
    pub(crate) web: Web,
    pub(crate) dns: Dns,
    /// The URL of a PostgreSQL database, if the tests run on one.
    pub(crate) postgres: Option<String>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::with_ca("--alg ECDSA-P256")
    }

    pub(crate) fn with_ca(options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("www")).unwrap();
        // The port is ours only for TCP: any program's UDP socket may have it at this moment.
        let bind = |_| {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let port = listener.local_addr().unwrap().port();
            let dns = Dns::start(([127, 0, 0, 53], port).into(), folder.path().join("txt"));
            Some((listener, port, dns.ok()?))
        };
        let (listener, port, dns) = (0..100).find_map(bind).unwrap();
        let postgres = env::var("KEMTLS_TEST_POSTGRES").ok().map(|server| {
            psql(&format!("{server}/postgres"), &format!("CREATE DATABASE test{port}"));
            format!("{server}/test{port}")
        });
        let web = Web::start(listener, folder.path().join("www"));
        let world = Self { folder, port, web, dns, postgres };
        world.ok(&format!("ca init ca {options}"));
        world
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes a shell script that can be run.
    pub(crate) fn script(&self, name: &str, commands: &str) {
        // A file that this process wrote may still be open in another test's child, and not run.
        fs::write(self.path("script.txt"), format!("#!/bin/sh\n{commands}\n")).unwrap();
        succeeded(self.program("install", "-m755 script.txt").arg(name).output().unwrap());
    }

    pub(crate) fn identity(&self, prefix: &str) -> Identity {
        Identity::load(self.path(&format!("{prefix}.pem")), self.path(&format!("{prefix}.key")))
            .unwrap()
    }

    pub(crate) fn address(&self, last: u8) -> SocketAddr {
        ([127, 0, 0, last], self.port).into()
    }

    pub(crate) fn program(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_kemtls"), line)
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        succeeded(self.command(line).output().unwrap())
    }

    #[track_caller]
    pub(crate) fn fails(&self, line: &str, status: i32, saying: &str) {
        let output = self.command(line).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && stderr.contains(saying),
            "{}: {stderr}",
            output.status
        );
    }

    /// A CA's folder, and the database.
    pub(crate) fn storage(&self, folder: &str) -> String {
        let url = self.postgres.as_deref().unwrap_or("sqlite:ca/acme.sqlite");
        if folder == "ca" && self.postgres.is_none() {
            folder.into()
        } else {
            format!("{folder} --database {url}")
        }
    }

    pub(crate) fn sql(&self, statement: &str) {
        match &self.postgres {
            Some(url) => psql(url, statement),
            None => {
                let database = rusqlite::Connection::open(self.path("ca/acme.sqlite")).unwrap();
                database.busy_timeout(HANG).unwrap();
                database.execute_batch(statement).unwrap();
            }
        }
    }

    pub(crate) fn serve(&self, options: &str) -> Server {
        self.replica(&self.storage("ca"), 10, options)
    }

    pub(crate) fn serve_line(&self, storage: &str, last: u8, options: &str) -> String {
        let (address, port, resolver) = (self.address(last), self.port, self.address(53));
        format!(
            "acme serve {storage} --listen {address} --http-port {port} --tls-port {port} --resolver {resolver} {options}"
        )
    }

    pub(crate) fn replica(&self, storage: &str, last: u8, options: &str) -> Server {
        let process = self.start(&mut self.command(&self.serve_line(storage, last, options)));
        process.wait_for("listening on");
        Server { process, api: self.api(last) }
    }

    pub(crate) fn api(&self, last: u8) -> Api {
        Api::new(self.address(last), TrustStore::load(self.path("ca/root.pem")).unwrap())
    }

    pub(crate) fn start(&self, command: &mut Command) -> Process {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let log = self.path(&format!("{}.log", STARTED.fetch_add(1, Ordering::Relaxed)));
        let file = File::create(&log).unwrap();
        Process {
            child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            log,
        }
    }

    /// `acme order` from the first replica.
    pub(crate) fn order_line(&self, options: &str) -> String {
        format!(
            "acme order --directory https://{}/directory --ca ca/root.pem {options}",
            self.address(10)
        )
    }

    /// What `ca list` says of each certificate: its serial and its status.
    pub(crate) fn listed(&self, folder: &str) -> Vec<[String; 2]> {
        let list: Vec<Value> =
            serde_json::from_str(&self.ok(&format!("ca list {folder} --json"))).unwrap();
        list.iter()
            .map(|one| ["serial", "status"].map(|field| one[field].as_str().unwrap().into()))
            .collect()
    }

    pub(crate) fn serve_echo(&self, certificate: &str, key: &str) -> Process {
        let line =
            format!("serve --echo --listen {} --cert {certificate} --key {key}", self.address(20));
        let process = self.start(&mut self.command(&line));
        process.wait_for("listening on");
        process
    }

    /// The status and the body of a page that `--metrics` serves at this address.
    pub(crate) fn monitored(&self, last: u8, path: &str) -> (u16, String) {
        let (mut socket, mut answer) =
            (TcpStream::connect(self.address(last)).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut answer).unwrap();
        (answer.split(' ').nth(1).unwrap().parse().unwrap(), answer)
    }

    /// The report of a handshake with `serve_echo`, which must be KEMTLS.
    pub(crate) fn handshake(&self, name: &str) -> Value {
        let address = self.address(20);
        self.ok(&format!(
            "connect {address} --name {name} --ca ca/root.pem --require kemtls --report report.json"
        ));
        serde_json::from_str(&self.read("report.json")).unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some((server, name)) = self.postgres.as_ref().and_then(|url| url.rsplit_once('/')) {
            psql(&format!("{server}/postgres"), &format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}

/// Dropping it is a SIGKILL.
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub(crate) fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.child.id());
        succeeded(Command::new("sh").args(["-c", &line]).output().unwrap());
    }

    #[track_caller]
    pub(crate) fn exit(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) {
        eventually(|| {
            let log = self.log();
            assert!(!log.starts_with("error:"), "{log}");
            log.contains(text)
        });
    }
}

/// For a child whose output goes elsewhere.
impl From<Child> for Process {
    fn from(child: Child) -> Self {
        Self { child, log: PathBuf::new() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) api: Api,
}

#[track_caller]
pub(crate) fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < HANG, "it never happened");
        thread::sleep(Duration::from_millis(25));
    }
}

/// What `cargo xtask acme` provides.
pub(crate) fn provided(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run `cargo xtask acme`"))
}

fn psql(url: &str, statement: &str) {
    succeeded(
        Command::new(provided("KEMTLS_TEST_PSQL"))
            .args(["-X", url, "-c", statement])
            .output()
            .unwrap(),
    );
}
