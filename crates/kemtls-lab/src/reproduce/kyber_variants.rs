//! Kyber with other symmetric functions, and without its re-encryption, after Ferro et al.

use anyhow::Result;
use kemtls_traits::Algorithms;
use serde_json::Value;

use super::findings::{self, Finding, Judgement, Verdict, is_about};
use crate::{
    algorithms::{Effort, Row},
    firmware::{
        self, IN_SOFTWARE,
        published::{ON_A_HOST, ON_THE_DEVICE, Published},
    },
    results::Results,
    run::{Finished, Lab, Options},
    stats::Summary,
    timing::Memory,
    view::{Bar, Bars, Section, Table, cells, number},
};

pub(super) const NAME: &str = "kyber-variants";
const BASE: &str = "round 3";
const SOFTWARE: &str = "AES and SHA-2 in software";
const HARDWARE: &str = "with the CPU's instructions";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take fewer samples
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    firmware: firmware::Flag,
    #[command(flatten)]
    output: Options,
}

pub(super) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let figures = args.firmware.read()?;
    Lab::run(table, &args.output, |lab| {
        lab.put(super::KEY, NAME)?;
        firmware::measure(lab, figures.as_ref(), Effort::new(args.quick))
    })
}

/// What was measured here, and on the device.
struct Measured {
    rows: Vec<Row>,
    device: Option<Value>,
    /// Whether this CPU has instructions for AES, and for SHA-2.
    instructions: [bool; 2],
}

pub(super) fn present(results: &Results) -> Result<Section> {
    let has =
        |names: &[&str]| results.machine.cpu_features.iter().any(|it| names.contains(&it.as_str()));
    let measured = Measured {
        rows: results.get(firmware::HOST_KEY)?.unwrap_or_default(),
        device: firmware::stored(results)?,
        instructions: [has(&["aes"]), has(&["sha", "sha2"])],
    };
    let judged = measured.judge();
    let change =
        |ending| Some(format!("{:+.0}%", 100.0 * (measured.ratio("v1", ending)?.median - 1.0)));
    let answer = change(IN_SOFTWARE).map(|software| {
        let hardware = change("").filter(|_| measured.instructions[0]);
        let hardware = hardware.map(|change| format!(", and by {change} {HARDWARE}")).unwrap_or_default();
        format!("AES in place of SHAKE (v1) changes Kyber512's time by {software} in software, as the study ran it{hardware}.")
    });
    let tally = findings::tally(judged.iter().map(findings::verdict));
    let missing = measured.device.is_none().then(|| firmware::HOW_TO_GET.into());
    Ok(Section::new(NAME, "Kyber's variants, after Ferro et al.")
        .answer(answer.into_iter().chain([tally]).chain(missing))
        .table(findings::table("variants-findings", "Do the study's findings still hold?", &judged))
        .chart(measured.chart())
        .text(
            "v1 takes AES-256-CTR for SHAKE, v2 takes SHA-2 for SHA-3, and 90s both. CPA leaves out \
             the re-encryption, and is safe for one use of a key only. The study ran the reference \
             code on an Intel i5 and on a KL25Z; ours is the firmware's code. A time is that of all \
             three operations, and on this machine only the order is judged.",
        )
        .table(measured.beside_the_study()))
}

fn published<'a>(figures: &'a [Published], variant: &str, level: u32) -> Option<&'a Published> {
    figures.iter().find(|it| it.variant == variant && it.level == level)
}

fn published_ratio(figures: &[Published], variant: &str) -> Option<f64> {
    let total = |variant| published(figures, variant, 512).map(|it| it.kcycles.iter().sum::<f64>());
    Some(total(variant)? / total(BASE)?)
}

fn kib(memory: Option<Memory>) -> Option<f64> {
    memory.map(|peak| (peak.stack_bytes as f64 + peak.heap_bytes.unwrap_or(0) as f64) / 1024.0)
}

impl Measured {
    fn row(&self, variant: &str, level: u32, ending: &str) -> Option<&Row> {
        let name = firmware::name(variant, level) + ending;
        self.rows.iter().find(|row| row.name == name)
    }

    /// A variant's time over round 3's.
    fn ratio(&self, variant: &str, ending: &str) -> Option<Summary> {
        let base = self.row(BASE, 512, "")?.total_us()?;
        Some(self.row(variant, 512, ending)?.total_us()?.scaled(1.0 / base.median))
    }

    fn judge(&self) -> Vec<Finding> {
        let [aes, sha2] = self.instructions;
        let all = [
            ("v1 (AES) is slower than round 3", self.order("v1", IN_SOFTWARE)),
            (
                "v1 is slower with the CPU's AES instructions too",
                self.order("v1", "").filter(|_| aes),
            ),
            ("v2 (SHA-2) is a little faster than round 3", self.order("v2", IN_SOFTWARE)),
            (
                "v2 is faster with the CPU's SHA instructions too",
                self.order("v2", "").filter(|_| sha2),
            ),
            ("CPA is faster than round 3", self.order("CPA", "")),
            ("CPA decapsulates in half the memory", self.memory_of_cpa()),
            ("Time and memory grow with the level", self.growth()),
            ("On a Cortex-M0+, v1 takes twice round 3's time", self.on_the_device("v1")),
            ("On a Cortex-M0+, CPA takes half its time", self.on_the_device("CPA")),
        ];
        all.map(|(claim, judged)| (claim.into(), judged)).into()
    }

