//! Simple commands: their assignments, their redirections, and the commands that they run in turn.

use std::rc::Rc;

use super::Walk;
use super::builtins::DECLARATIONS;
use super::flow::UNUSUAL;
use crate::shell::arg::{Arg, HOLE, Kind};
use crate::shell::parse::{Atom, Dialect, Doubt, Item, Redirect, Word};
use crate::shell::part::{Act, File, Need, Reach, Run};
use crate::shell::programs::find::Find;
use crate::shell::programs::shells::{Input, Invocation};
use crate::shell::programs::wrappers::{Trust, Wrapped, unwrap};
use crate::shell::programs::{is_inline, read_only, system_name};

pub(super) const UNKNOWN_TEXT: Doubt = "it runs text that is not known beforehand";
const UNKNOWN_PROGRAM: Doubt = "its program is not known beforehand";

/// What starts a command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Starter {
    /// The shell, with nothing before the name and no redirection that could fail.
    Shell,
    /// The shell, which looks for a function first.
    ShellWithPrefix,
    Program,
}

impl Walk {
    pub(super) fn simple(&mut self, items: &[&Item]) {
        let mut words = Vec::new();
        let mut sources = Vec::new();
        self.document = None;
        for item in items {
            match item {
                Item::Word(word) => {
                    words.push(word);
                    sources.push(word.source.as_str());
                }
                Item::Redirect { .. } => {}
                Item::Test(test) => {
                    sources.extend(test.iter().map(|word| word.source.as_str()));
                    self.source = format!("[[ {} ]]", sources.join(" ")).into();
                    return self.extended_test(test);
                }
                Item::Arithmetic(word) => {
                    self.source = format!("(({}))", word.source).into();
                    return self.arithmetic(&word.atoms);
                }
            }
        }
        let source: Rc<str> = sources.join(" ").into();
        if !self.spend(source.len()) {
            return;
        }
        let is_redirected = words.len() < items.len();
        let (assignments, words) = words.split_at(words.iter().take_while(|word| word.assignment().is_some()).count());
        self.source = Rc::clone(&source);
        let args = self.arguments(words);
        items.iter().filter(|item| matches!(item, Item::Redirect { .. })).for_each(|item| self.redirect(item));
        self.source = source;

        let first = self.parts.len();
        let mut whole = Vec::new();
        for (name, atoms, appends) in assignments.iter().filter_map(|word| word.assignment()) {
            let value = Some(self.value(atoms)).filter(|_| !appends).unwrap_or_else(|| Arg::hole(Kind::Unknown));
            // Before `read`, it holds for that builtin alone.
            if name != "IFS" || !args.first().is_some_and(|program| program.is("read")) {
                self.set(&name, &value, !words.is_empty());
            }
            whole.push(Arg { text: format!("{name}={}", value.text), written: None, ..value });
            if words.is_empty() && !is_redirected {
                self.scope.bind(&name, value);
            }
        }
        if words.first().is_some_and(|name| name.atoms.iter().any(|atom| matches!(atom, Atom::Expansion { .. }))) {
            self.doubt(UNKNOWN_PROGRAM);
        }
        let is_plain = assignments.is_empty() && !is_redirected;
        self.run(&args, if is_plain { Starter::Shell } else { Starter::ShellWithPrefix });
        // `CDPATH=… cd` and `HOME=… cd` go elsewhere.
        if !assignments.is_empty() && self.dirs_on_success.take().is_some() {
            self.dirs = None;
        }
        whole.extend(args);
        self.attach_whole(first, whole);
    }

    fn arguments(&mut self, words: &[&Word]) -> Vec<Arg> {
        let declares = words.first().is_some_and(|name| DECLARATIONS.contains(&name.source.as_str()));
        let mut args = Vec::new();
        for word in words {
            let has_braces = || word.atoms.iter().any(|atom| atom.bare() == Some('{'));
            match declares.then(|| word.assignment()).flatten() {
                Some((name, atoms, false)) if !has_braces() => {
                    let value = self.value(atoms);
                    let written = Some(Word::written(&word.atoms));
                    args.push(Arg { text: format!("{name}={}", value.text), written, ..value });
                }
                _ => args.extend(self.expand(word)),
            }
        }
        args
    }

