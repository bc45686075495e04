//! What a call asks of a session. Every run takes one path: backgrounding is only a wait that ran out.

use std::time::Duration;

use meanwhile_session::threads::compute;
use meanwhile_session::{Act, Goal, Input, Leftovers, Read, Request, Spec, Waiting};
use meanwhile_term::{Pattern, Query};
use parking_lot::Mutex;

use crate::refusal::Refusal;
use crate::request::{
    Action, Condition, DEFAULT_WAIT_MS, ExecRequest, Lines, MAX_TIMEOUT_SECONDS, ProcessRequest, Wait,
};
use crate::settings::{FollowUp, MaskSecrets, Settings};

/// A full-screen program is given this long to react to input.
const REPAINT_PATIENCE: Duration = Duration::from_millis(300);

/// After this a viewer gets the same frame again, and so learns that it is still being served.
const VIEW_PATIENCE: Duration = Duration::from_secs(20);

/// What a `process` call comes to.
#[expect(clippy::large_enum_variant, reason = "a step is taken apart at once")]
pub enum Step {
    /// A request to the session. Whoever keeps its sessions fills in what the caller has seen.
    Ask(Request),
    List,
    /// Waits this long for the agent's next event or exit.
    WaitForAny(Duration),
    Clear,
    Remove,
}

/// An agent that may not use `process` could never come back to a session.
pub fn confine_to_foreground(request: &mut ExecRequest, settings: &mut Settings) {
    let ignored = [
        ("yieldMs", request.yield_ms.take().is_some()),
        ("background", std::mem::take(&mut request.background)),
        ("the condition", request.condition.take().is_some()),
    ];
    let ignored: Vec<_> = ignored.into_iter().filter_map(|(name, given)| given.then_some(name)).collect();
    if !ignored.is_empty() {
        let names = ignored.join(", ");
        request.warnings.push(format!("ignored {names}: this agent may not use process, so exec runs to the end"));
    }
    settings.leftovers = Leftovers::Stop;
}

/// The command that an `exec` call starts.
pub fn spec(request: &ExecRequest, settings: &Settings) -> Spec {
    let seconds = request.timeout_seconds.unwrap_or(settings.timeout_seconds);
    let state = request.state.as_ref().map(|_| {
        let mut state = request.carried.clone();
        state.variables.retain(|name, _| !request.env.contains_key(name));
        state
    });
    Spec {
        command: request.command.clone(),
        shell: settings.shell.clone(),
        state,
        workdir: request.workdir.clone(),
        env: request.env.clone(),
        masked_names: masked_names(settings).map(Vec::from),
        path_prepend: settings.path_prepend.clone(),
        terminal: request.pty,
        keep_stdin: request.keep_stdin.unwrap_or(request.background),
        timeout: (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS))),
        timeout_covers_leftovers: request.timeout_seconds.is_some(),
        leftovers: settings.leftovers,
        ownership: settings.ownership,
        grace: Duration::from_millis(settings.kill_grace_ms),
        retained_chars: settings.max_output_chars,
        pending_chars: settings.pending_max_output_chars,
        reserve_bytes: settings.reserve_bytes(),
    }
}

/// The variables to mask besides those that are named like secrets, unless nothing is masked.
pub(crate) fn masked_names(settings: &Settings) -> Option<&[String]> {
    (settings.mask_secrets != MaskSecrets::Off).then(|| settings.mask_secrets.more_names())
}

/// How long an `exec` call waits before it backgrounds its command.
pub fn patience(request: &ExecRequest, settings: &Settings) -> Duration {
    let usual = if request.condition.is_some() { DEFAULT_WAIT_MS } else { settings.background_ms };
    Duration::from_millis(request.yield_ms.or(settings.chosen_background_ms()).unwrap_or(usual))
}

/// The wait and the read that go with the start of that command.
pub async fn exec(request: &ExecRequest, settings: &Settings, follow_up: FollowUp) -> Result<Request, Refusal> {
    let goal = match &request.condition {
        Some(condition) => goal(condition).await?,
        None if follow_up == FollowUp::Never => Goal::ExitUnlessBlocked,
        None => Goal::LikelyPrompt,
    };
    let (patience, read) = match follow_up {
        FollowUp::Never => (Duration::from_secs_f64(MAX_TIMEOUT_SECONDS), Read::Outcome),
        // However quick the command is, its caller gets a running session, and hears of its end in the usual way.
        _ if request.background && request.condition.is_none() => (Duration::ZERO, Read::Start),
        _ => (patience(request, settings), Read::Outcome),
    };
    let wait = Some(Waiting { goal, patience });
    Ok(Request {
        wait,
        read,
        max_chars: request.max_chars,
        max_failure_chars: request.max_failure_chars(),
        ..Request::default()
    })
}

