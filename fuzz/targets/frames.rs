//! Whatever a worker sends is refused, or is safe to read in every way.
//!
//! The input is a frame's JSON. Random JSON is seldom a sound record, so it may instead be a line of edits and then
//! some output. That makes a real record, which the edits spoil.

#![no_main]

use meanwhile_engine::hosting::{Event, EventKind, Facts, Follower, Form, Job, Notice, Record, Shelf, Wake, listing};
use meanwhile_engine::{Action, Cleanup, Details, Engine, ExecRequest, ProcessRequest, Reply, Settings};
use meanwhile_term::{Stream, Terminal, Transcript};
use serde_json::{Value, from_value, json};

/// Small enough for a short input to overflow.
const RETAINED_CHARS: usize = 60;
const PENDING_CHARS: usize = 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let frame = serde_json::from_slice(input).unwrap_or_else(|_| spoiled_record(input));
    if let Ok(reply) = from_value::<Reply>(frame["Answer"][1].clone()) {
        reply.text();
        read_details(reply.details);
    }
    if let Ok(Notice::Changed(standing)) = from_value(frame["Notice"].clone()) {
        read_details(standing.details);
    }
    if let Ok(record) = from_value::<Record>(frame["Record"].clone())
        && record.is_sound(&facts())
    {
        read_record(record);
    }
});

fn facts() -> Facts {
    let mut settings = Settings::default();
    (settings.max_output_chars, settings.pending_max_output_chars) = (RETAINED_CHARS, PENDING_CHARS);
    Job { id: "id".into(), owner: "main".into(), request: ExecRequest::new("make"), settings, wake: Wake::Pushed }
        .facts()
}

fn spoiled_record(input: &[u8]) -> Value {
    let mut lines = input.split_inclusive(|&byte| byte == b'\n');
    let edits = lines.next().unwrap_or_default();
    let (mut transcript, mut terminal) = (Transcript::new(RETAINED_CHARS, PENDING_CHARS, false), Terminal::new(8, 2));
    for line in lines {
        transcript.feed(if line.starts_with(b"error") { Stream::Stderr } else { Stream::Stdout }, line);
        terminal.feed(line);
        if line.starts_with(b"poll") {
            transcript.poll(PENDING_CHARS);
        }
    }
    transcript.finish();
    assert!(transcript.is_sound(RETAINED_CHARS, PENDING_CHARS));
    let mut record = json!(Record::from_hearsay(facts(), Shelf::Background, &Details::default(), Cleanup::Confirmed));
    (record["transcript"], record["screen"]) = (json!(transcript), json!(terminal.screen()));
    for &[place, change] in edits.as_chunks().0 {
        let mut leaves = leaves(&mut record);
        spoil(leaves.swap_remove(usize::from(place) % leaves.len()), change);
    }
    json!({"Record": record})
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

fn spoil(leaf: &mut Value, change: u8) {
    *leaf = match (&*leaf, change) {
        (Value::Bool(flag), _) => json!(!flag),
        (Value::String(text), _) => json!(text.chars().skip(1).chain([char::from(change)]).collect::<String>()),
        (_, ..128) => json!(change),
        (_, 128..) => json!(u64::MAX >> (change % 64)),
    };
}

/// As the gateway does with a session that it lists, and whose worker is then lost.
fn read_details(details: Details) {
    Event::about(&details, EventKind::Exit, "ended");
    read_record(Record::from_hearsay(facts(), Shelf::Background, &details, Cleanup::Confirmed));
    listing(vec![details]).text();
}

fn read_record(mut record: Record) {
    let Facts { cwd, pid, started_at, .. } = record.facts;
    record.facts = Facts { cwd, pid, started_at, ..facts() };
    let calls = [
        json!({"action": "list"}),
        json!({"action": "log"}),
        json!({"action": "log", "offset": 0, "maxChars": 9}),
        json!({"action": "log", "offset": 2, "limit": 3}),
        json!({"action": "log", "offset": 1_000_000}),
        json!({"action": "log", "limit": 2, "maxChars": 1}),
        json!({"action": "log", "stream": "stderr"}),
        json!({"action": "log", "pattern": "r", "context": 1}),
        json!({"action": "screen"}),
        json!({"action": "wait", "pattern": "r", "maxChars": 9}),
        json!({"action": "poll"}),
        json!({"action": "submit"}),
        json!({"action": "kill"}),
    ];
    let requests = calls.map(|mut call| {
        call["sessionId"] = json!("id");
        ProcessRequest::from_json(call).unwrap()
    });
    let forms = [Form::Spans, Form::Text { follower: Follower::default(), unfinished: true }];
    let views = forms.map(|form| ProcessRequest::new("id", Action::View { seen: None, form }));
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let engine = Engine::default();
        engine.adopt(record);
        for request in views.into_iter().chain(requests) {
            engine.process(request).await.text();
        }
    });
}
