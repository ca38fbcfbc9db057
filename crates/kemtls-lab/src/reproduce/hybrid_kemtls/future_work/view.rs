//! The sections of `reproduce hybrid-kemtls --future-work`.

use anyhow::Result;

use super::{DEVICE_KEY, DEVICE_MHZ, Device, IOT_KEY, Model, NAME, iot_links};
use crate::{
    firmware,
    handshakes::{
        Row,
        contest::Contest,
        view::{Moment, bars},
    },
    load,
    reproduce::{
        findings::{self, Finding, Judgement, Verdict},
        hybrid_kemtls::{
            findings::{evidence, verdict_on},
            level_of,
            published::LEVELS,
        },
    },
    results::Results,
    setup::{self, Savings},
    view::{Bar, Bars, Figure, PDK, Section, Table, cells, number},
};

/// A client's last flight can be large, and delays only the answer.
const MOMENT: Moment = Moment::FirstByte;

pub(crate) fn present(results: &Results, mutual: &[Row]) -> Result<Vec<Section>> {
    let loaded: Vec<load::Row> = results.get(load::KEY)?.unwrap_or_default();
    let (iot, device) = (Row::stored(results, IOT_KEY)?, results.get::<Device>(DEVICE_KEY)?);
    let contests: Vec<_> =
        [true, false].into_iter().flat_map(|spared| mceliece(mutual, spared)).collect();
    let judged: Vec<Finding> = contests.iter().map(judge).collect();
    let kept =
        contests.iter().filter(|it| it.spared).flat_map(|it| [it.contest.ahead, it.contest.behind]);
    let sizes = |row: &Row| format!("{} bytes", number(row.bytes() as f64));
    let mut chart = bars(
        "future-work",
        "Cached McEliece against its best rival, both sides authenticating",
        kept.clone(),
        MOMENT,
        |_| String::new(),
    );
    for (bar, row) in chart.bars.iter_mut().zip(kept) {
        bar.label += &format!(" ({})", sizes(row));
    }
    let section = Section::new(NAME, "Hybrid KEMTLS: the experiments that Nascimento (UFSC, 2024) proposes")
        .answer([under_load(&loaded), whether_mceliece_wins(&contests), on_devices(&iot)].into_iter().flatten())
        .note(PDK)
        .table(findings::table("future-work-findings", "Does cached Classic McEliece give the earliest answer, when both sides authenticate?", &judged))
        .chart(chart)
        .text(
            "A set-up is named by its level, key exchange and authentication; DIL is the signature, CM \
             Classic McEliece. With a cache, the client knows the server's chain. \"Kept\" says that the \
             server knows the client's too, and \"known issuer\" that chains go without their issuer.",
        )
        .chart(load::view::cpu("future-work-load", &Vec::from_iter(&loaded)))
        .chart(by_level(mutual))
        .chart(device_charts(&iot));
    let section = device.as_ref().map(model).into_iter().fold(section, Section::text);
    Ok(vec![section, Section::new("iot", "Small devices").table(device_table(&iot))])
}

fn under_load(rows: &[load::Row]) -> Option<String> {
    let costs = rows.iter().filter(|row| !row.setup.classical);
    let costs: Vec<_> =
        costs.filter_map(|row| Some((row, row.server_cpu_us_per_request?.median))).collect();
    let ((best, least), (_, most)) = (
        costs.iter().min_by(|a, b| a.1.total_cmp(&b.1))?,
        costs.iter().max_by(|a, b| a.1.total_cmp(&b.1))?,
    );
    Some(format!(
        "Under load, {} costs the server least: {} µs and {} bytes a request, in {} MiB, where the dearest takes {} µs.",
        best.setup.title(),
        number(*least),
        number(best.bytes_per_request()? as f64),
        number(best.memory_mib()?),
        number(*most),
    ))
}

/// The fastest set-up with McEliece against the fastest without, among those with a cache.
struct McEliece<'a> {
    level: u8,
    /// Whether the client's chain is spared too.
    spared: bool,
    own: &'a Row,
    contest: Contest<'a>,
}

fn mceliece(rows: &[Row], spared: bool) -> impl Iterator<Item = McEliece<'_>> {
    LEVELS.iter().filter_map(move |level| {
        let fastest = |is_mceliece: bool| {
            let field = rows.iter().filter(|Row { setup, .. }| {
                setup.cached
                    && level_of(&setup.name) == Some(level.number)
                    && (setup.savings != Savings::default()) == spared
                    && level.mceliece.ours.contains(&setup.server_auth.as_str()) == is_mceliece
            });
            field.min_by(|a, b| MOMENT.of(a).0.median.total_cmp(&MOMENT.of(b).0.median))
        };
        let own = fastest(true)?;
        Some(McEliece {
            level: level.number,
            spared,
            own,
            contest: Contest::new(own, fastest(false)?, MOMENT),
        })
    })
}

fn judge(McEliece { level, spared, own, contest }: &McEliece<'_>) -> Finding {
    let case = if *spared { "certificate kept" } else { "chain sent" };
    let evidence = evidence(contest, |row| row.setup.name.clone());
    (
        format!("Level {level}, {case}"),
        Some(Judgement::new(verdict_on(own, contest), evidence, own.setup.about())),
    )
}

