//! Turns a page into one script, whose line numbers are the page's.

use std::net::TcpListener;

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use super::markdown;

/// Blocks that hold no commands.
const SHOWN: [&str; 3] = ["rust", "text", "toml"];
/// The flags and keys that take an address to listen on.
const LISTENING: [&str; 7] =
    ["--listen", "--http-listen", "--metrics", "--bind", "listen", "metrics", "bind"];
const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];

pub(super) fn from_page(page: &str) -> Result<String> {
    let mut lines = vec![String::new(); page.lines().count()];
    let mut is_shell = false;
    for (first, event) in markdown::events(page) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let language = if let CodeBlockKind::Fenced(name) = &kind { name } else { "" };
                is_shell = language == "sh";
                ensure!(
                    is_shell || SHOWN.contains(&language),
                    "line {first}: a block must be sh, or one of {SHOWN:?}, not {language:?}"
                );
            }
            Event::End(TagEnd::CodeBlock) => is_shell = false,
            Event::Text(text) if is_shell => {
                for (number, line) in (first..).zip(text.lines()) {
                    check_addresses(line).with_context(|| format!("line {number}"))?;
                    lines[number - 1] += line;
                }
            }
            _ => {}
        }
    }
    ensure!(lines.iter().any(|line| !line.is_empty()), "it has no commands");
    // `set -e` passes over a command after `!`, whatever it does.
    let checked = |line: &String| match line.strip_prefix("! ") {
        Some(command) => format!("fails {command}\n"),
        None => format!("{line}\n"),
    };
    Ok(lines.iter().map(checked).collect())
}

/// Refuses a command that would listen on anything but loopback or a Unix socket.
fn check_addresses(line: &str) -> Result<()> {
    let command = line.split(" # ").next().unwrap_or_default();
    let words: Vec<_> = command.split([' ', '=', '"', '\'']).filter(|it| !it.is_empty()).collect();
    for (index, word) in words.iter().enumerate().filter(|(_, word)| LISTENING.contains(word)) {
        let host = words.get(index + 1).and_then(|address| address.split(':').next());
        let is_local = host.is_some_and(|host| LOOPBACK.contains(&host) || host == "unix");
        ensure!(is_local, "{word} must be followed by an address on loopback");
    }
    Ok(())
}

/// Moves each port that another program has, so that the script never talks to that one.
pub(super) fn on_free_ports(mut script: String) -> Result<String> {
    let is_free = |port| {
        let is_taken = |host| {
            let bound = TcpListener::bind((host, port));
            bound.is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
        };
        !is_taken("127.0.0.1") && !is_taken("::1")
    };
    let after_host = LOOPBACK.iter().flat_map(|host| script.split(host).skip(1));
    let digits = after_host.filter_map(|rest| rest.strip_prefix(':')?.split(is_no_digit).next());
    let mut ports: Vec<u16> = digits.filter_map(|digits| digits.parse().ok()).collect();
    ports.sort_unstable();
    ports.dedup();
    // Below those that the system hands out by itself.
    let mut spare = (20_000..30_000).filter(|port| !ports.contains(port) && is_free(*port));
    for port in ports.iter().filter(|port| !is_free(**port)) {
        let (old, new) = (port.to_string(), spare.next().context("no port is free")?.to_string());
        println!("port {old} is taken, so {new} stands in");
        let piece = |piece: &str| match piece.trim_end_matches(is_no_digit) == old {
            true => piece.replacen(&old, &new, 1),
            false => piece.into(),
        };
        script = script.split_inclusive(is_no_digit).map(piece).collect();
    }
    Ok(script)
}

fn is_no_digit(character: char) -> bool {
    !character.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_keep_their_lines_and_what_cannot_be_run_is_refused() {
        let page = "a\n```sh\none\n! two\n```\n```text\nshown\n```";
        assert_eq!(from_page(page).unwrap(), "\n\none\nfails two\n\n\n\n\n");
        assert_eq!(
            from_page("1. a\n   ```sh\n   one\n   two\n   ```").unwrap(),
            "\n\none\ntwo\n\n"
        );
        for (page, words) in [
            ("```bash\none\n```", "not \"bash\""),
            ("```\none\n```", "not \"\""),
            ("    one", "not \"\""),
            ("prose", "no commands"),
            ("```sh\nserve --listen=0.0.0.0:1\n```", "on loopback"),
            ("```sh\nmetrics = \"[::]:1\"\n```", "on loopback"),
        ] {
            let error = format!("{:#}", from_page(page).unwrap_err());
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_port_that_is_taken_is_moved_wherever_it_stands() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let moved = on_free_ports(format!("localhost:{port} {port} 9{port}")).unwrap();
        let [_, first, second, other] = moved.split([':', ' ']).collect::<Vec<_>>()[..] else {
            panic!("{moved}");
        };
        assert!(first == second && first != port.to_string() && other == format!("9{port}"));
    }
}
