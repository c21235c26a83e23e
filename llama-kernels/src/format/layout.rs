//! Where the bits of 64 cells lie in a tile.
//!
//! A *slab* is 16 values of each of the 64 cells. Expanded to a byte a value, it is 16 vectors of
//! 16 words, in the order that byte dot products want:
//!
//! | Side | Vector | Word | Byte |
//! |---|---|---|---|
//! | keys | `value / 4 * 4 + cell / 16` | `cell % 16` | `value % 4` |
//! | values | `cell % 16` | `value` | `cell / 16` |
//!
//! Stored, each symbol is split into *planes* of 8, 4, 2 or 1 bits, the low bits first (3 = 2 + 1,
//! 5 = 4 + 1). A plane of `w` bits takes `2w` lines: vector `v` is in line `v / (8 / w)`, at bit
//! `v % (8 / w) * w` of each byte. After the slabs come 64 bf16 scales for each block.
//!
//! An f16 tile is `[value][cell]` for keys and `[cell][value]` for values.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};

use super::code::Code;
use super::rotation::{Rotation, Step};
use super::table::{Block, Coding, KvType, ScaleRule, Scheme, Side};
use crate::simd::lanes::{self, QUADS};
use crate::simd::{Floats, LANES, Line, Simd};

/// Cells in a tile.
pub const TILE: usize = 64;
/// Values of a row in a slab. Head sizes are multiples of it.
pub const SLAB: usize = LANES;
/// The largest value of a conditioned row. It keeps sums of squares finite, so that no stale cell
/// can poison a tile.
pub(crate) const LIMIT: f32 = 1e12;
/// The widest head.
pub const MAX_HEAD_SIZE: usize = 512;
/// Lines that hold one 16-bit number for each cell.
pub(crate) const LINES_OF_HALVES: usize = 2;

/// One side of a cache, at one head size.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The format.
    pub kind: KvType,
    /// The side.
    pub side: Side,
    /// Values in a row.
    pub head_size: usize,
    /// Lines in a tile.
    pub lines: usize,
    /// Absent for f16.
    pub packing: Option<Packing>,
}

/// The parts and scales of coded rows.
#[derive(Clone, Debug)]
pub struct Packing {
    /// Slabs in a rotated row.
    pub slabs: usize,
    /// The runs of slabs that share a code.
    pub parts: Vec<Part>,
    /// The runs of slabs that share a scale.
    pub blocks: Vec<Range<usize>>,
    /// The line of the first block's scales.
    pub scales_line: usize,
    /// How scales are chosen.
    pub scale_rule: ScaleRule,
    pub(crate) rotation: Rotation,
    pub(crate) steps: Vec<Step>,
}

/// Slabs that share a code.
#[derive(Clone, Debug)]
pub struct Part {
    /// Which slabs.
    pub slabs: Range<usize>,
    /// Their code.
    pub code: &'static Code,
    /// Where the first of them is stored.
    pub first_line: usize,
}

impl KvType {
    /// Stored bits for each value, scales included, if the type serves this side and head size.
    pub fn bits(self, side: Side, head_size: usize) -> Option<f64> {
        Layout::of(self, side, head_size).map(Layout::bits_per_value)
    }
}

impl Layout {
    /// `None` if the type does not serve this side, or the head size is not a multiple of
    /// [`SLAB`] up to [`MAX_HEAD_SIZE`].
    pub fn of(kind: KvType, side: Side, head_size: usize) -> Option<&'static Self> {
        const SIZES: usize = MAX_HEAD_SIZE / SLAB;
        type Slot = OnceLock<Option<Box<Layout>>>;
        static LAYOUTS: [[[Slot; SIZES]; 2]; KvType::ALL.len()] =
            [const { [const { [const { Slot::new() }; SIZES] }; 2] }; KvType::ALL.len()];

        let size = head_size
            .is_multiple_of(SLAB)
            .then_some(head_size / SLAB)?
            .checked_sub(1)?;
        let slot = LAYOUTS[kind as usize][side as usize].get(size)?;
        slot.get_or_init(|| Self::new(kind, side, head_size).map(Box::new))
            .as_deref()
    }

    fn new(kind: KvType, side: Side, head_size: usize) -> Option<Self> {
        let packing = match kind.scheme(side) {
            Scheme::Absent => return None,
            Scheme::Half => None,
            Scheme::Coded(coding) => Some(Packing::new(&coding, head_size)),
        };
        let lines = packing
            .as_ref()
            .map_or(head_size * LINES_OF_HALVES, |packing| {
                packing.scales_line + packing.blocks.len() * LINES_OF_HALVES
            });
        Some(Self {
            kind,
            side,
            head_size,
            lines,
            packing,
        })
    }

    /// Stored bits for each value of the head, scales included.
    pub fn bits_per_value(&self) -> f64 {
        (self.lines * size_of::<Line>() * 8) as f64 / (TILE * self.head_size) as f64
    }

    /// Where a value of an f16 row lies, counted in halves.
    #[inline(always)]
    pub(crate) fn half_index(&self, cell: usize, value: usize) -> usize {
        match self.side {
            Side::Keys => value * TILE + cell,
            Side::Values => cell * self.head_size + value,
        }
    }

    /// Copies one cell between tiles, bit for bit.
    pub(crate) fn copy_cell(
        &self,
        from: &[Line],
        from_cell: usize,
        to: &mut [Line],
        to_cell: usize,
    ) {
        let Some(packing) = &self.packing else {
            let (from, to) = (cast_slice::<_, u16>(from), cast_slice_mut::<_, u16>(to));
            for value in 0..self.head_size {
                to[self.half_index(to_cell, value)] = from[self.half_index(from_cell, value)];
            }
            return;
        };
        for (part, slab) in packing.slabs() {
            let symbols = part.symbols(self.side, from, slab, from_cell);
            part.set_symbols(self.side, to, slab, to_cell, symbols);
        }
        for (to, from) in packing.scales_mut(to).iter_mut().zip(packing.scales(from)) {
            to[to_cell] = from[from_cell];
        }
    }
}

