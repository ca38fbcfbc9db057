//! The MQTT example, with Mosquitto behind `kemtls serve` and `mosquitto_sub` listening.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Result, bail, ensure};

use super::{CLIENT_CA, project::Project};
use crate::firmware::servers::{Desk, Process};

/// The broker listens on a Unix socket alone. Only if root starts it does it heed `user`.
const CONFIGURATION: &str = "listener 0 mqtt.sock\nallow_anonymous true\nuser root\n\
    log_dest stderr\nlog_type error\nlog_type information\nlog_type subscribe\n";
const TOPICS: &str = "sensor-17/#";

pub(super) fn publishes(project: &Project, desk: &Desk) -> Result<()> {
    fs::write(project.folder.join("mosquitto.conf"), CONFIGURATION)?;
    let mut broker = Command::new("mosquitto");
    broker.env("PATH", env::var("PATH")? + ":/usr/sbin").current_dir(&project.folder);
    let mut broker = Process::start(broker.args(["-c", "mosquitto.conf"]).stderr(Stdio::piped()))?;
    let (log, (sender, lines)) = (BufReader::new(broker.0.stderr.take().unwrap()), mpsc::channel());
    thread::spawn(move || log.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let wait_for = |words| {
        let mut said = String::new();
        while let Ok(line) = lines.recv_timeout(Duration::from_secs(60)) {
            if line.contains(words) {
                return Ok(());
            }
            said += &format!("\n{line}");
        }
        bail!("Mosquitto has not logged {words:?}:{said}")
    };
    wait_for(" running")?;

    let mut subscriber = Command::new("mosquitto_sub");
    subscriber.args(["--unix", "mqtt.sock", "-v", "-t", TOPICS, "-C", "1", "-W", "180"]);
    let mut subscriber =
        Process::start(subscriber.current_dir(&project.folder).stdout(Stdio::piped()))?;
    wait_for(TOPICS)?;

    let options =
        format!("--alpn mqtt --forward unix:{}/mqtt.sock {CLIENT_CA}", project.core.board);
    let (_server, port) = desk.listen(&["server"], &options)?;
    project.expect("mqtt", &[port], "published, with ALPN\n")?;
    let mut received = String::new();
    subscriber.0.stdout.take().unwrap().read_to_string(&mut received)?;
    ensure!(received == "sensor-17/temperature 21.5\n", "mosquitto_sub received {received:?}");
    Ok(())
}
