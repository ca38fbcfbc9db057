//! A headless Chromium, driven over its DevTools pipe.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use base64ct::{Base64, Encoding};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);
/// A small laptop's screen, on which a report must show its answer.
pub(super) const WIDTH: u32 = 1280;
const HEIGHT: u32 = 800;

pub(super) struct Browser {
    /// The DevTools events since the page was opened.
    pub(super) events: Vec<Value>,
    process: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
}

impl Browser {
    /// Starts Chromium, with its profile and its downloads in `folder`. It can resolve no name.
    pub(super) fn start(folder: &Path) -> Result<Self> {
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--hide-scrollbars"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"])
            // Its sandbox does not start as root, and it opens only pages that we made.
            .arg("--no-sandbox")
            .arg(format!("--user-data-dir={}", folder.join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (commands, output) = (process.stdin.take().unwrap(), process.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let frames = BufReader::new(output).split(0).map_while(Result::ok);
            let mut messages = frames.filter_map(|frame| serde_json::from_slice(&frame).ok());
            messages.try_for_each(|message| sender.send(message))
        });
        let mut browser =
            Self { events: Vec::new(), process, commands, messages, session: None, calls: 0 };

        let downloads = json!({"behavior": "allow", "downloadPath": folder, "eventsEnabled": true});
        browser.call("Browser.setDownloadBehavior", downloads)?;
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))?;
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)?["sessionId"].clone());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}))?;
        }
        browser.resize(WIDTH)?;
        Ok(browser)
    }

    pub(super) fn open(&mut self, file: &Path) -> Result<()> {
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}))?;
        self.wait_for(|event| event["method"] == "Page.loadEventFired").map(drop)
    }

    pub(super) fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let request = json!({"expression": expression, "returnByValue": true});
        let answer = self.call("Runtime.evaluate", request)?;
        let failure = &answer["exceptionDetails"];
        ensure!(
            failure.is_null(),
            "{}",
            failure["exception"]["description"].as_str().unwrap_or("?")
        );
        Ok(answer["result"]["value"].clone())
    }

    /// Moves the mouse onto the element that an expression gives, and clicks if asked to.
    pub(super) fn point_at(&mut self, element: &str, click: bool) -> Result<()> {
        let middle = self.evaluate(&format!(
            "(element => {{
                element.scrollIntoView({{ block: 'center', inline: 'center' }});
                const box = element.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }})({element})"
        ))?;
        for kind in &["mouseMoved", "mousePressed", "mouseReleased"][..if click { 3 } else { 1 }] {
            let button = if *kind == "mouseMoved" { "none" } else { "left" };
            let event = json!({
                "type": kind, "x": middle[0], "y": middle[1], "button": button, "clickCount": 1,
            });
            self.call("Input.dispatchMouseEvent", event)?;
        }
        Ok(())
    }

    pub(super) fn prefer(&mut self, scheme: &str) -> Result<()> {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", features).map(drop)
    }

    pub(super) fn resize(&mut self, width: u32) -> Result<()> {
        let size =
            json!({"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size).map(drop)
    }

    pub(super) fn screenshot(&mut self, file: &Path) -> Result<()> {
        let height = self.evaluate("Math.min(document.documentElement.scrollHeight, 16000)")?;
        let clip = json!({"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1});
        let request = json!({"captureBeyondViewport": true, "clip": clip});
        let image = self.call("Page.captureScreenshot", request)?;
        let png = Base64::decode_vec(image["data"].as_str().context("no image")?);
        Ok(std::fs::write(file, png.ok().context("the image is not base64")?)?)
    }

    /// Waits for the first wanted event since the page was opened.
    pub(super) fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            if let Some(event) = self.events.iter().find(|event| wanted(event)) {
                return Ok(event.clone());
            }
            let event = self.receive()?;
            self.events.push(event);
        }
    }

    pub(super) fn call(&mut self, method: &str, parameters: Value) -> Result<Value> {
        self.calls += 1;
        let mut command = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes())?;
        loop {
            let message = self.receive().with_context(|| format!("no answer to {method}"))?;
            if message["id"] == self.calls {
                ensure!(message["error"].is_null(), "{method}: {}", message["error"]);
                return Ok(message["result"].clone());
            }
            self.events.push(message);
        }
    }

    fn receive(&self) -> Result<Value> {
        self.messages.recv_timeout(PATIENCE).context("Chromium has stopped")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        if self.call("Browser.close", json!({})).is_err() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}
