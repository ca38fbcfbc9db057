//! The order of the finalists, and the reason for each place.

use serde::{Deserialize, Serialize};

use crate::{
    handshakes::{Row, view::Moment},
    setup::Description,
    stats::Summary,
    view::{count, number},
};

/// Nobody would notice less than this share of the time.
const NEGLIGIBLE: f64 = 0.01;

#[derive(Serialize, Deserialize)]
pub(super) struct Ranked {
    /// `None` for the classical row, which does not compete.
    pub(super) rank: Option<u32>,
    #[serde(flatten)]
    pub(super) setup: Description,
    pub(super) ms: Summary,
    pub(super) bytes: usize,
    pub(super) cpu_ms: f64,
    pub(super) why: String,
}

/// By time. Among those as fast as the fastest, what is not experimental comes first, and then
/// what is smaller, since loss and slow links fall on bytes.
pub(super) fn rank(rows: &[Row], by: Moment) -> Vec<Ranked> {
    let (classical, mut rivals): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| row.setup.classical);
    let time = |row: &Row| by.with_hello(row);
    rivals.sort_by(|a, b| time(a).median.total_cmp(&time(b).median));
    let fastest = rivals.first().copied();
    let ties = |row: &Row| {
        fastest.is_some_and(|fastest| {
            let (ours, best) = (time(row), time(fastest));
            let is_close = ours.median <= best.median * (1.0 + NEGLIGIBLE) || ours.low <= best.high;
            is_close && by.of(row).1 <= by.of(fastest).1
        })
    };
    rivals.sort_by_key(|row| {
        if ties(row) { (0, row.setup.experimental, row.bytes()) } else { (1, false, 0) }
    });

    let place = |row: &Row, rank, why| {
        let (setup, bytes) = (row.setup.clone(), row.bytes());
        Ranked { rank, setup, ms: time(row), bytes, cpu_ms: row.cpu_ms, why }
    };
    let tied: Vec<&Row> = rivals.iter().copied().filter(|row| ties(row)).collect();
    let mut places = Vec::new();
    for (row, rank) in rivals.iter().zip(1..) {
        let why = match rivals.first().filter(|_| rank > 1) {
            None => why_first(row, &tied, by),
            Some(winner) if ties(row) => format!("as fast, but {}", drawback(row, winner)),
            Some(winner) => why_slower(row, winner, by),
        };
        places.push(place(row, Some(rank), why));
    }
    places.extend(classical.iter().map(|row| place(row, None, "not post-quantum".into())));
    places
}

fn why_first(row: &Row, tied: &[&Row], by: Moment) -> String {
    let round_trips = count(by.of(row).1, "round trip");
    match tied.len() {
        ..=1 => format!("the fastest, with {round_trips}"),
        len if tied.iter().all(|other| other.bytes() >= row.bytes()) => {
            format!("the smallest of {len} equally fast, with {round_trips}")
        }
        len => {
            format!("one of {len} equally fast, with {round_trips}; the smaller are experimental")
        }
    }
}

fn drawback(row: &Row, winner: &Row) -> String {
    if row.setup.experimental && !winner.setup.experimental {
        "experimental".into()
    } else {
        format!("{} bytes more", number(row.bytes().saturating_sub(winner.bytes()) as f64))
    }
}

fn why_slower(row: &Row, winner: &Row, by: Moment) -> String {
    let (round_trips, fewest) = (by.of(row).1, by.of(winner).1);
    let (bytes, cpu_ms) = (row.bytes().saturating_sub(winner.bytes()), row.cpu_ms - winner.cpu_ms);
    let mut causes = Vec::new();
    if round_trips > fewest {
        let more = count(round_trips - fewest, "round trip");
        causes.push(match row.flights_past_the_window().next() {
            Some((_, number)) => format!("{more} more, as flight {number} passes TCP's window"),
            None => format!("{more} more in the protocol"),
        });
    }
    // On a thin link the bytes may be all of it: acknowledgements return while they are sent.
    causes.extend((bytes > 0).then(|| format!("{} bytes more", number(bytes as f64))));
    if round_trips <= fewest {
        causes.extend((cpu_ms > 0.0).then(|| format!("{} ms more CPU", number(cpu_ms))));
    }
    let lag = by.with_hello(row).median - by.with_hello(winner).median;
    causes
        .insert(0, if lag > 0.0 { format!("{} ms slower", number(lag)) } else { "as fast".into() });
    causes.join("; ")
}

#[cfg(test)]
mod tests {
    use kemtls::ALGORITHMS;

    use super::*;
    use crate::{
        handshakes::{Client, path::Route, tests::path},
        setup::Setup,
    };

    #[test]
    fn a_hello_that_takes_longer_than_tcp_to_connect_counts() {
        let path = path(None);
        let setup = Setup::classical(&ALGORITHMS).unwrap();
        let client = Client::prepare(&path, &setup, &ALGORITHMS).unwrap();
        let rounds = [Some(client.measure(Route::Measured).unwrap())];
        let places = |rtt_ms: f64| {
            let rows =
                [("slow keys", 20.0, 1.0), ("quick keys", 0.1, 3.0)].map(|(name, hello, work)| {
                    let mut row = Row { rtt_ms, ..Row::new(&client, &rounds).unwrap() };
                    (row.setup.name, row.setup.classical) = (name.into(), false);
                    [row.hello, row.send] =
                        [hello, rtt_ms + work].map(|ms| Summary::of(&[ms]).unwrap());
                    row
                });
            let places = rank(&rows, Moment::Send).into_iter();
            places
                .map(|place| format!("{} {}", place.setup.name, place.ms.median))
                .collect::<Vec<_>>()
        };
        assert_eq!(places(50.0), ["slow keys 51", "quick keys 53"]);
        assert_eq!(places(1.0), ["quick keys 4", "slow keys 21"]);
    }
}
