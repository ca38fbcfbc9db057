//! A load balancer before our CA, which a test scripts to fail as those of real CAs do.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use kemtls::{ServerConfig, blocking::Stream};
use serde_json::{Value, json};

use super::{
    OPEN, Server, World,
    user::{Api, bytes},
};

/// Not an answer: the connection is closed.
pub(crate) const HANG_UP: &str = "";

type Script = Box<dyn FnMut(&Call) -> String + Send>;

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    shared: Arc<Mutex<(Script, Vec<Call>)>>,
    _ca: Server,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) path: String,
    /// Of the JWS; null where there is none.
    pub(crate) payload: Value,
    request: String,
    api: Api,
}

impl Proxy {
    /// Starts the CA too.
    pub(crate) fn start(world: &World) -> Self {
        let address = world.address(30);
        let ca = world.serve(&format!("{OPEN} --allow 127.0.0.1 --hostname {}", address.ip()));
        world.ok(&format!("ca issue ca --name {} --out proxy", address.ip()));
        let config = ServerConfig::builder().identity(world.identity("proxy")).build().unwrap();
        let shared = Arc::new(Mutex::new((Box::new(Call::forward) as Script, Vec::new())));
        let (listener, api, state) =
            (TcpListener::bind(address).unwrap(), ca.api.clone(), shared.clone());
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let _ = serve(Stream::accept(&config, socket), &api, &state);
            }
        });
        Self { address, shared, _ca: ca }
    }

    /// Has `script` answer from now on, and forgets the calls so far.
    pub(crate) fn set(&self, script: impl FnMut(&Call) -> String + Send + 'static) {
        *self.shared.lock().unwrap() = (Box::new(script), Vec::new());
    }

    /// Gives `answer` for each path that has `part`, and passes on all else.
    pub(crate) fn fail(&self, part: &'static str, answer: String) {
        self.set(
            move |call| if call.path.contains(part) { answer.clone() } else { call.forward() },
        );
    }

    pub(crate) fn calls(&self, part: &str) -> Vec<Call> {
        let calls = &self.shared.lock().unwrap().1;
        calls.iter().filter(|call| call.path.contains(part)).cloned().collect()
    }

    pub(crate) fn order_line(&self, options: &str) -> String {
        let directory = format!("https://{}/directory", self.address);
        format!(
            "acme order --directory {directory} --ca ca/root.pem --name a.test --out a {options}"
        )
    }
}

impl Call {
    /// The CA's answer, without its Content-Length, so that a script can edit the body.
    pub(crate) fn forward(&self) -> String {
        let reply = self.api.raw(&self.request).unwrap();
        let head = reply.head.iter().filter(|line| !line.starts_with("Content-Length"));
        let head = head.map(String::as_str).collect::<Vec<_>>().join("\r\n");
        format!("{head}\r\n\r\n{}", String::from_utf8(reply.body).unwrap())
    }
}

/// `fields` are further lines of the head, each with its line break.
pub(crate) fn problem(status: u16, kind: &str, fields: &str) -> String {
    let body = json!({"type": format!("urn:ietf:params:acme:error:{kind}"), "detail": "scripted"});
    format!("HTTP/1.1 {status} X\r\n{fields}Content-Type: application/problem+json\r\n\r\n{body}")
}

fn serve(
    stream: Result<Stream<TcpStream>, kemtls::Error>,
    api: &Api,
    shared: &Mutex<(Script, Vec<Call>)>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream?);
    let mut request = String::new();
    while stream.read_line(&mut request)? > "\r\n".len() {}
    let len = request.lines().find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = String::new();
    stream.by_ref().take(len.map_or(0, |len| len.parse().unwrap())).read_to_string(&mut body)?;
    let path = request.split(' ').nth(1).ok_or(io::ErrorKind::UnexpectedEof)?.into();
    let jws = body.parse::<Value>().ok();
    let payload = jws.and_then(|jws| serde_json::from_slice(&bytes(&jws["payload"])).ok());
    let call = Call {
        path,
        payload: payload.unwrap_or_default(),
        request: request + &body,
        api: api.clone(),
    };
    let answer = {
        let (script, calls) = &mut *shared.lock().unwrap();
        calls.push(call.clone());
        script(&call)
    };
    let Some((head, body)) = answer.split_once("\r\n\r\n") else { return Ok(()) };
    let whole = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(whole.as_bytes())?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}
