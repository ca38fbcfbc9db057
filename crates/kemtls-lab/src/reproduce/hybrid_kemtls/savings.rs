//! Our two extensions, beside the same set-ups under the study's conditions.

use crate::{
    handshakes::{
        Row,
        view::{Moment, bars},
    },
    view::{Section, Table, cells},
};

/// Adds nothing to results that have no such rows.
pub(super) fn add(section: Section, ours: &[Row], studied: &[Row]) -> Section {
    if ours.is_empty() {
        return section;
    }
    let group = |row: &Row| {
        if row.setup.mutual {
            "Mutual PDK, certificate kept"
        } else {
            "First contact, issuer known"
        }
        .into()
    };
    section
        .text(
            "The study sent every chain whole, and had no client certificates. With a known issuer, \
             a first contact goes without it. With a kept certificate, mutual PDK sends no chain \
             either way, so that Classic McEliece's large keys cost no bytes.",
        )
        .chart(bars("hybrid-kemtls-smaller", "With smaller flights", ours, Moment::Send, group))
        .table(comparison(ours, studied))
}

#[rustfmt::skip]
fn comparison(ours: &[Row], studied: &[Row]) -> Table {
    let caption = "Until the client may send: with our extensions, then under the study's conditions";
    let mut table = Table::new("study-smaller-flights", caption)
        .key("Set-up")
        .key("Handshake")
        .number("Round trips", "").number("Round trips, as studied", "")
        .number("Time", "ms").number("Time, as studied", "ms")
        .number("Size", "bytes").number("Size, as studied", "bytes");
    for row in ours {
        let name = row.setup.name.split(',').next().unwrap_or_default();
        let twin = studied.iter().find(|it| it.setup.name == name && it.setup.cached == row.setup.cached);
        table.row(row.setup.about(), cells![
            &row.setup.name, row.setup.mode(),
            row.round_trips_needed, twin.map(|twin| twin.round_trips_needed),
            row.send, twin.map(|twin| twin.send),
            row.bytes(), twin.map(Row::bytes),
        ]);
    }
    table
}
