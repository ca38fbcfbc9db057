//! Each statement of the study's text, judged by the same comparison of our medians.

use super::published::{CACHED_BIKE_L1_MS, LEVELS, RTT_MS};
use crate::{
    handshakes::{Row, contest::Contest, view::Moment},
    reproduce::findings::{Finding, Judgement, Verdict, is_about},
    stats::Summary,
    view::number,
};

pub(super) const METHOD: &str = "A finding holds if the same side clearly leads here. It holds in \
    part if the study's amount is not within a factor of 2 of ours, or if it says \"slightly\" and \
    the lead is 15 ms or more. \"About 80 ms\" allows a quarter either way, on the study's link.";
/// The least lead to which the study gives a number.
const SLIGHT_MS: f64 = 15.0;

/// What the study says of a lead's size.
#[derive(Clone, Copy)]
enum Amount {
    About(f64),
    Slight,
    Any,
}

pub(super) fn judge(rows: &[Row]) -> Vec<Finding> {
    let protocols = |level: u8, cached, is_kem_ahead: bool, amount| {
        let (kem, signed) =
            (find(rows, level, "BIKE-BIKE", cached)?, find(rows, level, "BIKE-DIL", cached)?);
        let (claimed, other) = if is_kem_ahead { (kem, signed) } else { (signed, kem) };
        Some(lead(claimed, other, amount, |row| row.setup.handshake()))
    };
    let at_level_5 = find(rows, 5, "BIKE-BIKE", false).zip(find(rows, 5, "HQC-HQC", false));
    let at_level_5 = at_level_5
        .map(|(bike, hqc)| lead(bike, hqc, Amount::About(100.0), |row| row.setup.name.clone()));
    let all = [
        ("BIKE beats HQC everywhere", bike_everywhere(rows)),
        ("At level 5, BIKE does so by about 100 ms", at_level_5),
        (
            "BIKE, no caches, level 1: TLS leads by 20 ms",
            protocols(1, false, false, Amount::About(20.0)),
        ),
        (
            "BIKE, no caches, level 3: KEMTLS leads by 15 ms",
            protocols(3, false, true, Amount::About(15.0)),
        ),
        (
            "BIKE, no caches, level 5: KEMTLS leads slightly",
            protocols(5, false, true, Amount::Slight),
        ),
        ("BIKE with caches, level 1: all take about 80 ms", cached_at_level_1(rows)),
        ("BIKE with caches, level 3: PDK leads slightly", protocols(3, true, true, Amount::Slight)),
        ("BIKE with caches, level 5: TLS leads", protocols(5, true, false, Amount::Any)),
        ("Computing time matters more than bytes", computing_against_bytes(rows)),
    ];
    all.map(|(claim, judged)| (claim.into(), judged)).into()
}

/// The largest clear lead between KEMTLS and TLS with BIKE, and what it hangs on.
pub(super) fn answer(rows: &[Row]) -> Option<String> {
    let contests = LEVELS.iter().filter_map(|level| {
        let [kem, signed] =
            ["BIKE-BIKE", "BIKE-DIL"].map(|name| find(rows, level.number, name, false));
        Some((level.number, Contest::new(kem?, signed?, Moment::Send)))
    });
    let (level, largest) = contests.max_by(|a, b| a.1.lead_ms().total_cmp(&b.1.lead_ms()))?;
    let turning = largest.turning_point().map(|point| format!(" {}", point.sentence()));
    Some(format!(
        "With BIKE and no caches, the largest lead is that of {} at level {level}, by {} ms{}.{}",
        largest.ahead.setup.handshake(),
        number(largest.lead_ms()),
        if largest.is_clear() { "" } else { ", which may be chance" },
        turning.unwrap_or_default()
    ))
}

fn find<'a>(rows: &'a [Row], level: u8, algorithms: &str, cached: bool) -> Option<&'a Row> {
    let name = format!("L{level}-{algorithms}");
    rows.iter().find(|row| row.setup.name == name && row.setup.cached == cached)
}

/// Of the claim that one row is ahead in a contest.
pub(super) fn verdict_on(claimed: &Row, contest: &Contest<'_>) -> Verdict {
    if contest.is_clear() {
        (contest.ahead.setup == claimed.setup).into()
    } else {
        Verdict::Unclear
    }
}

