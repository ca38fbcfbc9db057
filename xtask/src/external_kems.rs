//! Builds the programs of `external/`, has the lab test them, and installs them where it looks.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{install, tools};

/// A name, a level, and the public key, ciphertext and private key as the submission gives them.
type Published = (&'static str, u8, [usize; 3]);

/// Each program, with the status of its KEMs.
const PROGRAMS: [(&str, &str, &[Published]); 3] = [
    (
        "newhope",
        "withdrawn",
        &[("NewHope512", 1, [928, 1120, 1888]), ("NewHope1024", 5, [1824, 2208, 3680])],
    ),
    (
        "threebears",
        "withdrawn",
        &[
            ("BabyBear", 1, [804, 917, 40]),
            ("MamaBear", 3, [1194, 1307, 40]),
            ("PapaBear", 5, [1584, 1697, 40]),
        ],
    ),
    (
        "sike",
        "broken",
        &[
            ("SIKEp434", 1, [330, 346, 374]),
            ("SIKEp503", 2, [378, 402, 434]),
            ("SIKEp610", 3, [462, 486, 524]),
            ("SIKEp751", 5, [564, 596, 644]),
            ("SIKEp434-compressed", 1, [197, 236, 350]),
            ("SIKEp503-compressed", 2, [225, 280, 407]),
            ("SIKEp610-compressed", 3, [274, 336, 491]),
            ("SIKEp751-compressed", 5, [335, 410, 602]),
        ],
    ),
];

pub(crate) fn run() -> Result<()> {
    let folder = folder().context("set HOME, or KEMTLS_LAB_KEMS to a folder for the programs")?;
    install::system_packages(&["cmake", "libclang-dev", "make"])?;
    let lab = tools::program("bin", "kemtls-lab")?;
    for (name, status, kems) in PROGRAMS {
        let mut build = tools::cargo("external", "build");
        let program = tools::built(build.args(["--release", "--workspace", "--bin", name]))?;
        check(&lab, &program, status, kems).with_context(|| format!("{name} failed its test"))?;
        copy_into(&program, &folder, name)
            .with_context(|| format!("cannot install {name} in {}", folder.display()))?;
        println!("{name}: {} KEMs pass a round trip and have their published sizes", kems.len());
    }
    // With the environment of this chore, the lab must find them without being told.
    let names = PROGRAMS.map(|(_, _, kems)| kems[0].0).join(",");
    measure(Command::new(&lab).args(["algorithms", "--alg", &names]))?;
    println!("installed in {}", folder.display());
    Ok(())
}

/// The folder in which the lab looks for such programs.
fn folder() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let data = [("XDG_DATA_HOME", "kemtls-lab/kems"), ("HOME", ".local/share/kemtls-lab/kems")];
    let data = data.into_iter().filter_map(|(name, rest)| Some(set(name)?.join(rest)));
    set("KEMTLS_LAB_KEMS").into_iter().chain(data.filter(|path| path.is_absolute())).next()
}

/// The lab gives a row only to a KEM whose round trip and stated sizes it has checked.
fn check(lab: &Path, program: &Path, status: &str, kems: &[Published]) -> Result<()> {
    let results = measure(Command::new(lab).args(["algorithms", "--program"]).arg(program))?;
    let rows = results["algorithms"].as_array().context("the lab wrote no rows")?;
    for &(name, level, [public_key, ciphertext, private_key]) in kems {
        let row = rows.iter().find(|row| row["name"] == name);
        let row = row.with_context(|| format!("{name} has no row"))?;
        for (field, published) in [
            ("status", json!(status)),
            ("level", json!(level)),
            ("public_key_bytes", json!(public_key)),
            ("ciphertext_bytes", json!(ciphertext)),
            ("private_key_stored_bytes", json!(private_key)),
        ] {
            ensure!(row[field] == published, "{name}: {field} is {}, not {published}", row[field]);
        }
    }
    Ok(())
}

fn measure(lab: &mut Command) -> Result<Value> {
    let out = tools::path("external-kems");
    let output = lab.args(["--quick", "--force", "--out"]).arg(&out).output()?;
    ensure!(output.status.success(), "the lab says: {}", String::from_utf8_lossy(&output.stderr));
    Ok(fs::read_to_string(out.join("results.json"))?.parse()?)
}

/// Copies by way of a rename, so a lab that runs meanwhile sees the old program or the new one.
fn copy_into(program: &Path, folder: &Path, name: &str) -> Result<()> {
    let hidden = folder.join(format!(".{name}"));
    fs::create_dir_all(folder)?;
    fs::copy(program, &hidden)?;
    Ok(fs::rename(hidden, folder.join(name))?)
}
