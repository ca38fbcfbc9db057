use super::{ClientOptions, waits::Waits};
use crate::{
    Error,
    file::{Origin, Table},
    net::Endpoint,
    relay::Timeouts,
};

/// One listener for plain connections, and the server that they are carried to.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub(crate) struct TunnelOptions {
    /// Where to take plain connections, such as 127.0.0.1:5432 or unix:/run/db.sock; whoever can
    /// connect there speaks with our certificate
    #[arg(long, value_name = "ADDR", required_unless_present = "config")]
    pub(crate) listen: Option<Endpoint>,
    /// The server, or unix:PATH together with --name
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "config")]
    pub(crate) to: Option<Endpoint>,
    #[command(flatten)]
    pub(crate) client: ClientOptions,
    #[command(flatten)]
    waits: Waits,
    #[arg(skip)]
    pub(crate) origin: Origin,
}

impl TunnelOptions {
    pub(crate) fn read(mut table: Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            listen: table.endpoint("listen")?,
            to: table.endpoint("to")?,
            client: ClientOptions::read(&mut table)?,
            waits: Waits::read(&mut table)?,
            origin: table.finish()?,
        })
    }

    pub(crate) fn timeouts(&self) -> Timeouts {
        self.waits.with(&self.client.tls)
    }
}
