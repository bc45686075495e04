//! The one `kubectl proxy` that carries a pool's streams.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::{fs, thread};

use rustix::process::Signal;

use super::{Site, eventually, run};
use crate::support::kernel;

/// The pool's only proxy, and its socket.
#[track_caller]
fn proxy_of(site: &Site) -> (u32, PathBuf) {
    eventually("one proxy", || site.proxies().len() == 1);
    let pid = site.proxies()[0];
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap();
    (pid, line.split('\0').find_map(|word| word.strip_prefix("--unix-socket=")).unwrap().into())
}

#[test]
#[ignore = "needs scripts/cluster"]
fn it_is_private_and_narrow_is_replaced_when_stuck_and_ends_with_its_pods_or_the_gateway() {
    let site = Site::with_pool(&[]);
    let agent = site.mcp("a");
    assert!(site.proxies().is_empty());
    run(&agent, "echo kept >/tmp/file").printed("");
    let (stuck, socket) = proxy_of(&site);
    assert_eq!(socket.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    let status = |method: &str, path: &str| {
        let mut stream = UnixStream::connect(&socket).unwrap();
        write!(stream, "{method} /api/v1/namespaces/{path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        BufReader::new(stream).lines().next().unwrap().unwrap()
    };
    let (namespace, pod) = (&site.namespace, site.pod_of("a"));
    // Only this one gets as far as the cluster, which wants a WebSocket.
    assert_eq!(status("GET", &format!("{namespace}/pods/{pod}/exec")), "HTTP/1.1 400 Bad Request");
    for (method, path) in [
        ("POST", format!("{namespace}/pods/{pod}/exec")),
        ("GET", format!("{namespace}/pods/{pod}")),
        ("GET", format!("{namespace}/pods/stranger/exec")),
        ("GET", format!("default/pods/{pod}/exec")),
    ] {
        assert_eq!(status(method, &path), "HTTP/1.1 403 Forbidden", "{method} {path}");
    }

    let echo = agent.background("cat");
    kernel::signal(stuck, Signal::STOP);
    eventually("the end of the stuck one", || !kernel::is_alive(stuck) && !socket.exists());
    run(&agent, "cat /tmp/file").printed("kept\n");
    agent.act("kill", &echo).ok();

    let (second, socket) = proxy_of(&site);
    site.cli(&["env", "retire", "a"]).exits(0);
    eventually("its end with the last pod", || !kernel::is_alive(second) && !socket.exists());

    let other = site.mcp("b");
    run(&other, "true").printed("");
    let (third, socket) = proxy_of(&site);
    agent.close();
    other.close();
    site.gateway.server.signal(Signal::KILL);
    eventually("its end with the gateway", || !kernel::is_alive(third) && !socket.exists());
    site.cli(&["node", "stop", "ci"]).exits(0);
}

/// Serves one `CONNECT` to the tests' API server.
fn tunnel(mut client: TcpStream, server: &str) -> io::Result<u64> {
    BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
    let mut server = TcpStream::connect((server, 443))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut client, &mut server)
}

#[test]
#[ignore = "needs scripts/cluster"]
fn a_cluster_that_only_its_proxy_url_reaches_works_without_it() {
    let site = Site::new();
    let server = site.kubectl(&["config", "view", "--output=jsonpath={.clusters[0].cluster.server}"]);
    let server = server.trim_start_matches("https://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, name) = (format!("http://{}", listener.local_addr().unwrap()), server.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = server.clone();
            thread::spawn(move || tunnel(client, &server));
        }
    });
    let unreachable = "--server=https://cluster.invalid";
    site.configure_kubectl(&["set-cluster", "test", unreachable, "--tls-server-name", &name, "--proxy-url", &url]);
    site.add("ci", &[]).exits(0);
    run(&site.mcp("a"), "echo through").printed("through\n");
    assert!(site.proxies().is_empty());
}
