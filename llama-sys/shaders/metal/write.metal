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
constant int _712 = (KEY_SIZE + VALUE_SIZE);
constant bool _731 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _731 ? KEY_WIDTH : VALUE_WIDTH;
constant uint _733 = CONSTANT_0;
constant uint _735 = uint(CONSTANT_0);
constant int THREADS = int(_735 + 0u);
constant int _737 = (WIDEST + THREADS);
constant int _738 = (_737 - 1);
constant int SHARES = (_738 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

struct Tables
{
    uint tables[1];
};

constant int _842 = (WIDEST / 4);
constant int _843 = (_842 + THREADS);
constant int _844 = (_843 - 1);
constant int QUAD_SHARES = (_844 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int TRELLIS_WIDTH = CONSTANT_29;
constant int _1516 = (TRELLIS_WIDTH / 8);
constant int _1517 = (_1516 * 64);
constant bool _1518 = (_1517 > 1);
constant int _1519 = (TRELLIS_WIDTH / 8);
constant int _1520 = (_1519 * 64);
constant int _1521 = _1518 ? _1520 : 1;
constant int CANDIDATES = CONSTANT_28;
constant int _1684 = (4 * CANDIDATES);
constant int QUADS = (WIDEST / 4);
constant int _1686 = (_1684 * QUADS);
constant int _1700 = (4 * CANDIDATES);
constant bool _1701 = (KEY_BLOCKS > VALUE_BLOCKS);
constant int MOST_BLOCKS = _1701 ? KEY_BLOCKS : VALUE_BLOCKS;
constant int _1703 = (_1700 * MOST_BLOCKS);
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
float given(thread const int& side, thread const int& head, thread const int& token, thread const int& at, const device KeyRows& v_561, constant Arguments& arguments, const device ValueRows& v_587)
{
    float _555;
    if (side == 0)
    {
        _555 = v_561.key_rows[((arguments.key_first + (token * arguments.key_token_stride)) + (head * arguments.key_head_stride)) + at];
    }
    else
    {
        _555 = v_587.value_rows[((arguments.value_first + (token * arguments.value_token_stride)) + (head * arguments.value_head_stride)) + at];
    }
    return _555;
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
void store_half(thread const int& side, thread const int& head, thread const int& number, thread const int& at, thread const float& value, constant Arguments& arguments, device Halves& v_670)
{
    int cell = number & 63;
    int _649;
    if (side == 0)
    {
        _649 = (at * 64) + cell;
    }
    else
    {
        _649 = (cell * VALUE_SIZE) + at;
    }
    int index = _649;
    if (number >= 0)
    {
        int param = side;
        int param_1 = head;
        int param_2 = number;
        float param_3 = value;
        v_670.halves[(32 * tile_of(param, param_1, param_2, arguments)) + index] = ushort(as_type<uint>(half2(float2(within_half(param_3), 0.0))));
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
void load_conditioning(thread const int& side, thread const int& head, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_753, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_816, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _712) + ((side == 0) ? 0 : KEY_SIZE));
    int _724 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _724; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_753.conditioning[first + at]);
            means[own] = v_753.conditioning[(first + size) + at];
            gains[own] = v_753.conditioning[(first + (2 * size)) + at];
        }
    }
    int _794 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _794; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_816.tables[rotation_table(param_2) + at_1];
        }
    }
    int _835 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _835; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_816.tables[rotation_table(param_4) + (4 * quad)];
        }
    }
}

static inline __attribute__((always_inline))
float limited(thread const float& x, thread const float& limit)
{
    float _1863;
    if (abs(x) <= limit)
    {
        _1863 = x;
    }
    else
    {
        float _1870;
        if (x < 0.0)
        {
            _1870 = -limit;
        }
        else
        {
            _1870 = limit;
        }
        _1863 = _1870;
    }
    return _1863;
}

