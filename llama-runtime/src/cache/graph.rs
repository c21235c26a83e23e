//! The nodes of one layer's attention, and the inputs that all its layers share.

use llama_kernels::{Side, StoreShape, TILE};
use llama_sys as sys;

use super::dequantize::JointMasks;
use super::layers::Cache;
use super::route::Site;
use crate::Result;
use crate::ggml::{Device, Graph, Scheduler, Tensor};
use crate::ops::{Attend, StoreTensor, Write};

/// What one graph needs from the host.
pub(super) struct Inputs {
    epoch: u64,
    first_stream: usize,
    window: Option<WindowInputs>,
    /// The positions by which an observer turns each token.
    spread: Option<Tensor>,
    last_layer: Option<i32>,
    joint_masks: JointMasks,
}

struct WindowInputs {
    /// llama.cpp's mask, from which we remove what is read exactly.
    mask: Tensor,
    copies_mask: Tensor,
    /// The window's cell for each token. Each input is another upload, so this takes over
    /// llama.cpp's cells of values, which we do not need.
    slots: Tensor,
    /// The cell of each token in a fresh store, if the batch is too large for the window.
    fresh_cells: Option<Tensor>,
}

impl Inputs {
    /// # Safety
    /// `attention` is as `lrs-kv.h` states.
    pub unsafe fn new(cache: &Cache, attention: &sys::lrs_kv_attention) -> Self {
        // SAFETY: the caller's promise.
        let (graph, value_cells, mask) = unsafe {
            (
                Graph::new(attention.graph),
                Tensor::new(attention.value_cells),
                Tensor::new(attention.mask).expect("attention has a mask"),
            )
        };
        let [_, tokens, _, streams] = mask.size();
        let per_token = |element| graph.input(element, [tokens * streams, 1, 1, 1]);
        let window = cache.windows.first().map(|window| {
            let fresh = if window.has_room_for(tokens) {
                0
            } else {
                tokens.next_multiple_of(TILE)
            };
            WindowInputs {
                mask,
                copies_mask: graph.input(
                    sys::GGML_TYPE_F16,
                    [window.cells.len() + fresh, tokens, 1, streams],
                ),
                slots: value_cells
                    .filter(|cells| cells.size() == [tokens * streams, 1, 1, 1])
                    .unwrap_or_else(|| per_token(sys::GGML_TYPE_I64)),
                fresh_cells: (fresh > 0).then(|| per_token(sys::GGML_TYPE_I64)),
            }
        });
        let spread = cache
            .observer
            .as_ref()
            .map(|_| per_token(sys::GGML_TYPE_I32));
        Self {
            epoch: cache.epoch,
            first_stream: attention.first_stream,
            window,
            spread,
            last_layer: None,
            joint_masks: JointMasks::default(),
        }
    }

    /// Whether the graph also serves the next micro-batch, whose sizes llama.cpp compares.
    pub fn suit(&self, cache: &Cache) -> bool {
        (self.epoch, self.first_stream) == (cache.epoch, cache.batch.first_stream)
    }

    /// # Safety
    /// The graph is allocated and not running, and llama.cpp has filled its mask.
    pub unsafe fn fill(&self, cache: &Cache) {
        // SAFETY: inputs that the graph uses are in host memory, and distinct.
        unsafe {
            if let (Some(observer), Some(spread)) = (&cache.observer, self.spread) {
                // A model without RoPE never uses it.
                observer.next_batch(
                    if spread.is_on_host() {
                        spread.data_mut()
                    } else {
                        &mut []
                    },
                    spread.size()[0],
                );
            }
            if let Some(inputs) = &self.window {
                let fresh_cells = inputs.fresh_cells.map(|cells| cells.data_mut());
                fill_window(
                    cache,
                    inputs.mask.data_mut(),
                    inputs.copies_mask.data_mut(),
                    inputs.slots.data_mut(),
                    fresh_cells,
                );
            }
        }
    }
}

