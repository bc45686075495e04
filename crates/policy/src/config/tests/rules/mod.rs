mod evasions;

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;
use crate::Decision::{self, Allow, Ask, Deny};
use crate::{Judgement, Subject, is_shell, simple_commands};

const LISTED: &str = "mode: 'allowlist', rules: {allow: ['git status', 'make *']}";
const DENIED: &str = "rules: {deny: ['touch *']}";

/// An agent in a project that has a few files, and links that lead out of it.
struct Project {
    agent: Arc<Agent>,
    dir: TempDir,
    env: BTreeMap<String, String>,
    stored: Vec<String>,
    is_local: bool,
}

fn project(keys: &str) -> Project {
    let dir = TempDir::new().unwrap();
    std::fs::create_dir_all(dir.path().join("src/deep")).unwrap();
    for file in ["a.c", "notes.txt", "src/b.c"] {
        std::fs::write(dir.path().join(file), "").unwrap();
    }
    for (link, target) in
        [("out.link", "/etc/passwd"), ("etc", "/etc"), ("dangling", "/nowhere/x"), ("down", "src/deep")]
    {
        symlink(target, dir.path().join(link)).unwrap();
    }
    Project { agent: config(&exec(keys)).agent("a"), dir, env: BTreeMap::new(), stored: Vec::new(), is_local: true }
}

impl Project {
    fn judge(&self, command: &str) -> Judgement {
        let Self { env, stored, is_local, .. } = self;
        let caller_dir = Some(self.dir.path());
        self.agent.judge(&Subject { command, caller_dir, workdir: None, env, is_local: *is_local, stored })
    }

    #[track_caller]
    fn expect(&self, decision: Decision, commands: &[&str]) {
        let judged = commands.iter().map(|command| (command, self.judge(command)));
        let wrong = judged.filter(|(_, judgement)| judgement.decision != decision);
        let wrong: Vec<_> = wrong.map(|(command, judgement)| format!("{command:?}: {}", judgement.reason)).collect();
        assert!(wrong.is_empty(), "not {decision:?}:\n{}", wrong.join("\n"));
    }
}

#[test]
fn everyday_commands_need_no_prompt() {
    let mut project = project(LISTED);
    for is_local in [true, false] {
        project.is_local = is_local;
        project.expect(
            Allow,
            &[
                "cd src && git status 2>&1 | head -3",
                "make test 2>/dev/null",
                "timeout 60 make -j4",
                r#"echo "$HOME""#,
                r#"for f in *.c; do wc -l "$f"; done"#,
                r#"N=$(ls | wc -l); echo "$N""#,
                "grep -n '#x' a.c | cut -d / -f 1",
                "V=$(git status); make \"V=$V\" &>/dev/null &",
                "make \"$(cat <<'EOF'\nIt's (not) `run`: $(touch mark)\nEOF\n)\"",
                "cat <<'E' 2>&1 | tail -n 1\n$(touch mark)\nE",
                "ls -la | awk 'NR>1 {print $1}' | sort -rn | uniq -c",
                "sed -n '1,20p' a.c; sed 's/[a-z]*/x/g' <notes.txt",
                "find . -name '*.c' -type f | xargs -n1 echo",
                "cd /etc && test -f passwd && [ -n \"$A\" ] && [ \"$A\" = \"$B\" ]",
                "cd src && cat ../a.c",
                "make & pid=$!; wait $pid; echo \"${A:-${B:-\"$C\"}}\"",
                "if [[ $A == b* && -f x || $A =~ ^(a|b)$ ]]; then make; elif true; then :; else exit 1; fi",
                "case $1 in a|b) make a;; (*) echo \"$(case x in x) echo y;; esac)\";; esac",
                "set -euo pipefail; export CI=1; LC_ALL=C RUST_LOG=debug make",
                "i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done; for ((j = 0; j < 3; j++)); do echo $j; done",
                "for i in {1..100}; do echo $((i * 2)); done",
                "while IFS= read -r line; do printf '%s\\n' \"${line%.c}\"; done < notes.txt",
                "build() { make \"$@\"; }; build all",
                "bash -ec 'make && git status'; sh -c ls; eval make",
                "diff <(sort a.c) <(sort notes.txt); cat src/{b,c}.c >&2",
                "git -C src --no-pager status # ; touch mark",
                "time (make); ( (make) ); command -v make; rg -n foo; make \\\n all",
                "",
            ],
        );
    }
}

