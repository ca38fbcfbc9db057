//! The round trips that a handshake needs, from its bytes and TCP's slow start. No timing enters.

use serde::{Deserialize, Serialize};

/// Of IP and TCP, with timestamps.
pub(crate) const HEADERS: usize = 52;
/// Until it is first acknowledged, a client knows only the unscaled window of the SYN-ACK.
const UNSCALED_WINDOW: usize = 65_535;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Client,
    Server,
}

/// What one side sends before it must hear from the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flight {
    pub(crate) from: Side,
    /// With record headers.
    pub(crate) bytes: usize,
    pub(crate) packets: usize,
    /// The packets that TCP would send at once.
    pub(crate) window: usize,
    /// Spent waiting for acknowledgements, because `packets` is more than `window`.
    pub(crate) extra_round_trips: u32,
    /// How much it could grow without taking a further round trip.
    #[serde(default)]
    pub(crate) spare_bytes: usize,
    /// How much it would have to shrink to take a round trip less, if it passes the window.
    pub(crate) excess_bytes: Option<usize>,
}

/// The round trips until each moment of a handshake, and the flights that explain them.
pub(crate) struct RoundTrips {
    pub(crate) flights: Vec<Flight>,
    pub(crate) to_send: u32,
    pub(crate) to_authenticated: u32,
    pub(crate) to_first_byte: u32,
}

impl RoundTrips {
    /// `windows` are the initial ones of the client and the server.
    pub(crate) fn new(sizes: &[(Side, usize)], segment: usize, windows: [u32; 2]) -> Self {
        let segment = segment.max(1);
        let flights = lay_out(sizes.iter().copied(), segment, windows);
        let after = |side| sizes.iter().rposition(|(from, _)| *from == side).map_or(0, |at| at + 1);
        // A client may send with its last flight. The request follows in a packet of its own.
        let last = after(Side::Client);
        let with_request = sizes.iter().zip(1..).take(last).map(|(&(from, bytes), number)| {
            (from, if number == last { bytes.saturating_add(segment) } else { bytes })
        });
        let to_authenticated = round_trips(flights.iter().take(after(Side::Server)));
        Self {
            to_send: round_trips(flights.iter().take(last.saturating_sub(1))),
            to_authenticated,
            to_first_byte: round_trips(&lay_out(with_request, segment, windows))
                .max(to_authenticated),
            flights,
        }
    }
}

/// Until the answer to the client's last flight among these.
fn round_trips<'a>(flights: impl IntoIterator<Item = &'a Flight>) -> u32 {
    let each = |flight: &Flight| u32::from(flight.from == Side::Client) + flight.extra_round_trips;
    flights.into_iter().map(each).sum()
}

fn lay_out(
    sizes: impl Iterator<Item = (Side, usize)>,
    segment: usize,
    windows: [u32; 2],
) -> Vec<Flight> {
    let [mut client, mut server] = windows.map(|window| window.max(1) as usize);
    let mut ceiling = Some((UNSCALED_WINDOW / segment).max(1));
    let flights = sizes.map(|(from, bytes)| {
        let congestion = if from == Side::Client { &mut client } else { &mut server };
        let window = ceiling.take().map_or(*congestion, |ceiling| ceiling.min(*congestion));
        let packets = bytes.div_ceil(segment);
        let (mut left, mut burst, mut extra_round_trips) = (packets, window.min(packets), 0);
        let mut room = window;
        loop {
            let sent_before = packets - left;
            // Linux widens a window only as far as twice what was in flight.
            *congestion = (*congestion).max(burst.saturating_mul(2));
            left -= burst;
            if left == 0 {
                let spare_bytes =
                    sent_before.saturating_add(room).saturating_mul(segment).saturating_sub(bytes);
                let excess_bytes = (sent_before > 0).then(|| bytes - sent_before * segment);
                return Flight {
                    from,
                    bytes,
                    packets,
                    window,
                    extra_round_trips,
                    spare_bytes,
                    excess_bytes,
                };
            }
            room = *congestion;
            (burst, extra_round_trips) = (left.min(*congestion), extra_round_trips + 1);
        }
    });
    flights.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(bytes: &[usize]) -> [u32; 3] {
        let sides = [Side::Client, Side::Server].into_iter().cycle();
        let needed =
            RoundTrips::new(&sides.zip(bytes.iter().copied()).collect::<Vec<_>>(), 1448, [10; 2]);
        [needed.to_send, needed.to_authenticated, needed.to_first_byte]
    }

    #[test]
    fn small_flights_need_what_their_protocol_does() {
        assert_eq!(needs(&[300, 1000, 60]), [1, 1, 2]);
        assert_eq!(needs(&[300, 1000, 1200, 60]), [1, 2, 2]);
        assert_eq!(needs(&[300, 1000, 9000, 1200, 60, 60]), [2, 3, 3]);
    }

    #[test]
    fn each_doubling_of_the_window_costs_a_round_trip() {
        let limits = [(14_480, 1), (14_481, 2), (43_440, 2), (43_441, 3), (101_361, 4)];
        for (bytes, round_trips) in limits {
            assert_eq!(needs(&[300, bytes, 60])[0], round_trips);
            assert_eq!(needs(&[bytes, 300, 60])[0], round_trips);
        }
    }

    #[test]
    fn a_flights_margins_are_the_bytes_at_which_its_round_trips_change() {
        let flight = |bytes| RoundTrips::new(&[(Side::Client, bytes)], 1448, [10; 2]).flights[0];
        assert_eq!((flight(14_279).spare_bytes, flight(14_279).excess_bytes), (201, None));
        for bytes in (1..400_000).step_by(997) {
            let Flight { spare_bytes, excess_bytes, extra_round_trips, .. } = flight(bytes);
            let extra = |bytes| flight(bytes).extra_round_trips;
            let most = bytes + spare_bytes;
            assert_eq!([extra(most), extra(most + 1)], [extra_round_trips, extra_round_trips + 1]);
            if let Some(less) = excess_bytes.map(|excess| bytes - excess) {
                assert_eq!([extra(less) + 1, extra(less + 1)], [extra_round_trips; 2]);
            }
        }
    }

    #[test]
    fn a_large_last_flight_delays_the_answer_but_not_sending() {
        assert_eq!(needs(&[300, 1000, 14_600, 60]), [1, 3, 3]);
        assert_eq!(needs(&[300, 1000, 14_480]), [1, 1, 3]);
        // A ClientHello of six packets has widened the window to twelve.
        assert_eq!(needs(&[7600, 1000, 14_600, 60]), [1, 2, 2]);
    }
}
