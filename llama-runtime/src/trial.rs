//! One attention node on random rows, ready to be timed.

use std::ptr;

use llama_kernels::{HIDDEN, KvType, SINKS, Side, Window};
use llama_sys as sys;

use crate::Result;
use crate::backend::shader;
use crate::cache::shape_of;
use crate::ggml::{Executor, Graph, Memory, Tensor};
use crate::ops::{Attend, StoreTensor, Write};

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
    backend: Executor,
    _memory: Memory,
}

/// Roughly normal numbers: each is a sum of four bytes of a hash.
pub(crate) fn random(count: usize, seed: u64) -> Vec<f32> {
    let hash = |index: u64| {
        (index ^ (index >> 15))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    };
    let draw = |index: usize| {
        hash(hash(index as u64 + (seed << 40))).to_le_bytes()[..4]
            .iter()
            .map(|&byte| f32::from(byte) - 127.5)
            .sum::<f32>()
            / 147.8
    };
    (0..count).map(draw).collect()
}

impl AttentionTrial {
    /// Uses llama.cpp's kernel and `stock` types if they are given, and otherwise ours with `types`
    /// and a `window` of exact rows.
    ///
    /// # Safety
    /// The device is registered, `threads` is from 1 to 512, no size is zero or large enough to
    /// overflow, `kv_heads` divides `heads`, and the blocks of stock types divide the head.
    pub unsafe fn new(
        device: sys::ggml_backend_dev_t,
        size: TrialShape,
        types: [KvType; 2],
        window: usize,
        stock: Option<[sys::ggml_type; 2]>,
        threads: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let backend = unsafe { Executor::new(device, threads) }?;
        let mut memory = Memory::new(device, 128 * (size.caches + 1));
        let window = (window > 0 && stock.is_none()).then(|| Window::new(window, 0, size.cells));
        let inputs = Inputs::new(&memory, size, window.as_ref());

        let (mut fills, mut graphs, mut bases) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..size.caches {
            let (fill, graph) = (memory.small_graph(), memory.small_graph());
            let output = match stock {
                // SAFETY: the caller's promise.
                Some(types) => unsafe { inputs.stock(size, types, fill, graph) },
                None => inputs.ours(&memory, size, types, [fill, graph], &mut bases)?,
            };
            fills.push(fill);
            graphs.push((graph, graph.schedule(output)));
        }
        // SAFETY: the device is registered, and the node is alive.
        if !unsafe { sys::ggml_backend_dev_supports_op(device, graphs[0].1.viewed().as_ptr()) } {
            // SAFETY: as above.
            let reason = unsafe { shader::obstacle(device, graphs[0].1.viewed()) };
            return Err(reason.unwrap_or_else(|| "the device has no kernel for this".into()));
        }
        memory.allocate(false)?;
        bases
            .iter()
            .try_for_each(|(tensor, floats)| tensor.write(0, floats))?;
        inputs.fill(size, window.as_ref())?;
        for first in (0..size.cells as i64).step_by(DISTINCT_CELLS) {
            inputs
                .cells
                .write(0, &(first..).take(DISTINCT_CELLS).collect::<Vec<_>>())?;
            fills.iter().try_for_each(|&fill| backend.run(fill))?;
            // The window is written with the first cells only.
            inputs.slots.write(0, &[-1i64; DISTINCT_CELLS])?;
        }
        Ok(Self {
            graphs,
            backend,
            _memory: memory,
        })
    }

    /// Attends to cache number `turn`, counting round.
    pub fn run(&mut self, turn: usize) -> Result<()> {
        self.backend.run(self.graphs[turn % self.graphs.len()].0)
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
    copies_mask: Option<Tensor>,
}

impl Inputs {
    fn new(memory: &Memory, size: TrialShape, window: Option<&Window>) -> Self {
        let mask = |cells| memory.tensor(sys::GGML_TYPE_F16, [cells, size.queries, 1, 1]);
        Self {
            queries: memory.tensor(
                sys::GGML_TYPE_F32,
                [size.head_size, size.heads, size.queries, 1],
            ),
            rows: Side::BOTH.map(|_| {
                memory.tensor(
                    sys::GGML_TYPE_F32,
                    [size.head_size, size.kv_heads, DISTINCT_CELLS, 1],
                )
            }),
            cells: memory.tensor(sys::GGML_TYPE_I64, [DISTINCT_CELLS, 1, 1, 1]),
            slots: memory.tensor(sys::GGML_TYPE_I64, [DISTINCT_CELLS, 1, 1, 1]),
            mask: mask(size.cells),
            copies_mask: window.map(|window| mask(window.cells.len())),
        }
    }

    /// The first cells stand in for the sinks and the window.
    fn fill(&self, size: TrialShape, window: Option<&Window>) -> Result<()> {
        for (seed, tensor) in (0..).zip([self.queries, self.rows[0], self.rows[1]]) {
            tensor.write(0, &random(tensor.size().iter().product(), seed))?;
        }
        let Some((window, copies_mask)) = window.zip(self.copies_mask) else {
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
            copies_mask.write(
                query * copies_mask.raw().nb[1] + exact * size_of::<u16>(),
                &hidden(window.cells.len() - exact),
            )
        })
    }

    fn ours(
        &self,
        memory: &Memory,
        size: TrialShape,
        types: [KvType; 2],
        [fill, graph]: [Graph; 2],
        all_bases: &mut Vec<(Tensor, Vec<f32>)>,
    ) -> Result<Tensor> {
        let (key_size, value_size, device) = (size.head_size, size.head_size, ptr::null_mut());
        let layer = sys::lrs_kv_layer {
            number: 0,
            source: 0,
            heads: size.heads,
            kv_heads: size.kv_heads,
            key_size,
            value_size,
            device,
        };
        let shape = shape_of(&layer, types, size.cells)
            .ok_or("the head size is not a multiple of 16 up to 512")?;
        let bases = memory.tensor(
            sys::GGML_TYPE_F32,
            [shape.basis_floats(), shape.heads, 1, 1],
        );
        all_bases.push((bases, shape.fit_bases(|_, _| None)));
        let filled = |shape, cells| -> StoreTensor {
            let store = memory.store(shape, 1);
            let write = Write {
                shape,
                store: Some(store.tensor),
                rows: self.rows.map(Some),
                cells,
                bases: Some(bases),
                after: None,
            };
            fill.schedule(write.build(fill, 1));
            store
        };
        let attend = Attend {
            queries: self.queries,
            cache: filled(shape, self.cells),
            mask: self.mask,
            bases: Some(bases),
            sinks: None,
            window: self
                .copies_mask
                .map(|mask| filled(shape.exact().with_cells(mask.size()[0]), self.slots)),
            fresh: None,
            own_rows: None,
            copies_mask: self.copies_mask,
            prompt_keys: None,
            first_stream: 0,
            scale: (size.head_size as f32).sqrt().recip(),
            softcap: 0.0,
            max_bias: 0.0,
        };
        Ok(attend.output(graph, attend.build(graph)))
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
        graph.make(|context| unsafe {
            let by_head = |tensor| sys::ggml_permute(context, tensor, 0, 2, 1, 3);
            let [keys, values] =
                [0, 1].map(|side| {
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
