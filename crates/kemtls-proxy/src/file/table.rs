//! Takes values out of a TOML table with the parsers that the flags use.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::ValueEnum;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::origin::{Origin, Place, Source};
use crate::{Error, net::Endpoint};

pub(crate) struct Table<'a> {
    /// Those that nobody has asked for yet.
    entries: DeTable<'a>,
    /// It has every key that was asked for, found or not.
    place: Place,
}

impl<'a> Table<'a> {
    pub(super) fn parse(source: &'a Arc<Source>) -> Result<Self, Error> {
        // Taken for a path, a key that was pasted in would be printed whole.
        if let Some(offset) = source.text.find("PRIVATE KEY-----") {
            let problem = "a private key does not belong here: `key` takes the name of its file";
            return Err(source.error_without_quote(offset, problem));
        }
        let entries = DeTable::parse(&source.text).map_err(|error| {
            let place = error.span().unwrap_or(0..0);
            let hint = kemtls_util::text::look_alike_hint(&source.text, place.clone());
            source.error_without_quote(place.start, format_args!("{}{hint}", error.message()))
        })?;
        Ok(Self::new(entries.into_inner(), source, 0))
    }

    pub(crate) fn one<T, E: Display>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        self.take(key).map(|value| self.scalar(key, &value, &parse)).transpose()
    }

    /// An array, or one string with commas as a flag takes it.
    pub(crate) fn list<T, E: Display>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Error> {
        if self.entries.get(key).is_some_and(|value| value.get_ref().is_str()) {
            let split = |text: &str| text.split(',').map(|item| parse(item.trim())).collect();
            return self.one(key, split).map(Option::unwrap_or_default);
        }
        self.array(key, parse)
    }

    pub(crate) fn flag(&mut self, key: &'static str) -> Result<bool, Error> {
        let Some(value) = self.take(key) else { return Ok(false) };
        value.get_ref().as_bool().ok_or_else(|| self.mistyped(key, &value, "true or false"))
    }

    pub(crate) fn choice<T: ValueEnum>(&mut self, key: &'static str) -> Result<Option<T>, Error> {
        self.one(key, |text| {
            T::from_str(text, true).map_err(|_| {
                let choices = T::value_variants().iter().filter_map(T::to_possible_value);
                let names: Vec<_> = choices.map(|choice| choice.get_name().to_owned()).collect();
                format!("expected {}", names.join(" or "))
            })
        })
    }

    pub(crate) fn path(&mut self, key: &'static str) -> Result<Option<PathBuf>, Error> {
        Ok(self.one(key, parse_path)?.map(|path| self.folder().join(path)))
    }

    pub(crate) fn paths(&mut self, key: &'static str) -> Result<Vec<PathBuf>, Error> {
        Ok(self.array(key, parse_path)?.iter().map(|path| self.folder().join(path)).collect())
    }

    pub(crate) fn endpoint(&mut self, key: &'static str) -> Result<Option<Endpoint>, Error> {
        Ok(self.one(key, str::parse)?.map(|endpoint| match endpoint {
            Endpoint::Unix(path) => Endpoint::Unix(self.folder().join(path).into()),
            tcp => tcp,
        }))
    }

    pub(crate) fn tables<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let tables = self.items(key)?.into_iter().map(|value| match value.get_ref() {
            DeValue::Table(entries) => {
                read(Self::new(entries.clone(), &self.place.source, value.span().start))
            }
            _ => Err(self.mistyped(key, &value, "a table")),
        });
        tables.collect()
    }

    /// Refuses any key that is left: a misspelt access rule must not pass for an absent one.
    pub(crate) fn finish(self) -> Result<Origin, Error> {
        let Some(unknown) = self.entries.keys().min_by_key(|key| key.span().start) else {
            return Ok(Origin(Some(self.place)));
        };
        let mut known: Vec<_> = self.place.values.keys().copied().collect();
        known.sort_unstable();
        let name = unknown.get_ref();
        let distance = |key: &&str| strsim::damerau_levenshtein(key, &name.to_lowercase());
        let hint = match known.iter().copied().min_by_key(distance) {
            Some(near) if distance(&near) <= near.len().div_ceil(4) => {
                format!("did you mean `{near}`?")
            }
            _ => format!("this table takes {}", known.join(", ")),
        };
        let problem = format!("unknown key {name:?}; {hint}");
        Err(self.place.source.error_without_quote(unknown.span().start, problem))
    }

    fn new(entries: DeTable<'a>, source: &Arc<Source>, table: usize) -> Self {
        Self { entries, place: Place { source: source.clone(), table, values: Default::default() } }
    }

    /// An array, or a value that stands for an array of one.
    fn array<T, E: Display>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Error> {
        self.items(key)?.iter().map(|value| self.scalar(key, value, &parse)).collect()
    }

    fn folder(&self) -> &Path {
        self.place.source.path.parent().unwrap_or(Path::new(""))
    }

    fn take(&mut self, key: &'static str) -> Option<Spanned<DeValue<'a>>> {
        let value = self.entries.remove(key);
        self.place.values.insert(key, value.iter().map(|value| value.span().start).collect());
        value
    }

    fn items(&mut self, key: &'static str) -> Result<Vec<Spanned<DeValue<'a>>>, Error> {
        let Some(value) = self.take(key) else { return Ok(Vec::new()) };
        let Some(items) = value.get_ref().as_array() else { return Ok(vec![value]) };
        if items.is_empty() {
            // For an access rule, that could mean nobody or everybody.
            let problem = format!("`{key}` is empty: give it a value, or leave it out");
            return Err(self.place.source.error(value.span().start, problem));
        }
        self.place.values.insert(key, items.iter().map(|item| item.span().start).collect());
        Ok(items.to_vec())
    }

    fn scalar<T, E: Display>(
        &self,
        key: &str,
        value: &Spanned<DeValue<'_>>,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T, Error> {
        let text = match value.get_ref() {
            DeValue::String(text) => text,
            DeValue::Integer(number) if number.radix() == 10 => number.as_str(),
            DeValue::Float(number) => number.as_str(),
            _ => return Err(self.mistyped(key, value, "a string or a decimal number")),
        };
        parse(text).map_err(|problem| {
            self.place.source.error(value.span().start, format!("invalid `{key}`: {problem}"))
        })
    }

    fn mistyped(&self, key: &str, value: &Spanned<DeValue<'_>>, expected: &str) -> Error {
        let found = value.get_ref().type_str();
        let problem = format!("`{key}` takes {expected}, and not this {found}");
        self.place.source.error(value.span().start, problem)
    }
}

fn parse_path(text: &str) -> Result<PathBuf, &'static str> {
    if text.is_empty() { Err("the path is empty") } else { Ok(text.into()) }
}
