//! One set-up's figures, as `handshakes` in the results holds them.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    LINK_KEY,
    client::{Client, Sample},
    flights::{Flight, RoundTrips, Side},
    path::Record,
};
use crate::{
    link::Shape,
    results::Results,
    samples::{Conditions, Series},
    server::Cost,
    setup::Description,
    stats::{Difference, Summary},
};

/// Times are in milliseconds, and count from the sending of the ClientHello.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub(crate) setup: Description,
    /// As asked of the emulator, or else as TCP measured it.
    pub(crate) rtt_ms: f64,
    /// The share of packets lost, so 0.05 for 5%. Null on a real path.
    pub(crate) loss: Option<f64>,
    /// Null without emulation.
    pub(crate) link: Option<Shape>,
    /// Until the client may send.
    pub(crate) round_trips_needed: u32,
    pub(crate) round_trips_to_authenticated: u32,
    pub(crate) round_trips_to_first_byte: u32,
    /// The medians of `send`, `authenticated`, `first_byte` and `cpu`.
    pub(crate) ms_to_send: f64,
    pub(crate) ms_to_authenticated: f64,
    pub(crate) ms_to_first_byte: f64,
    pub(crate) cpu_ms: f64,
    pub(crate) send: Summary,
    pub(crate) authenticated: Summary,
    pub(crate) first_byte: Summary,
    /// Making the ClientHello, which comes before those three.
    pub(crate) hello: Summary,
    /// Of both sides, the making of the ClientHello included.
    pub(crate) cpu: Summary,
    pub(crate) client_cpu: Summary,
    pub(crate) server_cpu: Summary,
    /// The time to send, less that of the first classical set-up in the same round.
    pub(crate) over_classical: Option<Difference>,
    pub(crate) segment_size: u32,
    pub(crate) client_initial_window: u32,
    pub(crate) server_initial_window: u32,
    pub(crate) flights: Vec<Flight>,
    /// As the client's kernel counted them, with the request and the answer: medians.
    pub(crate) packets_sent: f64,
    pub(crate) packets_received: f64,
    pub(crate) authentication: Cost,
    pub(crate) failures: usize,
    /// One for each round; null for a failure.
    pub(crate) samples: Samples,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Samples {
    pub(crate) send: Vec<Option<f64>>,
    pub(crate) authenticated: Vec<Option<f64>>,
    pub(crate) first_byte: Vec<Option<f64>>,
    /// The first results had none of these three.
    #[serde(default)]
    hello: Vec<Option<f64>>,
    #[serde(default)]
    client_cpu: Vec<Option<f64>>,
    #[serde(default)]
    server_cpu: Vec<Option<f64>>,
}

impl Row {
    /// `None` if no round has succeeded.
    pub(crate) fn new(client: &Client, rounds: &[Option<Sample>]) -> Option<Self> {
        let summary = |figure: &dyn Fn(&Sample) -> f64| {
            Summary::of(&rounds.iter().flatten().map(figure).collect::<Vec<_>>())
        };
        let time =
            |figure: fn(&Sample) -> Duration| summary(&|sample| milliseconds(figure(sample)));
        let each = |figure: fn(&Sample) -> Duration| {
            rounds.iter().map(|round| round.as_ref().map(figure).map(milliseconds)).collect()
        };
        let (send, authenticated) = (time(|s| s.to_send)?, time(|s| s.to_authenticated)?);
        let (first_byte, cpu) =
            (time(|s| s.to_first_byte)?, time(|s| s.client_cpu + s.server_cpu)?);
        // Signatures vary in length, and lost SYNs shrink the initial window.
        let mut by_size: Vec<&Sample> = rounds.iter().flatten().collect();
        by_size.sort_by_key(|sample| sample.flights.iter().map(|(_, bytes)| bytes).sum::<usize>());
        let typical = by_size.get(by_size.len() / 2)?;
        let windows = by_size.iter().map(|sample| sample.initial_windows).max()?;
        let segment_size = typical.tcp.segment_size;
        let needed = RoundTrips::new(&typical.flights, segment_size as usize, windows);
        Some(Self {
            setup: client.describe(),
            rtt_ms: client
                .path
                .shape
                .as_ref()
                .map_or(time(|s| s.tcp.least_rtt)?.median, |it| it.rtt_ms),
            loss: client.path.loss(),
            link: client.path.shape.clone(),
            round_trips_needed: needed.to_send,
            round_trips_to_authenticated: needed.to_authenticated,
            round_trips_to_first_byte: needed.to_first_byte,
            ms_to_send: send.median,
            ms_to_authenticated: authenticated.median,
            ms_to_first_byte: first_byte.median,
            cpu_ms: cpu.median,
            send,
            authenticated,
            first_byte,
            hello: time(|s| s.hello)?,
            cpu,
            client_cpu: time(|s| s.client_cpu)?,
            server_cpu: time(|s| s.server_cpu)?,
            over_classical: None,
            segment_size,
            client_initial_window: windows[0],
            server_initial_window: windows[1],
            flights: needed.flights,
            packets_sent: summary(&|s| s.tcp.segments_sent.into())?.median,
            packets_received: summary(&|s| s.tcp.segments_received.into())?.median,
            authentication: client.credentials.cost,
            failures: rounds.len() - by_size.len(),
            samples: Samples {
                send: each(|s| s.to_send),
                authenticated: each(|s| s.to_authenticated),
                first_byte: each(|s| s.to_first_byte),
                hello: each(|s| s.hello),
                client_cpu: each(|s| s.client_cpu),
                server_cpu: each(|s| s.server_cpu),
            },
        })
    }

