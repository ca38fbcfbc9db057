//! A folder in which the command runs under caps on memory and time, and is measured.

use std::{
    fs::{self, File},
    io,
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use kemtls::{ClientConfig, TrustStore, blocking::Stream};

pub(super) const MIB: usize = 1 << 20;

/// The kernel's limit on a process's writable memory, whether or not that is ever touched.
const MEMORY_CAP: usize = 256 * MIB;
const CPU_CAP: Duration = Duration::from_secs(120);

/// After this long a command counts as hung. No trial that passes comes near it.
pub(super) const HANG: Duration = Duration::from_secs(300);

/// The most CPU time that a refusal may take.
const QUICK: Duration = Duration::from_secs(3);

/// The unit of the CPU times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) cpu: Duration,
    /// The peak of resident memory, in bytes.
    pub(super) memory: usize,
}

struct Outcome {
    status: Option<i32>,
    stderr: String,
    cost: Cost,
}

pub(super) struct Desk {
    program: PathBuf,
    folder: tempfile::TempDir,
}

impl Desk {
    /// Makes a CA in `ca`, and a certificate for 127.0.0.1 in server.pem and server.key.
    pub(super) fn new(program: PathBuf) -> Result<Self> {
        let desk = Self { program, folder: tempfile::tempdir()? };
        desk.ok("ca init ca --alg Ed25519")?;
        desk.ok("ca issue ca --name 127.0.0.1 --usage both --out server")?;
        Ok(desk)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path(name), content)?)
    }

    pub(super) fn client(&self) -> Result<kemtls::Builder<ClientConfig>> {
        let roots = TrustStore::load(self.path("ca/root.pem"))?;
        Ok(ClientConfig::builder().trust(roots).resumption(false).handshake_timeout(HANG))
    }

    /// Words such as `NAME=value` at the line's start set the environment. If the line names
    /// /dev/stdin, that is a pipe with no end.
    fn run(&self, line: &str) -> Result<Outcome> {
        // A child's peak counts its parent's at the fork, so a small parent has to report it.
        let hang = HANG.as_secs().to_string();
        let wrappers = ["time", "-q", "-f%M", "-opeak", "timeout", "-sKILL", &hang];
        let mut command = self.capped(&wrappers, line);
        command.stdin(if line.contains("/dev/stdin") { Stdio::piped() } else { Stdio::null() });
        let before = cpu_time("self", 13)?;
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        if let Some(mut pipe) = child.stdin.take() {
            thread::spawn(move || io::copy(&mut io::repeat(b'A'), &mut pipe));
        }
        let output = child.wait_with_output()?;
        let cpu = cpu_time("self", 13)? - before;
        let cost = Cost { cpu, memory: self.read("peak")?.trim().parse::<usize>()? << 10 };
        let stderr = String::from_utf8_lossy(&output.stderr).into();
        Ok(Outcome { status: output.status.code(), stderr, cost })
    }

    pub(super) fn ok(&self, line: &str) -> Result<Cost> {
        let Outcome { status, stderr, cost } = self.run(line)?;
        ensure!(status == Some(0), "`{line}` ended with {status:?}: {stderr}");
        Ok(cost)
    }

    /// Requires a quick failure that says all of `words`.
    pub(super) fn refuses(&self, line: &str, words: &[&str]) -> Result<Cost> {
        let Outcome { status, stderr, cost } = self.run(line)?;
        let is_clear = status == Some(1) && words.iter().all(|words| stderr.contains(words));
        ensure!(is_clear, "`{line}` should say {words:?}, and ended with {status:?}: {stderr}");
        ensure!(cost.cpu < QUICK, "`{line}` worked for {:?} before it refused", cost.cpu);
        Ok(cost)
    }

    pub(super) fn echo(&self, options: &str) -> Result<Server> {
        self.serve(&format!("serve --threads 2 --no-watch --echo {options}"))
    }

    pub(super) fn serve(&self, line: &str) -> Result<Server> {
        let log = tempfile::NamedTempFile::new_in(&self.folder)?;
        let mut command = self.capped(&[], &format!("{line} --listen 127.0.0.1:0"));
        let child = command.stdin(Stdio::null()).stderr(File::create(&log)?).spawn()?;
        let mut server = Server { child, log, address: String::new() };
        let line = server.logs("listening on ", 1)?;
        let port = line.split("127.0.0.1:").nth(1).context("the server names no port")?;
        let port: String = port.chars().take_while(char::is_ascii_digit).collect();
        server.address = format!("127.0.0.1:{port}");
        Ok(server)
    }

    fn capped(&self, wrappers: &[&str], line: &str) -> Command {
        let mut words = line.split_whitespace().peekable();
        let mut command = Command::new("prlimit");
        while let Some(setting) = words.next_if(|word| word.contains('=')) {
            command.envs(setting.split_once('='));
        }
        // Each thread's stack counts as memory, so their number must not depend on the machine.
        command.current_dir(&self.folder).env("TOKIO_WORKER_THREADS", "2").stdout(Stdio::null());
        command.args([format!("--data={MEMORY_CAP}"), format!("--cpu={}", CPU_CAP.as_secs())]);
        command.args(wrappers).arg(&self.program).args(words);
        command
    }
}

/// A running `kemtls` server, which is killed when this is dropped.
pub(super) struct Server {
    child: Child,
    log: tempfile::NamedTempFile,
    pub(super) address: String,
}

impl Server {
    pub(super) fn dial(&self) -> Result<TcpStream> {
        let socket = TcpStream::connect(&self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(HANG))?;
        Ok(socket)
    }

    pub(super) fn connect(&self, client: &ClientConfig) -> Result<Stream> {
        Ok(Stream::client(client, &"127.0.0.1".parse()?, self.dial()?)?)
    }

    /// Waits until `count` whole lines hold `words`, and gives the last of them.
    pub(super) fn logs(&mut self, words: &str, count: usize) -> Result<String> {
        let start = Instant::now();
        loop {
            let (status, log) = (self.child.try_wait()?, fs::read_to_string(&self.log)?);
            let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            if let Some(line) = lines.filter(|line| line.contains(words)).nth(count - 1) {
                return Ok(line.trim_end().into());
            }
            if status.is_some() || start.elapsed() > HANG {
                bail!("the server ({status:?}) never said {words:?} {count} times:\n{log}");
            }
            thread::sleep(TICK);
        }
    }

    /// The server's CPU time and peak memory since it started.
    pub(super) fn cost(&self) -> Result<Cost> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        let memory = peak.context("the server has died")?.parse::<usize>()? << 10;
        Ok(Cost { cpu: cpu_time(&self.child.id().to_string(), 11)?, memory })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// User plus system time, from `/proc`. `field` is 11 for the process's own time, and 13 for that
/// of its children that have ended.
fn cpu_time(process: &str, field: usize) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(TICK * fields.skip(field).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

pub(super) fn show(what: &str, cost: Cost) {
    println!("  {what:<66} {:>5} ms {:>6.1} MiB", cost.cpu.as_millis(), mebibytes(cost.memory));
}

pub(super) fn mebibytes(bytes: usize) -> f64 {
    bytes as f64 / MIB as f64
}
