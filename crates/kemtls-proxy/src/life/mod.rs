//! The life of a process that serves: its signals, an upgrade in place, and the drain.
//!
//! All this runs on the thread that started the proxy, so reading files delays no connection.

mod handover;
mod ports;
mod systemd;
mod upgrade;

use std::{
    future::pending,
    io,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rustix::process::{Pid, kill_process};
use tokio::{
    signal::unix::{self, SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::sleep,
};

pub(crate) use self::ports::Inheritance;
use self::ports::Port;
use crate::{
    Error, Problem,
    observe::monitor,
    reload::{POLL, Reloader},
    run::accept,
    service::{Frontend, Service, Shared},
};

/// How long a process stays after an upgrade for the metrics' requests that it has accepted.
const LAST_SCRAPE: Duration = Duration::from_secs(1);

/// Reloads go on at every stage, so that a revocation reaches the connections of a drain too.
struct Life<'a, 'r> {
    reloader: &'a mut Reloader<'r>,
    shared: &'a Shared,
    frontends: Arc<[Arc<Frontend>]>,
    signals: Signals,
    /// A SIGHUP has come since an upgrade began, which the successor may have missed.
    had_hangup: bool,
    successor: Option<Pid>,
}

struct Signals {
    hangup: unix::Signal,
    upgrade: unix::Signal,
    terminate: unix::Signal,
    interrupt: unix::Signal,
}

/// What ends the serving, or asks for that.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Upgrade,
    Terminate,
    Interrupt,
}

/// Listens and serves, until a signal has ended that and the connections have drained.
pub(crate) async fn live(
    reloader: &mut Reloader<'_>,
    shared: &Arc<Shared>,
    services: Vec<Service>,
    inheritance: Inheritance,
) -> Result<(), Error> {
    let signals = Signals::new().map_err(Error::io("start"))?;
    let ports = inheritance.listen(&reloader.plan, shared, services).await?;
    let frontends: Arc<[_]> = ports.iter().filter_map(|port| port.frontend.clone()).collect();
    let (stop, stopping) = watch::channel(());
    let mut acceptors = JoinSet::new();
    for Port { listener, frontend, .. } in &ports {
        let (listener, mut stopping) = (listener.clone(), stopping.clone());
        if let Some(frontend) = frontend {
            acceptors.spawn(accept(listener, frontend.clone(), stopping));
        } else {
            let monitoring = monitor(listener, shared.clone(), frontends.clone());
            acceptors.spawn(async move {
                tokio::select! {
                    () = monitoring => {}
                    _ = stopping.changed() => {}
                }
            });
        }
    }

    let mut life =
        Life { reloader, shared, frontends, signals, had_hangup: false, successor: None };
    let end = life.serve(&ports).await;
    shared.has_successor.store(end == End::Upgrade, Ordering::Relaxed);
    shared.draining.store(true, Ordering::Release);
    if end != End::Upgrade {
        systemd::notify("STOPPING=1", &shared.log);
    }
    if end == End::Interrupt || end == End::Terminate && !life.delay_drain().await {
        return Ok(());
    }
    // Every port is free from here on.
    drop((stop, ports));
    acceptors.join_all().await;
    life.drain().await;
    Ok(())
}

impl Life<'_, '_> {
    async fn serve(&mut self, ports: &[Port]) -> End {
        loop {
            match self.next_request().await {
                End::Upgrade => {}
                end => return end,
            }
            self.had_hangup = false;
            let is_readable = self.reloader.check_readable_again();
            let outcome = tokio::select! {
                biased;
                outcome = async { is_readable?; upgrade::start_successor(ports).await } => outcome,
                end = self.until_stopped() => return end,
            };
            match outcome {
                Ok(id) => {
                    self.make_way_for(id);
                    return End::Upgrade;
                }
                Err(error) => {
                    let message = format!("upgrade failed, so this process goes on: {error}");
                    self.shared.log.note("upgrade_failed", message);
                }
            }
        }
    }

    fn make_way_for(&mut self, successor: Pid) {
        let id = self.successor.insert(successor).as_raw_pid();
        systemd::notify(&format!("MAINPID={id}\nREADY=1"), &self.shared.log);
        self.shared.log.note("upgraded", format!("upgraded: the new process is {id}"));
        if self.had_hangup {
            // This fails only if it has ended.
            let _ = kill_process(successor, rustix::process::Signal::HUP);
        }
    }

    /// Goes on accepting while balancers notice the 503. False if a signal has cut that short.
    async fn delay_drain(&mut self) -> bool {
        let delay = self.reloader.plan.process.drain_delay;
        if delay.is_zero() {
            return true;
        }
        self.shared.log.note("stopping", format!("stopping: accepting for {delay:?} more"));
        tokio::select! {
            () = sleep(delay) => true,
            _ = self.until_stopped() => false,
        }
    }

    async fn drain(&mut self) {
        let (Shared { admission, log, .. }, process) = (self.shared, &self.reloader.plan.process);
        let (open, limit) = (admission.connections(), process.drain_timeout);
        let successor = self.successor;
        let has_scrapes = successor.is_some() && process.metrics.is_some();
        log.note("draining", format!("draining: {open} open, for at most {limit:?}"));
        let drained = async {
            if has_scrapes {
                sleep(LAST_SCRAPE.min(limit / 2)).await;
            }
            admission.until_empty().await;
        };
        let orphaned = async {
            let Some(successor) = successor else { return pending().await };
            systemd::until_failed(successor).await;
        };
        let stopped = async {
            // It takes a second SIGTERM to cut a drain short, whatever began that.
            if self.until_stopped().await == End::Terminate && successor.is_some() {
                self.until_stopped().await;
            }
        };
        tokio::select! {
            biased;
            () = drained => {}
            () = stopped => {}
            () = orphaned => log.warn("the new process has failed, so this one leaves for a restart"),
            () = sleep(limit) => {
                let problem = format!("cutting the connections that are left: the limit is {limit:?}");
                log.warn(Problem::set_by("drain-timeout", problem));
            }
        }
    }

    /// Waits for SIGTERM or SIGINT.
    async fn until_stopped(&mut self) -> End {
        loop {
            match self.next_request().await {
                End::Upgrade => {
                    self.shared.log.warn("SIGUSR2 is ignored during an upgrade or a drain")
                }
                end => return end,
            }
        }
    }

    /// Reloads until another signal comes. It can be cancelled.
    async fn next_request(&mut self) -> End {
        loop {
            tokio::select! {
                _ = self.signals.hangup.recv() => {
                    self.had_hangup = true;
                    self.reloader.on_signal(self.shared, &self.frontends);
                }
                () = sleep(POLL) => self.reloader.on_tick(self.shared, &self.frontends),
                _ = self.signals.upgrade.recv() => return End::Upgrade,
                _ = self.signals.terminate.recv() => return End::Terminate,
                _ = self.signals.interrupt.recv() => return End::Interrupt,
            }
        }
    }
}

impl Signals {
    fn new() -> io::Result<Self> {
        // Log rotators send this to any service, and by default it would end it.
        drop(signal(SignalKind::user_defined1())?);
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            upgrade: signal(SignalKind::user_defined2())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }
}
