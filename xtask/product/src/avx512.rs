//! Runs the AVX-512 code in an emulator, for machines that cannot run it themselves.

use anyhow::{Result, ensure};
use xtask::product::Avx512;

use crate::{emulator, tools, vectors};

/// Test programs, as `cargo rustc` names them. Their tests with `every_kernel` in the name are run,
/// which must need no file and no thread.
const TESTS: &[&[&str]] = &[
    &["--package=kemtls-simd", "--test=keccak", "--profile=bench"],
    &["--package=kemtls-codes", "--lib", "--profile=bench"],
    &["--package=kemtls-kernels", "--lib", "--profile=bench"],
    &["--package=kemtls-pop", "--lib", "--profile=test"],
];

pub(crate) fn run(args: Avx512) -> Result<()> {
    // This comes first, as it fails unless the emulated CPU is seen to have the features.
    known_answers(args.answers.into())?;
    TESTS.iter().try_for_each(|selection| tests(selection))
}

fn known_answers(count: usize) -> Result<()> {
    let selection = ["--release", "--package=constant-time", "--bin=exchanges"];
    let program = emulator::built(tools::cargo(".", "rustc").args(selection))?;
    emulator::ensure_inlined(&program)?;

    for (name, answers) in vectors::code_answers()? {
        let answers = &answers[..count];
        let mut arguments = vec!["avx512"];
        arguments
            .extend(answers.iter().flat_map(|answer| [name, &answer.seed, &answer.randomness]));
        let mut made = Vec::new();
        emulator::run(&program, &arguments, "continue", |line| {
            made.extend(line.strip_prefix("exchange ").map(str::to_owned));
        })?;
        let expected = answers.iter().map(|a| format!("{} {} {2} {2}", a.pk, a.ct, a.ss));
        ensure!(expected.eq(made), "the avx512 kernel gives other answers for {name}");
        println!("{name:<8} {count} known answers");
    }
    Ok(())
}

fn tests(selection: &[&str]) -> Result<()> {
    println!("{}", selection.join(" "));
    let program = emulator::built(tools::cargo(".", "rustc").args(selection))?;
    let (mut passed, mut has_skipped) = (0, false);
    emulator::run(&program, &["every_kernel", "--test-threads=1"], "continue", |line| {
        has_skipped |= line.contains("skipped without");
        if line.starts_with("test ") {
            println!("  {line}");
            passed += usize::from(line.ends_with(" ... ok"));
        }
    })?;
    ensure!(!has_skipped, "a test did not find its features on the emulated CPU");
    ensure!(passed > 0, "no test has `every_kernel` in its name");
    Ok(())
}
