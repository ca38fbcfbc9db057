//! Changes that keep a script's lengths right. A change of bytes alone seldom passes the first
//! length check, and never reorders messages.

use fastrand::Rng;

use crate::{
    crypto::epoch,
    script::{HANDSHAKE, Script, Step, action},
};

/// libFuzzer's own mutation: a buffer, the length in use and the greatest, and the new length.
pub type Mutate<'a> = &'a mut dyn FnMut(&mut [u8], usize, usize) -> usize;

pub fn mutate_bytes(bytes: &[u8], mutate: Mutate<'_>) -> Vec<u8> {
    let (mut buffer, max) = (bytes.to_vec(), bytes.len() + 64);
    buffer.resize(max, 0);
    let len = mutate(&mut buffer, bytes.len(), max);
    buffer.truncate(len);
    buffer
}

pub fn mutate(input: &[u8], seed: u32, mutate: Mutate<'_>) -> Vec<u8> {
    let mut random = Rng::with_seed(seed.into());
    let mut script = Script::read(input);
    let steps = &mut script.steps;
    if steps.is_empty() {
        return mutate_bytes(input, mutate);
    }
    // The hellos hold most of the grammar.
    let at = random.usize(..steps.len()).min(random.usize(..steps.len()));
    let other = random.usize(..steps.len());
    match random.u8(..20) {
        0 => script.setup ^= 1 << random.u8(..24),
        1 => drop(steps.remove(at)),
        2 => steps.insert(other, steps[at].clone()),
        3 => steps.swap(at, other),
        4 => {
            let cut = random.usize(..=steps[at].bytes.len());
            let bytes = steps[at].bytes.split_off(cut);
            steps.insert(at + 1, Step { bytes, ..steps[at] });
        }
        5 if at + 1 < steps.len() => {
            let next = steps.remove(at + 1);
            steps[at].bytes.extend(next.bytes);
        }
        6 => steps[at].action = random.u8(..=epoch::APPLICATION),
        7 => {
            let detail = if random.bool() { random.u8(20..24) } else { random.u8(..) };
            let bytes = vec![1; random.usize(..3)];
            steps.insert(other, Step { action: random.u8(..action::COUNT), detail, bytes });
        }
        8 => return mutate_bytes(input, mutate),
        9..=11 => steps[at].bytes = mutate_bytes(&steps[at].bytes, mutate),
        _ => {
            change_field(&mut steps[at].bytes, &mut random, &mut |old, random| match random.u8(..6)
            {
                0 => Vec::new(),
                1 => [old, &extension(random)].concat(),
                2 => old.repeat(2),
                _ => mutate_bytes(old, mutate),
            })
        }
    }
    script.write()
}

/// Takes one message of `second`, or all from some point on, into `first`.
pub fn cross(first: &[u8], second: &[u8], seed: u32) -> Vec<u8> {
    let mut random = Rng::with_seed(seed.into());
    let (mut script, mut donor) = (Script::read(first), Script::read(second).steps);
    let at = random.usize(..=script.steps.len());
    let mut taken = donor.split_off(random.usize(..=donor.len()));
    if random.bool() {
        taken.retain(|step| step.detail == HANDSHAKE);
        taken.truncate(1);
    } else {
        script.steps.truncate(at);
    }
    script.steps.splice(at..at, taken);
    script.write()
}

/// One that the engine may know, though no honest run of it sends that: a cookie, say.
fn extension(random: &mut Rng) -> Vec<u8> {
    let body: &[u8] = random.choice([&[][..], &[0, 1, 1], &[0, 2, 0, 29], &[0, 64]]).unwrap();
    [&[0, random.u8(..64), 0, body.len() as u8], body].concat()
}

/// Replaces the content of something that looks like a field, and mends the lengths around it.
fn change_field(
    message: &mut Vec<u8>,
    random: &mut Rng,
    change: &mut dyn FnMut(&[u8], &mut Rng) -> Vec<u8>,
) {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
    // Where a field can end: before nothing but whole extensions.
    let mut is_end = vec![false; message.len() + 1];
    is_end[message.len()] = true;
    for at in (0..message.len().saturating_sub(3)).rev() {
        is_end[at] = is_end.get(at + 4 + number(&message[at + 2..at + 4])) == Some(&true);
    }
    let field = |at: usize, width: usize| {
        let end = at + width + number(message.get(at..at + width)?);
        (end <= message.len()).then_some((at, width, end))
    };
    let mut chosen = (0..32).filter_map(|_| {
        field(random.usize(..=message.len()), random.usize(1..=2))
            .filter(|(.., end)| is_end[*end] || random.u8(..16) == 0)
    });
    let Some((at, width, end)) = chosen.next() else { return };
    let mut around: Vec<_> = (2..at.saturating_sub(1))
        .filter_map(|start| field(start, 2))
        .filter(|(.., outer)| *outer >= end && is_end[*outer])
        .collect();
    around.push((at, width, end));

    let content = change(&message[at + width..end], random);
    for (start, outer_width, outer_end) in around {
        let len = outer_end - start - outer_width + content.len() - (end - at - width);
        message[start..start + outer_width].copy_from_slice(&len.to_be_bytes()[8 - outer_width..]);
    }
    message.splice(at + width..end, content);
}
