//! The tables and charts of `reproduce hybrid-kemtls`, with our figures beside the study's.

use anyhow::Result;

use super::{
    published::{Algorithm, CACHED_BIKE_L1_MS, LEVELS, Level, RTT_MS},
    savings, sizes,
};
use crate::{
    algorithms,
    handshakes::{
        Row,
        view::{Moment, bars},
    },
    results::Results,
    stats::Summary,
    status,
    view::{Section, Table, cells, number},
};

const CLASSICAL: &str = "Classical TLS";

pub(crate) fn present(results: &Results, rows: &[Row]) -> Result<Section> {
    let measured: Vec<algorithms::Row> = results.get("algorithms")?.unwrap_or_default();
    let mut section = Section::new(super::NAME, "Hybrid KEMTLS, after Nascimento (UFSC, 2024)").text(
        "A set-up is named by its level, key exchange and authentication; DIL is the signature, CM \
         Classic McEliece. The study ran a fork of Go 1.16's TLS with liboqs 0.10 on two cloud \
         machines 50 ms apart, with the HQC of 2023, round-3 Dilithium and HPKE's DHKEM. Its \
         figures show what has changed; they are no baseline for a claim of speed. Our times count \
         from the sending of the ClientHello, whose keys are made while TCP connects.",
    ).text(sizes::finding(&measured));
    let cached = rows.iter().filter(|row| row.setup.cached || row.setup.classical);
    let level = |row: &Row| level_of(row).map_or("Classical".into(), |n| format!("Level {n}"));
    let title = "Hybrid handshakes where the client knows the server";
    section = section.chart(bars(super::NAME, title, cached, Moment::Send, level, published_time));
    for Level { number, .. } in &LEVELS {
        let rows = rows.iter().filter(|row| level_of(row).is_none_or(|level| level == *number));
        let experiment = |row: &Row| match (row.setup.classical, row.setup.cached) {
            (true, _) => "Classical".into(),
            (_, false) => "Without caches".into(),
            (_, true) => "With caches".into(),
        };
        let (id, title) = (format!("{}-level-{number}", super::NAME), format!("Level {number}"));
        section = section.chart(bars(&id, &title, rows, Moment::Send, experiment, published_time));
    }
    let ours: Vec<Row> = results.get(super::SAVINGS_KEY)?.unwrap_or_default();
    Ok(savings::add(section.table(findings(rows)), &ours, rows)
        .table(operations(&measured, false))
        .table(operations(&measured, true))
        .table(sizes::table(&measured))
        .table(authentication(rows)))
}

fn level_of(row: &Row) -> Option<u8> {
    row.setup.name.strip_prefix('L')?.split_once('-')?.0.parse().ok()
}

fn published_time(row: &Row) -> Option<f64> {
    let is_stated = row.setup.cached && row.setup.name.starts_with("L1-BIKE-");
    (is_stated && row.rtt_ms == RTT_MS).then_some(CACHED_BIKE_L1_MS)
}

/// Each statement of the study's text, with the same comparison of our medians.
fn findings(rows: &[Row]) -> Table {
    let time = |name: &str, cached| {
        let row = rows.iter().find(|row| row.setup.name == name && row.setup.cached == cached);
        row.map(|row| row.send)
    };
    let lead = |[(first, a), (second, b)]: [(&str, &str); 2], cached| {
        Some(leader((first, time(a, cached)?), (second, time(b, cached)?)))
    };
    let protocols = |level: u8, cached| {
        let (kem, signed) = (format!("L{level}-BIKE-BIKE"), format!("L{level}-BIKE-DIL"));
        lead([(if cached { "PDK" } else { "KEMTLS" }, &kem), ("TLS", &signed)], cached)
    };
    let stated =
        rows.iter().filter(|row| row.setup.cached && row.setup.name.starts_with("L1-BIKE-"));
    let stated = Summary::of(&stated.map(|row| row.ms_to_send).collect::<Vec<_>>());
    let pairs = rows.iter().filter_map(|row| {
        let (level, auth) = row.setup.name.split_once("-BIKE-")?;
        let rival = format!("{level}-HQC-{}", if auth == "BIKE" { "HQC" } else { auth });
        Some((row.send, time(&rival, row.setup.cached)?))
    });
    let pairs: Vec<_> = pairs.collect();
    let bike = pairs.iter().filter(|(bike, hqc)| is_clearly_less(bike, hqc)).count();
    let hqc = pairs.iter().filter(|(bike, hqc)| is_clearly_less(hqc, bike)).count();
    let findings = [
        (
            CLASSICAL,
            "not measured",
            time("classical", false).map(|time| format!("{} ms", number(time.median))),
        ),
        (
            "BIKE against HQC",
            "BIKE everywhere",
            (!pairs.is_empty()).then(|| {
                format!("of {} pairs, clearly BIKE in {bike} and HQC in {hqc}", pairs.len())
            }),
        ),
        (
            "The same in KEMTLS, level 5",
            "BIKE by about 100 ms",
            lead([("BIKE", "L5-BIKE-BIKE"), ("HQC", "L5-HQC-HQC")], false),
        ),
        ("BIKE without caches, level 1", "TLS by 20 ms", protocols(1, false)),
        ("BIKE without caches, level 3", "KEMTLS by 15 ms", protocols(3, false)),
        ("BIKE without caches, level 5", "KEMTLS slightly", protocols(5, false)),
        (
            "BIKE with caches, level 1",
            "about 80 ms",
            stated.map(|all| format!("{} to {} ms", number(all.min), number(all.max))),
        ),
        ("BIKE with caches, level 3", "PDK slightly", protocols(3, true)),
        ("BIKE with caches, level 5", "TLS", protocols(5, true)),
        ("Computing against bytes", "computing matters more", causes(rows)),
    ];
    let caption = "Which is faster until the client may send";
    let mut table =
        Table::new("study-findings", caption).key("Question").text("The study").text("Ours");
    for (question, theirs, ours) in findings.into_iter().filter(|(_, _, ours)| ours.is_some()) {
        let asked = rows.iter().filter(|row| row.setup.classical == (question == CLASSICAL));
        let about = status::distinct(asked.flat_map(|row| row.setup.about()));
        table.row(about, cells![question, theirs, ours]);
    }
    table
}

