//! Brings the files of a repository's model into the Hugging Face cache.

mod background;
mod blob;
mod choice;
mod client;
mod failure;
mod remote;
mod snapshot;

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::import::{self, CONFIG, INDEX, Import, SETTINGS_FILES, SINGLE_FILE, ShardHeader};
use crate::progress::Progress;
use crate::quantizer::Quantizer;
use crate::settings::Settings;
use crate::weights::Weights;
use client::Client;
use failure::Failure;
use remote::Remote;
use snapshot::{CachedRepository, Snapshot};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    Any,
    Safetensors,
}

/// A model on this machine.
pub(crate) enum Files<'q> {
    Gguf(PathBuf),
    Safetensors(Import<'q>),
}

pub(crate) struct Request<'a, 'q> {
    /// `owner/repo`.
    pub(crate) id: &'a str,
    /// What follows the colon in the model's name.
    pub(crate) variant: Option<&'a str>,
    pub(crate) wanted: Wanted,
    /// The type to import safetensors as, unless `variant` names one.
    pub(crate) weights: Weights,
    pub(crate) quantizer: &'q dyn Quantizer,
}

impl<'q> Request<'_, 'q> {
    /// Fetches from the head of the main branch. If the hub does not answer, or no longer shows the
    /// repository, uses the last complete fetch.
    pub(crate) fn fetch(
        &self,
        settings: &Settings,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Files<'q>> {
        let id = self.id;
        let cache =
            CachedRepository::new(settings.hub_cache.as_ref().ok_or(Error::NoCacheFolder)?, id)?;
        let cached = self.cached(&cache);
        if settings.offline {
            let reason = "offline mode is on (HF_HUB_OFFLINE)";
            return cached.map_err(|lack| self.offline(reason.into(), lack));
        }
        // A cached model does not wait for retries.
        let client = Client::new(settings, id, cached.is_err());
        let failure = match client.and_then(|client| client.list()) {
            Ok(listing) => {
                let remote = Remote::new(settings, &cache, id, &listing.commit);
                let snapshot = Snapshot {
                    folder: cache.snapshot_folder(&listing.commit),
                    files: listing.files,
                };
                let fetched = self.gather(&snapshot, Some(&remote), progress);
                cache.remove_abandoned_downloads();
                match fetched {
                    Ok(files) => return cache.set_main(&listing.commit).map(|()| files),
                    // Anyone may list a gated repository.
                    Err(Error::Denied { status, .. }) if cached.is_ok() => Failure::Status(status),
                    Err(error) => return Err(error),
                }
            }
            Err(failure) => failure,
        };

        let repository = id.into();
        match (failure, cached) {
            (Failure::Local(error), _) => Err(error),
            (failure, Ok(files)) => {
                tracing::warn!("using the cached copy of {id}, because the hub failed: {failure}");
                Ok(files)
            }
            (Failure::Status(status @ (401 | 404)), _) => {
                Err(Error::NoSuchRepository { repository, status })
            }
            (Failure::Status(status @ 403), _) => Err(Error::Denied { repository, status }),
            (failure, Err(lack)) => {
                Err(self.offline(format!("the hub did not answer: {failure}"), lack))
            }
        }
    }

    /// The model in the first snapshot that has it whole; or what is wrong with the first, if any.
    fn cached(&self, cache: &CachedRepository) -> Result<Files<'q>, Option<Error>> {
        let mut first_error = None;
        for snapshot in cache.snapshots() {
            match self.gather(&snapshot, None, &mut |_| {}) {
                Ok(files) => return Ok(files),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error)
    }

    /// The error for a model that neither the hub nor the cache can give.
    fn offline(&self, reason: String, cache_error: Option<Error>) -> Error {
        let reason = match cache_error {
            Some(Error::Choice { choices, .. }) => {
                format!("{reason}; the cache has {}", choices.join(", "))
            }
            Some(Error::Incomplete { missing, .. }) => {
                format!("{reason}; the cache has no {missing}")
            }
            Some(error) => return error,
            None => reason,
        };
        Error::Offline {
            repository: self.id.into(),
            reason,
        }
    }

    /// Picks the model's files from `snapshot`, and fetches them from `remote` if there is one.
    fn gather(
        &self,
        snapshot: &Snapshot,
        remote: Option<&Remote<'_>>,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Files<'q>> {
        let folder = &snapshot.folder;
        let has = |file: &str| snapshot.files.contains(file);
        let require = |file: &String| has(file).then_some(()).ok_or_else(|| self.lacks(file));
        let mut fetch = |file: &str| remote.map_or(Ok(()), |remote| remote.fetch(file, progress));

        let models = choice::gguf_models(&snapshot.files);
        if self.wanted == Wanted::Any && !models.is_empty() {
            let parts = choice::choose(self.id, &models, self.variant)?.parts();
            parts.iter().try_for_each(require)?;
            parts.iter().try_for_each(|part| fetch(part))?;
            return Ok(Files::Gguf(folder.join(&parts[0])));
        }

        if !has(CONFIG) || !(has(SINGLE_FILE) || has(INDEX)) {
            return Err(self.lacks(match self.wanted {
                Wanted::Any => "GGUF file, nor safetensors weights with a config.json",
                Wanted::Safetensors => "safetensors weights with a config.json to import",
            }));
        }
        let model = Import {
            folder: folder.clone(),
            origin: self.id.into(),
            weights: self.named_weights()?.unwrap_or(self.weights),
            quantizer: self.quantizer,
        };
        // Each check comes as early as it can, so that little is fetched only to be refused.
        fetch(CONFIG)?;
        import::check_architecture(folder)?;
        let needed = |file: &&str| has(file) && !(*file == INDEX && has(SINGLE_FILE));
        SETTINGS_FILES
            .into_iter()
            .filter(needed)
            .try_for_each(&mut fetch)?;
        let (pooling, shards) = (import::pooling_file(folder)?, import::shard_names(folder)?);
        pooling.iter().chain(&shards).try_for_each(require)?;
        pooling.iter().try_for_each(|file| fetch(file))?;
        let is_here = |file: &str| folder.join(file).is_file();
        if let Some(remote) = remote
            && !shards.iter().all(|file| is_here(file))
        {
            model.check(&mut |file| match is_here(file) {
                true => ShardHeader::from_file(folder, file),
                false => remote.shard_header(file),
            })?;
        }
        shards.iter().try_for_each(|file| fetch(file))?;
        Ok(Files::Safetensors(model))
    }

    fn named_weights(&self) -> Result<Option<Weights>> {
        let parse = |name: &str| {
            name.parse().map_err(|_| Error::Choice {
                repository: self.id.into(),
                problem: format!("has safetensors, which cannot be imported as `{name}`"),
                choices: Weights::ALL.map(|weights| weights.to_string()).into(),
            })
        };
        self.variant.map(parse).transpose()
    }

    fn lacks(&self, missing: &str) -> Error {
        Error::Incomplete {
            repository: self.id.into(),
            missing: missing.into(),
        }
    }
}
