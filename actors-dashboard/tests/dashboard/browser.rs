//! Headless Chromium, through WebDriver. With `ACTORS_SCREENSHOTS` set to a folder, tests leave pictures there.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::rig::{agent, until};

pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const ESCAPE: &str = "\u{e00c}";

pub(crate) struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    pub(crate) fn start() -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver must be on the PATH");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))
            .unwrap();
        std::thread::spawn(|| lines.count());

        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session") };
        // Its sandbox cannot start as root or in most containers, and it opens only our own page.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.emulate(1280, "light");
        browser
    }

    #[track_caller]
    fn post(&self, command: &str, body: Value) -> Value {
        let mut response =
            agent().post(format!("{}{command}", self.session)).send(body.to_string()).unwrap();
        let mut reply: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        assert_eq!(response.status(), 200, "{reply}");
        reply["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub(crate) fn emulate(&self, width: u32, scheme: &str) {
        let size =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    pub(crate) fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until an element that matches is shown with this text in it.
    #[track_caller]
    pub(crate) fn sees(&self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        let script = format!(
            "[...document.querySelectorAll({selector})].some(it => it.checkVisibility() && it.textContent.includes({text}))"
        );
        until(|| (self.evaluate(&script) == true).then_some(()));
    }

    pub(crate) fn press(&self, keys: &str) {
        let stroke =
            |key: char| ["keyDown", "keyUp"].map(|action| json!({ "type": action, "value": key }));
        let actions = Value::from_iter(keys.chars().flat_map(stroke));
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": actions }] }),
        );
    }

    /// Presses Tab until the focus is on what has this text or label.
    #[track_caller]
    pub(crate) fn tab_to(&self, text: &str) {
        let is_there = |_| {
            self.press(TAB);
            self.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
                == text
        };
        assert!((0..60).any(is_there), "the keyboard does not reach {text:?}");
    }

    /// Fails after a script's error, a breach of the page's policy, or a request that failed.
    #[track_caller]
    pub(crate) fn assert_no_errors(&self) {
        assert_eq!(self.post("/se/log", json!({ "type": "browser" })), json!([]));
    }

    pub(crate) fn screenshot(&self, name: &str) {
        if let Ok(folder) = std::env::var("ACTORS_SCREENSHOTS") {
            let picture =
                self.devtools("Page.captureScreenshot", json!({ "captureBeyondViewport": true }));
            let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
            std::fs::write(format!("{folder}/{name}.png"), picture).unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = agent().delete(&self.session).call();
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
