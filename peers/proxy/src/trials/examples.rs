//! The library's examples for tonic and tokio-postgres. `EXAMPLE_NAME` holds the path of each.

use std::{env, fs, process::Command};

use anyhow::{Context, Result, ensure};
use kemtls_proxy_trials::Stage;

/// The gRPC server answers the client that it names, and no other.
pub fn grpc(stage: &Stage) -> Result<String> {
    stage.kemtls("ca issue ca --name localhost --out server")?;
    let mut server = stage.start(example(stage, "grpc_server")?.arg("127.0.0.1:0"))?;
    let address = format!("localhost:{}", server.port_after("listening on 127.0.0.1:")?);
    let call_as = |name: &str, ca: &str| -> Result<Command> {
        stage.kemtls(&format!("ca issue {ca} --name {name} --usage client --out app --force"))?;
        let mut client = example(stage, "grpc_client")?;
        client.arg(&address);
        Ok(client)
    };
    let answer = stage.output(&mut call_as("app", "ca")?)?;
    ensure!(answer == "SERVING\n", "the client printed {answer:?}");
    for (name, ca, refusal) in [("other", "ca", "PermissionDenied"), ("app", "old", "Alert")] {
        let errors = String::from_utf8(call_as(name, ca)?.output()?.stderr)?;
        ensure!(errors.contains(refusal), "{name} under {ca} got {errors:?}");
    }
    Ok("tonic over mutual KEMTLS, with two clients refused".into())
}

/// tokio-postgres reaches the database at `backend`, whose user is `trial`, through a server.
pub fn postgres(stage: &Stage, backend: &str) -> Result<()> {
    let (_server, port) = stage.proxy(&format!(
        "serve --cert kem.pem --key kem.key --alpn postgresql --forward {backend}"
    ))?;
    let arguments = [&format!("localhost:{port}"), "user=trial", "dbname=postgres"];
    let answer = stage.output(example(stage, "postgres")?.args(arguments))?;
    ensure!(answer == "trial got 42 over kemtls\n", "the example printed {answer:?}");
    Ok(())
}

fn example(stage: &Stage, name: &str) -> Result<Command> {
    let program = env::var_os(format!("EXAMPLE_{name}"));
    let program = program.with_context(|| format!("EXAMPLE_{name} is not set"))?;
    let mut command = Command::new(fs::canonicalize(program)?);
    command.current_dir(stage.path(""));
    Ok(command)
}
