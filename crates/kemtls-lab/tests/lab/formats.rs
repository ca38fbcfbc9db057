//! What an earlier release stored, in `v1`, and what a later one might.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::kit::{Desk, named};

const SETUPS: &str = include_str!("v1/setups.toml");

/// A table's figures, whatever its columns are called by now.
fn numbers(table: &str) -> Vec<f64> {
    let cells = table.split([',', '\n']).filter_map(|cell| cell.trim().parse().ok());
    cells.collect()
}

#[test]
fn each_stored_run_gives_every_figure_that_it_gave_when_it_was_made() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/v1");
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut compared = 0;
    for run in entries(&samples).filter(|path| path.is_dir()) {
        let desk = Desk::new();
        desk.write("run/results.json", fs::read_to_string(run.join("results.json")).unwrap());
        desk.succeeds("report run");
        for table in entries(&run).filter(|path| !path.ends_with("results.json")) {
            let name = table.file_name().unwrap().display();
            let mut drawn = numbers(&desk.read(&format!("run/{name}")));
            for stored in numbers(&fs::read_to_string(&table).unwrap()) {
                let place = drawn.iter().position(|it| (it - stored).abs() <= stored.abs() * 1e-9);
                drawn.swap_remove(place.unwrap_or_else(|| panic!("{table:?} has lost {stored}")));
                compared += 1;
            }
        }
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_stored_set_ups_run() {
    let desk = Desk::new();
    desk.write("setups.toml", SETUPS);
    desk.succeeds("handshakes --setups setups.toml --runs 1 --rtt 1ms --out run");
    let results = desk.results("run");
    let row = named(&results["handshakes"], "devices");
    assert_eq!(
        json!(["protocol", "mutual", "group", "server_auth", "issuer", "root"].map(|it| &row[it])),
        json!(["kemtls-pdk", true, "X25519MLKEM768", "ML-KEM-512", "ML-DSA-44", "Ed25519"])
    );
}

#[test]
fn newer_files_are_refused_and_left_alone() {
    let newer = |text: &str| {
        let mut json: Value = text.parse().unwrap();
        json["version"] = 1000.into();
        json.to_string()
    };
    for (name, text, line) in [
        ("results.json", newer(include_str!("version-1.json")), "report . --force"),
        (
            "results.json",
            newer(include_str!("version-1.json")),
            "algorithms --quick --alg X25519 --out . --force",
        ),
        ("firmware.json", newer(include_str!("firmware.json")), "report firmware.json --out run"),
        #[cfg(target_os = "linux")]
        ("a.toml", SETUPS.replacen("= 1", "= 1000", 1), "handshakes --setups a.toml --out run"),
    ] {
        let desk = Desk::new();
        desk.write(name, &text);
        let output = desk.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains("use a newer one"), "{message}");
        assert_eq!((desk.read(name), desk.path("").read_dir().unwrap().count()), (text, 1));
    }
}
