//! `kemtls serve`

use kemtls_pki::LoadOptions;
pub(crate) use kemtls_proxy::Serve as Args;

use crate::{failure::Failure, output, tls};

pub(crate) fn run(args: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    conclude(args.run(load)?)
}

/// Only `--check` has something left to say.
pub(crate) fn conclude(checked: Option<Vec<String>>) -> Result<(), Failure> {
    let Some(warnings) = checked else { return Ok(()) };
    warnings.iter().for_each(|warning| tls::warn(warning));
    output::print("ok: the options and the files that they name are valid\n")
}
