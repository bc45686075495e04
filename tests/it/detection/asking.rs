//! Programs with event loops, which are only ever `accepting`: those that ask, and those that work or listen for keys.

use serde_json::{Value, json};

use super::user::User;
use super::{ACCEPTING, BOTH, On, PTY, check_all, settle, start};
use crate::support::{LONG_PATIENCE, Reply, assert_has, wait_within};

/// Where it runs, a part of its prompt, and the program.
type Row = (On, &'static str, Program);

#[derive(Clone, Copy, Debug)]
enum Program {
    /// A module, which has `clack` and `inquirer`.
    Node(&'static str),
    /// The body of `main`, which has the `Scanner` `in`.
    Java(&'static str),
    Shell(&'static str),
}

use Program::{Java, Node, Shell};

const JSHELL: &str = "jshell -J-Djava.util.prefs.userRoot=.";

#[rustfmt::skip]
const QUESTIONS: &[Row] = &[
    (BOTH, "Name:", Java(r#"System.out.print("Name: "); in.nextLine();"#)),
    (BOTH, "How many?", Java(r#"System.out.println("How many?"); in.nextInt();"#)),
    (PTY, "jshell>", Shell(JSHELL)),
    (PTY, ">", Shell("node")),
    (BOTH, "Age?", Node(r#"readline.createInterface(process.stdin, process.stdout).question("Age? ", () => {})"#)),
    (PTY, "package name:", Shell("mkdir app; cd app; npm init --no-update-notifier")),
    (PTY, "Project name", Node(r#"await clack.text({message: "Project name", placeholder: "app"})"#)),
    (PTY, "Framework", Node(r#"await clack.select({message: "Framework", options: [{value: "vue"}, {value: "lit"}]})"#)),
    (PTY, "Install now", Node(r#"await clack.confirm({message: "Install now"})"#)),
    (PTY, "Project name", Node(r#"await inquirer.input({message: "Project name", default: "app"})"#)),
    (PTY, "Framework", Node(r#"await inquirer.select({message: "Framework", choices: ["vue", "lit"]})"#)),
    (PTY, "Extras", Node(r#"await inquirer.checkbox({message: "Extras", choices: ["lint", "test"]})"#)),
];

/// Each watches its input, and has got going once it has printed the row's text.
#[rustfmt::skip]
const CONTROLS: &[Row] = &[
    (BOTH, "show help", Node(r#"process.stdin.resume(); net.createServer().listen(0, "127.0.0.1"); console.log("press h + enter to show help")"#)),
    (PTY, "to quit", Node(r#"process.stdin.setRawMode(true).resume(); console.log("Watch Usage\n › Press a to run all.\n › Press q to quit.")"#)),
    (BOTH, "Compiling", Node(r#"process.stdin.resume(); process.stdout.write("Compiling... ")"#)),
    (PTY, "Installing", Node(r#"clack.intro("app"); clack.log.step("Installing"); process.stdin.resume()"#)),
    (BOTH, "Running", Java(r#"new Thread(in::nextLine).start(); System.out.println("Running tests:"); Thread.sleep(300000);"#)),
    (BOTH, "to stop", Java(r#"System.out.println("Started. Press Enter to stop."); in.nextLine();"#)),
];

impl Program {
    fn command(self) -> String {
        match self {
            Node(code) => {
                let packages = concat!(env!("CARGO_MANIFEST_DIR"), "/target/prompts/node_modules");
                let imports = r#"import * as clack from "@clack/prompts"; import * as inquirer from "@inquirer/prompts";
                    import net from "net"; import readline from "readline";"#;
                format!("ln -s '{packages}' .; echo '{imports}' >a.mjs; printf %s '{code}' >>a.mjs; node a.mjs")
            }
            Java(body) => {
                let main = "public static void main(String[] a) throws Exception";
                let scanner = "var in = new java.util.Scanner(System.in);";
                format!("echo 'class A {{ {main} {{ {scanner} {body} }} }}' >A.java; java A.java")
            }
            Shell(command) => command.into(),
        }
    }
}

#[track_caller]
fn assert_asks(reply: &Reply, prompt: &str, what: &str) {
    let asks = reply["wokeOn"] == "input" && reply["input"] == ACCEPTING && reply.string("prompt").contains(prompt);
    let note = format!("is waiting for input at {:?}", reply.string("prompt"));
    assert!(asks && reply.text.contains(&note), "{what} should ask {prompt:?}: {reply}");
}

#[test]
#[ignore = "needs a JDK, nodejs, npm, and the prompts that scripts/test installs"]
fn a_question_ends_a_wait_for_something_else_once() {
    let user = User::current();
    // One at a time, since several JVMs that start at once would starve the other tests.
    for (on, prompt, program) in QUESTIONS {
        for pty in *on {
            let what = format!("{program:?} (pty: {pty})");
            let started = start(&user, &program.command(), *pty, json!({"until": "listening", "port": 9}));
            assert_asks(&started, prompt, &what);
            user.process("wait", &started.id(), json!({"timeoutMs": 100})).has(json!({"wokeOn": "timeout"}));
            user.act("remove", &started.id()).ok();
        }
    }
    assert_eq!(user.delivered_events(), [Value::Null; 0]);
}

#[test]
#[ignore = "needs a JDK, nodejs, and the prompts that scripts/test installs"]
fn listening_for_keys_ends_no_wait_and_is_no_event() {
    let user = User::current();
    let check_row = |&(_, text, program): &Row, pty| {
        let what = format!("{program:?} (pty: {pty})");
        // No result shows its output before the wait, so nothing but its look keeps that from being a question.
        let command = format!("cd \"$(mktemp -d -p .)\"; {}", program.command());
        let id = user.exec(json!({"command": command, "pty": pty, "background": true})).id();
        wait_within(LONG_PATIENCE, &what, || user.listed(&id)["tail"].as_str().unwrap().find(text));
        let waited = user.process("wait", &id, json!({"until": "quiet", "quietMs": 2000}));
        assert!(waited["wokeOn"] == "quiet", "{what} should not end the wait: {waited}");
        settle(&user, &waited, &what, ACCEPTING, "");
        user.act("remove", &id).ok();
    };
    check_all(CONTROLS, |row| row.0, check_row);
    assert_eq!(user.delivered_events(), [Value::Null; 0]);
}

#[test]
#[ignore = "needs nodejs, and the prompts that scripts/test installs"]
fn each_question_of_a_scaffolder_is_one_event_or_one_call() {
    let user = User::current();
    let program = Node(
        r#"const name = await clack.text({message: "Project name"});
        const kind = await clack.select({message: "Framework", options: [{value: "vue"}, {value: "lit"}]});
        await inquirer.confirm({message: "Install"}); console.log("made", name, kind)"#,
    );
    let id = user.terminal(program.command());
    assert_has(&user.await_event(&id), json!({"kind": "input", "prompt": "◆  Project name"}));
    assert_asks(&user.process("submit", &id, json!({"data": "shop", "until": "exit"})), "Framework", "clack");
    assert_asks(
        &user.process("send-keys", &id, json!({"keys": ["Down", "Enter"], "until": "input"})),
        "Install",
        "inquirer",
    );
    user.process("submit", &id, json!({"data": "y", "until": "exit"}))
        .has(json!({"exitCode": 0}))
        .says(&["made shop lit"]);
    assert_eq!(user.delivered_events().len(), 1);
}

#[test]
#[ignore = "needs a JDK and nodejs"]
fn a_repl_returns_with_its_answer_and_not_the_echo() {
    let user = User::current();
    let node = [
        "await new Promise(done => setTimeout(done, 2000)), 6 * 7",
        "console.log('begun'), await new Promise(done => setTimeout(done, 2000)), 6 * 7",
        "for (const end = Date.now() + 2000; Date.now() < end; ); 6 * 7",
    ];
    let jshell = ["Thread.sleep(2000); System.out.println(6 * 7)"];
    for (command, prompt, lines) in [("node", "> ", &node[..]), (JSHELL, "jshell> ", &jshell[..])] {
        let id = start(&user, command, true, json!({"until": "exit"})).has(json!({"prompt": prompt})).id();
        for line in lines {
            let call = json!({"action": "submit", "sessionId": id, "data": line, "until": "input"});
            let reply = user.begin("process", call).reply_within(LONG_PATIENCE);
            reply.has(json!({"wokeOn": "input", "prompt": prompt})).says(&["\n42\n"]);
        }
    }
}

#[test]
#[ignore = "needs nodejs"]
fn a_line_typed_before_a_repl_has_started_returns_with_its_answer() {
    let user = User::current();
    let id = user.terminal("until [ -e go ]; do sleep 0.05; done; node");
    let line = "await new Promise(done => setTimeout(done, 1000)), 6 * 7";
    let answered = user.begin("process", json!({"action": "submit", "sessionId": id, "data": line, "until": "input"}));
    user.await_output(&id, line);
    user.run("touch go").ok();
    answered.reply_within(LONG_PATIENCE).has(json!({"wokeOn": "input", "prompt": "> "})).says(&["\n42\n"]);
}
