//! Every address here is one of the test's own servers.

use std::{
    io::{BufRead, ErrorKind, Write},
    net::{Shutdown, TcpListener},
};

use kemtls::{ServerConfig, blocking::Stream};
use serde_json::Value;

use crate::kit::{
    OPEN, World,
    dns::Record,
    user::{User, is_problem, sha256, text},
    web::{SILENCE, answer, redirect},
};

/// The challenge as it ends, when the web server answers what `script` makes of the right answer.
fn http(world: &World, user: &User, name: &str, script: impl FnOnce(&str) -> String) -> Value {
    let order = user.order(&[name]);
    let [url, path, expected] = user.challenge(&order.object["authorizations"][0], "http-01");
    world.web.set(&path, &script(&expected));
    let challenge = user.respond(&url);
    assert_eq!(
        user.read(&order.url)["status"],
        if challenge["status"] == "valid" { "ready" } else { "invalid" }
    );
    challenge
}

#[test]
fn loopback_is_not_dialled_unless_it_is_allowed() {
    let world = World::new();
    let server = world.serve("--allow *.test localhost 127.0.0.1");
    let user = server.api.user();
    world.dns.add("mapped.test", Record::Mapped(1));
    for name in ["a.test", "mapped.test", "localhost", "127.0.0.1"] {
        is_problem(
            &http(&world, &user, name, |right| answer(200, right))["error"],
            "connection",
            "--allow-network",
        );
    }
    assert_eq!(world.web.seen(), [""; 0]);
}

