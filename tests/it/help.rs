//! Completions and the man page, read by the programs that they are for.

use std::fs::File;

use crate::support::{Home, Program, assert_mentions};

/// The subcommands that `--help` lists after these words.
pub fn subcommands(home: &Home, words: &[&str]) -> Vec<String> {
    let help = home.cli(&[words, &["--help"]].concat()).exits(0).stdout;
    // The top level has several groups of them, between its usage and its options.
    let mut blocks: Vec<_> = help.split("\n\n").skip_while(|block| !block.starts_with("Usage:")).skip(1).collect();
    blocks.truncate(blocks.iter().position(|block| block.starts_with("Options:")).unwrap_or_default());
    blocks.retain(|block| words.is_empty() || block.starts_with("Commands:"));
    let listing = blocks.iter().flat_map(|block| block.lines().skip(1));
    listing.map(|line| line.split_whitespace().next().unwrap().to_owned()).filter(|name| name != "help").collect()
}

#[test]
fn help_speaks_of_one_subcommand_and_in_its_own_flags() {
    let home = Home::new();
    let help = |name| home.cli(&[name, "--help"]).exits(0).stdout;
    assert_mentions(&help("log"), &["<SESSION-ID>", "Show only the lines that match", "Examples:"]);
    assert_mentions(&help("wait"), &["[SESSION-ID]", "--until quiet"]);
    assert_mentions(&help("exec"), &["--title", "--workdir <DIR>"]);
    assert_mentions(&home.cli(&["kill"]).exits(1).stderr, &["Usage: meanwhile kill <SESSION-ID>"]);
    assert!(!home.path.exists());
}

#[test]
fn bash_completes_subcommands_flags_and_values() {
    let home = Home::new();
    let script = home.cli(&["completions", "bash"]).exits(0).stdout;
    std::fs::write(home.work.path().join("script"), script).unwrap();
    let offers = |words: &[&str]| {
        let press_tab = r#". ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _meanwhile meanwhile "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[@]}""#;
        Program::run(home.program("bash").args(["-c", press_tab, "bash", "meanwhile"]).args(words)).exits(0).stdout
    };
    assert_eq!(offers(&["send"]), "send-keys");
    assert_eq!(offers(&["exec", "--yi"]), "--yield-ms");
    assert_eq!(offers(&["wait", "--until", "li"]), "listening");
    assert_eq!(offers(&["token", "rev"]), "revoke");
    assert_eq!(offers(&["list", "--ag"]), "--agent");
    assert_eq!(offers(&["work"]), "");
    assert_eq!(offers(&["node", "re"]), "remove");
    assert!(!home.path.exists());
}

#[test]
fn other_shells_get_a_script_or_the_list_of_those_that_do() {
    let home = Home::new();
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        assert_mentions(&home.cli(&["completions", shell]).exits(0).stdout, &["send-keys", "yield-ms"]);
    }
    assert_mentions(&home.cli(&["completions", "csh"]).exits(1).stderr, &["csh", "bash", "zsh"]);
}

#[test]
#[ignore = "needs groff"]
fn the_man_page_covers_every_subcommand() {
    let home = Home::new();
    let mut groff = Program::spawn(home.program("groff").args(["-man", "-ww", "-Tascii", "-P-cbou"]));
    groff.feed(&home.cli(&["man"]).exits(0).stdout);
    let page = groff.finish().exits(0);
    assert_eq!(page.stderr, "");

    let has_heading = |words: &str| page.stdout.contains(&format!("\n   meanwhile {words}\n"));
    let names = subcommands(&home, &[]);
    assert!(names.contains(&"exec".to_owned()), "{names:?}");
    for name in names {
        assert!(has_heading(&name), "{name}");
        for inner in subcommands(&home, &[&name]) {
            assert!(has_heading(&format!("{name} {inner}")), "{name} {inner}");
        }
    }
    assert!(!has_heading("worker"));
    assert_mentions(&page.stdout, &["--yield-ms", "MEANWHILE_HOME", "meanwhile exec --pty python3"]);
    assert!(!home.path.exists());
}

#[test]
fn a_full_disk_is_an_error_and_not_a_panic() {
    for arguments in [&["man"][..], &["completions", "bash"]] {
        let home = Home::new();
        let output = home.command(arguments).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_mentions(&String::from_utf8_lossy(&output.stderr), &["cannot write"]);
    }
}
