//! `reproduce kem-comparison`: the verdict on each finding of the study.

use serde_json::{Value, json};

use super::{Bench, figure};
use crate::kit::named;

/// Each finding's verdicts, from level 1 up.
fn verdicts(bench: &Bench, finding: &str) -> Vec<String> {
    let rows = bench.0.table("out/comparison-findings.csv").into_iter();
    rows.filter(|row| row["Finding"].contains(finding)).map(|row| row["Verdict"].clone()).collect()
}

/// Draws the run again with these times, in µs, for all three operations of each KEM.
fn redraw(bench: &Bench, results: &Value, us: impl Fn(&str) -> [f64; 3]) {
    let mut results = results.clone();
    for row in results["algorithms"].as_array_mut().unwrap() {
        let interval = us(row["name"].as_str().unwrap());
        for operation in ["keygen_us", "encaps_us", "decaps_us"] {
            for (statistic, value) in ["low", "median", "high"].into_iter().zip(interval) {
                row[operation][statistic] = json!(value);
            }
        }
    }
    bench.0.write("out/results.json", results);
    bench.0.succeeds("report out --force");
}

#[test]
fn each_finding_is_judged_from_the_figures_or_is_not_measured() {
    let bench = Bench::new();
    let printed = bench.succeed("reproduce kem-comparison --quick");
    bench.0.marks_every_algorithm("out", &printed);
    assert!(printed.contains("cargo xtask external-kems"));
    let mut results = bench.results();
    assert_eq!(bench.rows("algorithms").len(), 6 * 3 + 2);
    let mceliece = named(&results["algorithms"], "McEliece348864");
    let sizes = ["/public_key_bytes", "/private_key_stored_bytes", "/ciphertext_bytes"];
    assert_eq!(sizes.map(|size| figure(mceliece, size)), [261_120.0, 6492.0, 96.0]);
    for view in [
        "encapsulator",
        "decapsulator-stored-key",
        "storage-stored-key",
        "network-public-key",
        "network-ciphertext",
    ] {
        for level in [1, 3, 5] {
            let chart = bench.read(&format!("charts/{view}-level-{level}-log.svg"));
            assert!(chart.contains("Saber †<") && chart.contains(">RSA-3072<"), "{view}");
        }
    }
    assert_eq!(verdicts(&bench, "SIKE"), ["not measured"; 6]);
    assert_eq!(verdicts(&bench, "388 times"), ["holds"]);
    let findings = bench.0.table("out/comparison-findings.csv");
    let mut of_mceliece = findings.iter().filter(|row| row["Finding"].starts_with("McEliece"));
    assert!(of_mceliece.all(|row| row["Status"] == "candidate"), "its rivals are withdrawn");
    assert_eq!(verdicts(&bench, "ciphertexts")[1], "holds, without ThreeBears, SIKE");

    // With SIKEp434's published sizes, and Saber far the fastest.
    let mut sike = named(&results["algorithms"], "LightSaber").clone();
    for (field, value) in [
        ("name", json!("SIKEp434")),
        ("public_key_bytes", json!(330)),
        ("ciphertext_bytes", json!(346)),
        ("private_key_expanded_bytes", json!(374)),
    ] {
        sike[field] = value;
    }
    results["algorithms"].as_array_mut().unwrap().push(sike);
    redraw(&bench, &results, |name| match name {
        "SIKEp434" => [1e5; 3],
        _ if name.ends_with("Saber") => [1.0; 3],
        _ => [1e3; 3],
    });
    assert_eq!(verdicts(&bench, "most balanced")[1], "holds, without ThreeBears, SIKE");
    assert_eq!(verdicts(&bench, "close to Saber"), ["does not hold"; 3]);
    assert!(verdicts(&bench, "smallest keys")[0].starts_with("holds, without NewHope"));
    assert_eq!(verdicts(&bench, "SIKE is slow"), ["holds", "not measured", "not measured"]);
    assert_eq!(verdicts(&bench, "generation is slow"), ["does not hold"; 3]);

    // Times so far apart that they alone give the ranking, which NTRU then upsets at level 5.
    for (ntru_at_5, verdict) in [(1e9, "holds"), (1e-3, "does not hold")] {
        redraw(&bench, &results, |name| {
            let order = ["Kyber", "Saber", "BIKE", "NTRU", "Frodo", "McEliece"];
            let place = order.iter().position(|family| name.contains(family)).unwrap_or(9);
            [if name.ends_with("4096-821") { ntru_at_5 } else { 1e3_f64.powi(place as i32) }; 3]
        });
        assert_eq!(verdicts(&bench, "across levels"), [verdict]);
    }

    // Now Kyber is the fastest, but at level 5 within the others' intervals.
    redraw(&bench, &results, |name| match name {
        "Kyber1024" => [1.0, 10.0, 1e4],
        _ if name.starts_with("Kyber") => [10.0; 3],
        _ if name.starts_with("McEliece") => [1e5; 3],
        _ => [1e3; 3],
    });
    assert_eq!(
        verdicts(&bench, "most balanced"),
        ["does not hold", "does not hold", "too close to call"]
    );
    assert_eq!(verdicts(&bench, "close to Saber"), ["holds"; 3]);
    assert_eq!(verdicts(&bench, "SIKE is slow")[0], "does not hold");
    assert_eq!(verdicts(&bench, "generation is slow"), ["holds"; 3]);
}
