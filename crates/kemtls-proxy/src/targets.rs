//! The addresses that a listener forwards to. They take turns, and one that is down is passed over.
//!
//! Nothing polls them. An address is down once a connection has failed to reach it, and every few
//! seconds one connection tries it again.

use std::{
    io,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use kemtls::dial::race;

use crate::{
    Error, Problem, lock,
    net::{Endpoint, Socket},
    observe::Record,
    plan::Origin,
};

/// How often an address that is down is tried.
const RETRY: Duration = Duration::from_secs(2);

/// One address or more.
pub(crate) struct Targets {
    all: Vec<Target>,
    turn: AtomicUsize,
}

struct Target {
    endpoint: Endpoint,
    /// When to try it again, if it is down.
    retry_at: Mutex<Option<Instant>>,
}

impl Targets {
    /// Takes the addresses of the option `key` of the listener at `own`, if there are any.
    pub(crate) fn new(
        endpoints: &[Endpoint],
        own: &Endpoint,
        key: &str,
        origin: &Origin,
    ) -> Result<Option<Self>, Error> {
        let all = endpoints.iter().enumerate().map(|(index, endpoint)| {
            let checked = endpoint.check_target(own);
            checked.map_err(|problem| origin.blame(key, index, Error::WrongCall(problem)))?;
            Ok(Target { endpoint: endpoint.clone(), retry_at: Mutex::new(None) })
        });
        let all = all.collect::<Result<Vec<_>, Error>>()?;
        Ok((!all.is_empty()).then(|| Self { all, turn: AtomicUsize::new(0) }))
    }

    /// Connects to an address whose index is not among those `tried`, and gives that index too.
    pub(crate) async fn connect(
        &self,
        limit: Duration,
        tried: &[usize],
        record: &mut Record,
    ) -> io::Result<(usize, Socket)> {
        if let [only] = self.all.as_slice() {
            record.goes_to(&only.endpoint);
            return Ok((0, Socket::connect(&only.endpoint, limit).await?));
        }
        // Boxed, so that the connections of a listener with one address have no room for it.
        Box::pin(self.connect_to_any(limit, tried, record)).await
    }

    /// Notes that an address works.
    pub(crate) fn mark_up(&self, index: usize, record: &Record) {
        if let Some(target) = self.one_of_several(index)
            && lock(&target.retry_at).take().is_some()
        {
            record.shared().log.note("target_up", format!("{} answers again", target.endpoint));
        }
    }

    /// Notes that an address has failed, so that others come before it.
    pub(crate) fn mark_down(&self, index: usize, why: Problem, record: &Record) {
        if let Some(target) = self.one_of_several(index)
            && lock(&target.retry_at).replace(Instant::now() + RETRY).is_none()
        {
            record.shared().log.warn(why.within(format_args!("passing over {}", target.endpoint)));
        }
    }

    fn one_of_several(&self, index: usize) -> Option<&Target> {
        self.all.get(index).filter(|_| self.all.len() > 1)
    }

    async fn connect_to_any(
        &self,
        limit: Duration,
        tried: &[usize],
        record: &mut Record,
    ) -> io::Result<(usize, Socket)> {
        let (order, shared) = (self.order(tried), &*record);
        let connected = race(order.iter(), |&(index, target)| async move {
            let socket = Socket::connect(&target.endpoint, limit).await;
            let socket = socket.inspect_err(|why| self.mark_down(index, why.into(), shared))?;
            Ok((index, target, socket))
        });
        let (index, target, socket) = connected.await.map_err(|why| {
            let context = format!("all {} addresses are down", self.all.len());
            io::Error::new(why.kind(), Problem::from(&why).within(context))
        })?;
        let overtaken = order.iter().take_while(|(earlier, _)| *earlier != index);
        for (earlier, _) in overtaken.clone() {
            self.mark_down(
                *earlier,
                "an address that was dialled later answered first".into(),
                record,
            );
        }
        record.passed_over(overtaken.count());
        record.goes_to(&target.endpoint);
        Ok((index, socket))
    }

    /// First come the addresses that are due for another try, then those that are up, beginning
    /// with the one whose turn it is, and last those that are down.
    fn order(&self, tried: &[usize]) -> Vec<(usize, &Target)> {
        let (mut due, mut up, mut down) = (Vec::new(), Vec::new(), Vec::new());
        let now = Instant::now();
        for (index, target) in self.all.iter().enumerate().filter(|(it, _)| !tried.contains(it)) {
            match &mut *lock(&target.retry_at) {
                None => up.push((index, target)),
                // Only one is tried, since a second would not be reached if the first works.
                Some(time) if *time <= now && due.is_empty() => {
                    *time = now + RETRY;
                    due.push((index, target));
                }
                Some(_) => down.push((index, target)),
            }
        }
        let first = self.turn.fetch_add(1, Relaxed) % up.len().max(1);
        up.rotate_left(first);
        [due, up, down].concat()
    }
}
