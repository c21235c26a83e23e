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
constant int _906 = (KEY_SIZE + VALUE_SIZE);
constant bool _925 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _925 ? KEY_WIDTH : VALUE_WIDTH;
constant uint _927 = CONSTANT_0;
constant uint _929 = uint(CONSTANT_0);
constant int THREADS = int(_929 + 0u);
constant int _931 = (WIDEST + THREADS);
constant int _932 = (_931 - 1);
constant int SHARES = (_932 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

constant int _1032 = (WIDEST / 4);
constant int _1033 = (_1032 + THREADS);
constant int _1034 = (_1033 - 1);
constant int QUAD_SHARES = (_1034 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int SIDE = CONSTANT_27;
constant bool _1515 = (SIDE == 0);
constant bool _1550 = (SIDE == 0);
constant bool _1565 = (SIDE == 0);
constant bool _1588 = (SIDE == 0);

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
constant bool _1879 = (TO_HALVES != 0);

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
uint one_word(thread const int& side, thread const int& line, thread const int& word, const device KeyWords& v_501, const device ValueWords& v_513)
{
    uint _495;
    if (side == 0)
    {
        _495 = v_501.key_words[(16 * line) + word];
    }
    else
    {
        _495 = v_513.value_words[(16 * line) + word];
    }
    return _495;
}

static inline __attribute__((always_inline))
Part part_of(thread const int& side, thread const int& part)
{
    int _207;
    if (part == 0)
    {
        _207 = (side == 0) ? KEY_PART_0 : VALUE_PART_0;
    }
    else
    {
        int _217;
        if (part == 1)
        {
            _217 = (side == 0) ? KEY_PART_1 : VALUE_PART_1;
        }
        else
        {
            int _229;
            if (part == 2)
            {
                _229 = (side == 0) ? KEY_PART_2 : VALUE_PART_2;
            }
            else
            {
                _229 = (side == 0) ? KEY_PART_3 : VALUE_PART_3;
            }
            _217 = _229;
        }
        _207 = _217;
    }
    int word = _207;
    return Part{ (word >> 0) & 127, (word >> 7) & 127, (word >> 14) & 15, ((word >> 18) & 1) != 0, (word >> 19) & 4095, ((side == 0) ? KEY_TABLE : VALUE_TABLE) + (part * 35) };
}

static inline __attribute__((always_inline))
bool holds(thread const Part& part, thread const int& slab)
{
    bool _284 = slab >= part.first_slab;
    bool _291;
    if (_284)
    {
        _291 = slab < part.end_slab;
    }
    else
    {
        _291 = _284;
    }
    return _291;
}

static inline __attribute__((always_inline))
bool is_part_of(thread const int& side, thread const Part& part, thread const int& slab)
{
    bool _296 = part.bits > 0;
    bool _317;
    if (_296)
    {
        bool _307 = (part.end_slab - part.first_slab) == ((side == 0) ? KEY_SLABS : VALUE_SLABS);
        bool _316;
        if (!_307)
        {
            Part param = part;
            int param_1 = slab;
            _316 = holds(param, param_1);
        }
        else
        {
            _316 = _307;
        }
        _317 = _316;
    }
    else
    {
        _317 = _296;
    }
    return _317;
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
    bool _401 = part.bits == 3;
    bool _409;
    if (!_401)
    {
        _409 = part.bits == 5;
    }
    else
    {
        _409 = _401;
    }
    int _410;
    if (_409)
    {
        _410 = part.bits - 1;
    }
    else
    {
        _410 = part.bits;
    }
    return _410;
}

static inline __attribute__((always_inline))
uint plane_mask(thread const int& width)
{
    return ((1u << uint(width)) - 1u) * 16843009u;
}

static inline __attribute__((always_inline))
uint symbol_word(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& place, const device KeyWords& v_501, const device ValueWords& v_513)
{
    Part param = part;
    int param_1 = slab;
    int line = tile + slab_line(param, param_1);
    Part param_2 = part;
    int width = low_width(param_2);
    int param_3 = side;
    int param_4 = (line + (upper * width)) + ((vector * width) / 8);
    int param_5 = place;
    uint low = one_word(param_3, param_4, param_5, v_501, v_513);
    int param_6 = width;
    low = (low >> uint((vector * width) & 7)) & plane_mask(param_6);
    if (part.bits == width)
    {
        return low;
    }
    int param_7 = side;
    int param_8 = (line + (2 * width)) + upper;
    int param_9 = place;
    uint top = one_word(param_7, param_8, param_9, v_501, v_513);
    uint _587;
    if (vector > width)
    {
        _587 = top >> uint(vector - width);
    }
    else
    {
        _587 = top << uint(width - vector);
    }
    top = _587;
    int param_10 = 1;
    return low | (top & (plane_mask(param_10) << uint(width)));
}

static inline __attribute__((always_inline))
uint earlier_symbols(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& vector, thread const int& word, thread const uint& symbols, thread const int& back, const device KeyWords& v_501, const device ValueWords& v_513)
{
    int _615;
    if (side == 0)
    {
        _615 = vector - 4;
    }
    else
    {
        _615 = word - back;
    }
    int before = _615;
    int _628;
    if (before < 0)
    {
        _628 = slab - 1;
    }
    else
    {
        _628 = slab;
    }
    int its_slab = _628;
    int _639;
    if (side == 0)
    {
        _639 = before & 15;
    }
    else
    {
        _639 = vector;
    }
    int its_vector = _639;
    uint earlier = 0u;
    if (its_slab >= part.first_slab)
    {
        int _661;
        if (side == 0)
        {
            _661 = word;
        }
        else
        {
            _661 = before & 15;
        }
        int param = side;
        Part param_1 = part;
        int param_2 = tile;
        int param_3 = its_slab;
        int param_4 = its_vector >> 3;
        int param_5 = its_vector & 7;
        int param_6 = _661;
        earlier = symbol_word(param, param_1, param_2, param_3, param_4, param_5, param_6, v_501, v_513);
    }
    uint _683;
    if (side == 0)
    {
        _683 = (symbols << uint(8 * back)) | (earlier >> uint(32 - (8 * back)));
    }
    else
    {
        _683 = earlier;
    }
    return _683;
}

static inline __attribute__((always_inline))
uint trellis_flip(thread const uint& nibbles, thread const uint& symbol)
{
    return (nibbles >> (4u * symbol)) & 15u;
}

static inline __attribute__((always_inline))
uint level_numbers(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& vector, thread const int& word, thread const uint& symbols, const device KeyWords& v_501, const device ValueWords& v_513, const device Tables& v_742)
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
        uint earlier = earlier_symbols(param, param_1, param_2, param_3, param_4, param_5, param_6, param_7, v_501, v_513);
        uint nibbles = v_742.tables[part.code + ((back == 1) ? 33 : 34)];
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
uint number_word(thread const int& side, thread const Part& part, thread const int& tile, thread const int& slab, thread const int& upper, thread const int& vector, thread const int& word, const device KeyWords& v_501, const device ValueWords& v_513, const device Tables& v_742)
{
    int param = side;
    Part param_1 = part;
    int param_2 = tile;
    int param_3 = slab;
    int param_4 = upper;
    int param_5 = vector;
    int param_6 = word;
    uint symbols = symbol_word(param, param_1, param_2, param_3, param_4, param_5, param_6, v_501, v_513);
    int param_7 = side;
    Part param_8 = part;
    int param_9 = tile;
    int param_10 = slab;
    int param_11 = (8 * upper) + vector;
    int param_12 = word;
    uint param_13 = symbols;
    return level_numbers(param_7, param_8, param_9, param_10, param_11, param_12, param_13, v_501, v_513, v_742);
}

static inline __attribute__((always_inline))
float4 byte_levels(thread const uint& symbols)
{
    return float4(int4(uint4(symbols) << uint4(24u, 16u, 8u, 0u)) >> int4(24)) / float4(32.0);
}

static inline __attribute__((always_inline))
int block_of(thread const int& side, thread const int& slab)
{
    int _379;
    if (((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS) == 1)
    {
        _379 = 0;
    }
    else
    {
        _379 = int(popcount(uint((side == 0) ? KEY_BLOCK_STARTS : VALUE_BLOCK_STARTS) << uint(31 - min(slab, 31)))) - 1;
    }
    return _379;
}

static inline __attribute__((always_inline))
float scale_at(thread const int& side, thread const int& tile, thread const int& block, thread const int& cell, const device KeyWords& v_501, const device ValueWords& v_513)
{
    int param = side;
    int param_1 = (tile + ((side == 0) ? KEY_SCALES_LINE : VALUE_SCALES_LINE)) + (2 * block);
    int param_2 = cell >> 1;
    uint pair = one_word(param, param_1, param_2, v_501, v_513);
    uint _858;
    if ((cell & 1) == 0)
    {
        _858 = pair << uint(16);
    }
    else
    {
        _858 = pair & 4294901760u;
    }
    float scale = as_type<float>(_858);
    int param_3 = side;
    int param_4 = 0;
    float _875;
    if (part_of(param_3, param_4).bits == 8)
    {
        _875 = scale * 32.0;
    }
    else
    {
        _875 = scale;
    }
    return _875;
}

static inline __attribute__((always_inline))
float stored_value(thread const int& tile, thread const int& cell, thread const int& at, const device KeyWords& v_501, const device ValueWords& v_513, const device Tables& v_742)
{
    int param = SIDE;
    if (!is_coded(param))
    {
        int _1516;
        if (_1515)
        {
            _1516 = (at * 64) + cell;
        }
        else
        {
            _1516 = (cell * VALUE_SIZE) + at;
        }
        int index = _1516;
        int param_1 = SIDE;
        int param_2 = tile;
        int param_3 = index >> 1;
        return float2(as_type<half2>(one_word(param_1, param_2, param_3, v_501, v_513)))[index & 1];
    }
    int slab = at / 16;
    int value = at % 16;
    int _1551;
    if (_1550)
    {
        _1551 = ((value / 4) * 4) + (cell / 16);
    }
    else
    {
        _1551 = cell % 16;
    }
    int vector = _1551;
    int _1566;
    if (_1565)
    {
        _1566 = value % 4;
    }
    else
    {
        _1566 = cell / 16;
    }
    int byte = _1566;
    int param_4 = SIDE;
    int param_5 = slab;
    int param_6 = SIDE;
    int param_7 = part_number(param_4, param_5);
    Part part = part_of(param_6, param_7);
    int _1589;
    if (_1588)
    {
        _1589 = cell % 16;
    }
    else
    {
        _1589 = value;
    }
    int param_8 = SIDE;
    Part param_9 = part;
    int param_10 = tile;
    int param_11 = slab;
    int param_12 = vector >> 3;
    int param_13 = vector & 7;
    int param_14 = _1589;
    uint number = (number_word(param_8, param_9, param_10, param_11, param_12, param_13, param_14, v_501, v_513, v_742) >> uint(8 * byte)) & 255u;
    float _1617;
    if (part.bits == 8)
    {
        uint param_15 = number;
        _1617 = byte_levels(param_15).x;
    }
    else
    {
        _1617 = as_type<float>(v_742.tables[part.code + int(number)]);
    }
    float level0 = _1617;
    int param_16 = SIDE;
    int param_17 = slab;
    int param_18 = SIDE;
    int param_19 = tile;
    int param_20 = block_of(param_16, param_17);
    int param_21 = cell;
    return level0 * scale_at(param_18, param_19, param_20, param_21, v_501, v_513);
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
void load_conditioning(thread const int& side, thread const int& head, const device Tables& v_742, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_947, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _906) + ((side == 0) ? 0 : KEY_SIZE));
    int _918 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _918; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_947.conditioning[first + at]);
            means[own] = v_947.conditioning[(first + size) + at];
            gains[own] = v_947.conditioning[(first + (2 * size)) + at];
        }
    }
    int _989 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _989; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_742.tables[rotation_table(param_2) + at_1];
        }
    }
    int _1025 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _1025; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_742.tables[rotation_table(param_4) + (4 * quad)];
        }
    }
}

