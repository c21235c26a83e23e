// Generated from clear.comp by scripts/metal-shaders. Do not edit.
// llama.cpp's loader takes a warning for an error.
#pragma clang diagnostic ignored "-Weverything"
#include <metal_stdlib>
#include <simd/simd.h>

using namespace metal;

struct Arguments
{
    int tiles;
    int tile_lines;
};

struct Store
{
    uint4 store[1];
};

constant uint _61 = CONSTANT_0;
constant uint _64 = uint(CONSTANT_0);
constant int THREADS = int(_64 + 0u);
constant int KEY_SIZE = CONSTANT_1;
constant int KEY_SLABS = CONSTANT_2;
constant int KEY_BLOCKS = CONSTANT_3;
constant int KEY_BLOCK_STARTS = CONSTANT_4;
constant int KEY_SCALES_LINE = CONSTANT_5;
constant int KEY_SCALE_RULE = CONSTANT_6;
constant int KEY_ROUNDS = CONSTANT_7;
constant int KEY_STAGES = CONSTANT_8;
constant int KEY_TABLE = CONSTANT_9;
constant int KEY_PART_0 = CONSTANT_10;
constant int KEY_PART_1 = CONSTANT_11;
constant int KEY_PART_2 = CONSTANT_12;
constant int KEY_PART_3 = CONSTANT_13;
constant int VALUE_SIZE = CONSTANT_14;
constant int VALUE_SLABS = CONSTANT_15;
constant int VALUE_BLOCKS = CONSTANT_16;
constant int VALUE_BLOCK_STARTS = CONSTANT_17;
constant int VALUE_SCALES_LINE = CONSTANT_18;
constant int VALUE_SCALE_RULE = CONSTANT_19;
constant int VALUE_ROUNDS = CONSTANT_20;
constant int VALUE_STAGES = CONSTANT_21;
constant int VALUE_TABLE = CONSTANT_22;
constant int VALUE_PART_0 = CONSTANT_23;
constant int VALUE_PART_1 = CONSTANT_24;
constant int VALUE_PART_2 = CONSTANT_25;
constant int VALUE_PART_3 = CONSTANT_26;

struct Tables
{
    uint tables[1];
};

constant int KEY_WIDTH = (KEY_SLABS * 16);
constant int VALUE_WIDTH = (VALUE_SLABS * 16);
constant bool _126 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _126 ? KEY_WIDTH : VALUE_WIDTH;

kernel void main0(constant Arguments& arguments [[buffer(ARGUMENTS)]], device Store& _54 [[buffer(1)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    int quads = 4 * arguments.tile_lines;
    int first = (((int(gl_WorkGroupID.x) + 1) * arguments.tiles) - 1) * quads;
    int _40 = int(gl_LocalInvocationID.x);
    for (int quad = _40; quad < quads; quad += THREADS)
    {
        _54.store[first + quad] = uint4(0u);
    }
}
