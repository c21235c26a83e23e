//! A mock of the hub on the loopback interface, with one repository.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use llama_hub::Hub;
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::Files;

pub const REPOSITORY: &str = "owner/model";

#[derive(Default)]
pub struct State {
    pub files: Files,
    pub commit: u32,
    /// Answers every request with this status.
    pub status: Option<u16>,
    /// Answers each of the next requests with one of these statuses, or as usual for `None`.
    pub next_statuses: VecDeque<Option<u16>>,
    /// Refuses files to requests without this token.
    pub token: Option<&'static str>,
    /// Hangs up after this many bytes of a file.
    pub cut_after: Option<usize>,
    pub corrupts: bool,
    pub ignores_ranges: bool,
    pub requests: usize,
    /// The name and the bytes of each file that was sent.
    pub sent: Vec<(String, Range<usize>)>,
    /// Where large files are redirected to.
    pub storage: String,
    pub storage_saw_token: bool,
}

pub struct Server {
    state: Arc<Mutex<State>>,
    pub address: String,
    pub caches: TempDir,
}

impl Server {
    pub fn start(files: Files) -> Self {
        let state = Arc::new(Mutex::new(State {
            files,
            ..State::default()
        }));
        state.lock().unwrap().storage = listen(state.clone());
        Self {
            address: listen(state.clone()),
            state,
            caches: tempfile::tempdir().unwrap(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn hub(&self) -> Hub {
        hub_at(&self.address, self.caches.path())
    }
}

pub fn hub_at(address: &str, caches: &Path) -> Hub {
    let hub = Hub::from_env().endpoint(address).offline(false).token(None);
    hub.download_dir(caches.join("hub"))
        .cache_dir(caches.join("own"))
}

/// Serves on a new port, and returns its address.
fn listen(state: Arc<Mutex<State>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // A client may hang up first.
            drop(serve(&stream, &state));
        }
    });
    address
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    if request.is_empty() {
        return Ok(());
    }
    let (status, headers, body) = state.lock().unwrap().answer(&request);
    write!(
        stream,
        "HTTP/1.1 {status} Mock\r\nConnection: close\r\n{headers}\r\n"
    )?;
    stream.write_all(&body)
}

/// The status, headers and body.
type Reply = (u16, String, Vec<u8>);

fn bare(status: u16) -> Reply {
    (status, String::new(), Vec::new())
}

impl State {
    fn answer(&mut self, request: &[String]) -> Reply {
        self.requests += 1;
        let header = |start: &str| request.iter().find_map(|line| line.strip_prefix(start));
        let token = header("authorization: Bearer ");
        let path = request[0].split([' ', '?']).nth(1).unwrap();
        let path = path.replace("%20", " ");
        let commit = format!("{:040x}", self.commit);
        if let Some(status) = self.next_statuses.pop_front().flatten().or(self.status) {
            return bare(status);
        }
        if path == format!("/api/models/{REPOSITORY}/revision/main") {
            let files = self.files.keys().map(|name| json!({"rfilename": name}));
            let info = json!({"id": REPOSITORY, "sha": commit, "siblings": Vec::from_iter(files)});
            return (200, String::new(), info.to_string().into());
        }
        if let Some(name) = path.strip_prefix(&format!("/{REPOSITORY}/resolve/{commit}/")) {
            return if self.token == token {
                self.redirect(name)
            } else {
                bare(401)
            };
        }
        let (name, mut headers) = match path[1..].split_once('/') {
            Some(("small", name)) => (name, format!("ETag: W/\"{}\"\r\n", self.hash(name))),
            Some(("storage", name)) => {
                self.storage_saw_token |= token.is_some();
                (name, "ETag: \"0123\"\r\n".into())
            }
            _ => return bare(404),
        };
        let range = header("range: bytes=").filter(|_| !self.ignores_ranges);
        let bytes = range.map_or(0..self.files[name].len(), |range| {
            let (first, last) = range.split_once('-').unwrap();
            first.parse().unwrap()..last.parse::<usize>().unwrap() + 1
        });
        headers += &format!("Content-Length: {}\r\n", bytes.len());
        if request[0].starts_with("HEAD") {
            return (200, headers, Vec::new());
        }
        self.sent.push((name.into(), bytes.clone()));
        let mut body = self.files[name][bytes].to_vec();
        body[0] ^= u8::from(self.corrupts);
        body.truncate(self.cut_after.unwrap_or(usize::MAX));
        (if range.is_some() { 206 } else { 200 }, headers, body)
    }

    /// The hub keeps small files itself. It describes a large one, and sends the client to storage.
    fn redirect(&self, name: &str) -> Reply {
        let path = name.replace(' ', "%20");
        if name.ends_with(".json") {
            return (307, format!("Location: /small/{path}\r\n"), Vec::new());
        }
        let (storage, hash, size) = (&self.storage, self.hash(name), self.files[name].len());
        let headers = format!(
            "Location: {storage}/storage/{path}\r\nX-Linked-Etag: \"{hash}\"\r\nX-Linked-Size: {size}\r\n"
        );
        (302, headers, Vec::new())
    }

    pub fn hash(&self, name: &str) -> String {
        hex::encode(Sha256::digest(&self.files[name]))
    }
}
