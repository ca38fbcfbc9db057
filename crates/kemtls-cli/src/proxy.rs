//! What `serve` and `tunnel` share: the options of the whole process, and the way from flags or a
//! configuration file to a running proxy.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use kemtls_proxy::{
    Error,
    plan::{self, Endpoint, ForwardingPlan, Origin, Plan, ProcessPlan},
};

use crate::{
    acme::Agent,
    config::{self, Flags, ListenerOptions, Resolve, Startup, value},
    failure::Failure,
    options::values::{Count, Delay, Time, with_default},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Start {
    /// Take options from this TOML file, which can also hold routes and more listeners; a flag
    /// beside it replaces the key of the same name
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Read the options and every file that they name, and exit with 1 if a client could not connect
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    process: ProcessOptions,
}

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[command(next_help_heading = "Running")]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ProcessOptions {
    /// The form of the log on standard error [default: text]
    #[arg(long, value_name = "FORMAT")]
    #[serde(deserialize_with = "value::choice")]
    log_format: Option<LogFormat>,

    /// Answer GET /metrics (Prometheus) and GET /health here, in plain HTTP
    #[arg(long, value_name = "ADDR")]
    #[serde(deserialize_with = "value::one")]
    metrics: Option<Endpoint>,

    /// The most connections at a time [default: as many as there are descriptors for]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "value::one")]
    max_connections: Option<Count>,

    /// After SIGTERM, go on accepting this long while /health answers 503 [default: 0s]
    #[arg(long, value_name = "TIME")]
    #[serde(deserialize_with = "value::one")]
    drain_delay: Option<Delay>,

    #[arg(long, value_name = "TIME")]
    #[arg(help = with_default(
        "How long connections may go on after that, or after an upgrade by SIGUSR2",
        Time(ProcessPlan::DEFAULT_DRAIN_TIMEOUT),
    ))]
    #[serde(deserialize_with = "value::one")]
    drain_timeout: Option<Time>,

    /// The threads that forward [default: one for each processor]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "value::one")]
    threads: Option<Threads>,

    /// Reload on SIGHUP alone, and not when a file changes
    #[arg(long)]
    no_watch: bool,

    #[arg(long, value_name = "TIME")]
    #[arg(help = with_default(
        "The longest time between two downloads of a --crl URL",
        Time(ProcessPlan::DEFAULT_CRL_REFRESH),
    ))]
    #[serde(deserialize_with = "value::one")]
    crl_refresh: Option<Time>,
}

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ForwardingOptions {
    /// How long making an onward connection may take [default: as --handshake-timeout]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    #[serde(deserialize_with = "value::one")]
    connect_timeout: Option<Time>,

    /// How long a connection that is open both ways may stand still [default: for ever]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    #[serde(deserialize_with = "value::one")]
    idle_timeout: Option<Time>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq)]
struct Threads(usize);

impl Start {
    /// Runs the proxy until a signal stops it, or with `--check` only says whether it could start.
    pub(crate) fn run<L: ListenerOptions>(
        self,
        listener: L,
        startup: Startup,
        flags: &Flags,
    ) -> Result<(), Failure> {
        let (load, _) = startup.limits.load_options();
        let read = |path: &Path| config::read::<L>(path, flags, load);
        let (plan, startup) = match &self.config {
            Some(path) => read(path)?,
            None => {
                let (process, origin) = (self.process.plan(&Origin::Flags), Origin::Flags);
                (Plan { process, listeners: vec![listener.plan(Origin::Flags)?], origin }, startup)
            }
        };
        let read_again = |path: &Path| match read(path)? {
            (plan, later) if later == startup => Ok(plan),
            _ => Err(Error::NeedsRestart(path.into())),
        };
        let ((load, _), observer) =
            (startup.limits.load_options(), startup.report.clone().writer()?);
        let agent = Arc::new(Agent(load));
        if !self.check {
            return Ok(kemtls_proxy::run(plan, &read_again, load, agent, observer)?);
        }
        kemtls_proxy::check(&plan, load, agent)?.iter().for_each(output::warn);
        output::print("ok: the options and the files that they name are valid\n")
    }
}

impl ProcessOptions {
    pub(crate) fn plan(self, origin: &Origin) -> ProcessPlan {
        ProcessPlan {
            log_format: match self.log_format {
                None | Some(LogFormat::Text) => plan::LogFormat::Text,
                Some(LogFormat::Json) => plan::LogFormat::Json,
            },
            metrics: self.metrics.resolve("metrics", origin),
            max_connections: self.max_connections.map(|Count(count)| count),
            drain_delay: self.drain_delay.unwrap_or_default().0,
            drain_timeout: self
                .drain_timeout
                .map_or(ProcessPlan::DEFAULT_DRAIN_TIMEOUT, Into::into),
            threads: self.threads.map(|Threads(count)| count),
            no_watch: self.no_watch,
            crl_refresh: self.crl_refresh.map_or(ProcessPlan::DEFAULT_CRL_REFRESH, Into::into),
        }
    }
}

impl ForwardingOptions {
    pub(crate) fn plan(self) -> ForwardingPlan {
        ForwardingPlan {
            connect_timeout: self.connect_timeout.map(Into::into),
            idle_timeout: self.idle_timeout.map(Into::into),
        }
    }
}

impl FromStr for Threads {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(count @ 1..=1024) => Ok(Self(count)),
            _ => Err("expected a number from 1 to 1024"),
        }
    }
}
