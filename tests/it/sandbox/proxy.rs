//! The proxy, with curl and raw sockets. Every address here is in namespaces that have no route out.

use serde_json::{Value, json};

use super::{FREE, config, identity, merge, start};
use crate::support::{Gateway, Internet, Mcp, Place, Program, wait_until};

in_each_backend! {
    only_listed_hosts_are_reached_as_root,
    special_addresses_need_an_entry_of_their_own_as_root,
}

/// The three ways through the proxy. Each prints the page, or nothing.
const WAYS: [&str; 3] = ["curl -sfL", "curl -sfL --proxytunnel", "curl -sfL --proxy socks5h://127.0.0.1:3128"];

struct Scene {
    agent: Mcp,
    gateway: Gateway,
    /// Port 8080 of the gateway's machine is a web server, 8081 an HTTP proxy and 8082 a SOCKS proxy.
    neighbours: Program,
    internet: Internet,
}

fn settings(place: Place, mut changes: Value) -> Value {
    if matches!(place, Place::Podman) {
        // The image has neither curl nor Python.
        let binds = ["/usr", "/lib", "/lib64"].into_iter().filter(|path| std::fs::exists(path).unwrap());
        let binds: Vec<_> = binds.map(|path| format!("{path}:{path}:ro")).collect();
        merge(&mut changes, json!({"docker": {"binds": binds}}));
    }
    config(place, changes)
}

