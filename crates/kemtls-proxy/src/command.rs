//! The two commands.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::SystemTime};

use kemtls::{HandshakeStats, Negotiated, pki::LoadOptions};

use crate::{
    Error,
    file::{Command, ListenerOptions, Origin, Plan},
    load::Loader,
    options::{ProcessOptions, ServeOptions, TunnelOptions},
    reload::Reloader,
    run::run,
    service::{Observer, Service},
};

/// The arguments of `kemtls serve`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Serve {
    #[command(flatten)]
    listener: ServeOptions,
    #[command(flatten)]
    start: Start,
}

/// The arguments of `kemtls tunnel`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Tunnel {
    #[command(flatten)]
    listener: TunnelOptions,
    #[command(flatten)]
    start: Start,
    #[arg(skip)]
    observer: Option<Arc<Observer>>,
}

#[derive(clap::Args)]
struct Start {
    /// Take all options from this TOML file, which can also hold routes and more listeners
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read the options and every file that they name, and exit with 1 if a client could not connect
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    process: ProcessOptions,
}

impl Serve {
    /// Serves until SIGTERM or SIGINT, logging to standard error. With `--check` it returns at
    /// once, with the warnings that a start would give.
    pub fn run(self, load: LoadOptions<'_>) -> Result<Option<Vec<String>>, Error> {
        let has_flags = self.listener != ServeOptions::default();
        let listener = has_flags.then(|| ListenerOptions::Serve(self.listener.into()));
        self.start.run(Command::Serve, listener, None, load)
    }
}

impl Tunnel {
    /// Has `observer` told of each confirmed handshake. It may block, and its error is logged.
    #[must_use]
    pub fn observed_by(
        self,
        observer: impl Fn(&Negotiated, HandshakeStats) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// As [`Serve::run`].
    pub fn run(self, load: LoadOptions<'_>) -> Result<Option<Vec<String>>, Error> {
        let has_flags = self.listener != TunnelOptions::default();
        let listener = has_flags.then(|| ListenerOptions::Tunnel(self.listener.into()));
        self.start.run(Command::Tunnel, listener, self.observer, load)
    }
}

impl Start {
    fn run(
        self,
        command: Command,
        listener: Option<ListenerOptions>,
        observer: Option<Arc<Observer>>,
        load: LoadOptions<'_>,
    ) -> Result<Option<Vec<String>>, Error> {
        let Self { config, check, process } = self;
        let plan = match &config {
            None => Plan {
                process,
                listeners: listener.into_iter().collect(),
                origin: Origin::default(),
            }
            .checked()?,
            Some(path) if listener.is_none() && process == ProcessOptions::default() => {
                Plan::read(path, command, load)?
            }
            Some(_) => {
                let problem = "--config takes the place of the other options: put them in the file";
                return Err(Error::WrongCall(problem.into()));
            }
        };
        let file = config.map(|path| (path, command));
        let (mut reloader, services) = Reloader::start(plan, file, Loader::new(load, check)?)?;
        if check {
            return conclude_check(&services, reloader.loader.take_warnings()).map(Some);
        }
        run(reloader, services, observer).map(|()| None)
    }
}

/// Fails with every problem that shuts clients out, or else gives the others as warnings.
fn conclude_check(services: &[Service], mut warnings: Vec<String>) -> Result<Vec<String>, Error> {
    let mut fatal = Vec::new();
    for status in services.iter().map(Service::status) {
        for (problem, is_fatal) in status.at(SystemTime::now()).problems {
            (if is_fatal { &mut fatal } else { &mut warnings }).push(problem);
        }
        warnings.extend(status.doubts());
    }
    let mut seen = HashSet::new();
    for lines in [&mut fatal, &mut warnings] {
        lines.retain(|line| seen.insert(line.clone()));
    }
    if fatal.is_empty() { Ok(warnings) } else { Err(Error::Failed(fatal.join("\n  "))) }
}
