//! Balance, as a figure. A KEM's cost in a view is the geometric mean of its three sizes and times,
//! so that the ratio of two costs depends on no unit and on no third KEM.

use super::{Candidates, NTRU, SABER};
use crate::{
    algorithms::Row,
    stats::Summary,
    view::{Table, cells},
};

/// A size or a time, with its interval.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) low: f64,
    pub(super) middle: f64,
    pub(super) high: f64,
}

impl Cost {
    fn of_size(bytes: usize) -> Self {
        Self { low: bytes as f64, middle: bytes as f64, high: bytes as f64 }
    }

    fn of_time(us: Option<Summary>) -> Self {
        let [low, middle, high] = us.map_or([f64::NAN; 3], |us| [us.low, us.median, us.high]);
        Self { low, middle, high }
    }
}

pub(super) type Figure = fn(&Row) -> Cost;

pub(super) const PUBLIC_KEY: Figure = |row| Cost::of_size(row.public_key_bytes);
pub(super) const CIPHERTEXT: Figure = |row| Cost::of_size(row.ciphertext_bytes.unwrap_or(0));
/// Not the stored one, which for some is a seed.
pub(super) const PRIVATE_KEY: Figure =
    |row| Cost::of_size(row.private_key_expanded_bytes.unwrap_or(row.private_key_stored_bytes));
pub(super) const KEYGEN: Figure = |row| Cost::of_time(row.keygen_us);
pub(super) const ENCAPS: Figure = |row| Cost::of_time(row.encaps_us);
pub(super) const DECAPS: Figure = |row| Cost::of_time(row.decaps_us);

pub(super) struct View(&'static str, [Figure; 3]);

pub(super) const VIEWS: [View; 5] = [
    View("The encapsulator", [CIPHERTEXT, PUBLIC_KEY, ENCAPS]),
    View("The decapsulator", [CIPHERTEXT, PRIVATE_KEY, DECAPS]),
    View("Key generation and storage", [PUBLIC_KEY, PRIVATE_KEY, KEYGEN]),
    View("The network, by public key", [ENCAPS, DECAPS, PUBLIC_KEY]),
    View("The network, by ciphertext", [ENCAPS, DECAPS, CIPHERTEXT]),
];

impl View {
    pub(super) fn cost(&self, row: &Row) -> Cost {
        let mean = |part: fn(Cost) -> f64| {
            self.1.iter().map(|figure| part(figure(row))).product::<f64>().cbrt()
        };
        Cost { low: mean(|c| c.low), middle: mean(|c| c.middle), high: mean(|c| c.high) }
    }

    /// The most balanced set of the families that `among` accepts.
    pub(super) fn best<'a>(
        &self,
        candidates: &Candidates<'a>,
        among: impl Fn(&str) -> bool,
    ) -> Option<&'a Row> {
        candidates.least(among, |row| self.cost(row).middle)
    }
}

pub(super) fn table(per_level: &[Candidates<'_>]) -> Table {
    let mut table =
        Table::new("comparison-balance", "Balance: the cost in each view, over the least")
            .key("Level")
            .key("View")
            .text("Most balanced")
            .number(SABER, "×")
            .number(NTRU, "×");
    for (candidates, view) in
        per_level.iter().flat_map(|candidates| VIEWS.iter().map(move |view| (candidates, view)))
    {
        let Some(leader) = view.best(candidates, |_| true) else { continue };
        let rivals = [SABER, NTRU].map(|name| view.best(candidates, |family| family == name));
        let [saber, ntru] =
            rivals.map(|row| Some(view.cost(row?).middle / view.cost(leader).middle));
        table.row(
            [leader.algorithm_status()],
            cells![candidates.level.to_string(), view.0, &leader.name, saber, ntru],
        );
        table.mention(rivals.into_iter().flatten().map(Row::algorithm_status));
    }
    table
}
