//! The tables and charts of `possession`.

use anyhow::Result;

use super::{
    KEY, PLAIN, Row, SIGNATURE,
    published::{AUTHORS, FIGURES, Published, RAMOS, RAMOS_IN_GO, SOURCES},
};
use crate::{
    results::Results,
    stats::Summary,
    view::{Axis, Figure, Point, Scatter, Section, Table, cells, number},
};

const OURS: &str = "kemtls";
const NO_PROOF: &str = "plain key generation";
const SIGNED: &str = "a signed request";

/// A choice, and how to get its time from our rows and from published ones.
type Side = (&'static str, fn(&Row) -> Option<Summary>, fn(&Published) -> f64);

const SIDES: [Side; 2] = [
    ("Proving", |row| row.generate_us, |published| published.prove_ms),
    ("Verifying", |row| row.verify_us, |published| published.verify_ms),
];

pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    let Some(rows) = results.get::<Vec<Row>>(KEY)? else { return Ok(Vec::new()) };
    let mut figure = Figure::new("possession");
    for kem in rows.iter().filter(|row| row.method == PLAIN) {
        let mut sides = Figure::new("");
        for side in SIDES {
            sides.add("Side", side.0, chart(kem, &rows, side));
        }
        figure.add("KEM", &kem.name, sides);
    }
    let section = Section::new("possession", "Proof of possession")
        .answer(answer(&rows).unwrap_or_default())
        .chart(figure)
        .text(
            "CPU time on one thread. More parties make a proof shorter and slower. Proving \
             includes making the key. The construction has had no outside review.",
        )
        .table(ours(&rows));
    let published = theirs(&rows);
    Ok(vec![if published.rows.is_empty() {
        section
    } else {
        section.fold("Others' figures").table(published).text(SOURCES)
    }])
}

/// For the KEM that the chart opens with.
fn answer(rows: &[Row]) -> Option<Vec<String>> {
    let plain = rows.iter().find(|row| row.method == PLAIN)?;
    let mut proofs = rows
        .iter()
        .filter(|row| row.name == plain.name && row.parties.is_some() && !row.through_go);
    let ms = |time: Option<Summary>| time.map(|time| number(time.median / 1e3));
    let words = |row: &Row| {
        let (bytes, parties) = (number(row.proof_bytes as f64), row.parties?);
        let (prove, verify) = (ms(row.generate_us)?, ms(row.verify_us)?);
        Some(format!(
            "{parties} parties has {bytes} bytes, and takes {prove} ms to make and {verify} ms to verify"
        ))
    };
    let fewest = format!("A proof for {} with {}.", plain.name, words(proofs.next()?)?);
    let most = proofs.next_back().and_then(words).map(|words| format!("One with {words}."));
    let without = ms(plain.generate_us).map(|ms| format!("A key without a proof takes {ms} ms."));
    Some([Some(fewest), most, without].into_iter().flatten().collect())
}

fn chart(kem: &Row, rows: &[Row], (side, our_time, their_time): Side) -> Scatter {
    let (x, y) = (Axis::new("Public key and proof", "bytes"), Axis::new(side, "ms"));
    let mut chart = Scatter::new("", format!("{side} possession: {}", kem.name), x, y);
    (chart.joined, chart.compact) = (true, true);
    chart.caption = "N is the number of parties. Others' figures are from other machines.".into();
    chart.order(&[OURS, AUTHORS, RAMOS, NO_PROOF, SIGNED]);
    for row in rows
        .iter()
        .filter(|row| !row.through_go && (row.name == kem.name || row.method == SIGNATURE))
    {
        let (label, series) = match row.parties {
            Some(parties) => (format!("N = {parties}"), OURS),
            None if row.method == PLAIN => (format!("{}, no proof", row.name), NO_PROOF),
            None => (row.name.clone(), SIGNED),
        };
        if let Some(time) = our_time(row) {
            let size = row.public_key_bytes as f64 + row.proof_bytes as f64;
            let point =
                Point::new(label, series, (size, time.median / 1e3), [row.algorithm_status()]);
            chart.add(Point { is_level: row.parties.is_none(), ..point });
        }
    }
    for published in FIGURES.iter().filter(|it| it.name == kem.name && it.source != RAMOS_IN_GO) {
        if let Some(proof) = published.proof_bytes {
            let (label, size) =
                (format!("N = {}", published.parties), kem.public_key_bytes.saturating_add(proof));
            chart.add(Point::new(
                label,
                published.source,
                (size as f64, their_time(published)),
                [published.algorithm_status()],
            ));
        }
    }
    chart
}

fn ours(rows: &[Row]) -> Table {
    let mut table = Table::new("possession", "Keys with and without a proof")
        .key("Name")
        .key("Method")
        .number("Repetitions", "")
        .detail()
        .number("Public key", "bytes")
        .detail()
        .number("Proof", "bytes")
        .number("Key and proof", "ms")
        .number("Verifying", "ms")
        .number("Prover's heap", "bytes");
    let milliseconds = |time: Option<Summary>| time.map(|time| time.scaled(1e-3));
    for row in rows {
        table.row(
            [row.algorithm_status()],
            cells![
                &row.name,
                row.kind(),
                row.repetitions,
                row.public_key_bytes,
                row.proof_bytes,
                milliseconds(row.generate_us),
                milliseconds(row.verify_us),
                row.generate_memory.and_then(|memory| memory.heap_bytes),
            ],
        );
    }
    table
}

fn theirs(rows: &[Row]) -> Table {
    let mut table = Table::new("possession-published", "Others' figures, on other machines")
        .key("Name")
        .key("Source")
        .number("Parties", "")
        .number("Repetitions", "")
        .number("Proof", "bytes")
        .number("Key and proof", "ms")
        .number("Verifying", "ms");
    for p in FIGURES.iter().filter(|p| rows.iter().any(|row| row.name == p.name)) {
        let (prove, verify) = (p.prove_ms, p.verify_ms);
        table.row(
            [p.algorithm_status()],
            cells![p.name, p.source, p.parties, p.repetitions, p.proof_bytes, prove, verify],
        );
    }
    table
}
