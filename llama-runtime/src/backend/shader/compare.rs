//! Runs each of our nodes on a device and on the CPU, over the same random rows.

use llama_kernels::{ChannelStatistics, HIDDEN, KvType, Side, StoreShape, TILE, relative_distance};
use llama_sys as sys;

use crate::ggml::{Device, Executor, Graph, Memory, Tensor};
use crate::ops::{Attend, Expand, StoreTensor, Write};
use crate::random::random;
use crate::{Error, Result, backend, unsupported};

/// Where a lone token's rows belong in the window.
const CURRENT_SLOT: usize = 11;

/// One shape of cache and batch.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// The types of keys and values.
    pub types: [KvType; 2],
    /// The head sizes of keys and values.
    pub sizes: [usize; 2],
    /// KV heads.
    pub kv_heads: usize,
    /// Query heads for each.
    pub group: usize,
    /// Streams of queries. The cache has one more, before them.
    pub streams: usize,
    /// Tokens in each stream.
    pub tokens: usize,
    /// Tiles in each stream of the cache.
    pub tiles: usize,
    /// Whether attention runs, after the rows are written and expanded.
    pub attends: bool,
    /// Whether there is a window, with `batch_kv` or `current_kv`.
    pub window: bool,
    /// Whether keys are read from an f16 copy.
    pub prompt_keys: bool,
    /// Whether there are sinks, a cap on scores, and ALiBi.
    pub extras: bool,
    /// Multiplies the rows.
    pub magnitude: f32,
}

/// Errors relative to the CPU's results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Differences {
    /// Between what the CPU reads from its own rows and from the device's.
    pub write: f32,
    /// Between their expansions of the same rows.
    pub expand: f32,
    /// Between their attention over the same rows.
    pub attend: f32,
}

impl Differences {
    /// What is wrong with the kernels for rows, and with those for attention.
    pub fn faults(&self) -> [Option<Error>; 2] {
        let fault = |what, error: f32, limit| {
            let close = error <= limit;
            (!close).then(|| unsupported!("{what} differs from the CPU's by {:.1}%", 100.0 * error))
        };
        // Rounding flips a few codes, and the CPU attends in bytes.
        let rows = fault("writing", self.write, 0.04).or(fault("expansion", self.expand, 0.002));
        [rows, fault("attention", self.attend, 0.04)]
    }
}

impl Comparison {
    /// One token on a common model.
    pub const USUAL: Self = Self {
        types: [KvType::Fit3; 2],
        sizes: [128; 2],
        kv_heads: 1,
        group: 4,
        streams: 1,
        tokens: 1,
        tiles: 5,
        attends: true,
        window: true,
        prompt_keys: false,
        extras: false,
        magnitude: 1.0,
    };

    pub(super) const SELF_TEST: [Self; 2] = [
        Self::USUAL,
        Self {
            tokens: 19,
            // The subgroups of a workgroup then get different tokens, and take different branches.
            group: 3,
            ..Self::USUAL
        },
    ];

    /// Runs the nodes whether or not the device claims to support them.
    ///
    /// # Safety
    /// No size is zero or large enough to overflow.
    pub unsafe fn run(&self, device: Device) -> Result<Differences> {
        // SAFETY: the caller's promise.
        let (cpu, gpu) = unsafe { (Rig::new(self, Device::cpu())?, Rig::new(self, device)?) };
        let (own_exact, found_exact) = (cpu.exact_stores()?, gpu.exact_stores()?);
        let (own, found) = (cpu.read()?, gpu.read()?);
        for (from, to) in gpu.stores.iter().zip(&cpu.stores) {
            to.write(0, &contents::<u32>(*from)?)?;
        }
        let expected = cpu.read()?;
        // Unlike `max`, a sum keeps a NaN.
        let apart = |a: &[Vec<f32>], b: &[Vec<f32>]| -> f32 {
            a.iter()
                .zip(b)
                .map(|(a, b)| relative_distance(a, b) as f32)
                .sum()
        };
        Ok(Differences {
            // Attention would magnify one flipped code in a row that it happens to favour.
            write: apart(&expected[..2], &own[..2]) + apart(&found_exact, &own_exact),
            expand: apart(&found[..2], &expected[..2]),
            attend: apart(&found[2..], &expected[2..]),
        })
    }
}

fn contents<T: bytemuck::Pod>(tensor: Tensor) -> Result<Vec<T>> {
    let mut items = vec![T::zeroed(); tensor.bytes() / size_of::<T>()];
    tensor.read(0, &mut items).map(|()| items)
}

fn halves(tensor: Tensor) -> Result<Vec<f32>> {
    // SAFETY: it only converts a number.
    let widen = |half| unsafe { sys::ggml_fp16_to_fp32(half) };
    Ok(contents(tensor)?.into_iter().map(widen).collect())
}

