//! One table of a configuration file, shared out among the structs that declare its options.
//!
//! Several structs make up one table, as they make up one command with clap's `flatten`. Serde's
//! `flatten` would lose the spans that give an error its line, and does not work together with
//! `deny_unknown_fields`. So each struct is deserialized from just the keys that it declares.

use std::{fmt::Display, iter, slice, sync::Arc};

use kemtls_proxy::{
    Error,
    plan::{Origin, Source},
};
use kemtls_util::text::look_alike_hint;
use serde::de::{self, DeserializeOwned, IntoDeserializer, value::MapDeserializer};
use toml::{
    Spanned,
    de::{DeString, DeTable, DeValue},
};

use super::Flags;

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

pub(crate) struct Table<'a> {
    source: &'a Arc<Source>,
    origin: Origin,
    /// The entries that no struct has taken yet.
    rest: DeTable<'a>,
    /// The keys that the structs so far declare, for suggestions.
    known_keys: Vec<&'static str>,
}

impl<'a> Table<'a> {
    /// The top level of a file.
    pub(super) fn parse(source: &'a Arc<Source>) -> Result<Self, Error> {
        // A key that was pasted in would be taken for a path, and printed whole in the error.
        if let Some(offset) = source.text.find("PRIVATE KEY-----") {
            let problem = "a private key does not belong here: `key` takes the name of its file";
            return Err(source.blame_without_quote(offset, Error::WrongCall(problem.into())));
        }
        let entries = DeTable::parse(&source.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let hint = look_alike_hint(&source.text, span.clone());
            let problem = format!("{}{hint}", error.message());
            source.blame_without_quote(span.start, Error::WrongCall(problem))
        })?;
        Ok(Self::new(source, 0, entries.into_inner()))
    }

    /// Takes out the options that `T` declares.
    pub(crate) fn take<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let mut entries = Vec::new();
        for key in keys_of::<T>() {
            entries.extend(self.remove(key)?);
        }
        deserialize(entries.clone()).map_err(|error| self.explain::<T>(&entries, &error))
    }

    /// Takes out an array of tables, or a single table.
    pub(crate) fn take_tables(&mut self, key: &'static str) -> Result<Vec<Self>, Error> {
        let Some((_, value)) = self.remove(key)? else { return Ok(Vec::new()) };
        let tables = items(&value).iter().map(|item| match item.get_ref() {
            DeValue::Table(table) => Ok(Self::new(self.source, item.span().start, table.clone())),
            _ => Err(self.mistyped(key, item, "a table")),
        });
        tables.collect()
    }

    /// Refuses any key that is left, since a misspelt access rule must not pass for an absent one.
    pub(crate) fn finish(mut self) -> Result<Origin, Error> {
        let Some(unknown) = self.rest.keys().min_by_key(|key| key.span().start) else {
            return Ok(self.origin);
        };
        self.known_keys.sort_unstable();
        let name = unknown.get_ref();
        let distance = |key: &&str| strsim::damerau_levenshtein(key, &name.to_lowercase());
        let hint = match self.known_keys.iter().copied().min_by_key(distance) {
            Some(near) if distance(&near) <= near.len().div_ceil(4) => {
                format!("did you mean `{near}`?")
            }
            _ => format!("this table takes {}", self.known_keys.join(", ")),
        };
        let problem = Error::WrongCall(format!("unknown key {name:?}; {hint}"));
        Err(self.source.blame_without_quote(unknown.span().start, problem))
    }

    /// As [`finish`](Self::finish), for a table whose keys `flags` have replaced.
    pub(super) fn finish_under(mut self, flags: &Flags) -> Result<Origin, Error> {
        if let Origin::Table { replaced, .. } = &mut self.origin {
            *replaced = flags.keys.clone();
        }
        self.finish()
    }

    fn new(source: &'a Arc<Source>, start: usize, entries: DeTable<'a>) -> Self {
        let values = entries.iter().map(|(key, value)| {
            (key.get_ref().to_string(), items(value).iter().map(|item| item.span().start).collect())
        });
        let (values, replaced) = (Arc::new(values.collect()), Arc::default());
        let origin = Origin::Table { source: source.clone(), start, values, replaced };
        Self { source, origin, rest: entries, known_keys: Vec::new() }
    }

    fn remove(&mut self, key: &'static str) -> Result<Option<(Key<'a>, Value<'a>)>, Error> {
        self.known_keys.push(key);
        match self.rest.remove_entry(key) {
            // An empty access rule could mean nobody or everybody.
            Some((_, value)) if items(&value).is_empty() => {
                Err(self
                    .refuse(&value, format!("`{key}` is empty: give it a value, or leave it out")))
            }
            entry => Ok(entry),
        }
    }

    /// Names the key whose value `T` refused, which the span of serde's error points at.
    fn explain<T: DeserializeOwned>(
        &self,
        entries: &[(Key<'a>, Value<'a>)],
        error: &toml::de::Error,
    ) -> Error {
        let offset = error.span().unwrap_or(0..0).start;
        let values = entries.iter().flat_map(|(key, value)| {
            iter::once(value).chain(items(value)).map(move |value| (key, value))
        });
        let Some((key, value)) = values.into_iter().find(|(_, value)| value.span().start == offset)
        else {
            let problem = Error::WrongCall(error.message().into());
            return self.source.blame_without_quote(offset, problem);
        };
        let as_switch = (key.clone(), Spanned::new(value.span(), DeValue::Boolean(true)));
        if deserialize::<T>(vec![as_switch]).is_ok() {
            self.mistyped(key.get_ref(), value, "true or false")
        } else if text(value.get_ref()).is_none() {
            self.mistyped(key.get_ref(), value, "a string or a decimal number")
        } else {
            self.refuse(value, format!("invalid `{}`: {}", key.get_ref(), error.message()))
        }
    }

    fn mistyped(&self, key: &str, value: &Value<'_>, expected: &str) -> Error {
        let found = value.get_ref().type_str();
        self.refuse(value, format!("`{key}` takes {expected}, and not this {found}"))
    }

    fn refuse(&self, value: &Value<'_>, problem: String) -> Error {
        self.source.blame(value.span().start, Error::WrongCall(problem))
    }
}

