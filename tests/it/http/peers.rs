//! Checkers that we did not write. `scripts/test` installs them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use super::Service;
use crate::support::{Program, assert_mentions};

const CONFORMANCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/conformance/node_modules/.bin/conformance");
const SCHEMATHESIS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/venv/bin/schemathesis");

/// The others need fixture tools, or capabilities that meanwhile does not declare.
const SCENARIOS: [&str; 6] = [
    "server-initialize",
    "ping",
    "tools-list",
    "server-sse-multiple-streams",
    "server-sse-polling",
    "dns-rebinding-protection",
];

/// The suite can send no header, so this adds the token to each request, and changes nothing else. Gives its port.
fn proxy_with_token(service: &Service) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, address, token) = (listener.local_addr().unwrap().port(), service.address.clone(), service.token("a"));
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let (gateway, token) = (TcpStream::connect(&address).unwrap(), token.clone());
            let (mut answers, mut back) = (gateway.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut answers, &mut back), back.shutdown(Shutdown::Both)));
            thread::spawn(move || (pass_requests(client, &gateway, &token), gateway.shutdown(Shutdown::Both)));
        }
    });
    port
}

fn pass_requests(client: TcpStream, mut gateway: &TcpStream, token: &str) -> io::Result<()> {
    let (mut client, mut line, mut length) = (BufReader::new(client), String::new(), 0);
    while client.read_line(&mut line)? > 0 {
        if let Some(given) = line.to_lowercase().strip_prefix("content-length:") {
            length = given.trim().parse().unwrap();
        }
        if line == "\r\n" {
            write!(gateway, "Authorization: Bearer {token}\r\n\r\n")?;
            io::copy(&mut (&mut client).take(std::mem::take(&mut length)), &mut gateway)?;
        } else {
            gateway.write_all(line.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}

#[test]
#[ignore = "needs the MCP conformance suite, which scripts/test installs"]
fn the_mcp_conformance_suite_passes() {
    let service = Service::start();
    let url = format!("http://127.0.0.1:{}/mcp", proxy_with_token(&service));
    for scenario in SCENARIOS {
        let mut suite =
            Program::spawn(service.program(CONFORMANCE).args(["server", "--url", &url, "--scenario", scenario]));
        assert_mentions(&suite.finish_long().exits(0).stdout, &[", 0 failed"]);
    }
}

#[test]
#[ignore = "needs schemathesis, which scripts/test installs"]
fn schemathesis_finds_the_description_true() {
    // So no generated text is run.
    let service = Service::with(json!({"tools": {"deny": ["exec", "cron"]}}));
    let mut run = service.program(SCHEMATHESIS);
    run.args(["run", &format!("http://{}/openapi.json", service.address)]);
    run.args(["--header", &format!("Authorization: Bearer {}", service.token("a"))]);
    run.args(["--seed", "1", "--max-examples", "20", "--request-timeout", "25", "--no-color"]);
    // One never ends, and the other has its own specification.
    run.args(["--exclude-path", "/v1/events", "--exclude-path", "/mcp"]);
    // Arguments are read leniently, and a well-formed call can name a session that does not exist.
    run.args(["--checks", "all", "--exclude-checks", "negative_data_rejection,positive_data_acceptance"]);
    let output = run.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    assert!(service.local().get("/metrics").text().contains("code=\"403\""), "exec was never tried: {report}");
}
