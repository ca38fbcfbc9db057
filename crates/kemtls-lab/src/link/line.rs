//! The delay line: a thread that carries frames between the two ends.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    io,
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use hdrhistogram::Histogram;
use kemtls_util::sync::lock;
use rustix::{event::PollFlags, io::Errno};
use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::{netlink::Interface, schedule::Schedule, shape::Shape, sys};

const ETHERNET_HEADER: usize = 14;
/// An idle processor takes about this long to wake, so the line wakes early and spins.
const SPIN: Duration = Duration::from_micros(200);

/// Whether connections wait behind each other's packets.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Queues {
    Shared,
    /// Each has the link to itself, so that many can be timed at once.
    OnePerConnection,
}

/// How closely the emulator kept to the link that was asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Accuracy {
    /// Packets delivered.
    pub(crate) packets: u64,
    /// Packets lost as asked.
    pub(crate) lost: u64,
    /// Packets lost because the line fell behind.
    pub(crate) overruns: u64,
    /// How long after its due time a packet was delivered. None is early.
    pub(crate) late_us_median: f64,
    pub(crate) late_us_p99: f64,
    pub(crate) late_us_max: f64,
    /// Whether the line ran at real-time priority.
    pub(crate) real_time: bool,
    /// Why the line stopped, if it did.
    pub(crate) failure: Option<String>,
}

/// A packet socket on one end's interface.
pub(super) struct Port {
    socket: Socket,
    hardware: [u8; 6],
}

impl Port {
    pub(super) fn new(socket: Socket, interface: &Interface) -> io::Result<Self> {
        socket.set_recv_buffer_size(8 << 20)?;
        sys::capture_misaddressed_frames(&socket, interface.index)?;
        Ok(Self { socket, hardware: interface.hardware })
    }
}

pub(super) struct Line {
    tally: Arc<Mutex<Tally>>,
    stop: UnixStream,
    thread: Option<JoinHandle<()>>,
}

struct Tally {
    late_ns: Histogram<u64>,
    counts: Accuracy,
}

impl Line {
    pub(super) fn start(
        [client, server]: [Port; 2],
        shape: &Shape,
        queues: Queues,
        seed: u64,
    ) -> io::Result<Self> {
        let late_ns = Histogram::new(2).map_err(io::Error::other)?;
        let tally = Arc::new(Mutex::new(Tally { late_ns, counts: Accuracy::default() }));
        let (stop, stopped) = UnixStream::pair()?;
        let mut random = fastrand::Rng::with_seed(seed);
        let [up, down] =
            [shape.uplink_bits_per_second, shape.bits_per_second].map(|rate| Schedules {
                shape: shape.clone(),
                rate,
                queues,
                random: random.fork(),
                by_ports: HashMap::new(),
            });
        let shared = tally.clone();
        let thread = thread::Builder::new().name("delay line".into()).spawn(move || {
            sys::reduce_timer_slack();
            lock(&shared).counts.real_time = sys::raise_priority();
            let directions =
                [Direction::new(&client, &server, up), Direction::new(&server, &client, down)];
            let failure = carry(directions, &stopped, &shared).err();
            lock(&shared).counts.failure = failure.map(|error| error.to_string());
        })?;
        Ok(Self { tally, stop, thread: Some(thread) })
    }

    pub(super) fn cpu(&self) -> Duration {
        self.thread.as_ref().and_then(sys::thread_cpu).unwrap_or_default()
    }

