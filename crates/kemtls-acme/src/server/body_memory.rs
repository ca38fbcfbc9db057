//! Bounds the memory that request bodies take, in all and for each address.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Weak},
};

use kemtls::tokio::Admission;
use tokio::sync::Semaphore;

use super::{Limits, semaphore};

/// How many bodies of the largest size may be in memory together.
const BODIES_IN_ALL: u64 = 16;
/// How many of them may come from one address.
const BODIES_OF_AN_ADDRESS: u64 = 4;

/// The budget of the whole server, with a permit for each byte.
pub(super) fn total(limits: &Limits) -> Arc<Semaphore> {
    budget(BODIES_IN_ALL, limits)
}

/// The budget of each address, which lives for as long as a connection or a request uses it.
#[derive(Default)]
pub(super) struct ByAddress(HashMap<IpAddr, Weak<Semaphore>>);

impl ByAddress {
    pub(super) fn of(&mut self, client: IpAddr, limits: &Limits) -> Arc<Semaphore> {
        let source = Admission::source(client);
        if let Some(in_use) = self.0.get(&source).and_then(Weak::upgrade) {
            return in_use;
        }
        // Sweeping only when the map would grow keeps the cost for each connection constant.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, budget| budget.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        let new = budget(BODIES_OF_AN_ADDRESS, limits);
        self.0.insert(source, Arc::downgrade(&new));
        new
    }
}

fn budget(bodies: u64, limits: &Limits) -> Arc<Semaphore> {
    semaphore(limits.max_body_size.saturating_mul(bodies).try_into().unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_one_budget_and_those_that_have_left_are_forgotten() {
        let (mut budgets, limits) = (ByAddress::default(), Limits::default());
        let held = budgets.of("fd00::1".parse().unwrap(), &limits);
        for number in 0..10_000_u32 {
            assert!(!Arc::ptr_eq(&held, &budgets.of(number.to_be_bytes().into(), &limits)));
        }
        assert!(Arc::ptr_eq(&held, &budgets.of("fd00::2".parse().unwrap(), &limits)));
        assert!(budgets.0.len() < 100);
    }
}