#[test]
fn each_redirect_and_each_lookup_is_checked_again() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (user, port) = (server.api.user(), world.port);
    let [forbidden, other_port] =
        [world.address(4), ([127, 0, 0, 1], 0).into()].map(|at| TcpListener::bind(at).unwrap());
    let via = |name, location: String| {
        http(&world, &user, name, |right| {
            world.web.set("/final", &answer(200, &format!("{right}\r\n")));
            redirect(&location)
        })
    };
    assert_eq!(via("a.test", format!("http://b.test:{port}/final"))["status"], "valid");
    assert!(world.web.seen()[1].contains(&format!("Host: b.test:{port}")));

    world.dns.add("inner.test", Record::Address(4));
    for host in ["inner.test", "127.0.0.4", "[::ffff:127.0.0.4]", "2130706436"] {
        is_problem(
            &via("a.test", format!("http://{host}:{port}/final"))["error"],
            "connection",
            "--allow-network",
        );
    }
    world.dns.add("moving.test", Record::AddressOnce(1));
    world.dns.add("moving.test", Record::Address(4));
    is_problem(
        &via("moving.test", "/final".into())["error"],
        "connection",
        "redirects to has only loopback",
    );
    world.dns.add("both.test", Record::Address(4));
    world.dns.add("both.test", Record::Address(1));
    assert_eq!(via("both.test", "/final".into())["status"], "valid");

    for location in [
        format!("http://{}/final", other_port.local_addr().unwrap()),
        format!("ftp://a.test:{port}/final"),
    ] {
        is_problem(&via("a.test", location)["error"], "connection", "may lead only to");
    }
    world.web.set("/loop", &redirect("/loop"));
    is_problem(&via("a.test", "/loop".into())["error"], "connection", "more than 10 times");
    for listener in [forbidden, other_port] {
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[test]
fn a_wrong_answer_fails_and_is_never_repeated() {
    let world = World::new();
    let server = world.serve(OPEN);
    let user = server.api.user();
    let other_account =
        |right: &str| answer(200, &right.replace(&user.thumbprint(), &sha256("secret")));
    type Script<'a> = &'a dyn Fn(&str) -> String;
    let scripts: [(Script<'_>, _); 7] = [
        (&|_| answer(200, "secret"), "incorrectResponse"),
        (&other_account, "incorrectResponse"),
        (&|right| answer(500, right), "incorrectResponse"),
        (&|_| "HTTP/1.1 403 secret\r\nContent-Length: 6\r\n\r\nsecret".into(), "incorrectResponse"),
        (&|_| answer(200, &"secret".repeat(1000)), "incorrectResponse"),
        (&|_| "220 secret ESMTP\r\n".into(), "connection"),
        (&|_| redirect("secret://secret.test/secret"), "connection"),
    ];
    for (script, kind) in scripts {
        let challenge = http(&world, &user, "a.test", script);
        is_problem(&challenge["error"], kind, "");
        assert!(!challenge.to_string().contains("secret"), "{challenge}");
    }
    assert!(!server.process.log().contains("secret"));
}

#[test]
fn a_silent_host_runs_into_the_time_limit() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --validation-timeout 1s"));
    let challenge = http(&world, &server.api.user(), "a.test", |_| SILENCE.into());
    is_problem(&challenge["error"], "connection", "1s (set by --validation-timeout)");
}

#[test]
fn dns_01_follows_aliases_and_long_answers_and_alone_proves_a_wildcard() {
    let world = World::new();
    let server = world.serve(OPEN);
    let user = server.api.user();
    let dns = |name: &str, owner: &str, value: fn(&str) -> String| {
        let authorization = &user.order(&[name]).object["authorizations"][0];
        let [url, _, expected] = user.challenge(authorization, "dns-01");
        world.dns.add(owner, Record::Text(value(&expected)));
        user.respond(&url)
    };
    is_problem(&dns("a.test", "a.test", sha256)["error"], "dns", "no TXT record");
    let wrong = dns("a.test", "_acme-challenge.a.test", |_| "secret".into());
    is_problem(&wrong["error"], "incorrectResponse", "expected value");
    assert!(!wrong.to_string().contains("secret"));
    assert_eq!(dns("*.a.test", "_acme-challenge.a.test", sha256)["status"], "valid");

    world.dns.add("_acme-challenge.b.test", Record::Alias("long.test"));
    (0..5).for_each(|_| world.dns.add("long.test", Record::Text("x".repeat(200))));
    assert_eq!(dns("b.test", "long.test", sha256)["status"], "valid");
    world.dns.add("_acme-challenge.c.test", Record::Alias("_acme-challenge.c.test"));
    is_problem(&dns("c.test", "c.test", sha256)["error"], "dns", "aliases");

    let wildcard = user.read(text(&user.order(&["*.a.test"]).object["authorizations"][0]));
    assert_eq!(
        (&wildcard["wildcard"], text(&wildcard["identifier"]["value"])),
        (&true.into(), "a.test")
    );
    assert_eq!(wildcard["challenges"].as_array().unwrap().len(), 1);
    let by_http = text(&wildcard["challenges"][0]["url"]).replace("dns-01", "http-01");
    user.post(&by_http, serde_json::json!({})).problem(404, "malformed", "challenge");
}

#[test]
fn a_redirect_to_https_takes_any_certificate_but_only_a_permitted_address() {
    let world = World::new();
    world.ok("ca init stranger --alg ECDSA-P256");
    let server = world.serve(&format!("{OPEN} 127.0.0.20 --https-port {}", world.port));
    let (user, port, backend) = (server.api.user(), world.port, world.address(1));
    let via = |host: &str, body: fn(&str) -> String| {
        http(&world, &user, "a.test", |right| {
            world.web.set("/final", &answer(200, &body(right)));
            redirect(&format!("https://{host}:{port}/final"))
        })
    };
    world.dns.add("site.test", Record::Address(20));
    for algorithm in ["ECDSA-P256", "MLKEM768-X25519"] {
        world.ok(&format!(
            "ca issue stranger --name other.test --alg {algorithm} --out site --force"
        ));
        let line = format!(
            "serve --listen {} --cert site.pem --key site.key --forward {backend}",
            world.address(20)
        );
        let site = world.start(&mut world.command(&line));
        site.wait_for("listening on");
        for host in ["site.test", "127.0.0.20"] {
            assert_eq!(via(host, str::to_owned)["status"], "valid");
        }
        is_problem(&via("site.test", |_| "x".into())["error"], "incorrectResponse", "did not send");
        is_problem(&via("site.test", |_| "x".repeat(40_000))["error"], "incorrectResponse", "4096");
    }

    let forbidden = TcpListener::bind(world.address(4)).unwrap();
    is_problem(&via("127.0.0.4", str::to_owned)["error"], "connection", "--allow-network");
    forbidden.set_nonblocking(true).unwrap();
    assert_eq!(forbidden.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    let gone = TcpListener::bind(world.address(20)).unwrap();
    std::thread::spawn(move || drop(gone.accept()));
    is_problem(&via("site.test", str::to_owned)["error"], "tls", "TLS 1.3");
}

#[test]
fn an_https_answer_that_ends_without_close_notify_counts_if_it_is_whole() {
    let world = World::new();
    world.ok("ca issue ca --name site.test --alg ECDSA-P256 --out site");
    let server = world.serve(&format!("{OPEN} 127.0.0.20 --https-port {}", world.port));
    let config = ServerConfig::builder().identity(world.identity("site")).build().unwrap();
    let (user, site) = (server.api.user(), TcpListener::bind(world.address(20)).unwrap());
    for (missing, status) in [(0, "valid"), (1, "invalid")] {
        let (config, site) = (config.clone(), site.try_clone().unwrap());
        let challenge = http(&world, &user, "a.test", |right| {
            // With no length in the head, only the end of the connection ends the body.
            let mut answer = format!("HTTP/1.0 200 OK\r\n\r\n{right}");
            answer.truncate(answer.len() - missing);
            std::thread::spawn(move || {
                let socket = site.accept().unwrap().0;
                let mut stream = Stream::accept(&config, socket.try_clone().unwrap()).unwrap();
                (&mut stream).lines().map(Result::unwrap).find(String::is_empty);
                stream.write_all(answer.as_bytes()).and_then(|()| stream.flush()).unwrap();
                socket.shutdown(Shutdown::Write).unwrap();
            });
            redirect(&format!("https://{}/final", world.address(20)))
        });
        assert_eq!(challenge["status"], status, "{challenge}");
    }
}
