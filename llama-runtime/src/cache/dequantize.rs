//! Attention for a device without our fused kernel: the rows in use are expanded to f16, the
//! residual window is appended as further cells, and llama.cpp's flash attention reads them all.
//!
//! The two masks already show each query exactly one version of every row.

use llama_kernels::Side;
use llama_sys as sys;

use crate::ggml::{Device, Graph, Tensor};
use crate::ops::{Attend, Expand, StoreTensor};

/// A node, and what a device must be able to do to run it.
pub(super) type Step = (Tensor, &'static str);

/// The cache's mask followed by that of the window. Layers on one device share it.
#[derive(Default)]
pub(super) struct JointMasks(Vec<(Device, Option<Tensor>)>);

impl JointMasks {
    pub fn on(&mut self, device: Device) -> &mut Option<Tensor> {
        let known = self.0.iter().position(|&(found, _)| found == device);
        let index = known.unwrap_or_else(|| {
            self.0.push((device, None));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }
}

struct Steps {
    graph: Graph,
    all: Vec<Step>,
}

impl Steps {
    fn add(&mut self, node: Tensor, what: &'static str) -> Tensor {
        self.all.push((node, what));
        node
    }

    fn join(&mut self, first: Tensor, second: Tensor, dimension: i32) -> Tensor {
        // SAFETY: callers pass tensors of one type that differ only along `dimension`.
        let node = unsafe {
            self.graph.make(|context| {
                sys::ggml_concat(context, first.as_ptr(), second.as_ptr(), dimension)
            })
        };
        self.add(node, "join the residual window to the cache")
    }

    /// F16 `[size, heads, cells, streams]`: the cache's cells, the window's, and the batch's.
    fn rows(&mut self, attend: &Attend, side: Side) -> Tensor {
        let [cells, _, _, streams] = attend.mask.size();
        let mut expand = |store: StoreTensor, conditioning, first_stream, cells| {
            let expand = Expand {
                store,
                side,
                cells: None,
                conditioning,
                first_stream,
            };
            let node = expand.build(self.graph, sys::GGML_TYPE_F16, cells, streams);
            self.add(node, "expand the cache")
        };
        let packed = match attend.prompt_keys.filter(|_| side == Side::Keys) {
            Some(keys) => expand(keys, None, attend.first_stream, cells),
            None => expand(
                attend.cache,
                attend.conditioning,
                attend.first_stream,
                cells,
            ),
        };
        let exact =
            [(attend.window, attend.first_stream), (attend.batch_kv, 0)].map(|(store, first)| {
                store.map(|store| expand(store, None, first, store.shape.cells()))
            });
        // The small parts are joined first, so that the cache's rows are copied only once.
        let exact = exact.into_iter().flatten();
        match exact.reduce(|window, batch_kv| self.join(window, batch_kv, 2)) {
            Some(exact) => self.join(packed, exact, 2),
            None => packed,
        }
    }
}

/// The nodes that stand in for `attend`, in order. The last is its output. None is scheduled yet.
pub(super) fn dequantized(
    graph: Graph,
    attend: &Attend,
    joint_mask: &mut Option<Tensor>,
) -> Vec<Step> {
    let all = Vec::new();
    let mut steps = Steps { graph, all };
    let [keys, values] = Side::BOTH.map(|side| steps.rows(attend, side));
    let mask = match (attend.window_mask, *joint_mask) {
        (None, _) => attend.mask,
        (Some(_), Some(joint)) => steps.add(joint, "join the residual window to the cache"),
        (Some(exact), None) => *joint_mask.insert(steps.join(attend.mask, exact, 0)),
    };
    let [_, tokens, _, streams] = mask.raw().ne;
    let (size, stride) = (attend.queries.raw().ne, attend.queries.raw().nb);
    // SAFETY: the cache checked the shapes of the queries, the mask and the sinks, and the rows
    // follow from those.
    let output = unsafe {
        graph.make(|context| {
            let queries = sys::ggml_view_4d(
                context,
                attend.queries.as_ptr(),
                size[0],
                size[1],
                tokens,
                streams,
                stride[1],
                stride[2],
                stride[2] * tokens as usize,
                0,
            );
            let [queries, keys, values] = [queries, keys.as_ptr(), values.as_ptr()]
                .map(|rows| sys::ggml_permute(context, rows, 0, 2, 1, 3));
            let output = sys::ggml_flash_attn_ext(
                context,
                queries,
                keys,
                values,
                mask.as_ptr(),
                attend.scale,
                attend.max_bias,
                attend.softcap,
            );
            let sinks = attend.sinks.map_or(std::ptr::null_mut(), Tensor::as_ptr);
            sys::ggml_flash_attn_ext_add_sinks(output, sinks);
            sys::ggml_prec_set_acc(output, sys::GGML_PREC_F32);
            output
        })
    };
    steps.add(output, "run flash attention on f16");
    steps.all
}
