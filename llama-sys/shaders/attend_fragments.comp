#version 450
// Attention of up to eight rows over one split of a segment, for devices where `fragments.glsl` holds.
// Levels go straight from the tables into matrices, and each subgroup walks its own tiles, loading one
// side while it multiplies the other.
//
// Of each slab a thread reads words `2 * pair` and the next, which are its two rows of a Left matrix,
// in vectors `4 * quarter` and the next three. One lookup gives a byte's levels in two neighbouring
// vectors, which are two cells. For values those are two k. For keys they must stay apart, so each
// query has two columns, with zeros at the k of the other cell.
//
// Both sides have one scale, no trellis, at most 5 bits and at most 8 slabs.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#define real float16_t
#define real2 f16vec2
#define real4 f16vec4
#define COPIES 32
#define BY_PLANE
#include "format.glsl"
#include "tile.glsl"
#include "lookup.glsl"
#include "segment.glsl"
#include "rows.glsl"

layout(binding = 1) readonly buffer KeyPairs { uvec2 key_pairs[]; };
layout(binding = 2) readonly buffer ValuePairs { uvec2 value_pairs[]; };
layout(binding = 1) readonly buffer KeyScales { uint key_scales[]; };
layout(binding = 2) readonly buffer ValueScales { uint value_scales[]; };
layout(binding = 5) readonly buffer Mask { uint mask[]; };
layout(binding = 6) writeonly buffer Scratch { float scratch[]; };

const int SUBGROUPS = THREADS / 32;

shared vec4 offset_terms[MOST_SLABS * SLAB / 32];
// The references of each subgroup, and then its totals.
shared float subgroup_notes[2 * QUADS * SUBGROUPS * 4];

// Only the first threads hold a channel of the queries.
vec4 sum_of_threads(vec4 term) {
    if (thread < MOST_SLABS * SLAB) {
        [[unroll]] for (uint distance = 1u; distance < 32u; distance *= 2u) {
            term += subgroupShuffleXor(term, distance);
        }
        if (gl_SubgroupInvocationID == 0u) {
            offset_terms[gl_SubgroupID] = term;
        }
    }
    barrier();
    return offset_terms[0] + offset_terms[1] + offset_terms[2] + offset_terms[3];
}

#define Row vec4
shared vec4 row[KEY_WIDTH];
#include "rotation.glsl"
#include "query.glsl"

#define Left coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB>
#define Floats coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator>
#include "fragments.glsl"

#define ONE_SLAB(side, number, statement) if (number < (side == KEYS ? KEY_SLABS : VALUE_SLABS)) { const int slab = number; statement; }
#define EACH_SLAB(side, statement) { \
    ONE_SLAB(side, 0, statement) ONE_SLAB(side, 1, statement) ONE_SLAB(side, 2, statement) ONE_SLAB(side, 3, statement) \
    ONE_SLAB(side, 4, statement) ONE_SLAB(side, 5, statement) ONE_SLAB(side, 6, statement) ONE_SLAB(side, 7, statement) }
#define FOR_TWO(i) FOR_EACH(i, 2)
// A slab is four Left matrices: of two vectors `two` and two bytes `bytes`.
#define EACH_LEFT(statement) EACH_PART(const int two = number / 2; const int bytes = number % 2; statement)

int pair, quarter, subgroup;
// By side and slab: up to two lines of the low plane, and one of the top bit.
uvec2 stored[2 * MOST_SLABS * 3];
// By side and slab. All are constants, which the driver finds sooner this way.
Part parts[2 * MOST_SLABS];
Lookup lookups[2 * MOST_SLABS];
// By quad, slab and `bytes`.
Right columns[QUADS * MOST_SLABS * 2];

// The thread weighs cells `16 * c + 2 * pair` and the next for row `quarter` of each quad.
// These are by side and `c`, and by quad and `c`.
uint scales[2 * 4], entries[QUADS * 4];
vec2 scores[QUADS * 4];
// By quad.
int mask_firsts[QUADS];
float offsets[QUADS], slopes[QUADS], references[QUADS], totals[QUADS];
// By `two` and `bytes`. Here and in `sums`, a column is a row of either quad.
Right weights[4];
Floats sums[MOST_SLABS];

uvec2 two_words(int side, int at) { return side == KEYS ? key_pairs[at] : value_pairs[at]; }

