//! The values of secret variables are masked in all that a session shows.

use serde_json::{Value, json};

use crate::support::sshd::path_with_binary;
use crate::support::{Agent, Gateway, Mcp, Place, Program, Reply, Sleeper};

const TOKEN: &str = "ghp_Zq81LmVx0123456789abcdefGHIJ";
const MASK: &str = "[secret:API_TOKEN]";

/// Runs a command that has the token.
fn with_token(agent: &Agent, command: &str, mut more: Value) -> Reply {
    more["command"] = command.into();
    more["env"] = json!({"API_TOKEN": TOKEN});
    agent.exec(more)
}

#[track_caller]
fn masked(reply: Reply) -> Reply {
    let all = format!("{} {}", reply.text, reply.details);
    assert!(all.contains(MASK) && !all.contains(&TOKEN[..8]), "{all}");
    reply
}

fn output_is_masked_and_the_command_has_the_real_value(place: Place) {
    let agent = place.agent();
    let command = "echo a $API_TOKEN b; echo $API_TOKEN >real; printf %s $API_TOKEN$API_TOKEN";
    with_token(&agent, command, json!({})).printed(&format!("a {MASK} b\n{MASK}{MASK}"));
    assert_eq!(std::fs::read_to_string(agent.folder().path().join("real")).unwrap(), format!("{TOKEN}\n"));
    with_token(&agent, "echo $API_TOKEN >&2", json!({})).printed(&format!("{MASK}\n"));
    let flood = with_token(&agent, "yes \"a line with $API_TOKEN\" | head -n 50000", json!({"background": true})).id();
    agent.await_exit(&flood);
    let found = agent.process("log", &flood, json!({"pattern": "ghp|GHIJ"}));
    assert!(!found.output().contains("a line"), "{found}");
    masked(agent.act("log", &flood));
}

fn only_long_values_with_secret_names_are_masked(place: Place) {
    let env = json!({
        "A_KEY": "twelve-chars", "B_KEY": "eleven-char", "C_KEY": "/run/secrets/key", "PLAIN": "nothing-to-hide-here",
    });
    let command = format!("echo $A_KEY $B_KEY $C_KEY $PLAIN {TOKEN}");
    let wanted = format!("[secret:A_KEY] eleven-char /run/secrets/key nothing-to-hide-here {TOKEN}\n");
    place.agent().exec(json!({"command": command, "env": env})).printed(&wanted);
}

fn a_password_is_masked_where_it_stands_in_a_url(place: Place) {
    let env = json!({"DB": "pg://app:postgres@db/main", "CACHE": "redis://:a-rather-long-one@cache"});
    let command = "echo $DB postgres; echo $CACHE a-rather-long-one";
    let wanted = "pg://app:[secret:DB]@db/main postgres\nredis://:[secret:CACHE]@cache a-rather-long-one\n";
    place.agent().exec(json!({"command": command, "env": env})).printed(wanted);
}

fn encoded_values_are_masked(place: Place) {
    let agent = place.agent();
    let run = |command: &str| agent.exec(json!({"command": command, "env": {"PASSWORD": "p@ss \"wörd\"/12+3"}}));
    let forms = [
        "p%40ss%20%22w%C3%B6rd%22%2F12%2B3",
        "p%40ss+%22w%C3%B6rd%22%2F12%2B3",
        r#"p@ss \"wörd\"/12+3"#,
        r#"p@ss \"w\u00f6rd\"\/12+3"#,
    ];
    agent.folder().write("forms", forms.join("\n") + "\n");
    run("cat forms; printf %s \"$PASSWORD\" | base64; echo \"$PASSWORD\" | base64")
        .printed(&"[secret:PASSWORD]\n".repeat(6));
    // At each offset, and across the end of a line of 76 characters.
    for width in [1, 2, 3, 40, 55] {
        let command = format!("printf '%{width}s%s and more' : $API_TOKEN | base64");
        let reply = masked(with_token(&agent, &command, json!({})));
        assert!(reply.output().replace(MASK, "").len() <= (width + 9) * 4 / 3 + 8, "{reply}");
    }
}

fn a_value_of_several_lines_is_masked_whole_and_by_line(place: Place) {
    let agent = place.agent();
    let env = json!({"SSH_KEY": "-- BEGIN --\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmU\n-- END --\n"});
    let command = "printf %s \"$SSH_KEY\"; echo $SSH_KEY; echo \"$SSH_KEY\" | sed -n 2p";
    for pty in [false, true] {
        agent.exec(json!({"command": command, "env": env, "pty": pty})).printed(&"[secret:SSH_KEY]\n".repeat(3));
    }
}

fn a_value_split_by_reads_or_colours_is_masked(place: Place) {
    let agent = place.agent();
    let (start, end) = TOKEN.split_at(10);
    agent.folder().write("start", start);
    agent.folder().write("end", format!("{end}\n"));
    let command = r"cat start; printf '\033[01;31m\033[K'; cat end; cat start; sleep 0.05; cat end";
    for pty in [false, true] {
        with_token(&agent, command, json!({"pty": pty})).printed(&format!("{MASK}\n{MASK}\n"));
    }
}

