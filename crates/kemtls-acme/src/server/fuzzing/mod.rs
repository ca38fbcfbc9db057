//! For the targets in `fuzz/`: a CA that answers requests from memory, with no listener. It can
//! validate nothing, since its tasks go to a runtime that has stopped.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod template;

use std::{fs, path::Path, sync::Arc};

use hyper::Request;
use kemtls::ALGORITHMS;
use kemtls_ca::Csr;
use kemtls_pki::{CertificateSummary, Chain, PrivateKey};
use kemtls_util::file::Overwrite;
use serde_json::Value;
use tokio::runtime::{Builder, Handle};

use self::template::Template;
pub use super::validation::fuzzing::*;
use super::{Settings, State, Storage, request::Call, routes::Route};
use crate::{http, names, text, time};

/// Each needs those before it.
const TABLES: [&str; 6] =
    ["bindings", "accounts", "orders", "authorizations", "certificates", "revocations"];

/// A CA with an account, a certificate, an order that is ready and one that is not.
pub struct Fixture {
    state: Arc<State>,
    stopped: Handle,
    template: Template,
}

impl Fixture {
    /// Requests that it grants. A request is a method, a path, a new line and a body, in which
    /// `template.rs` fills in values and signatures.
    pub const SEEDS: &[&str] = &[
        "GET /directory",
        "HEAD /new-nonce",
        "GET /crl",
        "GET /renewal-info/$i",
        "POST /account/$a\n«$H¦{\"contact\":[\"mailto:b@a.test\"],\"status\":\"deactivated\"}»",
        "POST /account/$a/orders?after=0\n«$H¦»",
        "POST /new-account\n«{\"alg\":\"EdDSA\",\"jwk\":$L,\"nonce\":\"$n\",\"url\":\"$u\"}¦\
         {\"externalAccountBinding\":«{\"alg\":\"HS256\",\"kid\":\"b\",\"url\":\"$u\"}¦$L§}›",
        "POST /key-change\n«$H¦«{\"alg\":\"EdDSA\",\"jwk\":$L,\"url\":\"$u\"}¦\
         {\"account\":\"https://ca.test/account/$a\",\"oldKey\":$K}›»",
        "POST /new-order\n«$H¦{\"identifiers\":[{\"type\":\"dns\",\"value\":\"a.test\"},{\"type\":\
         \"ip\",\"value\":\"10.0.0.1\"},{\"type\":\"dns\",\"value\":\"*.b.test\"}],\"replaces\":\"$i\"}»",
        "POST /order/$o\n«$H¦»",
        "POST /order/$o/possession\n«$H¦{\"publicKey\":\"$p\"}»",
        "POST /order/$o/finalize\n«$H¦{\"csr\":\"$r\",\"kemtlsPossession\":\"AA\"}»",
        "POST /authorization/$z\n«$H¦{\"status\":\"deactivated\"}»",
        "POST /challenge/$z/dns-01\n«$H¦{}»",
        "POST /certificate/$s\n«$H¦»",
        "POST /revoke-cert\n«$H¦{\"certificate\":\"$c\",\"reason\":1}»",
    ];

    /// Makes it in an empty folder.
    pub fn new(folder: &Path) -> Self {
        let row = ALGORITHMS.signature("Ed25519").unwrap();
        kemtls_ca::Ca::new(row, row).unwrap().save(folder, Overwrite::No).unwrap();
        let mut settings = Settings::new(Storage::new(folder));
        settings.allow = ["*.test", "10.0.0.0/8"].map(|pattern| pattern.parse().unwrap()).into();
        let log = |line: &str| assert!(!line.contains(char::is_control), "{line:?}");
        let state = State::new(settings, ([127, 0, 0, 1], 1).into(), Box::new(log)).unwrap();
        let stopped = Builder::new_current_thread().build().unwrap().handle().clone();
        let mut fixture = Self { state: Arc::new(state), stopped, template: Template::new() };
        fixture.furnish();
        for table in TABLES {
            fixture.sql(&format!("CREATE TABLE saved_{table} AS SELECT * FROM acme_{table}"));
        }
        fixture
    }

    /// Whether all of these requests, which stand between zero bytes, are granted. Afterwards the
    /// CA is as it was.
    pub fn run(&self, requests: &str) -> bool {
        let granted = requests.split('\0').take(3).map(|request| self.answer(request).is_some());
        let granted: Vec<_> = granted.collect();
        // Only a signature lets anything be written.
        if !self.sql("DELETE FROM acme_used_nonces RETURNING nonce").is_empty() {
            self.restore();
        }
        !granted.contains(&false)
    }

