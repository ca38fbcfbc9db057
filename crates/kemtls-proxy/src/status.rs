//! What a listener can do under one reading of the files, for the health check and the metrics.

use std::{collections::HashMap, time::SystemTime};

use kemtls::{Identity, TrustStore, algorithms::Info};

/// What a service can do, for the health check and the metrics.
pub(crate) struct Status {
    pub(crate) pq_key_exchange: Share,
    pub(crate) pq_authentication: Share,
    /// When each of our own certificates expires.
    pub(crate) expiries: Vec<SystemTime>,
    /// For each way in which a peer can come to be trusted, when a stale CRL closes it, if ever.
    closings: Vec<Option<SystemTime>>,
}

/// Of which connections something holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Share {
    All,
    Some,
    None,
}

impl Status {
    /// `groups` are those that were named; the default ones are of both kinds. `ways_in` has the
    /// roots of each kind of peer, or `None` for a kind that no list applies to.
    pub(crate) fn new<'a>(
        groups: &[&Info],
        pq_authentication: Share,
        ours: &[Identity],
        ways_in: impl Iterator<Item = Option<&'a TrustStore>>,
    ) -> Self {
        Self {
            pq_key_exchange: Share::of(groups.iter().map(|group| group.is_post_quantum())),
            pq_authentication,
            expiries: ours.iter().map(Identity::not_after).collect(),
            closings: ways_in.flat_map(closings).collect(),
        }
    }

    /// Which peers are refused because their issuer's lists are out of date.
    pub(crate) fn stale_crl(&self, now: SystemTime) -> Share {
        Share::of(self.closings.iter().map(|time| time.is_some_and(|time| time < now)))
    }
}

/// For each issuer, when the last of its lists goes stale. Without lists, one way stays open.
fn closings(roots: Option<&TrustStore>) -> Vec<Option<SystemTime>> {
    let mut issuers = HashMap::new();
    for list in roots.map(TrustStore::crls).unwrap_or_default() {
        let last = issuers.entry(list.issuer()).or_insert(list.next_update());
        *last = last.zip(list.next_update()).map(|(one, other)| one.max(other));
    }
    if issuers.is_empty() { vec![None] } else { issuers.into_values().collect() }
}

impl Share {
    /// Without facts, anything may come.
    pub(crate) fn of(facts: impl Iterator<Item = bool> + Clone) -> Self {
        match [true, false].map(|wanted| facts.clone().any(|fact| fact == wanted)) {
            [true, false] => Self::All,
            [false, true] => Self::None,
            _ => Self::Some,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Some => "some",
            Self::None => "none",
        }
    }
}
