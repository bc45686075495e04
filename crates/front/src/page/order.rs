//! Numbered asks are done once and in order, though a browser may repeat a request, or give up on one that still arrives.

use std::collections::VecDeque;
use std::sync::Arc;

use meanwhile_tools::Refusal;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

/// Beyond these, the writer that has been silent longest is forgotten.
const MAX_WRITERS: usize = 1024;

/// An ask's place among those of one writer, which is one page typing into one session.
#[derive(Deserialize)]
struct Place {
    writer: u64,
    number: u64,
}

/// A writer's latest ask, and what came of it.
struct Latest {
    number: u64,
    outcome: Result<(), Refusal>,
}

#[derive(Default)]
pub(super) struct Order {
    writers: Mutex<VecDeque<(u64, Arc<Mutex<Latest>>)>>,
}

impl Order {
    /// Answers the ask, unless its `order` says that it has been answered or overtaken.
    pub async fn keep<Answering: Future<Output = Result<Value, Refusal>>>(
        &self,
        mut ask: Value,
        answer: impl FnOnce(Value) -> Answering,
    ) -> Result<Value, Refusal> {
        let Some(place) = ask.as_object_mut().and_then(|fields| fields.remove("order")) else {
            return answer(ask).await;
        };
        let Place { writer, number } =
            serde_json::from_value(place).map_err(|error| Refusal::new(format!("`order`: {error}.")))?;
        let mut latest = self.latest(writer).await.lock_owned().await;
        if number < latest.number {
            return Err(Refusal::new("Nothing was sent: later input has arrived already."));
        } else if number == latest.number {
            return latest.outcome.clone().map(|()| Value::Null);
        }
        // This stays if the request is dropped halfway.
        *latest = Latest { number, outcome: Err(Refusal::new("The connection broke, so it may not have arrived.")) };
        let answered = answer(ask).await;
        latest.outcome = answered.as_ref().map(drop).map_err(Refusal::clone);
        answered
    }

    async fn latest(&self, writer: u64) -> Arc<Mutex<Latest>> {
        let mut writers = self.writers.lock().await;
        let known = writers.iter().position(|(known, _)| *known == writer).and_then(|at| writers.remove(at));
        let first = || Latest { number: 0, outcome: Err(Refusal::new("`order`: numbers start at 1.")) };
        let latest = known.map_or_else(|| Arc::new(Mutex::new(first())), |(_, latest)| latest);
        writers.truncate(MAX_WRITERS - 1);
        writers.push_front((writer, latest.clone()));
        latest
    }
}
