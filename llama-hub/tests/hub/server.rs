//! A mock of the hub on the loopback interface, with one repository.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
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
    /// Refuses files to requests without this token.
    pub token: Option<&'static str>,
    /// Hangs up after this many bytes of a file.
    pub cut_after: Option<usize>,
    pub corrupts: bool,
    pub ignores_ranges: bool,
    pub requests: usize,
    /// The name and first byte of each file that was sent.
    pub sent: Vec<(String, usize)>,
}

pub struct Server {
    state: Arc<Mutex<State>>,
    address: String,
    pub caches: TempDir,
}

impl Server {
    pub fn start(files: Files) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            files,
            ..State::default()
        }));
        let (shared, origin) = (state.clone(), address.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client may hang up first.
                drop(serve(&stream, &origin, &shared));
            }
        });
        let caches = tempfile::tempdir().unwrap();
        Self {
            state,
            address,
            caches,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn hub(&self) -> Hub {
        let hub = Hub::from_env()
            .endpoint(&self.address)
            .offline(false)
            .token(None);
        hub.download_dir(self.caches.path().join("hub"))
            .cache_dir(self.caches.path().join("own"))
    }
}

fn serve(mut stream: &TcpStream, origin: &str, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let (status, headers, body) = state.lock().unwrap().answer(&request, origin);
    write!(
        stream,
        "HTTP/1.1 {status} Mock\r\nConnection: close\r\n{headers}\r\n"
    )?;
    stream.write_all(&body)
}

impl State {
    /// The status, headers and body. Like the hub, it redirects downloads to storage.
    fn answer(&mut self, request: &[String], origin: &str) -> (u16, String, Vec<u8>) {
        self.requests += 1;
        let bare = |status| (status, String::new(), Vec::new());
        let header = |start: &str| request.iter().find_map(|line| line.strip_prefix(start));
        let path = request[0].split(' ').nth(1).unwrap().replace("%20", " ");
        let commit = format!("{:040x}", self.commit);
        if let Some(status) = self.status {
            return bare(status);
        }
        if path == format!("/api/models/{REPOSITORY}/revision/main") {
            let files: Vec<_> = self
                .files
                .keys()
                .map(|name| json!({"rfilename": name}))
                .collect();
            return (
                200,
                String::new(),
                json!({"sha": commit, "siblings": files}).to_string().into(),
            );
        }
        if let Some(name) = path.strip_prefix(&format!("/{REPOSITORY}/resolve/{commit}/")) {
            if self.token != header("Authorization: Bearer ") {
                return bare(401);
            }
            let (hash, size) = (
                hex::encode(Sha256::digest(&self.files[name])),
                self.files[name].len(),
            );
            let name = name.replace(' ', "%20");
            let headers = format!(
                "Location: {origin}/storage/{name}\r\nX-Linked-Etag: \"{hash}\"\r\nX-Linked-Size: {size}\r\n"
            );
            return (302, headers, Vec::new());
        }
        let Some(name) = path.strip_prefix("/storage/") else {
            return bare(404);
        };
        let range = header("Range: bytes=").filter(|_| !self.ignores_ranges);
        let start = range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        self.sent.push((name.into(), start));
        let mut body = self.files[name][start..].to_vec();
        let headers = format!("Content-Length: {}\r\n", body.len());
        body[0] ^= u8::from(self.corrupts);
        body.truncate(self.cut_after.unwrap_or(usize::MAX));
        (if range.is_some() { 206 } else { 200 }, headers, body)
    }
}
