//! `kemtls algorithms`: lists the table of algorithms, and the code that runs them on this machine.

use kemtls_crypto::{ALGORITHMS, BackEnd, back_ends};
use kemtls_traits::{Info, Kem};
use serde_json::{Value, json};

use crate::{failure::Failure, options, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print a JSON list of objects
    #[arg(long)]
    json: bool,
}

/// The rows of one kind.
struct Section {
    kind: &'static str,
    heading: &'static str,
    /// What is sent besides the public key.
    payload: &'static str,
    default: &'static str,
    rows: Vec<Row>,
}

struct Row {
    info: Info,
    code: Option<u16>,
    oid: Option<&'static str>,
    public_key_len: usize,
    payload_len: usize,
}

impl Row {
    fn of_kem(info: Info, code: u16, oid: Option<&'static str>, kem: &dyn Kem) -> Self {
        let (public_key_len, payload_len) = (kem.sizes().public_key, kem.sizes().ciphertext);
        Self { info, code: Some(code), oid, public_key_len, payload_len }
    }
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let sections = sections();
    if args.json {
        return output::print_json(&sections.iter().flat_map(objects).collect());
    }
    let tables: Vec<_> = sections.iter().map(table).collect();
    let legend = "* is the default. Sizes are in bytes; the level is NIST's security category.";
    output::print(&format!("{}\n{legend}\n\n{}", tables.join("\n"), code_table()))
}

fn code_table() -> String {
    let row = |code: BackEnd| [format!("  {}", code.operation), code.crates.join(", ")];
    let rows: Vec<_> = back_ends().into_iter().map(row).collect();
    let heading = "Code that runs here (KEMTLS_NO_KERNELS=1 turns off kemtls-kernels)";
    format!("{heading}\n{}", output::table(&rows))
}

/// The crates behind each of a row's operations that has a kernel.
fn code_of(info: &Info) -> Value {
    back_ends()
        .into_iter()
        .filter(|code| code.serves(info))
        .map(|code| (code.operation, code.crates))
        .collect()
}

fn sections() -> [Section; 3] {
    let groups = ALGORITHMS.groups.iter().map(|row| Row::of_kem(row.info, row.code, None, row.kem));
    let kems =
        ALGORITHMS.kems.iter().map(|row| Row::of_kem(row.info, row.scheme, Some(row.oid), row.kem));
    let signatures = ALGORITHMS.signatures.iter().map(|row| Row {
        info: row.info,
        code: row.schemes.first().map(|scheme| scheme.code),
        oid: Some(row.oid),
        public_key_len: row.public_key_len,
        payload_len: row.signature_len,
    });
    [
        Section {
            kind: "group",
            heading: "Key exchange groups (--groups)",
            payload: "ciphertext",
            default: options::DEFAULT_GROUP,
            rows: groups.collect(),
        },
        Section {
            kind: "kem",
            heading: "KEMs in certificates (ca issue --alg)",
            payload: "ciphertext",
            default: options::DEFAULT_KEY,
            rows: kems.collect(),
        },
        Section {
            kind: "signature",
            heading: "Signatures (ca init --alg, ca issue --alg)",
            payload: "signature",
            default: options::DEFAULT_CA,
            rows: signatures.collect(),
        },
    ]
}

fn objects(section: &Section) -> impl Iterator<Item = Value> {
    section.rows.iter().map(|row| {
        json!({
            "name": row.info.name,
            "kind": section.kind,
            "aliases": row.info.aliases,
            "code_point": row.code,
            "oid": row.oid,
            "public_key_bytes": row.public_key_len,
            format!("{}_bytes", section.payload): row.payload_len,
            "level": row.info.level,
            "family": row.info.family.to_string(),
            "status": row.info.status.to_string(),
            "default": row.info.name == section.default,
            "back_ends": code_of(&row.info),
        })
    })
}

fn table(section: &Section) -> String {
    let header = ["  name", "code", "family", "level", "status", "public key", section.payload];
    let rows = section.rows.iter().map(|row| {
        [
            format!(
                "{} {}",
                if row.info.name == section.default { '*' } else { ' ' },
                row.info.name
            ),
            row.code.map_or("-".into(), |code| format!("0x{code:04X}")),
            row.info.family.to_string(),
            if row.info.level == 0 { "-".into() } else { row.info.level.to_string() },
            row.info.status.to_string(),
            format!("{:>10}", row.public_key_len),
            format!("{:>1$}", row.payload_len, section.payload.len()),
        ]
    });
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    format!("{}\n{}", section.heading, output::table(&rows))
}
