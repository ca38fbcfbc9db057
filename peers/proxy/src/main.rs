//! `serve` and `tunnel` with real programs, and at scale. `cargo xtask proxy` runs it.

mod trials;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kemtls_proxy_trials::Stage;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let kemtls = arguments.next().context("usage: kemtls-proxy-trials KEMTLS [WORD]")?;
    let word = arguments.next().unwrap_or_default();
    let (mut count, mut failures) = (0, 0);
    for (name, trial) in trials::ALL.iter().filter(|(name, _)| name.contains(&word)) {
        let start = Instant::now();
        let outcome = Stage::new(kemtls.clone().into()).and_then(|stage| trial(&stage));
        let seconds = start.elapsed().as_secs_f64();
        count += 1;
        match outcome {
            Ok(found) => println!("ok      {name:<10}{seconds:>5.1} s  {found}"),
            Err(error) => {
                println!("FAILED  {name:<10}{seconds:>5.1} s  {error:?}");
                failures += 1;
            }
        }
    }
    ensure!(count > 0, "no trial has {word:?} in its name");
    ensure!(failures == 0, "{failures} of {count} trials failed");
    Ok(())
}
