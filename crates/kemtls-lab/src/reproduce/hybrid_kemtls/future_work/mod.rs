//! The three experiments that the study proposes: the server under load, mutual authentication, and
//! the links and clients of small devices.

mod view;

use std::time::Duration;

use anyhow::{Context, Result};
use kemtls_traits::{Algorithms, KeyAlgorithm};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use view::present;

use super::{Args, BOTH, level_of};
use crate::{
    algorithms::{self, Effort, Subject},
    firmware::{self, published::ON_THE_DEVICE},
    handshakes::{self, Row, path::Record},
    interrupt,
    link::{Preset, Shape},
    load,
    run::{Finished, Lab},
    server::Registry,
    setup::{self, Setup},
};

pub(crate) const NAME: &str = "hybrid-kemtls-future-work";
/// The rows of the third experiment. The first has `load`, and the second `handshakes`.
pub(crate) const IOT_KEY: &str = "iot";
const IOT_LINKS_KEY: &str = "iot_links";
const DEVICE_KEY: &str = "device";
/// That of the KL25Z, a Cortex-M0+.
const DEVICE_MHZ: f64 = 48.0;
/// A device takes minutes over the largest keys.
const DEVICE_TIMEOUT: Duration = Duration::from_secs(600);
/// Each preset, with its own loss or with this one, in per cent.
const IOT_LINKS: [(&str, Preset, Option<f64>); 3] = [
    ("LTE-M", Preset::LteM, None),
    ("Lossy LTE-M", Preset::LteM, Some(5.0)),
    ("NB-IoT", Preset::NbIot, None),
];

#[derive(clap::Args)]
#[group(id = "future-work-flags")]
#[command(next_help_heading = "Future work")]
pub(super) struct Flags {
    /// Run the three experiments that the study proposes, in place of its own. The link's flags
    /// then shape the second, and --client-slowdown replaces the third's modelled device
    #[arg(long, conflicts_with = "target")]
    future_work: bool,
    /// The algorithm of the client's key: a KEM for KEMTLS, a signature for TLS 1.3, or one of each
    /// [default: the server's]
    #[arg(long, value_name = "ALG", value_delimiter = ',', requires = "future_work")]
    client_alg: Vec<String>,
    /// Only the set-ups of these levels
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = ["1", "3", "5"], requires = "future_work")]
    level: Vec<String>,
    #[command(flatten)]
    firmware: firmware::Flag,
}

impl Flags {
    pub(super) fn is_asked_for(&self) -> bool {
        self.future_work
    }
}

/// `device` in the results: how much slower than this machine the client of the third experiment is.
#[derive(Serialize, Deserialize)]
struct Device {
    slowdown: u32,
    /// Null if the user gave the slowdown.
    model: Option<Model>,
}

/// The three operations of ML-KEM-512, there and here.
#[derive(Serialize, Deserialize)]
struct Model {
    device_kcycles: f64,
    /// Whether those are our firmware's, or else mlkem-native's in the same model.
    from_our_firmware: bool,
    host_us: f64,
}

pub(super) fn run(
    args: &Args,
    mut studied: Vec<Setup>,
    table: &'static Algorithms,
) -> Result<Finished> {
    let Flags { client_alg, level: levels, firmware, .. } = &args.future_work;
    let is_asked = |level: u8| levels.is_empty() || levels.contains(&level.to_string());
    studied.retain(|setup| level_of(&setup.name).is_none_or(is_asked));
    let (mutual, figures) =
        (mutual(&studied, &setup::client_keys(client_alg, table)?), firmware.read()?);
    let runs = args.runs.unwrap_or(if args.quick { handshakes::QUICK_RUNS } else { 100 });
    Lab::run(table, &args.output, |lab| {
        let registry = Registry::new(table, &args.path.congestion);
        let mut path = args.path.over(args.path.shape()?, &registry, lab.seed())?;
        path.client_slowdown = None;
        lab.put(crate::reproduce::KEY, NAME)?;
        let device = device(lab, args.path.client_slowdown, figures.as_ref())?;
        lab.put(DEVICE_KEY, &device)?;

        // One experiment's failure costs neither of the others.
        let loaded = load::Plan::new(args.quick).carry_out(lab, &studied);
        let store = |lab: &mut Lab, rows: &[Row], links: &[Record]| {
            lab.put(handshakes::KEY, rows).and_then(|()| handshakes::store_links(lab, links))
        };
        let authenticated = handshakes::prepare(&path, &mutual, table).and_then(|clients| {
            handshakes::measure(lab, &clients, |begun| begun < runs, runs, store)
        });

        let mut clients = Vec::new();
        for ((_, shape), number) in iot_links().zip(1..).take_while(|_| !interrupt::requested()) {
            let mut path =
                args.path.over(Some(shape), &registry, lab.seed().wrapping_add(number))?;
            (path.client_slowdown, path.timeout) =
                (Some(device.slowdown), path.timeout.max(DEVICE_TIMEOUT));
            clients.extend(handshakes::prepare(&path, &studied, table)?);
        }
        let store = |lab: &mut Lab, rows: &[Row], links: &[Record]| {
            lab.put(IOT_KEY, rows).and_then(|()| lab.put(IOT_LINKS_KEY, links))
        };
        loaded.and(authenticated).and(handshakes::measure(
            lab,
            &clients,
            |begun| begun < runs,
            runs,
            store,
        ))
    })
}

/// Each set-up with a client certificate, and again with the extensions that spare its chains.
fn mutual(studied: &[Setup], client_keys: &[KeyAlgorithm]) -> Vec<Setup> {
    let mut all = Vec::new();
    for setup in studied {
        let keys = if setup.is_classical() { &[] } else { client_keys };
        let whole = Setup { mutual: true, ..setup.clone() }.with_client(keys);
        let spared = (!setup.is_classical()).then(|| whole.clone().saving(BOTH));
        all.extend([whole].into_iter().chain(spared));
    }
    all
}

fn iot_links() -> impl Iterator<Item = (&'static str, Shape)> {
    IOT_LINKS.into_iter().filter_map(|(name, preset, loss)| {
        let shape = preset.shape()?;
        Some((name, Shape { loss_percent: loss.unwrap_or(shape.loss_percent), ..shape }))
    })
}

/// The device is taken to be as much slower at everything as it is at ML-KEM-512, which has tuned
/// code on both machines.
fn device(lab: &mut Lab, given: Option<u32>, figures: Option<&Value>) -> Result<Device> {
    if let Some(slowdown) = given {
        return Ok(Device { slowdown, model: None });
    }
    let ours = figures.and_then(|figures| firmware::kcycles(figures, "ML-KEM"));
    let theirs = ON_THE_DEVICE.iter().find(|it| it.variant == "ML-KEM" && it.level == 512);
    let kcycles = ours.or(theirs.map(|it| it.kcycles)).context("the device has no figures")?;
    let kem = Subject::Kem(lab.algorithms.kem("ML-KEM-512")?);
    let rows = algorithms::measure(lab, &[kem], Effort::Full)?;
    let here = rows.iter().find(|row| row.is_of(&kem)).and_then(algorithms::Row::total_us);
    let host_us = here.context("ML-KEM-512 was not measured")?.median;
    let model =
        Model { device_kcycles: kcycles.iter().sum(), from_our_firmware: ours.is_some(), host_us };
    let slowdown =
        (model.device_kcycles * 1e3 / DEVICE_MHZ / host_us).round().clamp(1.0, 100_000.0);
    Ok(Device { slowdown: slowdown as u32, model: Some(model) })
}
