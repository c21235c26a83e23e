//! One attention node on random rows, ready to be timed.

use llama_kernels::{HIDDEN, KvType, SINKS, Side, StoreShape, Window};
use llama_sys as sys;

use crate::backend::{self, Backend, cpu};
use crate::ggml::{Device, Executor, Graph, Memory, Tensor};
use crate::ops::{Attend, StoreTensor, Write};
use crate::random::random;
use crate::{Error, Result, unsupported};

/// Different rows that each cache is filled from. Decoding takes as long whatever they hold.
const DISTINCT_CELLS: usize = 256;

/// The sizes of a trial.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct TrialShape {
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    /// A multiple of 256.
    pub cells: usize,
    pub queries: usize,
    /// Caches that are used in turn, so that none stays in the processor's cache.
    pub caches: usize,
}

/// Attention over caches in which nothing is masked.
pub struct AttentionTrial {
    /// A graph and its output for each cache.
    graphs: Vec<(Graph, Tensor)>,
    executor: Executor,
    _memory: Memory,
}

impl AttentionTrial {
    /// Uses llama.cpp's kernel and `stock` types if they are given, and otherwise ours with `types`
    /// and a `window` of exact rows.
    ///
    /// # Safety
    /// `threads` is from 1 to 512, no size is zero or large enough to
    /// overflow, `kv_heads` divides `heads`, and the blocks of stock types divide the head.
    pub unsafe fn new(
        device: Device,
        size: TrialShape,
        types: [KvType; 2],
        window: usize,
        stock: Option<[sys::ggml_type; 2]>,
        threads: usize,
    ) -> Result<Self> {
        cpu::isa()?;
        let (backend, mut memory) = (
            backend::of(device),
            Memory::new(device, 128 * (size.caches + 1)),
        );
        // SAFETY: the caller's promise. The memory has room to spare, and the result keeps it.
        let (executor, tensors) = unsafe { (Executor::new(device, threads)?, memory.graph()) };
        let window = (window > 0 && stock.is_none()).then(|| Window::new(window, 0, size.cells));
        let window = window.transpose()?;
        let inputs = Inputs::new(tensors, size, window.as_ref());

        let (mut fills, mut graphs, mut conditioning) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..size.caches {
            let (fill, graph) = (tensors.sibling(), tensors.sibling());
            let output = match stock {
                // SAFETY: the caller's promise.
                Some(types) => unsafe { inputs.stock(size, types, fill, graph) },
                None => inputs.ours(backend, size, types, [fill, graph], &mut conditioning)?,
            };
            fills.push(fill);
            graphs.push((graph, graph.schedule(output)));
        }
        let node = graphs[0].1.viewed();
        if !device.supports(node) {
            let reason = backend.fallback_reason(device, node);
            return Err(Error::Unsupported(
                reason.unwrap_or("the device has no kernel for this".into()),
            ));
        }
        memory.allocate(false)?;
        conditioning
            .iter()
            .try_for_each(|(tensor, floats)| tensor.write(0, floats))?;
        inputs.fill(size, window.as_ref())?;
        for first in (0..size.cells as i64).step_by(DISTINCT_CELLS) {
            inputs
                .cells
                .write(0, &(first..).take(DISTINCT_CELLS).collect::<Vec<_>>())?;
            fills.iter().try_for_each(|&fill| executor.run(fill))?;
            // The window is written with the first cells only.
            inputs.slots.write(0, &[-1i64; DISTINCT_CELLS])?;
        }
        Ok(Self {
            graphs,
            executor,
            _memory: memory,
        })
    }

    /// Attends to cache number `index`, counting round.
    pub fn run(&mut self, index: usize) -> Result<()> {
        self.executor.run(self.graphs[index % self.graphs.len()].0)
    }

    /// What the first cache last gave.
    pub fn output(&self) -> Result<Vec<f32>> {
        let mut floats = vec![0.0; self.graphs[0].1.size().iter().product()];
        self.graphs[0].1.read(0, &mut floats).map(|()| floats)
    }
}

/// What all the caches share.
struct Inputs {
    queries: Tensor,
    rows: [Tensor; 2],
    cells: Tensor,
    slots: Tensor,
    mask: Tensor,
    window_mask: Option<Tensor>,
}

impl Inputs {
    fn new(graph: Graph, size: TrialShape, window: Option<&Window>) -> Self {
        let mask = |cells| graph.tensor(sys::GGML_TYPE_F16, [cells, size.queries]);
        let rows =
            |heads, tokens| graph.tensor(sys::GGML_TYPE_F32, [size.head_size, heads, tokens]);
        Self {
            queries: rows(size.heads, size.queries),
            rows: Side::BOTH.map(|_| rows(size.kv_heads, DISTINCT_CELLS)),
            cells: graph.tensor(sys::GGML_TYPE_I64, [DISTINCT_CELLS]),
            slots: graph.tensor(sys::GGML_TYPE_I64, [DISTINCT_CELLS]),
            mask: mask(size.cells),
            window_mask: window.map(|window| mask(window.cells.len())),
        }
    }

