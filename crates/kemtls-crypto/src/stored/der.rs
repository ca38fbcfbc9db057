//! Enough DER for the inside of a private key. It looks at tags and lengths alone, and copies
//! content only into memory that is wiped.

use kemtls_traits::SecretBytes;

pub(crate) const INTEGER: u8 = 0x02;
pub(crate) const BIT_STRING: u8 = 0x03;
pub(crate) const OCTET_STRING: u8 = 0x04;
pub(crate) const SEQUENCE: u8 = 0x30;

/// Takes an element with `tag` off the front of `input` and gives its content. Otherwise `input`
/// stays as it was.
pub(crate) fn take<'a>(tag: u8, input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = match input.strip_prefix(&[tag])? {
        [len @ ..=0x7f, rest @ ..] => (usize::from(*len), rest),
        [0x81, len @ 0x80..=0xff, rest @ ..] => (usize::from(*len), rest),
        [0x82, high @ 1..=0xff, low, rest @ ..] => (u16::from_be_bytes([*high, *low]).into(), rest),
        _ => return None,
    };
    let (content, rest) = rest.split_at_checked(len)?;
    *input = rest;
    Some(content)
}

/// The content of `input`, which must be one element with `tag` and nothing more.
pub(crate) fn only(tag: u8, mut input: &[u8]) -> Option<&[u8]> {
    take(tag, &mut input).filter(|_| input.is_empty())
}

/// An element whose content is the parts, one after the other.
pub(crate) fn write(tag: u8, parts: &[&[u8]]) -> SecretBytes {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    let mut header = vec![tag];
    if len < 0x80 {
        header.push(len as u8);
    } else {
        let digits = len.to_be_bytes().into_iter().skip_while(|&digit| digit == 0);
        header.push(0x80 | digits.clone().count() as u8);
        header.extend(digits);
    }
    SecretBytes::concat(&[&[&*header], parts].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_at_every_size_of_length() {
        for len in [0, 127, 128, 255, 256, 65535] {
            let content = vec![7; len];
            assert_eq!(only(SEQUENCE, &write(SEQUENCE, &[&content])), Some(&*content));
        }
    }

    #[test]
    fn padded_indefinite_and_overlong_lengths_are_refused() {
        for bad in [&[4, 0x81, 1, 7][..], &[4, 0x82, 0, 1, 7], &[4, 0x80, 0, 0], &[4, 2, 7], &[4]] {
            assert_eq!(only(OCTET_STRING, bad), None);
        }
    }
}
