//! The options that `connect` and `tunnel` share.

use std::path::PathBuf;

use kemtls::{Requirement, ServerName};
use kemtls_proxy::{
    Error,
    plan::{ClientPlan, Origin},
};

use super::TlsOptions;
use crate::config::{Resolve, Table, value};

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ClientOptions {
    /// Trust the roots in this file or folder [default: the system's, unless --server-key is given]
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::path")]
    ca: Option<PathBuf>,

    /// The name or URI that the server's certificate must have [default: HOST]
    #[arg(long)]
    #[serde(deserialize_with = "value::one")]
    name: Option<ServerName>,

    /// Keep validated chains here; the next connection then uses PDK or cached information
    #[arg(long, value_name = "DIR")]
    #[serde(deserialize_with = "value::path")]
    cache: Option<PathBuf>,

    /// Pin this public key, or this certificate's, and use PDK
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::path")]
    server_key: Option<PathBuf>,

    /// Send nothing to a server that falls short of these: pq-kex, pq-auth, kemtls
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    require: Vec<Requirement>,

    /// Save a round trip by sending before the server's Finished, without full forward secrecy
    #[arg(long)]
    early: bool,

    /// Accept a classical group or key from a server that is known to be post-quantum
    #[arg(long)]
    allow_downgrade: bool,

    #[command(flatten)]
    #[serde(skip)]
    tls: TlsOptions,
}

impl ClientOptions {
    pub(crate) fn take_from(table: &mut Table<'_>) -> Result<Self, Error> {
        Ok(Self { tls: table.take()?, ..table.take()? })
    }

    pub(crate) fn plan(self, origin: Origin) -> ClientPlan {
        ClientPlan {
            ca: self.ca.resolve("ca", &origin),
            name: self.name,
            cache: self.cache.resolve("cache", &origin),
            server_key: self.server_key.resolve("server-key", &origin),
            require: self.require,
            early: self.early,
            allow_downgrade: self.allow_downgrade,
            tls: self.tls.plan(&origin),
            origin,
        }
    }
}
