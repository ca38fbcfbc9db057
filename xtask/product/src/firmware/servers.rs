//! What the firmware talks to: an unmodified `kemtls serve`, or a script. Both are on loopback.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
};

use anyhow::{Context, Result, bail};

use crate::tools;

pub(super) const NAME: &str = "server.test";

/// A child process that is killed when this is dropped.
pub(super) struct Process(pub(super) Child);

impl Process {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        Ok(Self(command.spawn().with_context(|| format!("cannot run {program}"))?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A folder with a CA, in which `kemtls` runs.
pub(super) struct Desk {
    kemtls: PathBuf,
    pub(super) folder: PathBuf,
}

impl Desk {
    pub(super) fn new(folder: &Path) -> Result<Self> {
        let kemtls = tools::program("bin", "kemtls")?;
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir(folder)?;
        let desk = Self { kemtls, folder: folder.into() };
        desk.run("ca init ca")?;
        Ok(desk)
    }

    /// Makes `name`.pem and `name`.key.
    pub(super) fn issue(&self, name: &str, algorithm: &str, usage: &str) -> Result<()> {
        self.run(&format!(
            "ca issue ca --name {NAME} --alg {algorithm} --usage {usage} --out {name}"
        ))
    }

    /// Writes the keys of a device that knows the key of `server`, and holds that of `client`.
    pub(super) fn device_keys(
        &self,
        server: &str,
        client: Option<&str>,
        options: &str,
    ) -> Result<PathBuf> {
        let own = client.map(|name| format!("--cert {name}.pem --key {name}.key"));
        let keys = format!("--server-key {server}.pem {} {options}", own.unwrap_or_default());
        self.run(&format!("device keys --name {NAME} {keys} --out keys.bin --force"))?;
        Ok(self.folder.join("keys.bin"))
    }

    /// Starts an echo server with each of `identities`, and returns it with its port.
    pub(super) fn serve(&self, identities: &[&str], options: &str) -> Result<(Process, u16)> {
        self.listen(identities, &format!("--echo {options}"))
    }

    /// The same for a server whose options say what it does with a connection.
    pub(super) fn listen(&self, identities: &[&str], options: &str) -> Result<(Process, u16)> {
        let files = identities.iter().map(|name| format!("--cert {name}.pem --key {name}.key "));
        let files = String::from_iter(files);
        // An emulator on a busy machine is slower than the device.
        let line = format!("serve --listen 127.0.0.1:0 --handshake-timeout 120 {files}{options}");
        let mut server = Process::start(self.command(&line).stderr(Stdio::piped()))?;
        let (mut log, mut said) = (BufReader::new(server.0.stderr.take().unwrap()), String::new());
        while log.read_line(&mut said)? > 0 {
            if let Some((_, rest)) = said.split_once("listening on 127.0.0.1:") {
                let digits = rest.split(|next: char| !next.is_ascii_digit()).next().unwrap();
                thread::spawn(move || io::copy(&mut log, &mut io::sink()));
                return Ok((server, digits.parse()?));
            }
        }
        bail!("kemtls {line}: {said}")
    }

    pub(super) fn run(&self, line: &str) -> Result<()> {
        let output = self.command(line).output()?;
        if !output.status.success() {
            bail!("kemtls {line}: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.kemtls);
        command.args(line.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command
    }
}

/// Starts a server that answers one client with these bytes, and returns its port.
pub(super) fn scripted(answer: Vec<u8>) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        let mut socket = listener.accept()?.0;
        socket.peek(&mut [0])?;
        socket.write_all(&answer)?;
        io::copy(&mut socket, &mut io::sink())
    });
    Ok(port)
}
