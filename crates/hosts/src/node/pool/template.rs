//! From a user's template to the manifest of a pool's pods.

use serde_json::{Map, Value, json};

use crate::node::first_process;
use crate::node::pairing::Pairing;

/// Its value is the pairing's id, which no other pool has.
pub(super) const POOL_LABEL: &str = "meanwhile/pool";

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// What a saved pod has from its controller, which would take a pod with these for its own.
const CONTROLLERS_LABELS: [&str; 4] = ["pod-template-hash", "controller-revision-hash", "controller-uid", "job-name"];

/// How the volume of the service account's token is named in a saved pod.
const TOKEN_VOLUME: &str = "kube-api-access-";

type Object = Map<String, Value>;

/// The text as a field of an object, since `kubectl` reads only what has a kind.
pub(super) fn wrapped(yaml: &str) -> Result<String, String> {
    let lines: Vec<_> = yaml.lines().collect();
    let has_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '%']);
    let documents = lines.split(|line| line.starts_with("---") || line.trim_end() == "...");
    let documents: Vec<_> = documents.filter(|lines| lines.iter().any(has_content)).collect();
    let [only] = documents[..] else { return Err(format!("it has {} documents, and must have one", documents.len())) };
    // The template comes first, so that an error's line is nearly the file's.
    Ok(format!("template:\n {}\napiVersion: v1\nkind: PodTemplate\nmetadata: {{name: it}}\n", only.join("\n ")))
}

/// The pod in a Pod, a PodTemplate, a workload, a list of one, a bare template or a bare spec.
fn pod_in(saved: &Value) -> Option<Value> {
    if let Some([only]) = saved["items"].as_array().map(Vec::as_slice) {
        return pod_in(only);
    }
    let bare = json!({"spec": saved});
    let places = [saved, &saved["template"], &saved["spec"]["template"], &bare];
    places.into_iter().find(|pod| pod["spec"]["containers"].is_array()).cloned()
}

