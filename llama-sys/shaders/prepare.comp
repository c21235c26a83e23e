#version 450
// Rotates the queries of four tokens of one head for `attend_matrix.comp`, and stores them as halves.

#include "format.glsl"
#include "reduce.glsl"
#include "segment.glsl"

layout(binding = 6) writeonly buffer Scratch { uint scratch[]; };

#define Row vec4
shared vec4 row[KEY_WIDTH];
#include "rotation.glsl"
#include "query.glsl"

void main() {
    int head = int(gl_WorkGroupID.x), first_token = 4 * int(gl_WorkGroupID.y), stream = int(gl_WorkGroupID.z);
    if (is_coded(KEYS)) {
        load_conditioning(KEYS, head / group_size());
    }
    ivec4 firsts;
    [[unroll]] for (int i = 0; i < 4; i++) {
        firsts[i] = query_row(stream, head, min(first_token + i, arguments.tokens - 1));
    }
    vec4 offsets = rotate_queries(firsts);

    int first_row = scratch_row(stream, head, first_token);
    for (int pair = thread; pair < KEY_WIDTH / 2; pair += THREADS) {
        [[unroll]] for (int i = 0; i < 4; i++) {
            vec2 values = vec2(within_half(row[2 * pair][i]), within_half(row[2 * pair + 1][i]));
            scratch[arguments.prepared_first + (first_row + i) * (KEY_WIDTH / 2) + pair] = packHalf2x16(values);
        }
    }
    if (thread < 4) {
        scratch[arguments.offset_first + first_row + thread] = floatBitsToUint(offsets[thread]);
    }
}
