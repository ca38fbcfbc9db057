//! The client's own files: JSON objects with a `version`.

use std::{fs, io, path::Path};

use kemtls_pki::LoadOptions;
use kemtls_util::file::{Access, AtomicFile, Overwrite};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Map;
use zeroize::Zeroizing;

use crate::Error;

/// A value that is kept in a JSON file with a `version`.
pub(super) trait Stored: Serialize + DeserializeOwned {
    /// Raise it when the file may hold what an earlier release would not understand.
    const VERSION: i64;
    const ACCESS: Access;

    fn load(path: &Path, load: LoadOptions<'_>) -> Result<Self, Error> {
        let text = load.read_text(path)?;
        let wrong = |error: serde_json::Error| unreadable(path, error);
        let mut members = serde_json::from_str::<Map<_, _>>(&text).map_err(wrong)?;
        let known = Self::VERSION;
        match members.remove("version").and_then(|version| version.as_i64()) {
            Some(found) if found > known => {
                Err(Error::Newer { what: path.display().to_string(), found, known })
            }
            Some(found) if found == known => serde_json::from_value(members.into()).map_err(wrong),
            _ => Err(unreadable(path, format!("it needs \"version\": {known}"))),
        }
    }

    fn load_if_any(path: &Path, load: LoadOptions<'_>) -> Result<Option<Self>, Error> {
        path.exists().then(|| Self::load(path, load)).transpose()
    }

    fn save(&self, path: &Path) -> Result<(), Error> {
        let file = Versioned { version: Self::VERSION, content: self };
        let json = serde_json::to_vec_pretty(&file).map(Zeroizing::new);
        let json = json.map_err(|error| Error::file("write", path)(error.into()))?;
        let line = Zeroizing::new([&json[..], b"\n"].concat());
        Ok(AtomicFile::create(path, Self::ACCESS, Overwrite::Yes)?.commit(&line)?)
    }
}

#[derive(Serialize)]
struct Versioned<T> {
    version: i64,
    #[serde(flatten)]
    content: T,
}

pub(super) fn unreadable(
    path: &Path,
    why: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> Error {
    Error::file("read", path)(io::Error::other(why))
}

/// Removes a file, if it is there.
pub(super) fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(Error::file("remove", path)),
    }
}
