//! Places the tables of `lookup.glsl` in shared memory.

use llama_kernels::{BitFields, Code, ShaderFormat, Side};

const PARTS: usize = ShaderFormat::PARTS;
/// A part's table: its first entry, whether an entry has two levels, whether this part fills it,
/// and the bits of a level's number.
pub(super) const LOOKUP: BitFields<4> = BitFields(
    "LOOKUP",
    [("FIRST", 16), ("PAIRS", 1), ("FILLS", 1), ("BITS", 4)],
);

/// The number of entries, then a word for each part of each side.
pub(super) type Lookups = [usize; 1 + 2 * PARTS];

/// Codes whose level numbers have one of the `paired` widths get an entry for every two levels.
pub(super) fn lookups(format: &ShaderFormat, paired: &[usize]) -> Lookups {
    let (mut words, mut entries) = ([0; 1 + 2 * PARTS], 0);
    let mut placed: [Option<&Code>; 2 * PARTS] = [None; _];
    for side in Side::BOTH {
        let parts = format
            .packing(side)
            .map_or(&[][..], |packing| &packing.parts);
        for (slot, part) in (side as usize * PARTS..).zip(parts) {
            let code = part.code;
            words[1 + slot] = if code.is_byte() {
                LOOKUP.pack([0, 0, 0, code.bits])
            } else if let Some(twin) = placed.iter().position(|&other| other == Some(code)) {
                words[1 + twin] & !LOOKUP.pack([0, 0, 1, 0])
            } else {
                let (first, bits) = (entries, code.levels().len().ilog2() as usize);
                let pairs = usize::from(paired.contains(&bits));
                entries += 1 << (bits << pairs);
                LOOKUP.pack([first, pairs, 1, bits])
            };
            placed[slot] = Some(code);
        }
    }
    words[0] = entries.max(1);
    words
}
