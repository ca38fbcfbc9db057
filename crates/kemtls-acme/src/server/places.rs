//! Shares out the connections, so that no address can keep the others out.
//!
//! While places are free, anyone may have them, which suits a load balancer. After that, a newcomer
//! takes one from whoever holds the most.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    net::IpAddr,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::sync::{Notify, Semaphore};

use super::{BODIES_OF_A_SOURCE, Limits, room_for};

/// What counts as one client.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    V4(std::net::Ipv4Addr),
    /// Whoever has one address has its /64.
    V6(u64),
}

impl Source {
    pub(super) fn of(client: IpAddr) -> Self {
        match client.to_canonical() {
            IpAddr::V4(address) => Self::V4(address),
            IpAddr::V6(address) => Self::V6((address.to_bits() >> 64) as u64),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::V4(address) => address.fmt(f),
            Self::V6(prefix) => write!(f, "{prefix:x}"),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Places(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    taken: usize,
    holders: HashMap<Source, Holder>,
}

struct Holder {
    /// The oldest first.
    places: VecDeque<Arc<Notify>>,
    memory: Arc<Semaphore>,
}

/// Dropping it frees it.
pub(super) struct Place {
    places: Places,
    source: Source,
    lost: Arc<Notify>,
    /// Bytes of bodies, for all of its source's connections.
    pub(super) memory: Arc<Semaphore>,
}

impl Places {
    pub(super) fn take(&self, client: IpAddr, limits: &Limits) -> Option<Place> {
        let source = Source::of(client);
        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if table.taken >= limits.max_connections {
            let held = table.holders.get(&source).map_or(0, |own| own.places.len());
            let most = table.holders.values_mut().max_by_key(|holder| holder.places.len());
            // With only one more, the two would take a place from each other in turn.
            most.filter(|most| most.places.len() > held + 1)?.places.pop_front()?.notify_one();
        } else {
            table.taken += 1;
        }
        let holder = table.holders.entry(source).or_insert_with(|| Holder {
            places: VecDeque::new(),
            memory: room_for(BODIES_OF_A_SOURCE, limits),
        });
        let lost = Arc::new(Notify::new());
        holder.places.push_back(lost.clone());
        Some(Place { places: self.clone(), source, lost, memory: holder.memory.clone() })
    }
}

impl Place {
    /// Ends when another has been given it.
    pub(super) async fn lost(&self) {
        self.lost.notified().await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut table = self.places.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Holder { places, .. }) = table.holders.get_mut(&self.source) else { return };
        let Some(at) = places.iter().position(|one| Arc::ptr_eq(one, &self.lost)) else { return };
        places.remove(at);
        if places.is_empty() {
            table.holders.remove(&self.source);
        }
        table.taken -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::pin,
        task::{Context, Waker},
    };

    use super::*;

    #[test]
    fn a_full_house_is_shared_out_evenly_and_empties_again() {
        let (places, limits) =
            (Places::default(), Limits { max_connections: 4, ..Limits::default() });
        let take = |client: &str| places.take(client.parse().unwrap(), &limits);
        let is_lost = |place: &Place| {
            pin!(place.lost()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
        };
        let greedy = ["fd00::1", "fd00::2", "fd00::3", "fd00::4"].map(|one| take(one).unwrap());
        assert!(take("fd00::5").is_none());
        let others = ["10.0.0.1", "::ffff:10.0.0.1"].map(|one| take(one).unwrap());
        assert!(take("10.0.0.1").is_none());
        assert_eq!(greedy.each_ref().map(is_lost), [true, true, false, false]);

        drop((greedy, others));
        let table = places.0.lock().unwrap();
        assert_eq!((table.taken, table.holders.len()), (0, 0));
    }
}
