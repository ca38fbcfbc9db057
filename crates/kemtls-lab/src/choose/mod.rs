//! `choose`: the best set-up for a security level and a link.
//!
//! Every group and every key is first screened without the link's delay. The best of each are then
//! combined, and measured on the link.

mod commands;
mod ranking;
mod screening;

use anyhow::Result;
use kemtls_traits::Algorithms;
use serde::{Deserialize, Serialize};

use crate::{
    handshakes::{
        self, Row,
        contest::Contest,
        path::{self, Record},
        view::Moment,
    },
    results::Results,
    run::{Finished, Lab, Options},
    setup,
    view::{Bar, Bars, Section, Table, cells, number},
};
use ranking::Ranked;
use screening::{Candidates, Screened};

const KEY: &str = "choice";
/// So many finalists fit the first screen, with the commands.
const CHARTED: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    needs: Needs,
    /// Handshakes for each finalist [default: 20]
    #[arg(long, value_name = "N", value_parser = handshakes::runs())]
    runs: Option<u32>,
    /// Make 6 handshakes of each
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    path: path::Flags,
    #[command(flatten)]
    output: Options,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::Args)]
struct Needs {
    /// The least NIST security category, of every algorithm
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=5))]
    level: u8,
    /// Clients know the server's key, from an earlier connection or because it is pinned
    #[arg(long, visible_alias = "cache")]
    known_server: bool,
    /// Clients have certificates too
    #[arg(long)]
    client_auth: bool,
    /// Consider post-quantum algorithms with no classical half too
    #[arg(long)]
    allow_pure: bool,
    /// Rank by the time until this
    #[arg(long, value_name = "MOMENT", default_value = "first-byte")]
    by: Moment,
}

/// `choice` in the results.
#[derive(Serialize, Deserialize)]
struct Choice {
    #[serde(flatten)]
    needs: Needs,
    /// The winner first, and the classical row last.
    ranking: Vec<Ranked>,
    /// Empty if `kemtls` lacks one of the winner's algorithms.
    commands: Vec<String>,
    screened: Vec<Screened>,
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let candidates = Candidates::new(args.needs, table)?;
    Lab::run(table, &args.output, |lab| {
        let path = args.path.open(table, lab.seed())?;
        let (screened, finalists) = candidates.screen(&path, table)?;
        let clients = handshakes::prepare(&path, &finalists, table)?;
        let store = |lab: &mut Lab, rows: &[Row], links: &[Record]| {
            let ranking = ranking::rank(rows, args.needs.by);
            let winner = ranking.first().filter(|place| place.rank.is_some());
            let commands = winner.map(|winner| commands::for_setup(&winner.setup));
            let (commands, screened) = (commands.unwrap_or_default(), screened.clone());
            lab.put(handshakes::KEY, rows).and_then(|()| handshakes::store_links(lab, links))?;
            lab.put(KEY, &Choice { needs: args.needs, ranking, commands, screened })
        };
        let runs = args.runs.unwrap_or(if args.quick { handshakes::QUICK_RUNS } else { 20 });
        handshakes::measure(lab, &clients, |begun| begun < runs, runs, store)
    })
}

pub(crate) fn present(results: &Results, rows: &[Row]) -> Result<Option<Section>> {
    let Some(Choice { needs, ranking, commands, screened }) = results.get(KEY)? else {
        return Ok(None);
    };
    let winner = ranking.first().filter(|place| place.rank.is_some());
    let mut section = Section::new("choice", "The choice")
        .answer(winner.map(|winner| answer(winner, &ranking, rows, needs)).unwrap_or_default())
        .note(setup::note(ranking.iter().map(|place| &place.setup)))
        .chart(chart(&ranking, needs.by));
    if let Some(winner) = winner {
        section = match commands.is_empty() {
            true => section
                .text("The kemtls command lacks its algorithms; use the library with your table."),
            false => section.code(commands.join("\n")),
        };
        section = cautions(winner, needs).into_iter().fold(section, Section::text);
    }
    let section = section
        .table(ranking_table(&ranking, needs.by))
        .fold("All that was considered")
        .text(format!(
            "For level {}, with {}, where clients {} the server{}.",
            needs.level,
            if needs.allow_pure { "any post-quantum algorithm" } else { "hybrid algorithms alone" },
            if needs.known_server { "know" } else { "do not know" },
            if needs.client_auth { " and have certificates" } else { "" },
        ))
        .table(screening_table(&screened));
    Ok(Some(section))
}

