//! `cargo xtask acme`: the command's ACME tests once more on PostgreSQL, together with those that
//! need certbot, lego, OpenSSL or Pebble. Everything listens on loopback.

use std::{
    fs::{self, File},
    io::Read,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{install, tools};

const CERTBOT: &str = "certbot==5.9.0";

/// The address of PostgreSQL.
const HOST: &str = "127.0.0.2";

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub(crate) fn run() -> Result<()> {
    install::system_packages(&["lego", "openssl", "pebble"])?;
    let certbot = certbot()?;
    let postgres = Postgres::start()?;
    let mut tests = tools::cargo(".", "test");
    tests
        .args(["--workspace", "--test=acme", "--", "--include-ignored"])
        .env("KEMTLS_TEST_CERTBOT", certbot)
        .env("KEMTLS_TEST_POSTGRES", &postgres.url)
        .env("KEMTLS_TEST_POSTGRES_CA", postgres.folder.join("root.pem"))
        .env("KEMTLS_TEST_PSQL", postgres.programs.join("psql"));
    tools::test(&mut tests)
}

/// Installs certbot in a virtual environment under `target/tools`, unless it is there.
fn certbot() -> Result<PathBuf> {
    let environment = tools::path(&CERTBOT.replace("==", "-"));
    let certbot = environment.join("bin/certbot");
    if !certbot.exists() {
        eprintln!("installing {CERTBOT} in {}", environment.display());
        install::virtual_environment(&environment)?;
        tools::output(
            Command::new(environment.join("bin/pip")).args(["install", "--quiet", CERTBOT]),
        )?;
    }
    Ok(certbot)
}

/// A cluster of our own, with a password and TLS, which is gone once this is dropped.
struct Postgres {
    programs: PathBuf,
    folder: PathBuf,
    /// The user that runs the cluster, if that cannot be us.
    owner: Option<u32>,
    url: String,
    /// It holds the port on 127.0.0.1, so that no other program is given it while the cluster is
    /// made. The cluster takes it on [`HOST`].
    _port: TcpListener,
}

impl Postgres {
    fn start() -> Result<Self> {
        if programs().is_none() {
            install::system_packages(&["postgresql"])?;
        }
        let programs = programs().context("PostgreSQL is not in /usr/lib/postgresql")?;
        let folder = std::env::temp_dir().join(format!("kemtls-postgres-{}", std::process::id()));
        fs::create_dir(&folder)?;
        fs::set_permissions(&folder, PermissionsExt::from_mode(0o700))?;
        let owner = (folder.metadata()?.uid() == 0).then_some(NOBODY);
        chown(&folder, owner, owner)?;

        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let password = format!("{:032x}", u128::from_le_bytes(random));
        let held = TcpListener::bind("127.0.0.1:0")?;
        let port = held.local_addr()?.port();
        let url = format!("postgres://acme:{password}@{HOST}:{port}");
        let postgres = Self { programs, folder, owner, url, _port: held };
        postgres.write("password", password.as_bytes())?;
        postgres.add_certificates()?;

        let initdb = [
            "--username=acme",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--no-locale",
            "-EUTF8",
        ];
        tools::output(postgres.command("initdb").args(initdb))?;
        let settings = format!(
            "-c listen_addresses={HOST} -c port={port} -c unix_socket_directories= -c max_connections=500 \
             -c ssl=on -c ssl_cert_file=../server.pem -c ssl_key_file=../server.key"
        );
        let started = tools::output(postgres.command("pg_ctl").args([
            "start",
            "--log=log",
            "-t300",
            "-o",
            &settings,
        ]));
        started
            .with_context(|| fs::read_to_string(postgres.folder.join("log")).unwrap_or_default())?;
        Ok(postgres)
    }

    fn add_certificates(&self) -> Result<()> {
        let (kemtls, scratch) = (tools::program("bin", "kemtls")?, tempfile::tempdir()?);
        for line in ["ca init ca".into(), format!("ca issue ca --name {HOST} --out server")] {
            let mut command = Command::new(&kemtls);
            command.current_dir(&scratch).args(line.split(' ')).args(["--alg", "ECDSA-P256"]);
            tools::output(&mut command)?;
        }
        for file in ["ca/root.pem", "server.pem", "server.key"] {
            self.write(file.trim_start_matches("ca/"), &fs::read(scratch.path().join(file))?)?;
        }
        Ok(())
    }

    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
        Ok(chown(path, self.owner, self.owner)?)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).env("PGDATA", self.folder.join("data"));
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = tools::output(self.command("pg_ctl").args(["stop", "--mode=immediate"]));
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The folder of the newest PostgreSQL's programs.
fn programs() -> Option<PathBuf> {
    let versions = fs::read_dir(Path::new("/usr/lib/postgresql")).ok()?.flatten();
    versions
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max()
}
