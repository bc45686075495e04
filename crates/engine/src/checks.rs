//! What an engine with no gateway refuses: calls that need one, and terminal sizes that `from_json` would have refused.

use meanwhile_tools::{Action, ExecRequest, HostKind, ProcessRequest, Refusal, check_terminal_size};

/// A command that asked for a sandbox must not run without one.
pub(crate) fn check_exec(request: &ExecRequest) -> Result<(), Refusal> {
    if matches!(request.host, HostKind::Sandbox | HostKind::Node) || request.node.is_some() {
        return Err(Refusal::new("There is no sandbox or node here, so nothing ran. Leave out `host` and `node`."));
    }
    if request.sync {
        return Err(Refusal::new("There is no node here to sync to, so nothing ran. Leave out `sync`."));
    }
    if request.state.is_some() {
        return Err(Refusal::new("Only a gateway keeps `state`, so nothing ran. Use `workdir` and `env`."));
    }
    let (cols, rows) = request.pty.unzip();
    check_terminal_size(cols, rows)?;
    meanwhile_tools::check_exec(request)
}

pub(crate) fn check_process(request: &ProcessRequest) -> Result<(), Refusal> {
    match request.action {
        Action::Watch(_) => {
            Err(Refusal::new("There are no events here, so watch cannot report. Use wait with the `pattern`."))
        }
        Action::Resize(cols, rows) => check_terminal_size(cols, rows),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Action, Engine, ExecRequest, ProcessRequest};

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
        let reply = engine.exec(ExecRequest::from_json(json!({"command": "cd /", "state": "s"})).unwrap()).await;
        assert!(reply.is_error() && reply.text().contains("Only a gateway keeps `state`"), "{reply:?}");
        let reply = engine.exec(ExecRequest::from_json(json!({"command": "true", "sync": true})).unwrap()).await;
        assert!(reply.is_error() && reply.text().contains("Leave out `sync`"), "{reply:?}");
        for host in ["sandbox", "node"] {
            let reply = engine.exec(ExecRequest::from_json(json!({"command": "true", "host": host})).unwrap()).await;
            assert!(reply.is_error() && reply.text().contains("nothing ran"), "{reply:?}");
        }
    }

    #[tokio::test]
    async fn an_impossible_terminal_is_refused() {
        let engine = Engine::default();
        let mut request = ExecRequest::new("true");
        request.pty = Some((0, 0));
        let started = engine.exec(request).await;
        let resized = engine.process(ProcessRequest::new("any", Action::Resize(None, Some(u16::MAX)))).await;
        for reply in [started, resized] {
            assert_eq!(reply.text(), "A terminal has 2 to 1000 `cols`, and 1 to 500 `rows`.");
        }
    }
}
