//! Brings the files of a repository's model into the Hugging Face cache.

mod choice;
mod remote;
mod snapshot;
mod transfer;

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::import::{self, CONFIG, INDEX, Import, SETTINGS_FILES, SINGLE_FILE};
use crate::progress::Progress;
use crate::quantizer::Quantizer;
use crate::settings::Settings;
use crate::weights::Weights;
use remote::{Listed, Remote};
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
    /// Fetches from the head of the main branch; without the hub, uses the last complete fetch.
    pub(crate) fn fetch(
        &self,
        settings: &Settings,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Files<'q>> {
        let id = self.id;
        let cache =
            CachedRepository::new(settings.hub_cache.as_ref().ok_or(Error::NoCacheFolder)?, id)?;
        if settings.offline {
            return self.cached(&cache, "offline mode is on (HF_HUB_OFFLINE)".into());
        }
        let remote = Remote::new(settings, &cache, id)?;
        match remote.list()? {
            Listed::Files(listing) => {
                let snapshot = Snapshot {
                    folder: cache.snapshot_folder(&listing.sha),
                    files: listing.names(),
                };
                let fetched = self.gather(&snapshot, &mut |file| {
                    remote.fetch(&listing, file, progress)
                })?;
                cache.set_main(&listing.sha)?;
                Ok(fetched)
            }
            Listed::Unreachable(reason) => {
                let fetched = self.cached(&cache, format!("the hub did not answer: {reason}"))?;
                tracing::warn!(
                    "using the cached copy of {id}, because the hub did not answer: {reason}"
                );
                Ok(fetched)
            }
        }
    }

    fn cached(&self, cache: &CachedRepository, reason: String) -> Result<Files<'q>> {
        let offline = |reason| Error::Offline {
            repository: self.id.into(),
            reason,
        };
        let mut failure = None;
        for snapshot in cache.snapshots() {
            match self.gather(&snapshot, &mut |_| Ok(())) {
                Ok(fetched) => return Ok(fetched),
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        Err(match failure {
            Some(Error::Choice { choices, .. }) => {
                offline(format!("{reason}; the cache has {}", choices.join(", ")))
            }
            Some(Error::Incomplete { missing, .. }) => {
                offline(format!("{reason}; the cache has no {missing}"))
            }
            Some(error) => error,
            None => offline(reason),
        })
    }

    /// Picks the model's files from `snapshot`, and has `fetch` make each one present.
    fn gather(
        &self,
        snapshot: &Snapshot,
        fetch: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Files<'q>> {
        let lacks = |missing: &str| Error::Incomplete {
            repository: self.id.into(),
            missing: missing.into(),
        };
        let has = |file: &str| snapshot.files.contains(file);
        let models = choice::gguf_models(&snapshot.files);
        if self.wanted == Wanted::Any && !models.is_empty() {
            let parts = choice::choose(self.id, &models, self.variant)?.parts();
            if let Some(part) = parts.iter().find(|part| !has(part)) {
                return Err(lacks(part));
            }
            parts.iter().try_for_each(|part| fetch(part))?;
            return Ok(Files::Gguf(snapshot.folder.join(&parts[0])));
        }

        if !has(CONFIG) || !(has(SINGLE_FILE) || has(INDEX)) {
            return Err(lacks(match self.wanted {
                Wanted::Any => "GGUF file, nor safetensors weights with a config.json",
                Wanted::Safetensors => "safetensors weights with a config.json to import",
            }));
        }
        let weights = self
            .variant
            .map(str::parse)
            .transpose()
            .map_err(|_| Error::Choice {
                repository: self.id.into(),
                problem: format!(
                    "has safetensors, which cannot be imported as `{}`",
                    self.variant.unwrap_or_default()
                ),
                choices: Weights::ALL.map(|weights| weights.to_string()).into(),
            })?;
        // Gigabytes are not fetched only to be refused.
        fetch(CONFIG)?;
        import::check_architecture(&snapshot.folder)?;
        let needed = |file: &&str| has(file) && !(*file == INDEX && has(SINGLE_FILE));
        SETTINGS_FILES
            .into_iter()
            .filter(needed)
            .try_for_each(&mut *fetch)?;
        for file in import::pooling_file(&snapshot.folder)?
            .into_iter()
            .chain(import::shard_names(&snapshot.folder)?)
        {
            if !has(&file) {
                return Err(lacks(&file));
            }
            fetch(&file)?;
        }
        Ok(Files::Safetensors(Import {
            folder: snapshot.folder.clone(),
            origin: self.id.into(),
            weights: weights.unwrap_or(self.weights),
            quantizer: self.quantizer,
        }))
    }
}
