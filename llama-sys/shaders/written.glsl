// What the kernels that write rows share. The first index of a workgroup gives its head and side.

layout(constant_id = OWN_CONSTANTS) const int SIDES = 2;

layout(push_constant) uniform Arguments {
    // By side: the first float of the rows, the floats between tokens, and those between heads.
    int key_first, key_token_stride, key_head_stride;
    int value_first, value_token_stride, value_head_stride;
    int tokens, heads, tiles, tile_lines, key_lines;
} arguments;

layout(binding = 1) readonly buffer KeyRows { float key_rows[]; };
layout(binding = 2) readonly buffer ValueRows { float value_rows[]; };
layout(binding = 4) readonly buffer Cells { ivec2 cells[]; };
// The store.
layout(binding = 6) writeonly buffer Halves { uint16_t halves[]; };

#define ON_OWN_SIDE(statement) { int head = int(gl_WorkGroupID.x) / SIDES; \
    if (int(gl_WorkGroupID.x) % SIDES == KEYS) { const int side = KEYS; statement; } else { const int side = VALUES; statement; } }

float given(int side, int head, int token, int at) {
    return side == KEYS ? key_rows[arguments.key_first + token * arguments.key_token_stride + head * arguments.key_head_stride + at]
                        : value_rows[arguments.value_first + token * arguments.value_token_stride + head * arguments.value_head_stride + at];
}

// The line where one side of a cell's tile starts.
int tile_of(int side, int head, int number) {
    int tile = max(number, 0) / TILE, stream = tile / arguments.tiles;
    return ((stream * (arguments.heads - 1) + head) * arguments.tiles + tile) * arguments.tile_lines + side * arguments.key_lines;
}

void store_half(int side, int head, int number, int at, float value) {
    int cell = number & TILE - 1, index = side == KEYS ? at * TILE + cell : cell * VALUE_SIZE + at;
    if (number >= 0) {
        halves[32 * tile_of(side, head, number) + index] = uint16_t(packHalf2x16(vec2(within_half(value), 0.0)));
    }
}
