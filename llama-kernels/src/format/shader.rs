//! The formats as GPU kernels read them: specialization constants and a table of words. The other
//! end is `format.glsl` in `llama-sys`.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::code::{Code, SCALE_CANDIDATES, TRIAL_STEPS};
use super::layout::{LIMIT, Layout, Packing, SLAB, TILE};
use super::rotation::{REACH, Step};
use super::table::{KvType, ScaleRule, Side};

const PARTS: usize = ShaderFormat::PARTS;
const LEVELS: usize = 32;
/// The levels, the weight of an error, and the two words of a trellis.
const CODE_WORDS: usize = LEVELS + 3;
/// Rounds of Hadamard transforms, each described by half a word.
const ROUNDS: usize = 2;

/// The names of what [`describe`] returns.
const SIDE_CONSTANTS: &str = "SIZE SLABS BLOCKS BLOCK_STARTS SCALES_LINE SCALE_RULE ROUNDS STAGES TABLE PART_0 PART_1 PART_2 PART_3";
const PART: BitFields<5> = BitFields(
    "PART",
    [
        ("FIRST_SLAB", 7),
        ("END_SLAB", 7),
        ("BITS", 4),
        ("TRELLIS", 1),
        ("FIRST_LINE", 12),
    ],
);
/// The Hadamard transform that a value belongs to in one round, and the value's sign.
const SPAN: BitFields<3> = BitFields("SPAN", [("NEGATIVE", 1), ("STAGES", 4), ("FIRST_SLAB", 6)]);

/// The name of a word that Rust packs for a shader, and its fields' names and widths from bit 0.
pub struct BitFields<const N: usize>(pub &'static str, pub [(&'static str, usize); N]);

impl<const N: usize> BitFields<N> {
    /// The word with these values.
    pub fn pack(&self, values: [usize; N]) -> usize {
        let fields = self.1.iter().zip(values);
        fields.rfold(0, |word, (&(_, bits), value)| word << bits | value)
    }

    /// What `FIELD` in `format.glsl` needs to unpack it.
    pub fn glsl(&self) -> String {
        let (word, mut shift, mut text) = (self.0, 0, String::new());
        for (name, bits) in self.1 {
            let mask = (1 << bits) - 1;
            text +=
                &format!("const int {word}_{name}_SHIFT = {shift}, {word}_{name}_MASK = {mask};\n");
            shift += bits;
        }
        text
    }
}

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

    /// The most parts in a row.
    pub const PARTS: usize = 4;

    /// Declares the specialization constants, from number 1, and all that is needed to read them.
    pub fn glsl() -> String {
        let names =
            ["KEY", "VALUE"].map(|side| SIDE_CONSTANTS.split(' ').map(move |name| (side, name)));
        let defaults = &Self::of(
            Layout::of(KvType::F16, Side::Keys, SLAB).expect("f16 serves a slab"),
            None,
        )
        .constants;
        let mut text = String::new();
        for (id, ((side, name), value)) in (1..).zip(names.into_iter().flatten().zip(defaults)) {
            text += &format!("layout(constant_id = {id}) const int {side}_{name} = {value};\n");
        }
        for (name, value) in [
            ("OWN_CONSTANTS", 1 + defaults.len()),
            ("KEYS", Side::Keys as usize),
            ("VALUES", Side::Values as usize),
            ("TILE", TILE),
            ("SLAB", SLAB),
            ("PARTS", PARTS),
            ("REACH", REACH),
            ("LARGEST", ScaleRule::Largest as usize),
            ("CLOSEST", ScaleRule::Closest as usize),
            ("LENGTH", ScaleRule::Length as usize),
            ("UNBIASED", ScaleRule::Unbiased as usize),
            ("CODE_WEIGHT", LEVELS),
            ("CODE_LAST", LEVELS + 1),
            ("CODE_BEFORE_LAST", LEVELS + 2),
            ("CODE_WORDS", CODE_WORDS),
        ] {
            text += &format!("const int {name} = {value};\n");
        }
        text + &format!("const float CONDITIONED_LIMIT = {LIMIT:e};\n")
            + &PART.glsl()
            + &SPAN.glsl()
    }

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
        *word = PART.pack([
            slabs.start,
            slabs.end,
            part.code.bits,
            trellis,
            part.first_line,
        ]);
        tables.extend(code_words(part.code));
    }
    tables.resize(table + PARTS * CODE_WORDS, 0);
    let (rounds, stages) = append_rotation(packing, tables);
    let block_starts = packing
        .blocks
        .iter()
        .map(|block| 1u32.strict_shl(block.start as u32));
    let (blocks, block_starts) = (packing.blocks.len(), block_starts.sum::<u32>() as usize);
    let [a, b, c, d] = parts;
    [
        size,
        packing.slabs,
        blocks,
        block_starts,
        packing.scales_line,
        packing.scale_rule as usize,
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
        let nibbles = |flips: &[u8; 16]| {
            flips[..8]
                .iter()
                .rfold(0, |word, &flip| word << 4 | u32::from(flip))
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
                    rounds[round] = SPAN.pack([(sign < 0.0).into(), stages, *first_slab]) as u16;
                }
                (rounds, most_stages) = (rounds.max(round + 1), most_stages.max(stages));
            }
        }
    }
    tables.extend(spans.into_iter().map(bytemuck::cast::<_, u32>));
    (rounds, most_stages)
}
