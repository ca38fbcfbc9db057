//! What Kyber adds to the CPU time of an ECDHE handshake, after Intel's study of s2n-tls.

use anyhow::Result;
use kemtls_archive::tls12::Suite;
use kemtls_traits::Algorithms;

use super::findings::{self, Finding, Judgement, Verdict, is_about};
use crate::{
    cpu::{self, Kind, Plan, Study},
    interrupt,
    results::Results,
    run::{Finished, Lab, Options},
    status::AlgorithmStatus,
    view::{Bar, Bars, Section, Table, cells, number},
};

const NAME: &str = "hybrid-cpu";
/// Each with its name, and its key in the results.
const PROTOCOLS: [(Kind, &str, &str); 2] =
    [(Kind::Tls13, "TLS 1.3", "tls13"), (Kind::Tls12, "TLS 1.2", "tls12")];

/// Whole runs of s2n-tls's sample programs, without Kyber and with it, on a Xeon 8280.
const INTEL_CYCLES: [f64; 2] = [75_069_418.0, 75_623_477.0];
const INTEL_CYCLES_PER_US: f64 = 2700.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Runs of each protocol
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// CPU time for each flame graph, or 0 for none [default: 10, or 1 with --quick]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(..=600))]
    profile: Option<u32>,
    /// Make 11 handshakes with each group in a run, in place of 201
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: Options,
}

pub(super) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let groups = [table.group("P-256")?, table.group("P256-Kyber512")?];
    let authentication = table.key_algorithm("RSA")?;
    let (handshakes, seconds) = if args.quick { (11, 1) } else { (201, 10) };
    let (runs, profile_seconds) = (args.runs, args.profile.unwrap_or(seconds));
    Lab::run(table, &args.output, |lab| {
        for (kind, _, key) in PROTOCOLS {
            Plan { kind, groups, authentication, runs, handshakes, profile_seconds }
                .carry_out(lab, key)?;
            if interrupt::requested() {
                return Ok(());
            }
        }
        lab.put(super::KEY, NAME)
    })
}

pub(super) fn present(results: &Results) -> Result<Vec<Section>> {
    let (mut studies, mut sections) = (Vec::new(), Vec::new());
    for (kind, protocol, key) in PROTOCOLS {
        let Some(study) = results.get::<Study>(key)? else { continue };
        let Some(whole) = study.parts.first() else { continue };
        let section =
            Section::new(key, protocol).text(cpu::finding(&study, whole)).text(match kind {
                Kind::Tls12 => {
                    format!("The archive's {} against its {}.", Suite::Hybrid, Suite::Classical)
                }
                _ => "The engine, with TLS_AES_256_GCM_SHA384.".into(),
            });
        sections.push(cpu::details(section, &study, &format!("-{key}")));
        // The status beside it is Kyber's, not the protocol's.
        studies.push((format!("Kyber512 in {protocol}"), study));
    }
    if let Some((_, first)) = studies.first() {
        let judged = judge(&studies);
        let extras = studies.iter().filter_map(|(name, study)| {
            Some(format!("{} µs for {name}", number(study.parts.first()?.us.extra.median)))
        });
        let extras = extras.collect::<Vec<_>>().join(", and ");
        let answer =
            format!("Where Intel found about 200 µs, the extra CPU time here is {extras}.");
        let overview = Section::new(NAME, "The CPU cost of Kyber, after Intel")
            .answer([answer, findings::tally(judged.iter().map(findings::verdict))])
            .table(findings::table("hybrid-cpu-findings", "Do Intel's findings still hold?", &judged))
            .chart(extra(&studies))
            .text(format!(
            "A run makes {} full handshakes in memory with each group, in turns, and gives their \
             medians. The server has an RSA-3072 key, under an ECDSA CA. Intel counted the cycles \
             of whole programs, their start included, ten times each on a Xeon 8280 at 2.7 GHz. So \
             only its extra cost compares with ours, and that was other code on another machine.",
            first.handshakes_per_run.unwrap_or(1)
        ));
        sections
            .insert(0, overview.table(summary(&studies)).fold("Each run").table(runs(&studies)));
    }
    Ok(sections)
}

