//! Set-ups from a TOML file.

use std::{fmt::Display, ops::Range, path::Path};

use anyhow::{Result, anyhow, ensure};
use kemtls_traits::{Algorithms, UnknownAlgorithm};
use kemtls_util::{file, text};
use serde::Deserialize;
use toml::Spanned;

use super::{Savings, Setup};

const VERSION: u32 = 1;
const MAX_SIZE: u64 = 1 << 20;

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    setup: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a [[setup]] table")]
struct Entry {
    name: Option<Spanned<String>>,
    #[serde(alias = "kex")]
    group: Spanned<String>,
    auth: Spanned<String>,
    #[serde(default, alias = "cached")]
    cache: bool,
    #[serde(default, alias = "client_auth", alias = "mutual")]
    client_auth: bool,
    #[serde(alias = "client_alg")]
    client_alg: Option<Spanned<String>>,
    #[serde(default, alias = "known_issuers")]
    known_issuers: bool,
    #[serde(alias = "kept_certificate")]
    kept_certificate: Option<Spanned<bool>>,
    #[serde(alias = "issuer_alg")]
    issuer_alg: Option<Spanned<String>>,
    #[serde(alias = "root_alg")]
    root_alg: Option<Spanned<String>>,
}

pub(super) fn read(path: &Path, table: &Algorithms) -> Result<Vec<Setup>> {
    let (name, text) = (path.display().to_string(), text::decode(&file::read(path, MAX_SIZE)?));
    Source { name: &name, text: &text }.parse(table)
}

struct Source<'a> {
    name: &'a str,
    text: &'a str,
}

