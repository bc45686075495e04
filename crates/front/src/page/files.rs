//! The page's files, which are embedded as they are written.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

macro_rules! embed {
    ($($name:literal),*) => { &[$((concat!("/", $name), include_str!(concat!("web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "index.html",
    "icon.svg",
    "page.css",
    "terminal.css",
    "input.css",
    "approvals.css",
    "address.js",
    "approvals.js",
    "entry.js",
    "fresh.js",
    "notify.js",
    "storage.js",
    "dom.js",
    "drafts.js",
    "gateway.js",
    "input.js",
    "keys.js",
    "list.js",
    "log.css",
    "log.js",
    "download.js",
    "output.js",
    "reading.js",
    "sheet.js",
    "main.js",
    "mouse.js",
    "outbox.js",
    "search.js",
    "session.js",
    "tables.js",
    "terminal.js",
    "words.js"
];

pub(super) fn find(path: &str) -> Option<Response> {
    let path = if path == "/" { "/index.html" } else { path };
    let (_, text) = FILES.iter().find(|(name, _)| *name == path)?;
    let kind = match path.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(([(CONTENT_TYPE, kind)], *text).into_response())
}
