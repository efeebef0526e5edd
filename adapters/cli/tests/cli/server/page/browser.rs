//! Headless Chromium, through chromedriver.

use std::{
    env,
    net::UdpSocket,
    os::unix::fs::MetadataExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tallymark_redis_rig::{free_port, wait_until};

use crate::server::http::{ask, connect};

pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const END: char = '\u{e010}';
pub const HOME: char = '\u{e011}';
pub const LEFT: char = '\u{e012}';
pub const RIGHT: char = '\u{e014}';

pub struct Browser {
    port: u16,
    session: String,
    driver: Child,
    _claim: UdpSocket,
}

impl Browser {
    /// Names that end in `.test` lead to loopback, and no others resolve.
    pub fn start() -> Self {
        let (port, _claim) = free_port();
        let mut driver = Command::new("chromedriver");
        let driver =
            driver.arg(format!("--port={port}")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut browser =
            Self { port, session: String::new(), driver: driver.spawn().unwrap(), _claim };
        wait_until("chromedriver", || connect(port).is_ok());
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--window-size=1200,900",
            "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let is_root = std::fs::metadata("/proc/self").unwrap().uid() == 0;
        arguments.extend(is_root.then_some("--no-sandbox"));
        let path = env::var_os("PATH").unwrap();
        let binary = env::split_paths(&path).map(|it| it.join("chromium")).find(|it| it.exists());
        let options = json!({ "binary": binary.expect("chromium on the PATH"), "args": arguments });
        let wanted =
            json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "ALL" } });
        let started = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    /// Loads it afresh, even if only the fragment differs.
    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": "about:blank" }));
        self.call("/url", json!({ "url": url }));
    }

    /// The value of an expression, or of the promise that it gives.
    pub fn value(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// What can be seen of the first match, with single spaces between its words.
    pub fn text(&self, selector: &str) -> String {
        let text = self.value(&format!(
            "[document.querySelector({})].filter(it => it?.checkVisibility()).map(it => it.innerText).join()",
            json!(selector)
        ));
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) {
        let seen = self.text(selector);
        assert!(seen.contains(text), "{selector} lacks {text:?}: {seen:?}");
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.text(selector).contains(text) {
            assert!(Instant::now() < deadline, "no {text:?} in {selector}: {}", self.text("body"));
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits until each part has had its first answer, and so no longer moves the others.
    pub fn settle(&self) {
        let is_busy = "!!document.querySelector('#content:not([hidden]) [aria-busy=true]')";
        wait_until("the page to load", || self.value(is_busy) == false);
    }

    /// Types into whatever has the focus.
    pub fn press(&self, keys: impl IntoIterator<Item = char>) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let strokes = Vec::from_iter(keys.into_iter().flat_map(stroke));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes });
        self.call("/actions", json!({ "actions": [keyboard] }));
    }

    pub fn has_focus(&self, selector: &str) -> bool {
        self.value(&format!("document.activeElement.matches({})", json!(selector))) == true
    }

    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        self.settle();
        let is_there = |_| {
            self.press([TAB]);
            self.has_focus(selector)
        };
        assert!((0..60).any(is_there), "the Tab key does not reach {selector}");
    }

    /// A command of Chromium's DevTools protocol.
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub fn click(&self, selector: &str) {
        self.settle();
        self.call(&format!("{}/click", self.element(selector)), json!({}));
    }

    pub fn fill(&self, selector: &str, keys: &str) {
        let element = self.element(selector);
        self.call(&format!("{element}/clear"), json!({}));
        self.call(&format!("{element}/value"), json!({ "text": keys }));
    }

    /// What the page has logged, which includes its errors and what its policy has blocked.
    pub fn log(&self) -> Value {
        self.call("/se/log", json!({ "type": "browser" }))
    }

    fn element(&self, selector: &str) -> String {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    fn call(&self, path: &str, body: Value) -> Value {
        let request = format!("POST /session{}{path}", self.session);
        ask(self.port, &request, &body.to_string()).unwrap().ok().json()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ask(self.port, &format!("DELETE /session{}", self.session), "");
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
