#version 450
// Unpacks one tile of one head of the cache for `attend_matrix.comp`. The sources are its two sides.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define real float16_t
#define real2 f16vec2
#define real4 f16vec4
#define COPIES 1
#include "format.glsl"
#include "tile.glsl"
#include "lookup.glsl"
#include "unpacking.glsl"

layout(binding = 6) writeonly buffer Quads { uvec4 quads[]; };

// Levels are below 4, so their products with scales fit a half.
const float LARGEST_SCALE = LARGEST_HALF / 4.0;

// A thread takes half of one column in the four squares of a slab.
int slab, column, upper;
f16vec4 levels[8];

void look_up(int side, int number, int tile) {
    Part part = part_of(side, number);
    if (is_part_of(side, part, slab)) {
        FOR_EACH(vector, 8) { levels[vector] = levels_of(lookup_of(side, number), number_word(side, part, tile, slab, upper, vector, column)); }
    }
}

float16_t half_at(int side, int tile, int square, int k) {
    if (!is_coded(side)) {
        int index = side == KEYS ? (slab * SLAB + 8 * upper + k) * TILE + 16 * square + column : (16 * square + 8 * upper + k) * VALUE_SIZE + slab * SLAB + column;
        f16vec2 pair = unpackFloat2x16(one_word(side, tile, index >> 1));
        return (column & 1) == 0 ? pair.x : pair.y;
    }
    float scale = scale_at(side, tile, block_of(side, slab), 16 * square + (side == KEYS ? column : 8 * upper + k));
    return (side == KEYS ? levels[k / 4 * 4 + square][k % 4] : levels[k][square]) * float16_t(or_nan(min(scale, LARGEST_SCALE), scale));
}

void unpack(int side, int tile) {
    [[dont_unroll]] for (int item = thread; item < 2 * width_of(side); item += THREADS) {
        slab = item >> 5;
        column = item >> 1 & 15;
        upper = item & 1;
        EACH_PART(look_up(side, number, tile))
        uvec4 pairs[4];
        FOR_EACH(square, 4) FOR_EACH(i, 4) { pairs[square][i] = packFloat2x16(f16vec2(half_at(side, tile, square, 2 * i), half_at(side, tile, square, 2 * i + 1))); }
        FOR_EACH(square, 4) {
            int first = square_at(LINE_OF(result, int(gl_WorkGroupID.y)), side, slab, square);
            if (FRAGMENTS != 0) {
                FOR_EACH(i, 4) { words[4 * first + word_in_square(column, 4 * upper + i)] = pairs[square][i]; }
            } else {
                quads[first + (item & 31)] = pairs[square];
            }
        }
    }
}

void main() {
    fill_lookups();
    barrier();
    unpack(KEYS, LINE_OF(one, int(gl_WorkGroupID.y)));
    unpack(VALUES, LINE_OF(other, int(gl_WorkGroupID.y)));
}
