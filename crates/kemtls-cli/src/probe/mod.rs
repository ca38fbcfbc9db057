//! `kemtls probe`: finds out what TLS 1.3 servers support, and which ClientHellos reach them.
//!
//! A probe makes about fifty handshakes with a server, one after the other, and sends no data. It
//! does not validate certificates, so it says what answers at an address, and not who.

mod fleet;
mod hello;
mod outcome;
mod report;
mod survey;
#[cfg(test)]
mod tests;
mod tls12;

use std::path::PathBuf;

use kemtls::{Requirement, ServerName};
use kemtls_pki::LoadOptions;

use self::{fleet::Target, report::Report, survey::Probe};
use crate::{failure::Failure, options::values::Time, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The servers; the port is 443 unless one is given
    #[arg(value_name = "HOST:PORT", required_unless_present = "targets")]
    addresses: Vec<Target>,
    /// Also probe the servers in this file: HOST:PORT on each line, and after it any name to ask
    /// for; - is standard input
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
    /// The name to ask for [default: HOST]
    #[arg(long)]
    name: Option<ServerName>,
    /// Exit with 1 unless every server can meet these: pq-kex, pq-auth, kemtls
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    require: Vec<Requirement>,
    /// How many servers to probe at a time
    #[arg(long, value_name = "N", default_value = "8")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// How long each handshake may take
    #[arg(long, value_name = "TIME", default_value = "3s")]
    handshake_timeout: Time,
    /// Print a line of JSON for each server
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    let mut targets = args.addresses;
    if let Some(file) = &args.targets {
        targets.extend(fleet::read(file, load)?);
    }
    let probe = |Target { address, name }: &Target| {
        let name = name.as_ref().or(args.name.as_ref()).unwrap_or(address.host()).clone();
        let probe = Probe { address: address.clone(), name, timeout: args.handshake_timeout.0 };
        Report::new(probe, &args.require)
    };
    let (count, mut problems, mut separator) = (targets.len(), Vec::new(), "");
    fleet::each(&targets, args.jobs.into(), probe, |report| {
        problems.extend(report.problem());
        if args.json {
            output::print(&format!("{}\n", report.json()))
        } else if count > 1 || report.has_findings() {
            output::print(&format!("{}{}", std::mem::replace(&mut separator, "\n"), report.text()))
        } else {
            Ok(())
        }
    })?;
    match (problems.as_slice(), count) {
        ([], _) => Ok(()),
        ([problem], 1) => Err(Failure::new(problem)),
        (_, _) => Err(Failure::new(format_args!(
            "{} of {count} servers failed\n  {}",
            problems.len(),
            problems.join("\n  ")
        ))),
    }
}
