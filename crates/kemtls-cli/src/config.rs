//! The configuration file of `serve` and `tunnel`, in TOML.
//!
//! An option is declared once, as a field of a struct that derives both `clap::Args` and
//! `serde::Deserialize`, so a flag and its key have the same name and the same parser. [`Table`]
//! deals a table's keys out to those structs, and puts each error on its line.

mod table;
pub(crate) mod value;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use kemtls_pki::LoadOptions;
use kemtls_proxy::{
    Error,
    plan::{Endpoint, ListenerPlan, Origin, Plan, Source},
};

pub(crate) use self::table::Table;
use crate::proxy::ProcessOptions;

/// The version of the format that this release reads.
const VERSION: u64 = 1;

/// The options of one listener, which are a command's flags or one table of its file.
pub(crate) trait ListenerOptions: Default + PartialEq {
    /// The name of the command, and of its tables.
    const COMMAND: &str;
    /// The other command that has a configuration file.
    const OTHER_COMMAND: &str;

    fn read(table: Table<'_>) -> Result<ListenerPlan, Error>;

    fn plan(self, origin: Origin) -> Result<ListenerPlan, Error>;
}

#[derive(serde::Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Header {
    #[serde(deserialize_with = "value::one")]
    version: Option<KnownVersion>,
}

struct KnownVersion;

/// Reads the file at `path`, but none of the files that it names.
pub(crate) fn read<L: ListenerOptions>(path: &Path, load: LoadOptions<'_>) -> Result<Plan, Error> {
    let source = Arc::new(Source { path: path.into(), text: load.read_text(path)?.to_string() });
    let mut top = Table::parse(&source)?;
    // The version comes before any other key, since a later version may have added that key.
    let Header { version } = top.take()?;
    let process: ProcessOptions = top.take()?;
    let (ours, other) = (L::COMMAND, L::OTHER_COMMAND);
    let (tables, other_tables) = (top.take_tables(ours)?, top.take_tables(other)?);
    let origin = top.finish()?;

    if version.is_none() {
        let problem = format!("the file must begin with version = {VERSION}");
        Err(source.blame_without_quote(0, Error::WrongCall(problem)))
    } else if !other_tables.is_empty() {
        Err(origin.wrong(other, format!("[[{other}]] is for `kemtls {other} --config`")))
    } else if tables.is_empty() {
        Err(origin.wrong(ours, format!("there is no [[{ours}]] table")))
    } else {
        let listeners = tables.into_iter().map(L::read).collect::<Result<_, _>>()?;
        Ok(Plan { process: process.plan(&origin), listeners, origin })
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
    /// Makes relative paths start at the folder of the configuration file, if they came from one.
    fn resolve(self, origin: &Origin) -> Self;
}

impl Resolve for PathBuf {
    fn resolve(self, origin: &Origin) -> Self {
        match origin.file().and_then(Path::parent) {
            Some(folder) => folder.join(self),
            None => self,
        }
    }
}

impl Resolve for Endpoint {
    fn resolve(self, origin: &Origin) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(path.to_path_buf().resolve(origin).into()),
            Self::Tcp(_) => self,
        }
    }
}

impl<T: Resolve> Resolve for Option<T> {
    fn resolve(self, origin: &Origin) -> Self {
        self.map(|value| value.resolve(origin))
    }
}

impl<T: Resolve> Resolve for Vec<T> {
    fn resolve(self, origin: &Origin) -> Self {
        self.into_iter().map(|value| value.resolve(origin)).collect()
    }
}
