//! What is loaded: our server, in a process for each set-up, or one that the user names.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use hyper::http::uri::PathAndQuery;
use kemtls::{Address, ClientConfig, Identity, Protocol, ServerName, TrustStore};
use kemtls_traits::{Algorithms, KeyAlgorithm};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use super::{Args, http::HttpClient};
use crate::{
    archive, child,
    handshakes::{
        Client,
        path::{self, Path, Route},
    },
    interrupt,
    progress::Progress,
    run::Lab,
    server::{
        DEFAULT_CONGESTION, READY,
        control::{self, Usage},
    },
    setup::{self, CLASSICAL_GROUP, DEFAULT_GROUP, Expectation, Setup, Switch},
    status::{self, AlgorithmStatus},
};

/// Making a key can take far longer than a request.
const PREPARATION: Duration = Duration::from_secs(600);

pub(super) struct Subject {
    pub(super) label: Label,
    pub(super) client: Arc<HttpClient>,
    server: Option<(Path, Process)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Label {
    pub(super) name: String,
    pub(super) protocol: String,
    pub(super) cached: bool,
    pub(super) mutual: bool,
    pub(super) group: String,
    pub(super) server_auth: String,
    /// Those that are known. The first results had none.
    #[serde(default)]
    pub(super) algorithms: Vec<AlgorithmStatus>,
}

impl Label {
    fn new(name: String, protocol: Protocol, key: KeyAlgorithm, asked: &Expectation) -> Self {
        let (protocol, group, server_auth) =
            (protocol.to_string(), asked.group.to_string(), key.to_string());
        let algorithms = status::distinct([&asked.group.info, key.info()].map(AlgorithmStatus::of));
        let Expectation { cached, mutual, .. } = *asked;
        Self { name, protocol, cached, mutual, group, server_auth, algorithms }
    }

    pub(super) fn mode(&self) -> String {
        setup::mode(&self.protocol, self.cached, self.mutual)
    }

