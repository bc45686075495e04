//! What an engine with no gateway refuses: calls that need one, and terminal sizes that `from_json` would have refused.

use crate::tools::{COLS, ROWS};
use crate::{Action, ExecRequest, Host, ProcessRequest, Refusal};

/// A command that asked for a sandbox must not run without one.
pub(crate) fn check_exec(request: &ExecRequest) -> Result<(), Refusal> {
    if matches!(request.host, Host::Sandbox | Host::Node) || request.node.is_some() {
        return Err(Refusal::new("There is no sandbox or node here, so nothing ran. Leave out `host` and `node`."));
    }
    let (cols, rows) = request.pty.unzip();
    check_size(cols, rows)
}

pub(crate) fn check_process(request: &ProcessRequest) -> Result<(), Refusal> {
    match request.action {
        Action::Wait(_) if request.session_id.is_empty() => Err(Refusal::new(
            "wait needs a `sessionId` here, where there are no events to wait for. The action list shows the sessions.",
        )),
        Action::Watch(_) => {
            Err(Refusal::new("There are no events here, so watch cannot report. Use wait with the `pattern`."))
        }
        Action::Resize(cols, rows) => check_size(cols, rows),
        _ => Ok(()),
    }
}

fn check_size(cols: Option<u16>, rows: Option<u16>) -> Result<(), Refusal> {
    if cols.is_none_or(|cols| COLS.contains(&cols)) && rows.is_none_or(|rows| ROWS.contains(&rows)) {
        return Ok(());
    }
    let (cols, rows) = (COLS.into_inner(), ROWS.into_inner());
    Err(Refusal::new(format!("A terminal has {} to {} `cols`, and {} to {} `rows`.", cols.0, cols.1, rows.0, rows.1)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::hosting::{Facts, Job, Record, Shelf, Wake};
    use crate::{Action, Cleanup, Details, Engine, ExecRequest, ProcessRequest, Settings};

    #[tokio::test]
    async fn calls_that_need_a_gateway_are_refused() {
        let engine = Engine::default();
        for (call, remedy) in [
            (json!({"action": "wait"}), "wait needs a `sessionId`"),
            (json!({"action": "watch", "sessionId": "any", "pattern": "x"}), "Use wait"),
        ] {
            let reply = engine.process(ProcessRequest::from_json(call).unwrap()).await;
            assert!(reply.is_error() && reply.text().contains(remedy), "{reply:?}");
        }
        for host in ["sandbox", "node"] {
            let reply = engine.exec(ExecRequest::from_json(json!({"command": "true", "host": host})).unwrap()).await;
            assert!(reply.is_error() && reply.text().contains("nothing ran"), "{reply:?}");
        }
    }

    /// Their processes are never confirmed gone, so they outlast their removal.
    fn adopt_lost(engine: &Engine, ids: &[&str]) {
        for (started_at, &id) in (0..).zip(ids) {
            let (request, settings) = (ExecRequest::new("true"), Settings::default());
            let job = Job { id: id.into(), owner: String::new(), request, settings, wake: Wake::OnRequest };
            let facts = Facts { started_at, ..job.facts() };
            engine.adopt(Record::from_hearsay(facts, Shelf::Background, &Details::default(), Cleanup::Uncertain));
        }
    }

    #[tokio::test]
    async fn a_hosted_engine_offers_nobodys_sessions_in_place_of_an_unknown_one() {
        let engine = Engine::hosted(|_| {});
        adopt_lost(&engine, &["anothers"]);
        let text = engine.process(ProcessRequest::new("gone", Action::Poll(0))).await.text();
        assert!(text.starts_with("Unknown session") && !text.contains("anothers"), "{text}");
    }

    #[tokio::test]
    async fn a_signal_for_a_lost_session_is_not_worth_trying_again() {
        let engine = Engine::default();
        adopt_lost(&engine, &["lost"]);
        let text = engine.process(ProcessRequest::new("lost", Action::Signal("HUP".parse().unwrap()))).await.text();
        assert!(text.contains("lost with its host") && !text.contains("Try again"), "{text}");
    }

    #[tokio::test]
    async fn a_removed_session_is_not_offered_in_place_of_an_unknown_one() {
        let engine = Engine::default();
        adopt_lost(&engine, &["first", "second", "removed", "third"]);
        assert!(!engine.process(ProcessRequest::new("removed", Action::Remove)).await.is_error());
        let text = engine.process(ProcessRequest::new("removed", Action::Poll(0))).await.text();
        assert!(text.ends_with("Yours are: third, second, first."), "{text}");
    }

    #[tokio::test]
    async fn an_impossible_terminal_is_refused() {
        let engine = Engine::default();
        let started = engine.exec(ExecRequest { pty: Some((0, 0)), ..ExecRequest::new("true") }).await;
        let resized = engine.process(ProcessRequest::new("any", Action::Resize(None, Some(u16::MAX)))).await;
        for reply in [started, resized] {
            assert_eq!(reply.text(), "A terminal has 2 to 1000 `cols`, and 1 to 500 `rows`.");
        }
    }
}
