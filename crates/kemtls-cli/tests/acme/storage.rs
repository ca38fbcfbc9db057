//! The database's address, and a folder that is damaged.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::kit::{
    OPEN, World, eventually, succeeded,
    user::{new_key, summary},
};

#[test]
fn no_part_of_a_password_is_shown_or_taken_for_a_host() {
    let world = World::new();
    let closed = world.address(4);
    for (url, status, saying) in [
        (format!("postgres://u:hunter@{closed}?hunter=2@{closed}/db"), 2, "%40"),
        (format!("postgres://{closed}/db?password=hunter@{closed}"), 2, "%40"),
        ("postgres:u:hunter".into(), 2, "postgres://"),
        (format!("mysql://u:hunter@{closed}/db"), 2, "postgres://"),
        (format!("postgres://u:hunter@{closed}/db?sslmode=x"), 2, "sslmode"),
        (format!("postgres://u:hunter%40/@{closed}/db"), 1, "refused"),
    ] {
        let output = world.command(&format!("acme bind ca --allow a --database {url}")).output();
        let output = output.unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{stderr}");
        assert!(stderr.contains(saying) && !stderr.contains("hunter"), "{stderr}");
    }
}

#[test]
fn a_file_whose_name_looks_like_a_url_is_the_database() {
    let world = World::new();
    world.ok("acme bind ca --allow a --database sqlite:file:keys");
    let file = world.path("file:keys").metadata().unwrap();
    assert!(file.len() > 0 && file.permissions().mode() & 0o777 == 0o600);
    assert!(!world.path("keys").exists());
}

#[test]
fn a_damaged_record_holds_up_no_other_certificate_or_revocation() {
    let world = World::new();
    succeeded(world.program("cp", "-a ca copy").output().unwrap());
    let server = world.serve(OPEN);
    let user = server.api.user();
    let chains = [(); 4].map(|()| user.certificate(&world, &["a.test"], &new_key("Ed25519")));
    chains[..3].iter().for_each(|chain| _ = user.revoke(chain, 0).expect(200));
    let record = |index: usize, ending| {
        world.path(&format!("copy/issued/{}.{ending}", summary(&chains[index]).serial))
    };
    fs::create_dir(world.path("copy/issued")).unwrap();
    fs::write(record(0, "pem"), "damaged").unwrap();

    let copy = world.replica(&world.storage("copy"), 11, OPEN);
    copy.process.wait_for("cannot copy certificates to the folder");
    assert!(record(2, "revoked").exists() && record(3, "pem").exists());
    fs::remove_file(record(0, "pem")).unwrap();
    eventually(|| record(0, "pem").exists());
}