fn fill_window(
    cache: &Cache,
    mask: &mut [u16],
    copies_mask: &mut [u16],
    slots: &mut [i64],
    mut fresh_cells: Option<&mut [i64]>,
) {
    let count = slots.len();
    let mut mask_rows = mask
        .chunks_exact_mut(mask.len() / count)
        .zip(copies_mask.chunks_exact_mut(copies_mask.len() / count));
    for (index, (cells, placement)) in cache.batch.streams.iter().enumerate() {
        let stream = cache.batch.first_stream + index;
        let (window, position) = (&cache.windows[stream], cache.positions(stream));
        let fresh = cells
            .iter()
            .copied()
            .map(Some)
            .filter(|_| fresh_cells.is_some());
        let copies: Vec<_> = placement
            .readable
            .iter()
            .copied()
            .chain(fresh)
            .map(|cell| cell.zip(cell.and_then(&position)))
            .collect();
        for (token, (&cell, (mask, copies_mask))) in cells.iter().zip(&mut mask_rows).enumerate() {
            window.split_mask(position(cell).unwrap_or(0), &copies, mask, copies_mask);
            if let ([_], Some(slot)) = (&cells[..], placement.slots[token])
                && copies_mask[slot] == 0
            {
                copies_mask[slot] = Attend::STALE_ENTRY;
            }
            let row = index * cells.len() + token;
            slots[row] = placement.slots[token]
                .map_or(-1, |slot| (stream * window.cells.len() + slot) as i64);
            if let Some(fresh_cells) = &mut fresh_cells {
                fresh_cells[row] = (index * cells.len().next_multiple_of(TILE) + token) as i64;
            }
        }
    }
}

/// Brings a model's rows into the form that our nodes read.
fn float_rows(graph: Graph, rows: Tensor) -> Tensor {
    if rows.raw().type_ == sys::GGML_TYPE_F32 && rows.raw().nb[0] == size_of::<f32>() {
        return rows;
    }
    // SAFETY: both are alive.
    graph.make(|context| unsafe { sys::ggml_cast(context, rows.as_ptr(), sys::GGML_TYPE_F32) })
}

/// Whether a layer's tensors are what its cache was described as holding.
fn shapes_agree(
    shape: &StoreShape,
    queries: Tensor,
    rows: [Option<Tensor>; 2],
    mask: Tensor,
    sinks: Option<Tensor>,
) -> bool {
    let ([key_size, heads, tokens, batches], [cells, stream_tokens, mask_heads, streams]) =
        (queries.size(), mask.size());
    let holds = |side: Side| {
        rows[side as usize].is_none_or(|rows| {
            rows.size() == [shape.layout(side).head_size, shape.heads, tokens, 1]
        })
    };
    (key_size, tokens, batches, mask_heads) == (shape.keys.head_size, stream_tokens * streams, 1, 1)
        && heads.is_multiple_of(shape.heads)
        && Side::BOTH.into_iter().all(holds)
        && rows[0].is_some() == rows[1].is_some()
        && (mask.raw().type_, mask.raw().nb[0]) == (sys::GGML_TYPE_F16, size_of::<u16>())
        && cells.is_multiple_of(TILE)
        && cells <= shape.cells()
        && sinks
            .is_none_or(|sinks| sinks.raw().type_ == sys::GGML_TYPE_F32 && sinks.size()[0] == heads)
}

