//! Another TLS stack as the server, started from the user's command with the lab's keys.

use std::{
    fs::{self, File},
    io::Read,
    net::SocketAddr,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use kemtls::Protocol;
use kemtls_util::text::printable;
use tempfile::TempDir;

use super::{Process, Registry, control::Credentials};
use crate::{failure::usage, interrupt, setup::Setup};

const TIME_TO_LISTEN: Duration = Duration::from_secs(60);
const OUTPUT: &str = "output";
/// So much of what a server printed goes into an error.
const OUTPUT_SHOWN: u64 = 2000;

#[derive(clap::Args)]
#[group(id = "stacks")]
#[command(next_help_heading = "Other stacks")]
pub(crate) struct Flags {
    /// Also measure the HTTPS server that this shell command runs in the foreground, with each
    /// set-up of plain TLS 1.3. It must listen on $ADDRESS (or $HOST and $PORT), with the chain
    /// in $CERT, its key in $KEY, and if it needs that apart, the issuer in $ISSUER
    #[arg(long, num_args = 2, value_names = ["NAME", "COMMAND"])]
    server: Vec<String>,
}

/// A name, and a shell command.
pub(crate) type Stack = [String; 2];

impl Flags {
    /// Each stack with the set-ups that it is tried with. Other stacks have no KEMTLS and no caches.
    pub(crate) fn stacks<'a>(
        &'a self,
        setups: &'a [Setup],
    ) -> Result<Vec<(&'a Stack, Vec<&'a Setup>)>> {
        let is_plain = |setup: &&Setup| {
            setup.protocol() == Protocol::Tls13
                && !(setup.cached || setup.mutual || setup.savings.known_issuers)
        };
        let plain: Vec<&Setup> = setups.iter().filter(is_plain).collect();
        let stacks = self.server.as_chunks::<2>().0;
        for [name, _] in stacks {
            if stacks.iter().filter(|[other, _]| other == name).count() > 1 {
                return Err(usage(format!("two servers are named {name:?}")));
            } else if plain.is_empty() {
                return Err(usage(
                    "--server needs a set-up of TLS 1.3, with no cache or client key",
                ));
            }
        }
        Ok(stacks.iter().map(|stack| (stack, plain.clone())).collect())
    }
}

/// A running server of the user's.
pub(crate) struct Other {
    pub(crate) name: String,
    pub(crate) process: Process,
    /// Its keys, and what it prints.
    folder: TempDir,
}

/// Runs `$1`, and kills its whole process group once the lab has closed their standard input. The
/// signal for a parent's death would reach only the shell.
const GUARDED: &str =
    r#"exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) & exec /bin/sh -c "$1" 3<&-"#;

impl Other {
    /// Waits until it listens. `place` moves its command to where `address` is.
    pub(crate) fn start(
        [name, line]: &Stack,
        (setup, registry): (&Setup, &Registry),
        address: SocketAddr,
        place: impl FnOnce(&mut Command) -> Result<()>,
    ) -> Result<(Self, Credentials)> {
        let (credentials, (identity, issuer)) =
            (registry.prepare(setup.clone())?, registry.identity(setup)?);
        let folder = TempDir::new().context("cannot make a folder for a server's keys")?;
        let mut command = kemtls_external::child_command(Path::new("/bin/sh"));
        command.args(["-c", GUARDED, "sh", line]).env("ADDRESS", address.to_string());
        command.env("HOST", address.ip().to_string()).env("PORT", address.port().to_string());
        let (chain, key) = (identity.chain().to_pem(), identity.key().to_pem());
        for (variable, pem) in
            [("CERT", chain.as_bytes()), ("KEY", &key), ("ISSUER", issuer.as_bytes())]
        {
            let file = folder.path().join(format!("{}.pem", variable.to_lowercase()));
            fs::write(&file, pem).with_context(|| format!("cannot write {}", file.display()))?;
            command.env(variable, file);
        }
        let output = File::create(folder.path().join(OUTPUT))?;
        place(command.stdout(output.try_clone()?).stderr(output))?;
        let mut server =
            Self { name: name.clone(), process: Process::spawn(&mut command)?, folder };
        server.wait_for(address.port()).map_err(|cause| server.blame(cause))?;
        Ok((server, credentials))
    }

    /// Adds what the server has printed, which usually holds the reason.
    pub(crate) fn blame(&self, cause: anyhow::Error) -> anyhow::Error {
        let mut bytes = Vec::new();
        // Without it, the cause is still told.
        let _ = File::open(self.folder.path().join(OUTPUT))
            .and_then(|file| file.take(OUTPUT_SHOWN).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes).split_whitespace().collect::<Vec<_>>().join(" ");
        if text.is_empty() {
            cause
        } else {
            cause.context(format!("it printed \"{}\"", printable(&text)))
        }
    }

    fn wait_for(&mut self, port: u16) -> Result<()> {
        let started = Instant::now();
        while !self.process.listens_on(port) {
            if let Some(status) = self.process.child.try_wait()? {
                bail!("it ended ({status}) before it listened on $PORT");
            }
            ensure!(!interrupt::requested(), "interrupted");
            let seconds = TIME_TO_LISTEN.as_secs();
            ensure!(
                started.elapsed() < TIME_TO_LISTEN,
                "it did not listen on $PORT in {seconds} s"
            );
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

/// What `start` makes of each set-up. A stack may lack an algorithm, so a failure is only a
/// warning, unless it fails with every one.
pub(crate) fn with_each<T>(
    (stack, setups): &(&Stack, Vec<&Setup>),
    mut warn: impl FnMut(String),
    mut start: impl FnMut(&Setup) -> Result<T>,
) -> Result<Vec<T>> {
    let ([name, _], mut started, mut failures) = (stack, Vec::new(), Vec::new());
    for setup in setups.iter().take_while(|_| !interrupt::requested()) {
        match start(setup) {
            Ok(one) => started.push(one),
            Err(cause) => {
                failures.push(cause.context(format!("{name} failed with {}", setup.name)))
            }
        }
    }
    if started.is_empty() && !failures.is_empty() {
        return Err(failures.swap_remove(0));
    }
    failures.iter().for_each(|cause| warn(format!("a row is left out: {cause:#}")));
    Ok(started)
}
