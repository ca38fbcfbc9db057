use std::{io::Write, net::TcpStream};

use kemtls::{ALGORITHMS, blocking::Stream};
use kemtls_ca::Csr;
use serde_json::json;

use crate::kit::{
    OPEN, World, eventually,
    user::{is_problem, new_key},
};

#[test]
fn a_refusal_for_size_gives_the_size_the_limit_and_the_setting() {
    let world = World::new();
    let server =
        world.serve(&format!("{OPEN} --max-body-size 64KiB --max-request-size 1KiB --max-names 2"));
    let (api, user) = (&server.api, server.api.user());
    let post = |rest: &str| {
        api.raw(&format!("POST /new-order HTTP/1.1\r\nHost: {}\r\n{rest}", api.address)).unwrap()
    };
    let saying = "999999999999 bytes, and the limit is 65536 (set by --max-body-size)";
    post("Content-Length: 999999999999\r\n\r\n").problem(413, "malformed", saying);
    let chunks = format!("8000\r\n{}\r\n", "x".repeat(0x8000)).repeat(3);
    post(&format!("Transfer-Encoding: chunked\r\n\r\n{chunks}")).problem(
        413,
        "malformed",
        "at least",
    );
    api.send("POST", "/new-order", &"x".repeat(8 << 20)).unwrap().problem(
        413,
        "malformed",
        "8388608 bytes",
    );

    user.try_order(&["a.test", "b.test", "c.test"]).problem(
        400,
        "malformed",
        "3 names, and needs from 1 to 2 (set by --max-names)",
    );
    let large =
        kemtls_pki::PrivateKey::generate(ALGORITHMS.key_algorithm("ML-DSA-44").unwrap()).unwrap();
    let refused = user.finalize(
        &user.ready_order(&world, &["a.test"]),
        Csr::new(&["a.test"], &large).unwrap().der(),
    );
    refused.problem(400, "badCSR", "(set by --max-request-size)");
}

#[test]
fn rates_are_counted_for_each_account_and_across_restarts() {
    let world = World::new();
    let options = format!(
        "{OPEN} --max-accounts-per-hour 2 --max-orders-per-hour 3 --max-failures-per-hour 2"
    );
    let server = world.serve(&options);
    let (busy, clumsy) = (server.api.user(), server.api.user());
    (0..3).for_each(|_| drop(busy.order(&["a.test"])));
    let (failed, ready) = (clumsy.order(&["a.test"]), clumsy.ready_order(&world, &["a.test"]));
    assert_eq!(
        clumsy.respond(&clumsy.challenge(&failed.object["authorizations"][0], "http-01")[0])["status"],
        "invalid"
    );
    clumsy.finalize(&ready, b"junk").problem(400, "badCSR", "");

    drop(server);
    let server = world.serve(&options);
    let good = Csr::new(&["a.test"], &new_key("Ed25519")).unwrap();
    for (reply, saying) in [
        (
            server.api.stranger().post("/new-account", json!({})),
            "2 (set by --max-accounts-per-hour)",
        ),
        (busy.try_order(&["a.test"]), "3 (set by --max-orders-per-hour)"),
        (clumsy.finalize(&ready, good.der()), "2 (set by --max-failures-per-hour)"),
    ] {
        reply.problem(429, "rateLimited", saying);
        assert!((3000..=3600).contains(&reply.header("retry-after").parse::<u32>().unwrap()));
    }
}

#[test]
fn connections_are_bounded_in_number_and_a_body_in_time() {
    let world = World::new();
    for flag in ["--max-connections", "--max-names"] {
        world.fails(&world.serve_line("absent", 10, &format!("{OPEN} {flag} 0")), 2, flag);
    }
    let server = world.serve(&format!("{OPEN} --max-connections 1"));
    let api = server.api.clone();
    let held = Stream::connect(&api.tls, &api.address.to_string()).unwrap();
    assert!(api.send("GET", "/directory", "").is_err());
    server.process.wait_for("(set by --max-connections)");
    drop(held);
    eventually(|| api.send("GET", "/directory", "").is_ok());

    drop(server);
    let _server = world.serve(&format!("{OPEN} --request-timeout 3s"));
    let stalled = api.raw(&format!(
        "POST /new-order HTTP/1.1\r\nHost: {}\r\nContent-Length: 2\r\n\r\n{{",
        api.address
    ));
    stalled.unwrap().problem(408, "malformed", "--request-timeout");
}

#[test]
fn a_blocked_key_is_refused_before_its_proof_and_counts_as_a_failure() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --max-failures-per-hour 2"));
    let (user, names) = (server.api.user(), &["a.test"]);
    let (key, csr) =
        Csr::generate(names, ALGORITHMS.key_algorithm("ML-KEM-512").unwrap(), 32).unwrap();
    let chain =
        user.download(user.finalize_holding(&user.ready_order(&world, names), csr.der(), &key));
    user.revoke(&chain, 1).expect(200);

    let (order, mut unproved) = (user.ready_order(&world, names), csr.der().to_vec());
    unproved[csr.der().len() / 2] ^= 1;
    for request in [&unproved, csr.der()] {
        user.finalize(&order, request).problem(400, "badCSR", "compromised");
    }
    user.finalize(&order, csr.der()).problem(429, "rateLimited", "--max-failures-per-hour");
}

