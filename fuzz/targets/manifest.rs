//! Whatever a node says that it holds, a sync sends it nothing that is ignored or may not be read.
//!
//! The input is all that the node sends: frames, each after its length.

#![no_main]

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::LazyLock;

use meanwhile_sync::{Pulse, push};
use tempfile::TempDir;

const PRIVATE: &str = "not for the node";

static PROJECT: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [(".gitignore", "ignored"), ("a", "a"), ("b", ""), ("ignored", PRIVATE), ("withheld", PRIVATE)]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    std::os::unix::fs::symlink("withheld", folder.path().join("link")).unwrap();
    folder
});

struct Node<'a> {
    unsaid: &'a [u8],
    heard: Vec<u8>,
}

impl Read for Node<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unsaid.read(buffer)
    }
}

impl Write for Node<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.heard.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut node = Node { unsaid: input, heard: Vec::new() };
    let root = PROJECT.path().canonicalize().unwrap();
    let may_read = |path: &Path| !path.ends_with("withheld");
    if let Ok(pushed) = push(&mut node, "main", &root, &may_read, &Pulse::default()) {
        for names in [pushed.overwritten, pushed.deleted, pushed.set_aside] {
            assert_eq!(names.list(str::to_owned).is_some(), names.count > 0);
        }
    }
    assert!(!node.heard.windows(PRIVATE.len()).any(|bytes| bytes == PRIVATE.as_bytes()));
});
