//! Our client against a CA that is busy, lags, or loses answers.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::PermissionsExt,
    sync::mpsc,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::kit::{
    HANG, World,
    proxy::{Call, HANG_UP, Proxy, problem},
    user::{bytes, summary},
};

const FOR_AN_HOUR: &str = "Retry-After: 3600\r\n";

/// How many certificates the CA has issued for a.test.
fn issued(world: &World) -> usize {
    world.ok("ca list ca").matches("a.test").count()
}

#[test]
fn an_order_and_a_revocation_survive_one_failure_of_every_request_and_issue_once() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    let faults: [fn(&Call) -> String; 4] = [
        |_| problem(503, "serverInternal", ""),
        |_| problem(429, "rateLimited", "Retry-After: 0\r\n"),
        // In these two the CA has acted.
        |call| (call.forward(), "HTTP/1.1 502 X\r\nServer: x\r\n\r\n<html>".into()).1,
        |call| (call.forward(), HANG_UP.into()).1,
    ];
    for (round, fault) in faults.into_iter().enumerate() {
        for line in [proxy.order_line("--webroot www --force"), "acme revoke a".into()] {
            let mut seen = HashSet::new();
            proxy.set(move |call| match seen.insert(call.path.clone()) {
                true => fault(call),
                false => call.forward(),
            });
            world.ok(&line);
        }
        assert_eq!(issued(&world), round + 1);
        let serial = summary(world.identity("a").chain()).serial;
        assert!(world.listed("ca").contains(&[serial, "revoked".into()]));
        assert!(!world.path("a.pending.json").exists());
    }
}

#[test]
fn an_order_waits_for_replicas_that_lag_and_is_finalized_once() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    let (mut seen, mut polls, mut is_final) = (HashSet::new(), 0, false);
    proxy.set(move |call| {
        let is_first = seen.insert(call.path.clone());
        let stale = |status| call.forward().replace(r#""valid""#, status);
        match call.path.split('/').collect::<Vec<_>>()[1..] {
            ["order", _, "finalize"] if is_first => problem(403, "orderNotReady", ""),
            ["order", _, "finalize"] => {
                is_final = true;
                stale(r#""processing""#)
            }
            ["order", _] if is_final => {
                polls += 1;
                match polls {
                    1 => stale(r#""ready""#),
                    2 => problem(404, "malformed", ""),
                    3 => stale(r#""pending""#),
                    _ => call.forward(),
                }
            }
            ["authorization" | "order" | "certificate", _] if is_first => {
                problem(404, "malformed", "")
            }
            _ => call.forward(),
        }
    });
    world.ok(&proxy.order_line("--webroot www"));
    assert_eq!((proxy.calls("/finalize").len(), issued(&world)), (2, 1));
}

#[test]
fn retry_after_is_waited_out_unless_it_ends_after_the_timeout() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    let mut refused = None::<Instant>;
    proxy.set(move |call| match refused {
        _ if call.path != "/new-order" => call.forward(),
        Some(at) if at.elapsed() >= Duration::from_secs(1) => call.forward(),
        Some(_) => problem(400, "tooEarly", ""),
        None => {
            refused = Some(Instant::now());
            problem(503, "rateLimited", "Retry-After: 1\r\n")
        }
    });
    world.ok(&proxy.order_line("--webroot www"));

    proxy.fail("/new-order", problem(429, "rateLimited", FOR_AN_HOUR));
    world.fails(
        "acme renew a --force",
        1,
        "pause of 3600s, and the limit is 120s (set by --timeout)",
    );
    assert_eq!(proxy.calls("/new-order").len(), 1);
    proxy.fail("/directory", problem(503, "serverInternal", ""));
    world.fails("acme renew a --force --timeout 1s", 1, "(set by --timeout)");
}

#[test]
fn the_next_run_fetches_the_certificate_that_a_failed_or_killed_one_was_issued() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    let order = proxy.order_line("--webroot www");
    let (renew, force) = ("acme renew .", "acme renew a --force");
    for (round, (first, next)) in
        [(&*order, &*order), (&order, renew), (force, renew)].iter().enumerate()
    {
        if *first == order {
            ["a.key", "a.pem", "a.acme.json"]
                .iter()
                .for_each(|name| _ = fs::remove_file(world.path(name)));
        }
        proxy.fail("/certificate", problem(503, "serverInternal", FOR_AN_HOUR));
        for line in [first, next] {
            world.fails(line, 1, "a.pending.json keeps the order and its key");
        }
        let mode = world.path("a.pending.json").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        proxy.set(Call::forward);
        world.ok(next);
        assert!(world.identity("a").is_for("a.test") && !world.path("a.pending.json").exists());
        assert_eq!((proxy.calls("/new-order").len(), issued(&world)), (0, round + 1));
        assert!(world.ok(renew).contains("not due"));
    }

    // Killed while the request is on its way, which the CA then gets or does not.
    for is_delivered in [true, false] {
        let (before, old) = (issued(&world), world.read("a.key"));
        let ((arrived, arrival), (killed, death)) = (mpsc::channel(), mpsc::channel());
        proxy.set(move |call| {
            if !call.path.ends_with("/finalize") {
                return call.forward();
            }
            arrived.send(()).unwrap();
            death.recv().unwrap();
            if is_delivered { call.forward() } else { HANG_UP.into() }
        });
        let renewal = world.start(&mut world.command(force));
        arrival.recv_timeout(HANG).unwrap();
        drop(renewal);
        killed.send(()).unwrap();
        proxy.set(Call::forward);
        assert!(world.ok(renew).contains("Renewed") && world.read("a.key") != old);
        assert_eq!((proxy.calls("/new-order").len(), issued(&world)), (0, before + 1));
    }
}

#[test]
fn a_stored_order_that_can_give_no_new_certificate_makes_way_for_another() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    let order = proxy.order_line("--webroot www --force");
    let strand = |line: &str| {
        proxy.fail("/finalize", problem(503, "serverInternal", FOR_AN_HOUR));
        world.fails(line, 1, "a.pending.json keeps");
        proxy.set(Call::forward);
        world.read("a.pending.json")
    };
    let orders_anew = |line: &str| {
        world.ok(line);
        assert!(!proxy.calls("/new-order").is_empty() && !world.path("a.pending.json").exists());
    };
    // It is for other names.
    strand(&order);
    orders_anew(&format!("{order} --name b.test"));
    // The CA has let it expire, or has forgotten it.
    for statement in ["UPDATE acme_orders SET expires = 1", "DELETE FROM acme_orders"] {
        strand("acme renew a --force");
        world.sql(statement);
        orders_anew("acme renew a");
    }
    // Its certificate is installed already.
    let finished = strand("acme renew a --force");
    world.ok("acme renew a");
    fs::write(world.path("a.pending.json"), finished).unwrap();
    orders_anew("acme renew a --force");

    proxy.fail("/finalize", problem(400, "badCSR", ""));
    world.fails("acme renew a --force", 1, "badCSR");
    assert!(proxy.calls("/finalize").len() == 1 && !world.path("a.pending.json").exists());
}

