//! `handshakes`, over emulated links and to a lab server.

#![allow(unsafe_code, reason = "signals and namespaces")]

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{MetadataExt, PermissionsExt},
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{Bench, OUT, PROGRAM, Running, ended_with, figure};

const ONE: &str = "handshakes --auth ML-KEM-768 --cache on --client-auth off";

#[test]
fn by_default_every_protocol_runs_with_and_without_caches_and_client_certificates() {
    let bench = Bench::new();
    let printed = bench.succeed("handshakes --rtt 10ms --runs 2");
    let rows = bench.rows("handshakes");
    let kinds = rows.iter().map(|row| {
        assert!(figure(row, "/send/min") >= 10.0 * figure(row, "/round_trips_needed"), "{row}");
        assert!(figure(row, "/ms_to_first_byte") >= figure(row, "/ms_to_authenticated"));
        assert!(
            figure(row, "/authentication/ms/median") > 0.0 && figure(row, "/server_cpu/min") > 0.0
        );
        format!(
            "{} {} {} {}",
            row["protocol"], row["cached"], row["mutual"], row["round_trips_needed"]
        )
    });
    let expected = [
        r#""tls13" false false 1"#,
        r#""kemtls" false false 1"#,
        r#""kemtls-pdk" true false 1"#,
        r#""kemtls" false true 2"#,
        r#""kemtls-pdk" true true 1"#,
        r#""tls13" false false 2"#,
        r#""tls13" true false 1"#,
        r#""tls13" false true 2"#,
        r#""tls13" true true 1"#,
    ];
    assert_eq!(kinds.collect::<Vec<_>>(), expected);
    assert_eq!(rows[0]["classical"], true);
    assert!(printed.contains("flight 2 (12 > 10): +1 round trip"), "{printed}");
    let link = &bench.results()["link"];
    assert!(link["congestion"] == "reno" && figure(link, "/emulator/late_us_max") > 0.0);
    assert_eq!(bench.read("handshakes.csv").lines().count(), 1 + expected.len());
}

#[test]
fn the_archive_runs_by_name_and_makes_no_other_hello_longer() {
    let bench = Bench::new();
    let printed = bench.succeed(
        "handshakes --groups X25519Kyber768Draft00,LightSaber --auth P256-NTRU-HPS-2048-509,Falcon-512 \
         --link loopback --runs 1",
    );
    bench.0.marks_every_algorithm("out", &printed);
    let rows = bench.rows("handshakes");
    assert!(rows.len() == 17 && rows[1..].iter().all(|row| row["status"] == "withdrawn"));
    for file in ["flights.csv", "report.html", "charts/handshakes-may-send.svg"] {
        assert!(bench.read(file).contains("candidate (round 3, 2021-11-01"), "{file}");
    }

    let config = kemtls::ClientConfig::builder().groups(["X25519"]).resumption(false);
    let signature = kemtls::ALGORITHMS.signature("ECDSA-P256").unwrap();
    let config = config.trust(kemtls::pki::Ca::new(signature, signature).unwrap().trust_store());
    let (config, name) = (config.max_message_size(16 << 20), "s000.lab.test".parse().unwrap());
    let client = kemtls::Connection::client(&config.build().unwrap(), &name).unwrap();
    assert_eq!(rows[0]["flights"][0]["bytes"], client.outgoing().len());
}

#[test]
fn a_comparison_says_when_the_links_differ() {
    let desk = Bench::new().0;
    for (folder, link) in [("near", "--rtt 2"), ("again", "--rtt 2"), ("far", "--rtt 4 --mtu 1280")]
    {
        desk.succeeds(&format!("{ONE} {link} --runs 1 --out {folder}"));
    }
    assert!(!desk.succeeds("report near again --out same").contains("links differ"));
    let printed = desk.succeeds("report near far --out both");
    desk.marks_every_algorithm("both", &printed);
    for words in ["links differ", "Run 1: near: 2 ms round trip", "Run 2: far: 4 ms round trip"] {
        assert!(
            printed.contains(words) && desk.read("both/report.html").contains(words),
            "{words}"
        );
    }
}

