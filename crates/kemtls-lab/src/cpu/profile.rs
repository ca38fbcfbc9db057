//! Samples the stacks of handshakes. A profiler unwinds within a signal handler, through
//! assembly that may give it no help, so it runs in a child whose crash costs only the graph.

use std::{
    collections::BTreeMap,
    io::Read,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use kemtls_traits::Algorithms;

use super::handshake::{Kind, Peers, SIDE_FUNCTIONS};
use crate::{child, interrupt, terminal, timing::on_a_deep_stack};

/// Samples for each stack, whose frames are joined by `;`, outermost first.
pub(super) type Stacks = BTreeMap<String, u64>;

/// The root of samples in code whose callers could not be found.
pub(super) const NOT_UNWOUND: &str = "callers unknown";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(ignore_case = true)]
    kind: Kind,
    group: String,
    auth: String,
    seconds: u64,
}

/// There are no stacks after an interrupt.
pub(super) fn in_a_child(
    kind: Kind,
    group: &str,
    authentication: &str,
    seconds: u32,
) -> Result<Stacks> {
    let mut command = child::command()?;
    command.args(["cpu-profile", "--", &format!("{kind:?}"), group, authentication]);
    command.arg(seconds.to_string());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let mut stdout = child.stdout.take().context("the profiler has no output")?;
    let reader = thread::spawn(move || {
        let mut json = String::new();
        stdout.read_to_string(&mut json).map(|_| json)
    });
    // Ample on a busy machine. An unwinder can also hang on a lock that it has interrupted.
    let deadline = Instant::now() + Duration::from_secs(300 + 30 * u64::from(seconds));
    while !reader.is_finished() {
        if interrupt::requested() || Instant::now() > deadline {
            child.kill()?;
            child.wait()?;
            ensure!(interrupt::requested(), "the profiler did not end");
            return Ok(Stacks::new());
        }
        thread::sleep(Duration::from_millis(50));
    }
    let status = child.wait()?;
    ensure!(status.success(), "the profiler failed ({status})");
    let json = reader.join().ok().context("the profiler's output was lost")??;
    // A researcher's program may print lines of its own before ours.
    Ok(serde_json::from_str(json.lines().last().unwrap_or_default())?)
}

/// The child.
pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<()> {
    let stacks = on_a_deep_stack(|| {
        let authentication = table.key_algorithm(&args.auth)?;
        let [peers] = Peers::new(table, args.kind, [table.group(&args.group)?], authentication)?;
        sample(Duration::from_secs(args.seconds), || peers.handshake(&mut |_, work| work()))
    })?;
    terminal::print(&format!("\n{}\n", serde_json::to_string(&stacks)?))
}

#[cfg(target_os = "linux")]
fn sample(cpu_time: Duration, work: impl Fn() -> Result<()>) -> Result<Stacks> {
    use crate::clock::thread_cpu;

    work()?;
    // A prime, so that it keeps no step with the work. The kernel's tick may make it less.
    let profiler = pprof::ProfilerGuardBuilder::default().frequency(997).build()?;
    // The first sample reads the unwinding tables. It must not interrupt the allocator.
    let first = thread_cpu() + Duration::from_millis(30);
    while thread_cpu() < first {}
    let end = thread_cpu() + cpu_time;
    while thread_cpu() < end {
        work()?;
    }
    let report = profiler.report().build_unresolved()?;
    drop(profiler);

    let mut stacks = Stacks::new();
    for (frames, count) in report.data {
        let frames = pprof::Frames::from(frames).frames;
        // A frame's last symbol is its function. The others were inlined into it.
        let functions = frames.iter().rev().filter_map(|symbols| symbols.last());
        let names: Vec<String> = functions.map(pprof::Symbol::name).collect();
        if let Some(stack) = folded(&names) {
            *stacks.entry(stack).or_default() += count.unsigned_abs() as u64;
        }
    }
    Ok(stacks)
}

#[cfg(not(target_os = "linux"))]
fn sample(_: Duration, _: impl Fn() -> Result<()>) -> Result<Stacks> {
    anyhow::bail!("the profiler runs only on Linux")
}

/// A stack from its side inwards, without the standard library's plumbing. `None` for the lab's
/// own loop.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
fn folded(names: &[String]) -> Option<String> {
    let side = names.iter().enumerate().find_map(|(at, name)| {
        let (_, side) = SIDE_FUNCTIONS.iter().find(|(function, _)| name.ends_with(function))?;
        Some((*side, at + 1))
    });
    let (root, start) = match side {
        Some(side) => side,
        None if names.iter().any(|name| name.contains("kemtls_lab::")) => return None,
        // Past the innermost frame, an unwinder that has lost its way finds only rubbish.
        None => (NOT_UNWOUND, names.len().saturating_sub(1)),
    };
    let is_plumbing = |name: &str| {
        let owners = ["core::", "std::", "alloc::", "kemtls_lab::"];
        owners.iter().any(|owner| name.trim_start_matches('<').starts_with(owner))
    };
    let frames = names.iter().skip(start).filter(|name| !is_plumbing(name));
    let mut frames: Vec<String> = frames.map(|name| tidy(name)).collect();
    frames.retain(|name| !name.is_empty());
    frames.dedup();
    frames.insert(0, root.into());
    Some(frames.join(";"))
}

/// `<a::B<T> as c::D>::e::{{closure}}` becomes `a::B::e`, and AWS-LC's names lose their version.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
fn tidy(name: &str) -> String {
    let qualified = name.strip_prefix('<').and_then(|rest| {
        let (owner, rest) = rest.split_once(" as ")?;
        Some(format!("{owner}::{}", rest.rsplit_once(">::")?.1))
    });
    let mut depth = 0usize;
    let name = qualified.unwrap_or_else(|| name.into());
    let outside_brackets = name.chars().filter(|&c| {
        let inside = depth > 0 || c == '<';
        depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
        !inside
    });
    let bare: String = outside_brackets.collect();
    let bare = match bare.strip_prefix("aws_lc_") {
        Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_')
        }
        _ => &bare,
    };
    let parts = bare.split("::").filter(|part| !part.is_empty() && !part.starts_with('{'));
    parts.collect::<Vec<_>>().join("::").replace(';', ",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(names: &[&str]) -> Option<String> {
        folded(&names.iter().map(|name| name.to_string()).collect::<Vec<_>>())
    }

    #[test]
    fn a_stack_starts_at_its_side_and_keeps_only_telling_frames() {
        let stack = [
            "start_thread",
            "kemtls_lab::cpu::handshake::server_side",
            "core::result::Result<T,E>::and_then",
            "<a::B<[u8; 2]> as c::D>::e",
            "<a::B<[u8; 2]> as c::D>::e::{{closure}}",
            "f::G<T>::h",
            "aws_lc_0_48_0_ECDSA_verify",
        ];
        assert_eq!(fold(&stack).unwrap(), "server;a::B::e;f::G::h;ECDSA_verify");
        assert_eq!(fold(&["rubbish", "x25519_mul"]).unwrap(), "callers unknown;x25519_mul");
        assert_eq!(fold(&["kemtls_lab::cpu::profile::sample", "clock_gettime"]), None);
    }
}
