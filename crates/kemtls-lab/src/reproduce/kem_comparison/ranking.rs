//! The families in order of their cost over all five views, and whether that order depends on the
//! level.

use super::{
    Candidates,
    balance::{Cost, VIEWS},
    findings::Judgement,
};
use crate::{
    algorithms::Row,
    reproduce::findings::Verdict,
    view::{Bar, Bars, Table, cells},
};

/// So many families fit the first screen.
const CHARTED: usize = 5;

struct Place<'a> {
    family: &'static str,
    /// The family's cheapest set.
    row: &'a Row,
    cost: Cost,
}

/// The geometric mean of the views.
fn overall(row: &Row) -> Cost {
    let mean = |part: fn(Cost) -> f64| {
        VIEWS.iter().map(|view| part(view.cost(row)).powf(1.0 / VIEWS.len() as f64)).product()
    };
    Cost { low: mean(|c| c.low), middle: mean(|c| c.middle), high: mean(|c| c.high) }
}

fn places<'a>(candidates: &Candidates<'a>) -> Vec<Place<'a>> {
    let mut sets: Vec<_> = candidates
        .sets
        .iter()
        .map(|&(family, row)| Place { family, row, cost: overall(row) })
        .collect();
    sets.sort_by(|a, b| a.cost.middle.total_cmp(&b.cost.middle));
    let mut places: Vec<Place<'a>> = Vec::new();
    for set in sets {
        places.extend(places.iter().all(|place| place.family != set.family).then_some(set));
    }
    places
}

/// It fails if a family is clearly ahead of another at one level, and clearly behind it at another.
pub(super) fn judge<'a>(per_level: &[Candidates<'a>]) -> Option<Judgement<'a>> {
    let mut all: Vec<Vec<Place<'a>>> = per_level.iter().map(places).collect();
    let at_every_level =
        |family: &&str| per_level.iter().all(|level| level.sets.iter().any(|set| set.0 == *family));
    all.iter_mut().for_each(|places| places.retain(|place| at_every_level(&place.family)));
    let first = all.first().filter(|first| first.len() > 1)?;
    let (mut verdict, mut swaps) = (Verdict::Holds, Vec::new());
    for (at, ahead) in first.iter().enumerate() {
        for behind in first.iter().skip(at + 1) {
            let cost = |places: &[Place<'_>], of: &Place<'_>| {
                places.iter().find(|it| it.family == of.family).map(|it| it.cost)
            };
            let pairs: Vec<(Cost, Cost)> =
                all.iter().filter_map(|it| cost(it, ahead).zip(cost(it, behind))).collect();
            if pairs.iter().any(|(a, b)| a.middle > b.middle) {
                let is_clear = pairs.iter().any(|(a, b)| a.low > b.high)
                    && pairs.iter().any(|(a, b)| a.high < b.low);
                verdict = verdict.min(if is_clear { Verdict::Fails } else { Verdict::Unclear });
                swaps.push(format!("{} and {} change places", ahead.family, behind.family));
            }
        }
    }
    let order = first.iter().map(|place| place.family).collect::<Vec<_>>().join(", ");
    let evidence =
        if swaps.is_empty() { format!("at every level: {order}") } else { swaps.join("; ") };
    Some(Judgement { verdict, evidence, rows: first.iter().map(|place| place.row).collect() })
}

/// The best family at each level.
pub(super) fn leaders(per_level: &[Candidates<'_>]) -> Option<String> {
    let each = per_level.iter().filter_map(|level| {
        Some(format!("{} at level {}", places(level).first()?.family, level.level))
    });
    let each = each.collect::<Vec<_>>().join(", ");
    (!each.is_empty()).then(|| format!("Over all five views, the most balanced family is {each}."))
}

pub(super) fn chart(candidates: &Candidates<'_>) -> Bars {
    let title = format!("The most balanced families at level {}", candidates.level);
    let mut bars =
        Bars::new("comparison-ranking", title, "Cost over all five views, against the least", "×");
    let places = places(candidates);
    let least = places.first().map_or(1.0, |first| first.cost.middle);
    for Place { row, cost, .. } in places.iter().take(CHARTED) {
        let bar = Bar::new("", &row.name, "", cost.middle / least, [row.algorithm_status()]);
        bars.add(bar.interval([cost.low / least, cost.high / least]));
    }
    bars
}

pub(super) fn table(per_level: &[Candidates<'_>]) -> Table {
    let caption = "The ranking at each level: the cost over all five views, against the least";
    let mut table = Table::new("comparison-ranking", caption)
        .key("Level")
        .key("Family")
        .number("Rank", "")
        .text("Set")
        .number("Cost", "×");
    for candidates in per_level {
        let places = places(candidates);
        let least = places.first().map_or(1.0, |first| first.cost.middle);
        for (Place { family, row, cost }, rank) in places.iter().zip(1_u32..) {
            let cells =
                cells![candidates.level.to_string(), *family, rank, &row.name, cost.middle / least];
            table.row([row.algorithm_status()], cells);
        }
    }
    table
}
