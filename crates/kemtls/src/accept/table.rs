//! The open connections of an [`Admission`](super::Admission), and the choice of which gives way.
//!
//! Connections are numbered in order of arrival, so the first in a sorted collection is the oldest.
//! No operation takes more than logarithmic time for each connection that it admits or ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use super::{Shed, WhenFull};

pub(super) struct Table {
    pub(super) max_connections: usize,
    pub(super) max_handshakes: usize,
    pub(super) when_full: WhenFull,
    /// The permits that exist, and so the descriptors in use.
    pub(super) open: usize,
    /// Those among them that were told to end. They count against no limit.
    pub(super) ending: usize,
    arrivals: u64,
    /// The connections that may yet have to give way.
    evictable: BTreeMap<u64, Evictable>,
    /// When each unfinished handshake began.
    handshakes: BTreeMap<u64, Instant>,
    sources: Sources,
    /// The same, for the unfinished handshakes alone.
    handshake_sources: Sources,
}

struct Evictable {
    source: Option<IpAddr>,
    evict: oneshot::Sender<Shed>,
}

impl Table {
    pub(super) fn new() -> Self {
        Self {
            max_connections: usize::MAX,
            max_handshakes: usize::MAX,
            when_full: WhenFull::EndOldestHandshake,
            open: 0,
            ending: 0,
            arrivals: 0,
            evictable: BTreeMap::new(),
            handshakes: BTreeMap::new(),
            sources: Sources::default(),
            handshake_sources: Sources::default(),
        }
    }

    /// Gives a new connection its number and, if it can be evicted, the channel that says so.
    pub(super) fn admit(
        &mut self,
        source: Option<IpAddr>,
        is_handshake: bool,
    ) -> Result<(u64, Option<oneshot::Receiver<Shed>>), Shed> {
        let source = source.filter(|_| self.when_full == WhenFull::ShareByAddress);
        if self.open - self.ending >= self.max_connections {
            self.make_room(source)?;
        }
        if is_handshake
            && self.handshakes.len() >= self.max_handshakes
            && let Some((oldest, _)) = self.oldest_handshake()
        {
            // Where addresses share, a flood from one must end its own handshakes.
            let victim = self.handshake_sources.oldest_of_more_than(1).unwrap_or(oldest);
            self.evict(victim, Shed::TooManyHandshakes { limit: self.max_handshakes });
        }
        self.open += 1;
        self.arrivals += 1;
        let number = self.arrivals;
        if is_handshake {
            self.handshakes.insert(number, Instant::now());
        }
        if let Some(source) = source {
            self.sources.change(source, |held| held.insert(number));
            if is_handshake {
                self.handshake_sources.change(source, |held| held.insert(number));
            }
        }
        let eviction = (is_handshake || source.is_some()).then(|| {
            let (evict, eviction) = oneshot::channel();
            self.evictable.insert(number, Evictable { source, evict });
            eviction
        });
        Ok((number, eviction))
    }

    /// Notes that a handshake has finished, and tells whether its connection is safe for good.
    pub(super) fn establish(&mut self, number: u64) -> bool {
        self.end_handshake(number);
        let is_safe = self.evictable.get(&number).is_some_and(|entry| entry.source.is_none());
        if is_safe {
            self.evictable.remove(&number);
        }
        is_safe
    }

    /// Notes that a connection has ended. One that `was_evictable` and is not listed was evicted.
    pub(super) fn release(&mut self, number: u64, was_evictable: bool) {
        if was_evictable && self.remove(number).is_none() {
            self.ending -= 1;
        }
        self.open -= 1;
    }

    /// Ends each handshake that has taken this long, to free its descriptor.
    pub(super) fn evict_handshakes_older_than(&mut self, age: Duration) {
        while let Some((oldest, began)) = self.oldest_handshake()
            && began.elapsed() >= age
        {
            self.evict(oldest, Shed::OutOfDescriptors);
        }
    }

    fn make_room(&mut self, newcomer: Option<IpAddr>) -> Result<(), Shed> {
        let limit = self.max_connections;
        let (victim, why) = match self.when_full {
            WhenFull::EndOldestHandshake => {
                (self.oldest_handshake().map(|(number, _)| number), Shed::OldestHandshake { limit })
            }
            WhenFull::ShareByAddress => {
                (self.sources.yielding_to(newcomer), Shed::BusiestAddress { limit })
            }
        };
        self.evict(victim.ok_or(Shed::Refused { limit })?, why);
        Ok(())
    }

    fn oldest_handshake(&self) -> Option<(u64, Instant)> {
        self.handshakes.first_key_value().map(|(number, began)| (*number, *began))
    }

