//! An algorithm's standing in results, tables and charts: "standard", "candidate", "withdrawn" or
//! "broken", and the revision that ran.

use kemtls_traits::{Info, Status};
use serde::{Deserialize, Serialize};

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

/// What a table or a chart must say of an algorithm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) name: String,
    pub(crate) status: String,
    /// Null where the name says it.
    pub(crate) revision: Option<String>,
}

impl Standing {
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
pub(crate) fn distinct(all: impl IntoIterator<Item = Standing>) -> Vec<Standing> {
    let mut distinct = Vec::new();
    for one in all {
        if !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}

/// The status of something that is made of these. It is empty if there are none.
pub(crate) fn least_settled(algorithms: &[Standing]) -> &str {
    algorithms.iter().min_by_key(|one| one.rank()).map_or("", |one| &one.status)
}

/// Such as "withdrawn (round 3): Kyber512, Saber; standard: X25519".
pub(crate) fn summary<'a>(algorithms: impl IntoIterator<Item = &'a Standing>) -> String {
    let mut algorithms = distinct(algorithms.into_iter().cloned());
    algorithms.sort_by_key(|one| (one.rank(), one.words()));
    let kinds = algorithms.chunk_by(|a, b| a.words() == b.words()).filter_map(|alike| {
        let names: Vec<&str> = alike.iter().map(|one| one.name.as_str()).collect();
        Some(format!("{}: {}", alike.first()?.words(), names.join(", ")))
    });
    kinds.collect::<Vec<_>>().join("; ")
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
    fn several_algorithms_are_as_settled_as_the_least_and_each_is_named_once() {
        let old = |name| Standing::new(name, "withdrawn", Some("round 3"));
        let all = [Standing::new("X25519", "standard", None), old("A"), old("B"), old("A")];
        assert_eq!(least_settled(&all), "withdrawn");
        assert_eq!(summary(&all), "withdrawn (round 3): A, B; standard: X25519");
    }
}
