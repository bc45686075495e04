//! The `process` tool: its definition, and how its arguments become a request.

use meanwhile_session::Input;
use serde_json::Value;

use super::action::{Action, DEFAULT_WAIT_MS, Lines, ProcessRequest, Wait};
use super::condition::{MAX_WAIT_MS, PORT, QUIET_MS, UNTIL};
use super::{Args, Condition, DEFAULT_MAX_CHARS, Field, Kind, MAX_CHARS, Tool, Verb};
use crate::refusal::Refusal;

const MAX_POLL_MS: u64 = 30_000;

/// The largest whole number that JSON carries exactly.
const MAX_LINES: u64 = 1 << 53;

/// The fields whose content would be lost if an action ignored them.
const INPUT_FIELDS: [&str; 6] = ["data", "eof", "keys", "hex", "literal", "text"];

/// The options of an action that can wait, after its own.
macro_rules! waiting {
    ($($own:literal),*) => { &[$($own,)* "until", "pattern", "port", "quietMs", "timeoutMs", "maxChars"] };
}

const fn verb(
    name: &'static str,
    summary: &'static str,
    operands: &'static [&'static str],
    options: &'static [&'static str],
) -> Verb {
    Verb { name, summary, operands, options }
}

/// The definition of `process`.
pub static PROCESS: Tool = Tool {
    name: "process",
    description: "Read, feed, wait on and stop the sessions that exec started.\n\
        wait: block until a condition (default: the exit) and get the new output. With no sessionId, until any \
        session ends or has an event. Use it before ending your turn; never sleep or poll in a loop.\n\
        poll: the output since the last poll or wait. log: a page of all output, or the lines that match pattern; \
        read it before answering a prompt. screen: the terminal as a person sees it.\n\
        submit: data, then Enter. write: data as it is. send-keys: keys. paste: text. Give these a condition, such \
        as until: \"input\", to get the program's answer in the same call.\n\
        watch: return now, and get an event when pattern appears. inspect: its processes and ports. resize: set \
        cols and rows. list: your sessions.\n\
        forward: open its port on this machine, at localPort.\n\
        kill: stop it and all that it started. clear: forget a finished one. remove: kill and forget.\n\
        Every wait also ends on the exit or on a new prompt. Events arrive with your next result.",
    fields: &[
        Field::new("sessionId", Kind::Text, "The session, as exec or list named it"),
        Field::new("data", Kind::Text, "write, submit: the text to send"),
        Field::new("eof", Kind::Flag, "write: then end the input"),
        Field::new("keys", Kind::List, "send-keys: names such as Enter, Escape, Up, C-c, F5; other items are typed"),
        Field::new("hex", Kind::List, "send-keys: bytes such as 1b, sent before keys"),
        Field::new("literal", Kind::Text, "send-keys: text, sent first"),
        Field::new("text", Kind::Text, "paste: the text"),
        Field::new("bracketed", Kind::Flag, "paste: mark it as a paste (default true)"),
        Field::new("promptId", Kind::Text, "Send input only if still at this prompt"),
        UNTIL,
        Field::new(
            "pattern",
            Kind::Text,
            "Regular expression to wait for in new output, to watch for, or to find with log",
        ),
        PORT,
        QUIET_MS,
        Field::new(
            "timeoutMs",
            Kind::Whole,
            "Longest wait in ms (default 50000, at most 3600000; poll: 0, at most 30000)",
        ),
        Field::new("timeout", Kind::Alias("timeoutMs"), ""),
        Field::new("offset", Kind::Whole, "log: first line, from 0"),
        Field::new("limit", Kind::Whole, "log: how many lines (default: the last 200); list: sessions"),
        Field::new("context", Kind::Whole, "log with pattern: lines around each match (default 0)"),
        Field::new("stream", Kind::Choice(&["stdout", "stderr"]), "log: only lines of this stream"),
        Field::new("signal", Kind::Text, "kill: send only this signal, such as SIGHUP"),
        Field::new("cols", Kind::Whole, "resize: width"),
        Field::new("rows", Kind::Whole, "resize: height"),
        MAX_CHARS,
    ],
    verbs: &[
        verb("list", "List the sessions", &[], &["limit", "maxChars"]),
        verb("poll", "Show a session's new output", &["sessionId"], &["timeoutMs", "maxChars"]),
        verb(
            "log",
            "Show a page of a session's output, or search it",
            &["sessionId"],
            &["offset", "limit", "pattern", "context", "stream", "maxChars"],
        ),
        verb("write", "Send text to a session", &["sessionId", "data"], waiting!["eof", "promptId"]),
        verb("send-keys", "Press keys in a session", &["sessionId", "keys"], waiting!["literal", "hex", "promptId"]),
        verb("submit", "Send a line to a session", &["sessionId", "data"], waiting!["promptId"]),
        verb("paste", "Paste text into a session", &["sessionId", "text"], waiting!["bracketed", "promptId"]),
        verb("kill", "Stop a session and all that it started", &["sessionId"], &["signal"]),
        verb("clear", "Forget a finished session", &["sessionId"], &[]),
        verb("remove", "Stop a session and forget it", &["sessionId"], &[]),
        verb("wait", "Wait for a session, or for the next event", &["sessionId"], waiting![]),
        verb("watch", "Ask for an event when a pattern appears", &["sessionId"], &["pattern"]),
        verb("screen", "Show a session's terminal", &["sessionId"], &[]),
        verb("resize", "Set the size of a session's terminal", &["sessionId"], &["cols", "rows"]),
        verb("inspect", "Show a session's processes and ports", &["sessionId"], &[]),
        verb("forward", "Open a session's port on this machine", &["sessionId"], &["port"]),
    ],
};

