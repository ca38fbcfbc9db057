//! The configuration file of `serve` and `tunnel`, in TOML.
//!
//! An option is declared once, as a field of a struct that derives both `clap::Args` and
//! `serde::Deserialize`, so a flag and its key have the same name and the same parser. [`Table`]
//! deals a table's keys out to those structs, and puts each error on its line. [`Flags`] then
//! replace the keys that the command line gives too.

mod flags;
mod table;
pub(crate) mod value;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use clap::FromArgMatches;
use kemtls_pki::LoadOptions;
use kemtls_proxy::{
    Error,
    plan::{Endpoint, ListenerPlan, Origin, Plan, Source},
};

pub(crate) use self::{flags::Flags, table::Table};
use crate::{options::Limits, proxy::ProcessOptions, report};

/// The version of the format that this release reads.
const VERSION: u64 = 1;

/// The options of one listener, which are a command's flags or one table of its file.
pub(crate) trait ListenerOptions: FromArgMatches {
    /// The name of the command, and of its tables.
    const COMMAND: &str;
    /// The other command that has a configuration file.
    const OTHER_COMMAND: &str;
    /// Whether the command has `--report`.
    const HAS_REPORT: bool;

    fn take_from(table: &mut Table<'_>) -> Result<Self, Error>;

    fn plan(self, origin: Origin) -> Result<ListenerPlan, Error>;
}

/// The options that the command itself acts on, once, before the proxy runs.
#[derive(Clone, PartialEq)]
pub(crate) struct Startup {
    pub(crate) limits: Limits,
    pub(crate) report: report::Args,
}

#[derive(serde::Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Header {
    #[serde(deserialize_with = "value::one")]
    version: Option<KnownVersion>,
}

struct KnownVersion;

/// Reads the file at `path`, but none of the files that it names.
pub(crate) fn read<L: ListenerOptions>(
    path: &Path,
    flags: &Flags,
    load: LoadOptions<'_>,
) -> Result<(Plan, Startup), Error> {
    let source = Arc::new(Source { path: path.into(), text: load.read_text(path)?.to_string() });
    let mut top = Table::parse(&source)?;
    // The version comes before any other key, since a later version may have added that key.
    let Header { version } = top.take()?;
    let process: ProcessOptions = flags.over(top.take()?)?;
    let limits: Limits = flags.over(top.take()?)?;
    let report = if L::HAS_REPORT { flags.over(top.take()?)? } else { report::Args::default() };
    let (ours, other) = (L::COMMAND, L::OTHER_COMMAND);
    let (tables, other_tables) = (top.take_tables(ours)?, top.take_tables(other)?);
    let origin = top.finish_under(flags)?;

    if version.is_none() {
        let problem = format!("the file must begin with version = {VERSION}");
        Err(source.blame_without_quote(0, Error::WrongCall(problem)))
    } else if !other_tables.is_empty() {
        Err(origin.wrong(other, format!("[[{other}]] is for `kemtls {other} --config`")))
    } else if tables.is_empty() {
        Err(origin.wrong(ours, format!("there is no [[{ours}]] table")))
    } else {
        let listeners = tables.into_iter().map(|mut table| {
            flags.over(L::take_from(&mut table)?)?.plan(table.finish_under(flags)?)
        });
        let listeners = listeners.collect::<Result<_, _>>()?;
        let startup = Startup {
            limits: limits.with_paths_of(&origin),
            report: report.with_paths_of(&origin),
        };
        Ok((Plan { process: process.plan(&origin), listeners, origin }, startup))
    }
}

impl FromStr for KnownVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(VERSION) => Ok(Self),
            Ok(0) | Err(_) => Err(format!("expected {VERSION}")),
            Ok(_) => Err(format!("this file is for a newer kemtls; this one reads {VERSION}")),
        }
    }
}

/// A value that can hold paths.
pub(crate) trait Resolve {
    /// Makes relative paths start at the folder of the configuration file, if the option `key` came
    /// from one.
    fn resolve(self, key: &str, origin: &Origin) -> Self;
}

impl Resolve for PathBuf {
    fn resolve(self, key: &str, origin: &Origin) -> Self {
        match origin.of(key).file().and_then(Path::parent) {
            Some(folder) => folder.join(self),
            None => self,
        }
    }
}

impl Resolve for Endpoint {
    fn resolve(self, key: &str, origin: &Origin) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(path.to_path_buf().resolve(key, origin).into()),
            Self::Tcp(_) | Self::Wildcard(_) => self,
        }
    }
}

impl<T: Resolve> Resolve for Option<T> {
    fn resolve(self, key: &str, origin: &Origin) -> Self {
        self.map(|value| value.resolve(key, origin))
    }
}

impl<T: Resolve> Resolve for Vec<T> {
    fn resolve(self, key: &str, origin: &Origin) -> Self {
        self.into_iter().map(|value| value.resolve(key, origin)).collect()
    }
}
