//! What a client asks of a lab server outside TLS: one line of JSON, and one in answer.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use kemtls::{ClientConfig, Identity, ServerName, TrustStore};
use kemtls_pki::{Chain, PrivateKey};
use kemtls_traits::Algorithms;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{cost::Cost, settings::configure};
use crate::setup::{Description, Setup};

/// It rises when an older peer would misunderstand.
pub(super) const VERSION: u32 = 1;
const MAX_REPLY: u64 = 64 << 20;
const STRANGER: &str = "it does not answer as `kemtls-lab serve` does";

#[derive(Serialize, Deserialize)]
pub(super) struct Request<Q> {
    pub(super) kemtls_lab: u32,
    pub(super) question: Q,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Question {
    Prepare(Box<Description>),
}

/// All that a client needs for a set-up. The keys protect nothing, so they travel in the clear.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub(super) server_name: String,
    /// With its issuer, if that is to be known.
    pub(super) root: String,
    /// The chain and the key of a client.
    pub(super) client: Option<(String, String)>,
    pub(crate) cost: Cost,
    pub(crate) congestion: String,
}

pub(crate) fn prepare(server: TcpStream, setup: &Setup) -> Result<Credentials> {
    let description = setup.describe();
    let context = format!("the lab server cannot prepare {}", description.title());
    ask(server, Question::Prepare(description.into())).context(context)
}

impl Credentials {
    /// A client for this set-up, and the name to ask for. A cache starts empty.
    pub(crate) fn client(
        &self,
        setup: &Setup,
        table: &Algorithms,
        timeout: Duration,
    ) -> Result<(ClientConfig, ServerName)> {
        let mut builder = configure(ClientConfig::builder(), setup, table)
            .trust(TrustStore::from_bytes_with(self.root.as_bytes(), table)?)
            // So that both moments can be timed.
            .send_before_server_finished(true)
            .handshake_timeout(timeout);
        if setup.cached {
            builder = builder.cache_in_memory();
        }
        if let Some((chain, key)) = &self.client {
            let chain = Chain::from_bytes_with(chain.as_bytes(), table)?;
            let key = PrivateKey::from_bytes_with(key.as_bytes(), table)?;
            builder = builder.identity(Identity::new_with(chain, key, table)?);
        }
        Ok((builder.build()?, ServerName::parse(&self.server_name)?))
    }
}

fn ask<T: DeserializeOwned>(mut server: TcpStream, question: Question) -> Result<T> {
    let line = serde_json::to_string(&Request { kemtls_lab: VERSION, question })? + "\n";
    let mut reply = Vec::new();
    server.write_all(line.as_bytes())?;
    server.take(MAX_REPLY).read_to_end(&mut reply).map_err(|error| match error.kind() {
        std::io::ErrorKind::WouldBlock => anyhow!("no answer came in time (set by --timeout)"),
        _ => anyhow!("{STRANGER}: {error}"),
    })?;
    read_reply(&reply)
}

pub(crate) fn read_reply<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    let reply: Result<T, String> = serde_json::from_slice(reply).ok().context(STRANGER)?;
    reply.map_err(anyhow::Error::msg)
}
