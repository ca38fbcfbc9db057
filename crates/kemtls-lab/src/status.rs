//! An algorithm's status as results, tables and charts give it: "standard", "candidate",
//! "withdrawn" or "broken", with the revision that ran.

use kemtls_traits::{Info, Status};
use serde::{Deserialize, Serialize};

/// The status of the algorithm itself. Its numbers in TLS may be less settled.
pub(crate) fn of(info: &Info) -> String {
    match info.status {
        Status::Draft if info.standardised => "standard".into(),
        Status::Draft | Status::Experimental => "candidate".into(),
        other => other.to_string(),
    }
}

/// What a table or a chart must say of an algorithm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AlgorithmStatus {
    pub(crate) name: String,
    pub(crate) status: String,
    /// Null where the name says it.
    pub(crate) revision: Option<String>,
}

impl AlgorithmStatus {
    pub(crate) fn new(name: &str, status: &str, revision: Option<&str>) -> Self {
        Self { name: name.into(), status: status.into(), revision: revision.map(Into::into) }
    }

    pub(crate) fn of(info: &Info) -> Self {
        Self::new(info.name, &of(info), info.revision)
    }

    /// Its status, and its revision in brackets.
    pub(crate) fn words(&self) -> String {
        let Self { status, revision, .. } = self;
        revision.as_ref().map_or(status.clone(), |revision| format!("{status} ({revision})"))
    }

    /// Stored results may hold any word.
    fn rank(&self) -> usize {
        let order = ["broken", "withdrawn", "candidate", "standard"];
        order.iter().position(|word| *word == self.status).map_or(0, |place| place + 1)
    }
}

/// Each algorithm once.
pub(crate) fn distinct(all: impl IntoIterator<Item = AlgorithmStatus>) -> Vec<AlgorithmStatus> {
    let mut distinct = Vec::new();
    for one in all {
        if !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}

/// The status of something that is made of these. It is empty if there are none.
pub(crate) fn least_settled(algorithms: &[AlgorithmStatus]) -> &str {
    algorithms.iter().min_by_key(|one| one.rank()).map_or("", |one| &one.status)
}

/// Such as "withdrawn (round 3): Kyber512, Saber; standard: X25519".
pub(crate) fn summary<'a>(algorithms: impl IntoIterator<Item = &'a AlgorithmStatus>) -> String {
    by_status(algorithms).join("; ")
}

/// The parts of a [`summary`], the least settled first.
pub(crate) fn by_status<'a>(all: impl IntoIterator<Item = &'a AlgorithmStatus>) -> Vec<String> {
    let mut algorithms = distinct(all.into_iter().cloned());
    algorithms.sort_by_key(|one| (one.rank(), one.words()));
    let kinds = algorithms.chunk_by(|a, b| a.words() == b.words()).filter_map(|alike| {
        let names: Vec<&str> = alike.iter().map(|one| one.name.as_str()).collect();
        Some(format!("{}: {}", alike.first()?.words(), names.join(", ")))
    });
    kinds.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_algorithm_is_standard_whatever_its_number() {
        let names = ["ML-KEM-768", "X25519", "SLH-DSA-SHA2-128s", "MLKEM768-X25519", "P256-HQC-1"];
        let of = |name| of(kemtls::ALGORITHMS.key_algorithm(name).unwrap().info());
        assert_eq!(names.map(of), ["standard", "standard", "standard", "candidate", "candidate"]);
    }

    #[test]
    fn a_name_does_not_make_a_draft_a_standard() {
        let family = kemtls_traits::Family::PostQuantum;
        assert_eq!(of(&Info::new("ML-KEM-Mine", family, 1, Status::Draft)), "candidate");
    }

    #[test]
    fn several_algorithms_are_as_settled_as_the_least_and_each_is_named_once() {
        let old = |name| AlgorithmStatus::new(name, "withdrawn", Some("round 3"));
        let all = [AlgorithmStatus::new("X25519", "standard", None), old("A"), old("B"), old("A")];
        assert_eq!(least_settled(&all), "withdrawn");
        assert_eq!(summary(&all), "withdrawn (round 3): A, B; standard: X25519");
    }
}
