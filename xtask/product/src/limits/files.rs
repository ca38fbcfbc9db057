//! The limits on files and on certificate requests, in each command that reads one.

use std::fs::File;

use anyhow::Result;

use super::desk::{Desk, MIB, show};

const SPARSE: u64 = 10_000_000_000;

struct Limit {
    bytes: usize,
    setting: &'static str,
    /// Pairs of a valid file and a command that reads it, with `{}` for its path.
    readers: &'static [(&'static str, &'static str)],
    /// More commands that read such a file. They are tried only with files past the limit.
    others: &'static [&'static str],
}

const LIMITS: [Limit; 2] = [
    Limit {
        bytes: 16 * MIB,
        setting: "max-file-size",
        readers: &[
            ("server.key", "key public {}"),
            ("server.pem", "verify {} --ca ca/root.pem"),
            ("serve.toml", "serve --config {} --check"),
        ],
        others: &[
            "inspect {}",
            "verify server.pem --ca {}",
            "verify server.pem --ca ca/root.pem --crl {}",
            "ca revoke ca {}",
            "csr new --name a --key {} --out unused",
            "csr answer request.csr --key request.key --challenge {}",
            "serve --listen 127.0.0.1:0 --check --echo --cert server.pem --key {}",
            "serve --listen 127.0.0.1:0 --check --echo --cert server.pem --key server.key --ticket-keys {}",
            "tunnel --config {} --check",
            "tunnel --listen 127.0.0.1:0 --to 127.0.0.1:1 --check --server-key {}",
            "SSL_CERT_FILE={} tunnel --listen 127.0.0.1:0 --to 127.0.0.1:1 --check",
        ],
    },
    Limit {
        bytes: 4 * MIB,
        setting: "max-request-size",
        readers: &[("request.csr", "csr verify {}")],
        others: &["ca sign ca --csr {} --out unused", "ca challenge ca --csr {} --out unused"],
    },
];

pub(super) fn run(desk: &Desk) -> Result<()> {
    desk.ok("csr new --name a.test --parties 32 --out request")?;
    let table = "listen = '127.0.0.1:0'\necho = true\ncert = 'server.pem'\nkey = 'server.key'";
    desk.write("serve.toml", format!("version = 1\n[[serve]]\n{table}\n"))?;
    File::create(desk.path("sparse"))?.set_len(SPARSE)?;

    for Limit { bytes, setting, readers, others } in LIMITS {
        let (limit, named) = (format!("limit {bytes} bytes"), format!("{setting})"));
        let refuses = |line: &str, file, size: String| {
            desk.refuses(&line.replace("{}", file), &[&format!("is {size} bytes"), &limit, &named])
        };
        for (sound, line) in readers {
            let (sound, on_padded) = (desk.read(sound)?, line.replace("{}", "padded"));
            desk.write("padded", padded(&sound, bytes))?;
            show(&format!("{line}: {bytes} bytes, taken"), desk.ok(&on_padded)?);
            desk.write("padded", padded(&sound, bytes + 1))?;
            show("  one more, refused", refuses(line, "padded", (bytes + 1).to_string())?);
            let raised = format!("{on_padded} --{setting} {}", bytes + 1);
            show(&format!("  with --{setting}, taken"), desk.ok(&raised)?);
        }
        let lines: Vec<_> = readers.iter().map(|(_, line)| line).chain(others).collect();
        let endless = format!("at least {}", bytes + 1);
        for (file, what, size) in [
            ("sparse", "a sparse file of 10 GB", SPARSE.to_string()),
            ("/dev/zero", "/dev/zero", endless.clone()),
            ("/dev/stdin", "a pipe with no end", endless),
        ] {
            let costs = lines.iter().map(|line| refuses(line, file, size.clone()));
            let costs = costs.collect::<Result<Vec<_>>>()?;
            let worst = costs.into_iter().max_by_key(|cost| cost.cpu).unwrap();
            show(&format!("{what}, refused by {} commands; the slowest", lines.len()), worst);
        }
    }
    Ok(())
}

/// Pads a text with comments to `len` bytes.
fn padded(text: &str, len: usize) -> String {
    let mut padded = text.to_owned() + &format!("#{}\n", " ".repeat(1022)).repeat(len / 1024);
    padded.truncate(len);
    padded
}
