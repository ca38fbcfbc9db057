//! Handshakes over the emulated link, against the round trips and the packets that they should
//! take.

use kemtls::ALGORITHMS;

use super::{contest::Contest, path::Route, view::Moment, *};
use crate::link::{Queues, Shape};

pub(crate) fn path(shape: Option<Shape>) -> Path {
    let path = Path::new(shape, Queues::OnePerConnection, "reno", Duration::from_secs(120), 1);
    path.unwrap().served(Registry::new(&ALGORITHMS, "reno")).unwrap()
}

fn setup(group: &str, key: &str, cached: bool, mutual: bool) -> Setup {
    let (group, key) = (ALGORITHMS.group(group).unwrap(), ALGORITHMS.key_algorithm(key).unwrap());
    Setup { cached, mutual, ..Setup::new(&ALGORITHMS, group, key).unwrap() }
}

fn rows(path: &Path, setups: &[Setup], rounds: u32) -> Vec<Row> {
    let clients = prepare(path, setups, &ALGORITHMS).unwrap();
    let mut series: Vec<_> = clients.iter().map(Series::new).collect();
    series.iter_mut().try_for_each(Series::warm_up).unwrap();
    let (mut random, progress) = (fastrand::Rng::with_seed(5), Progress::new("test", 0));
    rounds::run(&mut series, (&mut random, &progress), |begun| begun < rounds, |_| Ok(())).unwrap();
    let rows = super::rows(&series);
    assert!(rows.len() == setups.len() && rows.iter().all(|row| row.failures == 0));
    rows
}

/// A busy machine only adds time, so the least of a few tries tells the round trips taken. The
/// busier it is, the longer a round trip must be to stand out.
fn assert_takes_its_round_trips(shape: Shape, setup: Setup, expected: [u32; 3]) {
    let mut last = None;
    for rtt_ms in [1.0, 2.0, 4.0, 8.0, 14.0].map(|times| times * shape.rtt_ms) {
        let path = path(Some(Shape { rtt_ms, ..shape.clone() }));
        let client = Client::prepare(&path, &setup, &ALGORITHMS).unwrap();
        let mut rounds = Vec::new();
        for _ in 0..6 {
            rounds.push(Some(client.measure(Route::Measured).unwrap()));
            let row = Row::new(&client, &rounds).unwrap();
            let needed = [
                row.round_trips_needed,
                row.round_trips_to_authenticated,
                row.round_trips_to_first_byte,
            ];
            let taken =
                [row.send, row.authenticated, row.first_byte].map(|t| (t.min / rtt_ms) as u32);
            if [needed, taken] == [expected; 2] {
                return;
            }
            last = Some((needed, taken, row));
        }
    }
    panic!("not {expected:?}; needed and taken: {last:?}");
}

#[test]
fn each_protocol_takes_the_round_trips_that_its_bytes_need() {
    let cases = [
        (setup("X25519", "ECDSA-P256", false, false), [1, 1, 2]),
        (setup("X25519", "ECDSA-P256", true, true), [1, 1, 2]),
        (setup("X25519MLKEM768", "ML-KEM-768", false, false), [1, 2, 2]),
        (setup("X25519MLKEM768", "ML-KEM-768", false, true), [2, 3, 3]),
        (setup("X25519MLKEM768", "ML-KEM-768", true, false), [1, 1, 2]),
        (setup("X25519MLKEM768", "ML-KEM-768", true, true), [1, 1, 2]),
        (setup("X25519MLKEM768", "ML-DSA-65", true, false), [1, 1, 2]),
    ];
    for (setup, expected) in cases {
        assert_takes_its_round_trips(Shape::clean(60.0), setup, expected);
    }
}

#[test]
fn a_flight_past_the_window_takes_a_round_trip_more() {
    let signed = || setup("X25519MLKEM768", "ML-DSA-65", false, false);
    let link = |initcwnd, mtu| Shape { initcwnd, mtu, ..Shape::clean(60.0) };
    assert_takes_its_round_trips(link(10, 1500), signed(), [2, 2, 3]);
    assert_takes_its_round_trips(link(12, 1500), signed(), [1, 1, 2]);
    assert_takes_its_round_trips(link(10, 9000), signed(), [1, 1, 2]);
    assert_takes_its_round_trips(link(3, 1280), signed(), [3, 3, 4]);
    // Both hellos pass it.
    assert_takes_its_round_trips(
        link(10, 1500),
        setup("P521-HQC-5", "P521-HQC-5", true, false),
        [3, 3, 4],
    );
    // 185 packets: no buffer and no receive window may hold them back.
    let large = setup("X25519", "P256-McEliece348864", false, false);
    assert_takes_its_round_trips(link(10, 1500), large, [5, 6, 6]);
}

#[test]
fn a_setup_compared_with_itself_differs_by_nothing_significant() {
    let classical = Setup::classical(&ALGORITHMS).unwrap();
    let twin = Setup { name: "twin".into(), ..classical.clone() };
    let setups = [classical, twin, setup("X25519MLKEM768", "ML-DSA-65", false, false)];
    // Chance alone makes one comparison in a hundred significant; a bias would make all.
    // On a busy machine, only a longer round trip stands out.
    let tells_them_apart = [10.0, 10.0, 30.0, 90.0, 270.0, 270.0].into_iter().any(|rtt_ms| {
        let rows = rows(&path(Some(Shape::clean(rtt_ms))), &setups, 30);
        let [twin, slower] = [1, 2].map(|at| rows[at].over_classical.unwrap());
        !twin.significant && slower.significant && slower.median > 0.0
    });
    assert!(tells_them_apart);
}

