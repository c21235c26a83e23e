// Generated from copy.comp by scripts/metal-shaders. Do not edit.
// llama.cpp's loader takes a warning for an error.
#pragma clang diagnostic ignored "-Weverything"

#include <metal_stdlib>
#include <simd/simd.h>

using namespace metal;

constant int KEY_SIZE = CONSTANT_1;
constant int VALUE_SIZE = CONSTANT_14;

struct KeyRows
{
    float key_rows[1];
};

struct Arguments
{
    int key_first;
    int key_token_stride;
    int key_head_stride;
    int value_first;
    int value_token_stride;
    int value_head_stride;
    int tokens;
    int heads;
    int tiles;
    int tile_lines;
    int key_lines;
};

struct ValueRows
{
    float value_rows[1];
};

struct Halves
{
    ushort halves[1];
};

constant int TOKENS = CONSTANT_28;

struct Cells
{
    int2 cells[1];
};

constant uint _354 = CONSTANT_0;
constant uint _356 = uint(CONSTANT_0);
constant int THREADS = int(_356 + 0u);
constant int SIDES = CONSTANT_27;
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
constant bool _428 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _428 ? KEY_WIDTH : VALUE_WIDTH;

static inline __attribute__((always_inline))
int size_of(thread const int& side)
{
    return (side == 0) ? KEY_SIZE : VALUE_SIZE;
}

static inline __attribute__((always_inline))
int long_index(thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups)
{
    return int((gl_WorkGroupID.z * gl_NumWorkGroups.y) + gl_WorkGroupID.y);
}

static inline __attribute__((always_inline))
float given(thread const int& side, thread const int& head, thread const int& token, thread const int& at, const device KeyRows& v_121, constant Arguments& arguments, const device ValueRows& v_149)
{
    float _115;
    if (side == 0)
    {
        _115 = v_121.key_rows[((arguments.key_first + (token * arguments.key_token_stride)) + (head * arguments.key_head_stride)) + at];
    }
    else
    {
        _115 = v_149.value_rows[((arguments.value_first + (token * arguments.value_token_stride)) + (head * arguments.value_head_stride)) + at];
    }
    return _115;
}

static inline __attribute__((always_inline))
int tile_of(thread const int& side, thread const int& head, thread const int& number, constant Arguments& arguments)
{
    int tile = max(number, 0) / 64;
    int stream = tile / arguments.tiles;
    return (((((stream * (arguments.heads - 1)) + head) * arguments.tiles) + tile) * arguments.tile_lines) + (side * arguments.key_lines);
}

static inline __attribute__((always_inline))
bool is_finite(thread const float& x)
{
    return (as_type<uint>(x) & 2139095040u) != 2139095040u;
}

static inline __attribute__((always_inline))
float or_nan(thread const float& result, thread const float& source)
{
    float param = source;
    return as_type<float>(as_type<uint>(result) | (is_finite(param) ? 0u : 2143289344u));
}

static inline __attribute__((always_inline))
float within_half(thread const float& x)
{
    float param = fast::clamp(x, -65504.0, 65504.0);
    float param_1 = x;
    return or_nan(param, param_1);
}

static inline __attribute__((always_inline))
void store_half(thread const int& side, thread const int& head, thread const int& number, thread const int& at, thread const float& value, constant Arguments& arguments, device Halves& v_236)
{
    int cell = number & 63;
    int _215;
    if (side == 0)
    {
        _215 = (at * 64) + cell;
    }
    else
    {
        _215 = (cell * VALUE_SIZE) + at;
    }
    int index = _215;
    if (number >= 0)
    {
        int param = side;
        int param_1 = head;
        int param_2 = number;
        float param_3 = value;
        v_236.halves[(32 * tile_of(param, param_1, param_2, arguments)) + index] = ushort(as_type<uint>(half2(float2(within_half(param_3), 0.0))));
    }
}

static inline __attribute__((always_inline))
void copy(thread const int& side, thread const int& head, thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups, const device KeyRows& v_121, constant Arguments& arguments, const device ValueRows& v_149, device Halves& v_236, thread uint3& gl_LocalInvocationID, const device Cells& v_328)
{
    int first = 0;
    int _283;
    int _299;
    int _321;
    for (;;)
    {
        int param = side;
        int _268 = size_of(param);
        int _269 = TOKENS * _268;
        if (first < _269)
        {
            int item = first + int(gl_LocalInvocationID.x);
            if (side == 0)
            {
                _283 = item % TOKENS;
            }
            else
            {
                int param_1 = side;
                _283 = item / size_of(param_1);
            }
            int token = (long_index(gl_WorkGroupID, gl_NumWorkGroups) * TOKENS) + _283;
            if (side == 0)
            {
                _299 = item / TOKENS;
            }
            else
            {
                int param_2 = side;
                _299 = item % size_of(param_2);
            }
            int at = _299;
            int existing = min(token, (arguments.tokens - 1));
            if (token == existing)
            {
                _321 = ((device int*)&v_328.cells[existing])[0u];
            }
            else
            {
                _321 = -1;
            }
            int param_3 = side;
            int param_4 = head;
            int param_5 = existing;
            int param_6 = at;
            int param_7 = side;
            int param_8 = head;
            int param_9 = _321;
            int param_10 = at;
            float param_11 = given(param_3, param_4, param_5, param_6, v_121, arguments, v_149);
            store_half(param_7, param_8, param_9, param_10, param_11, arguments, v_236);
            first += THREADS;
            continue;
        }
        else
        {
            break;
        }
    }
}

kernel void main0(constant Arguments& arguments [[buffer(ARGUMENTS)]], const device KeyRows& v_121 [[buffer(1)]], const device ValueRows& v_149 [[buffer(2)]], const device Cells& v_328 [[buffer(4)]], device Halves& v_236 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    int head = int(gl_WorkGroupID.x) / SIDES;
    if ((int(gl_WorkGroupID.x) % SIDES) == 0)
    {
        int param = 0;
        int param_1 = head;
        copy(param, param_1, gl_WorkGroupID, gl_NumWorkGroups, v_121, arguments, v_149, v_236, gl_LocalInvocationID, v_328);
    }
    else
    {
        int param_2 = 1;
        int param_3 = head;
        copy(param_2, param_3, gl_WorkGroupID, gl_NumWorkGroups, v_121, arguments, v_149, v_236, gl_LocalInvocationID, v_328);
    }
}
