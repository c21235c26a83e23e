//! Our graph nodes. Each describes itself in its parameters and sources, so that any backend can
//! tell whether it supports one before anything is allocated.

use bytemuck::{Pod, Zeroable};
use llama_kernels::{KvType, Layout, Side, StoreShape};
use llama_sys as sys;

use super::StoreTensor;
use crate::ggml::{Graph, Tensor};

/// Encodes rows into a store. The node is a view of the store, or itself a new store.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// The store's shape.
    pub shape: StoreShape,
    /// Without one the node is a new store, in which the rest of each last tile is zero.
    pub store: Option<Tensor>,
    /// F32 `[size, heads, tokens]` with contiguous rows: the keys, and the values unless they stay.
    pub rows: [Option<Tensor>; 2],
    /// I64 `[tokens]`: `stream * cells + cell`, or negative to skip the token.
    pub cells: Tensor,
    /// F32 `[conditioning floats, heads]`, if a side is coded.
    pub conditioning: Option<Tensor>,
    /// Not read. It is computed before the node, and keeps its memory until then.
    pub after: Option<Tensor>,
}

/// Attention over a cache and its residual window. The node is F32 `[value size, heads, tokens]`,
/// and then as many more rows as its backend wants for scratch.
#[derive(Clone, Copy, Debug)]
pub struct Attend {
    /// F32 `[key size, heads, tokens]` with contiguous rows: each stream's tokens in turn.
    pub queries: Tensor,
    /// The cache.
    pub cache: StoreTensor,
    /// F16 `[cells, tokens of a stream, 1, streams]`, over the cache's first cells.
    pub mask: Tensor,
    /// F32 `[conditioning floats, heads]`, if a side of the cache is coded.
    pub conditioning: Option<Tensor>,
    /// F32 `[heads]`.
    pub sinks: Option<Tensor>,
    /// The residual window.
    pub window: Option<StoreTensor>,
    /// The f16 rows of this batch, if it is too large for the window. Its streams start at 0.
    pub batch_kv: Option<StoreTensor>,
    /// The keys and values of one token a stream, as for [`Write`], which the window does not hold yet.
    /// They stand in for the slot whose entry in `window_mask` is [`Self::STALE_ENTRY`]. Only some
    /// backends take them, and never with `batch_kv`.
    pub current_kv: Option<[Tensor; 2]>,
    /// Like `mask`, and contiguous, over the cells of `window` and then those of `batch_kv`.
    pub window_mask: Option<Tensor>,
    /// F16 keys with no values, which are read in place of the cache's keys.
    pub prompt_keys: Option<StoreTensor>,
    /// The stream of the cache, the window and the prompt keys that the first queries read.
    pub first_stream: usize,
    /// Multiplies scores.
    pub scale: f32,
    /// Limits scores, unless it is zero.
    pub softcap: f32,
    /// ALiBi's largest bias, or zero.
    pub max_bias: f32,
}

/// Decodes one side of a store into true rows. The node is F32 or F16 `[size, heads, cells, streams]`.
#[derive(Clone, Copy, Debug)]
pub struct Expand {
    /// The store.
    pub store: StoreTensor,
    /// Which side.
    pub side: Side,
    /// As for [`Write`], but none negative. Without it, the first cells of each stream.
    pub cells: Option<Tensor>,
    /// As for [`Write`].
    pub conditioning: Option<Tensor>,
    /// The first stream that is read, when there are no `cells`.
    pub first_stream: usize,
}

/// Decodes keys, applies RoPE, and encodes them again. The node is a view of the store.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    /// The store.
    pub store: StoreTensor,
    /// As for [`Write`].
    pub cells: Tensor,
    /// A RoPE node that rotates, in place, some channels of one head of ones. They give the angles.
    pub angles: Tensor,
    /// As for [`Write`].
    pub conditioning: Option<Tensor>,
}

/// What one of our nodes does.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Node {
    Write(Write),
    Attend(Attend),
    Expand(Expand),
    Shift(Shift),
}

const WRITE: u8 = 0;
const ATTEND: u8 = 1;
const EXPAND: u8 = 2;
const SHIFT: u8 = 3;

