//! A record comes from a worker that may have been taken over. Seeded random tests; a failure names its seed.
#![cfg(test)]

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use meanwhile_proc::Exit;
use meanwhile_session::{Cause, Form, Life, Machine, Outcome, Record, Request, Seen, SessionId, Snapshot};
use meanwhile_term::{Bookmark, Focus, Stream, Terminal, Transcript};
use meanwhile_tools::plan::{self, Step};
use meanwhile_tools::{Action, ExecRequest, News, PROCESS, ProcessRequest, Profile, Settings, Summary, Voice, render};
use serde_json::{Value, json};

const ID: &str = "old-oak";
const OUTPUT: &[&str] = &[
    "a",
    "word ",
    "日本",
    "é\u{301}",
    "\n",
    "\n",
    "a longer run of plain text",
    "\r",
    "\x08",
    "\x1b[K",
    "\x1b[2K",
    "\x1b[30C",
    "\x1b[7m",
    "\0",
    "\x1b[?1049h",
    "\x1b[?1049l",
];

/// What the gateway knows of a session without asking its worker.
struct Known {
    retained_chars: usize,
    pending_chars: usize,
    seen: Seen,
}

/// The record of a session with random output, polls and caps, as it crosses a stream.
fn real_record(rng: &mut Rng) -> (Known, Value) {
    let retained_chars = rng.usize(10..600);
    let mut known = Known { retained_chars, pending_chars: rng.usize(1..=retained_chars), seen: Seen::default() };
    let mut transcript = Transcript::new(retained_chars, known.pending_chars, rng.bool());
    let mut terminal = Terminal::new(20, 4);
    for _ in 0..rng.usize(..12) {
        let text: String = (0..rng.usize(..40)).map(|_| OUTPUT[rng.usize(..OUTPUT.len())]).collect();
        let text = if rng.u8(..100) == 0 { text.replace('\n', "").repeat(400) } else { text };
        transcript.feed(if rng.bool() { Stream::Stdout } else { Stream::Stderr }, text.as_bytes());
        terminal.feed(text.as_bytes());
        if rng.u8(..4) == 0 {
            known.seen.output = transcript.end();
        }
    }
    transcript.finish();
    let life = Life::Finished(Outcome::new(Cause::Own, Some(Exit::Signal("TERM".parse().unwrap())), 5));
    let snapshot = Snapshot { life, cwd: Some("/workspace".into()), pid: Some(7), ..Snapshot::default() };
    (known, json!({"snapshot": snapshot, "transcript": transcript, "screen": terminal.screen()}))
}

fn believed(record: Value, known: &Known) -> Option<Record> {
    let record: Record = serde_json::from_value(record).ok()?;
    record.is_sound(known.retained_chars, known.pending_chars).then_some(record)
}

/// Changes one value, somewhere inside.
fn mutate(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let index = rng.usize(..fields.len());
            mutate(rng, fields.values_mut().nth(index).unwrap());
        }
        Value::Array(items) if !items.is_empty() => {
            let (index, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match rng.u8(..8) {
                0 => drop(items.remove(index)),
                1 => items.insert(other, items[index].clone()),
                2 => items.swap(index, other),
                _ => mutate(rng, &mut items[index]),
            }
        }
        Value::Number(number) => {
            let old = number.as_u64().unwrap_or_default();
            let choices = [0, old.wrapping_add(1), old.wrapping_sub(1), rng.u64(..700), 65_535, 1 << 61, u64::MAX];
            *value = rng.choice(choices).into();
        }
        Value::String(text) => {
            let choices =
                [String::new(), text.replace('\n', "日"), text.replace('a', "\n"), text.repeat(2), "x".repeat(70_000)];
            *text = rng.choice(choices).unwrap();
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::Array(_) | Value::Null => {}
    }
}

