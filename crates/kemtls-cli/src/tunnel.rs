//! `kemtls tunnel`

use std::sync::{Mutex, PoisonError};

use kemtls_pki::LoadOptions;

use crate::{failure::Failure, report, serve};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    report: report::Args,
    #[command(flatten)]
    tunnel: kemtls_proxy::Tunnel,
}

pub(crate) fn run(Args { report, mut tunnel }: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    if let Some(first) = report.file()? {
        let first = Mutex::new(Some(first));
        tunnel = tunnel.observed_by(move |negotiated, stats| {
            // The lock also keeps two reports from being written at once.
            let mut first = first.lock().unwrap_or_else(PoisonError::into_inner);
            let file = first.take().map_or_else(|| report.file(), |file| Ok(Some(file)));
            let object = report::json(negotiated, stats);
            let written = file.and_then(|file| file.map_or(Ok(()), |file| file.write(&object)));
            written.map_err(|failure| format!("the report was not written: {failure}"))
        });
    }
    serve::conclude(tunnel.run(load)?)
}