#[test]
fn the_packets_of_the_flights_are_those_that_the_kernel_counted() {
    let setups = [setup("P256-HQC-1", "ML-DSA-65", false, true)];
    let mut seen = Vec::new();
    // TCP repeats a packet if the machine stalls for two round trips.
    let agree = [150.0, 150.0, 400.0, 800.0].into_iter().any(|rtt_ms| {
        let row = &rows(&path(Some(Shape::clean(rtt_ms))), &setups, 3)[0];
        let packets = |side| row.flights.iter().filter(move |f| f.from == side).map(|f| f.packets);
        let sent = row.packets_sent - packets(Side::Client).sum::<usize>() as f64;
        let received = row.packets_received - packets(Side::Server).sum::<usize>() as f64;
        seen.push((sent, received));
        // The request may share the last packet of a flight that waits for the window.
        (0.0..=1.0).contains(&sent) && received == 1.0
    });
    assert!(agree, "packets beyond the flights', sent and received: {seen:?}");
}

#[test]
fn the_cost_of_authentication_is_what_differs_on_the_wire() {
    let setups: Vec<_> = ["ML-DSA-44", "ML-KEM-512"]
        .into_iter()
        .flat_map(|key| {
            [(false, false), (true, false), (false, true)]
                .map(|(cached, mutual)| (key, cached, mutual))
        })
        .map(|(key, cached, mutual)| setup("X25519", key, cached, mutual))
        .collect();
    let rows = rows(&path(None), &setups, 1);
    let rest = |row: &Row| row.bytes() - row.authentication.bytes;
    for row in &rows {
        // Record headers differ, and a CertificateRequest lists its schemes.
        let slack = if row.setup.mutual { 250 } else { 50 };
        assert!(rest(row).abs_diff(rest(&rows[0])) <= slack, "{row:?}");
    }
    let counted: Vec<_> = rows.iter().map(|row| row.authentication.study_bytes).collect();
    assert_eq!(counted, [1312 + 2420, 2420, 1312 + 2420, 800, 768, 800]);
}

#[test]
fn a_handshake_that_is_not_the_one_asked_for_is_no_sample() {
    let path = path(None);
    let mut client =
        Client::prepare(&path, &setup("X25519", "X25519", false, false), &ALGORITHMS).unwrap();
    let others = [
        (setup("P-256", "X25519", false, false), "the key exchange was X25519, not P-256"),
        (setup("X25519", "Ed25519", false, false), "the server's key was X25519, not Ed25519"),
        (setup("X25519", "X25519", true, false), "the server sent its chain"),
        (setup("X25519", "X25519", false, true), "did not take a client certificate"),
    ];
    for (other, complaint) in others {
        client.setup = other;
        let error = client.measure(Route::Measured).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

/// The margin and the MTU at which a contest turns, given each side's second flight and its time.
fn turning_point(bytes: [usize; 2], ms: [f64; 2]) -> Option<(usize, usize)> {
    let setups = ["ML-KEM-768", "ML-DSA-65"].map(|key| setup("X25519MLKEM768", key, false, false));
    let mut rows = rows(&path(Some(Shape::clean(1.0))), &setups, 1);
    for ((row, bytes), ms) in rows.iter_mut().zip(bytes).zip(ms) {
        row.flights[1].bytes = bytes;
        row.flights = row.with_segments_of(1448).flights;
        row.send = crate::stats::Summary::of(&[ms; 20]).unwrap();
    }
    let point = Contest::new(&rows[0], &rows[1], Moment::Send).turning_point();
    point.map(|point| (point.bytes, point.mtu))
}

#[test]
fn a_lead_that_a_nearby_mtu_would_undo_is_said_to_hang_on_its_margin() {
    assert_eq!(turning_point([14_279, 25_000], [1.0, 2.0]), Some((201, 1479)));
    assert_eq!(turning_point([5_000, 14_500], [1.0, 2.0]), Some((20, 1502)));
    assert_eq!(turning_point([5_000, 25_000], [1.0, 2.0]), None);
}

#[test]
fn an_mtu_that_would_widen_a_lead_turns_a_tie_but_not_a_clear_lead() {
    assert_eq!(turning_point([5_000, 14_279], [1.0, 1.0]), Some((201, 1479)));
    assert_eq!(turning_point([5_000, 14_279], [1.0, 2.0]), None);
}

#[test]
fn a_slowed_client_takes_that_many_times_as_long_to_compute() {
    let mut path = path(None);
    path.client_slowdown = Some(100);
    let row = &rows(&path, &[setup("X25519", "ECDSA-P256", false, false)], 1)[0];
    // The kernel's part of the CPU time is not slowed.
    assert!(row.hello.median + row.ms_to_send > 30.0 * row.client_cpu.median, "{row:?}");
}
