//! Whose turn it is. On a slow link a handshake mostly waits, so several are under way at once,
//! started so far apart that their computing seldom meets.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::mpsc::{self, Sender},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use super::{
    client::{Client, Sample},
    path::Route,
};
use crate::{interrupt, progress::Progress, server::STACK_SIZE};

/// A set-up that fails this often in a row is measured no further.
const MAX_FAILURES: usize = 3;
const MOST_AT_ONCE: usize = 64;
/// The next handshake starts after so many times the CPU time of this one, so that all together
/// keep one core busy for a tenth of the time.
const SPACING: u32 = 10;
/// This leaves the emulator the same share: it takes some 2 ms for a small handshake.
const LEAST_GAP: Duration = Duration::from_millis(20);
/// So many times a thread wakes for one handshake.
const STEPS: u32 = 4;
/// A process that was stopped for a while is not slowed for long.
const MOST_LATENESS: Duration = Duration::from_millis(50);
/// What each packet costs the kernel and the emulator.
const PER_PACKET: Duration = Duration::from_micros(10);

/// One client's samples, with `None` for a round that failed.
pub(super) struct Series<'a> {
    pub(super) client: &'a Client,
    pub(super) rounds: Vec<Option<Sample>>,
    pub(super) last_failure: Option<anyhow::Error>,
    under_way: usize,
    /// The rounds that ended before an earlier one, by their number.
    early: BTreeMap<usize, Option<Sample>>,
    /// The least CPU time that one of its handshakes has taken.
    cost: Option<Duration>,
}

impl<'a> Series<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self {
            client,
            rounds: Vec::new(),
            last_failure: None,
            under_way: 0,
            early: BTreeMap::new(),
            cost: None,
        }
    }

    pub(super) fn has_given_up(&self) -> bool {
        let last = self.rounds.last_chunk::<MAX_FAILURES>();
        last.is_some_and(|last| last.iter().all(Option::is_none))
    }

    /// Another stack's CPU time is read from its process, which must have one handshake at a time.
    fn is_ready(&self) -> bool {
        self.client.other.is_none() || self.under_way == 0
    }

    /// Gives the number of the round.
    fn begin(&mut self) -> usize {
        self.under_way += 1;
        self.rounds.len() + self.early.len() + self.under_way - 1
    }

    /// Keeps the rounds in the order in which they began. Failures end last, and would otherwise
    /// gather in a row.
    fn record(&mut self, round: usize, outcome: Result<Sample>) {
        self.under_way -= 1;
        if let Ok(sample) = &outcome {
            self.note_cost(sample);
        }
        let sample = outcome.map_err(|failure| self.last_failure = Some(failure)).ok();
        self.early.insert(round, sample);
        while let Some(next) = self.early.remove(&self.rounds.len()) {
            self.rounds.push(next);
        }
    }

    fn note_cost(&mut self, sample: &Sample) {
        let packets = sample.tcp.segments_sent + sample.tcp.segments_received;
        let cost = sample.client_cpu + sample.server_cpu + PER_PACKET * packets;
        self.cost = Some(self.cost.map_or(cost, |least| least.min(cost)));
    }

    /// Makes a handshake around the link, which also tells what one costs.
    pub(super) fn warm_up(&mut self) -> Result<()> {
        let sample = self.client.measure(Route::Direct);
        self.note_cost(&sample.with_context(|| self.client.describe().title())?);
        Ok(())
    }
}

/// A series's index and the number of its round, and its client.
type Turn<'a> = ((usize, usize), &'a Client);

