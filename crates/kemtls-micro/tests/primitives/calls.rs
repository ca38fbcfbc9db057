//! The client's primitives from bytes to bytes. The host's tests call these directly, and
//! `firmware/kem-bench` exports them for `cargo xtask firmware`.

use kemtls_micro::{
    chacha,
    sha256::{Hmac, Sha256},
    x25519::{self, Table, field},
};

pub(crate) type Inputs<'a> = [&'a [u8]; 4];

/// Gives the length of its output, or `None` if it refuses its inputs.
pub(crate) type Call = fn(Inputs<'_>, &mut [u8]) -> Option<usize>;

/// In the order of `checks::Function`.
pub(crate) const CALLS: [Call; 10] =
    [public_key, ladder, comb, arithmetic, divide, sha256, hmac, poly1305, seal, open];

fn public_key([scalar, ..]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    give(&x25519::public_key(scalar.first_chunk()?), out)
}

fn ladder([scalar, point, ..]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    x25519::agree(scalar.first_chunk()?, point.first_chunk()?, out.first_chunk_mut()?).ok()?;
    Some(32)
}

/// The third input only moves the table to another alignment.
fn comb([scalar, point, _, table]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    let table = Table::new(point.first_chunk()?, table).ok()?;
    table.agree(scalar.first_chunk()?, out.first_chunk_mut()?).ok()?;
    Some(32)
}

fn arithmetic(inputs: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    for_each_pair(inputs, out, |a, b| {
        let (sum, scaled_sum) = (field::sum(a, b), field::scaled_sum(a, b));
        let (square, product) = (field::square(a), field::product(a, b));
        [sum, field::difference(a, b), scaled_sum, square, product, field::canonical(*a)]
    })
}

fn divide(inputs: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    for_each_pair(inputs, out, |a, b| [field::divide(a, b)])
}

fn for_each_pair<const LEN: usize>(
    [a, b, ..]: Inputs<'_>,
    out: &mut [u8],
    calculate: fn(&[u32; 8], &[u32; 8]) -> [[u32; 8]; LEN],
) -> Option<usize> {
    let element =
        |bytes: &[u8]| core::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
    let mut len = 0;
    for (a, b) in a.chunks(32).zip(b.chunks(32)) {
        for word in calculate(&element(a), &element(b)).as_flattened() {
            len += give(&word.to_le_bytes(), &mut out[len..])?;
        }
    }
    Some(len)
}

fn sha256(parts: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    let mut hash = Sha256::new();
    parts.iter().for_each(|part| hash.update(part));
    give(&hash.finish(), out)
}

fn hmac([key, parts @ ..]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    let mut hmac = Hmac::default();
    hmac.set_key(key);
    give(&hmac.sign(&parts), out)
}

fn poly1305([key, parts @ ..]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    give(&chacha::poly1305(key.first_chunk()?, &parts), out)
}

fn seal([key, nonce, aad, text]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    let len = give(text, out)?;
    let tag = chacha::seal(key.first_chunk()?, nonce.first_chunk()?, aad, &mut out[..len]);
    Some(len + give(&tag, &mut out[len..])?)
}

fn open([key, nonce, aad, sealed]: Inputs<'_>, out: &mut [u8]) -> Option<usize> {
    let (text, tag) = sealed.split_last_chunk()?;
    let len = give(text, out)?;
    chacha::open(key.first_chunk()?, nonce.first_chunk()?, aad, &mut out[..len], tag).then_some(len)
}

fn give(bytes: &[u8], out: &mut [u8]) -> Option<usize> {
    out.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(bytes.len())
}
