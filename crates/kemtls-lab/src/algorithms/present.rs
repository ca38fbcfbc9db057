//! The tables and bubble charts of `algorithms`.

use anyhow::Result;

use super::{
    KEY, Row,
    row::{GROUP, KEM, SIGNATURE},
};
use crate::{
    results::Results,
    stats::Summary,
    timing::Memory,
    view::{Axis, Cell, Figure, Point, Scatter, Section, Table, cells, letters, number},
};

const FAMILIES: &[&str] = &["post-quantum", "hybrid", "classical"];
/// A size or a time beyond so many times the median of its level does not compete.
const TIMES_THE_MEDIAN: f64 = 4.0;

/// A name, a unit, and how to get the figure from a row.
type Quantity = (&'static str, &'static str, fn(&Row) -> Option<f64>);

const PUBLIC_KEY: Quantity = ("Public key", "bytes", |row| bytes(Some(row.public_key_bytes)));
const CIPHERTEXT: Quantity = ("Ciphertext", "bytes", |row| bytes(row.ciphertext_bytes));
const SIGNATURE_SIZE: Quantity = ("Signature", "bytes", |row| bytes(row.signature_bytes));
const STORED: Quantity =
    ("Stored private key", "bytes", |row| bytes(Some(row.private_key_stored_bytes)));
const EXPANDED: Quantity =
    ("Expanded private key", "bytes", |row| bytes(row.private_key_expanded_bytes));
const KEYGEN: Quantity = ("Key generations", "per second", |row| speed(row.keygen_us));
const ENCAPS: Quantity = ("Encapsulations", "per second", |row| speed(row.encaps_us));
const DECAPS: Quantity = ("Decapsulations", "per second", |row| speed(row.decaps_us));
const VERIFY: Quantity = ("Verifications", "per second", |row| speed(row.verify_us));

pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    let Some(mut rows) = results.get::<Vec<Row>>(KEY)? else { return Ok(Vec::new()) };
    rows.sort_by_key(|row| row.level);
    let (signatures, kems): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|r| r.kind == SIGNATURE);
    let mut sections = Vec::from_iter(overview(if kems.is_empty() { &signatures } else { &kems }));
    if !kems.is_empty() {
        sections.push(kem_section(&kems));
    }
    if !signatures.is_empty() {
        let axes = [PUBLIC_KEY, SIGNATURE_SIZE, VERIFY];
        let section = Section::new("signatures", "Signatures")
            .table(times("signatures", "Signatures", &signatures))
            .chart(bubbles("verifier", "The verifier", &signatures, axes))
            .fold("Memory")
            .table(memory("signatures-memory", &signatures));
        sections.push(section);
    }
    Ok(sections)
}

