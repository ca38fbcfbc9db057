//! `kemtls serve --echo` and `kemtls connect`, judged by what they print.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};

use super::{Feature, Outcome, Role, Server, Setup, Stack, key_log};
use crate::{
    PATIENCE, dialogue,
    facts::{Fact, Facts},
    process::{Output, Process, after},
};

pub struct Binary(pub PathBuf);

impl Stack for Binary {
    fn name(&self) -> &'static str {
        "binary"
    }

    fn has(&self, feature: Feature) -> bool {
        use Feature::*;
        matches!(feature, ChooseSuite | Resume(Role::Server) | HalfClose(Role::Client))
    }

    fn serve(&self, setup: &Setup, connections: usize, folder: &Path) -> Result<Server> {
        let mut command = self.command("serve", setup, folder);
        command.args(["--echo", "--listen", "127.0.0.1:0"]);
        if let Some(root) = &setup.root {
            command.arg("--client-ca").arg(root);
        }
        let mut process = Process::start(&mut command)?;
        let port = process
            .expect(|output| after(&output.stderr, "listening on 127.0.0.1:")?.parse().ok())?;
        let logged = move |output: &Output| {
            let lines = output.stderr.split_inclusive('\n');
            let lines =
                lines.filter_map(|line| line.strip_prefix("127.0.0.1:")?.strip_suffix('\n'));
            let outcomes: Vec<_> = lines.map(summarised).collect();
            (outcomes.len() >= connections).then_some(outcomes)
        };
        Ok(Server { port, finish: Box::new(move || process.expect(logged)) })
    }

    fn connect(
        &self,
        setup: &Setup,
        connections: usize,
        port: u16,
        folder: &Path,
    ) -> Result<Vec<Outcome>> {
        let mut command = self.command("connect", setup, folder);
        command.args([&format!("127.0.0.1:{port}"), "--name", setup.wanted_name()]);
        for (option, path) in [("--ca", &setup.root), ("--cache", &setup.cache)] {
            if let Some(path) = path {
                command.arg(option).arg(path);
            }
        }
        let connect = |_| {
            let mut process = Process::start(&mut command)?;
            dialogue::ask_through(&mut process, setup, |_| bail!("it cannot update keys"))?;
            summarised(after(&process.output.stderr, "connected to ").context("no summary")?)
        };
        Ok((0..connections).map(connect).collect())
    }
}

impl Binary {
    fn command(&self, subcommand: &str, setup: &Setup, folder: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(subcommand).env("SSLKEYLOGFILE", key_log(folder));
        command.args(["--handshake-timeout", &PATIENCE.as_secs().to_string()]);
        for credential in &setup.credentials {
            command.arg("--cert").arg(&credential.chain).arg("--key").arg(&credential.key);
        }
        for (option, list) in [
            ("--groups", setup.group_names()),
            ("--cipher-suites", setup.suite.iter().map(|suite| suite.name).collect()),
            ("--alpn", setup.alpn.clone()),
        ] {
            if !list.is_empty() {
                command.args([option, &list.join(",")]);
            }
        }
        command
    }
}

/// Reads `ADDRESS: SUMMARY` or `ADDRESS: error: CAUSE`.
fn summarised(line: &str) -> Outcome {
    let (_, summary) = line.split_once(": ").context("no summary")?;
    if summary.starts_with("error: ") {
        bail!("{summary}");
    }
    let parts: Vec<_> = summary.split(", ").collect();
    let word_after =
        |label| parts.iter().find_map(|part| part.strip_prefix(label)?.split(' ').next());
    let required =
        |label| word_after(label).with_context(|| format!("no {label:?} in {summary:?}"));

    let mut facts = Facts::default();
    facts.set(Fact::Protocol, parts[0]);
    facts.set(Fact::Group, required("key exchange ")?);
    facts.set(Fact::Suite, format!("TLS_{}", required("TLS_")?));
    facts.set(Fact::ServerKey, required("server ")?);
    facts.set_or_none(Fact::ClientKey, word_after("client "));
    facts.set_or_none(Fact::Alpn, word_after("ALPN "));
    facts.set(Fact::Resumed, parts.contains(&"resumed"));
    facts.set(Fact::Retried, parts.contains(&"hello retry"));
    facts.set(Fact::CachedCertificate, parts.contains(&"cached certificate"));
    facts.set(Fact::StoredKeyDeclined, word_after("fell back").is_some());
    Ok(facts)
}
