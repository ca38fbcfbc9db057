//! Starts the program again with our listening sockets, and waits until it is ready to serve them.
//!
//! Both processes then accept from the same queues until this one stops, so no client is refused.

use std::{
    env,
    process::{self, Child, Command},
    time::Duration,
};

use rustix::process::Pid;
use tokio::time::{sleep, timeout};

use super::{handover::Successor, ports::Port};
use crate::Error;

/// How long a successor has to get ready.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A successor that is not ready yet. Dropping it ends the process.
struct Candidate(Option<Child>);

/// Gives the id of a process that has taken over. If it fails or is cancelled, all stays as it was.
pub(super) async fn start_successor(ports: &[Port]) -> Result<Pid, Error> {
    if process::id() == 1 {
        let problem = "this is process 1, whose exit would end its successor and the container";
        return Err(Error::Failed(problem.into()));
    }
    // The system's own record of our path has its links resolved, and follows a renamed file.
    let mut words = env::args_os();
    let program = words.next().unwrap_or_default();
    let cannot_start = || Error::io(format!("start {}", program.display()));
    let mut command = Command::new(&program);
    let mut successor = Successor::attach(command.args(words)).map_err(cannot_start())?;
    let notes = ports.iter().map(Port::note).collect::<Result<Vec<_>, _>>()?;
    let mut candidate = Candidate(Some(command.spawn().map_err(cannot_start())?));
    drop(command);

    let handed_over = async {
        for (port, note) in ports.iter().zip(&notes) {
            successor.send(&port.listener, note).await?;
        }
        successor.ready().await
    };
    let outcome = timeout(START_TIMEOUT, async {
        match handed_over.await {
            Ok(id) => Ok(id),
            // It has closed its end, so it is about to exit, and has logged why.
            Err(_) => Err(format!("{} ended with {}", program.display(), candidate.ended().await?)),
        }
    });
    let late = |_| Err(format!("{} was not ready within {START_TIMEOUT:?}", program.display()));
    let id = outcome.await.unwrap_or_else(late).map_err(Error::Failed)?;
    // It is not waited for, since it outlives us.
    candidate.0 = None;
    ports.iter().for_each(|port| port.listener.set_owns_file(false));
    Ok(id)
}

impl Candidate {
    async fn ended(&mut self) -> Result<process::ExitStatus, String> {
        loop {
            if let Some(ended) = self.0.as_mut().and_then(|child| child.try_wait().transpose()) {
                return ended.map_err(|error| error.to_string());
            }
            sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            // This fails only if it has ended already.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
