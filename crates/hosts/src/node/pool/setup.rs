//! Pairing a pool: what is pinned, and what is checked before any pod is made.

use serde_json::{Value, json};

use super::kubectl::{GRANT, Kubectl, OVER_QUOTA, explain};
use super::template;
use crate::node::pairing::{Cluster, Pairing, Route};

const DEFAULT_CAPACITY: usize = 10;
const DEFAULT_HOME: &str = "/.meanwhile";

/// Where a gateway that is itself in a pod finds its namespace.
const OWN_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

/// Each is a verb and a part of a pod. A WebSocket asks for `get`, and from Kubernetes 1.35 for `create` too.
const NEEDED: [(&str, &str); 7] =
    [("create", ""), ("get", ""), ("list", ""), ("watch", ""), ("delete", ""), ("create", "exec"), ("get", "exec")];

/// Fixes a pool's context, namespace and manifest, so that a later `kubectl config use-context` does not move it.
pub async fn pin(mut pairing: Pairing) -> Result<Pairing, String> {
    let Route::Kubernetes(mut cluster) = pairing.node.route.clone() else { return Ok(pairing) };
    let home = pairing.node.home.get_or_insert_with(|| DEFAULT_HOME.into()).clone();
    if !home.starts_with('/') || home == "/" {
        return Err(format!("--home must be a folder's absolute path in the pod, such as {DEFAULT_HOME}."));
    }
    pairing.node.capacity.get_or_insert(DEFAULT_CAPACITY);
    let kubectl = Kubectl::new(&pairing, &cluster);
    let (place, saved) = tokio::join!(current_place(&kubectl, &cluster), read(&kubectl, cluster.template.as_deref()));
    let (context, namespace, has_proxy_url) = place?;
    let manifest = saved.and_then(|saved| template::manifest(&saved, cluster.image.as_deref(), &pairing, &home));
    let manifest = manifest.map_err(|fault| format!("--pod-template cannot be used: {fault}."))?;
    cluster.context = context;
    cluster.has_proxy_url = has_proxy_url;
    cluster.namespace.get_or_insert(namespace);
    cluster.image = manifest["spec"]["containers"][0]["image"].as_str().map(Into::into);
    cluster.template = Some(manifest.to_string());
    pairing.node.route = Route::Kubernetes(cluster);
    Ok(pairing)
}

/// The context and namespace that `kubectl` would use now, and whether through a proxy. In a pod it needs no context.
async fn current_place(kubectl: &Kubectl, cluster: &Cluster) -> Result<(Option<String>, String, bool), String> {
    match kubectl.objects(&["config", "view", "--minify"], "").await {
        Ok(config) => {
            let context = config.first().map_or(&Value::Null, |config| &config["contexts"][0]);
            let namespace = context["context"]["namespace"].as_str().unwrap_or("default");
            let has_proxy_url = config.iter().any(|config| config["clusters"][0]["cluster"]["proxy-url"].is_string());
            Ok((context["name"].as_str().map(Into::into), namespace.into(), has_proxy_url))
        }
        Err(complaint) => match tokio::fs::read_to_string(OWN_NAMESPACE).await {
            Ok(namespace) if cluster.context.is_none() => Ok((None, namespace.trim().into(), false)),
            _ => Err(format!("{complaint}. Give --context one of `kubectl config get-contexts`, or set KUBECONFIG.")),
        },
    }
}

async fn read(kubectl: &Kubectl, text: Option<&str>) -> Result<Value, String> {
    let text = text.unwrap_or(r#"{"containers": [{}]}"#).trim_start_matches('\u{feff}');
    if let Ok(json) = serde_json::from_str(text) {
        return Ok(json);
    }
    let convert = ["annotate", "--local", "--filename=-", "read=yes"];
    let converted = kubectl.objects(&convert, &template::wrapped(text)?).await?;
    Ok(converted.first().map(|wrapper| wrapper["template"].clone()).unwrap_or_default())
}

/// Asks the cluster whether it allows all that a pool does, and would take its pod.
pub(super) async fn check(kubectl: &Kubectl, cluster: &Cluster) -> Result<(), String> {
    let namespace = cluster.namespace.as_deref().unwrap_or_default();
    let review = |(verb, part)| {
        let asked = json!({"namespace": namespace, "verb": verb, "resource": "pods", "subresource": part});
        let spec = json!({"resourceAttributes": asked});
        json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": spec})
    };
    let reviews = json!({"apiVersion": "v1", "kind": "List", "items": NEEDED.map(review)}).to_string();
    let pod = template::named(cluster.template.as_deref().unwrap_or_default(), "meanwhile-trial", "");
    let (answers, trial) = tokio::join!(
        kubectl.objects(&["create", "--validate=false", "--filename=-"], &reviews),
        kubectl.run(&["create", "--dry-run=server", "--filename=-"], &pod)
    );
    let answers = answers.map_err(|complaint| explain(&complaint))?;
    let denied = NEEDED.iter().zip(answers).filter(|(_, answer)| answer["status"]["allowed"] != true);
    let denied: Vec<_> =
        denied.map(|((verb, part), _)| format!("{verb} pods/{part}").trim_end_matches('/').to_owned()).collect();
    match trial {
        _ if !denied.is_empty() => {
            Err(format!("in the namespace {namespace}, the cluster forbids you to {}. {GRANT}", denied.join(", ")))
        }
        // A quota that is used up now may have room later.
        Err(complaint) if !complaint.contains(OVER_QUOTA) => Err(explain(&complaint)),
        _ => Ok(()),
    }
}
