//! Certificates, made once each by the commands that an operator would use.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use anyhow::Result;

use crate::process::Process;

pub const SERVER: &str = "server.test";
pub const CLIENT: &str = "client.test";

#[derive(Clone)]
pub struct Credential {
    /// The leaf, then its issuer.
    pub chain: PathBuf,
    pub key: PathBuf,
    pub root: PathBuf,
}

pub struct Pki {
    folder: PathBuf,
    kemtls: PathBuf,
    openssl: PathBuf,
    made: Mutex<HashMap<String, Arc<Mutex<bool>>>>,
}

impl Pki {
    pub fn new(folder: &Path, kemtls: &Path, openssl: &Path) -> Self {
        let [folder, kemtls, openssl] = [folder, kemtls, openssl].map(PathBuf::from);
        Self { folder, kemtls, openssl, made: Mutex::default() }
    }

    /// A leaf from `kemtls ca issue`, under the one CA of the algorithm `ca`.
    pub fn issue(&self, ca: &str, algorithm: &str, name: &str) -> Result<Credential> {
        self.once(ca, || self.kemtls(&format!("ca init {ca} --alg {ca}")))?;
        let leaf = format!("{ca}/{algorithm}-{name}");
        let usage = if name == CLIENT { "client" } else { "server" };
        self.once(&leaf, || {
            self.kemtls(&format!(
                "ca issue {ca} --alg {algorithm} --name {name} --usage {usage} --out {leaf}"
            ))
        })?;
        Ok(self.credential(&leaf, &format!("{ca}/root.pem")))
    }

    /// A root, an issuer and a server's leaf that only OpenSSL has touched. `ca` and `leaf` are
    /// options of `openssl genpkey`, and `signing` those of each signature.
    pub fn issue_by_openssl(&self, ca: &str, signing: &str, leaf: &str) -> Result<Credential> {
        let id = format!("openssl{ca}{signing}{leaf}").replace([' ', ':'], "_");
        let authority = "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign";
        let usage = if leaf.contains("KEM") { "keyEncipherment" } else { "digitalSignature" };
        let server = format!(
            "subjectAltName=DNS:{SERVER}\nkeyUsage=critical,{usage}\nextendedKeyUsage=serverAuth"
        );
        self.once(&id, || {
            let folder = self.folder.join(&id);
            fs::create_dir(&folder)?;
            let openssl = |line: String| Process::run(self.openssl(&line).current_dir(&folder));
            for (name, key, extensions, signer) in [
                ("root", ca, authority, "-key root.key"),
                ("issuer", ca, authority, "-CA root.crt -CAkey root.key"),
                ("leaf", leaf, &server, "-CA issuer.crt -CAkey issuer.key"),
            ] {
                fs::write(folder.join("extensions"), extensions)?;
                openssl(format!("genpkey {key} -out {name}.key -outpubkey {name}.pub"))?;
                openssl(format!(
                    "x509 -new -subj /CN={name} -force_pubkey {name}.pub -extfile extensions \
                     -days 2 {signer} {signing} -out {name}.crt"
                ))?;
            }
            let chain = [fs::read(folder.join("leaf.crt"))?, fs::read(folder.join("issuer.crt"))?];
            Ok(fs::write(folder.join("leaf.pem"), chain.concat())?)
        })?;
        Ok(self.credential(&format!("{id}/leaf"), &format!("{id}/root.crt")))
    }

    pub fn openssl(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.openssl);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn kemtls_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.kemtls);
        command.args(arguments.split(' '));
        command
    }

    fn kemtls(&self, arguments: &str) -> Result<()> {
        Process::run(self.kemtls_command(arguments).current_dir(&self.folder)).map(drop)
    }

    fn credential(&self, prefix: &str, root: &str) -> Credential {
        let [chain, key] = ["pem", "key"].map(|kind| self.folder.join(format!("{prefix}.{kind}")));
        Credential { chain, key, root: self.folder.join(root) }
    }

    fn once(&self, id: &str, make: impl FnOnce() -> Result<()>) -> Result<()> {
        let entry = self.made.lock().unwrap().entry(id.into()).or_default().clone();
        let mut is_made = entry.lock().unwrap();
        if !*is_made {
            make()?;
            *is_made = true;
        }
        Ok(())
    }
}
