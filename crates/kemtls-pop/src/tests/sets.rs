//! The list of parameter sets, and the arithmetic behind its numbers.

use super::{model::KEMS, *};

#[test]
fn proofs_and_keys_have_their_published_lengths() {
    let proofs = [36_739, 79_073, 140_438, 439_984, 1_007_155, 1_758_982];
    let keys =
        [(800, 1636), (1184, 2404), (1568, 3172), (9616, 19888), (15632, 31296), (21520, 43088)];
    for ((kem, proof), keys) in KEMS.iter().zip(proofs).zip(keys) {
        let parameters = set(kem.name, 256);
        assert_eq!(parameters.proof_len(), proof);
        assert_eq!((parameters.public_key_len(), parameters.private_key_len()), keys);
        let repetitions = Parameters::PARTIES.map(|parties| set(kem.name, parties).repetitions());
        let expected = [[26, 16, 13, 8], [39, 24, 20, 12], [52, 32, 26, 16]];
        assert_eq!(repetitions, expected[kem.kappa / 64 - 2]);
    }
}

#[test]
fn each_set_is_found_by_its_name_and_its_oid_and_no_other_exists() {
    const ARC: &str = "1.2.840.113556.1.8000.2554.41764.40400.37167.17812.34671.12474554.4226936";
    for parameters in Parameters::all() {
        let (n, d) = (parameters.scheme() - 0xFF80, parameters.parties().ilog2());
        assert_eq!(Parameters::from_oid(&format!("{ARC}.2.{n}.{d}")), Some(parameters));
        assert_eq!(Parameters::new(parameters.kem(), parameters.parties()), Ok(parameters));
    }
    for tail in ["2.1.4", "2.1.17", "2.16.8", "2.1", "2.1.8.0", "1.1.8"] {
        assert_eq!(Parameters::from_oid(&format!("{ARC}.{tail}")), None);
    }
    assert_eq!(Parameters::new("mlkem_768", 256), Ok(set("ML-KEM-768", 256)));
    assert_eq!(Parameters::new("P256-HQC-1", 256), Err(Error::UnknownKem));
    for parties in [0, 4, 31, 512, 1 << 17] {
        assert_eq!(Parameters::new("ML-KEM-768", parties), Err(Error::UnknownParties(parties)));
    }
}

/// γ is the fewest long entries with which a second solution of the key equation is likelier than
/// 2^-κ, counting which entries they are. M is the least with which the audit catches so many.
#[test]
fn the_number_of_committed_values_follows_from_the_cautious_bound() {
    for (kem, expected_gamma) in KEMS.iter().zip([246, 420, 560, 253, 459, 735]) {
        let (width, q, kappa) = (f64::from(2 * kem.beta + 1), f64::from(kem.q), kem.kappa as f64);
        let n = (kem.sigma / if kem.is_ml_kem() { 2 } else { 16 }) as f64;
        // FrodoKEM's bound is a sum, whose first term is all of it to 600 bits.
        let bound = |g: usize| {
            let places: f64 = (0..g).map(|i| ((2.0 * n - i as f64) / (i + 1) as f64).log2()).sum();
            n * width.log2() + (n - g as f64) * (width / q).log2() + places
        };
        let gamma = (0..).find(|&g| bound(g) > -kappa).unwrap();
        assert_eq!(gamma, expected_gamma, "{}", kem.name);

        let unopened = |m: usize| {
            (0..gamma).map(|i| ((kem.sigma - i) as f64 / (m - i) as f64).log2()).sum::<f64>()
        };
        let least = (kem.sigma..).find(|&m| unopened(m) < -kappa);
        assert_eq!(least, Some(set(kem.name, 32).lattice().committed));
    }
}
