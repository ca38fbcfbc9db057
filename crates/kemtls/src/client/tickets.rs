//! The session tickets that a client holds.

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
    time::{Duration, SystemTime},
};

use kemtls_proto::Ticket;
use kemtls_util::sync::lock;

use super::cache::{MAX_SERVERS, make_room};
use crate::{Peer, ServerName};

const MAX_TICKETS_PER_SERVER: usize = 8;

/// Tickets by server name, oldest first. Each is used once, so that an observer cannot link
/// connections by it.
#[derive(Default)]
pub(super) struct Tickets(Mutex<HashMap<ServerName, VecDeque<Kept>>>);

struct Kept {
    ticket: Ticket<Peer>,
    received: SystemTime,
}

impl Tickets {
    pub(super) fn put(&self, name: &ServerName, ticket: Ticket<Peer>, now: SystemTime) {
        let mut servers = lock(&self.0);
        make_room(&mut servers, MAX_SERVERS, name);
        let tickets = servers.entry(name.clone()).or_default();
        if tickets.len() == MAX_TICKETS_PER_SERVER {
            tickets.pop_front();
        }
        tickets.push_back(Kept { ticket, received: now });
    }

    /// The newest ticket that is still good, and its age.
    pub(super) fn take(
        &self,
        name: &ServerName,
        now: SystemTime,
        is_usable: impl Fn(&Ticket<Peer>) -> bool,
    ) -> Option<(Ticket<Peer>, Duration)> {
        // The lock is not held during `is_usable`, which may call the program's verifier.
        std::iter::from_fn(|| lock(&self.0).get_mut(name)?.pop_back()).find_map(
            |Kept { ticket, received }| {
                let age = now.duration_since(received).ok()?;
                (age < ticket.lifetime() && is_usable(&ticket)).then_some((ticket, age))
            },
        )
    }
}
