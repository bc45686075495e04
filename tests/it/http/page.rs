//! `meanwhile ui`, and who gets past the page's listener.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::Service;
use super::client::Http;
use super::tokens::confined;
use crate::support::{BINARY, Gateway, Home, Mcp, Program, assert_mentions, wait_for};

/// A client of a link's listener, and the link's code.
fn follow(link: &str) -> (Http, &str) {
    let (address, code) = link.trim().strip_prefix("http://").unwrap().split_once("/#").unwrap();
    assert!(address.starts_with("127.0.0.1:"), "{link}");
    (Http::tcp(address), code)
}

fn token(link: &str) -> String {
    let (stranger, code) = follow(link);
    stranger.bearing(code).post("/enter", "").json()["details"]["token"].as_str().unwrap().into()
}

fn enter(link: &str) -> Http {
    follow(link).0.bearing(&token(link))
}

#[test]
fn a_code_buys_one_token_which_opens_the_page_alone() {
    let service = Service::start();
    let link = service.cli(&["ui"]).exits(0).stdout;
    let ((stranger, code), token, ask) = (follow(&link), token(&link), json!({"ask": "sessions"}));
    stranger.bearing(&token).post("/ask", &ask).is(200);
    stranger.bearing(code).post("/enter", "").refused(401, &["used", "meanwhile ui"]);
    stranger.post("/ask", &ask).refused(401, &["meanwhile ui"]);
    stranger.bearing(code).post("/ask", &ask).is(401);
    stranger.bearing(&service.token("builder")).post("/ask", &ask).is(401);
    stranger.bearing(&token).run("true").is(404);
    service.stranger().bearing(&token).run("true").is(401);
}

#[test]
fn other_sites_are_kept_out() {
    let gateway = Gateway::start();
    let page = enter(&gateway.cli(&["ui"]).exits(0).stdout);
    let foreign = page.with("Origin", "http://example.com").post("/ask", json!({"ask": "sessions"})).is(403);
    for response in [page.get("/").is(200), page.with("Host", "example.com").get("/").is(403), foreign] {
        let policy = response.header("content-security-policy").unwrap();
        assert_mentions(policy, &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]);
        assert_eq!((response.header("x-content-type-options"), response.header("set-cookie")), (Some("nosniff"), None));
    }
}

#[test]
fn the_end_of_input_makes_a_new_frame() {
    let gateway = Gateway::start();
    let (page, agent) = (enter(&gateway.cli(&["ui"]).exits(0).stdout), gateway.mcp("main"));
    let id = agent.background("sleep 600");
    let frame = || page.post("/ask", json!({"ask": "screen", "sessionId": id})).json()["details"].take();
    let open = frame();
    agent.process("write", &id, json!({"eof": true})).ok();
    let closed = frame();
    assert_eq!([&open["stdinWritable"], &closed["stdinWritable"]], [true, false]);
    assert_ne!(open["view"]["revision"], closed["view"]["revision"]);
}