    /// The first cells stand in for the sinks and the window.
    fn fill(&self, size: TrialShape, window: Option<&Window>) -> Result<()> {
        for (seed, tensor) in (0..).zip([self.queries, self.rows[0], self.rows[1]]) {
            tensor.write(0, &random(tensor.size().iter().product(), seed))?;
        }
        let Some((window, window_mask)) = window.zip(self.window_mask) else {
            return Ok(());
        };
        let exact = (SINKS + window.span()).min(DISTINCT_CELLS);
        self.slots.write(
            0,
            &(0..DISTINCT_CELLS)
                .map(|cell| if cell < exact { cell as i64 } else { -1 })
                .collect::<Vec<_>>(),
        )?;
        let hidden = |cells| vec![HIDDEN; cells];
        (0..size.queries).try_for_each(|query| {
            self.mask
                .write(query * self.mask.raw().nb[1], &hidden(exact))?;
            window_mask.write(
                query * window_mask.raw().nb[1] + exact * size_of::<u16>(),
                &hidden(window.cells.len() - exact),
            )
        })
    }

    fn ours(
        &self,
        backend: &'static dyn Backend,
        size: TrialShape,
        types: [KvType; 2],
        [fill, graph]: [Graph; 2],
        all_conditioning: &mut Vec<(Tensor, Vec<f32>)>,
    ) -> Result<Tensor> {
        let shape = StoreShape::new(types, [size.head_size; 2], size.kv_heads, size.cells)
            .ok_or_else(|| unsupported!("the head size is not a multiple of 16 up to 512"))?;
        let conditioning = StoreTensor::conditioning(graph, shape);
        all_conditioning.push((conditioning, shape.fit_conditioning(|_, _| None)));
        let filled = |shape, cells| -> StoreTensor {
            let store = StoreTensor::new(graph, shape, 1);
            let write = Write {
                shape,
                store: Some(store.tensor),
                rows: self.rows.map(Some),
                cells,
                conditioning: Some(conditioning),
                after: None,
            };
            fill.schedule(write.build(fill, 1));
            store
        };
        let attend = Attend {
            queries: self.queries,
            cache: filled(shape, self.cells),
            mask: self.mask,
            conditioning: Some(conditioning),
            sinks: None,
            window: self
                .window_mask
                .map(|mask| filled(shape.exact().with_cells(mask.size()[0]), self.slots)),
            batch_kv: None,
            current_kv: None,
            window_mask: self.window_mask,
            prompt_keys: None,
            first_stream: 0,
            scale: (size.head_size as f32).sqrt().recip(),
            softcap: 0.0,
            max_bias: 0.0,
        };
        Ok(attend.output(graph, backend.attend(graph, &attend)))
    }

    /// The nodes of llama.cpp's own cache, in which a cell holds all its heads together.
    unsafe fn stock(
        &self,
        size: TrialShape,
        types: [sys::ggml_type; 2],
        fill: Graph,
        graph: Graph,
    ) -> Tensor {
        let [head_size, kv_heads, cells] =
            [size.head_size, size.kv_heads, size.cells].map(|size| size as i64);
        // SAFETY: the shapes agree.
        unsafe {
            graph.make(|context| {
                let by_head = |tensor| sys::ggml_permute(context, tensor, 0, 2, 1, 3);
                let [keys, values] = [0, 1].map(|side| {
                    let cache =
                        sys::ggml_new_tensor_2d(context, types[side], head_size * kv_heads, cells);
                    let rows = sys::ggml_reshape_2d(
                        context,
                        self.rows[side].as_ptr(),
                        head_size * kv_heads,
                        DISTINCT_CELLS as i64,
                    );
                    fill.schedule(fill.make(|context| {
                        sys::ggml_set_rows(context, cache, rows, self.cells.as_ptr())
                    }));
                    by_head(sys::ggml_reshape_3d(
                        context, cache, head_size, kv_heads, cells,
                    ))
                });
                let scale = (head_size as f32).sqrt().recip();
                let node = sys::ggml_flash_attn_ext(
                    context,
                    by_head(self.queries.as_ptr()),
                    keys,
                    values,
                    self.mask.as_ptr(),
                    scale,
                    0.0,
                    0.0,
                );
                sys::ggml_prec_set_acc(node, sys::GGML_PREC_F32);
                node
            })
        }
    }
}
