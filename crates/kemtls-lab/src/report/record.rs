//! The section that says how and where a run was made.

use std::collections::BTreeMap;

use crate::{
    results::Results,
    view::{Block, Section, with_unit},
};

pub(super) fn section(results: &Results) -> Section {
    let machine = &results.machine;
    let pairs = |map: &BTreeMap<String, String>| {
        map.iter().map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join("; ")
    };
    let noise = results.noise.map(|noise| {
        let (other, stolen) = (noise.other_load_percent, noise.stolen_percent);
        format!("{other:.1}% of CPU time used by other programs, {stolen:.1}% by other guests")
    });
    let mut facts = vec![
        ("Label", results.label.clone().unwrap_or_default()),
        ("Command", format!("kemtls-lab {}", results.command.join(" "))),
        ("Started", results.started.clone()),
        ("Took", with_unit(results.seconds, "s")),
        ("Seed", results.seed.to_string()),
        ("CPU", format!("{} × {}", machine.cores, machine.cpu)),
        ("CPU features", machine.cpu_features.join(" ")),
        ("Frequency governor", machine.governor.clone().unwrap_or_default()),
        ("Arithmetic kernels", pairs(&machine.kernels)),
        ("System", machine.system.clone()),
        ("Versions", pairs(&machine.versions)),
        ("Build", if machine.optimised { "optimised" } else { "not optimised" }.into()),
        ("Noise", noise.unwrap_or_default()),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    Section::new("record", "Machine and run").block(Block::Facts(facts))
}
