//! Peers that were built elsewhere, and speak the protocol of `docs/external-kems.md`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kemtls_external::{Description, Limits, Program};

use crate::compare::Implementation;

/// The lengths of a public key and a ciphertext. They tell which of our KEMs a program's is,
/// whatever it is called there, and keep a revision with other parameters out.
#[derive(Clone, Copy, PartialEq)]
pub struct Sizes(pub usize, pub usize);

/// Each KEM that the programs offer.
pub struct Programs(Vec<(Sizes, Program, Description)>);

impl Programs {
    /// Reads the greetings, and refuses a program that has no KEM of the `wanted` sizes.
    pub fn read(paths: &[PathBuf], wanted: &[Sizes]) -> Result<Self> {
        let mut offers = Vec::new();
        for path in paths {
            let (program, before) = (Program::new(path, Limits::default())?, offers.len());
            for kem in program.kems()? {
                let sizes = Sizes(kem.public_key, kem.ciphertext);
                offers.extend(wanted.contains(&sizes).then(|| (sizes, program.clone(), kem)));
            }
            ensure!(
                offers.len() > before,
                "{program} has no KEM whose public key and ciphertext are as long as HQC's or BIKE's"
            );
        }
        Ok(Self(offers))
    }

    /// Checks each KEM of these sizes, and keeps a process ready for it.
    pub fn open(&self, wanted: Sizes) -> Result<Vec<Implementation>> {
        let offers = self.0.iter().filter(|(sizes, ..)| *sizes == wanted);
        let open = |(_, program, kem): &(Sizes, Program, Description)| {
            let mut session = program.open(kem)?;
            let file = program.path().file_name().unwrap_or_default().display();
            let name = format!("{file}: {} {}", kem.name, kem.revision).trim_end().into();
            let time = move |op, count| Ok(session.time(op, count)?.as_secs_f64() * 1e6);
            Ok(Implementation { name, time: Box::new(time) })
        };
        offers.map(open).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use tempfile::TempDir;

    use super::*;
    use crate::compare::compare;

    const TOY: Sizes = Sizes(8, 8);

    /// The lab's example program, once for each name, with its output edited by `sed`.
    fn toys<const N: usize>(edits: [(&str, &str); N]) -> (TempDir, [PathBuf; N]) {
        let folder = tempfile::tempdir().unwrap();
        let run = |tool: &str, arguments: &[&str]| {
            let status = Command::new(tool).args(arguments).current_dir(&folder).status();
            assert!(status.unwrap().success(), "{tool}");
        };
        let lab = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/kemtls-lab");
        run("cc", &["-O2", "-o", "toy", &format!("{lab}/examples/toy_kem.c")]);
        let paths = edits.map(|(name, edit)| {
            let script = format!("#!/bin/sh\n\"${{0%/*}}/toy\" | sed -u '{edit}'\n");
            fs::write(folder.path().join("script"), script).unwrap();
            // A file that this process had open for writing might be too busy to run.
            run("install", &["-m", "755", "script", name]);
            folder.path().join(name)
        });
        (folder, paths)
    }

    /// It says that every batch takes this many microseconds.
    fn steady(name: &str, microseconds: f64) -> Implementation {
        Implementation { name: name.into(), time: Box::new(move |_, _| Ok(microseconds)) }
    }

    #[test]
    fn the_ratio_is_against_the_fastest_peer_by_that_peers_own_clock() {
        let (_folder, paths) =
            toys([("slow", "s/^ok [0-9]*/ok 900000/"), ("fast", "s/^ok [0-9]*/ok 300000/")]);
        let programs = Programs::read(&paths, &[TOY]).unwrap();
        let fast_toy = "fast: Toy-DH-61 an example, with no security";
        for (library, fastest, expected) in [(500.0, fast_toy, 3.0), (50.0, "library", 0.5)] {
            let mut peers = programs.open(TOY).unwrap();
            peers.push(steady("library", library));
            let ratio = compare("toy", steady("ours", 100.0), peers).unwrap();
            assert_eq!(ratio.peer.as_deref(), Some(fastest));
            assert!((ratio.value - expected).abs() < 1e-9, "{}", ratio.value);
            assert_eq!(ratio.value, ratio.theirs / ratio.ours);
        }
    }

    #[test]
    fn a_program_is_set_only_against_the_kem_of_its_sizes() {
        let (_folder, paths) = toys([("plain", "")]);
        let other = Sizes(8, 9);
        assert!(Programs::read(&paths, &[TOY, other]).unwrap().open(other).unwrap().is_empty());
        let error = Programs::read(&paths, &[other]).err().unwrap().to_string();
        assert!(error.contains("/plain has no KEM"), "{error}");
    }

    #[test]
    fn a_program_that_stops_giving_the_right_secret_gets_no_ratio() {
        let edit = r"1,19!s/^\(ok [0-9]*\) [0-9a-f]*$/\1 0000000000000000/";
        let (_folder, paths) = toys([("lazy", edit)]);
        let peers = Programs::read(&paths, &[TOY]).unwrap().open(TOY).unwrap();
        let error = compare("toy", steady("ours", 1.0), peers).err().unwrap();
        assert!(format!("{error:#}").contains("gives another secret"), "{error:#}");
    }
}
