//! The inputs that all the layers of a graph share, which the host fills before each pass.

use llama_kernels::{TILE, try_collect};
use llama_sys as sys;

use super::dequantize::JointMasks;
use super::layers::Cache;
use crate::Result;
use crate::ggml::{Graph, Tensor};
use crate::ops::Attend;

/// What one graph needs from the host.
pub(super) struct Inputs {
    epoch: u64,
    first_stream: usize,
    pub window: Option<WindowInputs>,
    /// The positions by which an observer rotates each token.
    pub spread: Option<Tensor>,
    last_layer: Option<i32>,
    pub joint_masks: JointMasks,
}

pub(super) struct WindowInputs {
    /// llama.cpp's mask, from which we remove what is read from the window.
    mask: Tensor,
    pub window_mask: Tensor,
    /// The window's cell for each token. Each input is another upload, so this takes over
    /// llama.cpp's cells of values, which we do not need.
    pub slots: Tensor,
    /// The cell of each token in [`Attend::batch_kv`], if the batch is too large for the window.
    pub batch_cells: Option<Tensor>,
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
        let per_token = |element| graph.input(element, [tokens * streams]);
        let window = cache.windows.first().map(|window| {
            let in_batch = if window.has_room_for(tokens) {
                0
            } else {
                tokens.next_multiple_of(TILE)
            };
            WindowInputs {
                mask,
                window_mask: graph.input(
                    sys::GGML_TYPE_F16,
                    [window.cells.len() + in_batch, tokens, 1, streams],
                ),
                slots: value_cells
                    .filter(|cells| cells.size() == [tokens * streams, 1, 1, 1])
                    .unwrap_or_else(|| per_token(sys::GGML_TYPE_I64)),
                batch_cells: (in_batch > 0).then(|| per_token(sys::GGML_TYPE_I64)),
            }
        });
        let observes = cache.observer.is_some();
        Self {
            epoch: cache.epoch,
            first_stream: attention.first_stream,
            window,
            spread: observes.then(|| per_token(sys::GGML_TYPE_I32)),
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
    pub unsafe fn fill(&self, cache: &Cache) -> Result<()> {
        // SAFETY: inputs that the graph uses are in host memory, and distinct.
        unsafe {
            if let (Some(observer), Some(spread)) = (&cache.observer, self.spread) {
                // A model without RoPE never uses it.
                let positions = spread.is_on_host().then(|| spread.data_mut());
                observer.next_batch(positions.unwrap_or_default(), spread.size()[0]);
            }
            if let Some(inputs) = &self.window {
                let batch_cells = inputs.batch_cells.map(|cells| cells.data_mut());
                fill_window(
                    cache,
                    inputs.mask.data_mut(),
                    inputs.window_mask.data_mut(),
                    inputs.slots.data_mut(),
                    batch_cells,
                )?;
            }
        }
        Ok(())
    }

    /// Takes note of the next layer, and says whether the window can serve it. The window edits
    /// one mask, which the host fills, and each layer writes to it once.
    pub fn admit(&mut self, layer: i32, mask: Tensor) -> bool {
        let again = self.last_layer.replace(layer) >= Some(layer);
        let suits = |window: &WindowInputs| {
            !again && window.mask == mask && mask.raw().op == sys::GGML_OP_NONE
        };
        self.window.as_ref().is_none_or(suits)
    }
}

fn fill_window(
    cache: &Cache,
    mask: &mut [u16],
    window_mask: &mut [u16],
    slots: &mut [i64],
    mut batch_cells: Option<&mut [i64]>,
) -> Result<()> {
    let count = slots.len();
    let mut mask_rows = mask
        .chunks_exact_mut(mask.len() / count)
        .zip(window_mask.chunks_exact_mut(window_mask.len() / count));
    for (index, (cells, placement)) in cache.batch.streams.iter().enumerate() {
        let stream = cache.batch.first_stream + index;
        let (window, position) = (&cache.windows[stream], cache.positions(stream));
        let in_batch = cells.iter().filter(|_| batch_cells.is_some()).copied();
        let held = placement.readable.iter().copied().chain(in_batch.map(Some));
        let held = try_collect(held.map(|cell| cell.zip(cell.and_then(&position))))?;
        for (token, (&cell, (mask, window_mask))) in cells.iter().zip(&mut mask_rows).enumerate() {
            window.split_mask(position(cell).unwrap_or(0), &held, mask, window_mask);
            if let ([_], Some(slot)) = (&cells[..], placement.slots[token])
                && window_mask[slot] == 0
            {
                window_mask[slot] = Attend::STALE_ENTRY;
            }
            let row = index * cells.len() + token;
            slots[row] = placement.slots[token]
                .map_or(-1, |slot| (stream * window.cells.len() + slot) as i64);
            if let Some(batch_cells) = &mut batch_cells {
                batch_cells[row] = (index * cells.len().next_multiple_of(TILE) + token) as i64;
            }
        }
    }
    Ok(())
}
