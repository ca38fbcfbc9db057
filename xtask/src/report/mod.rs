//! `cargo xtask report`: runs the lab, and tests its reports in Chromium.

mod browser;
mod page;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::browser::Browser;
use crate::{install, tools};

/// Selects the KEM that the lab's example `own_kem` adds.
const OWN: &str = "--groups Thesis-KEM --auth Thesis-KEM";
/// A name that would become a formula or markup, if a report did not keep it as text.
const HOSTILE: &str =
    r#"=1+1 </title></svg></script><b>x</b><img src=x.png> " onmouseover="alert(1)' &amp;"#;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test the reports in these folders, in place of new ones
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Draw the reports from the lab's stored samples, which is quicker than measuring
    #[arg(long, conflicts_with = "folders")]
    stored: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    install::system_packages(&["chromium", "fonts-liberation"])?;
    let given = args.folders.iter().map(|folder| {
        folder.canonicalize().with_context(|| format!("cannot find {}", folder.display()))
    });
    let given = given.collect::<Result<Vec<_>>>()?;
    let scratch = tools::repository().join("target/report");
    let screenshots = scratch.join("screenshots");
    // The folders given may be earlier runs in there.
    let stale = if given.is_empty() { &scratch } else { &screenshots };
    if stale.exists() {
        fs::remove_dir_all(stale)?;
    }
    fs::create_dir_all(&screenshots)?;

    let folders = match (args.stored, given.is_empty()) {
        (true, _) => draw_stored(&scratch)?,
        (false, true) => measure(&scratch)?,
        (false, false) => given,
    };
    let mut browser = Browser::start(&screenshots)?;
    for folder in &folders {
        page::check(&mut browser, folder, &screenshots)
            .with_context(|| format!("in {}", folder.join("report.html").display()))?;
    }
    page::check_the_check(&mut browser, &folders[0])?;
    if args.folders.is_empty() {
        page::check_stays_text(&mut browser, &scratch.join("hostile"), HOSTILE)?;
    }
    println!("screenshots are in {}", screenshots.display());
    Ok(())
}

/// Runs a lab in `scratch`, and returns the folder `name`, into which it wrote.
fn run_lab(lab: &Path, scratch: &Path, name: &str, arguments: &str) -> Result<PathBuf> {
    let mut command = Command::new(lab);
    tools::output(command.current_dir(scratch).args(arguments.split(' ')).args(["--out", name]))?;
    Ok(scratch.join(name))
}

/// Draws each stored run, and one of them again with a hostile name.
fn draw_stored(scratch: &Path) -> Result<Vec<PathBuf>> {
    let lab = tools::program("bin", "kemtls-lab")?;
    let draw = |name: &str, results: &str| {
        fs::write(scratch.join("stored.json"), results)?;
        run_lab(&lab, scratch, name, "report stored.json")
    };
    let samples = tools::repository().join("crates/kemtls-lab/tests/lab/v1");
    let hostile = with_hostile_names(&[samples.join("kem-comparison")], "LightSaber")?;
    let mut folders = vec![draw("hostile", &hostile.to_string())?];
    for entry in fs::read_dir(samples)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            let results = fs::read_to_string(entry.path().join("results.json"))?;
            folders.push(draw(&entry.file_name().to_string_lossy(), &results)?);
        }
    }
    Ok(folders)
}

/// Runs each experiment with the lab's example, so that a KEM from outside the project goes
/// through all of them.
fn measure(scratch: &Path) -> Result<Vec<PathBuf>> {
    let lab = tools::program("example", "own_kem")?;
    let run = |name: &str, arguments: &str| run_lab(&lab, scratch, name, arguments);
    let mut folders = vec![
        run("algorithms", "algorithms --all --quick")?,
        run("cpu", "cpu --quick --hybrid Thesis-KEM")?,
        run("handshakes", &format!("handshakes {OWN} --rtt 4ms --runs 6"))?,
        run("load", &format!("load {OWN} --duration 1s"))?,
        run("choose", "choose --level 1 --allow-pure --rtt 4ms --runs 6")?,
    ];
    for folder in &folders {
        let results = fs::read_to_string(folder.join("results.json"))?;
        ensure!(results.contains("\"Thesis-KEM\""), "{} lacks the example's KEM", folder.display());
    }
    let firmware = tools::repository().join("crates/kemtls-lab/tests/lab/firmware.json");
    fs::copy(firmware, scratch.join("firmware.json"))?;
    folders.push(run("sweep", "handshakes --client-auth off --rtt 10ms --loss 0,2%")?);
    folders.push(run("rates", "load --cache off --rate 50,100 --quick")?);
    folders
        .push(run("kyber-variants", "reproduce kyber-variants --quick --firmware firmware.json")?);
    folders.push(run("firmware", "report firmware.json")?);
    folders.push(run("possession", "possession --quick --alg ML-KEM-512,FrodoKEM-640")?);
    folders.push(run("hybrid-cpu", "reproduce hybrid-cpu --quick")?);

    let all: Value = fs::read_to_string(scratch.join("algorithms/results.json"))?.parse()?;
    // The run of all algorithms has measured everything that this study would.
    let mut study = with_rows(&all, |row| row["kind"] != "signature" && row["family"] != "hybrid")?;
    study["study"] = "kem-comparison".into();
    // The last two reports draw only the first level, to save time.
    let few = with_rows(&all, |row| row["level"].as_u64() <= Some(1))?;
    let mut hostile = with_hostile_names(&folders, "Thesis-KEM")?;
    hostile["algorithms"] = renamed(&few["algorithms"].to_string(), "Thesis-KEM").parse()?;
    for (name, results) in [("study", study), ("few", few), ("hostile", hostile)] {
        fs::write(scratch.join(format!("{name}.json")), results.to_string())?;
    }
    folders.push(run("kem-comparison", "report study.json")?);
    folders.push(run("hostile", "report hostile.json")?);
    folders.push(run("comparison", "report few.json hostile.json")?);
    Ok(folders)
}

fn with_rows(results: &Value, keep: impl Fn(&Value) -> bool) -> Result<Value> {
    let mut results = results.clone();
    results["algorithms"].as_array_mut().context("the results have no algorithms")?.retain(keep);
    Ok(results)
}

fn renamed(json: &str, kem: &str) -> String {
    json.replace(kem, json!(HOSTILE).to_string().trim_matches('"'))
}

/// The results of all these runs as one, with [`HOSTILE`] as the label and as the name of `kem`.
fn with_hostile_names(folders: &[PathBuf], kem: &str) -> Result<Value> {
    let mut merged = serde_json::Map::new();
    for folder in folders {
        let text = renamed(&fs::read_to_string(folder.join("results.json"))?, kem);
        merged.append(&mut serde_json::from_str(&text)?);
    }
    merged.insert("label".into(), HOSTILE.into());
    merged.insert("warnings".into(), json!([HOSTILE]));
    Ok(merged.into())
}
