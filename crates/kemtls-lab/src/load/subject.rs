//! What is loaded: our server or another stack's, in a process for each set-up, or a server that
//! the user names.

use std::{
    io::{BufRead, BufReader},
    net::SocketAddr,
    path::PathBuf,
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use hyper::http::uri::PathAndQuery;
use kemtls::{Address, ClientConfig, Identity, ServerName, TrustStore};
use kemtls_traits::{Algorithms, KeyAlgorithm};
use tokio::runtime::Runtime;

use super::{Args, Plan, http::HttpClient};
use crate::{
    archive, child,
    handshakes::{Client, path::Path},
    interrupt,
    progress::Progress,
    run::Lab,
    server::{
        DEFAULT_CONGESTION, Process, READY, Registry, Usage,
        other::{Other, Stack},
    },
    setup::{self, CLASSICAL_GROUP, DEFAULT_GROUP, Description, Expectation, Setup, Switch},
};

/// Making a key can take far longer than a request.
pub(super) const PREPARATION: Duration = Duration::from_secs(600);

pub(super) struct Subject {
    pub(super) setup: Description,
    pub(super) client: Arc<HttpClient>,
    server: Server,
}

enum Server {
    Ours(Process),
    Other(Other),
    Named,
}

impl Subject {
    /// `None` of a server that the lab did not start.
    pub(super) fn usage(&self) -> Option<Usage> {
        match &self.server {
            Server::Ours(process) | Server::Other(Other { process, .. }) => Some(process.usage()),
            Server::Named => None,
        }
    }

    /// Another stack is asked for `page`, and tried once.
    pub(super) fn of_other(
        (path, registry): (&Path, &Registry),
        (stack, setup): (&Stack, &Setup),
        page: PathAndQuery,
        plan: &Plan,
        runtime: &Runtime,
    ) -> Result<Self> {
        let client = Client::of_other(path, stack, setup, registry)?;
        let description = client.describe();
        let Client { path, server_name, config, other, .. } = client;
        let client =
            HttpClient::new(path, server_name, config, setup.expectation(), page, plan.keep_alive)?;
        runtime.block_on(client.try_out(plan.timeout))?;
        let server = other.map_or(Server::Named, Server::Other);
        Ok(Self { setup: description, client: Arc::new(client), server })
    }
}

/// A `kemtls-lab serve` for each set-up, at the far end of `path`.
pub(super) fn ours(
    path: &Path,
    setups: &[Setup],
    plan: &Plan,
    table: &Algorithms,
) -> Result<Vec<Subject>> {
    let progress = Progress::new("servers", setups.len());
    let each = setups.iter().take_while(|_| !interrupt::requested()).map(|setup| {
        progress.step(&setup.describe().title());
        let (process, path) = start(path, plan.threads)?;
        let Client { config, server_name, .. } = Client::prepare(&path, setup, table)?;
        let (asked, page) = (setup.expectation(), format!("/{}", plan.size).parse()?);
        let client = HttpClient::new(path, server_name, config, asked, page, plan.keep_alive)?;
        Ok(Subject {
            setup: setup.describe(),
            client: Arc::new(client),
            server: Server::Ours(process),
        })
    });
    each.collect()
}

fn start(path: &Path, threads: usize) -> Result<(Process, Path)> {
    let mut command = child::command()?;
    command.args([
        "serve",
        "--listen",
        &path.address.to_string(),
        "--threads",
        &threads.to_string(),
    ]);
    path.host(&mut command)?;
    let mut process = Process::spawn(command.stdout(Stdio::piped()))?;
    // A program with a table of its own may print something first.
    let lines = process.child.stdout.as_mut().map(|stdout| BufReader::new(stdout).lines());
    let mut lines = lines.into_iter().flatten().map_while(Result::ok);
    let address = lines.find_map(|line| line.strip_prefix(READY)?.parse::<SocketAddr>().ok());
    drop(lines);
    Ok((process, path.at(address.context("the server ended before it listened")?.port())))
}

#[derive(clap::Args)]
#[group(id = "named-server")]
#[command(next_help_heading = "Another server")]
pub(super) struct Target {
    /// Load this HTTPS server in place of ours. It must be yours to load
    #[arg(long, value_name = "HOST:PORT")]
    #[arg(conflicts_with_all = ["setups", "client_auth", "issuer_alg", "root_alg"])]
    #[arg(conflicts_with_all = ["known_issuers", "kept_certificate", "client_alg", "emulation", "server"])]
    target: Option<Address>,
    /// What to GET from it, or from a --server [default: /]
    #[arg(long, value_name = "PATH", requires = "not-ours", value_parser = page)]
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

    pub(super) fn page(&self) -> PathAndQuery {
        self.path.clone().unwrap_or(PathAndQuery::from_static("/"))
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
                        client_key: None,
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
        let path = Path::to(target, DEFAULT_CONGESTION, args.timeout)?;
        let client = HttpClient::new(path, name, config, asked, self.page(), args.keep_alive)?;
        let agreed = runtime.block_on(client.try_out(args.timeout));
        let agreed = agreed.with_context(|| format!("{target} with {}", asked.group))?;
        let key = agreed.server_auth.algorithm;
        let setup = Description::found(&asked, key, agreed.protocol);
        Ok(Subject { setup, client: Arc::new(client.expecting(key)), server: Server::Named })
    }
}

fn page(text: &str) -> Result<PathAndQuery, &'static str> {
    text.parse()
        .ok()
        .filter(|_| text.starts_with('/'))
        .ok_or("expected a path, such as /index.html")
}
