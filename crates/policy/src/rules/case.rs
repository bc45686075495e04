//! How the rules bear on each part of one command.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::slice;
use std::sync::Arc;

use super::files::{FileGlob, Files, tidy};
use super::guard::Guard;
use super::judgement::{Decision, Subject};
use super::pattern::{Line, Pattern};
use super::rule::{Covers, Rule};
use super::variables;
use crate::shell::{Act, Arg, File, Kind, Need, Part, Reach, Run, can_be_safe_bin, git_without_options};

/// Why a part is not allowed.
pub struct Miss {
    /// What follows the part in a sentence.
    pub why: String,
    /// The narrowest rules that would allow it, if any would.
    pub remedy: Option<Vec<String>>,
}

pub struct Case<'a> {
    guard: &'a Guard,
    stored: Vec<Rule>,
    /// The rules for a whole text that this one holds.
    found: Vec<&'a Rule>,
    files: Files<'a>,
    /// Once a variable is exported, any assignment to it reaches programs.
    exported: HashSet<&'a str>,
}

fn is_device(file: &File) -> bool {
    ["/dev/null", "/dev/stdout", "/dev/stderr"].iter().any(|device| file.path.is(device))
        || file.path.kind == Kind::Pipe
}

/// A variable as rules see it.
fn export(name: &str, value: &Arg) -> [Arg; 2] {
    [Arg::of("export"), Arg { text: format!("{name}={}", value.text), kind: value.kind, ..Arg::default() }]
}

/// The ways to write a command that a rule against it is meant to cover.
fn spellings(words: &[Arg]) -> Vec<Line> {
    let Some((program, args)) = words.split_first() else { return Vec::new() };
    let mut lines = vec![Line::of_args(words)];
    if program.text.contains('/') {
        lines.push(Line::of([program.base_name()].into_iter().chain(args.iter().map(|arg| arg.text.as_str()))));
    }
    if let Some((words, _)) = git_without_options(words) {
        lines.push(Line::of(["git"].into_iter().chain(words.iter().skip(1).map(|arg| arg.text.as_str()))));
    }
    if args.iter().any(|arg| arg.written.is_some()) {
        let written = args.iter().map(Arg::shown).filter(|text| !text.is_empty());
        lines.push(Line::of([program.base_name()].into_iter().chain(written)));
    }
    lines
}

impl<'a> Case<'a> {
    pub fn new(guard: &'a Guard, subject: &'a Subject<'a>, parts: &'a [Part]) -> Self {
        let exported = parts.iter().filter_map(|part| match &part.act {
            Act::Set { name, is_exported: true, .. } => Some(name.as_str()),
            _ => None,
        });
        let stored = subject.stored.iter().filter_map(|text| Rule::parse(text, Decision::Allow).ok()).collect();
        let restrictions = guard.denied.iter().chain(&guard.asked).map(Arc::as_ref);
        let found = restrictions.filter(|rule| rule.is_in(subject.command)).collect();
        Self { guard, stored, found, files: Files::new(subject), exported: exported.collect() }
    }

    fn allowed(&self) -> impl Iterator<Item = &Rule> {
        self.guard.allowed.iter().map(Arc::as_ref).chain(&self.stored)
    }

    fn restrictions(&self) -> impl Iterator<Item = &Rule> {
        self.guard.denied.iter().chain(&self.guard.asked).map(Arc::as_ref)
    }

    fn lines(&self, part: &Part) -> Vec<Line> {
        match &part.act {
            Act::Run(run) => spellings(&run.words),
            Act::Set { name, value, .. }
                if self.exported.contains(name.as_str()) || !variables::is_free(name, value, false) =>
            {
                vec![Line::of_args(&export(name, value))]
            }
            _ => Vec::new(),
        }
    }

