//! A web server whose answers are scripted, or else files.

use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

pub(crate) const WELL_KNOWN: &str = "/.well-known/acme-challenge/";

/// Not an answer: the server keeps silent until the peer leaves.
pub(crate) const SILENCE: &str = "";

#[derive(Clone, Default)]
pub(crate) struct Web {
    script: Arc<Mutex<HashMap<String, String>>>,
    /// The heads of the requests.
    seen: Arc<Mutex<Vec<String>>>,
}

impl Web {
    pub(crate) fn start(listener: TcpListener, root: PathBuf) -> Self {
        let web = Self::default();
        let shared = web.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (web, root) = (shared.clone(), root.clone());
                thread::spawn(move || web.serve(socket, &root));
            }
        });
        web
    }

    pub(crate) fn set(&self, path: &str, answer: &str) {
        self.script.lock().unwrap().insert(path.into(), answer.into());
    }

    pub(crate) fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    fn serve(&self, mut socket: TcpStream, root: &Path) {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let path = head.split(' ').nth(1).unwrap_or("/");
        let file = || fs::read_to_string(root.join(path.trim_start_matches('/')));
        let scripted = self.script.lock().unwrap().get(path).cloned();
        let answer =
            scripted.unwrap_or_else(|| file().map_or(answer(404, ""), |body| answer(200, &body)));
        self.seen.lock().unwrap().push(head);
        let _ = match answer.as_str() {
            SILENCE => socket.read(&mut [0]).map(drop),
            answer => socket.write_all(answer.as_bytes()),
        };
    }
}

pub(crate) fn answer(status: u16, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

pub(crate) fn redirect(location: &str) -> String {
    format!("HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n")
}
