//! Lists, pipelines and compound commands.

use brush_parser::ast::{
    AndOr, AndOrList, Command, CommandPrefixOrSuffixItem, CompoundCommand, CompoundList, ForClauseCommand,
    FunctionDefinition, IoFileRedirectTarget, IoRedirect, Pipeline, RedirectList, SeparatorOperator,
};

use super::Walk;
use super::builtins::is_builtin;
use crate::shell::arg::{Arg, Kind};
use crate::shell::parse::{Doubt, Item, Script, is_name};
use crate::shell::part::Dirs;

/// A loop over no more words than this is judged once for each.
const MAX_UNROLLED: usize = 16;
const MAX_DIRS: usize = 8;

pub(super) const UNUSUAL: Doubt = "its syntax is unusual";

/// The directories of either.
pub(super) fn either(one: &Dirs, other: &Dirs) -> Dirs {
    let one = one.as_ref()?;
    let other = other.as_ref()?;
    let all: Vec<_> = one.iter().chain(other.iter().filter(|dir| !one.contains(dir))).cloned().collect();
    (all.len() <= MAX_DIRS).then(|| all.into())
}

fn redirect_item<'a>(script: &'a Script, redirect: &IoRedirect) -> Option<&'a Item> {
    let IoRedirect::File(None, _, IoFileRedirectTarget::Filename(number)) = redirect else { return None };
    script.item(&number.value)
}

impl Walk {
    pub(super) fn script(&mut self, script: &Script) {
        self.nested(|walk| script.program.complete_commands.iter().for_each(|list| walk.list(script, list)));
    }

    fn list(&mut self, script: &Script, list: &CompoundList) {
        for item in &list.0 {
            match item.1 {
                SeparatorOperator::Async => {
                    self.subshell(|walk| walk.and_or(script, &item.0));
                    // Until now, `$!` may have been empty.
                    self.scope.bind("!", Arg::hole(Kind::Number));
                }
                SeparatorOperator::Sequence => self.and_or(script, &item.0),
            }
        }
    }

    fn and_or(&mut self, script: &Script, list: &AndOrList) {
        let mut on_success = self.pipeline(script, &list.first);
        let mark = self.scope.mark();
        let mut is_all_and = true;
        for next in &list.additional {
            let before = self.dirs.clone();
            match next {
                AndOr::And(pipeline) => {
                    self.dirs = on_success;
                    on_success = self.pipeline(script, pipeline);
                }
                AndOr::Or(pipeline) => {
                    is_all_and = false;
                    self.scope.forget_since(mark);
                    on_success = either(&on_success, &self.pipeline(script, pipeline));
                }
            }
            self.dirs = either(&before, &self.dirs);
            if !is_all_and {
                self.scope.forget_since(mark);
            }
        }
        self.scope.forget_since(mark);
    }

    /// Gives the directories that the shell may be in if the pipeline succeeds.
    fn pipeline(&mut self, script: &Script, pipeline: &Pipeline) -> Dirs {
        if let [command] = pipeline.seq.as_slice() {
            self.command(script, command);
        } else if let Some((last, others)) = pipeline.seq.split_last() {
            self.is_fed = true;
            for command in others {
                self.subshell(|walk| walk.command(script, command));
            }
            // Some shells run the last command themselves.
            self.branch(|walk| walk.command(script, last));
        }
        self.dirs_on_success.take().filter(|_| !pipeline.bang).unwrap_or_else(|| self.dirs.clone())
    }

