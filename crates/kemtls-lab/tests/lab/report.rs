//! `report`: stored results drawn again, alone and compared.

use serde_json::{Value, json};

use crate::kit::{Desk, named, number};

/// A run as version 1 wrote it, which must open for good.
fn stored() -> Value {
    include_str!("version-1.json").parse().unwrap()
}

#[test]
fn drawing_again_gives_the_same_report_and_leaves_the_results() {
    let desk = Desk::new();
    let printed = desk.succeeds("algorithms --quick --alg ML-KEM-512 --out run");
    let results = desk.read("run/results.json");
    assert_eq!(desk.succeeds("report run --out again"), printed);
    for file in ["algorithms.csv", "charts/encapsulator-level-1-log.svg"] {
        assert_eq!(desk.read(&format!("again/{file}")), desk.read(&format!("run/{file}")));
    }
    desk.succeeds("report run");
    assert_eq!(desk.read("run/results.json"), results);
}

#[test]
fn a_comparison_calls_a_figure_different_only_if_the_intervals_are_apart() {
    let desk = Desk::new();
    let mut slower = stored();
    for statistic in ["median", "low", "high"] {
        let figure = &mut slower["algorithms"][0]["encaps_us"][statistic];
        *figure = json!(2.0 * number(figure));
    }
    desk.write("before/results.json", stored());
    desk.write("after/results.json", slower);
    desk.succeeds("report before after --out both");
    let csv = desk.read("both/compare-algorithms.csv");
    let (different, same): (Vec<_>, Vec<_>) =
        csv.lines().skip(1).partition(|line| !line.contains(r#""no clear difference""#));
    assert_eq!((different.len(), same.len()), (1, 5), "{csv}");
    assert!(different[0].contains("Encaps") && different[0].contains(r#",100,"higher""#), "{csv}");
}

#[test]
#[cfg(target_os = "linux")]
fn rows_of_two_runs_match_by_what_they_are_and_not_by_their_names() {
    let desk = Desk::new();
    let before: Value = include_str!("v1/handshakes/results.json").parse().unwrap();
    let mut after = before.clone();
    after["handshakes"][0]["name"] = "renamed".into();
    after["handshakes"][1]["group"] = "P256-HQC-1".into();
    desk.write("before/results.json", &before);
    desk.write("after/results.json", after);
    desk.succeeds("report before after --out both");
    let names: Vec<_> = desk
        .table("both/compare-handshakes.csv")
        .into_iter()
        .map(|row| row["Name"].clone())
        .collect();
    assert!(!names.is_empty() && names.iter().all(|name| name.starts_with("renamed")), "{names:?}");
}

#[test]
fn a_name_stays_text_in_every_output() {
    let desk = Desk::new();
    let mut results = stored();
    let name = "=cmd|'<script>x</script>'\u{1b}[2J";
    results["label"] = name.into();
    results["algorithms"][0]["name"] = name.into();
    desk.write("run/results.json", results);
    assert!(!desk.succeeds("report run").contains('\u{1b}'));
    assert!(desk.read("run/algorithms.csv").contains("\n\"'=cmd|'<script>x</script>'"));
    for file in ["report.html", "charts/encapsulator-level-1-log.svg"] {
        let text = desk.read(&format!("run/{file}"));
        assert!(!text.contains("<script>x") && text.contains("&#60;script&#62;x"), "{file}");
    }
}

#[test]
fn results_that_cannot_be_read_are_refused_with_the_cause_and_left_alone() {
    let changed = |key: &str, value: Value| {
        let mut results = stored();
        results[key] = value;
        results.to_string()
    };
    for (text, cause) in [
        (changed("version", json!(2)), "version 2"),
        (changed("format", json!("other")), "not results of kemtls-lab"),
        (changed("algorithms", json!([{"name": 3}])), "`algorithms`"),
        (changed("seed", json!("x")), "invalid type"),
        ("{\"format\":".into(), "not valid JSON"),
        (String::new(), "not valid JSON"),
    ] {
        let desk = Desk::new();
        desk.write("run/results.json", &text);
        let message = desk.fails(1, "report run");
        assert!(message.contains(cause) && message.contains("run/results.json"), "{message}");
        assert_eq!(desk.read("run/results.json"), text);
        assert_eq!(desk.path("run").read_dir().unwrap().count(), 1);
    }
    assert!(Desk::new().fails(1, "report nowhere").contains("nowhere"));
}

#[test]
fn absurd_figures_are_drawn_without_a_crash() {
    let desk = Desk::new();
    for (run, value) in [0.0, -1.0, 1e-300, 1e308].into_iter().enumerate() {
        let mut results = stored();
        for operation in ["keygen_us", "encaps_us", "decaps_us"] {
            results["algorithms"][0][operation]["median"] = json!(value);
        }
        results["algorithms"][0]["public_key_bytes"] = json!(value as u64);
        desk.write(&format!("{run}/results.json"), results);
    }
    desk.succeeds("report 0 1 2 3 --out all");
    let page = desk.read("all/report.html");
    assert!(!page.contains("=\"NaN") && !page.contains("MNaN"));
}

#[test]
fn the_largest_sizes_do_not_wrap_around_in_any_experiment() {
    fn enlarge(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(enlarge),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| {
                if key.ends_with("bytes") && value.is_u64() {
                    *value = json!(u64::MAX);
                }
                enlarge(value);
            }),
            _ => {}
        }
    }
    let desk = Desk::new();
    let samples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/v1")).unwrap();
    for sample in samples.map(Result::unwrap).filter(|sample| sample.path().is_dir()) {
        let text = std::fs::read_to_string(sample.path().join("results.json")).unwrap();
        let (name, mut results) =
            (sample.file_name().into_string().unwrap(), text.parse().unwrap());
        enlarge(&mut results);
        desk.write(&format!("{name}/results.json"), results);
        desk.succeeds(&format!("report {name}"));
    }
    assert!(desk.read("possession/report.html").contains("key and proof: 3.69e19 bytes"));
}

#[test]
fn each_client_of_the_firmware_has_a_row() {
    let mut figures: serde_json::Value = include_str!("firmware.json").parse().unwrap();
    let rows =
        [("hybrid_client", 10_401), ("mutual_client", 4602), ("hybrid_mutual_client", 15_603)];
    for (name, kcycles) in rows {
        figures[name] = figures["pdk_client"].clone();
        figures[name]["kcycles"] = json!(kcycles);
    }
    let desk = Desk::new();
    desk.write("firmware.json", figures);
    let printed = desk.succeeds("report firmware.json --out run");
    assert!(
        ["3,753", "10,401", "4,602", "15,603"].iter().all(|it| printed.contains(it)),
        "{printed}"
    );
}

#[test]
fn the_firmwares_figures_are_drawn_with_the_hosts_and_the_published_ones() {
    let desk = Desk::new();
    desk.write("firmware/report.json", include_str!("firmware.json"));
    assert!(desk.fails(2, "report firmware firmware").contains("alone"));
    let printed = desk.succeeds("report firmware --out run");
    assert!(printed.contains("A whole PDK client") && printed.contains("6,318"), "{printed}");
    desk.marks_every_algorithm("run", &printed);
    assert!(desk.read("run/charts/firmware-cycles-512.svg").contains("libcrux-ml-kem"));

    let variants = &desk.results("run")["variants"];
    assert_eq!(variants.as_array().unwrap().len(), 1 + (6 + 3) * 3);
    let decaps = |name| number(&named(variants, name)["decaps_us"]["median"]);
    assert!(decaps("Kyber768, CPA") < decaps("Kyber768, round 3"), "CPA does not encrypt again");
    assert_eq!(named(variants, "ML-KEM-1024")["level"], 5);
    assert_eq!(desk.succeeds("report run"), printed);
}
