//! The algorithms that a build without their features lacks, so that a refusal can name the feature.

use kemtls_traits::LeftOut;

pub(super) const FAMILIES: &[LeftOut] = &[
    #[cfg(not(feature = "frodo"))]
    FRODO,
    #[cfg(not(feature = "mceliece"))]
    MCELIECE,
    #[cfg(not(feature = "slh-dsa"))]
    SLH_DSA,
];

#[cfg(any(test, not(feature = "frodo")))]
const FRODO: LeftOut = LeftOut::new("Frodo", "frodo", &[arc_oid!(25), arc_oid!(26), arc_oid!(27)]);

#[cfg(any(test, not(feature = "mceliece")))]
const MCELIECE: LeftOut =
    LeftOut::new("McEliece", "mceliece", &[arc_oid!(22), arc_oid!(23), arc_oid!(24)]);

#[cfg(any(test, not(feature = "slh-dsa")))]
const SLH_DSA: LeftOut = LeftOut::new(
    "SLH-DSA",
    "slh-dsa",
    &[
        "2.16.840.1.101.3.4.3.20",
        "2.16.840.1.101.3.4.3.21",
        "2.16.840.1.101.3.4.3.22",
        "2.16.840.1.101.3.4.3.23",
        "2.16.840.1.101.3.4.3.24",
        "2.16.840.1.101.3.4.3.25",
    ],
);

#[cfg(test)]
mod tests {
    use kemtls_traits::{Algorithms, KeyAlgorithm};

    use super::*;
    use crate::ALGORITHMS;

    #[test]
    fn every_name_and_oid_of_an_optional_row_leads_to_its_feature() {
        static ALL: [LeftOut; 3] = [FRODO, MCELIECE, SLH_DSA];
        let empty = Algorithms::new(&[], &[], &[], &[], ALGORITHMS.sha256).with_left_out(&ALL);
        for family in &ALL {
            let is_member = |row: &KeyAlgorithm| row.info().name.contains(family.name);
            let rows: Vec<_> = ALGORITHMS.key_algorithms().filter(is_member).collect();
            let oid = |row: &KeyAlgorithm| match row {
                KeyAlgorithm::Kem(row) => row.oid,
                KeyAlgorithm::Signature(row) => row.oid,
            };
            assert_eq!(rows.iter().map(oid).collect::<Vec<_>>(), family.oids);

            let groups = ALGORITHMS.groups.iter().map(|row| &row.info);
            let groups = groups.filter(|info| info.name.contains(family.name));
            for info in rows.iter().map(|row| row.info()).chain(groups) {
                for name in [info.name].iter().chain(info.aliases) {
                    let errors = [empty.key_algorithm(name).err(), empty.group(name).err()];
                    assert_eq!(errors.map(|error| error?.feature()), [Some(family.feature); 2]);
                }
            }
        }
        assert_eq!(empty.kem("ML-KEM-768").unwrap_err().feature(), None);
    }
}
