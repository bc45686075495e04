//! Telling whether a retry is the same call.

use meanwhile_gateway::{Hash, hash};
use serde_json::Value;

/// What makes two calls the same. Spacing and the order of fields do not count.
pub(crate) fn fingerprint(tool: &str, arguments: &Value) -> Hash {
    let mut arguments = arguments.clone();
    arguments.sort_all_objects();
    hash(&format!("{tool} {arguments}"))
}
