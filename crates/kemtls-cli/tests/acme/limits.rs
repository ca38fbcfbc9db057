use kemtls::{ALGORITHMS, blocking::Stream};
use kemtls_pki::Csr;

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
        api.raw(&format!("POST /new-order HTTP/1.1\r\nHost: localhost\r\n{rest}")).unwrap()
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
            server.api.stranger().post("/new-account", serde_json::json!({})),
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
    let stalled =
        api.raw("POST /new-order HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{");
    stalled.unwrap().problem(408, "malformed", "--request-timeout");
}

#[test]
fn a_barred_key_is_refused_before_its_proof_and_counts_as_a_failure() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --max-failures-per-hour 2"));
    let (user, names) = (server.api.user(), &["a.test"]);
    let (_, csr) =
        Csr::generate(names, ALGORITHMS.key_algorithm("ML-KEM-512").unwrap(), 32).unwrap();
    let chain = user.download(user.finalize(&user.ready_order(&world, names), csr.der()));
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
