//! `poll`: new output, once, and the status.

use serde_json::json;

use crate::support::Place;

fn output_is_given_once_and_the_exit_every_time(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("echo one; read x <gate; echo two");
    agent.process("poll", &id, json!({"timeout": 30_000})).has(json!({"output": "one\n", "status": "running"}));
    agent.act("poll", &id).has(json!({"output": "", "status": "running"}));
    gate.open();
    agent.await_exit(&id);
    agent.act("poll", &id).printed("two\n").says(&["two"]);
    agent.process("poll", &id, json!({"timeout": 30_000})).printed("");
}

fn output_is_not_trimmed(place: Place) {
    let agent = place.agent();
    let id = agent.background("printf '\\n  indented\\nName? '; cat");
    agent.await_output(&id, "Name?");
    agent.act("poll", &id).has(json!({"output": "\n  indented\nName? "})).says(&["  indented"]);
}

fn a_wait_ends_at_a_silent_exit_and_holds_up_no_other_call(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("read x <gate; exit 4");
    let poll = agent.begin("process", json!({"action": "poll", "sessionId": id, "timeoutMs": 30_000}));
    agent.run("echo x").printed("x\n");
    gate.open();
    poll.reply().has(json!({"status": "completed", "exitCode": 4})).says(&["4"]);
}

fn output_is_given_though_the_command_closes_it_and_runs_on(place: Place) {
    let agent = place.agent();
    let id = agent.background("echo last; exec cat >/dev/null 2>&1");
    agent.process("poll", &id, json!({"timeout": 30_000})).has(json!({"output": "last\n", "status": "running"}));
}

fn running_out_of_time_is_no_error(place: Place) {
    let agent = place.agent();
    let id = agent.background("cat");
    agent.process("poll", &id, json!({"timeout": 20})).has(json!({"status": "running", "output": ""}));
}

fn an_unknown_id_is_refused_at_once_with_the_real_ones(place: Place) {
    let agent = place.agent();
    let id = agent.background("cat");
    agent.process("poll", "no-such", json!({"timeout": 30_000})).refused(&["no-such", &id]);
}

fn a_cancelled_poll_consumes_nothing_and_stops_nothing(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("read x <gate; echo kept; cat");
    let poll = agent.begin("process", json!({"action": "poll", "sessionId": id, "timeout": 30_000}));
    // A cancellation has no answer. A whole command, before and after, lets the poll and then its end arrive.
    agent.run("true");
    agent.cancel(poll);
    agent.run("true");
    gate.open();
    agent.await_output(&id, "kept\n");
    agent.act("poll", &id).has(json!({"output": "kept\n", "status": "running"}));
}

fn a_grown_line_gives_its_new_part_and_a_rewritten_one_all_of_it(place: Place) {
    let agent = place.agent();
    let gate = agent.folder().gate();
    let id = agent.background("printf abc; read x <gate; printf def; read x <gate; printf '\\rXY'; cat");
    for (shown, polled) in [("abc", "abc"), ("abcdef", "def"), ("XYcdef", "XYcdef")] {
        agent.await_output(&id, shown);
        let poll = agent.act("poll", &id);
        assert_eq!(poll.output().trim_start_matches(['\r', '\n']), polled);
        gate.open();
    }
}

everywhere! {
    output_is_given_once_and_the_exit_every_time,
    output_is_not_trimmed,
    a_wait_ends_at_a_silent_exit_and_holds_up_no_other_call,
    output_is_given_though_the_command_closes_it_and_runs_on,
    running_out_of_time_is_no_error,
    an_unknown_id_is_refused_at_once_with_the_real_ones,
    a_cancelled_poll_consumes_nothing_and_stops_nothing,
    a_grown_line_gives_its_new_part_and_a_rewritten_one_all_of_it,
}
