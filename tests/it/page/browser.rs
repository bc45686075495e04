//! A headless browser, driven through WebDriver: Chromium, or for one short run Firefox.

use serde_json::{Value, json};
use ureq::Agent;

use crate::support::{Home, LONG_PATIENCE, PATIENCE, Program, wait_to_succeed, wait_within};

// WebDriver's names for keys. A modifier is held until `RELEASE`.
pub const RELEASE: char = '\u{e000}';
pub const BACKSPACE: char = '\u{e003}';
pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const SHIFT: char = '\u{e008}';
pub const CTRL: char = '\u{e009}';
pub const UP: char = '\u{e013}';

/// The driver finds an element's place and clicks there later, when something else may have moved in. This function of
/// a selector swallows a click that misses, as a person would not have made it, and notes one that lands.
const AIM: &str = "(selector) => {
    window.aim = new AbortController();
    window.hasLanded = false;
    const check = (event) => {
        if (!event.isTrusted) return;
        if (event.target.closest(selector)) return void (window.hasLanded ||= event.type === 'click');
        event.preventDefault();
        event.stopImmediatePropagation();
    };
    for (const type of ['pointerdown', 'mousedown', 'click']) {
        window.addEventListener(type, check, {capture: true, signal: window.aim.signal});
    }
}";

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
        let start = || Program::spawn(home.program(driver).arg("--port=0").env("TMPDIR", home.work.path()));
        let mut driver = start();
        let port: u16 = wait_within(LONG_PATIENCE, "the driver's port", || {
            if !driver.is_running() {
                // chromedriver takes a free port of ::1, and gives up if 127.0.0.1 has one of that number in use.
                let ended = driver.finish();
                assert!(ended.stdout.contains("port not available"), "{ended:#?}");
                driver = start();
            }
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
        match self.try_post(path, &body) {
            Ok(value) => value,
            Err(error) => panic!("{error}\nfrom {path} {body}"),
        }
    }

    fn try_post(&self, path: &str, body: &Value) -> Result<Value, String> {
        let request = self.http.post(format!("{}{path}", self.url)).content_type("application/json");
        let mut response = request.send(body.to_string()).unwrap();
        let value =
            serde_json::from_str::<Value>(&response.body_mut().read_to_string().unwrap()).unwrap()["value"].take();
        if response.status().is_success() { Ok(value) } else { Err(value["message"].to_string()) }
    }

    pub fn visit(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", script(expression))
    }

    /// For a wait, which has to outlast the errors of a page that is reloading itself.
    fn look(&self, expression: &str) -> Result<Value, String> {
        self.try_post("/execute/sync", &script(expression))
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
        wait_to_succeed(PATIENCE, expression, || {
            if self.look(&format!("Boolean({expression})"))? == true { Ok(()) } else { Err("it is false".into()) }
        });
    }

    /// Types at once, wherever the focus is.
    #[track_caller]
    pub fn keys(&self, keys: &str) {
        self.type_in(":focus, body:not(:focus-within)", keys);
    }

    /// Waits until the element can be seen with this text in it.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        wait_to_succeed(PATIENCE, &format!("{text:?} in {selector}"), || {
            let shown = self.look(&format!("{}?.textContent", visible(selector)))?;
            if shown.as_str().is_some_and(|shown| shown.contains(text)) {
                return Ok(());
            }
            let alerts =
                self.look("[...document.querySelectorAll('[role=alert]:not([hidden])')].map((it) => it.innerText)")?;
            Err(format!("it has {shown}, beside the alerts {alerts}"))
        });
    }

    /// Waits until the element can be clicked, and clicks it once.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        wait_to_succeed(PATIENCE, &format!("a click on {selector}"), || {
            let element = self.find(selector)?;
            self.evaluate(&format!("({AIM})({selector:?})"));
            let clicked = self.try_post(&format!("{element}/click"), &json!({}));
            let has_landed = self.evaluate("window.aim.abort(), window.hasLanded") == true;
            if has_landed { Ok(()) } else { clicked.and(Err("it missed".into())) }
        });
    }

    /// Waits until the element has the focus, and types there.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.type_in(&format!("{selector}:focus"), keys);
    }

    #[track_caller]
    fn type_in(&self, selector: &str, keys: &str) {
        let element = wait_to_succeed(PATIENCE, selector, || self.find(selector));
        self.post(&format!("{element}/value"), json!({"text": keys}));
    }

    /// The driver's path for the element, if it can be seen.
    fn find(&self, selector: &str) -> Result<String, String> {
        let found = self.look(&visible(selector))?;
        let id = found.as_object().and_then(|element| element.values().next()?.as_str());
        Ok(format!("/element/{}", id.ok_or("it cannot be seen")?))
    }
}

fn script(expression: &str) -> Value {
    json!({"script": format!("return {expression}"), "args": []})
}

/// The element, if it can be seen.
fn visible(selector: &str) -> String {
    format!("[...document.querySelectorAll({selector:?})].find((element) => element.checkVisibility())")
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.http.delete(&self.url).call();
    }
}