#[test]
fn the_page_takes_nothing_from_the_agent() {
    let gateway = Gateway::start();
    let (page, agent) = (enter(&gateway.cli(&["ui"]).exits(0).stdout), gateway.mcp("main"));
    let id = agent.background("echo news");
    gateway.await_finished(1);
    let process = |action| page.post("/ask", json!({"ask": "process", "action": action, "sessionId": id}));
    assert_eq!(process("log").json()["details"]["output"], "news\n");
    process("poll").refused(400, &["command line"]);
    page.post("/ask", json!({"ask": "sessions"})).is(200);
    page.post("/ask", json!({"ask": "exec"})).refused(400, &["exec"]);
    assert_mentions(&gateway.cli(&["events"]).exits(0).stdout, &[&id]);
    agent.act("poll", &id).printed("news\n");
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_link_needs_an_admin_and_ends_with_their_token() {
    let service = Service::start();
    let ui = |token: &str| Program::run(&mut confined(&service, token.trim(), BINARY, &["ui"]));
    assert_mentions(&ui(&service.token("builder")).exits(1).stderr, &["admin"]);
    let admin = service.cli(&["token", "create", "--admin"]).exits(0).stdout;
    let page = enter(&ui(&admin).exits(0).stdout);
    page.post("/ask", json!({"ask": "nodes"})).is(200);
    service.cli(&["token", "revoke", admin.trim()]).exits(0);
    page.post("/ask", json!({"ask": "nodes"})).is(401);
}

#[test]
fn a_port_is_kept_and_a_taken_one_is_refused() {
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    assert_mentions(&home.cli(&["ui", "--port", &port]).exits(1).stderr, &[&port, "--port"]);
    let own = home.json(&["ui"])["port"].take();
    assert_eq!(home.json(&["ui"])["port"], own);
    assert_eq!(home.json(&["ui", "--port", &own.to_string()])["port"], own);
}

#[test]
fn the_browser_gets_the_link_in_a_private_file() {
    let gateway = Gateway::start();
    let opener = gateway.work.write("xdg-open", "#!/bin/sh\necho \"$@\" >>opened\n");
    fs::set_permissions(opener, fs::Permissions::from_mode(0o700)).unwrap();
    let ui = |words: &[&str], display| {
        Program::run(gateway.command(words).env("DISPLAY", display).env("PATH", gateway.work.path())).exits(0).stdout
    };
    let file = gateway.path.join("open.html");
    ui(&["ui"], "");
    ui(&["ui", "--no-open"], ":9");
    assert!(!file.exists());
    let link = ui(&["ui"], ":9");
    let read = || fs::read_to_string(gateway.work.path().join("opened")).ok().filter(|text| text.ends_with('\n'));
    assert_eq!(wait_for("the opener", read).trim(), file.to_str().unwrap());
    assert_mentions(&fs::read_to_string(&file).unwrap(), &[link.trim()]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

fn asking() -> Value {
    json!({"tools": {"exec": {"mode": "ask"}}})
}

fn approval(gateway: &Gateway, agent: &str) -> (Mcp, String) {
    let agent = gateway.mcp(agent);
    let reply = agent.exec(json!({"command": "touch mark", "yieldMs": 10})).has(json!({"status": "approval-pending"}));
    let id = reply.string("approvalId").to_owned();
    (agent, id)
}

#[test]
fn a_link_that_answers_approvals_is_put_in_no_file() {
    let gateway = Gateway::with(asking());
    let run = Program::run(gateway.command(&["ui"]).env("DISPLAY", ":9").env("PATH", gateway.work.path())).exits(0);
    assert_mentions(&run.stderr, &["Open the link yourself", "no file"]);
    assert!(!gateway.path.join("open.html").exists());
}

#[test]
fn a_page_changes_only_what_its_maker_may() {
    let gateway = Gateway::start();
    let inside = gateway.mcp("main");
    let made = inside.run(format!("MEANWHILE_HOME={:?} {BINARY:?} ui 2>/dev/null", gateway.path)).ok();
    let from_session = enter(made.output());
    let of_another = enter(&gateway.cli(&["ui", "--agent", "other"]).exits(0).stdout);
    let person = enter(&gateway.cli(&["ui"]).exits(0).stdout);
    gateway.configure(asking());

    let (_agent, id) = approval(&gateway, "builder");
    let answer = json!({"ask": "answer", "approvalId": id, "consent": "always"});
    let listing = |page: &Http| page.post("/ask", json!({"ask": "sessions"})).json()["details"].take();
    assert_eq!(listing(&from_session)["mayApprove"], false);
    assert_eq!(listing(&of_another)["approvals"], json!([]));
    from_session.post("/ask", &answer).refused(403, &["inside a session"]);
    of_another.post("/ask", &answer).is(404);
    person.post("/ask", &answer).is(200);

    let remove = json!({"ask": "removeRule", "id": gateway.json(&["rules"])["rules"][0]["id"]});
    from_session.post("/ask", &remove).refused(403, &["inside a session"]);
    of_another.post("/ask", &remove).is(404);
    person.post("/ask", &remove).is(200);
}

#[test]
fn the_page_is_told_the_command_that_makes_its_link_again() {
    let gateway = Gateway::start();
    let link = gateway.cli(&["ui", "--agent", "it's $me", "--no-open"]).exits(0).stdout;
    let (stranger, code) = follow(&link);
    let entered = stranger.bearing(code).post("/enter", "").json();
    let words = shlex::split(entered["details"]["command"].as_str().unwrap()).unwrap();
    let home = format!("MEANWHILE_HOME={}", gateway.path.display());
    let port = link.split([':', '/']).nth(4).unwrap();
    assert_eq!(words, [&home, BINARY, "ui", "--agent=it's $me", "--no-open", "--port", port]);
}
