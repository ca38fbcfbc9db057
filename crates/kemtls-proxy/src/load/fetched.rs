//! The CRLs of URLs, as part of a reading of the files and between two readings.

use std::{collections::HashMap, slice};

use kemtls::{TrustStore, pki::Crl};

use super::{Loader, feed::Feed};
use crate::{
    Error, Naming, Problem,
    plan::{CrlSource, CrlUrl},
};

impl Loader<'_> {
    /// A URL's lists for a reading of the files. Only the first such reading waits for a download.
    pub(super) fn first_fetch(
        &mut self,
        url: &CrlUrl,
        roots: &TrustStore,
        naming: Naming,
    ) -> Result<Vec<Crl>, Error> {
        if !self.feeds.contains_key(url) {
            self.loading.issuers.introduce(roots)?;
            let mut warn = |warning: Problem| self.warnings.push(warning.to_text(naming));
            let feed = Feed::open(url, roots, &*self.agent, self.options, &mut warn)?;
            if !self.only_checks {
                feed.keep(slice::from_ref(roots), self.options).unwrap_or_else(warn);
            }
            self.feeds.insert(url.clone(), feed);
        }
        Ok(self.fetched(url).into())
    }

    /// Forgets the URLs that are not in force.
    pub(super) fn prune_feeds(&mut self) {
        let is_used = |url: &CrlUrl| {
            let source = CrlSource::Url(url.clone());
            self.in_force.as_ref().is_some_and(|set| set.lists.contains_key(&source))
        };
        self.feeds.retain(|url, _| is_used(url));
    }

    /// The URLs in force, and whether the first download of each failed.
    pub(crate) fn crl_urls(&self) -> Vec<(CrlUrl, bool)> {
        self.feeds.iter().map(|(url, feed)| (url.clone(), feed.started_behind)).collect()
    }

    pub(crate) fn fetched(&self, url: &CrlUrl) -> &[Crl] {
        self.feeds.get(url).map_or(&[], Feed::lists)
    }

    /// The stores in force that have this URL's lists.
    pub(crate) fn roots_of(&self, url: &CrlUrl) -> Vec<TrustStore> {
        let source = CrlSource::Url(url.clone());
        let stores = self.in_force.iter().flat_map(|set| &set.stores);
        let users = stores.filter(|(sources, _)| sources.contains(&source));
        users.flat_map(|(_, stores)| stores.values().map(|it| it.store.clone())).collect()
    }

    /// Puts a download in force, unless it is worse than what is. Gives whether it was new.
    pub(crate) fn take_up(&mut self, url: &CrlUrl, lists: Vec<Crl>) -> Result<bool, Problem> {
        let roots = self.roots_of(url);
        let Some(feed) = self.feeds.get_mut(url) else { return Ok(false) };
        feed.offer(lists, &roots, self.options)?;
        let renewed = HashMap::from([(CrlSource::Url(url.clone()), feed.lists().to_vec())]);
        match self.put_in_force(&renewed) {
            (false, Some(refusal)) => Err(Problem::new(refusal, None)),
            (is_changed, _) => Ok(is_changed),
        }
    }

    /// Keeps the signers of lists as soon as a peer has shown them, so that no later process takes
    /// a forged list for want of them. Gives what went wrong.
    pub(crate) fn keep_new_signers(&mut self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (url, _) in self.crl_urls() {
            let roots = self.roots_of(&url);
            if self.feeds.get_mut(&url).is_some_and(|feed| feed.learn_signers(&roots)) {
                problems.extend(self.keep(&url).err());
            }
        }
        problems
    }

    /// Writes a URL's lists to its cache.
    pub(crate) fn keep(&self, url: &CrlUrl) -> Result<(), Problem> {
        self.feeds.get(url).map_or(Ok(()), |feed| feed.keep(&self.roots_of(url), self.options))
    }
}
