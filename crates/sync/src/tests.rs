use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::wire::{Item, Request, Wire};
use crate::{Fetched, Names, Pulse, Pushed, Store, fetch, place_of, push, serve};

struct Pair {
    root: TempDir,
    local: PathBuf,
    store: Store,
}

/// A stream that tells `before_write` how much has been written, which may fail the write.
struct Tapped<F>(UnixStream, usize, F);

impl<F> Read for Tapped<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<F: FnMut(usize) -> io::Result<()>> Write for Tapped<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 += bytes.len();
        (self.2)(self.1)?;
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Pair {
    fn with(files: &[&str]) -> Self {
        let root = TempDir::new().unwrap();
        let local = root.path().canonicalize().unwrap().join("project");
        fs::create_dir(&local).unwrap();
        files.iter().for_each(|name| write(local.join(name), name));
        Self { store: Store::at(root.path().join("node")), local, root }
    }

    fn converse<T>(&self, talk: impl FnOnce(UnixStream) -> T) -> T {
        let (near, far) = UnixStream::pair().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| serve(far, &self.store, &Pulse::default()));
            talk(near)
        })
    }

    fn tapped(&self, tap: impl FnMut(usize) -> io::Result<()>) -> io::Result<Pushed> {
        self.converse(|near| push(Tapped(near, 0, tap), "a", &self.local, &|_| true, &Pulse::default()))
    }

    fn sync(&self) -> Pushed {
        self.tapped(|_| Ok(())).unwrap()
    }

    fn copy(&self) -> PathBuf {
        self.sync().folder.into()
    }

    fn fetch(&self, remote: &str, local: &Path) -> io::Result<Fetched> {
        self.converse(|near| fetch(near, "a", remote.as_ref(), local, &Pulse::default()))
    }
}

