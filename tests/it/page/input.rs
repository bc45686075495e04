//! What a person types on the page reaches the prompt that they saw, once and in order, or not at all.

use serde_json::json;

use super::browser::{BACKSPACE, Browser, CTRL, ENTER, RELEASE, TAB};
use super::{Scene, await_prompt, choose};
use crate::support::{Gateway, Mcp};

const TWO_QUESTIONS: &str =
    r#"read -p 'Upgrade? [y/N] ' a; read -p 'Delete backups? [Y/n] ' b; echo "<$a|$b>"; sleep 600"#;

const LINE: &str = "document.querySelector('#line')";

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_answer_reaches_its_own_prompt() {
    let Scene { browser, agent, gateway: _gateway, .. } = Scene::start();
    refuses_a_password_after_an_interrupt(&browser, &agent);
    withholds_a_password_begun_too_late(&browser, &agent);
    answers_once_for_a_double_press(&browser, &agent);
    takes_no_held_enter_for_an_answer(&browser, &agent);
    hides_a_password_on_pipes(&browser, &agent);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn keys_arrive_in_order_or_not_at_all() {
    let Scene { browser, agent, gateway, .. } = Scene::start();
    keeps_keys_typed_while_a_session_opens(&browser, &agent);
    keeps_choices_made_while_a_session_opens(&browser, &agent);
    sends_nothing_after_a_gap(&browser, &agent);
    keeps_drafts(&browser, &agent, &gateway);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_terminal_serves_mouse_keyboard_and_small_windows() {
    let Scene { browser, agent, gateway: _gateway, .. } = Scene::start();
    reports_the_mouse(&browser, &agent);
    reaches_the_field_forwards(&browser, &agent);
    keeps_colours_and_direction(&browser, &agent);
    fits_short_windows(&browser, &agent);
}

fn open(browser: &Browser, agent: &Mcp, id: String, asked: &str) -> String {
    choose(browser, &id);
    await_prompt(browser, agent, &id, asked);
    id
}

fn refuses_a_password_after_an_interrupt(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal("PS1='shell$ ' exec bash --norc");
    agent.process("submit", &id, json!({"data": "read -sp 'Password: '"})).ok();
    let id = open(browser, agent, id, "Password:");
    browser.until(&format!("{LINE}.type == 'password'"));
    browser.click("[value=processes]");
    browser.click("#line");
    browser.press("#line", "hunter2");
    agent.process("send-keys", &id, json!({"keys": ["C-c"], "until": "input"})).ok();
    browser.click("#send");
    browser.sees("#problem", "no longer asks for a password");
    browser.sees("#asked", "shell$");
    browser.until("(document.querySelector('#send').click(), problem.textContent.includes('yours was not sent'))");
    assert_eq!(browser.evaluate(&format!("[{LINE}.type, {LINE}.value]")), json!(["password", "hunter2"]));
    assert_eq!(browser.evaluate("JSON.stringify(sessionStorage).includes('hunter2')"), false);
    assert!(!agent.act("log", &id).output().contains("hunter2"));
    agent.act("remove", &id).ok();
}

fn withholds_a_password_begun_too_late(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal(r#"read -sp 'Password: '; read -p 'Name? ' name; echo "<$name>""#);
    let id = open(browser, agent, id, "Password:");
    browser.click("#terminal");
    // With the page's clock at a stand, the person has had no time to notice.
    browser.evaluate("void (performance.now = ((now) => () => now)(performance.now()))");
    agent.act("submit", &id).ok();
    browser.sees("#asked", "Name?");
    browser.press("#keys", &format!("hunter2{ENTER}"));
    browser.sees("#problem", "no longer asks for a password");
    browser.evaluate("delete performance.now");
    browser.click("#resume");
    browser.press("#keys", &format!("Ada{ENTER}"));
    browser.sees("#rows", "<Ada>");
}

fn answers_once_for_a_double_press(browser: &Browser, agent: &Mcp) {
    let enter = "keys.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}))";
    for (field, press) in [("#line", "send.click()"), ("#keys", enter)] {
        let id = open(browser, agent, agent.terminal(TWO_QUESTIONS), "Upgrade?");
        browser.click(if field == "#line" { field } else { "#terminal" });
        browser.press(field, "y");
        // The second press comes as the next question appears. The page's clock stands still meanwhile.
        browser.evaluate(&format!(
            "new Promise((done) => {{
                const now = performance.now();
                performance.now = () => now;
                new MutationObserver((_, observer) => {{
                    if (!asked.textContent.includes('Delete')) return;
                    observer.disconnect();
                    {press};
                    done(delete performance.now);
                }}).observe(asked, {{childList: true}});
                {press};
            }})"
        ));
        await_prompt(browser, agent, &id, "Delete");
        browser.press(field, &format!("n{ENTER}"));
        browser.sees("#rows", "<y|n>");
        agent.act("remove", &id).ok();
    }
}

