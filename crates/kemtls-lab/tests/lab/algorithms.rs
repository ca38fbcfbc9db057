//! `algorithms`: its selection of rows, and their figures.

use crate::kit::{Desk, named, number};

#[test]
fn each_algorithm_has_its_published_sizes_and_a_classical_row_beside_it() {
    let desk = Desk::new();
    let printed = desk.succeeds("algorithms --quick --alg ml_kem_768,ML-DSA-65,HQC-1 --out run");
    let results = desk.results("run");
    let rows = &results["algorithms"];
    for (name, status, public_key, output, bytes) in [
        ("ML-KEM-768", "standard", 1184, "ciphertext_bytes", 1088),
        ("HQC-1", "candidate", 2241, "ciphertext_bytes", 4433),
        ("ML-DSA-65", "standard", 1952, "signature_bytes", 3309),
        ("X25519", "standard", 32, "ciphertext_bytes", 32),
        ("ECDSA-P256", "standard", 65, "signature_bytes", 72),
    ] {
        let row = named(rows, name);
        assert!(row["status"] == status && row["public_key_bytes"] == public_key, "{row}");
        assert!(row[output] == bytes && printed.contains(name), "{row}");
        let [low, median, high] = ["low", "median", "high"].map(|at| number(&row["keygen_us"][at]));
        assert!(0.0 < low && low <= median && median <= high, "{row}");
    }
    // A seed in DER, against at least FIPS 203's secret vector.
    let ml_kem = named(rows, "ML-KEM-768");
    assert_eq!(ml_kem["private_key_stored_bytes"], 66);
    assert!(number(&ml_kem["decaps_memory"]["stack_bytes"]) > 1000.0);
    assert!(results["complete"] == true && results["machine"]["cpu"] != "");
    assert!(results["machine"]["kernels"]["X25519"].is_string(), "the back end is recorded");

    for chart in [
        "encapsulator",
        "decapsulator-stored-key",
        "decapsulator-expanded-key",
        "storage-stored-key",
        "network-public-key",
        "network-ciphertext",
    ] {
        for axes in ["log", "linear"] {
            let svg = desk.read(&format!("run/charts/{chart}-level-3-{axes}.svg"));
            assert!(svg.contains(">ML-KEM-768<") && svg.contains(">X25519<"), "{chart}");
            assert!(!svg.contains("HQC-1"), "{chart}");
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_heap_of_rust_and_of_c_is_counted() {
    let desk = Desk::new();
    desk.succeeds("algorithms --quick --alg FrodoKEM-640,ML-DSA-87,P256-McEliece348864 --out run");
    let rows = &desk.results("run")["algorithms"];
    // The matrix: 640 by 640 numbers of 16 bits.
    let frodo = number(&named(rows, "FrodoKEM-640")["encaps_memory"]["heap_bytes"]);
    assert!((819_200.0..1_000_000.0).contains(&frodo), "{frodo}");
    // AWS-LC holds FIPS 204's private key of 4896 bytes.
    let expanded = number(&named(rows, "ML-DSA-87")["private_key_expanded_bytes"]);
    assert!((4896.0..10_000.0).contains(&expanded), "{expanded}");
    let mceliece = named(rows, "P256-McEliece348864");
    assert_eq!(mceliece["keygen_memory"]["other_thread"], true);
    assert_eq!(mceliece["decaps_memory"]["other_thread"], false);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn an_expanded_key_has_one_size_in_every_run_and_no_copy_of_its_public_key() {
    let desk = Desk::new();
    let mceliece = "P256-McEliece348864";
    desk.succeeds(&format!(
        "algorithms --quick --alg {mceliece},Kyber512,HQC-1,BIKE-L1 --out many"
    ));
    desk.succeeds("algorithms --quick --alg BIKE-L1,Kyber512 --out few");
    let size = |run, name| {
        number(&named(&desk.results(run)["algorithms"], name)["private_key_expanded_bytes"])
    };
    assert_eq!(
        ["BIKE-L1", "Kyber512"].map(|it| size("few", it)),
        ["BIKE-L1", "Kyber512"].map(|it| size("many", it))
    );
    assert!((6492.0..8000.0).contains(&size("many", mceliece)));

    // Its public key is a hundred times the others', so linear axes leave it out and say so.
    let chart = |axes| desk.read(&format!("many/charts/encapsulator-level-1-{axes}.svg"));
    assert!(chart("log").contains(&format!(">{mceliece} *<")));
    assert!(
        !chart("linear").contains(&format!(">{mceliece} *<"))
            && chart("linear").contains("Beyond this region")
    );

    let samples = desk.table("few/samples.csv");
    let own = samples.iter().filter(|row| row["name"] == "BIKE-L1" && row["quantity"] == "decaps");
    assert_eq!(
        named(&desk.results("few")["algorithms"], "BIKE-L1")["decaps_us"]["samples"],
        own.count()
    );
}

#[test]
fn a_wrong_call_names_its_cause_and_leaves_nothing() {
    let desk = Desk::new();
    for (arguments, cause) in [
        ("algorithms --alg ML-KEM-786", "did you mean"),
        ("algorithms --alg X25519MLKEM786", "did you mean"),
        ("algorithms --level 4,\t4", "at a level that --level names"),
        ("algorithms --level 9", "--level"),
        ("cpu --hybrid P256-McEliece348864", "cannot be a group"),
        ("cpu --runs 0", "--runs"),
    ] {
        let message = desk.fails(2, &format!("{arguments} --out run"));
        assert!(message.contains(cause) && !desk.path("run").exists(), "{message}");
    }
}
