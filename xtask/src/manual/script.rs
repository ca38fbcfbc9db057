//! Turns a page into one script, whose line numbers are the page's.

use std::net::TcpListener;

use anyhow::{Context, Result, bail, ensure};

use super::markdown::{self, Line};

/// Blocks that hold no commands.
const SHOWN: [&str; 3] = ["rust", "text", "toml"];
/// The flags and keys that take an address to listen on.
const LISTENING: [&str; 7] =
    ["--listen", "--http-listen", "--metrics", "--bind", "listen", "metrics", "bind"];
const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];

pub(super) fn from_page(page: &str) -> Result<String> {
    let mut script = String::new();
    for (number, line) in markdown::lines(page)? {
        match line {
            Line::Code { language: "sh", text } => {
                check_addresses(text).with_context(|| format!("line {number}"))?;
                // `set -e` passes over a command after `!`, whatever it does.
                script += &text.strip_prefix("! ").map_or(text.into(), |it| format!("fails {it}"));
            }
            Line::Code { language, .. } if !SHOWN.contains(&language) => {
                bail!("line {number}: a block must be sh, or one of {SHOWN:?}, not {language:?}")
            }
            _ => {}
        }
        script.push('\n');
    }
    ensure!(!script.trim().is_empty(), "it has no commands");
    Ok(script)
}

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
        for (page, words) in [
            ("```bash\none\n```", "not \"bash\""),
            ("```\none\n```", "not \"\""),
            ("```sh\none", "not closed"),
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
