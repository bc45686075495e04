//! The script that runs a command.
//!
//! Text in a shell's arguments is found by `pgrep -f`, so the command comes in variables, which are unset before it is
//! evaluated. Three things then keep it the same as under `-c`: everything of ours is on its first line; text that bash
//! cannot parse is given to `-c` after all, for its messages; and a last program is started outside `eval`, where the
//! shell can become it, so that its signal is the command's.
//!
//! The keeper chooses the shell, so all this must suit any of them. No step forks on the usual path.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use meanwhile_proc::{LONG_SCRIPT_BYTES, ReportFile};

use super::syntax::{is_lone_program, is_surely_valid, last_program, leaves_no_shell, may_define, mentions};
use crate::spec::Spec;

/// `_MW0` is our preparation, `_MW1` the command up to its last program, and `_MW2` the rest. The names are in the
/// shell's arguments, so they are no words that anyone would search for.
const EVALUATE: &str = r#"eval "$_MW0"; eval "$_MW1""#;

const TAKE_VARIABLES: &str = "_mw_head=$_MW1; _mw_tail=$_MW2; unset _MW0 _MW1 _MW2; _MW1=$_mw_head; ";

/// The `return` comes first, so the text is parsed and never run. Some errors end the shell, which is why it is a trap.
const CHECK_SYNTAX: &str = concat!(
    r#"if [ -n "${BASH_VERSION-}" ]; then _mw_parse() { eval "return 0; { $1"$'\n}'; }; "#,
    r#"trap 'exec "$BASH" --noprofile --norc -c "$_mw_head$_mw_tail" "$0"' EXIT; "#,
    r#"_mw_parse "$_mw_head$_mw_tail" 2>/dev/null || exit; trap - EXIT; unset -f _mw_parse; fi; "#,
);

/// Calls the function that reports. It keeps `$?`, does not set off `set -e`, and does not show under `set -x`.
/// It can be in the shell's arguments, where `pgrep -f dev` would find `/dev/null`.
const REPORT: &str = "{ _MW3 && :; } 2>&-";

/// A command's `ulimit -f` may cost the report, but must not end the shell.
const DEFINE_REPORT: &str =
    r#"_MW3() { set -- "$?"; trap '' XFSZ; "${_mw_done-_mw_list}"; trap - XFSZ; _mw_done=:; return "$1"; }; "#;

const DEFINE_LIST: &str = r#"_mw_list() { pwd && printf '\0' && export -p && printf '\0'; } >>"$_mw_file"; "#;

/// zsh has no one form for `export -p`, but it has hooks that outlast a command's own trap.
const DEFINE_LIST_IN_ZSH: &str = concat!(
    r#"_mw_list() { emulate -L zsh; local _mw_name; { pwd; printf '\0'; "#,
    r#"for _mw_name in ${(k)parameters[(R)*export*]}; do print -r -- "export $_mw_name=${(qq)${(P)_mw_name}}"; done; "#,
    r#"printf '\0'; } >>"$_mw_file"; }; "#,
    r#"zshexit() { (( ZSH_SUBSHELL )) || _MW3 2>/dev/null || :; }; "#,
    r#"TRAPZERR() { [[ ! -o errexit ]] || zshexit; }; "#,
);

/// A shell has one trap for its exit. So `trap` is wrapped, to put the report before what the main shell sets there.
const SHARE_TRAP: &str = concat!(
    r#"_mw_share() { [ "${1-}" != -- ] || shift; case ${1-} in -?*) return 0; esac; "#,
    r#"_mw_pid=${BASHPID:-$(exec /bin/sh -c 'echo $PPID')}; "#,
    r#"[ "$_mw_pid" = $$ ] || return 0; _mw_action=; [ $# -lt 2 ] || { [ "$1" = - ] || _mw_action=$1; shift; }; "#,
    r#"for _mw_signal; do case $_mw_signal in 0|EXIT|exit) command trap "$_mw_exit; $_mw_action" EXIT; esac; done; }; "#,
    r#"_mw_trap() { command trap "$@" && { _mw_share "$@" || :; } 2>/dev/null; }; "#,
    r#"if [ -n "${BASH_VERSION-}" ] && ! shopt -oq posix; then eval 'trap() { _mw_trap "$@"; }'; "#,
    r#"else alias trap=_mw_trap; fi; "#,
);

