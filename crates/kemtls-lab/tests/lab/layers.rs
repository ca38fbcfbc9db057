//! The lab's top-level modules form layers: none uses another that uses it in turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// The code in a file or a folder, without comments and tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    } else if path.ends_with("tests.rs") || path.extension().is_none_or(|kind| kind != "rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The first name of each path that follows `crate::`, in a list such as `{a::b, c}` or alone.
fn modules_used(code: &str) -> BTreeSet<String> {
    let first_name = |path: &str| -> String {
        path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut used = BTreeSet::new();
    for after in code.split("crate::").skip(1) {
        let mut depth = 0;
        used.insert(first_name(after));
        for (at, character) in after.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => drop(used.insert(first_name(after.split_at(at + 1).1))),
                _ => {}
            }
        }
    }
    used
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    let mut left = BTreeMap::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_string();
        let mut used = modules_used(&code(&path));
        used.remove(&name);
        left.insert(name, used);
    }
    assert!(left["report"].contains("run") && left["run"].contains("results"), "{left:#?}");

    // Modules come off from the bottom up. Those in a circle never do.
    while let Some((bottom, _)) =
        left.iter().find(|(_, used)| !used.iter().any(|name| left.contains_key(name)))
    {
        left.remove(&bottom.clone());
    }
    assert!(left.is_empty(), "these are in a circle, or above one: {left:#?}");
}
