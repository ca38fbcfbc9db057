//! RFC 8555, section 6.

use std::fs;

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair},
};
use kemtls::TrustStore;
use serde_json::{Value, json};

use crate::kit::{
    OPEN, World, eventually,
    user::{Api, base64, jws},
};

#[test]
fn resources_take_their_methods_and_their_host_alone() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (api, user) = (&server.api, server.api.user());
    let directory = api.get("/directory").expect(200);
    assert_eq!(directory["newNonce"], api.url("/new-nonce"));
    assert_eq!(user.read("/directory"), directory);
    let head = api.send("HEAD", "/new-nonce", "").unwrap();
    assert_eq!((head.status, api.get("/new-nonce").status), (200, 204));
    assert_eq!(head.header("cache-control"), "no-store");
    assert_eq!(head.header("link"), format!("<{}>;rel=\"index\"", api.url("/directory")));
    api.get(user.kid.as_ref().unwrap()).problem(405, "malformed", "POST");
    api.get("/order/../directory").problem(404, "malformed", "/directory");
    let raw = |head: &str| api.raw(&format!("{head}\r\n\r\n")).unwrap();
    raw("GET /directory HTTP/1.1\r\nHost: other.test").problem(421, "malformed", "--hostname");
    let host = format!("localhost:{}", world.port);
    raw(&format!("POST /new-order HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json"))
        .problem(415, "malformed", "jose+json");
}

#[test]
fn a_request_for_another_port_of_the_same_host_is_refused() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --hostname plain.test mapped.test:8443"));
    let (api, port) = (&server.api, world.port);
    let status = |host: &str| {
        api.raw(&format!("GET /directory HTTP/1.1\r\nHost: {host}\r\n\r\n")).unwrap().status
    };
    let own = ["localhost", "plain.test", "mapped.test"].map(|name| format!("{name}:{port}"));
    assert_eq!(own.map(|host| status(&host)), [200; 3]);
    assert_eq!(["plain.test", "plain.test:443", "mapped.test:8443"].map(status), [200; 3]);
    assert_eq!(
        ["localhost", "localhost:1", "plain.test:8443", "mapped.test"].map(status),
        [421; 4]
    );
    assert_eq!(["plain.test:99999", "plain.test:x"].map(status), [400; 2]);

    // What a CA on another port of this machine could pass on.
    let user = api.stranger();
    let mut header = user.header("/new-account", &api.nonce());
    header["url"] = "https://127.0.0.10:1/new-account".into();
    let body = user.sign(&header, &json!({})).to_string();
    let head =
        "POST /new-account HTTP/1.1\r\nHost: 127.0.0.10:1\r\nContent-Type: application/jose+json";
    let reply = api.raw(&format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
    reply.unwrap().problem(421, "malformed", "127.0.0.10:1");
}

