//! Ten families of KEMs at three levels, after Amorim and Henriques.

mod balance;
mod findings;
mod ranking;

use anyhow::Result;
use kemtls_traits::Algorithms;

use super::findings::NOT_MEASURED;
use crate::{
    algorithms::{self, Effort, Row, Subject},
    external::HOW_TO_GET,
    results::Results,
    run::{Finished, Lab, Options},
    view::{Cell, Section, Table, cells},
};

pub(super) const NAME: &str = "kem-comparison";
const LEVELS: [u8; 3] = [1, 3, 5];

const MCELIECE: &str = "Classic McEliece";
const NTRU: &str = "NTRU";
const SABER: &str = "Saber";
const SIKE: &str = "SIKE";
/// The baseline, which does not compete.
const RSA: &str = "RSA";

/// Each family's parameter sets, at each of [`LEVELS`].
#[rustfmt::skip]
const FAMILIES: [(&str, [&[&str]; 3]); 10] = [
    ("BIKE", [&["BIKE-L1"], &["BIKE-L3"], &["BIKE-L5"]]),
    (MCELIECE, [&["McEliece348864"], &["McEliece460896"], &["McEliece6688128"]]),
    ("Kyber", [&["Kyber512"], &["Kyber768"], &["Kyber1024"]]),
    ("FrodoKEM", [&["FrodoKEM-640"], &["FrodoKEM-976"], &["FrodoKEM-1344"]]),
    ("NewHope", [&["NewHope512"], &[], &["NewHope1024"]]),
    (NTRU, [&["NTRU-HPS-2048-509"], &["NTRU-HPS-2048-677", "NTRU-HRSS-701"], &["NTRU-HPS-4096-821"]]),
    (SABER, [&["LightSaber"], &["Saber"], &["FireSaber"]]),
    ("ThreeBears", [&["BabyBear"], &["MamaBear"], &["PapaBear"]]),
    (SIKE, [&["SIKEp434", "SIKEp434-compressed"], &["SIKEp610", "SIKEp610-compressed"], &["SIKEp751", "SIKEp751-compressed"]]),
    (RSA, [&["RSA-3072"]; 3]),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take fewer samples, and only one of the slowest operations
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: Options,
}

pub(super) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let installed = algorithms::Installed::find();
    let find = |name: &&str| match algorithms::built_in(name, table) {
        // A certificate's key comes after a group, and is loaded beforehand as the others' are.
        Ok(named) => named.into_iter().rfind(|one| !matches!(one, Subject::Signature(_))),
        Err(_) => installed.subjects.iter().copied().find(|one| one.info().name == *name),
    };
    let names = FAMILIES.iter().flat_map(|(_, levels)| levels.iter().copied().flatten());
    let subjects: Vec<Subject> = names.filter_map(find).collect();
    Lab::run(table, &args.output, |lab| {
        installed.warnings().into_iter().for_each(|warning| lab.warn(warning));
        let rows = algorithms::measure(lab, &subjects, Effort::new(args.quick))?;
        if !rows.is_empty() {
            lab.put(super::KEY, NAME)?;
        }
        algorithms::check_none_failed(&subjects, &rows, table)
    })
}

/// The five views follow, as those of any run of `algorithms`.
pub(super) fn present(results: &Results) -> Result<Section> {
    let mut rows: Vec<Row> = results.get(algorithms::KEY)?.unwrap_or_default();
    rows.retain(|row| [row.keygen_us, row.encaps_us, row.decaps_us].iter().all(Option::is_some));
    let per_level: Vec<Candidates<'_>> =
        (0..).zip(LEVELS).map(|(at, level)| Candidates::new(&rows, at, level)).collect();
    let entries = findings::judge(&per_level);
    let is_whole = per_level.iter().all(|candidates| candidates.missing.is_empty());
    let answer = [
        ranking::leaders(&per_level),
        Some(findings::tally(&entries)),
        (!is_whole).then(|| HOW_TO_GET.into()),
    ];
    let section = Section::new(NAME, "KEMs compared, after Amorim and Henriques")
        .answer(answer.into_iter().flatten())
        .table(findings::summary(&entries));
    Ok(per_level.first().map(ranking::chart).into_iter().fold(section, Section::chart)
        .table(findings::table(&entries))
        .text(
            "The study measured the KEMs of NIST's second round with liboqs. Most of ours are later \
             revisions, and their code differs in care: some is portable, as FrodoKEM's is, and \
             some is tuned to the CPU. So a verdict on time is one on this code and this machine.",
        )
        .text(findings::method())
        .fold("The ranking, the balance, and what was measured")
        .table(ranking::table(&per_level))
        .table(balance::table(&per_level))
        .table(families(&rows)))
}

/// The post-quantum KEMs of one level.
struct Candidates<'a> {
    level: u8,
    /// Each with its family.
    sets: Vec<(&'static str, &'a Row)>,
    /// The families that lack the figures of a set.
    missing: Vec<&'static str>,
}

impl<'a> Candidates<'a> {
    fn new(rows: &'a [Row], at: usize, level: u8) -> Self {
        let (mut sets, mut missing) = (Vec::new(), Vec::new());
        for (family, levels) in FAMILIES.into_iter().filter(|(family, _)| *family != RSA) {
            for name in levels.get(at).copied().unwrap_or_default() {
                match rows.iter().find(|row| row.name == *name) {
                    Some(row) => sets.push((family, row)),
                    None => missing.push(family),
                }
            }
        }
        missing.dedup();
        Self { level, sets, missing }
    }

    /// The set that has the least of a figure, among the families that `among` accepts.
    fn least(&self, among: impl Fn(&str) -> bool, figure: impl Fn(&Row) -> f64) -> Option<&'a Row> {
        let rows = self.sets.iter().filter(|(family, _)| among(family)).map(|(_, row)| *row);
        rows.min_by(|a, b| figure(a).total_cmp(&figure(b)))
    }
}

fn families(rows: &[Row]) -> Table {
    let mut table = Table::new("comparison-families", "What was measured").key("Family");
    for level in LEVELS {
        table = table.text(&format!("Level {level}"));
    }
    for (family, levels) in FAMILIES {
        let measured = |names: &[&str]| -> Vec<&Row> {
            names.iter().filter_map(|name| rows.iter().find(|row| row.name == *name)).collect()
        };
        let cell = |names: &[&str]| -> Cell {
            let found: Vec<&str> = measured(names).iter().map(|row| row.name.as_str()).collect();
            match (names, &found[..]) {
                ([], _) => "has no such set".into(),
                (_, []) => NOT_MEASURED.into(),
                _ => found.join(", ").into(),
            }
        };
        // A family's sets are of one revision.
        let about = measured(&levels.concat()).first().map(|row| row.algorithm_status());
        table.row(Vec::from_iter(about), [cells![family], levels.map(cell).into()].concat());
    }
    table
}
