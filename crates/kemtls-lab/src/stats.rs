//! Spread, intervals and significance. Timings are skewed and have outliers, so the intervals
//! and the test rest on ranks, and assume no distribution.

use serde::{Deserialize, Serialize};

/// The fewest samples of which one lies past the 95th percentile, and past the 99th.
const FOR_P95: usize = 20;
const FOR_P99: usize = 100;

/// What a set of samples says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) samples: usize,
    pub(crate) median: f64,
    /// With `high`, a 95% interval of the median. Under six samples it is just their range.
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) mean: f64,
    /// The samples' standard deviation.
    pub(crate) deviation: f64,
    pub(crate) min: f64,
    pub(crate) q1: f64,
    pub(crate) q3: f64,
    pub(crate) max: f64,
    /// The tail, where there are samples enough. The first results had none.
    pub(crate) p95: Option<f64>,
    pub(crate) p99: Option<f64>,
    /// A 95% interval of `p95`. Under 72 samples it can reach no higher than `max`.
    pub(crate) p95_interval: Option<[f64; 2]>,
}

impl Summary {
    /// `None` without any finite sample.
    pub(crate) fn of(samples: &[f64]) -> Option<Self> {
        let sorted = sorted(samples);
        let mean = sorted.iter().sum::<f64>() / sorted.len() as f64;
        let squares: f64 = sorted.iter().map(|x| (x - mean).powi(2)).sum();
        let deviation = (squares / (sorted.len().max(2) - 1) as f64).sqrt();
        Self::of_quantiles(sorted.len(), [mean, deviation], |share| quantile(&sorted, share))
    }

    /// Of `count` samples that are known by their quantiles, as those of a histogram are.
    pub(crate) fn of_quantiles(
        count: usize,
        [mean, deviation]: [f64; 2],
        at: impl Fn(f64) -> f64,
    ) -> Option<Self> {
        let last = count.checked_sub(1)?.max(1);
        let interval = |share| ranks(count, share, 0.95).map(|rank| at(rank as f64 / last as f64));
        let [low, high] = interval(0.5);
        Some(Self {
            samples: count,
            median: at(0.5),
            low,
            high,
            mean,
            deviation,
            min: at(0.0),
            q1: at(0.25),
            q3: at(0.75),
            max: at(1.0),
            p95: (count >= FOR_P95).then(|| at(0.95)),
            p99: (count >= FOR_P99).then(|| at(0.99)),
            p95_interval: (count >= FOR_P95).then(|| interval(0.95)),
        })
    }

    /// The same in another unit. `factor` is positive.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        Self { deviation: self.deviation * factor, ..self.moved(|value| value * factor) }
    }

    /// The same with `amount` added to each sample.
    pub(crate) fn shifted(&self, amount: f64) -> Self {
        self.moved(|value| value + amount)
    }

    /// The sum of two medians, with the sum of their intervals. It has no tail.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        Self {
            samples: self.samples.min(other.samples),
            low: self.low + other.low,
            high: self.high + other.high,
            p95: None,
            p99: None,
            p95_interval: None,
            ..self.shifted(other.median)
        }
    }

    fn moved(&self, to: impl Fn(f64) -> f64 + Copy) -> Self {
        Self {
            median: to(self.median),
            low: to(self.low),
            high: to(self.high),
            mean: to(self.mean),
            min: to(self.min),
            q1: to(self.q1),
            q3: to(self.q3),
            max: to(self.max),
            p95: self.p95.map(to),
            p99: self.p99.map(to),
            p95_interval: self.p95_interval.map(|ends| ends.map(to)),
            ..*self
        }
    }

    /// The interval's longer arm, as a share of the median. One sample has none.
    pub(crate) fn margin(&self) -> Option<f64> {
        let arm = (self.high - self.median).max(self.median - self.low);
        Some(arm / self.median.abs()).filter(|share| share.is_finite() && self.samples > 1)
    }

    /// Whether there are samples enough for the sign test to find anything.
    pub(crate) fn allows_a_test(&self) -> bool {
        self.samples >= Difference::FEWEST
    }

    /// Whether there are samples enough for the interval to hold at 95%.
    pub(crate) fn has_interval(&self) -> bool {
        self.samples >= 6
    }

    /// Whether the whole interval of its median lies below the other's.
    pub(crate) fn is_clearly_below(&self, other: &Self) -> bool {
        self.has_interval() && other.has_interval() && self.high < other.low
    }
}

/// How a second candidate differs from a first, measured in the same rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Difference {
    pub(crate) median: f64,
    /// With `high`, an interval that leaves out zero exactly if the difference is significant.
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// The confidence of that interval.
    #[serde(default = "first_confidence")]
    pub(crate) confidence_percent: u8,
    /// Of the two-sided sign test.
    pub(crate) p: f64,
    pub(crate) significant: bool,
}

/// The first results had narrower intervals.
fn first_confidence() -> u8 {
    95
}

impl Difference {
    /// Chance alone makes one comparison in a hundred significant.
    const CONFIDENCE_PERCENT: u8 = 99;
    /// With fewer rounds, not even their range has that confidence.
    const FEWEST: usize = 8;

    /// `second - first`, round by round, so that a drift of the machine cancels.
    pub(crate) fn paired(first: &[f64], second: &[f64]) -> Option<Self> {
        let differences: Vec<f64> = first.iter().zip(second).map(|(a, b)| b - a).collect();
        let (sorted, confidence_percent) = (sorted(&differences), Self::CONFIDENCE_PERCENT);
        let ends = ranks(sorted.len(), 0.5, f64::from(confidence_percent) / 100.0);
        let (&low, &high) = sorted.get(ends[0]).zip(sorted.get(ends[1]))?;
        let above = sorted.iter().filter(|&&difference| difference > 0.0).count();
        let below = sorted.iter().filter(|&&difference| difference < 0.0).count();
        let p = (2.0 * at_most(above + below, 0.5).nth(above.min(below))?).min(1.0);
        let median = quantile(&sorted, 0.5);
        let difference = Self { median, low, high, confidence_percent, p, significant: false };
        let significant = sorted.len() >= Self::FEWEST && difference.excludes_zero();
        Some(Self { significant, ..difference })
    }

