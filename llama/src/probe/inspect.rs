//! Reads a report off a context's graphs, after llama.cpp's scheduler has assigned their nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use llama_runtime::cache::Caches;
use llama_runtime::ggml::{Device, Scheduler, Tensor};
use llama_runtime::ops::Node;
use llama_sys as sys;

use super::{AttentionPath, CpuWeights, DeviceMemory, LayerProbe, Probe};
use crate::{KvCache, Model, Result, native};

const ACTION: &str = "plan the context's graphs";
/// What `lrs_layer_device` takes for the output.
const OUTPUT: i32 = -1;

/// A layer whose flash attention the scheduler sent to the CPU, and the GPU that declined it.
pub(super) type Stray = (usize, Device);

/// What one graph does.
struct Pass {
    /// For each layer: its device, its path, and why it is dequantized.
    layers: Vec<(Device, AttentionPath, Option<String>)>,
    stray: Option<Stray>,
    splits: usize,
    casts: usize,
}

/// Gathers what several graphs of one context need.
struct Inspector<'a> {
    model: &'a Model,
    cache: &'a KvCache,
    caches: Option<&'a Caches>,
    context: *mut sys::llama_context,
    /// For each of the scheduler's devices: its largest buffer, and its largest need outside that.
    scratch: Vec<(Device, [usize; 2])>,
    /// The names of matrices that run on the CPU, by the device that declined them and their type.
    declined: BTreeMap<(String, String), BTreeSet<String>>,
}

/// The report on a context, without notes, and the first layer whose attention left its GPU.
///
/// # Safety
/// `context` is a context of `model` with these caches, and nothing else uses it during the call.
pub(super) unsafe fn inspect(
    model: &Model,
    cache: &KvCache,
    caches: Option<&Caches>,
    context: *mut sys::llama_context,
) -> Result<(Probe, Option<Stray>)> {
    let _using = model.lock_shared();
    // SAFETY: the caller's promise.
    let (sequences, tokens, devices) = unsafe {
        let scheduler = Scheduler::new(sys::lrs_scheduler(context));
        (
            sys::llama_n_seq_max(context),
            sys::llama_n_ubatch(context).min(sys::llama_n_ctx(context)),
            scheduler.devices(),
        )
    };
    let mut inspector = Inspector {
        model,
        cache,
        caches,
        context,
        scratch: devices.map(|device| (device, [0; 2])).collect(),
        declined: BTreeMap::new(),
    };
    let generation = inspector.pass(sequences, sequences)?;
    // A batch of fewer sequences has more tokens in each, which may take our other path.
    let packed = caches.is_some() && cache.is_compressed();
    let fewer = iter::successors(Some(1), |count| Some(count * 2));
    let counts = fewer.take_while(|&count| packed && count < sequences);
    let prefills = counts.chain([sequences]);
    let prefills = prefills.map(|count| inspector.pass(tokens, count));
    let prefill = prefills.collect::<Result<Vec<_>>>()?.swap_remove(0);

    let layers = iter::zip(generation.layers, prefill.layers).map(|(one, many)| LayerProbe {
        device: one.0.to_string(),
        attention: one.1,
        prefill: many.1,
        reason: one.2.or(many.2),
    });
    let probe = Probe {
        kv_cache: cache.clone(),
        layers: layers.collect(),
        memory: inspector.memory()?,
        graph_splits: generation.splits,
        prefill_graph_splits: prefill.splits,
        cast_nodes: generation.casts,
        cpu_weights: inspector.cpu_weights(),
        notes: Vec::new(),
    };
    Ok((probe, generation.stray.or(prefill.stray)))
}