fn takes_no_held_enter_for_an_answer(browser: &Browser, agent: &Mcp) {
    let id = open(browser, agent, agent.terminal(TWO_QUESTIONS), "Upgrade?");
    browser.evaluate("list.focus()");
    browser.press("#list", &ENTER.to_string());
    browser.until("document.activeElement.id == 'keys'");
    browser.cdp("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": "Enter", "autoRepeat": true}));
    browser.keys(&format!("n{ENTER}"));
    browser.sees("#rows", "Upgrade? [y/N] n");
    agent.act("remove", &id).ok();
}

fn hides_a_password_on_pipes(browser: &Browser, agent: &Mcp) {
    open(browser, agent, agent.background("printf 'Password: ' >&2; read -r word; echo ${#word} long"), "Password:");
    browser.press("#line[type=password]", "hunter");
    browser.click("#reveal");
    browser.press("#line[type=text]", "2");
    browser.click("#reveal");
    browser.press("#line[type=password]", &ENTER.to_string());
    browser.sees("#log", "7 long");
}

fn keeps_keys_typed_while_a_session_opens(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal(TWO_QUESTIONS);
    browser.sees(&format!("#row-{id}"), "Upgrade?");
    browser.delay(250);
    browser.click(&format!("#row-{id}"));
    browser.keys("n");
    browser.sees("#rows", "Upgrade?");
    browser.keys(&ENTER.to_string());
    browser.sees("#rows", "[y/N] n");
    browser.delay(0);
    agent.act("remove", &id).ok();
}

fn keeps_choices_made_while_a_session_opens(browser: &Browser, agent: &Mcp) {
    browser.evaluate(
        "void (window.fetch = ((real) => async (path, options) => {
            if (JSON.parse(options.body).ask == 'screen') await window.held;
            return real(path, options);
        })(fetch.bind(window)))",
    );
    let open_slowly = |clicked: &str| {
        let id = agent.terminal(TWO_QUESTIONS);
        browser.sees(&format!("#row-{id}"), "Upgrade?");
        browser.evaluate("void (window.held = new Promise((release) => (window.release = release)))");
        browser.click(&format!("#row-{id}"));
        browser.click(&clicked.replace("ID", &id));
        browser.evaluate("release()");
        browser.until(&format!("location.hash.startsWith('#/sessions/{id}/')"));
        browser.evaluate("document.activeElement.id")
    };
    assert_eq!(open_slowly("#line"), "line");
    open_slowly("[value=log]");
    browser.sees("#lines", "Upgrade?");
    browser.sees("[value=terminal]", "Terminal");
    assert_eq!(open_slowly("#row-ID"), "keys");
}

