//! For the targets in `fuzz/`: the parsers outside the CA's routes. Nothing here sends a request,
//! or follows a plan.

use std::path::Path;

use kemtls_pki::LoadOptions;
use serde_json::Value;

use super::{
    Files,
    pending::{Pending, Record},
    resources::{Authorization, Directory, Order},
    solver::Journal,
    stored::Stored,
    transport::{self, Answer},
};
use crate::{Error, jose::Jwk, time};

/// Reads the plan of these files.
pub fn plan(files: &Files) -> Result<(), Error> {
    files.open(LoadOptions::default()).map(drop)
}

/// Whether this file is a pending order, or a journal of published answers. What is read must be
/// written and read back the same.
pub fn stored(path: &Path) -> bool {
    let load = LoadOptions::default();
    // A plan that names a key would have us open any file.
    if let Some(record) = Record::load(path, load).ok().filter(|it| it.plan.key.is_none()) {
        let _ = Pending::find(path.into(), &record.plan, load);
    }
    reads_back::<Record>(path) || reads_back::<Journal>(path)
}

fn reads_back<T: Stored>(path: &Path) -> bool {
    let load = || T::load(path, LoadOptions::default());
    let Ok(first) = load() else { return false };
    let again = first.save(path).and_then(|()| load());
    let json = |content: T| serde_json::to_value(content).ok();
    assert_eq!(again.ok().map(json), Some(json(first)));
    true
}

/// Whether this is a directory, an order, an authorization, a problem, a key or a time. No text of
/// a CA's can steer a terminal.
pub fn document(bytes: &[u8]) -> bool {
    let is_plain = |error: &Error| !error.to_string().replace('\n', "").contains(char::is_control);
    let Ok(url) = "https://ca.test/".parse() else { return false };
    let answer = Answer { url, response: hyper::Response::new(bytes.into()) };
    let resources = [
        Directory::read(&answer).map(drop),
        Order::read(&answer).map(|order| assert!(is_plain(&order.failure("valid")))),
        Authorization::read(&answer).map(|it| assert!(is_plain(&it.failure("a.test")))),
    ];
    let json: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let refusal = transport::refusal(&json);
    assert!(resources.iter().filter_map(|one| one.as_ref().err()).chain(&refusal).all(is_plain));

    let key = Jwk::parse(&json);
    if let Ok(key) = &key {
        assert_eq!(Jwk::parse(key.json()).map(|again| again.thumbprint()), Ok(key.thumbprint()));
    }
    let time = json.as_str().and_then(time::parse).map(time::format);
    resources.iter().any(Result::is_ok) || refusal.is_some() || key.is_ok() || time.is_some()
}

#[test]
fn each_parser_is_reached() {
    assert!(document(br#"{"type":"a\u001b"}"#) && document(br#""2025-01-02T04:00:00Z""#));
    assert!(document(br#"{"status":"valid","authorizations":[],"finalize":""}"#));
    let folder = tempfile::tempdir().unwrap();
    assert!(!document(b"{}") && plan(&Files::new(folder.path().join("absent"))).is_err());

    let journal = folder.path().join("journal");
    assert!(!stored(&journal));
    std::fs::write(&journal, r#"{"version":1,"solver":{"webroot":"www"},"answers":[]}"#).unwrap();
    assert!(stored(&journal));
}