fn scene(place: Place, changes: Value, variables: &[(&'static str, &str)]) -> Scene {
    let internet = Internet::start();
    for name in ["a.example.com", "b.example.com", "example.net"] {
        internet.site(name).write("page", name);
    }
    let mut home = place.home();
    home.configure(settings(place, changes));
    home.env.extend(variables.iter().map(|(name, value)| (*name, value.into())));
    home.work.write("raw.py", include_str!("proxy_client.py"));
    let neighbours = Program::spawn(internet.program(&home, "python3").args(["-uc", include_str!("proxy_peers.py")]));
    wait_until("the neighbours", || neighbours.stdout().contains("ready"));
    let gateway = internet.serve(home);
    Scene { agent: gateway.mcp("boxed"), gateway, neighbours, internet }
}

impl Scene {
    /// What each of the ways gets.
    #[track_caller]
    fn fetches(&self, url: &str, expected: &str) {
        for way in WAYS {
            self.agent.run(format!("{way} --noproxy '' {url} || true")).printed(expected);
        }
    }

    #[track_caller]
    fn refuses(&self, url: &str, words: &[&str]) {
        self.fetches(url, "");
        let reply = self.agent.run(format!("curl -s --noproxy '' -w '%{{http_code}}' {url}"));
        crate::support::assert_mentions(reply.output(), &[words, &["403"]].concat());
    }
}

fn only_listed_hosts_are_reached_as_root(place: Place) {
    let lists = json!({"allowedDomains": ["*.example.com", "example.net:443"], "deniedDomains": ["b.example.com"]});
    let scene = scene(place, lists, &[]);
    let Scene { agent, gateway, internet, .. } = &scene;
    scene.fetches("http://A.Example.com./page", "a.example.com");
    gateway.work.write("ca.pem", std::fs::read(internet.authority()).unwrap());
    agent.run("curl -sS --cacert ca.pem https://a.example.com/page").printed("a.example.com");
    scene.refuses("http://b.example.com/page", &["b.example.com:80", "deniedDomains"]);
    scene.refuses("http://example.net/page", &["example.net:80", "agents.defaults.sandbox.allowedDomains"]);

    let site = internet.site("a.example.com");
    site.write("near.redirect", "http://a.example.com/page");
    site.write("far.redirect", "http://example.net/page");
    scene.fetches("http://a.example.com/near", "a.example.com");
    scene.fetches("http://a.example.com/far", "");
    agent.run("curl -s -H 'Host: example.net' http://a.example.com/page").printed("a.example.com");

    let direct = format!("curl -sf --noproxy '*' -H 'Host: a.example.com' http://{}/page", Internet::SERVER);
    agent.run(format!("{direct}; echo $?")).printed("7\n");
    assert!(internet.lookups().iter().all(|name| name == "a.example.com"), "{:?}", internet.lookups());
    assert!(internet.requests().iter().all(|request| request.starts_with("a.example.com/")));
    assert_eq!(std::fs::read_dir(gateway.path.join("proxies")).unwrap().count(), 0);

    let free = gateway.mcp(FREE);
    free.run(&direct).printed("a.example.com");
    free.run("curl -sfL http://a.example.com/far http://b.example.com/page").printed("example.netb.example.com");
}

fn special_addresses_need_an_entry_of_their_own_as_root(place: Place) {
    let scene = scene(place, json!({"allowedDomains": ["*.example.com", "localhost"]}), &[]);
    scene.internet.resolve("loop.example.com", "127.0.0.1");
    scene.internet.resolve("mapped.example.com", "::ffff:127.0.0.1");
    scene.internet.resolve("own.example.com", Internet::OWN);
    let hosts = ["loop.example.com", "mapped.example.com", "own.example.com", "localhost", "127.0.0.1"];
    for host in hosts {
        scene.refuses(&format!("http://{host}:8080/"), &["this machine", "allowedDomains"]);
    }
    assert_eq!(scene.neighbours.stdout(), "ready\n");

    let allowed = ["*.example.com", "localhost", "127.0.0.1:8080", Internet::OWN];
    scene.gateway.configure(settings(place, json!({"allowedDomains": allowed})));
    for host in hosts {
        scene.fetches(&format!("http://{host}:8080/"), "local");
    }
    scene.refuses("http://loop.example.com:8081/", &["127.0.0.1"]);
}

#[test]
#[ignore = "needs bubblewrap, curl and root"]
fn an_edit_of_the_lists_reaches_the_running_sandbox_as_root() {
    let scene = scene(Place::Bubblewrap, json!({"allowedDomains": ["a.example.com"]}), &[]);
    let edit = |changes| scene.gateway.configure(settings(Place::Bubblewrap, changes));
    let sandbox = identity(&scene.agent);
    let tunnel = scene.agent.background("python3 -u raw.py hold");
    scene.agent.await_output(&tunnel, "open");

    edit(json!({"allowedDomains": ["example.net"]}));
    scene.fetches("http://example.net/page", "example.net");
    scene.fetches("http://a.example.com/page", "");
    scene.agent.await_output(&tunnel, "closed");
    assert_eq!(identity(&scene.agent), sandbox);

    // With no list at all the agent gets a new sandbox, and what runs on in the old one is cut off.
    let fetch = "curl -so /dev/null -w 'status %{http_code}' http://example.net/page";
    let left = scene.agent.background(format!("read -r _; {fetch}"));
    edit(json!({}));
    scene.agent.run("echo $HTTP_PROXY").printed("\n");
    scene.agent.process("write", &left, json!({"data": "\n"}));
    scene.agent.await_output(&left, "status 403");
}

#[test]
#[ignore = "needs bubblewrap, curl and root"]
fn the_gateways_own_proxy_is_used_and_its_password_stays_outside_as_root() {
    for upstream in ["http://user:s3cret@127.0.0.1:8081", "socks5h://user:s3cret@127.0.0.1:8082"] {
        let variables = [("ALL_PROXY", upstream), ("no_proxy", "b.example.com")];
        let scene = scene(Place::Bubblewrap, json!({"allowedDomains": ["*.example.com"]}), &variables);
        scene.internet.resolve("loop.example.com", "127.0.0.1");
        scene.refuses("http://loop.example.com/", &["this machine"]);
        scene.refuses("http://example.net/page", &["allowedDomains"]);
        scene.fetches("http://b.example.com/page", "b.example.com");
        assert_eq!(scene.neighbours.stdout(), "ready\n");

        // This machine's resolver does not know the second name.
        scene.fetches("http://a.example.com/page", "upstream");
        scene.fetches("http://outside.example.com/page", "upstream");
        assert_eq!(scene.neighbours.stdout().matches("outside.example.com").count(), WAYS.len());
        scene.agent.run("cat /proc/*/environ /proc/*/cmdline 2>&- | grep -ac 's3cre[t]'; true").printed("0\n");
    }
    let variables = [("http_proxy", "http://user:wrong@127.0.0.1:8081")];
    let scene = scene(Place::Bubblewrap, json!({"allowedDomains": ["*.example.com"]}), &variables);
    let said = "a.example.com:80 is allowed, but gave no answer: the gateway's own proxy answered 407.\n";
    scene.agent.run("curl -s http://a.example.com/page").printed(said);
}

#[test]
#[ignore = "needs bubblewrap, curl and root"]
fn raw_clients_are_judged_and_stall_nobody_as_root() {
    let scene = scene(Place::Bubblewrap, json!({"allowedDomains": ["a.example.com", "127.0.0.1:8080"]}), &[]);
    scene.agent.run("python3 raw.py manners").printed("passed\n");
    scene.agent.run("python3 raw.py garbage").printed("passed\n");

    let pid = scene.gateway.status()["pid"].clone();
    let descriptors = || std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
    let before = descriptors();
    let crowd = scene.agent.background("python3 -u raw.py crowd");
    scene.agent.await_output(&crowd, "open");
    let other = scene.gateway.mcp("other");
    other.run("curl -sf http://a.example.com/page").printed("a.example.com");
    assert!(descriptors() < before + 300, "{before} became {}", descriptors());
    scene.agent.act("kill", &crowd);
    scene.fetches("http://a.example.com/page", "a.example.com");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_list_that_cannot_be_enforced_refuses() {
    let (_gateway, agent) = start(Place::Bubblewrap, json!({"network": "host", "deniedDomains": ["example.com"]}));
    agent.run("true").refused(&["deniedDomains", "cannot be enforced"]);
}
