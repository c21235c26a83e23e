//! Saves and restores the rows of some cells, bit for bit.
//!
//! The stream holds two words (whether f16 keys follow, and the number of the window's slots in
//! use), the ordinal among the saved cells of each slot, and then for each layer its cache, f16 keys
//! and window, each as a store with just enough tiles.

use llama_kernels::{Line, StoreShape, TILE, try_collect, try_vec};
use llama_sys as sys;

use super::layers::{Cache, Layer};
use crate::ggml::checked;
use crate::ops::{StoreTensor, raw_store, zeroed_lines};
use crate::{Error, Result};

/// A layer's stores in their saved order, each with the cells of it that are saved.
fn stores<'a>(
    layer: &Layer,
    cells: &'a [u32],
    slots: &'a [u32],
) -> impl Iterator<Item = (StoreTensor, &'a [u32])> {
    let all = [
        (Some(layer.cache), cells),
        (layer.prompt_keys, cells),
        (layer.window, slots),
    ];
    all.into_iter()
        .filter_map(|(store, cells)| Some((store?, cells)))
}

/// Visits the saved tiles of a store in their order, through one buffer that stays in the
/// processor's cache. `visit` gets one head's shape and lines, the tile's cells and that buffer.
fn each_tile(
    store: StoreTensor,
    stream: usize,
    changes: bool,
    cells: &[u32],
    mut visit: impl FnMut(StoreShape, &mut [Line], &[u32], &mut [Line]) -> Result<()>,
) -> Result<()> {
    let head = StoreShape {
        heads: 1,
        ..store.shape
    };
    let mut saved = zeroed_lines(head.tile_lines())?;
    store.with_stream(stream, changes, |lines| {
        lines
            .chunks_exact_mut(head.stream_lines())
            .try_for_each(|lines| {
                cells
                    .chunks(TILE)
                    .try_for_each(|cells| visit(head, lines, cells, &mut saved))
            })
    })
}

/// The lines of the tile whose cells these are, if they are all of one and in order.
fn whole_tile<'a>(
    head: StoreShape,
    lines: &'a mut [Line],
    cells: &[u32],
) -> Option<&'a mut [Line]> {
    let tile = cells[0] as usize / TILE;
    let whole = cells
        .iter()
        .map(|&cell| cell as usize)
        .eq(tile * TILE..(tile + 1) * TILE);
    lines
        .chunks_exact_mut(head.tile_lines())
        .nth(tile)
        .filter(|_| whole)
}

impl Cache {
    /// `cells` ascend.
    ///
    /// # Safety
    /// `out` is alive, and no graph is running.
    pub unsafe fn save(
        &self,
        out: *mut sys::lrs_state_out,
        stream: usize,
        cells: &[u32],
    ) -> Result<()> {
        let write = |words: &[u32]| {
            // SAFETY: the caller's promise.
            checked(unsafe { sys::lrs_state_write(out, words.as_ptr().cast(), size_of_val(words)) })
        };
        let held = self
            .windows
            .get(stream)
            .map_or(&[][..], |window| &window.cells);
        let ordinal = |slot: u32| Some(cells.binary_search(&held[slot as usize]?).ok()? as u32);
        let slots = try_collect((0..held.len() as u32).filter(|&slot| ordinal(slot).is_some()))?;
        let ordinals = try_collect(slots.iter().filter_map(|&slot| ordinal(slot)))?;
        write(&[self.has_deferred_keys().into(), slots.len() as u32])?;
        write(&ordinals)?;
        for (store, cells) in self
            .layers
            .values()
            .flat_map(|layer| stores(layer, cells, &slots))
        {
            each_tile(store, stream, false, cells, |head, lines, cells, saved| {
                if let Some(tile) = whole_tile(head, lines, cells) {
                    return write(tile.as_flattened());
                }
                let pairs: Vec<_> = cells.iter().map(|&cell| cell as usize).zip(0..).collect();
                if cells.len() < TILE {
                    saved.fill([0; 16]);
                }
                raw_store(head, lines).copy_cells(&pairs, &head.with_cells(TILE), saved);
                write(saved.as_flattened())
            })?;
        }
        Ok(())
    }

    /// # Safety
    /// `input` is alive, and no graph is running.
    pub unsafe fn restore(
        &mut self,
        input: *mut sys::lrs_state_in,
        stream: usize,
        cells: &[u32],
    ) -> Result<()> {
        let read = |words: &mut [u32]| {
            // SAFETY: the caller's promise.
            checked(unsafe {
                sys::lrs_state_read(input, words.as_mut_ptr().cast(), size_of_val(words))
            })
        };
        let mut header = [0; 2];
        read(&mut header)?;
        let (has_keys, in_window) = (header[0] != 0, header[1] as usize);
        if in_window
            > self
                .windows
                .get(stream)
                .map_or(0, |window| window.cells.len())
        {
            return Err(Error::State("has a larger window"));
        }
        let mut ordinals = try_vec(0, in_window)?;
        read(&mut ordinals)?;
        if ordinals
            .iter()
            .any(|&ordinal| ordinal as usize >= cells.len())
        {
            return Err(Error::State("has a cell in its window that it lacks"));
        }
        let mut held = ordinals.iter().map(|&ordinal| cells[ordinal as usize]);
        if let Some(window) = self.windows.get_mut(stream) {
            window.cells.fill_with(|| held.next());
        }
        if !has_keys {
            self.convert_deferred_keys();
        }

        let slots = try_collect(0..in_window as u32)?;
        for layer in self.layers.values() {
            for (index, (store, cells)) in stores(layer, cells, &slots).enumerate() {
                each_tile(store, stream, true, cells, |head, lines, cells, saved| {
                    if let Some(tile) = whole_tile(head, lines, cells) {
                        return read(tile.as_flattened_mut());
                    }
                    read(saved.as_flattened_mut())?;
                    let pairs: Vec<_> =
                        (0..).zip(cells.iter().map(|&cell| cell as usize)).collect();
                    raw_store(head.with_cells(TILE), saved).copy_cells(&pairs, &head, lines);
                    Ok(())
                })?;
                if index == 0 && has_keys && layer.prompt_keys.is_none() {
                    // Another sequence has made this cache convert, so the f16 keys have no place.
                    let keys = store.shape.exact_keys().with_cells(cells.len());
                    read(zeroed_lines(keys.stream_lines())?.as_flattened_mut())?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use llama_kernels::{KvType, Layout, Side, StoreShape, TILE};

    use super::whole_tile;

    #[test]
    fn only_all_the_cells_of_one_tile_are_copied_as_a_tile() {
        let head = StoreShape {
            keys: Layout::of(KvType::Fit3, Side::Keys, 64).unwrap(),
            values: None,
            heads: 1,
            tiles: 3,
        };
        let size = head.tile_lines();
        let mut lines = Vec::from_iter((0..3 * size).map(|line| [(line / size) as u32; 16]));
        let tile = TILE as u32;
        for (cells, expected) in [
            (0..tile, Some(0)),
            (2 * tile..3 * tile, Some(2)),
            (tile + 1..2 * tile, None),
            (1..tile + 1, None),
        ] {
            let found = whole_tile(head, &mut lines, &Vec::from_iter(cells.clone()));
            assert_eq!(found.map(|lines| lines[0][0]), expected, "{cells:?}");
        }
    }
}
