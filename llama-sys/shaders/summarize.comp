#version 450
// Makes one word of the summary of a mask. Eight threads read each tile.

#include "format.glsl"
#include "segment.glsl"
#include "summary.glsl"

layout(constant_id = OWN_CONSTANTS) const int BLOCK_TOKENS = 16;

layout(binding = 6) writeonly buffer Scratch { uint scratch[]; };

shared uint summary;

void main() {
    int run = int(gl_WorkGroupID.x), block = int(gl_WorkGroupID.y), stream = int(gl_WorkGroupID.z), tile = thread / 8;
    if (thread == 0) {
        summary = 0u;
    }
    barrier();
    if (run * RUN + tile < arguments.tiles) {
        uvec4 shown = uvec4(0u), added = uvec4(0u);
        [[unroll]] for (int i = 0; i < BLOCK_TOKENS; i++) {
            uvec4 entries = eight_entries(stream, block * BLOCK_TOKENS + i, run * RUN + tile, thread & 7);
            shown |= entries ^ HIDDEN_PAIR;
            added |= entries;
        }
        atomicOr(summary, (uint(shown != uvec4(0u)) | uint(added != uvec4(0u)) << RUN) << tile);
    }
    barrier();
    if (thread == 0) {
        scratch[summary_at(stream, block, run, BLOCK_TOKENS)] = summary;
    }
}
