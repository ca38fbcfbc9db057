//! Starts the proxy, and accepts its connections.

use std::{io, net::SocketAddr, path::Path, sync::Arc, thread, time::Duration};

use kemtls::{
    pki::LoadOptions,
    tokio::{Admission, WhenFull},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{runtime::Builder, sync::watch};

use crate::{
    Agent, Error,
    life::{Inheritance, live},
    load::Loader,
    net::{Listener, Socket},
    observe::{Log, Record},
    plan::{ListenerPlan, Plan},
    relay::Way,
    reload::Reloader,
    service::{Frontend, Observer, Service, Shared},
};

/// The descriptors that are kept for the runtime, reloads, name look-ups and the metrics.
const RESERVED: u64 = 48;

/// Runs `plan` until SIGTERM, SIGINT or an upgrade, and logs to standard error. If the plan came
/// from a file, SIGHUP has `read_file` read that again. Call it before any other thread starts.
pub fn run(
    plan: Plan,
    read_file: &dyn Fn(&Path) -> Result<Plan, Error>,
    load: LoadOptions<'_>,
    agent: Arc<dyn Agent>,
    observer: Option<Arc<Observer>>,
) -> Result<(), Error> {
    let inheritance = Inheritance::take()?;
    plan.check_addresses()?;
    let (mut reloader, services) =
        Reloader::start(plan, read_file, Loader::new(load, agent, false)?)?;
    let (plan, options) = (&reloader.plan, &reloader.plan.process);
    let threads = options.threads.or(thread::available_parallelism().map(usize::from).ok());
    let threads = threads.unwrap_or(1);
    let forwarding = Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("forward")
        // A task's turn can take a millisecond, so new events are looked for often.
        .event_interval(8)
        .enable_all()
        .build();
    let forwarding = forwarding.map_err(cannot_start)?;

    let log = Log::start(options.log_format, plan.origin.naming());
    let log = log.map_err(cannot_start)?;
    let shared = Arc::new(Shared {
        admission: Admission::new()
            .max_connections(connection_limit(plan, &log), WhenFull::EndOldestHandshake),
        log: log.clone(),
        reloads: Default::default(),
        draining: false.into(),
        has_successor: false.into(),
        observer,
    });
    reloader.commit(&shared);
    let outcome = forwarding.block_on(live(&mut reloader, &shared, services, inheritance));
    // This drops the connections that are left, and each writes its line.
    forwarding.shutdown_timeout(Duration::from_secs(2));
    log.flush();
    outcome
}

pub(crate) async fn accept(
    listener: Listener,
    frontend: Arc<Frontend>,
    mut stopping: watch::Receiver<()>,
) {
    let Shared { admission, log, .. } = &*frontend.shared;
    let warn = |error| log.warn(format!("cannot accept a connection: {error}"));
    let accepting = async {
        loop {
            let (socket, client) = admission.accept(|| listener.accept(), warn).await;
            start(&frontend, socket, client);
        }
    };
    tokio::select! {
        () = accepting => {}
        _ = stopping.changed() => {}
    }
    // These clients think that they are connected, and closing would reset them.
    let waiting = std::iter::from_fn(|| listener.accept_waiting().ok()).take(admission.limit());
    waiting.for_each(|(socket, client)| start(&frontend, socket, client));
}

fn start(frontend: &Arc<Frontend>, socket: Socket, client: Option<SocketAddr>) {
    let mut reloads = frontend.subscribe();
    let service = reloads.borrow_and_update().clone();
    let is_tls = matches!(service, Service::Serve(_));
    let mut record =
        Record::new(frontend, client, if is_tls { Way::Decrypted } else { Way::Encrypted });
    let admission = &frontend.shared.admission;
    let permit =
        match if is_tls { admission.admit(None) } else { admission.admit_established(None) } {
            Ok(permit) => permit,
            Err(why) => {
                socket.reset_unless_shut_down();
                return record.shed(why);
            }
        };
    match service {
        Service::Serve(server) => tokio::spawn(server.handle(socket, permit, record, reloads)),
        Service::Tunnel(client) => tokio::spawn(client.handle(socket, permit, record, reloads)),
    };
}

/// Raises the limit on descriptors as far as it goes, and gives the limit on connections, which by
/// default is as many as there are descriptors for.
fn connection_limit(plan: &Plan, log: &Log) -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // Where that is refused, the limit stays as it was.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let only_echoes = plan.listeners.iter().all(|listener| {
        matches!(listener, ListenerPlan::Serve(serve) if serve.echo && serve.routes.is_empty())
    });
    let spare =
        descriptors.saturating_sub(RESERVED.min(descriptors / 2) + plan.listeners.len() as u64);
    let fit =
        usize::try_from(if only_echoes { spare } else { spare / 2 }).unwrap_or(usize::MAX).max(1);
    if plan.process.max_connections.is_some_and(|wanted| wanted > fit) {
        log.warn(format!(
            "{descriptors} descriptors are enough for only {fit} connections; raise the hard \
             limit (ulimit -Hn, or LimitNOFILE)"
        ));
    }
    plan.process.max_connections.unwrap_or(fit)
}

fn cannot_start(error: io::Error) -> Error {
    Error::io("start")(error)
}
