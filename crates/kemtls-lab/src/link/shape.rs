//! What a link is like: the presets, and the flags that change them.

use std::{fmt, iter};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::units;
use crate::{failure::usage, samples::Conditions};

/// The most links of one sweep. Each has two namespaces and two threads.
const MAX_LINKS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(crate) rtt_ms: f64,
    /// The most by which a round trip differs from `rtt_ms`.
    pub(crate) jitter_ms: f64,
    /// In each direction.
    pub(crate) loss_percent: f64,
    /// To the client, counting IP and TCP headers.
    pub(crate) bits_per_second: Option<f64>,
    pub(crate) uplink_bits_per_second: Option<f64>,
    pub(crate) mtu: u32,
    pub(crate) initcwnd: u32,
}

impl Shape {
    /// A link with nothing but a delay.
    pub(crate) const fn clean(rtt_ms: f64) -> Self {
        Self {
            rtt_ms,
            jitter_ms: 0.0,
            loss_percent: 0.0,
            bits_per_second: None,
            uplink_bits_per_second: None,
            mtu: 1500,
            initcwnd: 10,
        }
    }

    pub(crate) fn conditions(&self) -> Conditions {
        Conditions {
            rtt_ms: Some(self.rtt_ms),
            loss: Some(self.loss_percent / 100.0),
            bits_per_second: self.bits_per_second,
            mtu: Some(self.mtu),
            initcwnd: Some(self.initcwnd),
            offered_rate: None,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ms round trip", self.rtt_ms)?;
        if self.jitter_ms > 0.0 {
            write!(f, " ± {} ms", self.jitter_ms)?;
        }
        let [down, up] = [self.bits_per_second, self.uplink_bits_per_second]
            .map(|rate| rate.map_or("unlimited rate".into(), units::show_rate));
        let rate = if down == up { down } else { format!("{down} down and {up} up") };
        let Self { loss_percent, mtu, initcwnd, .. } = self;
        write!(f, ", {rate}, {loss_percent}% loss, MTU {mtu}, initial window {initcwnd}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Preset {
    /// 0.5 ms, 10 Gbit/s
    #[value(alias = "datacenter")]
    Datacentre,
    /// 30 ms, 1 Gbit/s
    Continental,
    /// 60 ± 10 ms, 20 Mbit/s down and 5 up, 0.5% loss, MTU 1428
    Mobile,
    /// 600 ± 20 ms, 20 Mbit/s down and 3 up, 0.1% loss
    Satellite,
    /// 120 ± 20 ms, 1 Mbit/s, 0.5% loss, MTU 1358
    #[value(alias = "ltem")]
    LteM,
    /// 2000 ± 200 ms, 46 kbit/s, 0.5% loss, MTU 1358
    #[value(alias = "nbiot")]
    NbIot,
    /// No emulation, and so no namespaces
    Loopback,
}

impl Preset {
    pub(crate) fn shape(self) -> Option<Shape> {
        let (rtt_ms, jitter_ms, down, up, loss_percent, mtu) = match self {
            Self::Datacentre => (0.5, 0.0, 10e9, 10e9, 0.0, 1500),
            Self::Continental => (30.0, 0.0, 1e9, 1e9, 0.0, 1500),
            Self::Mobile => (60.0, 10.0, 20e6, 5e6, 0.5, 1428),
            Self::Satellite => (600.0, 20.0, 20e6, 3e6, 0.1, 1500),
            Self::LteM => (120.0, 20.0, 1e6, 1e6, 0.5, 1358),
            Self::NbIot => (2000.0, 200.0, 46e3, 46e3, 0.5, 1358),
            Self::Loopback => return None,
        };
        Some(Shape {
            jitter_ms,
            loss_percent,
            bits_per_second: Some(down),
            uplink_bits_per_second: Some(up),
            mtu,
            ..Shape::clean(rtt_ms)
        })
    }
}

#[derive(Clone, Default, PartialEq, clap::Args)]
#[group(id = "emulation")]
#[command(next_help_heading = "Link")]
pub(crate) struct Flags {
    /// A kind of link, which the other flags change [default: 50 ms, and no other limit; for
    /// `load` without any such flag, loopback]
    #[arg(long, visible_alias = "preset", value_name = "PRESET", ignore_case = true)]
    link: Option<Preset>,
    /// The round trip, such as 50ms. For `handshakes`, a list here or below makes a sweep
    #[arg(long, value_name = "TIME", value_parser = units::milliseconds, value_delimiter = ',')]
    rtt: Vec<f64>,
    /// The most by which a round trip is longer or shorter
    #[arg(long, value_name = "TIME", value_parser = units::milliseconds)]
    jitter: Option<f64>,
    /// The share of packets lost in each direction, such as 0.5%
    #[arg(long, value_name = "PERCENT", value_parser = units::percent, value_delimiter = ',')]
    loss: Vec<f64>,
    /// The rate of each direction, such as 20Mbit, or `unlimited`
    #[arg(long = "rate", value_name = "RATE", value_parser = units::rate, value_delimiter = ',')]
    link_rate: Vec<f64>,
    /// The rate from the client, where that differs
    #[arg(long, value_name = "RATE", value_parser = units::rate)]
    uplink_rate: Option<f64>,
    /// The largest IP packet [default: 1500]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(576..=9216))]
    #[arg(value_delimiter = ',')]
    mtu: Vec<u32>,
    /// TCP's initial window at both ends [default: 10]
    #[arg(long, value_name = "PACKETS", value_parser = clap::value_parser!(u32).range(1..=128))]
    #[arg(value_delimiter = ',')]
    initcwnd: Vec<u32>,
}

impl Flags {
    pub(crate) fn is_absent(&self) -> bool {
        *self == Self::default()
    }

    /// The one link asked for; `None` for loopback.
    pub(crate) fn shape(&self) -> Result<Option<Shape>> {
        match self.shapes()?.as_slice() {
            [only] => Ok(only.clone()),
            _ => Err(usage(
                "only `handshakes` sweeps over links; give each flag of the link one value",
            )),
        }
    }

    /// Every combination of what the flags list, each once.
    pub(crate) fn shapes(&self) -> Result<Vec<Option<Shape>>> {
        let Some(mut base) = self.link.map_or(Some(Shape::clean(50.0)), Preset::shape) else {
            if *self != (Self { link: self.link, ..Self::default() }) {
                return Err(usage(
                    "--link loopback is not emulated, so no other flag can shape it",
                ));
            }
            return Ok(vec![None]);
        };
        let limit = |rate: f64| Some(rate).filter(|rate| rate.is_finite());
        base.jitter_ms = self.jitter.unwrap_or(base.jitter_ms);
        let shapes = vary(vec![base], &self.rtt, |shape, rtt| shape.rtt_ms = rtt)?;
        let shapes = vary(shapes, &self.loss, |shape, loss| shape.loss_percent = loss)?;
        let shapes = vary(shapes, &self.link_rate, |shape, rate| {
            (shape.bits_per_second, shape.uplink_bits_per_second) = (limit(rate), limit(rate));
        })?;
        let shapes = vary(shapes, self.uplink_rate.as_slice(), |shape, rate| {
            shape.uplink_bits_per_second = limit(rate);
        })?;
        let shapes = vary(shapes, &self.mtu, |shape, mtu| shape.mtu = mtu)?;
        let shapes = vary(shapes, &self.initcwnd, |shape, window| shape.initcwnd = window)?;
        if let Some(Shape { jitter_ms, rtt_ms, .. }) =
            shapes.iter().find(|it| it.jitter_ms > it.rtt_ms)
        {
            return Err(usage(format!(
                "a jitter of {jitter_ms} ms is more than the round trip of {rtt_ms} ms; lower --jitter"
            )));
        }
        Ok(shapes.into_iter().map(Some).collect())
    }
}

/// Each shape with each of the values, if there are any.
fn vary<T: Copy>(
    shapes: Vec<Shape>,
    values: &[T],
    set: impl Fn(&mut Shape, T),
) -> Result<Vec<Shape>> {
    let mut varied = Vec::new();
    for (mut shape, &value) in
        shapes.iter().flat_map(|shape| iter::repeat(shape.clone()).zip(values))
    {
        set(&mut shape, value);
        varied.extend((!varied.contains(&shape)).then_some(shape));
        if varied.len() > MAX_LINKS {
            return Err(usage(format!("those lists make over {MAX_LINKS} links; shorten them")));
        }
    }
    Ok(if values.is_empty() { shapes } else { varied })
}
