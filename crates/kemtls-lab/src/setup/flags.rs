//! Set-ups from the command line: every combination of what the flags list.

use std::path::PathBuf;

use anyhow::Result;
use kemtls_traits::{Algorithms, KeyAlgorithm};

use super::{DEFAULT_GROUP, DEFAULT_KEY, MAX_SETUPS, Savings, Setup, file};
use crate::failure::usage;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Switch {
    #[value(alias = "no")]
    Off,
    #[value(alias = "yes")]
    On,
    Both,
}

impl Switch {
    pub(crate) fn values(self) -> &'static [bool] {
        match self {
            Self::Off => &[false],
            Self::On => &[true],
            Self::Both => &[false, true],
        }
    }
}

#[derive(clap::Args)]
#[group(id = "setup")]
#[command(next_help_heading = "Set-ups")]
pub(crate) struct Flags {
    /// Key exchange groups [default: X25519MLKEM768]
    #[arg(long, visible_alias = "kex", value_name = "LIST", value_delimiter = ',')]
    pub(crate) groups: Vec<String>,
    /// The algorithms of the server's key: a KEM means KEMTLS, a signature TLS 1.3 [default:
    /// MLKEM768-X25519,ML-DSA-65]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) auth: Vec<String>,
    /// Whether the client has the server's chain already: PDK, or TLS with cached information
    #[arg(long, value_name = "WHEN", num_args = 0..=1, default_missing_value = "on")]
    pub(crate) cache: Option<Switch>,
    /// Whether the client has a certificate too
    #[arg(long, value_name = "WHEN", num_args = 0..=1, default_missing_value = "on")]
    client_auth: Option<Switch>,
    /// The algorithm of the client's key: a KEM for KEMTLS, a signature for TLS 1.3, or one of each.
    /// It turns --client-auth on [default: the server's]
    #[arg(long, value_name = "ALG", value_delimiter = ',')]
    client_alg: Vec<String>,
    /// Whether each side has the issuer already, so that chains go without it [default: off]
    #[arg(long, value_name = "WHEN", num_args = 0..=1, default_missing_value = "on")]
    known_issuers: Option<Switch>,
    /// Whether, in mutual PDK, the server has the client's chain already [default: off]
    #[arg(long, value_name = "WHEN", num_args = 0..=1, default_missing_value = "on")]
    kept_certificate: Option<Switch>,
    /// The signature on leaves [default: that of a signing key, or one of a KEM's level]
    #[arg(long, value_name = "SIG")]
    issuer_alg: Option<String>,
    /// The signature on the issuer [default: as --issuer-alg]
    #[arg(long, value_name = "SIG")]
    root_alg: Option<String>,
    /// Read the set-ups from a TOML file instead
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["groups", "auth", "cache", "client_auth", "issuer_alg", "root_alg"])]
    #[arg(conflicts_with_all = ["known_issuers", "kept_certificate", "client_alg"])]
    setups: Option<PathBuf>,
}

impl Flags {
    /// The set-ups, a classical one among them. `client_auth` stands in for that flag.
    pub(crate) fn setups(&self, table: &Algorithms, client_auth: Switch) -> Result<Vec<Setup>> {
        let client_auth = if self.client_alg.is_empty() { client_auth } else { Switch::On };
        let mut setups = match &self.setups {
            Some(path) => file::read(path, table)?,
            None => self.combinations(table, self.client_auth.unwrap_or(client_auth))?,
        };
        if !setups.iter().any(Setup::is_classical) {
            let mut classical = Setup::classical(table)?;
            while setups.iter().any(|other| other.name == classical.name) {
                classical.name += " TLS";
            }
            setups.insert(0, classical);
        }
        if setups.len() > MAX_SETUPS {
            let count = setups.len();
            return Err(usage(format!("that is {count} set-ups; a run takes up to {MAX_SETUPS}")));
        }
        Ok(setups)
    }

    fn combinations(&self, table: &Algorithms, client_auth: Switch) -> Result<Vec<Setup>> {
        let signature = |name: &Option<String>| name.as_ref().map(|name| table.signature(name));
        let issuer = signature(&self.issuer_alg).transpose()?;
        let root = signature(&self.root_alg).transpose()?;
        let (mut setups, client_keys) = (Vec::new(), client_keys(&self.client_alg, table)?);
        for group in or_default(&self.groups, &[DEFAULT_GROUP]) {
            for key in or_default(&self.auth, &[DEFAULT_KEY, "ML-DSA-65"]) {
                let mut plain = Setup::new(table, table.group(group)?, table.key_algorithm(key)?)?;
                plain.issuer = issuer.unwrap_or(plain.issuer);
                plain.root = root.unwrap_or(plain.issuer);
                for &mutual in client_auth.values() {
                    for &cached in self.cache.unwrap_or(Switch::Both).values() {
                        for savings in self.savings() {
                            let setup = Setup { cached, mutual, ..plain.clone() };
                            let setup = setup.with_client(&client_keys).saving(savings);
                            setups.extend((!setups.contains(&setup)).then_some(setup));
                        }
                    }
                }
            }
        }
        let is_used = |key: &&KeyAlgorithm| {
            setups
                .iter()
                .any(|setup| setup.mutual && setup.client_key.unwrap_or(setup.key) == **key)
        };
        match client_keys.iter().find(|key| !is_used(key)) {
            Some(key) => Err(usage(format!(
                "no client can use {key}: it needs --client-auth, and a key of its kind in --auth"
            ))),
            None => Ok(setups),
        }
    }

    fn savings(&self) -> impl Iterator<Item = Savings> {
        let [known, kept] = [self.known_issuers, self.kept_certificate]
            .map(|it| it.unwrap_or(Switch::Off).values());
        known.iter().flat_map(move |&known_issuers| {
            kept.iter().map(move |&kept_certificate| Savings { known_issuers, kept_certificate })
        })
    }
}

/// What `--client-alg` names.
pub(crate) fn client_keys(names: &[String], table: &Algorithms) -> Result<Vec<KeyAlgorithm>> {
    let keys = names.iter().map(|name| table.key_algorithm(name)).collect::<Result<Vec<_>, _>>()?;
    let kems = keys.iter().filter(|key| matches!(key, KeyAlgorithm::Kem(_))).count();
    if kems > 1 || keys.len() - kems > 1 {
        return Err(usage("--client-alg takes at most one KEM and one signature"));
    }
    Ok(keys)
}

pub(crate) fn or_default<'a>(given: &'a [String], default: &[&'a str]) -> Vec<&'a str> {
    if given.is_empty() { default.into() } else { given.iter().map(String::as_str).collect() }
}