impl Source<'_> {
    fn parse(&self, table: &Algorithms) -> Result<Vec<Setup>> {
        let bad_toml =
            |error: toml::de::Error| self.error(error.span().unwrap_or(0..0), error.message());
        if let Err(error) = toml::de::DeTable::parse(self.text) {
            let place = error.span().unwrap_or(0..0);
            let hint = text::look_alike_hint(self.text, place.clone());
            return Err(self.error(place, format_args!("{}{hint}", error.message())));
        }
        // Before the rest, since a newer file may have keys that are unknown here.
        let Versioned { version } = toml::from_str(self.text).map_err(bad_toml)?;
        if let Some(newer) = version.filter(|version| *version.get_ref() > VERSION) {
            let problem = format!("this kemtls-lab reads up to version {VERSION}; use a newer one");
            return Err(self.error(newer.span(), problem));
        }
        let contents: Contents = toml::from_str(self.text).map_err(bad_toml)?;
        ensure!(!contents.setup.is_empty(), "{} has no [[setup]]", self.name);
        let mut setups: Vec<Setup> = Vec::new();
        for entry in &contents.setup {
            let setup = self.resolve(entry.get_ref(), table)?;
            let title = setup.describe().title();
            if setups.iter().any(|earlier| earlier.describe().title() == title) {
                let problem = format!("there is a {title} already; give this one another `name`");
                return Err(self.error(entry.span(), problem));
            }
            setups.push(setup);
        }
        Ok(setups)
    }

    fn resolve(&self, entry: &Entry, table: &Algorithms) -> Result<Setup> {
        let group = self.find(&entry.group, |name| table.group(name))?;
        let key = self.find(&entry.auth, |name| table.key_algorithm(name))?;
        let mut setup = Setup::new(table, group, key)?;
        let signature = |name: &Option<Spanned<String>>, default| {
            name.as_ref().map_or(Ok(default), |name| self.find(name, |name| table.signature(name)))
        };
        setup.issuer = signature(&entry.issuer_alg, setup.issuer)?;
        setup.root = signature(&entry.root_alg, setup.issuer)?;
        (setup.cached, setup.mutual) = (entry.cache, entry.client_auth);
        if let Some(name) = &entry.client_alg {
            let wanted = self.find(name, |name| table.key_algorithm(name))?;
            setup = setup.with_client(&[wanted]);
            if !setup.mutual || setup.client_key.unwrap_or(key) != wanted {
                let problem = "this needs `client-auth`, and to be a KEM exactly if `auth` is one";
                return Err(self.error(name.span(), problem));
            }
        }
        let kept = entry.kept_certificate.as_ref().filter(|kept| *kept.get_ref());
        let wanted =
            Savings { known_issuers: entry.known_issuers, kept_certificate: kept.is_some() };
        let mut setup = setup.saving(wanted);
        if let Some(kept) = kept.filter(|_| !setup.savings.kept_certificate) {
            return Err(
                self.error(kept.span(), "this needs `cache`, `client-auth` and a KEM in `auth`")
            );
        }
        if let Some(name) = &entry.name {
            setup.name = name.get_ref().trim().into();
            if !(1..=100).contains(&setup.name.chars().count()) {
                return Err(self.error(name.span(), "a name has 1 to 100 characters"));
            }
        }
        Ok(setup)
    }

    fn find<T>(
        &self,
        name: &Spanned<String>,
        look_up: impl Fn(&str) -> Result<T, UnknownAlgorithm>,
    ) -> Result<T> {
        look_up(name.get_ref()).map_err(|unknown| self.error(name.span(), unknown))
    }

    fn error(&self, place: Range<usize>, problem: impl Display) -> anyhow::Error {
        let before = self.text.bytes().take(place.start).filter(|byte| *byte == b'\n').count();
        let line: String = self.text.lines().nth(before).unwrap_or("").chars().take(120).collect();
        anyhow!("{}:{}: {problem}\n  {}", self.name, before + 1, line.trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str = "[[setup]]\ngroup = 'p256_hqc128'\nauth = 'X-Wing'\ncache = true\n\n\
        [[setup]]\nname = 'signed'\ngroup = 'X25519'\nauth = 'ML-DSA-44'\nclient-auth = true\n\
        issuer-alg = 'ML-DSA-65'\n";

    fn parse(text: &str) -> Result<Vec<Setup>> {
        Source { name: "a.toml", text }.parse(&kemtls::ALGORITHMS)
    }

    #[test]
    fn a_file_gives_its_setups_also_as_windows_saves_it() {
        let setups = parse(TWO).unwrap();
        let titles: Vec<_> = setups.iter().map(|setup| setup.describe().title()).collect();
        assert_eq!(titles, ["P256-HQC-1 + MLKEM768-X25519 (PDK)", "signed (TLS, mutual)"]);
        assert_eq!([setups[1].issuer.info.name, setups[1].root.info.name], ["ML-DSA-65"; 2]);
        let windows = format!("\u{feff}{}", TWO.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in [windows.as_bytes(), &utf16] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read(file.path(), &kemtls::ALGORITHMS).unwrap(), setups);
        }
    }

    #[test]
    fn a_mistake_is_shown_with_its_line() {
        let cases = [
            (TWO.replace("ML-DSA-44", "ML-DAS-44"), "a.toml:9: ", "did you mean ML-DSA-44?"),
            (TWO.replace("cache =", "cahce ="), "a.toml:4: ", "unknown field `cahce`"),
            (TWO.replace("= true\n\n", "= 'yes'\n\n"), "a.toml:4: ", "expected a boolean"),
            (TWO.replace("auth = 'ML-DSA-44'\n", ""), "a.toml:6: ", "missing field `auth`"),
            (TWO.replace("'signed'", "' '"), "a.toml:7: ", "1 to 100 characters"),
            (TWO.replace("'X25519'", "X25519"), "a.toml:8: ", "quoted"),
            (TWO.replace("cache =", "cache\u{a0}="), "a.toml:4: ", "U+00A0 here is not ASCII"),
            (TWO.replace("'X25519'", "‘X25519’"), "a.toml:8: ", "U+2018 here is not ASCII"),
            (format!("{TWO}kept-certificate = true\n"), "a.toml:12: ", "needs `cache`"),
            (format!("{TWO}client-alg = 'X-Wing'\n"), "a.toml:12: ", "a KEM exactly if"),
            (TWO.repeat(2), "a.toml:12: ", "another `name`"),
            (format!("version = 2\nnew = 1\n{TWO}"), "a.toml:1: ", "use a newer one"),
            ("# nothing\n".into(), "a.toml ", "no [[setup]]"),
        ];
        for (text, place, problem) in cases {
            let error = parse(&text).unwrap_err().to_string();
            assert!(error.starts_with(place) && error.contains(problem), "{error}");
        }
    }
}
