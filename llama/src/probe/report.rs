//! What a probe finds.

use std::fmt;

use serde::Serialize;

use crate::KvCache;

/// How a context runs. It displays as a short report.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Probe {
    /// The cache's settings, with the types that a budget chose.
    pub kv_cache: KvCache,
    /// Every layer, in order.
    pub layers: Vec<LayerProbe>,
    /// The memory on each device. The CPU is last.
    pub memory: Vec<DeviceMemory>,
    /// The runs of work on one device in a generation step: 1 on the CPU, 2 wholly on a GPU.
    pub graph_splits: usize,
    /// The same for a full micro-batch.
    pub prefill_graph_splits: usize,
    /// The nodes of a generation step that expand cached rows.
    pub cast_nodes: usize,
    /// The matrices that a GPU hands back to the CPU.
    pub cpu_weights: Vec<CpuWeights>,
    /// Where the context departs from the usual, and why.
    pub notes: Vec<String>,
}

/// How one layer attends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LayerProbe {
    /// The device that runs its attention when generating; without attention, the layer's device.
    pub device: String,
    /// Its path in a generation step.
    pub attention: AttentionPath,
    /// Its path for a full micro-batch.
    pub prefill: AttentionPath,
    /// Why either is [`Dequantize`](AttentionPath::Dequantize).
    pub reason: Option<String>,
}

/// How attention reads the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AttentionPath {
    /// A kernel reads the rows as they are stored.
    Native,
    /// The rows in use are expanded to f16 on every pass, on the same device.
    Dequantize,
    /// The layer has no attention.
    None,
}

/// The bytes that a context and its model take on one device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceMemory {
    /// The device's name.
    pub device: String,
    /// Weights, which contexts share.
    pub weight_bytes: usize,
    /// The cache: packed rows, the residual window, conditioning and any recurrent state.
    pub kv_bytes: usize,
    /// Intermediate results of the largest pass over a full cache. On Vulkan, also an estimate of
    /// what the backend and the driver keep.
    pub scratch_bytes: usize,
}

/// Matrices of one type in layers that were given to a device which cannot multiply by them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CpuWeights {
    /// The device's name.
    pub device: String,
    /// ggml's name of the type, such as `iq1_s`.
    pub weight_type: String,
    /// How many there are.
    pub tensors: usize,
}

impl Probe {
    /// The weights on all devices.
    pub fn weight_bytes(&self) -> usize {
        self.memory.iter().map(|memory| memory.weight_bytes).sum()
    }

    /// The cache on all devices, as [`Context::kv_bytes`](crate::Context::kv_bytes) gives it.
    pub fn kv_bytes(&self) -> usize {
        self.memory.iter().map(|memory| memory.kv_bytes).sum()
    }

    /// The scratch on all devices.
    pub fn scratch_bytes(&self) -> usize {
        self.memory.iter().map(|memory| memory.scratch_bytes).sum()
    }
}

/// Displays a size in binary units.
pub(super) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog2() as usize / 10).min(3);
        let amount = self.0 as f64 / (1u64 << (10 * power)) as f64;
        let (unit, decimals) = (["B", "KiB", "MiB", "GiB"][power], 2 * power.min(1));
        write!(f, "{amount:.decimals$} {unit}")
    }
}

impl fmt::Display for AttentionPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Native => "native",
            Self::Dequantize => "dequantize",
            Self::None => "none",
        })
    }
}

impl fmt::Display for CpuWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} cannot multiply by {} weights, so the CPU runs {} of its matrices",
            self.device, self.weight_type, self.tensors
        )
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "KV cache: {}", self.kv_cache)?;
        let mut first = 0;
        let alike = |a: &LayerProbe, b: &LayerProbe| {
            (&a.device, a.attention, a.prefill) == (&b.device, b.attention, b.prefill)
        };
        for run in self.layers.chunk_by(alike) {
            let (layer, last) = (&run[0], first + run.len() - 1);
            match run.len() {
                1 => write!(f, "Layer {first}")?,
                _ => write!(f, "Layers {first}-{last}")?,
            }
            write!(f, " on {}: ", layer.device)?;
            match (layer.attention, layer.prefill) {
                (AttentionPath::None, _) => write!(f, "no attention")?,
                (path, prefill) if path == prefill => write!(f, "{path}")?,
                (path, prefill) => write!(f, "{path} in generation, {prefill} in prefill")?,
            }
            match &layer.reason {
                Some(reason) => writeln!(f, ", because {reason}")?,
                None => writeln!(f)?,
            }
            first = last + 1;
        }
        for memory in &self.memory {
            let [weights, cache, scratch] =
                [memory.weight_bytes, memory.kv_bytes, memory.scratch_bytes].map(Bytes);
            writeln!(
                f,
                "Memory on {}: weights {weights}, cache {cache}, scratch {scratch}",
                memory.device
            )?;
        }
        write!(
            f,
            "Graph splits: {} in generation, {} in prefill",
            self.graph_splits, self.prefill_graph_splits
        )?;
        let weights = self.cpu_weights.iter().map(CpuWeights::to_string);
        weights
            .chain(self.notes.iter().cloned())
            .try_for_each(|note| write!(f, "\nNote: {note}"))
    }
}
