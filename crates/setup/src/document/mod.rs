//! A file of settings, which keeps its comments, layout and line ends through an edit.

mod json;
mod toml;

use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use meanwhile_tools::Refusal;
use serde_json::Value;

/// Claude Code keeps its state beside its servers, in a file that can grow to many megabytes.
const MAX_BYTES: u64 = 256 << 20;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A line, and what is wrong there.
type SyntaxError = (usize, String);

/// The edits of one format. Each gives `None` if the path does not lead to one place of the right kind.
trait Tree: ToString {
    fn value(&self) -> Option<Value>;
    fn set(&mut self, parent: &[String], key: &str, value: &Value) -> Option<()>;
    fn remove(&mut self, parent: &[String], key: &str) -> Option<()>;
    fn push(&mut self, parent: &[String], key: &str, item: &Value) -> Option<()>;
    fn pull(&mut self, parent: &[String], key: &str, index: usize) -> Option<()>;
}

pub(crate) struct Document {
    path: PathBuf,
    /// `None` if there was no such file.
    original_text: Option<String>,
    original: Value,
    tree: Box<dyn Tree>,
    value: Value,
    /// Whether the file goes if nothing is left in it.
    pub is_disposable: bool,
}

/// What is at this path. A `null` counts as absent.
pub(crate) fn lookup<'a>(root: &'a Value, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    path.iter().try_fold(root, |value, key| value.get(key.as_ref())).filter(|value| !value.is_null())
}

/// Whether such a key is anywhere below.
pub(crate) fn has_key(value: &Value, name: &str, is_such: &dyn Fn(&Value) -> bool) -> bool {
    let below = |value| has_key(value, name, is_such);
    match value {
        Value::Object(keys) => keys.get(name).is_some_and(is_such) || keys.values().any(below),
        Value::Array(items) => items.iter().any(below),
        _ => false,
    }
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, Refusal> {
        let original_text = read(path)?;
        let text = original_text.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK);
        let tree = if path.extension().is_some_and(|extension| extension == "toml") {
            toml::parse(text)
        } else {
            json::parse(text)
        };
        let tree = tree.map_err(|(line, problem)| left_alone(path, &format!(", line {line}: {problem}")))?;
        let value = tree.value().ok_or_else(|| left_alone(path, " holds a value that cannot be read"))?;
        Ok(Self { path: path.into(), original_text, original: value.clone(), tree, value, is_disposable: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn existed(&self) -> bool {
        self.original_text.is_some()
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn original(&self) -> &Value {
        &self.original
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<&Value> {
        lookup(&self.value, path)
    }

    pub fn set(&mut self, path: &[String], value: &Value) -> Result<(), Refusal> {
        self.edit(path, |tree, parent, key| tree.set(parent, key, value))
    }

    pub fn remove(&mut self, path: &[String]) -> Result<(), Refusal> {
        self.edit(path, |tree, parent, key| tree.remove(parent, key))
    }

    pub fn push(&mut self, path: &[String], item: &Value) -> Result<(), Refusal> {
        self.edit(path, |tree, parent, key| tree.push(parent, key, item))
    }

    pub fn pull(&mut self, path: &[String], index: usize) -> Result<(), Refusal> {
        self.edit(path, |tree, parent, key| tree.pull(parent, key, index))
    }

    fn edit(
        &mut self,
        path: &[String],
        edit: impl FnOnce(&mut dyn Tree, &[String], &str) -> Option<()>,
    ) -> Result<(), Refusal> {
        let edited = path.split_last().and_then(|(key, parent)| edit(self.tree.as_mut(), parent, key));
        self.value = edited.and_then(|()| self.tree.value()).ok_or_else(|| {
            let problem = format!(": {} is given twice, or it or a key above it is of another type", path.join("."));
            left_alone(&self.path, &problem)
        })?;
        Ok(())
    }

    pub fn is_changed(&self) -> bool {
        self.value != self.original
    }

    pub fn save(&self) -> Result<(), Refusal> {
        let original = self.original_text.as_deref().unwrap_or_default();
        let mut text = self.tree.to_string();
        let is_bare = text.chars().all(|char| char.is_whitespace() || "{}".contains(char));
        if original.contains("\r\n") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if original.starts_with(BYTE_ORDER_MARK) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        if read(&self.path)? != self.original_text {
            return Err(Refusal::new(format!("{} has just been changed. Try again.", self.path.display())));
        }
        write(&self.path, (!is_bare || !self.is_disposable).then_some(&text))
    }

    /// Takes back a `save`.
    pub fn restore(&self) -> Result<(), Refusal> {
        write(&self.path, self.original_text.as_deref())
    }
}

fn left_alone(path: &Path, problem: &str) -> Refusal {
    Refusal::new(format!("{}{problem}. The file was left alone; mend it, and try again.", path.display()))
}

pub(crate) fn read(path: &Path) -> Result<Option<String>, Refusal> {
    let mut bytes = Vec::new();
    let outcome = path.metadata().and_then(|file| match file.is_file() && file.len() <= MAX_BYTES {
        true => std::fs::File::open(path)?.read_to_end(&mut bytes),
        false => Err(std::io::Error::other("it is not a plain file of settings")),
    });
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(left_alone(path, &format!(" cannot be read: {error}"))),
        Ok(_) => String::from_utf8(bytes).map(Some).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            left_alone(path, &format!(", line {line}: this is not UTF-8"))
        }),
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

/// Replaces the file in one step, or with no text removes it. A new file is private, since it may hold a token.
pub(crate) fn write(path: &Path, text: Option<&str>) -> Result<(), Refusal> {
    let replace = |text: &str| {
        // A link, as into a repository of dotfiles, stays a link.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = target.parent().unwrap_or(Path::new("/"));
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        if let Ok(file) = target.metadata() {
            if file.permissions().readonly() {
                return Err(std::io::Error::other("it is read-only"));
            }
            // A file that gains a token keeps the draft's private mode.
            let tokens = |text: &str| text.matches("token").count();
            if tokens(text) <= tokens(&std::fs::read_to_string(&target).unwrap_or_default()) {
                draft.as_file().set_permissions(file.permissions())?;
            }
        }
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&target).map(drop).map_err(|error| error.error)
    };
    text.map_or_else(|| std::fs::remove_file(path), replace).map_err(|error| {
        Refusal::new(format!("Cannot write {}: {error}. `--dry-run` shows what to change by hand.", path.display()))
    })
}