#[test]
fn a_sweep_has_a_row_for_each_link_with_its_tail_its_lines_and_its_samples() {
    let bench = Bench::new();
    let printed =
        bench.succeed(&format!("{ONE} --rtt 10ms --loss 0,1% --mtu 1280,1500,1280 --runs 20"));
    bench.0.marks_every_algorithm("out", &printed);
    let rows = bench.rows("handshakes");
    let links =
        rows.iter().map(|row| format!("{} {} {}", row["rtt_ms"], row["loss"], row["segment_size"]));
    let expected = ["10.0 0.0 1228", "10.0 0.0 1448", "10.0 0.01 1228", "10.0 0.01 1448"];
    assert_eq!(links.step_by(2).collect::<Vec<_>>(), expected);
    for row in &rows {
        assert!(
            figure(row, "/send/p95") >= figure(row, "/send/median") && row["send"]["p99"].is_null()
        );
        assert_eq!(row["send"]["samples"], 20);
    }
    assert_eq!(bench.rows("links").len(), 4);
    let lines = bench.read("charts/sweep-may-send-by-loss-mtu-1280.svg");
    assert!(lines.contains(">Median, ms<") && lines.contains(">p95, ms<"));
    assert!(
        bench
            .read("charts/distribution-first-byte-1-loss-mtu-1500.svg")
            .contains("Handshakes done")
    );

    let samples = bench.0.table("out/samples.csv");
    let is_last = |it: &&std::collections::HashMap<String, String>| {
        ["kind", "loss", "mtu", "quantity"].map(|column| &it[column])
            == ["PDK", "0.01", "1500", "send"]
    };
    let values: Vec<f64> =
        samples.iter().filter(is_last).map(|it| it["value"].parse().unwrap()).collect();
    assert_eq!(rows[7]["samples"]["send"], serde_json::json!(values));
    bench.fail(2, "choose --rtt 1,2", "only `handshakes` sweeps");
}

#[test]
fn a_client_can_have_an_algorithm_of_its_own() {
    let bench = Bench::new();
    bench.succeed("handshakes --auth ML-KEM-768 --client-alg ML-KEM-512 --cache both --link loopback --runs 1");
    for row in &bench.rows("handshakes")[1..] {
        assert!(row["mutual"] == true && row["client_alg"] == "ML-KEM-512", "{row}");
    }
    bench.fail(2, "handshakes --auth ML-KEM-768 --client-alg Ed25519", "no client can use Ed25519");
}

#[test]
fn another_stack_is_started_behind_the_link_and_its_cpu_time_is_read() {
    let bench = Bench::new();
    let run = |arguments: &str, server: &str| {
        let mut command = bench.command(arguments);
        command
            .args(["--server", "proxy", server])
            .env("PATH", super::search_path())
            .output()
            .unwrap()
    };
    // The shell stays, so the server is only a member of its process group.
    let serve = "kemtls serve --listen $ADDRESS --cert $CERT --key $KEY --echo; exit";
    ended_with(0, &run("handshakes --client-auth off --rtt 20ms --runs 3", serve));
    let rows = bench.rows("handshakes");
    let others: Vec<_> = rows.iter().filter(|row| row["server"] == "proxy").collect();
    assert_eq!(others.iter().map(|row| &row["round_trips_needed"]).collect::<Vec<_>>(), [1, 2]);
    for row in others {
        assert!(
            figure(row, "/send/min") >= 20.0 && figure(row, "/server_cpu/median") > 0.0,
            "{row}"
        );
    }
    for experiment in ["handshakes --quick", "load --quick"] {
        let printed = ended_with(1, &run(experiment, "echo no such cipher; exit 3"));
        assert!(
            printed.contains("no such cipher") && printed.contains("before it listened"),
            "{printed}"
        );
    }
}

