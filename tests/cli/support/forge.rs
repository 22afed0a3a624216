//! A server on loopback that keeps one request's comments as GitHub or GitLab documents it.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde_json::{Value, json};

pub const TOKEN: &str = "s3cret-t0ken";

#[derive(Clone, Copy)]
pub enum Mishap {
    /// A status, and further header lines.
    Refuse(u16, &'static str),
    /// The write happens, and the answer never comes.
    Stall,
}

#[derive(Default)]
pub struct State {
    /// Whether the token wrote it, and its text. A comment's id is its position.
    pub comments: Vec<(bool, String)>,
    /// What befalls the next writes.
    pub mishaps: VecDeque<Mishap>,
    pub writes: Vec<Instant>,
    stalled: Vec<TcpStream>,
}

pub struct Forge {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Forge {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let forge = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&forge.state);
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| serve(stream, &state).unwrap_or(()))
        });
        forge
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The variables of a job for request 7, on each service.
    pub fn jobs(&self) -> [String; 2] {
        let root = format!("http://127.0.0.1:{}", self.port);
        [
            format!(
                "GITHUB_API_URL={root} GITHUB_REPOSITORY=o/r GITHUB_REF=refs/pull/7/merge GITHUB_TOKEN={TOKEN}"
            ),
            format!(
                "CI_API_V4_URL={root}/api/v4 CI_PROJECT_ID=5 CI_MERGE_REQUEST_IID=7 GITLAB_TOKEN={TOKEN}"
            ),
        ]
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter()
            .find_map(|line| line.split_once(": ").filter(|(key, _)| key.eq_ignore_ascii_case(name)))
            .map(|(_, value)| value)
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let [method, target, _] = head.first()?.split(' ').collect::<Vec<_>>()[..] else { return None };
    let is_known =
        header("authorization") == Some(&format!("Bearer {TOKEN}")) || header("private-token") == Some(TOKEN);

    let mut state = state.lock().unwrap();
    state.writes.extend((method != "GET").then(Instant::now));
    let mishap = if method == "GET" { None } else { state.mishaps.pop_front() };
    let (status, headers, json) = match mishap {
        _ if !is_known => (401, "", json!({ "message": "Bad credentials" })),
        // A careless server quotes the request.
        Some(Mishap::Refuse(status, headers)) => {
            (status, headers, json!({ "message": format!("no, {TOKEN}") }))
        }
        _ => answer(method, target, serde_json::from_slice(&body).unwrap_or_default(), &mut state.comments),
    };
    if matches!(mishap, Some(Mishap::Stall)) {
        state.stalled.push(stream);
        return None;
    }
    let json = json.to_string();
    write!(
        stream,
        "HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}Content-Length: {}\r\n\r\n{json}",
        json.len()
    )
    .ok()
}

fn answer(
    method: &str,
    target: &str,
    body: Value,
    comments: &mut Vec<(bool, String)>,
) -> (u16, &'static str, Value) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let number = |key: &str| {
        query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')?.parse::<usize>().ok())
    };
    let (parent, last) = path.rsplit_once('/').unwrap();
    let (is_gitlab, text) =
        (path.starts_with("/api/v4"), body["body"].as_str().unwrap_or_default().to_owned());
    let list =
        if is_gitlab { "/api/v4/projects/5/merge_requests/7/notes" } else { "/repos/o/r/issues/7/comments" };
    let edit = if is_gitlab { ("PUT", list) } else { ("PATCH", "/repos/o/r/issues/comments") };
    match (method, path) {
        ("GET", "/api/v4/user") => (200, "", json!({ "id": 1 })),
        ("GET", "/user") => (403, "", json!({ "message": "Resource not accessible by integration" })),
        ("GET", _) if path == list => {
            let (size, page) = (number("per_page").unwrap_or(20).min(100), number("page").unwrap_or(1));
            let shown =
                comments.iter().enumerate().skip(size * (page - 1)).take(size).map(|(id, (is_own, body))| {
                    let (login, author) = if *is_own { ("github-actions[bot]", 1) } else { ("someone", 2) };
                    if is_gitlab {
                        json!({ "id": id, "body": body, "author": { "id": author } })
                    } else {
                        json!({ "id": id, "body": body, "user": { "login": login } })
                    }
                });
            let more = if is_gitlab { "X-Next-Page: 2\r\n" } else { "Link: <next>; rel=\"next\"\r\n" };
            (200, if size * page < comments.len() { more } else { "" }, shown.into_iter().collect::<Value>())
        }
        _ if text.chars().count() > 65_536 => (422, "", json!({ "message": "Validation Failed" })),
        ("POST", _) if path == list => {
            comments.push((true, text));
            (201, "", json!({ "id": comments.len() - 1 }))
        }
        _ if (method, parent) == edit => {
            comments[last.parse::<usize>().unwrap()].1 = text;
            (200, "", json!({}))
        }
        _ => (404, "", json!({ "message": "Not Found" })),
    }
}
