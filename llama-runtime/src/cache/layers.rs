//! The rows of one of llama.cpp's plain caches. A sliding-window or hybrid model has several.

use std::collections::BTreeMap;

use llama_kernels::{KvType, Layout, Placement, Side, StoreShape, TILE, Window};
use llama_sys as sys;

use super::observe::Observer;
use super::{Dequantize, Settings};
use crate::Result;
use crate::ggml::{Memory, Tensor};
use crate::ops::StoreTensor;

/// The stores of a layer.
pub(super) struct Layer {
    pub device: sys::ggml_backend_dev_t,
    pub cache: StoreTensor,
    pub bases: Option<Tensor>,
    pub window: Option<StoreTensor>,
    pub prompt_keys: Option<StoreTensor>,
}

/// The micro-batch that is about to run.
#[derive(Default)]
pub(super) struct Batch {
    pub first_stream: usize,
    /// For each of its streams: the cells of its tokens, and where their copies go.
    pub streams: Vec<(Vec<u32>, Placement)>,
}

pub(super) struct Cache {
    pub cells: *const sys::lrs_cells,
    pub streams: usize,
    /// By the number of the layer that writes them.
    pub layers: BTreeMap<i32, Layer>,
    /// The layer whose stores each layer reads.
    pub sources: BTreeMap<i32, i32>,
    /// One for each stream, or none.
    pub windows: Vec<Window>,
    pub batch: Batch,
    /// Changes whenever graphs built before are out of date.
    pub epoch: u64,
    pub observer: Option<Observer>,
    pub dequantize: Dequantize,
    /// Why layers of the latest graph are dequantized.
    pub reasons: BTreeMap<i32, Option<String>>,
    no_alloc: bool,
    memory: Vec<Memory>,
    prompt_memory: Vec<Memory>,
}

/// The shape of a layer's cache, if these types serve its heads.
pub(crate) fn shape_of(
    layer: &sys::lrs_kv_layer,
    types: [KvType; 2],
    cells: usize,
) -> Option<StoreShape> {
    let keys = Layout::of(types[0], Side::Keys, layer.key_size)?;
    let values = Layout::of(types[1], Side::Values, layer.value_size)?;
    Some(StoreShape {
        keys,
        values: Some(values),
        heads: layer.kv_heads,
        tiles: cells / TILE,
    })
}

/// The memory for a device among `all`, which is added if it is new.
fn memory_on(all: &mut Vec<Memory>, device: sys::ggml_backend_dev_t, tensors: usize) -> &Memory {
    // SAFETY: the device is registered.
    let kind = unsafe { sys::ggml_backend_dev_buffer_type(device) };
    let index = all
        .iter()
        .position(|memory| memory.kind == kind)
        .unwrap_or_else(|| {
            all.push(Memory::new(device, tensors));
            all.len() - 1
        });
    &all[index]
}

impl Cache {
    /// `layers` are those of `description`, and every one has a shape.
    pub fn new(
        description: &sys::lrs_kv_description,
        layers: &[sys::lrs_kv_layer],
        settings: &Settings,
    ) -> Result<Self> {
        let (streams, cells) = (description.streams, description.cells_per_stream);
        // A layer that reads another's rows cannot see that layer's batch, except in the window.
        let batch = if layers.iter().any(|layer| layer.source != layer.number) {
            settings.micro_batch
        } else {
            0
        };
        let window = (settings.window > 0).then(|| Window::new(settings.window, batch, cells));
        let mut cache = Self {
            cells: description.cells,
            streams,
            layers: BTreeMap::new(),
            sources: layers
                .iter()
                .map(|layer| (layer.number, layer.source))
                .collect(),
            windows: window.iter().cycle().take(streams).cloned().collect(),
            batch: Batch::default(),
            epoch: 0,
            observer: settings.observe.map(Observer::new),
            dequantize: settings.dequantize,
            reasons: BTreeMap::new(),
            no_alloc: description.no_alloc,
            memory: Vec::new(),
            prompt_memory: Vec::new(),
        };
        for layer in layers.iter().filter(|layer| layer.source == layer.number) {
            let shape = shape_of(layer, settings.types, cells).expect("the layer has a shape");
            let memory = memory_on(&mut cache.memory, layer.device, 3 * layers.len());
            let coded = shape.layouts().any(|layout| layout.packing.is_some());
            let stores = Layer {
                device: layer.device,
                cache: memory.store(shape, streams),
                bases: coded.then(|| {
                    memory.tensor(
                        sys::GGML_TYPE_F32,
                        [shape.basis_floats(), shape.heads, 1, 1],
                    )
                }),
                window: window.as_ref().map(|window| {
                    memory.store(shape.exact().with_cells(window.cells.len()), streams)
                }),
                prompt_keys: None,
            };
            cache.layers.insert(layer.number, stores);
        }
        cache
            .memory
            .iter_mut()
            .try_for_each(|memory| memory.allocate(description.no_alloc))?;
        if !description.no_alloc {
            cache.condition(settings)?;
        }
        if settings.defer_prompt {
            cache.defer_keys()?;
        }
        Ok(cache)
    }

