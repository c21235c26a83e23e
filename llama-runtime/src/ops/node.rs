//! Our graph nodes. Each describes itself in its parameters and sources, so that any backend can
//! tell whether it supports one before anything is allocated.

use bytemuck::{Pod, Zeroable};
use llama_kernels::{KvType, Layout, Side, StoreShape};
use llama_sys as sys;

use super::StoreTensor;
use crate::backend::cpu::{KERNELS, custom};
use crate::backend::shader;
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
    /// F32 `[basis floats, heads]`, if a side is coded.
    pub bases: Option<Tensor>,
    /// Not read. It is computed before the node, and keeps its memory until then.
    pub after: Option<Tensor>,
}

/// Attention over a cache and the exact copies of some of its rows. The node is F32
/// `[value size, heads, tokens]`. Unless the cache is on the host, more rows follow as scratch.
#[derive(Clone, Copy, Debug)]
pub struct Attend {
    /// F32 `[key size, heads, tokens]` with contiguous rows: each stream's tokens in turn.
    pub queries: Tensor,
    /// The cache.
    pub cache: StoreTensor,
    /// F16 `[cells, tokens of a stream, 1, streams]`, over the cache's first cells.
    pub mask: Tensor,
    /// F32 `[basis floats, heads]`, if a side of the cache is coded.
    pub bases: Option<Tensor>,
    /// F32 `[heads]`.
    pub sinks: Option<Tensor>,
    /// The f16 window.
    pub window: Option<StoreTensor>,
    /// The f16 rows of this batch, if it is too large for the window. Its streams start at 0.
    pub fresh: Option<StoreTensor>,
    /// The keys and values of one token a stream, as for [`Write`], which the window does not hold yet.
    /// They stand in for the copy whose entry in `copies_mask` is [`Self::STALE_ENTRY`]. Only
    /// [our GPU kernels](shader::runs_on) take them, and never with `fresh`.
    pub own_rows: Option<[Tensor; 2]>,
    /// Like `mask`, and contiguous, over the cells of `window` and then those of `fresh`.
    pub copies_mask: Option<Tensor>,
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
    pub bases: Option<Tensor>,
    /// The first stream that is read, when there are no `cells`.
    pub first_stream: usize,
}

/// What one of our nodes does.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Node {
    Write(Write),
    Attend(Attend),
    Expand(Expand),
}

const WRITE: u8 = 0;
const ATTEND: u8 = 1;
const EXPAND: u8 = 2;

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

    /// Turns `node` into ours.
    fn apply(self, node: Tensor, sources: &[Option<Tensor>]) -> Tensor {
        // SAFETY: the node is new, and its parameters have room for ggml's and ours.
        unsafe {
            let raw = &mut *node.as_ptr();
            custom::assign(raw, &KERNELS);
            raw.op_params[PARAMETER_WORDS].copy_from_slice(bytemuck::cast_slice(&[self]));
            for (slot, source) in raw.src.iter_mut().zip(sources) {
                *slot = source.map_or(std::ptr::null_mut(), Tensor::as_ptr);
            }
        }
        node
    }
}

impl Write {
    /// Makes the node. A new store gets `streams`.
    pub fn build(&self, graph: Graph, streams: usize) -> Tensor {
        let node = match self.store {
            Some(store) => {
                // SAFETY: both are alive.
                graph.make(|context| unsafe { sys::ggml_view_tensor(context, store.as_ptr()) })
            }
            None => graph.tensor(sys::GGML_TYPE_I32, StoreTensor::size(&self.shape, streams)),
        };
        let sources = [
            self.store,
            self.rows[0],
            self.rows[1],
            Some(self.cells),
            self.bases,
            self.after,
        ];
        Parameters::new(WRITE, &self.shape, 0).apply(node, &sources)
    }
}

impl Attend {
    /// Minus zero, which a node without [`Self::own_rows`] takes as any other zero.
    pub const STALE_ENTRY: u16 = 0x8000;

    /// Views the result in what [`Self::build`] made, as `[value size * heads, tokens]`.
    pub fn output(&self, graph: Graph, node: Tensor) -> Tensor {
        let ([size, heads, ..], tokens) = (node.size(), self.queries.size()[2]);
        let (width, stride) = ((size * heads) as i64, node.raw().nb[2]);
        // SAFETY: the view lies inside the node.
        graph.make(|context| unsafe {
            sys::ggml_view_2d(context, node.as_ptr(), width, tokens as i64, stride, 0)
        })
    }

    /// Makes the node.
    pub fn build(&self, graph: Graph) -> Tensor {
        let [_, heads, tokens, _] = self.queries.size();
        let size = self.cache.shape.layout(Side::Values).head_size;
        let on_host = self.cache.tensor.viewed().is_on_host();
        let scratch = if on_host {
            0
        } else {
            shader::scratch_words(self).div_ceil(size * heads)
        };
        let node = graph.tensor(sys::GGML_TYPE_F32, [size, heads, tokens + scratch, 1]);
        let [window, fresh, prompt_keys] = [self.window, self.fresh, self.prompt_keys]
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
                self.bases,
                self.sinks,
                window,
                // A node has only ten sources.
                fresh.or(self.own_rows.map(|[keys, _]| keys)),
                self.copies_mask,
                prompt_keys,
                self.own_rows.map(|[_, values]| values),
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
        .apply(node, &[Some(self.store.tensor), self.cells, self.bases])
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
                bases: source(4),
                after: source(5),
            }),
            ATTEND => Self::Attend(Attend {
                queries: source(0)?,
                cache: typed(source(1)?)?,
                mask: source(2)?,
                bases: source(3),
                sinks: source(4),
                window: exact(5),
                fresh: exact(6).filter(|_| source(9).is_none()),
                own_rows: source(6).zip(source(9)).map(Into::into),
                copies_mask: source(7),
                prompt_keys: source(8).and_then(|keys| {
                    parameters.store(keys, |side| (side == Side::Keys).then_some(KvType::F16))
                }),
                first_stream,
                scale: parameters.scale,
                softcap: parameters.softcap,
                max_bias: parameters.max_bias,
            }),
            _ => Self::Expand(Expand {
                store: typed(source(0)?)?,
                side: Side::BOTH[usize::from(parameters.side)],
                cells: source(1),
                bases: source(2),
                first_stream,
            }),
        })
    }
}