fn write(path: PathBuf, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

fn listing(root: &Path) -> String {
    let walk = ignore::WalkBuilder::new(root).standard_filters(false).sort_by_file_path(Path::cmp).build().skip(1);
    walk.map(|found| found.unwrap().path().strip_prefix(root).unwrap().display().to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

fn named(names: &Names) -> String {
    names.list(str::to_owned).unwrap_or_default()
}

fn modified(path: PathBuf) -> SystemTime {
    path.metadata().unwrap().modified().unwrap()
}

#[test]
fn dotfiles_modes_and_links_are_sent_and_ignored_files_are_not() {
    let pair = Pair::with(&[".env", "a.log", "keep.log", "sub/run", "target/x", "sub/.git/config"]);
    write(pair.local.join(".gitignore"), "*.log\n/target\n");
    write(pair.local.join(".meanwhileignore"), "!keep.log\n");
    // Outside a repository, what lies above is not the project's.
    write(pair.root.path().join(".gitignore"), "*\n");
    fs::set_permissions(pair.local.join("sub/run"), fs::Permissions::from_mode(0o4751)).unwrap();
    symlink("/etc", pair.local.join("link")).unwrap();
    let copy = pair.copy();
    assert_eq!(listing(&copy), ".env .gitignore .meanwhileignore keep.log link sub sub/run");
    assert_eq!(copy.join("sub/run").metadata().unwrap().mode() & 0o7777, 0o751);
    assert_eq!(fs::read_link(copy.join("link")).unwrap(), Path::new("/etc"));
    assert!(copy.ends_with(place_of(&pair.local)));
}

#[test]
#[ignore = "needs git"]
fn what_git_tracks_is_sent_unless_our_own_file_ignores_it() {
    let mut pair =
        Pair::with(&["a.log", "b.log", "c.log", "out/deep/kept", "out/deep/built", "sub/a.log", "sub/b.log"]);
    write(pair.local.join(".gitignore"), "*.log\nout\n");
    write(pair.local.join(".meanwhileignore"), "c.log\n");
    let script = "git init -q && git add -f a.log c.log out/deep/kept sub/a.log";
    let mut git = std::process::Command::new("sh");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&pair.local);
    assert!(git.args(["-c", script]).status().unwrap().success());
    assert_eq!(listing(&pair.copy()), ".gitignore .meanwhileignore a.log out out/deep out/deep/kept sub sub/a.log");
    pair.local.push("sub");
    assert_eq!(listing(&pair.copy()), "a.log");
    std::fs::remove_file(pair.local.join("a.log")).unwrap();
    assert!(crate::tracked::tracked(&pair.local, |_| false).is_empty());
}

#[test]
fn a_subfolder_obeys_its_repository_and_nothing_above_that() {
    let mut pair = Pair::with(&[".git/HEAD", "sub/a.log", "sub/a.c"]);
    write(pair.local.join(".gitignore"), "*.log\n");
    write(pair.root.path().join(".gitignore"), "*.c\n");
    pair.local.push("sub");
    assert_eq!(listing(&pair.copy()), "a.c");
}

#[test]
fn only_what_a_sync_put_there_is_deleted_and_edits_are_named() {
    let pair = Pair::with(&["edited", "removed", "same", "old/plain", "old/edited", "empty/x"]);
    let copy = pair.copy();
    for name in ["edited", "old/edited", "old/cache", "new", "same"] {
        write(copy.join(name), "remote");
    }
    fs::remove_file(copy.join("removed")).unwrap();
    ["old", "empty"].iter().for_each(|name| fs::remove_dir_all(pair.local.join(name)).unwrap());
    write(pair.local.join("new"), "local");
    write(pair.local.join("same"), "remote");
    let pushed = pair.sync();
    assert_eq!([named(&pushed.overwritten), named(&pushed.deleted)], ["edited, new, removed", "old/edited"]);
    assert_eq!(listing(&copy), "edited new old old/cache removed same");
    assert_eq!(read(copy.join("edited")), "edited");
    assert_eq!(pair.sync().overwritten.count, 0);
}

#[test]
fn any_kind_can_turn_into_any_other() {
    let pair = Pair::with(&["outside/kept"]);
    let path = pair.local.join("it");
    for kind in "fdlfldf".chars() {
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        match kind {
            'f' => write(path.clone(), "file"),
            'd' => write(path.join("kept"), "inner"),
            _ => symlink("outside", &path).unwrap(),
        }
        let pushed = pair.sync();
        let copy = Path::new(&pushed.folder);
        assert_eq!(listing(copy), listing(&pair.local));
        assert_eq!(copy.join("it").symlink_metadata().unwrap().mode(), path.symlink_metadata().unwrap().mode());
        assert_eq!((read(copy.join("outside/kept")), pushed.overwritten.count), ("outside/kept".into(), 0));
    }
}

#[test]
fn a_folder_with_the_nodes_own_files_is_set_aside() {
    let pair = Pair::with(&["it/source"]);
    let copy = pair.copy();
    write(copy.join("it/cache"), "cache");
    fs::remove_dir_all(pair.local.join("it")).unwrap();
    write(pair.local.join("it"), "file");
    assert_eq!(read(copy.join(named(&pair.sync().set_aside)).join("cache")), "cache");
    assert_eq!(read(copy.join("it")), "file");
}

#[test]
fn no_write_on_the_node_follows_a_link() {
    let pair = Pair::with(&["sub/changed", "sub/deleted", "file"]);
    let (copy, outside) = (pair.copy(), pair.root.path().join("outside"));
    fs::rename(copy.join("sub"), &outside).unwrap();
    symlink(&outside, copy.join("sub")).unwrap();
    fs::remove_file(copy.join("file")).unwrap();
    symlink(outside.join("changed"), copy.join("file")).unwrap();
    write(pair.local.join("sub/changed"), "new");
    fs::remove_file(pair.local.join("sub/deleted")).unwrap();
    assert_eq!(named(&pair.sync().overwritten), "file, sub, sub/changed");
    assert_eq!([listing(&outside), read(outside.join("changed"))], ["changed deleted", "sub/changed"]);
    assert_eq!(read(copy.join("sub/changed")), "new");
}

#[test]
fn a_link_that_takes_the_place_of_the_folder_or_its_parent_is_not_followed() {
    for swapped in ["inner/most", "inner"] {
        let mut pair = Pair::with(&["inner/most/plain", "elsewhere/secret", "elsewhere/most/secret"]);
        fs::remove_dir_all(pair.local.join(swapped)).unwrap();
        symlink(pair.local.join("elsewhere"), pair.local.join(swapped)).unwrap();
        pair.local.push("inner/most");
        let error = pair.tapped(|_| Ok(())).unwrap_err().to_string();
        assert!(error.contains("has taken a folder's place"), "{error}");
        assert!(!listing(&pair.root.path().join("node")).contains("secret"));
    }
}

#[test]
fn times_are_the_nodes_keep_their_order_and_move_only_with_the_content() {
    let pair = Pair::with(&["a-generated", "b-source", "touched"]);
    let date = |name: &str, time| fs::File::open(pair.local.join(name)).unwrap().set_modified(time).unwrap();
    date("a-generated", SystemTime::now() + Duration::from_secs(86_400));
    let copy = pair.copy();
    write(copy.join("built"), "");
    assert!(modified(copy.join("b-source")) < modified(copy.join("a-generated")));
    assert!(modified(copy.join("a-generated")) < modified(copy.join("built")));

    let before = modified(copy.join("touched"));
    write(pair.local.join("touched"), "touched");
    fs::set_permissions(pair.local.join("touched"), fs::Permissions::from_mode(0o700)).unwrap();
    write(pair.local.join("b-source"), "older");
    date("b-source", SystemTime::UNIX_EPOCH);
    pair.sync();
    assert!(modified(copy.join("b-source")) > modified(copy.join("built")));
    assert_eq!(modified(copy.join("touched")), before);
    assert_eq!(copy.join("touched").metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn edits_of_the_same_size_in_quick_succession_are_seen_at_both_ends() {
    let pair = Pair::with(&[]);
    for round in 10..30 {
        write(pair.local.join("file"), round.to_string());
        let pushed = pair.sync();
        let file = Path::new(&pushed.folder).join("file");
        assert_eq!((read(file.clone()), pushed.overwritten.count), (round.to_string(), usize::from(round > 10)));
        write(file, "xx");
    }
}

#[test]
fn content_that_the_node_has_is_not_sent_again() {
    let pair = Pair::with(&[]);
    write(pair.local.join("large"), vec![7; 1 << 20]);
    pair.sync();
    write(pair.local.join("large"), vec![7; 1 << 20]);
    pair.tapped(|sent| if sent < 1000 { Ok(()) } else { Err(io::ErrorKind::Other.into()) }).unwrap();
}

#[test]
fn a_sync_that_breaks_off_changes_nothing() {
    let pair = Pair::with(&["a", "gone", "z"]);
    let copy = pair.copy();
    fs::remove_file(pair.local.join("gone")).unwrap();
    ["a", "z"].iter().for_each(|name| write(pair.local.join(name), vec![b'x'; 1 << 20]));
    pair.tapped(|sent| if sent < 3 << 19 { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }).unwrap_err();
    assert_eq!([listing(&copy), read(copy.join("a")), read(copy.join("z"))], ["a gone z", "a", "z"]);
    assert!(!copy.join("../../incoming").exists());
    assert_eq!(read(pair.copy().join("z")).len(), 1 << 20);
}

#[test]
fn a_file_that_changes_while_it_is_read_arrives_whole_or_not_at_all() {
    for (changes, restless) in [(1, ""), (usize::MAX, "file")] {
        let pair = Pair::with(&["file"]);
        let (copy, file) = (pair.copy(), pair.local.join("file"));
        write(file.clone(), vec![b'a'; 200_000]);
        let mut made = 0;
        let change = |sent| {
            if sent > 1000 && made < changes {
                made += 1;
                write(file.clone(), vec![b'b'; 200_000 + made]);
            }
            Ok(())
        };
        assert_eq!(named(&pair.tapped(change).unwrap().restless), restless);
        assert!(read(copy.join("file")) == if restless.is_empty() { read(file) } else { "file".into() });
    }
}

#[test]
fn syncs_of_one_folder_take_turns() {
    let pair = Pair::with(&[]);
    (0..100).for_each(|number| write(pair.local.join(format!("{}/{number}", number % 7)), "x"));
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| assert_eq!(pair.sync().overwritten.count, 0)))));
    assert_eq!(listing(&pair.copy()), listing(&pair.local));
}

