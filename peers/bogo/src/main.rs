//! BoGo, BoringSSL's protocol test suite, against kemtls. `docs/contributing/bogo.md` gives the method.
//!
//! `kemtls-bogo --runner PATH [PATTERN]...` starts the suite's runner and counts its results. The
//! runner starts this same program once for each case, as its shim.

mod groups;
mod shim;
mod suite;

use std::{env, path::Path, process::ExitCode};

fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.as_slice() {
        [option, runner, patterns @ ..] if option == "--runner" => {
            suite::run(Path::new(runner), patterns)
        }
        [] => anyhow::bail!("usage: kemtls-bogo --runner PATH [PATTERN]..."),
        flags => Ok(shim::run(flags)),
    }
}
