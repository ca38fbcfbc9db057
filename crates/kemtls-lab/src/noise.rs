//! How much else the machine was doing during a run.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{clock, stats::Summary};

/// Shares of all cores' time, in per cent, past which figures are suspect.
const MOST_STOLEN: f64 = 5.0;
const MOST_OTHER_LOAD: f64 = 25.0;
/// An interval wider than this share of its median is too wide to rank by.
const WIDEST_MARGIN: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Noise {
    /// What the hypervisor gave to other guests.
    pub(crate) stolen_percent: f64,
    /// What other programs used.
    pub(crate) other_load_percent: f64,
}

impl Noise {
    pub(crate) fn warning(&self) -> Option<String> {
        let Self { stolen_percent: stolen, other_load_percent: other } = *self;
        (stolen > MOST_STOLEN || other > MOST_OTHER_LOAD).then(|| {
            format!(
                "the machine was noisy: other programs used {other:.0}% of its CPU time, and the \
                 hypervisor took {stolen:.0}%; measure again when it is idle"
            )
        })
    }
}

/// A warning if more than one figure in five has a wide interval. Fewer than that are expected of
/// algorithms whose time varies by itself.
pub(crate) fn of_intervals<'a>(
    figures: impl IntoIterator<Item = (impl AsRef<str>, &'a Summary)>,
) -> Option<String> {
    let figures = figures.into_iter().filter(|(_, summary)| summary.has_interval());
    let margins: Vec<_> =
        figures.filter_map(|(name, summary)| Some((name, summary.margin()?))).collect();
    let wide = margins.iter().filter(|(_, margin)| *margin > WIDEST_MARGIN).count();
    let (worst, margin) = margins.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (wide * 5 > margins.len()).then(|| {
        format!(
            "noisy figures: {wide} of {} have an interval wider than ±{:.0}%, up to ±{:.0}% for \
             {}; measure for longer, or on an idle machine",
            margins.len(),
            WIDEST_MARGIN * 100.0,
            margin * 100.0,
            worst.as_ref(),
        )
    })
}

/// The kernel's and our own accounts of CPU time at one moment.
pub(crate) struct Reading {
    at: Instant,
    ours: Duration,
    cores: usize,
    /// In the kernel's ticks, summed over the cores.
    idle: f64,
    stolen: f64,
    total: f64,
}

impl Reading {
    /// `None` where there is no `/proc/stat`.
    pub(crate) fn now() -> Option<Self> {
        let ours = clock::process_cpu() + clock::children_cpu();
        Self::parse(&std::fs::read_to_string("/proc/stat").ok()?, Instant::now(), ours)
    }

    /// `None` for a run so short that the ticks say little.
    pub(crate) fn since(&self, start: &Self) -> Option<Noise> {
        let seconds = self.at.duration_since(start.at).as_secs_f64();
        let (total, stolen) = (self.total - start.total, self.stolen - start.stolen);
        let busy = total - (self.idle - start.idle) - stolen;
        let ours = self.ours.saturating_sub(start.ours).as_secs_f64() / seconds / self.cores as f64;
        (seconds >= 1.0 && total > 0.0).then(|| Noise {
            stolen_percent: 100.0 * stolen / total,
            other_load_percent: 100.0 * (busy / total - ours).max(0.0),
        })
    }

    fn parse(stat: &str, at: Instant, ours: Duration) -> Option<Self> {
        let mut lines = stat.lines().filter(|line| line.starts_with("cpu"));
        let fields = lines.next()?.split_whitespace().skip(1).take(8);
        let ticks: Vec<f64> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
        let &[_, _, _, idle, waiting, _, _, stolen] = ticks.as_slice() else { return None };
        let (cores, total) = (lines.count().max(1), ticks.iter().sum());
        Some(Self { at, ours, cores, idle: idle + waiting, stolen, total })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten seconds on two cores, of which this process used one.
    fn noise(ticks: &str) -> Noise {
        let (start, ten) = (Instant::now(), Duration::from_secs(10));
        let read = |ticks: &str, at, ours| {
            Reading::parse(&format!("cpu  {ticks}\ncpu0 0\ncpu1 0\nintr 7\n"), at, ours).unwrap()
        };
        read(ticks, start + ten, ten)
            .since(&read("0 0 0 0 0 0 0 0", start, Duration::ZERO))
            .unwrap()
    }

    #[test]
    fn our_own_load_is_no_noise_but_that_of_others_is() {
        assert_eq!(noise("900 0 100 1000 0 0 0 0 0 0").warning(), None);
        assert!(noise("1800 0 0 200 0 0 0 0").warning().unwrap().contains("programs used 40%"));
        assert!(noise("1000 0 0 800 0 0 0 200").warning().unwrap().contains("took 10%"));
    }

    #[test]
    fn wide_intervals_are_pointed_out() {
        let steady = Summary::of(&[100.0, 101.0, 102.0, 100.0, 101.0, 99.0]).unwrap();
        let erratic = Summary::of(&[100.0, 150.0, 100.0, 100.0, 90.0, 100.0]).unwrap();
        assert_eq!(of_intervals([("a", &steady)]), None);
        let warning = of_intervals([("a", &steady), ("b", &erratic)]).unwrap();
        assert!(warning.contains("1 of 2") && warning.contains("±50% for b"), "{warning}");
    }
}
