//! SIGUSR2, the delay before a drain, and what systemd gives and is told.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::{
        fd::OwnedFd,
        unix::{
            fs::symlink,
            net::{UnixDatagram, UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    process::Command,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use super::kit::*;
use crate::kit::{Desk, HANG, Process, Server, files};

const KEMTLS: &str = env!("CARGO_BIN_EXE_kemtls");

/// A proxy and its successors, which share its log. The latest ends with the test.
struct Line {
    first: Server,
    latest: Option<u32>,
}

impl Line {
    fn new(first: Server) -> Self {
        Self { first, latest: None }
    }

    fn signal(&self, name: &str) {
        assert!(signal(self.latest.unwrap_or(self.first.process.child.id()), name));
    }

    fn upgrade(&mut self) -> u32 {
        self.signal("USR2");
        let line = self.first.logs("upgraded: the new process is");
        *self.latest.insert(line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    fn fails_to_upgrade(&mut self, words: &str) {
        self.signal("USR2");
        let line = self.first.logs("upgrade failed, so this process goes on");
        assert!(line.contains(words), "{line}");
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.latest.map(|latest| signal(latest, "KILL"));
    }
}

/// Clears a flag, even if the test fails.
struct Until<'a>(&'a AtomicBool);

impl Drop for Until<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

fn serve_line(options: &str) -> String {
    format!("serve --echo {} {options}", files("kem"))
}

/// Starts the program as systemd does, with this socket as descriptor 3.
fn activated(desk: &Desk, socket: impl Into<OwnedFd>, options: &str) -> Command {
    let script = r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@" 3<&0 < /dev/null"#;
    let mut command = Command::new("sh");
    command.args(["-c", script, KEMTLS]).args(serve_line(options).split_whitespace());
    command.current_dir(desk.path("")).stdin(socket.into()).stderr(std::process::Stdio::piped());
    command
}

#[test]
fn ten_upgrades_of_a_server_and_a_tunnel_under_load_fail_no_connection_and_no_health_check() {
    let desk = Desk::new();
    let mut server =
        desk.forward(Backend::named("db"), "--metrics 127.0.0.1:0 --handshake-timeout 1m");
    let (monitor, tunnel) = (server.monitor(), desk.tunnel(server.port, "--handshake-timeout 1m"));
    let port = tunnel.port;
    let mut lines = [server, tunnel].map(Line::new);
    let (is_running, done) = (AtomicBool::new(true), AtomicUsize::new(0));
    thread::scope(|scope| {
        let _until = Until(&is_running);
        for _ in 0..4 {
            scope.spawn(|| {
                while is_running.load(Relaxed) {
                    let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
                    socket.shutdown(std::net::Shutdown::Write).unwrap();
                    assert_eq!(read_all(&mut socket).unwrap(), b"db");
                    assert_eq!(monitor.get("/health").0, 200);
                    done.fetch_add(1, Relaxed);
                }
            });
        }
        for _ in 0..10 {
            for line in &mut lines {
                let before = done.load(Relaxed);
                line.upgrade();
                eventually(|| (done.load(Relaxed) > before + 4).then_some(()));
            }
        }
    });
}

#[test]
fn the_old_process_keeps_its_connections_and_the_new_one_resumes_its_sessions() {
    let desk = Desk::new();
    let mut line = Line::new(desk.serve("kem", "--drain-timeout 10m"));
    let config = desk.client().build().unwrap();
    line.first.ask(&config, "localhost").unwrap();
    let mut open = line.first.open(&desk.client().build().unwrap(), "localhost").unwrap();
    echoes(&mut open);
    line.upgrade();
    line.first.logs("draining");
    assert!(line.first.ask(&config, "localhost").unwrap().1.resumed);
    // A service manager that stops the service sends this to both.
    line.first.signal("TERM");
    line.first.reload();
    echoes(&mut open);
    drop(open);
    let status = eventually(|| line.first.process.child.try_wait().unwrap());
    assert!(status.success() && line.first.ask(&config, "localhost").is_ok());
}

#[test]
fn the_old_process_goes_on_if_the_program_or_the_files_are_broken() {
    let desk = Desk::new();
    let link_to = |program: &str| {
        let _ = fs::remove_file(desk.path("program"));
        symlink(program, desk.path("program")).unwrap();
    };
    desk.configure("echo = true");
    let good = desk.read("proxy.toml");
    let mut command = desk.command("serve --config proxy.toml --no-watch");
    let mut line = Line::new(Server::start(command.arg0("./program")));

    line.fails_to_upgrade("cannot start ./program");
    link_to("/usr/bin/false");
    line.fails_to_upgrade("./program ended with exit status: 1");
    link_to(KEMTLS);
    desk.write("proxy.toml", format!("{good}\neho = 1"));
    line.fails_to_upgrade("ended with exit status: 1");
    line.first.logs("unknown key");
    desk.issue_classical();
    desk.run("ca crl old --out old.crl", b"").succeeded();
    desk.write("proxy.toml", format!("{good}\nclient-ca = 'ca/root.pem'\ncrl = 'old.crl'"));
    line.fails_to_upgrade("ended with exit status: 1");
    line.first.logs("no client could connect");
    desk.echo(&line.first, TRUST);

    desk.write("proxy.toml", good);
    line.upgrade();
    desk.echo(&line.first, TRUST);
}

#[test]
fn an_upgrade_takes_up_new_addresses_and_a_sockets_file_goes_with_its_last_listener() {
    let desk = Desk::new();
    let listeners = |second: &str| {
        let table = |name| format!("\n[[serve]]\nlisten = 'unix:{name}'\necho = true");
        desk.write("proxy.toml", format!("version = 1{}{}", table("kept"), table(second)));
    };
    listeners("dropped");
    let mut process =
        Process::start(&mut desk.command(&format!("serve --config proxy.toml {}", files("kem"))));
    process.says("listening on unix:dropped");
    let mut line = Line::new(Server { process, port: 0 });
    listeners("added");
    line.upgrade();
    eventually(|| line.first.process.child.try_wait().unwrap());
    eventually(|| (!desk.path("dropped").exists()).then_some(()));
    for name in ["kept", "added"] {
        UnixStream::connect(desk.path(name)).unwrap();
    }
    line.signal("TERM");
    eventually(|| ["kept", "added"].iter().all(|name| !desk.path(name).exists()).then_some(()));
    line.latest = None;
}

#[test]
fn a_balancer_sees_the_503_while_connections_are_still_accepted() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--metrics 127.0.0.1:0 --drain-delay 10m");
    let monitor = server.monitor();
    server.signal("TERM");
    server.logs("stopping: accepting for 600s more");
    assert_eq!(monitor.get("/health").0, 503);
    desk.echo(&server, TRUST);
    server.signal("TERM");
    server.process.finish().succeeded();
}

#[test]
fn a_replacement_binds_every_port_during_the_drain() {
    let desk = Desk::new();
    let options = "--metrics unix:metrics --drain-delay 50ms --drain-timeout 10m";
    let mut old = desk.serve("kem", options);
    let mut open = old.open(&desk.client().build().unwrap(), "localhost").unwrap();
    old.signal("TERM");
    old.logs("draining: 1 open");
    let listen = format!("127.0.0.1:{}", old.port);
    let new = Server::start(&mut desk.serve_command(&listen, "kem", options));
    desk.echo(&new, TRUST);
    echoes(&mut open);
    drop(open);
    old.process.finish().succeeded();
    UnixStream::connect(desk.path("metrics")).unwrap();
}

#[test]
fn systemd_gives_the_socket_and_is_told_of_the_start_and_of_the_new_main_process() {
    let desk = Desk::new();
    let manager = UnixDatagram::bind(desk.path("notify")).unwrap();
    manager.set_read_timeout(Some(HANG)).unwrap();
    let told = || {
        let mut state = [0; 100];
        let len = manager.recv(&mut state).unwrap();
        String::from_utf8(state[..len].into()).unwrap()
    };
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen localhost:{}", socket.local_addr().unwrap().port());
    let mut command = activated(&desk, socket, &listen);
    let mut line = Line::new(Server::start(command.env("NOTIFY_SOCKET", desk.path("notify"))));
    assert_eq!(told(), "READY=1");
    desk.echo(&line.first, TRUST);
    let successor = line.upgrade();
    assert_eq!(told(), format!("MAINPID={successor}\nREADY=1"));
    desk.echo(&line.first, TRUST);
    line.signal("TERM");
    assert_eq!(told(), "STOPPING=1");
    line.latest = None;
}

#[test]
fn a_socket_of_systemds_keeps_its_file_and_must_be_named() {
    let desk = Desk::new();
    let socket = UnixListener::bind(desk.path("given")).unwrap();
    let start = |listen| Process::start(&mut activated(&desk, socket.try_clone().unwrap(), listen));
    start("--listen 127.0.0.1:0").finish().failed(1, "given, which no --listen names");
    let mut process = start("--listen unix:given");
    process.says("listening on");
    assert!(signal(process.child.id(), "TERM"));
    process.finish().succeeded();
    assert!(desk.path("given").exists());
}
