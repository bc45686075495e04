//! `inspect`.

use meanwhile_proc::evidence::Process;

use crate::Reply;
use crate::session::Session;
use crate::words::{label, span, table};

/// The text of a fork storm's processes would fill a model's context. The details have them all.
const SHOWN_PROCESSES: usize = 100;

pub(super) async fn inspect(session: &Session) -> Reply {
    let (processes, ports) = session.look(|tree| (tree.processes(), tree.ports())).await.unwrap_or_default();
    let mut reply = session.report(&session.lock());
    let row = |process: &Process| {
        [
            process.pid.to_string(),
            process.parent.to_string(),
            process.state.clone(),
            span(process.cpu_ms),
            format!("{:.1}M", process.rss_bytes as f64 / f64::from(1 << 20)),
            label(&process.command, 200),
        ]
    };
    let heading = ["PID", "PARENT", "STATE", "CPU", "MEMORY", "COMMAND"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(processes.iter().take(SHOWN_PROCESSES).map(row)).collect();
    reply.body = if processes.is_empty() { "No processes.".into() } else { table(&rows) };
    if processes.len() > SHOWN_PROCESSES {
        reply.notes.push(format!("And {} more processes.", processes.len() - SHOWN_PROCESSES));
    }
    if !ports.is_empty() {
        reply.notes.push(format!("Listening on {}.", super::poll::named_ports(&ports)));
    }
    (reply.details.processes, reply.details.ports) = (Some(processes), Some(ports));
    reply
}
