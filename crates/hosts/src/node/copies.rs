//! Copies of this program on a node: sending one to `login.sh`, running one, and removing those that nobody runs.
//!
//! A copy is a folder in `bin` of the node's home. Where the program does not run with the node's own libraries, the
//! folder also has the gateway's, and their loader. No variable is involved, so commands inherit none of it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::VERSION;
use crate::daemon::own_binary;
use crate::wire::read_marked;

pub(super) const COPY_PATIENCE: Duration = Duration::from_secs(600);

/// Each read of a file is a trip to another thread.
const BUFFER_BYTES: usize = 1 << 20;

const PROGRAM: &str = "meanwhile";
const LOADER: &str = "loader";
const LIBRARIES: &str = "lib";
/// Made last. Whoever runs the copy holds a shared lock on it.
const COMPLETE: &str = "complete";

/// How the names of this build's copies begin. It tells two builds of one version apart.
pub(super) fn build_name() -> String {
    let mut hasher = DefaultHasher::new();
    own_binary().and_then(fs::metadata).map(|file| (file.len(), file.mtime())).ok().hash(&mut hasher);
    format!("{PROGRAM}-{VERSION}-{:08x}", hasher.finish() as u32)
}

/// Sends a copy to a shell that has asked for one, and returns the first thing that the copy says.
pub(super) async fn send(
    shell: &mut (impl AsyncWrite + Unpin),
    answers: &mut (impl AsyncBufRead + Unpin),
) -> Option<String> {
    let said = send_files(vec![(own_binary().ok()?, PROGRAM.into())], shell, answers).await?;
    if said != "unfit" {
        return Some(said);
    }
    let mut files = Vec::new();
    if let Some((loader, libraries)) = meanwhile_proc::linked_files() {
        files.push((loader, LOADER.into()));
        for library in libraries {
            let name = format!("{LIBRARIES}/{}", library.file_name()?.display());
            files.push((library, name));
        }
    }
    send_files(files, shell, answers).await
}

async fn send_files(
    files: Vec<(PathBuf, String)>,
    shell: &mut (impl AsyncWrite + Unpin),
    answers: &mut (impl AsyncBufRead + Unpin),
) -> Option<String> {
    for (path, name) in files {
        let file = tokio::fs::File::open(path).await.ok()?;
        let size = file.metadata().await.ok()?.len();
        shell.write_all(format!("{size} {name}\n").as_bytes()).await.ok()?;
        tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, file.take(size)), shell).await.ok()?;
        read_marked(answers).await.filter(|said| said == "next")?;
    }
    shell.write_all(b"\n").await.ok()?;
    read_marked(answers).await
}

/// The words that run this program again. In a copy with libraries, the running executable is their loader.
pub(super) fn own_words() -> io::Result<Vec<OsString>> {
    let running = own_binary()?;
    Ok(words_through_loader(&running).unwrap_or_else(|| vec![running.into()]))
}

fn words_through_loader(running: &Path) -> Option<Vec<OsString>> {
    let [libraries, program] = [LIBRARIES, PROGRAM].map(|name| running.with_file_name(name).into());
    running.ends_with(LOADER).then(|| vec![running.into(), "--library-path".into(), libraries, program])
}

/// Makes keepers start as this process did, if that was through a loader.
pub(crate) fn follow_loader() {
    if let Some(words) = own_binary().ok().and_then(|running| words_through_loader(&running)) {
        meanwhile_proc::set_own_command(words);
    }
}

/// Keeps the copy that is running, if it is one, from being removed while the file is open.
pub(super) fn hold_own() -> Option<File> {
    let mark = File::open(own_binary().ok()?.with_file_name(COMPLETE)).ok()?;
    mark.try_lock_shared().ok().map(|()| mark)
}

/// Removes the copies in a node's home that no process needs. What cannot be removed is left for the next daemon.
pub(super) fn remove_unused(home: &Path) {
    let Ok(entries) = fs::read_dir(home.join("bin")) else { return };
    for entry in entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(names_a_copy)) {
        let _ = remove_if_unused(&entry.path());
    }
}

/// The home may be a folder where the user keeps programs too.
fn names_a_copy(name: &str) -> bool {
    let is_number = |text: &str| (6..=8).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let rest = name.strip_prefix(PROGRAM).and_then(|rest| rest.strip_prefix('-')?.rsplit_once('-'));
    rest.is_some_and(|(version, number)| version.starts_with(|first: char| first.is_ascii_digit()) && is_number(number))
}

fn remove_if_unused(copy: &Path) -> io::Result<()> {
    let found = copy.symlink_metadata()?;
    if found.is_file() && found.mode() & 0o777 == 0o700 && cfg!(target_os = "linux") {
        // A bare program has no lock, but Linux lets nobody write to one that is running.
        return File::options().write(true).open(copy).and_then(|_| fs::remove_file(copy));
    }
    if !found.is_dir() || !copy.join(LIBRARIES).is_dir() {
        return Ok(());
    }
    let is_stale = found.modified()?.elapsed().is_ok_and(|age| age > COPY_PATIENCE);
    match File::options().write(true).open(copy.join(COMPLETE)) {
        Ok(mark) if mark.try_lock().is_ok() => {
            // From here on no login takes it, even if the rest stays.
            fs::remove_file(copy.join(COMPLETE))?;
            fs::remove_dir_all(copy)
        }
        // Until then it may be on its way.
        Err(error) if error.kind() == io::ErrorKind::NotFound && is_stale => fs::remove_dir_all(copy),
        _ => Ok(()),
    }
}
