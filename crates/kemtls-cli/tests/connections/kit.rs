//! A folder with a CA, the processes that run in it, and servers that a test scripts.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use kemtls::{Identity, ServerConfig};
use serde_json::Value;

/// Ends a test that hangs. Nothing that passes comes near it.
pub(crate) const HANG: Duration = Duration::from_secs(60);
pub(crate) const KEM: &str = "MLKEM768-X25519";

pub(crate) struct Desk(tempfile::TempDir);

impl Desk {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a default CA in `ca`, and its default certificate in kem.pem and kem.key.
    pub(crate) fn new() -> Self {
        let desk = Self::empty();
        desk.run("ca init ca", b"").succeeded();
        desk.issue("kem", "ca");
        desk
    }

    /// `options` start with the CA's folder.
    pub(crate) fn issue(&self, out: &str, options: &str) {
        let line = format!("ca issue {options} --name localhost 127.0.0.1 ::1 --out {out}");
        self.run(&line, b"").succeeded();
    }

    /// An ECDSA CA in `old`, and its ECDSA certificate in ecdsa.pem and ecdsa.key.
    pub(crate) fn issue_classical(&self) {
        self.run("ca init old --alg ECDSA-P256", b"").succeeded();
        self.issue("ecdsa", "old --alg ECDSA-P256");
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kemtls"));
        command.args(line.split_whitespace()).current_dir(&self.0).env_remove("SSLKEYLOGFILE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, line: &str, input: &[u8]) -> Outcome {
        Process::start(&mut self.command(line)).feed(input)
    }

    /// A `serve --echo` on a free port. Each word of `certificates` is a --cert with its --key.
    pub(crate) fn serve(&self, certificates: &str, options: &str) -> Server {
        Server::start(&mut self.serve_command("127.0.0.1:0", certificates, options))
    }

    pub(crate) fn serve_command(&self, listen: &str, certificates: &str, options: &str) -> Command {
        let files: String = certificates.split(' ').map(files).collect();
        self.command(&format!("serve --echo --listen {listen} {files} {options}"))
    }

    pub(crate) fn connect_command(&self, port: u16, options: &str) -> Command {
        self.command(&format!("connect 127.0.0.1:{port} {options}"))
    }

    /// Sends a line.
    pub(crate) fn connect(&self, server: &Server, options: &str) -> Outcome {
        Process::start(&mut self.connect_command(server.port, options)).feed(b"ping\n")
    }

    /// The report of a connection whose line came back.
    #[track_caller]
    pub(crate) fn echo(&self, server: &Server, options: &str) -> Value {
        let outcome = self.connect(server, &format!("{options} --report report.json"));
        assert_eq!(outcome.succeeded(), b"ping\n");
        serde_json::from_str(&self.read("report.json")).unwrap()
    }

    pub(crate) fn identity(&self, name: &str) -> Identity {
        let [chain, key] = ["pem", "key"].map(|ending| self.path(&format!("{name}.{ending}")));
        Identity::load(chain, key).unwrap()
    }

    /// Gives the first connection to a free port to `script`.
    pub(crate) fn scripted_server<T: Send + 'static>(
        &self,
        certificate: &str,
        script: impl FnOnce(&ServerConfig, TcpStream) -> T + Send + 'static,
    ) -> (u16, JoinHandle<T>) {
        let config = ServerConfig::builder().identity(self.identity(certificate));
        let config = config.handshake_timeout(HANG).build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let thread = thread::spawn(move || {
            let socket = listener.accept().unwrap().0;
            socket.set_read_timeout(Some(HANG)).unwrap();
            script(&config, socket)
        });
        (port, thread)
    }
}

pub(crate) fn files(name: &str) -> String {
    format!(" --cert {name}.pem --key {name}.key ")
}

/// Holds a port on which nothing listens, and which no other test can take.
///
/// A listener that was closed would not do: a child that another test is just starting has a copy.
pub(crate) fn closed_port() -> (u16, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap().port(), socket)
}

