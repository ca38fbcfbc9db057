//! The study's findings, each judged from the measured figures.

use super::{
    Candidates, LEVELS, MCELIECE, NTRU, SABER, SIKE,
    balance::{CIPHERTEXT, DECAPS, ENCAPS, Figure, KEYGEN, PRIVATE_KEY, PUBLIC_KEY, VIEWS},
    ranking,
};
use crate::{
    algorithms::Row,
    reproduce::findings::{self, Verdict},
    stats::Summary,
    view::{Cell, Table, cells, number},
};

/// The study's words, as factors.
const CLOSE: f64 = 2.0;
const SLOW: f64 = 10.0;
const TIMES_SABERS_KEY: f64 = 388.0;

pub(super) struct Judgement<'a> {
    pub(super) verdict: Verdict,
    pub(super) evidence: String,
    /// The one that is judged, and then those that it is set against.
    pub(super) rows: Vec<&'a Row>,
}

struct Finding {
    words: &'static str,
    /// Whether a family that was not measured could overturn it.
    is_against_all: bool,
    /// `None` if a family that it names was not measured.
    judge: for<'a> fn(&Candidates<'a>) -> Option<Judgement<'a>>,
}

const FINDINGS: [Finding; 6] = [
    Finding {
        words: "Saber is the most balanced in every view",
        is_against_all: true,
        judge: saber_leads,
    },
    Finding { words: "NTRU is close to Saber", is_against_all: false, judge: ntru_is_close },
    Finding {
        words: "SIKE has the smallest keys",
        is_against_all: true,
        judge: sike_has_the_smallest_keys,
    },
    Finding {
        words: "SIKE is slow",
        is_against_all: false,
        judge: |candidates| {
            slow(candidates, SIKE, "encapsulation and decapsulation", |row| {
                ENCAPS(row).middle + DECAPS(row).middle
            })
        },
    },
    Finding {
        words: "McEliece has the smallest ciphertexts",
        is_against_all: true,
        judge: |candidates| smallest(candidates, MCELIECE, CIPHERTEXT),
    },
    Finding {
        words: "McEliece's key generation is slow",
        is_against_all: false,
        judge: |candidates| slow(candidates, MCELIECE, "key generation", |row| KEYGEN(row).middle),
    },
];

pub(super) fn method() -> String {
    format!(
        "Its findings are words, and are read as follows. The most balanced KEM of a view has the \
         least geometric mean of its three sizes and times; a lead within the timings' intervals is \
         too close to call. A private key counts in the form that decapsulation takes. For \
         ThreeBears that is a seed of 40 bytes, which favours it in the two views that have one. \
         Close is within {CLOSE} times that mean in every view. Slow is at least {SLOW} times the \
         median of the other families' sets. The smallest keys are the public ones, since any \
         private key can be kept as a seed. RSA does not compete. The ranking is by the geometric \
         mean of the five views, among the families that have a set at every level."
    )
}

/// One finding at one level, or at none in particular.
pub(super) struct Entry<'a> {
    finding: String,
    level: Option<u8>,
    /// The families that could overturn it.
    missing: &'a [&'a str],
    judged: Option<Judgement<'a>>,
}

pub(super) fn judge<'a>(per_level: &'a [Candidates<'a>]) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for Finding { words, is_against_all, judge } in FINDINGS {
        entries.extend(per_level.iter().map(|candidates| Entry {
            finding: words.into(),
            level: Some(candidates.level),
            missing: if is_against_all { &candidates.missing } else { &[] },
            judged: judge(candidates),
        }));
    }
    let overall = [
        (
            format!("McEliece's public key is {TIMES_SABERS_KEY} times Saber's"),
            key_ratio(per_level),
        ),
        ("The ranking holds across levels".into(), ranking::judge(per_level)),
    ];
    entries.extend(overall.map(|(finding, judged)| Entry {
        finding,
        level: None,
        missing: &[],
        judged,
    }));
    entries
}

impl Entry<'_> {
    fn verdict(&self) -> Verdict {
        self.judged.as_ref().map_or(Verdict::NotMeasured, |judged| judged.verdict)
    }

    fn cell(&self) -> Cell {
        match (self.verdict(), self.missing) {
            (Verdict::Holds, [_, ..]) => {
                Verdict::Holds.cell(format!("holds, without {}", self.missing.join(", ")))
            }
            (verdict, _) => verdict.into(),
        }
    }

    fn add_to(&self, table: &mut Table, cells: Vec<Cell>) {
        let mut rows =
            self.judged.iter().flat_map(|judged| &judged.rows).map(|row| row.algorithm_status());
        table.row(Vec::from_iter(rows.next()), cells);
        table.mention(rows);
    }
}