#[test]
fn variables_that_steer_programs_need_a_rule() {
    project(LISTED).expect(
        Deny,
        &[
            "PATH=.; ls",
            "PATH=. ls",
            "env LD_PRELOAD=x ls",
            "for PATH in .; do ls; done",
            "read PATH; ls",
            "unset PATH; ls",
            ": ${PATH:=.}",
            "CC=touch make",
            "CC=touch; make",
            "export CI=1; CI='$(shell touch mark)'; make",
            "set -a; A=1; make",
            "LC_ALL=zh_TW.BIG5 make",
        ],
    );
    let project = project("mode: 'allowlist', rules: {allow: ['CC=clang make *', 'export A=*', 'B=* make', 'nice *']}");
    project.expect(Allow, &["CC=clang make all", "A=1 ls", "export A=$(pwd)"]);
    project
        .expect(Deny, &["CC=gcc make", "CC=clang ls", "B=1 touch make", "nice touch mark", "CC=clang make $(touch x)"]);
}

#[test]
fn read_only_commands_keep_to_the_callers_directory() {
    project(LISTED).expect(
        Deny,
        &[
            "cat ~/.ssh/id_rsa",
            "cat /etc/passwd",
            "cat ../x",
            "cat out.link",
            "cat etc/../a.c",
            "cat *.link",
            "cat .*/x",
            "cat </etc/passwd",
            "echo $(</etc/passwd)",
            "cat </dev/tcp/localhost/1",
            "cat \"$F\"",
            "cd /etc; cat passwd",
            "cd && grep -r x",
            "cd nowhere; cat ../a.c",
            "! cd src && cat ../a.c",
            "cd down/../.. && cat x",
            "cd() { :; }; cd src && cat ../a.c",
            "while true; do cat x; cd ..; done",
            "f() { cat passwd; }; cd /etc; f",
            "F=a.c; read F; cat $F",
            "for f in a.c /etc/passwd; do cat $f; done",
            "grep -f /etc/passwd a.c",
            "grep -e x /etc/passwd",
            "grep -R x .",
            "diff . src",
            "ls /etc",
            "find -L .",
            "ls | xargs cat",
        ],
    );
    let project = project("mode: 'allowlist', rules: {allow: 'Read(/etc/**)'}");
    project.expect(Allow, &["cat /etc/passwd", "wc -l <out.link", "(cd /var); cat a.c *.c"]);
    std::fs::write(project.dir.path().join("--files0-from=x.c"), "").unwrap();
    project.expect(Deny, &["wc *.c"]);

    let home = std::env::home_dir().unwrap();
    for (command, decision) in [("cat ~/.ssh/id_rsa", Deny), ("grep -r x .", Deny), ("ls; cat no-such-notes", Allow)] {
        let subject =
            Subject { command, caller_dir: Some(&home), workdir: None, env: &project.env, is_local: true, stored: &[] };
        assert_eq!(project.agent.judge(&subject).decision, decision, "{command}");
    }
}

#[test]
fn a_redirection_needs_a_rule_for_its_file() {
    let listed = project("mode: 'allowlist', rules: {allow: ['Edit(**)', 'Edit(/var/log/*.log)'], deny: 'Edit(.env)'}");
    listed.expect(Allow, &["echo >mark", "cd src && ls >>../x 2>deep/y", "ls >/var/log/a.log", "F=x; ls &>$F"]);
    listed.expect(
        Deny,
        &["ls >../x", "ls >dangling", "ls >etc/x", "ls >src/.env", "ls >$F", "ls >/var/log/a/b.log", "ls >~/x"],
    );
    let denied = project("rules: {deny: ['Edit(/etc/**)', 'Edit(.env)', 'Edit(/src)']}");
    denied.expect(Deny, &["ls >out.link", "cd /etc; ls 3<>x", "cd $D; ls >.env", "ls >src/b.c"]);
    denied.expect(Allow, &["ls >x", "cat .env"]);
}