fn sends_nothing_after_a_gap(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal("stty raw -echo; printf 'ready '; cat");
    choose(browser, &id);
    browser.sees("#rows", "ready");
    // The answer to the first `a` is lost, and every `b` is held up on its way.
    browser.evaluate(
        r#"void (window.fetch = ((real) => async (path, options) => {
            const { text } = JSON.parse(options.body);
            if (text == "b") throw ((window.late = () => real(path, {...options, signal: null})), new TypeError());
            const answer = await real(path, options);
            if (text == "a" && !window.wasLost) throw ((window.wasLost = true), new TypeError());
            if (text == "a") window.wasRepeated = true;
            return answer;
        })(fetch.bind(window)))"#,
    );
    browser.press("#keys", "a");
    browser.until("window.wasRepeated");
    browser.press("#keys", "b");
    browser.until("window.late");
    browser.press("#keys", "c");
    browser.sees("#problem", "may not have arrived");
    browser.press("#keys", &format!("d{ENTER}"));
    browser.click("#resume");
    browser.press("#keys", "e");
    browser.sees("#rows", "ready ae");
    assert_eq!(browser.evaluate("late().then((answer) => answer.status)"), 400);
    browser.press("#keys", "f");
    browser.sees("#rows", "ready aef");
    agent.act("remove", &id).ok();
}

fn keeps_drafts(browser: &Browser, agent: &Mcp, gateway: &Gateway) {
    let [id, other] = [agent.background("cat"), agent.terminal("stty raw -echo; printf 'ready '; cat -vT")];
    choose(browser, &id);
    browser.evaluate(&format!(
        r"{{ 0: (window.copied = new DataTransfer()).setData('text/plain', 'one\ntwo\r\nthree'),
            1: {LINE}.dispatchEvent(new ClipboardEvent('paste', {{clipboardData: copied}})) }}"
    ));
    choose(browser, &other);
    browser.sees("#rows", "ready");
    for (text, button, shown) in [("ab", "[value=Tab]", "ready ab^I"), ("c", "[value=ArrowUp]", "ready ab^Ic^[[A")] {
        browser.click("#line");
        browser.press("#line", text);
        browser.click(button);
        browser.sees("#rows", shown);
    }
    choose(browser, &id);
    browser.until(&format!("{LINE}.value == 'one⏎two⏎three'"));
    browser.visit("about:blank");
    browser.visit(gateway.cli(&["ui"]).exits(0).stdout.trim());
    choose(browser, &id);
    browser.until(&format!("{LINE}.value == 'one⏎two⏎three'"));
    browser.press("#line", &format!("{ENTER}fourx{BACKSPACE}{CTRL}d{RELEASE}"));
    agent.finish(&id).printed("one\ntwo\nthree\nfour");
}

/// The middle of a cell, counted from 1.
fn point(browser: &Browser, col: u16, row: u16) -> (f64, f64) {
    let place = browser.evaluate(&format!(
        "((all, cell) => [all.left + cell.width * {col}.5 - cell.width, all.top + cell.height * {row}.5 - cell.height])
         (rows.getBoundingClientRect(), keys.getBoundingClientRect())"
    ));
    (place[0].as_f64().unwrap(), place[1].as_f64().unwrap())
}

