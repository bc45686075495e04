//! The tools as subcommands, made from their definitions. Values stay text: the gateway reads them as any call's.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, Error};
use meanwhile_engine::hosting::{EXEC, Field, Kind, PROCESS, Tool, Verb};
use meanwhile_gateway::CRON;
use serde_json::{Map, Value};

const EXEC_HELP: &str = "It exits with the command's code, 128+n for a signal, 124 for a timeout, 75 if the command \
still runs, and 125 for an error of its own.

Examples:
  meanwhile exec 'cargo build && cargo test'
  meanwhile exec --background --timeout 0 --until listening python3 -m http.server 0
  meanwhile exec --pty python3";

const CRON_HELP: &str = "Examples:
  meanwhile cron add --at 20m --text 'Check the deploy'
  meanwhile cron add --expr '0 9 * * 1-5' --tz Europe/Berlin --command 'make report'";

pub fn add_to(root: Command) -> Command {
    let command = Arg::new("command").value_name("COMMAND").required(true).num_args(1..).trailing_var_arg(true);
    let command = command.help("One word is shell text; several are each quoted");
    let options = EXEC.fields.iter().filter(|field| field.name != "command").filter_map(|field| option(&EXEC, field));
    let exec = Command::new(EXEC.name).about("Run a command").after_help(EXEC_HELP).arg(command).args(options);
    let cron = Command::new(CRON.name).about("Schedule reminders and commands").after_help(CRON_HELP);
    let cron = cron.subcommand_required(true).arg_required_else_help(true);
    let cron = cron.subcommands(CRON.verbs.iter().map(|verb| subcommand(&CRON, verb)));
    let root = root.subcommand(exec).subcommands(PROCESS.verbs.iter().map(|verb| subcommand(&PROCESS, verb)));
    let follow = Arg::new("follow").long("follow").short('f').action(ArgAction::SetTrue).requires("sessionId");
    let follow = follow.help("Show all its output, and go on until it ends");
    let follow = follow.conflicts_with_all(["offset", "limit", "pattern", "context", "stream", "maxChars"]);
    root.subcommand(cron)
        .mut_subcommands(|action| if action.get_name() == "log" { action.arg(&follow) } else { action })
}

/// The session of `log --follow`.
pub fn followed(matches: &ArgMatches) -> Option<String> {
    matches.subcommand_matches("log").filter(|log| log.get_flag("follow"))?.get_one("sessionId").cloned()
}

/// The call that the arguments describe, if they name a tool.
pub fn call(matches: &ArgMatches) -> Result<Option<(&'static str, Value)>, Error> {
    let (tool, action, matches) = match matches.subcommand() {
        Some(("exec", matches)) => (&EXEC, None, matches),
        Some(("cron", cron)) => match cron.subcommand() {
            Some((action, matches)) => (&CRON, Some(action), matches),
            None => return Ok(None),
        },
        Some((action, matches)) if PROCESS.verbs.iter().any(|verb| verb.name == action) => {
            (&PROCESS, Some(action), matches)
        }
        _ => return Ok(None),
    };
    let mut arguments = Map::from_iter(action.map(|action| ("action".into(), action.into())));
    for field in tool.fields {
        if let Ok(Some(values)) = matches.try_get_many::<String>(field.name) {
            arguments.insert(field.name.into(), value(tool, field, values.map(String::as_str).collect())?);
        }
    }
    Ok(Some((tool.name, arguments.into())))
}

fn subcommand(tool: &Tool, verb: &'static Verb) -> Command {
    let operands = verb.operands.iter().filter_map(|name| tool.field(name)).map(|field| {
        let operand = Arg::new(field.name).value_name(kebab(field.name).to_uppercase()).help(help(field));
        operand
            .action(if field.kind == Kind::List { ArgAction::Append } else { ArgAction::Set })
            .allow_negative_numbers(true)
    });
    let options = verb.options.iter().filter_map(|name| option(tool, tool.field(name)?));
    Command::new(verb.name).about(verb.summary).args(operands).args(options)
}

fn option(tool: &Tool, field: &Field) -> Option<Arg> {
    let aliases = tool.fields.iter().filter(|other| other.kind == Kind::Alias(field.name)).map(|other| other.name);
    let option = Arg::new(field.name).long(kebab(field.name)).visible_aliases(aliases).help(help(field));
    let option = option.hide(field.description.is_empty());
    Some(match field.kind {
        Kind::Alias(_) => return None,
        Kind::Flag => option.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("false"),
        Kind::Whole | Kind::Number => option.value_name("N").allow_negative_numbers(true),
        Kind::Text => option.value_name("TEXT").allow_hyphen_values(true),
        Kind::List => option.value_name("ITEM").action(ArgAction::Append),
        Kind::Map => option.value_name("NAME=VALUE").action(ArgAction::Append),
        Kind::Choice(choices) => option.value_name("WHICH").value_parser(choices.to_vec()),
    })
}

fn value(tool: &Tool, field: &Field, values: Vec<&str>) -> Result<Value, Error> {
    let invalid = |message: String| Error::raw(ErrorKind::InvalidValue, message + "\n");
    Ok(match (field.kind, values.as_slice()) {
        (Kind::List, _) => values.into(),
        (Kind::Map, _) => {
            let pair = |text: &&str| {
                let (name, value) =
                    text.split_once('=').ok_or_else(|| invalid(format!("{text:?} is not NAME=VALUE")))?;
                Ok((name.to_owned(), Value::from(value)))
            };
            values.iter().map(pair).collect::<Result<_, Error>>()?
        }
        (_, [only]) => (*only).into(),
        _ => shlex::try_join(values).map_err(|error| invalid(format!("{}: {error}", tool.name)))?.into(),
    })
}

/// A field's description, without the actions that it begins with for a model.
fn help(field: &Field) -> String {
    let is_action = |word: &str| PROCESS.verbs.iter().any(|verb| verb.name == word);
    let text = match field.description.split_once(": ") {
        Some((actions, rest)) if actions.split([' ', ',']).next().is_some_and(is_action) => rest,
        _ => field.description,
    };
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

fn kebab(name: &str) -> String {
    name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain([c.to_ascii_lowercase()])).collect()
}
