//! The section of `handshakes`, and the charts that `choose` and `reproduce` use too.

use super::{
    RoundTrips, Row,
    contest::Contest,
    path::Record,
    sweep::{Sweep, grouped},
    tables,
};
use crate::{
    setup,
    stats::Summary,
    view::{Axis, Bar, Bars, Figure, Point, Scatter, Section, count, number},
};

/// So many bars fit the first screen.
const OPENING_BARS: usize = 12;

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

    /// From when TCP has connected, so that a slow key generation is not free.
    pub(crate) fn with_hello(self, row: &Row) -> Summary {
        self.of(row).0.shifted(row.ms_waiting_for_hello(row.rtt_ms))
    }

    pub(crate) fn round_trips(self, needed: &RoundTrips) -> u32 {
        match self {
            Self::Send => needed.to_send,
            Self::Authenticated => needed.to_authenticated,
            Self::FirstByte => needed.to_first_byte,
        }
    }

    pub(super) fn samples(self, row: &Row) -> &[Option<f64>] {
        match self {
            Self::Send => &row.samples.send,
            Self::Authenticated => &row.samples.authenticated,
            Self::FirstByte => &row.samples.first_byte,
        }
    }

    /// A figure for each moment, behind a switch.
    pub(super) fn figure(of: impl Fn(Self) -> Figure) -> Figure {
        let moments = [
            ("May send", Self::Send),
            ("Authenticated", Self::Authenticated),
            ("First byte", Self::FirstByte),
        ];
        Figure::switched("Until", moments.map(|(choice, moment)| (choice.into(), of(moment))))
    }
}

pub(crate) fn section(rows: &[Row], links: &[Record]) -> Section {
    let (sweep, all) = (Sweep::of(rows), Vec::from_iter(rows));
    let who = |row: &Row| setup::who_authenticates(row.setup.mutual);
    let each_link = Moment::figure(|moment| {
        let links = grouped(rows, |row| sweep.label(row)).into_iter();
        Figure::switched(
            "Link",
            links.map(|(label, rows)| (label, bars("", "Handshakes", rows, moment, who).into())),
        )
    });
    let each_link = Figure { id: "handshakes".into(), ..each_link };
    let (section, note) =
        (Section::new("handshakes", "Handshakes"), setup::note(rows.iter().map(|row| &row.setup)));
    let section = match sweep.answer(Moment::Send) {
        Some(answer) => section.answer(answer).note(note).chart(sweep.lines()),
        None if rows.len() <= OPENING_BARS => section.answer(answer(&all)).note(note),
        None => section.answer(answer(&all)).note(note).chart(overview(&all)),
    };
    let section = section
        .chart(each_link)
        .table(tables::times(rows, &sweep))
        .text(
            "Times count from the sending of the ClientHello, after TCP has connected. Round trips \
             are those that the bytes need, until the client may send. By default a kemtls client \
             waits until the server is authenticated. In the full KEMTLS handshake it may send a \
             round trip before that, with --early; in the others the two moments are one.",
        )
        .chart(sweep.distributions())
        .fold("Flights, costs and the link");
    let section = links.iter().fold(section, |section, link| section.text(describe(link, rows)));
    // Bytes and CPU time are the same on every link.
    let on_one_link = rows.chunk_by(|a, b| a.link == b.link).next().unwrap_or_default();
    section
        .table(tables::flights_past_the_window(rows, &sweep))
        .table(tables::flights(rows, &sweep))
        .chart(bytes_and_time(on_one_link))
        .table(tables::authentication(on_one_link))
}

fn answer(rows: &[&Row]) -> Vec<String> {
    let contest = Contest::among(rows, Moment::Send);
    let rtt = number(rows.first().map_or(f64::NAN, |row| row.rtt_ms));
    let lead = contest.map(|it| {
        format!("Until the client may send, at a round trip of {rtt} ms, {}.", it.words())
    });
    let turning = contest.and_then(|it| it.turning_point()).map(|it| it.sentence());
    let is_told = |row: &Row| {
        contest.is_some_and(|it| [it.ahead, it.behind].iter().any(|it| it.setup == row.setup))
    };
    let baselines =
        rows.iter().filter(|row| row.setup.classical && !is_told(row)).take(4).map(|row| {
            let server =
                row.setup.server.as_ref().map(|server| format!(" with {server} as the server"));
            format!("{} ms{}", number(row.ms_to_send), server.unwrap_or_default())
        });
    let baselines = baselines.collect::<Vec<_>>().join(", ");
    let classical = (!baselines.is_empty()).then(|| format!("Classical TLS takes {baselines}."));
    [lead, turning, classical].into_iter().flatten().collect()
}

/// The rows that the answer names, and the fastest of the others.
fn overview(rows: &[&Row]) -> Bars {
    let contest = Contest::among(rows, Moment::Send);
    let is_told = |row: &Row| {
        row.setup.classical
            || contest
                .is_some_and(|it| [it.ahead, it.behind].iter().any(|it| it.setup == row.setup))
    };
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| is_told(b).cmp(&is_told(a)).then(a.ms_to_send.total_cmp(&b.ms_to_send)));
    rows.truncate(OPENING_BARS);
    let who = |row: &Row| setup::who_authenticates(row.setup.mutual);
    bars("handshakes-overview", "These set-ups, and the fastest others", rows, Moment::Send, who)
}

/// Medians with their intervals and tails, and a line at each round trip.
pub(crate) fn bars<'a>(
    id: &str,
    title: &str,
    rows: impl IntoIterator<Item = &'a Row>,
    moment: Moment,
    group: impl Fn(&Row) -> String,
) -> Bars {
    let mut bars = Bars::new(id, title, &format!("Time {}", moment.phrase()), "ms");
    bars.order(setup::HANDSHAKES);
    let (mut runs, mut rtt_ms, mut most) = (usize::MAX, 0.0, 0);
    for row @ Row { setup, .. } in rows {
        let (time, round_trips) = moment.of(row);
        let tip = format!(
            "{} needed; {} bytes; {} ms of CPU",
            count(round_trips, "round trip"),
            number(row.bytes() as f64),
            number(row.cpu_ms)
        );
        bars.add(Bar::of(group(row), &setup.name, setup.handshake(), time, setup.about()).tip(tip));
        (runs, rtt_ms, most) = (runs.min(time.samples), row.rtt_ms, most.max(round_trips));
    }
    // Under a millisecond, round trips are not what takes the time.
    for round_trips in (1..=most.min(4)).filter(|_| rtt_ms >= 1.0) {
        bars.mark(rtt_ms * f64::from(round_trips), count(round_trips, "round trip"));
    }
    bars.caption(format!(
        "The median of {runs} runs with its 95% interval, at a round trip of {} ms.",
        number(rtt_ms)
    ));
    bars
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
    text.extend(
        link.client_slowdown.map(|times| format!(" The client was {times} times as slow.")),
    );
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
