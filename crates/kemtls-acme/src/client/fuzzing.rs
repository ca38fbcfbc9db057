//! For the targets in `fuzz/`: the parsers outside the CA's routes. Nothing here sends a request,
//! or follows a plan.

use kemtls_pki::LoadOptions;
use serde_json::Value;

use super::{
    Files,
    resources::{Authorization, Directory, Order},
    transport::{self, Answer},
};
use crate::{Error, jose::Jwk, time};

/// Reads the plan of these files.
pub fn plan(files: &Files) -> Result<(), Error> {
    files.open(LoadOptions::default()).map(drop)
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
}
