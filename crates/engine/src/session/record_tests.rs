//! A record comes from a worker that may have been taken over. Seeded random tests; a failure names its seed.

use fastrand::Rng;
use meanwhile_term::{Stream, Terminal};
use serde_json::{Value, json};

use super::life::Outcome;
use super::*;
use crate::job::{Job, Wake};
use crate::tools::PROCESS;
use crate::{Engine, ExecRequest, ProcessRequest, Settings};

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

/// The record of a session with random output, polls and caps, as it crosses a stream.
fn real_record(rng: &mut Rng) -> (Facts, Value) {
    let retained = rng.usize(10..600);
    let settings = Settings {
        max_output_chars: retained,
        pending_max_output_chars: rng.usize(1..=retained),
        ..Settings::default()
    };
    let mut transcript = Transcript::new(retained, settings.pending_max_output_chars, rng.bool());
    let mut terminal = Terminal::new(20, 4);
    for _ in 0..rng.usize(..12) {
        let text: String = (0..rng.usize(..40)).map(|_| OUTPUT[rng.usize(..OUTPUT.len())]).collect();
        let text = if rng.u8(..100) == 0 { text.replace('\n', "").repeat(400) } else { text };
        transcript.feed(if rng.bool() { Stream::Stdout } else { Stream::Stderr }, text.as_bytes());
        terminal.feed(text.as_bytes());
        if rng.u8(..4) == 0 {
            transcript.poll(100);
        }
    }
    transcript.finish();
    let job =
        Job { id: ID.into(), owner: String::new(), request: ExecRequest::new("x"), settings, wake: Wake::OnRequest };
    let facts = Facts { cwd: Some("/workspace".into()), pid: Some(7), ..job.facts() };
    let exit = meanwhile_proc::Exit::Signal("TERM".parse().unwrap());
    let life = Life::Finished(Outcome::new(Some(exit), None, 5));
    let engine = Engine::default();
    let state = State::new(life, Shelf::Background, transcript, Display::Last(terminal.screen()));
    engine.registry.insert(Session::new(&engine.registry, facts.clone(), state));
    (facts, serde_json::to_value(engine.export(ID).unwrap()).unwrap())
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
async fn read_in_every_way(rng: &mut Rng, record: Record) {
    let engine = Engine::default();
    engine.adopt(record);
    let (offset, limit) = (rng.u64(..30), rng.u64(1..30));
    let particular = [
        json!({"action": "log", "offset": offset, "maxChars": 100}),
        json!({"action": "log", "limit": limit, "maxChars": 100}),
        json!({"action": "log", "offset": offset, "limit": limit, "stream": "stderr"}),
        json!({"action": "log", "pattern": "a|日|$", "context": 2}),
        json!({"action": "write", "data": "x"}),
        json!({"action": rng.choice(["wait", "poll"]), "pattern": "text$", "maxChars": rng.usize(100..400)}),
        json!({"action": "resize", "cols": 80}),
    ];
    // The two that need more than an id are above or need a gateway. The two that forget the session go last.
    let forgetful = ["clear", "remove"];
    let names = PROCESS.verbs.iter().map(|verb| verb.name);
    let names = names.filter(|name| !["resize", "watch"].contains(name) && !forgetful.contains(name));
    for mut arguments in particular.into_iter().chain(names.chain(forgetful).map(|name| json!({"action": name}))) {
        arguments["sessionId"] = ID.into();
        let reply = engine.process(ProcessRequest::from_json(arguments.clone()).unwrap()).await;
        assert!(reply.text().chars().count() < 32_000, "{arguments}");
    }
}

#[tokio::test]
async fn every_real_record_is_sound() {
    for seed in 0..400 {
        let (facts, record) = real_record(&mut Rng::with_seed(seed));
        assert!(serde_json::from_value::<Record>(record).unwrap().is_sound(&facts), "seed {seed}");
    }
}

#[tokio::test]
async fn a_changed_record_is_refused_or_safe_to_read() {
    let (mut refused, mut read) = (0, 0);
    for seed in 0..1000 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let (facts, mut record) = real_record(rng);
        for _ in 0..rng.usize(1..4) {
            let part = rng.choice(["", "/transcript", "/transcript/store", "/transcript/store/recent"]).unwrap();
            mutate(rng, record.pointer_mut(part).unwrap());
        }
        match serde_json::from_value::<Record>(record).ok().filter(|record| record.is_sound(&facts)) {
            Some(mut record) => {
                // The gateway takes only these facts from a worker.
                let Facts { cwd, pid, started_at, .. } = record.facts;
                record.facts = Facts { cwd, pid, started_at, ..facts };
                read_in_every_way(rng, record).await;
                read += 1;
            }
            None => refused += 1,
        }
    }
    assert!(refused > 150 && read > 150, "{refused} were refused, and {read} read");
}