#[test]
fn too_much_is_refused_with_its_largest_parts() {
    let pair = Pair::with(&["data/set", "small"]);
    fs::File::create(pair.local.join("data/set")).unwrap().set_len(3 << 30).unwrap();
    let error = pair.tapped(|_| Ok(())).unwrap_err().to_string();
    assert!(error.contains("2 GiB, most of all in data (3072 MiB)") && error.contains(".gitignore"), "{error}");
}

#[test]
fn a_copy_that_is_long_unused_is_deleted() {
    let pair = Pair::with(&["file"]);
    let copy = pair.copy();
    pair.store.tidy();
    assert!(copy.exists());
    fs::File::open(copy.join("../../lock")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    pair.store.tidy();
    assert_eq!(listing(&pair.root.path().join("node")), "synced trash");
}

#[test]
fn a_fetch_leaves_out_what_could_lead_elsewhere() {
    let pair = Pair::with(&["out/sub/file"]);
    let (out, local) = (pair.copy().join("out"), pair.root.path().join("local"));
    write(out.join(".git/hooks/pre-commit"), "");
    write(out.join("replaces"), "new");
    fs::set_permissions(out.join("sub/file"), fs::Permissions::from_mode(0o6700)).unwrap();
    let links = [("sub/good", "../sub/file"), ("here", "."), ("up", ".."), ("root", "/"), ("round", "here/..")];
    for (name, target) in links.into_iter().chain([("via", "theirs"), ("through", "theirs/x")]) {
        symlink(target, out.join(name)).unwrap();
    }
    rustix::fs::mknodat(rustix::fs::CWD, out.join("pipe"), rustix::fs::FileType::Fifo, 0o600.into(), 0).unwrap();
    fs::create_dir(&local).unwrap();
    symlink(&pair.local, local.join("theirs")).unwrap();
    symlink(pair.local.join("out/sub/file"), local.join("replaces")).unwrap();

    assert_eq!(pair.fetch("out", &local).unwrap().left_out.count, 7);
    assert_eq!(listing(&local), "here replaces sub sub/file sub/good theirs");
    assert_eq!(local.join("sub/good").metadata().unwrap().mode() & 0o7777, 0o700);
    assert_eq!([read(local.join("replaces")), read(pair.local.join("out/sub/file"))], ["new", "out/sub/file"]);
}

#[test]
fn no_path_that_a_node_sends_leaves_the_local_folder() {
    let pair = Pair::with(&[]);
    let local = pair.root.path().join("local");
    fs::create_dir(&local).unwrap();
    symlink(&pair.local, local.join("link")).unwrap();
    for path in ["../project/x", "link/x", "a/../../project/x", ".", pair.local.join("x").to_str().unwrap()] {
        let (near, far) = UnixStream::pair().unwrap();
        let pulse = Pulse::default();
        let mut node = Wire::new(far, &pulse);
        node.answer(&Item::Folder { path: "a".into(), mode: 0o755 }).unwrap();
        node.answer(&Item::File { path: path.into(), mode: 0o644 }).unwrap();
        node.send_content(&fs::File::open("/dev/zero").unwrap(), 10).unwrap();
        node.answer(&Item::End).unwrap();
        node.flush().unwrap();
        let error = fetch(near, "a", "out".as_ref(), &local, &pulse).unwrap_err();
        assert!(error.to_string().starts_with(path), "{error}");
        assert!(matches!(node.receive().unwrap(), Request::Fetch { .. }));
        assert_eq!([listing(&pair.local), listing(&local)], ["", "a link"]);
    }
}
