//! The builtins that change the shell, or can run commands from their arguments.

use std::path::{Path, PathBuf};

use super::Walk;
use super::command::{Starter, UNKNOWN_TEXT};
use super::flow::either;
use crate::shell::arg::{Arg, HOLE, Kind};
use crate::shell::parse::{Dialect, Doubt, is_name};
use crate::shell::part::Need;
use crate::shell::programs::options::Options;
use crate::shell::programs::shells::is_plain_option;
use crate::shell::programs::wrappers::split_assignment;

pub(super) const DECLARATIONS: [&str; 5] = ["export", "local", "declare", "typeset", "readonly"];

/// These run their arguments, set variables that their arguments name, or change what later text means.
const INTRICATE: &str = "let mapfile readarray getopts compgen complete bind fc alias enable hash shopt coproc select \
    emulate setopt unsetopt zmodload autoload integer float nameref";
const OTHERS: &str = ": true false pwd cd pushd popd test eval trap set unset read printf echo wait exit return break \
    continue shift jobs command builtin exec time source";

const SETS_UNKNOWN: Doubt = "it may set or evaluate a variable that is not known beforehand";

pub(super) fn is_builtin(name: &str) -> bool {
    INTRICATE.split(' ').chain(OTHERS.split(' ')).chain(DECLARATIONS).any(|builtin| builtin == name)
}

impl Walk {
    /// Walks the command if it is one of these builtins.
    pub(super) fn builtin(&mut self, words: &[Arg], starter: Starter) -> bool {
        let Some((program, args)) = words.split_first() else { return false };
        let mut need = Need::Nothing;
        let name = program.text.as_str();
        let outcome = match name {
            ":" | "true" | "false" | "pwd" => Ok(()),
            // Other shells do arithmetic on these arguments.
            "exit" | "return" | "break" | "continue" | "shift" => {
                require(self.dialect == Dialect::Bash || args.iter().all(Arg::is_number))
            }
            "wait" | "jobs" => require(args.iter().all(|arg| !arg.may_be_option() || arg.is("-n") || arg.is("-l"))),
            "test" | "[" => test(args),
            "cd" | "pushd" | "popd" => {
                self.change_dir(args, name == "cd", starter);
                Ok(())
            }
            "printf" => {
                need = Need::ReadOnly(Vec::new());
                printf(args)
            }
            // These print every variable.
            "set" | "export" | "declare" | "typeset" if args.is_empty() || args[0].is("-p") => return false,
            "set" => set(args),
            "read" => self.read(args),
            "unset" => self.set_all(args.iter().skip_while(|arg| arg.is("-v"))),
            "eval" | "trap" => {
                self.add_run(words, Need::Nothing, true);
                let args = &args[usize::from(args.first().is_some_and(|first| first.is("--")))..];
                match args.first() {
                    _ if name == "eval" => self.nested(|walk| walk.evaluate_text(args)),
                    Some(action) if action.known().is_some_and(|text| matches!(text, "-" | "-p" | "-l")) => {}
                    _ => {
                        self.deferred(|walk| walk.nested(|walk| walk.evaluate_text(args.get(..1).unwrap_or_default())))
                    }
                }
                return true;
            }
            _ if DECLARATIONS.contains(&name) => self.declare(name, args, starter),
            _ if INTRICATE.split(' ').any(|builtin| builtin == name) => {
                self.doubt("it can run its arguments, or change what later commands mean");
                self.add_run(words, Need::Rule, false);
                if name == "coproc" {
                    self.guess_among(args);
                }
                return true;
            }
            "source" | "."
                if args.first().is_none_or(|file| file.kind != Kind::Known || file.text.starts_with("/dev/")) =>
            {
                Err(UNKNOWN_TEXT)
            }
            _ => return false,
        };
        if let Err(why) = outcome {
            self.doubt(why);
        }
        self.add_run(words, need, false);
        true
    }

