//! `openssl s_client` and `openssl s_server`, driven through their standard input and output.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use kemtls::ALGORITHMS;

use super::{Feature, Outcome, Role, Server, Setup, Stack, key_log};
use crate::{
    dialogue::{self, EXPORTER_LABEL, EXPORTER_LEN, MESSAGES},
    facts::{Fact, Facts},
    process::{Output, Process, after},
};

const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----\n";
const END_OF_CONNECTION: &str = "CONNECTION CLOSED";

pub struct OpenSsl(pub PathBuf);

impl Stack for OpenSsl {
    fn name(&self) -> &'static str {
        "OpenSSL"
    }

    fn has(&self, feature: Feature) -> bool {
        // Both programs stop at the first close_notify, their own or the peer's.
        !matches!(feature, Feature::HalfClose(_) | Feature::Fragment(..512))
    }

    fn serve(&self, setup: &Setup, connections: usize, folder: &Path) -> Result<Server> {
        let mut command = self.command("s_server", setup, folder)?;
        command.args(["-accept", "127.0.0.1:0", "-naccept", &connections.to_string()]);
        if setup.root.is_some() {
            command.args(["-Verify", "4"]);
        }
        if let (Some(name), [files]) = (setup.name, setup.credentials.as_slice()) {
            // It looks at the name only to switch to a second certificate, whose issuer it seeks
            // among those that it trusts.
            command.args(["-servername", name, "-servername_fatal", "-CAfile"]).arg(&files.chain);
            command.arg("-cert2").arg(&files.chain).arg("-key2").arg(&files.key);
        }
        if setup.early_data {
            command.args(["-max_early_data", "16384"]);
        }
        if setup.cookie {
            command.arg("-stateless");
        }
        let mut process = Process::start(&mut command)?;
        let port =
            process.expect(|output| after(&output.text(), "ACCEPT 127.0.0.1:")?.parse().ok())?;
        let setup = setup.clone();
        Ok(Server::in_thread(port, move || {
            Ok((0..connections).map(|_| answer(&mut process, &setup)).collect())
        }))
    }

    fn connect(
        &self,
        setup: &Setup,
        connections: usize,
        port: u16,
        folder: &Path,
    ) -> Result<Vec<Outcome>> {
        let (session, early_data) = (folder.join("session.pem"), folder.join("early"));
        fs::write(&early_data, &MESSAGES[0])?;
        let connect = |_| {
            let mut command = self.command("s_client", setup, folder)?;
            command.args(["-connect", &format!("127.0.0.1:{port}"), "-sess_out"]).arg(&session);
            match setup.wanted_name() {
                address @ "127.0.0.1" => command.args(["-noservername", "-verify_ip", address]),
                name => command.args(["-servername", name, "-verify_hostname", name]),
            };
            if session.exists() {
                command.arg("-sess_in").arg(&session);
                if setup.early_data {
                    command.arg("-early_data").arg(&early_data);
                }
            }
            let mut process = Process::start(&mut command)?;
            dialogue::ask_through(&mut process, setup, update_keys)?;
            facts(&process.output.text(), Role::Client)
        };
        Ok((0..connections).map(connect).collect())
    }
}

impl OpenSsl {
    fn command(&self, program: &str, setup: &Setup, folder: &Path) -> Result<Command> {
        let mut command = Command::new(&self.0);
        command.args([program, "-state", "-verify_return_error", "-no-CApath", "-no-CAstore"]);
        command.args([
            "-keymatexport",
            EXPORTER_LABEL,
            "-keymatexportlen",
            &EXPORTER_LEN.to_string(),
        ]);
        command.arg("-keylogfile").arg(key_log(folder));
        if let Some(root) = &setup.root {
            command.arg("-CAfile").arg(root);
        }
        if let Some(files) = setup.credentials.first() {
            let (chain, issuers) = (fs::read_to_string(&files.chain)?, folder.join("issuers.pem"));
            fs::write(&issuers, chain.split_once(END_OF_CERTIFICATE).context("no leaf")?.1)?;
            command.arg("-cert").arg(&files.chain).arg("-key").arg(&files.key);
            command.arg("-cert_chain").arg(issuers);
        }
        let (groups, schemes) = if setup.everything {
            (self.list("-tls-groups")?, self.list("-tls-signature-algorithms")?)
        } else {
            let scheme = setup.scheme.map(scheme_name).transpose()?;
            (group_list(setup), scheme.unwrap_or_default().into())
        };
        let size = |size: Option<usize>| size.map(|size| size.to_string()).unwrap_or_default();
        for (option, value) in [
            ("-groups", groups),
            ("-sigalgs", schemes),
            ("-ciphersuites", setup.suite.map_or("", |suite| suite.name).into()),
            ("-alpn", setup.alpn.join(",")),
            ("-max_send_frag", size(setup.fragment)),
            ("-record_padding", size(setup.padding)),
        ] {
            if !value.is_empty() {
                command.args([option, &value]);
            }
        }
        command.args(setup.no_middlebox_compatibility.then_some("-no_middlebox"));
        command.args(setup.only_tls12.then_some("-tls1_2"));
        Ok(command)
    }

