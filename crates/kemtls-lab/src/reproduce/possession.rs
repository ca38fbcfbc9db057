//! FrodoKEM and its proof of possession, natively and through Go, after Ramos, Esteves and Giron.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kemtls_traits::{Algorithms, KemAlgorithm};

use super::findings::{self, Finding, Judgement, Verdict, is_about};
use crate::{
    algorithms::{self, Effort, Subject},
    interrupt,
    possession::{
        self, Plan, Row,
        published::{FIGURES, Published, RAMOS, RAMOS_IN_GO},
    },
    results::Results,
    run::{Finished, Lab, Options},
    stats::Summary,
    view::{Bar, Bars, Section, Table, cells, number},
};

pub(super) const NAME: &str = "possession";
const SMALLEST: &str = "FrodoKEM-640";
const KEMS: [&str; 3] = [SMALLEST, "FrodoKEM-976", "FrodoKEM-1344"];
/// Ours are powers of two. The study has 31, and for the smallest KEM also the second number.
const FEW: u32 = 32;
const MANY: u32 = 65_536;
/// In the study, verifying is within this factor of proving, and Go within it of native code.
const ALIKE: f64 = 1.25;
const HOW_TO_GET: &str = "To get the times through Go, run `cargo build --release -p kemtls-pop-c && \
    go build -C bindings/go -o ../../target/go-timing ./internal/timing` in the source folder of \
    kemtls, and give `--go target/go-timing`.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take fewer samples, and leave 65536 parties out
    #[arg(long)]
    quick: bool,
    /// The program built from bindings/go/internal/timing
    #[arg(long, value_name = "PROGRAM")]
    go: Option<PathBuf>,
    #[command(flatten)]
    output: Options,
}

pub(super) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let go = args.go.as_deref();
    ensure!(
        go.is_none_or(Path::is_file),
        "{} is no file. {HOW_TO_GET}",
        go.unwrap_or(Path::new("")).display()
    );
    let parties = |kem: &KemAlgorithm| {
        [FEW]
            .into_iter()
            .chain((kem.info.name == SMALLEST && !args.quick).then_some(MANY))
            .collect()
    };
    let plan = Plan::new(table, &KEMS, parties, go)?;
    let kems =
        KEMS.iter().map(|name| table.kem(name).map(Subject::Kem)).collect::<Result<Vec<_>, _>>()?;
    Lab::run(table, &args.output, |lab| {
        lab.put(super::KEY, NAME)?;
        let rows = algorithms::measure(lab, &kems, Effort::new(args.quick))?;
        algorithms::check_none_failed(&kems, &rows, table)?;
        if interrupt::requested() { Ok(()) } else { plan.carry_out(lab, Effort::new(args.quick)) }
    })
}

struct Proofs(Vec<Row>);

pub(super) fn present(results: &Results) -> Result<Section> {
    let proofs = Proofs(results.get(possession::KEY)?.unwrap_or_default());
    let operations: Vec<algorithms::Row> = results.get(algorithms::KEY)?.unwrap_or_default();
    let judged: [Finding; 4] = [
        ("A proof takes longer at each higher level".into(), proofs.growth()),
        ("Verifying takes about as long as proving".into(), proofs.balance()),
        ("The Go binding adds under a quarter".into(), proofs.through_go()),
        (
            "65536 parties give a third of the size, in 700 times the time".into(),
            proofs.many_parties(),
        ),
    ];
    let answer = proofs.times(SMALLEST, FEW, false).map(|(_, [prove, verify])| {
        let [prove, verify] = [prove.median, verify.median].map(number);
        format!("A {SMALLEST} key with its proof takes {prove} ms to make and {verify} ms to verify, where the study has 227 and 229 ms.")
    });
    let missing = proofs.0.iter().all(|row| !row.through_go).then(|| HOW_TO_GET.into());
    let frodo: Vec<_> = operations.iter().filter(|row| KEMS.contains(&row.name.as_str())).collect();
    Ok(Section::new("possession-study", "FrodoKEM's proof of possession, after Ramos, Esteves and Giron")
        .answer(answer.into_iter().chain([findings::tally(judged.iter().map(findings::verdict))]).chain(missing))
        .table(findings::table("possession-findings", "Do the study's findings still hold?", &judged))
        .chart(proofs.chart())
        .text(
            "The study ran the code of Güneysu et al. on another machine, with 31 parties and 26 \
             repetitions, which is enough for FrodoKEM-640 alone. We take 32 parties and as many \
             repetitions as each level needs. --quick leaves 65536 parties out. Our Go binding makes \
             and verifies keys with proofs, and does not encapsulate.",
        )
        .table(proofs.beside_the_study())
        .table(algorithms::times("possession-operations", "FrodoKEM without a proof", &frodo)))
}

fn published(row: &Row) -> Option<&'static Published> {
    let source = if row.through_go { RAMOS_IN_GO } else { RAMOS };
    let is_it = |it: &&Published| {
        it.source == source
            && it.name == row.name
            && Some(it.parties.next_power_of_two()) == row.parties
    };
    FIGURES.iter().find(is_it)
}

