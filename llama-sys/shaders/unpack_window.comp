#version 450
// Unpacks four f16 rows of the residual window of one side of one head. They are conditioned and rotated like the
// cache's rows, so that `attend_matrix.comp` takes them as more of its tiles.

#include "format.glsl"
#include "unpacking.glsl"

layout(binding = 1) readonly buffer Window { uint window[]; };
layout(binding = 2) readonly buffer BatchKv { uint batch_kv[]; };

#define Row vec4
shared vec4 row[WIDEST];
#include "rotation.glsl"

vec2 two_halves(int index) {
    int tile = int(gl_WorkGroupID.y);
    return unpackHalf2x16(tile < arguments.in_window ? window[16 * LINE_OF(one, tile) + (index >> 1)]
                                                     : batch_kv[16 * LINE_OF(other, tile - arguments.in_window) + (index >> 1)]);
}

vec4 four_cells(int side, int first_cell, int channel) {
    if (side == KEYS) {
        return vec4(two_halves(channel * TILE + first_cell), two_halves(channel * TILE + first_cell + 2));
    }
    vec4 values;
    [[unroll]] for (int i = 0; i < 4; i++) {
        vec2 both = two_halves(KEY_SIZE * TILE + (first_cell + i) * VALUE_SIZE + channel);
        values[i] = (channel & 1) == 0 ? both.x : both.y;
    }
    return values;
}

void store(int side, int slab, int first_cell, int column, int two, vec2 both) {
    int square = square_at(LINE_OF(result, int(gl_WorkGroupID.y)), side, slab, first_cell >> 4);
    words[4 * square + word_in_square(column, two)] = packHalf2x16(vec2(within_half(both.x), within_half(both.y)));
}

void unpack_side(int side, int first_cell) {
    if (is_coded(side)) {
        load_conditioning(side, int(gl_WorkGroupID.x) % arguments.kv_heads);
        FOR_OWN(size_of(side)) { held[own] = (four_cells(side, first_cell, channels[own]) - means[own]) * gains[own]; }
        rotate(side);
    } else {
        FOR_OWN(size_of(side)) { row[at] = four_cells(side, first_cell, at); }
        barrier();
    }
    FOR_OWN(width_of(side)) {
        [[unroll]] for (int i = 0; i < 2; i++) {
            if (side == KEYS) {
                vec4 low = row[at & ~1], high = row[at | 1];
                vec2 both = (at & 1) == 0 ? vec2(low[i], high[i]) : vec2(low[2 + i], high[2 + i]);
                store(side, at / SLAB, first_cell, (first_cell & 15) + 2 * (at & 1) + i, at >> 1 & 7, both);
            } else {
                store(side, at / SLAB, first_cell, at & 15, (first_cell >> 1 & 7) + i, i == 0 ? row[at].xy : row[at].zw);
            }
        }
    }
}

void main() {
    int first_cell = 4 * int(gl_WorkGroupID.z >> 1);
    if ((gl_WorkGroupID.z & 1u) == 0u) {
        unpack_side(KEYS, first_cell);
    } else {
        unpack_side(VALUES, first_cell);
    }
}
