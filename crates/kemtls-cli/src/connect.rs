//! `kemtls connect`: standard input to a server, and its answer to standard output.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, IsTerminal},
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

use kemtls::{Address, Alert, ClientConfig, Error, tokio::Stream};
use kemtls_pki::LoadOptions;
use kemtls_proxy::{
    plan::{ClientPlan, Origin},
    summary,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    acme::Agent,
    failure::Failure,
    options::{ClientOptions, values::Time},
    output, report, runtime,
};

/// tokio passes each read and write of the standard streams to a thread, so large ones are faster.
const CHUNK: usize = 256 * 1024;
/// How long a failing command waits for its alert to be sent.
const ALERT_TIMEOUT: Duration = Duration::from_secs(2);
/// The pause between two attempts under `--wait`.
const REDIAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server
    #[arg(value_name = "HOST:PORT")]
    address: Address,
    #[command(flatten)]
    client: ClientOptions,
    /// Dial again for this long while nothing listens there, as when a server is still starting
    #[arg(long, value_name = "TIME")]
    wait: Option<Time>,
    #[command(flatten)]
    report: report::Args,
}

pub(crate) fn run(args: Args, load: LoadOptions<'static>) -> Result<(), Failure> {
    let Args { address, client, wait, report } = args;
    let plan = client.plan(Origin::Flags);
    let (config, keep_signers) = plan.config(load, Arc::new(Agent(load)), output::warn)?;
    let report = report.file()?;
    let runtime = runtime::build(tokio::runtime::Builder::new_current_thread())?;
    let outcome = runtime.block_on(async {
        let opened = open(&config, &address, &plan, wait).await;
        keep_signers();
        let stream = RefCell::new(opened?);
        let outcome = converse(&stream, &address, &plan, report).await;
        if outcome.is_err() {
            // What we sent, and the alert after it, must not be overtaken by a reset.
            let _ = timeout(ALERT_TIMEOUT, stream.into_inner().abort(Alert::INTERNAL_ERROR)).await;
        }
        outcome
    });
    // A read of standard input cannot be cancelled, so its thread is not waited for.
    runtime.shutdown_background();
    outcome
}

/// Carries both directions to their ends. Nothing interrupts the writing of what has arrived.
async fn converse(
    stream: &RefCell<Stream>,
    address: &Address,
    plan: &ClientPlan,
    report: Option<report::File>,
) -> Result<(), Failure> {
    let (peer_closed, input_failed) = (Notify::new(), Notify::new());
    let sending = async {
        let sent = send(stream, &peer_closed, plan.tls.half_close_timeout).await;
        Ok::<_, Failure>(sent.map_err(|stop| match stop {
            Stop::Input(error) => {
                input_failed.notify_one();
                Failure::new(format_args!("cannot read standard input: {error}"))
            }
            Stop::Idle(limit) => Failure::new(format_args!(
                "the server has closed, and standard input stood still: \
                 the idle limit is {limit:?} (set by --half-close-timeout)"
            )),
            // A server that stopped listening may have answered, and that must be read first.
            Stop::Stream(Error::Io(cause)) => {
                Failure::new(format_args!("the server left before it had all our input: {cause}"))
            }
            Stop::Stream(error) => error.into(),
        }))
    };
    // Sending goes first, so that with --early data leaves before the server's Finished is read.
    let (sent, ()) = tokio::try_join!(biased; sending, async {
        poll_fn(|cx| stream.borrow_mut().poll_established(cx)).await?;
        announce(&stream.borrow(), address, plan, report)?;
        receive(stream, &input_failed).await.inspect(|()| peer_closed.notify_one())
    })?;
    sent
}

async fn open(
    config: &ClientConfig,
    address: &Address,
    plan: &ClientPlan,
    wait: Option<Time>,
) -> Result<Stream, Failure> {
    let (name, start) = (plan.name.as_ref().unwrap_or(address.host()), Instant::now());
    loop {
        match (Stream::connect_as(config, address, name).await, wait) {
            (Err(Error::Io(cause)), Some(Time(limit))) if is_not_listening(&cause) => {
                if start.elapsed() >= limit {
                    return Err(Failure::new(format_args!(
                        "{cause}\n  it was dialled for {limit:?} (set by --wait)"
                    )));
                }
                sleep(REDIAL).await;
            }
            (outcome, _) => return outcome.map_err(|error| Failure::from(plan.explain(&error))),
        }
    }
}