    /// Whether the variant is on the same side of round 3 as in the study.
    fn order(&self, variant: &str, ending: &str) -> Option<Judgement> {
        let (ours, base) = (self.ratio(variant, ending)?, self.ratio(BASE, "")?);
        let theirs = published_ratio(ON_A_HOST, variant)?;
        let verdict = if theirs < 1.0 {
            Verdict::of_less(&ours, &base)
        } else {
            Verdict::of_less(&base, &ours)
        };
        let evidence =
            format!("{:.2} times round 3's time; the study has {theirs:.2}", ours.median);
        Some(Judgement::new(
            verdict,
            evidence,
            [self.row(variant, 512, ending)?.algorithm_status()],
        ))
    }

    fn memory_of_cpa(&self) -> Option<Judgement> {
        let (cpa, base) = (self.row("CPA", 512, "")?, self.row(BASE, 512, "")?);
        let (less, more) = (kib(cpa.decaps_memory)?, kib(base.decaps_memory)?);
        let verdict = Verdict::from(less < more).with_amount(less / more <= 0.75);
        let evidence = format!(
            "{} against {} KiB; the study has 8.6 against 17.1",
            number(less),
            number(more)
        );
        Some(Judgement::new(verdict, evidence, [cpa.algorithm_status()]))
    }

    fn growth(&self) -> Option<Judgement> {
        let rows = [512, 768, 1024].map(|level| self.row(BASE, level, ""));
        let figures = rows.map(|row| Some((row?.total_us()?, kib(row?.decaps_memory)?)));
        let [Some(small), Some(middle), Some(large)] = figures else { return None };
        let time = Verdict::of_less(&small.0, &middle.0).min(Verdict::of_less(&middle.0, &large.0));
        let [us, kib] =
            [[small, middle, large].map(|it| it.0.median), [small, middle, large].map(|it| it.1)];
        let evidence = format!(
            "{} µs; {} KiB to decapsulate",
            us.map(number).join(", "),
            kib.map(number).join(", ")
        );
        let verdict = time.with_amount(small.1 < middle.1 && middle.1 < large.1);
        Some(Judgement::new(
            verdict,
            evidence,
            rows.into_iter().flatten().map(Row::algorithm_status),
        ))
    }

    fn on_the_device(&self, variant: &str) -> Option<Judgement> {
        let total = |variant| {
            firmware::kcycles(self.device.as_ref()?, variant).map(|it| it.iter().sum::<f64>())
        };
        let (ours, theirs) =
            (total(variant)? / total(BASE)?, published_ratio(ON_THE_DEVICE, variant)?);
        let verdict = Verdict::from((ours < 1.0) == (theirs < 1.0))
            .with_amount(is_about(ours - 1.0, theirs - 1.0));
        let evidence =
            format!("{ours:.2} times round 3's modelled cycles; the study has {theirs:.2}");
        Some(Judgement::new(verdict, evidence, [firmware::algorithm_status(variant, 512)]))
    }

    fn chart(&self) -> Bars {
        let mut bars =
            Bars::new(NAME, "Kyber512's variants on this machine", "Time against round 3's", "×");
        bars.mark(1.0, BASE);
        let all = [
            ("v1", IN_SOFTWARE, SOFTWARE),
            ("v1", "", HARDWARE),
            ("v2", IN_SOFTWARE, SOFTWARE),
            ("v2", "", HARDWARE),
            ("CPA", "", "no AES or SHA-2"),
        ];
        for (variant, ending, series) in all {
            if let Some((row, ratio)) =
                self.row(variant, 512, ending).zip(self.ratio(variant, ending))
            {
                let bar = Bar::of("", &row.name, series, &ratio, [row.algorithm_status()]);
                bars.add(bar.published(published_ratio(ON_A_HOST, variant)));
            }
        }
        bars
    }

    #[rustfmt::skip]
    fn beside_the_study(&self) -> Table {
        let mut table = Table::new("variants-study", "Ours with AES and SHA-2 in software, then the study's on an Intel i5").key("Name");
        for operation in ["Keygen", "Encaps", "Decaps"] {
            table = table.number(operation, "µs").number(&format!("{operation}, study"), "kcycles");
        }
        table = table.number("Decaps memory", "KiB").number("Memory, study", "KiB");
        for Published { variant, level, kcycles: [keygen, encaps, decaps], memory, .. } in ON_A_HOST {
            let Some(row) = self.row(variant, *level, IN_SOFTWARE).or(self.row(variant, *level, "")) else { continue };
            table.row([row.algorithm_status()], cells![
                &row.name, row.keygen_us, *keygen, row.encaps_us, *encaps, row.decaps_us, *decaps,
                kib(row.decaps_memory), memory.map(|memory| memory[2]),
            ]);
        }
        table
    }
}