fn reports_the_mouse(browser: &Browser, agent: &Mcp) {
    const SHIFT_HELD: u8 = 8;
    let mouse = |kind: &str, button: &str, (col, row), modifiers: u8| {
        let (x, y) = point(browser, col, row);
        let event = json!({"type": kind, "button": button, "x": x, "y": y, "modifiers": modifiers, "clickCount": 1,
            "deltaX": 0, "deltaY": 120});
        browser.cdp("Input.dispatchMouseEvent", event);
    };
    let click = |cell, modifiers| ["mousePressed", "mouseReleased"].map(|kind| mouse(kind, "left", cell, modifiers));
    let start = |modes| {
        choose(browser, &agent.terminal(format!(r"stty raw -echo; printf '\e[?{modes}h{modes} '; cat -v")));
        browser.sees("#rows", modes);
    };

    start("1002;1006");
    click((9, 9), SHIFT_HELD);
    mouse("mouseMoved", "none", (4, 4), 0);
    mouse("mousePressed", "left", (5, 3), 0);
    browser.sees("#rows", "1006 ^[[<0;5;3M");
    mouse("mouseMoved", "left", (6, 3), 0);
    mouse("mouseReleased", "left", (6, 3), 0);
    mouse("mouseWheel", "none", (6, 3), 0);
    browser.sees("#rows", "1006 ^[[<0;5;3M^[[<32;6;3M^[[<0;6;3m^[[<65;6;3M");

    start("1003;1006");
    mouse("mouseMoved", "none", (7, 2), 0);
    browser.sees("#rows", "^[[<35;7;2M");

    start("1000");
    click((100, 2), 0);
    browser.sees("#rows", "1000 ^[[M M-^D\"^[[M#M-^D\"");
    let (x, y) = point(browser, 1, 1);
    for (kind, points) in [("touchStart", json!([{"x": x, "y": y}])), ("touchEnd", json!([]))] {
        browser.cdp("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
    }
    browser.sees("#rows", "^[[M !!^[[M#!!");
}

fn reaches_the_field_forwards(browser: &Browser, agent: &Mcp) {
    open(browser, agent, agent.terminal("read -p 'Name? '"), "Name?");
    browser.press("#keys", &format!("{CTRL}]{RELEASE}"));
    browser.until("document.activeElement.id == 'line'");
    browser.click("#search");
    let stops = (0..20).map(|_| {
        browser.keys(&TAB.to_string());
        browser.evaluate("document.activeElement.id")
    });
    assert_eq!(stops.filter(|id| id == "terminal" || id == "line").take(2).collect::<Vec<_>>(), ["terminal", "line"]);
}

fn keeps_colours_and_direction(browser: &Browser, agent: &Mcp) {
    let id = agent.terminal(r"printf '\e[31mred\e[m a\342\200\256bc\n'");
    agent.await_exit(&id);
    choose(browser, &id);
    browser.click("[value=terminal]");
    browser.sees("#rows [style*=ansi-1]", "red");
    browser.sees("#rows", "red abc");
    assert_eq!(browser.evaluate("document.querySelector('#rows .bidi').title"), r"\u{202e}");
}

fn fits_short_windows(browser: &Browser, agent: &Mcp) {
    let id = open(browser, agent, agent.terminal("seq 99; read -p 'Name? '"), "Name?");
    for (width, height) in [(375, 370), (740, 340)] {
        browser.resize(width, height);
        browser.until(
            "((pane, cell) => pane.height >= 150 && cell.top >= pane.top && cell.bottom <= pane.bottom)
             (terminal.getBoundingClientRect(), cursor.getBoundingClientRect())",
        );
        let fit = || {
            agent.process("resize", &id, json!({"cols": 200, "rows": 50})).ok();
            browser.until("rows.children.length == 50");
            browser.click("#fit");
            browser.until("rows.children.length < 50");
            ["cols", "rows"].map(|side| agent.act("screen", &id).number(side))
        };
        let fitted = fit();
        assert!(fitted[0] >= 40 && fitted[1] >= 9, "{fitted:?}");
        browser.until("terminal.scrollHeight <= terminal.clientHeight && terminal.scrollWidth <= terminal.clientWidth");
        assert_eq!(fit(), fitted);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_session_that_was_listed_before_its_start_gets_the_keyboard() {
    let Scene { browser, agent, .. } = &Scene::start();
    browser.evaluate(
        "void (window.fetch = ((real) => async (path, options) => {
            const answer = await real(path, options);
            const body = await answer.json();
            for (const session of body.details.sessions ?? []) session.stdinWritable = false;
            return Response.json(body, answer);
        })(fetch.bind(window)))",
    );
    // One is opened by the page itself, and the other by a click.
    let first = agent.background("cat");
    browser.sees("#facts", &first);
    let id = agent.background("cat");
    choose(browser, &id);
    browser.sees("#line:focus", "");
}
