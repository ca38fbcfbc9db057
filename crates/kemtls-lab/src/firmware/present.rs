//! The tables and charts of the firmware's figures, and of its variants on this machine.

use anyhow::Result;

use super::{
    Client, Firmware, HOST_KEY, KEY, Kem, OURS, algorithm_status, name,
    published::{ON_A_HOST, ON_THE_DEVICE, SOURCES},
};
use crate::{
    algorithms::{self, Row},
    results::Results,
    status::AlgorithmStatus,
    view::{Bar, Bars, Figure, PDK, Section, Table, cells, number},
};

const OPERATIONS: [&str; 3] = ["Key generation", "Encapsulation", "Decapsulation"];
const CODE: &[&str] = &[OURS, "ml-kem", "libcrux-ml-kem"];

pub(crate) fn present(results: &Results) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    if let Some(firmware) = results.get::<Firmware>(KEY)? {
        let whole_clients = firmware.clients()?;
        let device = Section::new("firmware", "On a microcontroller")
            .answer(answer(&firmware, &whole_clients))
            .note(PDK)
            .chart(overview(&firmware))
            .text(format!(
                "Cycles are modelled: {}. The model repeats exactly, so they have no spread.",
                firmware.model
            ))
            .table(clients(&whole_clients))
            .table(kems(&firmware.kems))
            .chart(cycles(&firmware))
            .chart(sizes(&firmware));
        sections.push(device);
    }
    let Some(mut rows) = results.get::<Vec<Row>>(HOST_KEY)? else { return Ok(sections) };
    rows.sort_by_key(|row| row.level);
    let rows: Vec<&Row> = rows.iter().collect();
    let host = Section::new("variants", "The variants on this machine")
        .text(
            "The lattice code and SHA-3 are the firmware's, built to be small and not to be fast on \
             a large CPU. AES and SHA-2 use the CPU's instructions for them, where it has those. In \
             the rows marked \"in software\" they are portable C, as in Ferro et al.'s study.",
        )
        .chart(on_the_host(&rows))
        .table(algorithms::times("variants", "Variants", &rows))
        .fold("Memory")
        .table(algorithms::memory("variants-memory", &rows));
    let others =
        Section::new("firmware-published", "Others' figures").table(published()).text(SOURCES);
    sections.extend([host, others.folded()]);
    Ok(sections)
}

fn smallest_ml_kems(firmware: &Firmware) -> impl Iterator<Item = &Kem> {
    firmware.kems.iter().filter(|kem| kem.variant == "ML-KEM" && kem.level == 512)
}

fn answer(firmware: &Firmware, clients: &[Client]) -> Vec<String> {
    let total = |kem: &Kem| kem.kcycles().iter().sum::<f64>();
    let (ours, others): (Vec<&Kem>, Vec<&Kem>) =
        smallest_ml_kems(firmware).partition(|kem| kem.implementation == OURS);
    let rival = others.into_iter().min_by(|a, b| total(a).total_cmp(&total(b))).map(|kem| {
        let fits = if kem.fits { "" } else { ", which does not fit the device" };
        format!(", against {} for the crate {}{fits}", number(total(kem)), kem.implementation)
    });
    let kem = ours.first().map(|ours| {
        let (kcycles, rival) = (number(total(ours)), rival.unwrap_or_default());
        format!(
            "On a Cortex-M0+, the three operations of our ML-KEM-512 take {kcycles} kcycles{rival}."
        )
    });
    let client = clients.first().map(|Client { algorithm, kcycles, ram, .. }| {
        let [kcycles, ram, all] = [*kcycles, *ram, firmware.device.ram].map(number);
        format!("A whole PDK handshake with {algorithm} takes {kcycles} kcycles, and {ram} of the {all} bytes of RAM.")
    });
    kem.into_iter().chain(client).collect()
}

fn overview(firmware: &Firmware) -> Bars {
    let mut bars = Bars::new("firmware-overview", "ML-KEM-512 on a Cortex-M0+", "Time", "kcycles");
    bars.order(CODE);
    for (at, operation) in OPERATIONS.into_iter().enumerate() {
        for kem in smallest_ml_kems(firmware) {
            bars.add(kem.bar(operation, kem.kcycles().get(at).copied().unwrap_or(f64::NAN)));
        }
    }
    bars
}

impl Kem {
    pub(super) fn kcycles(&self) -> [f64; 3] {
        [self.keygen, self.encaps, self.decaps]
    }

    fn bar(&self, group: &str, value: f64) -> Bar {
        let mut label = name(&self.variant, self.level);
        if self.implementation != OURS {
            label += &format!(" ({})", self.implementation);
        }
        Bar::new(
            group,
            label,
            &self.implementation,
            value,
            [algorithm_status(&self.variant, self.level)],
        )
    }
}

fn levels(kems: &[Kem]) -> Vec<u32> {
    let mut levels: Vec<u32> = kems.iter().map(|kem| kem.level).collect();
    levels.sort_unstable();
    levels.dedup();
    levels
}

