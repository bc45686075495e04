//! Reading a session's output: the log, its errors, its download and its search.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::browser::{Browser, ENTER, UP};
use super::{Scene, choose};
use crate::support::{Home, LONG_PATIENCE, Mcp, wait_within};

const PAGE_UP: &str = "\u{e00e}";
const END: &str = "\u{e010}";
const HOME: &str = "\u{e011}";

/// The rows that are at least partly within the pane.
const IN_VIEW: &str = "[...document.querySelectorAll('#lines > div')].filter((row) => {
    const [box, pane] = [row.getBoundingClientRect(), document.querySelector('#log').getBoundingClientRect()];
    return box.bottom > pane.top && box.top < pane.bottom;
})";

#[track_caller]
fn sees_row(browser: &Browser, text: &str) {
    browser.until(&format!("{IN_VIEW}.some((row) => row.textContent.includes({text:?}))"));
}

fn top_row(browser: &Browser) -> Value {
    browser.evaluate(&format!("{IN_VIEW}[0]?.textContent"))
}

fn search(browser: &Browser, words: &str) {
    browser.click("#search");
    browser.press("#search", words);
}

fn say(agent: &Mcp, id: &str, line: &str) {
    agent.begin("process", json!({"action": "submit", "sessionId": id, "data": line})).reply().ok();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_person_reads_a_log() {
    let Scene { browser, agent, gateway: _gateway, .. } = Scene::start();
    scrolls_and_downloads_a_long_log(&browser, &agent);
    keeps_the_place_and_the_selection(&browser, &agent);
    redraws_several_lines(&browser, &agent);
    opens_a_failure_at_its_likeliest_error(&browser, &agent);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_person_searches_a_log() {
    let Scene { browser, agent, gateway: _gateway, .. } = Scene::start();
    keeps_results_live_and_with_their_session(&browser, &agent);
    reaches_every_match_and_its_context(&browser, &agent);
    spells_out_bidi_controls(&browser, &agent);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn results_from_a_silent_node_are_not_called_current() {
    let (gateway, node) = crate::node::paired(&[]);
    let Scene { browser, agent, gateway, .. } = Scene::on(gateway);
    let id = agent.background("cat");
    choose(&browser, &id);
    say(&agent, &id, "first apple");
    search(&browser, "apple");
    browser.sees(".match", "first apple");
    node.signal_relay(Signal::STOP);
    browser.sees("#stale", "slow to come");
    node.cut(&gateway);
    browser.sees("#stale", "unreachable");
    node.mend(&agent);
    say(&agent, &id, "second apple");
    browser.sees("#matches", "second apple");
    browser.until("document.querySelector('#stale').textContent === ''");
}

fn scrolls_and_downloads_a_long_log(browser: &Browser, agent: &Mcp) {
    let id = agent.background("seq -f '<%.0f>' 0 499999");
    choose(browser, &id);
    sees_row(browser, "<499999>");
    browser.click("#log");
    browser.press("#log", HOME);
    sees_row(browser, "<0>");
    browser.evaluate("document.querySelector('#log').scrollTop = document.querySelector('#log').scrollHeight / 2");
    browser.until(&format!("Math.abs({IN_VIEW}[0]?.dataset.line - 250000) < 25000"));
    assert_eq!(
        browser.evaluate(&format!("{IN_VIEW}.every((row) => row.textContent === `<${{row.dataset.line}}>\\n`)")),
        true
    );
    assert_eq!(browser.evaluate("document.querySelector('#lines').children.length <= 400"), true);
    for key in [PAGE_UP, &UP.to_string()] {
        let before = browser.evaluate(&format!("{IN_VIEW}[0].dataset.line"));
        browser.press("#log", key);
        browser.until(&format!("Number({IN_VIEW}[0]?.dataset.line) < {before}"));
    }
    browser.press("#log", END);
    sees_row(browser, "<499999>");

    let downloads = Home::new();
    browser.cdp("Browser.setDownloadBehavior", json!({"behavior": "allow", "downloadPath": downloads.work.path()}));
    browser.click("#download");
    let file = downloads.work.path().join(format!("{id}.log"));
    let saved =
        wait_within(LONG_PATIENCE, "the download", || fs::read_to_string(&file).ok().filter(|text| !text.is_empty()));
    assert!(saved == String::from_iter((0..500_000).map(|line| format!("<{line}>\n"))), "{} bytes", saved.len());
}

fn keeps_the_place_and_the_selection(browser: &Browser, agent: &Mcp) {
    let other = agent.background("echo other; sleep 600");
    let id = agent.background("seq 5000; while read -r count; do seq $count; done");
    choose(browser, &id);
    sees_row(browser, "5000");
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#lines').lastChild)");
    say(agent, &id, "1000");
    browser.sees("#extent", "6,000 lines");
    assert_eq!(browser.evaluate("getSelection().toString().trim()"), "5000");
    sees_row(browser, "5000");
    browser.click("#latest");
    browser.until(&format!("{IN_VIEW}.at(-1)?.dataset.line === '5999'"));

    browser.evaluate("document.querySelector('#log').scrollTop = 40000");
    browser.until(&format!("{IN_VIEW}[0]?.dataset.line < 4000"));
    let place = top_row(browser);
    say(agent, &id, "9000");
    browser.sees("#extent", "15,000 lines");
    assert_eq!(top_row(browser), place);
    choose(browser, &other);
    sees_row(browser, "other");
    choose(browser, &id);
    browser.sees("#extent", "15,000 lines");
    assert_eq!(top_row(browser), place);
    search(browser, "4999");
    browser.sees("#summary", "2 lines match");
    browser.click("[value=processes]");
    // The text is still there, with no need to fetch it.
    browser.set_offline(true);
    browser.click("[value=log]");
    browser.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
    assert_eq!(top_row(browser), place);
    browser.set_offline(false);
    browser.post("/refresh", json!({}));
    browser.sees("#extent", "15,000 lines");
    assert_eq!(top_row(browser), place);
    assert_eq!(browser.evaluate("document.querySelector('#search').value"), "4999");
}

fn redraws_several_lines(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal(r"printf 'pull\na 1%%\nb 1%%\n'; read -s; printf '\e[2A\e[Ka done\n\e[Kb 70%%\n'; read -s");
    choose(browser, &id);
    browser.click("[value=log]");
    browser.sees("#lines", "pull\na 1%\nb 1%\n");
    say(agent, &id, "");
    browser.until(r"document.querySelector('#lines').textContent === 'pull\na done\nb 70%\n'");
}

fn opens_a_failure_at_its_likeliest_error(browser: &Browser, agent: &Mcp) {
    let errors = ["src/a.c:3:1: error: expected a semicolon", "src/b.c:9:2: error: unknown type name"];
    let id = agent.terminal(format!("seq 3000; echo {}; seq 3000; echo {}; seq 3000; exit 2", errors[0], errors[1]));
    agent.finish(&id);
    choose(browser, &id);
    browser.sees("[data-mark='error chosen']", "error: ");
    let first = usize::from(browser.evaluate("document.querySelector('#error').textContent") == "Error 2 of 2");
    sees_row(browser, errors[first]);
    browser.click("#next-error");
    sees_row(browser, errors[1 - first]);
    browser.sees("[data-mark='error chosen']", errors[1 - first]);
    browser.click("#previous-error");
    sees_row(browser, errors[first]);
}

fn keeps_results_live_and_with_their_session(browser: &Browser, agent: &Mcp) {
    let (id, other) = (agent.background("cat"), agent.background("echo pear; cat"));
    choose(browser, &id);
    search(browser, "apple");
    browser.sees("#summary", "No line matches");
    say(agent, &id, "an apple");
    browser.sees(".match", "an apple");
    choose(browser, &other);
    browser.sees("#lines", "pear");

    browser.set_offline(true);
    search(browser, "pear");
    browser.sees("#stale", "may be out of date");
    assert_eq!(browser.evaluate("document.querySelector('#matches').textContent"), "");
    browser.set_offline(false);
    browser.sees(".match", "pear");
    browser.until("document.querySelector('#stale').textContent === ''");
    choose(browser, &id);
    browser.sees(".match", "an apple");
    assert_eq!(browser.evaluate("document.querySelector('#search').value"), "apple");
}

fn reaches_every_match_and_its_context(browser: &Browser, agent: &Mcp) {
    let id = agent.background("seq -f 'hit %.0f' 899; printf '%040000d long\\n' 0; echo hit last; echo after");
    choose(browser, &id);
    sees_row(browser, "after");
    search(browser, "hit");
    browser.sees("#summary", "900 lines match");
    for shown in [400, 600, 800, 900] {
        browser.click("#more");
        browser.until(&format!("document.querySelectorAll('.match').length === {shown}"));
    }
    let listed = agent.begin("process", json!({"action": "log", "sessionId": id, "pattern": "last"})).reply().ok();
    assert_eq!(listed.output(), "900:hit last\n");
    browser.evaluate("document.querySelector('.match[value=\"900\"]').focus()");
    browser.keys(&ENTER.to_string());
    browser.sees("[data-line='900'][data-mark=chosen]", "hit last");
    ["0 long", "hit last", "after"].into_iter().for_each(|text| sees_row(browser, text));
    browser.click("[value=found]");
    browser.sees(".match[value='900']", "hit last");
}

fn spells_out_bidi_controls(browser: &Browser, agent: &Mcp) {
    let id = agent.background(r"printf 'rm \342\200\256txt.exe\n'");
    choose(browser, &id);
    browser.sees("#lines", r"rm \u{202e}txt.exe");
    search(browser, "exe");
    browser.sees(".match", r"rm \u{202e}txt.exe");
}
