use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use kemtls_ca::Csr;
use serde_json::{Value, json};

use crate::kit::{
    OPEN, World,
    user::{identifiers, new_key, summary, text},
};

#[test]
fn only_allowed_names_in_their_canonical_form_can_be_ordered() {
    let world = World::new();
    let server = world.serve("--allow a.test *.b.test");
    let user = server.api.user();
    assert_eq!(
        user.order(&["A.test", "a.test", "x.y.b.test"]).object["identifiers"],
        identifiers(&["a.test", "x.y.b.test"])
    );
    for name in [
        "b.test",
        "x.a.test",
        "*.a.test",
        "xb.test",
        "127.0.0.1",
        "a.test.",
        " a.test",
        "ü.b.test",
        "x\n.b.test",
        "*.*.b.test",
        "x/.b.test",
        "xn--a.b.test",
        "",
    ] {
        let problem = user.try_order(&["a.test", name]).problem(400, "rejectedIdentifier", "");
        assert_eq!(problem["subproblems"][0]["identifier"]["value"], name);
    }
    let order = |fields| user.post("/new-order", fields);
    order(json!({"identifiers": [{"type": "email", "value": "a.test"}]})).problem(
        400,
        "unsupportedIdentifier",
        "dns",
    );
    order(json!({"identifiers": [{"type": "ip", "value": "a.test"}]})).problem(
        400,
        "rejectedIdentifier",
        "type dns",
    );
    order(json!({"identifiers": []})).problem(400, "malformed", "0 names");
    order(json!({"identifiers": identifiers(&["a.test"]), "notAfter": "2099-01-01T00:00:00Z"}))
        .problem(400, "malformed", "notAfter");
    world.fails("acme serve ca --listen 127.0.0.1:0", 2, "--allow");
}

#[test]
fn an_order_yields_one_server_certificate_for_exactly_its_names_once_all_are_validated() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (account_key, key) = (new_key("ECDSA-P256"), new_key("ECDSA-P256"));
    let user = server.api.with_key(&account_key).register(json!({}));
    let names = ["a.test", "b.test"];
    let csr = Csr::new(&names, &key).unwrap();
    let half = user.order(&names);
    let [url, path, answer] = user.challenge(&half.object["authorizations"][0], "http-01");
    world.web.set(&path, &crate::kit::web::answer(200, &answer));
    assert_eq!(user.respond(&url)["status"], "valid");
    user.finalize(&half, csr.der()).problem(403, "orderNotReady", "pending");

    let order = user.ready_order(&world, &names);
    for wrong in [&["a.test"][..], &["a.test", "b.test", "c.test"], &["a.test", "*.b.test"]] {
        user.finalize(&order, Csr::new(wrong, &key).unwrap().der()).problem(
            400,
            "badCSR",
            "the order is for",
        );
    }
    user.finalize(&order, Csr::new(&names, &account_key).unwrap().der()).problem(
        400,
        "badCSR",
        "account's key",
    );
    let mut forged = csr.der().to_vec();
    *forged.last_mut().unwrap() ^= 1;
    user.finalize(&order, &forged).problem(400, "badCSR", "signature");
    user.finalize(&order, b"junk").problem(400, "badCSR", "");

    let leaf = summary(&user.download(user.finalize(&order, csr.der())));
    assert_eq!(
        (leaf.names, leaf.extended_key_usage),
        (names.map(String::from).into(), vec!["server".into()])
    );
    user.finalize(&order, csr.der()).problem(403, "orderNotReady", "valid");
    assert!(world.listed("ca").contains(&[leaf.serial, "valid".into()]));

    let (other, certificate) = (server.api.user(), user.read(&order.url)["certificate"].clone());
    let orders = user.read(user.kid.as_ref().unwrap())["orders"].clone();
    for url in [
        &order.url,
        text(&order.object["authorizations"][0]),
        &url,
        text(&certificate),
        text(&orders),
    ] {
        other.post(url, Value::Null).problem(403, "unauthorized", "another account's");
    }
    other.finalize(&half, csr.der()).problem(403, "unauthorized", "another account's");
}

#[test]
fn deactivation_expiry_and_a_narrower_policy_each_stop_a_ready_order() {
    let world = World::new();
    let server = world.serve(OPEN);
    let user = server.api.user();
    let csr = Csr::new(&["a.test"], &new_key("Ed25519")).unwrap();
    let [given_up, kept] = [(); 2].map(|()| user.ready_order(&world, &["a.test"]));
    let authorization = text(&given_up.object["authorizations"][0]);
    let challenges = &user.read(authorization)["challenges"];
    for _ in 0..2 {
        let after = user.post(authorization, json!({"status": "deactivated"})).expect(200);
        assert_eq!((&after["status"], &after["challenges"]), (&"deactivated".into(), challenges));
    }
    user.finalize(&given_up, csr.der()).problem(403, "orderNotReady", "invalid");
    assert_eq!(
        user.read(&format!("{}/orders", user.kid.as_ref().unwrap())),
        json!({"orders": [kept.url]})
    );

    drop(server);
    let _server = world.serve("--allow b.test");
    user.finalize(&kept, csr.der()).problem(400, "rejectedIdentifier", "a.test");
    let a_minute_ago = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - 60;
    world.sql(&format!("UPDATE acme_orders SET expires = {a_minute_ago}"));
    user.finalize(&kept, csr.der()).problem(403, "orderNotReady", "invalid");
    assert_eq!(user.read(text(&kept.object["authorizations"][0]))["status"], "expired");
}

#[test]
fn the_operator_sets_usage_and_lifetime() {
    let world = World::new();
    world.fails(&world.serve_line(&world.storage("ca"), 10, "--allow a.test --days 0"), 2, "a day");
    let server = world.serve("--allow 127.0.0.1 --allow-network 127.0.0.1 --usage both --days 2");
    let leaf =
        summary(&server.api.user().certificate(&world, &["127.0.0.1"], &new_key("ML-DSA-44")));
    assert_eq!(leaf.extended_key_usage, ["server", "client"]);
    assert_eq!(leaf.not_after.duration_since(leaf.not_before).unwrap().as_secs() / 86400, 2);
}

#[test]
fn a_name_may_stand_in_the_common_name_alone() {
    let world = World::new();
    let server = world.serve(OPEN);
    let user = server.api.user();
    // A request for b.test, with another key and common name, and signed again.
    let (model, key) = (new_key("Ed25519"), Ed25519KeyPair::generate().unwrap());
    let mut der = Csr::new(&["b.test"], &model).unwrap().der().to_vec();
    let mut replace = |old: &[u8], new: &[u8]| {
        let at = der.windows(old.len()).position(|bytes| bytes == old).unwrap();
        der[at..][..old.len()].copy_from_slice(new);
    };
    replace(b"b.test", b"a.test");
    replace(model.public_key().key(), key.public_key().as_ref());
    let (body, signature) = (3..der.len() - 74, der.len() - 64..);
    let signed = key.sign(&der[body]);
    der[signature].copy_from_slice(signed.as_ref());

    let order = user.ready_order(&world, &["b.test"]);
    user.finalize(&order, &der).problem(400, "badCSR", "the order is for");
    let order = user.ready_order(&world, &["a.test", "b.test"]);
    assert_eq!(summary(&user.download(user.finalize(&order, &der))).names, ["b.test", "a.test"]);
}
