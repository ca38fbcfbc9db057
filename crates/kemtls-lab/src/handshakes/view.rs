//! The tables and charts of `handshakes`, which `choose` and `reproduce` use too.

use super::{Row, Side, path::Record};
use crate::{
    setup,
    stats::Summary,
    view::{Axis, Bar, Bars, Figure, Point, Scatter, Section, Table, cells, number},
};

/// A moment of a connection, as the client sees it.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Moment {
    /// The client may send, if it is given --early
    Send,
    /// The server is explicitly authenticated, which a kemtls client waits for by default
    Authenticated,
    /// The first byte of the answer has come
    FirstByte,
}

impl Moment {
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Send => "until the client may send",
            Self::Authenticated => "until the server is authenticated",
            Self::FirstByte => "until the first byte of the answer",
        }
    }

    /// Its time, and the round trips that it needs.
    pub(crate) fn of(self, row: &Row) -> (&Summary, u32) {
        match self {
            Self::Send => (&row.send, row.round_trips_needed),
            Self::Authenticated => (&row.authenticated, row.round_trips_to_authenticated),
            Self::FirstByte => (&row.first_byte, row.round_trips_to_first_byte),
        }
    }
}

pub(crate) fn section(rows: &[Row], link: Option<&Record>) -> Section {
    let mut section = Section::new("handshakes", "Handshakes");
    if let Some(link) = link {
        section = section.text(describe(link, rows));
    }
    let mut figure = Figure::new("handshakes");
    let moments = [
        ("May send", Moment::Send),
        ("Authenticated", Moment::Authenticated),
        ("First byte", Moment::FirstByte),
    ];
    for (choice, moment) in moments {
        let group = |row: &Row| setup::who_authenticates(row.setup.mutual);
        figure.add("Until", choice, bars("", "Handshakes", rows, moment, group, |_| None));
    }
    section
        .text(
            "Times count from the sending of the ClientHello, after TCP has connected. Round trips \
             are those that the bytes need, until the client may send. By default a kemtls client \
             waits until the server is authenticated. In the full KEMTLS handshake it may send a \
             round trip before that, with --early; in the others the two moments are one.",
        )
        .chart(figure)
        .table(times(rows))
        .chart(bytes_and_time(rows))
        .table(flights_past_the_window(rows))
        .table(flights(rows))
        .table(authentication(rows))
}

/// Means and deviations, with a line at each round trip.
pub(crate) fn bars<'a>(
    id: &str,
    title: &str,
    rows: impl IntoIterator<Item = &'a Row>,
    moment: Moment,
    group: impl Fn(&Row) -> String,
    published: impl Fn(&Row) -> Option<f64>,
) -> Bars {
    let mut bars = Bars::new(id, title, &format!("Time {}", moment.phrase()), "ms");
    bars.order(setup::HANDSHAKES);
    let (mut runs, mut rtt_ms, mut most) = (usize::MAX, 0.0, 0);
    for row in rows {
        let (time, round_trips) = moment.of(row);
        let tip = format!(
            "median {} ms; {} needed; {} bytes; {} ms of CPU",
            number(time.median),
            count(round_trips, "round trip"),
            number(row.bytes() as f64),
            number(row.cpu_ms)
        );
        let bar = Bar::new(
            group(row),
            &row.setup.name,
            row.setup.handshake(),
            time.mean,
            row.setup.about(),
        );
        bars.add(bar.deviation(time.deviation).published(published(row)).tip(tip));
        (runs, rtt_ms, most) = (runs.min(time.samples), row.rtt_ms, most.max(round_trips));
    }
    // Under a millisecond, round trips are not what takes the time.
    for round_trips in (1..=most.min(4)).filter(|_| rtt_ms >= 1.0) {
        bars.mark(rtt_ms * f64::from(round_trips), count(round_trips, "round trip"));
    }
    bars.caption(format!(
        "Mean and standard deviation of {runs} runs, at a round trip of {} ms.",
        number(rtt_ms)
    ));
    bars
}

