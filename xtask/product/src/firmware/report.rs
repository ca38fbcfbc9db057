//! The figures as JSON and as tables, and the budget that they must keep.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{client, emulator::MODEL, kems};

const DEVICE_RAM: usize = 16 * 1024;
const DEVICE_FLASH: usize = 128 * 1024;

/// The most that each figure may be.
const BUDGET: &[(&str, &[(&str, f64)])] = &[
    ("x25519", &[("ladder", 3e6), ("base", 9e5), ("table", 9.2e5), ("stack", 1500.)]),
    ("suite", &[("sha256_kib", 78e3), ("seal_kib", 128e3)]),
    ("mlkem512", &[("keygen", 700.), ("encaps", 740.), ("decaps", 850.), ("stack", 2800.)]),
    ("mlkem768", &[("keygen", 1150.), ("encaps", 1230.), ("decaps", 1380.), ("stack", 3300.)]),
    ("pdk_client", &[("kcycles", 3900.), ("ram", 10_752.), ("flash", 65_536.)]),
    ("mutual_client", &[("kcycles", 5200.)]),
    ("hybrid_client", &[("kcycles", 16_000.), ("ram", 13_312.), ("flash", 98_304.)]),
    ("c/cortex_m0", &[("ram", 13_312.), ("flash", 76_000.)]),
    ("c/cortex_m4", &[("ram", 13_568.), ("flash", 71_000.)]),
    ("c/riscv32", &[("ram", 13_568.), ("flash", 85_000.)]),
];

pub(super) fn json(kems: &[kems::Figures], clients: &[client::Figures]) -> Value {
    let device = json!({ "ram": DEVICE_RAM, "flash": DEVICE_FLASH });
    let mut all = json!({ "version": 1, "model": MODEL, "device": device });
    for ours in
        kems.iter().filter(|row| (row.implementation, row.variant) == (kems::OURS, "ML-KEM"))
    {
        all[format!("mlkem{}", ours.kem.level())] = kem_row(ours);
    }
    all["kems"] = kems.iter().map(kem_row).collect();
    clients.iter().for_each(|client| all[client.name] = client_row(client));
    all
}

fn kem_row(row: &kems::Figures) -> Value {
    let kems::Figures { implementation, variant, kem, cycles, stacks, flash } = *row;
    let stack = stacks.into_iter().max().unwrap();
    // A private key holds its public key.
    let ram = stack + kem.private_key_len() + kem.ciphertext_len() + 32;
    json!({
        "implementation": implementation, "variant": variant, "level": kem.level(),
        "keygen": kilo(cycles[0]), "encaps": kilo(cycles[1]), "decaps": kilo(cycles[2]),
        "stack": stack,
        "stacks": { "keygen": stacks[0], "encaps": stacks[1], "decaps": stacks[2] },
        "ram": ram, "flash": flash, "fits": fits(ram, flash),
    })
}

fn client_row(row: &client::Figures) -> Value {
    let client::Figures {
        algorithm,
        client_key,
        kept,
        cycles,
        statics,
        memory,
        memory_used,
        stack,
        flash,
        ..
    } = *row;
    let ram = statics + memory + stack;
    json!({
        "algorithm": algorithm, "client_key": client_key, "kept": kept, "kcycles": kilo(cycles),
        "ram": ram, "stack": stack, "heap": memory, "heap_used": memory_used, "statics": statics,
        "flash": flash, "fits": fits(ram, flash),
    })
}

fn fits(ram: usize, flash: usize) -> bool {
    ram <= DEVICE_RAM && flash <= DEVICE_FLASH
}

/// Thousands of cycles, rounded up to a tenth.
fn kilo(cycles: usize) -> f64 {
    cycles.div_ceil(100) as f64 / 10.
}

pub(super) fn print(all: &Value) {
    println!("Modelled: {MODEL}. Times in kcycles, sizes in bytes.");
    let columns = "implementation variant level keygen encaps decaps stack ram flash fits";
    table(columns, all["kems"].as_array().unwrap().iter());
    println!("\nX25519 and the cipher suite, in cycles:");
    table("ladder base table stack flash", [&all["x25519"]].into_iter());
    table("sha256_kib seal_kib", [&all["suite"]].into_iter());
    let clients = all.as_object().unwrap().values().filter(|row| row.get("kcycles").is_some());
    table("algorithm client_key kept kcycles stack heap heap_used statics ram flash fits", clients);
    println!("\nThe C library, with hybrid keys on both sides:");
    let libraries = all["c"].as_object().unwrap().values();
    table("target memory client stack statics ram flash", libraries);
}

fn table<'a>(columns: &str, rows: impl Iterator<Item = &'a Value>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut lines: Vec<Vec<String>> = vec![columns.split(' ').map(String::from).collect()];
    lines.extend(rows.map(|row| columns.split(' ').map(|column| text(&row[column])).collect()));
    println!();
    for line in &lines {
        for (index, cell) in line.iter().enumerate() {
            let width = lines.iter().map(|line| line[index].len()).max().unwrap();
            if index == 0 { print!("{cell:<width$}") } else { print!("  {cell:>width$}") }
        }
        println!();
    }
}

pub(super) fn enforce_budget(all: &Value) -> Result<()> {
    let mut missed = Vec::new();
    for &(row, limits) in BUDGET {
        for (field, limit) in limits {
            let figure = &row.split('/').fold(all, |value, key| &value[key])[field];
            if !figure.as_f64().is_some_and(|figure| figure <= *limit) {
                missed.push(format!("{row}.{field} is {figure}, and may be at most {limit}"));
            }
        }
    }
    ensure!(missed.is_empty(), "{}", missed.join("; "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_past_its_budget_or_missing_is_named() {
        let all = json!({ "pdk_client": { "kcycles": 3900.0, "ram": 10_753 } });
        let missed = enforce_budget(&all).unwrap_err().to_string();
        assert!(missed.contains("pdk_client.ram is 10753, and may be at most 10752"));
        assert!(
            missed.contains("pdk_client.flash is null") && !missed.contains("pdk_client.kcycles")
        );
    }
}
