// Generated from write.comp by scripts/metal-shaders. Do not edit.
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

constant int KEY_ROUNDS = CONSTANT_7;
constant int VALUE_ROUNDS = CONSTANT_20;
constant int _695 = (KEY_SIZE + VALUE_SIZE);
constant bool _715 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _715 ? KEY_WIDTH : VALUE_WIDTH;
constant uint _717 = CONSTANT_0;
constant uint _719 = uint(CONSTANT_0);
constant int THREADS = int(_719 + 0u);
constant int _721 = (WIDEST + THREADS);
constant int _722 = (_721 - 1);
constant int SHARES = (_722 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

struct Tables
{
    uint tables[1];
};

constant int _826 = (WIDEST / 4);
constant int _827 = (_826 + THREADS);
constant int _828 = (_827 - 1);
constant int QUAD_SHARES = (_828 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int TRELLIS_WIDTH = CONSTANT_29;
constant int _1500 = (TRELLIS_WIDTH / 8);
constant int _1501 = (_1500 * 64);
constant bool _1502 = (_1501 > 1);
constant int _1503 = (TRELLIS_WIDTH / 8);
constant int _1504 = (_1503 * 64);
constant int _1505 = _1502 ? _1504 : 1;
constant int CANDIDATES = CONSTANT_28;
constant int _1668 = (4 * CANDIDATES);
constant int QUADS = (WIDEST / 4);
constant int _1670 = (_1668 * QUADS);
constant int _1684 = (4 * CANDIDATES);
constant bool _1685 = (KEY_BLOCKS > VALUE_BLOCKS);
constant int MOST_BLOCKS = _1685 ? KEY_BLOCKS : VALUE_BLOCKS;
constant int _1687 = (_1684 * MOST_BLOCKS);
constant int KEY_SCALE_RULE = CONSTANT_6;
constant int VALUE_SCALE_RULE = CONSTANT_19;
constant int KEY_SCALES_LINE = CONSTANT_5;
constant int VALUE_SCALES_LINE = CONSTANT_18;

struct Words
{
    uint words[1];
};

struct Cells
{
    int2 cells[1];
};

constant int SIDES = CONSTANT_27;

static inline __attribute__((always_inline))
int long_index(thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups)
{
    return int((gl_WorkGroupID.z * gl_NumWorkGroups.y) + gl_WorkGroupID.y);
}

static inline __attribute__((always_inline))
int size_of(thread const int& side)
{
    return (side == 0) ? KEY_SIZE : VALUE_SIZE;
}

static inline __attribute__((always_inline))
float given(thread const int& side, thread const int& head, thread const int& token, thread const int& at, const device KeyRows& v_543, constant Arguments& arguments, const device ValueRows& v_569)
{
    float _537;
    if (side == 0)
    {
        _537 = v_543.key_rows[((arguments.key_first + (token * arguments.key_token_stride)) + (head * arguments.key_head_stride)) + at];
    }
    else
    {
        _537 = v_569.value_rows[((arguments.value_first + (token * arguments.value_token_stride)) + (head * arguments.value_head_stride)) + at];
    }
    return _537;
}

static inline __attribute__((always_inline))
int tile_of(thread const int& side, thread const int& head, thread const int& number, constant Arguments& arguments)
{
    int tile = max(number, 0) / 64;
    int stream = tile / arguments.tiles;
    return (((((stream * (arguments.heads - 1)) + head) * arguments.tiles) + tile) * arguments.tile_lines) + (side * arguments.key_lines);
}

static inline __attribute__((always_inline))
bool is_coded(thread const int& side)
{
    return ((side == 0) ? KEY_PART_0 : VALUE_PART_0) != 0;
}

static inline __attribute__((always_inline))
float limited(thread const float& x, thread const float& limit)
{
    float _516;
    if (abs(x) <= limit)
    {
        _516 = x;
    }
    else
    {
        float _524;
        if (x < 0.0)
        {
            _524 = -limit;
        }
        else
        {
            _524 = limit;
        }
        _516 = _524;
    }
    return _516;
}

static inline __attribute__((always_inline))
void store_half(thread const int& side, thread const int& head, thread const int& number, thread const int& at, thread const float& value, constant Arguments& arguments, device Halves& v_652)
{
    int cell = number & 63;
    int _631;
    if (side == 0)
    {
        _631 = (at * 64) + cell;
    }
    else
    {
        _631 = (cell * VALUE_SIZE) + at;
    }
    int index = _631;
    if (number >= 0)
    {
        int param = side;
        int param_1 = head;
        int param_2 = number;
        float param_3 = value;
        float param_4 = 65504.0;
        v_652.halves[(32 * tile_of(param, param_1, param_2, arguments)) + index] = ushort(as_type<uint>(half2(float2(limited(param_3, param_4), 0.0))));
    }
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
void load_conditioning(thread const int& side, thread const int& head, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_737, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_800, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _695) + ((side == 0) ? 0 : KEY_SIZE));
    int _708 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _708; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_737.conditioning[first + at]);
            means[own] = v_737.conditioning[(first + size) + at];
            gains[own] = v_737.conditioning[(first + (2 * size)) + at];
        }
    }
    int _778 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _778; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_800.tables[rotation_table(param_2) + at_1];
        }
    }
    int _819 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _819; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_800.tables[rotation_table(param_4) + (4 * quad)];
        }
    }
}

