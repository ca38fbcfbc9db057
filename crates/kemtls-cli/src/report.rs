//! `--report`: what a handshake agreed and what it cost, as JSON, and the file that it goes to.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use kemtls::{HandshakeStats, Negotiated, report};
use kemtls_proxy::{Observer, plan::Origin};
use kemtls_util::{
    file::{Access, AtomicFile, Overwrite},
    sync::lock,
};
use serde_json::Value;

use crate::{
    config::{Resolve, value},
    failure::Failure,
    options, output,
};

#[derive(clap::Args, serde::Deserialize, Clone, Default, PartialEq)]
#[group(id = "reporting")]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Args {
    /// Write what was negotiated, and what it cost, as JSON
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::path")]
    report: Option<PathBuf>,
    /// Let --report replace a file that is not an earlier report
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(crate) fn file(&self) -> Result<Option<File>, Failure> {
        self.report.as_deref().map(|path| File::new(path, self.force)).transpose()
    }

    pub(crate) fn with_paths_of(self, origin: &Origin) -> Self {
        let is_stdout = self.report.as_deref() == Some(Path::new("-"));
        if is_stdout {
            self
        } else {
            Self { report: self.report.resolve("report", origin), ..self }
        }
    }

    /// Checks the file, and gives what writes it anew for each handshake of a tunnel.
    pub(crate) fn writer(self) -> Result<Option<Arc<Observer>>, Failure> {
        let Some(first) = self.file()? else { return Ok(None) };
        let first = Mutex::new(Some(first));
        Ok(Some(Arc::new(move |negotiated, stats| {
            // The lock also keeps two reports from being written at once.
            let mut first = lock(&first);
            let file = first.take().map_or_else(|| self.file(), |file| Ok(Some(file)));
            let object = json(negotiated, stats);
            let written = file.and_then(|file| file.map_or(Ok(()), |file| file.write(&object)));
            written.map_err(|failure| format!("the report was not written: {failure}"))
        })))
    }
}

/// The object of `--report` and `demo --json`.
pub(crate) fn json(negotiated: &Negotiated, stats: HandshakeStats) -> Value {
    let fields = report::agreed(negotiated).chain(report::costs(stats));
    fields.map(|(name, value)| (name, value.convert::<Value>())).collect()
}

/// Where a report will go. It is checked before any connection is made.
pub(crate) enum File {
    /// A file that is made only once there is a report, so that a signal leaves no temporary file.
    Regular(PathBuf, Overwrite),
    /// A pipe or a device. It is kept open, since a pipe's reader would take a close for the end.
    Open(AtomicFile),
    /// Standard output is not opened by its path. If it is redirected to a file, that would give it
    /// a second position, and it would overwrite itself. The same holds for standard error.
    Stdout,
    Stderr,
}

impl File {
    fn new(path: &Path, force: bool) -> Result<Self, Failure> {
        match path.to_str() {
            Some("-" | "/dev/stdout") => return Ok(Self::Stdout),
            Some("/dev/stderr") => return Ok(Self::Stderr),
            _ => {}
        }
        let overwrite = options::overwrite(force || is_replaceable(path));
        let trial = AtomicFile::create(path, Access::Public, overwrite)?;
        Ok(match fs::metadata(path) {
            Ok(found) if !found.is_file() => Self::Open(trial),
            _ => Self::Regular(path.into(), overwrite),
        })
    }

    pub(crate) fn write(self, report: &Value) -> Result<(), Failure> {
        let file = match self {
            Self::Regular(path, overwrite) => AtomicFile::create(path, Access::Public, overwrite)?,
            Self::Open(file) => file,
            Self::Stdout => return output::print_json(report),
            Self::Stderr => {
                output::note(format_args!("{report:#}"));
                return Ok(());
            }
        };
        Ok(file.commit(format!("{report:#}\n").as_bytes())?)
    }
}

/// Whether a file holds nothing, or nothing but an earlier report.
fn is_replaceable(path: &Path) -> bool {
    let is_report = |content: &[u8]| {
        let parsed = serde_json::from_slice::<Value>(content);
        parsed.is_ok_and(|report| report.get("ms_to_authenticated").is_some())
    };
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() < 4096)
        && fs::read(path).is_ok_and(|content| content.is_empty() || is_report(&content))
}
