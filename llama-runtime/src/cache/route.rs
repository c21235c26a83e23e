//! Decides how a layer's device attends to its cache, by asking it about the very nodes that it
//! would run. A probe builds the same graphs, so it cannot get another answer.

use llama_kernels::{Side, TILE};
use llama_sys as sys;

use super::dequantize::{JointMasks, dequantized};
use crate::Result;
use crate::backend::shader;
use crate::ggml::{Device, Graph, Memory, Scheduler, Tensor};
use crate::ops::{Attend, Expand};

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
pub(super) struct Site {
    pub graph: Graph,
    pub scheduler: Scheduler,
    pub device: Device,
    pub layer: i32,
}

/// Says that a device cannot do `what` for a layer, unless it supports the node.
fn require(device: Device, layer: i32, node: Tensor, what: &str) -> Result<(), String> {
    if device.supports(node) {
        return Ok(());
    }
    let reason = device.refusal(node);
    let reason = reason.as_deref().unwrap_or("it has no kernel for that");
    Err(format!(
        "{device} cannot {what} in layer {layer} ({reason})"
    ))
}

impl Site {
    fn require(self, node: Tensor, what: &str) -> Result<(), String> {
        require(self.device, self.layer, node, what)
    }

    /// Schedules a node here. Left to itself, the scheduler might move it and copy the whole cache.
    fn run(self, node: Tensor) -> Tensor {
        self.scheduler.pin(node, self.device);
        self.graph.schedule(node)
    }

    /// Schedules a [`Write`](crate::ops::Write) node.
    pub fn write(self, node: Tensor) -> Result<Tensor, String> {
        self.require(node, "write the cache")?;
        Ok(self.run(node))
    }

    /// Whether a node with [`Attend::own_rows`] would run as it is.
    pub fn takes_own_rows(self, attend: &Attend, policy: Dequantize) -> bool {
        let node = attend.build(self.graph);
        policy != Dequantize::Always
            && self.device.supports(node)
            && shader::runs_on(self.device)
            && !self.device.prefers_dequantize(node)
    }

    /// Schedules attention. Returns its output, and why it is dequantized if it is.
    pub fn attend(
        self,
        attend: &Attend,
        policy: Dequantize,
        masks: &mut JointMasks,
    ) -> Result<(Tensor, Option<String>), String> {
        // A context shift will need this.
        let keys = Expand {
            store: attend.cache,
            side: Side::Keys,
            cells: None,
            bases: attend.bases,
            first_stream: 0,
        };
        let keys = keys.build(self.graph, sys::GGML_TYPE_F32, TILE, 1);
        self.require(keys, "expand the cache")?;

        let native = attend.build(self.graph);
        let reason = match (policy, self.require(native, "attend to the packed cache")) {
            (Dequantize::Never, Err(lack)) => {
                return Err(format!("{lack}, and dequantizing is forbidden"));
            }
            (Dequantize::Always, _) => "dequantizing is forced".into(),
            (Dequantize::Auto, Err(lack)) => lack,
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
            Some(lack) => Err(format!("{reason}, and {lack}")),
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
    pub(super) fn check_writes(
        self,
        layers: &[sys::lrs_kv_layer],
        cells: usize,
    ) -> Result<(), String> {
        for layer in layers.iter().filter(|layer| layer.source == layer.number) {
            let values = match self.flash_attention {
                true => layer.value_size * layer.kv_heads,
                false => 1,
            };
            let widths = [layer.key_size * layer.kv_heads, values];
            let memory = Memory::new(layer.device, 8);
            for (element, width) in self.types.into_iter().zip(widths) {
                let [store, rows, indices] = [
                    (element, [width, cells, 1, 1]),
                    (sys::GGML_TYPE_F32, [width, 1, 1, 1]),
                    (sys::GGML_TYPE_I64, [1; 4]),
                ]
                .map(|(element, size)| memory.tensor(element, size).as_ptr());
                let graph = memory.graph(std::ptr::null_mut());
                // SAFETY: the shapes agree, and the device is registered.
                let (write, device) = unsafe {
                    let write =
                        graph.make(|context| sys::ggml_set_rows(context, store, rows, indices));
                    (write, Device::new(layer.device))
                };
                require(device, layer.number, write, "write the cache")?;
            }
        }
        Ok(())
    }

    /// Whether llama.cpp can shift the keys without aborting. It turns them in place, which only
    /// their own device can do, and for quantized keys it assumes a rotation that many heads lack.
    pub(super) fn can_shift(self, layers: &[sys::lrs_kv_layer]) -> bool {
        let turns = |layer: &sys::lrs_kv_layer| {
            let memory = Memory::new(layer.device, 4);
            let keys = memory.tensor(sys::GGML_TYPE_F16, [layer.key_size, layer.kv_heads, 1, 1]);
            let distances = memory.tensor(sys::GGML_TYPE_I32, [1; 4]);
            let turned = (layer.key_size / 2 * 2) as i32;
            // SAFETY: there is a distance for the one cell, and the device is registered.
            unsafe {
                Device::new(layer.device).supports(memory.graph(std::ptr::null_mut()).make(
                    |context| {
                        sys::ggml_rope_inplace(
                            context,
                            keys.as_ptr(),
                            distances.as_ptr(),
                            turned,
                            0,
                        )
                    },
                ))
            }
        };
        self.types[0] == sys::GGML_TYPE_F16 && layers.iter().all(turns)
    }
}