    fn list(&self, what: &str) -> Result<String> {
        Ok(Process::run(Command::new(&self.0).args(["list", what]))?.trim().into())
    }
}

/// A star asks for a key share; with none, only the first group gets one.
fn group_list(setup: &Setup) -> String {
    match setup.group_names().as_slice() {
        [hybrid, "X25519"] => format!("*{hybrid}:*X25519"),
        names => names.join(":"),
    }
}

fn scheme_name(code: u16) -> Result<&'static str> {
    Ok(match code {
        0x0403 => "ecdsa_secp256r1_sha256",
        0x0503 => "ecdsa_secp384r1_sha384",
        0x0603 => "ecdsa_secp521r1_sha512",
        0x0804 => "rsa_pss_rsae_sha256",
        0x0805 => "rsa_pss_rsae_sha384",
        0x0806 => "rsa_pss_rsae_sha512",
        0x0807 => "ed25519",
        0x0904 => "mldsa44",
        0x0905 => "mldsa65",
        0x0906 => "mldsa87",
        _ => bail!("OpenSSL's name for the scheme {code:#06x} is not known"),
    })
}

/// s_server echoes nothing by itself, so each message that it prints is typed back.
fn answer(process: &mut Process, setup: &Setup) -> Outcome {
    let has_ended = |output: &Output| output.text().contains(END_OF_CONNECTION);
    let mut due = 0;
    for (round, message) in MESSAGES.iter().enumerate() {
        due += message.len();
        let has_come = |output: &Output| dialogue::data_in(&output.stdout).len() >= due;
        process.expect(|output| (has_come(output) || has_ended(output)).then_some(()))?;
        if has_ended(&process.output) {
            break;
        }
        if dialogue::updates_keys(round, setup) {
            update_keys(process)?;
        }
        process.send(message);
    }
    // The next connection may already have begun to print.
    let marker = END_OF_CONNECTION.as_bytes();
    let end =
        process.expect(|output| output.stdout.windows(marker.len()).position(|at| at == marker))?;
    let printed: Vec<u8> = process.output.stdout.drain(..end + marker.len()).collect();
    let text = String::from_utf8_lossy(&printed);
    let is_complete = dialogue::data_in(&printed) == MESSAGES.concat() && text.contains("DONE");
    ensure!(is_complete, "the dialogue broke off; {}", process.output.stderr);
    facts(&text, Role::Server)
}

/// A command letter counts only at the start of a read, and swallows whatever is read with it,
/// so nothing may follow until it has had its effect.
fn update_keys(process: &mut Process) -> Result<()> {
    let done = |output: &Output| {
        let is_ours =
            |line: &&str| *line == "KEYUPDATE" || line.ends_with("write server key update");
        output.stderr.lines().filter(is_ours).count()
    };
    let before = done(&process.output);
    process.send(b"K\n");
    process.expect(|output| (done(output) > before).then_some(()))
}

fn facts(text: &str, role: Role) -> Outcome {
    let required = |label| after(text, label).with_context(|| format!("no {label:?} in {text}"));
    let heading = role.pick("Server certificate\n", "Client certificate\n");
    let leaf = text
        .split_once(heading)
        .and_then(|(_, rest)| rest.split_inclusive(END_OF_CERTIFICATE).next());

    let mut facts = Facts::default();
    facts.set(Fact::Suite, required(role.pick("TLSv1.3, Cipher is ", "CIPHER is "))?);
    facts.set_key(role.pick(Fact::ServerKey, Fact::ClientKey), leaf.map(str::as_bytes))?;
    facts.set_or_none(
        Fact::Alpn,
        after(text, role.pick("ALPN protocol: ", "ALPN protocols selected: ")),
    );
    facts.set(Fact::Resumed, text.contains(role.pick("Reused, TLSv1.3", "Reused session-id")));
    facts.set(Fact::Exported, required("Keying material: ")?.to_lowercase());
    let group = match role {
        Role::Client => {
            facts.set(Fact::EarlyDataRejected, text.contains("Early data was rejected"));
            // A classical group shows only as "ECDH, prime256v1, 256 bits" or "X25519, 253 bits".
            let group =
                required("Negotiated TLS1.3 group: ").or_else(|_| required("Peer Temp Key: "))?;
            group.split(", ").find(|part| *part != "ECDH")
        }
        Role::Server => {
            if let Some(name) = after(text, "Hostname in TLS extension: ") {
                facts.set(Fact::ServerName, name.trim_matches('"'));
            }
            // It names the groups in common, which settles the choice only if there is one.
            Some(required("Shared groups: ")?).filter(|groups| !groups.contains(':'))
        }
    };
    if let Some(group) = group {
        facts.set(Fact::Group, ALGORITHMS.group(group)?);
    }
    Ok(facts)
}