    fn condition(&self, settings: &Settings) -> Result<()> {
        for (number, layer) in &self.layers {
            let (shape, statistics) = (layer.cache.shape, settings.statistics.get(number));
            let fits = |sides: &[Vec<_>; 2]| {
                shape
                    .layouts()
                    .zip(sides)
                    .all(|(layout, side)| side.len() == shape.heads * layout.head_size)
            };
            if !statistics.is_none_or(fits) {
                return Err(format!(
                    "the calibration does not fit the heads of layer {number}"
                ));
            }
            let of_head = |side, head| {
                statistics?[side as usize]
                    .chunks(shape.layout(side).head_size)
                    .nth(head)
            };
            layer
                .bases
                .iter()
                .try_for_each(|bases| bases.write(0, &shape.fit_bases(of_head)))?;
        }
        Ok(())
    }

    pub fn has_deferred_keys(&self) -> bool {
        !self.prompt_memory.is_empty()
    }

    /// Starts keeping f16 keys as well. The cache must be empty.
    pub fn defer_keys(&mut self) -> Result<()> {
        if self.has_deferred_keys() {
            return Ok(());
        }
        let (mut memory, count) = (Vec::new(), self.layers.len());
        let describe = |layer: &Layer| {
            memory_on(&mut memory, layer.device, count)
                .store(layer.cache.shape.exact_keys(), self.streams)
        };
        let stores: Vec<_> = self.layers.values().map(describe).collect();
        memory
            .iter_mut()
            .try_for_each(|memory| memory.allocate(self.no_alloc))?;
        for (layer, keys) in self.layers.values_mut().zip(stores) {
            layer.prompt_keys = Some(keys);
        }
        (self.prompt_memory, self.epoch) = (memory, self.epoch + 1);
        Ok(())
    }

    /// Every key was also written packed, so converting is only a matter of freeing the copies.
    pub fn convert_deferred_keys(&mut self) {
        if self.has_deferred_keys() {
            self.layers
                .values_mut()
                .for_each(|layer| layer.prompt_keys = None);
            self.prompt_memory.clear();
            self.epoch += 1;
        }
    }

    pub fn memory(&self) -> impl Iterator<Item = &Memory> {
        self.memory.iter().chain(&self.prompt_memory)
    }

    /// The position in each cell of a stream, if it is in use.
    pub fn positions(&self, stream: usize) -> impl Fn(u32) -> Option<i32> + use<> {
        let cells = self.cells;
        move |cell| {
            // SAFETY: llama.cpp's cache is alive while it calls us, and only its own cells are named.
            Some(unsafe { sys::lrs_cell_position(cells, stream, cell) })
                .filter(|&position| position >= 0)
        }
    }

    pub fn place(&mut self, first_stream: usize, streams: usize, cells: &[u32]) {
        self.batch = Batch {
            first_stream,
            streams: Vec::new(),
        };
        if !self.windows.is_empty() {
            for (stream, cells) in (first_stream..).zip(cells.chunks(cells.len() / streams)) {
                let positions = self.positions(stream);
                self.batch
                    .streams
                    .push((cells.to_vec(), self.windows[stream].place(cells, positions)));
            }
        }
    }

    pub fn copy_stream(&mut self, from: usize, to: usize) -> Result<()> {
        if let Some(window) = self.windows.get(from) {
            self.windows[to] = window.clone();
        }
        let stores = self
            .layers
            .values()
            .flat_map(|layer| [Some(layer.cache), layer.window, layer.prompt_keys]);
        stores
            .flatten()
            .try_for_each(|store| store.copy_stream(from, to))
    }
}