/// Such as "KEMTLS by 49 ms; hangs on 201 bytes, and turns at an MTU of 1479".
pub(super) fn evidence(contest: &Contest<'_>, name: fn(&Row) -> String) -> String {
    let doubt = if contest.is_clear() { "" } else { ", which may be chance" };
    let turning = contest.turning_point().map(|point| {
        format!(
            "; hangs on {} bytes, and turns at an MTU of {}",
            number(point.bytes as f64),
            point.mtu
        )
    });
    format!(
        "{} by {} ms{doubt}{}",
        name(contest.ahead),
        number(contest.lead_ms()),
        turning.unwrap_or_default()
    )
}

fn lead(claimed: &Row, other: &Row, amount: Amount, name: fn(&Row) -> String) -> Judgement {
    let contest = Contest::new(claimed, other, Moment::Send);
    let verdict = verdict_on(claimed, &contest).with_amount(match amount {
        Amount::About(ms) => is_about(contest.lead_ms(), ms),
        Amount::Slight => contest.lead_ms() < SLIGHT_MS,
        Amount::Any => true,
    });
    // The order may be in doubt, and yet any such lead be ruled out.
    let (ours, theirs) = (&claimed.send, &other.send);
    let is_ruled_out = ours.has_interval()
        && matches!(amount, Amount::About(ms) if theirs.high - ours.low < ms / 2.0);
    let verdict =
        if verdict == Verdict::Unclear && is_ruled_out { Verdict::Fails } else { verdict };
    Judgement::new(
        verdict,
        evidence(&contest, name),
        [claimed, other].into_iter().flat_map(|row| row.setup.about()),
    )
}

fn bike_everywhere(rows: &[Row]) -> Option<Judgement> {
    let pairs = rows.iter().filter_map(|bike| {
        let (level, auth) = bike.setup.name.strip_prefix('L')?.split_once("-BIKE-")?;
        let rival = format!("HQC-{}", if auth == "BIKE" { "HQC" } else { auth });
        let hqc = find(rows, level.parse().ok()?, &rival, bike.setup.cached)?;
        Some(verdict_on(bike, &Contest::new(bike, hqc, Moment::Send)))
    });
    let verdicts: Vec<Verdict> = pairs.collect();
    let [bike, hqc] = [Verdict::Holds, Verdict::Fails]
        .map(|kind| verdicts.iter().filter(|it| **it == kind).count());
    let evidence = format!("of {} pairs, clearly BIKE in {bike} and HQC in {hqc}", verdicts.len());
    Some(Judgement::new(
        verdicts.into_iter().min()?,
        evidence,
        studied(rows).flat_map(|row| row.setup.about()),
    ))
}

fn studied(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| !row.setup.classical)
}

fn cached_at_level_1(rows: &[Row]) -> Option<Judgement> {
    let stated = || {
        rows.iter().filter(|row| {
            row.setup.cached && row.setup.name.starts_with("L1-BIKE-") && row.rtt_ms == RTT_MS
        })
    };
    let Summary { min, max, .. } =
        Summary::of(&stated().map(|row| row.ms_to_send).collect::<Vec<_>>())?;
    let holds = [min, max].iter().all(|ms| (ms / CACHED_BIKE_L1_MS - 1.0).abs() <= 0.25);
    let evidence = format!("{} to {} ms", number(min), number(max));
    Some(Judgement::new(holds, evidence, stated().flat_map(|row| row.setup.about())))
}

/// The time beyond one round trip: that spent waiting for TCP's window, and the rest.
fn computing_against_bytes(rows: &[Row]) -> Option<Judgement> {
    let each = studied(rows).map(|row| {
        let on_the_link = f64::from(row.round_trips_needed) * row.rtt_ms;
        (on_the_link - row.rtt_ms, (row.ms_to_send - on_the_link).min(row.cpu_ms).max(0.0))
    });
    let (bytes, computing): (Vec<f64>, Vec<f64>) = each.unzip();
    let count = Some(bytes.len()).filter(|count| *count > 0)?;
    let [bytes, computing] = [bytes, computing].map(|all| all.iter().sum::<f64>());
    let evidence = format!(
        "all {count} set-ups together wait {} ms for TCP's window, and {} ms for computing",
        number(bytes),
        number(computing)
    );
    Some(Judgement::new(
        computing > bytes,
        evidence,
        studied(rows).flat_map(|row| row.setup.about()),
    ))
}
