//! The sizes of one node's attention, and the places in its scratch, which is the part of the node's
//! tensor after its output.

use llama_kernels::{HIDDEN, Line, ShaderFormat, Side, TILE};

use super::dispatch::{first_element, row_place};
use crate::ggml::Tensor;
use crate::ops::{Attend, StoreTensor};

/// From this many tokens on, matrices are used. Every side of a matrix divides it.
pub(super) const MATRIX_TOKENS: usize = 16;
/// The fewest tokens in a matrix.
pub(super) const SMALLEST_MATRIX: usize = 8;
/// The tiles that one word of a mask's summary describes.
pub(super) const RUN: usize = 16;
pub(super) const LINE_WORDS: usize = size_of::<Line>() / size_of::<u32>();
/// The words of a partial that follow its sum of values.
pub(super) const PARTIAL_HEADER: usize = 4;
/// Splits make at most this many partials, unless there are more rows: in the cache, and in the window.
const MOST_PARTIALS: [usize; 2] = [32768, 4096];
const MOST_SPLITS: usize = 256;
/// The most tiles of a head that are unpacked at once.
const LONGEST_CHUNK: usize = 256;
/// The most words that they take, unless one tile of each head is more.
const MOST_UNPACKED: usize = 16 << 20;

/// Cells that are stored alike.
pub(super) struct Segment {
    pub format: &'static ShaderFormat,
    /// By side.
    pub stores: [StoreTensor; 2],
    first_stream: usize,
    pub mask: Tensor,
    /// The entry of a mask's row at which the segment starts.
    first_entry: usize,
    pub tiles: usize,
    /// The partials that scratch has room for.
    room: usize,
}

/// The first line of some tiles, the lines of a tile, and the tiles of a head.
pub(super) type TilePlace = [usize; 3];

impl Segment {
    pub fn place(&self, side: Side, first_tile: usize) -> TilePlace {
        let shape = self.stores[side as usize].shape;
        let first = self.first_stream * shape.stream_lines() + side as usize * shape.keys.lines;
        let lines = shape.tile_lines();
        [first + first_tile * lines, lines, shape.tiles]
    }
}

/// What matrices need. They take the tiles of all segments as one run.
pub(super) struct Batch {
    pub tiles: usize,
    /// The rotated queries, their offsets, and the summary of the mask.
    pub inputs: [usize; 3],
    /// Where as many tiles as there is room for are unpacked.
    pub unpacked: TilePlace,
}

/// How many partials each row gets from each segment. Matrices count all as the cache's.
pub(super) struct Partials(pub Vec<usize>);

/// Places are in words.
pub(super) struct Task<'a> {
    pub node: &'a Attend,
    pub streams: usize,
    pub tokens: usize,
    pub padded_tokens: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub segments: Vec<Segment>,
    /// None for a few tokens.
    pub batch: Option<Batch>,
    first_partial: usize,
    partial_words: usize,
    pub words: usize,
}

/// The words that a GPU needs after the node's output. They grow with its tokens and cells, and do
/// not depend on the device, so the graph that llama.cpp reserves has room for every batch.
pub fn scratch_words(node: &Attend) -> usize {
    let task = Task::new(node);
    task.words - task.output_words()
}

impl<'a> Task<'a> {
    pub fn new(node: &'a Attend) -> Self {
        let ([cells, tokens, _, streams], heads) = (node.mask.size(), node.queries.size()[1]);
        let many = tokens >= MATRIX_TOKENS;
        let mut task = Self {
            node,
            streams,
            tokens,
            padded_tokens: tokens.next_multiple_of(if many { MATRIX_TOKENS } else { 1 }),
            heads,
            kv_heads: node.cache.shape.heads,
            segments: Vec::with_capacity(3),
            batch: None,
            first_partial: 0,
            partial_words: node.cache.shape.layout(Side::Values).head_size + PARTIAL_HEADER,
            words: 0,
        };
        task.words = task.output_words();
        let keys = node.prompt_keys.unwrap_or(node.cache);
        task.add_segment([keys, node.cache], node.first_stream, node.mask, 0, cells);
        let mut first_entry = 0;
        for (exact, first_stream) in [(node.window, node.first_stream), (node.batch_kv, 0)] {
            if let Some((exact, mask)) = exact.zip(node.window_mask) {
                let cells = exact.shape.cells();
                task.add_segment([exact; 2], first_stream, mask, first_entry, cells);
                first_entry += cells;
            }
        }
        task.batch = many.then(|| task.reserve_batch());
        let partials: usize = task.segments.iter().map(|segment| segment.room).sum();
        task.first_partial = task.reserve(partials * task.partial_words);
        task
    }

