//! The nodes of one layer's attention: the writes to its stores, and attention itself.

use llama_kernels::{Side, StoreShape, TILE};
use llama_sys as sys;

use super::inputs::{Inputs, WindowInputs};
use super::layers::{Cache, Layer};
use super::rope::Rope;
use super::route::LayerGraph;
use crate::ggml::{Graph, Scheduler, Tensor};
use crate::ops::{Attend, StoreTensor, Write};
use crate::{Result, unsupported};

impl Cache {
    /// Adds a layer's nodes and returns its output, or says what about the model prevents that.
    ///
    /// # Safety
    /// `request` is as `lrs-kv.h` states.
    pub unsafe fn attend(
        &mut self,
        request: &sys::lrs_kv_attention,
        inputs: &mut Inputs,
    ) -> Result<Tensor> {
        let number = request.layer;
        let unusual = |what| unsupported!("layer {number} has {what}");
        // SAFETY: the caller's promise. The scheduler waits for this graph.
        let (graph, scheduler, operands) = unsafe {
            (
                Graph::new(request.graph),
                Scheduler::new(request.scheduler),
                Operands::new(request),
            )
        };
        let operands = operands.ok_or_else(|| unusual("no mask or cells"))?;
        let source = self.sources.get(&number).copied().unwrap_or(number);
        let layer = self
            .layers
            .get_mut(&source)
            .ok_or_else(|| unusual("attention but no cache"))?;
        if !operands.fit(&layer.cache.shape) {
            return Err(unusual("attention of an unusual shape"));
        }
        if !inputs.admit(number, operands.mask) {
            return Err(unusual("a mask of its own, or runs twice"));
        }
        let [keys, values] = operands.rows;
        layer.rope = keys.map_or(layer.rope, Rope::of_keys);

        let writer = Writer {
            graph: LayerGraph {
                graph,
                scheduler,
                device: layer.device,
                layer: number,
                dequantize: self.dequantize,
            },
            layer,
            window: layer.window.zip(inputs.window.as_ref()),
            operands,
        };
        let mut node = writer.describe(request);
        writer.write_before(&mut node)?;
        let (output, reason) = writer.graph.attend(&node, &mut inputs.joint_masks)?;
        writer.write_after(&node, output)?;
        self.reasons.insert(number, reason);
        if let (Some(observer), Some(spread)) = (&mut self.observer, inputs.spread) {
            let rotate = |rows| layer.rope?.apply(graph, rows, spread);
            let rows = [Some(node.queries), keys, values];
            observer.watch(graph, source, layer.cache.shape, rows, rotate);
        }
        Ok(node.output(graph, output))
    }
}

/// The tensors that the model gives a layer's attention.
#[derive(Clone, Copy)]
struct Operands {
    queries: Tensor,
    /// Keys and values, unless the layer reads another's.
    rows: [Option<Tensor>; 2],
    mask: Tensor,
    cells: Tensor,
    /// llama.cpp fills this input whether or not it is used, so a node must have it as a source.
    value_cells: Option<Tensor>,
    sinks: Option<Tensor>,
}

impl Operands {
    /// # Safety
    /// `request` is as `lrs-kv.h` states.
    unsafe fn new(request: &sys::lrs_kv_attention) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let graph = Graph::new(request.graph);
            // Our nodes read contiguous rows of floats.
            let floats = |rows| {
                let rows = Tensor::new(rows)?;
                Some(match (rows.raw().type_, rows.raw().nb[0]) {
                    (sys::GGML_TYPE_F32, 4) => rows,
                    _ => graph
                        .make(|context| sys::ggml_cast(context, rows.as_ptr(), sys::GGML_TYPE_F32)),
                })
            };
            Some(Self {
                queries: floats(request.queries)?,
                rows: [floats(request.keys), floats(request.values)],
                mask: Tensor::new(request.mask)?,
                cells: Tensor::new(request.key_cells)?,
                value_cells: Tensor::new(request.value_cells),
                sinks: Tensor::new(request.sinks),
            })
        }
    }

    /// Whether they are what the layer's cache was described as holding.
    fn fit(&self, shape: &StoreShape) -> bool {
        let (rows, mask, sinks) = (self.rows, self.mask, self.sinks);
        let [key_size, heads, tokens, batches] = self.queries.size();
        let [cells, stream_tokens, mask_heads, streams] = mask.size();
        let holds = |side: Side| {
            rows[side as usize].is_none_or(|rows| {
                rows.size() == [shape.layout(side).head_size, shape.heads, tokens, 1]
            })
        };
        (key_size, tokens, batches, mask_heads)
            == (shape.keys.head_size, stream_tokens * streams, 1, 1)
            && heads.is_multiple_of(shape.heads)
            && Side::BOTH.into_iter().all(holds)
            && rows[0].is_some() == rows[1].is_some()
            && (mask.raw().type_, mask.raw().nb[0]) == (sys::GGML_TYPE_F16, size_of::<u16>())
            && cells.is_multiple_of(TILE)
            && cells <= shape.cells()
            && sinks.is_none_or(|sinks| {
                sinks.raw().type_ == sys::GGML_TYPE_F32 && sinks.size()[0] == heads
            })
    }
}

