//! Reads the usual `tools/call` in one pass.
//!
//! The library copies a message several times and tries it as each kind in turn, which was most of a relay's work.

use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, JsonObject, JsonRpcVersion2_0,
    RequestId, RequestMetaObject,
};
use serde::Deserialize;

use crate::json::QUICK_BYTES;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UsualCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Params,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    name: String,
    arguments: JsonObject,
    #[serde(rename = "_meta")]
    meta: Option<RequestMetaObject>,
}

/// The message that the library would make of this text. `None` leaves the text to the library.
pub(crate) fn read_usual_call(text: &[u8]) -> Option<ClientJsonRpcMessage> {
    let text = Some(text).filter(|text| text.len() <= QUICK_BYTES)?;
    let UsualCall { id, params, .. } = serde_json::from_slice(text).ok()?;
    let mut request = CallToolRequest::new(CallToolRequestParams::new(params.name).with_arguments(params.arguments));
    if let Some(meta) = params.meta {
        request.extensions.insert(meta);
    }
    Some(ClientJsonRpcMessage::request(request.into(), id))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn call(params: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params})
    }

    fn read(message: &Value) -> Option<Value> {
        read_usual_call(message.to_string().as_bytes()).map(|message| json!(message))
    }

    #[test]
    fn it_reads_a_usual_call_as_the_library_does() {
        let plain = json!({"name": "exec", "arguments": {"command": "é", "yieldMs": 1.5}});
        let with_meta = json!({"name": "exec", "arguments": {}, "_meta": {"progressToken": 1, "threadId": "t"}});
        for message in [call(plain), call(with_meta)] {
            let by_library: ClientJsonRpcMessage = serde_json::from_value(message.clone()).unwrap();
            assert_eq!(read(&message), Some(json!(by_library)));
        }
    }

    #[test]
    fn anything_else_is_left_to_the_library() {
        let usual = call(json!({"name": "exec", "arguments": {}}));
        let resumed = json!({"name": "exec", "arguments": {}, "requestState": "s"});
        let changes = [("method", json!("prompts/get")), ("jsonrpc", json!("1.0")), ("result", json!({}))];
        for (field, value) in changes.into_iter().chain([("id", Value::Null), ("params", resumed)]) {
            let mut message = usual.clone();
            message[field] = value;
            assert_eq!(read(&message), None, "{field}");
        }
    }
}
