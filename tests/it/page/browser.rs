//! A headless browser, driven through WebDriver: Chromium, or for one short run Firefox.

use serde_json::{Value, json};
use ureq::Agent;

use crate::support::{Home, LONG_PATIENCE, Program, wait_for, wait_until};

// WebDriver's names for keys. A modifier is held until `RELEASE`.
pub const RELEASE: char = '\u{e000}';
pub const BACKSPACE: char = '\u{e003}';
pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const SHIFT: char = '\u{e008}';
pub const CTRL: char = '\u{e009}';
pub const UP: char = '\u{e013}';

pub struct Browser {
    http: Agent,
    url: String,
    _driver: Program,
    _home: Home,
}

impl Browser {
    pub fn start() -> Self {
        let mut args = vec!["--headless", "--disable-gpu", "--disable-component-update", "--window-size=1200,800"];
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        Self::drive("chromedriver", "successfully on port ", json!({"goog:chromeOptions": {"args": args}}))
    }

    pub fn firefox() -> Self {
        let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/target/geckodriver/bin/geckodriver");
        let args = ["--headless", "--width=1200", "--height=800"];
        Self::drive(driver, "Listening on 127.0.0.1:", json!({"moz:firefoxOptions": {"args": args}}))
    }

    /// Starts a driver, which prints its port after these words, and a browser in it.
    fn drive(driver: &str, before_port: &str, capabilities: Value) -> Self {
        let home = Home::new();
        let driver = Program::spawn(home.program(driver).arg("--port=0").env("TMPDIR", home.work.path()));
        let port: u16 = wait_for("the driver's port", || {
            driver.stdout().split_once(before_port)?.1.split_once(['.', '\n'])?.0.parse().ok()
        });
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let http = config.timeout_global(Some(LONG_PATIENCE)).build().into();
        let mut browser = Self { http, url: format!("http://127.0.0.1:{port}/session"), _driver: driver, _home: home };
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let request = self.http.post(format!("{}{path}", self.url)).content_type("application/json");
        let mut response = request.send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn visit(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// A command of Chromium's DevTools protocol.
    #[track_caller]
    pub fn cdp(&self, name: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": name, "params": params}))
    }

    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.cdp("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Makes the answer to each request take at least this long.
    pub fn delay(&self, ms: u32) {
        self.emulate_network(false, ms);
    }

    /// Makes each new request fail, or ends that and any delay.
    pub fn set_offline(&self, is_offline: bool) {
        self.emulate_network(is_offline, 0);
    }

    fn emulate_network(&self, is_offline: bool, delay_ms: u32) {
        self.cdp("Network.enable", json!({}));
        let conditions =
            json!({"offline": is_offline, "latency": delay_ms, "downloadThroughput": -1, "uploadThroughput": -1});
        self.cdp("Network.emulateNetworkConditions", conditions);
    }

    /// Waits until the expression is true.
    #[track_caller]
    pub fn until(&self, expression: &str) {
        wait_until(expression, || self.evaluate(&format!("Boolean({expression})")) == true);
    }

    /// Types at once, wherever the focus is.
    #[track_caller]
    pub fn keys(&self, keys: &str) {
        self.act(":focus, body:not(:focus-within)", "value", json!({"text": keys}));
    }

    /// The element, if it can be seen.
    fn visible(selector: &str) -> String {
        format!("[...document.querySelectorAll({selector:?})].find((element) => element.checkVisibility())")
    }

    /// Waits until the element can be seen with this text in it.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        wait_until(&format!("{text:?} in {selector}"), || {
            let shown = self.evaluate(&format!("{}?.textContent", Self::visible(selector)));
            shown.as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let element =
            wait_for(selector, || self.evaluate(&Self::visible(selector)).as_object()?.values().next().cloned());
        self.post(&format!("/element/{}/{action}", element.as_str().unwrap()), body);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Waits until the element has the focus, and types there.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(&format!("{selector}:focus"), "value", json!({"text": keys}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.http.delete(&self.url).call();
    }
}
