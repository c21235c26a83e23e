//! The files of one commit on the hub, and their transfer into the cache.

use std::cell::OnceCell;
use std::path::Path;

use super::blob::{Blob, PartialBlob};
use super::client::Client;
use super::failure::Failure;
use super::snapshot::CachedRepository;
use crate::error::{Error, Result};
use crate::files::lock;
use crate::import::ShardHeader;
use crate::progress::{Progress, Stage};
use crate::settings::Settings;

pub(super) struct Remote<'a> {
    settings: &'a Settings,
    cache: &'a CachedRepository,
    id: &'a str,
    commit: &'a str,
    /// Most runs find every file in the cache, and need none.
    client: OnceCell<Client>,
}

impl<'a> Remote<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        cache: &'a CachedRepository,
        id: &'a str,
        commit: &'a str,
    ) -> Self {
        Self {
            settings,
            cache,
            id,
            commit,
            client: OnceCell::new(),
        }
    }

    /// Makes `file` present in the commit's snapshot.
    pub(super) fn fetch(&self, file: &str, progress: &mut dyn FnMut(Progress<'_>)) -> Result<()> {
        if self.cache.snapshot_folder(self.commit).join(file).is_file() {
            return Ok(());
        }
        let blob = self.describe(file)?;
        let _lock = lock(&self.cache.lock_path(&blob.name))?;
        let path = self.cache.blob_path(&blob.name);
        // Most commits leave the weights alone, so another snapshot may have brought the blob.
        if !path.is_file() {
            let mut report = |done| {
                progress(Progress {
                    stage: Stage::Download,
                    name: file,
                    done,
                    total: blob.size,
                })
            };
            self.download(file, &blob, &path, &mut report)
                .map_err(self.explain(file))?;
        }
        self.cache.link(self.commit, file, &blob.name)
    }

    /// Reads a safetensors file's table of tensors, and none of its weights.
    pub(super) fn shard_header(&self, file: &str) -> Result<ShardHeader> {
        let size = self.describe(file)?.size;
        ShardHeader::read(&Path::new(self.id).join(file), size, |length| {
            self.read_start(file, length).map_err(self.explain(file))
        })
    }

    fn client(&self) -> Result<&Client, Failure> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::new(self.settings, self.id, true)?;
        Ok(self.client.get_or_init(|| client))
    }

    fn describe(&self, file: &str) -> Result<Blob> {
        self.client()
            .and_then(|client| client.describe(self.commit, file))
            .map_err(self.explain(file))
    }

    fn read_start(&self, file: &str, length: u64) -> Result<Vec<u8>, Failure> {
        let (_, mut chunks) = self.client()?.read(self.commit, file, Some(0..length))?;
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < length {
            bytes.extend_from_slice(&chunks.next().unwrap_or_else(|| Err(ended_early()))?);
        }
        bytes.truncate(length as usize);
        Ok(bytes)
    }

    /// Reports the bytes held so far. The caller holds the blob's lock.
    fn download(
        &self,
        file: &str,
        blob: &Blob,
        path: &Path,
        report: &mut dyn FnMut(u64),
    ) -> Result<(), Failure> {
        let client = self.client()?;
        let mut partial = PartialBlob::open(path)?;
        let held = partial.length();
        if held != blob.size {
            let rest = (1..blob.size).contains(&held).then_some(held..blob.size);
            let resumed = rest.map(|rest| client.read(self.commit, file, Some(rest)));
            let mut chunks = match resumed.transpose()? {
                Some((length, chunks)) if length == Some(blob.size - held) => chunks,
                // There is nothing to resume, or the server ignored the range.
                other => {
                    drop(other);
                    partial.clear()?;
                    client.read(self.commit, file, None)?.1
                }
            };
            while partial.length() < blob.size {
                let chunk = chunks.next().unwrap_or_else(|| Err(ended_early()));
                let resumable = |cause| Failure::Remote(format!("{cause}; run again to resume"));
                partial.append(&chunk.map_err(resumable)?)?;
                if partial.length() < blob.size {
                    report(partial.length());
                }
            }
        }
        partial.finish(blob, path)?;
        report(blob.size);
        Ok(())
    }

    fn explain(&self, file: &str) -> impl Fn(Failure) -> Error {
        move |failure| match failure {
            Failure::Local(error) => error,
            Failure::Status(status @ (401 | 403)) => Error::Denied {
                repository: self.id.into(),
                status,
            },
            _ => Error::Download {
                repository: self.id.into(),
                file: file.into(),
                reason: failure.to_string(),
            },
        }
    }
}

fn ended_early() -> Failure {
    Failure::Remote("the reply ended early".into())
}