    /// Lets a rule that spells out the assignments and wrappers of a command cover them too.
    fn attach_whole(&mut self, first: usize, whole: Vec<Arg>) {
        let parts = self.parts.get_mut(first..).unwrap_or_default();
        let mut runs = parts.iter().filter_map(|part| match &part.act {
            Act::Run(run) if !run.is_wrapper => Some(run),
            _ => None,
        });
        let (Some(run), None) = (runs.next(), runs.next()) else { return };
        let Some(start) = whole.len().checked_sub(run.words.len()).filter(|start| *start > 0) else { return };
        if whole[start..].iter().zip(&run.words).all(|(outer, inner)| outer.text == inner.text) {
            let whole: Rc<[Arg]> = whole.into();
            for part in parts.iter_mut().filter(|part| Rc::ptr_eq(&part.source, &self.source)) {
                part.whole = Some((Rc::clone(&whole), start + 1));
            }
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &Arg, is_exported: bool) {
        self.scope.change(name, value);
        self.add(Act::Set { name: name.to_owned(), value: value.clone(), is_exported });
    }

    pub(super) fn file(&self, path: Arg, reach: Reach) -> File {
        File { path, dirs: self.dirs.clone(), reach }
    }

    pub(super) fn redirect(&mut self, item: &Item) {
        let Item::Redirect { source, kind, descriptor, target } = item else { return self.doubt(UNUSUAL) };
        self.source = source.as_str().into();
        let is_input = !matches!(kind, Redirect::Write | Redirect::CopyOutput);
        let descriptor = descriptor.unwrap_or((!is_input).into());
        self.is_fed |= descriptor == 0;
        if *kind == Redirect::Here {
            self.value(&target.atoms);
            self.document = Some(Word::written(&target.atoms));
            return;
        }
        // Shells differ in whether they expand braces and patterns here.
        let mut paths = self.expand(target);
        let path = paths.pop().filter(|_| paths.is_empty()).unwrap_or_else(Arg::anything);
        let copies = matches!(kind, Redirect::CopyInput | Redirect::CopyOutput) && (path.is_number() || path.is("-"));
        // Writing to /dev/stdout opens its file anew, even one that was opened for reading.
        let is_output = if copies { ["1", "2", "-"].iter().any(|text| path.is(text)) } else { !is_input };
        if matches!(descriptor, 1 | 2) && !is_output {
            self.doubt("it points an output at what may be a file that is open for reading");
        }
        match kind {
            _ if copies => {}
            Redirect::Read | Redirect::CopyInput => self.add(Act::Read(self.file(path, Reach::Names))),
            Redirect::ReadAndWrite => {
                self.add(Act::Read(self.file(path.clone(), Reach::Names)));
                self.add(Act::Write(self.file(path, Reach::Names)));
            }
            // bash expands the file's name after `>&` a second time.
            Redirect::CopyOutput if path.text.contains(|char| !is_plain_in_path(char)) => self.doubt(UNKNOWN_TEXT),
            _ => self.add(Act::Write(self.file(path, Reach::Names))),
        }
    }

    pub(super) fn add_run(&mut self, words: &[Arg], need: Need, is_wrapper: bool) {
        if self.spend(words.iter().map(|word| word.text.len() + size_of::<Arg>()).sum()) {
            self.add(Act::Run(Run { words: words.to_vec(), need, is_wrapper, is_inline: is_inline(words) }));
        }
    }

    pub(super) fn run(&mut self, words: &[Arg], starter: Starter) {
        let Some(program) = words.first() else { return };
        // With a bracket it may be an assignment to an array, which has a syntax of its own.
        if program.kind != Kind::Known || (program.text.contains('[') && !program.is("[")) {
            self.doubt(UNKNOWN_PROGRAM);
            return self.add_run(words, Need::Rule, false);
        }
        if starter != Starter::Program && self.scope.has_function(&program.text) {
            return self.add_run(words, Need::Nothing, false);
        }
        if self.builtin(words, starter) {
            return;
        }
        let name = system_name(program);
        if let Some(shell) = Invocation::of(words) {
            self.shell(words, &shell, name.is_some());
        } else if let Some(wrapped) = unwrap(words) {
            self.wrapper(words, wrapped, name.is_some());
        } else if program.base_name() == "find" {
            self.find(words, name.is_some());
        } else {
            let need = name.and_then(|name| read_only(name, &words[1..])).map_or(Need::Rule, |reads| {
                Need::ReadOnly(reads.into_iter().map(|(path, reach)| self.file(path, reach)).collect())
            });
            self.add_run(words, need, false);
        }
    }

    fn wrapper(&mut self, words: &[Arg], wrapped: Option<Wrapped>, is_system: bool) {
        let Some(wrapped) = wrapped else {
            self.doubt("its options hide which command it runs");
            self.add_run(words, Need::Rule, true);
            return self.guess_among(&words[1..]);
        };
        let need = match wrapped.trust {
            Trust::Transparent if is_system && !wrapped.words.is_empty() => Need::Nothing,
            Trust::Transparent | Trust::Rule => Need::Rule,
            Trust::ExactRule => Need::ExactRule,
        };
        let is_transparent = matches!(need, Need::Nothing);
        self.add_run(words, need, !wrapped.words.is_empty());
        let inside = |walk: &mut Self| {
            for name in &wrapped.unset {
                walk.set(name, &Arg::hole(Kind::Unknown), false);
            }
            for (name, value) in &wrapped.variables {
                walk.set(name, value, true);
            }
            if wrapped.is_text {
                walk.evaluate_text(&wrapped.words);
            } else {
                walk.run(&wrapped.words, Starter::Program);
            }
        };
        self.nested(|walk| if is_transparent { walk.branch(inside) } else { walk.only_seeing(inside) });
    }

    /// Walks words that are joined and read as shell text.
    pub(super) fn evaluate_text(&mut self, words: &[Arg]) {
        let text = words.iter().map(|word| word.known().unwrap_or(word.shown())).collect::<Vec<_>>().join(" ");
        if words.iter().all(|word| word.kind == Kind::Known) {
            self.branch(|walk| walk.text(&text));
        } else {
            self.doubt(UNKNOWN_TEXT);
            self.only_seeing(|walk| walk.text(&text.replace(HOLE, "_")));
        }
    }

    fn shell(&mut self, words: &[Arg], shell: &Invocation, is_system: bool) {
        let is_transparent = is_system && shell.is_plain;
        let text = match shell.input {
            Input::Text(text) => {
                self.add_run(words, if is_transparent { Need::Nothing } else { Need::Rule }, true);
                text.clone()
            }
            Input::Script => return self.add_run(words, Need::Rule, false),
            Input::Unknown => {
                self.doubt(UNKNOWN_TEXT);
                self.add_run(words, Need::Rule, false);
                return self.guess_among(&words[1..]);
            }
            Input::Stdin => {
                self.add_run(words, Need::Rule, false);
                if self.is_fed {
                    self.doubt(UNKNOWN_TEXT);
                }
                let Some(document) = self.document.take() else { return };
                Arg::of(&document)
            }
        };
        let dialect = if words[0].base_name() == "bash" { Dialect::Bash } else { Dialect::Posix };
        let outer_dialect = std::mem::replace(&mut self.dialect, dialect);
        let horizon = self.scope.start_shell();
        let inside = |walk: &mut Self| walk.evaluate_text(&[text]);
        let is_transparent = is_transparent && matches!(shell.input, Input::Text(_));
        self.nested(|walk| if is_transparent { walk.subshell(inside) } else { walk.only_seeing(inside) });
        self.dialect = outer_dialect;
        self.scope.resume(horizon);
    }

    fn find(&mut self, words: &[Arg], is_system: bool) {
        let find = Find::of(&words[1..]);
        if find.may_run_more {
            self.doubt("a word that is not known beforehand could make find run a command");
        }
        let need = match find.roots {
            _ if find.may_write => Need::ExactRule,
            Some(roots) if is_system => {
                Need::ReadOnly(roots.into_iter().map(|root| self.file(root, Reach::Names)).collect())
            }
            _ => Need::Rule,
        };
        self.add_run(words, need, false);
        for (command, is_elsewhere) in &find.commands {
            self.subshell(|walk| {
                walk.dirs = walk.dirs.take().filter(|_| !is_elsewhere);
                walk.nested(|walk| walk.run(command, Starter::Program));
            });
        }
    }
}

fn is_plain_in_path(char: char) -> bool {
    char.is_alphanumeric() || "/._-".contains(char)
}