fn a_partial_match_is_held_only_briefly_and_never_lost(place: Place) {
    let agent = place.agent();
    with_token(&agent, "printf 'ends in ghp_Zq'", json!({})).printed("ends in ghp_Zq");
    with_token(&agent, "printf 'Go on? g'; read x", json!({"pty": true})).has(json!({"prompt": "Go on? g"}));

    let gate = agent.folder().gate();
    let command = "printf ghp_Zq; read x <gate; echo ${API_TOKEN#ghp_Zq}";
    let id = with_token(&agent, command, json!({"background": true})).id();
    agent.await_output(&id, "ghp_Zq");
    gate.open();
    agent.finish(&id).printed(&format!("ghp_Zq{MASK}\n"));
}

fn a_states_variables_are_masked(place: Place) {
    let agent = place.agent();
    agent.folder().write("token", TOKEN);
    agent.exec(json!({"command": "export API_TOKEN=$(cat token)", "state": "s"})).ok();
    agent.exec(json!({"command": "echo $API_TOKEN", "state": "s"})).printed(&format!("{MASK}\n"));
}

fn screens_and_prompts_are_masked(place: Place) {
    let agent = place.agent();
    let asked = masked(with_token(&agent, "printf 'Use %s? ' $API_TOKEN; read x", json!({"pty": true})));
    masked(agent.act("screen", &asked.has(json!({"prompt": format!("Use {MASK}? ")})).id()));
    let command = r"printf '\033[?1049h\033[3;3H%s.' $API_TOKEN; read x";
    masked(agent.act("screen", &with_token(&agent, command, json!({"pty": true})).id()));
}

fn events_are_masked(place: Place) {
    let agent = place.agent();
    let id = with_token(&agent, "echo error: $API_TOKEN; exit 1", json!({"background": true})).id();
    let event = agent.await_event(&id).to_string();
    assert!(event.contains(MASK) && !event.contains(TOKEN), "{event}");
}

fn names_and_listed_commands_are_masked(place: Place) {
    let agent = place.agent();
    let named = with_token(&agent, &format!("true {TOKEN}"), json!({"background": true})).id();
    let titled = with_token(&agent, "true", json!({"background": true, "title": format!("as {TOKEN}")})).id();
    masked(agent.list());
    assert_eq!(agent.listed(&named)["name"], format!("true {MASK}"));
    assert_eq!(agent.listed(&named)["command"], format!("true {MASK}"));
    assert_eq!(agent.listed(&titled)["name"], format!("as {MASK}"));
}

fn leftovers_and_inspect_are_masked_even_where_they_are_cut(place: Place) {
    let agent = place.agent();
    let sleeper = Sleeper::new();
    agent.folder().write("wait", format!("{sleeper}; :"));
    let command = format!("sh wait $API_TOKEN {} $API_TOKEN &", "x".repeat(140));
    let id = masked(with_token(&agent, &command, json!({}))).id();
    sleeper.await_count(1);
    masked(agent.act("inspect", &id)).says(&[&format!("xx {MASK}")]);
    masked(agent.list());

    let stopping = place.agent_with(json!({"leftovers": "stop"}));
    stopping.folder().write("wait", format!("{sleeper}; :"));
    masked(with_token(&stopping, &command, json!({})));
}

fn only_the_first_result_with_a_mask_explains_it(place: Place) {
    let agent = place.agent();
    let explains = |command| with_token(&agent, command, json!({})).text.contains("Never copy a mask into a file");
    assert!(!explains("echo hi") && !explains("echo '[secret:OTHER]'"));
    assert!(explains("echo $API_TOKEN"));
    assert!(!explains("echo $API_TOKEN"));
}

fn a_live_mask_is_refused_in_a_command_a_job_and_input(place: Place) {
    let agent = place.agent();
    let write = format!("echo '{MASK}' >written");
    let advice = [MASK, "Use $API_TOKEN"];
    agent.run(format!("echo '{MASK}'")).printed(&format!("{MASK}\n"));
    with_token(&agent, &write, json!({})).refused(&advice);
    let own = with_token(&agent, "cat >own", json!({"background": true})).id();
    agent.process("write", &own, json!({"data": MASK})).refused(&advice);

    // Once it has been shown, it is live for commands that lack the variable too.
    with_token(&agent, "echo $API_TOKEN", json!({})).ok();
    agent.run(&write).refused(&advice);
    agent.exec(json!({"command": "echo $X >written", "env": {"X": MASK}})).refused(&advice);
    // A sandboxed agent has no cron.
    if matches!(place, Place::Host | Place::Node | Place::Pool) {
        agent.begin("cron", json!({"action": "add", "at": "1h", "command": write})).reply().refused(&advice);
    }
    let other = agent.background("cat >other");
    for (action, field) in [("write", "data"), ("submit", "data"), ("paste", "text"), ("send-keys", "literal")] {
        agent.process(action, &other, json!({field: MASK})).refused(&advice);
    }
    for (id, file) in [(own, "own"), (other, "other")] {
        agent.process("write", &id, json!({"data": "[secret:OTHER]", "eof": true})).ok();
        agent.finish(&id);
        assert_eq!(std::fs::read_to_string(agent.folder().path().join(file)).unwrap(), "[secret:OTHER]");
    }
    assert!(!agent.folder().has("written"));
}

