// Attention of a few rows, which share a KV head, over one split of a segment. Each level is
// decoded once for all the rows. Rows go four to a vector, and TILES tiles pass through each step.

#define COPIES 1
#include "format.glsl"
#include "tile.glsl"
#include "lookup.glsl"
#include "reduce.glsl"
#include "segment.glsl"
#include "rows.glsl"

layout(constant_id = OWN_CONSTANTS + 10) const int TILES = 1;

layout(binding = 5) readonly buffer Mask { uint mask[]; };
layout(binding = 6) writeonly buffer Scratch { float scratch[]; };

const int CELLS = TILES * TILE;
// Sixteen threads take a slice of the slabs of a tile's keys.
const int SLICES = THREADS / (16 * TILES);
// A thread takes four values of a piece of a tile's cells. This many pieces go at once.
// A lane set has a thread for each four values of a row.
const int COLUMNS = VALUE_SIZE / 4, LANE_SETS = THREADS / COLUMNS;
const int OWN_CELLS = CEILING(CELLS, THREADS);
// Weights reach two to this power, which keeps the small ones clear of underflow in a half.
const float WEIGHT_BITS = 7.0;

#define Row vec4
// First the queries, then the scores of each slice, and at last the sums of each lane set.
shared vec4 row[LARGER(KEY_WIDTH, 4 * THREADS * QUADS)];
#include "rotation.glsl"
#include "query.glsl"

// Where they may be halves, each row's largest is 1.
shared real4 unit_queries[QUADS * KEY_WIDTH];
// Weights times the scales of the values, by quad, block and cell.
shared real4 weights[QUADS * VALUE_BLOCKS * CELLS];
// The step, counted from 1, in which some row last saw each of its tiles.
shared int seen_in[TILES];

// By quad: a score is `product * factor + offset`.
vec4 factors[QUADS], offsets[QUADS], slopes[QUADS], references[QUADS];
// This thread's share of the weights, and of four values' sums.
vec4 totals[QUADS], sums[QUADS * 4];
// Its share of the products with four cells' keys.
vec4 products[QUADS * 4];
// The largest scale of the values of each cell that it weighs.
float largest_scales[OWN_CELLS];

void prepare_queries(int quad) {
    offsets[quad] = rotate_queries(query_starts(quad));
    FOR_FOUR(i) { slopes[quad][i] = slope_of(head_of(quad, i)); }
    factors[quad] = vec4(1.0);
    if (is_coded(KEYS) && is_coded(VALUES)) {
        vec4 largest = vec4(1e-20);
        FOR_OWN(KEY_WIDTH) { largest = max(largest, abs(row[at])); }
        factors[quad] = max_of_threads(largest);
    }
    FOR_OWN(KEY_WIDTH) { unit_queries[quad * KEY_WIDTH + at] = real4(row[at] / factors[quad]); }
    barrier();
}

// A bit for each of the step's tiles of which some row sees a cell.
uint seen_tiles(int first_tile, int end_tile) {
    int tile = thread / 16;
    if (tile < TILES && first_tile + tile < end_tile) {
        uint differences = 0u;
        [[dont_unroll]] for (int token = token_of(0, 0); token <= token_of(QUADS - 1, 3); token++) {
            int at = (mask_row(stream, token) + first_tile * TILE) / 2 + 2 * thread;
            differences |= mask[at] ^ HIDDEN_PAIR | mask[at + 1] ^ HIDDEN_PAIR;
        }
        if (differences != 0u) {
            atomicMax(seen_in[tile], first_tile + 1);
        }
    }
    barrier();
    uint seen = 0u;
    [[unroll]] for (int other = 0; other < TILES; other++) {
        seen |= uint(seen_in[other] == first_tile + 1) << other;
    }
    return seen;
}

// Moves on to a step in which some tile is seen, and returns which are; none at the end.
uint next_seen(inout int first_tile, int end_tile) {
    [[dont_unroll]] for (; first_tile < end_tile; first_tile += TILES) {
        uint seen = seen_tiles(first_tile, end_tile);
        if (seen != 0u) {
            return seen;
        }
    }
    return 0u;
}