/// A pod that lacks only its name.
pub(super) fn manifest(saved: &Value, image: Option<&str>, pairing: &Pairing, home: &str) -> Result<Value, String> {
    let pod = pod_in(saved).ok_or("it has no `containers`. Give a Pod, a PodTemplate or a pod's template")?;
    let object = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let metadata = &pod["metadata"];
    let mut spec = object(&pod["spec"]);
    let mut labels = object(&metadata["labels"]);
    let mut annotations = object(&metadata["annotations"]);
    labels.retain(|name, _| !CONTROLLERS_LABELS.iter().any(|theirs| name.ends_with(theirs)));
    labels.insert("app.kubernetes.io/managed-by".into(), "meanwhile".into());
    labels.insert(POOL_LABEL.into(), pairing.id.clone().into());
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    annotations.insert("meanwhile/node".into(), pairing.node.name.clone().into());
    if metadata["uid"].is_string() {
        // It was saved from a cluster, whose scheduler wrote this.
        spec.remove("nodeName");
    }

    let mut sidecars = take_objects(&mut spec, "containers");
    let mut earlier = take_objects(&mut spec, "initContainers");
    let mut volumes = take_objects(&mut spec, "volumes");
    volumes.retain(is_users);
    refuse_privilege(&spec, sidecars.iter().chain(&earlier), &volumes)?;
    sidecars.iter_mut().chain(&mut earlier).for_each(confine);
    let named = sidecars.iter().position(|it| it.get("name") == annotations.get(DEFAULT_CONTAINER));
    let mut main = if sidecars.is_empty() {
        return Err("it has no container".into());
    } else {
        sidecars.remove(named.unwrap_or(0))
    };
    main.extend(image.map(|image| ("image".into(), image.into())));
    if !main.contains_key("image") {
        return Err("it names no image. Give --image".into());
    }
    // They are about the image's own program, which does not run.
    for field in ["args", "livenessProbe", "readinessProbe", "startupProbe", "restartPolicy", "restartPolicyRules"] {
        main.remove(field);
    }
    // Kubernetes would expand `$(NAME)`, and halve `$$`.
    let words = first_process::words(home, pairing.node.orphan_grace_ms).map(|word| word.replace('$', "$$"));
    main.insert("command".into(), json!(words));
    annotations.insert(DEFAULT_CONTAINER.into(), main.entry("name").or_insert("main".into()).clone());
    // A volume of its own can be written by any user, and beside a read-only root.
    let mut mounts = take_objects(&mut main, "volumeMounts");
    if !mounts.iter().any(|mount| mount.get("mountPath").is_some_and(|path| path == home)) {
        mounts.push(object(&json!({"name": "meanwhile-home", "mountPath": home})));
        volumes.push(object(&json!({"name": "meanwhile-home", "emptyDir": {}})));
    }
    main.insert("volumeMounts".into(), json!(mounts));
    // Only in this form does a sidecar end with the main container, and so let an orphaned pod end.
    for mut sidecar in sidecars {
        sidecar.insert("restartPolicy".into(), "Always".into());
        earlier.push(sidecar);
    }
    spec.remove("ephemeralContainers");
    spec.entry("terminationGracePeriodSeconds").or_insert(5.into());
    spec.entry("enableServiceLinks").or_insert(false.into());
    spec.extend(object(&json!({
        "containers": [main],
        "initContainers": earlier,
        "volumes": volumes,
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
    })));
    let metadata = json!({"labels": labels, "annotations": annotations});
    Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// The manifest of one pod.
pub(super) fn named(manifest: &str, name: &str, agent: &str) -> String {
    let mut pod: Value = serde_json::from_str(manifest).unwrap_or_default();
    for (place, key, text) in [("/metadata", "name", name), ("/metadata/annotations", "meanwhile/agent", agent)] {
        if let Some(Value::Object(object)) = pod.pointer_mut(place) {
            object.insert(key.into(), text.into());
        }
    }
    pod.to_string()
}

/// The name of the container where commands run. The cluster may add others.
pub(super) fn main_container(manifest: &str) -> String {
    let pod: Value = serde_json::from_str(manifest).unwrap_or_default();
    pod["spec"]["containers"][0]["name"].as_str().unwrap_or_default().into()
}

fn take_objects(object: &mut Object, field: &str) -> Vec<Object> {
    let list = object.remove(field).unwrap_or_default();
    list.as_array().into_iter().flatten().filter_map(Value::as_object).cloned().collect()
}

/// Whether a volume or a mount is the user's, and not the token that the cluster added to a saved pod.
fn is_users(volume: &Object) -> bool {
    !volume.get("name").and_then(Value::as_str).is_some_and(|name| name.starts_with(TOKEN_VOLUME))
}

fn confine(container: &mut Object) {
    let mut mounts = take_objects(container, "volumeMounts");
    mounts.retain(is_users);
    container.insert("volumeMounts".into(), json!(mounts));
    let mut context = container.get("securityContext").and_then(Value::as_object).cloned().unwrap_or_default();
    context.insert("allowPrivilegeEscalation".into(), false.into());
    container.insert("securityContext".into(), context.into());
}

fn refuse_privilege<'a>(
    spec: &Object,
    containers: impl Iterator<Item = &'a Object>,
    volumes: &[Object],
) -> Result<(), String> {
    let is_on = |field: &&str| spec.get(*field).is_some_and(|value| value == true);
    let mut found: Vec<_> = ["hostPID", "hostIPC", "hostNetwork"].into_iter().filter(is_on).collect();
    for context in containers.filter_map(|container| container.get("securityContext")) {
        found.extend(["privileged", "allowPrivilegeEscalation"].into_iter().filter(|field| context[field] == true));
        found.extend((!context["capabilities"]["add"][0].is_null()).then_some("capabilities.add"));
        found.extend((context["procMount"] == "Unmasked").then_some("procMount"));
    }
    let mut sources = volumes.iter().filter_map(|volume| volume.get("projected")?["sources"].as_array()).flatten();
    found.extend(sources.any(|source| source.get("serviceAccountToken").is_some()).then_some("serviceAccountToken"));
    if found.is_empty() {
        return Ok(());
    }
    Err(format!("a pool's pods get no added privilege and no token. Take out {}", found.join(", ")))
}