/// A finding holds in part if that depends on the level.
pub(super) fn tally(entries: &[Entry<'_>]) -> String {
    findings::tally(entries.chunk_by(|a, b| a.finding == b.finding).map(|levels| {
        let measured =
            || levels.iter().map(Entry::verdict).filter(|it| *it != Verdict::NotMeasured);
        match measured().min().zip(measured().max()) {
            Some((worst, Verdict::Holds)) if worst != Verdict::Holds => Verdict::InPart,
            Some((worst, _)) => worst,
            None => Verdict::NotMeasured,
        }
    }))
}

/// A line for each finding, with its verdict at each level.
pub(super) fn summary(entries: &[Entry<'_>]) -> Table {
    let table =
        Table::new("comparison-verdicts", "Do the study's findings still hold?").key("Finding");
    let mut table = LEVELS.iter().fold(table, |table, level| table.text(&format!("Level {level}")));
    for levels in entries.chunk_by(|a, b| a.finding == b.finding) {
        let Some(first) = levels.iter().find(|it| it.judged.is_some()).or(levels.first()) else {
            continue;
        };
        let verdicts = levels.iter().cycle().take(LEVELS.len()).map(Entry::cell);
        first.add_to(&mut table, cells![&first.finding].into_iter().chain(verdicts).collect());
    }
    table
}

pub(super) fn table(entries: &[Entry<'_>]) -> Table {
    let mut table = Table::new("comparison-findings", "The evidence for each verdict")
        .key("Finding")
        .key("Level")
        .text("Verdict")
        .text("Evidence");
    for entry @ Entry { finding, level, judged, .. } in entries {
        let level = level.map_or("any".into(), |level| level.to_string());
        entry.add_to(
            &mut table,
            cells![finding, level, entry.cell(), judged.as_ref().map(|it| &it.evidence)],
        );
    }
    table
}

fn saber_leads<'a>(candidates: &Candidates<'a>) -> Option<Judgement<'a>> {
    let (mut verdicts, mut rows, mut ahead) = (Vec::new(), Vec::new(), Vec::new());
    for view in &VIEWS {
        let saber = view.best(candidates, |family| family == SABER)?;
        let rival = view.best(candidates, |family| family != SABER)?;
        let (ours, theirs) = (view.cost(saber), view.cost(rival));
        let is_clear = ours.high < theirs.low || theirs.high < ours.low;
        verdicts.push(if is_clear {
            (ours.middle < theirs.middle).into()
        } else {
            Verdict::Unclear
        });
        rows.extend([saber, rival]);
        ahead.extend((theirs.middle <= ours.middle).then_some(rival.name.as_str()));
    }
    let mut evidence =
        format!("it leads in {} of {} views", VIEWS.len() - ahead.len(), VIEWS.len());
    ahead.sort_unstable();
    for leads in ahead.chunk_by(|a, b| a == b) {
        evidence += &format!(", {} in {}", leads.first()?, leads.len());
    }
    Some(Judgement { verdict: verdicts.into_iter().min()?, evidence, rows })
}

fn ntru_is_close<'a>(candidates: &Candidates<'a>) -> Option<Judgement<'a>> {
    let (mut ratios, mut rows) = (Vec::new(), Vec::new());
    for view in &VIEWS {
        let [ntru, saber] =
            [NTRU, SABER].map(|name| view.best(candidates, |family| family == name));
        ratios.push(view.cost(ntru?).middle / view.cost(saber?).middle);
        rows.extend([ntru?, saber?]);
    }
    let Summary { min, max, .. } = Summary::of(&ratios)?;
    let evidence = format!("{} to {} times Saber's cost", number(min), number(max));
    Some(Judgement { verdict: (1.0 / CLOSE <= min && max <= CLOSE).into(), evidence, rows })
}

fn sike_has_the_smallest_keys<'a>(candidates: &Candidates<'a>) -> Option<Judgement<'a>> {
    let (mut public, private) =
        (smallest(candidates, SIKE, PUBLIC_KEY)?, smallest(candidates, SIKE, PRIVATE_KEY)?);
    public.evidence = format!("public: {}; private: {}", public.evidence, private.evidence);
    public.rows.extend(private.rows);
    Some(public)
}

fn smallest<'a>(candidates: &Candidates<'a>, name: &str, size: Figure) -> Option<Judgement<'a>> {
    let bytes = |row: &Row| size(row).middle;
    let own = candidates.least(|family| family == name, bytes)?;
    let rival = candidates.least(|family| family != name, bytes)?;
    let [ours, theirs] = [own, rival].map(|row| number(bytes(row)));
    let evidence = format!("{ours} bytes against {}'s {theirs}", rival.name);
    Some(Judgement {
        verdict: (bytes(own) < bytes(rival)).into(),
        evidence,
        rows: vec![own, rival],
    })
}

/// Judged by the family's fastest set.
fn slow<'a>(
    candidates: &Candidates<'a>,
    name: &str,
    what: &str,
    us: fn(&Row) -> f64,
) -> Option<Judgement<'a>> {
    let own = candidates.least(|family| family == name, us)?;
    let others = candidates.sets.iter().filter(|(family, _)| *family != name);
    let usual = Summary::of(&others.map(|(_, row)| us(row)).collect::<Vec<_>>())?.median;
    let (ms, times) = (us(own) / 1000.0, us(own) / usual);
    let evidence = format!("{what}: {} ms, {} times the median", number(ms), number(times));
    Some(Judgement { verdict: (times >= SLOW).into(), evidence, rows: vec![own] })
}

/// The study gives one figure, and no level.
fn key_ratio<'a>(per_level: &[Candidates<'a>]) -> Option<Judgement<'a>> {
    let (mut holds, mut evidence, mut rows) = (false, Vec::new(), Vec::new());
    let bytes = |row: &Row| PUBLIC_KEY(row).middle;
    for candidates in per_level {
        let [large, small] =
            [MCELIECE, SABER].map(|name| candidates.least(|family| family == name, bytes));
        let ratio = bytes(large?) / bytes(small?);
        holds |= (ratio - TIMES_SABERS_KEY).abs() < 1.0;
        evidence.push(format!("{} at level {}", number(ratio), candidates.level));
        rows.extend([large?, small?]);
    }
    Some(Judgement { verdict: holds.into(), evidence: evidence.join(", "), rows })
}