    fn furnish(&mut self) {
        let key = |name| PrivateKey::generate(ALGORITHMS.key_algorithm(name).unwrap()).unwrap();
        let csr = |key: &PrivateKey| text::encode(Csr::new(&["a.test"], key).unwrap().der());
        let kem = key("ML-KEM-512");
        self.template.set('r', csr(&key("Ed25519")));
        self.template.set('q', csr(&kem));
        self.template.set('p', text::encode(kem.public_key().spki()));
        self.sql("INSERT INTO acme_bindings VALUES ('b', 'AAAA', '[]', '')");

        let account = "{\"alg\":\"EdDSA\",\"jwk\":$K,\"nonce\":\"$n\",\"url\":\"$u\"}";
        self.answer(&format!("POST /new-account\n«{account}¦{{}}»")).unwrap();
        self.learn('a', "SELECT id FROM acme_accounts");
        let order =
            "POST /new-order\n«$H¦{\"identifiers\":[{\"type\":\"dns\",\"value\":\"a.test\"}]}»";
        for round in 0..2 {
            self.answer(order).unwrap();
            self.sql("UPDATE acme_authorizations SET status = 'valid'");
            self.learn('o', "SELECT id FROM acme_orders WHERE serial = ''");
            if round == 0 {
                self.answer("POST /order/$o/finalize\n«$H¦{\"csr\":\"$r\"}»").unwrap();
            }
        }
        self.answer(order).unwrap();
        self.learn('z', "SELECT id FROM acme_authorizations WHERE status = 'pending'");
        self.learn('s', "SELECT serial FROM acme_certificates");
        let chain =
            Chain::from_bytes(self.sql("SELECT chain FROM acme_certificates")[0].as_bytes());
        let leaf = chain.unwrap().certificates().next().unwrap().to_vec();
        let id = names::certificate_id(&CertificateSummary::from_der(&leaf).unwrap());
        self.template.set('i', id.unwrap());
        self.template.set('c', text::encode(leaf));
    }

    fn answer(&self, request: &str) -> Option<()> {
        let (line, body) = request.split_once('\n').unwrap_or((request, ""));
        let (method, path) = line.split_once(' ')?;
        let (path, now) = (self.template.fill(path, "", ""), time::now());
        let head = Request::builder().method(method).uri(&path).header("content-type", http::JOSE);
        let (head, ()) = head.body(()).ok()?.into_parts();
        let route = Route::parse(head.uri.path())?;
        let (state, base) = (self.state.clone(), "https://ca.test".into());
        let call = Call { state, base, client: ([127, 0, 0, 1], 1).into(), head, now };
        let nonce = self.state.nonces.issue(now).unwrap();
        let filled = self.template.fill(body, &call.own_url(), &nonce);

        let _entered = self.stopped.enter();
        let reply = route.answer(&call, filled.as_bytes()).inspect_err(|problem| {
            assert_ne!(problem.kind(), "serverInternal", "{}", problem.for_log());
            assert!(matches!(problem.document().get("detail"), Some(Value::String(_))));
        });
        reply.ok()?;
        assert!(method != "POST" || body.contains(['»', '›']), "granted without a signature");
        Some(())
    }

    fn restore(&self) {
        for name in self.sql("SELECT name FROM acme_authorizations") {
            let is_allowed = name.ends_with(".test") || name.starts_with("10.");
            assert!(is_allowed && kemtls_pki::canonical_name(&name).unwrap() == name, "{name}");
        }
        let clear =
            TABLES.iter().rev().chain(&["counters"]).map(|t| format!("DELETE FROM acme_{t}"));
        let copy =
            TABLES.map(|table| format!("INSERT INTO acme_{table} SELECT * FROM saved_{table}"));
        let restored = self
            .state
            .store
            .transaction(|tx| clear.chain(copy).try_for_each(|sql| tx.query(&sql, &[]).map(drop)));
        restored.unwrap();
        for records in ["issued", "revoked.index"] {
            let folder = self.state.settings.storage.folder.join(records);
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir(folder).unwrap();
        }
    }

    fn learn(&mut self, letter: char, sql: &str) {
        let value = self.sql(sql).remove(0);
        self.template.set(letter, value);
    }

    fn sql(&self, sql: &str) -> Vec<String> {
        let rows = self.state.store.query(sql, &[]).unwrap();
        rows.into_iter().map(|mut row| row.text().unwrap()).collect()
    }
}

#[test]
fn every_seed_is_granted_as_often_as_it_is_sent_but_not_under_another_key() {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Fixture::new(folder.path());
    for seed in Fixture::SEEDS {
        assert!(fixture.run(seed) && fixture.run(seed), "{seed}");
        assert!(!seed.contains('»') || !fixture.run(&seed.replace('»', "›")), "{seed}");
    }
}
