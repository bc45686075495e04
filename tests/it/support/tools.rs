//! The calls that the tests make again and again.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Mcp, PATIENCE, Reply, wait_for};

impl Mcp {
    #[track_caller]
    pub fn exec(&self, arguments: Value) -> Reply {
        self.begin("exec", arguments).reply()
    }

    #[track_caller]
    pub fn run(&self, command: impl AsRef<str>) -> Reply {
        self.exec(json!({"command": command.as_ref()}))
    }

    /// Starts a command in the background, on pipes, and gives its session id.
    #[track_caller]
    pub fn background(&self, command: impl AsRef<str>) -> String {
        self.exec(json!({"command": command.as_ref(), "background": true})).ok().id()
    }

    /// Starts a command in the background, on a terminal, and gives its session id.
    #[track_caller]
    pub fn terminal(&self, command: impl AsRef<str>) -> String {
        self.exec(json!({"command": command.as_ref(), "background": true, "pty": true})).ok().id()
    }

    #[track_caller]
    pub fn process(&self, action: &str, id: &str, mut arguments: Value) -> Reply {
        arguments["action"] = action.into();
        arguments["sessionId"] = id.into();
        self.begin("process", arguments).reply()
    }

    /// An action that takes nothing but the session.
    #[track_caller]
    pub fn act(&self, action: &str, id: &str) -> Reply {
        self.process(action, id, json!({}))
    }

    #[track_caller]
    pub fn list(&self) -> Reply {
        self.begin("process", json!({"action": "list"})).reply().ok()
    }

    #[track_caller]
    pub fn listed_ids(&self) -> Vec<String> {
        let list = self.list();
        list["sessions"].as_array().unwrap().iter().map(|it| it["sessionId"].as_str().unwrap().to_owned()).collect()
    }

    /// The session's entry in `list`.
    #[track_caller]
    pub fn listed(&self, id: &str) -> Value {
        let list = self.list();
        let entry = list["sessions"].as_array().unwrap().iter().find(|entry| entry["sessionId"] == id);
        entry.unwrap_or_else(|| panic!("{id} is not in {list}")).clone()
    }

    /// Polls to the exit. The last result is returned, with the output of them all.
    #[track_caller]
    pub fn finish(&self, id: &str) -> Reply {
        let deadline = Instant::now() + PATIENCE;
        let mut output = String::new();
        loop {
            let mut poll = self.process("poll", id, json!({"timeout": 5000})).ok();
            output.push_str(poll.output());
            if poll["status"] != "running" {
                poll.text.insert_str(0, &output[..output.len() - poll.output().len()]);
                poll.details["output"] = output.into();
                return poll;
            }
            assert!(Instant::now() < deadline, "still running after printing {output:?}: {poll}");
        }
    }

    /// Waits for the exit, and leaves the output unpolled.
    #[track_caller]
    pub fn await_exit(&self, id: &str) -> Value {
        wait_for("the exit", || Some(self.listed(id)).filter(|entry| entry["status"] != "running"))
    }

    /// Waits until `log` shows this text, and leaves the output unpolled.
    #[track_caller]
    pub fn await_output(&self, id: &str, text: &str) -> Reply {
        wait_for(&format!("the output {text:?}"), || {
            Some(self.act("log", id).ok()).filter(|it| it.output().contains(text))
        })
    }

    /// Makes calls until one has carried this session's event.
    #[track_caller]
    pub fn await_event(&self, id: &str) -> Value {
        wait_for(&format!("the event of {id}"), || {
            self.list();
            self.delivered_events().into_iter().find(|event| event["sessionId"] == id)
        })
    }

    /// The session of each event that this client has had or is owed. A later event shows that no more are coming.
    #[track_caller]
    pub fn woken_by(&self) -> Vec<String> {
        let last = self.background("echo last");
        self.await_event(&last);
        let events = self.delivered_events();
        events.iter().filter_map(|event| event["sessionId"].as_str()).filter(|id| *id != last).map(Into::into).collect()
    }
}
