use kemtls::{ALGORITHMS, blocking::Stream};
use kemtls_pki::Csr;

use crate::kit::{OPEN, World, eventually, user::new_key};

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
