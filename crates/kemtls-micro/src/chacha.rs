//! ChaCha20-Poly1305 (RFC 8439), for the client's records. It is public only for the tests.
//!
//! A text must be shorter than 256 GB, at which the counter would wrap. Sealing and opening wipe
//! the stack that they used.

use crate::{
    encoding::difference,
    kernel::{
        suite::{Accumulator, absorb},
        words::{add, add_small, copy, opaque, read, wipe_stack, write},
    },
};

/// More stack than [`run`] takes on a 32-bit core.
const STACK_WORDS: usize = 144;

/// Encrypts `text` where it lies, and gives the tag.
pub fn seal(key: &[u8; 32], nonce: &[u8; 12], aad: &[u8], text: &mut [u8]) -> [u8; 16] {
    let mut tag = [0; 16];
    run(key, nonce, aad, text, Tag::Make(&mut tag));
    wipe_stack::<STACK_WORDS>();
    tag
}

/// Decrypts `text` where it lies, and tells whether the tag is right. If not, `text` is unchanged.
#[must_use]
pub fn open(key: &[u8; 32], nonce: &[u8; 12], aad: &[u8], text: &mut [u8], tag: &[u8; 16]) -> bool {
    let is_right = run(key, nonce, aad, text, Tag::Check(tag));
    wipe_stack::<STACK_WORDS>();
    is_right
}

enum Tag<'a> {
    Make(&'a mut [u8; 16]),
    Check(&'a [u8; 16]),
}

/// RFC 8439, section 2.8.
#[inline(never)]
fn run(key: &[u8; 32], nonce: &[u8; 12], aad: &[u8], text: &mut [u8], tag: Tag<'_>) -> bool {
    let mut input = [0; 16];
    read(&mut input, b"expand 32-byte k");
    read(&mut input[4..], key);
    read(&mut input[13..], nonce);
    let mut one_time_key = [0; 32];
    apply_stream(&mut input, &mut one_time_key);
    let lengths = [aad.len(), text.len()].map(|len| (len as u64).to_le_bytes());
    let lengths = lengths.as_flattened();
    match tag {
        Tag::Make(tag) => {
            apply_stream(&mut input, text);
            *tag = poly1305(&one_time_key, &[aad, text, lengths]);
        }
        Tag::Check(tag) => {
            let right = poly1305(&one_time_key, &[aad, text, lengths]);
            if opaque(difference(&right, tag).into()) != 0 {
                return false;
            }
            apply_stream(&mut input, text);
        }
    }
    true
}

/// Adds a block of the key stream to each 64 bytes, and counts it (RFC 8439, section 2.4).
#[inline(never)]
fn apply_stream(input: &mut [u32; 16], text: &mut [u8]) {
    for part in text.chunks_mut(64) {
        let mut state = *input;
        (0..10).for_each(|_| double_round(&mut state));
        for (word, input) in state.iter_mut().zip(&*input) {
            *word = word.wrapping_add(*input);
        }
        let mut stream = [0; 64];
        write(&state, &mut stream);
        part.iter_mut().zip(&stream).for_each(|(byte, stream)| *byte ^= stream);
        input[12] = input[12].wrapping_add(1);
    }
}

/// Not inlined: with its state in memory, it needs no more registers than a Cortex-M0 has.
#[inline(never)]
fn double_round(x: &mut [u32; 16]) {
    macro_rules! quarter_rounds {
        ($($a:literal $b:literal $c:literal $d:literal),+) => {$(
            [x[$a], x[$b], x[$c], x[$d]] = mix(mix([x[$a], x[$b], x[$c], x[$d]], 16, 12), 8, 7);
        )+};
    }
    quarter_rounds!(0 4 8 12, 1 5 9 13, 2 6 10 14, 3 7 11 15);
    quarter_rounds!(0 5 10 15, 1 6 11 12, 2 7 8 13, 3 4 9 14);
}

/// Half of a quarter round (RFC 8439, section 2.1).
#[inline(always)]
fn mix([a, b, c, d]: [u32; 4], first: u32, second: u32) -> [u32; 4] {
    let a = a.wrapping_add(b);
    let d = (d ^ a).rotate_left(first);
    let c = c.wrapping_add(d);
    [a, (b ^ c).rotate_left(second), c, d]
}

/// Poly1305 (RFC 8439, section 2.5) of the parts, each padded with zeros to whole blocks.
#[inline(never)]
pub fn poly1305(key: &[u8; 32], parts: &[&[u8]]) -> [u8; 16] {
    let mut words = [0; 8];
    read(&mut words, key);
    let [r0, r1, r2, r3, s @ ..] = words;
    let r = [r0 & 0x0FFF_FFFF, r1 & 0x0FFF_FFFC, r2 & 0x0FFF_FFFC, r3 & 0x0FFF_FFFC];
    let mut accumulator = Accumulator { sum: [0; 5], r };
    for part in parts {
        let (blocks, rest) = part.as_chunks();
        blocks.iter().for_each(|block| absorb(&mut accumulator, block));
        if !rest.is_empty() {
            let mut block = [0; 16];
            copy(&mut block, rest);
            absorb(&mut accumulator, &block);
        }
    }
    // The sum is below twice the prime. It is at least the prime if 5 more reach 2¹³⁰.
    let sum = &mut accumulator.sum;
    add_small(sum, 5);
    let has_wrapped = opaque(sum[4] >> 2) as i32;
    add_small(sum, 5 * has_wrapped - 5);
    add(sum, &s);
    let mut tag = [0; 16];
    write(sum, &mut tag);
    tag
}