pub(crate) fn count(count: u32, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn describe(link: &Record, rows: &[Row]) -> String {
    let Record { congestion, server_congestion, .. } = link;
    let rtt = number(rows.first().map_or(f64::NAN, |row| row.rtt_ms));
    let mut text = match (&link.emulated, &link.target) {
        (Some(shape), _) => format!("An emulated link: {shape}, congestion control {congestion}."),
        (None, Some(target)) => format!(
            "The real path to {target}: {rtt} ms round trip, congestion control {congestion} here \
             and {server_congestion} there."
        ),
        (None, None) => format!("Loopback: {rtt} ms round trip, congestion control {congestion}."),
    };
    if let Some(line) = &link.emulator {
        let [median, p99, max] =
            [line.late_us_median, line.late_us_p99, line.late_us_max].map(number);
        text += &format!(
            " The emulator lost {} packets and delivered {}, late by {median} µs at the median, \
             {p99} µs at p99 and {max} µs at most.",
            number(line.lost as f64),
            number(line.packets as f64),
        );
    }
    text
}

fn keyed(id: &str, caption: &str) -> Table {
    Table::new(id, caption).key("Set-up").key("Handshake")
}

#[rustfmt::skip]
fn times(rows: &[Row]) -> Table {
    let mut table = keyed("handshakes", "Times: the median, with its 95% interval")
        .number("Round trips", "")
        .number("May send", "ms")
        .number("Authenticated", "ms")
        .number("First byte", "ms")
        .number("Over classical", "ms").detail()
        .text("Significant").detail()
        .number("Making the hello", "ms").detail()
        .number("Client CPU", "ms").detail()
        .number("Server CPU", "ms").detail()
        .number("Runs", "").detail()
        .number("Failures", "").detail();
    for row in rows {
        let significant = row.over_classical.filter(|_| row.send.allows_a_test());
        table.row(row.setup.about(), cells![
            &row.setup.name, row.setup.mode(), row.round_trips_needed,
            row.send, row.authenticated, row.first_byte,
            row.over_classical.map(|over| over.median), significant.map(|over| over.significant),
            row.hello, row.client_cpu, row.server_cpu, row.send.samples, row.failures,
        ]);
    }
    table
}

fn bytes_and_time(rows: &[Row]) -> Scatter {
    let axes = (Axis::new("Handshake", "bytes"), Axis::new("CPU time of both sides", "ms"));
    let mut scatter = Scatter::new("handshake-costs", "What a handshake costs", axes.0, axes.1);
    scatter.order(setup::HANDSHAKES);
    // A group that all share would only make the labels long.
    let mut groups = rows.iter().filter(|row| !row.setup.classical).map(|row| &row.setup.group);
    let shared = groups.next().filter(|first| groups.all(|group| group == *first));
    let shared = shared.map(|group| format!("{group} + ")).unwrap_or_default();
    for row @ Row { setup, .. } in rows {
        let name = setup.name.strip_prefix(&shared).unwrap_or(&setup.name);
        let label = format!("{name}{}", if setup.mutual { ", mutual" } else { "" });
        let cost = (row.bytes() as f64, row.cpu_ms);
        scatter.add(Point::new(label, setup.handshake(), cost, setup.about()));
    }
    scatter
}

fn side_name(side: Side) -> &'static str {
    if side == Side::Client { "client" } else { "server" }
}

/// For the terminal: each set-up's flights in a line, and which of them cost a round trip.
fn flights_past_the_window(rows: &[Row]) -> Table {
    let caption =
        "Flights, the client's first: bytes/packets, and the round trips lost to TCP's window";
    let mut table = keyed("flight-summary", caption).text("Flights").text("Passes the window");
    for row in rows {
        let sizes = row.flights.iter().map(|flight| format!("{}/{}", flight.bytes, flight.packets));
        let crowded = row.flights_past_the_window().map(|(flight, number)| {
            let cost = count(flight.extra_round_trips, "round trip");
            format!("flight {number} ({} > {}): +{cost}", flight.packets, flight.window)
        });
        let [sizes, crowded] =
            [sizes.collect::<Vec<_>>().join(", "), crowded.collect::<Vec<_>>().join("; ")];
        table.row(row.setup.about(), cells![&row.setup.name, row.setup.mode(), sizes, crowded]);
    }
    table
}

#[rustfmt::skip]
fn flights(rows: &[Row]) -> Table {
    let mut table = Table::new("flights", "Each flight")
        .key("Set-up").detail()
        .key("Handshake").detail()
        .key("Flight").detail()
        .text("From").detail()
        .number("Size", "bytes").detail()
        .number("Packets", "").detail()
        .number("Window", "packets").detail()
        .number("Extra round trips", "").detail();
    for row in rows {
        for (flight, number) in row.flights.iter().zip(1_u32..) {
            table.row(row.setup.about(), cells![
                &row.setup.name, row.setup.mode(), number.to_string(), side_name(flight.from),
                flight.bytes, flight.packets, flight.window, flight.extra_round_trips,
            ]);
        }
    }
    table
}

#[rustfmt::skip]
fn authentication(rows: &[Row]) -> Table {
    let caption = "The cost of authentication: in full, and as Nascimento (2024) counts it";
    let mut table = keyed("authentication", caption)
        .number("Size in full", "bytes")
        .number("Time in full", "ms")
        .number("Size as counted", "bytes")
        .number("Time as counted", "ms")
        .text("Key").detail()
        .text("Issuer").detail()
        .text("Root").detail();
    for Row { setup, authentication: cost, .. } in rows {
        table.row(setup.about(), cells![
            &setup.name, setup.mode(), cost.bytes, cost.ms, cost.study_bytes, cost.study_ms,
            &setup.server_auth, &setup.issuer, &setup.root,
        ]);
    }
    table
}
