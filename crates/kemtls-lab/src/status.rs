//! The word for an algorithm's standing in results, tables and charts: "standard", "candidate",
//! "withdrawn" or "broken".

use kemtls_traits::{Info, Status};

/// Algorithms that are standards, though their numbers in TLS are only drafts.
const STANDARDS: [&str; 3] = ["ML-KEM-", "SLH-DSA-", "X25519"];

pub(crate) fn of(info: &Info) -> String {
    let is_standard = STANDARDS.iter().any(|name| match name.ends_with('-') {
        true => info.name.starts_with(name),
        false => info.name == *name,
    });
    match info.status {
        Status::Draft if is_standard => "standard".into(),
        Status::Draft | Status::Experimental => "candidate".into(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_standard_algorithm_is_standard_whatever_its_number() {
        let names = ["ML-KEM-768", "X25519", "SLH-DSA-SHA2-128s", "MLKEM768-X25519", "P256-HQC-1"];
        let of = |name| super::of(kemtls::ALGORITHMS.key_algorithm(name).unwrap().info());
        assert_eq!(names.map(of), ["standard", "standard", "standard", "candidate", "candidate"]);
    }
}
