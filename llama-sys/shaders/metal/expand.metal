// Generated from expand.comp by scripts/metal-shaders. Do not edit.
// llama.cpp's loader takes a warning for an error.
#pragma clang diagnostic ignored "-Weverything"

#include <metal_stdlib>
#include <simd/simd.h>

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

struct Part
{
    int first_slab;
    int end_slab;
    int bits;
    short trellis;
    int first_line;
    int code;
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
constant int KEY_ROUNDS = CONSTANT_7;
constant int VALUE_ROUNDS = CONSTANT_20;
constant int _919 = (KEY_SIZE + VALUE_SIZE);
constant bool _938 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _938 ? KEY_WIDTH : VALUE_WIDTH;
constant uint _940 = CONSTANT_0;
constant uint _942 = uint(CONSTANT_0);
constant int THREADS = int(_942 + 0u);
constant int _944 = (WIDEST + THREADS);
constant int _945 = (_944 - 1);
constant int SHARES = (_945 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

constant int _1045 = (WIDEST / 4);
constant int _1046 = (_1045 + THREADS);
constant int _1047 = (_1046 - 1);
constant int QUAD_SHARES = (_1047 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int SIDE = CONSTANT_27;
constant bool _1529 = (SIDE == 0);
constant bool _1564 = (SIDE == 0);
constant bool _1579 = (SIDE == 0);
constant bool _1602 = (SIDE == 0);

struct Arguments
{
    int rows;
    int heads;
    int tiles;
    int tile_lines;
    int key_lines;
    int stream_rows;
    int first_stream;
};

struct Cells
{
    int2 cells[1];
};

constant int TO_HALVES = CONSTANT_28;
constant bool _1893 = (TO_HALVES != 0);

struct Halves
{
    ushort halves[1];
};

struct Floats
{
    float floats[1];
};

constant int KEY_SCALE_RULE = CONSTANT_6;
constant int VALUE_SCALE_RULE = CONSTANT_19;

struct KeyQuads
{
    uint4 key_quads[1];
};

struct ValueQuads
{
    uint4 value_quads[1];
};

static inline __attribute__((always_inline))
int long_index(thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups)
{
    return int((gl_WorkGroupID.z * gl_NumWorkGroups.y) + gl_WorkGroupID.y);
}

static inline __attribute__((always_inline))
int width_of(thread const int& side)
{
    return (side == 0) ? KEY_WIDTH : VALUE_WIDTH;
}

static inline __attribute__((always_inline))
bool is_coded(thread const int& side)
{
    return ((side == 0) ? KEY_PART_0 : VALUE_PART_0) != 0;
}

static inline __attribute__((always_inline))
uint one_word(thread const int& side, thread const int& line, thread const int& word, const device KeyWords& v_515, const device ValueWords& v_527)
{
    uint _509;
    if (side == 0)
    {
        _509 = v_515.key_words[(16 * line) + word];
    }
    else
    {
        _509 = v_527.value_words[(16 * line) + word];
    }
    return _509;
}

static inline __attribute__((always_inline))
Part part_of(thread const int& side, thread const int& part)
{
    int _215;
    if (part == 0)
    {
        _215 = (side == 0) ? KEY_PART_0 : VALUE_PART_0;
    }
    else
    {
        int _225;
        if (part == 1)
        {
            _225 = (side == 0) ? KEY_PART_1 : VALUE_PART_1;
        }
        else
        {
            int _237;
            if (part == 2)
            {
                _237 = (side == 0) ? KEY_PART_2 : VALUE_PART_2;
            }
            else
            {
                _237 = (side == 0) ? KEY_PART_3 : VALUE_PART_3;
            }
            _225 = _237;
        }
        _215 = _225;
    }
    int word = _215;
    return Part{ (word >> 0) & 127, (word >> 7) & 127, (word >> 14) & 15, ((word >> 18) & 1) != 0, (word >> 19) & 4095, ((side == 0) ? KEY_TABLE : VALUE_TABLE) + (part * 35) };
}

static inline __attribute__((always_inline))
bool holds(thread const Part& part, thread const int& slab)
{
    bool _292 = slab >= part.first_slab;
    bool _299;
    if (_292)
    {
        _299 = slab < part.end_slab;
    }
    else
    {
        _299 = _292;
    }
    return _299;
}

static inline __attribute__((always_inline))
bool is_part_of(thread const int& side, thread const Part& part, thread const int& slab)
{
    bool _304 = part.bits > 0;
    bool _325;
    if (_304)
    {
        bool _315 = (part.end_slab - part.first_slab) == ((side == 0) ? KEY_SLABS : VALUE_SLABS);
        bool _324;
        if (!_315)
        {
            Part param = part;
            int param_1 = slab;
            _324 = holds(param, param_1);
        }
        else
        {
            _324 = _315;
        }
        _325 = _324;
    }
    else
    {
        _325 = _304;
    }
    return _325;
}

static inline __attribute__((always_inline))
int part_number(thread const int& side, thread const int& slab)
{
    int found = 0;
    int param = side;
    int param_1 = 0;
    int param_2 = side;
    Part param_3 = part_of(param, param_1);
    int param_4 = slab;
    found = is_part_of(param_2, param_3, param_4) ? 0 : found;
    int param_5 = side;
    int param_6 = 1;
    int param_7 = side;
    Part param_8 = part_of(param_5, param_6);
    int param_9 = slab;
    found = is_part_of(param_7, param_8, param_9) ? 1 : found;
    int param_10 = side;
    int param_11 = 2;
    int param_12 = side;
    Part param_13 = part_of(param_10, param_11);
    int param_14 = slab;
    found = is_part_of(param_12, param_13, param_14) ? 2 : found;
    int param_15 = side;
    int param_16 = 3;
    int param_17 = side;
    Part param_18 = part_of(param_15, param_16);
    int param_19 = slab;
    found = is_part_of(param_17, param_18, param_19) ? 3 : found;
    return found;
}

static inline __attribute__((always_inline))
int slab_line(thread const Part& part, thread const int& slab)
{
    return part.first_line + (((slab - part.first_slab) * 2) * part.bits);
}

static inline __attribute__((always_inline))
int low_width(thread const Part& part)
{
    bool _409 = part.bits == 3;
    bool _417;
    if (!_409)
    {
        _417 = part.bits == 5;
    }
    else
    {
        _417 = _409;
    }
    int _418;
    if (_417)
    {
        _418 = part.bits - 1;
    }
    else
    {
        _418 = part.bits;
    }
    return _418;
}

static inline __attribute__((always_inline))
uint plane_mask(thread const int& width)
{
    return ((1u << uint(width)) - 1u) * 16843009u;
}

static inline __attribute__((always_inline))
uint symbol_word(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& place, const device KeyWords& v_515, const device ValueWords& v_527)
{
    Part param = part;
    int param_1 = slab;
    int line = tile + slab_line(param, param_1);
    Part param_2 = part;
    int width = low_width(param_2);
    int param_3 = side;
    int param_4 = (line + (upper * width)) + ((vector * width) / 8);
    int param_5 = place;
    uint low = one_word(param_3, param_4, param_5, v_515, v_527);
    int param_6 = width;
    low = (low >> uint((vector * width) & 7)) & plane_mask(param_6);
    if (part.bits == width)
    {
        return low;
    }
    int param_7 = side;
    int param_8 = (line + (2 * width)) + upper;
    int param_9 = place;
    uint top = one_word(param_7, param_8, param_9, v_515, v_527);
    uint _601;
    if (vector > width)
    {
        _601 = top >> uint(vector - width);
    }
    else
    {
        _601 = top << uint(width - vector);
    }
    top = _601;
    int param_10 = 1;
    return low | (top & (plane_mask(param_10) << uint(width)));
}

static inline __attribute__((always_inline))
uint earlier_symbols(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& vector, thread const int& word, thread const uint& symbols, thread const int& back, const device KeyWords& v_515, const device ValueWords& v_527)
{
    int _629;
    if (side == 0)
    {
        _629 = vector - 4;
    }
    else
    {
        _629 = word - back;
    }
    int before = _629;
    int _642;
    if (before < 0)
    {
        _642 = slab - 1;
    }
    else
    {
        _642 = slab;
    }
    int its_slab = _642;
    int _653;
    if (side == 0)
    {
        _653 = before & 15;
    }
    else
    {
        _653 = vector;
    }
    int its_vector = _653;
    uint earlier = 0u;
    if (its_slab >= part.first_slab)
    {
        int _674;
        if (side == 0)
        {
            _674 = word;
        }
        else
        {
            _674 = before & 15;
        }
        int param = side;
        Part param_1 = part;
        int param_2 = tile;
        int param_3 = its_slab;
        int param_4 = its_vector >> 3;
        int param_5 = its_vector & 7;
        int param_6 = _674;
        earlier = symbol_word(param, param_1, param_2, param_3, param_4, param_5, param_6, v_515, v_527);
    }
    uint _696;
    if (side == 0)
    {
        _696 = (symbols << uint(8 * back)) | (earlier >> uint(32 - (8 * back)));
    }
    else
    {
        _696 = earlier;
    }
    return _696;
}

static inline __attribute__((always_inline))
uint trellis_flip(thread const uint& nibbles, thread const uint& symbol)
{
    return (nibbles >> (4u * symbol)) & 15u;
}

static inline __attribute__((always_inline))
uint level_numbers(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& vector, thread const int& word, thread const uint& symbols, const device KeyWords& v_515, const device ValueWords& v_527, const device Tables& v_755)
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
        uint earlier = earlier_symbols(param, param_1, param_2, param_3, param_4, param_5, param_6, param_7, v_515, v_527);
        uint nibbles = v_755.tables[part.code + ((back == 1) ? 33 : 34)];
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
uint number_word(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& word, const device KeyWords& v_515, const device ValueWords& v_527, const device Tables& v_755)
{
    int param = side;
    Part param_1 = part;
    int param_2 = tile;
    int param_3 = slab;
    int param_4 = upper;
    int param_5 = vector;
    int param_6 = word;
    uint symbols = symbol_word(param, param_1, param_2, param_3, param_4, param_5, param_6, v_515, v_527);
    int param_7 = side;
    Part param_8 = part;
    int param_9 = tile;
    int param_10 = slab;
    int param_11 = (8 * upper) + vector;
    int param_12 = word;
    uint param_13 = symbols;
    return level_numbers(param_7, param_8, param_9, param_10, param_11, param_12, param_13, v_515, v_527, v_755);
}

static inline __attribute__((always_inline))
float4 byte_levels(thread const uint& symbols)
{
    return float4(int4(uint4(symbols) << uint4(24u, 16u, 8u, 0u)) >> int4(24)) / float4(32.0);
}

static inline __attribute__((always_inline))
int block_of(thread const int& side, thread const int& slab)
{
    int _387;
    if (((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS) == 1)
    {
        _387 = 0;
    }
    else
    {
        _387 = int(popcount(uint((side == 0) ? KEY_BLOCK_STARTS : VALUE_BLOCK_STARTS) << uint(31 - min(slab, 31)))) - 1;
    }
    return _387;
}

static inline __attribute__((always_inline))
float scale_at(thread const int& side, thread const int& tile, thread const int& block, thread const int& cell, const device KeyWords& v_515, const device ValueWords& v_527)
{
    int param = side;
    int param_1 = (tile + ((side == 0) ? KEY_SCALES_LINE : VALUE_SCALES_LINE)) + (2 * block);
    int param_2 = cell >> 1;
    uint pair = one_word(param, param_1, param_2, v_515, v_527);
    uint _871;
    if ((cell & 1) == 0)
    {
        _871 = pair << uint(16);
    }
    else
    {
        _871 = pair & 4294901760u;
    }
    float scale = as_type<float>(_871);
    int param_3 = side;
    int param_4 = 0;
    float _888;
    if (part_of(param_3, param_4).bits == 8)
    {
        _888 = scale * 32.0;
    }
    else
    {
        _888 = scale;
    }
    return _888;
}

static inline __attribute__((always_inline))
float stored_value(thread const int& tile, thread const int& cell, thread const int& at, const device KeyWords& v_515, const device ValueWords& v_527, const device Tables& v_755)
{
    int param = SIDE;
    if (!is_coded(param))
    {
        int _1530;
        if (_1529)
        {
            _1530 = (at * 64) + cell;
        }
        else
        {
            _1530 = (cell * VALUE_SIZE) + at;
        }
        int index = _1530;
        int param_1 = SIDE;
        int param_2 = tile;
        int param_3 = index >> 1;
        return float2(as_type<half2>(one_word(param_1, param_2, param_3, v_515, v_527)))[index & 1];
    }
    int slab = at / 16;
    int value = at % 16;
    int _1565;
    if (_1564)
    {
        _1565 = ((value / 4) * 4) + (cell / 16);
    }
    else
    {
        _1565 = cell % 16;
    }
    int vector = _1565;
    int _1580;
    if (_1579)
    {
        _1580 = value % 4;
    }
    else
    {
        _1580 = cell / 16;
    }
    int byte = _1580;
    int param_4 = SIDE;
    int param_5 = slab;
    int param_6 = SIDE;
    int param_7 = part_number(param_4, param_5);
    Part part = part_of(param_6, param_7);
    int _1603;
    if (_1602)
    {
        _1603 = cell % 16;
    }
    else
    {
        _1603 = value;
    }
    int param_8 = SIDE;
    Part param_9 = part;
    int param_10 = tile;
    int param_11 = slab;
    int param_12 = vector >> 3;
    int param_13 = vector & 7;
    int param_14 = _1603;
    uint number = (number_word(param_8, param_9, param_10, param_11, param_12, param_13, param_14, v_515, v_527, v_755) >> uint(8 * byte)) & 255u;
    float _1631;
    if (part.bits == 8)
    {
        uint param_15 = number;
        _1631 = byte_levels(param_15).x;
    }
    else
    {
        _1631 = as_type<float>(v_755.tables[part.code + int(number)]);
    }
    float level0 = _1631;
    int param_16 = SIDE;
    int param_17 = slab;
    int param_18 = SIDE;
    int param_19 = tile;
    int param_20 = block_of(param_16, param_17);
    int param_21 = cell;
    return level0 * scale_at(param_18, param_19, param_20, param_21, v_515, v_527);
}

static inline __attribute__((always_inline))
int size_of(thread const int& side)
{
    return (side == 0) ? KEY_SIZE : VALUE_SIZE;
}

static inline __attribute__((always_inline))
int rotation_table(thread const int& side)
{
    return ((side == 0) ? KEY_TABLE : VALUE_TABLE) + 140;
}

static inline __attribute__((always_inline))
void load_conditioning(thread const int& side, thread const int& head, const device Tables& v_755, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_960, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _919) + ((side == 0) ? 0 : KEY_SIZE));
    int _931 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _931; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_960.conditioning[first + at]);
            means[own] = v_960.conditioning[(first + size) + at];
            gains[own] = v_960.conditioning[(first + (2 * size)) + at];
        }
    }
    int _1002 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1002; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_755.tables[rotation_table(param_2) + at_1];
        }
    }
    int _1038 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _1038; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_755.tables[rotation_table(param_4) + (4 * quad)];
        }
    }
}

