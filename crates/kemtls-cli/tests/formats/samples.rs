//! Finding the samples, and working on a copy of them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::kit::Desk;

pub(crate) fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1").join(name)
}

/// Every file below a folder, by its path from there.
pub(crate) fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let below = files_in(&entry.path()).into_iter();
            files.extend(below.map(|(path, content)| (name.join(path), content)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

impl Desk {
    pub(crate) fn with_samples() -> Self {
        let desk = Self::empty();
        for (name, content) in files_in(&sample("")) {
            let path = desk.path("").join(name);
            fs::create_dir_all(path.parent().unwrap()).and(fs::write(path, content)).unwrap();
        }
        desk
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        String::from_utf8(self.run(line, b"").succeeded().into()).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).parse().unwrap()
    }
}
