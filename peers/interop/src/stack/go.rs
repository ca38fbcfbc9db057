//! Go's crypto/tls, through the program in `go/`.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Feature, Outcome, Role, Server, Setup, Stack, key_log};
use crate::{
    PATIENCE,
    dialogue::{EXPORTER_LABEL, EXPORTER_LEN, MESSAGES},
    facts::{Fact, Facts},
    process::{Process, after},
};

pub struct Go(pub PathBuf);

impl Stack for Go {
    fn name(&self) -> &'static str {
        "Go"
    }

    fn has(&self, feature: Feature) -> bool {
        matches!(feature, Feature::Resume(_) | Feature::Export | Feature::HalfClose(_))
    }

    fn serve(&self, setup: &Setup, connections: usize, folder: &Path) -> Result<Server> {
        let mut process = self.start(setup, connections, None, folder)?;
        let port = process
            .expect(|output| after(&output.stderr, "listening on 127.0.0.1:")?.parse().ok())?;
        Ok(Server { port, finish: Box::new(|| outcomes(process, Role::Server)) })
    }

    fn connect(
        &self,
        setup: &Setup,
        connections: usize,
        port: u16,
        folder: &Path,
    ) -> Result<Vec<Outcome>> {
        outcomes(self.start(setup, connections, Some(port), folder)?, Role::Client)
    }
}

impl Go {
    fn start(
        &self,
        setup: &Setup,
        connections: usize,
        port: Option<u16>,
        folder: &Path,
    ) -> Result<Process> {
        let credential = setup.credentials.first();
        let order = json!({
            "Port": port,
            "Connections": connections,
            "Seconds": PATIENCE.as_secs(),
            "Chain": credential.map(|files| &files.chain),
            "Key": credential.map(|files| &files.key),
            "Root": setup.root,
            "Name": setup.wanted_name(),
            "Groups": setup.groups.iter().map(|group| group.code).collect::<Vec<_>>(),
            "Schemes": setup.scheme.map(|scheme| [scheme]),
            "ALPN": setup.alpn,
            "OnlyTLS12": setup.only_tls12,
            "HalfClose": setup.half_close,
            "KeyLog": key_log(folder),
            "ExporterLabel": EXPORTER_LABEL,
            "ExporterLength": EXPORTER_LEN,
            "Messages": MESSAGES.iter().map(hex::encode).collect::<Vec<_>>(),
        });
        let process = Process::start(&mut Command::new(&self.0))?;
        process.send(order.to_string().as_bytes());
        Ok(process)
    }
}

fn outcomes(mut process: Process, role: Role) -> Result<Vec<Outcome>> {
    ensure!(process.finish()?.success(), "the Go peer failed: {}", process.output.stderr);
    process.output.text().lines().map(|line| Ok(facts(&line.parse()?, role))).collect()
}

fn facts(report: &Value, role: Role) -> Outcome {
    let text = |field: &str| report[field].as_str().filter(|text| !text.is_empty());
    let code = |field: &str| report[field].as_u64().map(|code| code as u16).context("no number");
    if let Some(error) = text("Error") {
        bail!("{error}");
    }
    let leaf = text("PeerLeaf").map(hex::decode).transpose()?;

    let mut facts = Facts::default();
    facts.set_group(code("Group")?)?;
    facts.set_suite(code("Suite")?)?;
    facts.set_key(role.pick(Fact::ServerKey, Fact::ClientKey), leaf.as_deref())?;
    facts.set_or_none(Fact::ServerName, text("ServerName"));
    facts.set_or_none(Fact::Alpn, text("ALPN"));
    facts.set(Fact::Resumed, &report["Resumed"]);
    facts.set(Fact::Retried, &report["Retried"]);
    facts.set_or_none(Fact::Exported, text("Exported"));
    Ok(facts)
}
