//! Calibrates a model on the built-in text, once for each range of positions.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::calibration::Span;
use super::settings::CalibrationSource;
use super::{Calibration, Defer, KvCache};
use crate::stored::Provenance;
use crate::{Batch, Context, ContextOptions, Error, Model, Result};

/// Prose, code and several languages, in short turns so that any prefix is a mixture.
const TEXT: &str = include_str!("calibration.txt");
const TOKENS: usize = 384;
/// Small passes, so that progress shows.
const PASS: usize = 64;
const MIN_POSITIONS: usize = 512;
/// Raise this when the text or the method changes, so that folders are filled afresh.
const REVISION: u32 = 2;

/// A model's automatic calibrations, by their range of positions.
pub(crate) type Calibrations = Mutex<BTreeMap<Span, Calibration>>;

impl Model {
    /// The calibration that a compressed cache with these options gets by default.
    ///
    /// The first call for a context size, rounded up to a power of two, evaluates 384 tokens and
    /// reports to [`ContextOptions::progress`]. Later calls return the same result at once.
    pub fn calibrate(&self, options: &ContextOptions) -> Result<Calibration> {
        let span = self.span(options)?;
        // Held throughout, so that contexts which are created together calibrate once.
        let mut known = self
            .calibrations()
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(calibration) = known.get(&span) {
            return Ok(calibration.clone());
        }
        let folder = options.kv_cache.calibration_folder.as_ref();
        let calibration = match folder.zip(self.identity().digest) {
            Some((folder, digest)) => self.calibrate_through(folder, digest, options, span)?,
            None => self.observe(options, span)?,
        };
        known.insert(span, calibration.clone());
        Ok(calibration)
    }

    fn span(&self, options: &ContextOptions) -> Result<Span> {
        let params = options.to_params(self)?;
        let cells = params.n_ctx / params.n_seq_max;
        Ok(Span {
            positions: options
                .capacity(self)
                .next_power_of_two()
                .max(MIN_POSITIONS),
            long_rope: self.short_rope_limit().is_some_and(|limit| cells > limit),
        })
    }

    /// A LongRoPE model, such as Phi-3, rotates all its keys by other angles where a sequence has
    /// more cells than this. `None` for a model of another kind.
    pub(crate) fn short_rope_limit(&self) -> Option<u32> {
        let scaling: Option<String> = self.setting("rope.scaling.type");
        self.setting("rope.scaling.original_context_length")
            .filter(|_| matches!(scaling.as_deref(), None | Some("longrope")))
    }

    pub(crate) fn calibration_for(&self, options: &ContextOptions) -> Result<Option<Calibration>> {
        match &options.kv_cache.calibration {
            _ if !options.kv_cache.is_compressed() => Ok(None),
            CalibrationSource::Off | CalibrationSource::Observe(_) => Ok(None),
            CalibrationSource::Automatic => self.calibrate(options).map(Some),
            CalibrationSource::Given(calibration) => {
                let flaw = match calibration.check_serves(self, options.capacity(self))? {
                    Provenance::Proved
                        if calibration.span().long_rope == self.span(options)?.long_rope =>
                    {
                        return Ok(Some(calibration.clone()));
                    }
                    Provenance::Proved => "is for a context with other LongRoPE factors",
                    _ => "does not prove which model it is for",
                };
                tracing::warn!(
                    "calibrating again, because the given calibration {flaw}: save a new one from \
                     `Model::calibrate`"
                );
                self.calibrate(options).map(Some)
            }
        }
    }

    /// The folder only saves time, so trouble with it stops nothing.
    fn calibrate_through(
        &self,
        folder: &Path,
        digest: u64,
        options: &ContextOptions,
        span: Span,
    ) -> Result<Calibration> {
        let (positions, long) = (span.positions, if span.long_rope { "-long" } else { "" });
        let path = folder.join(format!(
            "{digest:016x}-{positions}{long}-{REVISION}.calibration"
        ));
        match Calibration::load(&path)
            .and_then(|found| found.check_serves(self, positions).map(|_| found))
        {
            Ok(found) => return Ok(found),
            Err(error) if path.exists() => {
                tracing::warn!("calibrating again to replace {}: {error}", path.display())
            }
            Err(_) => {}
        }
        let calibration = self.observe(options, span)?;
        let created = fs::create_dir_all(folder).map_err(|error| Error::io(folder, error));
        if let Err(error) = created.and_then(|()| calibration.save(&path)) {
            tracing::warn!("cannot keep the calibration for later runs: {error}");
        }
        Ok(calibration)
    }

    fn observe(&self, options: &ContextOptions, span: Span) -> Result<Calibration> {
        // With every row in the window, the types play no part in the result.
        let [keys, values] = options.kv_cache.types;
        let cache = if options.kv_cache.is_compressed() {
            KvCache::pair(keys, values)
        } else {
            KvCache::new(super::KvType::Q8_0)
        };
        let cache = KvCache {
            calibration: CalibrationSource::Observe(span.positions),
            on_cpu: options.kv_cache.on_cpu,
            ..cache.defer(Defer::Window(TOKENS))
        };
        // llama.cpp chooses LongRoPE's factors by the size of the context.
        let limit = self.short_rope_limit().filter(|_| span.long_rope);
        let scratch = ContextOptions::new()
            .context_size(TOKENS.max(limit.map_or(0, |limit| limit as usize + 1)))
            .micro_batch(PASS)
            .threads(options.threads)
            .kv_cache(cache);
        let mut context = Context::with_params(self, &scratch, scratch.to_params(self)?)?;
        if context.kv.caches.is_some() {
            context.set_cancel(&options.watcher.cancel);
            let mut tokens = self.tokenizer().encode_prompt(TEXT)?;
            tokens.truncate(TOKENS.min(ContextOptions::new().capacity(self)));
            for (pass, chunk) in tokens.chunks(PASS).enumerate() {
                options
                    .watcher
                    .report((pass * PASS) as f32 / tokens.len() as f32)?;
                context.decode(Batch::new().extend(0, chunk, false))?;
            }
            context.synchronize("calibrate")?;
            options.watcher.report(1.0)?;
        }
        let statistics = context.kv.caches.as_ref().map(|caches| caches.statistics());
        let statistics = statistics
            .transpose()
            .map_err(|error| Error::runtime("calibrate", error))?;
        Calibration::new(self.identity(), span, statistics.unwrap_or_default())
    }
}
