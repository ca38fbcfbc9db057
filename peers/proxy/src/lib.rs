//! A folder and the servers that run in it, for the proxy's trials and its benchmark.

mod daemon;

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

pub use daemon::Daemon;

/// Ends a wait that hangs. Nothing that passes comes near it.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Stage {
    kemtls: PathBuf,
    folder: tempfile::TempDir,
}

impl Stage {
    /// With a default CA in `ca` and an ECDSA one in `old`, and their certificates for this host
    /// in kem.pem and ecdsa.pem.
    pub fn new(kemtls: PathBuf) -> Result<Self> {
        let stage = Self { kemtls: std::path::absolute(kemtls)?, folder: tempfile::tempdir()? };
        stage.kemtls("ca init ca")?;
        stage.kemtls("ca issue ca --name localhost 127.0.0.1 --out kem")?;
        stage.kemtls("ca init old --alg ECDSA-P256")?;
        stage.kemtls("ca issue old --alg ECDSA-P256 --name localhost 127.0.0.1 --out ecdsa")?;
        Ok(stage)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path(name), content)?)
    }

    /// A program and its arguments, to run in the folder. `kemtls` is the one on trial.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = match words.next() {
            Some("kemtls") => Command::new(&self.kemtls),
            program => Command::new(program.unwrap_or_default()),
        };
        // Debian keeps servers where only root looks.
        let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin";
        command.args(words).current_dir(&self.folder).env("PATH", path).env_remove("SSLKEYLOGFILE");
        command.stdin(Stdio::null());
        command
    }

    pub fn kemtls(&self, line: &str) -> Result<String> {
        self.output(&mut self.command(&format!("kemtls {line}")))
    }

    /// Runs a command that must succeed in time, and gives its standard output.
    pub fn output(&self, command: &mut Command) -> Result<String> {
        let stdout = tempfile::NamedTempFile::new_in(&self.folder)?;
        let mut process = self.start(command.stdout(stdout.reopen()?))?;
        let status = process.finish()?;
        let output = fs::read_to_string(&stdout)?;
        ensure!(status.success(), "{command:?} failed ({status}): {output}{}", process.log()?);
        Ok(output)
    }

    pub fn start(&self, command: &mut Command) -> Result<Daemon> {
        Daemon::start(command, tempfile::NamedTempFile::new_in(&self.folder)?)
    }

    /// `kemtls serve` or `kemtls tunnel` on a free port.
    pub fn proxy(&self, line: &str) -> Result<(Daemon, u16)> {
        let mut daemon =
            self.start(&mut self.command(&format!("kemtls {line} --listen 127.0.0.1:0")))?;
        let port = daemon.port_after("listening on 127.0.0.1:")?;
        Ok((daemon, port))
    }

    /// A server that `command` starts with the file `config`, which has it listen at `PORT`.
    pub fn configured(&self, command: &mut Command, config: &str) -> Result<(Daemon, u16)> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let file = self.path(&format!("{port}.conf"));
        fs::write(&file, config.replace("PORT", &port.to_string()))?;
        let mut daemon = self.start(command.arg(file))?;
        daemon.until(|_| TcpStream::connect(("127.0.0.1", port)).ok())?;
        Ok((daemon, port))
    }
}

/// A backend that gives each connection a thread, for as long as this process lives.
pub fn backend(serve: fn(TcpStream) -> std::io::Result<()>) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            // Its client sees a failure too, and judges it.
            thread::spawn(move || prepare(socket).and_then(serve));
        }
    });
    Ok(port)
}

pub fn dial(port: u16) -> std::io::Result<TcpStream> {
    prepare(TcpStream::connect(("127.0.0.1", port))?)
}

/// The socket holds nothing back, and waits for nothing for ever.
pub fn prepare(socket: TcpStream) -> std::io::Result<TcpStream> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

/// Repeats `attempt` until it finds something.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt().with_context(|| format!("waiting for {what}"))? {
            return Ok(found);
        }
        ensure!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