#[test]
fn a_queued_validation_dials_nothing_once_its_account_has_failed_too_often() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --max-failures-per-hour 1"));
    let user = server.api.user();
    let (first, queued) = (user.order(&["a.test"]), user.order(&["b.test"]));
    user.respond(&user.challenge(&first.object["authorizations"][0], "http-01")[0]);
    // As a replica that died would have left its queue.
    world.sql(
        "UPDATE acme_authorizations SET status = 'processing', challenge = 'http-01' \
         WHERE name = 'b.test'",
    );
    eventually(|| user.read(&queued.url)["status"] == "invalid");
    is_problem(&user.read(&queued.url)["error"], "rateLimited", "--max-failures-per-hour");
    assert_eq!(world.web.seen().len(), 1);
}

#[test]
fn keys_without_an_account_get_only_so_many_nonces_written() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --max-anonymous-per-hour 3"));
    let (api, known) = (&server.api, server.api.stranger());
    known.clone().register(json!({}));
    let (stranger, find) = (api.stranger(), json!({"onlyReturnExisting": true}));
    let jws = stranger.sign(&stranger.header("/new-account", &api.nonce()), &find);
    api.post("/new-account", &jws).problem(400, "accountDoesNotExist", "");
    api.post("/new-account", &jws).problem(400, "badNonce", "used");
    stranger.post("/revoke-cert", json!({})).problem(400, "malformed", "certificate");

    let nonce = api.nonce();
    let refused =
        api.post("/new-account", &stranger.sign(&stranger.header("/new-account", &nonce), &find));
    refused.problem(429, "rateLimited", "3 (set by --max-anonymous-per-hour)");
    api.post("/new-account", &known.sign(&known.header("/new-account", &nonce), &find)).expect(200);
}

/// A socket that does not come from 127.0.0.1, as all others do.
fn from_elsewhere(server: std::net::SocketAddr) -> TcpStream {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 99], 0).into()).unwrap();
    let socket = runtime.block_on(socket.connect(server)).unwrap().into_std().unwrap();
    socket.set_nonblocking(false).unwrap();
    socket
}

#[test]
fn one_address_cannot_use_up_the_connections_or_the_memory_for_bodies() {
    let world = World::new();
    let options = "--max-connections 20 --max-body-size 1MiB --request-timeout 1h";
    let server = world.serve(&format!("{OPEN} {options}"));
    let (api, name) = (&server.api, "127.0.0.10".parse().unwrap());
    let dial = || Stream::client(&api.tls, &name, from_elsewhere(api.address));
    let mut held = [(); 20].map(|()| dial().unwrap());
    assert!(dial().is_err());
    api.get("/directory").expect(200);
    server.process.wait_for("closed to make room for another address");

    let host = world.address(10);
    let head =
        format!("POST /new-order HTTP/1.1\r\nHost: {host}\r\nContent-Length: 1048576\r\n\r\n");
    let unfinished = head.to_owned() + &"x".repeat((1 << 20) - 1);
    for stream in &mut held[1..] {
        // A refusal may end the connection.
        let _ = stream.write_all(unfinished.as_bytes());
    }
    let refusals = || server.process.log().matches("too many large requests").count();
    eventually(|| refusals() >= 15);
    api.send("POST", "/new-order", &"x".repeat(1 << 20)).unwrap().problem(400, "malformed", "JWS");
}

#[test]
fn both_sides_take_the_limits_of_a_handshake() {
    let world = World::new();
    let order =
        |flag: &str| world.order_line(&format!("--name a.test --webroot www --out a {flag}"));
    let names = |flag: &str| format!("(set by {})", flag.split(' ').next().unwrap());
    let server = world.serve(OPEN);
    for flag in ["--max-message-size 100", "--max-certificate-size 100", "--max-chain 1"] {
        world.fails(&order(flag), 1, &names(flag));
    }
    drop(server);

    let flag = "--max-message-size 100";
    let server = world.serve(&format!("{OPEN} {flag}"));
    world.fails(&order(""), 1, "/directory");
    server.process.wait_for(&names(flag));
    drop(server);

    let server = world.serve(&format!("{OPEN} --handshake-timeout 200ms"));
    let _silent = TcpStream::connect(server.api.address).unwrap();
    server.process.wait_for("200ms (set by --handshake-timeout)");
    drop(server);
    let _deaf = std::net::TcpListener::bind(world.address(10)).unwrap();
    world.fails(&order("--handshake-timeout 2s"), 1, "2s (set by --handshake-timeout)");
}
