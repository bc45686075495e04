//! Approvals, stored rules, the audit trail and notifications.

use serde_json::json;

use super::Scene;
use super::browser::Browser;
use crate::support::{BINARY, Gateway, Mcp};

fn asking() -> Scene {
    Scene::on(Gateway::with(json!({"tools": {"exec": {"mode": "ask"}}})))
}

/// The selector of the command's card, and its session.
fn pending(agent: &Mcp, command: &str) -> (String, String) {
    let reply =
        agent.exec(json!({"command": command, "pty": true, "yieldMs": 10})).has(json!({"status": "approval-pending"}));
    (format!("#approval-{}", reply.string("approvalId")), reply.id())
}

fn answer(browser: &Browser, card: &str, consent: &str) {
    browser.click(&format!("{card} [value={consent}][aria-disabled=false]"));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_person_answers_what_they_have_seen_on_a_slow_phone() {
    let Scene { browser, agent, gateway, .. } = asking();
    browser.resize(375, 667);
    browser.delay(250);
    let (first, allowed) = pending(&agent, "touch first");
    let (second, denied) = pending(&agent, "touch other");
    browser.sees(&first, gateway.work.path().file_name().unwrap().to_str().unwrap());
    browser.sees(&second, "touch other");

    // This clicks the next card at the moment when it takes the first one's place.
    browser.evaluate(&format!(
        "new MutationObserver(() => document.querySelector('{second} [value=once]')?.click())
            .observe(document.querySelector('#approvals'), {{childList: true}})"
    ));
    answer(&browser, &first, "once");
    browser.until(&format!("!document.querySelector('{first}')"));
    agent.finish(&allowed).has(json!({"exitCode": 0}));
    let armed = format!("document.querySelector('{second} [value=once][aria-disabled=false]')");
    browser.until(&armed);
    browser.evaluate(&format!("{armed}.dispatchEvent(new MouseEvent('click', {{detail: 2}}))"));
    answer(&browser, &second, "deny");
    browser.sees("#told", "Denied: touch other");
    agent.finish(&denied).has(json!({"status": "failed"}));
    browser.sees(&format!("#row-{denied}"), "Did not run");
    assert!(gateway.work.path().join("first").exists() && !gateway.work.path().join("other").exists());

    let (third, _) = pending(&agent, "touch third");
    browser.sees(&third, "Always stores");
    answer(&browser, &third, "always");
    browser.click("[value=rules]");
    browser.sees("#records", "touch");
    browser.click("#records button");
    browser.sees("#records", "No stored rules");
    browser.click("[value=audit]");
    browser.sees("#records", "Denied");
    browser.sees("#records [data-heading='Answered by']", "page");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_hidden_tab_notifies_without_output_and_a_click_leads_there() {
    let Scene { browser, agent, gateway, .. } = asking();
    browser.cdp("Browser.grantPermissions", json!({"permissions": ["notifications"]}));
    browser.click("#notify");
    browser.until("document.querySelector('#notify').ariaPressed === 'true'");
    browser.evaluate(
        "window.shown = [], window.Notification = class extends Notification {
            constructor(...words) { super(...words); shown.push(this); }
        }, null",
    );
    browser.click("[value=jobs]");
    browser.post("/window/minimize", json!({}));
    browser.until("document.hidden");

    let (card, id) = pending(&agent, "touch mark; until [ -e go ]; do sleep 0.1; done; read -p 'Launch code? '");
    browser.until("shown.length === 1");
    browser.post("/window/maximize", json!({}));
    browser.evaluate("shown[0].dispatchEvent(new Event('click'))");
    browser.sees(&format!("{card}:focus"), "Launch code?");
    answer(&browser, &card, "once");
    browser.post("/window/minimize", json!({}));
    browser.until("document.hidden");
    std::fs::write(gateway.work.path().join("go"), "").unwrap();
    browser.until("shown.length === 2");
    let expected =
        ["A command needs approval: Agent builder".into(), format!("Session {id} needs an answer: Agent builder")];
    assert_eq!(browser.evaluate("shown.map(({title, body}) => `${title}: ${body}`)"), json!(expected));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_page_from_inside_a_session_says_that_it_cannot_answer() {
    let gateway = Gateway::start();
    let agent = gateway.mcp("builder");
    let made = agent.run(format!("MEANWHILE_HOME={:?} {BINARY:?} ui 2>/dev/null", gateway.path)).ok();
    gateway.configure(json!({"tools": {"exec": {"mode": "ask"}}}));
    let (card, _) = pending(&agent, "touch mark");
    let browser = Browser::start();
    browser.visit(made.output().trim());
    browser.sees(&card, "made inside a session");
    assert_eq!(browser.evaluate("document.querySelectorAll('#approvals button').length"), 0);
}

#[test]
#[ignore = "needs chromium, chromedriver, bubblewrap and busybox"]
fn a_connections_card_shows_its_host_and_its_command() {
    let sandbox = json!({"mode": "all", "workspaceAccess": "rw", "askForDomains": true});
    let Scene { browser, agent, gateway: _gateway, .. } =
        Scene::on(Gateway::with(json!({"agents": {"defaults": {"sandbox": sandbox}}})));
    let id = agent.background("busybox wget -q http://new.invalid/");
    browser.sees("#approvals pre", "connect to new.invalid:80");
    browser.sees("#approvals dd", "busybox wget");
    answer(&browser, "#approvals", "deny");
    agent.finish(&id).has(json!({"exitCode": 1}));
    browser.click("[value=audit]");
    browser.sees("#records", "connect to new.invalid:80");
}