void describe(int side, int slab) {
    int number = part_number(side, slab);
    parts[side * MOST_SLABS + slab] = part_of(side, number);
    lookups[side * MOST_SLABS + slab] = lookup_of(side, number);
}

void load_slab(int side, int tile, int slab) {
    Part part = parts[side * MOST_SLABS + slab];
    int width = low_width(part), first = 8 * slab_line(part, slab), at = 3 * (side * MOST_SLABS + slab);
    int low = 8 * (tile + (quarter * width >> 1)) + pair, top = 8 * (tile + (quarter >> 1)) + pair;
    // Odd quarters take their two lines in reverse, or all would read the same banks of the cache.
    stored[at] = two_words(side, low + (width == 4 ? 8 * (quarter & 1) : 0) + first);
    stored[at + 1] = width == 4 ? two_words(side, low + 8 * (~quarter & 1) + first) : uvec2(0u);
    stored[at + 2] = part.bits > width ? two_words(side, top + first + 16 * width) : uvec2(0u);
}

void load(int side, int number) {
    int tile = tile_line(side, stream, kv_head, number), first_scale = 16 * (tile + OF_SIDE(SCALES_LINE)) + pair;
    EACH_SLAB(side, load_slab(side, tile, slab))
    FOR_FOUR(c) { scales[4 * side + c] = side == KEYS ? key_scales[first_scale + 8 * c] : value_scales[first_scale + 8 * c]; }
}

void load_mask_and_keys(int number) {
    FOR_QUADS FOR_FOUR(c) { entries[4 * quad + c] = mask[mask_firsts[quad] + number * (TILE / 2) + 8 * c]; }
    load(KEYS, number);
}

// The levels of a word in vectors `4 * quarter + 2 * two` and the next, for two of its bytes.
f16vec4 levels_at(int side, int slab, int two, int bytes, int word) {
    int at = 3 * (side * MOST_SLABS + slab), nibble = 4 * (quarter & 1);
    Part part = parts[side * MOST_SLABS + slab];
    Lookup lookup = lookups[side * MOST_SLABS + slab];
    int width = low_width(part);
    uint low = width == 4 ? ((quarter & 1) == 0 ? stored[at + two][word] : stored[at + 1 - two][word])
                          : stored[at][word] >> (width == 1 ? nibble : 0) + 2 * width * two & plane_mask(2 * width);
    uint top = part.bits > width ? stored[at + 2][word] >> nibble + 2 * two : 0u;
    if (lookup.pairs) {
        uint numbers = low | (top << 2 * width & plane_mask(2) << 2 * width);
        return f16vec4(entry_of(lookup, numbers, 2 * bytes), entry_of(lookup, numbers, 2 * bytes + 1));
    }
    f16vec4 levels;
    FOR_TWO(vector) {
        uint numbers = low >> vector * width & plane_mask(width) | top << width - vector & plane_mask(1) << width;
        FOR_TWO(i) { levels[2 * i + vector] = entry_of(lookup, numbers, 2 * bytes + i).x; }
    }
    return levels;
}

Left left_at(int side, int slab, int two, int bytes) { return left_of(levels_at(side, slab, two, bytes, 0), levels_at(side, slab, two, bytes, 1)); }

vec2 two_scales(int side, int c) { return uintBitsToFloat(uvec2(scales[4 * side + c] << 16, scales[4 * side + c] & 0xffff0000u)); }

// By quad and `two`.
Floats products[QUADS * 2];

void add_products(int slab, int two, int bytes) {
    Left keys = left_at(KEYS, slab, two, bytes);
    EACH_QUAD(products[2 * quad + two] = coopMatMulAdd(keys, columns[2 * (quad * MOST_SLABS + slab) + bytes], products[2 * quad + two]))
}

void score() {
    FOR_QUADS FOR_TWO(two) { products[2 * quad + two] = Floats(0.0); }
    EACH_SLAB(KEYS, EACH_LEFT(add_products(slab, two, bytes)))
    FOR_QUADS FOR_FOUR(c) {
        vec2 product = vec2(products[2 * quad + c / 2][c % 2], products[2 * quad + c / 2][2 + c % 2]);
        scores[4 * quad + c] = product * two_scales(KEYS, c) + offsets[quad];
    }
    if (arguments.softcap != 0.0) {
        FOR_QUADS FOR_FOUR(c) FOR_TWO(i) { scores[4 * quad + c][i] = capped(scores[4 * quad + c][i]); }
    }
    FOR_QUADS FOR_FOUR(c) { scores[4 * quad + c] += unpackHalf2x16(entries[4 * quad + c]) * slopes[quad]; }
}