#[test]
fn replaces_is_left_out_only_after_a_refusal_that_may_be_about_it() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    world.ok(&proxy.order_line("--webroot www"));
    for (status, kind, fields, expected) in [
        (503, "serverInternal", "", &[true, true][..]),
        (429, "rateLimited", "", &[true, true]),
        (429, "rateLimited", FOR_AN_HOUR, &[true]),
        (400, "rejectedIdentifier", "", &[true]),
        (409, "alreadyReplaced", "", &[true, false]),
    ] {
        let mut refusal = Some(problem(status, kind, fields));
        proxy.set(move |call| {
            refusal.take_if(|_| call.path == "/new-order").unwrap_or_else(|| call.forward())
        });
        let renewal = world.command("acme renew a --force").output().unwrap();
        let orders = proxy.calls("/new-order");
        let sent: Vec<_> =
            orders.iter().map(|call| call.payload["replaces"] != Value::Null).collect();
        assert_eq!((&*sent, renewal.status.success()), (expected, expected.len() == 2), "{kind}");
    }
}

#[test]
fn relative_urls_are_resolved_and_the_directory_may_redirect_but_only_to_https() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    let moved = |to: &str| format!("HTTP/1.1 301 X\r\nLocation: {to}\r\n\r\n");
    let (origin, plain) = (format!("https://{}", proxy.address), world.address(1));
    proxy.set(move |call| match &*call.path {
        "/moved/here" => moved("../directory"),
        "/circle" => moved("circle"),
        "/plain" => moved(&format!("http://{plain}/directory")),
        _ => call.forward().replace(&origin, ""),
    });
    let order = |path| proxy.order_line("--webroot www").replace("/directory", path);
    world.fails(&order("/circle"), 1, "more than 10 times");
    world.fails(&order("/plain"), 1, "no https URL");
    assert!(world.web.seen().is_empty());
    world.ok(&order("/moved/here"));
    world.ok("acme revoke a");
    assert!(world.ok("acme renew a").contains("Renewed"));
}

#[test]
fn no_request_has_an_ip_address_in_its_common_name() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    for (names, common_name) in [("127.0.0.1", None), ("127.0.0.1 a.test", Some("a.test"))] {
        proxy.set(Call::forward);
        world.ok(&proxy.order_line("--webroot www --force").replace("a.test", names));
        let request = bytes(&proxy.calls("/finalize")[0].payload["csr"]);
        assert_eq!(kemtls_ca::Csr::from_bytes(&request).unwrap().common_name(), common_name);
        world.ok("verify a.pem --ca ca/root.pem --name 127.0.0.1");
    }
}
