//! The configurations that serve particular names.

use std::collections::HashMap;

use crate::{ConfigError, Error, ServerConfig, ServerName};

#[derive(Default)]
pub(super) struct Sites {
    exact: HashMap<String, ServerConfig>,
    /// By what follows `*.`.
    wildcards: HashMap<String, ServerConfig>,
}

impl Sites {
    pub(super) fn new(patterns: Vec<(String, ServerConfig)>) -> Result<Self, Error> {
        let mut sites = Self::default();
        for (pattern, config) in patterns {
            let domain = pattern.trim().strip_prefix("*.");
            let (map, name) = match domain {
                Some(domain) => (&mut sites.wildcards, domain),
                None => (&mut sites.exact, pattern.as_str()),
            };
            let name = ServerName::parse(name)?;
            let name =
                name.dns_name().ok_or_else(|| ConfigError::NameIsAddress(pattern.clone()))?;
            if !config.0.sites.is_empty() || config.0.resolver.is_some() {
                return Err(ConfigError::NestedNames(pattern).into());
            }
            config.0.check_requirements(Some(name).filter(|_| domain.is_none()))?;
            if map.insert(name.into(), config).is_some() {
                return Err(ConfigError::DuplicateName(pattern).into());
            }
        }
        Ok(sites)
    }

    /// `name` is in lower case, without a final dot.
    pub(super) fn find(&self, name: &str) -> Option<&ServerConfig> {
        let domain = || name.split_once('.').filter(|(label, _)| !label.is_empty());
        self.exact.get(name).or_else(|| self.wildcards.get(domain()?.1))
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.wildcards.is_empty()
    }
}