#[test]
fn a_jws_that_breaks_any_rule_is_refused() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (api, user) = (&server.api, server.api.user());
    let url = user.kid.clone().unwrap();
    let with = |name: &str, value: Value| {
        let mut header = user.header(&url, &api.nonce());
        header[name] = value;
        api.post(&url, &user.sign(&header, &Value::Null))
    };
    with("typ", json!("ignored")).expect(200);
    for algorithm in ["none", "HS256"] {
        assert!(with("alg", json!(algorithm)).problem(400, "badSignatureAlgorithm", "ES256")["algorithms"].is_array());
    }
    with("alg", json!("ES384")).problem(400, "malformed", "signature");
    with("url", json!(api.url("/new-order"))).problem(401, "unauthorized", "`url`");
    with("jwk", user.jwk()).problem(400, "malformed", "either");
    with("crit", json!(["b64"])).problem(400, "malformed", "crit");
    with("kid", json!(format!("{url}\0' OR 1=1"))).problem(400, "accountDoesNotExist", "kid");
    with("kid", json!(api.user().kid)).problem(400, "malformed", "signature");
    with("nonce", Value::Null).problem(400, "badNonce", "no nonce");
    with("nonce", json!(base64([0x7f; 56]))).problem(400, "badNonce", "not from this CA");
    with("nonce", json!("a=")).problem(400, "malformed", "base64url");

    let good = user.sign(&user.header(&url, &api.nonce()), &Value::Null);
    for (name, value, saying) in [
        ("payload", json!("e30"), "signature"),
        ("payload", json!("e30="), "padding"),
        ("header", json!({}), "flattened"),
        ("signatures", json!([]), "flattened"),
    ] {
        let mut changed = good.clone();
        changed[name] = value;
        api.post(&url, &changed).problem(400, "malformed", saying);
    }
    let listed = json!([good["protected"], good["payload"], good["signature"]]);
    api.post(&url, &listed).problem(400, "malformed", "JSON object");
    let listed = json!(["ES256", url, api.nonce(), url, null, null, null]);
    api.post(&url, &user.sign(&listed, &Value::Null)).problem(400, "malformed", "JSON object");
    api.post(&url, &good).expect(200);
    let replayed = api.post(&url, &good);
    replayed.problem(400, "badNonce", "used");
    api.post(&url, &user.sign(&user.header(&url, &replayed.header("replay-nonce")), &Value::Null))
        .expect(200);
    user.post("/new-account", json!({})).problem(400, "malformed", "jwk");
    api.stranger().try_order(&["a.test"]).problem(400, "malformed", "kid");
}

#[test]
fn accounts_may_have_other_keys_than_p256_but_only_valid_ones() {
    let world = World::new();
    let server = world.serve(OPEN);
    let api = &server.api;
    let register = |algorithm: &str, jwk: Value, sign: &dyn Fn(&[u8]) -> String| {
        let header = json!({"alg": algorithm, "jwk": jwk, "nonce": api.nonce(), "url": api.url("/new-account")});
        api.post("/new-account", &jws(&header, &json!({}), sign))
    };
    let key = Ed25519KeyPair::generate().unwrap();
    let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": base64(key.public_key())});
    register("EdDSA", jwk, &|message| base64(key.sign(message))).expect(201);
    for (algorithm, curve, row) in [
        ("ES384", "P-384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
        ("ES512", "P-521", &signature::ECDSA_P521_SHA512_FIXED_SIGNING),
    ] {
        let key = EcdsaKeyPair::generate(row).unwrap();
        let point = &key.public_key().as_ref()[1..];
        let (x, y) = point.split_at(point.len() / 2);
        let sign = |message: &[u8]| base64(key.sign(&SystemRandom::new(), message).unwrap());
        let jwk = |y| json!({"kty": "EC", "crv": curve, "x": base64(x), "y": base64(y)});
        register(algorithm, jwk(y), &sign).expect(201);
        register("ES256", jwk(y), &sign).problem(400, "badPublicKey", "`alg`");
        register(algorithm, jwk(x), &sign).problem(400, "badPublicKey", "no valid");
    }
}

#[test]
fn https_files_are_served_and_read_again_when_they_change() {
    let world = World::with_ca("");
    let issue = |ca: &str| {
        world.ok(&format!("ca init {ca} --alg ECDSA-P256"));
        world.ok(&format!("ca issue {ca} --alg ECDSA-P256 --name 127.0.0.10 --out https --force"));
        Api::new(
            world.address(10),
            TrustStore::load(world.path(&format!("{ca}/root.pem"))).unwrap(),
        )
    };
    let first = issue("first");
    let server = world.serve(&format!("{OPEN} --tls-cert https.pem --tls-key https.key"));
    first.get("/directory").expect(200);
    assert!(server.api.send("GET", "/directory", "").is_err());

    fs::write(world.path("https.pem"), "half written").unwrap();
    server.process.wait_for("cannot replace the HTTPS certificate");
    first.get("/directory").expect(200);
    let second = issue("second");
    eventually(|| second.send("GET", "/directory", "").is_ok());
}