fn is_clearly_less(first: &Summary, second: &Summary) -> bool {
    first.has_interval() && second.has_interval() && first.high < second.low
}

fn leader(a: (&str, Summary), b: (&str, Summary)) -> String {
    let ((name, ahead), (_, behind)) = if a.1.median <= b.1.median { (a, b) } else { (b, a) };
    let doubt = if is_clearly_less(&ahead, &behind) { "" } else { ", which may be chance" };
    format!("{name} by {} ms{doubt}", number(behind.median - ahead.median))
}

/// The mean time beyond one round trip: that spent waiting for TCP's window, and the rest.
fn causes(rows: &[Row]) -> Option<String> {
    let each = rows.iter().filter(|row| !row.setup.classical).map(|row| {
        let on_the_link = f64::from(row.round_trips_needed) * row.rtt_ms;
        (on_the_link - row.rtt_ms, row.ms_to_send - on_the_link)
    });
    let (bytes, rest): (Vec<f64>, Vec<f64>) = each.unzip();
    let [bytes, rest] = [Summary::of(&bytes)?.mean, Summary::of(&rest)?.mean].map(number);
    Some(format!("on average, {bytes} ms for TCP's window and {rest} ms for all else"))
}

#[rustfmt::skip]
fn operations(measured: &[algorithms::Row], signatures: bool) -> Table {
    let (id, caption, [first, second, output]) = if signatures {
        ("study-signatures", "Signatures: ours, then the study's", ["Sign", "Verify", "Signature"])
    } else {
        ("study-kems", "KEMs: ours, then the study's", ["Encaps", "Decaps", "Ciphertext"])
    };
    let theirs = |name: &str| format!("{name}, study");
    let mut table = Table::new(id, caption)
        .key("Algorithm")
        .text("In the study").detail()
        .number("Keygen", "ms").number(&theirs("Keygen"), "ms")
        .number(first, "ms").number(&theirs(first), "ms")
        .number(second, "ms").number(&theirs(second), "ms")
        .number("Public key", "bytes").detail().number(&theirs("Public key"), "bytes").detail()
        .number(output, "bytes").detail().number(&theirs(output), "bytes").detail();
    let ms = |us: Option<Summary>| us.map(|us| us.scaled(0.001));
    for row in measured.iter().filter(|row| row.signature_bytes.is_some() == signatures) {
        let study = Algorithm::behind(&row.name);
        table.row([row.algorithm_status()], cells![
            &row.name, study.map(|study| study.theirs),
            ms(row.keygen_us), study.and_then(|study| study.keygen_ms),
            ms(row.encaps_us.or(row.sign_us)), study.map(|study| study.ms[0]),
            ms(row.decaps_us.or(row.verify_us)), study.map(|study| study.ms[1]),
            row.public_key_bytes, study.map(|study| study.bytes[0]),
            row.ciphertext_bytes.or(row.signature_bytes), study.map(|study| study.bytes[1]),
        ]);
    }
    table
}

#[rustfmt::skip]
fn authentication(rows: &[Row]) -> Table {
    let caption = "The cost of authentication as the study counts it: ours, then from its tables";
    let mut table = Table::new("study-authentication", caption)
        .key("Key")
        .key("Handshake")
        .number("Time", "ms").number("Time, study", "ms")
        .number("Size", "bytes").number("Size, study", "bytes");
    let mut seen = Vec::new();
    for Row { setup, authentication: ours, .. } in rows {
        // The key exchange has no part in it.
        if seen.contains(&(&setup.server_auth, setup.cached)) {
            continue;
        }
        seen.push((&setup.server_auth, setup.cached));
        let theirs = Algorithm::behind(&setup.server_auth).map(|&Algorithm { ms, bytes: [key, proof], .. }| {
            match (setup.protocol == "tls13", setup.cached) {
                (_, true) => (ms[0] + ms[1], proof),
                (true, false) => (ms[0] + ms[1], key + proof),
                (false, false) => (ms[0], key),
            }
        });
        let (ms, bytes) = theirs.unzip();
        let key = setup.about().into_iter().filter(|one| one.name == setup.server_auth);
        table.row(Vec::from_iter(key), cells![&setup.server_auth, setup.mode(), ours.study_ms, ms, ours.study_bytes, bytes]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lead_within_the_intervals_is_not_called_a_finding() {
        let from = |least: u8, runs: u8| {
            Summary::of(&(least..least + runs).map(f64::from).collect::<Vec<_>>()).unwrap()
        };
        let lead = |tls, runs| leader(("TLS", from(tls, runs)), ("PDK", from(50, runs)));
        assert_eq!(lead(60, 7), "PDK by 10 ms");
        assert_eq!(lead(48, 7), "TLS by 2 ms, which may be chance");
        assert_eq!(lead(60, 3), "PDK by 10 ms, which may be chance");
    }
}
