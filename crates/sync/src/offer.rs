//! The node's end of a fetch.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use rustix::fs::FileType;

use crate::stamp::{kind, mode, size};
use crate::tree::{Tree, about};
use crate::wire::{Item, Wire};

/// Sends the file or folder. A relative path is in `last_synced`.
pub fn offer(wire: &mut Wire<impl Read + Write>, asked: &Path, last_synced: Option<PathBuf>) -> io::Result<()> {
    let root = match asked.strip_prefix("~") {
        Ok(rest) => std::env::home_dir().ok_or_else(|| io::Error::other("there is no home"))?.join(rest),
        Err(_) if asked.is_absolute() => asked.into(),
        Err(_) => {
            let why = "this environment has no synced folder. Give a path that starts with / or ~";
            last_synced.ok_or_else(|| io::Error::other(why))?.join(asked)
        }
    };
    let root = root.canonicalize().map_err(about(&root))?;
    let stat = rustix::fs::stat(&root).map_err(about(&root))?;
    match kind(&stat) {
        FileType::RegularFile => {
            let file = File::open(&root).map_err(about(&root))?;
            wire.answer(&Item::File { path: "".into(), mode: mode(&stat) })?;
            wire.send_content(&file, size(&stat))?;
        }
        FileType::Directory => offer_folder(wire, &root)?,
        _ => return Err(about(&root)(io::Error::other("it is neither a file nor a folder"))),
    }
    wire.answer(&Item::End)
}

fn offer_folder(wire: &mut Wire<impl Read + Write>, root: &Path) -> io::Result<()> {
    let mut tree = Tree::open(root)?;
    for found in WalkBuilder::new(root).standard_filters(false).build().skip(1) {
        wire.pulse.step()?;
        let found = found.map_err(io::Error::other)?;
        let path = found.path().strip_prefix(root).map_err(io::Error::other)?;
        let Some(stat) = tree.stat(path)? else { continue };
        match kind(&stat) {
            FileType::Directory => wire.answer(&Item::Folder { path: path.into(), mode: mode(&stat) })?,
            FileType::Symlink => {
                let Some(target) = tree.target(path)? else { continue };
                wire.answer(&Item::Link { path: path.into(), target })?;
            }
            FileType::RegularFile => {
                let Some((file, stat)) = tree.read(path)? else { continue };
                wire.answer(&Item::File { path: path.into(), mode: mode(&stat) })?;
                wire.send_content(&file, size(&stat))?;
            }
            _ => wire.answer(&Item::Special(path.into()))?,
        }
    }
    Ok(())
}