/// Time against bytes at one level: the third, or else the one with the most rows.
fn overview(rows: &[&Row]) -> Option<Section> {
    let timed = distinct(rows).into_iter().filter_map(|row| Some((row, row.total_us()?.median)));
    let mut timed: Vec<(&Row, f64)> = timed.collect();
    let rows_at = |level: u8| timed.iter().filter(|(row, _)| row.level == level).count();
    let level =
        timed.iter().map(|(row, _)| row.level).max_by_key(|&at| (at == 3, at > 0, rows_at(at)))?;
    // Hybrids only repeat their halves.
    let has_pure = timed.iter().any(|(row, _)| row.level == level && row.family != "hybrid");
    let classical = timed.iter().find(|(row, _)| row.level == 0).copied().filter(|_| level > 0);
    timed.retain(|(row, _)| row.level == level && (row.family != "hybrid" || !has_pure));

    let (kind, output) =
        if signs(rows) { ("signature", "signature") } else { ("KEM", "ciphertext") };
    let bytes = |row: &Row| {
        row.public_key_bytes as f64
            + row.ciphertext_bytes.or(row.signature_bytes).unwrap_or(0) as f64
    };
    let (fastest, us) = timed.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let (smallest, _) = timed.iter().min_by(|a, b| bytes(a.0).total_cmp(&bytes(b.0)))?;
    let place =
        if level == 0 { "among the classical ones".into() } else { format!("at level {level}") };
    let name = |row: &Row| match row.status.as_str() {
        status @ ("broken" | "withdrawn") => format!("{} ({status})", row.name),
        _ => row.name.clone(),
    };
    let answer = [
        format!(
            "The fastest {kind} {place} is {}, with {} µs for its three operations.",
            name(fastest),
            number(*us)
        ),
        format!(
            "{} sends the least: {} bytes of public key and {output}.",
            name(smallest),
            number(bytes(smallest))
        ),
    ];
    let baseline = classical.map(|(row, us)| {
        format!(
            "The classical {} takes {} µs and {} bytes.",
            row.name,
            number(us),
            number(bytes(row))
        )
    });
    let (x, y) = (
        Axis::new(&format!("Public key and {output}"), "bytes"),
        Axis::new("All three operations", "µs"),
    );
    let mut chart = Scatter::new("overview", format!("Time against size, {place}"), x, y);
    (chart.compact, chart.order) = (true, FAMILIES);
    chart.x.limit = competitive(timed.iter().map(|(row, _)| bytes(row)));
    chart.y.limit = competitive(timed.iter().map(|(_, us)| *us));
    for (row, us) in timed.iter().chain(&classical) {
        chart.add(Point::new(&row.name, &row.family, (bytes(row), *us), [row.algorithm_status()]));
    }
    Some(
        Section::new("algorithms", "Algorithms")
            .answer(answer.into_iter().chain(baseline))
            .chart(chart),
    )
}

/// A KEM that serves as a group and as a certificate's key is drawn once, as the second.
fn distinct<'a>(rows: &[&'a Row]) -> Vec<&'a Row> {
    let has_twin =
        |row: &Row| rows.iter().any(|r| r.kind == KEM && letters(&r.name) == letters(&row.name));
    rows.iter().copied().filter(|row| row.kind != GROUP || !has_twin(row)).collect()
}

/// Where linear axes end, so that one giant does not press all the others into a corner.
fn competitive(costs: impl Iterator<Item = f64>) -> Option<f64> {
    Summary::of(&costs.collect::<Vec<_>>()).map(|all| TIMES_THE_MEDIAN * all.median)
}

fn kem_section(rows: &[&Row]) -> Section {
    let drawn = distinct(rows);
    let by_private_key = |id: &str, title: &str, x: Quantity, area: Quantity| {
        let mut figure = Figure::new(id);
        for (choice, key) in [("Expanded key", EXPANDED), ("Stored key", STORED)] {
            figure.add("Private key", choice, bubbles(id, title, &drawn, [x, key, area]));
        }
        figure
    };
    let network = |id, title, size| bubbles(id, title, &drawn, [ENCAPS, DECAPS, size]);
    Section::new("kems", "Key encapsulation")
        .text(
            "CPU time of one operation: the median, with its 95% interval. A group's key is used \
             once; a certificate's is loaded once and used often. An expanded private key is the \
             heap that a loaded key holds, apart from its copies of the public key.",
        )
        .table(times("algorithms", "KEMs", rows))
        .chart(bubbles(
            "encapsulator",
            "The encapsulator",
            &drawn,
            [CIPHERTEXT, PUBLIC_KEY, ENCAPS],
        ))
        .chart(by_private_key("decapsulator", "The decapsulator", CIPHERTEXT, DECAPS))
        .chart(by_private_key("storage", "Key generation and storage", PUBLIC_KEY, KEYGEN))
        .chart(network("network-public-key", "The network, by public key", PUBLIC_KEY))
        .chart(network("network-ciphertext", "The network, by ciphertext", CIPHERTEXT))
        .fold("Memory")
        .table(memory("algorithms-memory", rows))
}

