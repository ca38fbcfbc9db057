//! Much data, many connections, and small messages.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use kemtls_proxy_trials::{Stage, backend, dial, eventually, prepare};

use super::{Pair, ask, echo};

const GIGABYTE: usize = 1 << 30;
const IDLE: usize = 10_000;
/// For each idle connection, with its share of all else that the process holds.
const MEMORY: usize = 10_000;

/// A gigabyte goes each way at once, and every byte is compared.
pub fn gigabyte(stage: &Stage) -> Result<String> {
    let (pair, backend) = pair_with_listener(stage)?;
    let ends = [dial(pair.port)?, accept(&backend)?];
    // A prime length, so that no piece can be lost, repeated or moved unnoticed.
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    let blocks: [Vec<u8>; 2] = [1_000_003, 999_983].map(|len| (0..len).map(|_| next()).collect());
    let pieces = |block: usize| {
        let block = &blocks[block];
        (0..GIGABYTE).step_by(block.len()).map(|at| &block[..block.len().min(GIGABYTE - at)])
    };
    let send = |from: usize| {
        pieces(from).try_for_each(|piece| (&ends[from]).write_all(piece))?;
        Ok(ends[from].shutdown(Shutdown::Write)?)
    };
    let receive = |from: usize| {
        let (mut end, mut buffer) = (&ends[1 - from], vec![0; blocks[from].len()]);
        for piece in pieces(from) {
            end.read_exact(&mut buffer[..piece.len()])?;
            ensure!(buffer.starts_with(piece), "the data differs");
        }
        ensure!(end.read(&mut buffer)? == 0, "more came than was sent");
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [0, 1]
            .map(|from| [scope.spawn(move || send(from)), scope.spawn(move || receive(from))]);
        threads.into_iter().flatten().try_for_each(|thread| thread.join().unwrap())
    })?;
    Ok("1 GiB each way, intact".into())
}

/// Idle connections that have carried data take little memory, and give their descriptors back.
pub fn idle(stage: &Stage) -> Result<String> {
    // Each of the three processes needs two descriptors for a connection.
    let count = IDLE.min(raise_descriptor_limit()?.saturating_sub(64) / 2);
    ensure!(
        count >= IDLE * 9 / 10,
        "the hard limit on descriptors allows only {count} connections"
    );
    let (pair, backend) = pair_with_listener(stage)?;
    let proxies = [&pair.server, &pair.tunnel];
    let before = [pair.server.descriptors()?, pair.tunnel.descriptors()?];

    let (mut open, mut message) = (Vec::new(), vec![7; 20_000]);
    while open.len() < 2 * count {
        let clients = (0..(count - open.len() / 2).min(32)).map(|_| dial(pair.port));
        let clients = clients.collect::<io::Result<Vec<_>>>()?;
        let services = clients.iter().map(|_| accept(&backend)).collect::<Result<Vec<_>>>()?;
        let ends = || clients.iter().chain(&services);
        ends().try_for_each(|mut end| end.write_all(&message))?;
        ends().try_for_each(|mut end| end.read_exact(&mut message))?;
        open.extend(clients.into_iter().chain(services));
    }
    let memory = [pair.server.memory()?, pair.tunnel.memory()?];
    for (proxy, before) in proxies.iter().zip(before) {
        ensure!(proxy.descriptors()? >= before + 2 * count, "connections were dropped");
    }
    drop(open);
    for (proxy, before) in proxies.iter().zip(before) {
        eventually("the descriptors", || Ok((proxy.descriptors()? == before).then_some(())))?;
    }
    let [server, tunnel] = memory.map(|bytes| bytes / 1_000_000);
    let found = format!("{count} connections: serve {server} MB, tunnel {tunnel} MB");
    ensure!(memory.iter().all(|bytes| *bytes < MEMORY * count), "{found}");
    Ok(found)
}

/// Two small writes and then a read meet a delayed acknowledgement if any hop holds bytes back.
pub fn stalls(stage: &Stage) -> Result<String> {
    let (pair, listener) = pair_with_listener(stage)?;
    let mut ends = [dial(pair.port)?, accept(&listener)?];
    let exchange = quick_time(|| {
        for _ in 0..2 {
            ends[0].write_all(b"a")?;
            // Long enough for the two not to share a segment.
            thread::sleep(Duration::from_millis(1));
            ends[0].write_all(b"b")?;
            ends[1].read_exact(&mut [0; 2])?;
            ends.swap(0, 1);
        }
        Ok(())
    })?;

    let (_server, port) = stage.proxy(&format!(
        "serve --cert kem.pem --key kem.key --forward 127.0.0.1:{}",
        backend(echo)?
    ))?;
    let (_tunnel, port) = stage.proxy(&format!("tunnel --to 127.0.0.1:{port} --ca ca/root.pem"))?;
    let connection = quick_time(|| ask(port, b"ping").map(drop))?;
    let found = format!("an exchange takes {exchange:.1?}, a whole connection {connection:.1?}");
    ensure!(exchange.max(connection) < Duration::from_millis(40), "{found}");
    Ok(found)
}

/// The lower quartile. A stall would be in nearly every run, and a busy machine slows only some.
fn quick_time(mut run: impl FnMut() -> io::Result<()>) -> Result<Duration> {
    let times = (0..100).map(|_| {
        let start = Instant::now();
        run().map(|()| start.elapsed())
    });
    let mut times = times.collect::<io::Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 4])
}

fn pair_with_listener(stage: &Stage) -> Result<(Pair, TcpListener)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    Ok((Pair::new(stage, &listener.local_addr()?.to_string())?, listener))
}

fn accept(listener: &TcpListener) -> Result<TcpStream> {
    let (socket, _) = eventually("a connection to the backend", || Ok(listener.accept().ok()))?;
    Ok(prepare(socket)?)
}

/// Raises the soft limit to the hard one, and gives that.
fn raise_descriptor_limit() -> Result<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both pointers are to a live rlimit, which is all that the calls touch.
    let is_raised = unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 && {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) == 0
        }
    };
    ensure!(is_raised, "cannot raise the limit on descriptors");
    Ok(limit.rlim_cur.try_into()?)
}
