//! Decides how a layer's device attends to its cache, by asking it about the very nodes that it
//! would run. A probe builds the same graphs, so it cannot get another answer.

use llama_kernels::{Side, TILE};
use llama_sys as sys;

use super::dequantize::{JointMasks, dequantized};
use crate::ggml::{Device, Graph, Memory, Scheduler, Tensor};
use crate::ops::{Attend, Expand, Write};
use crate::{Result, backend, unsupported};

/// When a layer's cache is expanded to f16 for llama.cpp's flash attention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dequantize {
    /// Where the layer's device has no native kernel for the batch, or is faster without it.
    #[default]
    Auto,
    /// In every layer of a compressed cache, on the CPU too.
    Always,
    /// Nowhere: a device without a native kernel is an error.
    Never,
}

/// One layer of a graph, and the device that holds its rows.
#[derive(Clone, Copy)]
pub(super) struct LayerGraph {
    pub graph: Graph,
    pub scheduler: Scheduler,
    pub device: Device,
    pub layer: i32,
    pub dequantize: Dequantize,
}

/// The device that holds a layer's rows.
pub(super) fn device_of(layer: &sys::lrs_kv_layer) -> Device {
    // SAFETY: layers come only from llama.cpp, which names a registered device.
    unsafe { Device::new(layer.device) }
}

/// Says that a device cannot do `what` for a layer, unless it supports the node.
pub(super) fn require(device: Device, layer: i32, node: Tensor, what: &str) -> Result<()> {
    if device.supports(node) {
        return Ok(());
    }
    let reason = backend::of(device).fallback_reason(device, node);
    let reason = reason.as_deref().unwrap_or("it has no kernel for that");
    Err(unsupported!(
        "{device} cannot {what} in layer {layer} ({reason})"
    ))
}

impl LayerGraph {
    fn require(self, node: Tensor, what: &str) -> Result<()> {
        require(self.device, self.layer, node, what)
    }

    /// Schedules a node here. Left to itself, the scheduler might move it and copy the whole cache.
    fn run(self, node: Tensor) -> Tensor {
        self.scheduler.pin(node, self.device);
        self.graph.schedule(node)
    }

    pub fn write(self, write: &Write, streams: usize) -> Result<Tensor> {
        let node = write.build(self.graph, streams);
        self.require(node, "write the cache")?;
        Ok(self.run(node))
    }

    /// Whether a node with [`Attend::current_kv`] would run as it is.
    pub fn takes_current_kv(self, attend: &Attend) -> bool {
        let backend = backend::of(self.device);
        let runs = |node| self.device.supports(node) && !self.device.prefers_dequantize(node);
        attend.current_kv.is_some()
            && self.dequantize != Dequantize::Always
            && backend.takes_current_kv()
            && runs(backend.attend(self.graph, attend))
    }

    /// Schedules attention. Returns its output, and why it is dequantized if it is.
    pub fn attend(
        self,
        attend: &Attend,
        masks: &mut JointMasks,
    ) -> Result<(Tensor, Option<String>)> {
        // A context shift will need this.
        let keys = Expand {
            store: attend.cache,
            side: Side::Keys,
            cells: None,
            conditioning: attend.conditioning,
            first_stream: 0,
        };
        let keys = keys.build(self.graph, sys::GGML_TYPE_F32, TILE, 1);
        self.require(keys, "expand the cache")?;

        let (native, policy) = (
            backend::of(self.device).attend(self.graph, attend),
            self.dequantize,
        );
        let reason = match (policy, self.require(native, "attend to the packed cache")) {
            (Dequantize::Never, Err(lack)) => {
                return Err(unsupported!("{lack}, and dequantizing is forbidden"));
            }
            (Dequantize::Always, _) => "dequantizing is forced".into(),
            (Dequantize::Auto, Err(lack)) => lack.to_string(),
            (Dequantize::Auto, Ok(())) if self.device.prefers_dequantize(native) => {
                format!("{} is faster that way at this batch size", self.device)
            }
            (_, Ok(())) => return Ok((self.run(native), None)),
        };
        let steps = dequantized(self.graph, attend, masks.on(self.device));
        let lack = steps
            .iter()
            .find_map(|&(node, what)| self.require(node, what).err());
        match lack {
            None => {
                let output = steps.iter().map(|&(node, _)| self.run(node));
                Ok((
                    output.reduce(|_, last| last).unwrap_or(native),
                    Some(reason),
                ))
            }
            Some(_) if policy == Dequantize::Auto && self.device.supports(native) => {
                Ok((self.run(native), None))
            }
            Some(lack) => Err(unsupported!("{reason}, and {lack}")),
        }
    }
}

/// How llama.cpp would store a cache of its own.
#[derive(Clone, Copy, Debug)]
pub struct Stock {
    /// The types of keys and values.
    pub types: [sys::ggml_type; 2],
    /// Without it, values are transposed.
    pub flash_attention: bool,
}

impl Stock {
    /// Checks that each layer's device can write the cache. llama.cpp aborts if one cannot.
    pub(super) fn check_writes(self, layers: &[sys::lrs_kv_layer], cells: usize) -> Result<()> {
        for layer in layers.iter().filter(|layer| layer.source == layer.number) {
            let values = match self.flash_attention {
                true => layer.value_size * layer.kv_heads,
                false => 1,
            };
            let widths = [layer.key_size * layer.kv_heads, values];
            let (device, memory) = (device_of(layer), Memory::new(device_of(layer), 8));
            for (element, width) in self.types.into_iter().zip(widths) {
                // SAFETY: the memory has room for both sides, and the shapes agree.
                let write = unsafe {
                    let graph = memory.graph();
                    let store = graph.tensor(element, [width, cells]).as_ptr();
                    let rows = graph.tensor(sys::GGML_TYPE_F32, [width]).as_ptr();
                    let indices = graph.tensor(sys::GGML_TYPE_I64, [1]).as_ptr();
                    graph.make(|context| sys::ggml_set_rows(context, store, rows, indices))
                };
                require(device, layer.number, write, "write the cache")?;
            }
        }
        Ok(())
    }

    /// Whether llama.cpp can shift the keys without aborting. It rotates them in place, which only
    /// their own device can do, and for quantized keys it assumes a rotation that many heads lack.
    pub(super) fn can_shift(self, layers: &[sys::lrs_kv_layer]) -> bool {
        let rotates = |layer: &sys::lrs_kv_layer| {
            let (memory, size) = (Memory::new(device_of(layer), 4), layer.key_size);
            // SAFETY: the memory has room, and there is a distance for the one cell.
            device_of(layer).supports(unsafe {
                let graph = memory.graph();
                let keys = graph
                    .tensor(sys::GGML_TYPE_F16, [size, layer.kv_heads])
                    .as_ptr();
                let distances = graph.tensor(sys::GGML_TYPE_I32, [1]).as_ptr();
                graph.make(|context| {
                    sys::ggml_rope_inplace(context, keys, distances, size as i32 & !1, 0)
                })
            })
        };
        self.types[0] == sys::GGML_TYPE_F16 && layers.iter().all(rotates)
    }
}
