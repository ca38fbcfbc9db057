//! `acme serve` as a process: its log and its signals.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    net::TcpStream,
};

use crate::kit::{OPEN, Process, World};

#[test]
fn a_log_that_nobody_reads_delays_neither_an_answer_nor_the_exit() {
    let world = World::new();
    let (reader, writer) = io::pipe().unwrap();
    let mut command = world.command(&world.serve_line(&world.storage("ca"), 10, OPEN));
    let mut server = Process::from(command.stderr(writer).spawn().unwrap());
    drop(command);
    let mut log = BufReader::new(reader).lines();
    assert!(log.next().unwrap().unwrap().starts_with("listening on"));
    // Each is a line of 1,000 characters, and a pipe holds 64 KiB.
    let (api, path) = (world.api(10), format!("/{}", "x".repeat(1000)));
    (0..100).for_each(|_| assert_eq!(api.get(&path).status, 404));
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    server.signal("TERM");
    assert!(server.exit().success());
}

#[test]
fn only_a_request_to_end_ends_it_and_the_database_is_then_whole_in_one_file() {
    let world = World::new();
    let mut server = world.replica("ca", 10, OPEN);
    for signal in ["HUP", "USR1", "HUP"] {
        server.process.signal(signal);
        assert_eq!(server.api.get("/directory").status, 200);
    }
    drop(TcpStream::connect(server.api.address).unwrap());
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    server.process.signal("TERM");
    assert!(server.process.exit().success());
    let log = server.process.log();
    assert!(log.contains("issued") && !log.contains("TLS"), "{log}");

    fs::copy(world.path("ca/acme.sqlite"), world.path("backup.sqlite")).unwrap();
    let _restored = world.replica("ca --database sqlite:backup.sqlite", 10, OPEN);
    world.ok("acme revoke a");
}
