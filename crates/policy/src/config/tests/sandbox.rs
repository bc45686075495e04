use super::*;
use crate::config::{Backend, Network, Sandbox, Scope, WorkspaceAccess};

fn text(global: &str, own: &str) -> String {
    format!("{{agents: {{defaults: {{sandbox: {{{global}}}}}, entries: {{a: {{sandbox: {{{own}}}}}}}}}}}")
}

fn agent(global: &str, own: &str) -> Arc<Agent> {
    config(&text(global, own)).agent("a")
}

fn sandbox(global: &str, own: &str) -> Sandbox {
    agent(&format!("mode: 'all', {global}"), own).sandbox(true).unwrap().clone()
}

#[test]
fn the_mode_says_who_is_confined() {
    for (global, own, expected) in [
        ("", "", [false, false]),
        ("mode: 'non-main'", "", [false, true]),
        ("mode: 'off'", "mode: 'all'", [true, true]),
        ("mode: 'all'", "mode: 'off'", [false, false]),
    ] {
        assert_eq!([true, false].map(|is_main| agent(global, own).sandbox(is_main).is_some()), expected);
    }
    assert_has(&error(&text("mode: 'on'", "")), "agents.defaults.sandbox.mode must be one of");
}

#[test]
fn keys_merge_one_by_one() {
    let merged = sandbox(
        "perSession: true, workspaceAccess: 'ro', prune: {idleHours: 0.001}, workspaceRoot: '/boxes'",
        "workspaceAccess: 'rw', network: 'host'",
    );
    let expected = Sandbox {
        scope: Scope::Session,
        workspace_access: WorkspaceAccess::ReadWrite,
        network: Network::Host,
        workspace_root: Some("/boxes".into()),
        idle_ms: 3600,
        ..Sandbox::default()
    };
    assert_eq!(merged, expected);
    assert!(sandbox("prune: {idleHours: 0}", "").idle_ms > Sandbox::default().idle_ms);
}

#[test]
fn an_image_makes_docker_the_default_backend() {
    assert_eq!(sandbox("", "").backend, Backend::Bubblewrap);
    assert_eq!(sandbox("", "docker: {image: 'alpine'}").backend, Backend::Docker);
    assert_eq!(sandbox("backend: 'podman'", "docker: {image: 'alpine'}").backend, Backend::Podman);
}

#[test]
fn docker_values_take_the_form_of_its_command() {
    let docker = sandbox(
        "docker: {memory: '1 GiB', memorySwap: 2e9, cpus: '0.50', pidsLimit: 9, user: 1000, env: {A: 1}, binds: '/a:/a',
                  ulimits: {nofile: {soft: 1, hard: 2}, nproc: 3}, setupCommand: ['a', 'b'], dns: ['192.0.2.1']}",
        "docker: {pidsLimit: 0, env: {B: true}, binds: ['/b:/b'], ulimits: {core: '4:5'}, dns: []}",
    )
    .docker;
    let texts = [docker.memory, docker.memory_swap, docker.cpus, docker.user, docker.setup_command];
    assert_eq!(texts.map(Option::unwrap), ["1g", "2000000000", "0.5", "1000", "a\nb"]);
    assert_eq!(format!("{:?}", docker.ulimits), r#"{"core": "4:5", "nofile": "1:2", "nproc": "3:3"}"#);
    assert_eq!(format!("{:?}", docker.env), r#"{"A": "1", "B": "true", "LANG": "C.UTF-8"}"#);
    assert_eq!(docker.binds, ["/a:/a", "/b:/b"]);
    assert_eq!((docker.pids_limit, docker.dns.len(), docker.read_only_root), (None, 0, true));

    for keys in ["memory: 'lots'", "image: '--rm'", "workdir: 'w'", "env: {'A=B': 1}", "ulimits: {nofile: {sfot: 1}}"] {
        assert_has(&error(&text(&format!("docker: {{{keys}}}"), "")), "agents.defaults.sandbox.docker.");
    }
}

#[test]
fn what_is_not_understood_refuses_the_calls_that_it_covers() {
    let (nowhere, inside, everywhere) = ([false; 3], [false, true, false], [true; 3]);
    for (global, own, expected) in [
        ("mod: 'all'", "", everywhere),
        ("enabled: true", "", everywhere),
        ("mode: 'off'", "Mode: 'all'", everywhere),
        ("mode: 'off', mdoe: 'all'", "", everywhere),
        ("mod: 'all'", "mode: 'off'", inside),
        ("mode: 'all', seccomp: true", "", inside),
        ("mode: 'all', docker: {image: 'alpine', privileged: false}", "", inside),
        ("mode: 'all', prune: {idle: 1}", "", inside),
        ("mode: 'all', backend: 'ssh'", "", inside),
        ("mode: 'all', backend: 'ssh', ssh: {}", "backend: 'docker'", nowhere),
        ("mode: 'all', docker: {memory: '1g'}", "", inside),
        ("mode: 'all', docker: {memory: '1g'}", "backend: 'podman'", nowhere),
    ] {
        assert_eq!(refused(&agent(global, own)), expected, "{global} / {own}");
    }
    assert_has(agent("mod: 'all'", "").refusal(HostKind::Gateway).unwrap(), "the nearest valid key is mode");
    assert_eq!(refused(&with_tools("sandbox: {mode: 'all'}", "")), everywhere);
    assert_eq!(refused(&with_tools("sandbox: {tools: {dney: 'exec'}}", "")), inside);
}

#[test]
fn an_agent_replaces_the_allowed_domains_and_adds_to_the_denied_ones() {
    let global = "allowedDomains: ['a.example'], deniedDomains: ['b.example'], askForDomains: true";
    let domains = sandbox(global, "allowedDomains: ['C.example.'], deniedDomains: 'd.example:22'").domains;
    let texts =
        [&domains.allowed, &domains.denied].map(|list| list.iter().map(ToString::to_string).collect::<Vec<_>>());
    assert_eq!(texts, [vec!["c.example"], vec!["b.example", "d.example:22"]]);
    assert_eq!((domains.ask, &*domains.section), (true, "agents.entries.a.sandbox"));
    assert_eq!(sandbox(global, "").domains.section, "agents.defaults.sandbox");
}

#[test]
fn a_malformed_domain_is_an_error_with_its_line() {
    let said = error(&text("allowedDomains: ['example.com',\n\n'https://example.com/a']", ""));
    for part in ["line 3:", "allowedDomains[1] is \"https://example.com/a\"", "no scheme"] {
        assert_has(&said, part);
    }
}

#[test]
fn domains_beside_an_open_network_make_calls_refuse() {
    for (own, refuses) in [
        ("", false),
        ("network: 'host'", true),
        ("docker: {image: 'alpine', network: 'bridge'}", true),
        ("network: 'host', docker: {network: 'none'}", false),
        ("network: 'host', allowedDomains: []", false),
    ] {
        let agent = agent("mode: 'all', allowedDomains: ['example.com']", own);
        assert_eq!(agent.refusal(HostKind::Sandbox).is_some(), refuses, "{own}");
    }
}