fn the_setting_turns_masking_off_or_adds_names(place: Place) {
    let call = json!({"command": "echo $API_TOKEN $PLAIN", "env": {"API_TOKEN": TOKEN, "PLAIN": "nothing-to-hide"}});
    let off = place.agent_with(json!({"maskSecrets": false}));
    off.exec(call.clone()).printed(&format!("{TOKEN} nothing-to-hide\n"));
    with_token(&off, &format!("echo '{MASK}'"), json!({})).printed(&format!("{MASK}\n"));
    place.agent_with(json!({"maskSecrets": ["PLAIN"]})).exec(call).printed(&format!("{MASK} [secret:PLAIN]\n"));
}

fn the_command_line_is_masked_only_if_the_user_says_so(place: Place) {
    for (settings, wanted) in [(json!({}), TOKEN), (json!({"maskSecrets": true}), MASK)] {
        let agent = place.agent_with(settings);
        let exec = ["exec", "--env", &format!("API_TOKEN={TOKEN}"), "echo $API_TOKEN"];
        assert_eq!(agent.gateway.cli(&exec).exits(0).stdout, format!("{wanted}\n"));
        assert_eq!(agent.gateway.json(&exec)["output"], format!("{wanted}\n"));
    }
}

#[test]
fn the_callers_environment_is_masked() {
    let gateway = Gateway::start();
    let agent = Mcp::connect(gateway.command(&["mcp"]).env("API_TOKEN", TOKEN));
    agent.run("echo $API_TOKEN").printed(&format!("{MASK}\n"));
    agent.background(format!("true {TOKEN}"));
    masked(agent.list());
    let mut call = gateway.command(&["call", r#"{"tool": "exec", "command": "echo $API_TOKEN"}"#]);
    assert_eq!(Program::run(call.env("API_TOKEN", TOKEN)).exits(0).json()["details"]["output"], format!("{MASK}\n"));
}

#[test]
fn a_listed_jobs_command_is_masked_and_cannot_be_written_back() {
    let gateway = Gateway::start();
    let agent = gateway.mcp("a");
    let cron = |arguments| agent.begin("cron", arguments).reply();
    // The listing cuts the command within the token.
    let command = format!("{:<90}{TOKEN}", "true");
    let added = cron(json!({"action": "add", "at": "1h", "command": command, "env": {"API_TOKEN": TOKEN}}));
    let id = &added.details["jobId"];
    let listing = cron(json!({"action": "list"}));
    assert!(!format!("{} {}", listing.text, listing.details).contains(&TOKEN[..8]), "{}", listing.text);
    let shown = masked(cron(json!({"action": "list", "jobId": id})));
    cron(json!({"action": "update", "jobId": id, "command": shown.details["jobs"][0]["command"]})).refused(&[MASK]);
}

#[test]
fn a_nodes_own_variables_are_masked() {
    let gateway = Gateway::with(json!({"tools": {"exec": {"host": "node"}}}));
    let (token, path) = (format!("API_TOKEN={TOKEN}"), format!("PATH={}", path_with_binary()));
    gateway.cli(&["node", "add", "there", "--command", "env", &token, &path]).exits(0);
    let agent = gateway.mcp("a");
    agent.run(format!("echo '{MASK}'")).refused(&["Use $API_TOKEN"]);
    agent.run("echo $API_TOKEN").printed(&format!("{MASK}\n")).says(&["Never copy"]);
}

everywhere! {
    output_is_masked_and_the_command_has_the_real_value,
    only_long_values_with_secret_names_are_masked,
    a_password_is_masked_where_it_stands_in_a_url,
    encoded_values_are_masked,
    a_value_of_several_lines_is_masked_whole_and_by_line,
    a_value_split_by_reads_or_colours_is_masked,
    a_partial_match_is_held_only_briefly_and_never_lost,
    a_states_variables_are_masked,
    screens_and_prompts_are_masked,
    events_are_masked,
    names_and_listed_commands_are_masked,
    leftovers_and_inspect_are_masked_even_where_they_are_cut,
    only_the_first_result_with_a_mask_explains_it,
    a_live_mask_is_refused_in_a_command_a_job_and_input,
    the_setting_turns_masking_off_or_adds_names,
    the_command_line_is_masked_only_if_the_user_says_so,
}
