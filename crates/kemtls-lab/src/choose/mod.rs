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
        path::{self, Path},
        view::Moment,
    },
    results::Results,
    run::{Finished, Lab, Options},
    view::{Section, Table, cells},
};
use ranking::Ranked;
use screening::{Candidates, Screened};

const KEY: &str = "choice";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    needs: Needs,
    /// Handshakes for each finalist
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = handshakes::runs())]
    runs: u32,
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
        let path = Path::open(&args.path, table, lab.seed())?;
        let (screened, finalists) = candidates.screen(&path, table)?;
        let clients = handshakes::prepare(&path, &finalists, table)?;
        let store = |lab: &mut Lab, rows: &[Row]| {
            let ranking = ranking::rank(rows, args.needs.by);
            let winner = ranking.first().filter(|place| place.rank.is_some());
            let commands = winner.map(|winner| commands::for_setup(&winner.setup));
            let (commands, screened) = (commands.unwrap_or_default(), screened.clone());
            lab.put(handshakes::KEY, rows)?;
            lab.put(KEY, &Choice { needs: args.needs, ranking, commands, screened })
        };
        handshakes::measure(lab, &path, &clients, |done| done < args.runs, args.runs, store)
    })
}

pub(crate) fn present(results: &Results) -> Result<Option<Section>> {
    let Some(Choice { needs, ranking, commands, screened }) = results.get(KEY)? else {
        return Ok(None);
    };
    let section = Section::new("choice", "The choice")
        .text(format!(
            "For level {}, with {}, where clients {} the server{}.",
            needs.level,
            if needs.allow_pure { "any post-quantum algorithm" } else { "hybrid algorithms alone" },
            if needs.known_server { "know" } else { "do not know" },
            if needs.client_auth { " and have certificates" } else { "" },
        ))
        .table(screening_table(&screened))
        .table(ranking_table(&ranking, needs.by));
    let Some(winner) = ranking.first().filter(|place| place.rank.is_some()) else {
        return Ok(Some(section));
    };
    let setup = &winner.setup;
    let mut advice =
        format!("Use {}, with {} for the CA. It is {}.", setup.title(), setup.issuer, winner.why);
    if setup.status != "standard" || setup.protocol != "tls13" {
        advice += " It is not yet a standard, so both ends need kemtls.";
    }
    if setup.protocol == "kemtls" && needs.by != Moment::Authenticated {
        advice += " That time needs --early. By default a client waits a round trip more, for the \
                   server's Finished.";
    }
    if setup.experimental {
        advice += " It has an experimental algorithm, whose number in TLS is private.";
    }
    if !winner.ms.has_interval() {
        advice += " With under six runs, the order may be chance.";
    }
    Ok(Some(if commands.is_empty() {
        section
            .text(advice)
            .text("The kemtls command lacks its algorithms; use the library with your table.")
    } else {
        section.text(advice).code(commands.join("\n"))
    }))
}

#[rustfmt::skip]
fn ranking_table(ranking: &[Ranked], by: Moment) -> Table {
    let mut table = Table::new("ranking", format!("The finalists, by the time {}", by.phrase()))
        .number("Rank", "")
        .key("Set-up")
        .key("Handshake")
        .number("Time", "ms")
        .number("Size", "bytes")
        .number("CPU", "ms").detail()
        .text("Why");
    for Ranked { rank, setup, ms, bytes, cpu_ms, why } in ranking {
        table.row(setup.about(), cells![*rank, &setup.name, setup.mode(), ms, *bytes, *cpu_ms, why]);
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