fn judge(studies: &[(String, Study)]) -> Vec<Finding> {
    let mut all = Vec::new();
    for (name, study) in studies {
        let Some(whole) = study.parts.first() else { continue };
        let (extra, base) = (whole.us.extra, whole.us.classical.median);
        let adds = match whole.us.is_significant() {
            Some(true) => (extra.median > 0.0).into(),
            _ => Verdict::Unclear,
        };
        let [median, low, high] = [extra.median, extra.low, extra.high].map(number);
        let share = format!("{:+.1}% of {} µs", 100.0 * extra.median / base, number(base));
        let theirs = intel_extra_cycles() / INTEL_CYCLES_PER_US;
        let is_far = extra.high < theirs / 2.0 || extra.low > theirs * 2.0;
        let amount = match [extra.low, extra.high].map(|end| is_about(end, theirs)) {
            [true, true] => Verdict::Holds,
            _ if is_far => Verdict::Fails,
            _ => Verdict::Unclear,
        };
        let judged =
            |verdict, evidence| Some(Judgement::new(verdict, evidence, study.about_both()));
        all.push((format!("{name} costs measurable CPU time"), judged(adds, share)));
        let evidence = format!("{median} µs, within {low} to {high}");
        all.push((
            format!("{name} costs about 200 µs, within a factor of 2"),
            judged(amount, evidence),
        ));
    }
    all
}

fn intel_extra_cycles() -> f64 {
    INTEL_CYCLES[1] - INTEL_CYCLES[0]
}

#[rustfmt::skip]
fn summary(studies: &[(String, Study)]) -> Table {
    let mut table = Table::new(NAME, "Both sides of a handshake: ours, then Intel's")
        .key("Handshake")
        .number("ECDHE", "µs").number("With Kyber", "µs")
        .number("Extra", "µs").number("Extra", "%").number("Extra", "cycles")
        .text("Significant");
    for (protocol, study) in studies {
        let Some(whole) = study.parts.first() else { continue };
        let (us, cycles) = (&whole.us, whole.cycles.as_ref().map(|cycles| cycles.extra.median));
        table.row(study.about_both(), cells![
            protocol, us.classical, us.hybrid,
            us.extra.median, 100.0 * us.extra.median / us.classical.median, cycles, us.is_significant(),
        ]);
    }
    let [without, with] = INTEL_CYCLES.map(|cycles| cycles / INTEL_CYCLES_PER_US);
    table.row([AlgorithmStatus::new("Intel's Kyber", "withdrawn", Some("as in s2n-tls"))], cells![
        "Intel's Kyber, whole programs", without, with,
        with - without, 100.0 * (with - without) / without, intel_extra_cycles(), None::<bool>,
    ]);
    table
}

fn extra(studies: &[(String, Study)]) -> Bars {
    let mut bars =
        Bars::new(NAME, "What Kyber adds to a handshake", "CPU time of both sides", "µs");
    bars.mark(intel_extra_cycles() / INTEL_CYCLES_PER_US, "Intel");
    bars.caption("The median of the runs, with its interval.");
    for (protocol, study) in studies {
        let Some(extra) = study.parts.first().map(|whole| whole.us.extra) else { continue };
        let bar = Bar::new("", protocol, "", extra.median, study.about_both());
        // An interval that holds zero is told in words, since a whisker would show a negative time.
        bars.add(if extra.excludes_zero() {
            bar.interval([extra.low, extra.high])
        } else {
            bar.tip("not significant")
        });
    }
    bars
}

#[rustfmt::skip]
fn runs(studies: &[(String, Study)]) -> Table {
    let mut table = Table::new("hybrid-cpu-runs", "Each run")
        .key("Handshake").key("Run")
        .number("ECDHE", "µs").number("With Kyber", "µs").number("Extra", "µs");
    for (protocol, study) in studies {
        for (&[without, with], run) in study.runs_us.iter().zip(1_u32..) {
            table.row(study.about_both(), cells![protocol, run.to_string(), without, with, with - without]);
        }
    }
    table
}
