//! `reproduce`: the published studies.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::Value;

use super::{Bench, figure};
use crate::kit::named;

#[test]
fn the_study_has_its_thirty_setups_and_its_figures_beside_ours() {
    let bench = Bench::new();
    let printed = bench.succeed("reproduce hybrid-kemtls --quick --runs 1");
    let rows = bench.rows("handshakes");
    let list = |cached: bool| {
        let rows = rows.iter().filter(|row| row["cached"] == cached).map(|row| {
            let name = row["name"].as_str().unwrap();
            let protocol = if name.ends_with("DIL") {
                "tls13"
            } else if cached {
                "kemtls-pdk"
            } else {
                "kemtls"
            };
            assert!(row["protocol"] == protocol && row["rtt_ms"] == 50.0, "{row}");
            assert!(
                figure(row, "/ms_to_send") >= 50.0 * figure(row, "/round_trips_needed"),
                "{row}"
            );
            format!("{name}:{}", row["round_trips_needed"])
        });
        rows.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        list(false),
        "L1-HQC-HQC:2 L1-HQC-DIL:2 L1-BIKE-BIKE:1 L1-BIKE-DIL:2 \
         L3-HQC-HQC:2 L3-HQC-DIL:2 L3-BIKE-BIKE:2 L3-BIKE-DIL:2 \
         L5-HQC-HQC:2 L5-HQC-DIL:2 L5-BIKE-BIKE:2 L5-BIKE-DIL:2"
    );
    assert_eq!(
        list(true),
        "L1-HQC-HQC:1 L1-HQC-CM:1 L1-HQC-DIL:1 L1-BIKE-BIKE:1 L1-BIKE-CM:1 L1-BIKE-DIL:1 \
         L3-HQC-HQC:1 L3-HQC-CM:1 L3-HQC-DIL:1 L3-BIKE-BIKE:1 L3-BIKE-CM:1 L3-BIKE-DIL:1 \
         L5-HQC-HQC:3 L5-HQC-CM:2 L5-HQC-DIL:2 L5-BIKE-BIKE:1 L5-BIKE-CM:1 L5-BIKE-DIL:1"
    );
    let ours = bench.rows("smaller_flights");
    let within_one =
        ours.iter().filter(|row| row["known_issuers"] == true && row["round_trips_needed"] == 1);
    assert_eq!(
        within_one.map(|row| row["name"].as_str().unwrap()).collect::<Vec<_>>(),
        [
            "L1-HQC-HQC, known issuer",
            "L1-BIKE-BIKE, known issuer",
            "L3-BIKE-BIKE, known issuer",
            "L5-BIKE-BIKE, known issuer"
        ]
    );
    let kept = ours.iter().find(|row| row["name"] == "L1-BIKE-CM, kept").unwrap();
    assert!(kept["mutual"] == true && figure(kept, "/authentication/bytes") < 500.0, "{kept}");
    assert_eq!(bench.read("study-smaller-flights.csv").lines().count(), 1 + 18);
    assert_eq!(bench.rows("baselines")[0]["classical"], true);
    assert!(printed.contains("about 80 ms") && bench.read("study-kems.csv").contains("235.69"));
    assert_eq!(bench.0.table("out/study-findings.csv").len(), 9);
    judges_the_order_and_the_amount_of_a_lead(&bench);
    for chart in ["", "-level-1", "-level-3", "-level-5"] {
        assert!(bench.read(&format!("charts/hybrid-kemtls{chart}.svg")).contains("classical"));
    }
}

/// Draws the run again with chosen times for TLS at level 1, which the study has ahead by 20 ms.
fn judges_the_order_and_the_amount_of_a_lead(bench: &Bench) {
    let mut results = bench.results();
    for (tls, verdict) in
        [(80, "holds"), (40, "holds in part"), (99, "does not hold"), (150, "does not hold")]
    {
        for row in results["handshakes"].as_array_mut().unwrap() {
            let ms = if row["name"] == "L1-BIKE-DIL" { tls } else { 100 };
            for (statistic, value) in
                [("low", ms - 1), ("median", ms), ("high", ms + 1), ("samples", 7)]
            {
                row["send"][statistic] = value.into();
            }
        }
        bench.0.write("again/results.json", &results);
        bench.0.succeeds("report again --force");
        assert_eq!(bench.0.table("again/study-findings.csv")[2]["Verdict"], verdict);
    }
}

#[test]
fn the_future_work_loads_the_server_authenticates_clients_and_slows_a_device() {
    let bench = Bench::new();
    let printed = bench.succeed(
        "reproduce hybrid-kemtls --future-work --quick --level 1 --runs 1 --rtt 1ms --client-slowdown 3 \
         --client-alg ML-KEM-512",
    );
    bench.0.marks_every_algorithm("out", &printed);
    let [load, mutual, iot] = ["load", "handshakes", "iot"].map(|key| bench.rows(key));
    assert_eq!([load.len(), mutual.len(), iot.len()], [1 + 10, 1 + 2 * 10, 3 * (1 + 10)]);
    assert!(load.iter().all(|row| figure(row, "/server_peak_memory_bytes") > 1e6));
    for row in &mutual {
        let own = if row["protocol"] == "tls13" { Value::Null } else { "ML-KEM-512".into() };
        assert!(row["mutual"] == true && row["client_alg"] == own, "{row}");
    }
    assert_eq!(mutual.iter().filter(|row| row["kept_certificate"] == true).count(), 4);
    assert!(iot.iter().all(|row| figure(row, "/loss") > 0.0));
    assert_eq!(bench.rows("iot_links")[2]["client_slowdown"], 3);
    assert_eq!(bench.0.table("out/future-work-findings.csv").len(), 2);
    bench.fail(2, "reproduce hybrid-kemtls --client-alg ML-KEM-512", "--future-work");
}