impl Cache {
    /// Adds a layer's nodes and returns its output, or says what about the model prevents that.
    ///
    /// # Safety
    /// `attention` is as `lrs-kv.h` states.
    pub unsafe fn attend(
        &mut self,
        attention: &sys::lrs_kv_attention,
        inputs: &mut Inputs,
    ) -> Result<Tensor, String> {
        let a = attention;
        // SAFETY: the caller's promise.
        let (graph, tensors) = unsafe {
            let tensors = [
                a.queries,
                a.mask,
                a.key_cells,
                a.keys,
                a.values,
                a.value_cells,
                a.sinks,
            ];
            (
                Graph::new(a.graph),
                tensors.map(|tensor| Tensor::new(tensor)),
            )
        };
        let unusual = |what| format!("layer {} has {what}", a.layer);
        let [
            Some(queries),
            Some(mask),
            Some(cells),
            keys,
            values,
            value_cells,
            sinks,
        ] = tensors
        else {
            return Err(unusual("no mask or cells"));
        };
        let source = self.sources.get(&a.layer).copied().unwrap_or(a.layer);
        let layer = self
            .layers
            .get(&source)
            .ok_or_else(|| unusual("attention but no cache"))?;
        let (queries, rows) = (
            float_rows(graph, queries),
            [keys, values].map(|rows| rows.map(|rows| float_rows(graph, rows))),
        );
        if !shapes_agree(&layer.cache.shape, queries, rows, mask, sinks) {
            return Err(unusual("attention of an unusual shape"));
        }
        let again = inputs.last_layer.replace(a.layer) >= Some(a.layer);
        if inputs.window.as_ref().is_some_and(|window| {
            again || window.mask != mask || mask.raw().op != sys::GGML_OP_NONE
        }) {
            return Err(unusual("a mask of its own, or runs twice"));
        }

        let streams = mask.size()[3];
        // SAFETY: the device is registered, and the scheduler waits for this graph.
        let (device, scheduler) =
            unsafe { (Device::new(layer.device), Scheduler::new(a.scheduler)) };
        let site = Site {
            graph,
            scheduler,
            device,
            layer: a.layer,
        };
        let write = |shape: StoreShape, store, cells, after| {
            if rows[0].is_none() {
                return Ok(store);
            }
            let (rows, bases) = (
                [rows[0], shape.values.and(rows[1])],
                layer.bases.filter(|_| store == Some(layer.cache.tensor)),
            );
            let write = Write {
                shape,
                store,
                rows,
                cells,
                bases,
                after,
            };
            site.write(write.build(graph, streams)).map(Some)
        };
        let write_to = |store: StoreTensor, cells, after| {
            let written = write(store.shape, Some(store.tensor), cells, after)?;
            let tensor = written.unwrap_or(store.tensor);
            Ok::<_, String>(StoreTensor { tensor, ..store })
        };
        // A lone token reads its own rows exactly. A GPU then stores them beside the next product,
        // where that takes no time.
        let writes_late = !device.is_cpu() && layer.window.is_some() && mask.size()[1] == 1;
        // While these are in use, RoPE cannot put the keys in their place, and so turns both at once.
        let unturned = (queries.source(0))
            .filter(|_| !device.is_cpu() && queries.raw().op == sys::GGML_OP_ROPE);
        let mut node = Attend {
            queries,
            // llama.cpp fills the cells of values whether or not they are used, so they must be.
            cache: if writes_late {
                layer.cache
            } else {
                write_to(layer.cache, cells, value_cells)?
            },
            mask,
            bases: layer.bases,
            sinks,
            window: layer.window,
            fresh: None,
            own_rows: None,
            copies_mask: inputs.window.as_ref().map(|window| window.copies_mask),
            prompt_keys: layer
                .prompt_keys
                .map(|keys| write_to(keys, cells, None))
                .transpose()?,
            first_stream: a.first_stream,
            scale: a.scale,
            softcap: a.softcap,
            max_bias: a.max_bias,
        };
        let window = layer.window.zip(inputs.window.as_ref());
        if writes_late && window.is_some_and(|(_, inputs)| inputs.fresh_cells.is_none()) {
            node.own_rows = rows[0].zip(rows[1]).map(Into::into);
            node.own_rows = node
                .own_rows
                .filter(|_| site.takes_own_rows(&node, self.dequantize));
        }
        if let Some((window, inputs)) = window.filter(|_| node.own_rows.is_none()) {
            let shape = window.shape.with_cells(mask.size()[1]);
            match inputs.fresh_cells {
                Some(cells) => {
                    node.fresh = write(shape, None, cells, unturned)?
                        .map(|tensor| StoreTensor { tensor, shape })
                }
                None => node.window = Some(write_to(window, inputs.slots, unturned)?),
            }
        }
        let (output, reason) = site.attend(&node, self.dequantize, &mut inputs.joint_masks)?;
        self.reasons.insert(a.layer, reason);
        if writes_late {
            write_to(layer.cache, cells, value_cells)?;
        }
        let is_unwritten = node.fresh.is_some() || node.own_rows.is_some();
        if let Some((window, inputs)) = window.filter(|_| is_unwritten) {
            // The batch overwrites slots that it reads, so that write follows its attention.
            write_to(
                window,
                inputs.slots,
                node.fresh.map(|_| output).or(unturned),
            )?;
        }
        if let (Some(observer), Some(spread)) = (&mut self.observer, inputs.spread) {
            // SAFETY: llama.cpp's cache is alive, and has this layer.
            let turn = |rows: Tensor| unsafe {
                Tensor::new(sys::lrs_rope(
                    self.cells,
                    &graph.0,
                    a.layer,
                    rows.as_ptr(),
                    spread.as_ptr(),
                ))
            };
            observer.watch(
                graph,
                source,
                layer.cache.shape,
                [Some(queries), rows[0], rows[1]],
                turn,
            );
        }
        Ok(node.output(graph, output))
    }
}