    pub(crate) fn excludes_zero(&self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

/// The finite samples, from the least up.
pub(crate) fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<f64> = samples.iter().copied().filter(|x| x.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Interpolates between neighbours. It is 0 for no samples.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    // A share that stands for a rank must give that very sample.
    let position = (position * 1e6).round() / 1e6;
    let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(0.0);
    let (below, above) = (at(position.floor()), at(position.ceil()));
    below + (above - below) * position.fract()
}

/// The indexes of the two sorted samples that hold a quantile between them with this confidence.
/// Where no sample is far enough out, the outermost stands in.
fn ranks(count: usize, share: f64, confidence: f64) -> [usize; 2] {
    let outside = |share| {
        let unlikely = at_most(count, share).take_while(|&p| p <= (1.0 - confidence) / 2.0);
        unlikely.count().saturating_sub(1)
    };
    [outside(share), count.saturating_sub(1 + outside(1.0 - share))]
}

/// The chance of at most 0, 1, 2, ... successes in `trials`, each of which has `chance`.
fn at_most(trials: usize, chance: f64) -> impl Iterator<Item = f64> {
    // In logarithms, since the first terms soon underflow.
    let mut log_chance = trials as f64 * (1.0 - chance).ln();
    let mut sum = 0.0;
    (0..=trials).map(move |successes| {
        sum += log_chance.exp();
        let ways = (trials - successes) as f64 / (successes + 1) as f64;
        log_chance += (ways * chance / (1.0 - chance)).ln();
        sum
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skewed(rng: &mut fastrand::Rng, count: usize) -> Vec<f64> {
        (0..count).map(|_| -(1.0 - rng.f64()).ln()).collect()
    }

    #[test]
    fn the_interval_has_the_ranks_of_the_binomial_tables() {
        for (count, low, high) in [(6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61)] {
            let ranks: Vec<f64> = (1..=count).rev().map(f64::from).collect();
            let summary = Summary::of(&ranks).unwrap();
            assert_eq!((summary.low, summary.high), (low.into(), high.into()), "{count}");
        }
        let many: Vec<f64> = (1..=10_000).map(f64::from).collect();
        assert_eq!(Summary::of(&many).unwrap().low, 4902.0);
    }

    #[test]
    fn a_summary_has_the_textbook_values() {
        let summary = Summary::of(&[2.0, 4.0, 4.0, 4.0, f64::NAN, 5.0, 5.0, 7.0, 9.0]).unwrap();
        assert_eq!((summary.samples, summary.median, summary.mean), (8, 4.5, 5.0));
        assert_eq!((summary.min, summary.q1, summary.q3, summary.max), (2.0, 4.0, 5.5, 9.0));
        assert!((summary.deviation - 2.138_089_9).abs() < 1e-6);
        assert_eq!(Summary::of(&[]), None);
        assert_eq!(Summary::of(&[3.0]).unwrap().margin(), None);
    }

    #[test]
    fn a_percentile_needs_a_sample_beyond_it() {
        let of = |count| Summary::of(&(1..=count).map(f64::from).collect::<Vec<_>>()).unwrap();
        assert_eq!([of(19).p95, of(21).p95], [None, Some(20.0)]);
        assert_eq!([of(99).p99, of(101).p99], [None, Some(100.0)]);
        assert_eq!(of(100).p95_interval, Some([90.0, 100.0]));
        assert_eq!(of(200).p95_interval, Some([184.0, 197.0]));
    }

    #[test]
    fn a_difference_is_significant_exactly_if_its_interval_leaves_out_zero() {
        let mut rng = fastrand::Rng::with_seed(4);
        for count in 8..300 {
            let second: Vec<f64> = skewed(&mut rng, count).iter().map(|x| x + 0.2).collect();
            let found = Difference::paired(&skewed(&mut rng, count), &second).unwrap();
            assert_eq!([found.significant, found.p < 0.01], [found.excludes_zero(); 2]);
        }
    }

    #[test]
    fn the_interval_holds_the_true_median_of_skewed_samples() {
        let mut rng = fastrand::Rng::with_seed(1);
        let summaries = (0..2000).map(|_| Summary::of(&skewed(&mut rng, 31)).unwrap());
        let held = summaries.filter(|s| (s.low..=s.high).contains(&std::f64::consts::LN_2));
        assert!((1900..1980).contains(&held.count()));
    }

    #[test]
    fn the_sign_test_finds_a_shift_and_seldom_invents_one() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut significant = |shift: f64| {
            let trial = |_: &u32| {
                let second: Vec<f64> = skewed(&mut rng, 100).iter().map(|x| x + shift).collect();
                Difference::paired(&skewed(&mut rng, 100), &second).unwrap().significant
            };
            (0..1000).filter(trial).count()
        };
        assert!(significant(0.0) <= 15);
        assert!(significant(1.0) >= 990);

        let nine_of_ten = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, -1.0];
        let p = Difference::paired(&[0.0; 10], &nine_of_ten).unwrap().p;
        assert!((p - 22.0 / 1024.0).abs() < 1e-12);
        assert_eq!(Difference::paired(&[1.0; 10], &[1.0; 10]).unwrap().p, 1.0);
    }
}