/// Whether `second` is within [`ALIKE`] of `first`, wherever in their intervals they lie.
fn alike(first: &Summary, second: &Summary) -> Verdict {
    let (least, most) = (second.low / first.high, second.high / first.low);
    match (1.0 / ALIKE <= least && most <= ALIKE, most < 1.0 / ALIKE || least > ALIKE) {
        (false, false) => Verdict::Unclear,
        (is_within, _) => is_within.into(),
    }
}

impl Proofs {
    /// The row, and its times for proving and verifying in milliseconds.
    fn times(&self, kem: &str, parties: u32, through_go: bool) -> Option<(&Row, [Summary; 2])> {
        let is_it = |row: &&Row| {
            row.name == kem && row.parties == Some(parties) && row.through_go == through_go
        };
        let row = self.0.iter().find(is_it)?;
        Some((row, [row.generate_us?, row.verify_us?].map(|us| us.scaled(1e-3))))
    }

    /// Judges each KEM by `one`, which gives a verdict and a figure.
    fn each(&self, unit: &str, one: impl Fn(&str) -> Option<(Verdict, f64)>) -> Option<Judgement> {
        let (verdicts, figures): (Vec<_>, Vec<_>) =
            KEMS.map(one).into_iter().collect::<Option<Vec<_>>>()?.into_iter().unzip();
        let evidence =
            format!("{} {unit}", figures.into_iter().map(number).collect::<Vec<_>>().join(", "));
        let rows = KEMS.iter().filter_map(|kem| self.times(kem, FEW, false));
        Some(Judgement::new(
            verdicts.into_iter().min()?,
            evidence,
            rows.map(|(row, _)| row.algorithm_status()),
        ))
    }

    fn growth(&self) -> Option<Judgement> {
        let proving = |kem: &str| self.times(kem, FEW, false).map(|(_, [prove, _])| prove);
        self.each("ms; the study has 227, 418, 723", |kem| {
            let (own, lower) =
                (proving(kem)?, KEMS.iter().take_while(|other| **other != kem).last());
            let verdict = lower.map_or(Some(Verdict::Holds), |lower| {
                Some(Verdict::of_less(&proving(lower)?, &own))
            });
            Some((verdict?, own.median))
        })
    }

    fn balance(&self) -> Option<Judgement> {
        self.each("times as long; the study has 1.01, 0.88, 1.01", |kem| {
            let (_, [prove, verify]) = self.times(kem, FEW, false)?;
            Some((alike(&prove, &verify), verify.median / prove.median))
        })
    }

    fn through_go(&self) -> Option<Judgement> {
        self.each("times as long to prove and verify; the study has 1.07, 1.04, 1.07", |kem| {
            let both =
                |go| self.times(kem, FEW, go).map(|(_, [prove, verify])| prove.plus(&verify));
            let (native, go) = (both(false)?, both(true)?);
            let verdict = if go.high <= native.low { Verdict::Holds } else { alike(&native, &go) };
            Some((verdict, go.median / native.median))
        })
    }

    fn many_parties(&self) -> Option<Judgement> {
        let ((few, [quick, _]), (many, [slow, _])) =
            (self.times(SMALLEST, FEW, false)?, self.times(SMALLEST, MANY, false)?);
        let (size, time) =
            (many.proof_bytes as f64 / few.proof_bytes as f64, slow.median / quick.median);
        let verdict = Verdict::from(size < 1.0 && time > 1.0)
            .with_amount(is_about(size, 1.0 / 3.0) && is_about(time, 700.0));
        let evidence = format!("{size:.2} of the size, in {time:.0} times the time");
        Some(Judgement::new(verdict, evidence, [many.algorithm_status()]))
    }

    fn chart(&self) -> Bars {
        let mut bars = Bars::new(
            "possession-study",
            "Making a key with its proof, with 32 parties",
            "CPU time",
            "ms",
        );
        bars.caption(
            "The median, with its 95% interval. The published times are another machine's.",
        );
        for (kem, go) in KEMS.iter().flat_map(|kem| [(kem, false), (kem, true)]) {
            let Some((row, [prove, _])) = self.times(kem, FEW, go) else { continue };
            let bar = Bar::of(
                "",
                *kem,
                if go { "through Go" } else { "native" },
                &prove,
                [row.algorithm_status()],
            );
            bars.add(bar.published(published(row).map(|it| it.prove_ms)));
        }
        bars
    }

    #[rustfmt::skip]
    fn beside_the_study(&self) -> Table {
        let mut table = Table::new("possession-study", "Proofs: ours, then the study's")
            .key("Name").key("Parties").key("Through Go")
            .number("Proving", "ms").number("Proving, study", "ms")
            .number("Verifying", "ms").number("Verifying, study", "ms")
            .number("Proof", "bytes").number("Proof, study", "bytes");
        for (row, theirs) in self.0.iter().filter_map(|row| Some((row, published(row)?))) {
            let [prove, verify] = [row.generate_us, row.verify_us].map(|us| us.map(|us| us.scaled(1e-3)));
            table.row([row.algorithm_status()], cells![
                &row.name, row.parties.map(|it| it.to_string()), row.through_go,
                prove, theirs.prove_ms, verify, theirs.verify_ms, row.proof_bytes, theirs.proof_bytes,
            ]);
        }
        table
    }
}