#[test]
fn a_deny_rule_covers_every_part_that_can_be_seen() {
    let project = project(DENIED);
    for command in [
        "A=1 touch mark",
        "/usr/bin/touch mark",
        "true | nice touch mark",
        "bash -c 'touch mark'",
        r"t\ouch mark",
        r"$'\x74ouch' mark",
        "{touch,mark}",
        "C='touch mark'; $C",
        "sudo -u x env A=1 timeout -s KILL 5 touch mark",
        "env -S 'touch mark'",
        "timeout --sig KILL 5 touch mark",
        "ls | xargs touch",
        "find . -exec touch {} +",
        "bash <<E\ntouch mark\nE",
        "zsh -lc \"touch $A\"",
        "watch -n1 'touch mark'",
        "f() { touch mark; }",
        "coproc touch mark",
        "time A=1 touch mark",
        "touch mark\nif (",
        &format!("echo {}; touch mark", "x".repeat(300_000)),
    ] {
        let judgement = project.judge(command);
        assert_eq!((judgement.decision, judgement.rule.as_deref()), (Deny, Some("touch *")), "{command}");
    }
    project
        .expect(Allow, &["echo touch mark", "grep touch notes.txt", "touchy", "cat <<E\ntouch mark\nE", "$CMD mark"]);
    project.expect(Ask, &[&format!("{}touch mark", "nice ".repeat(40))]);
    let judgement = project.judge("ls && nice touch mark");
    assert_eq!(judgement.reason, "`nice touch mark` matches the deny rule `touch *`.");
    assert_eq!(judgement.programs, ["ls", "nice", "touch"]);
}

#[test]
fn deny_beats_ask_which_beats_allow() {
    let project = project(
        "mode: 'allowlist', rules: {allow: ['Bash(git:*)', 'find *', 'bash', 'rm *'], ask: ['git commit *', 'npm publish'], \
         deny: ['Bash(git push *)', 'git commit * -n', 'rm -rf $HOME']}",
    );
    project.expect(Allow, &["git", "git log \"$A\"", "find /etc -name x", "bash"]);
    project.expect(Ask, &["git commit -m x", "npm publish"]);
    project.expect(
        Deny,
        &[
            "git push",
            "git -C . push",
            "git commit -a -n",
            "git $A",
            "git pu\"$A\"",
            "rm -rf \"$HOME\"",
            "npm publish; touch mark",
            "find . -delete",
            "find . $A",
            r"find . -exec touch mark \;",
            "echo touch mark | bash",
        ],
    );
}

#[test]
fn modes_decide_what_no_rule_covers() {
    for (global, own, listed, other) in [
        ("", "", Allow, Allow),
        ("mode: 'deny'", "", Deny, Deny),
        ("mode: 'allowlist'", "", Allow, Deny),
        ("mode: 'ask'", "", Allow, Ask),
        ("mode: 'Auto'", "", Allow, Ask),
        ("ask: 'always'", "", Ask, Ask),
        ("ask: 'on-miss'", "", Allow, Allow),
        ("security: 'allowlist'", "ask: 'on-miss'", Allow, Ask),
        ("mode: 'deny', security: 'full'", "", Deny, Deny),
        ("security: 'deny', ask: 'always'", "mode: 'full'", Allow, Allow),
        ("mode: 'ask'", "ask: 'off'", Allow, Deny),
        ("mode: 'allowlist'", "rules: {allow: 'touch *'}", Deny, Allow),
    ] {
        let agent = with_tools(&format!("exec: {{rules: {{allow: 'make'}}, {global}}}"), &format!("exec: {{{own}}}"));
        let project = Project { agent, ..project("") };
        assert_eq!(["make", "touch x"].map(|text| project.judge(text).decision), [listed, other], "{global} / {own}");
    }
    let agent = with_tools("exec: {rules: {deny: 'a', ask: 'b'}}", "exec: {rules: {deny: 'c', ask: 'd', allow: '*'}}");
    let both = Project { agent, ..project("") };
    assert_eq!(["a", "b", "c", "d"].map(|text| both.judge(text).decision), [Deny, Ask, Deny, Ask]);
    assert!(both.agent.is_guarded() && !project("mode: 'full', safeBins: []").agent.is_guarded());
}

#[test]
fn the_fallback_decides_what_nobody_answers() {
    for (fallback, expected) in [("deny", [false, false]), ("allowlist", [true, false]), ("full", [true, true])] {
        let project = project(&format!("ask: 'always', askFallback: '{fallback}', rules: {{allow: 'make'}}"));
        assert_eq!(["make", "touch x"].map(|text| project.judge(text).fallback_allows), expected, "{fallback}");
    }
}

#[test]
fn safe_bins_replace_the_list_and_read_only_stdin() {
    let project = project("mode: 'allowlist', safeBins: ['head', 'shuf', 'sort', 'awk', 'sh']");
    project.expect(Allow, &["cd src && pwd | head -n1 | shuf | sort -r"]);
    project.expect(Deny, &["ls", "head a.c", "shuf -o mark", "sort -o mark", "awk 1", "sh"]);
}

