//! `forward`: a session's port at this machine's loopback.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use serde_json::json;

use crate::support::{Agent, Place, connect, seq, wait_until};

/// Listens at each address of its arguments, and prints the ports. A connection's first byte says what it gets.
pub const SERVER: &str = "import socket, struct, sys, threading
def serve(client):
    with client:
        kind = client.recv(1)
        while kind == b'f':
            client.sendall(bytes(65536))
        while kind == b'e' and (data := client.recv(65536)):
            client.sendall(data)
        if kind == b'r':
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
        if kind == b'w':
            client.sendall(b'hi')
            try:
                print('ended', client.recv(1), flush=True)
            except ConnectionResetError:
                print('was reset', flush=True)
        if kind == b's':
            threading.Event().wait()
        client.sendall(b'bye')
def accept(server):
    while True:
        threading.Thread(target=serve, args=[server.accept()[0]], daemon=True).start()
threading.excepthook = lambda _: None
servers = [socket.create_server((at, 0), family=socket.getaddrinfo(at, 0)[0][0]) for at in sys.argv[1:]]
for server in servers:
    threading.Thread(target=accept, args=[server], daemon=True).start()
print(*[server.getsockname()[1] for server in servers], 'ready', flush=True)
for line in sys.stdin:
    print('got', line, flush=True)";

fn serve(agent: &Agent, addresses: &str) -> (String, Vec<usize>) {
    let id = agent.background(format!("python3 -c \"{SERVER}\" {addresses}"));
    let printed = agent.await_output(&id, "ready");
    (id, printed.output().split(' ').filter_map(|word| word.parse().ok()).collect())
}

/// Sends text and the end of it to an echoing connection, and expects it back with the server's last word.
pub fn assert_echoes(mut connection: TcpStream, text: &str, meanwhile: impl FnOnce()) {
    let (mut sender, sent) = (connection.try_clone().unwrap(), format!("e{text}"));
    let sending = thread::spawn(move || {
        sender.write_all(sent.as_bytes()).unwrap();
        sender.shutdown(Shutdown::Write).unwrap();
    });
    let mut heard = vec![0];
    connection.read_exact(&mut heard).unwrap();
    meanwhile();
    connection.read_to_end(&mut heard).unwrap();
    sending.join().unwrap();
    assert!(heard == format!("{text}bye").as_bytes(), "{} bytes came back for {}", heard.len(), text.len());
}

fn a_page_is_fetched_until_its_session_ends(place: Place) {
    let agent = place.agent();
    let server = "if command -v python3; then python3 -m http.server -b 127.0.0.1 0; else httpd -f -p 8080; fi";
    let command = format!("seq 200000 >page; {server}");
    let started = agent.exec(json!({"command": command, "background": true, "until": "listening"}));
    let (id, port) = (started.id(), started["ports"][0].clone());
    let local = agent.act("forward", &id).has(json!({"port": port})).number("localPort");
    assert_eq!(port == local, place.host() == "gateway", "only an unconfined agent chooses the number");
    agent.process("forward", &id, json!({"port": port})).has(json!({"localPort": local}));
    agent.act("inspect", &id).says(&[&local.to_string()]);

    let (mut connection, mut page) = (connect(local), String::new());
    connection.write_all(b"GET /page HTTP/1.0\r\n\r\n").unwrap();
    connection.read_to_string(&mut page).unwrap();
    assert!(page.ends_with(&format!("\r\n\r\n{}", seq(1, 200_000))), "{} bytes", page.len());

    agent.act("kill", &id).ok();
    wait_until("the port to close", || TcpStream::connect(("127.0.0.1", local as u16)).is_err());
    agent.act("forward", &id).refused(&[&id]);
}

fn only_its_own_ports_are_forwarded_from_any_address(place: Place) {
    let agent = place.agent();
    let (id, ports) =
        serve(&agent, if place.host() == "gateway" { "127.0.0.1 0.0.0.0" } else { "127.0.0.7 ::1 0.0.0.0 ::" });
    let (first, second) = (ports[0].to_string(), ports[1].to_string());
    agent.act("forward", &id).refused(&["`port`", &first, &second]);
    agent.process("forward", &id, json!({"port": 1})).refused(&["port 1,", &first, &second]);
    let other = agent.background("sleep 300");
    agent.process("forward", &other, json!({"port": ports[0]})).refused(&["no port", "listening"]);
    for port in ports {
        let local = agent.process("forward", &id, json!({"port": port})).ok().number("localPort");
        assert_echoes(connect(local), &seq(1, 150_000), || {});
    }
}

fn a_key_and_a_kill_pass_stalled_and_flooding_transfers(place: Place) {
    let agent = place.agent();
    let (id, _) = serve(&agent, "127.0.0.1");
    let local = agent.act("forward", &id).ok().number("localPort");
    let [mut unread, mut flood, mut unheard] = [b"f", b"f", b"s"].map(|kind| {
        let mut connection = connect(local);
        connection.write_all(kind).unwrap();
        connection
    });
    unread.read_exact(&mut [0]).unwrap();
    unheard.set_nonblocking(true).unwrap();
    while unheard.write(&[0; 1 << 16]).is_ok() {}
    flood.read_exact(&mut vec![0; 8 << 20]).unwrap();
    let drain =
        |mut connection: TcpStream| std::io::copy(&mut connection, &mut std::io::sink()).map_err(|it| it.kind());
    let flooding = thread::spawn(move || drain(flood));

    agent.process("submit", &id, json!({"data": "key", "pattern": "got key"})).has(json!({"wokeOn": "pattern"}));
    assert_echoes(connect(local), "beside them", || {});
    assert!(!flooding.is_finished());
    agent.act("kill", &id).has(json!({"status": "killed", "cleanup": "confirmed"}));
    for end in [flooding.join().unwrap(), drain(unread)] {
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    }
}

fn a_reset_stays_a_reset_in_both_directions(place: Place) {
    let agent = place.agent();
    let (id, _) = serve(&agent, "127.0.0.1");
    let local = agent.act("forward", &id).ok().number("localPort");
    let (mut cut, mut heard) = (connect(local), Vec::new());
    cut.write_all(b"r").unwrap();
    assert_eq!(cut.read_to_end(&mut heard).map_err(|it| it.kind()), Err(ErrorKind::ConnectionReset));
    assert_eq!(heard, b"bye");

    // To close a socket with data unread is to reset it.
    let mut cutting = connect(local);
    cutting.write_all(b"w").unwrap();
    cutting.peek(&mut [0]).unwrap();
    drop(cutting);
    agent.await_output(&id, "was reset");
}

fn it_is_offered_only_where_it_is_of_use(place: Place) {
    let tools = json!(place.agent().tools()).to_string();
    assert_eq!(tools.contains("forward"), place.host() != "gateway");
    assert!(place.host() == "node" || !tools.contains("\"sync\""));
    assert!(tools.chars().count() < 9000, "{} characters", tools.chars().count());
}

everywhere! {
    a_page_is_fetched_until_its_session_ends,
    only_its_own_ports_are_forwarded_from_any_address: "needs python3",
    a_key_and_a_kill_pass_stalled_and_flooding_transfers: "needs python3",
    a_reset_stays_a_reset_in_both_directions: "needs python3",
    it_is_offered_only_where_it_is_of_use,
}