static inline __attribute__((always_inline))
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, const device Tables& v_742, thread uint3& gl_LocalInvocationID, threadgroup float4 (&row)[WIDEST])
{
    int param = side;
    int width = width_of(param);
    int _1294 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float4, SHARES> sums;
    int _1328;
    for (int own = 0, at = _1294; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = float4(0.0);
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _1328 = ((3 - _step) * width) + other;
                }
                else
                {
                    _1328 = ((3 + _step) * width) + at;
                }
                int entry = _1328;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (row[other] * as_type<float>(v_742.tables[rotation_table(param_1) + entry]));
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1380 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1380; own_1 < SHARES; own_1++, at_1 += THREADS)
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
        int _1229 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _1229; own < QUAD_SHARES; own++, quad += THREADS)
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
    int _1066 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _1066; own < SHARES; own++, at += THREADS)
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
void restore(thread const int& side, thread const float& total, const device Tables& v_742, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float4 (&row)[WIDEST], thread spvUnsafeArray<float4, SHARES>& held)
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param = side;
    if (is_banded(param))
    {
        int param_1 = side;
        bool param_2 = true;
        multiply_banded(param_1, param_2, v_742, gl_LocalInvocationID, row);
    }
    int _1416 = ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) - 1;
    for (int _round = _1416; _round >= 0; _round--)
    {
        int param_3 = side;
        int param_4 = _round;
        butterflies(param_3, param_4, gl_LocalInvocationID, quad_spans, row);
        int param_5 = side;
        int param_6 = _round;
        multiply_signs(param_5, param_6, gl_LocalInvocationID, spans, row);
    }
    int _1440 = int(gl_LocalInvocationID.x);
    float4 _1465;
    for (int own = 0, at = _1440; own < SHARES; own++, at += THREADS)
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
                _1465 = (row[at] + row[at + size_of(param_10)]) * 0.707106769084930419921875;
            }
            else
            {
                _1465 = row[at];
            }
            float4 x = _1465;
            held[own] = (x / float4(gains[own])) + float4(means[own] * total);
        }
    }
}

