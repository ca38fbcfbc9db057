//! Runs the long tests of the AVX-512 kernels, on a CPU that has their features: seeded cases
//! against the libraries, and the million iterations of RFC 7748, section 5.2.

use anyhow::Result;

use crate::tools;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many seeded cases to compare; KEMTLS_FIRST_CASE sets the first seed
    #[arg(long, default_value_t = 10_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let tests = |package: &str| {
        let mut tests = tools::cargo(".", "test");
        tests.args(["--release", "--lib", "--package", package, "--"]);
        tests
    };
    // With this variable set, the comparisons fail on a CPU where they would otherwise be skipped.
    // So they come first.
    let mut comparisons = tests("kemtls-crypto");
    tools::test(comparisons.arg("on_random_cases").env("KEMTLS_CASES", args.cases.to_string()))?;
    tools::test(tests("kemtls-kernels").arg("--ignored"))
}
