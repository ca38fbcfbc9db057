//! Finds each point's label a place where it covers no other label and no point.

use std::f64::consts::TAU;

use super::canvas::Rect;

const HEIGHT: f64 = 16.0;
const MOST_LABELS: usize = 80;
/// A label that is further from its point is led there by a line.
const ADJACENT: f64 = 5.0;
const SHORTEST_LINE: f64 = 12.0;
/// The room that a point's own shape takes.
const POINT_RADIUS: f64 = 6.0;

/// What is merely ugly, priced as so much more distance from the point.
const A_LINE_TOO_SHORT: f64 = 30.0;
const COVERING_A_BUBBLE: f64 = 45.0;
const CROSSING_A_LINE: f64 = 40.0;
const LINE_THROUGH_A_LABEL: f64 = 250.0;

type Position = (f64, f64);
type Line = (Position, Position);

pub(super) struct Target {
    pub(super) at: Position,
    pub(super) radius: f64,
    pub(super) label_width: f64,
}

impl Target {
    /// From its rim to an area. It is negative if they overlap.
    fn gap(&self, area: &Rect) -> f64 {
        distance(area.nearest(self.at), self.at) - self.radius.max(POINT_RADIUS)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub(super) area: Rect,
    pub(super) leader: Option<Line>,
}

impl Ranked {
    /// Whether its line runs through the other's label.
    fn strikes(&self, other: &Self) -> bool {
        self.leader.is_some_and(|line| passes(line, &other.area))
    }
}

/// A place for each target, or `None` once the plot is full.
pub(super) fn place(targets: &[Target], plot: Rect) -> Vec<Option<Ranked>> {
    // Labels close around a crowd block the way out for the others' lines. Further out there
    // are more ways.
    let mut best: Option<(usize, Vec<Option<Ranked>>)> = None;
    for standoff in [0.0, 50.0, 110.0, 180.0] {
        let places = place_in_turn(targets, plot, standoff);
        let placed = || places.iter().flatten();
        let is_struck = |place: &&Ranked| placed().any(|other| other.strikes(place));
        let faults = placed().filter(is_struck).count() + 10 * (places.len() - placed().count());
        if best.as_ref().is_none_or(|(fewest, _)| faults < *fewest) {
            best = Some((faults, places));
        }
        if faults == 0 || targets.len() > MOST_LABELS {
            break;
        }
    }
    best.map(|(_, places)| places).unwrap_or_default()
}

/// Those with the most neighbours choose first, and keep `standoff` away if they are a crowd.
fn place_in_turn(targets: &[Target], plot: Rect, standoff: f64) -> Vec<Option<Ranked>> {
    let crowd = |t: &Target| targets.iter().filter(|o| distance(o.at, t.at) < 60.0).count();
    let mut order: Vec<_> = targets.iter().enumerate().take(MOST_LABELS).collect();
    order.sort_by_cached_key(|(_, target)| std::cmp::Reverse(crowd(target)));

    let mut taken: Vec<Ranked> = Vec::new();
    let mut places = vec![None; targets.len()];
    for (index, target) in order {
        let nearest = if crowd(target) >= 5 { standoff } else { 0.0 };
        if let (Some(place), Some(slot)) =
            (best(target, nearest, targets, &taken, plot), places.get_mut(index))
        {
            taken.push(place);
            *slot = Some(place);
        }
    }
    places
}

fn best(
    target: &Target,
    nearest: f64,
    targets: &[Target],
    taken: &[Ranked],
    plot: Rect,
) -> Option<Ranked> {
    let mut best: Option<(f64, Ranked)> = None;
    // Rings, and the places on them, are about as far apart as a label is high, or closer.
    let gaps =
        std::iter::successors(Some(nearest), |gap| Some(gap + (6.0 + gap / 8.0).min(HEIGHT)));
    for gap in gaps.take_while(|&gap| gap < plot.width) {
        if best.is_some_and(|(cost, _)| cost <= gap) {
            break;
        }
        let directions = 24 * (1 + gap as u32 / 100);
        for direction in 0..directions {
            let area = candidate(target, gap, f64::from(direction) * TAU / f64::from(directions));
            let point = |t: &Target| Rect::around(t.at, 2.0 * POINT_RADIUS, 2.0 * POINT_RADIUS);
            if !plot.contains(&area)
                || taken.iter().any(|other| other.area.overlaps(&area))
                || targets.iter().any(|other| point(other).overlaps(&area))
            {
                continue;
            }
            let place = Ranked { area, leader: leader(target, targets, &area) };
            let cost = gap + ugliness(&place, target, targets, taken);
            if best.is_none_or(|(least, _)| cost < least) {
                best = Some((cost, place));
            }
        }
    }
    best.map(|(_, place)| place)
}

fn candidate(target: &Target, gap: f64, angle: f64) -> Rect {
    let reach = target.radius.max(POINT_RADIUS) + 1.0 + gap;
    let (width, (x, y)) = (target.label_width + 6.0, target.at);
    // The label lies beyond the ring: beside it at the sides, and centred at top and bottom.
    let beyond = |part: f64, size: f64| part * reach + (part * 3.0).clamp(-1.0, 1.0) * size / 2.0;
    let middle = (x + beyond(angle.cos(), width), y - beyond(angle.sin(), HEIGHT));
    Rect::around(middle, width, HEIGHT)
}

/// A line from the target's rim, unless the label is beside that target and no other.
fn leader(target: &Target, targets: &[Target], area: &Rect) -> Option<Line> {
    let is_plain = target.gap(area) <= ADJACENT
        && others(target, targets).all(|other| other.gap(area) > 2.0 * ADJACENT);
    let (from, to) = (target.at, area.nearest(target.at));
    let share = target.radius.max(POINT_RADIUS / 2.0) / distance(from, to);
    let rim = (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1));
    (!is_plain).then_some((rim, to))
}