impl Inspector<'_> {
    fn pass(&mut self, tokens: u32, sequences: u32) -> Result<Pass> {
        let (context, mut sizes) = (self.context, vec![0; self.scratch.len() + 1]);
        // SAFETY: promised to `inspect`; `sizes` has the length that `lrs-probe.h` states.
        let graph = native::call(ACTION, || unsafe {
            sys::lrs_pass_plan(context, tokens, sequences, sizes.as_mut_ptr())
        })?;
        // SAFETY: the graph and the scheduler last until the next pass is planned.
        let (scheduler, nodes): (_, Vec<_>) = unsafe {
            let node = |index| Tensor::new(sys::ggml_graph_node(graph, index));
            (
                Scheduler::new(sys::lrs_scheduler(context)),
                (0..sys::ggml_graph_n_nodes(graph))
                    .filter_map(node)
                    .collect(),
            )
        };
        let mut cpu_work = sizes[self.scratch.len()];
        if !self.cache.stock {
            let on_cpu = |&node: &Tensor| scheduler.device_of(node).is_some_and(Device::is_cpu);
            // SAFETY: promised to `inspect`.
            let threads = unsafe { sys::llama_n_threads_batch(context) } as usize;
            let ours = llama_runtime::backend::cpu::weights::scratch_bytes(
                nodes.iter().copied().filter(on_cpu),
                threads,
            );
            cpu_work = cpu_work.max(ours);
        }
        for ((device, [buffer, outside]), size) in self.scratch.iter_mut().zip(sizes) {
            let is_here = |&node: &Tensor| scheduler.device_of(node) == Some(*device);
            let here = || nodes.iter().copied().filter(is_here);
            let ours = here().filter(|&node| Node::of(node).is_some());
            let work = match device.is_cpu() {
                true => cpu_work,
                false => llama_runtime::backend::of(*device).reserved_bytes(&mut here()),
            };
            let needs = ours.map(|node| device.scratch_bytes(node));
            *outside = needs.fold(work.max(*outside), usize::max);
            *buffer = size.max(*buffer);
        }
        for &node in &nodes {
            if scheduler.device_of(node).is_some_and(Device::is_cpu) {
                self.note_declined(node);
            }
        }
        let mut pass = Pass {
            layers: Vec::new(),
            stray: None,
            splits: scheduler.splits(),
            casts: nodes.into_iter().filter(|&node| is_cast(node)).count(),
        };
        for layer in 0..self.model.layers() {
            self.read_layer(scheduler, layer, &mut pass);
        }
        Ok(pass)
    }

    fn layer_device(&self, layer: i32) -> Device {
        // SAFETY: the model is live, and any number has a device.
        unsafe { Device::new(sys::lrs_layer_device(self.model.as_ptr(), layer)) }
    }

    fn read_layer(&self, scheduler: Scheduler, layer: usize, pass: &mut Pass) {
        let (number, home) = (layer as i32, self.layer_device(layer as i32));
        // SAFETY: the graph is still that of this pass, and the model has this layer.
        let (node, attends) = unsafe {
            (
                Tensor::new(sys::lrs_pass_attention(self.context, number)),
                sys::lrs_layer_attends(self.model.as_ptr(), number),
            )
        };
        let Some(node) = node else {
            let path = if attends {
                AttentionPath::Native
            } else {
                AttentionPath::None
            };
            return pass.layers.push((home, path, None));
        };
        let device = scheduler.device_of(node).unwrap_or(home);
        let is_flash = node.raw().op == sys::GGML_OP_FLASH_ATTN_EXT;
        let mut rows = [1, 2].into_iter().filter_map(|index| node.source(index));
        if is_flash && rows.any(comes_from_cast) {
            let ours = self
                .caches
                .and_then(|caches| caches.why_dequantized(number));
            let reason = ours
                .unwrap_or_else(|| format!("{device} has no flash attention over {}", self.cache));
            return pass
                .layers
                .push((device, AttentionPath::Dequantize, Some(reason)));
        }
        if is_flash && device.is_cpu() && !home.is_cpu() && !self.cache.on_cpu {
            pass.stray.get_or_insert((layer, home));
        }
        pass.layers.push((device, AttentionPath::Native, None));
    }

    /// Takes note if a node on the CPU multiplies by a matrix of a GPU's layer.
    fn note_declined(&mut self, node: Tensor) -> Option<()> {
        let multiplies = [sys::GGML_OP_MUL_MAT, sys::GGML_OP_MUL_MAT_ID].contains(&node.raw().op);
        let matrix = node.source(0).filter(|_| multiplies)?;
        // SAFETY: both are C strings.
        let (name, kind) = unsafe {
            (
                native::string(matrix.raw().name.as_ptr())?,
                native::string(sys::ggml_type_name(matrix.raw().type_))?,
            )
        };
        // The scheduler calls its copy of a tensor BACKEND#NAME#NUMBER.
        let name = name.split('#').nth(1).unwrap_or(&name);
        let layer = match name.split('.').collect::<Vec<_>>()[..] {
            ["blk", number, ..] => number.parse().ok()?,
            ["output" | "token_embd", ..] => OUTPUT,
            _ => return None,
        };
        let home = Some(self.layer_device(layer)).filter(|home| !home.is_cpu())?;
        let names = self.declined.entry((home.to_string(), kind)).or_default();
        names.insert(name.into());
        Some(())
    }

    fn cpu_weights(self) -> Vec<CpuWeights> {
        let weights = |((device, weight_type), names): (_, BTreeSet<_>)| CpuWeights {
            device,
            weight_type,
            tensors: names.len(),
        };
        self.declined.into_iter().map(weights).collect()
    }

    fn memory(&self) -> Result<Vec<DeviceMemory>> {
        let memory = |&(device, [buffer, outside]): &(Device, [usize; 2])| {
            // SAFETY: promised to `inspect`.
            let bytes = native::call(ACTION, || unsafe {
                sys::lrs_bytes_on(self.context, device.as_ptr())
            })?;
            Ok(DeviceMemory {
                device: device.to_string(),
                weight_bytes: bytes.weights,
                kv_bytes: bytes.cache,
                scratch_bytes: buffer + outside,
            })
        };
        self.scratch.iter().map(memory).collect()
    }
}

/// Whether a node decodes the rows of our cache, or of a quantized one of llama.cpp's.
fn is_cast(node: Tensor) -> bool {
    // SAFETY: a tensor has a valid type.
    let is_quantized = |rows: Tensor| unsafe { sys::ggml_is_quantized(rows.raw().type_) };
    matches!(Node::of(node), Some(Node::Expand(_)))
        || node.raw().op == sys::GGML_OP_CPY && node.source(0).is_some_and(is_quantized)
}

fn comes_from_cast(rows: Tensor) -> bool {
    let copies = [sys::GGML_OP_PERMUTE, sys::GGML_OP_CONCAT, sys::GGML_OP_CPY];
    is_cast(rows) || copies.contains(&rows.raw().op) && rows.source(0).is_some_and(comes_from_cast)
}
