//! Socket activation and readiness, as in sd_listen_fds(3) and sd_notify(3).

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    time::Duration,
};

use listenfd::ListenFd;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::time::sleep;

use crate::{observe::Log, reload::POLL};

/// Takes the sockets that the service manager has passed. This changes the environment, so it must
/// come before any other thread starts.
pub(super) fn sockets() -> io::Result<Vec<Socket>> {
    let mut passed = ListenFd::from_env();
    let sockets = (0..passed.len()).filter_map(|index| {
        let tcp = passed.take_tcp_listener(index).map(|it| it.map(Socket::from));
        tcp.or_else(|_| passed.take_unix_listener(index).map(|it| it.map(Socket::from))).transpose()
    });
    sockets.collect()
}

/// Waits for our child, the service's main process, to fail. The manager cannot see that and
/// restart the service until we have exited. Without a manager, this waits for ever.
pub(super) async fn until_failed(main_process: Pid) {
    // The child is left unreaped, so that the manager gets its status.
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let has_failed = || {
        let ended = waitid(WaitId::Pid(main_process), options).ok().flatten();
        ended.is_some_and(|status| status.exit_status() != Some(0))
    };
    while manager().is_none() || !has_failed() {
        sleep(POLL).await;
    }
}

fn manager() -> Option<OsString> {
    env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty())
}

/// Sends lines such as `READY=1` to the service manager, if one is listening.
pub(super) fn notify(state: &str, log: &Log) {
    let Some(name) = manager() else { return };
    // The crate sd-notify lacks these abstract names, which a manager in a container may give.
    let mut name = name.into_vec();
    if let Some(first @ b'@') = name.first_mut() {
        *first = 0;
    }
    let send = || {
        let socket = Socket::new(Domain::UNIX, Type::DGRAM, None)?;
        socket.set_write_timeout(Some(Duration::from_secs(5)))?;
        socket.send_to(state.as_bytes(), &SockAddr::unix(OsStr::from_bytes(&name))?)
    };
    if let Err(error) = send() {
        log.warn(format!("cannot notify the service manager at NOTIFY_SOCKET: {error}"));
    }
}