/// Whether a server may still be starting. Only the error of the name's last address is known, and
/// that address may be IPv6 on a machine without it, so those errors count too.
fn is_not_listening(cause: &io::Error) -> bool {
    use io::ErrorKind::{AddrNotAvailable, ConnectionRefused, NetworkUnreachable};
    matches!(cause.kind(), ConnectionRefused | AddrNotAvailable | NetworkUnreachable)
}

fn announce(
    stream: &Stream,
    address: &Address,
    plan: &ClientPlan,
    file: Option<report::File>,
) -> Result<(), Failure> {
    output::note(format_args!("connected to {address}: {}", summary(stream.negotiated())));
    plan.warnings(stream.connection()).into_iter().flatten().for_each(output::warn);
    let report = report::json(stream.negotiated(), stream.connection().stats());
    file.map_or(Ok(()), |file| file.write(&report))
}

/// Why sending ended early.
enum Stop {
    Input(io::Error),
    /// The server has closed, and standard input stands still.
    Idle(Duration),
    Stream(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Stream(error)
    }
}

/// Copies standard input to the server, and then sends close_notify.
async fn send(
    stream: &RefCell<Stream>,
    peer_closed: &Notify,
    idle_limit: Option<Duration>,
) -> Result<(), Stop> {
    let (mut stdin, mut buffer) = (tokio::io::stdin(), vec![0; CHUNK]);
    // Nobody at a keyboard wants to type on to a server that has said goodbye.
    let interactive = io::stdin().is_terminal();
    loop {
        let idle = async {
            if !stream.borrow().connection().peer_closed() {
                peer_closed.notified().await;
            }
            if interactive {
                return Ok(0);
            }
            let Some(limit) = idle_limit else { return Err(until_gone(stream).await) };
            Err(timeout(limit, until_gone(stream)).await.unwrap_or(Stop::Idle(limit)))
        };
        let len = tokio::select! {
            biased;
            read = stdin.read(&mut buffer) => read.map_err(Stop::Input)?,
            idle = idle => idle?,
        };
        if len == 0 {
            return Ok(call(stream, |stream, cx| stream.poll_shutdown(cx)).await?);
        }
        let mut rest = buffer.get(..len).unwrap_or_default();
        while !rest.is_empty() {
            let written = call(stream, |stream, cx| stream.poll_write(cx, rest)).await?;
            rest = rest.get(written..).unwrap_or_default();
        }
        call(stream, |stream, cx| stream.poll_flush(cx)).await?;
    }
}

/// Waits for a server that has closed its direction to reset the connection, as it does to a
/// keep-alive probe once it has gone.
async fn until_gone(stream: &RefCell<Stream>) -> Stop {
    loop {
        sleep(Duration::from_secs(1)).await;
        if let Err(cause) = stream.borrow().transport().peer_addr() {
            return Stop::Stream(cause.into());
        }
    }
}

/// Copies the server's data to standard output until its close_notify. Once `stop` is notified, it
/// copies only what has arrived already.
async fn receive(stream: &RefCell<Stream>, stop: &Notify) -> Result<(), Failure> {
    let (mut stdout, mut buffer) = (tokio::io::stdout(), vec![0; CHUNK]);
    loop {
        let mut buffer = ReadBuf::new(&mut buffer);
        tokio::select! {
            biased;
            read = call(stream, |stream, cx| stream.poll_read(cx, &mut buffer)) => read?,
            () = stop.notified() => return Ok(()),
        }
        if buffer.filled().is_empty() {
            return Ok(());
        }
        let written = async { stdout.write_all(buffer.filled()).await.and(stdout.flush().await) };
        written.await.map_err(|error| {
            Failure::new(format_args!("cannot write to standard output: {error}"))
        })?;
    }
}

/// Borrows the stream for one poll at a time, so that both directions can wait on it.
async fn call<T>(
    stream: &RefCell<Stream>,
    mut poll: impl FnMut(
        Pin<&mut Stream>,
        &mut std::task::Context<'_>,
    ) -> std::task::Poll<io::Result<T>>,
) -> Result<T, Error> {
    Ok(poll_fn(|cx| poll(Pin::new(&mut stream.borrow_mut()), cx)).await?)
}
