// What the kernels that unpack tiles share. The first index of a workgroup is a head of a stream.

#include "squares.glsl"

layout(push_constant) uniform Arguments {
    // For the result and two sources: the first line, the lines of a tile, and the tiles of a head.
    int result_first, result_tile_lines, result_tiles;
    int one_first, one_tile_lines, one_tiles;
    int other_first, other_tile_lines, other_tiles;
    // For `unpack_window.comp`, whose tiles from `in_window` on are the batch's own.
    int kv_heads, in_window;
} arguments;

layout(binding = 6) writeonly buffer Words { uint words[]; };

#define LINE_OF(name, tile) (arguments.name##_first + (int(gl_WorkGroupID.x) * arguments.name##_tiles + (tile)) * arguments.name##_tile_lines)