/// Follows ggml's own parameters of a custom node.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parameters {
    mark: u32,
    operation: u8,
    side: u8,
    /// Indices into [`KvType::ALL`], by side.
    types: [u8; 2],
    /// Zero for a side that is not stored.
    head_sizes: [u16; 2],
    first_stream: u32,
    scale: f32,
    softcap: f32,
    max_bias: f32,
}

const PARAMETER_WORDS: std::ops::Range<usize> = sys::LRS_NODE_MARK_INDEX as usize
    ..sys::LRS_NODE_MARK_INDEX as usize + size_of::<Parameters>() / 4;

const _: () = assert!(4 * PARAMETER_WORDS.end <= sys::GGML_MAX_OP_PARAMS as usize);

impl Parameters {
    fn new(operation: u8, shape: &StoreShape, first_stream: usize) -> Self {
        let mut parameters = Self {
            mark: sys::LRS_NODE_MARK,
            operation,
            first_stream: first_stream as u32,
            ..Self::zeroed()
        };
        for (side, layout) in shape.layouts().enumerate() {
            (parameters.types[side], parameters.head_sizes[side]) =
                (layout.kind as u8, layout.head_size as u16);
        }
        parameters
    }

    fn store(&self, tensor: Tensor, kind: impl Fn(Side) -> Option<KvType>) -> Option<StoreTensor> {
        let layout = |side| Layout::of(kind(side)?, side, self.head_sizes[side as usize].into());
        let [_, tiles, heads, _] = tensor.size();
        Some(StoreTensor {
            tensor,
            shape: StoreShape {
                keys: layout(Side::Keys)?,
                values: layout(Side::Values),
                heads,
                tiles,
            },
        })
    }

    /// Makes a new `node` one of ours.
    fn apply(self, node: Tensor, sources: &[Option<Tensor>]) -> Tensor {
        // SAFETY: the node is new, and its parameters have room for ggml's and ours.
        unsafe {
            sys::lrs_cpu_assign(node.as_ptr(), std::ptr::null());
            let raw = &mut *node.as_ptr();
            raw.op_params[PARAMETER_WORDS].copy_from_slice(bytemuck::cast_slice(&[self]));
            for (slot, source) in raw.src.iter_mut().zip(sources) {
                *slot = source.map_or(std::ptr::null_mut(), Tensor::as_ptr);
            }
        }
        node
    }
}

fn view(graph: Graph, store: Tensor) -> Tensor {
    // SAFETY: both are alive.
    unsafe { graph.make(|context| sys::ggml_view_tensor(context, store.as_ptr())) }
}

impl Shift {
    /// Makes the node.
    pub fn build(&self, graph: Graph) -> Tensor {
        let (store, cells, angles) = (self.store.tensor, Some(self.cells), Some(self.angles));
        let sources = [Some(store), cells, angles, self.conditioning];
        Parameters::new(SHIFT, &self.store.shape, 0).apply(view(graph, store), &sources)
    }
}

impl Write {
    /// Makes the node. A new store gets `streams`.
    pub fn build(&self, graph: Graph, streams: usize) -> Tensor {
        let node = match self.store {
            Some(store) => view(graph, store),
            None => graph.tensor(sys::GGML_TYPE_I32, StoreTensor::size(&self.shape, streams)),
        };
        let sources = [
            self.store,
            self.rows[0],
            self.rows[1],
            Some(self.cells),
            self.conditioning,
            self.after,
        ];
        Parameters::new(WRITE, &self.shape, 0).apply(node, &sources)
    }
}

impl Attend {
    /// Minus zero, which a node without [`Self::current_kv`] takes as any other zero.
    pub const STALE_ENTRY: u16 = 0x8000;

    /// The floating-point operations, counted as ggml counts those of flash attention.
    pub fn flops(&self) -> u64 {
        let [_, heads, tokens, _] = self.queries.size();
        let sizes: usize = self
            .cache
            .shape
            .layouts()
            .map(|layout| layout.head_size)
            .sum();
        let cells = self.mask.size()[0] + self.window_mask.map_or(0, |mask| mask.size()[0]);
        [heads, tokens, sizes, cells]
            .iter()
            .fold(2, |flops, &factor| flops.saturating_mul(factor as u64))
    }

