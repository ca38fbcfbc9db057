//! Runs a script in a fresh copy of the checkout, as if it were pasted into bash.

use std::{
    env,
    fs::{self, File},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};

use crate::tools;

/// This goes on the script's first line, so that its line numbers remain the page's.
const PRELUDE: &str = "set -Eeuo pipefail; trap 'echo \"line $LINENO failed: $BASH_COMMAND\"' ERR; \
    fails() { local status=0; \"$@\" || status=$?; [[ $status == 1 ]]; }; ";

/// Runs a script. Given the built `kemtls` and `kemtls-lab`, it replaces cargo by a stand-in that
/// uses those.
pub(super) fn run(script: &str, programs: Option<&[PathBuf; 2]>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    copy(tools::repository(), &folder.path().join("checkout"))?;
    let limit = Duration::from_secs(if programs.is_some() { 15 * 60 } else { 4 * 3600 });
    let outcome = run_in(folder.path(), script, programs, limit);
    if outcome.is_err() {
        eprint!("{}", String::from_utf8_lossy(&fs::read(folder.path().join("log"))?));
        eprintln!("its files are in {}", folder.keep().display());
    }
    outcome
}

fn run_in(
    folder: &Path,
    script: &str,
    programs: Option<&[PathBuf; 2]>,
    limit: Duration,
) -> Result<()> {
    let (bin, log) = (folder.join("bin"), File::create(folder.join("log"))?);
    let stand_in = |name, text| {
        fs::write(bin.join(name), text)?;
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755))
    };
    fs::create_dir(&bin).and(fs::create_dir_all(folder.join("checkout")))?;
    stand_in("sudo", include_str!("sudo.sh"))?;
    // A command that reads standard input would swallow the rest of a paste, and this line too.
    fs::write(folder.join("script"), format!("{PRELUDE}{script}\n: > \"$MANUAL/done\"\n"))?;

    let path = env::var_os("PATH").unwrap_or_default();
    let mut bash = Command::new("bash");
    bash.current_dir(folder.join("checkout"))
        .env("PATH", env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path)))?)
        .envs(["MANUAL", "TMPDIR", "CARGO_INSTALL_ROOT"].map(|name| (name, folder)))
        .env("CARGO_TARGET_DIR", tools::repository().join("target/manual"))
        .env(
            "no_proxy",
            format!("localhost,127.0.0.1,{}", env::var("no_proxy").unwrap_or_default()),
        )
        .env_remove("SSLKEYLOGFILE");
    if let Some([kemtls, lab]) = programs {
        stand_in("cargo", include_str!("cargo.sh"))?;
        bash.env("BUILT_KEMTLS", kemtls).env("BUILT_LAB", lab);
    }
    bash.stdin(File::open(folder.join("script"))?).stdout(log.try_clone()?).stderr(log);
    let mut group = Group(bash.process_group(0).spawn()?);

    let start = Instant::now();
    let status = loop {
        match group.0.try_wait()? {
            Some(status) => break status,
            None if start.elapsed() > limit => bail!("it has not ended after {limit:?}"),
            None => thread::sleep(Duration::from_millis(50)),
        }
    };
    ensure!(status.success(), "a command failed");
    ensure!(folder.join("done").exists(), "a command read the lines after it as its input");
    // A process whose parent has gone, as after an upgrade, counts until the system has reaped it.
    let ended = Instant::now();
    while group.signal("0") {
        ensure!(ended.elapsed() < Duration::from_secs(5), "it left a process running");
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// The shell's process group, which is killed when this is dropped.
struct Group(Child);

impl Group {
    /// Sends a signal to the group, and returns whether it had any process.
    fn signal(&self, name: &str) -> bool {
        let mut kill = Command::new("bash");
        kill.args(["-c", &format!("kill -{name} -- -{}", self.0.id())]).stderr(Stdio::null());
        kill.status().is_ok_and(|status| status.success())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal("KILL");
        let _ = self.0.wait();
    }
}

/// Copies a checkout, without what builds and git have put there.
fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if entry.path().is_file() {
            fs::copy(entry.path(), to.join(name))?;
        } else if kind.is_dir() && ![".git", "node_modules", "target"].iter().any(|it| name == *it)
        {
            copy(&entry.path(), &to.join(name))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_in_which_a_page_can_be_wrong_is_a_failure() {
        let run = |script, seconds| {
            let folder = tempfile::tempdir().unwrap();
            let outcome = run_in(folder.path(), script, None, Duration::from_secs(seconds));
            outcome.map_err(|error| error.to_string()).err().unwrap_or_default()
        };
        assert_eq!(run("fails false", 600), "");
        for (script, words) in [
            ("false | true\ntrue", "failed"),
            ("fails true", "failed"),
            ("fails no-such-program", "failed"),
            ("sudo true", "failed"),
            ("cat\ntrue", "as its input"),
            ("sleep 600 &", "left a process"),
        ] {
            assert!(run(script, 600).contains(words), "{script}");
        }
        assert!(run("sleep 600", 0).contains("has not ended"));
    }
}
