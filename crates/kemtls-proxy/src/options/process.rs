use std::time::Duration;

use clap::ValueEnum;

use super::{parse_duration, values::parse_count};
use crate::{Error, file::Table, net::Endpoint};

/// What holds for all the listeners of a process, and cannot change while it runs.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Running")]
pub(crate) struct ProcessOptions {
    /// The form of the log on standard error [default: text]
    #[arg(long, value_name = "FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
    /// Answer GET /metrics (Prometheus) and GET /health here, in plain HTTP
    #[arg(long, value_name = "ADDR")]
    pub(crate) metrics: Option<Endpoint>,
    /// The most connections at a time [default: as many as there are descriptors for]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub(crate) max_connections: Option<usize>,
    /// How long connections may go on after SIGTERM [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    drain_timeout: Option<Duration>,
    /// The threads that forward [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    pub(crate) threads: Option<usize>,
    /// Reload on SIGHUP alone, and not when a file changes
    #[arg(long)]
    pub(crate) no_watch: bool,
}

#[derive(ValueEnum, Clone, Copy, Default, PartialEq)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

impl ProcessOptions {
    pub(crate) fn read(table: &mut Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            log_format: table.choice("log-format")?,
            metrics: table.endpoint("metrics")?,
            max_connections: table.one("max-connections", parse_count)?,
            drain_timeout: table.one("drain-timeout", parse_duration)?,
            threads: table.one("threads", parse_threads)?,
            no_watch: table.flag("no-watch")?,
        })
    }

    pub(crate) fn drain_timeout(&self) -> Duration {
        self.drain_timeout.unwrap_or(Duration::from_secs(30))
    }
}

fn parse_threads(text: &str) -> Result<usize, &'static str> {
    parse_count(text).ok().filter(|count| *count <= 1024).ok_or("expected a number from 1 to 1024")
}
