//! Headless Chromium, through chromedriver.

use std::{
    env,
    net::UdpSocket,
    os::unix::fs::MetadataExt,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tallymark_redis_rig::{free_port, wait_until};

use super::http::{ask, connect};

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

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    /// The value of an expression, or of the promise that it gives.
    pub fn value(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    pub fn text(&self, selector: &str) -> String {
        let text = self.value(&format!("document.querySelector({}).innerText", json!(selector)));
        text.as_str().unwrap().into()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        wait_until(&format!("{text:?} in {selector}"), || self.text(selector).contains(text));
    }

    pub fn click(&self, selector: &str) {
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