impl Packing {
    /// Rotates conditioned rows, which are side by side. A sketch's fill the first half.
    #[inline(always)]
    pub(crate) fn rotate<S: Simd>(&self, s: S, rows: &mut [Floats]) {
        if self.rotation.copies() == 2 {
            let (first, second) = rows.split_at_mut(rows.len() / 2);
            lanes::scale(s, first, FRAC_1_SQRT_2);
            second.copy_from_slice(first);
        }
        for step in &self.steps {
            step.apply::<S, false>(s, self.rotation, rows);
        }
    }

    #[inline(always)]
    pub(crate) fn rotate_back<S: Simd>(&self, s: S, rows: &mut [Floats]) {
        for step in self.steps.iter().rev() {
            step.apply::<S, true>(s, self.rotation, rows);
        }
        if self.rotation.copies() == 2 {
            let (first, second) = rows.split_at_mut(rows.len() / 2);
            for (first, second) in first.iter_mut().zip(second) {
                let sum = s.add(s.load(first), s.load(second));
                *first = s.floats(s.mul(sum, s.splat(FRAC_1_SQRT_2)));
            }
        }
    }

    fn new(coding: &Coding, head_size: usize) -> Self {
        let slabs = coding.rotation.copies() * head_size / SLAB;
        let mut parts: Vec<Part> = Vec::new();
        let mut line = 0;
        for slab in 0..slabs {
            let code = coding.codes[(4 * slab + 2) / slabs];
            match parts.last_mut() {
                Some(part) if part.code == code => part.slabs.end += 1,
                _ => parts.push(Part {
                    slabs: slab..slab + 1,
                    code,
                    first_line: line,
                }),
            }
            line += 2 * code.bits;
        }
        let block = match coding.block {
            Block::Row => slabs,
            Block::Of32 => 32 / SLAB,
        };
        let spans: Vec<_> = parts.iter().map(|part| part.slabs.clone()).collect();
        Self {
            slabs,
            parts,
            blocks: (0..slabs)
                .step_by(block)
                .map(|first| first..slabs.min(first + block))
                .collect(),
            scales_line: line,
            scale_rule: coding.scale,
            rotation: coding.rotation,
            steps: coding.rotation.steps(&spans),
        }
    }

    /// Every slab, after its part.
    #[inline(always)]
    pub(crate) fn slabs(&self) -> impl Iterator<Item = (&Part, usize)> {
        self.parts
            .iter()
            .flat_map(|part| part.slabs.clone().map(move |slab| (part, slab)))
    }

    /// Each part's code, and those of its quads that lie in a block.
    #[inline(always)]
    pub(crate) fn codes_in(
        &self,
        block: &Range<usize>,
    ) -> impl Iterator<Item = (&'static Code, Range<usize>)> {
        self.parts.iter().map(|part| {
            let first = part.slabs.start.clamp(block.start, block.end);
            let end = part.slabs.end.clamp(first, block.end);
            (part.code, first * QUADS..end * QUADS)
        })
    }

    /// Whether levels use all 8 bits of a byte.
    pub(crate) fn is_full(&self) -> bool {
        self.parts[0].code.is_byte()
    }

    /// The bf16 scales of a tile, by block and cell.
    #[inline(always)]
    pub(crate) fn scales<'a>(&self, tile: &'a [Line]) -> &'a [[u16; TILE]] {
        cast_slice(&tile[self.scales_line..])
    }

    #[inline(always)]
    pub(crate) fn scales_mut<'a>(&self, tile: &'a mut [Line]) -> &'a mut [[u16; TILE]] {
        cast_slice_mut(&mut tile[self.scales_line..])
    }
}

/// The bits `first_bit..first_bit + width` of a slab's symbols.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    pub width: usize,
    pub first_bit: usize,
}

impl Plane {
    /// The low plane of a code, and its top bit if that is stored apart.
    #[inline(always)]
    pub(crate) const fn of(bits: usize) -> (Self, Option<Self>) {
        let width = 1 << bits.ilog2();
        let top = Self {
            width: 1,
            first_bit: width,
        };
        (
            Self {
                width,
                first_bit: 0,
            },
            if bits > width { Some(top) } else { None },
        )
    }