static inline __attribute__((always_inline))
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, thread uint3& gl_LocalInvocationID, const device Tables& v_816, threadgroup float (&row)[WIDEST])
{
    int param = side;
    int width = width_of(param);
    int _1102 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> sums;
    int _1134;
    for (int own = 0, at = _1102; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = 0.0;
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _1134 = ((3 - _step) * width) + other;
                }
                else
                {
                    _1134 = ((3 + _step) * width) + at;
                }
                int entry = _1134;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (as_type<float>(v_816.tables[rotation_table(param_1) + entry]) * row[other]);
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1186 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1186; own_1 < SHARES; own_1++, at_1 += THREADS)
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
    int _876 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _876; own < SHARES; own++, at += THREADS)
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
        int _1038 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _1038; own < QUAD_SHARES; own++, quad += THREADS)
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
void rotate(thread const int& side, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_816, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[WIDEST], thread spvUnsafeArray<float, SHARES>& held)
{
    int param = side;
    int param_1 = side;
    bool sketch = width_of(param) > size_of(param_1);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1220 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _1220; own < SHARES; own++, at += THREADS)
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
        multiply_banded(param_5, param_6, gl_LocalInvocationID, v_816, row);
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
    int _261;
    if (part == 0)
    {
        _261 = (side == 0) ? KEY_PART_0 : VALUE_PART_0;
    }
    else
    {
        int _271;
        if (part == 1)
        {
            _271 = (side == 0) ? KEY_PART_1 : VALUE_PART_1;
        }
        else
        {
            int _283;
            if (part == 2)
            {
                _283 = (side == 0) ? KEY_PART_2 : VALUE_PART_2;
            }
            else
            {
                _283 = (side == 0) ? KEY_PART_3 : VALUE_PART_3;
            }
            _271 = _283;
        }
        _261 = _271;
    }
    int word = _261;
    return Part{ (word >> 0) & 127, (word >> 7) & 127, (word >> 14) & 15, ((word >> 18) & 1) != 0, (word >> 19) & 4095, ((side == 0) ? KEY_TABLE : VALUE_TABLE) + (part * 35) };
}

static inline __attribute__((always_inline))
bool holds(thread const Part& part, thread const int& slab)
{
    bool _338 = slab >= part.first_slab;
    bool _345;
    if (_338)
    {
        _345 = slab < part.end_slab;
    }
    else
    {
        _345 = _338;
    }
    return _345;
}

static inline __attribute__((always_inline))
bool is_part_of(thread const int& side, thread const Part& part, thread const int& slab)
{
    bool _350 = part.bits > 0;
    bool _371;
    if (_350)
    {
        bool _361 = (part.end_slab - part.first_slab) == ((side == 0) ? KEY_SLABS : VALUE_SLABS);
        bool _370;
        if (!_361)
        {
            Part param = part;
            int param_1 = slab;
            _370 = holds(param, param_1);
        }
        else
        {
            _370 = _361;
        }
        _371 = _370;
    }
    else
    {
        _371 = _350;
    }
    return _371;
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
void set_terms(thread const int& quad, thread const float4& terms, threadgroup float (&quad_terms)[_1686])
{
    for (int i = 0; i < 4; i++)
    {
        quad_terms[(4 * quad) + i] = terms[i];
    }
}

static inline __attribute__((always_inline))
int block_of(thread const int& side, thread const int& slab)
{
    int _433;
    if (((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS) == 1)
    {
        _433 = 0;
    }
    else
    {
        _433 = int(popcount(uint((side == 0) ? KEY_BLOCK_STARTS : VALUE_BLOCK_STARTS) << uint(31 - min(slab, 31)))) - 1;
    }
    return _433;
}

static inline __attribute__((always_inline))
void reduce_blocks(thread const int& side, thread const int& sets, thread uint3& gl_LocalInvocationID, threadgroup float (&quad_terms)[_1686], threadgroup float (&block_terms)[_1703])
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _1732 = int(gl_LocalInvocationID.x);
    float _1786;
    for (int item = _1732; item < ((4 * sets) * ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS)); item += THREADS)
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
                _1786 = quad_terms[(4 * ((set * QUADS) + quad)) + component];
            }
            else
            {
                _1786 = 0.0;
            }
            float term = _1786;
            sum += term;
            largest = fast::max(largest, term);
        }
        block_terms[(4 * ((set * MOST_BLOCKS) + block)) + component] = (component == 3) ? largest : sum;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
