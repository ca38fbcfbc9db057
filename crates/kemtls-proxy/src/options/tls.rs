use std::{path::PathBuf, time::Duration};

use kemtls::{
    ALGORITHMS, Builder, Identity,
    algorithms::Info,
    pki::{LoadOptions, Usage},
};

use super::{parse_duration, parse_size, values::parse_count};
use crate::{
    Error,
    file::{Origin, Table},
    load::Loader,
};

/// What clients and servers share.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub(crate) struct TlsOptions {
    /// Our certificate chain; repeat it, with --key, to have the best one chosen for each peer
    #[arg(long, value_name = "FILE")]
    pub(crate) cert: Vec<PathBuf>,
    /// The private key of each --cert, in the same order
    #[arg(long, value_name = "FILE")]
    pub(crate) key: Vec<PathBuf>,
    /// Refuse peers whose certificates these revocation lists name; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) crl: Vec<PathBuf>,
    /// Key exchange groups, preferred first [default: all standard ones]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    groups: Vec<String>,
    /// Cipher suites, preferred first [default: all three]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    cipher_suites: Vec<String>,
    /// Application protocols, preferred first
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_protocol)]
    pub(crate) alpn: Vec<String>,
    /// The largest handshake message to take [default: 128KiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_message_size, help_heading = "Limits")]
    max_message_size: Option<u64>,
    /// The largest Certificate message to take where Classic McEliece is offered [default: 2MiB,
    /// or --max-message-size if that is given]
    #[arg(long, value_name = "SIZE", value_parser = parse_message_size, help_heading = "Limits")]
    max_certificate_size: Option<u64>,
    /// The most certificates in a chain [default: 8]
    #[arg(long, value_name = "N", value_parser = parse_count, help_heading = "Limits")]
    max_chain: Option<usize>,
    /// How long a handshake may take, in ms, s, m or h [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    handshake_timeout: Option<Duration>,
    /// How long a connection may stand still once one direction is closed [default: for ever]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    pub(super) half_close_timeout: Option<Duration>,
}

impl TlsOptions {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            cert: table.paths("cert")?,
            key: table.paths("key")?,
            crl: table.paths("crl")?,
            groups: table.list("groups", |name| ALGORITHMS.group(name).map(|_| name.into()))?,
            cipher_suites: table.list("cipher-suites", str::parse)?,
            alpn: table.list("alpn", parse_protocol)?,
            max_message_size: table.one("max-message-size", parse_message_size)?,
            max_certificate_size: table.one("max-certificate-size", parse_message_size)?,
            max_chain: table.one("max-chain", parse_count)?,
            handshake_timeout: table.one("handshake-timeout", parse_duration)?,
            half_close_timeout: table.one("half-close-timeout", parse_duration)?,
        })
    }

    pub(crate) fn handshake_timeout(&self) -> Duration {
        self.handshake_timeout.unwrap_or(Duration::from_secs(10))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.cert.iter().chain(&self.key).chain(&self.crl)
    }

    /// The groups that were named; none for the default.
    pub(crate) fn groups(&self) -> Result<Vec<&'static Info>, Error> {
        let rows = self.groups.iter().map(|name| ALGORITHMS.group(name).map(|row| &row.info));
        Ok(rows.collect::<Result<_, _>>().map_err(kemtls::Error::from)?)
    }

    pub(crate) fn identities(
        &self,
        side: Usage,
        origin: &Origin,
        loader: &mut Loader<'_>,
    ) -> Result<Vec<Identity>, Error> {
        // A wrong call is reported before any file is read.
        self.groups()?;
        let identities = self.pairs(("cert", &self.cert), ("key", &self.key), origin, loader)?;
        for (index, (identity, file)) in identities.iter().zip(&self.cert).enumerate() {
            loader.vet(identity, side, file).map_err(|error| origin.blame("cert", index, error))?;
        }
        Ok(identities)
    }

    /// Loads the chains of one option with the keys of another.
    pub(crate) fn pairs(
        &self,
        (certs_option, certs): (&str, &[PathBuf]),
        (keys_option, keys): (&str, &[PathBuf]),
        origin: &Origin,
        loader: &Loader<'_>,
    ) -> Result<Vec<Identity>, Error> {
        if certs.len() != keys.len() {
            let (cert, key) = (origin.name(certs_option), origin.name(keys_option));
            let counts = format!("{} {cert} and {} {key}", certs.len(), keys.len());
            let problem = format!("each {cert} needs its {key}, but there are {counts}");
            return Err(origin.wrong(certs_option, problem));
        }
        // A limit that is lowered for peers must not refuse our own chain.
        let load = loader.options.max_chain(self.max_chain().max(LoadOptions::DEFAULT_MAX_CHAIN));
        let pairs = certs.iter().zip(keys).enumerate().map(|(index, (cert, key))| {
            Identity::load_with(cert, key, load).map(|new| loader.reuse(new, cert)).map_err(
                |error| {
                    let is_key = error.to_string().contains(&*key.to_string_lossy());
                    origin.blame(if is_key { keys_option } else { certs_option }, index, error)
                },
            )
        });
        pairs.collect()
    }

    pub(crate) fn apply<C>(&self, mut builder: Builder<C>, loader: &Loader<'_>) -> Builder<C> {
        if !self.groups.is_empty() {
            builder = builder.groups(&self.groups);
        }
        if !self.cipher_suites.is_empty() {
            builder = builder.cipher_suites(&self.cipher_suites);
        }
        if let Some(log) = &loader.key_log {
            builder = builder.key_log(log.clone());
        }
        if let Some(bytes) = self.max_message_size {
            builder = builder.max_message_size(bytes.try_into().unwrap_or(usize::MAX));
        }
        if let Some(bytes) = self.max_certificate_size {
            builder = builder.max_certificate_size(bytes.try_into().unwrap_or(usize::MAX));
        }
        builder
            .alpn(&self.alpn)
            .max_chain(self.max_chain())
            .handshake_timeout(self.handshake_timeout())
    }

    fn max_chain(&self) -> usize {
        self.max_chain.unwrap_or(LoadOptions::DEFAULT_MAX_CHAIN)
    }
}

fn parse_message_size(text: &str) -> Result<u64, &'static str> {
    let size = parse_size(text)?;
    (size >= 64).then_some(size).ok_or("no hello or certificate fits in fewer than 64 bytes")
}

pub(super) fn parse_protocol(name: &str) -> Result<String, &'static str> {
    let name = name.trim();
    let fits = (1..=255).contains(&name.len());
    fits.then(|| name.into()).ok_or("an application protocol's name has 1 to 255 bytes")
}
