#version 450
// Decodes one side of one head of four cells into true rows.

#extension GL_EXT_shader_16bit_storage : require
#include "format.glsl"
#include "tile.glsl"

layout(constant_id = OWN_CONSTANTS) const int SIDE = 0;
layout(constant_id = OWN_CONSTANTS + 1) const int TO_HALVES = 0;

layout(push_constant) uniform Arguments {
    int rows, heads, tiles, tile_lines, key_lines;
    // Unless it is zero, rows are the first cells of each stream in place of the listed ones.
    int stream_rows;
    int first_stream;
} arguments;

layout(binding = 4) readonly buffer Cells { ivec2 cells[]; };
// The output, twice.
layout(binding = 5) writeonly buffer Floats { float floats[]; };
layout(binding = 6) writeonly buffer Halves { uint16_t halves[]; };

#define Row vec4
shared vec4 row[WIDEST];
#include "rotation.glsl"

float stored_value(int tile, int cell, int at) {
    if (!is_coded(SIDE)) {
        int index = SIDE == KEYS ? at * TILE + cell : cell * VALUE_SIZE + at;
        return unpackHalf2x16(one_word(SIDE, tile, index >> 1))[index & 1];
    }
    int slab = at / SLAB, value = at % SLAB;
    int vector = SIDE == KEYS ? value / 4 * 4 + cell / 16 : cell % 16, byte = SIDE == KEYS ? value % 4 : cell / 16;
    Part part = part_of(SIDE, part_number(SIDE, slab));
    uint number = number_word(SIDE, part, tile, slab, vector >> 3, vector & 7, SIDE == KEYS ? cell % 16 : value) >> 8 * byte & 255u;
    float level = part.bits == 8 ? byte_levels(number).x : uintBitsToFloat(tables[part.code + int(number)]);
    return level * scale_at(SIDE, tile, block_of(SIDE, slab), cell);
}

void main() {
    int head = int(gl_WorkGroupID.x), first_row = 4 * long_index(), stream_cells = arguments.tiles * TILE;
    if (first_row >= arguments.rows) {
        return;
    }
    [[unroll]] for (int i = 0; i < 4; i++) {
        int index = min(first_row + i, arguments.rows - 1), each = arguments.stream_rows;
        int number = each > 0 ? (arguments.first_stream + index / each) * stream_cells + index % each : cells[index].x;
        int tile = (number / stream_cells * arguments.heads + head) * arguments.tiles + number % stream_cells / TILE;
        FOR_OWN(width_of(SIDE)) {
            held[own][i] = stored_value(tile * arguments.tile_lines + SIDE * arguments.key_lines, number % TILE, at);
        }
    }
    if (is_coded(SIDE)) {
        load_conditioning(SIDE, head);
        FOR_OWN(width_of(SIDE)) { row[at] = held[own]; }
        restore(SIDE, 1.0);
    }
    [[unroll]] for (int i = 0; i < 4; i++) {
        FOR_OWN(first_row + i < arguments.rows ? size_of(SIDE) : 0) {
            int index = ((first_row + i) * arguments.heads + head) * size_of(SIDE) + (is_coded(SIDE) ? channels[own] : at);
            if (TO_HALVES != 0) {
                halves[index] = uint16_t(packHalf2x16(vec2(within_half(held[own][i]), 0.0)));
            } else {
                floats[index] = held[own][i];
            }
        }
    }
}