    fn command(&mut self, script: &Script, command: &Command) {
        match command {
            Command::Simple(simple) => {
                let item = |item: &CommandPrefixOrSuffixItem| match item {
                    CommandPrefixOrSuffixItem::Word(number) => script.item(&number.value),
                    CommandPrefixOrSuffixItem::IoRedirect(redirect) => redirect_item(script, redirect),
                    _ => None,
                };
                let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0).map(item);
                let name = simple.word_or_name.iter().map(|number| script.item(&number.value));
                let suffix = simple.suffix.iter().flat_map(|suffix| &suffix.0).map(item);
                match prefix.chain(name).chain(suffix).collect::<Option<Vec<_>>>() {
                    Some(items) => self.simple(&items),
                    None => self.doubt(UNUSUAL),
                }
            }
            Command::Compound(compound, redirects) => self.redirected(script, compound, redirects.as_ref()),
            Command::Function(function) => self.function(script, function),
            Command::ExtendedTest(..) => self.doubt(UNUSUAL),
        }
    }

    fn function(&mut self, script: &Script, function: &FunctionDefinition) {
        self.deferred(|walk| walk.redirected(script, &function.body.0, function.body.1.as_ref()));
        let Some(Item::Word(word)) = script.item(&function.fname.value) else { return self.doubt(UNUSUAL) };
        self.source = format!("{}()", word.source).into();
        match word.bare().filter(|name| is_name(name) && !is_builtin(name)) {
            Some(name) => {
                self.scope.change(&name, &Arg::hole(Kind::Unknown));
                self.scope.define_function(&name);
            }
            None => self.doubt("it gives a function the name of a builtin, or an unusual one"),
        }
    }

    fn redirected(&mut self, script: &Script, compound: &CompoundCommand, redirects: Option<&RedirectList>) {
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            match redirect_item(script, redirect) {
                Some(item) => self.redirect(item),
                None => self.doubt(UNUSUAL),
            }
        }
        self.nested(|walk| walk.branch(|walk| walk.compound(script, compound)));
    }

    fn compound(&mut self, script: &Script, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(script, &group.list),
            CompoundCommand::Subshell(subshell) => self.subshell(|walk| walk.list(script, &subshell.list)),
            CompoundCommand::ForClause(clause) => self.for_loop(script, clause),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(script, &clause.0);
                self.repeated(script, &clause.1.list);
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                for list in [&clause.condition, &clause.then].into_iter().chain(elses) {
                    self.branch(|walk| walk.list(script, list));
                }
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand_item(script, &clause.value.value);
                for case in &clause.cases {
                    for pattern in &case.patterns {
                        self.expand_item(script, &pattern.value);
                    }
                    self.branch(|walk| case.cmd.iter().for_each(|list| walk.list(script, list)));
                }
            }
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => {
                self.doubt(UNUSUAL);
            }
        }
    }

    fn expand_item(&mut self, script: &Script, number: &str) -> Vec<Arg> {
        let Some(Item::Word(word)) = script.item(number) else {
            self.doubt(UNUSUAL);
            return Vec::new();
        };
        self.source = word.source.as_str().into();
        self.expand(word)
    }

    fn repeated(&mut self, script: &Script, body: &CompoundList) {
        let before = std::mem::replace(&mut self.repeats, true);
        self.branch(|walk| walk.list(script, body));
        self.repeats = before;
    }

    fn for_loop(&mut self, script: &Script, clause: &ForClauseCommand) {
        let name = match script.item(&clause.variable_name) {
            Some(Item::Arithmetic(header)) => {
                self.source = header.source.as_str().into();
                self.loop_header(header);
                return self.repeated(script, &clause.body.list);
            }
            Some(Item::Word(word)) => word.bare().filter(|name| is_name(name)),
            _ => None,
        };
        let mut values: Vec<_> =
            clause.values.iter().flatten().flat_map(|number| self.expand_item(script, &number.value)).collect();
        if values.is_empty() || values.len() > MAX_UNROLLED {
            let are_numbers = !values.is_empty() && values.iter().all(Arg::is_number);
            values = vec![Arg::hole(if are_numbers { Kind::Number } else { Kind::Unknown })];
        }
        for value in values {
            let value = if value.splits() { Arg::hole(Kind::Unknown) } else { Arg { is_many: false, ..value } };
            self.branch(|walk| {
                match &name {
                    Some(name) => {
                        walk.source = format!("for {name}").into();
                        walk.set(name, &value, false);
                        walk.scope.bind(name, value);
                    }
                    None => walk.doubt(UNUSUAL),
                }
                walk.repeated(script, &clause.body.list);
            });
        }
    }
}
