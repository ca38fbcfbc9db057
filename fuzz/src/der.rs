//! DER as a tree, without the product's own reader and writer.

use fastrand::Rng;
use kemtls_fuzz_engine::{Mutate, mutate_bytes};

pub fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let digits = content.len().to_be_bytes();
    let digits = &digits[(content.len().leading_zeros() as usize / 8).min(7)..];
    let count: &[u8] = if content.len() < 0x80 { &[] } else { &[0x80 + digits.len() as u8] };
    [&[tag], count, digits, &content].concat()
}

pub fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    element(0x30, parts)
}

pub fn oid(dotted: &str) -> Vec<u8> {
    let arcs: Vec<u128> = dotted.split('.').map(|arc| arc.parse().unwrap()).collect();
    let mut content = vec![(arcs[0] * 40 + arcs[1]) as u8];
    for &arc in &arcs[2..] {
        let upper = (1..19).rev().map(|digit| arc >> (7 * digit)).filter(|&part| part != 0);
        content.extend(upper.map(|part| part as u8 | 0x80).chain([arc as u8 & 0x7f]));
    }
    element(6, &[&content])
}

/// Each element's tag and content, if `bytes` holds nothing but elements.
pub fn split(mut bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut elements = Vec::new();
    while let [tag, first, rest @ ..] = bytes {
        let (digits, rest) = match first {
            ..=0x7f => (std::slice::from_ref(first), rest),
            0x81..=0x83 => rest.split_at_checked(usize::from(first - 0x80))?,
            _ => return None,
        };
        let len = digits.iter().fold(0, |sum, digit| sum << 8 | usize::from(*digit));
        let (content, rest) = rest.split_at_checked(len)?;
        elements.push((*tag, content));
        bytes = rest;
    }
    (bytes.is_empty() && !elements.is_empty()).then_some(elements)
}

/// Every element at any depth, also inside strings, where extensions and keys lie.
pub fn descendants(bytes: &[u8]) -> Vec<(u8, &[u8])> {
    let mut all = split(bytes).unwrap_or_default();
    let mut next = 0;
    while let Some(&(tag, content)) = all.get(next) {
        let inner = match (tag, content) {
            (3, [0, inner @ ..]) | (4 | 0x30 | 0x31 | 0xa0..=0xbf, inner) => split(inner),
            _ => None,
        };
        all.extend(inner.into_iter().flatten());
        next += 1;
    }
    all
}

const TAGS: &[u8] = b"\x01\x02\x03\x04\x05\x06\x0a\x0c\x13\x14\x16\x17\x18\x1c\x1e\x30\x31\
                      \x80\x81\x82\x83\x84\x86\x87\xa0\xa1\xa3\xa4";

pub(crate) fn mutate(bytes: &[u8], random: &mut Rng, mutate: Mutate<'_>) -> Option<Vec<u8>> {
    let all = descendants(bytes);
    all.first().filter(|(tag, _)| *tag == 0x30)?;
    let ((tag, content), (other_tag, other)) = (*random.choice(&all)?, *random.choice(&all)?);
    let (same, other) = (element(tag, &[content]), element(other_tag, &[other]));
    let new = match random.u8(..10) {
        0 => Vec::new(),
        1 => same.repeat(2),
        2 => [same, other].concat(),
        3 => other,
        4 => element(*random.choice(TAGS)?, &[content]),
        5 => element(tag, &[&content[..random.usize(..=content.len())]]),
        _ => element(tag, &[&mutate_bytes(content, mutate)]),
    };
    Some(replace(bytes, content, &new))
}

/// `bytes`, with `new` in place of the element whose content is the slice `old` of it.
fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let rebuild = |(tag, content): (u8, &[u8])| {
        let (outer, inner) = (content.as_ptr_range(), old.as_ptr_range());
        if outer == inner {
            new.to_vec()
        } else if outer.start < inner.start && inner.end <= outer.end {
            let (unused_bits, elements) = content.split_at((tag == 3).into());
            element(tag, &[unused_bits, &replace(elements, old, new)])
        } else {
            element(tag, &[content])
        }
    };
    split(bytes).unwrap().into_iter().flat_map(rebuild).collect()
}