impl Wait {
    fn read(args: &mut Args, default: Option<Condition>) -> Result<Option<Self>, Refusal> {
        let Some(condition) = Condition::read(args)?.or(default) else {
            if args.take::<f64>("timeoutMs").is_some_and(|ms| ms > 0.0) {
                args.warnings.push("ignored timeoutMs: to wait, also give until, pattern, port or quietMs".into());
            }
            return Ok(None);
        };
        Ok(Some(Self { condition, timeout_ms: args.whole("timeoutMs", 0..=MAX_WAIT_MS).unwrap_or(DEFAULT_WAIT_MS) }))
    }
}

impl ProcessRequest {
    /// Reads the arguments of a tool call.
    pub fn from_json(arguments: Value) -> Result<Self, Refusal> {
        let mut args = Args::read(&PROCESS, arguments)?;
        let verb = args.verb()?;
        refuse_lost_input(verb, &args)?;
        let action = action(verb.name, &mut args)?;
        let session_id = args.text("sessionId").filter(|_| verb.reads("sessionId")).unwrap_or_default();
        let needs_none = matches!(action, Action::List | Action::Wait(Wait { condition: Condition::Exit, .. }));
        if session_id.trim().is_empty() && !needs_none {
            let what = if verb.name == "wait" { "wait with a condition" } else { verb.name };
            return Err(Refusal::new(format!("{what} needs a `sessionId`. The action list shows yours.")));
        }
        let given = verb.reads("maxChars").then(|| super::max_chars(&mut args)).flatten();
        let max_chars = given.unwrap_or(DEFAULT_MAX_CHARS);
        let limit =
            verb.reads("limit").then(|| args.whole("limit", 0..=MAX_LINES)).flatten().map(|limit| limit as usize);
        Ok(Self {
            max_chars,
            gave_max_chars: given.is_some(),
            limit,
            prompt_id: args.text("promptId").filter(|_| verb.reads("promptId")),
            warnings: args.warnings,
            ..Self::new(session_id.trim(), action)
        })
    }
}

fn action(name: &str, args: &mut Args) -> Result<Action, Refusal> {
    let mut text = |name| args.text(name).unwrap_or_default();
    let send = |input, args: &mut Args| Ok(Action::Send(input, Wait::read(args, None)?));
    match name {
        "list" => Ok(Action::List),
        "poll" => Ok(Action::Poll(args.whole("timeoutMs", 0..=MAX_POLL_MS).unwrap_or_default())),
        "log" => Ok(Action::Log(Lines {
            offset: args.whole("offset", 0..=MAX_LINES),
            limit: args.whole("limit", 0..=MAX_LINES),
            pattern: args.text("pattern"),
            context: args.whole("context", 0..=1000).unwrap_or_default() as usize,
            stream: args.take("stream"),
        })),
        "write" => send(Input::Write { data: text("data"), eof: args.has("eof") }, args),
        "send-keys" => {
            let literal = text("literal");
            let hex = args.take("hex").unwrap_or_default();
            let keys = args.take("keys").unwrap_or_default();
            send(Input::Keys { literal, hex, keys }, args)
        }
        "submit" => send(Input::Submit(text("data")), args),
        "paste" => send(Input::Paste { text: text("text"), bracketed: args.flag("bracketed").unwrap_or(true) }, args),
        "kill" => match args.text("signal") {
            Some(name) => name.parse().map(Action::Signal).map_err(|error| Refusal::new(format!("`signal`: {error}"))),
            None => Ok(Action::Kill),
        },
        "clear" => Ok(Action::Clear),
        "remove" => Ok(Action::Remove),
        "wait" => Ok(Action::Wait(Wait::read(args, Some(Condition::Exit))?.unwrap_or(Wait::until(Condition::Exit)))),
        "watch" => args.text("pattern").map(Action::Watch).ok_or_else(|| Refusal::new("watch needs a `pattern`.")),
        "screen" => Ok(Action::Screen),
        "resize" => match super::terminal_size(args)? {
            (None, None) => Err(Refusal::new("resize needs `cols`, `rows` or both.")),
            (cols, rows) => Ok(Action::Resize(cols, rows)),
        },
        "inspect" => Ok(Action::Inspect),
        "forward" => Ok(Action::Forward(args.exact(PORT.name, 1..=u16::MAX)?)),
        _ => Err(Refusal::new(format!("Unknown `action` \"{name}\"."))),
    }
}

fn refuse_lost_input(verb: &Verb, args: &Args) -> Result<(), Refusal> {
    let Some(field) = INPUT_FIELDS.into_iter().find(|field| args.has(field) && !verb.reads(field)) else {
        return Ok(());
    };
    let readers: Vec<_> = PROCESS.verbs.iter().filter(|verb| verb.reads(field)).map(|verb| verb.name).collect();
    let own: Vec<_> = INPUT_FIELDS.iter().filter(|field| verb.reads(field)).map(|field| format!("`{field}`")).collect();
    let instead = if own.is_empty() { String::new() } else { format!(", or give {} {}", verb.name, own.join(" or ")) };
    Err(Refusal::new(format!(
        "{} does not send `{field}`, so nothing was done. Use the action {}{instead}.",
        verb.name,
        readers.join(" or ")
    )))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_verb_is_read_described_and_has_its_fields() {
        for verb in PROCESS.verbs {
            let read = ProcessRequest::from_json(json!({"action": verb.name, "sessionId": "any"}));
            assert!(!read.is_err_and(|why| why.to_string().contains("Unknown")), "`action` lacks {}", verb.name);
            assert!(PROCESS.description.contains(&format!("{}: ", verb.name)), "no model is told of {}", verb.name);
            for field in verb.operands.iter().chain(verb.options) {
                assert!(PROCESS.field(field).is_some(), "{} reads {field}, which is no field", verb.name);
            }
        }
    }
}