    pub(super) fn title(&self) -> String {
        format!("{} ({})", self.name, self.mode())
    }
}

impl Subject {
    /// `None` of a server that is not ours.
    pub(super) fn usage(&self) -> Result<Option<Usage>> {
        self.server.as_ref().map(|(path, _)| control::usage(path.control()?)).transpose()
    }
}

pub(super) fn ours(setups: &[Setup], args: &Args, table: &Algorithms) -> Result<Vec<Subject>> {
    let progress = Progress::new("servers", setups.len());
    let each = setups.iter().take_while(|_| !interrupt::requested()).map(|setup| {
        progress.step(&setup.describe().title());
        let (process, address) = Process::start(args.threads())?;
        let path = Path::to(&address, DEFAULT_CONGESTION, PREPARATION)?;
        let Client { config, server_name, .. } = Client::prepare(&path, setup, table)?;
        let (asked, page) = (setup.expectation(), format!("/{}", args.size).parse()?);
        let address = path.address(Route::Measured);
        let client = HttpClient::new(address, server_name, config, asked, page, args.keep_alive)?;
        let label = Label::new(setup.name.clone(), setup.protocol(), setup.key, &asked);
        let label = Label { algorithms: setup.describe().about(), ..label };
        Ok(Subject { label, client: Arc::new(client), server: Some((path, process)) })
    });
    each.collect()
}

/// A `kemtls-lab serve`, which ends when this is dropped.
struct Process(Child);

impl Process {
    fn start(threads: usize) -> Result<(Self, Address)> {
        let mut command = child::command()?;
        command.args(["serve", "--listen", "127.0.0.1:0", "--threads", &threads.to_string()]);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let mut process = Self(child.context("cannot start a server")?);
        // A program with a table of its own may print something first.
        let lines = process.0.stdout.as_mut().map(|stdout| BufReader::new(stdout).lines());
        let mut lines = lines.into_iter().flatten().map_while(Result::ok);
        let address = lines.find_map(|line| line.strip_prefix(READY)?.parse().ok());
        drop(lines);
        Ok((process, address.context("the server ended before it listened")?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[derive(clap::Args)]
#[group(id = "named-server")]
#[command(next_help_heading = "Another server")]
pub(super) struct Target {
    /// Load this HTTPS server in place of ours. It must be yours to load
    #[arg(long, value_name = "HOST:PORT")]
    #[arg(conflicts_with_all = ["setups", "client_auth", "issuer_alg", "root_alg"])]
    #[arg(conflicts_with_all = ["known_issuers", "kept_certificate"])]
    target: Option<Address>,
    /// What to GET [default: /]
    #[arg(long, value_name = "PATH", requires = "target", value_parser = page)]
    path: Option<PathAndQuery>,
    /// Trust these roots in place of the system's
    #[arg(long, value_name = "FILE", requires = "target")]
    ca: Option<PathBuf>,
    /// The name to ask for and to check, if it is not HOST
    #[arg(long, value_name = "NAME", requires = "target")]
    name: Option<ServerName>,
    /// A client's certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["target", "key"])]
    cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl Target {
    pub(super) fn is_absent(&self) -> bool {
        self.target.is_none()
    }

    /// One for each combination of the flags, each tried once, and one with a classical group.
    pub(super) fn subjects(
        &self,
        args: &Args,
        lab: &mut Lab,
        runtime: &Runtime,
    ) -> Result<Vec<Subject>> {
        let (table, flags) = (lab.algorithms, &args.setups);
        let keys = flags.auth.iter().map(|name| table.key_algorithm(name).map(Some));
        let mut keys = keys.collect::<Result<Vec<_>, _>>()?;
        keys.extend(keys.is_empty().then_some(None));
        let mut asked = Vec::new();
        for name in setup::or_default(&flags.groups, &[DEFAULT_GROUP]) {
            for &key in &keys {
                for &cached in flags.cache.unwrap_or(Switch::Off).values() {
                    let one = Expectation {
                        group: table.group(name)?,
                        key,
                        cached,
                        mutual: self.cert.is_some(),
                        savings: setup::Savings::default(),
                    };
                    asked.extend((!asked.contains(&one)).then_some(one));
                }
            }
        }
        let subjects = asked.iter().map(|asked| self.subject(*asked, args, table, runtime));
        let mut subjects = subjects.collect::<Result<Vec<_>>>()?;
        if let Some(first) =
            asked.first().filter(|_| asked.iter().all(|one| one.group.info.is_post_quantum()))
        {
            let classical = Expectation { group: table.group(CLASSICAL_GROUP)?, ..*first };
            match self.subject(classical, args, table, runtime) {
                Ok(subject) => subjects.insert(0, subject),
                Err(cause) => lab.warn(format!("there is no classical row: {cause:#}")),
            }
        }
        Ok(subjects)
    }

    fn subject(
        &self,
        asked: Expectation,
        args: &Args,
        table: &Algorithms,
        runtime: &Runtime,
    ) -> Result<Subject> {
        let target = self.target.as_ref().context("no server was named")?;
        // A server with several certificates prefers a KEM. Signatures stay, for the chain.
        let named: Vec<_> =
            [&asked.group.info].into_iter().chain(asked.key.map(|key| key.info())).collect();
        let mut offered = archive::narrowed(table, &named);
        offered
            .kems
            .to_mut()
            .retain(|row| asked.key.is_none_or(|key| key == KeyAlgorithm::Kem(row)));
        let mut builder = ClientConfig::builder()
            .algorithms(offered)
            .groups([asked.group.info.name])
            .alpn(["http/1.1"])
            .resumption(false)
            .known_issuers(false)
            .keep_certificates(false)
            .offload_slow_steps(false)
            .send_before_server_finished(true)
            .handshake_timeout(args.timeout);
        if let Some(roots) = &self.ca {
            builder = builder.trust(TrustStore::load_with(roots, table)?);
        }
        if let Some((chain, key)) = self.cert.as_ref().zip(self.key.as_ref()) {
            builder = builder.identity(Identity::load_with(chain, key, table)?);
        }
        let config = if asked.cached { builder.cache_in_memory() } else { builder }.build()?;
        let name = self.name.as_ref().unwrap_or(target.host()).clone();
        let page = self.path.clone().unwrap_or(PathAndQuery::from_static("/"));
        let address = path::reach(target, args.timeout)?;
        let client = HttpClient::new(address, name, config, asked, page, args.keep_alive)?;
        let agreed = runtime.block_on(client.try_out(args.timeout));
        let agreed = agreed.with_context(|| format!("{target} with {}", asked.group))?;
        let key = agreed.server_auth.algorithm;
        let label = Label::new(format!("{} + {key}", asked.group), agreed.protocol, key, &asked);
        Ok(Subject { label, client: Arc::new(client.expecting(key)), server: None })
    }
}

fn page(text: &str) -> Result<PathAndQuery, &'static str> {
    text.parse()
        .ok()
        .filter(|_| text.starts_with('/'))
        .ok_or("expected a path, such as /index.html")
}
