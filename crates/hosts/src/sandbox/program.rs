//! This program as a sandbox has it, whatever the sandbox's own libraries are.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Where a sandbox has this program, and in a container the loader and libraries that it needs.
const PROGRAM: &str = "/.meanwhile/meanwhile";
const LOADER: &str = "/.meanwhile/loader";
const LIBRARIES: &str = "/.meanwhile/lib";

/// A file of the host, and its place in a sandbox.
type Mount = (PathBuf, PathBuf);

/// This program and what it is linked to, and the words that run it in a sandbox.
/// An image may have another libc, or none.
pub(super) fn own_files(mark: u64) -> Result<(Vec<Mount>, Vec<OsString>), String> {
    let program =
        crate::daemon::own_binary().map_err(|error| format!("meanwhile's own binary was not found: {error}"))?;
    let mut files = vec![(program, PathBuf::from(PROGRAM))];
    let linked = meanwhile_proc::linked_files();
    if let Some((loader, libraries)) = linked {
        files.push((loader, LOADER.into()));
        let place = |library: PathBuf| Some((library.clone(), Path::new(LIBRARIES).join(library.file_name()?)));
        files.extend(libraries.into_iter().filter_map(place));
    }
    Ok((files, worker_words(mark)))
}

/// The command line of a sandbox's first process. The mark tells it from that of any other sandbox.
pub(super) fn worker_words(mark: u64) -> Vec<OsString> {
    let mut words = own_words(meanwhile_proc::linked_files().is_some());
    words.extend(["worker".into(), format!("--mark={mark}").into(), "--sandboxed".into()]);
    words
}

fn own_words(through_loader: bool) -> Vec<OsString> {
    let loader: &[&str] = if through_loader { &[LOADER, "--library-path", LIBRARIES] } else { &[] };
    loader.iter().chain([&PROGRAM]).map(OsString::from).collect()
}

/// Prepares a worker for life among the commands that it confines.
pub(crate) fn settle_in() {
    meanwhile_proc::set_own_command(own_words(Path::new(LOADER).exists()));
    meanwhile_proc::refuse_tracing();
}
