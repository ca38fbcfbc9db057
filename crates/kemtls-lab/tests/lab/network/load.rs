//! `load`, against our server and a named one.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use kemtls::{ALGORITHMS, Identity, ServerConfig, blocking::Stream, pki};

use super::{Bench, figure};

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";

#[test]
fn at_a_fixed_rate_each_request_gets_a_checked_handshake() {
    let bench = Bench::new();
    bench.succeed("load --rate 50 --duration 400ms --size 5000 --timeout 60s");
    let rows = bench.rows("load");
    let protocols: Vec<_> = rows.iter().map(|row| row["protocol"].as_str().unwrap()).collect();
    assert_eq!(protocols, ["tls13", "kemtls", "kemtls-pdk", "tls13", "tls13"]);
    for row in &rows {
        assert_eq!(
            ["/requests", "/handshakes", "/errors"].map(|at| figure(row, at)),
            [20.0, 20.0, 0.0]
        );
        assert!(figure(row, "/requests_per_second") <= 50.0);
        assert!(figure(row, "/p99_ms") >= figure(row, "/p50_ms") && figure(row, "/p50_ms") > 0.0);
        assert!(
            figure(row, "/server_cpu_seconds") > 0.0
                && figure(row, "/server_peak_memory_bytes") > 1e6
        );
        assert!(figure(row, "/bytes_received") > 20.0 * 5000.0);
    }
    // A cache spares a chain of 11 kB each time.
    let received = |at: usize| figure(&rows[at], "/bytes_received") / 20.0;
    assert!(received(1) - received(2) > 10_000.0 && received(3) - received(4) > 10_000.0);
}

#[test]
fn rates_rise_over_a_link_until_it_is_saturated() {
    let bench = Bench::new();
    // The link carries about 25 such answers a second.
    bench.succeed(
        "load --rate 200,2,400 --link-rate 2Mbit --rtt 20ms --size 8000 --auth Ed25519 --cache off \
         --duration 500ms --timeout 60s",
    );
    let rows = bench.rows("load");
    assert!(rows.iter().all(|row| row["offered_rate"] != 400), "saturation ends the rise");
    assert!(rows.len() == 4 && rows[0]["offered_rate"] == 2 && rows[3]["offered_rate"] == 200);
    for row in &rows {
        assert!(figure(row, "/latency/min") >= 60.0 && row["latency"]["median"] == row["p50_ms"]);
        assert!(figure(row, "/generator_cpu_seconds") > 0.0 && figure(row, "/link/rtt_ms") == 20.0);
    }
    // A row has one p99.
    assert!(rows[3]["latency"]["p99"] == rows[3]["p99_ms"] && rows[3].get("p99").is_none());
    assert!(bench.read("charts/load-curve.svg").contains("Latency against throughput"));
}

#[test]
fn too_few_requests_at_a_time_are_not_taken_for_a_saturated_server() {
    // A request takes three round trips, so one at a time makes at most 17 a second.
    let printed = Bench::new().succeed(
        "load --rate 2,100 --concurrency 1 --rtt 20ms --groups X25519 --auth Ed25519 --cache off \
         --duration 400ms --timeout 60s",
    );
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for words in ["raise --concurrency", "a second by --concurrency 1", "0 of the 1 set-ups"] {
        assert!(printed.contains(words), "{printed}");
    }
}

#[test]
fn kept_connections_need_no_further_handshakes() {
    let bench = Bench::new();
    let printed = bench.succeed("load --keep-alive --concurrency 3 --duration 600ms --auth P384-Saber --client-auth --timeout 60s");
    bench.0.marks_every_algorithm("out", &printed);
    assert!(bench.read("charts/load-rate.svg").contains("withdrawn (round 3"));
    for row in bench.rows("load") {
        assert!(figure(&row, "/requests") >= 18.0 && figure(&row, "/handshakes") <= 3.0, "{row}");
        assert_eq!(row["errors"], 0);
    }
}

/// An HTTPS server that answers once on each connection, and hangs up. `choose` picks by the
/// connection's number which of two certificates it shows, and its answer.
fn named_server(bench: &Bench, choose: fn(usize) -> (usize, &'static str)) -> String {
    let signature = ALGORITHMS.signature("ECDSA-P256").unwrap();
    let ca = pki::Ca::new(signature, signature).unwrap();
    bench.0.write("root.pem", ca.root().to_pem());
    let configs = ["ECDSA-P256", "Ed25519"].map(|key| {
        let request = pki::Request::new(&["127.0.0.1"], ALGORITHMS.key_algorithm(key).unwrap());
        let identity: Identity = ca.issue(&request).unwrap();
        ServerConfig::builder().identity(identity).build().unwrap()
    });
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (number, socket) in listener.incoming().enumerate().take(1000) {
            let (certificate, answer) = choose(number);
            let config = configs[certificate].clone();
            thread::spawn(move || -> std::io::Result<()> {
                let mut stream = BufReader::new(Stream::accept(&config, socket?)?);
                let head: Vec<_> = (&mut stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let is_right = head.first().is_some_and(|line| line == "GET /a?b HTTP/1.1");
                let answer = if is_right { answer } else { "HTTP/1.1 404 Not Found\r\n\r\n" };
                stream
                    .get_mut()
                    .write_all(answer.as_bytes())
                    .and_then(|()| stream.get_mut().close())
            });
        }
    });
    format!("load --target {address} --ca root.pem --rate 50 --duration 400ms --timeout 60s")
}

#[test]
fn a_named_server_may_chunk_its_answers_and_close_kept_connections() {
    let bench = Bench::new();
    let load = named_server(&bench, |_| (0, CHUNKED));
    bench.succeed(&format!("{load} --path /a?b --keep-alive"));
    let rows = bench.rows("load");
    let names: Vec<_> = rows.iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["X25519 + ECDSA-P256", "X25519MLKEM768 + ECDSA-P256"]);
    assert!(rows.iter().all(|row| row["requests"] == 20 && row["server_cpu_seconds"].is_null()));

    bench.fail(1, &load, "404 Not Found");
    bench.fail(
        1,
        &format!("{load} --auth ML-DSA-65"),
        "the server's key was ECDSA-P256, not ML-DSA-65",
    );
    bench.fail(1, &format!("{load} --name other.test"), "certificate was refused");
}

#[test]
fn another_handshake_or_a_bad_answer_is_an_error() {
    let bench = Bench::new();
    let load = named_server(&bench, |number| match number {
        10.. if number % 3 == 0 => (1, CHUNKED),
        10.. if number % 3 == 1 => (0, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort"),
        _ => (0, CHUNKED),
    });
    let printed = bench.succeed(&format!("{load} --path /a?b"));
    for row in bench.rows("load") {
        assert_eq!(figure(&row, "/requests") + figure(&row, "/errors"), 20.0);
        assert!(figure(&row, "/error_causes/the server's key was Ed25519, not ECDSA-P256") >= 2.0);
        assert_eq!(row["error_causes"].as_object().unwrap().len(), 2, "{row}");
    }
    assert!(printed.contains("requests failed"));
}