/// The best of the finalists that use another protocol than the winner.
fn rival(ranking: &[Ranked]) -> Option<&Ranked> {
    let protocol = &ranking.first()?.setup.protocol;
    ranking.iter().find(|place| place.rank.is_some() && place.setup.protocol != *protocol)
}

fn answer(winner: &Ranked, ranking: &[Ranked], rows: &[Row], needs: Needs) -> Vec<String> {
    let Ranked { setup, why, ms, .. } = winner;
    let against = rival(ranking)
        .map(|it| format!(", against {} ms for {}", number(it.ms.median), it.setup.title()));
    let row = |place: &Ranked| rows.iter().find(|row| row.setup == place.setup);
    let contest = row(winner).zip(rival(ranking).and_then(row));
    let turning =
        contest.and_then(|(winner, rival)| Contest::new(winner, rival, needs.by).turning_point());
    let advice = [
        format!(
            "At level {}, use {}, with {} for the CA.",
            needs.level,
            setup.title(),
            setup.issuer
        ),
        format!(
            "It is {why}, and takes {} ms {}{}.",
            number(ms.median),
            needs.by.phrase(),
            against.unwrap_or_default()
        ),
    ];
    advice.into_iter().chain(turning.map(|point| point.sentence())).collect()
}

/// One paragraph, or none.
fn cautions(Ranked { setup, ms, .. }: &Ranked, needs: Needs) -> Option<String> {
    let all = [
        (
            setup.status != "standard" || setup.protocol != "tls13" || setup.savings.known_issuers,
            "It is not yet a standard, so both ends need kemtls.",
        ),
        (
            setup.protocol == "kemtls" && needs.by != Moment::Authenticated,
            "That time needs --early. By default a client waits a round trip more, for the server's Finished.",
        ),
        (setup.experimental, "It has an experimental algorithm, whose number in TLS is private."),
        (!ms.has_interval(), "With under six runs, the order may be chance."),
    ];
    let due: Vec<&str> =
        all.into_iter().filter_map(|(is_due, words)| is_due.then_some(words)).collect();
    (!due.is_empty()).then(|| due.join(" "))
}

fn chart(ranking: &[Ranked], by: Moment) -> Bars {
    let mut bars =
        Bars::new("choice", "The best finalists", &format!("Time {}", by.phrase()), "ms");
    bars.order(setup::HANDSHAKES);
    bars.caption("The median, with its 95% interval.");
    let rival = rival(ranking).and_then(|place| place.rank);
    for (Ranked { rank, setup, ms, why, .. }, at) in ranking.iter().zip(0..) {
        if at < CHARTED || rank.is_none() || *rank == rival {
            let label = rank.map_or(setup.name.clone(), |rank| format!("{rank}. {}", setup.name));
            bars.add(Bar::of("", label, setup.handshake(), ms, setup.about()).tip(why));
        }
    }
    bars
}

#[rustfmt::skip]
fn ranking_table(ranking: &[Ranked], by: Moment) -> Table {
    let mut table = Table::new("ranking", format!("The finalists, by the time {}", by.phrase()))
        .number("Rank", "")
        .key("Set-up")
        .key("Handshake")
        .number("Time", "ms").number("p95", "ms")
        .number("Size", "bytes")
        .number("CPU", "ms").detail()
        .text("Why");
    for Ranked { rank, setup, ms, bytes, cpu_ms, why } in ranking {
        table.row(setup.about(), cells![*rank, &setup.name, setup.mode(), ms, ms.p95, *bytes, *cpu_ms, why]);
        table.identify(setup.identity(Default::default()));
    }
    table
}

#[rustfmt::skip]
fn screening_table(screened: &[Screened]) -> Table {
    let caption = "Screening: each group and each key, measured without the link's delay";
    let mut table = Table::new("screening", caption)
        .key("Set-up").detail()
        .key("Handshake").detail()
        .number("Size", "bytes").detail()
        .number("CPU", "ms").detail()
        .number("Estimate on the link", "ms").detail();
    for Screened { setup, bytes, cpu, estimated_ms } in screened {
        table.row(setup.about(), cells![&setup.name, setup.mode(), *bytes, cpu, *estimated_ms]);
    }
    table
}