    /// Views the result in its node, as `[value size * heads, tokens]`.
    pub fn output(&self, graph: Graph, node: Tensor) -> Tensor {
        let ([size, heads, ..], tokens) = (node.size(), self.queries.size()[2]);
        let (width, stride) = ((size * heads) as i64, node.raw().nb[2]);
        // SAFETY: the view lies inside the node.
        unsafe {
            graph.make(|context| {
                sys::ggml_view_2d(context, node.as_ptr(), width, tokens as i64, stride, 0)
            })
        }
    }

    /// Makes the node.
    pub(crate) fn build(&self, graph: Graph, scratch_words: usize) -> Tensor {
        let [_, heads, tokens, _] = self.queries.size();
        let size = self.cache.shape.layout(Side::Values).head_size;
        let scratch = scratch_words.div_ceil(size * heads);
        let node = graph.tensor(sys::GGML_TYPE_F32, [size, heads, tokens + scratch, 1]);
        let [window, batch_kv, prompt_keys] = [self.window, self.batch_kv, self.prompt_keys]
            .map(|store| store.map(|store| store.tensor));
        let (queries, cache, mask) = (Some(self.queries), Some(self.cache.tensor), Some(self.mask));
        let (scale, softcap, max_bias) = (self.scale, self.softcap, self.max_bias);
        Parameters {
            scale,
            softcap,
            max_bias,
            ..Parameters::new(ATTEND, &self.cache.shape, self.first_stream)
        }
        .apply(
            node,
            &[
                queries,
                cache,
                mask,
                self.conditioning,
                self.sinks,
                window,
                // A node has only ten sources.
                batch_kv.or(self.current_kv.map(|[keys, _]| keys)),
                self.window_mask,
                prompt_keys,
                self.current_kv.map(|[_, values]| values),
            ],
        )
    }
}

impl Expand {
    /// Makes the node, with `element` F32 or F16.
    pub fn build(
        &self,
        graph: Graph,
        element: sys::ggml_type,
        cells: usize,
        streams: usize,
    ) -> Tensor {
        let shape = &self.store.shape;
        let node = graph.tensor(
            element,
            [
                shape.layout(self.side).head_size,
                shape.heads,
                cells,
                streams,
            ],
        );
        Parameters {
            side: self.side as u8,
            ..Parameters::new(EXPAND, shape, self.first_stream)
        }
        .apply(
            node,
            &[Some(self.store.tensor), self.cells, self.conditioning],
        )
    }
}

impl Node {
    /// `None` for a node that is not ours. Reads no data.
    pub fn of(node: Tensor) -> Option<Self> {
        let parameters: Parameters =
            bytemuck::cast_slice(&node.raw().op_params[PARAMETER_WORDS])[0];
        if node.raw().op != sys::GGML_OP_CUSTOM || parameters.mark != sys::LRS_NODE_MARK {
            return None;
        }
        let source = |index| node.source(index);
        let typed = |tensor| {
            parameters.store(tensor, |side| {
                KvType::ALL
                    .get(usize::from(parameters.types[side as usize]))
                    .copied()
            })
        };
        let exact = |index| parameters.store(source(index)?, |_| Some(KvType::F16));
        let first_stream = parameters.first_stream as usize;
        Some(match parameters.operation {
            WRITE => Self::Write(Write {
                shape: typed(node)?.shape,
                store: source(0),
                rows: [source(1), source(2)],
                cells: source(3)?,
                conditioning: source(4),
                after: source(5),
            }),
            ATTEND => Self::Attend(Attend {
                queries: source(0)?,
                cache: typed(source(1)?)?,
                mask: source(2)?,
                conditioning: source(3),
                sinks: source(4),
                window: exact(5),
                batch_kv: exact(6).filter(|_| source(9).is_none()),
                current_kv: source(6).zip(source(9)).map(Into::into),
                window_mask: source(7),
                prompt_keys: source(8).and_then(|keys| {
                    parameters.store(keys, |side| (side == Side::Keys).then_some(KvType::F16))
                }),
                first_stream,
                scale: parameters.scale,
                softcap: parameters.softcap,
                max_bias: parameters.max_bias,
            }),
            SHIFT => Self::Shift(Shift {
                store: typed(source(0)?)?,
                cells: source(1)?,
                angles: source(2)?,
                conditioning: source(3),
            }),
            _ => Self::Expand(Expand {
                store: typed(source(0)?)?,
                side: Side::BOTH[usize::from(parameters.side)],
                cells: source(1),
                conditioning: source(2),
                first_stream,
            }),
        })
    }
}