/// Runs rounds while `go_on` says so of the number begun. In each, every series has a turn, in a
/// new order. `after_each` follows each handshake. Those on fast links have their rounds first.
pub(super) fn run(
    series: &mut [Series<'_>],
    (random, progress): (&mut fastrand::Rng, &Progress),
    go_on: impl Fn(u32) -> bool,
    mut after_each: impl FnMut(&[Series<'_>]) -> Result<()>,
) -> Result<()> {
    for side_by_side in [false, true] {
        let members = series.iter().enumerate();
        let members = members.filter(|(_, one)| one.client.path.side_by_side == side_by_side);
        let members = members.map(|(index, _)| index).collect();
        let mut queue = Queue { members, waiting: VecDeque::new(), begun: 0, go_on: &go_on };
        let most = if side_by_side { MOST_AT_ONCE } else { 1 };
        thread::scope(|scope| {
            let (report, reports) = mpsc::channel();
            // The last to become idle goes next, so that few threads are ever used, and stay warm.
            let mut idle: Vec<Sender<Turn<'_>>> = Vec::new();
            let mut workers = Vec::new();
            let (mut under_way, mut next_start) = (0, Instant::now());
            // How late this thread wakes, on average. On a busy machine every step of a handshake
            // waits as long for a core, which counts as if it were computing.
            let mut lateness = Duration::ZERO;
            loop {
                let pause = next_start.saturating_duration_since(Instant::now());
                let may_start = under_way == 0 || under_way < most && pause.is_zero();
                if let Some((index, one)) = may_start.then(|| queue.next(series, random)).flatten()
                {
                    progress.step(&one.client.describe().title());
                    // An even pace would keep step with the round trips, and meet them every time.
                    let gap = ((one.cost.unwrap_or_default() + lateness * STEPS) * SPACING)
                        .max(LEAST_GAP);
                    next_start = Instant::now() + gap.mul_f64(0.5 + random.f64());
                    let worker = match idle.pop() {
                        Some(worker) => worker,
                        None => {
                            let (worker, turns) = mpsc::channel();
                            let (report, number) = (report.clone(), workers.len());
                            let work = move || {
                                turns.iter().try_for_each(|(turn, client): Turn<'_>| {
                                    let outcome = take_turn(client);
                                    report.send((number, turn, outcome, Instant::now())).ok()
                                })
                            };
                            let thread = thread::Builder::new().stack_size(STACK_SIZE);
                            thread.spawn_scoped(scope, work).context("cannot start a thread")?;
                            workers.push(worker.clone());
                            worker
                        }
                    };
                    let turn = ((index, one.begin()), one.client);
                    worker.send(turn).ok().context("a thread has ended")?;
                    under_way += 1;
                } else if under_way == 0 {
                    return anyhow::Ok(());
                } else if let Ok((worker, (index, round), outcome, sent)) =
                    reports.recv_timeout(if pause.is_zero() { Duration::MAX } else { pause })
                {
                    (under_way, lateness) = (under_way - 1, averaged(lateness, sent));
                    idle.extend(workers.get(worker).cloned());
                    series.get_mut(index).context("no such series")?.record(round, outcome);
                    after_each(series)?;
                } else {
                    lateness = averaged(lateness, next_start);
                }
            }
        })?;
    }
    Ok(())
}

/// Takes in how long ago something was due.
fn averaged(lateness: Duration, due: Instant) -> Duration {
    (lateness * 7 + due.elapsed().min(MOST_LATENESS)) / 8
}

fn take_turn(client: &Client) -> Result<Sample> {
    // Should that fail too, so will its next turn.
    client.measure(Route::Measured).inspect_err(|_| drop(client.fill_cache()))
}

/// The turns that are due, as indexes of series.
struct Queue<F> {
    members: Vec<usize>,
    waiting: VecDeque<usize>,
    begun: u32,
    go_on: F,
}

impl<F: Fn(u32) -> bool> Queue<F> {
    /// `None` if nobody can start now.
    fn next<'s, 'a>(
        &mut self,
        series: &'s mut [Series<'a>],
        random: &mut fastrand::Rng,
    ) -> Option<(usize, &'s mut Series<'a>)> {
        let is_alive = |index: &usize| series.get(*index).is_some_and(|one| !one.has_given_up());
        let is_ready = |index: &usize| series.get(*index).is_some_and(Series::is_ready);
        self.members.retain(is_alive);
        self.waiting.retain(is_alive);
        if !self.waiting.iter().any(is_ready)
            && self.members.iter().any(is_ready)
            && (self.go_on)(self.begun)
        {
            random.shuffle(&mut self.members);
            self.waiting.extend(&self.members);
            self.begun += 1;
        }
        let place = self.waiting.iter().position(is_ready).filter(|_| !interrupt::requested())?;
        let index = self.waiting.remove(place)?;
        Some((index, series.get_mut(index)?))
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use kemtls::ALGORITHMS;

    use super::*;
    use crate::{handshakes::tests::path, setup::Setup};

    #[test]
    fn rounds_stand_in_the_order_in_which_they_began_so_late_failures_make_no_row() {
        let setup = Setup::classical(&ALGORITHMS).unwrap();
        let client = Client::prepare(&path(None), &setup, &ALGORITHMS).unwrap();
        let mut series = Series::new(&client);
        let end = |series: &mut Series<'_>, round: usize| {
            let hello = Duration::from_secs(round as u64);
            let sample = Sample { hello, ..client.measure(Route::Direct).unwrap() };
            series.record(round, if round % 2 == 1 { Ok(sample) } else { Err(anyhow!("lost")) });
        };
        assert_eq!([(); 4].map(|()| series.begin()), [0, 1, 2, 3]);
        [3, 1].into_iter().for_each(|round| end(&mut series, round));
        assert_eq!(series.begin(), 4);
        [4, 0, 2].into_iter().for_each(|round| end(&mut series, round));
        let marks = series.rounds.iter().map(|it| it.as_ref().map(|it| it.hello.as_secs()));
        assert_eq!(marks.collect::<Vec<_>>(), [None, Some(1), None, Some(3), None]);
        assert!(!series.has_given_up());
    }
}
