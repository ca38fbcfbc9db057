//! Puts off SIGINT, SIGTERM and SIGHUP while answers are published, so that they are withdrawn
//! before the process dies. At any other time these signals end it at once.

use std::{
    ffi::c_int,
    fs, io,
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag, low_level,
};

use crate::Error;

/// How often whatever waits looks for a signal.
pub(super) const POLL: Duration = Duration::from_millis(10);

static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
/// The number of the signal that came, or 0.
static ARRIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Runs `work`, in which [`check`] fails once a signal has come. That signal then ends the process.
pub(super) fn defer_during<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    static HANDLERS: OnceLock<io::Result<()>> = OnceLock::new();
    if let Err(cause) = HANDLERS.get_or_init(install) {
        return Err(Error::io("handle signals")(cause.kind().into()));
    }
    IS_FATAL.store(false, SeqCst);
    let outcome = work();
    IS_FATAL.store(true, SeqCst);
    if let Ok(signal @ 1..) = c_int::try_from(ARRIVED.load(SeqCst)) {
        low_level::emulate_default_handler(signal).map_err(Error::io("exit"))?;
    }
    outcome
}

pub(super) fn check() -> Result<(), Error> {
    if ARRIVED.load(SeqCst) == 0 { Ok(()) } else { Err(Error::Interrupted) }
}

/// Sleeps, unless a signal comes.
pub(super) fn sleep(time: Duration) -> Result<(), Error> {
    let start = Instant::now();
    while let Some(left) = time.checked_sub(start.elapsed()) {
        check()?;
        thread::sleep(left.min(POLL));
    }
    check()
}

/// Ends only when a signal has come.
pub(super) async fn arrival() -> Error {
    loop {
        match check() {
            Ok(()) => tokio::time::sleep(POLL).await,
            Err(interrupted) => return interrupted,
        }
    }
}

fn install() -> io::Result<()> {
    let ignored = ignored().unwrap_or(0);
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if ignored & (1 << (signal - 1)) == 0 {
            flag::register_usize(signal, ARRIVED.clone(), signal as usize)?;
            flag::register_conditional_default(signal, IS_FATAL.clone())?;
        }
    }
    Ok(())
}

/// A bit for each signal that we were started to ignore, as by `nohup`. Only Linux tells.
fn ignored() -> Option<u128> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u128::from_str_radix(mask.trim(), 16).ok()
}
