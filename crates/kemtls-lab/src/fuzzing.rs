//! For the targets in `fuzz/`: the private parsers. Nothing here measures, or opens a socket.

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use kemtls::ALGORITHMS;
#[cfg(fuzzing)]
pub use kemtls_external::fuzzing::external_line;

pub use crate::server::fuzzing::server_opening;
use crate::{
    firmware,
    folder::Folder,
    handshakes::client::read_timing,
    link, report,
    results::{self, Results},
    server::control::{Credentials, read_reply},
    setup::{self, Switch},
};

/// Reads results, and draws their report into `out`.
pub fn report(file: &Path, out: &Path) -> Result<()> {
    let json = results::read_json(file)?;
    if firmware::is_its_output(&json) {
        return firmware::check(&json);
    }
    report::publish(&Results::from_json(json)?, &Folder::open(Some(out), true)?)
}

/// Reads a file of set-ups, and gives their number.
pub fn setups(file: &Path) -> Result<usize> {
    #[derive(Parser)]
    struct Call {
        #[command(flatten)]
        flags: setup::Flags,
    }
    let call = Call::try_parse_from([Path::new(""), Path::new("--setups"), file])?;
    Ok(call.flags.setups(&ALGORITHMS, Switch::Off)?.len())
}

/// Reads the flags that describe a link, and says whether they do.
pub fn link(words: &str) -> bool {
    #[derive(Parser)]
    struct Call {
        #[command(flatten)]
        flags: link::Flags,
        #[arg(long, value_parser = link::units::duration)]
        duration: Option<std::time::Duration>,
    }
    let call = Call::try_parse_from([""].into_iter().chain(words.split('\n')));
    let Ok(Ok(shapes)) = call.map(|call| call.flags.shapes()) else { return false };
    for shape in shapes.iter().flatten() {
        assert!((0.0..=shape.rtt_ms).contains(&shape.jitter_ms) && shape.rtt_ms <= 60_000.0);
        assert!((0.0..100.0).contains(&shape.loss_percent), "{shape}");
        assert!(
            shape.bits_per_second.is_none_or(|rate| rate.is_finite() && rate >= 1e3),
            "{shape}"
        );
    }
    true
}

/// Reads what a lab server answers, outside TLS and inside, and says whether it is either.
pub fn server_answer(bytes: &[u8]) -> bool {
    read_reply::<Credentials>(bytes).is_ok() | read_timing(&mut { bytes }, Vec::new()).is_ok()
}

#[test]
fn each_parser_is_reached() {
    assert!(link("--link=mobile\n--rtt=1s") && !link("--rtt=1ms\n--jitter=2ms"));
    let setup = setup::Setup::classical(&ALGORITHMS).unwrap().describe();
    let question = serde_json::json!({ "kemtls_lab": 1, "question": { "prepare": setup } });
    assert!(server_opening(question.to_string().as_bytes()) && !server_opening(b"{}"));
    assert!(server_answer(b"HTTP/1.1 200 OK\r\n\r\n5 10\n") && !server_answer(br#"{"Err":"no"}"#));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("file");
    std::fs::write(&file, "[[setup]]\ngroup = 'X25519'\nauth = 'X-Wing'").unwrap();
    assert_eq!(setups(&file).unwrap(), 2);
    assert!(report(&file, folder.path()).is_err());
}
