#version 450
// Turns one tile of one head into halves for `attend_matrix.comp`. Rows stay rotated.
//
// The result is a square for each slab and each 16 cells, keys first. A square is 16 columns of 16
// halves: a column is a cell for keys, and a value for values. With FRAGMENTS it is instead what each
// thread holds of its two Right matrices, as `fragments.glsl` describes.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define real float16_t
#define real2 f16vec2
#define real4 f16vec4
#define COPIES 1
#include "format.glsl"
#include "tile.glsl"
#include "lookup.glsl"

layout(constant_id = 36) const int FRAGMENTS = 0;

layout(push_constant) uniform Arguments {
    // For each side, and then the result: the first line, the lines of a tile, and the tiles of a head.
    int key_first, key_tile_lines, key_tiles;
    int value_first, value_tile_lines, value_tiles;
    int result_first, result_tile_lines, result_tiles;
} arguments;

layout(binding = 6) writeonly buffer Words { uint words[]; };
layout(binding = 6) writeonly buffer Quads { uvec4 quads[]; };

#define FOR_EACH(name, count) [[unroll]] for (int name = 0; name < (count); name++)
#define LINE_OF(name) (arguments.name##_first + (int(gl_WorkGroupID.x) * arguments.name##_tiles + int(gl_WorkGroupID.y)) * arguments.name##_tile_lines)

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
    return (side == KEYS ? levels[k / 4 * 4 + square][k % 4] : levels[k][square]) * float16_t(min(scale, LARGEST_SCALE));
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
            int first = 4 * LINE_OF(result) + 32 * (4 * (side * KEY_SLABS + slab) + square);
            if (FRAGMENTS != 0) {
                FOR_EACH(i, 4) { words[4 * (first + 4 * (column & 7) + i) + 2 * (column >> 3) + upper] = pairs[square][i]; }
            } else {
                quads[first + (item & 31)] = pairs[square];
            }
        }
    }
}

void main() {
    fill_lookups();
    barrier();
    unpack(KEYS, LINE_OF(key));
    unpack(VALUES, LINE_OF(value));
}
