//! The unit, the example files, the manual and the completions, as their own tools judge them.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use kemtls_proxy_trials::Stage;

pub fn packaging(stage: &Stage) -> Result<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../packaging");
    let shipped = |name| fs::read_to_string(folder.join(name));
    // These tools report much of what is wrong as warnings.
    let is_silent = |line: &str| {
        let mut tool = stage.start(&mut stage.command(line))?;
        let (status, log) = (tool.finish()?, tool.log()?);
        ensure!(status.success() && log.is_empty(), "{line}: {status}: {log}");
        Ok(())
    };

    let program = stage.command("kemtls").get_program().display().to_string();
    stage.write(
        "kemtls@.service",
        shipped("kemtls@.service")?.replace("/usr/local/bin/kemtls", &program),
    )?;
    is_silent("systemd-analyze verify --man=no --recursive-errors=no ./kemtls@.service")?;
    let rate = "systemd-analyze security --offline=true --threshold=20 ./kemtls@.service";
    let rating = stage.output(&mut stage.command(rate))?;
    let exposure = rating.rsplit(": ").next().and_then(|verdict| verdict.split(' ').next());

    stage.kemtls("ca issue old --alg ECDSA-P256 --name www.example.com --out web")?;
    stage.kemtls("ca issue ca --usage client --name one.apps.example.com --out app")?;
    stage.kemtls("ca crl ca --out ca.crl")?;
    fs::copy(stage.path("ca/trust.pem"), stage.path("trust.pem"))?;
    for (command, file) in [("serve", "serve.toml"), ("tunnel", "tunnel.toml")] {
        stage.write(file, shipped(file)?)?;
        stage.kemtls(&format!("{command} --check --config {file}"))?;
    }

    stage.kemtls("man --out man")?;
    let pages = fs::read_dir(stage.path("man"))?.collect::<Result<Vec<_>, _>>()?;
    for page in &pages {
        is_silent(&format!("groff -man -ww -z -Tutf8 {}", page.path().display()))?;
    }

    let ask = "COMP_WORDS=(kemtls serve --forw); COMP_CWORD=2; _kemtls kemtls --forw serve";
    stage.write("try", format!("{}\n{ask}; echo $COMPREPLY", stage.kemtls("completions bash")?))?;
    let completed = stage.output(&mut stage.command("bash try"))?;
    ensure!(completed == "--forward\n", "bash completes --forw to {completed:?}");
    Ok(format!(
        "systemd rates the exposure {} of 10; {} pages",
        exposure.unwrap_or("?"),
        pages.len()
    ))
}
