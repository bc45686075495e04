//! Answers a command's prompt, then starts a service and stops it: `cargo run --example prompt`.

use std::error::Error;

use meanwhile_engine::{Action, Cleanup, Condition, Engine, ExecRequest, Input, ProcessRequest, Wait};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    // This comes before the runtime, so `#[tokio::main]` will not do.
    meanwhile_engine::init();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let engine = Engine::default();
        answer_a_prompt(&engine).await?;
        stop_a_service(&engine).await?;
        assert!(engine.shutdown().await.is_empty());
        Ok(())
    })
}

async fn answer_a_prompt(engine: &Engine) -> Outcome {
    let mut request = ExecRequest::new(r#"printf 'Name? '; read name; echo "Hello, $name""#);
    request.pty = Some((80, 24));
    request.condition = Some(Condition::Input);
    let asking = engine.exec(request).await;
    println!("{}\n", asking.text());
    let id = asking.details.session_id.ok_or("it did not wait for an answer")?;

    let answer = Action::Send(Input::Submit("Ada".into()), Some(Wait::until(Condition::Exit)));
    let ended = engine.process(ProcessRequest::new(id, answer)).await;
    println!("{}\n", ended.text());
    assert!(ended.body.contains("Hello, Ada"));
    assert_eq!(ended.details.exit_code, Some(0));
    Ok(())
}

/// The same calls, as a model would write them.
async fn stop_a_service(engine: &Engine) -> Outcome {
    let call = serde_json::json!({"command": "sleep 600 & echo ready; wait", "background": true, "pattern": "ready"});
    let started = engine.exec(ExecRequest::from_json(call)?).await;
    println!("{}\n", started.text());

    let call = serde_json::json!({"action": "kill", "sessionId": started.details.session_id});
    let stopped = engine.process(ProcessRequest::from_json(call)?).await;
    println!("{}", stopped.text());
    assert_eq!(stopped.details.cleanup, Some(Cleanup::Confirmed));
    Ok(())
}
