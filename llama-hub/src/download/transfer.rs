//! Fetches the bytes of one file: resumably, and checked before they get their name.
//!
//! hf-hub's own transfer is not used. It needs headers on a ranged GET that mirrors send only for
//! HEAD, waits forever on a stalled connection, and accepts a reply of any length.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::Error;

const STALL_TIMEOUT: Duration = Duration::from_secs(120);
const PARTIAL_CONTENT: u16 = 206;
const MAX_REDIRECTS: usize = 5;
const SHA256_DIGITS: usize = 64;

/// The contents of a file, as the hub describes them.
pub(super) struct Blob {
    /// The SHA-256 of a large file. A small one has git's name for it, and only its size is checked.
    pub(super) name: String,
    pub(super) size: u64,
}

/// Hashes from the server become file names, so they must be nothing more.
pub(super) fn is_hash(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) enum Failure {
    Status(u16),
    Remote(String),
    Local(Error),
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Status(status, _) => Self::Status(status),
            ureq::Error::Transport(error) => Self::Remote(error.to_string()),
        }
    }
}

pub(super) struct Transfer {
    following: ureq::Agent,
    not_following: ureq::Agent,
    token: Option<String>,
}

impl Transfer {
    pub(super) fn new(token: Option<String>) -> Self {
        let agent = || {
            ureq::builder()
                .try_proxy_from_env(true)
                .redirect_auth_headers(ureq::RedirectAuthHeaders::SameHost)
                .timeout_read(STALL_TIMEOUT)
                .user_agent(concat!("llama-rs/", env!("CARGO_PKG_VERSION")))
        };
        Self {
            following: agent().build(),
            not_following: agent().redirects(0).build(),
            token,
        }
    }

    fn with_headers(&self, request: ureq::Request) -> ureq::Request {
        let request = request.set("Accept-Encoding", "identity");
        match &self.token {
            Some(token) => request.set("Authorization", &format!("Bearer {token}")),
            None => request,
        }
    }

    /// Follows redirects within the hub. The one that leaves it, for storage, describes the file.
    pub(super) fn describe(&self, url: &str) -> Result<Blob, Failure> {
        let mut url = url.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let response = self.with_headers(self.not_following.head(&url)).call()?;
            let location = response.header("Location");
            if let Some(path) = location.filter(|location| location.starts_with('/')) {
                let origin: Vec<&str> = url.split('/').take(3).collect();
                url = origin.join("/") + path;
                continue;
            }
            let tag = response.header("X-Linked-Etag").or(response.header("ETag"));
            let name = tag
                .map(|tag| tag.trim_start_matches("W/").trim_matches('"'))
                .filter(|name| is_hash(name));
            let size = response.header("X-Linked-Size").or(response
                .header("Content-Length")
                .filter(|_| location.is_none()));
            return match (name, size.and_then(|size| size.parse().ok())) {
                (Some(name), Some(size)) => Ok(Blob {
                    name: name.into(),
                    size,
                }),
                _ => Err(Failure::Remote(
                    "the server gave no hash and size for it".into(),
                )),
            };
        }
        Err(Failure::Remote("too many redirects".into()))
    }

    /// Downloads `blob` to `path`, reporting the bytes held so far. The caller holds its lock.
    pub(super) fn download(
        &self,
        url: &str,
        blob: &Blob,
        path: &Path,
        report: &mut dyn FnMut(u64),
    ) -> Result<(), Failure> {
        let partial = path.with_extension("incomplete");
        let local = |error| Failure::Local(Error::io(&partial)(error));
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&partial)
            .map_err(local)?;
        let mut hash = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        let mut held = 0;
        while let count @ 1.. = file.read(&mut buffer).map_err(local)? {
            hash.update(&buffer[..count]);
            held += count as u64;
        }

        if held != blob.size {
            let resuming = (1..blob.size).contains(&held);
            let request = self.with_headers(self.following.get(url));
            let response = if resuming {
                request.set("Range", &format!("bytes={held}-"))
            } else {
                request
            }
            .call()?;
            if !resuming || response.status() != PARTIAL_CONTENT {
                file.set_len(0)
                    .and_then(|()| file.rewind())
                    .map_err(local)?;
                (held, hash) = (0, Sha256::new());
            }
            // One byte too many is enough to know that the reply is not the file.
            let mut body = response
                .into_reader()
                .take((blob.size - held).saturating_add(1));
            let broken = |cause: &dyn ToString| {
                Failure::Remote(format!("{}; run again to resume", cause.to_string()))
            };
            loop {
                let received = match body.read(&mut buffer) {
                    Ok(0) if held < blob.size => return Err(broken(&"the reply ended early")),
                    Ok(0) => break,
                    Ok(count) => &buffer[..count],
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    Err(error) => return Err(broken(&error)),
                };
                file.write_all(received).map_err(local)?;
                hash.update(received);
                held += received.len() as u64;
                if held < blob.size {
                    report(held);
                }
            }
        }

        file.sync_all().map_err(local)?;
        drop(file);
        if held != blob.size
            || (blob.name.len() == SHA256_DIGITS && hex::encode(hash.finalize()) != blob.name)
        {
            fs::remove_file(&partial).map_err(local)?;
            return Err(Failure::Remote(
                "its size or checksum is not the one announced; run again to start over".into(),
            ));
        }
        fs::rename(&partial, path).map_err(local)?;
        report(held);
        Ok(())
    }
}
