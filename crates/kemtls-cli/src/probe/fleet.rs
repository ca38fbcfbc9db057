//! The servers to probe, and the threads that take some of them at a time.

use std::{
    collections::BTreeMap,
    path::Path,
    str::FromStr,
    sync::{Mutex, mpsc},
    thread,
};

use kemtls::{Address, ServerName};
use kemtls_pki::LoadOptions;
use kemtls_util::{sync::lock, text::look_alike_hint};

use crate::{failure::Failure, runtime::cannot_start};

/// `HOST[:PORT] [NAME]`.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) address: Address,
    pub(super) name: Option<ServerName>,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words = text.split_whitespace();
        let (Some(address), name, None) = (words.next(), words.next(), words.next()) else {
            return Err("expected HOST:PORT, and at most a name after it".into());
        };
        let has_port = address.contains(':') && !address.ends_with(']');
        let address = if has_port { address.parse() } else { format!("{address}:443").parse() };
        Ok(Self {
            address: address.map_err(|error: kemtls::Error| error.to_string())?,
            name: name.map(ServerName::parse).transpose().map_err(|error| error.to_string())?,
        })
    }
}

/// Reads one target from each line. `#` begins a comment.
pub(super) fn read(file: &Path, load: LoadOptions<'_>) -> Result<Vec<Target>, Failure> {
    let text =
        load.read_text(if file == Path::new("-") { Path::new("/dev/stdin") } else { file })?;
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = lines.map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
    let targets = lines.filter(|(line, _)| !line.is_empty()).map(|(line, number): (_, u64)| {
        line.parse().map_err(|problem| {
            let hint = look_alike_hint(line, 0..line.len());
            Failure::new(format_args!("{}:{number}: {problem}{hint}", file.display()))
        })
    });
    match targets.collect::<Result<Vec<_>, _>>()? {
        none if none.is_empty() => {
            Err(Failure::new(format_args!("{} names no server", file.display())))
        }
        targets => Ok(targets),
    }
}

/// Runs `work` on `jobs` targets at a time, and passes the results to `take` in the targets' order.
pub(super) fn each<T: Send>(
    targets: &[Target],
    jobs: usize,
    work: impl Fn(&Target) -> T + Sync,
    mut take: impl FnMut(T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let queue = Mutex::new(targets.iter().enumerate());
    let next = || lock(&queue).next();
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in vec![sender; jobs.min(targets.len())] {
            let (next, work) = (&next, &work);
            // A worker stops once nobody takes its results.
            let worker = move || {
                std::iter::from_fn(next)
                    .all(|(index, target)| sender.send((index, work(target))).is_ok())
            };
            thread::Builder::new().spawn_scoped(scope, worker).map_err(cannot_start)?;
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, result) in results {
            early.insert(index, result);
            while let Some(result) = early.remove(&due) {
                take(result)?;
                due += 1;
            }
        }
        Ok(())
    })
}