/// Orders the writes to a layer's stores around its attention.
struct Writer<'a> {
    graph: LayerGraph,
    layer: &'a Layer,
    window: Option<(StoreTensor, &'a WindowInputs)>,
    operands: Operands,
}

impl Writer<'_> {
    /// Attention over the stores as they are before this batch.
    fn describe(&self, request: &sys::lrs_kv_attention) -> Attend {
        Attend {
            queries: self.operands.queries,
            cache: self.layer.cache,
            mask: self.operands.mask,
            conditioning: self.layer.conditioning,
            sinks: self.operands.sinks,
            window: self.layer.window,
            batch_kv: None,
            current_kv: None,
            window_mask: self.window.map(|(_, inputs)| inputs.window_mask),
            prompt_keys: self.layer.prompt_keys,
            first_stream: request.first_stream,
            scale: request.scale,
            softcap: request.softcap,
            max_bias: request.max_bias,
        }
    }

    /// A lone token reads its own rows through the window. A GPU then writes the cache after
    /// attention, beside the next product, where that takes no time.
    fn writes_cache_late(&self) -> bool {
        !self.layer.device.is_cpu() && self.window.is_some() && self.operands.mask.size()[1] == 1
    }

    /// The queries before RoPE. While they are in use, a GPU cannot reuse their memory for the
    /// keys, and so rotates both at once.
    fn unrotated_queries(&self) -> Option<Tensor> {
        let queries = self.operands.queries;
        queries
            .source(0)
            .filter(|_| !self.layer.device.is_cpu() && queries.raw().op == sys::GGML_OP_ROPE)
    }

    /// Schedules the writes that attention reads, and points `node` at their results.
    fn write_before(&self, node: &mut Attend) -> Result<()> {
        let (rows, mask, cells) = (self.operands.rows, self.operands.mask, self.operands.cells);
        if !self.writes_cache_late() {
            node.cache = self.write_to(node.cache, cells, self.operands.value_cells)?;
        }
        if let Some(keys) = node.prompt_keys {
            node.prompt_keys = Some(self.write_to(keys, cells, None)?);
        }
        let Some((window, inputs)) = self.window else {
            return Ok(());
        };
        if let Some(cells) = inputs.batch_cells {
            let shape = window.shape.with_cells(mask.size()[1]);
            let written = self.write(shape, None, cells, self.unrotated_queries())?;
            node.batch_kv = written.map(|tensor| StoreTensor { tensor, shape });
            return Ok(());
        }
        node.current_kv = rows[0].zip(rows[1]).map(Into::into);
        if !(self.writes_cache_late() && self.graph.takes_current_kv(node)) {
            node.current_kv = None;
            node.window = Some(self.write_to(window, inputs.slots, self.unrotated_queries())?);
        }
        Ok(())
    }

    /// Schedules the writes that [`Self::write_before`] left.
    fn write_after(&self, node: &Attend, output: Tensor) -> Result<()> {
        if self.writes_cache_late() {
            self.write_to(node.cache, self.operands.cells, self.operands.value_cells)?;
        }
        if let Some((window, inputs)) = self.window
            && (node.batch_kv.is_some() || node.current_kv.is_some())
        {
            // A large batch overwrites slots that it reads, so that write waits for its attention.
            let after = node.batch_kv.map(|_| output).or(self.unrotated_queries());
            self.write_to(window, inputs.slots, after)?;
        }
        Ok(())
    }

    /// Writes the batch's rows, if the layer has any, to a store or else to a new one.
    fn write(
        &self,
        shape: StoreShape,
        store: Option<Tensor>,
        cells: Tensor,
        after: Option<Tensor>,
    ) -> Result<Option<Tensor>> {
        let [keys @ Some(_), values] = self.operands.rows else {
            return Ok(None);
        };
        let is_cache = store == Some(self.layer.cache.tensor);
        let write = Write {
            shape,
            store,
            rows: [keys, shape.values.and(values)],
            cells,
            conditioning: self.layer.conditioning.filter(|_| is_cache),
            after,
        };
        let streams = self.operands.mask.size()[3];
        self.graph.write(&write, streams).map(Some)
    }

    fn write_to(
        &self,
        store: StoreTensor,
        cells: Tensor,
        after: Option<Tensor>,
    ) -> Result<StoreTensor> {
        let written = self.write(store.shape, Some(store.tensor), cells, after)?;
        let tensor = written.unwrap_or(store.tensor);
        Ok(StoreTensor { tensor, ..store })
    }
}
