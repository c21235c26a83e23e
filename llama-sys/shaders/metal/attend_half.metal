// Generated from attend_half.comp by scripts/metal-shaders. Do not edit.
// llama.cpp's loader takes a warning for an error.
#pragma clang diagnostic ignored "-Weverything"

#include <metal_stdlib>
#include <simd/simd.h>
#include <metal_atomic>

using namespace metal;

template<typename T, size_t Num>
struct spvUnsafeArray
{
    T elements[Num ? Num : 1];

    thread T& operator [] (size_t pos) thread
    {
        return elements[pos];
    }
    constexpr const thread T& operator [] (size_t pos) const thread
    {
        return elements[pos];
    }

    device T& operator [] (size_t pos) device
    {
        return elements[pos];
    }
    constexpr const device T& operator [] (size_t pos) const device
    {
        return elements[pos];
    }

    constexpr const constant T& operator [] (size_t pos) const constant
    {
        return elements[pos];
    }

    threadgroup T& operator [] (size_t pos) threadgroup
    {
        return elements[pos];
    }
    constexpr const threadgroup T& operator [] (size_t pos) const threadgroup
    {
        return elements[pos];
    }
};

// Implementation of the signed GLSL findMSB() function
template<typename T>
inline T spvFindSMSB(T x)
{
    T v = select(x, T(-1) - x, x < T(0));
    return select(clz(T(0)) - (clz(v) + T(1)), T(-1), v == T(0));
}

// Implementation of the unsigned GLSL findMSB() function
template<typename T>
inline T spvFindUMSB(T x)
{
    return select(clz(T(0)) - (clz(x) + T(1)), T(-1), x == T(0));
}

struct Part
{
    int first_slab;
    int end_slab;
    int bits;
    short trellis;
    int first_line;
    int code;
};

struct Lookup
{
    int first;
    short pairs;
    short fills;
    int bits;
};

constant int KEY_SIZE = CONSTANT_1;
constant int VALUE_SIZE = CONSTANT_14;
constant int KEY_SLABS = CONSTANT_2;
constant int KEY_WIDTH = (KEY_SLABS * 16);
constant int VALUE_SLABS = CONSTANT_15;
constant int VALUE_WIDTH = (VALUE_SLABS * 16);
constant int KEY_PART_0 = CONSTANT_10;
constant int VALUE_PART_0 = CONSTANT_23;
constant int KEY_PART_1 = CONSTANT_11;
constant int VALUE_PART_1 = CONSTANT_24;
constant int KEY_PART_2 = CONSTANT_12;
constant int VALUE_PART_2 = CONSTANT_25;
constant int KEY_PART_3 = CONSTANT_13;
constant int VALUE_PART_3 = CONSTANT_26;
constant int KEY_TABLE = CONSTANT_9;
constant int VALUE_TABLE = CONSTANT_22;
constant int KEY_BLOCKS = CONSTANT_3;
constant int VALUE_BLOCKS = CONSTANT_16;
constant int KEY_BLOCK_STARTS = CONSTANT_4;
constant int VALUE_BLOCK_STARTS = CONSTANT_17;

struct KeyQuads
{
    uint4 key_quads[1];
};

struct ValueQuads
{
    uint4 value_quads[1];
};

struct KeyWords
{
    uint key_words[1];
};

struct ValueWords
{
    uint value_words[1];
};

struct Tables
{
    uint tables[1];
};

constant int KEY_SCALES_LINE = CONSTANT_5;
constant int VALUE_SCALES_LINE = CONSTANT_18;
constant int KEY_LOOKUP_0 = CONSTANT_28;
constant int VALUE_LOOKUP_0 = CONSTANT_32;
constant int KEY_LOOKUP_1 = CONSTANT_29;
constant int VALUE_LOOKUP_1 = CONSTANT_33;
constant int KEY_LOOKUP_2 = CONSTANT_30;
constant int VALUE_LOOKUP_2 = CONSTANT_34;
constant int KEY_LOOKUP_3 = CONSTANT_31;
constant int VALUE_LOOKUP_3 = CONSTANT_35;
constant uint _1231 = CONSTANT_0;
constant uint _1234 = uint(CONSTANT_0);
constant int THREADS = int(_1234 + 0u);
constant int _1236 = (THREADS - 1);
constant int LOOKUP_ENTRIES = CONSTANT_27;
constant int _1391 = (LOOKUP_ENTRIES * 1);
constant int _1511 = (4 * THREADS);
constant int _1548 = (4 * THREADS);

struct Arguments
{
    int tokens;
    int heads;
    int kv_heads;
    int padded_tokens;
    int query_first;
    int query_token_stride;
    int query_head_stride;
    int key_first;
    int key_tile_lines;
    int key_tiles;
    int value_first;
    int value_tile_lines;
    int value_tiles;
    int mask_first;
    int mask_token_stride;
    int mask_stream_stride;
    int tiles;
    int split_tiles;
    int partial_first;
    int partial_stride;
    float scale;
    float softcap;
    float max_bias;
    uint stale_entry;
    int prepared_first;
    int offset_first;
    int summary_first;
    int cache_tiles;
    int first_tile;
    int end_tile;
};

constant int PARTIAL = (VALUE_SIZE + 4);
constant int QUADS = CONSTANT_36;
constant uint _1846 = (uint(QUADS) + 0u);
constant int GROUP = CONSTANT_38;
constant int _1870 = (GROUP % 4);
constant bool _1871 = (_1870 == 0);
constant uint _1878 = (uint(GROUP) + 0u);
constant uint _1894 = (uint(GROUP) + 0u);
constant int KEY_ROUNDS = CONSTANT_7;
constant int VALUE_ROUNDS = CONSTANT_20;
constant int _1975 = (KEY_SIZE + VALUE_SIZE);
constant bool _1993 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _1993 ? KEY_WIDTH : VALUE_WIDTH;
constant int _1995 = (WIDEST + THREADS);
constant int _1996 = (_1995 - 1);
constant int SHARES = (_1996 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

constant int _2095 = (WIDEST / 4);
constant int _2096 = (_2095 + THREADS);
constant int _2097 = (_2096 - 1);
constant int QUAD_SHARES = (_2097 / THREADS);
constant int _2151 = (4 * THREADS);
constant int _2152 = (_2151 * QUADS);
constant bool _2153 = (KEY_WIDTH > _2152);
constant int _2154 = (4 * THREADS);
constant int _2155 = (_2154 * QUADS);
constant int _2156 = _2153 ? KEY_WIDTH : _2155;
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;

struct Queries
{
    float queries[1];
};

constant int _2786 = (QUADS * KEY_WIDTH);
constant int TILES = CONSTANT_37;
constant int _2837 = (QUADS - 1);

struct Mask
{
    uint mask[1];
};

constant int _2956 = (16 * TILES);
constant int SLICES = (THREADS / _2956);
constant int _2958 = (SLICES - 1);
constant int _2988 = (QUADS * 4);
constant bool _3098 = (KEY_BLOCKS > 1);
constant int _3126 = (QUADS * 4);
constant int _3256 = (TILES - 1);
constant bool _3259 = (SLICES > 1);
constant int _3267 = (16 * TILES);
constant uint _3268 = (uint(_3267) + 0u);
constant bool _3319 = (KEY_BLOCKS == 1);
constant int CELLS = (TILES * 64);
constant int _3453 = (CELLS - 1);
constant int _3515 = (CELLS + THREADS);
constant int _3516 = (_3515 - 1);
constant int OWN_CELLS = (_3516 / THREADS);
constant int _3795 = (QUADS * 4);
constant bool _3844 = (VALUE_BLOCKS > 1);
constant bool _3864 = (CELLS >= THREADS);
constant int _3875 = (QUADS * VALUE_BLOCKS);
constant int _3876 = (_3875 * CELLS);
constant int _3935 = (QUADS * 4);
constant int COLUMNS = (VALUE_SIZE / 4);
constant uint _4198 = (uint(COLUMNS) + 0u);
constant uint _4206 = (uint(COLUMNS) + 0u);
constant int LANE_SETS = (THREADS / COLUMNS);

struct Scratch
{
    float scratch[1];
};

constant bool _4534 = (QUADS > 1);
constant int quad = (QUADS - 1);
constant bool _4563 = (QUADS > 1);
constant int quad_1 = (QUADS - 1);
constant bool _4590 = (QUADS > 1);
constant int quad_2 = (QUADS - 1);
constant int KEY_SCALE_RULE = CONSTANT_6;
constant int VALUE_SCALE_RULE = CONSTANT_19;

static inline __attribute__((always_inline))
void find_rows(constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, thread int& kv_head)
{
    stream = int(gl_WorkGroupID.x) / arguments.kv_heads;
    kv_head = int(gl_WorkGroupID.x) % arguments.kv_heads;
}

static inline __attribute__((always_inline))
bool is_coded(thread const int& side)
{
    return ((side == 0) ? KEY_PART_0 : VALUE_PART_0) != 0;
}

static inline __attribute__((always_inline))
int size_of(thread const int& side)
{
    return (side == 0) ? KEY_SIZE : VALUE_SIZE;
}

static inline __attribute__((always_inline))
int width_of(thread const int& side)
{
    return (side == 0) ? KEY_WIDTH : VALUE_WIDTH;
}

static inline __attribute__((always_inline))
int rotation_table(thread const int& side)
{
    return ((side == 0) ? KEY_TABLE : VALUE_TABLE) + 140;
}

static inline __attribute__((always_inline))
void load_conditioning(thread const int& side, thread const int& head, const device Tables& v_998, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_2011, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _1975) + ((side == 0) ? 0 : KEY_SIZE));
    int _1986 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _1986; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_2011.conditioning[first + at]);
            means[own] = v_2011.conditioning[(first + size) + at];
            gains[own] = v_2011.conditioning[(first + (2 * size)) + at];
        }
    }
    int _2052 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _2052; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_998.tables[rotation_table(param_2) + at_1];
        }
    }
    int _2088 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad_3 = _2088; own_2 < QUAD_SHARES; own_2++, quad_3 += THREADS)
    {
        int param_3 = side;
        if (quad_3 < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_998.tables[rotation_table(param_4) + (4 * quad_3)];
        }
    }
}