// What the threads that weigh a column's row hold for it, taken from those of pair `from`.
#define OF_COLUMN(column, from, array, index) \
    (QUADS > 1 ? mix(subgroupShuffle(array[index(0)], 4 * (from) + ((column) & 3)), subgroupShuffle(array[index(QUADS - 1)], 4 * (from) + ((column) & 3)), (column) >= 4) \
               : subgroupShuffle(array[index(0)], 4 * (from) + ((column) & 3)))
#define BY_QUAD(quad) (quad)
#define BY_QUAD_AND_C(quad) (4 * (quad) + c)

// Moves the references, which all threads that weigh a row must do alike.
void rescale(float higher[QUADS]) {
    float shrinks[QUADS];
    FOR_QUADS {
        shrinks[quad] = exp2(references[quad] - higher[quad]);
        references[quad] = higher[quad];
        totals[quad] *= shrinks[quad];
    }
    vec2 by_column;
    FOR_TWO(i) { by_column[i] = OF_COLUMN(2 * quarter + i, 0, shrinks, BY_QUAD); }
    EACH_SLAB(VALUES, FOR_FOUR(i) { sums[slab][i] *= by_column[i % 2]; })
}

#define FOR_OTHER_PAIRS [[unroll]] for (uint distance = 4u; distance < 32u; distance *= 2u)

// Converts scores into weights, times the scales of the values.
void weigh() {
    float higher[QUADS];
    FOR_QUADS {
        vec2 largest = max(max(scores[4 * quad], scores[4 * quad + 1]), max(scores[4 * quad + 2], scores[4 * quad + 3]));
        higher[quad] = max(max(largest.x, largest.y), references[quad]);
        FOR_OTHER_PAIRS { higher[quad] = max(higher[quad], subgroupShuffleXor(higher[quad], distance)); }
    }
    rescale(higher);
    uint own[QUADS * 4];
    FOR_QUADS FOR_FOUR(c) {
        vec2 weight = exp2(scores[4 * quad + c] - references[quad]);
        totals[quad] += weight.x + weight.y;
        own[4 * quad + c] = packHalf2x16(min(weight * two_scales(VALUES, c), LARGEST_HALF));
    }
    // That `min` drops a scale that is NaN.
    vec2 all_scales = two_scales(VALUES, 0) + two_scales(VALUES, 1) + two_scales(VALUES, 2) + two_scales(VALUES, 3);
    FOR_QUADS { totals[quad] = or_nan(totals[quad], all_scales.x + all_scales.y); }
    FOR_TWO(two) FOR_TWO(bytes) {
        uvec2 words;
        FOR_TWO(i) {
            int c = 2 * bytes + i;
            words[i] = OF_COLUMN(pair, 2 * quarter + two, own, BY_QUAD_AND_C);
        }
        weights[2 * two + bytes] = right_of(four_halves(words));
    }
}

void add_values(int two, int bytes) {
    EACH_SLAB(VALUES, sums[slab] = coopMatMulAdd(left_at(VALUES, slab, two, bytes), weights[2 * two + bytes], sums[slab]))
}

float one_of(vec4 four, int i) { return (i & 2) == 0 ? ((i & 1) == 0 ? four.x : four.y) : ((i & 1) == 0 ? four.z : four.w); }

// Column `pair` is row `pair / 2` against the first or the second of two cells.
uint query_word(int at) { return packHalf2x16(vec2(clamp(row[at][pair >> 1], -LARGEST_HALF, LARGEST_HALF), 0.0)) << 16 * (pair & 1); }

void prepare_queries(int quad) {
    offsets[quad] = one_of(rotate_queries(query_starts(quad)), quarter);
    EACH_SLAB(KEYS, FOR_TWO(bytes) {
        int at = slab * SLAB + 4 * quarter + 2 * bytes;
        columns[2 * (quad * MOST_SLABS + slab) + bytes] = right_of(four_halves(uvec2(query_word(at), query_word(at + 1))));
    })
    slopes[quad] = slope_of(head_of(quad, quarter));
    references[quad] = NO_SCORE;
    totals[quad] = 0.0;
    barrier();
}

