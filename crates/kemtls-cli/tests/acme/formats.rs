//! The database, the accounts and the plans that an earlier release stored, in `tests/formats/v1`.

use std::{fs, path::Path};

use kemtls_pki::{Chain, PrivateKey};
use rusqlite::{Connection, types::Value as Cell};
use serde_json::{Value, json};

use crate::{
    kit::{
        World,
        dns::Record,
        succeeded,
        user::{User, sha256, summary, text},
    },
    own_certificates::trusting_anybody,
    revocation::is_revoked,
};

const POLICY: &str = "--allow challenge.test statement.test --allow-network 127.0.0.0/8";
const PREFIXES: [&str; 4] = ["challenge", "proof", "signer", "statement"];
const UNFINISHED: [&str; 2] = ["unfinished.pending.json", ".unfinished.answers.json"];

/// The samples, with the plans moved to this world's folder and addresses.
fn stored_world() -> World {
    let world = World::new();
    fs::rename(world.path("ca"), world.path("new")).unwrap();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1/acme/.");
    succeeded(world.program("cp", "-R --no-preserve=mode").arg(samples).arg(".").output().unwrap());
    let plans = PREFIXES.map(|prefix| format!("{prefix}.acme.json"));
    let others = UNFINISHED.into_iter().chain(["managed/acme-kem.acme.json"]);
    for name in plans.into_iter().chain(others.map(String::from)) {
        let plan = world
            .read(&name)
            .replace("127.0.0.1:24443", &world.address(10).to_string())
            .replace("127.0.0.2:24880", &world.address(2).to_string())
            .replace("/tmp/kemtls-sample/acme/", world.path("").to_str().unwrap());
        fs::write(world.path(&name), plan).unwrap();
    }
    world
}

/// The account of this key, as the CA finds it.
fn account(world: &World, key: &str) -> (User, Value) {
    let mut user = world.api(10).with_key(&PrivateKey::load(world.path(key)).unwrap());
    let reply = user.post("/new-account", json!({"onlyReturnExisting": true}));
    user.kid = Some(reply.header("location"));
    (user, reply.expect(200))
}

#[test]
fn the_stored_database_serves_its_accounts_orders_certificates_and_revocations() {
    let world = stored_world();
    let server = world.replica("ca", 10, POLICY);
    let (first, object) = account(&world, "challenge.account.key");
    assert_eq!(object["contact"], json!(["mailto:admin@example.com"]));
    let (bound, object) = account(&world, "proof.account.key");
    assert!(object["externalAccountBinding"].is_object());
    bound.order(&["other.bound.test"]);
    assert_eq!(first.try_order(&["other.bound.test"]).status / 100, 4);

    let database = Connection::open(world.path("ca/acme.sqlite")).unwrap();
    for (prefix, user) in PREFIXES.into_iter().zip([&first, &bound, &first, &first]) {
        let chain = Chain::load(world.path(&format!("{prefix}.pem"))).unwrap();
        let query = "SELECT id FROM acme_orders WHERE serial = ?1";
        let id: String =
            database.query_row(query, [summary(&chain).serial], |row| row.get(0)).unwrap();
        let order = user.read(&format!("/order/{id}"));
        assert_eq!(order["status"], "valid");
        assert_eq!(order["identifiers"][0]["value"], summary(&chain).names[0]);
        let challenge = &user.read(text(&order["authorizations"][0]))["challenges"][0];
        let kind = if prefix == "statement" { "dns-01" } else { "http-01" };
        assert_eq!([&challenge["type"], &challenge["status"]], [kind, "valid"]);
        let served = user.download(user.post(&format!("/order/{id}"), Value::Null));
        assert_eq!(served.to_pem(), chain.to_pem());
        assert_eq!(is_revoked(&world, &server.api, &chain), prefix == "challenge");
    }

    let compromised = "--name challenge.test --webroot www --key challenge.key --out again";
    world.fails(&world.order_line(compromised), 1, "compromised");
    let unused: Value = world.read("binding.json").parse().unwrap();
    let binding =
        format!("--eab-kid {} --eab-hmac-key={}", text(&unused["kid"]), text(&unused["hmac_key"]));
    world
        .ok(&world.order_line(&format!("--name a.later.test --webroot www --out later {binding}")));
}

