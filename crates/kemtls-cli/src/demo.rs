//! `kemtls demo`: real handshakes over loopback, and what KEMTLS and PDK save.

mod measure;
mod modes;

use std::time::Duration;

use self::{
    measure::{Measured, RUNS},
    modes::{KEMTLS, MAIN_MODES, PDK, SIGNED, SIGNED_CACHED},
};
use crate::{
    failure::Failure,
    options::{DEFAULT_CA, DEFAULT_GROUP},
    output, report,
};

const OPENING: &str = "\
A TLS server proves who it is by signing the handshake, and post-quantum signatures are large.
KEMTLS proves it with a smaller KEM (key encapsulation) exchange instead, and its variant PDK
also leaves out the certificate when the client has the server's key already.
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also show client certificates, resumption, fall-backs and the code-based KEMs
    #[arg(long)]
    all: bool,
    /// Print a JSON list of the objects that `connect --report` writes, one for each mode of --all
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let rows = measure::all(&modes::make(args.all || args.json)?)?;
    if args.json {
        let reports = rows.iter().map(|row| report::json(&row.negotiated, row.stats));
        return output::print_json(&reports.collect());
    }
    let table = if args.all { full_table(&rows) } else { short_table(&rows) };
    let conclusion = conclusion(&rows).ok_or(Failure::new("a handshake was not measured"))?;
    output::print(&format!("{OPENING}\n{table}\n{conclusion}"))
}

fn short_table(rows: &[Measured]) -> String {
    let mut lines =
        vec![["handshake", "server's key", " bytes", "    ms", "round trips"].map(String::from)];
    lines.extend(MAIN_MODES.iter().filter_map(|label| find(rows, label)).map(|row| {
        [
            row.label.into(),
            row.negotiated.server_auth.algorithm.to_string(),
            format!("{:>6}", row.bytes()),
            format!("{:>6.2}", row.milliseconds()),
            match row.round_trips_if_early == row.round_trips {
                true => row.round_trips.to_string(),
                false => format!("{} ({} with --early)", row.round_trips, row.round_trips_if_early),
            },
        ]
    }));
    format!(
        "{}\n\
         Each row is a real handshake over loopback. Bytes count both directions. The time (a median\n\
         of {RUNS} runs) and the round trips count until the client may send data; on a real network\n\
         each round trip adds its delay. With --early, `connect` and `tunnel` send before the server's\n\
         Finished, without full forward secrecy. The post-quantum rows all use {DEFAULT_GROUP} and one\n\
         throw-away CA. `demo --all` shows more kinds of handshake.\n",
        output::table(&lines)
    )
}

fn full_table(rows: &[Measured]) -> String {
    let heading = [
        "handshake",
        "protocol",
        "key exchange",
        "server's key",
        "client's key",
        " sent",
        "received",
        "round trips",
        "    ms",
    ];
    let mut lines = vec![heading.map(String::from)];
    lines.extend(rows.iter().map(|row| {
        let Measured { label, negotiated, stats, round_trips, round_trips_if_early } = row;
        let early = |figure| match round_trips == round_trips_if_early {
            true => String::new(),
            false => format!(" ({figure})"),
        };
        let early_time = format!("{:.2}", milliseconds(stats.time_to_send));
        [
            (*label).into(),
            negotiated.protocol.to_string(),
            negotiated.group.to_string(),
            negotiated.server_auth.algorithm.to_string(),
            negotiated.client_auth.map_or("-".into(), |auth| auth.algorithm.to_string()),
            format!("{:>5}", stats.bytes_sent),
            format!("{:>8}", stats.bytes_received),
            format!("{round_trips}{}", early(round_trips_if_early.to_string())),
            format!("{:>6.2}{}", row.milliseconds(), early(early_time)),
        ]
    }));
    format!(
        "{}\n\
         Each row is a real handshake over loopback, with the bytes that the client sent and received.\n\
         The time (a median of {RUNS} runs) and the round trips count until the client may send data.\n\
         Those in brackets hold with --early, when `connect` and `tunnel` send before the server's\n\
         Finished, without full forward secrecy. Each chain is a leaf and an issuer, signed with\n\
         {DEFAULT_CA}, or in the ECDSA and ML-DSA rows with that algorithm.\n",
        output::table(&lines)
    )
}

fn conclusion(rows: &[Measured]) -> Option<String> {
    let [signed, cached, kemtls, pdk] =
        [SIGNED, SIGNED_CACHED, KEMTLS, PDK].map(|it| find(rows, it));
    let (signed, cached, kemtls, pdk) = (signed?, cached?, kemtls?, pdk?);
    Some(format!(
        "Against signed post-quantum TLS, in this run:\n  \
         KEMTLS {}.\n  \
         PDK {}.\n  \
         Even against signed TLS with a cached certificate, PDK {}.\n",
        comparison(kemtls, signed),
        comparison(pdk, signed),
        saving(pdk.bytes(), cached.bytes()),
    ))
}

fn comparison(ours: &Measured, theirs: &Measured) -> String {
    let bytes = saving(ours.bytes(), theirs.bytes());
    let gain = theirs.milliseconds() - ours.milliseconds();
    let time = format!("{:.2} ms {}", gain.abs(), if gain < 0.0 { "more" } else { "less" });
    let trips = match ours.round_trips.saturating_sub(theirs.round_trips) {
        0 => "no extra round trip".into(),
        1 => "one more round trip".into(),
        extra => format!("{extra} more round trips"),
    };
    let is_won_back = (ours.round_trips_if_early..ours.round_trips).contains(&theirs.round_trips);
    let remedy = if is_won_back { ", which --early avoids" } else { "" };
    format!("{bytes}. It took {time} and {trips}{remedy}")
}

fn saving(ours: usize, theirs: usize) -> String {
    let (verb, bytes) = (if ours <= theirs { "saved" } else { "added" }, ours.abs_diff(theirs));
    format!("{verb} {bytes} bytes ({:.0}%)", 100.0 * bytes as f64 / theirs as f64)
}

fn find<'a>(rows: &'a [Measured], label: &str) -> Option<&'a Measured> {
    rows.iter().find(|row| row.label == label)
}

fn milliseconds(time: Option<Duration>) -> f64 {
    time.map_or(f64::NAN, kemtls::report::milliseconds)
}
