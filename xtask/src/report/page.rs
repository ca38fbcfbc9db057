//! What must hold of every report.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::browser::{Browser, WIDTH};

const INSPECT: &str = include_str!("inspect.js");
const LEAST_CONTRAST: f64 = 4.5;

/// Checks `folder/report.html`, and leaves screenshots and an exported chart in `scratch`.
pub(super) fn check(browser: &mut Browser, folder: &Path, scratch: &Path) -> Result<()> {
    let name = folder.file_name().context("a folder has no name")?.display();
    browser.prefer("light")?;
    open(browser, &folder.join("report.html"))?;
    none(&browser.evaluate("inspectOpening()")?)?;
    browser.evaluate("unfold()")?;
    let charts = browser.evaluate("inspectCharts()")?;
    none(&charts["faults"])?;
    ensure!(charts["views"].as_u64() > Some(0), "it has no chart");
    themes(browser, |look| scratch.join(format!("{name}-{look}.png")))?;
    tooltips(browser)?;
    none(&browser.evaluate("inspectSorting()")?)?;

    browser.resize(400)?;
    let overflow = browser.evaluate("document.documentElement.scrollWidth - innerWidth")?;
    ensure!(overflow.as_f64() <= Some(0.0), "on a phone it is {overflow} pixels too wide");
    browser.resize(WIDTH)?;
    is_self_contained(browser)?;
    export(browser, folder, scratch)?;
    println!("{name}: {} charts", charts["views"]);
    Ok(())
}

/// Doubles a label, to show that the check for collisions can fail.
pub(super) fn check_the_check(browser: &mut Browser, folder: &Path) -> Result<()> {
    open(browser, &folder.join("report.html"))?;
    browser
        .evaluate("(label => label.after(label.cloneNode(true)))(all(document, '.label')[0])")?;
    let faults = browser.evaluate("unfold(), inspectCharts().faults")?;
    ensure!(faults.to_string().contains("covers"), "a doubled label was not noticed");
    Ok(())
}

/// `name` is shown as it is in the heading, a table and a tooltip, and has made no element.
pub(super) fn check_stays_text(browser: &mut Browser, folder: &Path, name: &str) -> Result<()> {
    open(browser, &folder.join("report.html"))?;
    let name = json!(name);
    let shown = browser.evaluate(&format!(
        "all(document, 'h1').some(heading => heading.textContent.includes({name}))
            && all(document, 'td').some(cell => cell.textContent.includes({name}))
            && all(document, '.mark').some(mark => mark.dataset.tip.includes({name}))"
    ))?;
    ensure!(shown == true, "{name} is not shown as text");
    let made = browser.evaluate("all(document, 'b, img, script, [onmouseover]').length")?;
    ensure!(made == 1, "{name} has become markup");
    Ok(())
}

fn open(browser: &mut Browser, file: &Path) -> Result<()> {
    browser.open(file)?;
    browser.evaluate(INSPECT).map(drop)
}

fn none(faults: &Value) -> Result<()> {
    ensure!(faults.as_array().is_some_and(Vec::is_empty), "{faults:#}");
    Ok(())
}

fn themes(browser: &mut Browser, file: impl Fn(&str) -> std::path::PathBuf) -> Result<()> {
    let expect = |browser: &mut Browser, light: bool| {
        let colours = browser.evaluate("inspectColours()")?;
        ensure!((colours["paper"].as_f64() > Some(0.5)) == light, "the wrong theme is showing");
        ensure!(colours["contrast"].as_f64() >= Some(LEAST_CONTRAST), "faint text: {colours}");
        Ok(())
    };
    expect(browser, true)?;
    browser.screenshot(&file("light"))?;
    browser.call("Emulation.setEmulatedVisionDeficiency", json!({"type": "achromatopsia"}))?;
    browser.screenshot(&file("grey"))?;
    browser.call("Emulation.setEmulatedVisionDeficiency", json!({"type": "none"}))?;
    browser.prefer("dark")?;
    expect(browser, false)?;
    browser.screenshot(&file("dark"))?;
    browser.point_at("document.getElementById('theme')", true)?;
    expect(browser, true)
}

fn tooltips(browser: &mut Browser) -> Result<()> {
    const SHOWING: &str = "(tip => tip.checkVisibility() ? tip.textContent : null)\
                           (document.getElementById('tooltip'))";
    const LABEL: &str = "all(document, '.view:not([hidden]) .mark text')[0]";
    browser.point_at(LABEL, false)?;
    let (tip, label) =
        (browser.evaluate(SHOWING)?, browser.evaluate(&format!("{LABEL}.textContent"))?);
    let start: String = label.as_str().unwrap_or("?").chars().take(3).collect();
    ensure!(
        tip.as_str().is_some_and(|tip| tip.starts_with(&start)),
        "{label} has the tooltip {tip}"
    );
    browser.point_at("all(document, 'h2')[0]", false)?;
    ensure!(browser.evaluate(SHOWING)?.is_null(), "a tooltip stays");
    browser.evaluate(&format!("{LABEL}.parentNode.focus()"))?;
    ensure!(browser.evaluate(SHOWING)? == tip, "the keyboard gets no tooltip");
    Ok(())
}

/// Checks that the page has requested nothing but itself, and that its script has not failed.
fn is_self_contained(browser: &Browser) -> Result<()> {
    let mut requests = Vec::new();
    for event in &browser.events {
        let details = &event["params"];
        match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => requests.push(&details["request"]["url"]),
            "Runtime.exceptionThrown" | "Log.entryAdded" => anyhow::bail!("{details}"),
            _ => {}
        }
    }
    // The `data:` URLs are its empty icon, and the filter with which Chromium takes the colour out.
    requests.retain(|url| !url.as_str().is_some_and(|url| url.starts_with("data:")));
    ensure!(requests.len() == 1, "it asked for {requests:?}");
    Ok(())
}

/// The saved chart, and the same one's file in `charts/`, must stand alone.
fn export(browser: &mut Browser, folder: &Path, scratch: &Path) -> Result<()> {
    let texts = "all(all(document, '.view:not([hidden]) svg, :root.chart')[0], 'text')\
                 .map(text => [text.textContent, getComputedStyle(text).fill])";
    let on_the_page = browser.evaluate(texts)?;
    browser.point_at("all(document, '.export')[0]", true)?;
    let begun = browser.wait_for(|event| event["method"] == "Browser.downloadWillBegin")?;
    browser.wait_for(|event| {
        event["method"] == "Browser.downloadProgress" && event["params"]["state"] == "completed"
    })?;
    let name = begun["params"]["suggestedFilename"].as_str().context("a download has no name")?;
    browser.prefer("light")?;
    for file in [scratch.join(name), folder.join("charts").join(name)] {
        open(browser, &file)?;
        let broken = browser.evaluate("all(document, 'parsererror').length")? != 0;
        ensure!(!broken && browser.evaluate(texts)? == on_the_page, "{} differs", file.display());
        none(&browser.evaluate("collisions(document.documentElement)")?)?;
    }
    Ok(std::fs::remove_file(scratch.join(name))?)
}
