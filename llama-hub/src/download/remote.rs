//! Requests to the hub, through hf-hub.

use std::collections::BTreeSet;
use std::time::Duration;

use hf_hub::api::sync::{Api, ApiBuilder};
use hf_hub::{Repo, RepoType};
use serde::Deserialize;

use super::snapshot::CachedRepository;
use super::transfer::{Failure, Transfer, is_hash};
use crate::files::stays_inside;
use crate::settings::Settings;
use crate::{Error, Progress, Result, Stage, files};

/// How long a cached model waits for a hub that does not answer.
const LISTING_TIMEOUT: Duration = Duration::from_secs(15);

/// The head of a repository's main branch.
#[derive(Deserialize)]
pub(super) struct Listing {
    pub(super) sha: String,
    siblings: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    rfilename: String,
}

impl Listing {
    pub(super) fn names(&self) -> BTreeSet<String> {
        self.siblings
            .iter()
            .map(|entry| entry.rfilename.clone())
            .filter(|name| stays_inside(name))
            .collect()
    }
}

pub(super) enum Listed {
    Files(Listing),
    Unreachable(String),
}

pub(super) struct Remote<'a> {
    api: Api,
    transfer: Transfer,
    cache: &'a CachedRepository,
    id: &'a str,
}

impl<'a> Remote<'a> {
    pub(super) fn new(
        settings: &Settings,
        cache: &'a CachedRepository,
        id: &'a str,
    ) -> Result<Self> {
        let token = settings.token.read()?;
        let api = ApiBuilder::from_cache(cache.cache.clone())
            .with_endpoint(settings.endpoint.trim_end_matches('/').into())
            .with_token(token.clone())
            .with_user_agent("llama-rs", env!("CARGO_PKG_VERSION"))
            .build()
            .map_err(|error| Error::Offline {
                repository: id.into(),
                reason: error.to_string(),
            })?;
        Ok(Self {
            api,
            transfer: Transfer::new(token),
            cache,
            id,
        })
    }

    pub(super) fn list(&self) -> Result<Listed> {
        let repository = self.id.into();
        let request = self.api.model(self.id.into()).info_request();
        match request.timeout(LISTING_TIMEOUT).call() {
            Ok(response) => Ok(match response.into_json::<Listing>() {
                Ok(listing) if is_hash(&listing.sha) => Listed::Files(listing),
                // A captive portal answers like this.
                _ => Listed::Unreachable("the reply was not a list of files".into()),
            }),
            Err(ureq::Error::Status(status @ (401 | 404), _)) => {
                Err(Error::NoSuchRepository { repository, status })
            }
            Err(ureq::Error::Status(status @ 403, _)) => Err(Error::Denied { repository, status }),
            Err(error) => Ok(Listed::Unreachable(error.to_string())),
        }
    }

    /// Makes `file` present in the snapshot of the listed commit.
    pub(super) fn fetch(
        &self,
        listing: &Listing,
        file: &str,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<()> {
        let path = self.cache.snapshot_folder(&listing.sha).join(file);
        if path.is_file() {
            return Ok(());
        }
        let commit = Repo::with_revision(self.id.into(), RepoType::Model, listing.sha.clone());
        let url = self.api.repo(commit).url(
            &file
                .replace('%', "%25")
                .replace('#', "%23")
                .replace('?', "%3F"),
        );
        let blob = self
            .transfer
            .describe(&url)
            .map_err(|failure| self.explain(file, failure))?;
        let _lock = files::lock(&self.cache.lock_path(&blob.name))?;
        let blob_path = self.cache.blob_path(&blob.name);
        // Most commits leave the weights alone, so another snapshot may have brought the blob.
        if !blob_path.is_file() {
            files::create_parent(&blob_path)?;
            let mut report = |done| {
                progress(Progress {
                    stage: Stage::Download,
                    name: file,
                    done,
                    total: blob.size,
                })
            };
            self.transfer
                .download(&url, &blob, &blob_path, &mut report)
                .map_err(|failure| self.explain(file, failure))?;
        }
        self.cache.link(&listing.sha, file, &blob.name)
    }

    fn explain(&self, file: &str, failure: Failure) -> Error {
        let repository = self.id.into();
        let reason = match failure {
            Failure::Local(error) => return error,
            Failure::Status(status @ (401 | 403)) => return Error::Denied { repository, status },
            Failure::Status(status) => format!("HTTP {status}"),
            Failure::Remote(reason) => reason,
        };
        Error::Download {
            repository,
            file: file.into(),
            reason,
        }
    }
}
