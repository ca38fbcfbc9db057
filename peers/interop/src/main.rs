//! Runs kemtls against rustls, OpenSSL and Go. `cargo xtask interop` supplies the programs.

mod cases;
mod dialogue;
mod facts;
mod meeting;
mod pki;
mod process;
mod relay;
mod stack;
mod wire;

use std::{
    collections::BTreeMap, env, path::PathBuf, process::ExitCode, sync::Mutex, thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{cases::Case, pki::Pki, stack::Stack};

/// The longest that anything is waited for. Only a failure on a busy machine comes near it.
const PATIENCE: Duration = Duration::from_secs(20);

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [kemtls, openssl, go, filters @ ..] = arguments.as_slice() else {
        bail!("usage: kemtls-interop KEMTLS OPENSSL GO_PEER [WORDS...]");
    };
    let [kemtls, openssl, go] = [kemtls, openssl, go].map(PathBuf::from);
    let folder = tempfile::tempdir().context("cannot make a folder for certificates")?;
    let pki = Pki::new(folder.path(), &kemtls, &openssl);
    let ours: [&dyn Stack; 2] = [&stack::Library, &stack::Binary(kemtls)];
    let stock: [&dyn Stack; 3] = [&stack::Rustls, &stack::OpenSsl(openssl), &stack::Go(go)];

    let mut cases = cases::all(&pki, ours, stock);
    cases.retain(|case| filters.iter().all(|words| case.name.contains(words)));
    ensure!(!cases.is_empty(), "no case has all of {filters:?} in its name");

    let (mut passed, mut failed) = (0, 0);
    for (peer, tally) in run(&cases) {
        println!("{peer:<8} {} cases, {} failed", tally.passed + tally.failed, tally.failed);
        passed += tally.passed;
        failed += tally.failed;
    }
    println!("{passed} passed, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

fn run(cases: &[Case<'_>]) -> BTreeMap<&'static str, Tally> {
    let queue = Mutex::new(cases.iter());
    let next = || queue.lock().unwrap().next();
    let tallies = Mutex::new(BTreeMap::<_, Tally>::new());
    let work = || {
        while let Some(case) = next() {
            let result = (case.check)();
            let mut tallies = tallies.lock().unwrap();
            let tally = tallies.entry(case.peer).or_default();
            match result {
                Ok(()) => tally.passed += 1,
                Err(error) => {
                    tally.failed += 1;
                    println!("FAILED {}\n  {error:#}", case.name);
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(2, usize::from) {
            scope.spawn(work);
        }
    });
    tallies.into_inner().unwrap()
}
