//! Keeps builds short. The library needs few packages and no C but AWS-LC's, and the two programs
//! share what either of them has compiled.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::tools;

const MOST_PACKAGES: usize = 80;

/// The crates with which a build script compiles C, or finds a C library.
const C_BUILDERS: [&str; 5] = ["bindgen", "cc", "cmake", "pkg-config", "vcpkg"];

pub(super) fn check() -> Result<()> {
    let mut tree = tools::cargo(".", "tree");
    tree.args(["--package=kemtls", "--edges=normal,build", "--prefix=depth", "--format= {p}"]);
    let count = judge(&tools::output(&mut tree)?)?;
    println!("kemtls builds {count} packages, and no C but AWS-LC's");
    programs_share_features()
}

/// Each program alone must give its dependencies the features that they get from `cargo run`,
/// which selects all the crates.
fn programs_share_features() -> Result<()> {
    // A package that a build script uses too is listed twice, so the first pass leaves those out.
    for edges in ["--edges=normal,no-proc-macro", "--edges=normal,build"] {
        let packages = |selection: &[&str]| -> Result<BTreeSet<String>> {
            let mut tree = tools::cargo(".", "tree");
            tree.args([edges, "--prefix=none", "--format={p} [{f}]"]).args(selection);
            let lines = tools::output(&mut tree)?;
            Ok(lines.lines().map(|line| line.trim_end_matches(" (*)").into()).collect())
        };
        let together = packages(&[])?;
        for program in ["kemtls-cli", "kemtls-lab"] {
            let alone = packages(&["--package", program])?;
            let differing = Vec::from_iter(alone.difference(&together));
            ensure!(
                differing.is_empty(),
                "alone, {program} gives these fewer features than `cargo tree --format '{{p}} [{{f}}]'` \
                 shows; add the others to crates/kemtls-features/Cargo.toml: {differing:#?}"
            );
        }
    }
    Ok(())
}

/// Counts the packages in the output of `cargo tree`, whose lines give a depth, a name and a version.
fn judge(tree: &str) -> Result<usize> {
    let (mut packages, mut ancestors) = (BTreeSet::new(), Vec::new());
    for line in tree.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let (depth, name, version) = (words[0].parse()?, words[1], words[2]);
        ancestors.truncate(depth);
        if let Some(user) = ancestors.last().filter(|_| C_BUILDERS.contains(&name)) {
            let is_allowed = *user == "aws-lc-sys" || C_BUILDERS.contains(user);
            ensure!(is_allowed, "kemtls builds {user}, which brings in C with {name}");
        }
        ancestors.push(name);
        packages.insert((name, version));
    }
    let count = packages.len();
    ensure!(count > 1, "cargo tree lists no dependency of kemtls");
    ensure!(count <= MOST_PACKAGES, "kemtls builds {count} packages; the limit is {MOST_PACKAGES}");
    Ok(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TREE: &str =
        "0 kemtls v0.1.0 (/a b)\n1 aws-lc-sys v1\n2 cmake v1\n3 cc v1\n2 cc v1 (*)\n";

    #[test]
    fn each_version_of_a_package_counts_once_up_to_the_limit() {
        let with = |more| (0..more).fold(TREE.to_owned(), |tree, n| tree + &format!("1 a v{n}\n"));
        assert_eq!(judge(&with(76)).unwrap(), 80);
        assert!(judge(&with(77)).unwrap_err().to_string().contains("81 packages"));
        assert!(judge("").is_err());
    }

    #[test]
    fn c_from_another_crate_is_refused_by_name() {
        let error = judge(&format!("{TREE}1 wrapper v1\n2 other-sys v1\n3 cc v1 (*)\n"));
        assert!(error.unwrap_err().to_string().contains("builds other-sys,"));
    }
}
