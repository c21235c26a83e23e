//! Gathers the statistics of queries, keys and values for calibration.
//!
//! A short text stands in for a long one: each token's query and key are rotated by RoPE to a
//! position anywhere in the context. Channels that rotate then lose their mean, as they will in use.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use llama_kernels::{Moments, SINKS, Side, StoreShape};
use llama_sys as sys;

use super::Statistics;
use crate::ggml::{Graph, Tensor};
use crate::{Error, Result, catch};

/// What one layer has seen. A CPU thread adds to it.
struct Seen {
    /// Of queries, keys and values, by KV head.
    moments: [Vec<Moments>; 3],
    /// Sinks are unlike other tokens, and stay exact anyway.
    tokens_to_skip: usize,
}

pub(super) struct Observer {
    positions: usize,
    tokens: Cell<usize>,
    /// Nodes hold the address of each.
    layers: BTreeMap<i32, Arc<Mutex<Seen>>>,
}

impl Observer {
    pub fn new(positions: usize) -> Self {
        Self {
            positions,
            tokens: Cell::new(0),
            layers: BTreeMap::new(),
        }
    }

    /// Spreads the next tokens evenly over the positions, by steps of the golden ratio.
    pub fn next_batch(&self, spread: &mut [i32], tokens: usize) {
        let first = self.tokens.replace(self.tokens.get() + tokens);
        for (token, position) in (first..).zip(spread) {
            *position =
                ((token as f64 * 0.618_033_988_749_895).fract() * self.positions as f64) as i32;
        }
        for seen in self.layers.values() {
            seen.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .tokens_to_skip = SINKS.saturating_sub(first);
        }
    }

    /// Adds a node that counts `rows`: queries, keys and values. `rotate` applies RoPE in place.
    pub fn watch(
        &mut self,
        graph: Graph,
        layer: i32,
        shape: StoreShape,
        mut rows: [Option<Tensor>; 3],
        rotate: impl Fn(Tensor) -> Option<Tensor>,
    ) {
        let seen = self.layers.entry(layer).or_insert_with(|| {
            let moments = [Side::Keys, Side::Keys, Side::Values]
                .map(|side| vec![Moments::new(shape.layout(side).head_size); shape.heads]);
            Arc::new(Mutex::new(Seen {
                moments,
                tokens_to_skip: 0,
            }))
        });
        for (index, rows) in rows.iter_mut().enumerate() {
            // SAFETY: both are alive.
            *rows = rows.map(|rows| unsafe {
                graph.make(|context| sys::ggml_cont(context, rows.as_ptr()))
            });
            // The RoPE node is a view of the copy, which `count` reads when it has run.
            rows.filter(|_| index < 2).and_then(&rotate);
        }
        let mut sources = rows.map(|rows| rows.map_or(std::ptr::null_mut(), Tensor::as_ptr));
        let (sources, seen) = (sources.as_mut_ptr(), Arc::as_ptr(seen).cast_mut().cast());
        let float = sys::GGML_TYPE_F32;
        // SAFETY: the sources are alive, and the observer outlives the graph.
        graph.schedule(unsafe {
            graph.make(|c| {
                sys::ggml_custom_4d(c, float, 1, 1, 1, 1, sources, 3, Some(count), 1, seen)
            })
        });
    }

    pub fn statistics(&self) -> Result<Statistics> {
        let panicked = || Error::Internal("calibration panicked".into());
        let mut all = Statistics::new();
        for (&layer, seen) in &self.layers {
            let [queries, keys, values] = &seen.lock().map_err(|_| panicked())?.moments;
            let heads = keys.iter().zip(queries);
            let keys = heads.flat_map(|(keys, queries)| keys.statistics(Some(queries)));
            let values = values.iter().flat_map(|values| values.statistics(None));
            all.insert(layer, [keys.collect(), values.collect()]);
        }
        Ok(all)
    }
}

unsafe extern "C" fn count(
    node: *mut sys::ggml_tensor,
    thread: c_int,
    _: c_int,
    seen: *mut c_void,
) {
    if thread != 0 {
        return;
    }
    // SAFETY: `watch` made this node, and gave it a `Mutex<Seen>`.
    let (node, seen) = unsafe { (Tensor::new(node), &*seen.cast::<Mutex<Seen>>()) };
    // A panic poisons the lock, which `statistics` reports.
    _ = catch(|| {
        let seen = &mut *seen.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, moments) in seen.moments.iter_mut().enumerate() {
            let Some(source) = node.and_then(|node| node.source(index)) else {
                continue;
            };
            let [size, heads, tokens, _] = source.size();
            // SAFETY: the sources of a node that runs on the CPU are in host memory.
            let (rows, group) = (source.rows(unsafe { source.data() }), heads / moments.len());
            for token in seen.tokens_to_skip..tokens {
                (0..heads).for_each(|head| moments[head / group].add(rows.row(token, head, size)));
            }
        }
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::Observer;

    #[test]
    fn tokens_spread_evenly_over_the_positions_across_batches() {
        let (observer, mut positions) = (Observer::new(4096), [0; 256]);
        for batch in positions.chunks_mut(4) {
            observer.next_batch(batch, 4);
        }
        let mut counts = [0; 16];
        for position in positions {
            counts[position as usize / 256] += 1;
        }
        assert!(counts.iter().all(|n| (14..=18).contains(n)), "{counts:?}");
    }
}
