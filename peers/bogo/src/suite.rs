//! Starts the runner, and accounts for every case.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{self, Path},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    groups::{Group, Groups},
    shim::{NAME_UNKNOWN_FLAGS, PANICKED},
};

/// Each case's name, with the runner's complaint unless it passed.
type Results = BTreeMap<String, Option<String>>;

pub(crate) fn run(runner: &Path, patterns: &[String]) -> Result<ExitCode> {
    let Groups { left_out, with_settings } = Groups::load()?;
    // What is left out runs too: no case may make us panic, and each difference is checked.
    let mut results = start(runner, patterns, &[])?;
    for Group { cases, flags, .. } in &with_settings {
        let named = results.keys().filter(|name| cases.iter().any(|case| case.matches(name)));
        let named: Vec<String> = named.cloned().collect();
        if !named.is_empty() {
            results.extend(start(runner, &named, flags)?);
        }
    }

    let (mut passed, mut failed, mut counts) = (0, 0, vec![0; left_out.len()]);
    for (name, complaint) in &results {
        let complaint = complaint.as_deref();
        let group = left_out.iter().position(|group| group.covers(name, complaint));
        match (group, complaint) {
            (Some(index), _) if !complaint.is_some_and(|text| text.contains(PANICKED)) => {
                counts[index] += 1;
            }
            (_, None) => passed += 1,
            (_, Some(complaint)) => {
                failed += 1;
                println!("FAILED {name}\n{}\n", complaint.trim_end());
            }
        }
    }

    let section = |title: &str, belongs: fn(&Group) -> bool| {
        println!("{title}");
        let groups = || left_out.iter().zip(&counts).filter(|(group, _)| belongs(group));
        for (group, count) in groups().filter(|(_, count)| **count > 0) {
            println!("{count:>6}  {}", group.reason);
        }
        groups().map(|(_, count)| count).sum::<usize>()
    };
    let by_flag = section("Flags not implemented:", |group| !group.flags.is_empty());
    let by_name = section("Left out by name:", |g| g.flags.is_empty() && g.instead.is_empty());
    let differing = section("Left out, and checked to differ as stated:", |group| {
        group.flags.is_empty() && !group.instead.is_empty()
    });
    println!(
        "\n{} cases: {passed} passed, {failed} failed, {} left out by configuration, \
         {by_flag} with flags not implemented",
        results.len(),
        by_name + differing
    );
    ensure!(passed > 0 || !patterns.is_empty(), "no case passed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn start(runner: &Path, patterns: &[String], shim_flags: &[String]) -> Result<Results> {
    let folder = tempfile::tempdir()?;
    let (errors, report) = (folder.path().join("errors.json"), folder.path().join("report.json"));
    fs::write(&errors, include_str!("../errors.json"))?;
    let shim_flags = [&[NAME_UNKNOWN_FLAGS.to_owned()], shim_flags].concat();

    let mut command = Command::new(path::absolute(runner)?);
    // It exits on a failed case without removing its keys and certificates.
    command.env("TMPDIR", folder.path()).current_dir(folder.path());
    command.arg("-shim-path").arg(env::current_exe()?).arg("-shim-config").arg(errors);
    command.args(["-pipe", "-shim-extra-flags", &shim_flags.join(";")]);
    command.args(["-test", &patterns.join(";")]).arg("-json-output").arg(&report);
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot run {}", runner.display()))?;

    let no_results = || format!("{} gave no results ({status})", runner.display());
    let report: Value = fs::read_to_string(report).with_context(no_results)?.parse()?;
    let cases = report["tests"].as_object().with_context(no_results)?;
    let complaint = |case: &Value| {
        (case["actual"] != "PASS").then(|| case["error"].as_str().unwrap_or_default().into())
    };
    Ok(cases.iter().map(|(name, case)| (name.clone(), complaint(case))).collect())
}
