//! An HTTP client small enough to send wrong requests, and to hang up when a test says so.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{PATIENCE, Reply};

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// Where requests go, and the headers that they all have. Each has a connection of its own.
#[derive(Clone)]
pub struct Http {
    to: Destination,
    headers: Vec<(String, String)>,
}

#[derive(Clone)]
enum Destination {
    Tcp(String),
    Socket(PathBuf),
}

/// A request that has not been answered. Dropping it hangs up.
pub struct Pending(pub BufReader<Box<dyn Stream>>);

pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    stream: BufReader<Box<dyn Stream>>,
    /// What has been read of the body and not yet used.
    unread: String,
}

impl Http {
    pub fn tcp(address: &str) -> Self {
        Self { to: Destination::Tcp(address.into()), headers: vec![("Host".into(), address.into())] }
    }

    pub fn socket(path: &Path) -> Self {
        Self { to: Destination::Socket(path.into()), headers: vec![("Host".into(), "gateway".into())] }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut changed = self.clone();
        changed.headers.retain(|(other, _)| other != name);
        changed.headers.push((name.into(), value.into()));
        changed
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    /// Sends a request's line and headers, such as `GET /healthz`, and no body.
    pub fn open(&self, request: &str) -> Pending {
        let mut stream: Box<dyn Stream> = match &self.to {
            Destination::Tcp(address) => {
                let stream = TcpStream::connect(address).unwrap();
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                Box::new(stream)
            }
            Destination::Socket(path) => {
                let stream = UnixStream::connect(path).unwrap();
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                Box::new(stream)
            }
        };
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        stream.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
        Pending(BufReader::new(stream))
    }

    pub fn begin(&self, path: &str, body: impl ToString) -> Pending {
        let body = body.to_string();
        self.with("Content-Length", &body.len().to_string()).open(&format!("POST {path}")).send(&body)
    }

    pub fn get(&self, path: &str) -> Response {
        self.open(&format!("GET {path}")).response()
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Response {
        self.begin(path, body).response()
    }

    pub fn exec(&self, arguments: Value) -> Response {
        self.post("/v1/tools/exec", arguments)
    }

    pub fn run(&self, command: &str) -> Response {
        self.exec(json!({"command": command}))
    }

    pub fn process(&self, arguments: Value) -> Response {
        self.post("/v1/tools/process", arguments)
    }

    #[track_caller]
    pub fn background(&self, command: &str) -> String {
        self.exec(json!({"command": command, "background": true})).reply().id()
    }

    #[track_caller]
    pub fn list(&self) -> Reply {
        self.process(json!({"action": "list"})).reply()
    }
}

impl Pending {
    pub fn send(mut self, text: &str) -> Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn response(self) -> Response {
        let Self(mut stream) = self;
        let mut lines = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().expect("no response").split(' ').nth(1).unwrap().parse().unwrap();
        let field = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let headers = lines.filter_map(field).collect();
        Response { status, headers, stream, unread: String::new() }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    #[track_caller]
    pub fn is(mut self, status: u16) -> Self {
        assert!(self.status == status, "{} is not {status}: {}", { self.status }, self.text());
        self
    }

    pub fn text(&mut self) -> String {
        self.read(self.header("content-length").map_or(0, |length| length.parse().unwrap()))
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.is(200).text()).unwrap()
    }

    /// The result of a call that was done.
    #[track_caller]
    pub fn reply(self) -> Reply {
        self.is(200).result()
    }

    #[track_caller]
    pub fn refused(self, status: u16, words: &[&str]) -> Reply {
        self.is(status).result().refused(words)
    }

    fn result(mut self) -> Reply {
        let body: Value = serde_json::from_str(&self.text()).unwrap();
        let text = body["text"].as_str().unwrap().into();
        Reply { text, details: body["details"].clone(), is_error: self.status != 200 }
    }

    /// The data of the next server-sent event, with its `event` and `id` fields as `sseEvent` and `sseId`. None at the
    /// stream's end.
    pub fn message(&mut self) -> Option<Value> {
        // Keep-alive comments would hold off the socket's own timeout.
        let deadline = Instant::now() + PATIENCE;
        loop {
            assert!(Instant::now() < deadline, "gave up waiting for an event");
            let Some(end) = self.unread.find("\n\n") else {
                let chunk = self.chunk()?;
                self.unread += &chunk;
                continue;
            };
            let block: String = self.unread.drain(..end + 2).collect();
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
            if let Some(data) = field("data:").filter(|data| !data.is_empty()) {
                let mut data: Value = serde_json::from_str(data).unwrap();
                (data["sseEvent"], data["sseId"]) = (field("event:").into(), field("id:").into());
                return Some(data);
            }
        }
    }

    /// The next message that is no heartbeat.
    pub fn event(&mut self) -> Value {
        std::iter::from_fn(|| self.message()).find(|message| message["kind"] != "heartbeat").expect("the stream ended")
    }

    fn chunk(&mut self) -> Option<String> {
        let mut size = String::new();
        self.stream.read_line(&mut size).unwrap();
        let size = usize::from_str_radix(size.trim(), 16).unwrap();
        let mut chunk = self.read(size + 2);
        chunk.truncate(size);
        (size > 0).then_some(chunk)
    }

    fn read(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }
}
