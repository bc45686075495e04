//! What is refused before anything runs.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::Service;
use super::client::Http;
use crate::support::{Gateway, Home, assert_mentions, wait_until};

#[test]
fn every_route_but_the_public_ones_needs_a_token() {
    let service = Service::start();
    let (stranger, description) = (service.stranger(), service.stranger().get("/openapi.json").json());
    for (path, operations) in description["paths"].as_object().unwrap() {
        let method = operations.as_object().unwrap().keys().next().unwrap().to_uppercase();
        let response = stranger.open(&format!("{method} {}", path.replace("{turnId}", "t"))).response();
        if ["/healthz", "/readyz", "/openapi.json"].contains(&path.as_str()) {
            response.is(200);
        } else {
            assert_eq!(response.header("www-authenticate"), Some("Bearer"), "{path}");
            response.refused(401, &["token create"]);
        }
    }
}

#[test]
fn a_wrong_token_runs_nothing() {
    let service = Service::start();
    let token = service.token("a");
    for http in [service.stranger(), service.local()] {
        http.bearing(&token[..token.len() - 1]).run("touch mark").refused(401, &["wrong"]);
        http.with("Authorization", &token).run("touch mark").refused(401, &["Bearer"]);
    }
    service.stranger().run("touch mark").refused(401, &["token"]);
    assert!(!service.user.has("mark"));
    service.stranger().with("Authorization", &format!("bearer  {token}")).run("true").reply();
}

#[test]
fn a_foreign_host_or_origin_runs_nothing() {
    let service = Service::start();
    let http = service.agent("a");
    for host in ["other.example", "localhost.example:80", "127.0.0.1.example", "other.example@localhost", "192.0.2.1"] {
        http.with("Host", host).run("touch mark").refused(403, &["Host", host]);
    }
    for origin in ["http://other.example", "null", "http://127.0.0.1:1"] {
        for http in [&http, &service.local()] {
            http.with("Origin", origin).run("touch mark").refused(403, &["Origin", origin]);
            http.with("Origin", origin).post("/mcp", "{}").refused(403, &["Origin"]);
        }
    }
    assert!(!service.user.has("mark"));
    for host in ["localhost", "LOCALHOST:1", "[::1]:8080", &service.address] {
        http.with("Host", host).with("Origin", &format!("http://{host}")).run("true").reply();
    }
}

#[test]
fn an_address_beyond_loopback_needs_allow_remote() {
    let home = Home::new();
    assert_mentions(&home.cli(&["serve", "--listen", "0.0.0.0:0"]).exits(1).stderr, &["gateway.allowRemote", "TLS"]);
    assert_mentions(&home.cli(&["serve", "--listen", "127.0.0.1:x"]).exits(1).stderr, &["port", "127.0.0.1:8080"]);
    assert!(!home.socket().exists());

    let gateway = Gateway::with(json!({"gateway": {"listen": "127.0.0.1:0", "allowRemote": true}}));
    let address = gateway.status()["listen"].as_str().unwrap().to_owned();
    Http::tcp(&address).with("Host", "192.0.2.1:443").get("/healthz").is(200);
    Http::tcp(&address).with("Host", "other.example").get("/healthz").refused(403, &["proxy"]);
    assert_mentions(&home.cli(&["serve", "--listen", &address]).exits(1).stderr, &[&address, "in use"]);
}

#[test]
fn a_body_may_be_16_mib_and_no_more() {
    let service = Service::start();
    let http = service.agent("a");
    let padded = |call: &str, size: usize| call.to_owned() + &" ".repeat(size - call.len());
    http.post("/v1/tools/exec", padded(r#"{"command": "echo hi"}"#, 16 << 20)).reply().printed("hi\n");
    for path in ["/v1/tools/exec", "/mcp"] {
        http.post(path, padded(r#"{"command": "touch mark"}"#, (16 << 20) + 1)).refused(413, &["16 MiB"]);

        let mut endless = http.with("Transfer-Encoding", "chunked").open(&format!("POST {path}"));
        let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
        (0..17).for_each(|_| endless.0.get_mut().write_all(chunk.as_bytes()).unwrap());
        endless.response().refused(413, &["16 MiB"]);
    }
    assert!(!service.user.has("mark"));
}

#[test]
fn a_body_that_stands_still_is_refused_and_delays_nobody() {
    let service = Service::start();
    let http = service.agent("a");
    let stalled = http.with("Content-Length", "99").open("POST /v1/tools/exec").send(r#"{"command": "touch mark"}"#);
    http.run("echo hi").reply().printed("hi\n");
    stalled.response().refused(408, &["nothing was done"]);
    assert!(!service.user.has("mark"));
}

#[test]
fn a_full_port_says_so_and_leaves_the_socket_free() {
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    let service = Service::start();
    let held: Vec<_> = (0..1024).map(|_| TcpStream::connect(&service.address).unwrap()).collect();
    wait_until("the connections", || service.local().get("/metrics").text().contains("connections_open 1025\n"));
    service.stranger().get("/healthz").refused(503, &["1024 connections"]);
    drop(held);
    wait_until("a free place", || service.stranger().get("/healthz").status == 200);
}
