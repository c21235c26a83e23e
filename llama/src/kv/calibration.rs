//! A calibration, and its stored form.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use llama_kernels::ChannelStatistics;
use llama_runtime::cache::Statistics;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::error::require;
use crate::model::identity::Identity;
use crate::stored::{self, Envelope, Provenance};
use crate::{Model, Result};

/// The payload has three `f32` for each channel: its mean, deviation and weight.
const ENVELOPE: Envelope = Envelope {
    what: "calibration",
    magic: b"LRSCALIB",
    version: 1,
};

/// The contexts that a calibration is made for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Span {
    pub positions: usize,
    /// Whether they are long enough for LongRoPE's second set of factors.
    #[serde(default)]
    pub long_rope: bool,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    model: Identity,
    #[serde(flatten)]
    span: Span,
    /// Each layer's number, and how many channels its keys and its values have over all heads.
    layers: Vec<(i32, [usize; 2])>,
}

/// The mean, spread and importance of each channel of a model's keys and values, over a range of
/// positions. It serves every compressed type. Made by [`Model::calibrate`]; clones are cheap.
#[derive(Clone, PartialEq)]
pub struct Calibration {
    model: Identity,
    span: Span,
    statistics: Arc<Statistics>,
}

// Every number is finite.
impl Eq for Calibration {}

impl Calibration {
    pub(super) fn new(model: Identity, span: Span, statistics: Statistics) -> Result<Self> {
        // The bound keeps the products of conditioning finite.
        let usable = |channel: &ChannelStatistics| {
            [channel.mean, channel.deviation, channel.weight]
                .iter()
                .all(|x| x.abs() < 1e15)
        };
        if !statistics.values().flatten().flatten().all(usable) {
            return Err(ENVELOPE.refusal("met keys or values that are huge or not numbers"));
        }
        Ok(Self {
            model,
            span,
            statistics: Arc::new(statistics),
        })
    }

    /// The longest context that it serves, in tokens.
    pub fn positions(&self) -> usize {
        self.span.positions
    }

    /// The stored form, which every later release reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let layers = self
            .statistics
            .iter()
            .map(|(&layer, sides)| (layer, sides.each_ref().map(Vec::len)));
        let mut bytes = ENVELOPE.begin(&Header {
            model: self.model,
            span: self.span,
            layers: layers.collect(),
        });
        self.payload().for_each(|side| bytes.extend(side));
        stored::seal(bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, mut payload): (Header, _) = ENVELOPE.open(bytes)?;
        let mut take = |channels: usize| {
            let bytes =
                payload.split_off(..channels.saturating_mul(size_of::<ChannelStatistics>()));
            bytes
                .map(bytemuck::pod_collect_to_vec)
                .ok_or_else(|| ENVELOPE.refusal("has fewer channels than its header states"))
        };
        let layers = header
            .layers
            .into_iter()
            .map(|(layer, [keys, values])| Ok((layer, [take(keys)?, take(values)?])));
        Self::new(header.model, header.span, layers.collect::<Result<_>>()?)
    }

    /// Writes a file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        stored::write_atomically(path.as_ref(), &self.to_bytes())
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&ENVELOPE.read(path.as_ref())?)
    }

    fn payload(&self) -> impl Iterator<Item = &[u8]> {
        self.statistics
            .values()
            .flatten()
            .map(|side| bytemuck::cast_slice(side))
    }

    /// Rows can be shared between caches whose calibrations agree in this.
    pub(crate) fn hash(&self) -> u64 {
        self.payload().fold(0, XxHash3_64::oneshot_with_seed)
    }

    pub(super) fn span(&self) -> Span {
        self.span
    }

    pub(super) fn statistics(&self) -> Arc<Statistics> {
        self.statistics.clone()
    }

    pub(super) fn check_serves(&self, model: &Model, capacity: usize) -> Result<Provenance> {
        let provenance = ENVELOPE.provenance(self.model, model)?;
        let positions = self.span.positions;
        require!(
            capacity <= positions,
            "the calibration serves contexts of up to {positions} tokens, not {capacity}"
        );
        Ok(provenance)
    }
}

impl fmt::Debug for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Calibration")
            .field("positions", &self.span.positions)
            .finish_non_exhaustive()
    }
}
