//! The ACME CA's requests behind their signatures, what it reads while validating, and what the
//! client reads. Nothing is sent anywhere.

#![no_main]
// The crates have their hooks only in the fuzzer's build.
#![cfg_attr(not(fuzzing), allow(dead_code))]

use kemtls_acme::{
    client::{Files, Method, Plan, Solver},
    server::{NamePattern, Network},
};
use kemtls_fuzz::{FOLDER, Seeds, seed, told};
#[cfg(fuzzing)]
use {
    kemtls_acme::{client::fuzzing as client, server::fuzzing as server},
    std::sync::LazyLock,
};

kemtls_fuzz::target!(seeds, run);

const REQUESTS: u8 = 0;
const HTTP_ANSWER: u8 = 1;
const DOCUMENT: u8 = 2;
const PLAN: u8 = 3;
const STORED: u8 = 4;
const PATTERN: u8 = 5;

#[cfg(fuzzing)]
static CA: LazyLock<server::Fixture> = LazyLock::new(|| server::Fixture::new(&FOLDER.join("ca")));

/// Runs one parser, and returns whether it accepted the input.
fn run(parser: u8, bytes: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(bytes);
    match parser % 6 {
        #[cfg(fuzzing)]
        REQUESTS => CA.run(text),
        #[cfg(fuzzing)]
        HTTP_ANSWER => server::http_answer(bytes),
        #[cfg(fuzzing)]
        DOCUMENT => client::document(bytes),
        #[cfg(fuzzing)]
        PLAN => client::plan(&plan_file(bytes)).is_ok(),
        #[cfg(fuzzing)]
        STORED => client::stored(&kemtls_fuzz::as_file("stored.json", bytes)),
        _ => {
            told(text.parse::<Network>());
            let Some(pattern) = told(text.parse::<NamePattern>()) else { return false };
            // The database stores a pattern as text, so it must read back the same.
            assert_eq!(pattern.to_string().parse::<NamePattern>().unwrap(), pattern);
            true
        }
    }
}

fn plan_file(bytes: &[u8]) -> Files {
    let files = Files::new(FOLDER.join("site"));
    std::fs::write(files.plan(), bytes).unwrap();
    files
}

fn seeds() -> Seeds {
    let mut seeds = Seeds::new();
    let mut add = |parser, bytes: &[u8]| {
        assert!(run(parser, bytes), "{}", String::from_utf8_lossy(bytes));
        seeds.push(seed(seeds.len(), parser, bytes));
    };
    #[cfg(fuzzing)]
    server::Fixture::SEEDS.iter().for_each(|request| add(REQUESTS, request.as_bytes()));

    for answer in [
        "200 OK\r\nContent-Length: 2\r\n\r\nab",
        "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
        "302 Found\r\nLocation: https://b.test:443/a?b#c\r\n\r\n",
    ] {
        add(HTTP_ANSWER, format!("HTTP/1.1 {answer}").as_bytes());
    }
    let generator = r#""x":"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY",
        "y":"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU""#;
    for document in [
        r#"{"newNonce":"a","newAccount":"a","newOrder":"a","revokeCert":"a","meta":{}}"#,
        r#"{"type":"urn:ietf:params:acme:error:x","detail":"a","subproblems":[{"detail":"b"}]}"#,
        r#"{"status":"valid","authorizations":["a"],"finalize":"a","error":{"type":"a"}}"#,
        r#"{"status":"a","identifier":{"type":"dns","value":"a"},"challenges":[{"type":"a","url":"a"}]}"#,
        r#""2025-01-02T09:30:00.5+05:30""#,
        &format!(r#"{{"kty":"EC","crv":"P-256",{generator}}}"#),
        &format!(r#"{{"kty":"OKP","crv":"Ed25519",{generator}}}"#),
        &format!(r#"{{"kty":"RSA","e":"AQAB","n":"{}"}}"#, "xcXF".repeat(86)),
    ] {
        add(DOCUMENT, document.as_bytes());
    }
    let statement = Method::Statement { certificate: "a.pem".into(), key: "a.key".into() };
    for (solver, method) in [
        (Solver::Webroot("www".into()), Method::Proof { parties: 256 }),
        (Solver::DnsHook("./hook".into()), statement),
        (Solver::HttpListen(([127, 0, 0, 1], 80).into()), Method::Challenge),
    ] {
        let mut plan = Plan::new("https://ca.test/directory", vec!["a.test".into()], solver);
        plan.method = method;
        let mut json = serde_json::to_value(plan).unwrap();
        json["version"] = 1.into();
        add(PLAN, json.to_string().as_bytes());
    }
    add(
        STORED,
        include_bytes!("../../crates/kemtls-cli/tests/formats/v1/acme/unfinished.pending.json"),
    );
    let answer = r#"{"name":"a.test","token":"a","thumbprint":"a"}"#;
    let journal = format!(r#"{{"version":1,"solver":{{"webroot":"www"}},"answers":[{answer}]}}"#);
    add(STORED, journal.as_bytes());
    for pattern in ["*.a.test", "10.0.0.0/8", "fd00::1", "*"] {
        add(PATTERN, pattern.as_bytes());
    }
    seeds
}