    fn change_dir(&mut self, args: &[Arg], is_cd: bool, starter: Starter) {
        let target = match args {
            _ if !is_cd => None,
            [] => Some(PathBuf::from(HOLE.to_string())),
            [dir] if dir.kind != Kind::Known || dir.may_be_option() => None,
            [dir] if dir.is_home => Some(dir.text.replacen('~', &HOLE.to_string(), 1).into()),
            [dir] => Some(dir.text.clone().into()),
            _ => None,
        };
        let moved = target.filter(|target| target.as_os_str().len() < 4096).and_then(|target| {
            if target.is_absolute() || target.starts_with(Path::new(&HOLE.to_string())) {
                return Some([target].into());
            }
            let joined = |dir: &PathBuf| Some(dir.join(&target)).filter(|dir| dir.as_os_str().len() < 4096);
            self.dirs.as_ref()?.iter().map(joined).collect()
        });
        self.has_moved = true;
        self.scope.facts.wanders |= self.repeats;
        self.dirs = either(&self.dirs, &moved);
        self.dirs_on_success = (starter != Starter::Program).then_some(moved);
    }

    /// Gives these variables values that are not known.
    fn set_all<'a>(&mut self, names: impl Iterator<Item = &'a Arg>) -> Result<(), Doubt> {
        for name in names {
            let name = name.known().filter(|name| is_name(name)).ok_or(SETS_UNKNOWN)?;
            self.set(name, &Arg::hole(Kind::Unknown), false);
        }
        Ok(())
    }

    fn read(&mut self, args: &[Arg]) -> Result<(), Doubt> {
        let options = Options::leading("-r -s -a= -d= -n= -N= -p= -t= -u=", args).ok_or(SETS_UNKNOWN)?;
        self.set_all(options.values(&["-a"]).chain(&options.operands))
    }

    fn declare(&mut self, builtin: &str, args: &[Arg], starter: Starter) -> Result<(), Doubt> {
        // Attributes such as -i, -n and -u change what later assignments do.
        let is_export = builtin == "export";
        for arg in args {
            let (name, value) = match (arg.known().filter(|name| is_name(name)), split_assignment(arg)) {
                (Some(name), _) => (name.to_owned(), self.scope.value(name)),
                (None, Some(assignment)) => assignment,
                (None, None) => return Err(SETS_UNKNOWN),
            };
            // For a variable that is an array, text in parentheses is expanded again.
            require(is_export || !value.text.starts_with(['(', HOLE]) || !arg.text.contains('='))?;
            self.set(&name, &value, is_export);
            if !is_export {
                self.scope.change(&name, &Arg::hole(Kind::Unknown));
                self.scope.distrust(&name);
            } else if starter == Starter::Shell {
                self.scope.bind(&name, value);
            }
        }
        Ok(())
    }
}

fn require(is_clear: bool) -> Result<(), Doubt> {
    if is_clear { Ok(()) } else { Err(SETS_UNKNOWN) }
}

/// `test -v 'a[$(command)]'` runs the command.
fn test(args: &[Arg]) -> Result<(), Doubt> {
    let may_have_subscript = |arg: &Arg| arg.text.contains('[') || matches!(arg.kind, Kind::Glob | Kind::Unknown);
    require(
        args.iter()
            .enumerate()
            .all(|(at, arg)| !arg.may_be("-v") || !(arg.is_many || args.get(at + 1).is_some_and(may_have_subscript))),
    )
}

/// `-v` and `%n` set variables.
fn printf(args: &[Arg]) -> Result<(), Doubt> {
    let has_dashes = args.first().is_some_and(|first| first.is("--"));
    let Some(format) = args.get(usize::from(has_dashes)) else { return Ok(()) };
    let is_modifier = |char: char| !char.is_ascii_alphabetic() || "hjlLtz".contains(char);
    let counts = format.text.split('%').skip(1).any(|rest| rest.trim_start_matches(is_modifier).starts_with('n'));
    let is_alone = args.len() == 1 && !format.is_many;
    require((has_dashes || !format.may_be_option()) && (is_alone || (format.kind == Kind::Known && !counts)))
}

/// Options such as `-a` and `-k` export what would not be.
fn set(args: &[Arg]) -> Result<(), Doubt> {
    let mut args = args.iter();
    while let Some(arg) = args.next().filter(|arg| !arg.is("--")) {
        let name = if arg.text.ends_with('o') { args.next() } else { None };
        if !is_plain_option(arg, name) {
            return Err("it sets an option that changes what later commands mean");
        }
    }
    Ok(())
}
