//! `kemtls tunnel`: the options of a plain listener whose connections are carried over TLS.

use std::sync::{Arc, Mutex};

use kemtls_pki::LoadOptions;
use kemtls_proxy::{
    Error, Observer,
    plan::{Endpoint, ListenerPlan, Origin, TunnelPlan},
};
use kemtls_util::sync::lock;

use crate::{
    config::{ListenerOptions, Resolve, Table, value},
    failure::Failure,
    options::ClientOptions,
    proxy::{ForwardingOptions, Start},
    report,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    report: report::Args,
    #[command(flatten)]
    listener: TunnelOptions,
    #[command(flatten)]
    start: Start,
}

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct TunnelOptions {
    /// Where to take plain connections, such as 127.0.0.1:5432 or unix:/run/db.sock; whoever can
    /// connect there speaks with our certificate
    #[arg(long, value_name = "ADDR", required_unless_present = "config")]
    #[serde(deserialize_with = "value::one")]
    listen: Option<Endpoint>,

    /// The server, or unix:PATH together with --name
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "config")]
    #[serde(deserialize_with = "value::one")]
    to: Option<Endpoint>,

    #[command(flatten)]
    #[serde(skip)]
    client: ClientOptions,

    #[command(flatten)]
    #[serde(skip)]
    forwarding: ForwardingOptions,
}

pub(crate) fn run(args: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    let observer = args.report.file()?.map(|first| report_writer(args.report, first));
    args.start.run(args.listener, observer, load)
}

/// Writes `--report` anew for each handshake, beginning with the file that was checked at the start.
fn report_writer(report: report::Args, first: report::File) -> Arc<Observer> {
    let first = Mutex::new(Some(first));
    Arc::new(move |negotiated, stats| {
        // The lock also keeps two reports from being written at once.
        let mut first = lock(&first);
        let file = first.take().map_or_else(|| report.file(), |file| Ok(Some(file)));
        let object = report::json(negotiated, stats);
        let written = file.and_then(|file| file.map_or(Ok(()), |file| file.write(&object)));
        written.map_err(|failure| format!("the report was not written: {failure}"))
    })
}

impl ListenerOptions for TunnelOptions {
    const COMMAND: &str = "tunnel";
    const OTHER_COMMAND: &str = "serve";

    fn read(mut table: Table<'_>) -> Result<ListenerPlan, Error> {
        let client = ClientOptions::take_from(&mut table)?;
        Self { client, forwarding: table.take()?, ..table.take()? }.plan(table.finish()?)
    }

    fn plan(self, origin: Origin) -> Result<ListenerPlan, Error> {
        Ok(ListenerPlan::Tunnel(Box::new(TunnelPlan {
            listen: self.listen.resolve(&origin).ok_or_else(|| origin.missing("listen"))?,
            to: self.to.resolve(&origin).ok_or_else(|| origin.missing("to"))?,
            forwarding: self.forwarding.plan(),
            client: self.client.plan(origin),
        })))
    }
}
