//! A mutator whose changes leave JSON well formed.

use fastrand::Rng;
use kemtls_fuzz_engine::{Mutate, mutate_bytes};
use serde_json::{Value, json};

pub(crate) fn mutate(bytes: &[u8], random: &mut Rng, mutate: Mutate<'_>) -> Option<Vec<u8>> {
    let mut root: Value = serde_json::from_slice(bytes).ok()?;
    for _ in 0..random.usize(1..4) {
        let mut place = random.usize(..count(&root));
        change(find(&mut root, &mut place)?, random, mutate);
    }
    serde_json::to_vec(&root).ok()
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(members) => members.values().map(count).sum(),
        _ => 0,
    }
}

fn find<'a>(value: &'a mut Value, place: &mut usize) -> Option<&'a mut Value> {
    let Some(left) = place.checked_sub(1) else { return Some(value) };
    *place = left;
    match value {
        Value::Array(items) => items.iter_mut().find_map(|item| find(item, place)),
        Value::Object(members) => members.values_mut().find_map(|member| find(member, place)),
        _ => None,
    }
}

fn change(value: &mut Value, random: &mut Rng, mutate: Mutate<'_>) {
    match value {
        _ if random.u8(..16) == 0 => *value = Value::Null,
        Value::Null => *value = json!(1),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => {
            let whole = [0, 1, 2, 1000, u32::MAX.into(), u64::MAX];
            let real = [-1.0, 0.5, 1e-9, 1e18, f64::MIN_POSITIVE, 5e-324, f64::MAX, f64::MIN];
            *value = if random.bool() {
                json!(random.choice(whole))
            } else {
                json!(random.choice(real))
            };
        }
        Value::String(text) => {
            *text = match random.choice(["", "<marked>", "\u{1b}[2J", "=1+1", "../é", "", ""]) {
                Some("") => String::from_utf8_lossy(&mutate_bytes(text.as_bytes(), mutate)).into(),
                awkward => awkward.unwrap_or_default().into(),
            };
        }
        Value::Array(items) if !items.is_empty() => {
            let at = random.usize(..items.len());
            if random.bool() { items.push(items[at].clone()) } else { items.truncate(at) }
        }
        Value::Object(members) => members.retain(|_, _| random.u8(..8) != 0),
        Value::Array(_) => {}
    }
}
