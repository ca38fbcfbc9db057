//! Nothing that was measured, and no file of the user's, is lost.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::kit::{Desk, number};

const SHORT: &str = "algorithms --quick --alg X25519";

#[test]
fn earlier_results_are_replaced_only_with_force_and_only_by_new_ones() {
    let desk = Desk::new();
    desk.succeeds(&format!("{SHORT} --seed 1 --out run"));
    let first = desk.read("run/results.json");
    assert!(desk.fails(1, &format!("{SHORT} --out run")).contains("--force"));
    desk.fails(2, "algorithms --alg nonsense --force --out run");
    assert_eq!(desk.read("run/results.json"), first);
    desk.succeeds(&format!("{SHORT} --seed 2 --force --out run"));
    assert_eq!(desk.results("run")["seed"], 2);
}

#[test]
fn the_users_own_files_in_the_folder_are_kept() {
    let desk = Desk::new();
    let files = ["run/algorithms.csv", "run/report.html", "file"];
    files.iter().for_each(|file| desk.write(file, "mine"));
    desk.succeeds(&format!("{SHORT} --out run"));
    desk.succeeds("report run");
    assert!(desk.fails(1, &format!("{SHORT} --out file")).contains("file is not a folder"));
    assert_eq!(files.map(|file| desk.read(file)), ["mine"; 3]);
    assert!(desk.read("run/algorithms-2.csv").contains("X25519"));
    assert!(desk.read("run/report-2.html").contains("X25519"));
    assert!(
        !desk.path("run/algorithms-3.csv").exists() && !desk.path("run/report-3.html").exists()
    );
}

#[test]
fn without_out_each_run_gets_a_new_folder() {
    let desk = Desk::new();
    desk.succeeds(SHORT);
    desk.succeeds(SHORT);
    let folders = desk.path("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(folders.filter(|folder| folder.join("report.html").exists()).count(), 2);
}

#[test]
fn an_interrupted_or_killed_run_keeps_what_it_measured() {
    for (signal, status) in [("INT", Some(1)), ("TERM", Some(1)), ("KILL", None)] {
        let desk = Desk::new();
        let mut command = desk.command("cpu --runs 1000000 --out run");
        let errors = std::fs::File::create(desk.path("errors")).unwrap();
        let mut lab = command.stdout(Stdio::null()).stderr(errors).spawn().unwrap();
        let limit = Instant::now() + Duration::from_secs(120);
        while !desk.path("run/results.json").exists() && Instant::now() < limit {
            thread::sleep(Duration::from_millis(20));
        }
        Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", lab.id())).status().unwrap();
        assert_eq!(lab.wait().unwrap().code(), status);
        assert_eq!(desk.read("errors").contains("stopping after"), status.is_some());

        let results = desk.results("run");
        assert_eq!(results["complete"], false);
        assert!(number(&results["cpu"]["parts"][0]["us"]["hybrid"]["samples"]) >= 1.0);
        if status.is_none() {
            desk.succeeds("report run");
        }
        assert!(desk.read("run/report.html").contains("the run did not finish"));
    }
}
