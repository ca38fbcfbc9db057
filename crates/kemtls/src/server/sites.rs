//! The configurations that serve particular names.

use std::collections::HashMap;

use kemtls_pki::NamePattern;

use crate::{ConfigError, Error, ServerConfig};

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
            let parsed = NamePattern::parse(&pattern)?;
            let map = if parsed.is_wildcard() { &mut sites.wildcards } else { &mut sites.exact };
            let name = parsed.name().dns_name();
            let name = name.ok_or_else(|| ConfigError::NameIsAddress(pattern.clone()))?;
            if !config.0.sites.is_empty() || config.0.resolver.is_some() {
                return Err(ConfigError::NestedNames(pattern).into());
            }
            config.0.check_requirements(Some(name).filter(|_| !parsed.is_wildcard()))?;
            if map.insert(name.into(), config).is_some() {
                return Err(ConfigError::DuplicateName(pattern).into());
            }
        }
        Ok(sites)
    }

    /// `name` is in lower case, without a final dot.
    pub(super) fn find(&self, name: &str) -> Option<&ServerConfig> {
        self.exact.get(name).or_else(|| self.wildcards.get(NamePattern::wildcard_domain(name)?))
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.wildcards.is_empty()
    }
}
