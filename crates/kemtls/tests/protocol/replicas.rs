//! Ticket keys that several configurations share.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls::TicketKeys;

use crate::kit::*;

const OLD: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const NEW: &str = "FFFEFDFCFBFAF9F8F7F6F5F4F3F2F1F0EFEEEDECEBEAE9E8E7E6E5E4E3E2E1E0";

fn replica(file: &Path) -> ServerBuilder {
    server(&KEM).ticket_keys(TicketKeys::load(file).unwrap())
}

/// Whether a session that began on one server goes on with the other.
fn passes(client: ClientBuilder, from: ServerBuilder, to: ServerBuilder) -> bool {
    let client = client.build().unwrap();
    Link::new(&client, &from.build().unwrap()).complete();
    let mut link = Link::new(&client, &to.build().unwrap());
    let resumed = link.complete().resumed;
    assert!(link.offered(PRE_SHARED_KEY));
    resumed
}

#[test]
fn a_session_outlives_a_configuration_that_hands_on_its_keys() {
    let keys = TicketKeys::new();
    let (before, after) = (server(&OLD_KEM).ticket_keys(keys.clone()), server(&KEM));
    assert!(passes(client(), before, after.ticket_keys(keys)));
}

#[test]
fn a_ticket_vouches_for_a_client_only_under_the_same_roots() {
    let keys = TicketKeys::new();
    let trusting = |roots| server(&KEM).ticket_keys(keys.clone()).require_client_auth(roots);
    let ours = || client().identity(CLIENT_KEM.clone());
    assert!(passes(ours(), trusting(CA.trust_store()), trusting(CA.trust_store())));

    let client = ours().build().unwrap();
    Link::new(&client, &trusting(CA.trust_store()).build().unwrap()).complete();
    let mut link = Link::new(&client, &trusting(OTHER_CA.trust_store()).build().unwrap());
    link.run().assert_refused(Server, Alert::UNKNOWN_CA, "");
    assert!(link.offered(PRE_SHARED_KEY));
}

#[test]
fn a_new_key_seals_only_once_every_replica_can_have_it() {
    let folder = tempfile::tempdir().unwrap();
    let [file, stale, other] = ["keys", "stale", "other"].map(|name| folder.path().join(name));
    let delay = Duration::from_secs(600);
    assert!(TicketKeys::rotate(&file, delay).unwrap() <= SystemTime::now());
    TicketKeys::rotate(&other, delay).unwrap();
    fs::copy(&file, &stale).unwrap();
    assert!(TicketKeys::rotate(&file, delay).unwrap() > SystemTime::now());

    assert!(!passes(client(), replica(&file), replica(&other)));
    assert!(passes(client(), replica(&stale), replica(&file)));
    assert!(passes(client(), replica(&file), replica(&stale)));

    let later = Clock::new();
    later.advance(601);
    assert!(!passes(client(), replica(&file).clock(later.reader()), replica(&stale)));
    assert!(passes(client(), replica(&file).clock(later.reader()), replica(&file)));
    assert!(passes(client(), replica(&stale), replica(&file).clock(later.reader())));
}

#[test]
fn rotation_drops_a_key_six_hours_after_it_last_sealed() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys");
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for (replaced, kept) in [(now - 5 * HOUR, true), (now - 7 * HOUR, false)] {
        fs::write(&file, format!("kemtls ticket keys 1\n{replaced} {NEW}\n1 {OLD}\n")).unwrap();
        TicketKeys::rotate(&file, Duration::ZERO).unwrap();
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains(&NEW.to_lowercase()));
        assert_eq!((text.contains(OLD), text.lines().count()), (kept, 3 + usize::from(kept)));
    }
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o007, 0);
}

#[test]
fn a_file_that_passed_through_windows_holds_the_same_keys() {
    let folder = tempfile::tempdir().unwrap();
    let [clean, windows] = ["clean", "windows"].map(|name| folder.path().join(name));
    fs::write(&clean, format!("kemtls ticket keys 1\n1 {OLD}\n")).unwrap();
    let text = format!("\u{feff}# ours\r\nkemtls ticket keys 1\r\n\r\n  1\t{OLD} ");
    fs::write(&windows, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert!(passes(client(), replica(&clean), replica(&windows)));
}

#[test]
fn a_file_that_is_not_ours_is_refused_unharmed_and_unquoted() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys");
    for (text, complaint) in [
        (String::new(), "not a file of ticket keys"),
        (format!("1 {OLD}\n"), "not a file of ticket keys"),
        (format!("kemtls ticket keys 2\n1 {OLD}\n"), "its format is 2"),
        ("kemtls ticket keys 1\n".into(), "holds no key"),
        (format!("kemtls ticket keys 1\n1 {NEW}\n2 {}\n", "0".repeat(62)), "line 3"),
        (format!("kemtls ticket keys 1\n1 {OLD}00\n"), "line 2"),
        (format!("kemtls ticket keys 1\n{}", format!("1 {OLD}\n").repeat(1025)), "1025 keys"),
    ] {
        fs::write(&file, &text).unwrap();
        let rotated = TicketKeys::rotate(&file, Duration::ZERO).map(drop);
        for error in [TicketKeys::load(&file).map(drop), rotated].map(Result::unwrap_err) {
            assert!(!error.to_string().contains("0001020304"));
            assert_says(error, complaint);
        }
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn rotations_at_once_each_keep_their_key() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tickets");
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| TicketKeys::rotate(&file, Duration::from_secs(60)).unwrap());
        }
    });
    assert_eq!(fs::read_to_string(&file).unwrap().lines().skip(1).count(), 8);
}
