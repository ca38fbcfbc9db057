//! `cpu`: the cost of a hybrid group, and its flame graphs.

use crate::kit::{Desk, number};

#[test]
fn a_hybrid_costs_each_side_more_and_the_flame_graphs_show_where() {
    let desk = Desk::new();
    desk.succeeds("cpu --quick --hybrid P256-FrodoKEM-640 --classical P-256 --runs 20 --out run");
    let study = &desk.results("run")["cpu"];
    let parts = study["parts"].as_array().unwrap();
    assert_eq!(parts.len(), 6);
    for part in parts {
        let extra = &part["us"]["extra"];
        assert!(extra["significant"] == true && number(&extra["low"]) > 0.0, "{part}");
        assert_eq!(part["cycles"].is_null(), study["why_no_cycles"].is_string());
    }
    // Most test machines have no cycle counter, so the times stand in for its counts.
    let mut counted = desk.results("run");
    counted["cpu"]["parts"][0]["cycles"] = parts[0]["us"].clone();
    desk.write("counted/results.json", counted);
    assert!(desk.succeeds("report counted").contains("Cycles: P256-FrodoKEM-640 (candidate)"));

    if cfg!(target_os = "linux") {
        let graph = |name| desk.read(&format!("run/charts/flame-{name}.svg"));
        assert!(
            graph("classical").contains("<title>server")
                && graph("hybrid").contains("kemtls_proto")
        );
        // Nearly all of this hybrid's time is new: those are more than the legend's one of each.
        let shaded = |shade| graph("difference").matches(shade).count();
        assert!(shaded("flame new") > 5 && shaded("flame new") > shaded("flame shrunk"));
    }
}

#[test]
fn too_few_runs_for_a_test_are_not_said_to_show_no_difference() {
    let printed = Desk::new().succeeds("cpu --hybrid P256-Kyber512 --runs 7 --profile 0 --out run");
    assert!(printed.replace('\n', " ").contains("too few runs to rule out chance"), "{printed}");
}

/// One comparison in a hundred is significant by chance, but a bias would make all.
#[test]
fn a_group_compared_with_itself_differs_by_nothing_significant() {
    let desk = Desk::new();
    let significant = [1, 2, 3].map(|seed| {
        let same = "--classical X25519 --hybrid X25519";
        desk.succeeds(&format!("cpu {same} --runs 100 --profile 0 --seed {seed} --out {seed}"));
        desk.results(&seed.to_string())["cpu"]["parts"][0]["us"]["extra"]["significant"] == true
    });
    assert!(significant.contains(&false), "{significant:?}");
}
