//! Texts that try to get past the rules, or to break the analyser.

use super::*;

#[test]
fn known_ways_past_an_allowlist_are_closed() {
    let mut project = project(LISTED);
    project.expect(
        Deny,
        &[
            "make; touch mark",
            "touch mark | grep x",
            "echo `touch mark`",
            "cat <<E\n$(touch mark)\nE",
            "tou\\\nch mark",
            "head *",
            "sort *.c",
            "sort${IFS}-omark",
            r"find . -exec touch mark \;",
            "man --html=touch ls",
            "sed 'e touch mark' a.c",
            "sed -n 's/a/b/w mark' a.c",
            "sed -i p a.c",
            "awk 'BEGIN {system(\"touch mark\")}'",
            "awk '{print > \"mark\"}' a.c",
            "rg --pre touch x",
            "sort --out=mark /dev/null",
            r"sort \-o mark",
            "sort {-o,mark}",
            "uniq a.c mark",
            "env -S 'touch mark'",
            "export PAGER='touch mark'; git status",
            "ls && { ls; } >mark",
            "[[ a == *(e:'touch mark':) ]]",
            "zsh -c ls",
            &format!("ls{}; touch mark", "\t".repeat(200)),
            "go test",
            "./make",
            "$CMD mark",
            "makeover",
            "'git status'",
            "git status --short",
            "git -c core.fsmonitor=x status",
        ],
    );
    project.env.insert("BASH_ENV".into(), "./x".into());
    assert_has(&project.judge("make").reason, "sets BASH_ENV");
    project.expect(Deny, &["make"]);
}

#[test]
fn what_bash_evaluates_unasked_is_not_allowed() {
    project(LISTED).expect(
        Deny,
        &[
            "x='a[$(touch mark)]'; echo $((x))",
            "x=1; for i in 1 2; do echo $((x)); x='a[$(touch mark)]'; done",
            "false && x=1; echo $((x))",
            "x=1 | true; echo $((x))",
            "x=1; f() { x=$1; }; f y; ((x))",
            "echo ${a[x]} ",
            "echo ${a:x}",
            "echo ${!x}",
            "echo ${x@P}",
            "echo {$,}{x@P}",
            "echo $[x]",
            "[[ $x -eq 1 ]]",
            "[ -v 'a[$(touch mark)]' ]",
            "[ $x ]",
            "printf -v 'a[$(touch mark)]' x",
            "printf %n PATH",
            "read 'a[$(touch mark)]'",
            "declare -i x",
            "RANDOM='a[$(touch mark)]'",
            "a['$(touch mark)']=1",
            "echo \"${x:-'$(touch mark)'}\"",
            "echo \"${x:-\"$\\(touch mark)\"}\"",
            "echo ${x:-<(touch mark)}",
            "echo \"${x:-${y:-'$(touch mark)'}}\"",
            "env -u $! ls touch mark",
            "cat $!/etc/passwd",
            "sh -c 'env -u $RANDOM ls touch mark'",
            "echo $\\\n(touch mark)",
            "echo \\$'\\'; touch mark #'",
            "echo ${x:- #}; touch mark",
            "cat <<E $(touch mark)\nE",
            "cat <<E\nE\\\n\ntouch mark\nE",
            "cat <<E\na\\\nE\n# $(touch mark)\nE",
            "echo $(cat <<E\nE)\ntouch mark\nE\n)",
            "( (touch mark) )",
            "[[ a =~ ( #$(touch mark)\n) ]]",
            "sh -c '[[ a > mark ]]'",
            "sh -c 'echo &>/dev/null touch mark'",
            ">&-touch make",
            "echo >&mark",
            "echo x 1<a.c >/dev/stdout",
            "echo {PATH}>/dev/null",
            "trap 'touch mark' EXIT",
            "if false; then touch() { :; }; fi; touch mark",
            "touch() { :; }; unset touch; touch mark",
            "touch() { :; }; command touch mark",
            "touch() { :; }; bash -c 'touch mark'",
            "f() { f | f & }; f",
            "echo touch mark | xargs env",
            "echo x | xargs -I{} sh -c 'echo {}'",
        ],
    );
}

#[test]
fn no_text_overflows_a_small_stack() {
    let nests = [
        ("(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        (": ${a:-", "}"),
        (": $((", "))"),
        (": ${a[", "]}"),
        ("a=(", ")"),
        ("if ", "; then :; fi"),
        ("f() { ", "; }"),
        ("eval ", ""),
        ("case a in a) ", "\nesac"),
        ("( case a in\nesac) ", ""),
        ("for a in 1 2 3; do ", "; done"),
        ("nice ", ""),
        ("find -exec ", ""),
        ("! ", ""),
        ("[[ ( ", " ) ]]"),
        ("{a,", "}"),
        ("{a,b}", ""),
        ("ls && ", ""),
        ("trap ", ""),
    ];
    let judge = move || {
        let project = project(LISTED);
        for (open, close) in nests {
            for depth in [3, 11, 22, 23, 24, 2000] {
                project
                    .expect(Deny, &[&format!("{}touch mark{}; touch mark", open.repeat(depth), close.repeat(depth))]);
            }
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(judge).unwrap().join().unwrap();
}

#[test]
fn random_text_causes_no_panic() {
    let pieces: Vec<_> =
        "$ ( ) { } [ ] [[ ]] (( )) ' \" ` \\ \n ; ;; & | < > << <<- >& # = ~ * , .. : - -- é 99999999999 1 a / \
        $( ${ $' if then fi for in do done case esac function time cd sh -c env xargs -I find -exec cat sed s export"
            .split(' ')
            .collect();
    let project =
        project("mode: 'ask', strictInlineEval: true, rules: {allow: 'Edit(**)', deny: ['touch *', 'Edit(x)']}");
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..20_000 {
        let mut piece = |_| pieces[random.usize(..pieces.len())].to_owned() + if random.bool() { " " } else { "" };
        let text: String = (0..7).map(&mut piece).collect();
        let judgement = project.judge(&text);
        assert!(judgement.is_understood || judgement.decision != Allow, "{text:?}");
    }
}
