//! Which files a command names, and the globs of `Edit` and `Read`.

use std::cell::{Cell, OnceCell};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::judgement::{Decision, Subject};
use crate::shell::{File, HOLE, Kind, Reach, fits};

const MAX_LINKS: usize = 40;
/// How many names one judgement may look at on disk.
const MAX_LOOKS: usize = 50_000;
const MAX_PATH_BYTES: usize = 4096;

/// The files as a command would see them. Those of another machine or a sandbox are known by their names alone.
pub struct Files<'a> {
    subject: &'a Subject<'a>,
    caller_dir: OnceCell<Option<PathBuf>>,
    home: OnceCell<Option<PathBuf>>,
    looks: Cell<usize>,
}

impl<'a> Files<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self { subject, caller_dir: OnceCell::new(), home: OnceCell::new(), looks: Cell::new(MAX_LOOKS) }
    }

    pub fn caller_dir(&self) -> Option<&Path> {
        self.caller_dir.get_or_init(|| self.resolve(self.subject.caller_dir?)).as_deref()
    }

    fn home(&self) -> Option<&Path> {
        let find = || match self.subject.is_local {
            true => self.resolve(&std::env::home_dir()?),
            // Nothing but a rule with `~` matches this.
            false => Some(PathBuf::from(format!("/{HOLE}"))),
        };
        self.home.get_or_init(find).as_deref()
    }

    fn start(&self) -> Option<PathBuf> {
        let base = self.subject.caller_dir.unwrap_or(Path::new(""));
        let start = self.subject.workdir.map_or_else(|| base.to_owned(), |workdir| base.join(workdir));
        let is_at_home = self.subject.workdir.is_some_and(|workdir| workdir.starts_with("~"));
        (start.is_absolute() && !is_at_home).then_some(start)
    }

    /// Every path that the name may stand for, if they are all known.
    pub fn paths(&self, file: &File) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for path in self.spellings(file)? {
            match file.path.kind {
                Kind::Known => paths.push(self.resolve(&path)?),
                Kind::Glob | Kind::Number => paths.extend(self.matches(&path)?),
                Kind::Pipe | Kind::Unknown => return None,
            }
        }
        Some(paths)
    }

    /// The name from each directory that the shell may be in, with no link followed.
    pub fn spellings(&self, file: &File) -> Option<Vec<PathBuf>> {
        let name = &file.path.text;
        if name.len() > MAX_PATH_BYTES {
            return None;
        } else if file.path.is_home {
            return Some(vec![self.home()?.join(name.get(2..).unwrap_or_default().trim_start_matches('/'))]);
        } else if name.starts_with('/') {
            return Some(vec![name.into()]);
        }
        let mut spellings = Vec::new();
        for dir in file.dirs.as_deref()? {
            let (start, dir) = match dir.strip_prefix(HOLE.to_string()) {
                Ok(rest) => (self.home()?.to_owned(), rest),
                Err(_) if dir.is_absolute() => (PathBuf::from("/"), dir.as_path()),
                Err(_) => (self.start()?, dir.as_path()),
            };
            spellings.push(start.join(dir).join(name));
            // `cd ..` goes back along the name that the shell came by, whatever the links.
            if dir.components().any(|component| component == Component::ParentDir) {
                spellings.push(tidy(&start.join(dir)).join(name));
                spellings.push(tidy(&self.resolve(&start)?.join(dir)).join(name));
            }
        }
        Some(spellings)
    }

    /// Whether a read-only command may read this path with no rule.
    pub fn is_free(&self, path: &Path, reach: Reach) -> bool {
        let Some(caller_dir) = self.caller_dir() else { return false };
        if !path.starts_with(caller_dir) || path.starts_with("/dev") && !caller_dir.starts_with("/dev/shm") {
            return false;
        }
        // A caller in the home directory does not make its keys and tokens part of a project.
        let Some(home) = self.home().filter(|home| home.starts_with(caller_dir)) else { return true };
        let is_hidden = path.strip_prefix(home).is_ok_and(|rest| rest.as_os_str().as_bytes().starts_with(b"."));
        !is_hidden && (reach == Reach::Names || !home.starts_with(path))
    }

    pub fn may_be_dir(&self, path: &Path) -> bool {
        self.subject.is_local && path.is_dir()
    }

    fn look(&self) -> Option<()> {
        self.looks.get().checked_sub(1).map(|left| self.looks.set(left))
    }

    /// Follows links as the kernel would, also to a file that does not exist yet.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.resolve_from(PathBuf::new(), path, &mut 0).filter(|path| path.is_absolute())
    }

    fn resolve_from(&self, mut resolved: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                Component::RootDir | Component::Prefix(_) => resolved.push(component),
                Component::Normal(name) => {
                    resolved.push(name);
                    // What these lead to depends on the process that looks.
                    if ["/proc/self", "/proc/thread-self", "/dev/fd"].iter().any(|own| resolved == Path::new(own)) {
                        return None;
                    }
                    self.look()?;
                    if self.subject.is_local
                        && let Ok(target) = resolved.read_link()
                    {
                        *links = Some(*links + 1).filter(|links| *links <= MAX_LINKS)?;
                        resolved.pop();
                        resolved = self.resolve_from(resolved, &target, links)?;
                    }
                }
            }
        }
        Some(resolved)
    }

    /// What a path with holes matches, and the path itself for when it matches nothing.
    fn matches(&self, pattern: &Path) -> Option<Vec<PathBuf>> {
        let mut paths = vec![PathBuf::new()];
        for component in pattern.components() {
            let name = component.as_os_str().as_bytes();
            let pieces = || name.split(|byte| *byte == HOLE as u8);
            let mut next = Vec::new();
            for dir in paths {
                if !name.contains(&(HOLE as u8)) {
                    next.push(self.resolve_from(dir, component.as_ref(), &mut 0)?);
                    continue;
                }
                if name.starts_with(b".") && fits(pieces(), b"..") {
                    next.extend(dir.parent().map(Path::to_owned));
                }
                for entry in self.subject.is_local.then(|| dir.read_dir().ok()).flatten().into_iter().flatten() {
                    self.look()?;
                    let found = entry.ok()?.file_name();
                    if fits(pieces(), found.as_bytes())
                        && (name.starts_with(b".") || !found.as_bytes().starts_with(b"."))
                    {
                        // The command would take this name for an option.
                        if found.as_bytes().starts_with(b"-") {
                            return None;
                        }
                        next.push(self.resolve_from(dir.clone(), found.as_ref(), &mut 0)?);
                    }
                }
                next.push(dir.join(component));
            }
            paths = next;
        }
        Some(paths)
    }
}

