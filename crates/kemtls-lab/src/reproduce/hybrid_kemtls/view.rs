//! The tables and charts of `reproduce hybrid-kemtls`, with our figures beside the study's.

use anyhow::Result;

use super::{
    findings, level_of,
    published::{Algorithm, CACHED_BIKE_L1_MS, LEVELS, Level, RTT_MS},
    savings, sizes,
};
use crate::{
    algorithms,
    handshakes::{
        Row,
        view::{Moment, bars},
    },
    reproduce::findings::{table, tally, verdict},
    results::Results,
    setup,
    stats::Summary,
    view::{Bar, Bars, Figure, PDK, Section, Table, cells},
};

pub(crate) fn present(results: &Results, rows: &[Row]) -> Result<Section> {
    let measured: Vec<algorithms::Row> = results.get(algorithms::KEY)?.unwrap_or_default();
    let judged = findings::judge(rows);
    let caption = "Do the study's findings still hold? Medians until the client may send";
    let is_compared = |row: &&Row| !row.setup.cached && row.setup.name.contains("-BIKE-");
    let title = "KEMTLS against TLS, with BIKE and no caches";
    let compared = bars(
        "hybrid-kemtls-overview",
        title,
        rows.iter().filter(is_compared),
        Moment::Send,
        |_| String::new(),
    );
    let mut section = Section::new(super::NAME, "Hybrid KEMTLS, after Nascimento (UFSC, 2024)")
        .answer([tally(judged.iter().map(verdict))].into_iter().chain(findings::answer(rows)))
        .note(PDK)
        .table(table("study-findings", caption, &judged))
        .chart(compared)
        .text(
            "A set-up is named by its level, key exchange and authentication; DIL is the signature, \
             CM Classic McEliece. The study ran a fork of Go 1.16's TLS with liboqs 0.10 on two cloud \
             machines 50 ms apart, with the HQC of 2023, round-3 Dilithium and HPKE's DHKEM. Its \
             figures show what has changed; they are no baseline for a claim of speed. Our times \
             count from the sending of the ClientHello, whose keys are made while TCP connects.",
        )
        .text(findings::METHOD);
    let mut means = Vec::new();
    for Level { number, .. } in &LEVELS {
        let rows =
            rows.iter().filter(|row| level_of(&row.setup.name).is_none_or(|it| it == *number));
        let (id, title) = (format!("{}-level-{number}", super::NAME), format!("Level {number}"));
        section = section.chart(bars(&id, &title, rows.clone(), Moment::Send, experiment));
        means.push((title.clone(), as_the_study_draws(&title, rows).into()));
    }
    let cached = rows.iter().filter(|row| row.setup.cached || row.setup.classical);
    let level =
        |row: &Row| level_of(&row.setup.name).map_or("Classical".into(), |n| format!("Level {n}"));
    let title = "Hybrid handshakes where the client knows the server";
    section = section.chart(bars(super::NAME, title, cached, Moment::Send, level));
    let ours = Row::stored(results, super::SAVINGS_KEY)?;
    Ok(savings::add(section, &ours, rows)
        .fold("Beside the study's own charts and tables")
        .text("The study gives means, so this chart does too. All else in this report is medians.")
        .chart(Figure { id: "hybrid-kemtls-means".into(), ..Figure::switched("Level", means) })
        .text(sizes::finding(&measured))
        .table(operations(&measured, false))
        .table(operations(&measured, true))
        .table(sizes::table(&measured))
        .table(authentication(rows)))
}

fn experiment(row: &Row) -> String {
    match (row.setup.classical, row.setup.cached) {
        (true, _) => "Classical".into(),
        (_, false) => "Without caches".into(),
        (_, true) => "With caches".into(),
    }
}

fn as_the_study_draws<'a>(level: &str, rows: impl Iterator<Item = &'a Row>) -> Bars {
    let mut bars =
        Bars::new("", format!("{level}, as means"), "Mean time until the client may send", "ms");
    bars.order(setup::HANDSHAKES);
    bars.caption(
        "Means, as in the study. A whisker is one standard deviation, within the samples' range.",
    );
    for row @ Row { setup, send, .. } in rows {
        let ends = [
            (send.mean - send.deviation).max(send.min),
            (send.mean + send.deviation).min(send.max),
        ];
        let is_stated = setup.cached && setup.name.starts_with("L1-BIKE-") && row.rtt_ms == RTT_MS;
        let bar =
            Bar::new(experiment(row), &setup.name, setup.handshake(), send.mean, setup.about());
        bars.add(bar.interval(ends).published(is_stated.then_some(CACHED_BIKE_L1_MS)));
    }
    bars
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