static inline __attribute__((always_inline))
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, thread uint3& gl_LocalInvocationID, const device Tables& v_800, threadgroup float (&row)[WIDEST])
{
    int param = side;
    int width = width_of(param);
    int _1086 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> sums;
    int _1118;
    for (int own = 0, at = _1086; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = 0.0;
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _1118 = ((3 - _step) * width) + other;
                }
                else
                {
                    _1118 = ((3 + _step) * width) + at;
                }
                int entry = _1118;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (as_type<float>(v_800.tables[rotation_table(param_1) + entry]) * row[other]);
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1170 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1170; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < width)
        {
            row[at_1] = sums[own_1];
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void multiply_signs(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, threadgroup float (&row)[WIDEST])
{
    int _860 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _860; own < SHARES; own++, at += THREADS)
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
void two_stages(thread const int& stage, thread const int& stages, thread const int& first, thread const int& quad, threadgroup float (&row)[WIDEST])
{
    int _distance = 1 << min(stage, (stages - 2));
    int at = (first + (quad & (_distance - 1))) + (4 * (quad & (-_distance)));
    float a = row[at];
    float b = row[at + _distance];
    float c = row[at + (2 * _distance)];
    float d = row[at + (3 * _distance)];
    if ((stage + 1) < stages)
    {
        float low = a + b;
        float high = c + d;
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
void butterflies(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[WIDEST])
{
    for (int stage = 0; stage < ((side == 0) ? KEY_STAGES : VALUE_STAGES); stage += 2)
    {
        int _1022 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _1022; own < QUAD_SHARES; own++, quad += THREADS)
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
void rotate(thread const int& side, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_800, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[WIDEST], thread spvUnsafeArray<float, SHARES>& held)
{
    int param = side;
    int param_1 = side;
    bool sketch = width_of(param) > size_of(param_1);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1204 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _1204; own < SHARES; own++, at += THREADS)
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
        multiply_banded(param_5, param_6, gl_LocalInvocationID, v_800, row);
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
float4 four_values(thread const int& quad, threadgroup float (&row)[WIDEST])
{
    return float4(row[4 * quad], row[(4 * quad) + 1], row[(4 * quad) + 2], row[(4 * quad) + 3]);
}

static inline __attribute__((always_inline))
Part part_of(thread const int& side, thread const int& part)
{
    int _249;
    if (part == 0)
    {
        _249 = (side == 0) ? KEY_PART_0 : VALUE_PART_0;
    }
    else
    {
        int _259;
        if (part == 1)
        {
            _259 = (side == 0) ? KEY_PART_1 : VALUE_PART_1;
        }
        else
        {
            int _271;
            if (part == 2)
            {
                _271 = (side == 0) ? KEY_PART_2 : VALUE_PART_2;
            }
            else
            {
                _271 = (side == 0) ? KEY_PART_3 : VALUE_PART_3;
            }
            _259 = _271;
        }
        _249 = _259;
    }
    int word = _249;
    return Part{ (word >> 0) & 127, (word >> 7) & 127, (word >> 14) & 15, ((word >> 18) & 1) != 0, (word >> 19) & 4095, ((side == 0) ? KEY_TABLE : VALUE_TABLE) + (part * 35) };
}

static inline __attribute__((always_inline))
bool holds(thread const Part& part, thread const int& slab)
{
    bool _326 = slab >= part.first_slab;
    bool _333;
    if (_326)
    {
        _333 = slab < part.end_slab;
    }
    else
    {
        _333 = _326;
    }
    return _333;
}

static inline __attribute__((always_inline))
bool is_part_of(thread const int& side, thread const Part& part, thread const int& slab)
{
    bool _338 = part.bits > 0;
    bool _359;
    if (_338)
    {
        bool _349 = (part.end_slab - part.first_slab) == ((side == 0) ? KEY_SLABS : VALUE_SLABS);
        bool _358;
        if (!_349)
        {
            Part param = part;
            int param_1 = slab;
            _358 = holds(param, param_1);
        }
        else
        {
            _358 = _349;
        }
        _359 = _358;
    }
    else
    {
        _359 = _338;
    }
    return _359;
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
float code_word(thread const int& part, thread const int& word, threadgroup uint (&codes)[140])
{
    return as_type<float>(codes[(part * 35) + word]);
}

static inline __attribute__((always_inline))
void set_terms(thread const int& quad, thread const float4& terms, threadgroup float (&quad_terms)[_1670])
{
    for (int i = 0; i < 4; i++)
    {
        quad_terms[(4 * quad) + i] = terms[i];
    }
}

static inline __attribute__((always_inline))
int block_of(thread const int& side, thread const int& slab)
{
    int _421;
    if (((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS) == 1)
    {
        _421 = 0;
    }
    else
    {
        _421 = int(popcount(uint((side == 0) ? KEY_BLOCK_STARTS : VALUE_BLOCK_STARTS) << uint(31 - min(slab, 31)))) - 1;
    }
    return _421;
}

static inline __attribute__((always_inline))
void reduce_blocks(thread const int& side, thread const int& sets, thread uint3& gl_LocalInvocationID, threadgroup float (&quad_terms)[_1670], threadgroup float (&block_terms)[_1687])
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1716 = int(gl_LocalInvocationID.x);
    float _1770;
    for (int item = _1716; item < ((4 * sets) * ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS)); item += THREADS)
    {
        int set = (item >> 2) / ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS);
        int block = (item >> 2) % ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS);
        int component = item & 3;
        float sum = 0.0;
        float largest = 0.0;
        for (int quad = 0; quad < (4 * ((side == 0) ? KEY_SLABS : VALUE_SLABS)); quad++)
        {
            int param = side;
            int param_1 = quad / 4;
            if (block_of(param, param_1) == block)
            {
                _1770 = quad_terms[(4 * ((set * QUADS) + quad)) + component];
            }
            else
            {
                _1770 = 0.0;
            }
            float term = _1770;
            sum += term;
            largest = fast::max(largest, term);
        }
        block_terms[(4 * ((set * MOST_BLOCKS) + block)) + component] = (component == 3) ? largest : sum;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
float4 terms_of(thread const int& block, threadgroup float (&block_terms)[_1687])
{
    return float4(block_terms[4 * block], block_terms[(4 * block) + 1], block_terms[(4 * block) + 2], block_terms[(4 * block) + 3]);
}

static inline __attribute__((always_inline))
uint to_bf16(thread const float& x)
{
    uint bits = as_type<uint>(x);
    return ((bits + 32767u) + ((bits >> uint(16)) & 1u)) >> uint(16);
}

static inline __attribute__((always_inline))
void measure_blocks(thread const int& side, thread uint3& gl_LocalInvocationID, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&quad_terms)[_1670], threadgroup float (&block_terms)[_1687], threadgroup float2 (&block_notes)[MOST_BLOCKS])
{
    int quad = int(gl_LocalInvocationID.x);
    for (;;)
    {
        int param = side;
        int _1868 = width_of(param);
        int _1869 = _1868 / 4;
        if (quad < _1869)
        {
            int param_1 = quad;
            float4 y = four_values(param_1, row);
            int param_2 = side;
            int param_3 = quad / 4;
            int param_4 = part_number(param_2, param_3);
            int param_5 = 32;
            float weight = code_word(param_4, param_5, codes);
            int param_6 = quad;
            float4 param_7 = float4(dot(y, y), weight * dot(y, y), 4.0, fast::max(fast::max(abs(y.x), abs(y.y)), fast::max(abs(y.z), abs(y.w))));
            set_terms(param_6, param_7, quad_terms);
            quad += THREADS;
            continue;
        }
        else
        {
            break;
        }
    }
    int param_8 = side;
    int param_9 = 1;
    reduce_blocks(param_8, param_9, gl_LocalInvocationID, quad_terms, block_terms);
    if (int(gl_LocalInvocationID.x) < ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS))
    {
        int param_10 = int(gl_LocalInvocationID.x);
        float4 terms = terms_of(param_10, block_terms);
        float param_11 = fast::max(terms.w, 1.0000000031710768509710513471353e-30) / 127.0;
        float largest = as_type<float>(to_bf16(param_11) << uint(16));
        float _1961;
        if (((side == 0) ? KEY_SCALE_RULE : VALUE_SCALE_RULE) == 0)
        {
            _1961 = largest;
        }
        else
        {
            _1961 = fast::max(sqrt(terms.x / terms.z), 9.9999996826552253889678874634872e-21);
        }
        block_notes[int(gl_LocalInvocationID.x)] = float2(terms.y, _1961);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
int nearest(thread const int& side, thread const int& part, thread const int& bits, thread const float& y, threadgroup float (&thresholds)[128])
{
    int symbol = 0;
    int param = side;
    int param_1 = 0;
    int _1623 = min(part_of(param, param_1).bits, 5) - 1;
    for (int bit = _1623; bit >= 0; bit--)
    {
        int next = symbol + (1 << bit);
        bool _1638 = bit < bits;
        bool _1650;
        if (_1638)
        {
            _1650 = y >= thresholds[(part * 32) + next];
        }
        else
        {
            _1650 = _1638;
        }
        symbol = _1650 ? next : symbol;
    }
    return symbol;
}

static inline __attribute__((always_inline))
float2 products(thread const int& part, thread const float4& y, thread const float4& level0, threadgroup uint (&codes)[140])
{
    int param = part;
    int param_1 = 32;
    return float2(dot(y, level0), dot(level0, level0)) * code_word(param, param_1, codes);
}

static inline __attribute__((always_inline))
void search_scales(thread const int& side, thread uint3& gl_LocalInvocationID, const device Tables& v_800, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&thresholds)[128], threadgroup float (&quad_terms)[_1670], threadgroup float (&block_terms)[_1687], threadgroup float2 (&block_notes)[MOST_BLOCKS], threadgroup float (&candidates)[CANDIDATES])
{
    int param = side;
    int quads = width_of(param) / 4;
    float steps = as_type<float>(v_800.tables[CANDIDATES]);
    int _1990 = int(gl_LocalInvocationID.x);
    float4 level0;
    for (int item = _1990; item < (CANDIDATES * quads); item += THREADS)
    {
        int candidate = item / quads;
        int quad = item % quads;
        int param_1 = side;
        int param_2 = quad / 4;
        int number = part_number(param_1, param_2);
        int param_3 = side;
        int param_4 = number;
        Part part = part_of(param_3, param_4);
        float factor = 1.0 / candidates[candidate];
        int param_5 = side;
        int param_6 = quad / 4;
        float rms = ((threadgroup float*)&block_notes[block_of(param_5, param_6)])[1u];
        int param_7 = quad;
        float4 y = fast::min(rint(abs(four_values(param_7, row)) * (steps / rms)), float4(255.0)) / float4(steps);
        for (int i = 0; i < 4; i++)
        {
            int param_8 = side;
            int param_9 = number;
            int param_10 = part.bits;
            float param_11 = y[i] * factor;
            int param_12 = number;
            int param_13 = nearest(param_8, param_9, param_10, param_11, thresholds);
            level0[i] = code_word(param_12, param_13, codes);
        }
        bool _2094;
        if (!bool(part.trellis))
        {
            _2094 = part.bits == 1;
        }
        else
        {
            _2094 = bool(part.trellis);
        }
        bool forbids_search = _2094;
        int param_14 = number;
        float4 param_15 = y;
        float4 param_16 = level0;
        int param_17 = (candidate * QUADS) + quad;
        float4 param_18 = float4(products(param_14, param_15, param_16, codes), 0.0, float(forbids_search));
        set_terms(param_17, param_18, quad_terms);
    }
    int param_19 = side;
    int param_20 = CANDIDATES;
    reduce_blocks(param_19, param_20, gl_LocalInvocationID, quad_terms, block_terms);
    bool _2126 = int(gl_LocalInvocationID.x) < ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS);
    bool _2136;
    if (_2126)
    {
        int param_21 = int(gl_LocalInvocationID.x);
        _2136 = terms_of(param_21, block_terms).w == 0.0;
    }
    else
    {
        _2136 = _2126;
    }
    if (_2136)
    {
        float best = 0.0;
        float multiple = 1.0;
        float _2172;
        for (int candidate_1 = 0; candidate_1 < CANDIDATES; candidate_1++)
        {
            int param_22 = (candidate_1 * MOST_BLOCKS) + int(gl_LocalInvocationID.x);
            float2 terms = terms_of(param_22, block_terms).xy;
            float explained = terms.x * (terms.x / terms.y);
            if (explained > best)
            {
                _2172 = candidates[candidate_1];
            }
            else
            {
                _2172 = multiple;
            }
            multiple = _2172;
            best = fast::max(best, explained);
        }
        int _2188 = int(gl_LocalInvocationID.x);
        ((threadgroup float*)&block_notes[_2188])[1u] *= multiple;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
uint trellis_flip(thread const uint& nibbles, thread const uint& symbol)
{
    return (nibbles >> (4u * symbol)) & 15u;
}

static inline __attribute__((always_inline))
float branch_level(thread const int& number, thread const int& symbol, thread const int& last, thread const int& before_last, threadgroup uint (&codes)[140])
{
    uint param = codes[(number * 35) + 33];
    uint param_1 = uint(last);
    uint param_2 = codes[(number * 35) + 34];
    uint param_3 = uint(before_last);
    uint flip = trellis_flip(param, param_1) ^ trellis_flip(param_2, param_3);
    int param_4 = number;
    int param_5 = (2 * symbol) ^ int(flip);
    return code_word(param_4, param_5, codes);
}

static inline __attribute__((always_inline))
void follow_trellis(thread const int& number, thread const Part& part, thread uint3& gl_LocalInvocationID, threadgroup uint (&codes)[140], threadgroup float (&path_errors)[128], threadgroup float (&levels)[WIDEST], threadgroup uint (&path_choices)[_1505], threadgroup uint (&symbols)[WIDEST])
{
    int count = 1 << part.bits;
    int first = part.first_slab * 16;
    int steps = (part.end_slab - part.first_slab) * 16;
    int last = (int(gl_LocalInvocationID.x) >> part.bits) & (count - 1);
    int symbol = int(gl_LocalInvocationID.x) & (count - 1);
    bool has_state = int(gl_LocalInvocationID.x) < (count * count);
    spvUnsafeArray<float, 8> branches;
    for (int before = 0; before < count; before++)
    {
        int param = number;
        int param_1 = symbol;
        int param_2 = last;
        int param_3 = before;
        branches[before] = branch_level(param, param_1, param_2, param_3, codes);
    }
    if (has_state)
    {
        path_errors[int(gl_LocalInvocationID.x)] = (int(gl_LocalInvocationID.x) == 0) ? 0.0 : 999999995904.0;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint choices = 0u;
    uint _1465;
    for (int _step = 0; _step < steps; _step++)
    {
        if (has_state)
        {
            float least = 1000000015047466219876688855040.0;
            uint choice = 0u;
            for (int before_1 = 0; before_1 < count; before_1++)
            {
                float miss = levels[first + _step] - branches[before_1];
                float error = path_errors[(((_step & 1) * 64) + (before_1 * count)) + last] + (miss * miss);
                if (error < least)
                {
                    _1465 = uint(before_1);
                }
                else
                {
                    _1465 = choice;
                }
                choice = _1465;
                least = fast::min(least, error);
            }
            path_errors[(((~_step) & 1) * 64) + int(gl_LocalInvocationID.x)] = least;
            choices = (choices >> uint(4)) | (choice << uint(28));
            if ((_step & 7) == 7)
            {
                path_choices[((_step / 8) * 64) + int(gl_LocalInvocationID.x)] = choices;
            }
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (int(gl_LocalInvocationID.x) == 0)
    {
        int state = 0;
        for (int other = 1; other < (count * count); other++)
        {
            state = (path_errors[other] < path_errors[state]) ? other : state;
        }
        int _1552 = steps - 1;
        for (int _step_1 = _1552; _step_1 >= 0; _step_1--)
        {
            int before_2 = int((path_choices[((_step_1 / 8) * 64) + state] >> uint(4 * (_step_1 & 7))) & 15u);
            symbols[first + _step_1] = uint(state & (count - 1));
            int param_4 = number;
            int param_5 = state & (count - 1);
            int param_6 = state >> part.bits;
            int param_7 = before_2;
            levels[first + _step_1] = branch_level(param_4, param_5, param_6, param_7, codes);
            state = (before_2 * count) + (state >> part.bits);
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void choose_symbols(thread const int& side, thread uint3& gl_LocalInvocationID, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&path_errors)[128], threadgroup float (&levels)[WIDEST], threadgroup uint (&path_choices)[_1505], threadgroup uint (&symbols)[WIDEST], threadgroup float (&thresholds)[128], threadgroup float2 (&block_notes)[MOST_BLOCKS])
{
    int _2198 = int(gl_LocalInvocationID.x);
    int _2243;
    float _2277;
    for (int own = 0, at = _2198; own < SHARES; own++, at += THREADS)
    {
        int param = side;
        if (at < width_of(param))
        {
            int param_1 = side;
            int param_2 = at / 16;
            int number = part_number(param_1, param_2);
            int param_3 = side;
            int param_4 = number;
            Part part = part_of(param_3, param_4);
            int param_5 = side;
            int param_6 = at / 16;
            float y = row[at] / ((threadgroup float*)&block_notes[block_of(param_5, param_6)])[1u];
            if (part.bits == 8)
            {
                _2243 = int(rint(y)) & 255;
            }
            else
            {
                int param_7 = side;
                int param_8 = number;
                int param_9 = part.bits;
                float param_10 = y;
                _2243 = nearest(param_7, param_8, param_9, param_10, thresholds);
            }
            int symbol = _2243;
            symbols[at] = uint(symbol);
            bool _2276;
            if (!bool(part.trellis))
            {
                _2276 = part.bits == 8;
            }
            else
            {
                _2276 = bool(part.trellis);
            }
            if (_2276)
            {
                _2277 = y;
            }
            else
            {
                int param_11 = number;
                int param_12 = symbol;
                _2277 = code_word(param_11, param_12, codes);
            }
            levels[at] = _2277;
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param_13 = side;
    int param_14 = 0;
    if (part_of(param_13, param_14).trellis)
    {
        int param_15 = side;
        int param_16 = 0;
        int param_17 = 0;
        Part param_18 = part_of(param_15, param_16);
        follow_trellis(param_17, param_18, gl_LocalInvocationID, codes, path_errors, levels, path_choices, symbols);
    }
    int param_19 = side;
    int param_20 = 1;
    if (part_of(param_19, param_20).trellis)
    {
        int param_21 = side;
        int param_22 = 1;
        int param_23 = 1;
        Part param_24 = part_of(param_21, param_22);
        follow_trellis(param_23, param_24, gl_LocalInvocationID, codes, path_errors, levels, path_choices, symbols);
    }
    int param_25 = side;
    int param_26 = 2;
    if (part_of(param_25, param_26).trellis)
    {
        int param_27 = side;
        int param_28 = 2;
        int param_29 = 2;
        Part param_30 = part_of(param_27, param_28);
        follow_trellis(param_29, param_30, gl_LocalInvocationID, codes, path_errors, levels, path_choices, symbols);
    }
    int param_31 = side;
    int param_32 = 3;
    if (part_of(param_31, param_32).trellis)
    {
        int param_33 = side;
        int param_34 = 3;
        int param_35 = 3;
        Part param_36 = part_of(param_33, param_34);
        follow_trellis(param_35, param_36, gl_LocalInvocationID, codes, path_errors, levels, path_choices, symbols);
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
    bool _443 = part.bits == 3;
    bool _451;
    if (!_443)
    {
        _451 = part.bits == 5;
    }
    else
    {
        _451 = _443;
    }
    int _452;
    if (_451)
    {
        _452 = part.bits - 1;
    }
    else
    {
        _452 = part.bits;
    }
    return _452;
}

static inline __attribute__((always_inline))
uint plane_mask(thread const int& width)
{
    return ((1u << uint(width)) - 1u) * 16843009u;
}

static inline __attribute__((always_inline))
void store_plane(thread const int& line, thread const int& word, thread const int& vector, thread const int& width, thread const uint& bits, thread const uint& bytes, device Words& v_2523)
{
    int at = (16 * (line + ((vector * width) / 8))) + word;
    int shift = (vector * width) & 7;
    int param = width;
    uint mask = plane_mask(param) & bytes;
    uint _2530 = atomic_fetch_and_explicit((device atomic_uint*)&v_2523.words[at], ~(mask << uint(shift)), memory_order_relaxed);
    uint _2538 = atomic_fetch_or_explicit((device atomic_uint*)&v_2523.words[at], (bits & mask) << uint(shift), memory_order_relaxed);
}

static inline __attribute__((always_inline))
void store_symbols(thread const int& side, thread const int& tile, thread const int& cell, thread uint3& gl_LocalInvocationID, threadgroup uint (&symbols)[WIDEST], device Words& v_2523)
{
    int together = (side == 0) ? 4 : 1;
    int byte = 8 * (cell / 16);
    int at = together * int(gl_LocalInvocationID.x);
    int _2590;
    int _2605;
    uint _2617;
    uint _2652;
    for (;;)
    {
        int param = side;
        int _2561 = width_of(param);
        if (at < _2561)
        {
            int param_1 = side;
            int param_2 = at / 16;
            int param_3 = side;
            int param_4 = part_number(param_1, param_2);
            Part part = part_of(param_3, param_4);
            Part param_5 = part;
            int param_6 = at / 16;
            int line = tile + slab_line(param_5, param_6);
            Part param_7 = part;
            int width = low_width(param_7);
            if (side == 0)
            {
                _2590 = (at % 16) + (cell / 16);
            }
            else
            {
                _2590 = cell % 16;
            }
            int vector = _2590;
            if (side == 0)
            {
                _2605 = cell % 16;
            }
            else
            {
                _2605 = at % 16;
            }
            int word = _2605;
            if (side == 0)
            {
                _2617 = ((symbols[at] | (symbols[at + 1] << uint(8))) | (symbols[at + 2] << uint(16))) | (symbols[at + 3] << uint(24));
            }
            else
            {
                _2617 = symbols[at] << uint(byte);
            }
            uint bits = _2617;
            if (side == 0)
            {
                _2652 = 4294967295u;
            }
            else
            {
                _2652 = 255u << uint(byte);
            }
            uint bytes = _2652;
            int param_8 = line;
            int param_9 = word;
            int param_10 = vector;
            int param_11 = width;
            uint param_12 = bits;
            uint param_13 = bytes;
            store_plane(param_8, param_9, param_10, param_11, param_12, param_13, v_2523);
            if (part.bits > width)
            {
                int param_14 = line + (2 * width);
                int param_15 = word;
                int param_16 = vector;
                int param_17 = 1;
                uint param_18 = bits >> uint(width);
                uint param_19 = bytes;
                store_plane(param_14, param_15, param_16, param_17, param_18, param_19, v_2523);
            }
            at += (together * THREADS);
            continue;
        }
        else
        {
            break;
        }
    }
}

static inline __attribute__((always_inline))
void store_scales(thread const int& side, thread const int& tile, thread const int& cell, device Halves& v_652, thread uint3& gl_LocalInvocationID, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&levels)[WIDEST], threadgroup float (&quad_terms)[_1670], threadgroup float (&block_terms)[_1687], threadgroup float2 (&block_notes)[MOST_BLOCKS])
{
    int quad = int(gl_LocalInvocationID.x);
    for (;;)
    {
        int param = side;
        int _2361 = width_of(param);
        int _2362 = _2361 / 4;
        if (quad < _2362)
        {
            float4 level0 = float4(levels[4 * quad], levels[(4 * quad) + 1], levels[(4 * quad) + 2], levels[(4 * quad) + 3]);
            int param_1 = side;
            int param_2 = quad / 4;
            int param_3 = quad;
            int param_4 = part_number(param_1, param_2);
            float4 param_5 = four_values(param_3, row);
            float4 param_6 = level0;
            int param_7 = quad;
            float4 param_8 = float4(products(param_4, param_5, param_6, codes), 0.0, 0.0);
            set_terms(param_7, param_8, quad_terms);
            quad += THREADS;
            continue;
        }
        else
        {
            break;
        }
    }
    int param_9 = side;
    int param_10 = 1;
    reduce_blocks(param_9, param_10, gl_LocalInvocationID, quad_terms, block_terms);
    if (int(gl_LocalInvocationID.x) < ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS))
    {
        int rule = (side == 0) ? KEY_SCALE_RULE : VALUE_SCALE_RULE;
        int param_11 = int(gl_LocalInvocationID.x);
        float2 terms = terms_of(param_11, block_terms).xy;
        float2 notes = block_notes[int(gl_LocalInvocationID.x)];
        float _2441;
        if (rule == 0)
        {
            _2441 = notes.y;
        }
        else
        {
            float _2449;
            if (rule == 1)
            {
                _2449 = terms.x / terms.y;
            }
            else
            {
                float _2460;
                if (rule == 2)
                {
                    _2460 = sqrt(notes.x / terms.y);
                }
                else
                {
                    _2460 = notes.x / fast::max(terms.x, 1.0000000031710768509710513471353e-30);
                }
                _2449 = _2460;
            }
            _2441 = _2449;
        }
        float scale = _2441;
        float param_12 = scale;
        v_652.halves[((32 * (tile + ((side == 0) ? KEY_SCALES_LINE : VALUE_SCALES_LINE))) + (64 * int(gl_LocalInvocationID.x))) + cell] = ushort(to_bf16(param_12));
    }
}

static inline __attribute__((always_inline))
void encode(thread const int& side, thread const int& head, thread const int& token, const device KeyRows& v_543, constant Arguments& arguments, const device ValueRows& v_569, device Halves& v_652, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_737, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_800, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[WIDEST], thread spvUnsafeArray<float, SHARES>& held, threadgroup uint (&codes)[140], threadgroup float (&path_errors)[128], threadgroup float (&levels)[WIDEST], threadgroup uint (&path_choices)[_1505], threadgroup uint (&symbols)[WIDEST], threadgroup float (&thresholds)[128], threadgroup float (&quad_terms)[_1670], threadgroup float (&block_terms)[_1687], threadgroup float2 (&block_notes)[MOST_BLOCKS], threadgroup float (&candidates)[CANDIDATES], device Words& v_2523, const device Cells& v_2740)
{
    int _2705 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _2705; own < SHARES; own++, at += THREADS)
    {
        int param = side;
        if (at < size_of(param))
        {
            int param_1 = side;
            int param_2 = head;
            int param_3 = token;
            int param_4 = at;
            held[own] = given(param_1, param_2, param_3, param_4, v_543, arguments, v_569);
        }
    }
    int number = ((device int*)&v_2740.cells[token])[0u];
    int cell = number & 63;
    int param_5 = side;
    int param_6 = head;
    int param_7 = number;
    int tile = tile_of(param_5, param_6, param_7, arguments);
    int param_8 = side;
    if (!is_coded(param_8))
    {
        int _2766 = int(gl_LocalInvocationID.x);
        for (int own_1 = 0, at_1 = _2766; own_1 < SHARES; own_1++, at_1 += THREADS)
        {
            int param_9 = side;
            if (at_1 < size_of(param_9))
            {
                int param_10 = side;
                int param_11 = head;
                int param_12 = number;
                int param_13 = at_1;
                float param_14 = held[own_1];
                store_half(param_10, param_11, param_12, param_13, param_14, arguments, v_652);
            }
        }
        return;
    }
    int param_15 = side;
    int param_16 = head;
    load_conditioning(param_15, param_16, gl_LocalInvocationID, channels, v_737, means, gains, spans, v_800, quad_spans);
    for (int first = 0; first < 140; first += THREADS)
    {
        int word = first + int(gl_LocalInvocationID.x);
        int level0 = (((side == 0) ? KEY_TABLE : VALUE_TABLE) + ((word >> 5) * 35)) + (word & 31);
        if (word < 140)
        {
            codes[word] = v_800.tables[((side == 0) ? KEY_TABLE : VALUE_TABLE) + word];
        }
        if (word < 128)
        {
            thresholds[word] = 0.5 * (as_type<float>(v_800.tables[level0 - 1]) + as_type<float>(v_800.tables[level0]));
        }
    }
    if (int(gl_LocalInvocationID.x) < CANDIDATES)
    {
        candidates[int(gl_LocalInvocationID.x)] = as_type<float>(v_800.tables[int(gl_LocalInvocationID.x)]);
    }
    int _2883 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, at_2 = _2883; own_2 < SHARES; own_2++, at_2 += THREADS)
    {
        int param_17 = side;
        if (at_2 < size_of(param_17))
        {
            row[at_2] = held[own_2];
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _2911 = int(gl_LocalInvocationID.x);
    for (int own_3 = 0, at_3 = _2911; own_3 < SHARES; own_3++, at_3 += THREADS)
    {
        int param_18 = side;
        if (at_3 < size_of(param_18))
        {
            float param_19 = (row[channels[own_3]] - means[own_3]) * gains[own_3];
            float param_20 = 999999995904.0;
            held[own_3] = limited(param_19, param_20);
        }
    }
    int param_21 = side;
    rotate(param_21, gl_LocalInvocationID, spans, v_800, quad_spans, row, held);
    int param_22 = side;
    measure_blocks(param_22, gl_LocalInvocationID, row, codes, quad_terms, block_terms, block_notes);
    if (((side == 0) ? KEY_SCALE_RULE : VALUE_SCALE_RULE) != 0)
    {
        int param_23 = side;
        search_scales(param_23, gl_LocalInvocationID, v_800, row, codes, thresholds, quad_terms, block_terms, block_notes, candidates);
    }
    int param_24 = side;
    choose_symbols(param_24, gl_LocalInvocationID, row, codes, path_errors, levels, path_choices, symbols, thresholds, block_notes);
    if (number >= 0)
    {
        int param_25 = side;
        int param_26 = tile;
        int param_27 = cell;
        store_symbols(param_25, param_26, param_27, gl_LocalInvocationID, symbols, v_2523);
        int param_28 = side;
        int param_29 = tile;
        int param_30 = cell;
        store_scales(param_28, param_29, param_30, v_652, gl_LocalInvocationID, row, codes, levels, quad_terms, block_terms, block_notes);
    }
}

kernel void main0(constant Arguments& arguments [[buffer(ARGUMENTS)]], const device Tables& v_800 [[buffer(0)]], const device KeyRows& v_543 [[buffer(1)]], const device ValueRows& v_569 [[buffer(2)]], const device Conditioning& v_737 [[buffer(3)]], const device Cells& v_2740 [[buffer(4)]], device Words& v_2523 [[buffer(5)]], device Halves& v_652 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    threadgroup float row[WIDEST];
    threadgroup uint codes[140];
    threadgroup float path_errors[128];
    threadgroup float levels[WIDEST];
    threadgroup uint path_choices[_1505];
    threadgroup uint symbols[WIDEST];
    threadgroup float thresholds[128];
    threadgroup float quad_terms[_1670];
    threadgroup float block_terms[_1687];
    threadgroup float2 block_notes[MOST_BLOCKS];
    threadgroup float candidates[CANDIDATES];
    spvUnsafeArray<int, SHARES> channels;
    spvUnsafeArray<float, SHARES> means;
    spvUnsafeArray<float, SHARES> gains;
    spvUnsafeArray<uint, SHARES> spans;
    spvUnsafeArray<uint, QUAD_SHARES> quad_spans;
    spvUnsafeArray<float, SHARES> held;
    if (long_index(gl_WorkGroupID, gl_NumWorkGroups) < arguments.tokens)
    {
        int head = int(gl_WorkGroupID.x) / SIDES;
        if ((int(gl_WorkGroupID.x) % SIDES) == 0)
        {
            int param = 0;
            int param_1 = head;
            int param_2 = long_index(gl_WorkGroupID, gl_NumWorkGroups);
            encode(param, param_1, param_2, v_543, arguments, v_569, v_652, gl_LocalInvocationID, channels, v_737, means, gains, spans, v_800, quad_spans, row, held, codes, path_errors, levels, path_choices, symbols, thresholds, quad_terms, block_terms, block_notes, candidates, v_2523, v_2740);
        }
        else
        {
            int param_3 = 1;
            int param_4 = head;
            int param_5 = long_index(gl_WorkGroupID, gl_NumWorkGroups);
            encode(param_3, param_4, param_5, v_543, arguments, v_569, v_652, gl_LocalInvocationID, channels, v_737, means, gains, spans, v_800, quad_spans, row, held, codes, path_errors, levels, path_choices, symbols, thresholds, quad_terms, block_terms, block_notes, candidates, v_2523, v_2740);
        }
    }
}
