//! The archive's rows in the lab's table. They run only where they are asked for.

use std::{ptr, sync::LazyLock};

use kemtls_archive::contains;
use kemtls_traits::{Algorithms, Info, KeyAlgorithm};

use crate::view::letters;

/// The archive's rows alone.
static ARCHIVE: LazyLock<Algorithms> = LazyLock::new(|| {
    let mut table = Algorithms::new(&[], &[], &[], &[], kemtls::ALGORITHMS.sha256);
    kemtls_archive::extend(&mut table);
    table
});

/// Appends the archive, but for rows whose name or number the table has taken.
pub(crate) fn add_to(table: &mut Algorithms) {
    let own = table.clone();
    let names: Vec<_> = own.groups.iter().map(|row| letters(row.info.name)).collect();
    table.groups.to_mut().extend(ARCHIVE.groups.iter().filter(|row| {
        !names.contains(&letters(row.info.name))
            && own.groups.iter().all(|own| own.code != row.code)
    }));
    let names: Vec<_> = own.key_algorithms().map(|key| letters(key.info().name)).collect();
    let numbers: Vec<u16> = own.key_algorithms().flat_map(numbers_of).collect();
    for key in ARCHIVE.key_algorithms() {
        let is_taken = names.contains(&letters(key.info().name))
            || numbers_of(key).iter().any(|number| numbers.contains(number));
        match key {
            _ if is_taken => {}
            KeyAlgorithm::Kem(row) => table.kems.to_mut().push(row),
            KeyAlgorithm::Signature(row) => table.signatures.to_mut().push(row),
        }
    }
}

/// The table for a handshake with these algorithms. A hello lists every scheme of its table, so
/// the rest of the archive would make it longer than the one that `kemtls` sends.
pub(crate) fn narrowed(table: &Algorithms, used: &[&Info]) -> Algorithms {
    let stays = |info: &Info| !contains(info) || used.iter().any(|used| ptr::eq(*used, info));
    let mut table = table.clone();
    table.groups.to_mut().retain(|row| stays(&row.info));
    table.kems.to_mut().retain(|row| stays(&row.info));
    table.signatures.to_mut().retain(|row| stays(&row.info));
    table
}

fn numbers_of(key: KeyAlgorithm) -> Vec<u16> {
    match key {
        KeyAlgorithm::Kem(row) => vec![row.scheme],
        KeyAlgorithm::Signature(row) => row.schemes.iter().map(|scheme| scheme.code).collect(),
    }
}

#[cfg(test)]
mod tests {
    use kemtls::ALGORITHMS;
    use kemtls_traits::{Family, Group, Status};

    use super::*;

    fn with_archive(mut table: Algorithms) -> Algorithms {
        add_to(&mut table);
        table
    }

    #[test]
    fn the_whole_archive_is_added_and_never_twice() {
        let mut expected = ALGORITHMS.clone();
        kemtls_archive::extend(&mut expected);
        for table in [ALGORITHMS.clone(), expected.clone()] {
            assert_eq!(format!("{:?}", with_archive(table)), format!("{expected:?}"));
        }
        assert_eq!(format!("{:?}", narrowed(&expected, &[])), format!("{ALGORITHMS:?}"));
    }

    #[test]
    fn a_researchers_row_keeps_its_name_and_its_number() {
        let info = Info::new("Saber", Family::PostQuantum, 3, Status::Experimental);
        let number = ARCHIVE.group("Kyber512").unwrap().code;
        let own = Box::leak(Box::new(Group::new(info, number, ALGORITHMS.groups[0].kem)));
        let mut table = ALGORITHMS.clone();
        table.groups.to_mut().push(own);
        let table = with_archive(table);
        assert_eq!(table.groups.iter().filter(|row| row.info.name == "Saber").count(), 1);
        assert!(!contains(&table.group("Saber").unwrap().info) && table.group("Kyber512").is_err());
        assert!(contains(&table.group("FireSaber").unwrap().info));
    }
}
