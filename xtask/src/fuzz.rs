//! Builds the targets in `fuzz/`, makes their seeds, and runs each for some minutes of CPU time.
//! With `--seeds` it only runs the seeds, in a build that is quick enough for CI.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;

use crate::{install, tools};

/// The name of each target, and the greatest length of its inputs.
const TARGETS: [(&str, usize); 8] = [
    ("client", 4096),
    ("server", 4096),
    ("streams", 8192),
    ("certificates", 4096),
    ("files", 12_000),
    ("primitives", 64),
    ("acme", 2048),
    ("settings", 32_000),
];

/// `/proc` counts CPU time in hundredths of a second, on every Linux.
const TICKS_A_MINUTE: f64 = 6000.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only this target
    #[arg(value_parser = PossibleValuesParser::new(TARGETS.map(|(name, _)| name)))]
    target: Option<String>,
    /// Minutes of CPU time for each target; with 0, it only runs its seeds and its corpus
    #[arg(long, value_name = "N", default_value_t = 10.0)]
    minutes: f64,
    /// Run only this input, such as one that a run has saved
    #[arg(long, value_name = "FILE", requires = "target", conflicts_with = "minutes")]
    input: Option<PathBuf>,
    /// Run only the seeds, without the fuzzer's instrumentation
    #[arg(long, conflicts_with_all = ["minutes", "input"])]
    seeds: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this chore counts CPU time in /proc, and so needs Linux");
    ensure!(args.minutes >= 0.0, "--minutes must be 0 or more");
    install::system_packages(&["g++"])?;
    let programs = match args.seeds {
        true => build_plain()?,
        false => build_instrumented(args.target.as_deref())?,
    };
    for (name, max_len) in TARGETS {
        if args.target.as_deref().is_some_and(|wanted| wanted != name) {
            continue;
        }
        // Some parsers take a path, and the CA syncs its files, so a folder in memory is faster.
        let memory = Some(Path::new("/dev/shm")).filter(|folder| folder.is_dir());
        let scratch = tempfile::tempdir_in(memory.map_or_else(env::temp_dir, Into::into))?;
        let program = || {
            let mut program = Command::new(programs.join(name));
            program.env("TMPDIR", scratch.path());
            program
        };
        match &args.input {
            Some(input) => tools::run(program().arg(input))?,
            None if args.seeds => run_seeds(name, &scratch.path().join("seeds"), program)?,
            None => fuzz(name, max_len, args.minutes, program)?,
        }
    }
    Ok(())
}

/// Builds the targets as tests are built, and returns their folder. It also runs the test that the
/// engine's seeds reach the end of each flow.
fn build_plain() -> Result<PathBuf> {
    let cargo = |subcommand| {
        let mut cargo = tools::cargo("fuzz", subcommand);
        cargo.args(["--config=.cargo/hooks.toml", "--workspace"]);
        cargo
    };
    let program = tools::built(cargo("build").arg("--bins"))?;
    tools::test(cargo("test").arg("--lib"))?;
    Ok(program.parent().unwrap().into())
}

/// Builds the targets with cargo-fuzz, and returns their folder.
fn build_instrumented(target: Option<&str>) -> Result<PathBuf> {
    let cargo = || tools::cargo_in(tools::repository());
    let root = tools::path("cargo-fuzz");
    let cargo_fuzz = root.join("bin/cargo-fuzz");
    if !cargo_fuzz.exists() {
        tools::run(cargo().args(["install", "--locked", "cargo-fuzz", "--root"]).arg(root))?;
    }
    // cargo-fuzz has no --locked to pass on.
    tools::output(&mut tools::cargo("fuzz", "fetch"))?;
    let version = tools::output(cargo().args(["--version", "--verbose"]))?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    let host = host.context("cargo does not name its host")?;

    let folder = tools::repository().join("fuzz");
    let mut build = Command::new(cargo_fuzz);
    build.current_dir(tools::repository());
    // cargo-fuzz may link dead code, which calls the parameter sets that .cargo/cc.sh leaves out.
    build.env("CC_x86_64_unknown_linux_gnu", env::var_os("CC").unwrap_or("cc".into()));
    build.args(["fuzz", "build", "--sanitizer=none", "--codegen-units=16"]);
    build.args(["--target", host]).arg("--target-dir").arg(folder.join("target")).args(target);
    tools::output(build.env("RUSTC_WRAPPER", folder.join("instrument.sh")))?;
    Ok(folder.join("target").join(host).join("release"))
}

