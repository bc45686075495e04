//! Real clients behind the proxy. Two sites serve the same files, and only one of them is allowed.

use std::fs;

use serde_json::json;

use super::config;
use crate::support::{Internet, LONG_PATIENCE, Mcp, Place, Program};

/// `publish` fills a site, with its name in `$host`. `fetch` gets from `$host`, in the sandbox, and prints `fetched`.
fn fetches_only_from_the_allowed_name(publish: &str, fetch: &str) {
    let (internet, home) = (Internet::start(), Place::Bubblewrap.home());
    for host in ["allowed.example.com", "other.example.com"] {
        let mut shell = home.program("sh");
        Program::run(shell.args(["-ec", publish]).env("host", host).current_dir(internet.site(host).path())).exits(0);
    }
    fs::copy(internet.authority(), home.work.path().join("ca.pem")).unwrap();
    home.configure(config(Place::Bubblewrap, json!({"allowedDomains": ["allowed.example.com"], "toolchains": true})));
    let gateway = internet.serve(home);
    // The scratch user has the toolchains of whoever runs the tests.
    let mut client = gateway.command(&["mcp", "--agent", "builder"]);
    let rustup = std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), Into::into);
    let agent = Mcp::connect(client.env("RUSTUP_HOME", rustup));
    let run = |host: &str| {
        let command = format!("set -e; host={host}; ca=$PWD/ca.pem; mkdir $host; cd $host; {fetch}");
        agent.begin("exec", json!({"command": command, "yieldMs": 120_000})).reply_within(LONG_PATIENCE)
    };

    let refused = run("other.example.com").says(&["blocked other.example.com:443", "allowedDomains"]);
    assert!(refused["exitCode"].as_i64() > Some(0), "{refused}");
    assert!(internet.lookups().is_empty() && internet.requests().is_empty());

    let fetched = run("allowed.example.com").has(json!({"exitCode": 0, "blockedHosts": null}));
    assert!(fetched.output().ends_with("fetched\n"), "{fetched}");
    assert!(!internet.requests().is_empty());
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn curl_as_root() {
    fetches_only_from_the_allowed_name("echo fetched >file", "curl -fsS --cacert $ca https://$host/file");
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn git_as_root() {
    fetches_only_from_the_allowed_name(
        "git init -q; echo fetched >file; git add file; git -c user.name=a -c user.email=a@example.com commit -qm file
         git clone -q --bare . repo; git -C repo update-server-info",
        "GIT_SSL_CAINFO=$ca git clone -q https://$host/repo; cat repo/file",
    );
}

#[test]
#[ignore = "needs bubblewrap and pip"]
fn pip_as_root() {
    fetches_only_from_the_allowed_name(
        r#"info=tiny-1.0.dist-info; mkdir -p simple/tiny $info; echo 'print("fetched")' >tiny.py; : >$info/RECORD
           printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >$info/METADATA
           printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
           python3 -m zipfile -c simple/tiny/tiny-1.0-py3-none-any.whl tiny.py $info"#,
        "python3 -m venv venv; . venv/bin/activate
         python -m pip install -q --disable-pip-version-check --retries 0 --cert $ca --index-url https://$host/simple tiny
         python -m tiny",
    );
}

#[test]
#[ignore = "needs bubblewrap and npm"]
fn npm_as_root() {
    fetches_only_from_the_allowed_name(
        r#"mkdir package; echo 'console.log("fetched")' >package/index.js; about='"name": "tiny", "version": "1.0.0"'
           echo "{$about}" >package/package.json; tar -czf tiny.tgz package
           printf '{"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {%s, "dist": %s}}}' \
               "$about" "{\"tarball\": \"https://$host/tiny.tgz\"}" >tiny"#,
        "echo {} >package.json; npm install --no-audit --no-update-notifier --fetch-retries 0 --cafile $ca \
         --registry https://$host tiny; node -e 'require(\"tiny\")'",
    );
}

#[test]
#[ignore = "needs bubblewrap, and cargo from rustup"]
fn cargo_as_root() {
    fetches_only_from_the_allowed_name(
        r#"mkdir -p tiny-1.0.0/src ti/ny; echo 'pub const WORD: &str = "fetched";' >tiny-1.0.0/src/lib.rs
           printf '[package]\nname = "tiny"\nversion = "1.0.0"\nedition = "2021"\n' >tiny-1.0.0/Cargo.toml
           tar -czf tiny.crate tiny-1.0.0; echo "{\"dl\": \"https://$host/{crate}.crate\"}" >config.json
           printf '{"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' \
               "$(sha256sum tiny.crate | cut -c-64)" >ti/ny/tiny"#,
        r#"export CARGO_HTTP_CAINFO=$ca CARGO_NET_RETRY=0 CARGO_REGISTRIES_OWN_INDEX=sparse+https://$host/
           cargo init -q --vcs none --name user; echo 'tiny = { version = "1", registry = "own" }' >>Cargo.toml
           echo 'fn main() { println!("{}", tiny::WORD) }' >src/main.rs; cargo run -q"#,
    );
}