/// What a shell is given.
pub(crate) struct Script {
    /// What follows `-c`.
    pub text: String,
    pub variables: Vec<(&'static str, String)>,
    /// Whether it needs a file for its report.
    pub reports: bool,
}

impl Script {
    pub fn of(spec: &Spec, env: &[(OsString, OsString)]) -> Self {
        let command = spec.command.as_str();
        let is_zsh = spec.shell.as_ref().is_some_and(|shell| shell.ends_with("zsh"));
        let is_bash = spec.shell.as_ref().is_none_or(|shell| shell.ends_with("bash"));
        // What looks like a program can be a function that bash inherits, as `module` is.
        let may_have_functions =
            env.iter().any(|(name, _)| name == "BASH_ENV" || name.as_bytes().starts_with(b"BASH_FUNC_"));
        let changes_nothing = is_bash && !may_have_functions && is_lone_program(command) && leaves_no_shell(command);
        let reports = spec.state.is_some() && !changes_nothing;
        let reporting = if reports { prepare_report(command, is_zsh) } else { String::new() };
        // A long script is read from a file, and so is in no argument either.
        if command.len() >= LONG_SCRIPT_BYTES || (is_bash && !reports && leaves_no_shell(command)) {
            return Self { text: reporting + command, variables: Vec::new(), reports };
        }
        let (start, assignments) = last_program(command).unwrap_or((command.len(), Vec::new()));
        let (head, tail) = command.split_at(start);
        let check = if is_bash && !is_surely_valid(command) { CHECK_SYNTAX } else { "" };
        let mut preparation = format!("{TAKE_VARIABLES}{check}{reporting}");
        let text = if !tail.is_empty() {
            preparation += &prepare_last_program(head, &assignments, reports);
            // The program stays on its own line, whose number is in the shell's messages.
            format!(r#"{EVALUATE}; eval "$_MW2"; {}"$@""#, "\n".repeat(head.matches('\n').count()))
        } else if reports {
            // A script that was sourced may have taken the trap.
            format!("{EVALUATE}; {REPORT}")
        } else {
            EVALUATE.into()
        };
        Self { text, variables: vec![("_MW0", preparation), ("_MW1", head.into()), ("_MW2", tail.into())], reports }
    }
}

/// Lists the directory and the exports now, and again at the end. What differs is the command's own doing.
fn prepare_report(command: &str, is_zsh: bool) -> String {
    let file = ReportFile::VARIABLE;
    let define_list = if is_zsh { DEFINE_LIST_IN_ZSH } else { DEFINE_LIST };
    // These three traps belong to the function that sets them, so a wrapper would spoil them.
    let shares = !is_zsh && mentions(command, &["trap"]) && !mentions(command, &["ERR", "RETURN", "DEBUG"]);
    format!(
        "_mw_file=${file}; unset {file}; {define_list}{DEFINE_REPORT}{{ _mw_list; }} 2>/dev/null; \
         _mw_exit='{REPORT}'; trap \"$_mw_exit\" EXIT; {}",
        if shares { SHARE_TRAP } else { "" }
    )
}

/// The command only expands its last program's words, into `$@`. `_MW2` then ends the shell if it never got that far.
fn prepare_last_program(head: &str, assignments: &[&str], reports: bool) -> String {
    let before_end = if reports { format!("{REPORT}; ") } else { String::new() };
    let mut finish = format!(
        r#"{{ _mw_code=$?; set +x; }} 2>/dev/null; [ "${{1-}}" = _mw_last ] || {{ {before_end}exit "$_mw_code"; }}; shift"#
    );
    // Under `set -a` the program would inherit our variables.
    finish += &format!(" {}; unset _mw_code", assignments.len() + 1);
    // They are only for the program, so they come after the report.
    let assignments = assignments.join(" ").replace('\'', r"'\''");
    let export = if assignments.is_empty() { String::new() } else { format!("; export {assignments}") };
    if reports {
        // A program cannot change the state, so the report need not wait for it. A function can, and a trap needs its shell.
        let is_program = if may_define(head) {
            r#"[ -n "${BASH_VERSION-}" ] && ! declare -F -- "$1" >/dev/null && [[ $(trap -p EXIT) = *_MW3* ]]"#
        } else {
            r#"[ -z "${BASH_VERSION-}" ] || ! declare -F -- "$1" >/dev/null"#
        };
        // Once BusyBox has had a trap, it no longer becomes the program by itself.
        let leave =
            format!(r#"{REPORT}; trap - EXIT; unset _mw_done{export}; [ -n "${{BASH_VERSION-}}" ] || exec "$@""#);
        let stay = format!(r#"{assignments} "$@"; _mw_code=$?; {REPORT}; exit "$_mw_code""#);
        finish += &format!("; if {is_program}; then {leave}; else {stay}; fi");
    } else {
        finish += &export;
    }
    format!(r#"_MW1="${{_mw_head}}set -- _mw_last $_mw_tail"; _MW2='{finish}'"#)
}

/// What stands before the command's text in a process's arguments, if that is its shell, which has our words in its place.
pub fn before_hidden_text(arguments: &str) -> Option<&str> {
    arguments.split_once(EVALUATE).map(|(before, _)| before)
}
