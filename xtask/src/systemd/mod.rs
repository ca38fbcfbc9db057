//! Boots Debian's kernel and this machine's systemd in QEMU, with the units of `packaging`, and
//! runs `checks.sh` there. The guest has no network but its own loopback.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{install, tools};

const KERNEL: &str = "linux-image-cloud-amd64";
const PROGRAMS: [&str; 3] = ["/lib/systemd/systemd", "/bin/systemctl", "/bin/busybox"];
/// Later versions of systemd start services through this.
const EXECUTOR: &str = "/lib/systemd/systemd-executor";
const UNITS: &str = "etc/systemd/system";
const SECONDS_ALLOWED: &str = "900";
/// What `checks.sh` prints at its end.
const SUCCESS: &str = "all checks passed";

/// systemd cannot give a service its own mounts while the root is the initramfs.
const INIT: &str = "#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /root && mount -t tmpfs -o mode=755 root /root
cp -a /bin /etc /lib* /usr /root && mkdir -p /root/dev /root/proc /root/run /root/sys /root/tmp /root/var/tmp
exec switch_root /root /lib/systemd/systemd --unit=checks.service
";
const CHECKS_UNIT: &str = "[Service]
ExecStart=/bin/sh -c 'sh /etc/checks.sh > /dev/console 2>&1; poweroff -f'
";
/// The guest has no journal.
const LOG_TO_FILE: &str = "[Service]\nStandardOutput=append:/run/log.%i\nStandardError=inherit\n";

pub(crate) fn run() -> Result<()> {
    install::system_packages(&["binutils", "busybox", "qemu-system-x86", "systemd"])?;
    let (kernel, folder) = (kernel()?, tempfile::tempdir()?);
    let (root, image) = (folder.path().join("root"), folder.path().join("initramfs"));
    fill(&root, &tools::program("bin", "kemtls")?)?;
    let mut pack = Command::new("sh");
    pack.args(["-c", "find . | busybox cpio -o -H newc -R 0:0 > \"$0\""]).arg(&image);
    tools::output(pack.current_dir(&root))?;

    let mut qemu = Command::new("timeout");
    qemu.args([
        SECONDS_ALLOWED,
        "qemu-system-x86_64",
        "-accel",
        "tcg",
        "-cpu",
        "max",
        "-m",
        "1024",
    ]);
    qemu.args(["-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"]);
    qemu.args(["-append", "console=ttyS0 quiet panic=-1 systemd.show_status=no"]);
    let console = tools::output(qemu.arg("-kernel").arg(kernel).arg("-initrd").arg(image))?;
    print!("{console}");
    ensure!(console.contains(SUCCESS), "a check under systemd failed");
    Ok(())
}

/// Writes the guest's files.
fn fill(root: &Path, kemtls: &Path) -> Result<()> {
    let write = |name: &str, content: &[u8]| -> Result<()> {
        let path = root.join(name.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(&path, content)?;
        let mode = if name.starts_with("etc") { 0o644 } else { 0o755 };
        Ok(fs::set_permissions(path, fs::Permissions::from_mode(mode))?)
    };
    let copy = |from: &Path, name: &str| {
        write(name, &fs::read(from).with_context(|| format!("cannot read {}", from.display()))?)
    };
    let executor = Path::new(EXECUTOR).exists().then_some(EXECUTOR);
    let programs = PROGRAMS.into_iter().chain(executor).map(|name| (Path::new(name), name));
    for (program, name) in programs.chain([(kemtls, "usr/local/bin/kemtls")]) {
        copy(program, name)?;
        let needed = tools::output(Command::new("ldd").arg(program))?;
        let mut libraries = needed.split_whitespace().filter(|word| word.starts_with('/'));
        libraries.try_for_each(|library| copy(Path::new(library), library))?;
    }
    tools::run(Command::new("strip").arg(root.join("usr/local/bin/kemtls")))?;

    for unit in ["kemtls@.service", "kemtls@serve.socket"] {
        copy(&tools::repository().join("packaging").join(unit), &format!("{UNITS}/{unit}"))?;
    }
    for target in ["basic", "shutdown", "sockets", "sysinit"] {
        write(&format!("{UNITS}/{target}.target"), b"[Unit]\nDefaultDependencies=no\n")?;
    }
    write(&format!("{UNITS}/checks.service"), CHECKS_UNIT.as_bytes())?;
    write(&format!("{UNITS}/kemtls@.service.d/log.conf"), LOG_TO_FILE.as_bytes())?;
    write("etc/checks.sh", include_bytes!("checks.sh"))?;
    write("etc/passwd", b"root:x:0:0::/:/bin/sh\nkemtls:x:900:900::/:/bin/false\n")?;
    write("etc/group", b"root:x:0:\nkemtls:x:900:\n")?;
    write("etc/os-release", b"ID=checks\n")?;
    write("init", INIT.as_bytes())
}

/// Unpacks the kernel into `target/tools`, unless it is there. Installing it would change how this
/// machine boots.
fn kernel() -> Result<PathBuf> {
    let kernel = tools::path("vmlinuz");
    if kernel.exists() {
        return Ok(kernel);
    }
    let depends = tools::output(Command::new("apt-cache").args(["depends", KERNEL]))?;
    let package = depends.split_once("Depends: ").and_then(|(_, rest)| rest.lines().next());
    let package =
        package.with_context(|| format!("apt knows no {KERNEL}; run `apt-get update`"))?;
    fs::create_dir_all(tools::path(""))?;
    let folder = tempfile::tempdir_in(tools::path(""))?;
    let script = "apt-get download \"$0\" && dpkg-deb --fsys-tarfile ./*.deb | tar -x ./boot \
        && mv boot/vmlinuz-* \"$1\"";
    tools::output(
        Command::new("sh").args(["-c", script, package]).arg(&kernel).current_dir(&folder),
    )?;
    Ok(kernel)
}