/// Has a target write its seeds into `folder`, and returns their files.
fn write_seeds(name: &str, folder: &Path, mut program: Command) -> Result<Vec<PathBuf>> {
    let made = program.env("KEMTLS_FUZZ_SEEDS", folder).output()?;
    ensure!(made.status.success(), "{name}'s seeds: {}", String::from_utf8_lossy(&made.stderr));
    let seeds = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!seeds.is_empty(), "{name} has no seeds");
    Ok(seeds)
}

fn run_seeds(name: &str, folder: &Path, program: impl Fn() -> Command) -> Result<()> {
    let seeds = write_seeds(name, folder, program())?;
    // Given files, libFuzzer runs each one once, and names it before and after.
    let output = program().args(&seeds).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    let passed = log.lines().filter(|line| line.starts_with("Executed ")).count();
    ensure!(output.status.success() && passed == seeds.len(), "a seed fails {name}:\n{log}");
    println!("{name}: {passed} passed, 0 failed");
    Ok(())
}

fn fuzz(name: &str, max_len: usize, minutes: f64, program: impl Fn() -> Command) -> Result<()> {
    let [seeds, corpus, artifacts] = ["seeds", "corpus", "artifacts"]
        .map(|kind| tools::repository().join("fuzz").join(kind).join(name));
    [&seeds, &corpus, &artifacts].into_iter().try_for_each(fs::create_dir_all)?;
    write_seeds(name, &seeds, program())?;

    let log = artifacts.join("log");
    eprintln!("fuzzing {name}; its log is {}", log.display());
    let mut fuzzer = program();
    fuzzer.args([corpus, seeds]).arg(format!("-artifact_prefix={}/", artifacts.display()));
    fuzzer.args([&format!("-max_len={max_len}"), "-len_control=0", "-close_fd_mask=3"]);
    // Quick inputs get more turns. The time limits are of the wall clock, and allow for load.
    fuzzer.args(["-entropic_scale_per_exec_time=1", "-timeout=120", "-report_slow_units=120"]);
    fuzzer.arg("-print_final_stats=1").args((minutes == 0.0).then_some("-runs=0"));
    let mut child = fuzzer.stderr(File::create(&log)?).spawn()?;
    let used = stop_after(&mut child, minutes)?;

    let is_clean = child.wait()?.success();
    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let last = |before: &str| log.rsplit_once(before)?.1.split_whitespace().next();
    if !is_clean {
        let Some(input) = last("Test unit written to ") else { bail!("{name} failed:\n{log}") };
        bail!("{name} failed; to see why, run\n  cargo xtask fuzz {name} --input {input}");
    }
    let runs = last("stat::number_of_executed_units:").context("the log has no count of runs")?;
    let edges = last(" cov: ").context("the log has no count of edges")?;
    println!("{name}: {used:.1} CPU minutes, {runs} executions, {edges} edges");
    Ok(())
}

/// Stops the fuzzer after `minutes` of CPU time, and returns how many it used. libFuzzer's own
/// limit is of the wall clock, which says little on a busy machine.
fn stop_after(fuzzer: &mut Child, minutes: f64) -> Result<f64> {
    let mut used = 0.0;
    while fuzzer.try_wait()?.is_none() {
        let stat = fs::read_to_string(format!("/proc/{}/stat", fuzzer.id()))?;
        let fields = stat.rsplit_once(") ").context("/proc has no stat")?.1.split(' ');
        let ticks = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        used = ticks / TICKS_A_MINUTE;
        if minutes > 0.0 && used >= minutes {
            // On this signal libFuzzer ends its input, prints its counts and exits with 0.
            tools::output(Command::new("sh").arg("-c").arg(format!("kill -USR1 {}", fuzzer.id())))?;
            break;
        }
        thread::sleep(Duration::from_millis(500));
    }
    Ok(used)
}