// The thread has cells `word`, `word + 16`, `word + 32` and `word + 48`.
void score_part(int number, int tile, int word, int slice) {
    Part part = part_of(KEYS, number);
    Lookup lookup = lookup_of(KEYS, number);
    int first = part.first_slab + (slice - part.first_slab & SLICES - 1);
    [[dont_unroll]] for (int slab = first; slab < part.end_slab; slab += SLICES) {
        real4 short_sums[QUADS * 4];
        FOR_QUADS FOR_FOUR(cell) { short_sums[4 * quad + cell] = real4(0.0); }
        [[unroll]] for (int vector = 0; vector < 16; vector++) {
            real4 levels = levels_of(lookup, number_word(KEYS, part, tile, slab, vector / 8, vector % 8, word));
            FOR_QUADS FOR_FOUR(i) {
                real4 query = unit_queries[quad * KEY_WIDTH + slab * SLAB + vector / 4 * 4 + i];
                short_sums[4 * quad + vector % 4] = fma(query, real4(levels[i]), short_sums[4 * quad + vector % 4]);
            }
        }
        FOR_FOUR(cell) {
            float scale = KEY_BLOCKS > 1 ? scale_at(KEYS, tile, block_of(KEYS, slab), 16 * cell + word) : 1.0;
            FOR_QUADS { products[4 * quad + cell] += vec4(short_sums[4 * quad + cell]) * scale; }
        }
    }
}

// The thread has cells `4 * word` to `4 * word + 3`.
void score_halves(int tile, int word, int slice) {
    [[dont_unroll]] for (int slab = slice; slab < KEY_SLABS; slab += SLICES) {
        [[unroll]] for (int i = 0; i < SLAB; i++) {
            int value = slab * SLAB + i, line = tile + 2 * value;
            vec4 keys = vec4(unpackHalf2x16(one_word(KEYS, line, 2 * word)), unpackHalf2x16(one_word(KEYS, line, 2 * word + 1)));
            FOR_QUADS FOR_FOUR(cell) { products[4 * quad + cell] += vec4(unit_queries[quad * KEY_WIDTH + value]) * keys[cell]; }
        }
    }
}

void score(int first_tile, uint seen) {
    int word = thread & 15, own_tile = thread >> 4 & TILES - 1, slice = SLICES > 1 ? int(uint(thread) / uint(16 * TILES)) : 0;
    if ((seen >> own_tile & 1u) != 0u) {
        int tile = tile_line(KEYS, stream, kv_head, first_tile + own_tile);
        vec4 scales = vec4(1.0);
        FOR_QUADS FOR_FOUR(cell) { products[4 * quad + cell] = vec4(0.0); }
        if (is_coded(KEYS) && KEY_BLOCKS == 1) {
            FOR_FOUR(cell) { scales[cell] = scale_at(KEYS, tile, 0, 16 * cell + word); }
        }
        if (is_coded(KEYS)) {
            EACH_PART(score_part(number, tile, word, slice))
        } else {
            score_halves(tile, word, slice);
        }
        FOR_QUADS FOR_FOUR(cell) {
            int at = own_tile * TILE + (is_coded(KEYS) ? 16 * cell + word : 4 * word + cell);
            row[(quad * SLICES + slice) * CELLS + at] = products[4 * quad + cell] * scales[cell];
        }
    }
    barrier();
}

// A thread weighs cells `thread`, `thread + THREADS`... of the step. They have no branches, so that
// all their loads are under way together: past the last tile that is seen, they read that one.
#define FOR_OWN_CELLS [[unroll]] for (int own = 0; own < OWN_CELLS; own++)

int own_cell(int own) { return own * THREADS + thread & CELLS - 1; }
bool is_weighed(int own, uint seen) { return (seen >> (own * THREADS + thread >> 6) & 1u) != 0u; }
int tile_to_read(int own, int first_tile, uint seen) { return first_tile + min(own_cell(own) >> 6, findMSB(seen)); }

