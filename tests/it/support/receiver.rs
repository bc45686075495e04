//! A webhook's receiver on loopback. The test answers each request by hand, or leaves it stalled.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use super::{PATIENCE, wait_for};

pub struct Receiver(TcpListener);

pub struct Request {
    pub line: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Value,
    stream: TcpStream,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn url(&self) -> String {
        format!("http://{}/hooks/wake", self.0.local_addr().unwrap())
    }

    #[track_caller]
    pub fn assert_uncalled(&self) {
        assert!(self.0.accept().is_err(), "a request came to {}", self.url());
    }

    #[track_caller]
    pub fn next(&self) -> Request {
        let (stream, _) = wait_for("a webhook's request", || self.0.accept().ok());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut reader = BufReader::new(&stream);
        let mut lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let line = lines.next().unwrap();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        Request { line, headers, body: serde_json::from_slice(&body).unwrap(), stream }
    }
}

impl Request {
    pub fn text(&self) -> &str {
        self.body["text"].as_str().unwrap()
    }

    /// Answers with this status, and any header lines after it. Returns the wake's text.
    pub fn answer(mut self, status: &str) -> String {
        write!(self.stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
        self.text().to_owned()
    }
}