    /// The line of the slab, and the bit of each byte, where this plane of `vector` starts.
    #[inline(always)]
    pub(crate) const fn locate(self, vector: usize) -> (usize, usize) {
        (
            2 * self.first_bit + vector * self.width / 8,
            vector * self.width % 8,
        )
    }

    #[inline(always)]
    pub(crate) const fn mask(self) -> u32 {
        (1 << self.width) - 1
    }
}

const EACH_BYTE: u32 = 0x0101_0101;

impl Part {
    /// The lines of one of this part's slabs.
    #[inline(always)]
    pub(crate) fn lines(&self, slab: usize) -> Range<usize> {
        let first = self.first_line + (slab - self.slabs.start) * 2 * self.code.bits;
        first..first + 2 * self.code.bits
    }

    #[inline(always)]
    fn planes(&self) -> impl Iterator<Item = Plane> + use<> {
        let (low, top) = Plane::of(self.code.bits);
        [Some(low), top].into_iter().flatten()
    }

    /// Reads the symbols of the keys from cell `16 * column`, side by side and by slab.
    #[inline(always)]
    pub(crate) fn column<S: Simd>(
        &self,
        s: S,
        tile: &[Line],
        column: usize,
        out: &mut [[Line; QUADS]],
    ) {
        let (slabs, len) = (&tile[self.first_line..], 2 * self.code.bits);
        for plane in self.planes() {
            for quad in 0..QUADS {
                let ((line, bit), mask) = (
                    plane.locate(4 * quad + column),
                    s.splat_byte(plane.mask() as u8),
                );
                for (slab, out) in out.iter_mut().enumerate() {
                    let bits = s.and(
                        s.shr(s.load_line(&slabs[slab * len + line]), bit as u32),
                        mask,
                    );
                    out[quad] = s.line(match plane.first_bit {
                        0 => bits,
                        top => s.or(s.shl(bits, top as u32), s.load_line(&out[quad])),
                    });
                }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn set_column<S: Simd>(
        &self,
        s: S,
        tile: &mut [Line],
        column: usize,
        symbols: &[[Line; QUADS]],
    ) {
        let (slabs, len) = (&mut tile[self.first_line..], 2 * self.code.bits);
        for plane in self.planes() {
            for quad in 0..QUADS {
                let (line, bit) = plane.locate(4 * quad + column);
                let mask = s.splat_byte((plane.mask() << bit) as u8);
                for (slab, symbols) in symbols.iter().enumerate() {
                    let line = &mut slabs[slab * len + line];
                    let new = s.shl(
                        s.shr(s.load_line(&symbols[quad]), plane.first_bit as u32),
                        bit as u32,
                    );
                    let old = s.load_line(line);
                    *line = s.line(s.xor(old, s.and(s.xor(old, new), mask)));
                }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn symbols(
        &self,
        side: Side,
        tile: &[Line],
        slab: usize,
        cell: usize,
    ) -> [u8; SLAB] {
        let lines = &tile[self.lines(slab)];
        let mut symbols = [0; SLAB];
        for plane in self.planes() {
            let bits: [u8; SLAB] = match side {
                Side::Keys => bytemuck::cast([0, 1, 2, 3].map(|quad| {
                    let (line, shift) = plane.locate(4 * quad + cell / LANES);
                    lines[line][cell % LANES] >> shift
                })),
                Side::Values => {
                    let (line, shift) = plane.locate(cell % LANES);
                    lines[line].map(|word| (word >> (shift + cell / LANES * 8)) as u8)
                }
            };
            for value in 0..SLAB {
                symbols[value] |= (bits[value] & plane.mask() as u8) << plane.first_bit;
            }
        }
        symbols
    }

    #[inline(always)]
    pub(crate) fn set_symbols(
        &self,
        side: Side,
        tile: &mut [Line],
        slab: usize,
        cell: usize,
        symbols: [u8; SLAB],
    ) {
        let lines = &mut tile[self.lines(slab)];
        for plane in self.planes() {
            let replace = |word: &mut u32, symbols: u32, mask: u32, shift: usize| {
                *word = *word & !(mask << shift) | (symbols >> plane.first_bit & mask) << shift;
            };
            match side {
                Side::Keys => {
                    for (quad, symbols) in bytemuck::cast::<_, [u32; 4]>(symbols)
                        .into_iter()
                        .enumerate()
                    {
                        let (line, shift) = plane.locate(4 * quad + cell / LANES);
                        replace(
                            &mut lines[line][cell % LANES],
                            symbols,
                            plane.mask() * EACH_BYTE,
                            shift,
                        );
                    }
                }
                Side::Values => {
                    let (line, shift) = plane.locate(cell % LANES);
                    for (word, symbol) in lines[line].iter_mut().zip(symbols) {
                        replace(word, symbol.into(), plane.mask(), shift + cell / LANES * 8);
                    }
                }
            }
        }
    }
}
