//! The study's findings, each judged from the measured figures.

use super::{
    Candidates, MCELIECE, NOT_MEASURED, NTRU, SABER, SIKE,
    balance::{CIPHERTEXT, DECAPS, ENCAPS, Figure, KEYGEN, PRIVATE_KEY, PUBLIC_KEY, VIEWS},
};
use crate::{
    algorithms::Row,
    stats::Summary,
    view::{Table, cells, number},
};

/// The study's words, as factors.
const CLOSE: f64 = 2.0;
const SLOW: f64 = 10.0;
const TIMES_SABERS_KEY: f64 = 388.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Fails,
    Unclear,
    Holds,
}

impl From<bool> for Verdict {
    fn from(holds: bool) -> Self {
        if holds { Self::Holds } else { Self::Fails }
    }
}

struct Judgement<'a> {
    verdict: Verdict,
    evidence: String,
    /// The one that is judged, and then those that it is set against.
    rows: Vec<&'a Row>,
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
         private key can be kept as a seed. RSA does not compete."
    )
}

pub(super) fn table(per_level: &[Candidates<'_>]) -> Table {
    let mut table = Table::new("comparison-findings", "Do the study's findings still hold?")
        .key("Finding")
        .key("Level")
        .text("Verdict")
        .text("Evidence");
    let mut add =
        |finding: &str, level: String, missing: &[&str], judged: Option<Judgement<'_>>| {
            let Some(Judgement { verdict, evidence, rows }) = judged else {
                return table.row([], cells![finding, level, NOT_MEASURED, None::<&str>]);
            };
            let verdict = match (verdict, missing) {
                (Verdict::Fails, _) => "does not hold".into(),
                (Verdict::Unclear, _) => "too close to call".into(),
                (Verdict::Holds, []) => "holds".into(),
                (Verdict::Holds, _) => format!("holds, without {}", missing.join(", ")),
            };
            let mut rows = rows.into_iter().map(Row::algorithm_status);
            table.row(Vec::from_iter(rows.next()), cells![finding, level, verdict, evidence]);
            table.mention(rows);
        };
    for Finding { words, is_against_all, judge } in FINDINGS {
        for candidates in per_level {
            let missing = if is_against_all { &candidates.missing[..] } else { &[] };
            add(words, candidates.level.to_string(), missing, judge(candidates));
        }
    }
    let finding = format!("McEliece's public key is {TIMES_SABERS_KEY} times Saber's");
    add(&finding, "any".into(), &[], key_ratio(per_level));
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
