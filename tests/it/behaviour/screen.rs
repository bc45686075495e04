//! `screen`, `resize` and `inspect`, and terminals that are sent nonsense.

use serde_json::json;

use crate::support::{Place, Sleeper};

fn the_screen_is_what_a_person_would_see(place: Place) {
    let agent = place.agent();
    let command = r"printf 'gone\033[2J\033[Hone\n\033[7mtwo\033[0m\033[4;3Hpick: '; read x";
    let id = agent.exec(json!({"command": command, "pty": true, "cols": 20, "rows": 5})).id();
    let screen = json!({
        "lines": ["one", "two", "", "  pick:", ""],
        "cursor": {"row": 3, "col": 8},
        "highlighted": [{"row": 1, "col": 0, "text": "two"}],
        "alternateScreen": false,
    });
    agent.act("screen", &id).has(screen.clone()).says(&["one\ntwo\n\n  pick:", "row 3", "highlighted"]);
    agent.act("poll", &id).says(&["pick:"]);
    agent.act("kill", &id).ok();
    agent.act("screen", &id).has(screen);
}

fn a_full_screen_program_shows_as_a_screen_and_not_as_repaints(place: Place) {
    let agent = place.agent();
    let command = r"stty -echo; echo before; printf '\033[?1049h\033[Hstale\033[Hframe 1'; read x
        printf '\033[Hframe 2'; read x; printf '\033[Hframe 3'; read x; printf '\033[?1049l'; echo after";
    let started = agent.exec(json!({"command": command, "pty": true}));
    let id = started.id();
    for reply in [started, agent.act("poll", &id), agent.process("wait", &id, json!({"timeoutMs": 0}))] {
        assert!(!reply.has(json!({"alternateScreen": true})).says(&["frame 1"]).text.contains("stale"));
    }
    agent.act("log", &id).has(json!({"output": "before\n"})).says(&["screen"]);
    agent.process("submit", &id, json!({"until": "input"})).says(&["frame 2"]);
    agent.act("submit", &id).has(json!({"alternateScreen": true})).says(&["frame"]);
    agent.process("submit", &id, json!({"pattern": "after"})).has(json!({"alternateScreen": null}));
    agent.act("log", &id).has(json!({"output": "before\n[a full-screen display closed]\nafter\n"}));
}

fn a_large_screen_is_cut_to_fit_the_result(place: Place) {
    let agent = place.agent();
    let command = r"printf '\033[?1049h%050000d' 0; read x";
    let started = agent.exec(json!({"command": command, "pty": true, "cols": 1000, "rows": 100, "maxChars": 100}));
    let screen = agent.act("screen", &started.id());
    for (reply, most) in [(started, 1000), (screen, 31_000)] {
        assert!(reply.has(json!({"truncated": true})).says(&["did not fit", "resize"]).text.len() < most);
    }
}

fn resize_tells_the_program(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("trap 'stty size' WINCH; echo ready; while :; do sleep 0.05; done");
    agent.await_output(&id, "ready");
    agent.process("resize", &id, json!({"cols": 40, "rows": 7})).has(json!({"cols": 40, "rows": 7}));
    agent.process("wait", &id, json!({"pattern": "^7 40$"})).has(json!({"wokeOn": "pattern"}));
    agent.process("resize", &id, json!({"rows": 9})).says(&["40x9"]);
    assert_eq!(agent.act("screen", &id)["lines"].as_array().unwrap().len(), 9);
}

fn absurd_sizes_and_missing_terminals_are_refused(place: Place) {
    let agent = place.agent();
    let id = agent.terminal("sleep 300");
    for (field, size) in [("cols", 0), ("cols", -1), ("cols", 65_536), ("rows", 0), ("rows", 1_000_000)] {
        agent.process("resize", &id, json!({field: size})).refused(&[field]);
        agent.exec(json!({"command": "true", "pty": true, field: size})).refused(&[field]);
    }
    agent.act("resize", &id).refused(&["cols", "rows"]);
    agent.act("screen", &id).has(json!({"cols": 120, "rows": 30}));
    let on_pipes = agent.background("sleep 300");
    agent.act("screen", &on_pipes).refused(&["pty", "log"]);
    agent.process("resize", &on_pipes, json!({"cols": 80})).refused(&["pty"]);
}

fn inspect_shows_the_tree(place: Place) {
    let (agent, sleeper) = (place.agent(), Sleeper::new());
    let id = agent.background(format!("{sleeper} & wait"));
    sleeper.await_count(1);
    let reply = agent.act("inspect", &id).has(json!({"ports": []})).says(&["PID", &sleeper.to_string()]);
    let [one, other] = reply["processes"].as_array().unwrap().as_slice() else { panic!("{reply}") };
    let (shell, sleep) = if one["command"] == sleeper.to_string() { (other, one) } else { (one, other) };
    assert!(sleep["command"] == sleeper.to_string() && sleep["parent"] == shell["pid"], "{reply}");
    assert!(sleep["state"].is_string() && sleep["cpuMs"].is_u64() && sleep["rssBytes"].as_u64() > Some(0), "{reply}");
    agent.act("kill", &id).ok();
    agent.act("inspect", &id).has(json!({"processes": []}));
}

fn queries_are_answered_truthfully(place: Place) {
    let agent = place.agent();
    for (query, answer) in
        [(r"\033[5n", "E[0n"), (r"\033[18t", "E[8;7;40t"), (r"\033[c", "E[?6"), (r"\033]11;?\007", "E]11;rgb:")]
    {
        let command = format!(r"stty raw -echo; printf '{query}'; head -c {} | tr '\033' E", answer.len());
        agent.exec(json!({"command": command, "pty": true, "cols": 40, "rows": 7})).printed(answer);
    }
}

fn hostile_output_leaves_the_terminal_usable(place: Place) {
    let agent = place.agent();
    let floods = [
        ("an endless title", [b"\x1b]0;", &*b"x".repeat(4 << 20)].concat()),
        ("an endless parameter list", [b"\x1b[", &*b"1;".repeat(1 << 20)].concat()),
        ("combining marks", format!("e{}", "\u{301}".repeat(1 << 20)).into_bytes()),
        ("queries that nobody reads", b"\x1b[6n\x1b[c".repeat(200_000)),
        ("huge counts", b"x\x1b[65535b\x1b[65535@\x1b[65535L\x1b[99999999999;99999999999H".repeat(200)),
        ("an update that never ends", b"\x1b[?2026h".to_vec()),
    ];
    for (what, flood) in floods {
        agent.folder().write("flood", flood);
        let command = r"stty raw -echo; cat flood; printf '\007\r\nsurvived\r\n'; sleep 300";
        let id = agent.terminal(command);
        agent.run("echo other").printed("other\n");
        agent.process("wait", &id, json!({"pattern": "survived", "maxChars": 100})).has(json!({"wokeOn": "pattern"}));
        let screen = agent.act("screen", &id).says(&["survived"]);
        assert!(screen.text.len() < 20_000, "{what}: {screen}");
        agent.act("remove", &id).ok();
    }
}

everywhere! {
    the_screen_is_what_a_person_would_see,
    a_full_screen_program_shows_as_a_screen_and_not_as_repaints,
    a_large_screen_is_cut_to_fit_the_result,
    resize_tells_the_program,
    absurd_sizes_and_missing_terminals_are_refused,
    inspect_shows_the_tree,
    queries_are_answered_truthfully,
    hostile_output_leaves_the_terminal_usable,
}
