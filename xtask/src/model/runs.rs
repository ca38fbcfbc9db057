//! Reads `models/runs.txt`, which gives each run's queries, switches and expected results.

use anyhow::{Context, Result, bail, ensure};

use super::results::Verdict;

const QUERY: &str = "(* query ";

pub(super) struct Run {
    pub(super) name: String,
    /// A file in `models/queries`, without its ending.
    pub(super) queries: String,
    /// The same in `models/search`.
    pub(super) search: String,
    pub(super) on: Vec<String>,
    /// The queries that must be false.
    refuted: Vec<String>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let words: Vec<_> = line.split_whitespace().take_while(|it| !it.starts_with('#')).collect();
        match words[..] {
            [] => {}
            ["run", name, queries, search] => {
                ensure!(runs.iter().all(|run| run.name != name), "line {number} repeats {name}");
                let [name, queries, search] = [name, queries, search].map(String::from);
                runs.push(Run { name, queries, search, on: Vec::new(), refuted: Vec::new() });
            }
            [key @ ("on" | "false"), ref names @ ..] => {
                let run = runs.last_mut().with_context(|| format!("line {number} has no run"))?;
                let list = if key == "on" { &mut run.on } else { &mut run.refuted };
                list.extend(names.iter().map(ToString::to_string));
            }
            _ => bail!("line {number} is not `run NAME QUERIES SEARCH`, `on ...` or `false ...`"),
        }
    }
    ensure!(!runs.is_empty(), "there is no run");
    Ok(runs)
}

impl Run {
    /// The text of `switches.pvl`, with this run's switches on.
    pub(super) fn switched_on(&self, switches: &str) -> Result<String> {
        self.on.iter().try_fold(switches.to_owned(), |text, name| {
            let off = format!("letfun {name} = false.");
            ensure!(text.contains(&off), "{name} is not a switch that is off");
            Ok(text.replace(&off, &format!("letfun {name} = true.")))
        })
    }

    /// A run either proves every query of its file, or refutes those that it lists.
    pub(super) fn verdict(&self) -> Verdict {
        if self.refuted.is_empty() { Verdict::True } else { Verdict::False }
    }

    /// The file of queries without those that this run leaves out, and the names of the others, in
    /// the order of their results. A comment that opens with `(* query NAME` starts each query.
    pub(super) fn asked<'a>(&self, file: &'a str) -> Result<(String, Vec<&'a str>)> {
        let mut parts = file.split(QUERY);
        let head = parts.next().unwrap_or_default();
        let name = |query: &'a str| query.split([':', ' ']).next().unwrap_or_default();
        let all: Vec<_> = parts.collect();
        ensure!(!all.is_empty(), "{}.pv names no query", self.queries);
        for wanted in &self.refuted {
            ensure!(all.iter().any(|it| name(it) == wanted), "{}.pv lacks {wanted}", self.queries);
        }
        let is_asked = |query| self.refuted.iter().any(|it| it == name(query));
        let asked = all.iter().copied().filter(|it| self.refuted.is_empty() || is_asked(it));
        let names: Vec<_> = asked.clone().map(name).collect();
        if names.len() == all.len() {
            return Ok((file.into(), names));
        }
        let queries = asked.map(|it| Ok(split_at_end(it)?.0));
        let queries = queries.collect::<Result<Vec<_>>>()?.join(";\n");
        let (_, tail) = split_at_end(all[all.len() - 1])?;
        Ok((format!("{head}{queries}.{tail}"), names))
    }
}

/// From the text behind [`QUERY`], gives the whole comment with its query, and what follows the
/// `;` or `.` that ends them.
fn split_at_end(text: &str) -> Result<(String, &str)> {
    let (comment, rest) = text.split_once("*)").context("a comment has no end")?;
    let (query, tail) = rest.split_once([';', '.']).context("a query has no end")?;
    Ok((format!("{QUERY}{comment}*){query}"), tail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_turns_on_only_its_switches() {
        let runs = parse("# A proof.\nrun a q s\n  on pdk  # why\n").unwrap();
        let switches = runs[0].switched_on("letfun pdk = false. letfun no_pdk = false.").unwrap();
        assert_eq!(switches, "letfun pdk = true. letfun no_pdk = false.");
    }

    #[test]
    fn a_proof_asks_every_query_and_a_refutation_only_those_that_it_lists() {
        let file = "query x; (* query a: so; so. *) A; (* query b *) B; (* query c *) C. process P";
        let runs = parse("run all q s\nrun two q s\nfalse b a").unwrap();
        assert_eq!([runs[0].verdict(), runs[1].verdict()], [Verdict::True, Verdict::False]);
        assert_eq!(runs[0].asked(file).unwrap(), (file.into(), vec!["a", "b", "c"]));
        let two = "query x; (* query a: so; so. *) A;\n(* query b *) B. process P";
        assert_eq!(runs[1].asked(file).unwrap(), (two.into(), vec!["a", "b"]));
    }

    #[test]
    fn a_misspelt_switch_query_or_line_is_refused() {
        let runs = parse("run a q s\non pkd\nfalse tow").unwrap();
        assert!(runs[0].switched_on("letfun pdk = false.").is_err());
        assert!(runs[0].asked("(* query two *)").is_err());
        for text in ["", "on pdk", "run a q", "run a q s\nflase two", "run a q s\nrun a q s"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
