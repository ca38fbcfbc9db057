//! Spread, intervals and significance. Timings are skewed and have outliers, so the intervals
//! and the test rest on ranks, and assume no distribution.

use serde::{Deserialize, Serialize};

/// A difference is significant if chance alone gives one as large less often than this.
const SIGNIFICANCE: f64 = 0.01;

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
}

impl Summary {
    /// `None` without any finite sample.
    pub(crate) fn of(samples: &[f64]) -> Option<Self> {
        let mut sorted: Vec<f64> = samples.iter().copied().filter(|x| x.is_finite()).collect();
        sorted.sort_by(f64::total_cmp);
        let (&min, &max, count) = (sorted.first()?, sorted.last()?, sorted.len());
        let mean = sorted.iter().sum::<f64>() / count as f64;
        let squares: f64 = sorted.iter().map(|x| (x - mean).powi(2)).sum();
        let outside = at_most_heads(count).take_while(|&p| p <= 0.025).count().saturating_sub(1);
        Some(Self {
            samples: count,
            median: quantile(&sorted, 0.5),
            low: *sorted.get(outside)?,
            high: *sorted.get(count - 1 - outside)?,
            mean,
            deviation: (squares / (count - 1).max(1) as f64).sqrt(),
            min,
            q1: quantile(&sorted, 0.25),
            q3: quantile(&sorted, 0.75),
            max,
        })
    }

    /// The same in another unit. `factor` is positive.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        Self {
            samples: self.samples,
            median: self.median * factor,
            low: self.low * factor,
            high: self.high * factor,
            mean: self.mean * factor,
            deviation: self.deviation * factor,
            min: self.min * factor,
            q1: self.q1 * factor,
            q3: self.q3 * factor,
            max: self.max * factor,
        }
    }

    /// The interval's longer arm, as a share of the median. One sample has none.
    pub(crate) fn margin(&self) -> Option<f64> {
        let arm = (self.high - self.median).max(self.median - self.low);
        Some(arm / self.median.abs()).filter(|share| share.is_finite() && self.samples > 1)
    }

    /// Whether there are samples enough for the sign test to find anything.
    pub(crate) fn allows_a_test(&self) -> bool {
        self.samples >= 8
    }

    /// Whether there are samples enough for the interval to hold at 95%.
    pub(crate) fn has_interval(&self) -> bool {
        self.samples >= 6
    }
}

/// How a second candidate differs from a first, measured in the same rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Difference {
    pub(crate) median: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// Of the two-sided sign test.
    pub(crate) p: f64,
    pub(crate) significant: bool,
}

impl Difference {
    /// `second - first`, round by round, so that a drift of the machine cancels.
    pub(crate) fn paired(first: &[f64], second: &[f64]) -> Option<Self> {
        let differences: Vec<f64> = first.iter().zip(second).map(|(a, b)| b - a).collect();
        let Summary { median, low, high, .. } = Summary::of(&differences)?;
        let above = differences.iter().filter(|&&difference| difference > 0.0).count();
        let below = differences.iter().filter(|&&difference| difference < 0.0).count();
        let p = (2.0 * at_most_heads(above + below).nth(above.min(below))?).min(1.0);
        Some(Self { median, low, high, p, significant: p < SIGNIFICANCE })
    }
}

/// Interpolates between neighbours. It is 0 for no samples.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(0.0);
    let (below, above) = (at(position.floor()), at(position.ceil()));
    below + (above - below) * position.fract()
}

/// The chance of at most 0, 1, 2, ... heads in `tosses` of a fair coin.
fn at_most_heads(tosses: usize) -> impl Iterator<Item = f64> {
    // In logarithms, since 2^-tosses soon underflows.
    let mut log_chance = -(tosses as f64) * std::f64::consts::LN_2;
    let mut sum = 0.0;
    (0..=tosses).map(move |heads| {
        sum += log_chance.exp();
        log_chance += ((tosses - heads) as f64 / (heads + 1) as f64).ln();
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