    fn output_words(&self) -> usize {
        self.streams * self.tokens * self.heads * (self.partial_words - PARTIAL_HEADER)
    }

    fn rows(&self) -> usize {
        self.streams * self.padded_tokens * self.heads
    }

    pub fn group(&self) -> usize {
        self.heads / self.kv_heads
    }

    /// The KV heads of all streams.
    pub fn stored_heads(&self) -> usize {
        self.streams * self.kv_heads
    }

    fn reserve(&mut self, words: usize) -> usize {
        let first = self.words.next_multiple_of(4 * LINE_WORDS);
        self.words = first + words;
        first
    }

    fn add_segment(
        &mut self,
        stores: [StoreTensor; 2],
        first_stream: usize,
        mask: Tensor,
        first_entry: usize,
        cells: usize,
    ) {
        let (rows, tiles) = (self.rows(), cells / TILE);
        let most = MOST_PARTIALS[self.segments.len().min(1)];
        self.segments.push(Segment {
            format: ShaderFormat::of(stores[0].shape.keys, stores[1].shape.values),
            stores,
            first_stream,
            mask,
            first_entry,
            tiles,
            room: (rows * tiles.min(MOST_SPLITS)).min(most).max(rows),
        });
    }

    fn reserve_batch(&mut self) -> Batch {
        let (members, rows) = (&self.segments, self.rows());
        let [keys, values] = Side::BOTH.map(|side| members[0].format.width(side));
        let tiles: usize = members.iter().map(|segment| segment.tiles).sum();
        let summary = self.streams * self.padded_tokens / SMALLEST_MATRIX * tiles.div_ceil(RUN);
        let inputs = [rows * keys / 2, rows, summary].map(|words| self.reserve(words));
        let tile_words = (keys + values) * TILE / 2;
        let across_heads = tile_words * self.stored_heads();
        let wanted = tiles.min(LONGEST_CHUNK) * across_heads;
        let first = self.reserve(wanted.min(MOST_UNPACKED.max(across_heads)));
        let room = (self.words - first) / across_heads;
        Batch {
            tiles,
            inputs,
            unpacked: [first / LINE_WORDS, tile_words / LINE_WORDS, room],
        }
    }

    /// The splits of a segment, on a device that runs `workgroups` at once.
    pub fn splits(&self, segment: &Segment, row_groups: usize, workgroups: usize) -> usize {
        let (unsplit, most) = (row_groups * self.stored_heads(), segment.room / self.rows());
        let in_one_wave = (workgroups / unsplit).clamp(1, most);
        // Where one wave would leave much of the device idle, several short ones end sooner.
        let time = |&splits: &usize| (unsplit * splits).div_ceil(workgroups) * 60 / splits;
        (in_one_wave..=most.min(4))
            .min_by_key(time)
            .unwrap_or(in_one_wave)
    }

    /// Where the first row's partials from one segment start, and the words between rows.
    pub fn place_of(&self, partials: &Partials, number: usize) -> [usize; 2] {
        let words = |counts: &[usize]| counts.iter().sum::<usize>() * self.partial_words;
        [
            self.first_partial + words(&partials.0[..number]),
            words(&partials.0),
        ]
    }

    /// The push constants of `segment.glsl`, up to those for matrices.
    pub fn arguments(
        &self,
        segment: &Segment,
        [keys, values]: [TilePlace; 2],
        tiles_in_all_and_in_a_split: [usize; 2],
        partials: [usize; 2],
    ) -> Vec<usize> {
        let node = self.node;
        let [first_entry, mask_token_stride, _, mask_stream_stride] = first_element(segment.mask);
        let first_entry = first_entry + segment.first_entry;
        [
            &[self.tokens, self.heads, self.kv_heads, self.padded_tokens][..],
            &row_place(Some(node.queries)),
            &keys,
            &values,
            &[first_entry, mask_token_stride, mask_stream_stride],
            &tiles_in_all_and_in_a_split,
            &partials,
            &[node.scale, node.softcap, node.max_bias].map(|number| number.to_bits() as usize),
            &[node
                .current_kv
                .map_or(HIDDEN, |_| Attend::STALE_ENTRY)
                .into()],
        ]
        .concat()
    }
}