static inline __attribute__((always_inline))
float limited(thread const float& x, thread const float& limit)
{
    float _474;
    if (abs(x) <= limit)
    {
        _474 = x;
    }
    else
    {
        float _482;
        if (x < 0.0)
        {
            _482 = -limit;
        }
        else
        {
            _482 = limit;
        }
        _474 = _482;
    }
    return _474;
}

kernel void main0(const device Tables& v_742 [[buffer(0)]], constant Arguments& arguments [[buffer(ARGUMENTS)]], const device KeyWords& v_501 [[buffer(1)]], const device ValueWords& v_513 [[buffer(2)]], const device Conditioning& v_947 [[buffer(3)]], const device Cells& _1714 [[buffer(4)]], device Floats& _1905 [[buffer(5)]], device Halves& _1886 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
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
    int _1693;
    for (int i = 0; i < 4; i++)
    {
        int index = min((first_row + i), (arguments.rows - 1));
        int each = arguments.stream_rows;
        if (each > 0)
        {
            _1693 = ((arguments.first_stream + (index / each)) * stream_cells) + (index % each);
        }
        else
        {
            _1693 = ((device int*)&_1714.cells[index])[0u];
        }
        int number = _1693;
        int tile = ((((number / stream_cells) * arguments.heads) + head) * arguments.tiles) + ((number % stream_cells) / 64);
        int _1741 = int(gl_LocalInvocationID.x);
        for (int own = 0, at = _1741; own < SHARES; own++, at += THREADS)
        {
            int param = SIDE;
            if (at < width_of(param))
            {
                int param_1 = (tile * arguments.tile_lines) + (SIDE * arguments.key_lines);
                int param_2 = number % 64;
                int param_3 = at;
                held[own][i] = stored_value(param_1, param_2, param_3, v_501, v_513, v_742);
            }
        }
    }
    int param_4 = SIDE;
    if (is_coded(param_4))
    {
        int param_5 = SIDE;
        int param_6 = head;
        load_conditioning(param_5, param_6, v_742, gl_LocalInvocationID, channels, v_947, means, gains, spans, quad_spans);
        int _1791 = int(gl_LocalInvocationID.x);
        for (int own_1 = 0, at_1 = _1791; own_1 < SHARES; own_1++, at_1 += THREADS)
        {
            int param_7 = SIDE;
            if (at_1 < width_of(param_7))
            {
                row[at_1] = held[own_1];
            }
        }
        int param_8 = SIDE;
        float param_9 = 1.0;
        restore(param_8, param_9, v_742, gl_LocalInvocationID, means, gains, spans, quad_spans, row, held);
    }
    int _1844;
    int _1868;
    for (int i_1 = 0; i_1 < 4; i_1++)
    {
        int _1829 = int(gl_LocalInvocationID.x);
        for (int own_2 = 0, at_2 = _1829; own_2 < SHARES; own_2++, at_2 += THREADS)
        {
            if ((first_row + i_1) < arguments.rows)
            {
                int param_10 = SIDE;
                _1844 = size_of(param_10);
            }
            else
            {
                _1844 = 0;
            }
            if (at_2 < _1844)
            {
                int param_11 = SIDE;
                int param_12 = SIDE;
                if (is_coded(param_12))
                {
                    _1868 = channels[own_2];
                }
                else
                {
                    _1868 = at_2;
                }
                int index_1 = ((((first_row + i_1) * arguments.heads) + head) * size_of(param_11)) + _1868;
                if (_1879)
                {
                    float param_13 = held[own_2][i_1];
                    float param_14 = 65504.0;
                    _1886.halves[index_1] = ushort(as_type<uint>(half2(float2(limited(param_13, param_14), 0.0))));
                }
                else
                {
                    _1905.floats[index_1] = held[own_2][i_1];
                }
            }
        }
    }
}
