//! `reproduce`: the published studies.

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
    for chart in ["", "-level-1", "-level-3", "-level-5"] {
        assert!(bench.read(&format!("charts/hybrid-kemtls{chart}.svg")).contains("classical"));
    }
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