static inline __attribute__((always_inline))
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, const device Tables& v_755, thread uint3& gl_LocalInvocationID, threadgroup float4 (&row)[WIDEST])
{
    int param = side;
    int width = width_of(param);
    int _1307 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float4, SHARES> sums;
    int _1342;
    for (int own = 0, at = _1307; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = float4(0.0);
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _1342 = ((3 - _step) * width) + other;
                }
                else
                {
                    _1342 = ((3 + _step) * width) + at;
                }
                int entry = _1342;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (row[other] * as_type<float>(v_755.tables[rotation_table(param_1) + entry]));
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1394 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1394; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < width)
        {
            row[at_1] = sums[own_1];
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void two_stages(thread const int& stage, thread const int& stages, thread const int& first, thread const int& quad, threadgroup float4 (&row)[WIDEST])
{
    int _distance = 1 << min(stage, (stages - 2));
    int at = (first + (quad & (_distance - 1))) + (4 * (quad & (-_distance)));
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
void butterflies(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[WIDEST])
{
    for (int stage = 0; stage < ((side == 0) ? KEY_STAGES : VALUE_STAGES); stage += 2)
    {
        int _1242 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _1242; own < QUAD_SHARES; own++, quad += THREADS)
        {
            int param = side;
            if (quad < (width_of(param) / 4))
            {
                int span = int(quad_spans[own] >> uint(16 * _round));
                int stages = (span >> 1) & 15;
                int first = ((span >> 5) & 63) * 16;
                if (stage < stages)
                {
                    int param_1 = stage;
                    int param_2 = stages;
                    int param_3 = first;
                    int param_4 = quad - (first / 4);
                    two_stages(param_1, param_2, param_3, param_4, row);
                }
            }
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
}

static inline __attribute__((always_inline))
void multiply_signs(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, threadgroup float4 (&row)[WIDEST])
{
    int _1079 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _1079; own < SHARES; own++, at += THREADS)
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
void restore(thread const int& side, thread const float& total, const device Tables& v_755, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[WIDEST], thread spvUnsafeArray<float4, SHARES>& held)
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param = side;
    if (is_banded(param))
    {
        int param_1 = side;
        bool param_2 = true;
        multiply_banded(param_1, param_2, v_755, gl_LocalInvocationID, row);
    }
    int _1430 = ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) - 1;
    for (int _round = _1430; _round >= 0; _round--)
    {
        int param_3 = side;
        int param_4 = _round;
        butterflies(param_3, param_4, gl_LocalInvocationID, quad_spans, row);
        int param_5 = side;
        int param_6 = _round;
        multiply_signs(param_5, param_6, gl_LocalInvocationID, spans, row);
    }
    int _1454 = int(gl_LocalInvocationID.x);
    float4 _1479;
    for (int own = 0, at = _1454; own < SHARES; own++, at += THREADS)
    {
        int param_7 = side;
        if (at < size_of(param_7))
        {
            int param_8 = side;
            int param_9 = side;
            bool sketch = width_of(param_8) > size_of(param_9);
            if (sketch)
            {
                int param_10 = side;
                _1479 = (row[at] + row[at + size_of(param_10)]) * 0.707106769084930419921875;
            }
            else
            {
                _1479 = row[at];
            }
            float4 x = _1479;
            held[own] = (x / float4(gains[own])) + float4(means[own] * total);
        }
    }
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

kernel void main0(const device Tables& v_755 [[buffer(0)]], constant Arguments& arguments [[buffer(ARGUMENTS)]], const device KeyWords& v_515 [[buffer(1)]], const device ValueWords& v_527 [[buffer(2)]], const device Conditioning& v_960 [[buffer(3)]], const device Cells& _1728 [[buffer(4)]], device Floats& _1917 [[buffer(5)]], device Halves& _1900 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    threadgroup float4 row[WIDEST];
    int head = int(gl_WorkGroupID.x);
    int first_row = 4 * long_index(gl_WorkGroupID, gl_NumWorkGroups);
    int stream_cells = arguments.tiles * 64;
    spvUnsafeArray<int, SHARES> channels;
    spvUnsafeArray<float, SHARES> means;
    spvUnsafeArray<float, SHARES> gains;
    spvUnsafeArray<uint, SHARES> spans;
    spvUnsafeArray<uint, QUAD_SHARES> quad_spans;
    spvUnsafeArray<float4, SHARES> held;
    if (first_row >= arguments.rows)
    {
        return;
    }
    int _1707;
    for (int i = 0; i < 4; i++)
    {
        int index = min((first_row + i), (arguments.rows - 1));
        int each = arguments.stream_rows;
        if (each > 0)
        {
            _1707 = ((arguments.first_stream + (index / each)) * stream_cells) + (index % each);
        }
        else
        {
            _1707 = ((device int*)&_1728.cells[index])[0u];
        }
        int number = _1707;
        int tile = ((((number / stream_cells) * arguments.heads) + head) * arguments.tiles) + ((number % stream_cells) / 64);
        int _1755 = int(gl_LocalInvocationID.x);
        for (int own = 0, at = _1755; own < SHARES; own++, at += THREADS)
        {
            int param = SIDE;
            if (at < width_of(param))
            {
                int param_1 = (tile * arguments.tile_lines) + (SIDE * arguments.key_lines);
                int param_2 = number % 64;
                int param_3 = at;
                held[own][i] = stored_value(param_1, param_2, param_3, v_515, v_527, v_755);
            }
        }
    }
    int param_4 = SIDE;
    if (is_coded(param_4))
    {
        int param_5 = SIDE;
        int param_6 = head;
        load_conditioning(param_5, param_6, v_755, gl_LocalInvocationID, channels, v_960, means, gains, spans, quad_spans);
        int _1805 = int(gl_LocalInvocationID.x);
        for (int own_1 = 0, at_1 = _1805; own_1 < SHARES; own_1++, at_1 += THREADS)
        {
            int param_7 = SIDE;
            if (at_1 < width_of(param_7))
            {
                row[at_1] = held[own_1];
            }
        }
        int param_8 = SIDE;
        float param_9 = 1.0;
        restore(param_8, param_9, v_755, gl_LocalInvocationID, means, gains, spans, quad_spans, row, held);
    }
    int _1858;
    int _1882;
    for (int i_1 = 0; i_1 < 4; i_1++)
    {
        int _1843 = int(gl_LocalInvocationID.x);
        for (int own_2 = 0, at_2 = _1843; own_2 < SHARES; own_2++, at_2 += THREADS)
        {
            if ((first_row + i_1) < arguments.rows)
            {
                int param_10 = SIDE;
                _1858 = size_of(param_10);
            }
            else
            {
                _1858 = 0;
            }
            if (at_2 < _1858)
            {
                int param_11 = SIDE;
                int param_12 = SIDE;
                if (is_coded(param_12))
                {
                    _1882 = channels[own_2];
                }
                else
                {
                    _1882 = at_2;
                }
                int index_1 = ((((first_row + i_1) * arguments.heads) + head) * size_of(param_11)) + _1882;
                if (_1893)
                {
                    float param_13 = held[own_2][i_1];
                    _1900.halves[index_1] = ushort(as_type<uint>(half2(float2(within_half(param_13), 0.0))));
                }
                else
                {
                    _1917.floats[index_1] = held[own_2][i_1];
                }
            }
        }
    }
}