#[test]
fn kybers_variants_are_measured_with_and_without_the_cpus_instructions() {
    let bench = Bench::new();
    let verdicts = || -> Vec<String> {
        bench
            .0
            .table("out/variants-findings.csv")
            .iter()
            .map(|row| row["Verdict"].clone())
            .collect()
    };
    let printed = bench.succeed("reproduce kyber-variants --quick");
    bench.0.marks_every_algorithm("out", &printed);
    assert!(printed.replace('\n', " ").contains("cargo xtask firmware --json"));
    assert_eq!(verdicts()[7..], ["not measured"; 2]);
    for name in ["Kyber512, v1", "Kyber512, v1, in software"] {
        assert!(figure(named(&bench.results()["variants"], name), "/keygen_us/median") > 0.0);
    }
    bench.0.write("firmware.json", include_str!("../firmware.json"));
    bench.succeed("reproduce kyber-variants --quick --firmware firmware.json");
    assert_eq!(verdicts()[7..], ["holds"; 2]);
    bench.fail(1, "reproduce kyber-variants --firmware none.json", "cannot read none.json");
}

#[test]
fn frodos_proof_stands_beside_the_published_times_and_a_go_programs() {
    let bench = Bench::new();
    bench.fail(1, "reproduce possession --go none", "go build");
    // It stands in for the Go program, and claims a minute for each call.
    bench.0.write("timing", "#!/bin/sh\nwhile read verb count; do echo 60000000000; done\n");
    fs::set_permissions(bench.0.path("timing"), fs::Permissions::from_mode(0o755)).unwrap();
    let printed = bench.succeed("reproduce possession --quick --go timing");
    bench.0.marks_every_algorithm("out", &printed);
    let rows = bench.0.table("out/possession-study.csv");
    let published: Vec<_> = rows.iter().map(|row| row["Proving, study (ms)"].as_str()).collect();
    assert_eq!(published, ["227", "265", "418", "438", "723", "802"]);
    assert_eq!(rows[1]["Proving (ms)"], "60000");
    let findings = bench.0.table("out/possession-findings.csv");
    assert_eq!([2, 3].map(|at| &findings[at]["Verdict"]), ["does not hold", "not measured"]);
    assert_eq!(bench.0.table("out/possession-operations.csv").len(), 3);
}

#[test]
fn with_its_own_algorithms_the_study_has_its_sizes_but_for_one_byte() {
    let bench = Bench::new();
    let printed =
        bench.succeed("reproduce hybrid-kemtls --original --quick --runs 1 --link loopback");
    bench.0.marks_every_algorithm("out", &printed);
    let rows = bench.0.results("out")["handshakes"].clone();
    assert_eq!(rows.as_array().unwrap().len(), 30);
    let used =
        ["group", "server_auth", "issuer", "root"].map(|part| &named(&rows, "L1-HQC-DIL")[part]);
    assert_eq!(
        used,
        ["P256-HQC-128-2023", "P256-Dilithium2", "P384-Dilithium3", "P521-Dilithium5"]
    );

    let sizes = bench.0.table("out/study-sizes.csv");
    let others: Vec<_> = sizes.iter().filter(|size| size["Verdict"] != "the same").collect();
    assert_eq!((sizes.len(), others.len()), (24, 1), "{others:?}");
    let columns = ["Algorithm", "Size (bytes)", "Size, study (bytes)"];
    assert_eq!(columns.map(|column| &others[0][column]), ["P521-Dilithium5", "4736", "4737"]);
    assert!(others[0]["Verdict"].contains("at most 139"));
}

#[test]
fn intels_study_has_ten_runs_and_flame_graphs_of_both_protocols() {
    let bench = Bench::new();
    let printed = bench.succeed("reproduce hybrid-cpu --quick");
    bench.0.marks_every_algorithm("out", &printed);
    assert!(printed.contains("554,059") && printed.contains("ECDHE-KYBER-RSA-AES256-GCM-SHA384"));
    assert_eq!(bench.0.table("out/hybrid-cpu-runs.csv").len(), 2 * 10);
    for (protocol, first, code) in
        [("tls13", "client", "kemtls_proto"), ("tls12", "server", "kemtls_archive::tls12")]
    {
        let study = &bench.results()[protocol];
        assert!(study["hybrid"]["name"] == "P256-Kyber512" && study["parts"][3]["side"] == first);
        assert!(figure(study, "/parts/3/us/extra/median") > 0.0, "two keys take longer than one");
        for graph in ["classical", "hybrid", "difference"] {
            assert!(bench.read(&format!("charts/flame-{protocol}-{graph}.svg")).contains(code));
        }
    }
}