/// The items of an array. Any other value stands for an array of one.
fn items<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    value.get_ref().as_array().map_or(slice::from_ref(value), |array| array)
}

/// The text that a flag would have for this value.
fn text<'v>(value: &'v DeValue<'_>) -> Option<&'v str> {
    match value {
        DeValue::String(text) => Some(text),
        DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str()),
        DeValue::Float(number) => Some(number.as_str()),
        _ => None,
    }
}

/// Numbers reach `T` as the text that was written, so that they go through the flags' parsers.
fn deserialize<T: DeserializeOwned>(
    mut entries: Vec<(Key<'_>, Value<'_>)>,
) -> Result<T, toml::de::Error> {
    let spell_out = |value: &mut DeValue<'_>| {
        if let Some(text) = text(value) {
            *value = DeValue::String(text.to_owned().into());
        }
    };
    for (_, value) in &mut entries {
        match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().for_each(|item| spell_out(item.get_mut())),
            value => spell_out(value),
        }
    }
    let table = DeValue::Table(entries.into_iter().collect());
    T::deserialize(Spanned::new(0..0, table).into_deserializer())
}

/// The keys that `T` declares. With `deny_unknown_fields` it lists them when it meets another key.
fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    #[derive(Debug, thiserror::Error)]
    #[error("expected one of {0:?}")]
    struct Expected(&'static [&'static str]);

    impl de::Error for Expected {
        fn custom<M: Display>(_: M) -> Self {
            Self(&[])
        }

        fn unknown_field(_: &str, keys: &'static [&'static str]) -> Self {
            Self(keys)
        }
    }

    let unknown_key = MapDeserializer::new(iter::once(("", ())));
    T::deserialize(unknown_key).err().map_or(&[], |Expected(keys)| keys)
}
