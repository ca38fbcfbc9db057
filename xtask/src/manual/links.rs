//! Follows the manual's relative links. Each must name a file, and its anchor a heading there.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use super::markdown;

/// The pages outside `docs`.
const AT_THE_ROOT: [&str; 4] = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"];

/// Checks the pages at the root and all those under `docs`, and returns the number of links.
pub(super) fn check(root: &Path) -> Result<usize> {
    let mut pages = AT_THE_ROOT.map(|name| root.join(name)).to_vec();
    add_pages(&root.join("docs"), &mut pages)?;
    pages.sort();
    let (mut count, mut broken) = (0, String::new());
    for page in &pages {
        let name = page.strip_prefix(root)?.display();
        let text = fs::read_to_string(page).with_context(|| format!("cannot read {name}"))?;
        for (number, event) in markdown::events(&text) {
            let Some(target) = relative_target(&event) else { continue };
            count += 1;
            if let Err(problem) = follow(page, target) {
                broken += &format!("\n  {name}:{number}: {target}: {problem}");
            }
        }
    }
    ensure!(broken.is_empty(), "these links are broken:{broken}");
    ensure!(count > 0, "no link was found");
    Ok(count)
}

fn add_pages(folder: &Path, pages: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => add_pages(&path, pages)?,
            path if is_page(&path) => pages.push(path),
            _ => {}
        }
    }
    Ok(())
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "md")
}

/// The target of a link or an image, unless it is a URL or an e-mail address.
fn relative_target<'a>(event: &'a Event) -> Option<&'a str> {
    match event {
        Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => None,
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(&**dest_url).filter(|target| !target.contains(':'))
        }
        _ => None,
    }
}

fn follow(page: &Path, target: &str) -> Result<()> {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() { page.into() } else { page.with_file_name(file) };
    ensure!(file.exists(), "there is no such file");
    if !anchor.is_empty() {
        let has_it =
            is_page(&file) && anchors(&fs::read_to_string(&file)?).contains(&anchor.into());
        ensure!(has_it, "there is no such heading");
    }
    Ok(())
}

/// The anchors of a page's headings as GitHub makes them, with a number for each repeat.
fn anchors(page: &str) -> Vec<String> {
    let (mut heading, mut plain, mut anchors) = (String::new(), Vec::new(), Vec::new());
    for (_, event) in markdown::events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                let mut anchor = heading.to_lowercase().replace(' ', "-");
                anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
                anchors.push(match plain.iter().filter(|earlier| **earlier == anchor).count() {
                    0 => anchor.clone(),
                    repeats => format!("{anchor}-{repeats}"),
                });
                plain.push(anchor);
            }
            _ => {}
        }
    }
    anchors
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a manual in which `page` has this text.
    fn check_with(page: &str, text: &str) -> Result<usize, String> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("docs/contributing")).unwrap();
        let a =
            "# TLS 1.3, `serve`\n## A\n## A\n```sh\n# comment\n[x](gone)\n```\n[up](../README.md)";
        let pages = AT_THE_ROOT.map(|name| (name, ""));
        for (name, text) in pages.into_iter().chain([("docs/a.md", a), (page, text)]) {
            fs::write(root.path().join(name), text).unwrap();
        }
        check(root.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_missing_file_or_heading_is_named_with_its_line() {
        let good = "[`a`](docs/a.md#tls-13-serve) [b](docs/a.md#a-1) `x[0](y)` [c](https://x.test)";
        assert_eq!(check_with("README.md", good), Ok(3));
        for bad in [
            "[a](docs/b.md)",
            "![a](a.svg)",
            "[a](docs/a.md#comment)",
            "[a]\n\n[a]: #none",
            "[over two\nlines](gone)",
            "| [a](gone) |\n| --- |",
        ] {
            let error = check_with("README.md", &format!("\n{bad}")).unwrap_err();
            assert!(error.contains("README.md:2: "), "{bad}");
        }
    }

    #[test]
    fn the_pages_for_contributors_are_checked_too() {
        for page in ["CONTRIBUTING.md", "SECURITY.md", "docs/contributing/testing.md"] {
            assert!(check_with(page, "[a](gone)").unwrap_err().contains(&format!("{page}:1: ")));
        }
    }
}
