//! The flags that stand beside `--config`. Each replaces the key of the same name.

use std::{collections::HashSet, sync::Arc};

use clap::{ArgMatches, FromArgMatches, parser::ValueSource};
use kemtls_proxy::Error;

/// What was typed on the command line, without the defaults that clap adds.
#[derive(Default)]
pub(crate) struct Flags {
    matches: ArgMatches,
    /// The keys that the flags replace.
    pub(super) keys: Arc<HashSet<String>>,
}

impl Flags {
    /// `all` are the matches of the subcommand.
    pub(crate) fn new(all: &ArgMatches) -> Self {
        let (mut matches, mut keys) = (all.clone(), HashSet::new());
        for id in all.ids().map(|id| id.as_str()) {
            if all.value_source(id) == Some(ValueSource::CommandLine) {
                keys.insert(id.replace('_', "-"));
            } else {
                // A switch that is absent must not turn off its key. Only an unknown id fails here.
                let _ = matches.try_clear_id(id);
            }
        }
        Self { matches, keys: keys.into() }
    }

    /// Puts the flags in the place of the options that a file gave.
    pub(super) fn over<T: FromArgMatches>(&self, mut options: T) -> Result<T, Error> {
        if !self.keys.is_empty() {
            let updated = options.update_from_arg_matches(&self.matches);
            updated.map_err(|error| Error::WrongCall(error.to_string()))?;
        }
        Ok(options)
    }
}