/// The nodes on one device, with their rows written.
struct Rig {
    stores: Vec<Tensor>,
    reads: Graph,
    /// Listed keys as f32, the first values as f16, and any attention.
    outputs: Vec<Tensor>,
    executor: Executor,
    _memory: Memory,
}

/// Describes tensors, and keeps their contents until they are allocated.
struct Inputs {
    graph: Graph,
    contents: Vec<(Tensor, Vec<u8>)>,
}

impl Inputs {
    fn add<T: bytemuck::Pod, const N: usize>(
        &mut self,
        element: sys::ggml_type,
        size: [usize; N],
        items: Vec<T>,
    ) -> Tensor {
        let tensor = self.graph.tensor(element, size);
        self.contents
            .push((tensor, bytemuck::cast_slice(&items).to_vec()));
        tensor
    }

    /// Like the rows of a model that projects all of them at once, these lie in a wider tensor.
    fn rows(&mut self, [size, heads, tokens]: [usize; 3], magnitude: f32) -> Tensor {
        let width = size * heads + 3;
        let mut floats = random(width * tokens, self.contents.len() as u64);
        floats.iter_mut().for_each(|x| *x = (*x + 0.3) * magnitude);
        let whole = self
            .add(sys::GGML_TYPE_F32, [width, tokens], floats)
            .as_ptr();
        // SAFETY: the view lies inside the tensor.
        unsafe {
            self.graph.make(|context| {
                sys::ggml_view_3d(
                    context,
                    whole,
                    size as i64,
                    heads as i64,
                    tokens as i64,
                    4 * size,
                    4 * width,
                    12,
                )
            })
        }
    }

    fn cells(&mut self, cells: impl Iterator<Item = i64>) -> Tensor {
        let cells: Vec<_> = cells.collect();
        self.add(sys::GGML_TYPE_I64, [cells.len()], cells)
    }

    /// Tiles are in turn partly hidden and biased, open, and hidden. So are the cells from `used` on.
    fn mask(
        &mut self,
        test: &Comparison,
        cells: usize,
        used: usize,
        stale: Option<usize>,
    ) -> Tensor {
        const MINUS_ONE: u16 = 0xbc00;
        let entry = |index: usize| match (index % cells, index / cells) {
            (cell, _) if Some(cell) == stale => Attend::STALE_ENTRY,
            (cell, _) if cell >= used || cell / TILE % 3 == 2 => HIDDEN,
            (cell, _) if cell / TILE % 3 == 1 => 0,
            (cell, row) => [0, HIDDEN, MINUS_ONE, 0, 0][(cell + row) % 5],
        };
        let entries = (0..cells * test.tokens * test.streams).map(entry).collect();
        self.add(
            sys::GGML_TYPE_F16,
            [cells, test.tokens, 1, test.streams],
            entries,
        )
    }

    /// Means shrink with small rows, which would otherwise all be stored as minus the mean.
    fn conditioning(&mut self, shape: &StoreShape, magnitude: f32) -> Tensor {
        let numbers = random(3 * (shape.heads + llama_kernels::MAX_HEAD_SIZE), 99);
        let statistics = numbers
            .as_chunks()
            .0
            .iter()
            .map(|[mean, deviation, weight]| ChannelStatistics {
                mean: 0.3 * mean * magnitude.min(1.0),
                deviation: (0.3 * deviation).exp(),
                weight: (0.3 * weight).exp(),
            });
        let statistics: Vec<_> = statistics.collect();
        let floats = shape.fit_conditioning(|side, head| {
            Some(&statistics[head..][..shape.layout(side).head_size])
        });
        self.add(
            sys::GGML_TYPE_F32,
            [shape.conditioning_floats(), shape.heads],
            floats,
        )
    }
}