/// The path with `..` taken out by its spelling alone.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(component),
        }
    }
    tidy
}

#[derive(Clone, Copy, Debug)]
enum Anchor {
    Root,
    Home,
    CallerDir,
}

#[derive(Clone, Debug)]
pub struct FileGlob {
    anchors: &'static [Anchor],
    /// The directories before the first wildcard.
    fixed: PathBuf,
    rest: Vec<String>,
    /// Whether it restricts, and so is read as widely as it could be meant.
    is_wide: bool,
}

/// A glob that matches without a look at the disk.
#[derive(Clone, Debug)]
pub struct PlacedGlob {
    glob: FileGlob,
    dirs: Vec<Option<PathBuf>>,
}

impl PlacedGlob {
    pub fn matches(&self, path: &Path) -> bool {
        self.dirs.iter().any(|dir| self.glob.is_under(dir.as_deref(), path))
    }
}

impl FileGlob {
    pub fn parse(text: &str, decision: Decision) -> Result<Self, &'static str> {
        if text.contains(['?', '[', '{', '\\']) {
            return Err("has a wildcard that is not supported; use * within a name, and ** for any directories");
        }
        let is_wide = decision != Decision::Allow;
        let (anchors, glob): (&[Anchor], _) = match text.split_once('/') {
            Some(("~", rest)) => (&[Anchor::Home], rest.to_owned()),
            // To Claude Code, one slash is the project's directory.
            Some(("", rest)) if is_wide && !rest.starts_with('/') => {
                (&[Anchor::Root, Anchor::CallerDir], rest.to_owned())
            }
            Some(("", rest)) => (&[Anchor::Root], rest.to_owned()),
            None | Some((_, "")) | Some(("**", _)) if is_wide => (&[Anchor::Root], format!("**/{text}")),
            _ => (&[Anchor::CallerDir], text.to_owned()),
        };
        let mut names: Vec<_> = glob.split('/').filter(|name| !matches!(*name, "" | ".")).map(str::to_owned).collect();
        if is_wide || text.ends_with('/') {
            names.push("**".to_owned());
        }
        // The last name is not resolved, so that a link in its place leads out of the rule.
        let rest =
            names.split_off(names.iter().position(|name| name.contains('*')).unwrap_or(names.len().saturating_sub(1)));
        Ok(Self { anchors, fixed: names.iter().collect(), rest, is_wide })
    }

    pub fn matches(&self, path: &Path, files: &Files) -> bool {
        self.dirs(files).any(|dir| self.is_under(dir.as_deref(), path))
    }

    /// The glob with its links followed once and for all.
    pub fn placed(&self, files: &Files) -> PlacedGlob {
        PlacedGlob { dirs: self.dirs(files).collect(), glob: self.clone() }
    }

    /// Each directory that its fixed part stands for. `None` is one whose links could not be followed.
    fn dirs(&self, files: &Files) -> impl Iterator<Item = Option<PathBuf>> {
        let dirs = self.anchors.iter().filter_map(|anchor| {
            let base = match anchor {
                Anchor::Root => Some(Path::new("/")),
                Anchor::Home => files.home(),
                Anchor::CallerDir => files.caller_dir(),
            };
            let dir = base?.join(&self.fixed);
            // A command could put a link inside the project, so there it does not widen what is allowed.
            let follows_links = self.is_wide || !matches!(anchor, Anchor::CallerDir);
            let spelled = Some(tidy(&dir));
            Some([spelled].into_iter().chain(follows_links.then_some(dir).into_iter().map(|dir| files.resolve(&dir))))
        });
        dirs.flatten()
    }

    fn is_under(&self, dir: Option<&Path>, path: &Path) -> bool {
        dir.map_or(self.is_wide, |dir| path.strip_prefix(dir).is_ok_and(|rest| self.fits(rest)))
    }

    fn fits(&self, path: &Path) -> bool {
        let names: Vec<_> = path.iter().collect();
        // Whether the glob so far can match each number of names.
        let mut reached: Vec<_> = (0..=names.len()).map(|count| count == 0).collect();
        for glob in &self.rest {
            let first = reached.iter().position(|is_reached| *is_reached).unwrap_or(usize::MAX);
            let step = |count: usize| match count.checked_sub(1) {
                _ if glob == "**" => count >= first,
                Some(last) => reached[last] && fits(glob.split('*').map(str::as_bytes), names[last].as_bytes()),
                None => false,
            };
            reached = (0..=names.len()).map(step).collect();
        }
        reached.last() == Some(&true)
    }

    /// The glob for this path and no other.
    pub fn spell(path: &Path, files: &Files) -> Option<String> {
        let text = match files.caller_dir().and_then(|dir| path.strip_prefix(dir).ok()) {
            Some(rest) => format!("./{}", rest.to_str().filter(|rest| !rest.is_empty()).unwrap_or(".")),
            None => format!("/{}", path.to_str()?),
        };
        let is_special = |char: char| char.is_control() || "*?[{\\".contains(char);
        (!text.contains(is_special) && text.trim() == text && !text.ends_with('/')).then_some(text)
    }
}
