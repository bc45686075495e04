//! The README and the manual, held to the binary. Every example is read from the Markdown itself.
//!
//! A `sh` block is run as it stands. A `console` block needs what a test lacks, such as systemd or another machine, so
//! only its subcommands, flags and scripts are looked up. So is a block that calls the clone's scripts, which build.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use meanwhile_engine::{ExecRequest, ProcessRequest};
use meanwhile_gateway::CRON;
use meanwhile_tools::{EXEC, PROCESS};
use serde_json::{Value, json};

use crate::help::subcommands;
use crate::support::{BINARY, Gateway, Home, Mcp, Program, assert_mentions};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The address that the examples listen on.
const EXAMPLE_ADDRESS: &str = "127.0.0.1:8080";

fn is_script(word: &str) -> bool {
    ["scripts/", "bench/", "fuzz/run", ".ci/"].iter().any(|start| word.starts_with(start))
}

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(ROOT).join(path);
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    fn all() -> Vec<Self> {
        let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
        docs.chain(["README.md".into()]).map(Self::read).collect()
    }

    /// Each fenced block, as its language and its text.
    fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }

    fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.prose().flat_map(|prose| prose.split('`').skip(1).step_by(2))
    }

    fn links(&self) -> impl Iterator<Item = &str> {
        self.prose().flat_map(|prose| prose.split("](").skip(1)).map(|rest| rest.split_once(')').unwrap().0)
    }

    /// As GitHub makes them from the headings.
    fn anchors(&self) -> impl Iterator<Item = String> {
        let headings = self.prose().flat_map(str::lines).filter(|line| line.starts_with('#'));
        headings.map(|line| {
            let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        })
    }
}

/// Every block in this language.
#[track_caller]
fn examples(language: &str) -> Vec<String> {
    let pages = Page::all();
    let blocks = pages.iter().flat_map(Page::blocks).filter(|block| block.0 == language);
    let examples: Vec<_> = blocks.map(|block| block.1.to_owned()).collect();
    assert!(!examples.is_empty(), "no {language} blocks");
    examples
}

/// A user who has installed meanwhile, and has its home in the usual place.
fn user() -> Home {
    let mut home = Home::named("user/.meanwhile");
    let bin = home.user.subfolder("bin");
    symlink(BINARY, bin.path().join("meanwhile")).unwrap();
    home.env.push(("PATH", format!("{}:{}", bin.path().display(), env::var("PATH").unwrap()).into()));
    home
}

#[test]
fn no_block_escapes_these_tests_by_its_language() {
    // `text` is output, or like `nginx` a file of another program's.
    let known = ["sh", "console", "json", "json5", "text", "nginx"];
    for page in Page::all() {
        assert_eq!(page.blocks().find(|block| !known.contains(&block.0)), None, "{:?}", page.path);
    }
}

#[test]
#[ignore = "needs cc, curl, gdb, jq, python3 and vim"]
fn the_shell_examples_run() {
    let run = |example: &str| {
        let home = user();
        home.user.write(".curlrc", "fail\nnoproxy = *\n");
        let gateway = Gateway::from_command(home.command(&["serve", "--listen", "127.0.0.1:0"]), home);
        let script = example.replace(EXAMPLE_ADDRESS, gateway.status()["listen"].as_str().unwrap());
        let ended = Program::run(gateway.program("bash").args(["-e", "-o", "pipefail", "-c", &script]));
        assert!(ended.status.success(), "{example}\n{}\n{}", ended.stdout, ended.stderr);
    };
    let mut examples = examples("sh");
    examples.retain(|example| !example.split_whitespace().any(is_script));
    for some in examples.chunks(4) {
        thread::scope(|scope| some.iter().for_each(|example| drop(scope.spawn(|| run(example)))));
    }
}

#[test]
fn the_demo_yields_and_shows_the_result() {
    // The binary under test stands in for the release build: there is no other on the `PATH`.
    let home = user();
    symlink("/bin/true", home.user.path().join("bin/cargo")).unwrap();
    let ended = Program::run(home.program(&format!("{ROOT}/scripts/demo")).env("CARGO_TARGET_DIR", "/nowhere"));
    assert_mentions(&ended.exits(0).stdout, &["$ meanwhile wait ", "\ndone\n"]);
}

#[test]
fn the_lines_that_register_meanwhile_name_a_server() {
    let page = Page::read("docs/clients.md");
    let lines: Vec<_> = page
        .text
        .lines()
        .filter(|line| line.contains(" mcp add meanwhile ") || line.contains(" mcp add --scope"))
        .collect();
    assert!(!lines.is_empty());
    for line in lines {
        let words = shlex::split(line).unwrap();
        let server: Vec<_> = match words.iter().position(|word| word == "--") {
            Some(dashes) => words[dashes + 1..].iter().collect(),
            None => {
                words.windows(2).filter(|two| two[0] == "--command" || two[0] == "--arg").map(|two| &two[1]).collect()
            }
        };
        let home = user();
        Mcp::connect(home.program(server[0]).args(&server[1..])).run("echo hi").printed("hi\n");
    }
}

