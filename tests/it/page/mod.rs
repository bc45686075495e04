//! The page in a real browser. One browser serves all the scenes, since starting it is most of their time.

mod approvals;
pub mod browser;
mod firefox;
mod frame;
mod input;
mod log;

use serde_json::json;

use self::browser::{BACKSPACE, Browser, CTRL, ENTER, RELEASE, SHIFT, TAB, UP};
use crate::support::{Gateway, Mcp, wait_until};

/// A browser that has entered the page of a gateway with one agent.
struct Scene {
    browser: Browser,
    agent: Mcp,
    gateway: Gateway,
    /// The link that it has used.
    link: String,
}

impl Scene {
    fn start() -> Self {
        Self::on(Gateway::start())
    }

    fn on(gateway: Gateway) -> Self {
        Self::in_browser(gateway, Browser::start())
    }

    fn in_browser(gateway: Gateway, browser: Browser) -> Self {
        let link = gateway.cli(&["ui"]).exits(0).stdout.trim().to_owned();
        browser.visit(&link);
        browser.sees("#nothing", "Nothing is running");
        Self { browser, agent: gateway.mcp("builder"), gateway, link }
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_person_watches_and_steps_in() {
    let Scene { gateway, agent, browser, link: first } = Scene::start();
    let link = || gateway.cli(&["ui"]).exits(0).stdout.trim().to_owned();

    answers_searches_and_stops(&browser, &agent);
    sends_keys_in_order(&browser, &agent);
    feeds_a_pipe(&browser, &agent);
    keeps_a_password(&browser, &agent, &gateway);
    withholds_a_late_password(&browser, &agent);
    shows_markup_as_text(&browser, &gateway);
    fits_a_phone(&browser, &agent);

    // The browser also logs each refusal, as of a session that was removed while it was shown.
    let console = browser.post("/se/log", json!({"type": "browser"}));
    assert_eq!(console.as_array().unwrap().iter().find(|entry| entry["source"] != "network"), None);
    let token = browser.evaluate("sessionStorage.token");
    let kept = browser.evaluate("[document.cookie, location.href, localStorage]");
    assert!(kept[0] == "" && !kept.to_string().contains(token.as_str().unwrap()), "{kept}");
    browser.evaluate("sessionStorage.clear()");
    browser.post("/refresh", json!({}));
    browser.sees("#shut", "needs a new link");
    browser.visit(&first);
    browser.sees("#shut", "used or expired");
    browser.visit(&link());
    browser.sees("#list", "Finished");
    gateway.cli(&["stop"]).exits(0);
    browser.sees("#offline", "meanwhile ui --port");
}

#[track_caller]
fn choose(browser: &Browser, id: &str) {
    browser.click(&format!("#row-{id}"));
    browser.sees("#facts", id);
    // Its tabs and the focus are settled once the address names a pane.
    browser.until(&format!("location.hash.startsWith('#/sessions/{id}/')"));
}

/// A prompt shows before its program has begun to read, and an answer that comes so soon is refused.
#[track_caller]
fn await_prompt(browser: &Browser, agent: &Mcp, id: &str, prompt: &str) {
    browser.sees("#asked", prompt);
    wait_until("the program to read", || agent.listed(id)["input"] == "blocked");
}

fn answers_searches_and_stops(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal(r#"seq 500; read -p 'Name? ' name; printf '\e[31mhello %s\e[m\n' "$name"; sleep 600; :"#);
    let newer = agent.background("sleep 600");
    browser.sees(&format!("#row-{newer}"), "builder");
    browser.sees(".row", "Name?");
    choose(browser, &id);
    browser.press("#keys", &format!("Adx{BACKSPACE}a{ENTER}"));
    browser.sees("#rows [style*=ansi-1]", "hello Ada");

    browser.click("#search");
    browser.press("#search", "49");
    browser.sees("#found", "15 lines match");
    browser.click(".match");
    browser.sees("#lines", "48\n49\n50");
    browser.click("[value=processes]");
    browser.sees("#processes .child", "sleep 600");

    browser.click("#stop");
    browser.click("#really");
    browser.sees("#standing", "Stopped");
    let polled = agent.finish(&id).has(json!({"status": "killed"}));
    assert!(polled.output().starts_with("1\n2\n") && polled.output().ends_with("hello Ada\n"), "{polled}");
    agent.act("remove", &newer).ok();
}

fn sends_keys_in_order(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal(r"stty raw -echo; printf '\e[?1h\e[?2004hready\r\n'; cat -vT");
    choose(browser, &id);
    browser.sees("#rows", "ready");
    let text = "the quick brown fox jumps over the lazy dog";
    browser.press("#keys", &format!("{text}{UP}{TAB}{CTRL}a{RELEASE}"));
    // A real paste, of what the line's field holds.
    browser.click("#line");
    browser.press("#line", &format!("pasted{CTRL}ax{RELEASE}"));
    browser.click("#terminal");
    browser.press("#keys", &format!("{CTRL}v{RELEASE}!{SHIFT}{TAB}"));
    browser.sees("#rows", &format!("{text}^[OA^I^A^[[200~pasted^[[201~!"));
    browser.sees("#list:focus", &id);
    agent.act("remove", &id).ok();
}

fn feeds_a_pipe(browser: &Browser, agent: &Mcp) {
    let id = agent.background(r"printf 10%%; read -r line; printf '\rgot %s\n' $line; cat");
    choose(browser, &id);
    browser.sees("#lines", "10%");
    await_prompt(browser, agent, &id, "10%");
    browser.press("#line", &format!("this{ENTER}"));
    browser.sees("#lines", "got this");
    browser.click("#end");
    browser.sees("#standing", "Done");
    assert_eq!(browser.evaluate("document.querySelector('#lines').textContent"), "got this\n");
}

fn keeps_a_password(browser: &Browser, agent: &Mcp, gateway: &Gateway) {
    const PASSWORD: &str = "correct-horse";
    let events = gateway.follow("builder");
    let id =
        agent.terminal(r#"read -sp 'Password: ' one; read -sp 'Again: ' two; [ $one = $two ] && echo "${#one} long""#);
    browser.sees(&format!("#row-{id}"), "Needs a password");
    choose(browser, &id);
    await_prompt(browser, agent, &id, "Password:");
    browser.press("#line[type=password]", &format!("{PASSWORD}{ENTER}"));
    await_prompt(browser, agent, &id, "Again:");
    browser.click("#terminal");
    browser.press("#keys", &format!("{PASSWORD}{ENTER}"));
    browser.sees("#rows", "13 long");
    wait_until("the exit's event", || events.stdout().contains("13 long"));

    let results = [agent.finish(&id), agent.act("log", &id), agent.act("screen", &id), agent.list()];
    let mut seen: Vec<_> = results.iter().map(|result| format!("{}{}", result.text, result.details)).collect();
    seen.extend([events.stdout(), gateway.server.stderr(), browser.evaluate("document.body.outerHTML").to_string()]);
    assert_eq!(seen.iter().find(|text| text.contains(PASSWORD)), None);
    assert_eq!(gateway.files_with(PASSWORD).first(), None);
}

fn withholds_a_late_password(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal("read -sp 'Password: '; read -p 'Name? ' name; echo \"<$name>\"");
    browser.sees(&format!("#row-{id}"), "Needs a password");
    choose(browser, &id);
    await_prompt(browser, agent, &id, "Password:");
    browser.press("#line[type=password]", "half");
    agent.act("submit", &id).ok();
    await_prompt(browser, agent, &id, "Name?");
    browser.press("#line[type=password]", &format!("way{ENTER}"));
    browser.sees("#problem", "no longer asks for a password");
    browser.press("#line[type=password]", &format!("{CTRL}a{RELEASE}{BACKSPACE}"));
    browser.press("#line[type=text]", &format!("Ada{ENTER}"));
    browser.sees("#rows", "<Ada>");
}

fn shows_markup_as_text(browser: &Browser, gateway: &Gateway) {
    const MARKUP: &str = "<img src=x class=injected>";
    let agent = gateway.mcp(MARKUP);
    let command = format!(r"printf '\e]0;stolen\a\e]8;;javascript:x\a{MARKUP}\e]8;;\a'; read");
    let title = format!("{MARKUP}\u{202e}\x1b[31m");
    let id = agent.exec(json!({"command": command, "title": title, "pty": true, "background": true})).ok().id();
    agent.begin("cron", json!({"action": "add", "at": "1d", "text": MARKUP})).reply().ok();
    let stays_text = |selector| {
        browser.sees(selector, MARKUP);
        assert_eq!(browser.evaluate("document.querySelectorAll('.injected, a').length"), 0);
    };
    choose(browser, &id);
    ["#name", "#command", "#facts", "#asked", "#rows", ".row b", ".row small", ".row code"]
        .into_iter()
        .for_each(stays_text);
    assert_eq!(
        browser.evaluate(r"/[\x1b\u202e]|stolen/.test(document.querySelector('#name').textContent + document.title)"),
        false
    );
    for (button, pane) in
        [("log", "#lines"), ("processes", "#processes"), ("tasks", "#records"), ("jobs", "#records q")]
    {
        browser.click(&format!("[value={button}]"));
        stays_text(pane);
    }
    browser.click("[value=nodes]");
    browser.sees("#records", "No nodes");
}

fn fits_a_phone(browser: &Browser, agent: &Mcp) {
    browser.resize(360, 640);
    let id = agent.background("sleep 600; :");
    let fits = |pane: &str, text| {
        browser.sees(pane, text);
        assert_eq!(browser.evaluate(&format!("document.querySelector('{pane}').scrollWidth <= 360")), true, "{text}");
    };
    for (place, text) in [("tasks", "Started"), ("jobs", "Schedule")] {
        browser.click(&format!("[value={place}]"));
        fits("#records", text);
    }
    browser.click("[value=sessions]");
    browser.click("#back");
    choose(browser, &id);
    browser.click("[value=processes]");
    fits("#processes", "Memory");
    browser.cdp("Emulation.clearDeviceMetricsOverride", json!({}));
}
