#version 450
// Encodes one side of one head of one token, as `llama-kernels/src/codec` does.

#extension GL_EXT_shader_16bit_storage : require
#include "format.glsl"
#include "written.glsl"

// The multiples of a block's RMS that are tried as its scale, which start the tables.
layout(constant_id = OWN_CONSTANTS + 1) const int CANDIDATES = 1;
// The most values that pass through a trellis.
layout(constant_id = OWN_CONSTANTS + 2) const int TRELLIS_WIDTH = 0;

// The store again.
layout(binding = 5) buffer Words { uint words[]; };

#define Row float
shared float row[WIDEST];
#include "rotation.glsl"

const int QUADS = WIDEST / 4, MOST_BLOCKS = LARGER(KEY_BLOCKS, VALUE_BLOCKS);

shared uint codes[PARTS * CODE_WORDS];
// By part and symbol: the value from which that level is nearer than the one below.
shared float thresholds[PARTS * 32];
shared float candidates[CANDIDATES];
shared uint symbols[WIDEST];
shared float levels[WIDEST];
// Four numbers for each quad of values, and for each block.
shared float quad_terms[4 * CANDIDATES * QUADS];
shared float block_terms[4 * CANDIDATES * MOST_BLOCKS];
// The sum of weighted squares, and the scale that values are divided by.
shared vec2 block_notes[MOST_BLOCKS];
// Whether the row holds NaN or infinity. Its scales are then NaN.
shared int broken;

float code_word(int part, int word) { return uintBitsToFloat(codes[part * CODE_WORDS + word]); }

#include "trellis.glsl"

// A search by halves. The first part has the most bits, so its steps are a constant for all.
int nearest(int side, int part, int bits, float y) {
    int symbol = 0;
    [[unroll]] for (int bit = min(part_of(side, 0).bits, 5) - 1; bit >= 0; bit--) {
        int next = symbol + (1 << bit);
        symbol = bit < bits && y >= thresholds[part * 32 + next] ? next : symbol;
    }
    return symbol;
}

void set_terms(int quad, vec4 terms) {
    [[unroll]] for (int i = 0; i < 4; i++) {
        quad_terms[4 * quad + i] = terms[i];
    }
}

vec4 terms_of(int block) { return vec4(block_terms[4 * block], block_terms[4 * block + 1], block_terms[4 * block + 2], block_terms[4 * block + 3]); }

// Combines each block's `quad_terms`, in `sets` arrays. The last component is a maximum.
void reduce_blocks(int side, int sets) {
    barrier();
    [[dont_unroll]] for (int item = thread; item < 4 * sets * OF_SIDE(BLOCKS); item += THREADS) {
        int set = (item >> 2) / OF_SIDE(BLOCKS), block = (item >> 2) % OF_SIDE(BLOCKS), component = item & 3;
        float sum = 0.0, largest = 0.0;
        [[unroll]] for (int quad = 0; quad < 4 * OF_SIDE(SLABS); quad++) {
            float term = block_of(side, quad / 4) == block ? quad_terms[4 * (set * QUADS + quad) + component] : 0.0;
            sum += term;
            largest = max(largest, term);
        }
        block_terms[4 * (set * MOST_BLOCKS + block) + component] = component == 3 ? largest : sum;
    }
    barrier();
}

vec4 four_values(int quad) { return vec4(row[4 * quad], row[4 * quad + 1], row[4 * quad + 2], row[4 * quad + 3]); }

// ⟨y, c⟩ and ⟨c, c⟩. Bits go where errors matter, so a finer code's values count for more.
vec2 products(int part, vec4 y, vec4 level) { return code_word(part, CODE_WEIGHT) * vec2(dot(y, level), dot(level, level)); }

// Also makes a NaN a number.
float limited(float x, float limit) { return abs(x) <= limit ? x : x < 0.0 ? -limit : limit; }

uint to_bf16(float x) {
    uint bits = floatBitsToUint(x);
    return bits + 0x7fffu + (bits >> 16 & 1u) >> 16;
}

void measure_blocks(int side) {
    [[dont_unroll]] for (int quad = thread; quad < width_of(side) / 4; quad += THREADS) {
        vec4 y = four_values(quad);
        float weight = code_word(part_number(side, quad / 4), CODE_WEIGHT);
        set_terms(quad, vec4(dot(y, y), weight * dot(y, y), 4.0, max(max(abs(y.x), abs(y.y)), max(abs(y.z), abs(y.w)))));
    }
    reduce_blocks(side, 1);
    if (thread < OF_SIDE(BLOCKS)) {
        vec4 terms = terms_of(thread);
        float largest = uintBitsToFloat(to_bf16(max(terms.w, 1e-30) / 127.0) << 16);
        block_notes[thread] = vec2(terms.y, OF_SIDE(SCALE_RULE) == LARGEST ? largest : max(sqrt(terms.x / terms.z), 1e-20));
    }
    barrier();
}

void search_scales(int side) {
    int quads = width_of(side) / 4;
    float steps = uintBitsToFloat(tables[CANDIDATES]);
    [[dont_unroll]] for (int item = thread; item < CANDIDATES * quads; item += THREADS) {
        int candidate = item / quads, quad = item % quads, number = part_number(side, quad / 4);
        Part part = part_of(side, number);
        // Magnitudes are rounded as on the CPU, so that the same candidate wins.
        float factor = 1.0 / candidates[candidate], rms = block_notes[block_of(side, quad / 4)].y;
        vec4 y = min(roundEven(abs(four_values(quad)) * (steps / rms)), 255.0) / steps, level;
        [[unroll]] for (int i = 0; i < 4; i++) {
            level[i] = code_word(number, nearest(side, number, part.bits, y[i] * factor));
        }
        bool forbids_search = part.trellis || part.bits == 1;
        set_terms(candidate * QUADS + quad, vec4(products(number, y, level), 0.0, float(forbids_search)));
    }
    reduce_blocks(side, CANDIDATES);
    if (thread < OF_SIDE(BLOCKS) && terms_of(thread).w == 0.0) {
        float best = 0.0, multiple = 1.0;
        [[unroll]] for (int candidate = 0; candidate < CANDIDATES; candidate++) {
            vec2 terms = terms_of(candidate * MOST_BLOCKS + thread).xy;
            float explained = terms.x * (terms.x / terms.y);
            multiple = explained > best ? candidates[candidate] : multiple;
            best = max(best, explained);
        }
        block_notes[thread].y *= multiple;
    }
    barrier();
}

