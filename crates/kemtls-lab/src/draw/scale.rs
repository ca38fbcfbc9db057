//! From values to positions, and where an axis has its ticks.

/// Beyond these a stored figure is nonsense, and the arithmetic here would overflow.
const SMALLEST: f64 = 1e-12;
const LARGEST: f64 = 1e18;

pub(super) struct Scale {
    log: bool,
    values: (f64, f64),
    positions: (f64, f64),
}

impl Scale {
    /// A linear scale holds zero.
    pub(super) fn new(values: impl Iterator<Item = f64>, log: bool, positions: (f64, f64)) -> Self {
        let values = values.filter(|&value| value.is_finite() && (!log || value > 0.0));
        let values =
            values.map(|value| value.clamp(if log { SMALLEST } else { -LARGEST }, LARGEST));
        let range = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (least, most) = range.unwrap_or((1.0, 1.0));
        let values = match log {
            true if most / least < 1.5 => (least / 1.5, most * 1.5),
            true => (least, most),
            false if most.max(-least) < SMALLEST => (0.0, 1.0),
            false => (least.min(0.0), most.max(0.0)),
        };
        Self { log, values, positions }
    }

    pub(super) fn position(&self, value: f64) -> f64 {
        let flat = |value: f64| if self.log { value.ln() } else { value };
        let ((least, most), (from, to)) = (self.values, self.positions);
        let share = (flat(value.max(least).min(most)) - flat(least)) / (flat(most) - flat(least));
        from + share * (to - from)
    }

    /// Round values with their labels, at least `gap` apart.
    pub(super) fn ticks(&self, gap: f64) -> Vec<(f64, String)> {
        let (least, most) = self.values;
        let room = (self.positions.1 - self.positions.0).abs() / gap;
        // Within less than a power of ten, even steps are the round ones. They crowd at the top.
        let crowding = (most / least).ln() * most / (most - least);
        let values: Vec<f64> = if self.log && most / least >= 8.0 {
            let per_decade = room / (most / least).log10();
            let steps: &[f64] = if per_decade >= 3.4 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let decades = least.log10().floor() as i32..=most.log10().ceil() as i32;
            let decades = decades.step_by(((1.0 / per_decade).ceil() as usize).max(1));
            decades.flat_map(|power| steps.iter().map(move |s| s * 10f64.powi(power))).collect()
        } else {
            let step =
                round_up((most - least) / room * if self.log { 1.2 * crowding } else { 1.0 });
            let counts = (least / step).floor() as i32..=(most / step).ceil() as i32;
            counts.map(|count| f64::from(count) * step).collect()
        };
        let slack = |value: f64| value.abs() * 1e-9;
        let within = values.into_iter().filter(|&v| v + slack(v) >= least && v - slack(v) <= most);
        within.map(|value| (self.position(value), short(value))).collect()
    }
}

/// The next of 1, 2, 5, 10, 20, ...
pub(super) fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    let mut round = [1.0, 2.0, 5.0].into_iter().map(|step| step * power);
    round.find(|&round| round >= value).unwrap_or(10.0 * power)
}

/// A round value in few characters, such as `0.5`, `20k` or `1.2M`.
pub(super) fn short(value: f64) -> String {
    let (scaled, suffix) = match value.abs() {
        size if size >= 1e12 || (size > 0.0 && size < 1e-3) => return format!("{value:.1e}"),
        1e9.. => (value / 1e9, "G"),
        1e6.. => (value / 1e6, "M"),
        1e3.. => (value / 1e3, "k"),
        _ => (value, ""),
    };
    format!("{}{suffix}", format!("{scaled:.4}").trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], log: bool) -> Vec<String> {
        let ticks = Scale::new(values.iter().copied(), log, (0.0, 600.0)).ticks(60.0);
        assert!(ticks.windows(2).all(|pair| pair[1].0 - pair[0].0 >= 59.9), "{ticks:?}");
        ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_apart() {
        assert_eq!(labels(&[32.0, 261_185.0], true), ["100", "1k", "10k", "100k"]);
        assert_eq!(labels(&[0.3, 12.0], true), ["0.5", "1", "2", "5", "10"]);
        assert_eq!(labels(&[32.0, 261_185.0], false), ["0", "50k", "100k", "150k", "200k", "250k"]);
        assert_eq!(labels(&[30e3, 60e3], true), ["30k", "35k", "40k", "45k", "50k", "55k", "60k"]);
        assert_eq!(labels(&[-1.0, 1.2], false), ["-1", "-0.5", "0", "0.5", "1"]);
    }

    #[test]
    fn odd_values_still_make_an_axis() {
        for values in [&[][..], &[0.0], &[5.0], &[-3.0], &[1e-300, 1e300], &[f64::NAN]] {
            for log in [false, true] {
                assert!((1..=12).contains(&labels(values, log).len()), "{values:?} {log}");
            }
        }
    }
}
