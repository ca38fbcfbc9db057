//! `choose`: its ranking, and the commands that it prints.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::Value;

use super::{Bench, Running, ended_with, figure, search_path};

/// Runs the printed commands, on a free port, and gives the report of the last of so many connections.
fn follow(bench: &Bench, printed: &str, connections: usize) -> Value {
    let shell = |line: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(bench.0.path(".")).env("PATH", search_path());
        command
    };
    let (mut servers, mut port) = (Vec::new(), String::new());
    for line in bench.results()["choice"]["commands"].as_array().unwrap() {
        let line = line.as_str().unwrap();
        assert!(printed.contains(line));
        if let Some(serve) = line.strip_suffix(" &") {
            let serve = format!("exec {}", serve.replace(":4433", ":0"));
            let mut server = Running(shell(&serve).stderr(Stdio::piped()).spawn().unwrap());
            let mut lines =
                BufReader::new(server.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
            let ready = lines.find(|line| line.contains("listening on")).unwrap();
            port = ready
                .split("127.0.0.1:")
                .nth(1)
                .unwrap()
                .chars()
                .take_while(char::is_ascii_digit)
                .collect();
            servers.push(server);
        } else if line.contains(" connect ") {
            let connect = line.replace("4433", &port) + " --report report.json";
            for _ in 0..connections {
                assert!(ended_with(0, &shell(&connect).output().unwrap()).starts_with("hello\n"));
            }
        } else {
            ended_with(0, &shell(line).output().unwrap());
        }
    }
    serde_json::from_str(&bench.0.read("report.json")).unwrap()
}

fn choose(arguments: &str) -> Vec<Value> {
    let bench = Bench::new();
    let printed = bench.succeed(&format!("choose --runs 3 {arguments}"));
    assert!(printed.replace('\n', " ").contains("the order may be chance"), "{printed}");
    // The archive's Falcon is a candidate of level 1, and the smallest signature.
    assert!(!bench.read("screening.csv").contains("Falcon") && !printed.contains("withdrawn"));
    bench.0.marks_every_algorithm("out", &printed);
    let ranking = bench.results()["choice"]["ranking"].as_array().unwrap().clone();
    let winner = &ranking[0];
    let report = follow(&bench, &printed, if winner["cached"] == true { 2 } else { 1 });
    for field in ["protocol", "group", "server_auth", "kept_certificate"] {
        assert_eq!(report[field], winner[field]);
    }
    assert_eq!(report["issuers_omitted"], winner["known_issuers"]);
    assert_eq!(report["client_auth"].is_string(), winner["mutual"]);
    assert_eq!(
        report["cached_certificate"],
        winner["cached"] == true && winner["protocol"] == "tls13"
    );
    assert!(
        ranking.last().unwrap()["classical"] == true && ranking.last().unwrap()["rank"].is_null()
    );
    ranking
}

#[test]
fn for_strangers_a_chain_that_fits_the_window_wins_and_its_commands_run() {
    let ranking = choose("--level 3 --rtt 200 --initcwnd 6");
    assert!(ranking[0]["protocol"] == "kemtls" && ranking[0]["known_issuers"] == true);
    let signed = ranking.iter().find(|place| place["protocol"] == "tls13").unwrap();
    assert!(signed["why"].as_str().unwrap().contains("flight 2 passes TCP's window"), "{signed}");
    assert!(figure(signed, "/ms/min") >= 600.0);
}

#[test]
fn for_known_servers_on_a_thin_link_pdk_wins_and_its_commands_run() {
    let ranking = choose(
        "--level 1 --known-server --client-auth --rtt 5 --rate 150kbit --by send --uplink-rate unlimited",
    );
    assert!(
        ranking[0]["protocol"] == "kemtls-pdk" && ranking[0]["kept_certificate"] == true,
        "{}",
        ranking[0]
    );
}