    pub(super) fn accuracy(&self) -> Accuracy {
        let Tally { late_ns, counts } = &*lock(&self.tally);
        let late_us = |quantile| late_ns.value_at_quantile(quantile) as f64 / 1000.0;
        Accuracy {
            packets: late_ns.len(),
            late_us_median: late_us(0.5),
            late_us_p99: late_us(0.99),
            late_us_max: late_us(1.0),
            ..counts.clone()
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let (Ok(()), Some(thread)) = (self.stop.shutdown(Shutdown::Both), self.thread.take()) {
            // A panic has been printed already.
            let _ = thread.join();
        }
    }
}

fn carry(
    mut directions: [Direction<'_>; 2],
    stopped: &UnixStream,
    tally: &Mutex<Tally>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let next = directions
            .iter()
            .filter_map(|direction| direction.frames.peek())
            .map(|Reverse((due, ..))| *due)
            .min();
        let pause = next.map_or(Duration::from_secs(60), |due| {
            due.saturating_duration_since(Instant::now() + SPIN)
        });
        let [up, down] = directions.each_ref().map(|direction| direction.to.socket.as_fd());
        let [up, down, stop] = sys::wait([up, down, stopped.as_fd()], PollFlags::IN, pause)?;
        if stop {
            return Ok(());
        }
        // One frame at a time, since delivering it may bring others, and the socket is finite.
        for (direction, has_frames) in directions.iter_mut().zip([up, down]) {
            direction.deliver_one(tally)?;
            if has_frames {
                direction.collect(&mut buffer, tally)?;
            }
        }
    }
}

/// One direction of the link. A frame is caught at the end that it is going to, and sent again from
/// the other.
struct Direction<'a> {
    from: &'a Port,
    to: &'a Port,
    schedules: Schedules,
    /// By when they are due, and then by their number. Bounded by TCP's buffers.
    frames: BinaryHeap<Reverse<(Instant, u64, Vec<u8>)>>,
    collected: u64,
}

/// The queues of one direction.
struct Schedules {
    shape: Shape,
    rate: Option<f64>,
    queues: Queues,
    random: fastrand::Rng,
    by_ports: HashMap<Option<[u8; 4]>, Schedule>,
}

impl Schedules {
    fn admit(&mut self, arrived: Instant, packet: &[u8]) -> Option<Instant> {
        let ip_header = packet.first().map_or(0, |byte| 4 * usize::from(byte & 0xf));
        let ports = packet.get(ip_header..).and_then(<[u8]>::first_chunk).copied();
        let queue = self.by_ports.entry(ports.filter(|_| self.queues == Queues::OnePerConnection));
        let new = || Schedule::new(&self.shape, self.rate, self.random.fork(), arrived);
        queue.or_insert_with(new).admit(arrived, packet.len())
    }
}

impl<'a> Direction<'a> {
    fn new(from: &'a Port, to: &'a Port, schedules: Schedules) -> Self {
        Self { from, to, schedules, frames: BinaryHeap::new(), collected: 0 }
    }

    fn collect(&mut self, buffer: &mut [u8], tally: &Mutex<Tally>) -> io::Result<()> {
        loop {
            let (len, stamp) = match sys::next_frame(&self.to.socket, buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                outcome => outcome?,
            };
            // The kernel's stamp keeps our own time to wake out of the delay.
            let (age, now) = (stamp.elapsed().unwrap_or_default(), Instant::now());
            let arrived = now.checked_sub(age).unwrap_or(now);
            let rest = buffer.get(self.to.hardware.len()..len).unwrap_or_default();
            let frame = [&self.to.hardware, rest].concat();
            self.collected += 1;
            match self.schedules.admit(arrived, frame.get(ETHERNET_HEADER..).unwrap_or_default()) {
                Some(due) => self.frames.push(Reverse((due, self.collected, frame))),
                None => lock(tally).counts.lost += 1,
            }
        }
        lock(tally).counts.overruns += u64::from(sys::overruns(&self.to.socket)?);
        Ok(())
    }

    fn deliver_one(&mut self, tally: &Mutex<Tally>) -> io::Result<()> {
        let now = Instant::now();
        let Some(Reverse((due, _, frame))) = self.frames.peek().filter(|next| next.0.0 <= now)
        else {
            return Ok(());
        };
        match self.from.socket.send(frame) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NOBUFS) => {
                lock(tally).counts.overruns += 1;
            }
            outcome => {
                outcome?;
                let late = now.duration_since(*due).as_nanos() as u64;
                lock(tally).late_ns.record(late).map_err(io::Error::other)?;
            }
        }
        self.frames.pop();
        Ok(())
    }
}
