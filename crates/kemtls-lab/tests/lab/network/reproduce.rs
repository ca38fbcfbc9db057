use super::{Bench, figure};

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
    assert_eq!(bench.rows("baselines")[0]["classical"], true);
    assert!(printed.contains("about 80 ms") && bench.read("study-kems.csv").contains("235.69"));
    for chart in ["", "-level-1", "-level-3", "-level-5"] {
        assert!(bench.read(&format!("charts/hybrid-kemtls{chart}.svg")).contains("classical"));
    }
}
