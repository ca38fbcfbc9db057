//! The listening sockets of a process, which it binds, or gets from systemd or from its predecessor.

use std::{iter, sync::Arc, time::SystemTime};

use kemtls::{TicketKeys, algorithms::SecretBytes};
use socket2::Socket;

use super::{
    handover::{Note, Predecessor},
    systemd,
};
use crate::{
    Error,
    net::{Endpoint, Listener},
    observe::Log,
    plan::{Origin, Plan},
    service::{Frontend, Service, Shared},
};

/// The sockets that the process was started with.
pub(crate) struct Inheritance {
    /// A socket without a note comes from systemd.
    sockets: Vec<(Socket, Option<Note>)>,
    predecessor: Option<Predecessor>,
}

/// One address of the plan.
pub(super) struct Port {
    pub(super) listener: Listener,
    /// The metrics' port has none.
    pub(super) frontend: Option<Arc<Frontend>>,
    endpoint: Endpoint,
}

/// An inherited socket that no address of the plan has taken yet.
type Spare = (Listener, Option<Note>);

impl Inheritance {
    /// Must be called before any other thread starts.
    pub(crate) fn take() -> Result<Self, Error> {
        let activated = systemd::sockets().map_err(Error::io("use the sockets of LISTEN_FDS"))?;
        let mut sockets: Vec<_> = activated.into_iter().map(|socket| (socket, None)).collect();
        let mut predecessor = Predecessor::find().map_err(cannot_take_over)?;
        for message in iter::from_fn(|| predecessor.as_mut()?.receive().transpose()) {
            let (socket, note) = message.map_err(cannot_take_over)?;
            sockets.push((socket.into(), Some(note)));
        }
        Ok(Self { sockets, predecessor })
    }

    /// Gets a socket for every address, and only then announces them and says that we are ready.
    pub(super) async fn listen(
        self,
        plan: &Plan,
        shared: &Arc<Shared>,
        services: Vec<Service>,
    ) -> Result<Vec<Port>, Error> {
        let adopt = |(socket, note)| Listener::adopt(socket).map(|listener| (listener, note));
        let spares = self.sockets.into_iter().map(adopt).collect::<Result<Vec<Spare>, _>>();
        let mut spares = spares.map_err(Error::io("use an inherited socket"))?;
        let owns_file = |(_, note): &&Spare| note.as_ref().is_some_and(|note| note.owns_file);
        let with_files: Vec<_> = spares.iter().filter(owns_file).map(|it| it.0.clone()).collect();

        let mut ports = Vec::new();
        for (options, service) in plan.listeners.iter().zip(services) {
            let endpoint = options.listen().clone();
            let (listener, note) = open(&endpoint, "listen", options.origin(), &mut spares).await?;
            note.map_or(Ok(()), |note| succeed(&note, &service))?;
            let frontend = Frontend::new(shared.clone(), listener.address().into(), service);
            ports.push(Port { listener, frontend: Some(frontend), endpoint });
        }
        if let Some(endpoint) = plan.process.metrics.clone() {
            let (listener, _) = open(&endpoint, "metrics", &plan.origin, &mut spares).await?;
            ports.push(Port { listener, frontend: None, endpoint });
        }
        // A predecessor's spare socket closes with it. One of systemd's would keep clients waiting.
        if let Some((listener, _)) = spares.iter().find(|(_, note)| note.is_none()) {
            let (address, listen) = (listener.address(), plan.origin.name("listen"));
            let problem = format!("systemd passed a socket at {address}, which no {listen} names");
            return Err(Error::Failed(problem));
        }

        let (served, metrics) = ports.split_at(plan.listeners.len());
        metrics.iter().chain(served).for_each(|port| port.announce(&shared.log));
        match self.predecessor {
            // systemd listens only to the main process, so the predecessor tells it.
            Some(predecessor) => predecessor.tell_ready().map_err(cannot_take_over)?,
            None => systemd::notify("READY=1", &shared.log),
        }
        with_files.iter().for_each(|listener| listener.set_owns_file(true));
        Ok(ports)
    }
}

impl Port {
    /// What a successor needs besides the socket.
    pub(super) fn note(&self) -> Result<Note, Error> {
        let service = self.frontend.as_ref().map(|frontend| frontend.service());
        let keys = service.as_ref().and_then(own_ticket_keys).map(TicketKeys::export);
        Ok(Note {
            listen: self.endpoint.to_string(),
            owns_file: self.listener.owns_file(),
            is_serving: service.as_ref().is_some_and(is_serving),
            ticket_keys: keys.unwrap_or_else(|| Ok(SecretBytes::zeroed(0)))?,
        })
    }

    fn announce(&self, log: &Log) {
        match self.frontend {
            Some(_) => log.listening("listening", "listening on", self.listener.address()),
            None => log.listening("metrics", "metrics and health on", self.listener.address()),
        }
    }
}

/// Takes the spare socket for `endpoint`, or else binds one.
async fn open(
    endpoint: &Endpoint,
    key: &str,
    origin: &Origin,
    spares: &mut Vec<Spare>,
) -> Result<Spare, Error> {
    // The spelling comes first, since it alone holds for port 0 and for a name that has moved. The
    // metrics' socket is the last to be sent, as it is the last to be asked for.
    let spelt = endpoint.to_string();
    let is_spelt = |(_, note): &Spare| note.as_ref().is_some_and(|note| note.listen == spelt);
    let mut found = spares.iter().position(is_spelt);
    for (index, (listener, note)) in spares.iter().enumerate() {
        let may_be_another = note.is_some() && endpoint.takes_a_free_port();
        if found.is_none() && !may_be_another && listener.is_at(endpoint).await {
            found = Some(index);
        }
    }
    if let Some(index) = found {
        return Ok(spares.remove(index));
    }
    let bound = Listener::bind(endpoint).await.map_err(Error::io(format!("listen on {endpoint}")));
    Ok((bound.map_err(|error| origin.blame(key, 0, error))?, None))
}

/// Takes over a listener's sessions, unless its clients would be worse off with us.
fn succeed(note: &Note, service: &Service) -> Result<(), Error> {
    if note.is_serving && !is_serving(service) {
        let listen = &note.listen;
        return Err(Error::Failed(format!(
            "with these files, no client could connect to {listen}"
        )));
    }
    own_ticket_keys(service).inspect(|keys| keys.import(&note.ticket_keys));
    Ok(())
}

fn is_serving(service: &Service) -> bool {
    service.status().at(SystemTime::now()).state.is_serving()
}

fn own_ticket_keys(service: &Service) -> Option<&TicketKeys> {
    match service {
        Service::Serve(server) => Some(server.own_ticket_keys()),
        Service::Tunnel(_) => None,
    }
}

fn cannot_take_over(error: std::io::Error) -> Error {
    Error::io("take over from the running process")(error)
}
