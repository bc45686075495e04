//! The list, the tables, addresses, and the ways in and back.

use rustix::process::Signal;
use serde_json::json;

use super::{Scene, choose};
use crate::support::{Gateway, Program, kernel};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_list_and_the_tables_are_exact_and_current() {
    let scene = Scene::on(Gateway::with(json!({"tools": {"exec": {"killGraceMs": 60_000}}})));
    a_question_sorts_above_idle_shells(&scene);
    agents_of_like_folders_are_told_apart(&scene);
    reversing_characters_are_spelled_out(&scene);
    ports_are_listed_and_a_selection_pauses_the_processes(&scene);
    a_stop_shows_and_the_focus_is_kept(&scene);
    schedules_are_exact_and_an_old_table_says_so(&scene);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn ports_on_a_node_are_listed() {
    let (gateway, _node) = crate::node::paired(&[]);
    ports_are_listed_and_a_selection_pauses_the_processes(&Scene::on(gateway));
}

fn a_question_sorts_above_idle_shells(Scene { browser, agent, .. }: &Scene) {
    let asker = agent.terminal("read; read -p 'Upgrade? [y/N] '");
    let shells = [agent.terminal("PS1='$ ' sh"), agent.terminal("bash --norc")];
    agent.act("submit", &asker).ok();
    shells.iter().for_each(|id| browser.sees(&format!("#row-{id}"), "At a prompt"));
    browser.sees(".row", "Upgrade?");
    browser.until("document.title === '(1) meanwhile'");
    agent.act("submit", &asker).ok();
    browser.until("document.querySelector('#needy').hidden");
}

fn agents_of_like_folders_are_told_apart(Scene { browser, gateway, .. }: &Scene) {
    for folder in ["shop/api", "blog/api"] {
        gateway.mcp(&format!("main@/srv/{folder}")).background("true");
    }
    browser.sees("#list", "main@shop/api");
    browser.sees("#list", "main@blog/api");
}

fn reversing_characters_are_spelled_out(Scene { browser, agent, .. }: &Scene) {
    let id = agent.background(r"printf 'safe\342\200\256txt.exe\n'");
    browser.sees(&format!("#row-{id} code"), r"safe\u{202e}txt.exe");
}

fn ports_are_listed_and_a_selection_pauses_the_processes(Scene { browser, agent, .. }: &Scene) {
    let id = agent.background(
        r#"python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); input(); s.close(); input()'"#,
    );
    let row = format!("document.querySelector('#row-{id} small')?.textContent");
    browser.until(&format!(r"/:\d+/.test({row})"));
    let port = browser.evaluate(&format!(r"{row}.match(/:\d+/)[0]"));
    browser.click("#filter");
    browser.press("#filter", port.as_str().unwrap());
    browser.until("document.querySelectorAll('.row').length === 1");
    choose(browser, &id);
    browser.click("[value=processes]");
    browser.sees("#processes", "Listens on ");
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#processes table'))");
    browser.sees("#processes .stale", "Paused");
    agent.act("submit", &id).ok();
    browser.sees("#no-match", "No session");
    browser.evaluate("getSelection().empty()");
    browser.sees("#processes", "no port");
    browser.evaluate("Object.assign(document.querySelector('#filter'), {value: ''}).dispatchEvent(new Event('input'))");
}

fn a_stop_shows_and_the_focus_is_kept(Scene { browser, agent, .. }: &Scene) {
    let id = agent.terminal("trap '' TERM HUP; read -p 'Ready? '");
    browser.sees(&format!("#row-{id}"), "Ready?");
    choose(browser, &id);
    browser.click("#stop");
    browser.click("#really");
    browser.sees(&format!("#row-{id}"), "Stopping");
    browser.sees("#standing", "Stopping");
    kernel::signal(agent.act("poll", &id).number("pid").try_into().unwrap(), Signal::KILL);
    browser.sees("#standing", "Stopped");

    // Its input may close a frame before its end is known, or long before.
    let id = agent.background("cat; sleep 600");
    choose(browser, &id);
    browser.until("document.activeElement.id === 'line'");
    agent.process("write", &id, json!({"data": "", "eof": true})).ok();
    browser.sees("#name:focus", "cat");

    let id = agent.terminal("read -p 'Ready? '");
    choose(browser, &id);
    browser.until("document.activeElement.id === 'keys'");
    agent.act("submit", &id).ok();
    browser.sees("#name:focus", "read");
    agent.act("remove", &id).ok();
    browser.sees("#nothing", "no longer listed");
    browser.until("document.activeElement.id === 'list'");
}

fn schedules_are_exact_and_an_old_table_says_so(Scene { browser, agent, .. }: &Scene) {
    for (field, when) in [("everyMs", json!(9_000_000)), ("everyMs", json!(1500)), ("at", json!("71h"))] {
        agent.begin("cron", json!({"action": "add", field: when, "text": field})).reply().ok();
    }
    browser.click("[value=jobs]");
    browser.sees("#records", "every 2h 30m");
    browser.sees("#records", "every 1.5s");
    let next = "Date.parse(document.querySelector('#records tbody tr:last-child [data-heading=Next]').textContent)";
    assert_eq!(browser.evaluate(&format!("Math.round(({next} - Date.now()) / 600000)")), 71 * 6);
    browser.set_offline(true);
    browser.sees("#records .stale", "did not answer. This is from");
    browser.set_offline(false);
    browser.until("document.querySelector('#offline').hidden");
    browser.delay(4000);
    browser.sees("#slow", "The list is from");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_place_outlasts_a_reload_a_new_tab_and_the_gateway() {
    let Scene { browser, agent, gateway, .. } = Scene::start();
    browser.resize(375, 667);
    let id = agent.background("sleep 600; :");
    let other = agent.background("echo other; sleep 600");
    choose(&browser, &id);
    browser.click("[value=processes]");
    browser.sees("#processes", "sleep 600");
    browser.post("/back", json!({}));
    choose(&browser, &other);
    browser.sees("#log", "other");
    browser.click("#back");
    choose(&browser, &id);
    browser.sees("#processes", "sleep 600");
    browser.post("/refresh", json!({}));
    browser.sees("#processes", "sleep 600");

    let address = browser.evaluate("location.href");
    assert!(address.as_str().unwrap().ends_with(&format!("/#/sessions/{id}/processes")), "{address}");
    let tab = browser.post("/window/new", json!({"type": "tab"}));
    browser.post("/window", json!({"handle": tab["handle"]}));
    browser.resize(375, 667);
    browser.visit(address.as_str().unwrap());
    browser.sees("#processes", "sleep 600");
    browser.post("/back", json!({}));
    browser.sees("#list", &other);

    browser.click("[value=tasks]");
    drop(agent);
    gateway.cli(&["stop"]).exits(0);
    browser.sees("#again", "--port");
    let command = browser.evaluate("document.querySelector('#again').textContent");
    let link = Program::run(gateway.program("sh").args(["-c", command.as_str().unwrap()])).exits(0).stdout;
    browser.visit("about:blank");
    browser.visit(link.trim());
    browser.sees("#records", &id);
}
