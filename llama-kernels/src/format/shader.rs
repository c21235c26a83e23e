//! The formats as GPU kernels read them: specialization constants and a table of words. The other
//! end is `format.glsl` in `llama-sys`.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::code::{Code, SCALE_CANDIDATES, TRIAL_STEPS};
use super::layout::{Layout, Packing, SLAB};
use super::rotation::Step;
use super::table::{KvType, ScaleRule, Side};

const PARTS: usize = 4;
const LEVELS: usize = 32;
/// The levels, the weight of an error, and the two words of a trellis.
const CODE_WORDS: usize = LEVELS + 3;
/// Rounds of Hadamard transforms, each described by half a word.
const ROUNDS: usize = 2;

/// A layout of keys and one of values.
#[derive(Debug)]
pub struct ShaderFormat {
    /// The layouts.
    pub layouts: [&'static Layout; 2],
    /// Those of keys, then those of values.
    pub constants: Vec<i32>,
    /// The candidates for a scale, and the steps to an RMS in which they are compared. Then, for each
    /// coded side, the codes of its parts and its rotation.
    pub tables: Vec<u32>,
}

impl ShaderFormat {
    /// The candidates for a scale, with which the tables start.
    pub const CANDIDATES: usize = SCALE_CANDIDATES.len();

    /// Made once for each pair. Without values, they are described as f16.
    pub fn of(keys: &'static Layout, values: Option<&'static Layout>) -> &'static Self {
        type Key = [(usize, usize); 2];
        static FORMATS: Mutex<BTreeMap<Key, &ShaderFormat>> = Mutex::new(BTreeMap::new());

        let values = values.or_else(|| Layout::of(KvType::F16, Side::Values, keys.head_size));
        let layouts = [keys, values.expect("f16 serves every head")];
        let mut formats = FORMATS.lock().unwrap_or_else(PoisonError::into_inner);
        formats
            .entry(layouts.map(|layout| (layout.kind as usize, layout.head_size)))
            .or_insert_with(|| Box::leak(Box::new(Self::new(layouts))))
    }

    /// Values in a rotated row.
    pub fn width(&self, side: Side) -> usize {
        let layout = self.layouts[side as usize];
        self.packing(side)
            .map_or(layout.head_size, |packing| packing.slabs * SLAB)
    }

    /// The larger of the two widths.
    pub fn widest(&self) -> usize {
        self.width(Side::Keys).max(self.width(Side::Values))
    }

    /// Scales in a row; 1 for f16.
    pub fn blocks(&self, side: Side) -> usize {
        self.packing(side).map_or(1, |packing| packing.blocks.len())
    }

    /// Absent for f16.
    pub fn packing(&self, side: Side) -> Option<&'static Packing> {
        self.layouts[side as usize].packing.as_ref()
    }

    fn new(layouts: [&'static Layout; 2]) -> Self {
        let mut tables = SCALE_CANDIDATES.map(f32::to_bits).to_vec();
        tables.push(TRIAL_STEPS.to_bits());
        let constants = layouts
            .iter()
            .flat_map(|layout| describe(layout, &mut tables));
        let constants = constants.map(|constant| constant as i32).collect();
        Self {
            layouts,
            constants,
            tables,
        }
    }
}

/// Returns the constants of one side, and appends its tables.
fn describe(layout: &Layout, tables: &mut Vec<u32>) -> [usize; 9 + PARTS] {
    let (size, table) = (layout.head_size, tables.len());
    let Some(packing) = &layout.packing else {
        return [size, size / SLAB, 1, 1, 0, 0, 0, 0, table, 0, 0, 0, 0];
    };
    let mut parts = [0; PARTS];
    for (word, part) in parts.iter_mut().zip(&packing.parts) {
        let (slabs, trellis) = (&part.slabs, usize::from(part.code.trellis.is_some()));
        *word = slabs.start
            | slabs.end << 7
            | part.code.bits << 14
            | trellis << 18
            | part.first_line << 19;
        tables.extend(code_words(part.code));
    }
    tables.resize(table + PARTS * CODE_WORDS, 0);
    let (rounds, stages) = append_rotation(packing, tables);
    let block_starts = packing
        .blocks
        .iter()
        .map(|block| 1u32.strict_shl(block.start as u32));
    let rule = match packing.scale_rule {
        ScaleRule::Largest => 0,
        ScaleRule::Closest => 1,
        ScaleRule::Length => 2,
        ScaleRule::Unbiased => 3,
    };
    let (blocks, block_starts) = (packing.blocks.len(), block_starts.sum::<u32>() as usize);
    let [a, b, c, d] = parts;
    [
        size,
        packing.slabs,
        blocks,
        block_starts,
        packing.scales_line,
        rule,
        rounds,
        stages,
        table,
        a,
        b,
        c,
        d,
    ]
}

fn code_words(code: &Code) -> [u32; CODE_WORDS] {
    let mut words = [0; CODE_WORDS];
    for (word, &level) in words.iter_mut().zip(code.levels()) {
        *word = (f32::from(level) / code.unit).to_bits();
    }
    words[LEVELS] = code.error.recip().to_bits();
    if let Some(trellis) = &code.trellis {
        let nibbles = |turns: &[u8; 16]| {
            turns[..8]
                .iter()
                .rfold(0, |word, &turn| word << 4 | u32::from(turn))
        };
        (words[LEVELS + 1], words[LEVELS + 2]) =
            (nibbles(&trellis.last), nibbles(&trellis.before_last));
    }
    words
}

/// Returns the rounds of Hadamard transforms, none for a banded matrix, and the stages of the widest.
/// The transforms of a round do not overlap, so they run together.
fn append_rotation(packing: &Packing, tables: &mut Vec<u32>) -> (usize, usize) {
    let mut spans = vec![[0u16; ROUNDS]; packing.slabs * SLAB];
    let (mut rounds, mut most_stages) = (0, 0);
    for step in &packing.steps {
        match step {
            Step::Banded { diagonals } => {
                tables.extend(diagonals.iter().flatten().map(|entry| entry.to_bits()));
                return (0, 0);
            }
            Step::Hadamard { first_slab, signs } => {
                let signs = signs.as_flattened();
                let span = &mut spans[first_slab * SLAB..][..signs.len()];
                let round = usize::from(span.iter().any(|rounds| rounds[0] != 0));
                let stages = signs.len().ilog2() as usize;
                for (rounds, &sign) in span.iter_mut().zip(signs) {
                    rounds[round] =
                        (usize::from(sign < 0.0) | stages << 1 | first_slab << 5) as u16;
                }
                (rounds, most_stages) = (rounds.max(round + 1), most_stages.max(stages));
            }
        }
    }
    tables.extend(spans.into_iter().map(bytemuck::cast::<_, u32>));
    (rounds, most_stages)
}