fn whether_mceliece_wins(contests: &[McEliece<'_>]) -> Option<String> {
    let [kept, sent] = [true, false].map(|spared| {
        let own = || contests.iter().filter(move |it| it.spared == spared);
        let wins = own().filter(|it| verdict_on(it.own, &it.contest) == Verdict::Holds);
        match wins.map(|it| it.level.to_string()).collect::<Vec<_>>().join(" and ") {
            levels if levels.is_empty() => "has no clear win".to_string(),
            levels => format!("wins at level {levels}"),
        }
    });
    (!contests.is_empty()).then(|| {
        format!("With mutual authentication, cached McEliece {kept} if the server keeps the client's certificate, and {sent} if that is sent.")
    })
}

fn by_level(rows: &[Row]) -> Figure {
    let levels = LEVELS.iter().filter_map(|level| {
        let own: Vec<&Row> =
            rows.iter().filter(|row| level_of(&row.setup.name) == Some(level.number)).collect();
        let group =
            |row: &Row| if row.setup.cached { "With a cache" } else { "Without a cache" }.into();
        let title = format!("Mutual authentication at level {}", level.number);
        (!own.is_empty()).then(|| {
            (format!("Level {}", level.number), bars("", &title, own, MOMENT, group).into())
        })
    });
    Figure { id: "future-work-mutual".into(), ..Figure::switched("Level", levels) }
}

/// Each link's name and rows.
fn by_link(rows: &[Row]) -> impl Iterator<Item = (&'static str, Vec<&Row>)> {
    iot_links().map(|(name, shape)| {
        (name, rows.iter().filter(|row| row.link.as_ref() == Some(&shape)).collect())
    })
}

fn on_devices(rows: &[Row]) -> Option<String> {
    let each = by_link(rows).filter_map(|(link, rows)| {
        let timed = rows
            .into_iter()
            .filter(|row| !row.setup.classical)
            .map(|row| (row, MOMENT.with_hello(row).median));
        let (best, ms) = timed.min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(format!("{} on {link} ({} s)", best.setup.title(), number(ms / 1e3)))
    });
    let each = each.collect::<Vec<_>>().join(", ");
    (!each.is_empty()).then(|| format!("A small device is answered soonest with {each}."))
}

fn model(Device { slowdown, model }: &Device) -> String {
    let reason = model.as_ref().map(|Model { device_kcycles, from_our_firmware, host_us }| {
        let (code, advice) = if *from_our_firmware { ("our firmware", "") } else { ("mlkem-native", firmware::HOW_TO_GET) };
        format!(
            " That is the ratio for ML-KEM-512: {} modelled kcycles with {code} on a Cortex-M0+ at \
             {DEVICE_MHZ} MHz, against {} µs here. It models only speed: no such device has the memory \
             for these keys. {advice}",
            number(*device_kcycles),
            number(*host_us)
        )
    });
    format!(
        "The device's computing takes {} times as long as this machine's.{}",
        number((*slowdown).into()),
        reason.unwrap_or_default()
    )
}

fn device_charts(rows: &[Row]) -> Figure {
    let links = by_link(rows).map(|(link, rows)| {
        let mut bars = Bars::new(
            "",
            format!("A small device on {link}"),
            &format!("Time {}", MOMENT.phrase()),
            "s",
        );
        bars.order(setup::HANDSHAKES);
        let shape = rows
            .first()
            .and_then(|row| row.link.as_ref())
            .map(ToString::to_string)
            .unwrap_or_default();
        bars.caption(format!(
            "The median with its 95% interval, from when TCP has connected. {shape}."
        ));
        for row @ Row { setup, .. } in rows {
            let group =
                level_of(&setup.name).map_or("Classical".into(), |level| format!("Level {level}"));
            bars.add(Bar::of(
                group,
                &setup.name,
                setup.handshake(),
                &MOMENT.with_hello(row).scaled(1e-3),
                setup.about(),
            ));
        }
        (link.into(), bars.into())
    });
    Figure { id: "future-work-iot".into(), ..Figure::switched("Link", links) }
}

#[rustfmt::skip]
fn device_table(rows: &[Row]) -> Table {
    let mut table = Table::new(IOT_KEY, "Times from when TCP has connected")
        .key("Set-up").key("Handshake").key("Link")
        .number("May send", "ms").number("First byte", "ms").number("p95", "ms")
        .number("Making the hello", "ms").number("Round trips", "").number("Size", "bytes").number("Failures", "");
    for (link, rows) in by_link(rows) {
        for row in rows {
            let time = MOMENT.with_hello(row);
            table.row(row.setup.about(), cells![
                &row.setup.name, row.setup.mode(), link, Moment::Send.with_hello(row), time, time.p95,
                row.hello, row.round_trips_to_first_byte, row.bytes(), row.failures,
            ]);
            table.identify(row.setup.identity(row.conditions()));
        }
    }
    table
}
