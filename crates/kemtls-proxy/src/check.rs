//! `--check`: all that a start would read and judge, with nothing bound or written.

use std::{collections::HashSet, sync::Arc, time::SystemTime};

use kemtls::pki::LoadOptions;

use crate::{Agent, Error, load::Loader, plan::Plan, service::Service};

/// Reads every file that `plan` names. It fails with every problem that shuts clients out, and
/// otherwise gives the warnings.
pub fn check(
    plan: &Plan,
    load: LoadOptions<'_>,
    agent: Arc<dyn Agent>,
) -> Result<Vec<String>, Error> {
    plan.check_addresses()?;
    let mut loader = Loader::new(load, agent, true)?;
    let services = Service::load_all(plan, &mut loader)?;
    let (mut fatal, mut warnings) = (Vec::new(), loader.take_warnings());
    for status in services.iter().map(Service::status) {
        for (problem, is_fatal) in status.at(SystemTime::now()).problems {
            (if is_fatal { &mut fatal } else { &mut warnings }).push(problem);
        }
    }
    let mut seen = HashSet::new();
    for lines in [&mut fatal, &mut warnings] {
        lines.retain(|line| seen.insert(line.clone()));
    }
    if fatal.is_empty() { Ok(warnings) } else { Err(Error::Failed(fatal.join("\n  "))) }
}
