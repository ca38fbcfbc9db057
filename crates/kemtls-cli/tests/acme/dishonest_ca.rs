//! Our client against a CA that breaks the rules which RFC 8555 has a client enforce.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
};

use kemtls::{ServerConfig, blocking::Stream};
use serde_json::json;

use crate::kit::World;

/// A CA that hands out `nonce`, validates nothing, and answers each order with `certificate`.
/// Gives the command that orders from it.
fn ca(world: &World, nonce: &'static str, certificate: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("https://{}", listener.local_addr().unwrap());
    let config = ServerConfig::builder().identity(world.identity("own")).build().unwrap();
    let order = format!(
        "acme order --directory {base}/directory --ca ca/root.pem --name 127.0.0.1 --webroot www \
         --key own.key --out a"
    );
    let mut status = "ready";
    let mut answer = move |socket| -> io::Result<()> {
        let mut stream = BufReader::new(Stream::accept(&config, socket)?);
        let lines = stream.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let len = head.iter().find_map(|line| line.strip_prefix("Content-Length: "));
        stream.read_exact(&mut vec![0; len.map_or(0, |len| len.parse().unwrap())])?;
        let path = head[0].split(' ').nth(1).unwrap();
        status = match path {
            "/finalize" => "valid",
            "/certificate" => "ready",
            _ => status,
        };
        // One object passes for the directory, the account and the order.
        let object = json!({
            "newNonce": base, "newAccount": base, "newOrder": base, "revokeCert": base,
            "status": status, "authorizations": [],
            "finalize": format!("{base}/finalize"), "certificate": format!("{base}/certificate"),
        });
        let body = if path == "/certificate" { certificate.clone() } else { object.to_string() };
        let fields =
            format!("Replay-Nonce: {nonce}\r\nLocation: {base}\r\nContent-Length: {}", body.len());
        let body = if head[0].starts_with("HEAD") { "" } else { &body };
        stream
            .get_mut()
            .write_all(format!("HTTP/1.1 200 OK\r\n{fields}\r\n\r\n{body}").as_bytes())?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = answer(socket)));
    order
}

#[test]
fn an_invalid_nonce_is_not_used_and_a_chain_with_a_key_in_it_is_not_taken() {
    let world = World::new();
    world.ok("ca issue ca --name 127.0.0.1 --alg ECDSA-P256 --out own");
    world.ok("key new --out planted.key");
    let chain = world.read("own.pem");
    world.fails(&ca(&world, "AAA=", chain.clone()), 1, "no valid nonce");
    let planted = chain.clone() + &world.read("planted.key");
    world.fails(&ca(&world, "AAAA", planted), 1, "more than certificates");
    assert!(!world.path("a.pem").exists());
    world.ok(&ca(&world, "AAAA", chain.clone()));
    assert_eq!(world.read("a.pem"), chain);
}

#[test]
fn a_uri_that_the_ca_adds_makes_no_certificate_due_but_a_host_that_is_not_wanted_does() {
    for (added, stays) in [("spiffe://example.org/app", true), ("unwanted.test", false)] {
        let world = World::new();
        world.ok(&format!("ca issue ca --name 127.0.0.1 {added} --alg ECDSA-P256 --out own"));
        world.ok(&ca(&world, "AAAA", world.read("own.pem")));
        assert_eq!(world.ok("acme renew a").contains("not due"), stays, "{added}");
    }
}