    fn evict(&mut self, number: u64, why: Shed) {
        if let Some(entry) = self.remove(number) {
            self.ending += 1;
            // A permit keeps its receiver for as long as it is listed, so this cannot fail.
            let _ = entry.evict.send(why);
        }
    }

    fn end_handshake(&mut self, number: u64) {
        self.handshakes.remove(&number);
        if let Some(source) = self.evictable.get(&number).and_then(|entry| entry.source) {
            self.handshake_sources.change(source, |held| held.remove(&number));
        }
    }

    fn remove(&mut self, number: u64) -> Option<Evictable> {
        self.end_handshake(number);
        let entry = self.evictable.remove(&number)?;
        if let Some(source) = entry.source {
            self.sources.change(source, |held| held.remove(&number));
        }
        Some(entry)
    }
}

/// The connections of each address. An address with none is not listed.
#[derive(Default)]
struct Sources {
    held: BTreeMap<IpAddr, BTreeSet<u64>>,
    /// The same addresses, sorted by how many connections they hold.
    ranking: BTreeSet<(usize, IpAddr)>,
}

impl Sources {
    fn change(&mut self, source: IpAddr, change: impl FnOnce(&mut BTreeSet<u64>) -> bool) {
        let held = self.held.entry(source).or_default();
        self.ranking.remove(&(held.len(), source));
        change(held);
        if held.is_empty() {
            self.held.remove(&source);
        } else {
            self.ranking.insert((held.len(), source));
        }
    }

    /// The oldest connection of the busiest address, if that has two more than the newcomer's.
    /// With only one more, the two addresses would evict each other in turn.
    fn yielding_to(&self, newcomer: Option<IpAddr>) -> Option<u64> {
        let own = self.held.get(&newcomer?).map_or(0, BTreeSet::len);
        self.oldest_of_more_than(own + 1)
    }

    /// The oldest connection of the busiest address, if that has more than `count`.
    fn oldest_of_more_than(&self, count: usize) -> Option<u64> {
        let (_, busiest) = self.ranking.last().filter(|(most, _)| *most > count)?;
        self.held.get(busiest)?.first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_addresses_share_a_flood_of_handshakes_ends_only_its_own() {
        let mut table = Table::new();
        (table.max_handshakes, table.when_full) = (4, WhenFull::ShareByAddress);
        let mut admit = |host| table.admit(Some([10, 0, 0, host].into()), true).unwrap().1.unwrap();
        let honest = admit(1);
        let flood: Vec<_> = (0..20).map(|_| admit(2)).collect();
        assert!(honest.is_empty());
        assert_eq!(flood.iter().filter(|eviction| eviction.is_empty()).count(), 3);
    }

    #[test]
    fn whatever_comes_and_goes_the_limits_hold_and_nothing_is_left_behind() {
        for seed in 0..200 {
            let (mut rng, mut table) = (fastrand::Rng::with_seed(seed), Table::new());
            (table.max_connections, table.max_handshakes) = (rng.usize(1..12), rng.usize(1..12));
            if rng.bool() {
                table.when_full = WhenFull::ShareByAddress;
            }
            let mut permits = Vec::new();
            for _ in 0..200 {
                let (index, source) = (rng.usize(..=permits.len()), [10, 0, 0, rng.u8(..4)].into());
                match (rng.u8(..4), permits.get_mut(index)) {
                    (0, Some((number, eviction))) if table.establish(*number) => *eviction = None,
                    (1, Some(_)) => {
                        let (number, eviction): (_, Option<_>) = permits.swap_remove(index);
                        table.release(number, eviction.is_some());
                    }
                    _ => permits.extend(table.admit(rng.bool().then_some(source), rng.bool())),
                }
                let is_evicted = |one: &&oneshot::Receiver<Shed>| !one.is_empty();
                let evicted = permits.iter().flat_map(|(_, one)| one).filter(is_evicted).count();
                assert_eq!((table.open, table.ending), (permits.len(), evicted));
                assert!(permits.len() - evicted <= table.max_connections);
                assert!(table.handshakes.len() <= table.max_handshakes);
            }
            permits.iter().for_each(|(number, one)| table.release(*number, one.is_some()));
            assert!(table.handshake_sources.held.is_empty());
            let Table { open, ending, evictable, handshakes, sources, .. } = table;
            let left =
                [evictable.len(), handshakes.len(), sources.held.len(), sources.ranking.len()];
            assert_eq!((open, ending, left), (0, 0, [0; 4]));
        }
    }
}
