//! The emulated link's delay, rate and loss, as TCP sees them.
//!
//! A busy machine can only make a packet later. So the least time shows that the link is no slower
//! than asked, and every time that it is no faster.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use super::{schedule::Schedule, *};

const PATIENCE: Duration = Duration::from_secs(180);

fn connected(shape: &Shape) -> (Link, TcpStream, TcpStream) {
    let link = Link::new(shape, Queues::Shared, 1).unwrap();
    let (client, server) = connection(&link);
    (link, client, server)
}

fn connection(link: &Link) -> (TcpStream, TcpStream) {
    let socket = link.socket(End::Server).unwrap();
    let listener = listen(socket, (Link::server_address(), 0).into(), "reno").unwrap();
    let client = link.socket(End::Client).unwrap();
    tune(&client, "reno").unwrap();
    client.connect(&listener.local_addr().unwrap().into()).unwrap();
    let (client, server) = (TcpStream::from(client), listener.accept().unwrap().0);
    for end in [&client, &server] {
        end.set_read_timeout(Some(PATIENCE)).unwrap();
    }
    (client, server)
}

/// Milliseconds until `len` bytes have gone from one end to the other.
fn carry(mut from: &TcpStream, mut to: &TcpStream, len: usize) -> f64 {
    let sent: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
    let (mut received, start) = (vec![0; len], Instant::now());
    from.write_all(&sent).unwrap();
    to.read_exact(&mut received).unwrap();
    let ms = start.elapsed().as_secs_f64() * 1000.0;
    assert!(sent == received);
    ms
}

/// Fails unless every try takes at least `expected`, and one takes little more.
fn assert_takes(expected: f64, mut attempt: impl FnMut() -> f64) {
    let (mut times, start) = (Vec::new(), Instant::now());
    let close = (0..).take_while(|_| start.elapsed() < PATIENCE).any(|tries: u32| {
        times.push(attempt());
        tries >= 3 && times.iter().any(|ms| *ms < expected * 1.15)
    });
    assert!(close && times.iter().all(|ms| *ms >= expected * 0.995), "{times:?}, not {expected}");
}

#[test]
fn each_direction_has_half_the_round_trip() {
    let (link, client, server) = connected(&Shape::clean(80.0));
    assert_takes(40.0, || carry(&client, &server, 100));
    assert_takes(40.0, || carry(&server, &client, 100));
    let accuracy = link.accuracy();
    assert!(accuracy.packets >= 8 && accuracy.late_us_max > 0.0, "{accuracy:?}");
    assert_eq!((accuracy.lost, accuracy.overruns), (0, 0));
}

#[test]
fn each_direction_has_its_rate() {
    let (down, up) = (Some(2e6), Some(1e6));
    let shape = Shape { bits_per_second: down, uplink_bits_per_second: up, ..Shape::clean(2.0) };
    let (_link, client, server) = connected(&shape);
    let (len, bits) = (10 * 1448, 10.0 * 1500.0 * 8.0);
    assert_takes(1.0 + bits / 2e3, || carry(&server, &client, len));
    assert_takes(1.0 + bits / 1e3, || carry(&client, &server, len));
}

#[test]
fn a_connection_with_its_own_queue_does_not_wait_for_another() {
    let shape = Shape { uplink_bits_per_second: Some(1e3), ..Shape::clean(2.0) };
    let link = Link::new(&shape, Queues::OnePerConnection, 1).unwrap();
    let [(mut busy, far_end), (client, server)] = [(); 2].map(|()| connection(&link));
    // Its first packet alone takes twelve seconds.
    busy.write_all(&[0; 14_000]).unwrap();
    carry(&client, &server, 1);
    assert_eq!(sys::tcp_info(&far_end).unwrap().segments_received, 0);
}

#[test]
fn tcp_sees_the_mtu_and_the_initial_window() {
    let (_link, client, server) = connected(&Shape { mtu: 1000, initcwnd: 4, ..Shape::clean(2.0) });
    for end in [&client, &server] {
        let info = sys::tcp_info(end).unwrap();
        assert_eq!((info.segment_size, info.window), (948, 4));
    }
}

#[test]
fn the_share_of_packets_asked_for_is_lost() {
    let shape = Shape { loss_percent: 5.0, mtu: 576, ..Shape::clean(1.0) };
    let (_link, client, server) = connected(&shape);
    carry(&server, &client, 1 << 20);
    // The kernel counts at both ends, whatever the line believes.
    let sent = sys::tcp_info(&server).unwrap().segments_sent;
    let received = sys::tcp_info(&client).unwrap().segments_received;
    let lost = 100.0 * f64::from(sent - received) / f64::from(sent);
    assert!((3.0..7.0).contains(&lost), "{received} of {sent} arrived");
}

#[test]
fn jitter_fills_its_range_keeps_the_mean_and_never_reorders() {
    let shape = Shape { jitter_ms: 20.0, ..Shape::clean(100.0) };
    let mut schedule = Schedule::new(&shape, None, fastrand::Rng::with_seed(3), Instant::now());
    let (start, mut delays) = (Instant::now(), Vec::new());
    for flight in 0..2000 {
        let sent = start + Duration::from_millis(100) * flight;
        let due: Vec<_> = (0..10).map(|_| schedule.admit(sent, 1500).unwrap()).collect();
        delays.push((due[9] - sent).as_secs_f64() * 1000.0);
    }
    let summary = crate::stats::Summary::of(&delays).unwrap();
    assert!((40.0..40.5).contains(&summary.min) && (59.5..=60.0).contains(&summary.max));
    assert!((summary.mean - 50.0).abs() < 0.5, "{summary:?}");

    let later = start + Duration::from_secs(1000);
    let due = (0..2000).map(|ms| schedule.admit(later + Duration::from_millis(ms), 1500));
    assert!(due.is_sorted());
}