/// The step for a `process` call. Input is moved out of the call and not copied, since it can be megabytes long.
pub async fn process(call: &mut ProcessRequest) -> Result<Step, Refusal> {
    let waiting = |goal, patience| Some(Waiting { goal, patience });
    let (act, wait, read) = match &mut call.action {
        Action::List => return Ok(Step::List),
        Action::Clear => return Ok(Step::Clear),
        Action::Remove => return Ok(Step::Remove),
        Action::Kill => return Ok(Step::Ask(Request::stop())),
        Action::Wait(wait) if call.session_id.is_empty() => {
            return Ok(Step::WaitForAny(Duration::from_millis(wait.timeout_ms)));
        }
        Action::Wait(wait) => (None, Some(wait_for(wait).await?), Read::Unread),
        Action::Poll(timeout_ms) => (None, waiting(Goal::Output, Duration::from_millis(*timeout_ms)), Read::Pending),
        Action::Log(lines) => (None, None, log(lines).await?),
        Action::Send(input, wait) => {
            let (wait, read) = match wait {
                Some(wait) => (Some(wait_for(wait).await?), Read::Unread),
                // Whoever types is already watching the screen.
                None if matches!(input, Input::Typed(_)) => (None, Read::Nothing),
                None => (waiting(Goal::Repaint, REPAINT_PATIENCE), Read::FullScreen),
            };
            (Some(Act::Send(std::mem::replace(input, Input::Typed(Vec::new())))), wait, read)
        }
        Action::Signal(signal) => (Some(Act::Signal(*signal)), None, Read::Nothing),
        Action::Watch(source) => (Some(Act::Watch(pattern(source).await?)), None, Read::Nothing),
        Action::Resize(cols, rows) => (Some(Act::Resize(*cols, *rows)), None, Read::Nothing),
        Action::Screen => (None, None, Read::Screen),
        Action::Inspect | Action::Forward(_) => (None, None, Read::Processes),
        Action::View { seen, form } => (None, waiting(Goal::Change(*seen), VIEW_PATIENCE), Read::View(form.clone())),
    };
    Ok(Step::Ask(Request {
        act,
        prompt_id: call.prompt_id.take(),
        wait,
        read,
        max_chars: call.max_chars,
        max_failure_chars: call.max_failure_chars(),
        ..Request::default()
    }))
}

async fn wait_for(wait: &Wait) -> Result<Waiting, Refusal> {
    Ok(Waiting { goal: goal(&wait.condition).await?, patience: Duration::from_millis(wait.timeout_ms) })
}

async fn goal(condition: &Condition) -> Result<Goal, Refusal> {
    Ok(match condition {
        Condition::Exit => Goal::Exit,
        Condition::Input => Goal::Input,
        Condition::Quiet(ms) => Goal::Quiet(Duration::from_millis(*ms)),
        Condition::Listening(port) => Goal::Listening(*port),
        Condition::Pattern(source) => Goal::Pattern(pattern(source).await?),
    })
}

async fn log(&Lines { offset, limit, pattern: ref source, context, stream }: &Lines) -> Result<Read, Refusal> {
    // The lines of one stream are those of it that match anything.
    let Some(source) = source.as_deref().or(stream.map(|_| "^")) else { return Ok(Read::Page { offset, limit }) };
    Ok(Read::Search(Query { pattern: pattern(source).await?, context, stream, offset: offset.unwrap_or(0), limit }))
}

async fn pattern(source: &str) -> Result<Pattern, Refusal> {
    /// A dialogue waits for the same prompt after each line. Only a quick pattern is kept, since that is also small.
    static LAST: Mutex<Option<Pattern>> = Mutex::new(None);
    if let Some(last) = LAST.lock().as_ref().filter(|last| last.source() == source) {
        return Ok(last.clone());
    }
    let is_slow = !Pattern::is_quick_source(source);
    let source = source.to_owned();
    let compiled = compute(is_slow, move || Pattern::new(&source)).await;
    let pattern = compiled.map_err(|error| Refusal::new(format!("`pattern`: {error}")))?;
    if !is_slow {
        *LAST.lock() = Some(pattern.clone());
    }
    Ok(pattern)
}
