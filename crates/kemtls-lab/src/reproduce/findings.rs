//! A study's findings with our verdict on each: the table that opens a reproduction.

use crate::{
    stats::Summary,
    status::{self, AlgorithmStatus},
    view::{Cell, Table, cells},
};

pub(super) const NOT_MEASURED: &str = "not measured";

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Fails,
    NotMeasured,
    Unclear,
    /// The order is the study's, but not the amount.
    InPart,
    Holds,
}

impl From<bool> for Verdict {
    fn from(holds: bool) -> Self {
        if holds { Self::Holds } else { Self::Fails }
    }
}

impl Verdict {
    /// Of the claim that `first` is less than `second`, by their intervals. With too few samples
    /// for those, half as much again counts as more.
    pub(super) fn of_less(first: &Summary, second: &Summary) -> Self {
        let is_less = |a: &Summary, b: &Summary| a.is_clearly_below(b) || 1.5 * a.high < b.low;
        match (is_less(first, second), is_less(second, first)) {
            (false, false) => Self::Unclear,
            (is_less, _) => is_less.into(),
        }
    }

    /// Lowers a verdict that holds, if the amount is not the study's.
    pub(super) fn with_amount(self, is_alike: bool) -> Self {
        if is_alike { self } else { self.min(Self::InPart) }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Fails => "does not hold",
            Self::NotMeasured => NOT_MEASURED,
            Self::Unclear => "too close to call",
            Self::InPart => "holds in part",
            Self::Holds => "holds",
        }
    }

    pub(super) fn cell(self, words: impl Into<String>) -> Cell {
        Cell::Verdict(
            [Self::Fails, Self::Holds].contains(&self).then_some(self == Self::Holds),
            words.into(),
        )
    }
}

impl From<Verdict> for Cell {
    fn from(verdict: Verdict) -> Self {
        verdict.cell(verdict.words())
    }
}

/// Whether an amount is "about" a published one: within a factor of two.
pub(super) fn is_about(ours: f64, theirs: f64) -> bool {
    (0.5..=2.0).contains(&(ours / theirs))
}

pub(super) struct Judgement {
    pub(super) verdict: Verdict,
    /// Our figures, in a line.
    pub(super) evidence: String,
    pub(super) about: Vec<AlgorithmStatus>,
}

impl Judgement {
    pub(super) fn new(
        verdict: impl Into<Verdict>,
        evidence: String,
        about: impl IntoIterator<Item = AlgorithmStatus>,
    ) -> Self {
        Self { verdict: verdict.into(), evidence, about: status::distinct(about) }
    }
}

/// What the study found, and our judgement, unless we lack the figures.
pub(super) type Finding = (String, Option<Judgement>);

pub(super) fn verdict((_, judged): &Finding) -> Verdict {
    judged.as_ref().map_or(Verdict::NotMeasured, |judged| judged.verdict)
}

pub(super) fn table(id: &str, caption: &str, findings: &[Finding]) -> Table {
    let mut table = Table::new(id, caption).key("Finding").text("Verdict").text("Ours");
    for finding @ (claim, judged) in findings {
        let about = judged.as_ref().map(|judged| judged.about.clone()).unwrap_or_default();
        table.row(about, cells![claim, verdict(finding), judged.as_ref().map(|it| &it.evidence)]);
    }
    table
}

/// Such as "Of the 9 findings below, 4 hold here and 5 do not hold."
pub(super) fn tally(verdicts: impl IntoIterator<Item = Verdict>) -> String {
    let verdicts: Vec<Verdict> = verdicts.into_iter().collect();
    let kinds = [
        (Verdict::Holds, ["holds here", "hold here"]),
        (Verdict::InPart, ["holds in part", "hold in part"]),
        (Verdict::Fails, ["does not hold", "do not hold"]),
        (Verdict::Unclear, ["is too close to call", "are too close to call"]),
        (Verdict::NotMeasured, ["was not measured", "were not measured"]),
    ];
    let parts = kinds.into_iter().filter_map(|(kind, [one, several])| {
        let count = verdicts.iter().filter(|verdict| **verdict == kind).count();
        (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { several }))
    });
    let parts: Vec<String> = parts.collect();
    let list = match parts.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => parts.concat(),
    };
    format!("Of the {} findings below, {list}.", verdicts.len())
}
