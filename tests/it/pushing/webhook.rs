//! `wake.webhook`.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{await_log, log};
use crate::support::{Gateway, Home, Mcp, Program, Receiver, assert_mentions, wait_for, wait_until};

fn calling(receiver: &Receiver) -> Gateway {
    Gateway::with(json!({"wake": {"webhook": {"url": receiver.url() + "?key=s3cret", "token": "s3cret"}}}))
}

/// Has a session fail while its agent makes no call, and gives its id.
fn fail(home: &Home, client: &Mcp) -> String {
    // Reading stdin would be a prompt, with a wake of its own.
    let go = format!("go-{}", fastrand::u64(..));
    let id = client.background(format!("until [ -e {go} ]; do sleep 0.01; done; exit 3"));
    home.work.write(&go, "");
    id
}

#[test]
fn a_wake_holds_the_id_and_the_code_and_no_text_of_anyone_elses() {
    let receiver = Receiver::start();
    let gateway = calling(&receiver);
    let (gate, folder) = (gateway.work.gate(), gateway.work.subfolder("marker"));
    let client = Mcp::connect(gateway.command(&["mcp"]).current_dir(folder.path()));
    let command = "read x <../gate; echo marker; printf 'marker? '; read x; exit 3";
    let id = client.exec(json!({"command": command, "title": "marker", "background": true})).says(&["woken"]).id();
    client.process("watch", &id, json!({"pattern": "marker"})).ok();
    gate.open();

    let mut heard = String::new();
    let mut hear = |words: &str| {
        while !heard.contains(&format!("session {id} {words}")) {
            let request = receiver.next();
            assert_eq!(request.line, "POST /hooks/wake?key=s3cret HTTP/1.1");
            assert_eq!(request.headers["authorization"], "Bearer s3cret");
            assert_eq!(request.body, json!({"text": request.text(), "mode": "now"}));
            heard += &request.answer("200 OK");
        }
    };
    hear("printed");
    hear("is waiting for input");
    gateway.cli(&["submit", &id]).exits(0);
    hear("exited with code 3");
    assert!(!heard.contains("marker"), "{heard}");
    assert!(client.woken_by().contains(&id), "the wake consumed the event");
}

#[test]
fn a_wake_is_promised_only_to_an_agent_that_has_one() {
    let receiver = Receiver::start();
    let gateway = Gateway::with(json!({"agents": {"entries": {"a": {"wake": {"webhook": receiver.url()}}}}}));
    let start = |agent| gateway.mcp(agent).exec(json!({"command": "read x", "background": true})).text;
    assert_mentions(&start("a"), &["woken"]);
    assert!(!start("b").contains("woken"));
}

#[test]
fn a_receiver_that_fails_stalls_and_recovers_hears_each_event_until_it_takes_it() {
    let (receiver, elsewhere) = (Receiver::start(), Receiver::start());
    let gateway = calling(&receiver);
    let client = gateway.mcp("a");
    let id = fail(&gateway, &client);

    let first = receiver.next();
    assert_eq!(first.body["agentId"], "a");
    let refused_at = Instant::now();
    let text = first.answer(&format!("307 Temporary Redirect\r\nLocation: {}", elsewhere.url()));
    assert_mentions(&text, &[&id]);
    assert_eq!(receiver.next().answer("401 Unauthorized"), text);
    let _stalled = receiver.next();
    assert!(refused_at.elapsed() >= Duration::from_secs(1 + 2), "the pauses do not grow from 1 s");
    assert_eq!(receiver.next().answer("200 OK"), text);

    let later = fail(&gateway, &client);
    let text = receiver.next().answer("200 OK");
    assert!(text.contains(&later) && !text.contains(&id), "{text}");
    elsewhere.assert_uncalled();
    assert_mentions(&log(&gateway), &["307", "401", "did not answer", "after all"]);
    assert!(!log(&gateway).contains("s3cret"));
}

#[test]
fn an_event_that_a_result_delivered_is_not_tried_again() {
    let receiver = Receiver::start();
    let gateway = calling(&receiver);
    let client = gateway.mcp("a");
    let id = fail(&gateway, &client);
    let request = receiver.next();
    client.await_event(&id);
    request.answer("503 Service Unavailable");
    let later = fail(&gateway, &client);
    let text = receiver.next().answer("200 OK");
    assert!(text.contains(&later) && !text.contains(&id), "{text}");
}

#[test]
fn stalled_wakes_hold_up_no_call_and_no_other_agent() {
    let receiver = Receiver::start();
    let gateway = calling(&receiver);
    // More than the runtime has blocking threads.
    let stall = |number| {
        fail(&gateway, &gateway.mcp(&format!("stalled-{number}")));
        receiver.next()
    };
    let _stalled: Vec<_> = (0..6).map(stall).collect();
    let client = gateway.mcp("a");
    client.exec(json!({"command": "read x", "keepStdin": true})).has(json!({"input": "blocked"}));
    fail(&gateway, &client);
    assert_eq!(receiver.next().body["agentId"], "a");
    assert!(!log(&gateway).contains("did not answer"), "they were served only after a timeout");
}

#[test]
fn a_mended_address_is_used_for_the_wake_that_waits_and_loopback_needs_no_proxy() {
    let (broken, receiver, proxy) = (Receiver::start(), Receiver::start(), Receiver::start());
    let home = Home::new();
    home.configure(json!({"wake": {"webhook": broken.url()}}));
    let mut serve = home.command(&["serve"]);
    serve.env("HTTP_PROXY", proxy.url()).env("ALL_PROXY", proxy.url());
    let gateway = Gateway::from_command(serve, home);
    let id = fail(&gateway, &gateway.mcp("a"));
    drop(broken.next());
    await_log(&gateway, "cannot be reached");
    gateway.configure(json!({"wake": {"webhook": receiver.url()}}));
    assert_mentions(receiver.next().text(), &[&id]);
    proxy.assert_uncalled();
}

#[test]
#[ignore = "needs openssl and python3"]
fn https_reaches_only_a_receiver_whose_certificate_is_trusted() {
    const SERVER: &str = "
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers['content-length'])).decode(), flush=True)
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('server.pem', 'server.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()";
    let home = Home::new();
    for name in ["server", "stranger"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem \
             -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        Program::run(home.program("openssl").args(request.split(' '))).exits(0);
    }
    let server = Program::spawn(home.program("python3").args(["-c", SERVER]));
    let port = wait_for("the server's port", || server.json_lines().pop());
    home.configure(json!({"wake": {"webhook": format!("https://127.0.0.1:{port}/hooks/wake")}}));
    let trusted = home.work.path().join("stranger.pem");
    let mut serve = home.command(&["serve"]);
    serve.env("SSL_CERT_FILE", &trusted);
    let gateway = Gateway::from_command(serve, home);

    let id = fail(&gateway, &gateway.mcp("a"));
    await_log(&gateway, "certificate");
    assert!(!server.stdout().contains(&id));
    std::fs::copy(gateway.work.path().join("server.pem"), trusted).unwrap();
    wait_until("the wake", || server.stdout().contains(&id));
}
