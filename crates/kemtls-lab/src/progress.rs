//! Progress on stderr: a bar on a terminal, and a line now and then in a log.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::{terminal, view::plain};

const SECONDS_BETWEEN_LINES: u64 = 5;

/// It starts no thread, so it draws only within [`Progress::step`], and never during a timing.
pub(crate) struct Progress {
    bar: ProgressBar,
    name: String,
    total: u64,
    started: Instant,
    next_line: AtomicU64,
}

impl Progress {
    pub(crate) fn new(name: &str, total: impl TryInto<u64>) -> Self {
        let total = total.try_into().unwrap_or(u64::MAX);
        let style = ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len} {wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(total).with_style(style).with_prefix(name.to_owned());
        Self { bar, name: name.into(), total, started: Instant::now(), next_line: 0.into() }
    }

    /// Counts one step, which is about `subject`.
    pub(crate) fn step(&self, subject: &str) {
        self.bar.set_message(plain(subject));
        self.bar.inc(1);
        let seconds = self.started.elapsed().as_secs();
        if self.bar.is_hidden() && seconds >= self.next_line.load(Relaxed) {
            self.next_line.store(seconds + SECONDS_BETWEEN_LINES, Relaxed);
            let (name, done, total) = (&self.name, self.bar.position(), self.total);
            terminal::note(format_args!("{name}: {done}/{total} {subject}"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