    /// The rows under a key. What the first results lack is worked out from what they have.
    pub(crate) fn stored(results: &Results, key: &str) -> Result<Vec<Self>> {
        let mut rows: Vec<Self> = results.get(key)?.unwrap_or_default();
        let link = results.get::<Record>(LINK_KEY)?.and_then(|link| link.emulated);
        for row in &mut rows {
            let Self { samples, send, authenticated, first_byte, .. } = row;
            let all = [&samples.send, &samples.authenticated, &samples.first_byte];
            for (time, samples) in [send, authenticated, first_byte].into_iter().zip(all) {
                let samples: Vec<f64> = samples.iter().flatten().copied().collect();
                if let Some(Summary { p95, p99, p95_interval, .. }) = Summary::of(&samples) {
                    *time = Summary { p95, p99, p95_interval, ..*time };
                }
            }
            row.flights = row.with_segments_of(row.segment_size as usize).flights;
            row.link = row.link.take().or_else(|| link.clone());
        }
        Ok(rows)
    }

    /// Its flights, had TCP's segments been of this size.
    pub(crate) fn with_segments_of(&self, bytes: usize) -> RoundTrips {
        let sizes: Vec<_> = self.flights.iter().map(|flight| (flight.from, flight.bytes)).collect();
        RoundTrips::new(&sizes, bytes, [self.client_initial_window, self.server_initial_window])
    }

    pub(crate) fn conditions(&self) -> Conditions {
        self.link.as_ref().map(Shape::conditions).unwrap_or_default()
    }

    /// Each of its quantities, for `samples.csv`.
    pub(crate) fn series(&self, key: &str) -> Vec<Series> {
        let Samples { send, authenticated, first_byte, hello, client_cpu, server_cpu } =
            &self.samples;
        let of = Series::new(key, &self.setup.name, &self.setup.mode());
        let of = Series { conditions: self.conditions(), ..of };
        let names = ["send", "authenticated", "first_byte", "hello", "client_cpu", "server_cpu"];
        let all =
            names.into_iter().zip([send, authenticated, first_byte, hello, client_cpu, server_cpu]);
        all.map(|(name, values)| of.with((name, "ms"), values.iter().copied())).collect()
    }

    /// How much of the making of the ClientHello is left once TCP has connected.
    pub(crate) fn ms_waiting_for_hello(&self, rtt_ms: f64) -> f64 {
        (self.hello.median - rtt_ms).max(0.0)
    }

    pub(crate) fn bytes_from(&self, side: Side) -> usize {
        let flights = self.flights.iter().filter(|flight| flight.from == side);
        flights.fold(0, |sum, flight| sum.saturating_add(flight.bytes))
    }

    /// The flights that cost a round trip, each with its number.
    pub(crate) fn flights_past_the_window(&self) -> impl Iterator<Item = (&Flight, u32)> {
        self.flights.iter().zip(1..).filter(|(flight, _)| flight.extra_round_trips > 0)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes_from(Side::Client).saturating_add(self.bytes_from(Side::Server))
    }
}

/// `second` less `first`, over the rounds in which both succeeded.
pub(super) fn difference(first: &[Option<f64>], second: &[Option<f64>]) -> Option<Difference> {
    let both = first.iter().zip(second).filter_map(|(first, second)| first.zip(*second));
    let (first, second): (Vec<f64>, Vec<f64>) = both.unzip();
    Difference::paired(&first, &second)
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