    /// The first of these deny or ask rules that covers the part.
    pub fn restriction<'r>(&self, rules: &'r [Arc<Rule>], part: &Part) -> Option<&'r Rule> {
        let mut rules = Some(rules).filter(|rules| !rules.is_empty())?.iter().map(Arc::as_ref);
        let mut lines = self.lines(part);
        lines.extend(part.whole.as_ref().map(|(words, _)| Line::of_args(words)));
        // Most rules are for commands, and need no look at the disk.
        let paths = OnceCell::new();
        let names = |glob: &FileGlob, files: &[File]| {
            let paths = paths.get_or_init(|| Vec::from_iter(files.iter().flat_map(|file| self.possible_paths(file))));
            paths.iter().any(|path| glob.matches(path, &self.files))
        };
        rules.find(|rule| match (&rule.covers, &part.act) {
            (Covers::Edits(glob), Act::Write(file)) if !is_device(file) => names(glob, slice::from_ref(file)),
            (Covers::Text(_), _) => self.found.iter().any(|found| std::ptr::eq(*found, *rule)),
            (_, Act::Write(file)) if !is_device(file) => false,
            (Covers::Reads(glob), Act::Read(file)) => names(glob, slice::from_ref(file)),
            (Covers::Reads(glob), Act::Run(Run { need: Need::ReadOnly(files), .. })) => names(glob, files),
            (Covers::Commands(pattern), _) => lines.iter().any(|line| pattern.matches(line)),
            _ => false,
        })
    }

    /// Where its directory is not known, a rule for a name in any directory still covers it.
    fn possible_paths(&self, file: &File) -> Vec<PathBuf> {
        let spellings = self.files.spellings(file).unwrap_or_else(|| vec![PathBuf::from("/").join(&file.path.text)]);
        let mut paths = self.files.paths(file).unwrap_or_default();
        paths.extend(spellings.iter().map(|path| tidy(path)));
        paths
    }

    /// The rule that allows the part, or none if it needs none.
    pub fn allowance(&self, part: &Part) -> Result<Option<&Rule>, Miss> {
        let is_vague = |words: &[Arg]| words.iter().any(|word| word.kind != Kind::Known);
        if matches!(&part.act, Act::Run(run) if is_vague(&run.words)) || matches!(&part.act, Act::Set { .. }) {
            let lines = self.lines(part);
            let may_cover = |pattern: &Pattern| lines.iter().any(|line| pattern.may_match(line));
            if let Some(rule) = self.restrictions().find(|rule| rule.pattern().is_some_and(may_cover)) {
                return Err(Miss { why: format!("could turn out to match the rule `{}`", rule.text), remedy: None });
            }
        }
        match &part.act {
            Act::Unclear(why) => Err(Miss { why: format!("is not understood, because {why}"), remedy: None }),
            _ if part.is_only_seen => Ok(None),
            Act::Run(run) => self.run(part, run),
            Act::Read(file) => self.read(file),
            Act::Write(file) if is_device(file) => Ok(None),
            Act::Write(file) => {
                let paths = self.files.paths(file).filter(|_| file.path.kind == Kind::Known);
                let paths = paths.ok_or_else(|| unknown_file("writes"))?;
                self.cover(&paths, "Edit", |covers| if let Covers::Edits(glob) = covers { Some(glob) } else { None })
            }
            Act::Set { name, value, .. } => self.set(part, name, value),
        }
    }

    fn rule_for(&self, words: &[Arg], needs_exact: bool) -> Option<&Rule> {
        let line = Line::of_args(words);
        let covers = |pattern: &Pattern| pattern.matches(&line) && (!needs_exact || pattern.is_exact());
        self.allowed().find(|rule| rule.pattern().is_some_and(covers))
    }

    /// A rule such as `CC=clang make *`. It must spell out all up to the program, since a wildcard spans words.
    fn rule_for_whole(&self, part: &Part, needs_exact: bool) -> Option<&Rule> {
        let (words, count) = part.whole.as_ref()?;
        let line = Line::of_args(words);
        let start = Line::of_args(words.get(..*count)?);
        let is_narrow =
            |pattern: &Pattern| pattern.spelled_len() >= start.len() && (!needs_exact || pattern.is_exact());
        self.allowed().find(|rule| rule.pattern().is_some_and(|pattern| pattern.matches(&line) && is_narrow(pattern)))
    }

    fn run(&self, part: &Part, run: &Run) -> Result<Option<&Rule>, Miss> {
        let needs_exact = matches!(run.need, Need::ExactRule);
        let by_rule = || {
            let plain_git = || git_without_options(&run.words).filter(|(_, is_same)| *is_same);
            self.rule_for(&run.words, needs_exact)
                .or_else(|| self.rule_for_whole(part, needs_exact))
                .or_else(|| self.rule_for(&plain_git()?.0, needs_exact))
        };
        let name = run.words.first().map_or("", |program| program.text.as_str());
        let base_name = run.words.first().map_or("", Arg::base_name);
        let is_listed = |name| self.guard.safe_bins.iter().flatten().any(|bin| bin == name) && can_be_safe_bin(name);
        let why = match &run.need {
            Need::Nothing => return Ok(None),
            _ if self.guard.profiled.iter().any(|profiled| profiled == base_name) => "matches no allow rule",
            Need::ReadOnly(files) if self.guard.safe_bins.is_none() => {
                if let Some(rule) = by_rule() {
                    return Ok(Some(rule));
                }
                match files.iter().try_fold(None, |rule, file| self.read(file).map(|other| rule.or(other))) {
                    Ok(rule) => return Ok(rule),
                    Err(_) => "may read outside the caller's directory, and matches no allow rule",
                }
            }
            Need::ReadOnly(files) if files.is_empty() && is_listed(base_name) => return Ok(None),
            Need::Rule if run.words.len() == 1 && is_listed(name) => return Ok(None),
            Need::ExactRule => "matches no allow rule that has no wildcard, which it needs",
            Need::ReadOnly(_) | Need::Rule => "matches no allow rule",
        };
        by_rule().map(Some).ok_or_else(|| Miss { why: why.to_owned(), remedy: remedy(&run.words) })
    }

    fn read(&self, file: &File) -> Result<Option<&Rule>, Miss> {
        if file.path.is("/dev/null") || file.path.is("/dev/stdin") || file.path.kind == Kind::Pipe {
            return Ok(None);
        }
        let mut paths = self.files.paths(file).ok_or_else(|| unknown_file("reads"))?;
        if file.reach == Reach::Links && paths.iter().any(|path| self.files.may_be_dir(path)) {
            return Err(unknown_file("reads"));
        }
        paths.retain(|path| !self.files.is_free(path, file.reach));
        self.cover(&paths, "Read", |covers| if let Covers::Reads(glob) = covers { Some(glob) } else { None })
    }

    fn cover(
        &self,
        paths: &[PathBuf],
        tool: &str,
        glob: fn(&Covers) -> Option<&FileGlob>,
    ) -> Result<Option<&Rule>, Miss> {
        let mut found = None;
        let mut missed = Vec::new();
        for path in paths {
            match self.allowed().find(|rule| glob(&rule.covers).is_some_and(|glob| glob.matches(path, &self.files))) {
                Some(rule) => found = Some(rule),
                None => missed.push(FileGlob::spell(path, &self.files).map(|glob| format!("{tool}({glob})"))),
            }
        }
        if missed.is_empty() {
            return Ok(found);
        }
        Err(Miss { why: format!("opens a file that no {tool}(…) rule allows"), remedy: missed.into_iter().collect() })
    }

    fn set(&self, part: &Part, name: &str, value: &Arg) -> Result<Option<&Rule>, Miss> {
        if variables::is_free(name, value, self.exported.contains(name)) {
            return Ok(None);
        }
        let words = export(name, value);
        self.rule_for(&words, false).or_else(|| self.rule_for_whole(part, false)).map(Some).ok_or_else(|| {
            let is_secret =
                |word: &Arg| word.text.split_once('=').is_some_and(|(name, _)| variables::may_be_secret(name, word));
            let narrowest = part.whole.as_ref().map_or(words.as_slice(), |(whole, _)| whole);
            Miss {
                why: format!("sets {name}, which can change what programs run, and no rule allows `export {name}=…`"),
                remedy: remedy(narrowest).filter(|_| !narrowest.iter().any(is_secret)),
            }
        })
    }
}

fn remedy(words: &[Arg]) -> Option<Vec<String>> {
    // Bare, these would be rules for a whole tool.
    let guard = |text: String| if matches!(&*text, "Bash" | "Edit" | "Read") { format!("Bash({text})") } else { text };
    Pattern::spell(words).map(|text| vec![guard(text)])
}

fn unknown_file(verb: &str) -> Miss {
    Miss { why: format!("{verb} a file that is not known beforehand"), remedy: None }
}