/// Every action on a finished session answers, with no more than a record of this size could hold.
async fn read_in_every_way(rng: &mut Rng, record: Record, seen: Seen) {
    let (machine, id) = (Machine::new(|_| {}), SessionId::from(ID));
    let profile = Arc::new(Profile::new(id.clone(), &ExecRequest::new("x"), Settings::default()));
    let summary = Summary { profile: profile.clone(), snapshot: machine.adopt(id.clone(), record) };
    let row = render::row(&summary, render::details(&profile, &summary.snapshot));
    assert_short(&render::listing(Voice::Model, vec![row], 1, usize::MAX).text(), "the listing");
    assert_short(&render::event(Voice::Model, 1, &News::Ended(summary), false).text, "the event");

    for mut call in every_call(rng) {
        let Step::Ask(request) = plan::process(&mut call).await.unwrap() else { continue };
        let asking = machine.ask(&id, Request { seen: seen.clone(), ..request });
        let answer = tokio::time::timeout(Duration::from_secs(25), asking).await.unwrap();
        let reply = answer.map_err(|error| render::error(Voice::Model, &id, error));
        let reply = reply.and_then(|answer| render::process(Voice::Model, &profile, &call, answer));
        assert_short(&reply.map_or_else(|refusal| refusal.to_string(), |reply| reply.text()), &format!("{call:?}"));
    }
}

#[track_caller]
fn assert_short(text: &str, what: &str) {
    assert!(text.chars().count() < 32_000, "{what}");
}

fn every_call(rng: &mut Rng) -> Vec<ProcessRequest> {
    let (offset, limit) = (rng.u64(..30), rng.u64(1..30));
    let particular = [
        json!({"action": "log", "offset": offset, "maxChars": 100}),
        json!({"action": "log", "limit": limit, "maxChars": 100}),
        json!({"action": "log", "offset": offset, "limit": limit, "stream": "stderr"}),
        json!({"action": "log", "pattern": "a|日|$", "context": 2}),
        json!({"action": "write", "data": "x"}),
        json!({"action": rng.choice(["wait", "poll"]), "pattern": "text$", "maxChars": rng.usize(100..400)}),
        json!({"action": "resize", "cols": 80}),
        json!({"action": "watch", "pattern": "a"}),
    ];
    // The two that need more than an id are above.
    let names = PROCESS.verbs.iter().map(|verb| verb.name).filter(|name| !["resize", "watch"].contains(name));
    let calls = particular.into_iter().chain(names.map(|name| json!({"action": name}))).map(|mut arguments| {
        arguments["sessionId"] = ID.into();
        ProcessRequest::from_json(arguments).unwrap()
    });
    let forms = [Form::Spans, Form::Text { bookmark: Bookmark::default(), unfinished: true }];
    let windows = [Focus::End, Focus::Line(offset), Focus::Position(offset * limit)].map(Form::Window);
    calls
        .chain(forms.into_iter().chain(windows).map(|form| ProcessRequest::new(ID, Action::View { seen: None, form })))
        .collect()
}

#[test]
fn every_real_record_is_sound() {
    for seed in 0..400 {
        let (known, record) = real_record(&mut Rng::with_seed(seed));
        assert!(believed(record, &known).is_some(), "seed {seed}");
    }
}

#[tokio::test]
async fn a_changed_record_is_refused_or_safe_to_read() {
    let mut refused = 0;
    let mut read = 0;
    for seed in 0..1000 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let (known, mut record) = real_record(rng);
        // A bookmark comes from the worker too.
        record["bookmark"] = json!(known.seen.output);
        for _ in 0..rng.usize(1..4) {
            let part = rng.choice(["", "/transcript", "/transcript/store", "/transcript/store/recent"]).unwrap();
            mutate(rng, record.pointer_mut(part).unwrap());
        }
        let bookmark = serde_json::from_value(record["bookmark"].take()).ok().filter(Bookmark::is_sound);
        match believed(record, &known).zip(bookmark) {
            Some((record, output)) => {
                read_in_every_way(rng, record, Seen { output, ..known.seen }).await;
                read += 1;
            }
            None => refused += 1,
        }
    }
    assert!(refused > 150 && read > 150, "{refused} were refused, and {read} read");
}