#[test]
fn each_stored_plan_renews_its_certificate_with_its_stored_account() {
    let world = stored_world();
    let _server = world.replica("ca", 10, POLICY);
    world.dns.add("proof.bound.test", Record::Address(2));
    world.script("hook", "echo $2 $3 >> txt");

    for prefix in PREFIXES {
        let leaf = || summary(&Chain::load(world.path(&format!("{prefix}.pem"))).unwrap());
        let before = leaf();
        world.ok(&format!("acme renew {prefix} --force"));
        let after = leaf();
        assert!(after.serial != before.serial && after.names == before.names, "{prefix}");
        assert_eq!(after.key_algorithm, before.key_algorithm);
        assert_eq!(after.key_fingerprint == before.key_fingerprint, prefix == "statement");
    }
}

#[test]
fn a_stored_unfinished_order_is_finished_and_one_of_a_later_release_is_left_alone() {
    let world = stored_world();
    let _server = world.replica("ca", 10, POLICY);
    world.script("hook", "echo $@ >> ran");
    for name in UNFINISHED {
        let sample = world.read(name);
        let newer = sample.replace(r#""version": 1"#, r#""version": 2"#);
        fs::write(world.path(name), &newer).unwrap();
        world.fails("acme renew unfinished --force", 1, "upgrade kemtls");
        assert_eq!(world.read(name), newer);
        fs::write(world.path(name), sample).unwrap();
    }
    world.ok("acme renew unfinished");
    for end in ["key", "pem"] {
        assert_eq!(world.read(&format!("unfinished.{end}")), world.read(&format!("signer.{end}")));
    }
    let value = sha256("token.thumbprint");
    assert_eq!(world.read("ran"), format!("remove _acme-challenge.statement.test {value}\n"));
    assert!(UNFINISHED.iter().all(|name| !world.path(name).exists()));
}

#[test]
fn a_servers_stored_plan_and_answer_are_followed_and_a_hook_that_is_owed_is_run() {
    let world = stored_world();
    let _ca = world.replica("ca", 10, POLICY);
    world.dns.add("challenge.test", Record::Address(20));
    // It only answers challenges, since this lock keeps it from ordering.
    let turn = fs::File::create(world.path("managed/.acme.lock")).unwrap();
    turn.lock().unwrap();
    let (listen, ca) = (world.address(20), world.address(10));
    let server = world.start(&mut world.command(&format!(
        "serve --echo --listen {listen} --acme-directory https://{ca}/directory \
         --acme-ca ca/root.pem --acme-name challenge.test --acme-state managed"
    )));
    server.wait_for("listening on");
    world.open(trusting_anybody().alpn(["acme-tls/1"]), "left.test").unwrap();
    world.ok("acme renew managed");
    assert_eq!(world.identity("managed/acme-kem").names(), ["challenge.test"]);

    assert!(world.ok("acme renew signer --hook >ran").contains("not due"));
    assert!(world.path("ran").exists());
}

/// So a step that has been released cannot be edited unnoticed.
#[test]
fn the_stored_database_has_the_schema_of_a_new_one() {
    let world = stored_world();
    let pragmas = ["table_info", "foreign_key_list", "index_list", "index_info"];
    let [stored, new] = ["ca", "new"].map(|folder| {
        world.ok(&format!("acme bind {folder} --allow a.test"));
        let database = Connection::open(world.path(&format!("{folder}/acme.sqlite"))).unwrap();
        pragmas.map(|pragma| {
            let query = format!(
                "SELECT s.name, p.* FROM sqlite_schema s, pragma_{pragma}(s.name) p ORDER BY 1, 2"
            );
            let mut query = database.prepare(&query).unwrap();
            let columns = query.column_count();
            let rows = query.query_map([], |row| (0..columns).map(|at| row.get(at)).collect());
            rows.unwrap().collect::<Result<Vec<Vec<Cell>>, _>>().unwrap()
        })
    });
    assert!(new.iter().all(|rows| !rows.is_empty()));
    assert_eq!(stored, new);
}
