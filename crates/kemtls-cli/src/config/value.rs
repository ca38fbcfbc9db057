//! The functions for `#[serde(deserialize_with)]` that read a key's text as its flag reads it.

use std::{
    fmt::{self, Display},
    path::PathBuf,
    str::FromStr,
};

use clap::ValueEnum;
use serde::de::{DeserializeSeed, Deserializer, Error, SeqAccess, Visitor};

/// A single value.
pub(crate) fn one<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Text(parse).deserialize(from).map(Some)
}

/// An array, or one string with commas.
pub(crate) fn list<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_any(List { parse, splits_at_commas: true })
}

/// An array, or a single value, which is not split at commas.
pub(crate) fn many<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_any(List { parse, splits_at_commas: false })
}

/// The name of a file or a folder.
pub(crate) fn path<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
    Text(parse_path).deserialize(from).map(Some)
}

/// An array of files, or a single one, whose name may have commas.
pub(crate) fn paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    from.deserialize_any(List { parse: parse_path, splits_at_commas: false })
}

/// One of a few words, in any case.
pub(crate) fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Text(parse_choice).deserialize(from).map(Some)
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn parse_path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("the path is empty".into()) } else { Ok(text.into()) }
}

fn parse_choice<T: ValueEnum>(text: &str) -> Result<T, String> {
    T::from_str(text, true).map_err(|_| {
        let choices = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = choices.map(|choice| choice.get_name().to_owned()).collect();
        format!("expected {}", names.join(" or "))
    })
}

/// Parses a string inside the visitor, so that an error has the span of that very string.
struct Text<T>(fn(&str) -> Result<T, String>);

struct List<T> {
    parse: fn(&str) -> Result<T, String>,
    splits_at_commas: bool,
}

impl<'de, T> DeserializeSeed<'de> for Text<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        from.deserialize_str(self)
    }
}

impl<T> Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

impl<'de, T> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or an array")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
        let items = match self.splits_at_commas {
            true => text.split(',').map(str::trim).collect(),
            false => vec![text],
        };
        items.into_iter().map(|item| Text(self.parse).visit_str(item)).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(Text(self.parse)).transpose()).collect()
    }
}
