//! Revocation lists that an option names by a file or by a URL.

use std::{env, path::PathBuf};

use kemtls_pki::{Crl, LoadOptions, TrustStore};
use kemtls_proxy::plan::{CrlSource, Origin};

use crate::{
    acme::Agent,
    config::{Resolve, value},
    failure::Failure,
    output,
};

/// The variables that may name a folder for what we keep, and our place under each. systemd sets
/// the first two.
const HOMES: [(&str, &str); 4] = [
    ("STATE_DIRECTORY", "crl"),
    ("CACHE_DIRECTORY", "crl"),
    ("XDG_STATE_HOME", "kemtls/crl"),
    ("HOME", ".local/state/kemtls/crl"),
];

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(transparent)]
pub(crate) struct CrlCache {
    /// Keep the last good list of each --crl URL here [default: under systemd's state folder, or
    /// ~/.local/state/kemtls/crl]
    #[arg(long, value_name = "DIR")]
    #[serde(deserialize_with = "value::path")]
    crl_cache: Option<PathBuf>,
}

impl CrlCache {
    pub(crate) fn folder(&self, origin: &Origin) -> Option<PathBuf> {
        self.crl_cache.clone().resolve("crl-cache", origin).or_else(|| {
            HOMES.into_iter().find_map(|(variable, place)| {
                let home = env::split_paths(&env::var_os(variable)?).next()?;
                home.is_absolute().then(|| home.join(place))
            })
        })
    }

    /// Adds the lists of these files and URLs to `roots`, for a command that checks once.
    pub(crate) fn revoking(
        &self,
        roots: TrustStore,
        values: &[PathBuf],
        load: LoadOptions<'_>,
    ) -> Result<TrustStore, Failure> {
        let (mut lists, folder) = (Vec::new(), self.folder(&Origin::Flags));
        for source in sources(values, &Origin::Flags) {
            lists.extend(match source.kept_in(folder.as_deref()) {
                CrlSource::File(file) => Crl::load_with(file, load)?,
                CrlSource::Url(url) => {
                    let warn = |problem| output::warn(Failure::from(problem));
                    kemtls_proxy::fetch_crls(&url, &roots, &Agent(load), load, warn)?
                }
            });
        }
        Ok(roots.with_crls(lists)?)
    }
}

/// What the values of the option `crl` name.
pub(crate) fn sources(values: &[PathBuf], origin: &Origin) -> Vec<CrlSource> {
    let source = |value: &PathBuf| match CrlSource::new(value) {
        CrlSource::File(file) => CrlSource::File(file.resolve("crl", origin)),
        url => url,
    };
    values.iter().map(source).collect()
}