int note_at(int kind, int quad, int of_subgroup, int i) { return 4 * ((kind * QUADS + quad) * SUBGROUPS + of_subgroup) + i; }

// Brings all subgroups to one reference, and notes their totals.
void join_subgroups() {
    FOR_QUADS { subgroup_notes[note_at(0, quad, subgroup, quarter)] = references[quad]; }
    barrier();
    float highest[QUADS];
    FOR_QUADS {
        highest[quad] = NO_SCORE;
        [[unroll]] for (int other = 0; other < SUBGROUPS; other++) {
            highest[quad] = max(highest[quad], subgroup_notes[note_at(0, quad, other, quarter)]);
        }
    }
    rescale(highest);
    FOR_QUADS {
        FOR_OTHER_PAIRS { totals[quad] += subgroupShuffleXor(totals[quad], distance); }
        subgroup_notes[note_at(1, quad, subgroup, quarter)] = totals[quad];
    }
}

// The sums of the subgroups meet where the tables were, which has room for a quad of each.
#define SUM_AT(of_subgroup, item) lookup_entries[(of_subgroup) * 4 * VALUE_SIZE + (item)]

void store_partials(int quad) {
    if (quarter >> 1 == quad) {
        EACH_SLAB(VALUES, FOR_FOUR(i) {
            int item = 4 * (slab * SLAB + 2 * pair + i / 2) + 2 * (quarter & 1) + i % 2;
            SUM_AT(subgroup, item) = unpackFloat2x16(floatBitsToUint(sums[slab][i]));
        })
    }
    barrier();
    int partial = partial_of(quad, quarter);
    [[dont_unroll]] for (int item = is_row(quad, quarter) ? thread : 4 * VALUE_SIZE; item < 4 * VALUE_SIZE; item += THREADS) {
        float sum = 0.0, total = 0.0;
        [[unroll]] for (int other = 0; other < SUBGROUPS; other++) {
            sum += uintBitsToFloat(packFloat2x16(SUM_AT(other, item)));
            total += item < 4 ? subgroup_notes[note_at(1, quad, other, quarter)] : 0.0;
        }
        scratch[partial + (item >> 2)] = sum;
        if (item < 4) {
            scratch[partial + VALUE_SIZE] = references[quad];
            scratch[partial + VALUE_SIZE + 1] = total;
        }
    }
    barrier();
}

// Loading the last tile again costs less than a branch, which would hold back the loads.
int after(int tile, int end) { return tile + SUBGROUPS < end ? tile + SUBGROUPS : tile; }

bool is_hidden() {
    uint shown = 0u;
    FOR_QUADS FOR_FOUR(c) { shown |= entries[4 * quad + c] ^ HIDDEN_PAIR; }
    return !subgroupAny(shown != 0u);
}

// The subgroup's first tile, from one whose mask and keys are loaded, of which some row sees a cell.
int next_shown(int tile, int end) {
    [[dont_unroll]] for (; tile < end && is_hidden(); tile += SUBGROUPS) {
        load_mask_and_keys(after(tile, end));
    }
    return tile;
}

void main() {
    find_rows();
    EACH_SLAB(KEYS, describe(KEYS, slab))
    EACH_SLAB(VALUES, describe(VALUES, slab))
    subgroup = int(gl_SubgroupID);
    pair = int(gl_SubgroupInvocationID >> 2);
    quarter = int(gl_SubgroupInvocationID & 3u);
    int begin = int(gl_WorkGroupID.y) * arguments.split_tiles, end = min(begin + arguments.split_tiles, arguments.tiles);
    FOR_QUADS { mask_firsts[quad] = (mask_row(stream, token_of(quad, quarter)) >> 1) + pair; }
    load_conditioning(KEYS, kv_head);
    load_mask_and_keys(min(begin + subgroup, end - 1));
    fill_lookups();
    EACH_QUAD(prepare_queries(quad))
    Floats zeros = Floats(0.0);
    EACH_SLAB(VALUES, sums[slab] = zeros)

    [[dont_unroll]] for (int tile = next_shown(begin + subgroup, end); tile < end; tile = next_shown(tile + SUBGROUPS, end)) {
        load(VALUES, tile);
        score();
        load_mask_and_keys(after(tile, end));
        weigh();
        EACH_LEFT(add_values(two, bytes))
    }
    join_subgroups();
    EACH_QUAD(store_partials(quad))
}
