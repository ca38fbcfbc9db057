//! Restarts, kills and replicas.

use std::{
    collections::HashSet,
    fs, io,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use kemtls_ca::Csr;
use kemtls_pki::Chain;
use serde_json::{Value, json};

use crate::{
    kit::{
        HANG, OPEN, Server, World, eventually, provided, succeeded,
        user::{Api, Reply, User, base64, identifiers, new_key, summary, text},
        web,
    },
    revocation::is_revoked,
};

/// Two replicas, each with its own copy of the folder, which start at the same moment.
fn replicas(world: &World) -> [Server; 2] {
    succeeded(world.program("cp", "-a ca copy").output().unwrap());
    thread::scope(|scope| {
        [0, 1]
            .map(|index| scope.spawn(move || replica(world, index)))
            .map(|one| one.join().unwrap())
    })
}

fn replica(world: &World, index: usize) -> Server {
    world.replica(&world.storage(["ca", "copy"][index]), 10 + index as u8, OPEN)
}

#[test]
fn replicas_share_accounts_orders_nonces_certificates_and_revocations() {
    let world = World::new();
    let [a, b] = replicas(&world);
    let (at_a, csr) = (a.api.user(), Csr::new(&["a.test"], &new_key("Ed25519")).unwrap());
    let at_b = at_a.at(&b.api);
    let race = |send: &(dyn Fn(&User) -> Reply + Sync)| {
        let users = [&at_a, &at_b, &at_a, &at_b];
        let mut replies = thread::scope(|scope| {
            users.map(|user| scope.spawn(|| send(user))).map(|one| one.join().unwrap())
        });
        replies.sort_by_key(|reply| reply.status);
        replies
    };
    let nonce = a.api.nonce();
    let replies = race(&|user| {
        user.api.post("/directory", &user.sign(&user.header("/directory", &nonce), &Value::Null))
    });
    assert_eq!(replies.map(|reply| reply.status), [200, 400, 400, 400]);

    let order = at_a.ready_order(&world, &["a.test"]);
    let [won, lost @ ..] = race(&|user| user.finalize(&order, csr.der()));
    lost.iter().for_each(|reply| drop(reply.problem(403, "orderNotReady", "valid")));
    let first = at_b.download(won);
    let second = at_a.certificate(&world, &["a.test"], &new_key("Ed25519"));
    let entry = |chain, status: &str| [summary(chain).serial, status.into()];
    eventually(|| world.listed("copy").contains(&entry(&second, "valid")));

    at_a.revoke(&first, 0).expect(200);
    assert!(is_revoked(&world, &b.api, &first));
    world.ok(&format!("ca revoke copy {}", summary(&second).serial));
    eventually(|| world.listed("ca").contains(&entry(&second, "revoked")));
    assert!(is_revoked(&world, &a.api, &second));
}

#[test]
fn a_validation_outlives_the_replica_that_began_it() {
    let world = World::new();
    let options = format!("{OPEN} --validation-timeout 1h");
    succeeded(world.program("cp", "-a ca copy").output().unwrap());
    let [a, b] = [("ca", 10), ("copy", 11)]
        .map(|(folder, last)| world.replica(&world.storage(folder), last, &options));
    let user = a.api.user();
    // A replica's first round takes over every validation. Once the other's folder has this
    // revocation, that step is behind it.
    user.revoke(&user.certificate(&world, &["b.test"], &new_key("Ed25519")), 0).expect(200);
    eventually(|| world.listed("copy").iter().any(|[_, status]| status == "revoked"));
    let order = user.order(&["a.test"]);
    let [url, path, answer] = user.challenge(&order.object["authorizations"][0], "http-01");
    world.web.set(&path, web::SILENCE);
    user.post(&url, json!({})).expect(200);
    eventually(|| world.web.seen().iter().any(|head| head.contains(&path)));
    drop(a);
    world.web.set(&path, &web::answer(200, &answer));
    world.sql("UPDATE acme_authorizations SET moment = moment - 3602");
    eventually(|| user.at(&b.api).read(&order.url)["status"] == "ready");
}

#[test]
fn a_validation_survives_a_change_of_key_but_not_the_end_of_its_account() {
    let world = World::new();
    let options = format!("{OPEN} --validation-timeout 1h");
    let server = world.serve(&options);
    let (old, mut new, closed) = (server.api.user(), server.api.stranger(), server.api.user());
    let challenges = [&old, &closed].map(|user| {
        let order = user.order(&["a.test"]);
        let [url, path, answer] = user.challenge(&order.object["authorizations"][0], "http-01");
        world.web.set(&path, web::SILENCE);
        user.post(&url, json!({})).expect(200);
        eventually(|| world.web.seen().iter().any(|head| head.contains(&path)));
        world.web.set(&path, &web::answer(200, &answer));
        url
    });
    let header = json!({"alg": "ES256", "jwk": new.jwk(), "url": server.api.url("/key-change")});
    let change = new.sign(&header, &json!({"account": old.kid, "oldKey": old.jwk()}));
    old.post("/key-change", change).expect(200);
    new.kid = old.kid;
    closed.post(closed.kid.as_ref().unwrap(), json!({"status": "deactivated"})).expect(200);

    drop(server);
    let server = world.serve(&options);
    server.process.wait_for("the account is deactivated");
    eventually(|| new.read(&challenges[0])["status"] != "processing");
    assert_eq!(new.read(&challenges[0])["status"], "valid");
    assert_eq!(world.web.seen().len(), 3);
}

/// What the replicas have handed out and taken.
#[derive(Default)]
struct Ledger {
    nonces: Vec<String>,
    spent: Vec<String>,
    certificates: Vec<(String, Chain)>,
}

/// A client that tries the other replica whenever one does not answer.
struct Stubborn<'a> {
    user: &'a User,
    apis: &'a [Api; 2],
    ledger: &'a Mutex<Ledger>,
    turn: usize,
}