impl Rig {
    /// # Safety
    /// As for [`Comparison::run`].
    unsafe fn new(test: &Comparison, device: Device) -> Result<Self> {
        let shape = StoreShape::new(test.types, test.sizes, test.kv_heads, test.tiles * TILE)
            .ok_or_else(|| unsupported!("the types cannot hold these heads"))?;
        let keys = shape.keys;
        let (streams, cells, heads) = (test.streams, shape.cells(), test.kv_heads * test.group);
        let mut memory = Memory::new(device, 256);
        // SAFETY: the memory has room to spare, and the result keeps it.
        let graph = unsafe { memory.graph() };
        let (writes, reads) = (graph.sibling(), graph.sibling());
        let mut inputs = Inputs {
            graph,
            contents: Vec::new(),
        };
        let conditioning = Some(inputs.conditioning(&shape, test.magnitude));

        // Writes `each` rows to each stream, backwards and skipping one. A new store gets them all.
        let mut stores = Vec::new();
        let mut filled = |inputs: &mut Inputs, shape: StoreShape, each: usize, new: bool| {
            let rows = [Some(shape.keys), shape.values].map(|layout| {
                Some(inputs.rows(
                    [layout?.head_size, shape.heads, streams * each],
                    test.magnitude,
                ))
            });
            let cell = |row: usize| {
                ((usize::from(!new) + row / each) * shape.cells() + each - 1 - row % each) as i64
            };
            let cells = inputs.cells(
                (0..streams * each).map(|row| if row == 5 && !new { -1 } else { cell(row) }),
            );
            let store = (!new).then(|| StoreTensor::new(graph, shape, streams + 1).tensor);
            let write = Write {
                shape,
                store,
                rows,
                cells,
                conditioning,
                after: None,
            };
            let node = writes.schedule(write.build(writes, streams));
            stores.push(store.unwrap_or(node));
            StoreTensor {
                tensor: store.unwrap_or(node),
                shape,
            }
        };
        let cache = filled(&mut inputs, shape, cells, false);
        let exact = |cells| shape.exact().with_cells(cells);
        let window = test
            .window
            .then(|| filled(&mut inputs, exact(TILE), TILE, false));
        let lone = test.window && test.tokens == 1;
        let batch_kv = (test.window && !lone).then(|| filled(&mut inputs, exact(TILE), 9, true));
        let mut attend = Attend {
            queries: inputs.rows(
                [keys.head_size, heads, streams * test.tokens],
                1.0 / test.magnitude.max(1.0),
            ),
            cache,
            mask: inputs.mask(test, cells, cells - 7, None),
            conditioning,
            sinks: test.extras.then(|| {
                inputs.add(
                    sys::GGML_TYPE_F32,
                    [heads],
                    random(heads, 7).iter().map(|x| x + 5.0).collect(),
                )
            }),
            window,
            batch_kv,
            current_kv: None,
            window_mask: test.window.then(|| match lone {
                true => inputs.mask(test, TILE, TILE, Some(CURRENT_SLOT)),
                false => inputs.mask(test, 2 * TILE, TILE + 9, None),
            }),
            prompt_keys: test
                .prompt_keys
                .then(|| filled(&mut inputs, shape.exact_keys(), cells, false)),
            first_stream: 1,
            scale: 2.0 / (keys.head_size as f32).sqrt(),
            softcap: if test.extras { 6.0 } else { 0.0 },
            max_bias: if test.extras { 2.0 } else { 0.0 },
        };
        if let Some(window) = window.filter(|_| lone) {
            let rows = test
                .sizes
                .map(|size| inputs.rows([size, test.kv_heads, streams], test.magnitude));
            let cells =
                inputs.cells((1..=streams).map(|stream| (stream * TILE + CURRENT_SLOT) as i64));
            if !backend::of(device).takes_current_kv() {
                let (shape, store) = (window.shape, Some(window.tensor));
                let write = Write {
                    shape,
                    store,
                    rows: rows.map(Some),
                    cells,
                    conditioning: None,
                    after: None,
                };
                reads.schedule(write.build(reads, streams));
            } else {
                attend.current_kv = Some(rows);
            }
        }
        let expand = Expand {
            store: cache,
            side: Side::Values,
            cells: None,
            conditioning,
            first_stream: 1,
        };
        let listed = Some(
            inputs.cells((0..cells - 1).map(|row| (cells + row * 7 % (streams * cells)) as i64)),
        );
        let mut outputs = [
            Expand {
                side: Side::Keys,
                cells: listed,
                ..expand
            }
            .build(reads, sys::GGML_TYPE_F32, cells - 1, 1),
            expand.build(reads, sys::GGML_TYPE_F16, cells - 1, streams),
        ]
        .map(|node| reads.schedule(node))
        .to_vec();
        if test.attends {
            outputs.push(attend.output(
                reads,
                reads.schedule(backend::of(device).attend(reads, &attend)),
            ));
        }

        let contents = inputs.contents;
        memory.allocate(false)?;
        contents
            .iter()
            .try_for_each(|(tensor, bytes)| tensor.write(0, bytes))?;
        // Whatever a kernel should write and does not is then a NaN.
        let nodes = outputs.iter().map(|output| output.viewed());
        for tensor in nodes.chain(batch_kv.map(|batch_kv| batch_kv.tensor)) {
            tensor.write(0, &vec![u8::MAX; tensor.bytes()])?;
        }
        // SAFETY: one thread is enough.
        let executor = unsafe { Executor::new(device, 1) }?;
        executor.run(writes)?;
        Ok(Self {
            stores,
            reads,
            outputs,
            executor,
            _memory: memory,
        })
    }

    fn read(&self) -> Result<Vec<Vec<f32>>> {
        self.executor.run(self.reads)?;
        let floats = |&tensor: &Tensor| match tensor.raw().type_ {
            sys::GGML_TYPE_F32 => contents(tensor),
            _ => halves(tensor),
        };
        self.outputs.iter().map(floats).collect()
    }

    /// All but the cache.
    fn exact_stores(&self) -> Result<Vec<Vec<f32>>> {
        self.stores[1..].iter().copied().map(halves).collect()
    }
}