#[test]
fn all_that_another_stacks_command_has_started_ends_even_when_the_lab_is_killed() {
    let bench = Bench::new();
    let mut command = bench.command("handshakes --link loopback --quick");
    command.args(["--server", "slow", r#"sleep 150 & echo $! > "$TMPDIR/id"; wait"#]);
    command.env("TMPDIR", bench.0.path(".")).stdout(Stdio::null()).stderr(Stdio::null());
    let lab = Running(command.spawn().unwrap());
    let id = || fs::read_to_string(bench.0.path("id")).unwrap_or_default();
    wait_until(|| id().ends_with('\n'));
    // An orphan that has ended may never be reaped, but it has no command line.
    let is_running = || {
        fs::read(format!("/proc/{}/cmdline", id().trim())).is_ok_and(|it| it.starts_with(b"sleep"))
    };
    wait_until(is_running);
    drop(lab);
    wait_until(|| !is_running());
}

#[test]
fn a_preset_can_be_changed_by_flags_and_is_recorded() {
    let bench = Bench::new();
    bench.succeed(&format!(
        "{ONE} --link LTE-M --loss 0 --jitter 0 --rate 100kbit --initcwnd 4 --runs 1"
    ));
    let (link, row) = (&bench.results()["link"]["emulated"], &bench.rows("handshakes")[1]);
    assert_eq!([figure(link, "/rtt_ms"), figure(link, "/mtu")], [120.0, 1358.0]);
    assert_eq!(
        [figure(row, "/segment_size"), figure(row, "/server_initial_window")],
        [1306.0, 4.0]
    );
    let bits = 8.0 * (figure(row, "/flights/0/bytes") + figure(row, "/flights/1/bytes"));
    assert!(figure(row, "/ms_to_send") >= 120.0 + bits / 100.0, "{row}");
}

#[test]
fn a_name_from_a_file_stays_text() {
    let bench = Bench::new();
    bench.0.write(
        "a.toml",
        "[[setup]]\nname = '=<script>x</script>'\ngroup = 'MLKEM512'\nauth = 'Ed25519'",
    );
    bench.succeed("handshakes --setups a.toml --link loopback --runs 1");
    assert_eq!(bench.rows("handshakes")[1]["name"], "=<script>x</script>");
    assert!(!bench.read("report.html").contains("<script>x"));
    assert!(
        !bench.read("handshakes.csv").lines().any(|line| line.trim_matches('"').starts_with('='))
    );
}

#[test]
fn a_wrong_call_names_its_cause() {
    let bench = Bench::new();
    bench.fail(2, "handshakes --auth ML-KEM-786", "did you mean ML-KEM-768?");
    bench.fail(2, "handshakes --groups McEliece348864", "use it as a certificate's key");
    bench.fail(2, "handshakes --loss 0.01", "such as 0.5%");
    bench.fail(2, "handshakes --rtt 5 --jitter 6", "lower --jitter");
    bench.fail(2, "handshakes --congestion warp", "these are: reno");
    bench.fail(2, "handshakes --link loopback --rtt 5", "not emulated");
    bench.fail(2, "handshakes --target 127.0.0.1:1 --rtt 5", "cannot be used with");
    bench.fail(1, "handshakes --setups none.toml", "none.toml: cannot read");
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120));
        thread::sleep(Duration::from_millis(20));
    }
}

/// As Ctrl-C does.
fn signal_group(leader: &Running, signal: i32) {
    // SAFETY: this takes numbers alone.
    unsafe { libc::kill(-(leader.0.id() as i32), signal) };
}

#[test]
fn a_later_interrupt_does_not_wait_for_the_handshake() {
    let bench = Bench::new();
    let mut command = bench.command(&format!("{ONE} --rtt 40s"));
    let mut run = Running(command.stderr(Stdio::piped()).process_group(0).spawn().unwrap());
    let mut lines = BufReader::new(run.0.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("handshakes: ")));
    while run.0.try_wait().unwrap().is_none() {
        signal_group(&run, libc::SIGINT);
        thread::sleep(Duration::from_millis(300));
    }
    assert_eq!(run.0.wait().unwrap().signal(), Some(libc::SIGINT));
}

