//! A server's certificates, found by name so that a handshake's cost does not grow with them.

use std::collections::HashMap;

use kemtls_proto::ServerCredential;

use crate::{Requirement, ServerName, credential::Credential};

pub(super) struct Identities {
    pub(super) all: Vec<Credential>,
    /// Places in `all`, under each name or wildcard as the certificates have it.
    by_name: HashMap<String, Vec<usize>>,
}

impl Identities {
    pub(super) fn new(mut all: Vec<Credential>) -> Self {
        // A server that is known only by URIs is dialled under host names that it cannot know.
        let is_uri = |name: &String| ServerName::parse(name).is_ok_and(|name| name.is_uri());
        if all.iter().all(|one| !one.names().is_empty() && one.names().iter().all(is_uri)) {
            all.iter_mut().for_each(|one| one.is_for_any_host = true);
        }
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (place, credential) in all.iter().enumerate() {
            for name in credential.names() {
                by_name.entry(name.to_ascii_lowercase()).or_default().push(place);
            }
        }
        Self { all, by_name }
    }

    /// Those for a name in lower case, in their order. `None` if we can present none for it.
    pub(super) fn for_name(&self, name: &str) -> Option<Vec<&Credential>> {
        let wildcard = kemtls_pki::NamePattern::wildcard_for(name);
        let keys = [name].into_iter().chain(wildcard.as_deref());
        let mut places: Vec<_> = keys.filter_map(|key| self.by_name.get(key)).flatten().collect();
        places.sort_unstable();
        places.dedup();
        let found: Vec<_> = places.into_iter().filter_map(|place| self.all.get(*place)).collect();
        found.iter().any(|one| !one.is_retired()).then_some(found)
    }

    /// Whether a client that asks for this name, or for none, can be given a certificate.
    pub(super) fn can_meet(&self, name: Option<&str>, requirements: &[Requirement]) -> bool {
        let qualifies = |one: &Credential| !one.is_retired() && one.meets(requirements);
        match name.and_then(|name| self.for_name(name)) {
            Some(found) => found.into_iter().any(qualifies),
            None => self.all.iter().any(qualifies),
        }
    }
}
