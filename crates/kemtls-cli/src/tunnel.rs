//! `kemtls tunnel`: the options of a plain listener whose connections are carried over TLS.

use kemtls_proxy::{
    Error,
    plan::{Endpoint, ListenerPlan, Origin, TunnelPlan},
};

use crate::{
    config::{Flags, ListenerOptions, Resolve, Startup, Table, value},
    failure::Failure,
    options::{ClientOptions, Limits, values::Targets},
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

    /// With --cert, allow listening beyond loopback, where other machines can use our certificate
    #[arg(long)]
    expose: bool,

    /// The server, HOST:PORT or else unix:PATH together with --name; several take turns
    #[arg(long, value_name = "LIST", required_unless_present = "config")]
    #[serde(deserialize_with = "value::many")]
    to: Vec<Targets>,

    #[command(flatten)]
    #[serde(skip)]
    client: ClientOptions,

    #[command(flatten)]
    #[serde(skip)]
    forwarding: ForwardingOptions,
}

pub(crate) fn run(args: Args, limits: Limits, flags: &Flags) -> Result<(), Failure> {
    args.start.run(args.listener, Startup { limits, report: args.report }, flags)
}

impl ListenerOptions for TunnelOptions {
    const COMMAND: &str = "tunnel";
    const OTHER_COMMAND: &str = "serve";
    const HAS_REPORT: bool = true;

    fn take_from(table: &mut Table<'_>) -> Result<Self, Error> {
        let client = ClientOptions::take_from(table)?;
        Ok(Self { client, forwarding: table.take()?, ..table.take()? })
    }

    fn plan(self, origin: Origin) -> Result<ListenerPlan, Error> {
        Ok(ListenerPlan::Tunnel(Box::new(TunnelPlan {
            listen: self
                .listen
                .resolve("listen", &origin)
                .ok_or_else(|| origin.missing("listen"))?,
            expose: self.expose,
            to: Targets::join(self.to).resolve("to", &origin),
            forwarding: self.forwarding.plan(),
            client: self.client.plan(origin),
        })))
    }
}
