//! Draws what `cargo xtask firmware --json` measured, beside the same code on this machine.

mod host;
mod present;
pub(crate) mod published;
mod software;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kemtls_traits::Algorithms;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::present::present;
use crate::{
    results::{self, Results},
    run::{Finished, Lab, Options},
    status::AlgorithmStatus,
    timing::{self, Effort},
};

/// Where the chore keeps its output, within `target/firmware`.
pub(crate) const FILE_NAME: &str = "report.json";
/// Of the chore's output, in which it may be absent.
const VERSION: u64 = 1;
const KEY: &str = "firmware";
pub(crate) const HOST_KEY: &str = "variants";
const OURS: &str = "kemtls-micro";
/// It ends the name of a variant whose AES and SHA-2 use no instruction made for them.
pub(crate) const IN_SOFTWARE: &str = ", in software";
pub(crate) const HOW_TO_GET: &str = "To get our firmware's figures, run `cargo xtask firmware --json > \
    firmware.json` in the source folder of kemtls, and give `--firmware firmware.json`.";

/// For a study that can use the firmware's figures.
#[derive(clap::Args)]
#[group(id = "firmware-figures")]
pub(crate) struct Flag {
    /// The output of `cargo xtask firmware --json` [default: target/firmware/report.json, if any]
    #[arg(long, value_name = "FILE")]
    firmware: Option<PathBuf>,
}

impl Flag {
    pub(crate) fn read(&self) -> Result<Option<Value>> {
        let usual = Path::new("target/firmware").join(FILE_NAME);
        let Some(path) = self.firmware.as_ref().or(Some(&usual).filter(|it| it.exists())) else {
            return Ok(None);
        };
        let json = results::read_json(path).and_then(|json| check(&json).map(|()| json));
        json.map(Some).with_context(|| format!("cannot read {}", path.display()))
    }
}

/// What is drawn of the chore's output.
#[derive(Deserialize)]
struct Firmware {
    model: String,
    device: Device,
    kems: Vec<Kem>,
    /// The clients are among these.
    #[serde(flatten)]
    others: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct Device {
    ram: f64,
    flash: f64,
}

/// Times are in thousands of cycles, and sizes in bytes.
#[derive(Deserialize)]
struct Kem {
    implementation: String,
    variant: String,
    level: u32,
    keygen: f64,
    encaps: f64,
    decaps: f64,
    stack: f64,
    ram: f64,
    flash: f64,
    fits: bool,
}

#[derive(Deserialize)]
struct Client {
    algorithm: String,
    client_key: bool,
    #[serde(default)]
    kept: bool,
    kcycles: f64,
    ram: f64,
    stack: f64,
    heap: f64,
    flash: f64,
    fits: bool,
}

impl Firmware {
    fn clients(&self) -> Result<Vec<Client>> {
        let is_client = |name: &str| name.starts_with("pdk_client") || name.ends_with("_client");
        let clients = self.others.iter().filter(|(name, _)| is_client(name));
        let parse =
            |(name, client)| Client::deserialize(client).with_context(|| format!("in `{name}`"));
        clients.map(parse).collect()
    }
}

pub(crate) fn is_its_output(json: &Value) -> bool {
    json.get("format").is_none() && json.get("kems").is_some() && json.get("device").is_some()
}

pub(crate) fn check(json: &Value) -> Result<()> {
    if let Some(version) = json.get("version") {
        ensure!(
            *version == VERSION,
            "the figures have version {version}, and this kemtls-lab reads {VERSION}; use a newer one"
        );
    }
    let firmware = Firmware::deserialize(json)?;
    ensure!(!firmware.kems.is_empty(), "`kems` is empty");
    firmware.clients().map(drop)
}

/// Makes a run of it, which can be drawn again and compared like any other.
pub(crate) fn run(json: &Value, table: &'static Algorithms, options: &Options) -> Result<Finished> {
    Lab::run(table, options, |lab| measure(lab, Some(json), Effort::Full))
}

/// Stores the firmware's figures, and measures its variants on this machine.
pub(crate) fn measure(lab: &mut Lab, json: Option<&Value>, effort: Effort) -> Result<()> {
    json.map_or(Ok(()), |json| lab.put(KEY, json))?;
    timing::measure(lab, HOST_KEY, &host::subjects(lab.algorithms), effort).map(drop)
}

/// The firmware's figures that a run has stored.
pub(crate) fn stored(results: &Results) -> Result<Option<Value>> {
    results.get(KEY)
}

/// Our code's kcycles on the device, for each of the three operations of a variant at level 512.
pub(crate) fn kcycles(json: &Value, variant: &str) -> Option<[f64; 3]> {
    let kems = Firmware::deserialize(json).ok()?.kems;
    let is_it =
        |kem: &&Kem| kem.implementation == OURS && kem.variant == variant && kem.level == 512;
    kems.iter().find(is_it).map(Kem::kcycles)
}

/// The name of a variant at a level, such as "ML-KEM-512" or "Kyber512, 90s".
pub(crate) fn name(variant: &str, level: impl std::fmt::Display) -> String {
    if variant == "ML-KEM" { format!("ML-KEM-{level}") } else { format!("Kyber{level}, {variant}") }
}

/// ML-KEM has replaced the others.
pub(crate) fn algorithm_status(variant: &str, level: impl std::fmt::Display) -> AlgorithmStatus {
    let (status, revision) = match variant {
        "ML-KEM" => ("standard", "FIPS 203".into()),
        "round 3" => ("withdrawn", variant.into()),
        _ => ("withdrawn", format!("round 3, variant {variant}")),
    };
    AlgorithmStatus::new(&name(variant, level), status, Some(&revision))
}