float4 terms_of(thread const int& block, threadgroup float (&block_terms)[_1703])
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
void measure_blocks(thread const int& side, thread uint3& gl_LocalInvocationID, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&quad_terms)[_1686], threadgroup float (&block_terms)[_1703], threadgroup float2 (&block_notes)[MOST_BLOCKS])
{
    int quad = int(gl_LocalInvocationID.x);
    for (;;)
    {
        int param = side;
        int _1906 = width_of(param);
        int _1907 = _1906 / 4;
        if (quad < _1907)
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
        float _1999;
        if (((side == 0) ? KEY_SCALE_RULE : VALUE_SCALE_RULE) == 0)
        {
            _1999 = largest;
        }
        else
        {
            _1999 = fast::max(sqrt(terms.x / terms.z), 9.9999996826552253889678874634872e-21);
        }
        block_notes[int(gl_LocalInvocationID.x)] = float2(terms.y, _1999);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
int nearest(thread const int& side, thread const int& part, thread const int& bits, thread const float& y, threadgroup float (&thresholds)[128])
{
    int symbol = 0;
    int param = side;
    int param_1 = 0;
    int _1639 = min(part_of(param, param_1).bits, 5) - 1;
    for (int bit = _1639; bit >= 0; bit--)
    {
        int next = symbol + (1 << bit);
        bool _1654 = bit < bits;
        bool _1666;
        if (_1654)
        {
            _1666 = y >= thresholds[(part * 32) + next];
        }
        else
        {
            _1666 = _1654;
        }
        symbol = _1666 ? next : symbol;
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
void search_scales(thread const int& side, thread uint3& gl_LocalInvocationID, const device Tables& v_816, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&thresholds)[128], threadgroup float (&quad_terms)[_1686], threadgroup float (&block_terms)[_1703], threadgroup float2 (&block_notes)[MOST_BLOCKS], threadgroup float (&candidates)[CANDIDATES])
{
    int param = side;
    int quads = width_of(param) / 4;
    float steps = as_type<float>(v_816.tables[CANDIDATES]);
    int _2028 = int(gl_LocalInvocationID.x);
    float4 level0;
    for (int item = _2028; item < (CANDIDATES * quads); item += THREADS)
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
        bool _2132;
        if (!bool(part.trellis))
        {
            _2132 = part.bits == 1;
        }
        else
        {
            _2132 = bool(part.trellis);
        }
        bool forbids_search = _2132;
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
    bool _2164 = int(gl_LocalInvocationID.x) < ((side == 0) ? KEY_BLOCKS : VALUE_BLOCKS);
    bool _2174;
    if (_2164)
    {
        int param_21 = int(gl_LocalInvocationID.x);
        _2174 = terms_of(param_21, block_terms).w == 0.0;
    }
    else
    {
        _2174 = _2164;
    }
    if (_2174)
    {
        float best = 0.0;
        float multiple = 1.0;
        float _2210;
        for (int candidate_1 = 0; candidate_1 < CANDIDATES; candidate_1++)
        {
            int param_22 = (candidate_1 * MOST_BLOCKS) + int(gl_LocalInvocationID.x);
            float2 terms = terms_of(param_22, block_terms).xy;
            float explained = terms.x * (terms.x / terms.y);
            if (explained > best)
            {
                _2210 = candidates[candidate_1];
            }
            else
            {
                _2210 = multiple;
            }
            multiple = _2210;
            best = fast::max(best, explained);
        }
        int _2226 = int(gl_LocalInvocationID.x);
        ((threadgroup float*)&block_notes[_2226])[1u] *= multiple;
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
void follow_trellis(thread const int& number, thread const Part& part, thread uint3& gl_LocalInvocationID, threadgroup uint (&codes)[140], threadgroup float (&path_errors)[128], threadgroup float (&levels)[WIDEST], threadgroup uint (&path_choices)[_1521], threadgroup uint (&symbols)[WIDEST])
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
    uint _1481;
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
                    _1481 = uint(before_1);
                }
                else
                {
                    _1481 = choice;
                }
                choice = _1481;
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
        int _1568 = steps - 1;
        for (int _step_1 = _1568; _step_1 >= 0; _step_1--)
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
void choose_symbols(thread const int& side, thread uint3& gl_LocalInvocationID, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&path_errors)[128], threadgroup float (&levels)[WIDEST], threadgroup uint (&path_choices)[_1521], threadgroup uint (&symbols)[WIDEST], threadgroup float (&thresholds)[128], threadgroup float2 (&block_notes)[MOST_BLOCKS])
{
    int _2236 = int(gl_LocalInvocationID.x);
    int _2281;
    float _2315;
    for (int own = 0, at = _2236; own < SHARES; own++, at += THREADS)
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
                _2281 = int(rint(y)) & 255;
            }
            else
            {
                int param_7 = side;
                int param_8 = number;
                int param_9 = part.bits;
                float param_10 = y;
                _2281 = nearest(param_7, param_8, param_9, param_10, thresholds);
            }
            int symbol = _2281;
            symbols[at] = uint(symbol);
            bool _2314;
            if (!bool(part.trellis))
            {
                _2314 = part.bits == 8;
            }
            else
            {
                _2314 = bool(part.trellis);
            }
            if (_2314)
            {
                _2315 = y;
            }
            else
            {
                int param_11 = number;
                int param_12 = symbol;
                _2315 = code_word(param_11, param_12, codes);
            }
            levels[at] = _2315;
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
    bool _455 = part.bits == 3;
    bool _463;
    if (!_455)
    {
        _463 = part.bits == 5;
    }
    else
    {
        _463 = _455;
    }
    int _464;
    if (_463)
    {
        _464 = part.bits - 1;
    }
    else
    {
        _464 = part.bits;
    }
    return _464;
}

static inline __attribute__((always_inline))
uint plane_mask(thread const int& width)
{
    return ((1u << uint(width)) - 1u) * 16843009u;
}

static inline __attribute__((always_inline))
void store_plane(thread const int& line, thread const int& word, thread const int& vector, thread const int& width, thread const uint& bits, thread const uint& bytes, device Words& v_2571)
{
    int at = (16 * (line + ((vector * width) / 8))) + word;
    int shift = (vector * width) & 7;
    int param = width;
    uint mask = plane_mask(param) & bytes;
    uint _2578 = atomic_fetch_and_explicit((device atomic_uint*)&v_2571.words[at], ~(mask << uint(shift)), memory_order_relaxed);
    uint _2586 = atomic_fetch_or_explicit((device atomic_uint*)&v_2571.words[at], (bits & mask) << uint(shift), memory_order_relaxed);
}

static inline __attribute__((always_inline))
void store_symbols(thread const int& side, thread const int& tile, thread const int& cell, thread uint3& gl_LocalInvocationID, threadgroup uint (&symbols)[WIDEST], device Words& v_2571)
{
    int together = (side == 0) ? 4 : 1;
    int byte = 8 * (cell / 16);
    int at = together * int(gl_LocalInvocationID.x);
    int _2638;
    int _2653;
    uint _2665;
    uint _2700;
    for (;;)
    {
        int param = side;
        int _2609 = width_of(param);
        if (at < _2609)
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
                _2638 = (at % 16) + (cell / 16);
            }
            else
            {
                _2638 = cell % 16;
            }
            int vector = _2638;
            if (side == 0)
            {
                _2653 = cell % 16;
            }
            else
            {
                _2653 = at % 16;
            }
            int word = _2653;
            if (side == 0)
            {
                _2665 = ((symbols[at] | (symbols[at + 1] << uint(8))) | (symbols[at + 2] << uint(16))) | (symbols[at + 3] << uint(24));
            }
            else
            {
                _2665 = symbols[at] << uint(byte);
            }
            uint bits = _2665;
            if (side == 0)
            {
                _2700 = 4294967295u;
            }
            else
            {
                _2700 = 255u << uint(byte);
            }
            uint bytes = _2700;
            int param_8 = line;
            int param_9 = word;
            int param_10 = vector;
            int param_11 = width;
            uint param_12 = bits;
            uint param_13 = bytes;
            store_plane(param_8, param_9, param_10, param_11, param_12, param_13, v_2571);
            if (part.bits > width)
            {
                int param_14 = line + (2 * width);
                int param_15 = word;
                int param_16 = vector;
                int param_17 = 1;
                uint param_18 = bits >> uint(width);
                uint param_19 = bytes;
                store_plane(param_14, param_15, param_16, param_17, param_18, param_19, v_2571);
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
void store_scales(thread const int& side, thread const int& tile, thread const int& cell, device Halves& v_670, thread uint3& gl_LocalInvocationID, threadgroup float (&row)[WIDEST], threadgroup uint (&codes)[140], threadgroup float (&levels)[WIDEST], threadgroup float (&quad_terms)[_1686], threadgroup float (&block_terms)[_1703], threadgroup float2 (&block_notes)[MOST_BLOCKS], threadgroup int& broken)
{
    int quad = int(gl_LocalInvocationID.x);
    for (;;)
    {
        int param = side;
        int _2399 = width_of(param);
        int _2400 = _2399 / 4;
        if (quad < _2400)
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
        float _2479;
        if (rule == 0)
        {
            _2479 = notes.y;
        }
        else
        {
            float _2487;
            if (rule == 1)
            {
                _2487 = terms.x / terms.y;
            }
            else
            {
                float _2498;
                if (rule == 2)
                {
                    _2498 = sqrt(notes.x / terms.y);
                }
                else
                {
                    _2498 = notes.x / fast::max(terms.x, 1.0000000031710768509710513471353e-30);
                }
                _2487 = _2498;
            }
            _2479 = _2487;
        }
        float scale = _2479;
        uint _2536;
        if (broken != 0)
        {
            _2536 = 32704u;
        }
        else
        {
            float param_12 = scale;
            _2536 = to_bf16(param_12);
        }
        v_670.halves[((32 * (tile + ((side == 0) ? KEY_SCALES_LINE : VALUE_SCALES_LINE))) + (64 * int(gl_LocalInvocationID.x))) + cell] = ushort(_2536);
    }
}

static inline __attribute__((always_inline))
void encode(thread const int& side, thread const int& head, thread const int& token, const device KeyRows& v_561, constant Arguments& arguments, const device ValueRows& v_587, device Halves& v_670, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_753, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_816, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[WIDEST], thread spvUnsafeArray<float, SHARES>& held, threadgroup uint (&codes)[140], threadgroup float (&path_errors)[128], threadgroup float (&levels)[WIDEST], threadgroup uint (&path_choices)[_1521], threadgroup uint (&symbols)[WIDEST], threadgroup float (&thresholds)[128], threadgroup float (&quad_terms)[_1686], threadgroup float (&block_terms)[_1703], threadgroup float2 (&block_notes)[MOST_BLOCKS], threadgroup float (&candidates)[CANDIDATES], threadgroup int& broken, device Words& v_2571, const device Cells& v_2788)
{
    int _2753 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _2753; own < SHARES; own++, at += THREADS)
    {
        int param = side;
        if (at < size_of(param))
        {
            int param_1 = side;
            int param_2 = head;
            int param_3 = token;
            int param_4 = at;
            held[own] = given(param_1, param_2, param_3, param_4, v_561, arguments, v_587);
        }
    }
    int number = ((device int*)&v_2788.cells[token])[0u];
    int cell = number & 63;
    int param_5 = side;
    int param_6 = head;
    int param_7 = number;
    int tile = tile_of(param_5, param_6, param_7, arguments);
    int param_8 = side;
    if (!is_coded(param_8))
    {
        int _2814 = int(gl_LocalInvocationID.x);
        for (int own_1 = 0, at_1 = _2814; own_1 < SHARES; own_1++, at_1 += THREADS)
        {
            int param_9 = side;
            if (at_1 < size_of(param_9))
            {
                int param_10 = side;
                int param_11 = head;
                int param_12 = number;
                int param_13 = at_1;
                float param_14 = held[own_1];
                store_half(param_10, param_11, param_12, param_13, param_14, arguments, v_670);
            }
        }
        return;
    }
    int param_15 = side;
    int param_16 = head;
    load_conditioning(param_15, param_16, gl_LocalInvocationID, channels, v_753, means, gains, spans, v_816, quad_spans);
    for (int first = 0; first < 140; first += THREADS)
    {
        int word = first + int(gl_LocalInvocationID.x);
        int level0 = (((side == 0) ? KEY_TABLE : VALUE_TABLE) + ((word >> 5) * 35)) + (word & 31);
        if (word < 140)
        {
            codes[word] = v_816.tables[((side == 0) ? KEY_TABLE : VALUE_TABLE) + word];
        }
        if (word < 128)
        {
            thresholds[word] = 0.5 * (as_type<float>(v_816.tables[level0 - 1]) + as_type<float>(v_816.tables[level0]));
        }
    }
    if (int(gl_LocalInvocationID.x) < CANDIDATES)
    {
        candidates[int(gl_LocalInvocationID.x)] = as_type<float>(v_816.tables[int(gl_LocalInvocationID.x)]);
    }
    if (int(gl_LocalInvocationID.x) == 0)
    {
        broken = 0;
    }
    int _2937 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, at_2 = _2937; own_2 < SHARES; own_2++, at_2 += THREADS)
    {
        int param_17 = side;
        if (at_2 < size_of(param_17))
        {
            row[at_2] = held[own_2];
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _2965 = int(gl_LocalInvocationID.x);
    for (int own_3 = 0, at_3 = _2965; own_3 < SHARES; own_3++, at_3 += THREADS)
    {
        int param_18 = side;
        if (at_3 < size_of(param_18))
        {
            float param_19 = held[own_3];
            if (!is_finite(param_19))
            {
                int _2988 = atomic_fetch_max_explicit((threadgroup atomic_int*)&broken, 1, memory_order_relaxed);
            }
        }
    }
    int _2997 = int(gl_LocalInvocationID.x);
    for (int own_4 = 0, at_4 = _2997; own_4 < SHARES; own_4++, at_4 += THREADS)
    {
        int param_20 = side;
        if (at_4 < size_of(param_20))
        {
            float param_21 = (row[channels[own_4]] - means[own_4]) * gains[own_4];
            float param_22 = 999999995904.0;
            held[own_4] = limited(param_21, param_22);
        }
    }
    int param_23 = side;
    rotate(param_23, gl_LocalInvocationID, spans, v_816, quad_spans, row, held);
    int param_24 = side;
    measure_blocks(param_24, gl_LocalInvocationID, row, codes, quad_terms, block_terms, block_notes);
    if (((side == 0) ? KEY_SCALE_RULE : VALUE_SCALE_RULE) != 0)
    {
        int param_25 = side;
        search_scales(param_25, gl_LocalInvocationID, v_816, row, codes, thresholds, quad_terms, block_terms, block_notes, candidates);
    }
    int param_26 = side;
    choose_symbols(param_26, gl_LocalInvocationID, row, codes, path_errors, levels, path_choices, symbols, thresholds, block_notes);
    if (number >= 0)
    {
        int param_27 = side;
        int param_28 = tile;
        int param_29 = cell;
        store_symbols(param_27, param_28, param_29, gl_LocalInvocationID, symbols, v_2571);
        int param_30 = side;
        int param_31 = tile;
        int param_32 = cell;
        store_scales(param_30, param_31, param_32, v_670, gl_LocalInvocationID, row, codes, levels, quad_terms, block_terms, block_notes, broken);
    }
}

kernel void main0(constant Arguments& arguments [[buffer(ARGUMENTS)]], const device Tables& v_816 [[buffer(0)]], const device KeyRows& v_561 [[buffer(1)]], const device ValueRows& v_587 [[buffer(2)]], const device Conditioning& v_753 [[buffer(3)]], const device Cells& v_2788 [[buffer(4)]], device Words& v_2571 [[buffer(5)]], device Halves& v_670 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    threadgroup float row[WIDEST];
    threadgroup uint codes[140];
    threadgroup float path_errors[128];
    threadgroup float levels[WIDEST];
    threadgroup uint path_choices[_1521];
    threadgroup uint symbols[WIDEST];
    threadgroup float thresholds[128];
    threadgroup float quad_terms[_1686];
    threadgroup float block_terms[_1703];
    threadgroup float2 block_notes[MOST_BLOCKS];
    threadgroup float candidates[CANDIDATES];
    threadgroup int broken;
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
            encode(param, param_1, param_2, v_561, arguments, v_587, v_670, gl_LocalInvocationID, channels, v_753, means, gains, spans, v_816, quad_spans, row, held, codes, path_errors, levels, path_choices, symbols, thresholds, quad_terms, block_terms, block_notes, candidates, broken, v_2571, v_2788);
        }
        else
        {
            int param_3 = 1;
            int param_4 = head;
            int param_5 = long_index(gl_WorkGroupID, gl_NumWorkGroups);
            encode(param_3, param_4, param_5, v_561, arguments, v_587, v_670, gl_LocalInvocationID, channels, v_753, means, gains, spans, v_816, quad_spans, row, held, codes, path_errors, levels, path_choices, symbols, thresholds, quad_terms, block_terms, block_notes, candidates, broken, v_2571, v_2788);
        }
    }
}
