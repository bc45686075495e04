//! The sandbox that `setup --sandbox` turns on.

use meanwhile_tools::Refusal;
use serde_json::{Value, json};

use crate::change::{Want, Wish};
use crate::files::Files;
use crate::place::Place;

/// Its name in the record, beside those of the clients.
pub(crate) const NAME: &str = "sandbox";

/// What the configuration should hold, and what that means in sentences.
pub(crate) fn plan(place: &Place, files: &mut Files) -> Result<(Vec<Wish>, Vec<String>), Refusal> {
    let own = &files.open(&place.config)?.value()["agents"]["defaults"]["sandbox"];
    let is_container = own["backend"].as_str().map_or(!own["docker"]["image"].is_null(), |it| it != "bubblewrap");
    let mut values = vec![("mode", json!("all")), ("workspaceAccess", json!("rw"))];
    let mut notes = vec!["Commands run in a sandbox, where they can change the workspace.".to_owned()];
    if is_container {
        notes.push("They have the toolchains of the container's image.".into());
    } else {
        values.push(("toolchains", json!(true)));
        notes.push("They have the toolchains on your PATH, read-only, and not the rest of your home.".into());
    }
    if own["network"] == "host" || own["docker"]["network"].as_str().is_some_and(|it| it != "none") {
        notes.push("They keep the network that you gave them.".into());
    } else {
        values.push(("askForDomains", json!(true)));
        notes.push("A connection to a new host waits for your approval.".into());
    }
    let wish = |(key, value): (&str, Value)| {
        Wish::new(&place.config, &["agents", "defaults", "sandbox", key], Want::Value(value))
    };
    Ok((values.into_iter().map(wish).collect(), notes))
}
