//! The tables of `handshakes`. In a sweep, those that depend on the link name it.

use super::{Row, Side, sweep::Sweep};
use crate::view::{Cell, Shown, Table, cells, count};

fn keyed(id: &str, caption: &str, sweep: &Sweep<'_>, shown: Shown) -> Table {
    let table = Table::new(id, caption).key("Set-up").shown(shown).key("Handshake").shown(shown);
    if sweep.is_one_link() { table } else { table.key("Link").shown(shown) }
}

fn add(table: &mut Table, row: &Row, sweep: &Sweep<'_>, figures: Vec<Cell>) {
    let mut keys = cells![&row.setup.name, row.setup.mode()];
    keys.extend((!sweep.is_one_link()).then(|| sweep.label(row).into()));
    table.row(row.setup.about(), [keys, figures].concat());
    table.identify(row.setup.identity(row.conditions()));
}

#[rustfmt::skip]
pub(super) fn times(rows: &[Row], sweep: &Sweep<'_>) -> Table {
    let caption = "Times: the median with its 95% interval, and the tail of the time to send";
    let mut table = keyed("handshakes", caption, sweep, Shown::Everywhere)
        .number("Round trips", "")
        .number("May send", "ms").number("p95", "ms").number("p99", "ms")
        .number("Authenticated", "ms")
        .number("First byte", "ms")
        .number("Server CPU", "ms")
        .number("Client CPU", "ms").detail()
        .number("Over classical", "ms").detail()
        .text("Significant").detail()
        .number("Making the hello", "ms").detail()
        .number("Runs", "").detail()
        .number("Failures", "").detail();
    for row in rows {
        let significant = row.over_classical.filter(|_| row.send.allows_a_test());
        add(&mut table, row, sweep, cells![
            row.round_trips_needed, row.send, row.send.p95, row.send.p99, row.authenticated,
            row.first_byte, row.server_cpu, row.client_cpu,
            row.over_classical.map(|over| over.median), significant.map(|over| over.excludes_zero()),
            row.hello, row.send.samples, row.failures,
        ]);
    }
    table
}

/// For the terminal: each set-up's flights in a line, and which of them cost a round trip.
pub(super) fn flights_past_the_window(rows: &[Row], sweep: &Sweep<'_>) -> Table {
    let caption =
        "Flights, the client's first: bytes/packets, and the round trips lost to TCP's window";
    let table = keyed("flight-summary", caption, sweep, Shown::Everywhere);
    let mut table = table.text("Flights").number("Least room", "bytes").text("Passes the window");
    for row in rows {
        let sizes = row.flights.iter().map(|flight| format!("{}/{}", flight.bytes, flight.packets));
        let crowded = row.flights_past_the_window().map(|(flight, number)| {
            let cost = count(flight.extra_round_trips, "round trip");
            let excess = flight.excess_bytes.unwrap_or(0);
            format!(
                "flight {number} ({} > {}): +{cost}, by {excess} bytes",
                flight.packets, flight.window
            )
        });
        let [sizes, crowded] =
            [sizes.collect::<Vec<_>>().join(", "), crowded.collect::<Vec<_>>().join("; ")];
        let room = row.flights.iter().map(|flight| flight.spare_bytes).min();
        add(&mut table, row, sweep, cells![sizes, room, crowded]);
    }
    table
}

#[rustfmt::skip]
pub(super) fn flights(rows: &[Row], sweep: &Sweep<'_>) -> Table {
    let caption = "Each flight, and how many bytes it is from a round trip more or less";
    let mut table = keyed("flights", caption, sweep, Shown::OnRequest)
        .key("Flight").detail()
        .text("From").detail()
        .number("Size", "bytes").detail()
        .number("Packets", "").detail()
        .number("Window", "packets").detail()
        .number("Extra round trips", "").detail()
        .number("Spare", "bytes").detail()
        .number("Excess", "bytes").detail();
    for row in rows {
        for (flight, number) in row.flights.iter().zip(1_u32..) {
            add(&mut table, row, sweep, cells![
                number.to_string(), if flight.from == Side::Client { "client" } else { "server" },
                flight.bytes, flight.packets, flight.window, flight.extra_round_trips,
                flight.spare_bytes, flight.excess_bytes,
            ]);
        }
    }
    table
}

/// The cost is that of our engine, so other stacks have no row.
#[rustfmt::skip]
pub(super) fn authentication(rows: &[Row]) -> Table {
    let caption = "The cost of authentication: in full, and as Nascimento (2024) counts it";
    let sweep = Sweep::of(rows);
    let mut table = keyed("authentication", caption, &sweep, Shown::Everywhere)
        .number("Size in full", "bytes")
        .number("Time in full", "ms")
        .number("Size as counted", "bytes")
        .number("Time as counted", "ms")
        .text("Key").detail()
        .text("Issuer").detail()
        .text("Root").detail();
    for row @ Row { setup, authentication: cost, .. } in rows.iter().filter(|row| row.setup.server.is_none()) {
        add(&mut table, row, &sweep, cells![
            cost.bytes, cost.ms, cost.study_bytes, cost.study_ms,
            &setup.server_auth, &setup.issuer, &setup.root,
        ]);
    }
    table
}
