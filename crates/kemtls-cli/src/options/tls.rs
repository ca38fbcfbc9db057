//! The options that `serve`, `tunnel` and `connect` share.

use std::path::PathBuf;

use kemtls::defaults;
use kemtls_proxy::plan::{Origin, TlsPlan};

use super::{
    crl::{self, CrlCache},
    values::{Count, GroupName, MessageSize, ProtocolName, Time, with_default},
};
use crate::config::{Resolve, value};

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct TlsOptions {
    /// Our certificate chain; repeat it, with --key, to have the best one chosen for each peer
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::paths")]
    cert: Vec<PathBuf>,

    /// The private key of each --cert, in the same order
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::paths")]
    key: Vec<PathBuf>,

    /// Refuse peers whose certificates these revocation lists name; may be repeated
    #[arg(long, value_name = "FILE|URL")]
    #[serde(deserialize_with = "value::paths")]
    crl: Vec<PathBuf>,

    #[command(flatten)]
    pub(crate) crl_cache: CrlCache,

    /// Key exchange groups, preferred first [default: all standard ones]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    groups: Vec<GroupName>,

    /// Cipher suites, preferred first [default: all three]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    cipher_suites: Vec<String>,

    /// Application protocols, preferred first
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    alpn: Vec<ProtocolName>,

    /// Send and ask for whole chains, even where the receiver has their issuers
    #[arg(long)]
    no_known_issuers: bool,

    /// Have a client send its certificate in every handshake, instead of naming a kept one
    #[arg(long)]
    no_kept_certificate: bool,

    #[arg(long, value_name = "SIZE", help_heading = "Limits", help = max_message_size_help())]
    #[serde(deserialize_with = "value::one")]
    max_message_size: Option<MessageSize>,

    #[arg(long, value_name = "SIZE", help_heading = "Limits", help = max_certificate_size_help())]
    #[serde(deserialize_with = "value::one")]
    max_certificate_size: Option<MessageSize>,

    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(help = with_default("The most certificates in a chain", defaults::MAX_CHAIN))]
    #[serde(deserialize_with = "value::one")]
    max_chain: Option<Count>,

    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    #[arg(help = with_default(
        "How long a handshake may take, as in 500ms, 10s or 1m30s",
        Time(defaults::HANDSHAKE_TIMEOUT),
    ))]
    #[serde(deserialize_with = "value::one")]
    handshake_timeout: Option<Time>,

    /// How long a connection may stand still once one direction is closed [default: for ever]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    #[serde(deserialize_with = "value::one")]
    half_close_timeout: Option<Time>,
}

impl TlsOptions {
    pub(crate) fn plan(self, origin: &Origin) -> TlsPlan {
        let (crl, cache) = (crl::sources(&self.crl, origin), self.crl_cache.folder(origin));
        TlsPlan {
            cert: self.cert.resolve("cert", origin),
            key: self.key.resolve("key", origin),
            crl: crl.into_iter().map(|source| source.kept_in(cache.as_deref())).collect(),
            groups: self.groups.into_iter().map(|GroupName(group)| group).collect(),
            cipher_suites: self.cipher_suites,
            alpn: self.alpn.into_iter().map(|ProtocolName(name)| name).collect(),
            no_known_issuers: self.no_known_issuers,
            no_kept_certificate: self.no_kept_certificate,
            max_message_size: self.max_message_size.map(|MessageSize(bytes)| bytes),
            max_certificate_size: self.max_certificate_size.map(|MessageSize(bytes)| bytes),
            max_chain: self.max_chain.map(|Count(count)| count),
            handshake_timeout: self.handshake_timeout.map(Into::into),
            half_close_timeout: self.half_close_timeout.map(Into::into),
        }
    }
}

pub(crate) fn max_message_size_help() -> String {
    with_default("The largest handshake message to take", MessageSize(defaults::MAX_MESSAGE_SIZE))
}

pub(crate) fn max_certificate_size_help() -> String {
    let default = MessageSize(defaults::MAX_CERTIFICATE_SIZE);
    with_default(
        "The largest Certificate message to take where Classic McEliece is offered",
        format_args!("{default}, or --max-message-size if that is given"),
    )
}
