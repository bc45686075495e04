//! A short run in a second engine.

use serde_json::json;

use super::browser::{Browser, ENTER};
use super::{Scene, await_prompt, choose};
use crate::support::Gateway;

#[test]
#[ignore = "needs firefox-esr, and geckodriver from scripts/test"]
fn a_person_answers_reloads_and_reads_in_firefox() {
    let Scene { browser, agent, gateway: _gateway, .. } = Scene::in_browser(Gateway::start(), Browser::firefox());
    let id = agent.terminal(r#"read -p 'Name? ' name; read -sp 'Password: ' word; echo "$name ${#word}"; sleep 600"#);
    choose(&browser, &id);
    browser.sees("#asked", "Name?");
    browser.click("#terminal");
    browser.press("#keys", &format!("Ada{ENTER}"));
    browser.sees("#asked", "Password:");
    browser.post("/refresh", json!({}));
    await_prompt(&browser, &agent, &id, "Password:");
    browser.click("#line");
    browser.press("#line", &format!("horse{ENTER}"));
    browser.sees("#rows", "Ada 5");

    let failed = agent.background("seq 20000; echo 'error: no such thing'; seq 20000; exit 1");
    agent.finish(&failed);
    choose(&browser, &failed);
    browser.sees("#log", "error: no such thing");
}