float value_scale(int tile, int block) {
    return is_coded(VALUES) ? scale_at(VALUES, tile_line(VALUES, stream, kv_head, tile), block, thread & TILE - 1) : 1.0;
}

void load_value_scales(int first_tile, uint seen) {
    FOR_OWN_CELLS {
        // A lone scale does not pass through `max`, which could drop a NaN.
        largest_scales[own] = value_scale(tile_to_read(own, first_tile, seen), 0);
        [[unroll]] for (int block = 1; block < VALUE_BLOCKS; block++) {
            largest_scales[own] = max(largest_scales[own], value_scale(tile_to_read(own, first_tile, seen), block));
        }
    }
}

vec4 masked_scores(int quad, int own, int first_tile, uint seen) {
    vec4 scores = vec4(0.0);
    [[unroll]] for (int slice = 0; slice < SLICES; slice++) {
        scores += row[(quad * SLICES + slice) * CELLS + own_cell(own)];
    }
    uvec4 entries;
    FOR_FOUR(i) { entries[i] = mask[(mask_row(stream, token_of(quad, i)) + tile_to_read(own, first_tile, seen) * TILE + (thread & TILE - 1)) >> 1]; }
    entries = is_weighed(own, seen) ? entries >> 16 * (thread & 1) & 0xffffu : uvec4(HIDDEN_PAIR >> 16);
    entries = mix(entries, uvec4(HIDDEN_PAIR >> 16), equal(entries, uvec4(arguments.stale_entry)));
    scores = scores * factors[quad] + offsets[quad];
    if (arguments.softcap != 0.0) {
        FOR_FOUR(i) { scores[i] = capped(scores[i]); }
    }
    FOR_FOUR(i) { scores[i] += unpackHalf2x16(entries[i]).x * slopes[quad][i]; }
    return mix(scores, vec4(NO_SCORE), equal(entries, uvec4(HIDDEN_PAIR >> 16)));
}

// Online softmax. The reference follows the largest product of a weight and a scale.
void weigh(int quad, int first_tile, uint seen) {
    vec4 scores[OWN_CELLS], reference = references[quad];
    FOR_OWN_CELLS {
        scores[own] = masked_scores(quad, own, first_tile, seen);
        reference = max(reference, scores[own] + (log2(max(largest_scales[own], 1e-15)) - WEIGHT_BITS));
    }
    reference = max_of_threads(reference);
    vec4 shrink = exp2(references[quad] - reference);
    references[quad] = reference;
    totals[quad] *= shrink;
    FOR_FOUR(value) { sums[4 * quad + value] *= shrink; }
    // A row that has seen nothing must give its hidden cells no weight.
    reference = max(reference, 0.5 * NO_SCORE);
    FOR_OWN_CELLS {
        vec4 weight = exp2(scores[own] - reference);
        totals[quad] += weight;
        [[unroll]] for (int block = 0; block < VALUE_BLOCKS; block++) {
            float scale = VALUE_BLOCKS > 1 ? value_scale(tile_to_read(own, first_tile, seen), block) : largest_scales[own];
            if (CELLS >= THREADS || thread < CELLS) {
                weights[(quad * VALUE_BLOCKS + block) * CELLS + own_cell(own)] = real4(weight * scale);
            }
        }
    }
}

// Adds the cells whose number in a group of 16 has `upper` as its top bit.
void add_part(int number, int tile, int first_weight, int upper, int column) {
    Part part = part_of(VALUES, number);
    int slab = column >> 2, place = column & 3;
    if (!is_part_of(VALUES, part, slab)) {
        return;
    }
    real4 short_sums[QUADS * 4];
    FOR_QUADS FOR_FOUR(value) { short_sums[4 * quad + value] = real4(0.0); }
    first_weight += block_of(VALUES, slab) * CELLS + 8 * upper;
    [[unroll]] for (int vector = 0; vector < 8; vector++) {
        uvec4 symbols = symbol_words(VALUES, part, tile, slab, upper, vector, place);
        FOR_FOUR(value) {
            uint numbers = level_numbers(VALUES, part, tile, slab, 8 * upper + vector, 4 * place + value, symbols[value]);
            real4 levels = levels_of(lookup_of(VALUES, number), numbers);
            FOR_QUADS FOR_FOUR(i) {
                real4 weight = weights[quad * VALUE_BLOCKS * CELLS + first_weight + 16 * i + vector];
                short_sums[4 * quad + value] = fma(weight, real4(levels[i]), short_sums[4 * quad + value]);
            }
        }
    }
    FOR_QUADS FOR_FOUR(value) { sums[4 * quad + value] += vec4(short_sums[4 * quad + value]); }
}

