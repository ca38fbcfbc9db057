//! When a packet that enters one direction of the link comes out of it.

use std::time::{Duration, Instant};

use super::shape::Shape;

/// A packet waits for those before it, is sent at the link's rate, and then travels.
pub(super) struct Schedule {
    /// Half the round trip, and half its jitter.
    delay: Duration,
    jitter: Duration,
    bits_per_second: Option<f64>,
    loss: f64,
    random: fastrand::Rng,
    busy_until: Instant,
    last_due: Instant,
    /// The present delay, and how long it holds.
    drawn: (Duration, Instant),
}

impl Schedule {
    pub(super) fn new(
        shape: &Shape,
        rate: Option<f64>,
        random: fastrand::Rng,
        now: Instant,
    ) -> Self {
        let half = |ms: f64| Duration::from_secs_f64(ms / 2000.0);
        Self {
            delay: half(shape.rtt_ms),
            jitter: half(shape.jitter_ms),
            bits_per_second: rate,
            loss: shape.loss_percent / 100.0,
            random,
            busy_until: now,
            last_due: now,
            drawn: (half(shape.rtt_ms), now),
        }
    }

    /// When an IP packet of this length is due, or `None` if it is lost. No packet overtakes.
    pub(super) fn admit(&mut self, arrived: Instant, len: usize) -> Option<Instant> {
        let sending = self.bits_per_second.map_or(0.0, |rate| 8.0 * len as f64 / rate);
        self.busy_until = self.busy_until.max(arrived) + Duration::from_secs_f64(sending);
        if self.random.f64() < self.loss {
            return None;
        }
        self.last_due = self.last_due.max(self.busy_until + self.delay_at(self.busy_until));
        Some(self.last_due)
    }

    /// With a draw for each packet, a flight would wait for its unluckiest, and jitter would add
    /// to the mean. So a delay holds for a while, as a queue on a real path does.
    fn delay_at(&mut self, now: Instant) -> Duration {
        if now >= self.drawn.1 {
            let least = self.delay.saturating_sub(self.jitter);
            self.drawn =
                (least + self.jitter.mul_f64(2.0 * self.random.f64()), now + self.delay / 2);
        }
        self.drawn.0
    }
}