#[test]
fn the_subcommands_flags_and_scripts_that_are_named_exist() {
    let (home, pages, mut blocks) = (Home::new(), Page::all(), examples("sh"));
    blocks.retain(|example| example.split_whitespace().any(is_script));
    blocks.extend(examples("console"));
    let man = home.cli(&["man"]).exits(0).stdout.replace("\\-", "-");
    let help_examples = man.lines().filter(|line| line.starts_with("  meanwhile "));
    let lines = blocks.iter().flat_map(|block| block.lines()).chain(help_examples);
    let commands =
        lines.filter_map(|line| line.trim().split("  ").next()).chain(pages.iter().flat_map(Page::code_spans));
    for command in commands.collect::<BTreeSet<_>>() {
        match command.split_whitespace().collect::<Vec<_>>()[..] {
            ["meanwhile", ref words @ ..] => assert_is_in_help(&home, words),
            [script, ..] if is_script(script) => assert!(Path::new(ROOT).join(script).exists(), "{command}"),
            _ => {}
        }
    }
}

fn assert_is_in_help(home: &Home, words: &[&str]) {
    let mut depth = 0;
    while let (Some(word), known @ [_, ..]) = (words.get(depth), &subcommands(home, &words[..depth])[..])
        && !word.starts_with('-')
    {
        assert!(known.contains(&word.to_string()), "meanwhile {words:?}");
        depth += 1;
    }
    let help = home.cli(&[&words[..depth], &["--help"]].concat()).exits(0).stdout;
    let own: Vec<_> = help.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
    let mut flags = words.iter().filter(|word| word.starts_with("--") && word.len() > 2);
    assert_eq!(flags.find(|flag| !own.contains(flag)), None, "meanwhile {words:?}");
}

#[test]
fn the_tool_calls_are_read_without_a_warning() {
    let (pages, gateway, mut calls) = (Page::all(), Gateway::start(), 0);
    for span in pages.iter().flat_map(Page::code_spans) {
        let read = |arguments| serde_json::from_str::<Value>(arguments).expect(span);
        let warnings = match span.split_once(' ') {
            Some(("exec", json)) if json.starts_with('{') => ExecRequest::from_json(read(json)).expect(span).warnings,
            Some(("process", json)) if json.starts_with('{') => {
                ProcessRequest::from_json(read(json)).expect(span).warnings
            }
            _ if span.starts_with(r#"{"tool""#) => {
                gateway.cli(&["call", span]).exits(0);
                continue;
            }
            _ => continue,
        };
        assert_eq!(warnings, [""; 0], "{span}");
        calls += 1;
    }
    assert!(calls > 0);
}

#[test]
fn the_configurations_are_read_without_a_warning() {
    for example in examples("json5") {
        assert_eq!(Gateway::with(&example).status()["warnings"], json!([]), "{example}");
    }
}

/// A gateway with the first configuration on the page that holds this word.
fn configured(home: Home, page: &str, word: &str) -> Gateway {
    home.configure(Page::read(page).blocks().find(|block| block.0 == "json5" && block.1.contains(word)).unwrap().1);
    Gateway::from_command(home.command(&["serve"]), home)
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_sandbox_recipe_confines_a_command() {
    let gateway = configured(user(), "docs/sandbox.md", "workspaceAccess");
    let place = gateway.cli(&["exec", "uname -n; pwd"]).exits(0).stdout;
    assert_eq!(place, format!("sandbox\n{}\n", gateway.work.path().display()));
}

#[test]
fn the_codex_recipe_queues_a_wake_for_its_thread() {
    let gateway = configured(user(), "docs/wakes.md", "codex");
    let stand_in = r#"cd ~/bin; printf '#!/bin/sh\ntouch "$1 $2 $3 $4"' >codex; chmod +x codex"#;
    Program::run(gateway.program("sh").args(["-c", stand_in])).exits(0);
    let (agent, gate) = (gateway.mcp("main"), gateway.work.gate());
    let arguments = json!({"command": "read _ <gate; exit 3", "background": true});
    agent.request("tools/call", json!({"name": "exec", "arguments": arguments, "_meta": {"threadId": "t1"}})).reply();
    gate.open();
    gateway.user.await_file("queue --thread t1 --message");
}

#[test]
fn the_hook_in_claude_codes_settings_runs() {
    for example in examples("json") {
        let settings: Value = serde_json::from_str(&example).expect(&example);
        if let Some(hook) = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str() {
            Program::run(user().program("sh").args(["-c", hook])).exits(0);
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    let readme = Page::read("README.md");
    for page in Page::all() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = || anchor.is_empty() || Page::read(&target).anchors().any(|known| known == anchor);
            assert!(target.exists() && has_anchor(), "{:?} links to {link}", page.path);
        }
        let is_listed = readme.links().any(|link| page.path.ends_with(link));
        assert!(is_listed || page.path == readme.path, "{:?} is not in the README", page.path);
    }
}

#[test]
fn every_action_argument_and_subcommand_is_on_its_page() {
    let assert_named = |page: &str, names: Vec<&str>| {
        let page = Page::read(page);
        let named: Vec<_> = page.code_spans().flat_map(|span| span.split([' ', ':'])).collect();
        assert_eq!(names.iter().find(|name| !named.contains(name)), None, "{:?}", page.path);
    };
    for (tool, page) in [(&EXEC, "docs/tools.md"), (&PROCESS, "docs/tools.md"), (&CRON, "docs/wakes.md")] {
        let fields = tool.fields.iter().filter(|field| !field.description.is_empty()).map(|field| field.name);
        assert_named(page, fields.chain(tool.verbs.iter().map(|verb| verb.name)).collect());
    }
    let all = subcommands(&Home::new(), &[]);
    let own = all.iter().map(String::as_str).filter(|name| PROCESS.verbs.iter().all(|verb| verb.name != *name));
    assert_named("docs/command-line.md", own.collect());
}
