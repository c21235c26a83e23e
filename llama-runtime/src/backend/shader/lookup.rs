//! Places the tables of `lookup.glsl` in shared memory.

use llama_kernels::{Code, ShaderFormat, Side};

const PARTS: usize = 4;
/// Set for the first part that has a table.
const FILLS: usize = 1 << 17;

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
                code.bits << 18
            } else if let Some(twin) = placed.iter().position(|&other| other == Some(code)) {
                words[1 + twin] & !FILLS
            } else {
                let (first, bits) = (entries, code.levels().len().ilog2() as usize);
                let pairs = usize::from(paired.contains(&bits));
                entries += 1 << (bits << pairs);
                first | pairs << 16 | FILLS | bits << 18
            };
            placed[slot] = Some(code);
        }
    }
    words[0] = entries.max(1);
    words
}