fn cycles(firmware: &Firmware) -> Figure {
    let mut figure = Figure::new("firmware-cycles");
    for level in levels(&firmware.kems) {
        let mut bars =
            Bars::new("", format!("Cycles on a Cortex-M0+, at {level}"), "Time", "kcycles");
        bars.order(CODE);
        bars.caption(SOURCES);
        for (at, operation) in OPERATIONS.into_iter().enumerate() {
            let nth = |figures: [f64; 3]| figures.get(at).copied().unwrap_or(f64::NAN);
            for kem in firmware.kems.iter().filter(|kem| kem.level == level) {
                bars.add(kem.bar(operation, nth(kem.kcycles())));
            }
            for other in ON_THE_DEVICE.iter().filter(|other| other.level == level) {
                let label = format!("{} ({})", other.name(), other.source);
                let about = [algorithm_status(other.variant, level)];
                bars.add(Bar::new(operation, label, "others' figures", nth(other.kcycles), about));
            }
        }
        figure.add("Level", &level.to_string(), bars);
    }
    figure
}

fn sizes(firmware: &Firmware) -> Figure {
    type Size = (&'static str, fn(&Kem) -> f64, f64);
    let sizes: [Size; 3] = [
        ("RAM", |kem| kem.ram, firmware.device.ram),
        ("Stack", |kem| kem.stack, firmware.device.ram),
        ("Flash", |kem| kem.flash, firmware.device.flash),
    ];
    let mut figure = Figure::new("firmware");
    for (what, size, limit) in sizes {
        let mut bars = Bars::new("", format!("{what} on a Cortex-M0+"), what, "bytes");
        bars.order(CODE);
        bars.mark(limit, "all that the device has");
        for level in levels(&firmware.kems) {
            for kem in firmware.kems.iter().filter(|kem| kem.level == level) {
                bars.add(kem.bar(&format!("At {level}"), size(kem)));
            }
        }
        figure.add("Memory", what, bars);
    }
    figure
}

fn on_the_host(rows: &[&Row]) -> Figure {
    let mut figure = Figure::new("variants");
    for (at, operation) in OPERATIONS.into_iter().enumerate() {
        let mut time = Bars::new("", format!("{operation} on this machine"), "Median time", "µs");
        let mut memory =
            Bars::new("", format!("{operation}: peak memory"), "Stack and heap", "KiB");
        memory.caption("The published figures are those of Ferro et al., for the reference code.");
        for row in rows {
            let group =
                if row.level == 0 { "Classical".into() } else { format!("Level {}", row.level) };
            let bar =
                |value| Bar::new(&group, &row.name, &row.family, value, [row.algorithm_status()]);
            if let Some(Some(us)) = [row.keygen_us, row.encaps_us, row.decaps_us].get(at) {
                time.add(Bar::of(&group, &row.name, &row.family, us, [row.algorithm_status()]));
            }
            if let Some(Some(peak)) =
                [row.keygen_memory, row.encaps_memory, row.decaps_memory].get(at)
            {
                let other = ON_A_HOST.iter().find(|other| other.name() == row.name);
                let published = other.and_then(|other| other.memory?.get(at).copied());
                let bytes = peak.stack_bytes as f64 + peak.heap_bytes.unwrap_or(0) as f64;
                memory.add(bar(bytes / 1024.0).published(published));
            }
        }
        let mut both = Figure::new("");
        both.add("Quantity", "Time", time);
        both.add("Quantity", "Memory", memory);
        figure.add("Operation", operation, both);
    }
    figure
}

fn kems(kems: &[Kem]) -> Table {
    let mut table = Table::new("firmware", "KEMs").key("Name").key("Code");
    for operation in OPERATIONS {
        table = table.number(operation, "kcycles");
    }
    table =
        table.number("Stack", "bytes").number("RAM", "bytes").number("Flash", "bytes").text("Fits");
    for kem in kems {
        let (name, about) =
            (name(&kem.variant, kem.level), [algorithm_status(&kem.variant, kem.level)]);
        let Kem { keygen, encaps, decaps, stack, ram, flash, fits, .. } = *kem;
        let code = &kem.implementation;
        table.row(about, cells![name, code, keygen, encaps, decaps, stack, ram, flash, fits]);
    }
    table
}

fn clients(clients: &[Client]) -> Table {
    let mut table = Table::new("firmware-clients", "A whole PDK client")
        .key("Algorithm")
        .key("Client key")
        .key("Kept")
        .number("Handshake", "kcycles");
    for size in ["Stack", "Connection", "RAM", "Flash"] {
        table = table.number(size, "bytes");
    }
    table = table.text("Fits");
    for client in clients {
        let Client { client_key, kept, kcycles, stack, heap, ram, flash, fits, .. } = *client;
        let row = kemtls::ALGORITHMS.kem(&client.algorithm);
        let about = Vec::from_iter(row.map(|row| AlgorithmStatus::of(&row.info)));
        table.row(
            about,
            cells![&client.algorithm, client_key, kept, kcycles, stack, heap, ram, flash, fits],
        );
    }
    table
}

fn published() -> Table {
    let mut table = Table::new("firmware-published", "Other code, on other machines");
    table = table.key("Name").key("Source");
    for unit in ["kcycles", "KiB"] {
        for operation in ["Keygen", "Encaps", "Decaps"] {
            table = table.number(operation, unit);
        }
    }
    for other in ON_THE_DEVICE.iter().chain(ON_A_HOST) {
        let mut row = cells![other.name(), other.source];
        let memory = other.memory.map_or([None; 3], |memory| memory.map(Some));
        row.extend(other.kcycles.map(Some).into_iter().chain(memory).map(Into::into));
        table.row([algorithm_status(other.variant, other.level)], row);
    }
    table
}
