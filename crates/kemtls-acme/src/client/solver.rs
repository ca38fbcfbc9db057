//! Publishing the answers to http-01 and dns-01, and taking them away again.

use std::{
    collections::HashMap,
    fs, io,
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use http_body_util::Full;
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, runtime::Runtime};

use super::Solver;
use crate::{Error, http::CHALLENGE_PATH, text};

const CONNECTION_LIFETIME: Duration = Duration::from_secs(30);

/// Key authorizations by their tokens.
type Answers = Arc<Mutex<HashMap<String, String>>>;

/// Dropping it withdraws what it has published.
pub(super) enum Running {
    Server { answers: Answers, _runtime: Runtime },
    Webroot { folder: PathBuf, files: Vec<PathBuf> },
    Hook { hook: Hook, records: Vec<[String; 2]> },
}

impl Running {
    pub(super) fn start(solver: &Solver, time_limit: Duration) -> Result<Self, Error> {
        Ok(match solver {
            Solver::HttpListen(address) => {
                listen(*address).map_err(Error::io(format_args!("listen on {address}")))?
            }
            Solver::Webroot(root) => Self::Webroot {
                folder: challenge_folder(root).map_err(Error::file("write under", root))?,
                files: Vec::new(),
            },
            Solver::DnsHook(program) => Self::Hook {
                hook: Hook { program: program.clone(), time_limit },
                records: Vec::new(),
            },
        })
    }

    pub(super) fn challenge_type(&self) -> &'static str {
        if matches!(self, Self::Hook { .. }) { "dns-01" } else { "http-01" }
    }

    pub(super) fn publish(&mut self, name: &str, token: &str, answer: &str) -> Result<(), Error> {
        match self {
            Self::Server { answers, .. } => {
                answers
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(token.into(), answer.into());
            }
            Self::Webroot { folder, files } => {
                let path = folder.join(token);
                files.push(path.clone());
                // The web server must be able to read it, whatever our umask.
                let written = fs::write(&path, answer)
                    .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o644)));
                written.map_err(Error::file("write", &path))?;
            }
            Self::Hook { hook, records } => {
                let record = [format!("_acme-challenge.{name}"), text::hash(answer)];
                // A hook that fails may have added it first.
                records.push(record.clone());
                hook.run("add", &record)?;
            }
        }
        Ok(())
    }

    /// Withdraws the answers, and says which it could not.
    pub(super) fn finish(&mut self) -> Vec<String> {
        let outcomes: Vec<_> = match self {
            Self::Server { .. } => Vec::new(),
            Self::Webroot { files, .. } => files
                .drain(..)
                .map(|path| fs::remove_file(&path).map_err(Error::file("remove", &path)))
                .collect(),
            Self::Hook { hook, records } => {
                records.drain(..).map(|record| hook.run("remove", &record)).collect()
            }
        };
        outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.to_string())).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.finish();
    }
}

pub(super) struct Hook {
    program: PathBuf,
    time_limit: Duration,
}

impl Hook {
    fn run(&self, action: &str, record: &[String; 2]) -> Result<(), Error> {
        let mut command = Command::new(&self.program);
        command.arg(action).args(record).stdin(Stdio::null()).stdout(io::stderr());
        let failed = format!("{action} {} with {}", record[0], self.program.display());
        command.spawn().and_then(|child| self.wait(child)).map_err(Error::io(failed))
    }

    fn wait(&self, mut child: Child) -> io::Result<()> {
        let (start, limit) = (Instant::now(), self.time_limit);
        loop {
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(io::Error::other(status.to_string())),
                None if start.elapsed() < limit => thread::sleep(Duration::from_millis(10)),
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    let problem = format!("it took more than {limit:?} (set by hook-timeout)");
                    return Err(io::Error::other(problem));
                }
            }
        }
    }
}

/// The root itself must exist: making it would hide a typing error.
fn challenge_folder(root: &Path) -> io::Result<PathBuf> {
    let mut folder = root.to_owned();
    for name in CHALLENGE_PATH.split('/').filter(|name| !name.is_empty()) {
        folder.push(name);
        match fs::create_dir(&folder) {
            Ok(()) => fs::set_permissions(&folder, PermissionsExt::from_mode(0o755))?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Ok(folder)
}

fn listen(address: SocketAddr) -> io::Result<Running> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let (listener, answers) = (runtime.block_on(TcpListener::bind(address))?, Answers::default());
    let shared = answers.clone();
    runtime.spawn(async move {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let answers = shared.clone();
            let service =
                service_fn(move |request| std::future::ready(respond(&answers, &request)));
            let connection = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(socket), service);
            tokio::spawn(tokio::time::timeout(CONNECTION_LIFETIME, connection));
        }
    });
    Ok(Running::Server { answers, _runtime: runtime })
}

fn respond(
    answers: &Answers,
    request: &Request<Incoming>,
) -> hyper::http::Result<Response<Full<Bytes>>> {
    let answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
    match request.uri().path().strip_prefix(CHALLENGE_PATH).and_then(|token| answers.get(token)) {
        Some(answer) => Response::builder()
            .header("content-type", "application/octet-stream")
            .body(answer.clone().into()),
        None => Response::builder().status(404).body(Full::default()),
    }
}