#[test]
fn an_interrupted_run_keeps_what_it_measured() {
    let bench = Bench::new();
    let mut command = bench.command(&format!("{ONE} --rtt 10 --runs 10000"));
    let mut run = Running(
        command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().unwrap(),
    );
    wait_until(|| bench.0.path("out/results.json").exists());
    // Two at once, as from `timeout`. Two of one kind might merge.
    signal_group(&run, libc::SIGINT);
    signal_group(&run, libc::SIGTERM);
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
    assert_eq!(bench.results()["complete"], false);
    let rows = bench.rows("handshakes");
    assert!(rows.len() == 2 && rows.iter().all(|row| row["failures"] == 0));
    assert!(bench.read("report.html").contains("ML-KEM-768"));
}

#[test]
fn the_link_needs_no_root_and_no_other_program() {
    let (bench, program) = (Bench::new(), File::open(PROGRAM).unwrap());
    // By its descriptor, since its folder may be closed to others.
    let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
    command.args(format!("{ONE} --runs 1 {OUT}").split(' ')).current_dir(bench.0.path("."));
    if bench.0.path(".").metadata().unwrap().uid() == 0 {
        fs::set_permissions(bench.0.path("."), Permissions::from_mode(0o777)).unwrap();
        command.uid(65534).gid(65534);
    }
    ended_with(0, &command.env("PATH", "/nowhere").output().unwrap());
    assert!(figure(&bench.rows("handshakes")[1], "/ms_to_send") >= 50.0);
}

#[test]
fn where_namespaces_are_refused_it_says_what_to_do_and_loopback_works() {
    let bench = Bench::new();
    let without_namespaces = |arguments| {
        let mut command = bench.command(arguments);
        // A user without a mapping in its namespace may not make another.
        // SAFETY: the closure makes one system call.
        unsafe {
            command.pre_exec(|| match libc::unshare(libc::CLONE_NEWUSER) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            })
        };
        command.output().unwrap()
    };
    let printed = ended_with(1, &without_namespaces("handshakes"));
    for words in ["cannot make a user namespace", "sysctl", "--target", "--link loopback"] {
        assert!(printed.contains(words), "{printed}");
    }
    ended_with(0, &without_namespaces("handshakes --link loopback --runs 1"));
}

#[test]
fn a_target_is_a_lab_server_that_the_user_started() {
    let mut command = Command::new(PROGRAM);
    command.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped());
    let (mut server, mut line) = (Running(command.spawn().unwrap()), String::new());
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let (bench, address) = (Bench::new(), line.trim().strip_prefix("listening on ").unwrap());

    bench.succeed(&format!("handshakes --target {address} --runs 2"));
    let (link, rows) = (&bench.results()["link"], bench.rows("handshakes"));
    assert!(
        link["target"] == address
            && link["emulated"].is_null()
            && link["server_congestion"] == "reno"
    );
    assert!(rows.len() == 9 && rows.iter().all(|row| figure(row, "/rtt_ms") > 0.0));

    // Bound, so that no other test can take the port and listen.
    let deaf = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    deaf.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = deaf.local_addr().unwrap().as_socket().unwrap();
    bench.fail(1, &format!("handshakes --target {address}"), "cannot connect to");
}

#[test]
fn a_target_that_is_something_else_is_told_apart() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().take(2) {
            let _ = socket.unwrap().write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
    });
    Bench::new().fail(1, &format!("handshakes --target {address}"), "as `kemtls-lab serve` does");
}

#[test]
fn each_extension_is_switched_on_only_where_its_handshake_has_a_use_for_it() {
    let bench = Bench::new();
    bench.succeed(
        "handshakes --auth ML-KEM-768 --client-auth on --known-issuers both --kept-certificate both \
         --link loopback --runs 2",
    );
    let rows = bench.rows("handshakes");
    let [_, whole, known, pdk, kept] = &rows[..] else { panic!("{rows:?}") };
    assert!(known["known_issuers"] == true && kept["kept_certificate"] == true);
    let bytes = |row: &serde_json::Value| -> f64 {
        row["flights"].as_array().unwrap().iter().map(|flight| figure(flight, "/bytes")).sum()
    };
    for (before, after) in [(whole, known), (pdk, kept)] {
        let counted =
            figure(before, "/authentication/bytes") - figure(after, "/authentication/bytes");
        // The known issuer's name is in the request for a certificate too.
        assert!(counted > 9_000.0 && (bytes(before) - bytes(after) - counted).abs() < 100.0);
    }
}
