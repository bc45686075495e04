//! What a pod's status means, in the cluster's own words.

use meanwhile_tools::words::label;
use serde_json::Value;

use crate::node::first_process;

const NO_ROOM: &str = "It starts when there is room: end other pods, request less in --pod-template, or add machines";
const NO_IMAGE: &str = "Check --image, and give a private registry's imagePullSecrets in --pod-template";
const NO_START: &str = "The image must have `sh` and `sleep`, and what --pod-template names must exist";

pub(super) const DELETED: &str = "its pod was deleted";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    Pending(String),
    Running,
    /// It has ended or will never start, for this reason.
    Over(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Status {
    pub phase: Phase,
    /// Whether its machine has said that the container ended.
    pub has_ended: bool,
    /// Whether the cluster has forgotten it. After a forced deletion its container may still run.
    pub is_gone: bool,
}

impl Status {
    pub fn new() -> Self {
        Self { phase: Phase::Pending("it is being created".into()), has_ended: false, is_gone: false }
    }

    pub fn of(pod: &Value) -> Self {
        let name = &pod["spec"]["containers"][0]["name"];
        // An admission hook may have added containers, even in front.
        let name = pod["metadata"]["annotations"].get("kubectl.kubernetes.io/default-container").unwrap_or(name);
        let main = list(pod, "containerStatuses").find(|container| container["name"] == *name);
        let state = main.map_or(&Value::Null, |main| &main["state"]);
        let has_ended = state["terminated"].is_object();
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        let phase = if has_ended || pod["status"]["phase"] == "Failed" || (is_deleted && !state["running"].is_object())
        {
            Phase::Over(why_over(pod, &state["terminated"], is_deleted))
        } else if state["running"].is_object() {
            Phase::Running
        } else {
            before_start(pod)
        };
        Self { phase, has_ended, is_gone: false }
    }

    pub fn vanish(&mut self) {
        self.is_gone = true;
        if !matches!(self.phase, Phase::Over(_)) {
            self.phase = Phase::Over(DELETED.into());
        }
    }
}

fn list<'a>(pod: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    pod["status"][field].as_array().into_iter().flatten()
}

fn condition<'a>(pod: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    list(pod, "conditions").find(|condition| condition["type"] == kind && condition["status"] == status)
}

fn reason(about: &Value) -> String {
    let words: Vec<_> = ["reason", "message"].iter().filter_map(|field| about[field].as_str()).collect();
    label(words.join(": ").trim_end_matches(['.', ' ']), 600)
}

fn why_over(pod: &Value, end: &Value, is_deleted: bool) -> String {
    let failed_first =
        list(pod, "initContainerStatuses").find(|it| it["state"]["terminated"]["exitCode"].as_i64() > Some(0));
    if pod["status"]["reason"].is_string() {
        format!("its pod was ended by the cluster ({})", reason(&pod["status"]))
    } else if let Some(disruption) = condition(pod, "DisruptionTarget", "True") {
        format!("its pod was evicted ({})", reason(disruption))
    } else if is_deleted {
        DELETED.into()
    } else if end["reason"] == "OOMKilled" {
        "its pod was OOMKilled: it ran out of memory. Raise the memory limit in --pod-template".into()
    } else if end["exitCode"] == 137 {
        // A runtime can miss the kernel's notice, when the container ends at the same moment.
        "its pod's container was killed, and most likely ran out of memory. Raise the memory limit in --pod-template"
            .into()
    } else if end["reason"] == "StartError" || end["exitCode"] == 127 {
        format!("its pod could not start ({}). {NO_START}", reason(end))
    } else if end["exitCode"] == first_process::ORPHANED {
        "its pod ended at the orphan grace, with no word from the gateway".into()
    } else if let Some(first) = failed_first.filter(|_| end.is_null()) {
        let code = &first["state"]["terminated"]["exitCode"];
        format!("its pod's init container {} exited with code {code}. Correct --pod-template", first["name"])
    } else {
        format!("its pod's container exited with code {} ({})", end["exitCode"], reason(end))
    }
}

fn before_start(pod: &Value) -> Phase {
    if let Some(unplaced) = condition(pod, "PodScheduled", "False") {
        return Phase::Pending(format!("{}. {NO_ROOM}", reason(unplaced)));
    }
    let containers = list(pod, "initContainerStatuses").chain(list(pod, "containerStatuses"));
    let reasons: Vec<_> = containers.filter_map(|container| container["state"].get("waiting")).map(reason).collect();
    let any_of = |kinds: &[&str]| reasons.iter().find(|reason| kinds.iter().any(|kind| reason.starts_with(kind)));
    // A machine that has pulled too often tries again by itself.
    let unpulled = any_of(&["ErrImage", "ImagePullBackOff", "InvalidImageName"]).filter(|it| !it.contains("QPS"));
    if let Some(reason) = unpulled {
        Phase::Over(format!("its pod's image cannot be pulled ({reason}). {NO_IMAGE}"))
    } else if let Some(reason) = any_of(&["CreateContainerConfigError", "CrashLoopBackOff"]) {
        Phase::Over(format!("its pod could not start ({reason}). {NO_START}"))
    } else {
        Phase::Pending(reasons.first().cloned().unwrap_or_else(|| "it is being placed".into()))
    }
}