/// One chart for each level, with the classical algorithms in all.
fn bubbles(id: &str, title: &str, rows: &[&Row], [x, y, area]: [Quantity; 3]) -> Figure {
    let mut levels: Vec<u8> = rows.iter().map(|row| row.level).filter(|&level| level > 0).collect();
    levels.dedup();
    if levels.is_empty() {
        levels.push(0);
    }
    let mut figure = Figure::new(id);
    for level in levels {
        let choice = if level == 0 { "Classical".into() } else { format!("Level {level}") };
        let title = format!("{title}: {}", choice.to_lowercase());
        // A rate is better the higher it is, so only sizes have outliers to leave out.
        let axis = |(name, unit, figure): Quantity| {
            let sizes = rows.iter().filter(|row| row.level == level && unit == "bytes");
            Axis {
                limit: competitive(sizes.filter_map(|row| figure(row))),
                ..Axis::new(name, unit)
            }
        };
        let mut chart = Scatter::new(id, title, axis(x), axis(y));
        chart.area = Some(axis(area));
        chart.order(FAMILIES);
        for row in rows.iter().filter(|row| [0, level].contains(&row.level)) {
            if let (Some(x), Some(y), Some(area)) = (x.2(row), y.2(row), area.2(row)) {
                let point = Point::new(&row.name, &row.family, (x, y), [row.algorithm_status()]);
                chart.add(Point { area, ..point });
            }
        }
        figure.add("Level", &choice, chart);
    }
    figure
}

pub(crate) fn times(id: &str, subject: &str, rows: &[&Row]) -> Table {
    let [keygen, second, third] = operations(rows);
    let mut table = named(id, format!("{subject}: time and sizes"))
        .text("Family")
        .detail()
        .number(keygen, "µs")
        .number(second, "µs")
        .number(third, "µs")
        .number("Public key", "bytes")
        .number(if signs(rows) { "Signature" } else { "Ciphertext" }, "bytes")
        .number("Stored key", "bytes")
        .number("Expanded key", "bytes");
    for row in rows {
        let figures = cells![
            &row.family,
            row.keygen_us,
            row.encaps_us.or(row.sign_us),
            row.decaps_us.or(row.verify_us),
            row.public_key_bytes,
            row.ciphertext_bytes.or(row.signature_bytes),
            row.private_key_stored_bytes,
            row.private_key_expanded_bytes,
        ];
        table.row([row.algorithm_status()], [names(row), figures].concat());
    }
    table
}

pub(crate) fn memory(id: &str, rows: &[&Row]) -> Table {
    let subject = if signs(rows) { "Signatures" } else { "KEMs" };
    let mut table = named(id, format!("{subject}: peak memory"));
    for operation in operations(rows) {
        table = table.number(&format!("{operation} stack"), "bytes");
        table = table.number(&format!("{operation} heap"), "bytes");
    }
    table = table.text("Note");
    for row in rows {
        let peaks: [Option<Memory>; 3] = [
            row.keygen_memory,
            row.encaps_memory.or(row.sign_memory),
            row.decaps_memory.or(row.verify_memory),
        ];
        let mut cells = names(row);
        for peak in peaks {
            let heap = peak.and_then(|peak| peak.heap_bytes);
            cells.extend(cells![peak.map(|peak| peak.stack_bytes), heap]);
        }
        let hidden = peaks.iter().flatten().any(|peak| peak.other_thread);
        cells.push(if hidden { "plus another thread's stack" } else { "" }.into());
        table.row([row.algorithm_status()], cells);
    }
    table
}

fn named(id: &str, caption: String) -> Table {
    Table::new(id, caption).key("Name").key("Use").number("Level", "")
}

fn names(row: &Row) -> Vec<Cell> {
    let usage = match row {
        Row { program: Some(_), .. } => "program",
        Row { alone: true, .. } => "alone",
        _ if row.kind == GROUP => "group",
        _ => "certificate",
    };
    cells![&row.name, usage, Some(row.level).filter(|&level| level > 0)]
}

fn signs(rows: &[&Row]) -> bool {
    rows.iter().all(|row| row.kind == SIGNATURE)
}

fn operations(rows: &[&Row]) -> [&'static str; 3] {
    if signs(rows) { ["Keygen", "Sign", "Verify"] } else { ["Keygen", "Encaps", "Decaps"] }
}

fn bytes(count: Option<usize>) -> Option<f64> {
    count.map(|count| count as f64)
}

fn speed(microseconds: Option<Summary>) -> Option<f64> {
    microseconds.map(|time| 1e6 / time.median)
}
