//! The rows of one of llama.cpp's plain caches. A sliding-window or hybrid model has several.

use std::collections::BTreeMap;

use llama_kernels::{KvType, MAX_HEAD_SIZE, Placement, SLAB, StoreShape, Window, try_collect};
use llama_sys as sys;

use super::observe::Observer;
use super::rope::Rope;
use super::route::device_of;
use super::{Dequantize, Settings};
use crate::ggml::{Device, Graph, Memory, Tensor};
use crate::ops::StoreTensor;
use crate::{Error, Result, unsupported};

/// The stores of a layer.
pub(super) struct Layer {
    pub device: Device,
    /// That of the latest graph.
    pub rope: Option<Rope>,
    pub cache: StoreTensor,
    pub conditioning: Option<Tensor>,
    pub window: Option<StoreTensor>,
    pub prompt_keys: Option<StoreTensor>,
}

/// The micro-batch that is about to run.
#[derive(Default)]
pub(super) struct Batch {
    pub first_stream: usize,
    /// For each of its streams: the cells of its tokens, and their slots in the window.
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
pub(super) fn shape_of(
    layer: &sys::lrs_kv_layer,
    types: [KvType; 2],
    cells: usize,
) -> Result<StoreShape> {
    let (number, keys, values) = (layer.number, layer.key_size, layer.value_size);
    StoreShape::new(types, [keys, values], layer.kv_heads, cells).ok_or_else(|| {
        unsupported!("layer {number} has keys of {keys} and values of {values}, not multiples of {SLAB} up to {MAX_HEAD_SIZE}")
    })
}

/// Describes tensors in a device's memory among `all`, which is added if it is new.
///
/// # Safety
/// No memory is given more than `tensors`, and each outlives them.
unsafe fn memory_on(all: &mut Vec<Memory>, device: Device, tensors: usize) -> Graph {
    // SAFETY: the device is registered, and the rest is the caller's promise.
    unsafe {
        let kind = sys::ggml_backend_dev_buffer_type(device.as_ptr());
        if let Some(memory) = all.iter().find(|memory| memory.kind == kind) {
            return memory.graph();
        }
        all.push(Memory::new(device, tensors));
        all[all.len() - 1].graph()
    }
}

impl Cache {
    /// `layers` are those of `description`.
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
        let windows = (0..streams).filter(|_| settings.window > 0);
        let windows = windows.map(|_| Window::new(settings.window, batch, cells));
        let mut cache = Self {
            cells: description.cells,
            streams,
            layers: BTreeMap::new(),
            sources: layers
                .iter()
                .map(|layer| (layer.number, layer.source))
                .collect(),
            windows: windows.collect::<Result<_, _>>()?,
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
            let shape = shape_of(layer, settings.types, cells)?;
            let device = device_of(layer);
            // SAFETY: a layer has three tensors, and the cache keeps the memory.
            let memory = unsafe { memory_on(&mut cache.memory, device, 3 * layers.len()) };
            let coded = shape.layouts().any(|layout| layout.packing.is_some());
            let slots = cache.windows.first().map(|window| window.cells.len());
            let store = |shape| StoreTensor::new(memory, shape, streams);
            let stores = Layer {
                device,
                rope: None,
                cache: store(shape),
                conditioning: coded.then(|| StoreTensor::conditioning(memory, shape)),
                window: slots.map(|slots| store(shape.exact().with_cells(slots))),
                prompt_keys: None,
            };
            cache.layers.insert(layer.number, stores);
        }
        for memory in &mut cache.memory {
            memory.allocate(description.no_alloc)?;
        }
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
                return Err(Error::Calibration(*number));
            }
            let of_head = |side, head| {
                statistics?[side as usize]
                    .chunks(shape.layout(side).head_size)
                    .nth(head)
            };
            layer.conditioning.iter().try_for_each(|conditioning| {
                conditioning.write(0, &shape.fit_conditioning(of_head))
            })?;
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
            // SAFETY: a layer has one tensor, which is forgotten when the memory is freed.
            let memory = unsafe { memory_on(&mut memory, layer.device, count) };
            StoreTensor::new(memory, layer.cache.shape.exact_keys(), self.streams)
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

    /// Every key was also written packed, so converting is only freeing the f16 ones.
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

    pub fn place(&mut self, first_stream: usize, streams: usize, cells: &[u32]) -> Result<()> {
        self.batch.first_stream = first_stream;
        self.batch.streams.clear();
        if !self.windows.is_empty() {
            for (stream, cells) in (first_stream..).zip(cells.chunks(cells.len() / streams)) {
                let positions = self.positions(stream);
                let placement = self.windows[stream].place(cells, positions)?;
                let cells = try_collect(cells.iter().copied())?;
                self.batch.streams.push((cells, placement));
            }
        }
        Ok(())
    }

    pub fn copy_stream(&mut self, from: usize, to: usize) -> Result<()> {
        if let Ok([from, to]) = self.windows.get_disjoint_mut([from, to]) {
            to.cells.copy_from_slice(&from.cells);
        }
        for layer in self.layers.values() {
            let stores = [Some(layer.cache), layer.window, layer.prompt_keys];
            for store in stores.into_iter().flatten() {
                store.copy_stream(from, to)?;
            }
        }
        Ok(())
    }
}