fn others<'a>(target: &'a Target, targets: &'a [Target]) -> impl Iterator<Item = &'a Target> {
    targets.iter().filter(move |other| !std::ptr::eq(*other, target))
}

fn ugliness(place: &Ranked, target: &Target, targets: &[Target], taken: &[Ranked]) -> f64 {
    let covered = others(target, targets).filter(|other| other.gap(&place.area) < ADJACENT).count();
    let mut cost = covered as f64 * COVERING_A_BUBBLE;
    if place.leader.is_some_and(|(from, to)| distance(from, to) < SHORTEST_LINE) {
        cost += A_LINE_TOO_SHORT;
    }
    for other in taken {
        if place.strikes(other) || other.strikes(place) {
            cost += LINE_THROUGH_A_LABEL;
        } else if place.leader.zip(other.leader).is_some_and(|(a, b)| cross(a, b)) {
            cost += CROSSING_A_LINE;
        }
    }
    cost
}

fn distance(a: Position, b: Position) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

fn cross(a: Line, b: Line) -> bool {
    let side = |(p, q): Line, r: Position| (q.0 - p.0) * (r.1 - p.1) - (q.1 - p.1) * (r.0 - p.0);
    side(a, b.0) * side(a, b.1) < 0.0 && side(b, a.0) * side(b, a.1) < 0.0
}

/// A line that runs through a rectangle crosses one of its diagonals.
fn passes(line: Line, area: &Rect) -> bool {
    cross(line, ((area.x, area.y), (area.right(), area.bottom())))
        || cross(line, ((area.x, area.bottom()), (area.right(), area.y)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forty_points_in_one_corner_get_forty_labels_apart() {
        let mut rng = fastrand::Rng::with_seed(3);
        let plot = Rect { x: 0.0, y: 0.0, width: 800.0, height: 420.0 };
        let target = |_| Target {
            at: (30.0 + rng.f64() * 20.0, 390.0 - rng.f64() * 5.0),
            radius: rng.f64() * 28.0,
            label_width: 40.0 + rng.f64() * 110.0,
        };
        let targets: Vec<Target> = (0..40).map(target).collect();
        let areas: Vec<Rect> = place(&targets, plot).iter().map(|p| p.unwrap().area).collect();
        for (index, area) in areas.iter().enumerate() {
            assert!(plot.contains(area) && area.width > targets[index].label_width);
            assert!(!areas[..index].iter().any(|other| other.overlaps(area)));
        }
    }
}
