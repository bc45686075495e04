//! A project's way through a pod.

use std::fs;
use std::io::{Read, Write};

use serde_json::json;

use super::Site;
use crate::support::{LONG_PATIENCE, assert_mentions, connect};

#[test]
#[ignore = "needs scripts/cluster"]
fn a_project_is_synced_built_edited_rebuilt_and_its_server_fetched() {
    let site = Site::with_pool(&["--capacity", "1"]);
    let agent = site.mcp("a");
    site.work.write("build", "mkdir -p out; for f in *.txt; do cmp -s $f out/$f || { cp $f out; echo $f; }; done");
    site.work.write("a.txt", "first");
    site.work.write("b.txt", "first");
    let build = json!({"command": "sh build", "sync": true, "yieldMs": 120_000});
    let build = || agent.begin("exec", build.clone()).reply_within(LONG_PATIENCE);
    build().printed("a.txt\nb.txt\n");
    site.work.write("b.txt", "second");
    build().printed("b.txt\n");

    let server = json!({"command": "httpd -f -p 8080 -h out", "sync": true, "background": true, "until": "listening"});
    let id = agent.exec(server).id();
    let mut connection = connect(agent.act("forward", &id).ok().number("localPort"));
    connection.write_all(b"GET /b.txt HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    assert!(response.ends_with("\r\n\r\nsecond"), "{response}");
    site.cli(&["env", "copy", "a", "out", "out"]).exits(0);
    assert_eq!(fs::read_to_string(site.work.path().join("out/b.txt")).unwrap(), "second");

    site.cli(&["node", "stop", "ci"]).exits(0);
    assert_mentions(&site.cli(&["env", "copy", "a", "out", "out"]).exits(1).stderr, &["has gone", "--keep-warm"]);
}
