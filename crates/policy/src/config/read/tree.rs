//! JSON5 as a tree that keeps what a plain value loses: lines, and keys that are given twice.

use std::fmt;

use json5::{ErrorCode, Position};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// The parser recurses and has no limit of its own; real files are about ten deep.
const MAX_DEPTH: usize = 64;

/// A value and the line of the key that it is under. A string in a list has its own line.
pub(in crate::config) struct Node {
    pub(super) line: usize,
    pub(super) value: Value,
}

pub(super) enum Value {
    Null,
    /// A string, or a number or boolean as it is spelled, so that quotes change nothing.
    Scalar(String),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Null, Value::Null) => true,
            (Value::Scalar(one), Value::Scalar(other)) => one == other,
            (Value::List(one), Value::List(other)) => one == other,
            (Value::Object(one), Value::Object(other)) => one == other,
            _ => false,
        }
    }
}

pub(super) struct SyntaxError {
    pub line: usize,
    pub problem: String,
}

/// Parses a document; one with nothing but space and comments is an empty object.
pub(super) fn parse(text: &str) -> Result<Node, SyntaxError> {
    let mut cursor = Cursor { rest: text, line: 1, path: Vec::new() };
    let parsed = cursor.deserialize(&mut json5::Deserializer::from_str(text));
    // Only `from_str` looks at what follows the document. The first pass has bounded its depth.
    match parsed.and_then(|node| json5::from_str::<de::IgnoredAny>(text).map(|_| node)) {
        Ok(node) => Ok(node),
        Err(error) if error.code() == Some(ErrorCode::EofParsingValue) && cursor.path.is_empty() => {
            Ok(Node { line: 1, value: Value::Object(Vec::new()) })
        }
        Err(error) => {
            let place = cursor.path.last().map(|path| format!(" in {path}")).unwrap_or_default();
            Err(SyntaxError {
                line: error.position().map_or(cursor.line, |position| position.line + 1),
                problem: format!("not JSON5{place}: {error}; check the commas, quotes and brackets there"),
            })
        }
    }
}

/// Where the parser is. After an error it still says where that was.
struct Cursor<'de> {
    /// The text from the last key or string on.
    rest: &'de str,
    line: usize,
    /// The key paths of the values that are open, outermost first.
    path: Vec<String>,
}

impl Cursor<'_> {
    /// The parser gives no positions, but a key or string that it lends is a slice of the text.
    fn advance_to(&mut self, key: &str) {
        let offset = key.as_ptr().addr().wrapping_sub(self.rest.as_ptr().addr());
        if let Some(rest) = self.rest.get(offset..) {
            self.line += Position::from_offset(offset, self.rest).line;
            self.rest = rest;
        }
    }

    fn here(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for &mut Cursor<'de> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        if self.path.len() > MAX_DEPTH {
            return Err(de::Error::custom(format!("nested more than {MAX_DEPTH} deep")));
        }
        Ok(Node { line: self.line, value: deserializer.deserialize_any(self)? })
    }
}

impl<'de> Visitor<'de> for &mut Cursor<'de> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Scalar(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Scalar(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Scalar(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Scalar(value.to_string()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Scalar(value.to_owned()))
    }

    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<Value, E> {
        self.advance_to(value);
        self.visit_str(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        self.path.push(format!("{}[]", self.here()));
        while let Some(item) = list.next_element_seed(&mut *self)? {
            let line = if matches!(item.value, Value::Scalar(_)) { self.line } else { item.line };
            items.push(Node { line, ..item });
        }
        self.path.pop();
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(Key(key)) = object.next_key()? {
            self.advance_to(&key);
            self.path.push(super::join(self.here(), &key));
            entries.push((key.into_owned(), object.next_value_seed(&mut *self)?));
            self.path.pop();
        }
        Ok(Value::Object(entries))
    }
}