#[test]
fn inline_code_can_be_made_to_ask() {
    let project = project("strictInlineEval: true, askFallback: 'full', rules: {allow: '*'}");
    let inline = [
        "python3.12 -uc 1",
        "nice node --eval=1",
        "perl -ne 1",
        "awk 1",
        "sed p",
        "make --eval=x",
        "xargs ls",
        "find -exec ls ';'",
    ];
    project.expect(Ask, &inline);
    assert!(
        inline.map(|text| project.judge(text)).iter().all(|asked| asked.always.is_empty() && !asked.fallback_allows)
    );
    project.expect(Allow, &["python3 x.py -c", "python -m pytest -c x", "make all", "awk -f x", "find ."]);
}

#[test]
fn always_gives_the_narrowest_rules_and_they_suffice() {
    let mut project = project("mode: 'ask'");
    for (command, rules, other) in [
        ("ls | touch  mark", &["touch mark"][..], "touch mark 2"),
        ("npm test >log && npm test", &["Edit(./log)", "npm test"], "npm test >log2"),
        ("rm '*' \"it's\" ''", &[r"rm ''\*'' 'it'\''s' ''"], "rm x \"it's\" ''"),
        ("CC=clang make", &["CC=clang make", "make"], "CC=clang ls"),
        ("find . -delete", &["find . -delete"], "find / -delete"),
        ("Bash", &["Bash(Bash)"], "touch mark"),
    ] {
        project.stored.clear();
        project.stored = project.judge(command).always;
        assert_eq!(project.stored, rules);
        assert_eq!([command, other].map(|text| project.judge(text).decision), [Allow, Ask], "{command}");
    }
    for command in ["rm $A", "rm *", "touch x; $A", "DB=pg://a:pw@db make"] {
        assert_eq!(project.judge(command).always, [""; 0], "{command}");
    }
}

#[test]
fn another_shell_is_not_given_the_syntax_of_bash() {
    let project = project("mode: 'allowlist', shell: 'zsh'");
    project.expect(Allow, &["ls | wc -l", "[ a = b ]"]);
    project.expect(Deny, &["[[ a ]]", "((1))", "echo $a[b]", "echo ${(e)a}", "echo $~a", "cat =ls", "path=.; ls"]);
}

#[test]
fn a_rule_that_cannot_mean_what_it_says_is_an_error() {
    for (rules, problem) in [
        ("deny: ['ls',\n 'curl * | sh']", "rules.deny[1] has an operator"),
        ("allow: 'Bash(ls'", "line 1: tools.exec.rules.allow must end in"),
        ("allow: 'ls > x'", "Edit(FILE)"),
        ("allow: ''", "is empty"),
        ("allow: 'echo \"a'", "not closed"),
        ("deny: 'Read(.env)'", "cannot be enforced"),
        ("deny: 'WebFetch(x)'", "a tool that meanwhile lacks"),
        ("deny: 'Edit(*.{a,b})'", "not supported"),
        ("denny: 'ls'", "the nearest valid key is deny"),
    ] {
        assert_has(&error(&exec(&format!("rules: {{{rules}}}"))), problem);
    }
    assert_has(&error(&exec("security: 'ful'")), "\"allowlist\"");
    let by_sender = "{tools: {toolsBySender: {'*': {deny: ['exec']}}}}";
    assert_has(&warning(by_sender), "commands are refused");
    assert_eq!(refused(&config(by_sender).agent("a")), [true; 3]);
    assert!(config("{audit: {commands: true}}").audits_commands() && !config("{}").audits_commands());
}

#[test]
fn shells_and_commands_are_recognised() {
    for argv in
        [&["bash"][..], &["-zsh"], &["/bin/sh", "-i"], &["bash", "--rcfile", "x", "-s", "a"], &["busybox", "sh"]]
    {
        assert!(is_shell(argv), "{argv:?}");
    }
    for argv in [&[][..], &["python3"], &["bash", "-lc", "cat"], &["sh", "-o", "errexit", "script"]] {
        assert!(!is_shell(argv), "{argv:?}");
    }
    assert_eq!(simple_commands("A=1 nice a 'b c' | sh -c 'd $E'"), [["a", "b c"], ["d", "$E"]]);
}
