use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::kit::{
    OPEN, World,
    user::{User, base64, bytes, jws, text},
};

#[test]
fn an_account_is_found_updated_and_deactivated() {
    let world = World::new();
    let server = world.serve(OPEN);
    let key = server.api.stranger();
    key.post("/new-account", json!({"onlyReturnExisting": true})).problem(
        400,
        "accountDoesNotExist",
        "",
    );
    key.post("/new-account", json!({"contact": ["tel:1"]})).problem(
        400,
        "unsupportedContact",
        "mailto",
    );
    for contact in ["mailto:a@b.test,c@d.test", "mailto:a@b.test?x=y", "mailto:nobody"] {
        key.post("/new-account", json!({"contact": [contact]})).problem(
            400,
            "invalidContact",
            "one address",
        );
    }
    let user = key.clone().register(json!({"contact": ["mailto:o'neil@b.test"], "extra": 1}));
    let url = user.kid.as_ref().unwrap();
    let again = key.post("/new-account", json!({"contact": ["mailto:other@b.test"]}));
    assert_eq!(again.expect(200)["contact"], json!(["mailto:o'neil@b.test"]));
    assert_eq!(again.header("location"), *url);

    user.post(url, json!({"contact": [], "status": "revoked"})).expect(200);
    assert_eq!(
        [&user.read(url)["contact"], &user.read(url)["status"]],
        [&json!([]), &json!("valid")]
    );
    server.api.user().post(url, json!({"status": "deactivated"})).problem(
        403,
        "unauthorized",
        "another",
    );
    assert_eq!(
        user.post(url, json!({"status": "deactivated"})).expect(200)["status"],
        "deactivated"
    );
    user.try_order(&["a.test"]).problem(401, "unauthorized", "deactivated");
    key.post("/new-account", json!({})).problem(401, "unauthorized", "deactivated");
}

#[test]
fn a_key_change_needs_both_keys_and_keeps_the_orders() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (old, other, mut new) = (server.api.user(), server.api.user(), server.api.stranger());
    let order = old.order(&["a.test"]);
    let header = |key: &User| json!({"alg": "ES256", "jwk": key.jwk(), "url": server.api.url("/key-change")});
    let change = |signer: &User, header: Value, account: &User, old_key: &User| {
        old.post(
            "/key-change",
            signer.sign(&header, &json!({"account": account.kid, "oldKey": old_key.jwk()})),
        )
    };
    change(&old, header(&new), &old, &old).problem(400, "malformed", "signature");
    change(&new, header(&new), &other, &old).problem(400, "malformed", "`account`");
    let mut elsewhere = old.clone();
    elsewhere.kid = old.kid.as_ref().map(|url| url.replace("127.0.0.10", "other.test"));
    change(&new, header(&new), &elsewhere, &old).problem(400, "malformed", "`account`");
    change(&new, header(&new), &old, &other).problem(400, "malformed", "`oldKey`");
    change(&new, new.header("/key-change", "AAAA"), &old, &old).problem(
        400,
        "malformed",
        "no nonce",
    );
    let taken = change(&other, header(&other), &old, &old);
    taken.problem(409, "malformed", "already");
    assert_eq!(Some(taken.header("location")), other.kid);

    change(&new, header(&new), &old, &old).expect(200);
    old.post(&order.url, Value::Null).problem(400, "malformed", "signature");
    new.kid = old.kid.clone();
    assert_eq!(new.read(&order.url)["status"], "pending");
    new.ready_order(&world, &["a.test"]);
}

#[test]
fn a_binding_grants_its_names_to_one_account_until_it_is_withdrawn() {
    let world = World::new();
    let storage = world.storage("ca");
    let bind = || {
        world
            .ok(&format!("acme bind {storage} --allow *.team.test --json"))
            .parse::<Value>()
            .unwrap()
    };
    let (key, second) = (bind(), bind());
    let server = world.serve("--require-binding --allow open.test --allow-network 127.0.0.1");
    let api = &server.api;
    assert_eq!(api.get("/directory").expect(200)["meta"]["externalAccountRequired"], true);
    let binding = |user: &User, kid: &Value, secret: &Value| {
        let header = json!({"alg": "HS256", "kid": kid, "url": api.url("/new-account")});
        let mac = hmac::Key::new(hmac::HMAC_SHA256, &bytes(secret));
        json!({"externalAccountBinding": jws(&header, &user.jwk(), |message| base64(hmac::sign(&mac, message)))})
    };
    let (user, thief) = (api.stranger(), api.stranger());
    let fields = binding(&user, &key["kid"], &key["hmac_key"]);
    user.post("/new-account", json!({})).problem(403, "externalAccountRequired", "acme bind");
    user.post("/new-account", binding(&user, &key["kid"], &second["hmac_key"])).problem(
        403,
        "unauthorized",
        "wrong",
    );
    thief.post("/new-account", fields.clone()).problem(403, "unauthorized", "another account key");
    let user = user.register(fields.clone());
    assert_eq!(
        user.read(user.kid.as_ref().unwrap())["externalAccountBinding"],
        fields["externalAccountBinding"]
    );
    for secret in [&key["hmac_key"], &json!("")] {
        thief.post("/new-account", binding(&thief, &key["kid"], secret)).problem(
            403,
            "unauthorized",
            "used",
        );
    }

    user.order(&["db.team.test", "open.test"]);
    user.try_order(&["db.other.test"]).problem(400, "rejectedIdentifier", "--allow");
    world.ok(&format!("acme unbind {storage} {}", text(&key["kid"])));
    user.try_order(&["db.team.test"]).problem(401, "unauthorized", "revoked");

    let options =
        format!("--eab-kid {} --eab-hmac-key {}", text(&second["kid"]), text(&second["hmac_key"]));
    world.ok(&world.order_line(&format!("--name a.team.test --webroot www --out a {options}")));
    world.ok("acme renew a --force");
    assert!(!world.read("a.acme.json").contains(text(&second["hmac_key"])));
}