/// For a test that waits for a handshake's time limit, but needs the steps before it to be done by
/// then. `attempt` gives `None` if they were not, and then gets a longer limit, in seconds.
pub(crate) fn with_time_enough<T>(attempt: impl FnMut(u64) -> Option<T>) -> T {
    [2, 8, 32].into_iter().find_map(attempt).expect("no limit was long enough")
}

/// The port with which a line of either log format ends.
pub(crate) fn port_in(line: &str) -> u16 {
    line.rsplit(':').next().unwrap().trim_end_matches(['"', '}']).parse().unwrap()
}

/// A child that ends with its test.
pub(crate) struct Process {
    pub(crate) child: Child,
    stderr: mpsc::Receiver<String>,
    seen: Vec<String>,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (lines, (sender, stderr)) =
            (BufReader::new(child.stderr.take().unwrap()).lines(), mpsc::channel());
        thread::spawn(move || {
            lines.map(Result::unwrap).try_for_each(|line| sender.send(line).ok())
        });
        Self { child, stderr, seen: Vec::new() }
    }

    /// One whose stderr the test has taken.
    pub(crate) fn unheard(child: Child) -> Self {
        Self { child, stderr: mpsc::channel().1, seen: Vec::new() }
    }

    pub(crate) fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    /// Waits for a line on stderr with these words that no earlier call has given.
    #[track_caller]
    pub(crate) fn says(&mut self, words: &str) -> String {
        loop {
            if let Some(at) = self.seen.iter().position(|line| line.contains(words)) {
                return self.seen.remove(at);
            }
            let Ok(line) = self.stderr.recv_timeout(HANG) else {
                panic!("no line has {words:?}: {:#?}", self.seen);
            };
            self.seen.push(line);
        }
    }

    pub(crate) fn feed(mut self, input: &[u8]) -> Outcome {
        let (mut stdin, input) = (self.child.stdin.take().unwrap(), input.to_vec());
        // A command that fails need not read its input.
        thread::spawn(move || drop(stdin.write_all(&input)));
        self.finish()
    }

    /// Waits for the end without closing stdin.
    pub(crate) fn finish(&mut self) -> Outcome {
        let stdout = self.child.stdout.take().map(|mut pipe| {
            thread::spawn(move || {
                let mut bytes = Vec::new();
                pipe.read_to_end(&mut bytes).map(|_| bytes).unwrap()
            })
        });
        let start = Instant::now();
        let status = loop {
            match self.child.try_wait().unwrap() {
                Some(status) => break status,
                None => assert!(start.elapsed() < HANG, "the command hangs"),
            }
            thread::sleep(Duration::from_millis(2));
        };
        Outcome {
            status: status.code(),
            stdout: stdout.map(|thread| thread.join().unwrap()).unwrap_or_default(),
            stderr: self.seen.drain(..).chain(&self.stderr).map(|line| line + "\n").collect(),
        }
    }

    pub(crate) fn kill(&mut self) -> Outcome {
        self.child.kill().unwrap();
        self.finish()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) port: u16,
}

impl Server {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command);
        let port = port_in(&process.says("listening on "));
        Self { process, port }
    }

    #[track_caller]
    pub(crate) fn logs(&mut self, words: &str) -> String {
        self.process.says(words)
    }

    pub(crate) fn dial(&self) -> TcpStream {
        self.try_dial().unwrap()
    }

    pub(crate) fn try_dial(&self) -> io::Result<TcpStream> {
        let socket = TcpStream::connect(("127.0.0.1", self.port))?;
        socket.set_read_timeout(Some(HANG)).map(|()| socket)
    }
}

pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn succeeded(&self) -> &[u8] {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        &self.stdout
    }

    /// With nothing on stdout.
    #[track_caller]
    pub(crate) fn failed(&self, status: i32, words: &str) {
        assert_eq!((self.status, &self.stdout[..]), (Some(status), &b""[..]), "{}", self.stderr);
        let error = self.stderr.split_once("error: ").map_or("", |(_, error)| error);
        assert!(error.contains(words), "{}", self.stderr);
    }
}

/// The report has these fields, among others.
#[track_caller]
pub(crate) fn has(report: &Value, fields: Value) {
    for (field, value) in fields.as_object().unwrap() {
        assert_eq!(&report[field], value, "{field} in {report:#}");
    }
}
