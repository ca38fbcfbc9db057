//! KEMs in other processes: the example in C, and scripts that break the protocol.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::kit::{Desk, named, number};

const TOY: &str = "Toy-DH-61";
const RUN: &str = "algorithms --quick --force --out run";
const GREETS: &str = "echo kemtls-kem 1; echo kem K 1 candidate post-quantum 8 8 8 8; echo ready";

fn build(desk: &Desk, tool: &str, arguments: &[&str]) {
    let status = Command::new(tool).current_dir(desk.path(".")).args(arguments).status();
    assert!(status.unwrap().success(), "{tool}");
}

fn with_toy() -> Desk {
    let (desk, source) = (Desk::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/toy_kem.c"));
    build(&desk, "cc", &["-O2", "-Wall", "-Wextra", "-o", "toy", source]);
    desk
}

/// Another process writes the file: a fork of this one might hold it open, and so keep it from
/// being run.
fn script(desk: &Desk, path: &str, body: &str) {
    desk.write("script.txt", format!("#!/bin/sh\n{body}\n"));
    fs::create_dir_all(desk.path(path).parent().unwrap()).unwrap();
    build(desk, "install", &["-m", "755", "script.txt", path]);
}

/// The toy under another name, with its output edited.
fn edited(desk: &Desk, path: &str, name: &str, edit: &str) {
    script(desk, path, &format!("./toy | sed -u -e 's|{TOY}|{name}|' -e '{edit}'"));
}

/// Runs programs that each fail in their way, beside the toy, which must keep its row.
fn each_costs_only_its_row(desk: &Desk, faults: &[(&str, &str)]) {
    let programs: String = faults.iter().map(|(name, _)| format!(" --program {name}")).collect();
    let errors = desk.fails(1, &format!("{RUN} --program toy{programs}"));
    let rows = &desk.results("run")["algorithms"];
    assert_eq!(named(rows, TOY)["ciphertext_bytes"], 8);
    assert_eq!(rows.as_array().unwrap().len(), 1, "{rows}");
    for (name, message) in faults {
        let warning = errors.lines().find(|line| line.contains(&format!(" {name} is left out")));
        assert!(warning.is_some_and(|line| line.contains(message)), "{name}: {errors}");
    }
}

#[test]
fn the_example_in_c_is_measured_by_its_own_clock() {
    let desk = with_toy();
    edited(&desk, "fixed", "Fixed", "s/^ok [0-9]*/ok 7000000/");
    edited(&desk, "windows", "Windows", "s/$/\r/; /^ok/y/abcdef/ABCDEF/");
    script(&desk, "chatty", &format!("yes | head -c 1000000 >&2; ./toy | sed -u s/{TOY}/Chatty/"));
    desk.succeeds(&format!(
        "{RUN} --program toy --program fixed --program windows --program chatty"
    ));
    assert!(desk.read("run/report.html").contains(" (broken) sends the least"));
    let rows = &desk.results("run")["algorithms"];
    for name in [TOY, "Windows", "Chatty"] {
        let row = named(rows, name);
        assert_eq!(row["status"], "broken");
        assert_eq!(row["revision"], "an example, with no security");
        for size in ["public_key_bytes", "ciphertext_bytes", "private_key_stored_bytes"] {
            assert_eq!(row[size], 8);
        }
    }
    for operation in ["keygen_us", "encaps_us", "decaps_us"] {
        assert!(number(&named(rows, TOY)[operation]["samples"]) >= 1.0);
        assert!((number(&named(rows, "Fixed")[operation]["max"]) - 7000.0).abs() < 1e-6);
    }
}

#[test]
fn a_kem_that_is_not_as_stated_gets_no_row() {
    let desk = with_toy();
    let (first, only) = (r"s/^\(ok [0-9]* \)", r"[0-9a-f]*$/");
    let faults = [
        ("Public", "s/8 8 8 8/7 8 8 8/", "public key has 8 bytes, not the 7"),
        ("Private", "s/8 8 8 8/8 9 8 8/", "private key has 8 bytes, not the 9"),
        ("Sealed", "s/8 8 8 8/8 8 1 8/", "ciphertext has 8 bytes, not the 1"),
        ("Secret", "s/8 8 8 8/8 8 8 32/", "secret has 8 bytes, not the 32"),
        ("Disagrees", &format!(r"{first}{only}\10000000000000000/"), "gives another secret"),
        ("OneKey", &format!(r"{first}[0-9a-f]* /\10200000000000000 /"), "same public key twice"),
        ("OneSecret", "6,7s/[0-9a-f]*$/0000000000000000/", "same secret twice"),
        ("Keyless", r"6h; 8{g; s/^ok [0-9]* [0-9a-f]*/ok 1/; }", "another private key"),
        ("Negative", "s/^ok /ok -/", "not \"ok\" with nanoseconds, public key, private key"),
        ("NotHex", "/^ok/s/.$/g/", "private key is not bytes in hexadecimal"),
        ("Refuses", "s/^ok.*/error no entropy/", "keygen: it reports the error \"no entropy\""),
        ("Later", "9s/.*/oops/", "it answered \"oops\""),
    ];
    for (name, edit, _) in faults {
        edited(&desk, name, name, edit);
    }
    each_costs_only_its_row(&desk, &faults.map(|(name, _, message)| (name, message)));
}

#[test]
fn a_program_that_dies_or_babbles_gets_no_row() {
    let desk = with_toy();
    let faults = [
        ("Exits", "echo out of luck >&2; exit 3", "3); its standard error ends \"out of luck\""),
        ("Crashes", "ulimit -c 0; read request; kill -SEGV $$", "SIGSEGV"),
        ("Endless", "exec cat /dev/zero", "a line of more than"),
        ("Binary", r"printf '\377\033[2J\n'; read a; read b", r"not UTF-8: "),
        ("Halts", "printf 'ok 1 00'", "it ended"),
    ];
    for (name, body, _) in faults {
        script(&desk, name, &format!("{}\n{body}", GREETS.replace(" K ", &format!(" {name} "))));
    }
    each_costs_only_its_row(&desk, &faults.map(|(name, _, message)| (name, message)));
}

#[test]
fn a_program_that_hangs_is_given_up() {
    let desk = Desk::new();
    for body in ["sleep 600", &format!("{GREETS}; sleep 600"), "yes >&2"] {
        script(&desk, "hangs", body);
        let mut lab = desk.command(&format!("{RUN} --program hangs"));
        let output = lab.env("KEMTLS_LAB_PATIENCE", "1").output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{errors}");
        assert!(errors.contains("no answer in 1 s (KEMTLS_LAB_PATIENCE sets that)"), "{errors}");
    }
}

#[test]
fn a_wrong_greeting_is_refused_with_its_cause() {
    let desk = Desk::new();
    let kem = |fields: &str| format!("echo kemtls-kem 1; printf 'kem {fields}\\nready\\n'");
    let many = "echo kemtls-kem 1; seq -f 'kem K%g 1 broken hybrid 1 1 1 1' 300";
    for (body, message) in [
        ("echo kemtls-kem 2", "version 2 of the protocol"),
        (r"printf '\033[2Jusage\n'", r#"first line is "\u{1b}[2Jusage""#),
        ("true", "it ended"),
        ("echo kemtls-kem 1; echo ready", "offers no KEM"),
        (many, "more than 256 KEMs"),
        (&GREETS.replace("ready", "kem K 1 broken hybrid 1 1 1 1"), "offers K twice"),
        (&kem(r"K\033 1 broken hybrid 1 1 1 1"), "the name is not"),
        (&kem("K 6 broken hybrid 1 1 1 1"), "the level is not"),
        (&kem("K 0 broken hybrid 1 1 1 1"), "level 0 goes with"),
        (&kem("K 1 fine hybrid 1 1 1 1"), "the status is none of standard, candidate"),
        (&kem("K 1 broken hybrid 99999999999 1 1 1"), "the public key's size is not 1 to"),
        (&kem("K 1 broken hybrid 1 1 1"), "the secret's size is missing"),
        (&kem(r"K 1 broken hybrid 1 1 1 1 a\033b"), "control character"),
    ] {
        script(&desk, "wrong", body);
        let errors = desk.fails(1, &format!("{RUN} --program wrong"));
        assert!(errors.contains(message) && errors.contains("/wrong: "), "{body}: {errors}");
        assert!(!errors.contains('\x1b'), "{errors:?}");
    }
    assert!(desk.fails(1, &format!("{RUN} --program absent")).contains("cannot be started"));
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_program_started_ends_with_it() {
    let desk = Desk::new();
    script(&desk, "parent", "sleep 600 & echo $! > pid; echo rubbish; wait");
    desk.fails(1, &format!("{RUN} --program parent"));
    let (status, since) = (format!("/proc/{}/stat", desk.read("pid").trim()), Instant::now());
    while fs::read_to_string(&status).is_ok_and(|status| !status.contains(") Z ")) {
        assert!(since.elapsed() < Duration::from_secs(120), "it still runs");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn names_and_revisions_stay_text() {
    let desk = with_toy();
    let name = "=1+<u>../../x</u>";
    edited(&desk, "odd", name, "s/an example.*/@<u>old/");
    desk.succeeds(&format!("{RUN} --program odd"));
    assert_eq!(named(&desk.results("run")["algorithms"], name)["revision"], "@<u>old");
    let page = desk.read("run/report.html");
    assert!(page.contains("=1+&#60;u&#62;") && !page.contains("<u>"));
    let rows = desk.table("run/algorithms.csv");
    assert!(rows[0]["Name"].ends_with(name), "{rows:?}");
    assert!(rows[0].values().all(|cell| !cell.starts_with(['=', '@'])), "{rows:?}");
}

#[test]
fn a_name_that_is_not_found_comes_with_the_failures_of_installed_programs() {
    let desk = Desk::new();
    script(&desk, "kems/sike", "echo rubbish");
    for (name, is_from_the_chore) in [("SIKEp434", true), ("Mine-512", false)] {
        let errors = desk.fails(2, &format!("{RUN} --alg {name}"));
        assert!(errors.contains("kems/sike: its first line is \"rubbish\""), "{errors}");
        assert_eq!(errors.contains("cargo xtask external-kems"), is_from_the_chore, "{errors}");
    }
}

#[test]
fn installed_programs_are_found_in_the_data_folder_and_never_in_the_current_one() {
    let desk = with_toy();
    let finds = |settings: &[(&str, &str)]| {
        let mut lab = desk.command(&format!("{RUN} --alg SIKEp434"));
        lab.env_remove("KEMTLS_LAB_KEMS").env_remove("XDG_DATA_HOME").env_remove("HOME");
        let output = lab.envs(settings.iter().copied()).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() || errors.contains("cargo xtask external-kems"),
            "{errors}"
        );
        output.status.success()
    };
    for path in ["sike", "kems/sike", "kemtls-lab/kems/sike", ".local/share/kemtls-lab/kems/sike"] {
        edited(&desk, path, "SIKEp434", "");
    }
    desk.write("kems/README", "not a program");
    let here = desk.path(".");
    let here = here.to_str().unwrap();
    assert!(!finds(&[]));
    assert!(!finds(&[("KEMTLS_LAB_KEMS", ""), ("XDG_DATA_HOME", "."), ("HOME", ".")]));
    assert!(!finds(&[("KEMTLS_LAB_KEMS", "absent"), ("HOME", here)]));
    for setting in [("KEMTLS_LAB_KEMS", "kems"), ("XDG_DATA_HOME", here), ("HOME", here)] {
        assert!(finds(&[setting]), "{setting:?}");
    }
}