impl Stubborn<'_> {
    fn post(&mut self, url: &str, payload: Value) -> Reply {
        let start = Instant::now();
        loop {
            self.turn += 1;
            match self.attempt(&self.user.at(&self.apis[self.turn % 2]), url, &payload) {
                Ok(reply) => return reply,
                Err(error) => assert!(start.elapsed() < HANG, "{error}"),
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn attempt(&self, user: &User, url: &str, payload: &Value) -> io::Result<Reply> {
        let nonce = user.api.send("HEAD", "/new-nonce", "")?.header("replay-nonce");
        self.ledger.lock().unwrap().nonces.push(nonce.clone());
        let reply = user.api.send(
            "POST",
            url,
            &user.sign(&user.header(url, &nonce), payload).to_string(),
        )?;
        let mut ledger = self.ledger.lock().unwrap();
        ledger.nonces.push(reply.header("replay-nonce"));
        ledger.spent.push(nonce);
        Ok(reply)
    }

    fn obtain(&mut self, world: &World) {
        let placed = self.post("/new-order", json!({"identifiers": identifiers(&["a.test"])}));
        let (order, url) = (placed.expect(201), placed.header("location"));
        let challenge =
            &self.post(text(&order["authorizations"][0]), Value::Null).expect(200)["challenges"][0];
        let token = text(&challenge["token"]);
        world.web.set(
            &format!("{}{token}", web::WELL_KNOWN),
            &web::answer(200, &format!("{token}.{}", self.user.thumbprint())),
        );
        self.post(text(&challenge["url"]), json!({})).expect(200);
        eventually(|| self.post(&url, Value::Null).expect(200)["status"] == "ready");
        let csr = Csr::new(&["a.test"], &new_key("Ed25519")).unwrap();
        // It is refused if an attempt whose answer was lost has succeeded.
        let finalized = self.post(text(&order["finalize"]), json!({"csr": base64(csr.der())}));
        assert!([200, 403].contains(&finalized.status), "{finalized:?}");
        let certificate = self.post(&url, Value::Null).expect(200)["certificate"].clone();
        let chain = Chain::from_bytes(&self.post(text(&certificate), Value::Null).body).unwrap();
        self.ledger.lock().unwrap().certificates.push((url, chain));
    }
}

#[test]
fn killed_at_any_moment_the_ca_loses_no_certificate_and_repeats_no_serial_or_nonce() {
    const KILLS: usize = 24;
    let world = World::new();
    let mut servers = replicas(&world).map(Some);
    let apis = [world.api(10), world.api(11)];
    let (user, ledger, is_over) =
        (apis[0].user(), Mutex::<Ledger>::default(), AtomicBool::new(false));
    thread::scope(|scope| {
        for turn in 0..3 {
            let mut client = Stubborn { user: &user, apis: &apis, ledger: &ledger, turn };
            let (world, is_over) = (&world, &is_over);
            // At most 100 each, so that the clients end even if the kills fail.
            scope.spawn(move || {
                (0..100)
                    .take_while(|_| !is_over.load(Ordering::Relaxed))
                    .for_each(|_| client.obtain(world))
            });
        }
        let mut random = 1u32;
        for _ in 0..KILLS {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            thread::sleep(Duration::from_millis(u64::from(random >> 24)));
            let index = (random >> 16) as usize % 2;
            servers[index] = None;
            servers[index] = Some(replica(&world, index));
        }
        is_over.store(true, Ordering::Relaxed);
    });
    drop(servers);
    let _servers = [0, 1].map(|index| replica(&world, index));

    let Ledger { nonces, spent, certificates } = ledger.into_inner().unwrap();
    eprintln!("{KILLS} kills, {} certificates, {} nonces", certificates.len(), nonces.len());
    assert_eq!(nonces.iter().collect::<HashSet<_>>().len(), nonces.len());
    for nonce in &spent {
        let again = user.sign(&user.header("/directory", nonce), &Value::Null);
        apis[0].post("/directory", &again).problem(400, "badNonce", "been used");
    }
    let entries: HashSet<_> =
        certificates.iter().map(|(_, chain)| [summary(chain).serial, "valid".into()]).collect();
    assert!(entries.len() == certificates.len() && entries.len() >= 3);
    for (order, chain) in &certificates {
        assert_eq!(user.download(user.post(order, Value::Null)).to_pem(), chain.to_pem());
    }
    for folder in ["ca", "copy"] {
        eventually(|| entries.is_subset(&world.listed(folder).into_iter().collect()));
    }
}

#[test]
fn a_database_of_a_newer_release_or_another_ca_is_refused_unharmed() {
    let world = World::new();
    let user = world.serve(OPEN).api.user();
    world.ok("ca init other");
    world.fails(&world.serve_line(&world.storage("other"), 10, OPEN), 1, "another CA");

    world.sql("INSERT INTO acme_migrations VALUES (1000)");
    let file = || fs::read(world.path("ca/acme.sqlite")).ok();
    let before = file();
    world.fails(&world.serve_line(&world.storage("ca"), 10, OPEN), 1, "format 1000");
    assert!(file() == before);
    world.sql("DELETE FROM acme_migrations WHERE version = 1000");
    let _server = world.serve(OPEN);
    user.order(&["a.test"]);
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask acme"]
fn postgresql_is_reached_over_checked_tls_and_again_after_it_drops_every_connection() {
    let (world, root) = (World::new(), provided("KEMTLS_TEST_POSTGRES_CA"));
    let storage = world.storage("ca");
    world.fails(
        &world.serve_line(&format!("{storage} --database-ca ca/root.pem"), 10, OPEN),
        1,
        "TLS",
    );
    let server =
        world.replica(&format!("{storage}?sslmode=verify-full --database-ca {root}"), 10, OPEN);
    let user = server.api.user();
    world.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity \
         WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'",
    );
    user.certificate(&world, &["a.test"], &new_key("Ed25519"));
}
