//! A tool's result, and assertions that show all of it when they fail.

use std::fmt;
use std::ops::Index;

use serde_json::{Value, json};

pub struct Reply {
    pub text: String,
    pub details: Value,
    pub is_error: bool,
}

impl Reply {
    /// Also checks the shape that every result has: one text, and nothing that a client would show in its place.
    #[track_caller]
    pub fn from_response(response: &Value) -> Self {
        let result = &response["result"];
        assert_eq!(result["content"].as_array().map(Vec::len), Some(1), "{response}");
        assert!(result.get("structuredContent").is_none(), "{response}");
        Self {
            text: result["content"][0]["text"].as_str().unwrap().to_owned(),
            details: result["_meta"]["meanwhile/details"].clone(),
            is_error: result["isError"] == true,
        }
    }

    #[track_caller]
    pub fn string(&self, field: &str) -> &str {
        self[field].as_str().unwrap_or_else(|| panic!("no string `{field}` in {self}"))
    }

    #[track_caller]
    pub fn number(&self, field: &str) -> usize {
        self[field].as_u64().unwrap_or_else(|| panic!("no number `{field}` in {self}")).try_into().unwrap()
    }

    #[track_caller]
    pub fn output(&self) -> &str {
        self.string("output")
    }

    #[track_caller]
    pub fn id(&self) -> String {
        self.string("sessionId").to_owned()
    }

    /// How many characters are missing from the output, whether or not `log` still has them.
    pub fn gap(&self) -> usize {
        ["omittedChars", "droppedChars"].iter().filter(|field| !self[field].is_null()).map(|it| self.number(it)).sum()
    }

    /// How long after its start the command will be stopped, in whole seconds.
    #[track_caller]
    pub fn timeout_seconds(&self) -> usize {
        (self.number("timeoutAt") - self.number("startedAt") + 500) / 1000
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(!self.is_error, "{self}");
        self
    }

    /// The call was done, and its details have these fields.
    #[track_caller]
    pub fn has(self, fields: Value) -> Self {
        for (field, wanted) in fields.as_object().unwrap() {
            assert!(self[field] == *wanted, "`{field}` should be {} in {self}", shorten(&wanted.to_string()));
        }
        self.ok()
    }

    /// The command exited 0 with exactly this output.
    #[track_caller]
    pub fn printed(self, output: &str) -> Self {
        self.has(json!({"status": "completed", "exitCode": 0, "output": output}))
    }

    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        assert_mentions(&self.text, words);
        self
    }

    /// Both a program and a model are warned.
    #[track_caller]
    pub fn warns(self, words: &[&str]) -> Self {
        assert!(self["warnings"].is_array(), "no warnings in {self}");
        assert_mentions(&self["warnings"].to_string(), words);
        self.says(words).ok()
    }

    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Self {
        assert!(self.is_error && self["status"] == "failed", "not refused: {self}");
        assert_mentions(self.string("error"), words);
        self.says(words)
    }
}

impl Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.details[field]
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, details) = (shorten(&self.text), shorten(&self.details.to_string()));
        write!(formatter, "the result\nisError: {}\ntext: {text}\ndetails: {details}", self.is_error)
    }
}

/// `object` has these fields, among others. `null` stands for an absent one too.
#[track_caller]
pub fn assert_has(object: &Value, fields: Value) {
    for (field, wanted) in fields.as_object().unwrap() {
        assert!(object[field] == *wanted, "`{field}` should be {wanted} in {}", shorten(&object.to_string()));
    }
}

/// `text` has each of these words, in any case.
#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.to_lowercase().contains(&word.to_lowercase()), "no `{word}` in: {}", shorten(text));
    }
}

fn shorten(text: &str) -> String {
    const EACH_END: usize = 600;
    if text.len() <= 2 * EACH_END {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(EACH_END), text.floor_char_boundary(text.len() - EACH_END));
    format!("{}…{}", &text[..head], &text[tail..])
}
