//! Every relative link must name a file, and its anchor a heading there.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

use super::markdown::{self, Line};

/// Checks README.md and the pages in docs, and gives the number of links.
pub(super) fn check(root: &Path) -> Result<usize> {
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.extend(Some(entry?.path()).filter(|path| is_page(path)));
    }
    pages.sort();
    let (mut count, mut broken) = (0, String::new());
    for page in &pages {
        let (name, text) = (page.strip_prefix(root)?.display(), fs::read_to_string(page)?);
        for (number, line) in markdown::lines(&text).with_context(|| format!("in {name}"))? {
            let Line::Prose(line) = line else { continue };
            for target in targets(line) {
                count += 1;
                if let Err(problem) = follow(page, &target) {
                    broken += &format!("\n  {name}:{number}: {target}: {problem}");
                }
            }
        }
    }
    ensure!(broken.is_empty(), "these links are broken:{broken}");
    ensure!(count > 0, "no link was found");
    Ok(count)
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "md")
}

/// The relative targets of links, images and references, outside code.
fn targets(line: &str) -> Vec<String> {
    let prose: String = line.split('`').step_by(2).collect();
    let inline = prose.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next());
    let reference = prose.strip_prefix('[').and_then(|rest| rest.split_once("]: "));
    let all = inline.chain(reference.and_then(|(_, target)| target.split(' ').next()));
    all.filter(|target| !target.contains(':')).map(Into::into).collect()
}

fn follow(page: &Path, target: &str) -> Result<()> {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() { page.into() } else { page.with_file_name(file) };
    ensure!(file.exists(), "there is no such file");
    if !anchor.is_empty() {
        let has_it =
            is_page(&file) && anchors(&fs::read_to_string(&file)?)?.contains(&anchor.into());
        ensure!(has_it, "there is no such heading");
    }
    Ok(())
}

/// As GitHub makes them, with a number for each repeat.
fn anchors(page: &str) -> Result<Vec<String>> {
    let (mut plain, mut anchors) = (Vec::new(), Vec::new());
    for (_, line) in markdown::lines(page)? {
        let Line::Prose(line) = line else { continue };
        let heading =
            line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '));
        let Some(heading) = heading else { continue };
        let mut anchor = heading.trim().to_lowercase().replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        anchors.push(match plain.iter().filter(|earlier| **earlier == anchor).count() {
            0 => anchor.clone(),
            repeats => format!("{anchor}-{repeats}"),
        });
        plain.push(anchor);
    }
    Ok(anchors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_file_or_heading_is_named_with_its_line() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("docs")).unwrap();
        let page =
            "# TLS 1.3, `serve`\n## A\n## A\n```sh\n# comment\n[x](gone)\n```\n[up](../README.md)";
        fs::write(root.path().join("docs/a.md"), page).unwrap();
        let check = |readme: &str| {
            fs::write(root.path().join("README.md"), readme).unwrap();
            check(root.path()).map_err(|error| error.to_string())
        };
        let good = "[`a`](docs/a.md#tls-13-serve) [b](docs/a.md#a-1) `x[0](y)` [c](https://x.test)";
        assert_eq!(check(good), Ok(3));
        for bad in ["[a](docs/b.md)", "![a](a.svg)", "[a](docs/a.md#comment)", "[a]: #none"] {
            assert!(check(&format!("\n{bad}")).unwrap_err().contains("README.md:2: "), "{bad}");
        }
    }
}