// Adds the 16 cells from `first`.
void add_halves(int tile, int first_weight, int first, int column) {
    [[unroll]] for (int i = 0; i < 16; i++) {
        int word = 2 * ((first + i) * COLUMNS + column);
        vec4 values = vec4(unpackHalf2x16(one_word(VALUES, tile, word)), unpackHalf2x16(one_word(VALUES, tile, word + 1)));
        FOR_QUADS FOR_FOUR(value) { sums[4 * quad + value] += vec4(weights[quad * CELLS + first_weight + first + i]) * values[value]; }
    }
}

void add_values(int first_tile, uint seen) {
    int lane_set = int(uint(thread) / uint(COLUMNS)), column = int(uint(thread) % uint(COLUMNS));
    int piece_bits = is_coded(VALUES) ? 1 : 2, items = TILES << piece_bits;
    [[dont_unroll]] for (int item = lane_set < LANE_SETS ? lane_set : items; item < items; item += LANE_SETS) {
        int own_tile = item >> piece_bits, tile = tile_line(VALUES, stream, kv_head, first_tile + own_tile);
        if ((seen >> own_tile & 1u) == 0u) {
            continue;
        }
        if (is_coded(VALUES)) {
            EACH_PART(add_part(number, tile, own_tile * TILE, item & 1, column))
        } else {
            add_halves(tile, own_tile * TILE, 16 * (item & 3), column);
        }
    }
}

void store_partials(int quad, bool saw_any) {
    vec4 total = vec4(0.0);
    if (saw_any) {
        FOR_FOUR(value) { row[(quad * THREADS + thread) * 4 + value] = sums[4 * quad + value]; }
        total = sum_of_threads(totals[quad]);
    }
    vec4 note = thread == 0 ? references[quad] : total;
    [[dont_unroll]] for (int at = thread; at < VALUE_SIZE; at += THREADS) {
        vec4 sum = vec4(0.0);
        if (saw_any) {
            [[unroll]] for (int lane_set = 0; lane_set < LANE_SETS; lane_set++) {
                sum += row[quad * THREADS * 4 + lane_set * VALUE_SIZE + at];
            }
        }
        FOR_FOUR(i) if (is_row(quad, i)) {
            int partial = partial_of(quad, i);
            scratch[partial + at] = sum[i];
            if (at < 2) {
                scratch[partial + VALUE_SIZE + at] = note[i];
            }
        }
    }
}

void main() {
    find_rows();
    if (thread < TILES) {
        seen_in[thread] = 0;
    }
    barrier();
    if (is_coded(KEYS)) {
        load_conditioning(KEYS, kv_head);
    }
    FOR_QUADS {
        references[quad] = vec4(NO_SCORE);
        totals[quad] = vec4(0.0);
        FOR_FOUR(value) { sums[4 * quad + value] = vec4(0.0); }
    }

    int first_tile = int(gl_WorkGroupID.y) * arguments.split_tiles, end = min(first_tile + arguments.split_tiles, arguments.tiles);
    uint seen = next_seen(first_tile, end);
    bool saw_any = seen != 0u;
    if (saw_any) {
        fill_lookups();
        EACH_QUAD(prepare_queries(quad))
    }
    [[dont_unroll]] while (seen != 0u) {
        load_value_scales(first_tile, seen);
        score(first_tile, seen);
        EACH_QUAD(weigh(quad, first_tile, seen))
        barrier();
        add_values(first_tile, seen);
        first_tile += TILES;
        seen = next_seen(first_tile, end);
    }
    EACH_QUAD(store_partials(quad, saw_any))
}
