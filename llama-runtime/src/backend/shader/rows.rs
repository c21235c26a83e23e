//! Plans the nodes that write and expand rows.

use llama_kernels::{SLAB, ShaderFormat, Side};
use llama_sys as sys;

use super::dispatch::{Dispatch, DispatchList, Kernel, long_grid, row_place};
use crate::Result;
use crate::ops::{Expand, Write};

const THREADS: usize = 128;
/// Their halves in one channel of a tile's keys fill 32 bytes.
const MANY_TOKENS: usize = 16;

/// The longest part that has a trellis.
fn trellis_width(format: &ShaderFormat) -> usize {
    let packings = Side::BOTH
        .into_iter()
        .filter_map(|side| format.packing(side));
    let parts = packings.flat_map(|packing| &packing.parts);
    let with_trellis = parts.filter(|part| part.code.trellis.is_some());
    with_trellis
        .map(|part| part.slabs.len() * SLAB)
        .max()
        .unwrap_or(0)
}

impl DispatchList<'_> {
    pub(super) fn write(&mut self, node: &Write) -> Result<()> {
        let (shape, store) = (node.shape, Some(self.node));
        let format = ShaderFormat::of(shape.keys, shape.values);
        let (tokens, streams) = (node.cells.size()[0], self.node.size()[3]);
        let clears = node.store.is_none() && tokens < streams * shape.cells();
        if clears {
            self.add(Dispatch {
                kernel: Kernel::Clear,
                format,
                threads: THREADS,
                constants: &[],
                tensors: [store; _],
                arguments: &[shape.tiles, shape.tile_lines()],
                grid: [streams * shape.heads, 1, 1],
                shared_bytes: 0,
            })?;
            self.wait();
        }

        let sides = node.rows.iter().flatten().count();
        let [keys, values] = node.rows.map(row_place);
        let sizes = [
            tokens,
            shape.heads,
            shape.tiles,
            shape.tile_lines(),
            shape.keys.lines,
        ];
        let (candidates, trellis) = (ShaderFormat::CANDIDATES, trellis_width(format));
        let blocks = format.blocks(Side::Keys).max(format.blocks(Side::Values));
        let write = Dispatch {
            kernel: Kernel::Write,
            format,
            // Few rows are a matter of latency, and many of instructions. A trellis needs 64.
            threads: if tokens < MANY_TOKENS {
                THREADS
            } else {
                THREADS / 2
            },
            constants: &[sides, candidates, trellis],
            tensors: [
                node.rows[0],
                node.rows[1],
                node.conditioning,
                Some(node.cells),
                store,
                store,
            ],
            arguments: &[&keys[..], &values, &sizes].concat(),
            grid: long_grid(shape.heads * sides, tokens),
            shared_bytes: (12 + 4 * candidates) * format.widest()
                + (8 + 16 * candidates) * blocks
                + 32 * trellis
                + 1700,
        };
        if tokens < MANY_TOKENS || shape.layouts().any(|layout| layout.packing.is_some()) {
            return self.add(write);
        }
        self.add(Dispatch {
            kernel: Kernel::Copy,
            threads: THREADS,
            constants: &[sides, MANY_TOKENS],
            grid: long_grid(shape.heads * sides, tokens.div_ceil(MANY_TOKENS)),
            shared_bytes: 0,
            ..write
        })
    }

    pub(super) fn expand(&mut self, node: &Expand) -> Result<()> {
        let (shape, store, output) = (node.store.shape, Some(node.store.tensor), Some(self.node));
        let format = ShaderFormat::of(shape.keys, shape.values);
        let [_, heads, cells, streams] = self.node.size();
        let (rows, stream_rows) = (
            cells * streams,
            if node.cells.is_some() { 0 } else { cells },
        );
        self.add(Dispatch {
            kernel: Kernel::Expand,
            format,
            threads: THREADS,
            constants: &[
                node.side as usize,
                usize::from(self.node.raw().type_ == sys::GGML_TYPE_F16),
            ],
            tensors: [store, store, node.conditioning, node.cells, output, output],
            arguments: &[
                rows,
                heads,
                shape.tiles,
                shape.tile_lines(),
                shape.keys.lines,
                stream_rows,
                node.first_stream,
            ],
            grid: long_grid(heads, rows.div_ceil(4)),
            shared_bytes: 16 * format.widest(),
        })
    }
}
