#version 450
// Writes one side of one head of many tokens to an f16 store. Neighbouring threads write neighbouring
// halves, which for keys are those of different tokens.

#extension GL_EXT_shader_16bit_storage : require
#include "format.glsl"
#include "written.glsl"

layout(constant_id = OWN_CONSTANTS + 1) const int TOKENS = 16;

void copy(int side, int head) {
    [[unroll]] for (int first = 0; first < TOKENS * size_of(side); first += THREADS) {
        int item = first + thread, token = long_index() * TOKENS + (side == KEYS ? item % TOKENS : item / size_of(side));
        int at = side == KEYS ? item / TOKENS : item % size_of(side), existing = min(token, arguments.tokens - 1);
        store_half(side, head, token == existing ? cells[existing].x : -1, at, given(side, head, existing, at));
    }
}

void main() { ON_OWN_SIDE(copy(side, head)) }