void choose_symbols(int side) {
    FOR_OWN(width_of(side)) {
        int number = part_number(side, at / SLAB);
        Part part = part_of(side, number);
        float y = row[at] / block_notes[block_of(side, at / SLAB)].y;
        int symbol = part.bits == 8 ? int(roundEven(y)) & 255 : nearest(side, number, part.bits, y);
        symbols[at] = uint(symbol);
        levels[at] = part.trellis || part.bits == 8 ? y : code_word(number, symbol);
    }
    barrier();
    EACH_PART(if (part_of(side, number).trellis) follow_trellis(number, part_of(side, number)))
}

void store_scales(int side, int tile, int cell) {
    [[dont_unroll]] for (int quad = thread; quad < width_of(side) / 4; quad += THREADS) {
        vec4 level = vec4(levels[4 * quad], levels[4 * quad + 1], levels[4 * quad + 2], levels[4 * quad + 3]);
        set_terms(quad, vec4(products(part_number(side, quad / 4), four_values(quad), level), 0.0, 0.0));
    }
    reduce_blocks(side, 1);
    if (thread < OF_SIDE(BLOCKS)) {
        int rule = OF_SIDE(SCALE_RULE);
        vec2 terms = terms_of(thread).xy, notes = block_notes[thread];
        float scale = rule == LARGEST ? notes.y
                    : rule == CLOSEST ? terms.x / terms.y
                    : rule == LENGTH  ? sqrt(notes.x / terms.y)
                                      : notes.x / max(terms.x, 1e-30);
        halves[32 * (tile + OF_SIDE(SCALES_LINE)) + TILE * thread + cell] = uint16_t(broken != 0 ? QUIET_NAN >> 16 : to_bf16(scale));
    }
}

// Cells share words, but no bit.
void store_plane(int line, int word, int vector, int width, uint bits, uint bytes) {
    int at = 16 * (line + vector * width / 8) + word, shift = vector * width & 7;
    uint mask = plane_mask(width) & bytes;
    atomicAnd(words[at], ~(mask << shift));
    atomicOr(words[at], (bits & mask) << shift);
}

void store_symbols(int side, int tile, int cell) {
    int together = side == KEYS ? 4 : 1, byte = 8 * (cell / 16);
    [[dont_unroll]] for (int at = together * thread; at < width_of(side); at += together * THREADS) {
        Part part = part_of(side, part_number(side, at / SLAB));
        int line = tile + slab_line(part, at / SLAB), width = low_width(part);
        int vector = side == KEYS ? at % SLAB + cell / 16 : cell % 16, word = side == KEYS ? cell % 16 : at % SLAB;
        uint bits = side == KEYS ? symbols[at] | symbols[at + 1] << 8 | symbols[at + 2] << 16 | symbols[at + 3] << 24 : symbols[at] << byte;
        uint bytes = side == KEYS ? ~0u : 255u << byte;
        store_plane(line, word, vector, width, bits, bytes);
        if (part.bits > width) {
            store_plane(line + 2 * width, word, vector, 1, bits >> width, bytes);
        }
    }
}

void encode(int side, int head, int token) {
    FOR_OWN(size_of(side)) { held[own] = given(side, head, token, at); }
    int number = cells[token].x, cell = number & TILE - 1, tile = tile_of(side, head, number);
    if (!is_coded(side)) {
        FOR_OWN(size_of(side)) { store_half(side, head, number, at, held[own]); }
        return;
    }

    load_conditioning(side, head);
    [[unroll]] for (int first = 0; first < PARTS * CODE_WORDS; first += THREADS) {
        int word = first + thread, level = OF_SIDE(TABLE) + (word >> 5) * CODE_WORDS + (word & 31);
        if (word < PARTS * CODE_WORDS) {
            codes[word] = tables[OF_SIDE(TABLE) + word];
        }
        if (word < PARTS * 32) {
            thresholds[word] = 0.5 * (uintBitsToFloat(tables[level - 1]) + uintBitsToFloat(tables[level]));
        }
    }
    if (thread < CANDIDATES) {
        candidates[thread] = uintBitsToFloat(tables[thread]);
    }
    if (thread == 0) {
        broken = 0;
    }
    FOR_OWN(size_of(side)) { row[at] = held[own]; }
    barrier();
    FOR_OWN(size_of(side)) if (!is_finite(held[own])) {
        atomicMax(broken, 1);
    }
    // The limit keeps sums of squares finite, so that no stale cell of finite values can poison a tile.
    FOR_OWN(size_of(side)) { held[own] = limited((row[channels[own]] - means[own]) * gains[own], CONDITIONED_LIMIT); }
    rotate(side);

    measure_blocks(side);
    if (OF_SIDE(SCALE_RULE) != LARGEST) {
        search_scales(side);
    }
    choose_symbols(side);
    if (number >= 0) {
        store_symbols(side, tile, cell);
        store_scales(side, tile, cell);
    }
}

void main() {
    if (long_index() < arguments.tokens) {
        ON_OWN_SIDE(encode(side, head, long_index()))
    }
}