static inline __attribute__((always_inline))
uint row_number(thread const int& quad_3, thread const int& i, thread uint3& gl_WorkGroupID)
{
    return (((gl_WorkGroupID.z * _1846) + uint(quad_3)) * 4u) + uint(i);
}

static inline __attribute__((always_inline))
int token_of(thread const int& quad_3, thread const int& i, constant Arguments& arguments, thread uint3& gl_WorkGroupID)
{
    int param = quad_3;
    int param_1 = _1871 ? 0 : i;
    return min(int(row_number(param, param_1, gl_WorkGroupID) / _1878), (arguments.tokens - 1));
}

static inline __attribute__((always_inline))
int mask_row(thread const int& stream, thread const int& token, constant Arguments& arguments)
{
    return (arguments.mask_first + (stream * arguments.mask_stream_stride)) + (token * arguments.mask_token_stride);
}

static inline __attribute__((always_inline))
uint seen_tiles(thread const int& first_tile, thread const int& end_tile, thread uint3& gl_LocalInvocationID, constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, const device Mask& v_2861, threadgroup int (&seen_in)[TILES])
{
    int tile = int(gl_LocalInvocationID.x) / 16;
    bool _2815 = tile < TILES;
    bool _2823;
    if (_2815)
    {
        _2823 = (first_tile + tile) < end_tile;
    }
    else
    {
        _2823 = _2815;
    }
    if (_2823)
    {
        uint differences = 0u;
        int param = 0;
        int param_1 = 0;
        int token = token_of(param, param_1, arguments, gl_WorkGroupID);
        for (;;)
        {
            int param_2 = _2837;
            int param_3 = 3;
            int _2840 = token_of(param_2, param_3, arguments, gl_WorkGroupID);
            if (token <= _2840)
            {
                int param_4 = stream;
                int param_5 = token;
                int at = ((mask_row(param_4, param_5, arguments) + (first_tile * 64)) / 2) + (2 * int(gl_LocalInvocationID.x));
                differences |= ((v_2861.mask[at] ^ 4227922944u) | (v_2861.mask[at + 1] ^ 4227922944u));
                token++;
                continue;
            }
            else
            {
                break;
            }
        }
        if (differences != 0u)
        {
            int _2889 = atomic_fetch_max_explicit((threadgroup atomic_int*)&seen_in[tile], first_tile + 1, memory_order_relaxed);
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint seen = 0u;
    for (int other = 0; other < TILES; other++)
    {
        seen |= (uint(seen_in[other] == (first_tile + 1)) << uint(other));
    }
    return seen;
}

static inline __attribute__((always_inline))
uint next_seen(thread int& first_tile, thread const int& end_tile, thread uint3& gl_LocalInvocationID, constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, const device Mask& v_2861, threadgroup int (&seen_in)[TILES])
{
    for (; first_tile < end_tile; first_tile += TILES)
    {
        int param = first_tile;
        int param_1 = end_tile;
        uint _2928 = seen_tiles(param, param_1, gl_LocalInvocationID, arguments, stream, gl_WorkGroupID, v_2861, seen_in);
        uint seen = _2928;
        if (seen != 0u)
        {
            return seen;
        }
    }
    return 0u;
}

static inline __attribute__((always_inline))
Lookup lookup_of(thread const int& side, thread const int& part)
{
    int _1142;
    if (part == 0)
    {
        _1142 = (side == 0) ? KEY_LOOKUP_0 : VALUE_LOOKUP_0;
    }
    else
    {
        int _1153;
        if (part == 1)
        {
            _1153 = (side == 0) ? KEY_LOOKUP_1 : VALUE_LOOKUP_1;
        }
        else
        {
            int _1164;
            if (part == 2)
            {
                _1164 = (side == 0) ? KEY_LOOKUP_2 : VALUE_LOOKUP_2;
            }
            else
            {
                _1164 = (side == 0) ? KEY_LOOKUP_3 : VALUE_LOOKUP_3;
            }
            _1153 = _1164;
        }
        _1142 = _1153;
    }
    int word = _1142;
    return Lookup{ (word >> 0) & 65535, ((word >> 16) & 1) != 0, ((word >> 17) & 1) != 0, (word >> 18) & 15 };
}

static inline __attribute__((always_inline))
Part part_of(thread const int& side, thread const int& part)
{
    int _412;
    if (part == 0)
    {
        _412 = (side == 0) ? KEY_PART_0 : VALUE_PART_0;
    }
    else
    {
        int _422;
        if (part == 1)
        {
            _422 = (side == 0) ? KEY_PART_1 : VALUE_PART_1;
        }
        else
        {
            int _434;
            if (part == 2)
            {
                _434 = (side == 0) ? KEY_PART_2 : VALUE_PART_2;
            }
            else
            {
                _434 = (side == 0) ? KEY_PART_3 : VALUE_PART_3;
            }
            _422 = _434;
        }
        _412 = _422;
    }
    int word = _412;
    return Part{ (word >> 0) & 127, (word >> 7) & 127, (word >> 14) & 15, ((word >> 18) & 1) != 0, (word >> 19) & 4095, ((side == 0) ? KEY_TABLE : VALUE_TABLE) + (part * 35) };
}

static inline __attribute__((always_inline))
void consider(thread const int& side, thread const int& part, thread const int& entry, thread Lookup& lookup, thread int& code)
{
    int param = side;
    int param_1 = part;
    bool _1205 = lookup_of(param, param_1).fills;
    bool _1216;
    if (_1205)
    {
        int param_2 = side;
        int param_3 = part;
        _1216 = entry >= lookup_of(param_2, param_3).first;
    }
    else
    {
        _1216 = _1205;
    }
    if (_1216)
    {
        int param_4 = side;
        int param_5 = part;
        lookup = lookup_of(param_4, param_5);
        int param_6 = side;
        int param_7 = part;
        code = part_of(param_6, param_7).code;
    }
}

static inline __attribute__((always_inline))
void fill_lookups(const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391])
{
    int _1243 = _1236 - int(gl_LocalInvocationID.x);
    for (int entry = _1243; entry < LOOKUP_ENTRIES; entry += THREADS)
    {
        Lookup lookup = Lookup{ 0, false, false, 0 };
        int code = 0;
        int param = 0;
        int param_1 = 0;
        int param_2 = entry;
        Lookup param_3 = lookup;
        int param_4 = code;
        consider(param, param_1, param_2, param_3, param_4);
        lookup = param_3;
        code = param_4;
        int param_5 = 0;
        int param_6 = 1;
        int param_7 = entry;
        Lookup param_8 = lookup;
        int param_9 = code;
        consider(param_5, param_6, param_7, param_8, param_9);
        lookup = param_8;
        code = param_9;
        int param_10 = 0;
        int param_11 = 2;
        int param_12 = entry;
        Lookup param_13 = lookup;
        int param_14 = code;
        consider(param_10, param_11, param_12, param_13, param_14);
        lookup = param_13;
        code = param_14;
        int param_15 = 0;
        int param_16 = 3;
        int param_17 = entry;
        Lookup param_18 = lookup;
        int param_19 = code;
        consider(param_15, param_16, param_17, param_18, param_19);
        lookup = param_18;
        code = param_19;
        int param_20 = 1;
        int param_21 = 0;
        int param_22 = entry;
        Lookup param_23 = lookup;
        int param_24 = code;
        consider(param_20, param_21, param_22, param_23, param_24);
        lookup = param_23;
        code = param_24;
        int param_25 = 1;
        int param_26 = 1;
        int param_27 = entry;
        Lookup param_28 = lookup;
        int param_29 = code;
        consider(param_25, param_26, param_27, param_28, param_29);
        lookup = param_28;
        code = param_29;
        int param_30 = 1;
        int param_31 = 2;
        int param_32 = entry;
        Lookup param_33 = lookup;
        int param_34 = code;
        consider(param_30, param_31, param_32, param_33, param_34);
        lookup = param_33;
        code = param_34;
        int param_35 = 1;
        int param_36 = 3;
        int param_37 = entry;
        Lookup param_38 = lookup;
        int param_39 = code;
        consider(param_35, param_36, param_37, param_38, param_39);
        lookup = param_38;
        code = param_39;
        int index = entry - lookup.first;
        int2 numbers = int2(index, index >> lookup.bits) & int2((1 << lookup.bits) - 1);
        half2 levels = half2(as_type<float2>(uint2(v_998.tables[code + numbers.x], v_998.tables[code + numbers.y])));
        for (int copy = 0; copy < 1; copy++)
        {
            lookup_entries[(entry * 1) + (copy ^ (int(gl_LocalInvocationID.x) & 0))] = levels;
        }
    }
}

static inline __attribute__((always_inline))
int head_of(thread const int& quad_3, thread const int& i, thread uint3& gl_WorkGroupID, thread int& kv_head)
{
    int param = quad_3;
    int param_1 = i;
    return (kv_head * GROUP) + int(row_number(param, param_1, gl_WorkGroupID) % _1894);
}

static inline __attribute__((always_inline))
int query_row(thread const int& stream, thread const int& head, thread const int& token, constant Arguments& arguments)
{
    return (arguments.query_first + (((stream * arguments.tokens) + token) * arguments.query_token_stride)) + (head * arguments.query_head_stride);
}

static inline __attribute__((always_inline))
int4 query_starts(thread const int& quad_3, constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, thread int& kv_head)
{
    int4 starts;
    for (int i = 0; i < 4; i++)
    {
        int param = quad_3;
        int param_1 = i;
        int param_2 = quad_3;
        int param_3 = i;
        int param_4 = stream;
        int param_5 = head_of(param, param_1, gl_WorkGroupID, kv_head);
        int param_6 = token_of(param_2, param_3, arguments, gl_WorkGroupID);
        starts[i] = query_row(param_4, param_5, param_6, arguments);
    }
    return starts;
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
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup float4 (&row)[_2156])
{
    int param = side;
    int width = width_of(param);
    int _2360 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float4, SHARES> sums;
    int _2394;
    for (int own = 0, at = _2360; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = float4(0.0);
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _2394 = ((3 - _step) * width) + other;
                }
                else
                {
                    _2394 = ((3 + _step) * width) + at;
                }
                int entry = _2394;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (row[other] * as_type<float>(v_998.tables[rotation_table(param_1) + entry]));
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _2446 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _2446; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < width)
        {
            row[at_1] = sums[own_1];
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void multiply_signs(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, threadgroup float4 (&row)[_2156])
{
    int _2129 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _2129; own < SHARES; own++, at += THREADS)
    {
        int param = side;
        if (at < width_of(param))
        {
            uint span = spans[own] >> uint(16 * _round);
            row[at] *= (((((int(span) >> 0) & 1) != 0) ? (-1.0) : 1.0) * rsqrt(float(1u << uint((int(span) >> 1) & 15))));
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void two_stages(thread const int& stage, thread const int& stages, thread const int& first, thread const int& quad_3, threadgroup float4 (&row)[_2156])
{
    int _distance = 1 << min(stage, (stages - 2));
    int at = (first + (quad_3 & (_distance - 1))) + (4 * (quad_3 & (-_distance)));
    float4 a = row[at];
    float4 b = row[at + _distance];
    float4 c = row[at + (2 * _distance)];
    float4 d = row[at + (3 * _distance)];
    if ((stage + 1) < stages)
    {
        float4 low = a + b;
        float4 high = c + d;
        b = a - b;
        d = c - d;
        a = low;
        c = high;
    }
    row[at] = a + c;
    row[at + _distance] = b + d;
    row[at + (2 * _distance)] = a - c;
    row[at + (3 * _distance)] = b - d;
}

static inline __attribute__((always_inline))
void butterflies(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[_2156])
{
    for (int stage = 0; stage < ((side == 0) ? KEY_STAGES : VALUE_STAGES); stage += 2)
    {
        int _2295 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad_3 = _2295; own < QUAD_SHARES; own++, quad_3 += THREADS)
        {
            int param = side;
            if (quad_3 < (width_of(param) / 4))
            {
                int span = int(quad_spans[own] >> uint(16 * _round));
                int stages = (span >> 1) & 15;
                int first = ((span >> 5) & 63) * 16;
                if (stage < stages)
                {
                    int param_1 = stage;
                    int param_2 = stages;
                    int param_3 = first;
                    int param_4 = quad_3 - (first / 4);
                    two_stages(param_1, param_2, param_3, param_4, row);
                }
            }
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
}

static inline __attribute__((always_inline))
void rotate(thread const int& side, const device Tables& v_998, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[_2156], thread spvUnsafeArray<float4, SHARES>& held)
{
    int param = side;
    int param_1 = side;
    bool sketch = width_of(param) > size_of(param_1);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _2480 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _2480; own < SHARES; own++, at += THREADS)
    {
        int param_2 = side;
        if (at < size_of(param_2))
        {
            row[at] = held[own] * (sketch ? 0.707106769084930419921875 : 1.0);
            if (sketch)
            {
                int param_3 = side;
                row[at + size_of(param_3)] = row[at];
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param_4 = side;
    if (is_banded(param_4))
    {
        int param_5 = side;
        bool param_6 = false;
        multiply_banded(param_5, param_6, v_998, gl_LocalInvocationID, row);
    }
    for (int _round = 0; _round < ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS); _round++)
    {
        int param_7 = side;
        int param_8 = _round;
        multiply_signs(param_7, param_8, gl_LocalInvocationID, spans, row);
        int param_9 = side;
        int param_10 = _round;
        butterflies(param_9, param_10, gl_LocalInvocationID, quad_spans, row);
    }
}

static inline __attribute__((always_inline))
float4 across_threads(thread float4& term, thread const bool& largest, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32])
{
    for (int i = 0; i < 4; i++)
    {
        reduce_terms[(4 * int(gl_LocalInvocationID.x)) + i] = term[i];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (int(gl_LocalInvocationID.x) < 32)
    {
        float result = reduce_terms[int(gl_LocalInvocationID.x)];
        float _1551;
        for (int other = 32; other < _1548; other += 32)
        {
            if (largest)
            {
                _1551 = fast::max(result, reduce_terms[other + int(gl_LocalInvocationID.x)]);
            }
            else
            {
                _1551 = result + reduce_terms[other + int(gl_LocalInvocationID.x)];
            }
            result = _1551;
        }
        reduce_results[int(gl_LocalInvocationID.x)] = result;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float _1597;
    float _1605;
    for (int i_1 = 0; i_1 < 32; i_1++)
    {
        if (i_1 < 4)
        {
            _1597 = reduce_results[i_1];
        }
        else
        {
            if (largest)
            {
                _1605 = fast::max(term[i_1 % 4], reduce_results[i_1]);
            }
            else
            {
                _1605 = term[i_1 % 4] + reduce_results[i_1];
            }
            _1597 = _1605;
        }
        term[i_1 % 4] = _1597;
    }
    return term;
}

static inline __attribute__((always_inline))
float4 sum_of_threads(thread const float4& term, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = false;
    float4 _1636 = across_threads(param, param_1, gl_LocalInvocationID, reduce_terms, reduce_results);
    return _1636;
}

static inline __attribute__((always_inline))
float4 rotate_queries(thread const int4& firsts, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32], constant Arguments& arguments, thread spvUnsafeArray<int, SHARES>& channels, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[_2156], thread spvUnsafeArray<float4, SHARES>& held, const device Queries& v_2575)
{
    int _2559 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _2559; own < SHARES; own++, at += THREADS)
    {
        if (at < KEY_SIZE)
        {
            float4 query = float4(v_2575.queries[firsts.x + at], v_2575.queries[firsts.y + at], v_2575.queries[firsts.z + at], v_2575.queries[firsts.w + at]);
            for (int i = 0; i < 4; i++)
            {
                float param = query[i];
                float param_1 = query[i];
                query[i] = or_nan(param, param_1);
            }
            row[at] = query * (arguments.scale * 1.44269502162933349609375);
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param_2 = 0;
    if (!is_coded(param_2))
    {
        return float4(0.0);
    }
    float4 offset = float4(0.0);
    int _2646 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _2646; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < KEY_SIZE)
        {
            held[own_1] = row[channels[own_1]] / float4(gains[own_1]);
            offset += (row[channels[own_1]] * means[own_1]);
        }
    }
    int param_3 = 0;
    rotate(param_3, v_998, gl_LocalInvocationID, spans, quad_spans, row, held);
    float4 param_4 = offset;
    float4 _2689 = sum_of_threads(param_4, gl_LocalInvocationID, reduce_terms, reduce_results);
    return _2689;
}

static inline __attribute__((always_inline))
float slope_of(thread const int& head, constant Arguments& arguments)
{
    if (arguments.max_bias == 0.0)
    {
        return 1.44269502162933349609375;
    }
    int whole = 1 << spvFindSMSB(arguments.heads);
    float _1801;
    if (head < whole)
    {
        _1801 = float(head) + 1.0;
    }
    else
    {
        _1801 = float(head - whole) + 0.5;
    }
    float steps = _1801;
    return 1.44269502162933349609375 * exp2(((-arguments.max_bias) * steps) / float(whole));
}

static inline __attribute__((always_inline))
float4 max_of_threads(thread const float4& term, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = true;
    float4 _1643 = across_threads(param, param_1, gl_LocalInvocationID, reduce_terms, reduce_results);
    return _1643;
}

static inline __attribute__((always_inline))
void prepare_queries(thread const int& quad_3, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32], constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, thread int& kv_head, thread spvUnsafeArray<int, SHARES>& channels, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[_2156], thread spvUnsafeArray<float4, SHARES>& held, const device Queries& v_2575, thread spvUnsafeArray<float4, QUADS>& offsets, thread spvUnsafeArray<float4, QUADS>& slopes, thread spvUnsafeArray<float4, QUADS>& factors, threadgroup half4 (&unit_queries)[_2786])
{
    int param = quad_3;
    int4 param_1 = query_starts(param, arguments, stream, gl_WorkGroupID, kv_head);
    float4 _2700 = rotate_queries(param_1, v_998, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, channels, means, gains, spans, quad_spans, row, held, v_2575);
    offsets[quad_3] = _2700;
    for (int i = 0; i < 4; i++)
    {
        int param_2 = quad_3;
        int param_3 = i;
        int param_4 = head_of(param_2, param_3, gl_WorkGroupID, kv_head);
        slopes[quad_3][i] = slope_of(param_4, arguments);
    }
    factors[quad_3] = float4(1.0);
    int param_5 = 0;
    bool _2728 = is_coded(param_5);
    bool _2733;
    if (_2728)
    {
        int param_6 = 1;
        _2733 = is_coded(param_6);
    }
    else
    {
        _2733 = _2728;
    }
    if (_2733)
    {
        float4 largest = float4(9.9999996826552253889678874634872e-21);
        int _2743 = int(gl_LocalInvocationID.x);
        for (int own = 0, at = _2743; own < SHARES; own++, at += THREADS)
        {
            if (at < KEY_WIDTH)
            {
                largest = fast::max(largest, abs(row[at]));
            }
        }
        float4 param_7 = largest;
        float4 _2768 = max_of_threads(param_7, gl_LocalInvocationID, reduce_terms, reduce_results);
        factors[quad_3] = _2768;
    }
    int _2774 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _2774; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < KEY_WIDTH)
        {
            unit_queries[(quad_3 * KEY_WIDTH) + at_1] = half4(row[at_1] / factors[quad_3]);
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
int own_cell(thread const int& own, thread uint3& gl_LocalInvocationID)
{
    return ((own * THREADS) + int(gl_LocalInvocationID.x)) & _3453;
}

static inline __attribute__((always_inline))
int tile_to_read(thread const int& own, thread const int& first_tile, thread const uint& seen, thread uint3& gl_LocalInvocationID)
{
    int param = own;
    return first_tile + min((own_cell(param, gl_LocalInvocationID) >> 6), int(spvFindUMSB(seen)));
}

static inline __attribute__((always_inline))
int tile_line(thread const int& side, thread const int& stream, thread const int& kv_head, thread const int& tile, constant Arguments& arguments)
{
    int head = (stream * arguments.kv_heads) + kv_head;
    int _1688;
    if (side == 0)
    {
        _1688 = arguments.key_first + (((head * arguments.key_tiles) + tile) * arguments.key_tile_lines);
    }
    else
    {
        _1688 = arguments.value_first + (((head * arguments.value_tiles) + tile) * arguments.value_tile_lines);
    }
    return _1688;
}

static inline __attribute__((always_inline))
uint one_word(thread const int& side, thread const int& line, thread const int& word, const device KeyWords& v_664, const device ValueWords& v_676)
{
    uint _658;
    if (side == 0)
    {
        _658 = v_664.key_words[(16 * line) + word];
    }
    else
    {
        _658 = v_676.value_words[(16 * line) + word];
    }
    return _658;
}

static inline __attribute__((always_inline))
float scale_at(thread const int& side, thread const int& tile, thread const int& block, thread const int& cell, const device KeyWords& v_664, const device ValueWords& v_676)
{
    int param = side;
    int param_1 = (tile + ((side == 0) ? KEY_SCALES_LINE : VALUE_SCALES_LINE)) + (2 * block);
    int param_2 = cell >> 1;
    uint pair = one_word(param, param_1, param_2, v_664, v_676);
    uint _1112;
    if ((cell & 1) == 0)
    {
        _1112 = pair << uint(16);
    }
    else
    {
        _1112 = pair & 4294901760u;
    }
    float scale = as_type<float>(_1112);
    int param_3 = side;
    int param_4 = 0;
    float _1129;
    if (part_of(param_3, param_4).bits == 8)
    {
        _1129 = scale * 32.0;
    }
    else
    {
        _1129 = scale;
    }
    return _1129;
}

static inline __attribute__((always_inline))
float value_scale(thread const int& tile, thread const int& block, const device KeyWords& v_664, const device ValueWords& v_676, thread uint3& gl_LocalInvocationID, constant Arguments& arguments, thread int& stream, thread int& kv_head)
{
    int param = 1;
    float _3483;
    if (is_coded(param))
    {
        int param_1 = 1;
        int param_2 = stream;
        int param_3 = kv_head;
        int param_4 = tile;
        int param_5 = 1;
        int param_6 = tile_line(param_1, param_2, param_3, param_4, arguments);
        int param_7 = block;
        int param_8 = int(gl_LocalInvocationID.x) & 63;
        _3483 = scale_at(param_5, param_6, param_7, param_8, v_664, v_676);
    }
    else
    {
        _3483 = 1.0;
    }
    return _3483;
}

static inline __attribute__((always_inline))
void load_value_scales(thread const int& first_tile, thread const uint& seen, const device KeyWords& v_664, const device ValueWords& v_676, thread uint3& gl_LocalInvocationID, constant Arguments& arguments, thread int& stream, thread int& kv_head, thread spvUnsafeArray<float, OWN_CELLS>& largest_scales)
{
    for (int own = 0; own < OWN_CELLS; own++)
    {
        int param = own;
        int param_1 = first_tile;
        uint param_2 = seen;
        int param_3 = tile_to_read(param, param_1, param_2, gl_LocalInvocationID);
        int param_4 = 0;
        largest_scales[own] = value_scale(param_3, param_4, v_664, v_676, gl_LocalInvocationID, arguments, stream, kv_head);
        for (int block = 1; block < VALUE_BLOCKS; block++)
        {
            int param_5 = own;
            int param_6 = first_tile;
            uint param_7 = seen;
            int param_8 = tile_to_read(param_5, param_6, param_7, gl_LocalInvocationID);
            int param_9 = block;
            largest_scales[own] = fast::max(largest_scales[own], value_scale(param_8, param_9, v_664, v_676, gl_LocalInvocationID, arguments, stream, kv_head));
        }
    }
}

static inline __attribute__((always_inline))
int slab_line(thread const Part& part, thread const int& slab)
{
    return part.first_line + (((slab - part.first_slab) * 2) * part.bits);
}

static inline __attribute__((always_inline))
int low_width(thread const Part& part)
{
    bool _554 = part.bits == 3;
    bool _562;
    if (!_554)
    {
        _562 = part.bits == 5;
    }
    else
    {
        _562 = _554;
    }
    int _563;
    if (_562)
    {
        _563 = part.bits - 1;
    }
    else
    {
        _563 = part.bits;
    }
    return _563;
}

static inline __attribute__((always_inline))
uint plane_mask(thread const int& width)
{
    return ((1u << uint(width)) - 1u) * 16843009u;
}

static inline __attribute__((always_inline))
uint symbol_word(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& place, const device KeyWords& v_664, const device ValueWords& v_676)
{
    Part param = part;
    int param_1 = slab;
    int line = tile + slab_line(param, param_1);
    Part param_2 = part;
    int width = low_width(param_2);
    int param_3 = side;
    int param_4 = (line + (upper * width)) + ((vector * width) / 8);
    int param_5 = place;
    uint low = one_word(param_3, param_4, param_5, v_664, v_676);
    int param_6 = width;
    low = (low >> uint((vector * width) & 7)) & plane_mask(param_6);
    if (part.bits == width)
    {
        return low;
    }
    int param_7 = side;
    int param_8 = (line + (2 * width)) + upper;
    int param_9 = place;
    uint top = one_word(param_7, param_8, param_9, v_664, v_676);
    uint _750;
    if (vector > width)
    {
        _750 = top >> uint(vector - width);
    }
    else
    {
        _750 = top << uint(width - vector);
    }
    top = _750;
    int param_10 = 1;
    return low | (top & (plane_mask(param_10) << uint(width)));
}

static inline __attribute__((always_inline))
uint earlier_symbols(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& vector, thread const int& word, thread const uint& symbols, thread const int& back, const device KeyWords& v_664, const device ValueWords& v_676)
{
    int _871;
    if (side == 0)
    {
        _871 = vector - 4;
    }
    else
    {
        _871 = word - back;
    }
    int before = _871;
    int _884;
    if (before < 0)
    {
        _884 = slab - 1;
    }
    else
    {
        _884 = slab;
    }
    int its_slab = _884;
    int _895;
    if (side == 0)
    {
        _895 = before & 15;
    }
    else
    {
        _895 = vector;
    }
    int its_vector = _895;
    uint earlier = 0u;
    if (its_slab >= part.first_slab)
    {
        int _916;
        if (side == 0)
        {
            _916 = word;
        }
        else
        {
            _916 = before & 15;
        }
        int param = side;
        Part param_1 = part;
        int param_2 = tile;
        int param_3 = its_slab;
        int param_4 = its_vector >> 3;
        int param_5 = its_vector & 7;
        int param_6 = _916;
        earlier = symbol_word(param, param_1, param_2, param_3, param_4, param_5, param_6, v_664, v_676);
    }
    uint _938;
    if (side == 0)
    {
        _938 = (symbols << uint(8 * back)) | (earlier >> uint(32 - (8 * back)));
    }
    else
    {
        _938 = earlier;
    }
    return _938;
}

static inline __attribute__((always_inline))
uint trellis_flip(thread const uint& nibbles, thread const uint& symbol)
{
    return (nibbles >> (4u * symbol)) & 15u;
}

static inline __attribute__((always_inline))
uint level_numbers(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& vector, thread const int& word, thread const uint& symbols, const device KeyWords& v_664, const device ValueWords& v_676, const device Tables& v_998)
{
    if (!bool(part.trellis))
    {
        return symbols;
    }
    uint numbers = 2u * symbols;
    for (int back = 1; back <= 2; back++)
    {
        int param = side;
        Part param_1 = part;
        int param_2 = tile;
        int param_3 = slab;
        int param_4 = vector;
        int param_5 = word;
        uint param_6 = symbols;
        int param_7 = back;
        uint earlier = earlier_symbols(param, param_1, param_2, param_3, param_4, param_5, param_6, param_7, v_664, v_676);
        uint nibbles = v_998.tables[part.code + ((back == 1) ? 33 : 34)];
        for (int bit = 0; bit < 32; bit += 8)
        {
            uint param_8 = nibbles;
            uint param_9 = (earlier >> uint(bit)) & 7u;
            numbers ^= (trellis_flip(param_8, param_9) << uint(bit));
        }
    }
    return numbers;
}

static inline __attribute__((always_inline))
uint number_word(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& word, const device KeyWords& v_664, const device ValueWords& v_676, const device Tables& v_998)
{
    int param = side;
    Part param_1 = part;
    int param_2 = tile;
    int param_3 = slab;
    int param_4 = upper;
    int param_5 = vector;
    int param_6 = word;
    uint symbols = symbol_word(param, param_1, param_2, param_3, param_4, param_5, param_6, v_664, v_676);
    int param_7 = side;
    Part param_8 = part;
    int param_9 = tile;
    int param_10 = slab;
    int param_11 = (8 * upper) + vector;
    int param_12 = word;
    uint param_13 = symbols;
    return level_numbers(param_7, param_8, param_9, param_10, param_11, param_12, param_13, v_664, v_676, v_998);
}

static inline __attribute__((always_inline))
float4 byte_levels(thread const uint& symbols)
{
    return float4(int4(uint4(symbols) << uint4(24u, 16u, 8u, 0u)) >> int4(24)) / float4(32.0);
}

static inline __attribute__((always_inline))
half2 entry_of(thread const Lookup& lookup, thread const uint& word, thread const int& byte, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391])
{
    int own_first = (lookup.first * 1) + (int(gl_LocalInvocationID.x) & 0);
    return lookup_entries[(int(extract_bits(word, uint(8 * byte), uint(8))) * 1) + own_first];
}

static inline __attribute__((always_inline))
half4 levels_of(thread const Lookup& lookup, thread const uint& numbers, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391])
{
    if (lookup.bits == 8)
    {
        uint param = numbers;
        return half4(byte_levels(param));
    }
    if (bool(lookup.pairs))
    {
        uint pairs = numbers | (numbers >> uint(8 - lookup.bits));
        Lookup param_1 = lookup;
        uint param_2 = pairs;
        int param_3 = 0;
        Lookup param_4 = lookup;
        uint param_5 = pairs;
        int param_6 = 2;
        return half4(entry_of(param_1, param_2, param_3, gl_LocalInvocationID, lookup_entries), entry_of(param_4, param_5, param_6, gl_LocalInvocationID, lookup_entries));
    }
    Lookup param_7 = lookup;
    uint param_8 = numbers;
    int param_9 = 0;
    Lookup param_10 = lookup;
    uint param_11 = numbers;
    int param_12 = 1;
    Lookup param_13 = lookup;
    uint param_14 = numbers;
    int param_15 = 2;
    Lookup param_16 = lookup;
    uint param_17 = numbers;
    int param_18 = 3;
    return half4(entry_of(param_7, param_8, param_9, gl_LocalInvocationID, lookup_entries).x, entry_of(param_10, param_11, param_12, gl_LocalInvocationID, lookup_entries).x, entry_of(param_13, param_14, param_15, gl_LocalInvocationID, lookup_entries).x, entry_of(param_16, param_17, param_18, gl_LocalInvocationID, lookup_entries).x);
}

static inline __attribute__((always_inline))
int block_of(thread const int& side, thread const int& slab)
{
    int _531;
    if (((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS) == 1)
    {
        _531 = 0;
    }
    else
    {
        _531 = int(popcount(uint((side == 0) ? KEY_BLOCK_STARTS : VALUE_BLOCK_STARTS) << uint(31 - min(slab, 31)))) - 1;
    }
    return _531;
}

static inline __attribute__((always_inline))
void score_part(thread const int& number, thread const int& tile, thread const int& word, thread const int& slice, const device KeyWords& v_664, const device ValueWords& v_676, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391], threadgroup half4 (&unit_queries)[_2786], thread spvUnsafeArray<float4, _3126>& products)
{
    int param = 0;
    int param_1 = number;
    Part part = part_of(param, param_1);
    int param_2 = 0;
    int param_3 = number;
    Lookup lookup = lookup_of(param_2, param_3);
    int first = part.first_slab + ((slice - part.first_slab) & _2958);
    spvUnsafeArray<half4, _2988> short_sums;
    float _3099;
    for (int slab = first; slab < part.end_slab; slab += SLICES)
    {
        for (int quad_3 = 0; quad_3 < QUADS; quad_3++)
        {
            for (int cell = 0; cell < 4; cell++)
            {
                short_sums[(4 * quad_3) + cell] = half4(half(0.0));
            }
        }
        for (int vector = 0; vector < 16; vector++)
        {
            int param_4 = 0;
            Part param_5 = part;
            int param_6 = tile;
            int param_7 = slab;
            int param_8 = vector / 8;
            int param_9 = vector % 8;
            int param_10 = word;
            Lookup param_11 = lookup;
            uint param_12 = number_word(param_4, param_5, param_6, param_7, param_8, param_9, param_10, v_664, v_676, v_998);
            half4 levels = levels_of(param_11, param_12, gl_LocalInvocationID, lookup_entries);
            for (int quad_4 = 0; quad_4 < QUADS; quad_4++)
            {
                for (int i = 0; i < 4; i++)
                {
                    half4 query = unit_queries[(((quad_4 * KEY_WIDTH) + (slab * 16)) + ((vector / 4) * 4)) + i];
                    short_sums[(4 * quad_4) + (vector % 4)] = fma(query, half4(levels[i]), short_sums[(4 * quad_4) + (vector % 4)]);
                }
            }
        }
        for (int cell_1 = 0; cell_1 < 4; cell_1++)
        {
            if (_3098)
            {
                int param_13 = 0;
                int param_14 = slab;
                int param_15 = 0;
                int param_16 = tile;
                int param_17 = block_of(param_13, param_14);
                int param_18 = (16 * cell_1) + word;
                _3099 = scale_at(param_15, param_16, param_17, param_18, v_664, v_676);
            }
            else
            {
                _3099 = 1.0;
            }
            float scale = _3099;
            for (int quad_5 = 0; quad_5 < QUADS; quad_5++)
            {
                int _3133 = (4 * quad_5) + cell_1;
                products[_3133] += (float4(short_sums[(4 * quad_5) + cell_1]) * scale);
            }
        }
    }
}

static inline __attribute__((always_inline))
void score_halves(thread const int& tile, thread const int& word, thread const int& slice, const device KeyWords& v_664, const device ValueWords& v_676, threadgroup half4 (&unit_queries)[_2786], thread spvUnsafeArray<float4, _3126>& products)
{
    for (int slab = slice; slab < KEY_SLABS; slab += SLICES)
    {
        for (int i = 0; i < 16; i++)
        {
            int value = (slab * 16) + i;
            int line = tile + (2 * value);
            int param = 0;
            int param_1 = line;
            int param_2 = 2 * word;
            int param_3 = 0;
            int param_4 = line;
            int param_5 = (2 * word) + 1;
            float4 keys = float4(float2(as_type<half2>(one_word(param, param_1, param_2, v_664, v_676))), float2(as_type<half2>(one_word(param_3, param_4, param_5, v_664, v_676))));
            for (int quad_3 = 0; quad_3 < QUADS; quad_3++)
            {
                for (int cell = 0; cell < 4; cell++)
                {
                    int _3222 = (4 * quad_3) + cell;
                    products[_3222] += (float4(unit_queries[(quad_3 * KEY_WIDTH) + value]) * keys[cell]);
                }
            }
        }
    }
}

static inline __attribute__((always_inline))
void score(thread const int& first_tile, thread const uint& seen, const device KeyWords& v_664, const device ValueWords& v_676, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391], constant Arguments& arguments, thread int& stream, thread int& kv_head, threadgroup float4 (&row)[_2156], threadgroup half4 (&unit_queries)[_2786], thread spvUnsafeArray<float4, _3126>& products)
{
    int word = int(gl_LocalInvocationID.x) & 15;
    int own_tile = (int(gl_LocalInvocationID.x) >> 4) & _3256;
    int _3260;
    if (_3259)
    {
        _3260 = int(uint(int(gl_LocalInvocationID.x)) / _3268);
    }
    else
    {
        _3260 = 0;
    }
    int slice = _3260;
    if (((seen >> uint(own_tile)) & 1u) != 0u)
    {
        int param = 0;
        int param_1 = stream;
        int param_2 = kv_head;
        int param_3 = first_tile + own_tile;
        int tile = tile_line(param, param_1, param_2, param_3, arguments);
        float4 scales = float4(1.0);
        for (int quad_3 = 0; quad_3 < QUADS; quad_3++)
        {
            for (int cell = 0; cell < 4; cell++)
            {
                products[(4 * quad_3) + cell] = float4(0.0);
            }
        }
        int param_4 = 0;
        if (is_coded(param_4) && _3319)
        {
            for (int cell_1 = 0; cell_1 < 4; cell_1++)
            {
                int param_5 = 0;
                int param_6 = tile;
                int param_7 = 0;
                int param_8 = (16 * cell_1) + word;
                scales[cell_1] = scale_at(param_5, param_6, param_7, param_8, v_664, v_676);
            }
        }
        int param_9 = 0;
        if (is_coded(param_9))
        {
            int param_10 = 0;
            int param_11 = tile;
            int param_12 = word;
            int param_13 = slice;
            score_part(param_10, param_11, param_12, param_13, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, unit_queries, products);
            int param_14 = 1;
            int param_15 = tile;
            int param_16 = word;
            int param_17 = slice;
            score_part(param_14, param_15, param_16, param_17, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, unit_queries, products);
            int param_18 = 2;
            int param_19 = tile;
            int param_20 = word;
            int param_21 = slice;
            score_part(param_18, param_19, param_20, param_21, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, unit_queries, products);
            int param_22 = 3;
            int param_23 = tile;
            int param_24 = word;
            int param_25 = slice;
            score_part(param_22, param_23, param_24, param_25, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, unit_queries, products);
        }
        else
        {
            int param_26 = tile;
            int param_27 = word;
            int param_28 = slice;
            score_halves(param_26, param_27, param_28, v_664, v_676, unit_queries, products);
        }
        int _3410;
        for (int quad_4 = 0; quad_4 < QUADS; quad_4++)
        {
            for (int cell_2 = 0; cell_2 < 4; cell_2++)
            {
                int param_29 = 0;
                if (is_coded(param_29))
                {
                    _3410 = (16 * cell_2) + word;
                }
                else
                {
                    _3410 = (4 * word) + cell_2;
                }
                int at = (own_tile * 64) + _3410;
                row[(((quad_4 * SLICES) + slice) * CELLS) + at] = products[(4 * quad_4) + cell_2] * scales[cell_2];
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
bool is_weighed(thread const int& own, thread const uint& seen, thread uint3& gl_LocalInvocationID)
{
    return ((seen >> uint(((own * THREADS) + int(gl_LocalInvocationID.x)) >> 6)) & 1u) != 0u;
}

static inline __attribute__((always_inline))
float capped(thread const float& score_1, constant Arguments& arguments)
{
    float cap = arguments.softcap * 1.44269502162933349609375;
    float param = cap - ((2.0 * cap) / (exp2(fast::min(score_1 * (2.8853900432586669921875 / cap), 60.0)) + 1.0));
    float param_1 = score_1;
    return or_nan(param, param_1);
}

static inline __attribute__((always_inline))
float4 masked_scores(thread const int& quad_3, thread const int& own, thread const int& first_tile, thread const uint& seen, thread uint3& gl_LocalInvocationID, constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, threadgroup float4 (&row)[_2156], thread spvUnsafeArray<float4, QUADS>& offsets, thread spvUnsafeArray<float4, QUADS>& slopes, thread spvUnsafeArray<float4, QUADS>& factors, const device Mask& v_2861)
{
    float4 scores = float4(0.0);
    for (int slice = 0; slice < SLICES; slice++)
    {
        int param = own;
        scores += row[(((quad_3 * SLICES) + slice) * CELLS) + own_cell(param, gl_LocalInvocationID)];
    }
    uint4 entries;
    for (int i = 0; i < 4; i++)
    {
        int param_1 = quad_3;
        int param_2 = i;
        int param_3 = stream;
        int param_4 = token_of(param_1, param_2, arguments, gl_WorkGroupID);
        int param_5 = own;
        int param_6 = first_tile;
        uint param_7 = seen;
        entries[i] = v_2861.mask[((mask_row(param_3, param_4, arguments) + (tile_to_read(param_5, param_6, param_7, gl_LocalInvocationID) * 64)) + (int(gl_LocalInvocationID.x) & 63)) >> 1];
    }
    int param_8 = own;
    uint param_9 = seen;
    uint4 _3631;
    if (is_weighed(param_8, param_9, gl_LocalInvocationID))
    {
        _3631 = (entries >> uint4(int4(16 * (int(gl_LocalInvocationID.x) & 1)))) & uint4(65535u);
    }
    else
    {
        _3631 = uint4(64512u);
    }
    entries = _3631;
    entries = select(entries, uint4(64512u), entries == uint4(arguments.stale_entry));
    scores = (scores * factors[quad_3]) + offsets[quad_3];
    if (arguments.softcap != 0.0)
    {
        for (int i_1 = 0; i_1 < 4; i_1++)
        {
            float param_10 = scores[i_1];
            scores[i_1] = capped(param_10, arguments);
        }
    }
    for (int i_2 = 0; i_2 < 4; i_2++)
    {
        scores[i_2] += (float2(as_type<half2>(entries[i_2])).x * slopes[quad_3][i_2]);
    }
    return select(scores, float4(-1000000015047466219876688855040.0), entries == uint4(64512u));
}

static inline __attribute__((always_inline))
void weigh(thread const int& quad_3, thread const int& first_tile, thread const uint& seen, const device KeyWords& v_664, const device ValueWords& v_676, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32], constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, thread int& kv_head, threadgroup float4 (&row)[_2156], thread spvUnsafeArray<float4, QUADS>& offsets, thread spvUnsafeArray<float4, QUADS>& slopes, thread spvUnsafeArray<float4, QUADS>& factors, const device Mask& v_2861, thread spvUnsafeArray<float, OWN_CELLS>& largest_scales, thread spvUnsafeArray<float4, QUADS>& references, thread spvUnsafeArray<float4, QUADS>& totals, thread spvUnsafeArray<float4, _3795>& sums, threadgroup half4 (&weights)[_3876])
{
    float4 reference = references[quad_3];
    spvUnsafeArray<float4, OWN_CELLS> scores;
    for (int own = 0; own < OWN_CELLS; own++)
    {
        int param = quad_3;
        int param_1 = own;
        int param_2 = first_tile;
        uint param_3 = seen;
        scores[own] = masked_scores(param, param_1, param_2, param_3, gl_LocalInvocationID, arguments, stream, gl_WorkGroupID, row, offsets, slopes, factors, v_2861);
        reference = fast::max(reference, scores[own] + float4(log2(fast::max(largest_scales[own], 1.0000000036274937255387218471014e-15)) - 7.0));
    }
    float4 param_4 = reference;
    float4 _3769 = max_of_threads(param_4, gl_LocalInvocationID, reduce_terms, reduce_results);
    reference = _3769;
    float4 shrink = exp2(references[quad_3] - reference);
    references[quad_3] = reference;
    totals[quad_3] *= shrink;
    for (int value = 0; value < 4; value++)
    {
        int _3802 = (4 * quad_3) + value;
        sums[_3802] *= shrink;
    }
    reference = fast::max(reference, float4(-500000007523733109938344427520.0));
    float _3845;
    for (int own_1 = 0; own_1 < OWN_CELLS; own_1++)
    {
        float4 weight = exp2(scores[own_1] - reference);
        totals[quad_3] += weight;
        for (int block = 0; block < VALUE_BLOCKS; block++)
        {
            if (_3844)
            {
                int param_5 = own_1;
                int param_6 = first_tile;
                uint param_7 = seen;
                int param_8 = tile_to_read(param_5, param_6, param_7, gl_LocalInvocationID);
                int param_9 = block;
                _3845 = value_scale(param_8, param_9, v_664, v_676, gl_LocalInvocationID, arguments, stream, kv_head);
            }
            else
            {
                _3845 = largest_scales[own_1];
            }
            float scale = _3845;
            bool _3872;
            if (!_3864)
            {
                _3872 = int(gl_LocalInvocationID.x) < CELLS;
            }
            else
            {
                _3872 = _3864;
            }
            if (_3872)
            {
                int param_10 = own_1;
                weights[(((quad_3 * VALUE_BLOCKS) + block) * CELLS) + own_cell(param_10, gl_LocalInvocationID)] = half4(weight * scale);
            }
        }
    }
}

static inline __attribute__((always_inline))
bool holds(thread const Part& part, thread const int& slab)
{
    bool _489 = slab >= part.first_slab;
    bool _496;
    if (_489)
    {
        _496 = slab < part.end_slab;
    }
    else
    {
        _496 = _489;
    }
    return _496;
}

static inline __attribute__((always_inline))
bool is_part_of(thread const int& side, thread const Part& part, thread const int& slab)
{
    bool _501 = part.bits > 0;
    bool _522;
    if (_501)
    {
        bool _512 = (part.end_slab - part.first_slab) == ((side == 0) ? KEY_SLABS : VALUE_SLABS);
        bool _521;
        if (!_512)
        {
            Part param = part;
            int param_1 = slab;
            _521 = holds(param, param_1);
        }
        else
        {
            _521 = _512;
        }
        _522 = _521;
    }
    else
    {
        _522 = _501;
    }
    return _522;
}

static inline __attribute__((always_inline))
uint4 four_words(thread const int& side, thread const int& line, thread const int& quad_3, const device KeyQuads& v_634, const device ValueQuads& v_646)
{
    uint4 _628;
    if (side == 0)
    {
        _628 = v_634.key_quads[(4 * line) + quad_3];
    }
    else
    {
        _628 = v_646.value_quads[(4 * line) + quad_3];
    }
    return _628;
}

static inline __attribute__((always_inline))
uint4 symbol_words(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& place, const device KeyQuads& v_634, const device ValueQuads& v_646)
{
    Part param = part;
    int param_1 = slab;
    int line = tile + slab_line(param, param_1);
    Part param_2 = part;
    int width = low_width(param_2);
    int param_3 = side;
    int param_4 = (line + (upper * width)) + ((vector * width) / 8);
    int param_5 = place;
    uint4 low = four_words(param_3, param_4, param_5, v_634, v_646);
    int param_6 = width;
    low = (low >> uint4(int4((vector * width) & 7))) & uint4(plane_mask(param_6));
    if (part.bits == width)
    {
        return low;
    }
    int param_7 = side;
    int param_8 = (line + (2 * width)) + upper;
    int param_9 = place;
    uint4 top = four_words(param_7, param_8, param_9, v_634, v_646);
    uint4 _840;
    if (vector > width)
    {
        _840 = top >> uint4(int4(vector - width));
    }
    else
    {
        _840 = top << uint4(int4(width - vector));
    }
    top = _840;
    int param_10 = 1;
    return low | (top & uint4(plane_mask(param_10) << uint(width)));
}

static inline __attribute__((always_inline))
void add_part(thread const int& number, thread const int& tile, thread int& first_weight, thread const int& upper, thread const int& column, const device KeyQuads& v_634, const device ValueQuads& v_646, const device KeyWords& v_664, const device ValueWords& v_676, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391], thread spvUnsafeArray<float4, _3795>& sums, threadgroup half4 (&weights)[_3876])
{
    int param = 1;
    int param_1 = number;
    Part part = part_of(param, param_1);
    int slab = column >> 2;
    int place = column & 3;
    int param_2 = 1;
    Part param_3 = part;
    int param_4 = slab;
    if (!is_part_of(param_2, param_3, param_4))
    {
        return;
    }
    spvUnsafeArray<half4, _3935> short_sums;
    for (int quad_3 = 0; quad_3 < QUADS; quad_3++)
    {
        for (int value = 0; value < 4; value++)
        {
            short_sums[(4 * quad_3) + value] = half4(half(0.0));
        }
    }
    int param_5 = 1;
    int param_6 = slab;
    first_weight += ((block_of(param_5, param_6) * CELLS) + (8 * upper));
    for (int vector = 0; vector < 8; vector++)
    {
        int param_7 = 1;
        Part param_8 = part;
        int param_9 = tile;
        int param_10 = slab;
        int param_11 = upper;
        int param_12 = vector;
        int param_13 = place;
        uint4 symbols = symbol_words(param_7, param_8, param_9, param_10, param_11, param_12, param_13, v_634, v_646);
        for (int value_1 = 0; value_1 < 4; value_1++)
        {
            int param_14 = 1;
            Part param_15 = part;
            int param_16 = tile;
            int param_17 = slab;
            int param_18 = (8 * upper) + vector;
            int param_19 = (4 * place) + value_1;
            uint param_20 = symbols[value_1];
            uint numbers = level_numbers(param_14, param_15, param_16, param_17, param_18, param_19, param_20, v_664, v_676, v_998);
            int param_21 = 1;
            int param_22 = number;
            Lookup param_23 = lookup_of(param_21, param_22);
            uint param_24 = numbers;
            half4 levels = levels_of(param_23, param_24, gl_LocalInvocationID, lookup_entries);
            for (int quad_4 = 0; quad_4 < QUADS; quad_4++)
            {
                for (int i = 0; i < 4; i++)
                {
                    half4 weight = weights[((((quad_4 * VALUE_BLOCKS) * CELLS) + first_weight) + (16 * i)) + vector];
                    short_sums[(4 * quad_4) + value_1] = fma(weight, half4(levels[i]), short_sums[(4 * quad_4) + value_1]);
                }
            }
        }
    }
    for (int quad_5 = 0; quad_5 < QUADS; quad_5++)
    {
        for (int value_2 = 0; value_2 < 4; value_2++)
        {
            int _4094 = (4 * quad_5) + value_2;
            sums[_4094] += float4(short_sums[(4 * quad_5) + value_2]);
        }
    }
}

static inline __attribute__((always_inline))
void add_halves(thread const int& tile, thread const int& first_weight, thread const int& first, thread const int& column, const device KeyWords& v_664, const device ValueWords& v_676, thread spvUnsafeArray<float4, _3795>& sums, threadgroup half4 (&weights)[_3876])
{
    for (int i = 0; i < 16; i++)
    {
        int word = 2 * (((first + i) * COLUMNS) + column);
        int param = 1;
        int param_1 = tile;
        int param_2 = word;
        int param_3 = 1;
        int param_4 = tile;
        int param_5 = word + 1;
        float4 values = float4(float2(as_type<half2>(one_word(param, param_1, param_2, v_664, v_676))), float2(as_type<half2>(one_word(param_3, param_4, param_5, v_664, v_676))));
        for (int quad_3 = 0; quad_3 < QUADS; quad_3++)
        {
            for (int value = 0; value < 4; value++)
            {
                int _4167 = (4 * quad_3) + value;
                sums[_4167] += (float4(weights[(((quad_3 * CELLS) + first_weight) + first) + i]) * values[value]);
            }
        }
    }
}

static inline __attribute__((always_inline))
void add_values(thread const int& first_tile, thread const uint& seen, const device KeyQuads& v_634, const device ValueQuads& v_646, const device KeyWords& v_664, const device ValueWords& v_676, const device Tables& v_998, thread uint3& gl_LocalInvocationID, threadgroup half2 (&lookup_entries)[_1391], constant Arguments& arguments, thread int& stream, thread int& kv_head, thread spvUnsafeArray<float4, _3795>& sums, threadgroup half4 (&weights)[_3876])
{
    int lane_set = int(uint(int(gl_LocalInvocationID.x)) / _4198);
    int column = int(uint(int(gl_LocalInvocationID.x)) % _4206);
    int param = 1;
    int piece_bits = is_coded(param) ? 1 : 2;
    int items = TILES << piece_bits;
    int _4222 = (lane_set < LANE_SETS) ? lane_set : items;
    for (int item = _4222; item < items; item += LANE_SETS)
    {
        int own_tile = item >> piece_bits;
        int param_1 = 1;
        int param_2 = stream;
        int param_3 = kv_head;
        int param_4 = first_tile + own_tile;
        int tile = tile_line(param_1, param_2, param_3, param_4, arguments);
        if (((seen >> uint(own_tile)) & 1u) == 0u)
        {
            continue;
        }
        int param_5 = 1;
        if (is_coded(param_5))
        {
            int param_6 = 0;
            int param_7 = tile;
            int param_8 = own_tile * 64;
            int param_9 = item & 1;
            int param_10 = column;
            add_part(param_6, param_7, param_8, param_9, param_10, v_634, v_646, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, sums, weights);
            int param_11 = 1;
            int param_12 = tile;
            int param_13 = own_tile * 64;
            int param_14 = item & 1;
            int param_15 = column;
            add_part(param_11, param_12, param_13, param_14, param_15, v_634, v_646, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, sums, weights);
            int param_16 = 2;
            int param_17 = tile;
            int param_18 = own_tile * 64;
            int param_19 = item & 1;
            int param_20 = column;
            add_part(param_16, param_17, param_18, param_19, param_20, v_634, v_646, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, sums, weights);
            int param_21 = 3;
            int param_22 = tile;
            int param_23 = own_tile * 64;
            int param_24 = item & 1;
            int param_25 = column;
            add_part(param_21, param_22, param_23, param_24, param_25, v_634, v_646, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, sums, weights);
        }
        else
        {
            int param_26 = tile;
            int param_27 = own_tile * 64;
            int param_28 = 16 * (item & 3);
            int param_29 = column;
            add_halves(param_26, param_27, param_28, param_29, v_664, v_676, sums, weights);
        }
    }
}

static inline __attribute__((always_inline))
bool is_row(thread const int& quad_3, thread const int& i, constant Arguments& arguments, thread uint3& gl_WorkGroupID)
{
    int param = quad_3;
    int param_1 = i;
    return row_number(param, param_1, gl_WorkGroupID) < uint(arguments.tokens * GROUP);
}

static inline __attribute__((always_inline))
int scratch_row(thread const int& stream, thread const int& head, thread const int& token, constant Arguments& arguments)
{
    return (((stream * arguments.heads) + head) * arguments.padded_tokens) + token;
}

static inline __attribute__((always_inline))
int partial_at(thread const int& row, thread const int& split, constant Arguments& arguments)
{
    return (arguments.partial_first + (row * arguments.partial_stride)) + (split * PARTIAL);
}

static inline __attribute__((always_inline))
int partial_of(thread const int& quad_3, thread const int& i, constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, thread int& kv_head)
{
    int param = quad_3;
    int param_1 = i;
    int param_2 = quad_3;
    int param_3 = i;
    int param_4 = stream;
    int param_5 = head_of(param, param_1, gl_WorkGroupID, kv_head);
    int param_6 = token_of(param_2, param_3, arguments, gl_WorkGroupID);
    int param_7 = scratch_row(param_4, param_5, param_6, arguments);
    int param_8 = int(gl_WorkGroupID.y);
    return partial_at(param_7, param_8, arguments);
}

static inline __attribute__((always_inline))
void store_partials(thread const int& quad_3, thread const bool& saw_any, thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_terms)[_1511], threadgroup float (&reduce_results)[32], constant Arguments& arguments, thread int& stream, thread uint3& gl_WorkGroupID, thread int& kv_head, threadgroup float4 (&row)[_2156], thread spvUnsafeArray<float4, QUADS>& references, thread spvUnsafeArray<float4, QUADS>& totals, thread spvUnsafeArray<float4, _3795>& sums, device Scratch& v_4431)
{
    float4 total = float4(0.0);
    if (saw_any)
    {
        for (int value = 0; value < 4; value++)
        {
            row[(((quad_3 * THREADS) + int(gl_LocalInvocationID.x)) * 4) + value] = sums[(4 * quad_3) + value];
        }
        float4 param = totals[quad_3];
        float4 _4355 = sum_of_threads(param, gl_LocalInvocationID, reduce_terms, reduce_results);
        total = _4355;
    }
    float4 _4361;
    if (int(gl_LocalInvocationID.x) == 0)
    {
        _4361 = references[quad_3];
    }
    else
    {
        _4361 = total;
    }
    float4 note = _4361;
    int _4373 = int(gl_LocalInvocationID.x);
    for (int at = _4373; at < VALUE_SIZE; at += THREADS)
    {
        float4 sum = float4(0.0);
        if (saw_any)
        {
            for (int lane_set = 0; lane_set < LANE_SETS; lane_set++)
            {
                sum += row[(((quad_3 * THREADS) * 4) + (lane_set * VALUE_SIZE)) + at];
            }
        }
        for (int i = 0; i < 4; i++)
        {
            int param_1 = quad_3;
            int param_2 = i;
            if (is_row(param_1, param_2, arguments, gl_WorkGroupID))
            {
                int param_3 = quad_3;
                int param_4 = i;
                int partial = partial_of(param_3, param_4, arguments, stream, gl_WorkGroupID, kv_head);
                v_4431.scratch[partial + at] = sum[i];
                if (at < 2)
                {
                    v_4431.scratch[(partial + VALUE_SIZE) + at] = note[i];
                }
            }
        }
    }
}

kernel void main0(const device Tables& v_998 [[buffer(0)]], constant Arguments& arguments [[buffer(ARGUMENTS)]], const device void* spvBufferAliasSet0Binding1 [[buffer(1)]], const device void* spvBufferAliasSet0Binding2 [[buffer(2)]], const device Conditioning& v_2011 [[buffer(3)]], const device Queries& v_2575 [[buffer(4)]], const device Mask& v_2861 [[buffer(5)]], device Scratch& v_4431 [[buffer(6)]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]])
{
    const device auto& v_634 = *(const device KeyQuads*)spvBufferAliasSet0Binding1;
    const device auto& v_646 = *(const device ValueQuads*)spvBufferAliasSet0Binding2;
    const device auto& v_664 = *(const device KeyWords*)spvBufferAliasSet0Binding1;
    const device auto& v_676 = *(const device ValueWords*)spvBufferAliasSet0Binding2;
    threadgroup half2 lookup_entries[_1391];
    threadgroup float reduce_terms[_1511];
    threadgroup float reduce_results[32];
    threadgroup float4 row[_2156];
    threadgroup half4 unit_queries[_2786];
    threadgroup int seen_in[TILES];
    threadgroup half4 weights[_3876];
    int stream;
    int kv_head;
    find_rows(arguments, stream, gl_WorkGroupID, kv_head);
    spvUnsafeArray<int, SHARES> channels;
    spvUnsafeArray<float, SHARES> means;
    spvUnsafeArray<float, SHARES> gains;
    spvUnsafeArray<uint, SHARES> spans;
    spvUnsafeArray<uint, QUAD_SHARES> quad_spans;
    spvUnsafeArray<float4, SHARES> held;
    spvUnsafeArray<float4, QUADS> offsets;
    spvUnsafeArray<float4, QUADS> slopes;
    spvUnsafeArray<float4, QUADS> factors;
    spvUnsafeArray<float4, _3126> products;
    spvUnsafeArray<float, OWN_CELLS> largest_scales;
    spvUnsafeArray<float4, QUADS> references;
    spvUnsafeArray<float4, QUADS> totals;
    spvUnsafeArray<float4, _3795> sums;
    if (int(gl_LocalInvocationID.x) < TILES)
    {
        seen_in[int(gl_LocalInvocationID.x)] = 0;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param = 0;
    if (is_coded(param))
    {
        int param_1 = 0;
        int param_2 = kv_head;
        load_conditioning(param_1, param_2, v_998, gl_LocalInvocationID, channels, v_2011, means, gains, spans, quad_spans);
    }
    for (int quad_3 = 0; quad_3 < QUADS; quad_3++)
    {
        references[quad_3] = float4(-1000000015047466219876688855040.0);
        totals[quad_3] = float4(0.0);
        for (int value = 0; value < 4; value++)
        {
            sums[(4 * quad_3) + value] = float4(0.0);
        }
    }
    int first_tile = int(gl_WorkGroupID.y) * arguments.split_tiles;
    int end = min((first_tile + arguments.split_tiles), arguments.tiles);
    int param_3 = first_tile;
    int param_4 = end;
    uint _4523 = next_seen(param_3, param_4, gl_LocalInvocationID, arguments, stream, gl_WorkGroupID, v_2861, seen_in);
    first_tile = param_3;
    uint seen = _4523;
    bool saw_any = seen != 0u;
    if (saw_any)
    {
        fill_lookups(v_998, gl_LocalInvocationID, lookup_entries);
        int param_5 = 0;
        prepare_queries(param_5, v_998, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, stream, gl_WorkGroupID, kv_head, channels, means, gains, spans, quad_spans, row, held, v_2575, offsets, slopes, factors, unit_queries);
        if (_4534)
        {
            int param_6 = quad;
            prepare_queries(param_6, v_998, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, stream, gl_WorkGroupID, kv_head, channels, means, gains, spans, quad_spans, row, held, v_2575, offsets, slopes, factors, unit_queries);
        }
    }
    while (seen != 0u)
    {
        int param_7 = first_tile;
        uint param_8 = seen;
        load_value_scales(param_7, param_8, v_664, v_676, gl_LocalInvocationID, arguments, stream, kv_head, largest_scales);
        int param_9 = first_tile;
        uint param_10 = seen;
        score(param_9, param_10, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, arguments, stream, kv_head, row, unit_queries, products);
        int param_11 = 0;
        int param_12 = first_tile;
        uint param_13 = seen;
        weigh(param_11, param_12, param_13, v_664, v_676, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, stream, gl_WorkGroupID, kv_head, row, offsets, slopes, factors, v_2861, largest_scales, references, totals, sums, weights);
        if (_4563)
        {
            int param_14 = quad_1;
            int param_15 = first_tile;
            uint param_16 = seen;
            weigh(param_14, param_15, param_16, v_664, v_676, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, stream, gl_WorkGroupID, kv_head, row, offsets, slopes, factors, v_2861, largest_scales, references, totals, sums, weights);
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        int param_17 = first_tile;
        uint param_18 = seen;
        add_values(param_17, param_18, v_634, v_646, v_664, v_676, v_998, gl_LocalInvocationID, lookup_entries, arguments, stream, kv_head, sums, weights);
        first_tile += TILES;
        int param_19 = first_tile;
        int param_20 = end;
        uint _4584 = next_seen(param_19, param_20, gl_LocalInvocationID, arguments, stream, gl_WorkGroupID, v_2861, seen_in);
        first_tile = param_19;
        seen = _4584;
    }
    int param_21 = 0;
    bool param_22 = saw_any;
    store_partials(param_21, param_22, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, stream, gl_WorkGroupID, kv_head, row, references, totals, sums, v_4431);
    if (_4590)
    {
        int param_23 = quad_2;
        bool param_24 = saw_any;
        store_partials(param_23, param_24, gl_LocalInvocationID, reduce_terms, reduce_results, arguments, stream, gl_WorkGroupID, kv_head, row, references, totals, sums, v_4431);
    }
}
