//! BER as Java, NSS and Windows write PKCS#7 and PKCS#12: with lengths that are indefinite or
//! padded, and OCTET STRINGs in pieces. Only tags and lengths are looked at, so content may be secret.

use kemtls_der::{self as asn1, OCTET_STRING};
use zeroize::Zeroizing;

const CONSTRUCTED: u8 = 0x20;
const MAX_DEPTH: usize = 32;

/// The one element of `ber` with DER's lengths and whole strings. White space may follow it.
pub fn to_der(mut ber: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    // A definite length is at most two bytes longer, so the buffer never moves and leaves no copy.
    let mut der = Zeroizing::new(Vec::with_capacity(ber.len() + ber.len() / 64 + 2 * MAX_DEPTH));
    convert(&mut ber, &mut der, MAX_DEPTH, false)?;
    ber.trim_ascii().is_empty().then_some(der)
}

/// Moves one element from `input` to `out`, or only its content if it is a piece of a string.
fn convert(input: &mut &[u8], out: &mut Vec<u8>, depth: usize, is_piece: bool) -> Option<()> {
    let [tag, first] = *input.split_off(..2)? else { return None };
    let is_string = tag & !CONSTRUCTED == OCTET_STRING;
    if tag & 0x1f == 0x1f || tag == 0 || (is_piece && !is_string) {
        return None;
    }
    let len =
        match first {
            0..0x80 => Some(first.into()),
            0x80 => None,
            _ => {
                let mut digits = input.split_off(..usize::from(first & 0x7f))?.iter();
                Some(digits.try_fold(0usize, |len, &digit| {
                    Some(len.checked_mul(256)? | usize::from(digit))
                })?)
            }
        };
    let start = out.len();
    match len {
        _ if tag & CONSTRUCTED == 0 => out.extend_from_slice(input.split_off(..len?)?),
        Some(len) => {
            let mut content = input.split_off(..len)?;
            while !content.is_empty() {
                convert(&mut content, out, depth.checked_sub(1)?, is_string)?;
            }
        }
        None => {
            while !input.starts_with(&[0, 0]) {
                convert(input, out, depth.checked_sub(1)?, is_string)?;
            }
            input.split_off(..2)?;
        }
    }
    if !is_piece {
        let tag = if is_string { OCTET_STRING } else { tag };
        let element = Zeroizing::new(asn1::encode(tag, &[out.get(start..)?]));
        out.truncate(start);
        out.extend_from_slice(&element);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_become_definite_and_strings_whole() {
        let ber = [0x30, 0x80, 0x24, 0x80, 4, 1, 7, 4, 0x82, 0, 1, 8, 0, 0, 5, 0, 0, 0];
        assert_eq!(*to_der(&ber).unwrap(), [0x30, 6, 4, 2, 7, 8, 5, 0]);
        assert!((0..ber.len()).all(|len| to_der(&ber[..len]).is_none()));
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert!(to_der(&[[0x30, 0x80].repeat(100_000), vec![0; 200_000]].concat()).is_none());
    }
}
