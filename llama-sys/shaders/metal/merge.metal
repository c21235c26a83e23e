// Generated from merge.comp by scripts/metal-shaders. Do not edit.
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

constant int KEY_SIZE = CONSTANT_1;
constant int VALUE_SIZE = CONSTANT_14;
constant int KEY_SLABS = CONSTANT_2;
constant int KEY_WIDTH = (KEY_SLABS * 16);
constant int VALUE_SLABS = CONSTANT_15;
constant int VALUE_WIDTH = (VALUE_SLABS * 16);
constant int KEY_PART_0 = CONSTANT_10;
constant int VALUE_PART_0 = CONSTANT_23;
constant uint _184 = CONSTANT_0;
constant uint _186 = uint(CONSTANT_0);
constant int THREADS = int(_186 + 0u);
constant int _188 = (4 * THREADS);
constant int _228 = (4 * THREADS);

struct Arguments
{
    int rows;
    int tokens;
    int padded_tokens;
    int heads;
    int kv_heads;
    int partial_first;
    int partial_stride;
    int partials;
    int coded;
    int has_sinks;
    int has_current_kv;
    int query_first;
    int query_token_stride;
    int query_head_stride;
    int key_first;
    int key_token_stride;
    int key_head_stride;
    int value_first;
    int value_token_stride;
    int value_head_stride;
    float scale;
    float softcap;
};

constant int KEY_TABLE = CONSTANT_9;
constant int VALUE_TABLE = CONSTANT_22;
constant int KEY_ROUNDS = CONSTANT_7;
constant int VALUE_ROUNDS = CONSTANT_20;
constant int _383 = (KEY_SIZE + VALUE_SIZE);
constant bool _401 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _401 ? KEY_WIDTH : VALUE_WIDTH;
constant int _403 = (WIDEST + THREADS);
constant int _404 = (_403 - 1);
constant int SHARES = (_404 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

struct Tables
{
    uint tables[1];
};

constant int _510 = (WIDEST / 4);
constant int _511 = (_510 + THREADS);
constant int _512 = (_511 - 1);
constant int QUAD_SHARES = (_512 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int COLUMNS = (VALUE_SIZE / 4);
constant int LANE_SETS = (THREADS / COLUMNS);
constant int _991 = (8 * THREADS);

struct Queries
{
    float queries[1];
};

struct Keys
{
    float keys[1];
};

struct Values
{
    float values[1];
};

struct Sinks
{
    float sinks[1];
};

constant bool _1250 = (LANE_SETS > 1);

struct Scratch
{
    float4 scratch[1];
};

constant int _1276 = (COLUMNS + 1);
constant bool _1283 = (LANE_SETS > 1);
constant int _1284 = _1283 ? THREADS : 1;
constant bool _1301 = (LANE_SETS > 1);
constant bool _1327 = (LANE_SETS == 1);
constant int _1355 = (COLUMNS + 1);
constant int _1366 = (COLUMNS + 1);
constant bool _1437 = (LANE_SETS > 1);
constant int _1501 = (4 * THREADS);

struct Output
{
    float outputs[1];
};

constant int KEY_BLOCKS = CONSTANT_3;
constant int KEY_BLOCK_STARTS = CONSTANT_4;
constant int KEY_SCALES_LINE = CONSTANT_5;
constant int KEY_SCALE_RULE = CONSTANT_6;
constant int KEY_PART_1 = CONSTANT_11;
constant int KEY_PART_2 = CONSTANT_12;
constant int KEY_PART_3 = CONSTANT_13;
constant int VALUE_BLOCKS = CONSTANT_16;
constant int VALUE_BLOCK_STARTS = CONSTANT_17;
constant int VALUE_SCALES_LINE = CONSTANT_18;
constant int VALUE_SCALE_RULE = CONSTANT_19;
constant int VALUE_PART_1 = CONSTANT_24;
constant int VALUE_PART_2 = CONSTANT_25;
constant int VALUE_PART_3 = CONSTANT_26;

static inline __attribute__((always_inline))
int long_index(thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups)
{
    return int((gl_WorkGroupID.z * gl_NumWorkGroups.y) + gl_WorkGroupID.y);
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
void load_conditioning(thread const int& side, thread const int& head, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_419, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_484, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _383) + ((side == 0) ? 0 : KEY_SIZE));
    int _394 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _394; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_419.conditioning[first + at]);
            means[own] = v_419.conditioning[(first + size) + at];
            gains[own] = v_419.conditioning[(first + (2 * size)) + at];
        }
    }
    int _462 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _462; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_484.tables[rotation_table(param_2) + at_1];
        }
    }
    int _503 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _503; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_484.tables[rotation_table(param_4) + (4 * quad)];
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

static inline __attribute__((always_inline))
float4 across_threads(thread float4& term, thread const bool& largest, threadgroup float (&reduce_terms)[_188], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    for (int i = 0; i < 4; i++)
    {
        reduce_terms[(4 * int(gl_LocalInvocationID.x)) + i] = term[i];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (int(gl_LocalInvocationID.x) < 32)
    {
        float result = reduce_terms[int(gl_LocalInvocationID.x)];
        float _231;
        for (int other = 32; other < _228; other += 32)
        {
            if (largest)
            {
                _231 = fast::max(result, reduce_terms[other + int(gl_LocalInvocationID.x)]);
            }
            else
            {
                _231 = result + reduce_terms[other + int(gl_LocalInvocationID.x)];
            }
            result = _231;
        }
        reduce_results[int(gl_LocalInvocationID.x)] = result;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float _277;
    float _285;
    for (int i_1 = 0; i_1 < 32; i_1++)
    {
        if (i_1 < 4)
        {
            _277 = reduce_results[i_1];
        }
        else
        {
            if (largest)
            {
                _285 = fast::max(term[i_1 % 4], reduce_results[i_1]);
            }
            else
            {
                _285 = term[i_1 % 4] + reduce_results[i_1];
            }
            _277 = _285;
        }
        term[i_1 % 4] = _277;
    }
    return term;
}

static inline __attribute__((always_inline))
float4 sum_of_threads(thread const float4& term, threadgroup float (&reduce_terms)[_188], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = false;
    float4 _317 = across_threads(param, param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    return _317;
}

static inline __attribute__((always_inline))
float capped(thread const float& score, constant Arguments& arguments)
{
    float cap = arguments.softcap * 1.44269502162933349609375;
    float param = cap - ((2.0 * cap) / (exp2(fast::min(score * (2.8853900432586669921875 / cap), 60.0)) + 1.0));
    float param_1 = score;
    return or_nan(param, param_1);
}

static inline __attribute__((always_inline))
float own_score(thread const int& head, thread const int& kv_head, thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups, threadgroup float (&reduce_terms)[_188], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32], constant Arguments& arguments, const device Queries& v_1031, const device Keys& v_1055)
{
    float product = 0.0;
    int _1016 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _1016; own < SHARES; own++, at += THREADS)
    {
        if (at < KEY_SIZE)
        {
            float param = v_1055.keys[((arguments.key_first + (kv_head * arguments.key_head_stride)) + (long_index(gl_WorkGroupID, gl_NumWorkGroups) * arguments.key_token_stride)) + at];
            product += (v_1031.queries[((arguments.query_first + (head * arguments.query_head_stride)) + (long_index(gl_WorkGroupID, gl_NumWorkGroups) * arguments.query_token_stride)) + at] * within_half(param));
        }
    }
    float4 param_1 = float4(product);
    float4 _1086 = sum_of_threads(param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    float score = _1086.x * (arguments.scale * 1.44269502162933349609375);
    float _1096;
    if (arguments.softcap != 0.0)
    {
        float param_2 = score;
        _1096 = capped(param_2, arguments);
    }
    else
    {
        float param_3 = score;
        float param_4 = score;
        _1096 = or_nan(param_3, param_4);
    }
    return _1096;
}

static inline __attribute__((always_inline))
float4 max_of_threads(thread const float4& term, threadgroup float (&reduce_terms)[_188], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = true;
    float4 _324 = across_threads(param, param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    return _324;
}

static inline __attribute__((always_inline))
float sum_of_lane_sets(thread const int& first, thread const int& at, threadgroup float (&lane_set_sums)[_991])
{
    float sum = 0.0;
    for (int lane_set = 0; lane_set < LANE_SETS; lane_set++)
    {
        sum += lane_set_sums[((4 * first) + (lane_set * VALUE_SIZE)) + at];
    }
    return sum;
}

static inline __attribute__((always_inline))
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, thread uint3& gl_LocalInvocationID, const device Tables& v_484, threadgroup float (&row)[VALUE_SIZE])
{
    int param = side;
    int width = width_of(param);
    int _771 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> sums;
    int _804;
    for (int own = 0, at = _771; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = 0.0;
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _804 = ((3 - _step) * width) + other;
                }
                else
                {
                    _804 = ((3 + _step) * width) + at;
                }
                int entry = _804;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (as_type<float>(v_484.tables[rotation_table(param_1) + entry]) * row[other]);
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _856 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _856; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < width)
        {
            row[at_1] = sums[own_1];
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void two_stages(thread const int& stage, thread const int& stages, thread const int& first, thread const int& quad, threadgroup float (&row)[VALUE_SIZE])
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
void butterflies(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[VALUE_SIZE])
{
    for (int stage = 0; stage < ((side == 0) ? KEY_STAGES : VALUE_STAGES); stage += 2)
    {
        int _705 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _705; own < QUAD_SHARES; own++, quad += THREADS)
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
void multiply_signs(thread const int& side, thread const int& _round, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<uint, SHARES>& spans, threadgroup float (&row)[VALUE_SIZE])
{
    int _544 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _544; own < SHARES; own++, at += THREADS)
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
void restore(thread const int& side, thread const float& total, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_484, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[VALUE_SIZE], thread spvUnsafeArray<float, SHARES>& held)
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param = side;
    if (is_banded(param))
    {
        int param_1 = side;
        bool param_2 = true;
        multiply_banded(param_1, param_2, gl_LocalInvocationID, v_484, row);
    }
    int _891 = ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) - 1;
    for (int _round = _891; _round >= 0; _round--)
    {
        int param_3 = side;
        int param_4 = _round;
        butterflies(param_3, param_4, gl_LocalInvocationID, quad_spans, row);
        int param_5 = side;
        int param_6 = _round;
        multiply_signs(param_5, param_6, gl_LocalInvocationID, spans, row);
    }
    int _915 = int(gl_LocalInvocationID.x);
    float _940;
    for (int own = 0, at = _915; own < SHARES; own++, at += THREADS)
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
                _940 = (row[at] + row[at + size_of(param_10)]) * 0.707106769084930419921875;
            }
            else
            {
                _940 = row[at];
            }
            float x = _940;
            held[own] = (x / gains[own]) + (means[own] * total);
        }
    }
}

kernel void main0(constant Arguments& arguments [[buffer(ARGUMENTS)]], const device Tables& v_484 [[buffer(0)]], const device Keys& v_1055 [[buffer(1)]], const device Values& _1173 [[buffer(2)]], const device Conditioning& v_419 [[buffer(3)]], const device Queries& v_1031 [[buffer(4)]], const device Sinks& _1238 [[buffer(5)]], const device void* spvBufferAliasSet0Binding6 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    const device auto& _1273 = *(const device Scratch*)spvBufferAliasSet0Binding6;
    device auto& _1599 = *(device Output*)spvBufferAliasSet0Binding6;
    threadgroup float reduce_terms[_188];
    threadgroup float reduce_results[32];
    threadgroup float row[VALUE_SIZE];
    threadgroup float lane_set_sums[_991];
    int head = int(gl_WorkGroupID.x);
    int index = long_index(gl_WorkGroupID, gl_NumWorkGroups);
    int stream = index / arguments.tokens;
    spvUnsafeArray<int, SHARES> channels;
    spvUnsafeArray<float, SHARES> means;
    spvUnsafeArray<float, SHARES> gains;
    spvUnsafeArray<uint, SHARES> spans;
    spvUnsafeArray<uint, QUAD_SHARES> quad_spans;
    spvUnsafeArray<float, SHARES> held;
    if (index >= arguments.rows)
    {
        return;
    }
    int kv_head = head / (arguments.heads / arguments.kv_heads);
    int param = 1;
    if (is_coded(param))
    {
        int param_1 = 1;
        int param_2 = kv_head;
        load_conditioning(param_1, param_2, gl_LocalInvocationID, channels, v_419, means, gains, spans, v_484, quad_spans);
    }
    int _1149 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> current_values;
    float _1167;
    for (int own = 0, at = _1149; own < SHARES; own++, at += THREADS)
    {
        if (at < VALUE_SIZE)
        {
            if (arguments.has_current_kv != 0)
            {
                float param_3 = _1173.values[((arguments.value_first + (kv_head * arguments.value_head_stride)) + (long_index(gl_WorkGroupID, gl_NumWorkGroups) * arguments.value_token_stride)) + at];
                _1167 = within_half(param_3);
            }
            else
            {
                _1167 = 0.0;
            }
            current_values[own] = _1167;
        }
    }
    int number = (((stream * arguments.heads) + head) * arguments.padded_tokens) + (index % arguments.tokens);
    int first = (arguments.partial_first + (number * arguments.partial_stride)) / 4;
    float _1232;
    if (arguments.has_sinks != 0)
    {
        _1232 = fast::max(_1238.sinks[head] * 1.44269502162933349609375, -1000000015047466219876688855040.0);
    }
    else
    {
        _1232 = -1000000015047466219876688855040.0;
    }
    float sink = _1232;
    float reference = sink;
    int _1251;
    if (_1250)
    {
        _1251 = int(gl_LocalInvocationID.x);
    }
    else
    {
        _1251 = 0;
    }
    for (int partial = _1251; partial < arguments.partials; partial += _1284)
    {
        reference = fast::max(reference, ((device float*)&_1273.scratch[(first + (partial * _1276)) + COLUMNS])[0u]);
    }
    float score = -1000000015047466219876688855040.0;
    if (arguments.has_current_kv != 0)
    {
        int param_4 = head;
        int param_5 = kv_head;
        float _1297 = own_score(param_4, param_5, gl_WorkGroupID, gl_NumWorkGroups, reduce_terms, gl_LocalInvocationID, reduce_results, arguments, v_1031, v_1055);
        score = _1297;
        reference = fast::max(reference, score);
    }
    if (_1301)
    {
        float4 param_6 = float4(reference);
        float4 _1307 = max_of_threads(param_6, reduce_terms, gl_LocalInvocationID, reduce_results);
        reference = _1307.x;
    }
    int lane_set = int(gl_LocalInvocationID.x) / COLUMNS;
    int column = int(gl_LocalInvocationID.x) % COLUMNS;
    float4 coded_sum = float4(0.0);
    float4 plain_sum = float4(0.0);
    float2 totals = float2(0.0);
    int _1328;
    if (_1327)
    {
        _1328 = 0;
    }
    else
    {
        int _1334;
        if (lane_set < LANE_SETS)
        {
            _1334 = lane_set;
        }
        else
        {
            _1334 = arguments.partials;
        }
        _1328 = _1334;
    }
    for (int partial_1 = _1328; partial_1 < arguments.partials; partial_1 += LANE_SETS)
    {
        float4 sum = _1273.scratch[(first + (partial_1 * _1355)) + column];
        float4 notes = _1273.scratch[(first + (partial_1 * _1366)) + COLUMNS];
        float2 weights = ((partial_1 < arguments.coded) ? float2(1.0, 0.0) : float2(0.0, 1.0)) * exp2(notes.x - reference);
        coded_sum += (sum * weights.x);
        plain_sum += (sum * weights.y);
        totals += (weights * notes.y);
    }
    for (int i = 0; i < 4; i++)
    {
        lane_set_sums[(4 * int(gl_LocalInvocationID.x)) + i] = coded_sum[i];
        lane_set_sums[(4 * (THREADS + int(gl_LocalInvocationID.x))) + i] = plain_sum[i];
    }
    if (_1437)
    {
        float4 param_7 = float4((column == 0) ? totals : float2(0.0), 0.0, 0.0);
        float4 _1448 = sum_of_threads(param_7, reduce_terms, gl_LocalInvocationID, reduce_results);
        totals = _1448.xy;
    }
    else
    {
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    float _1455;
    if (arguments.has_current_kv != 0)
    {
        _1455 = exp2(score - reference);
    }
    else
    {
        _1455 = 0.0;
    }
    float current_weight = _1455;
    float _1475;
    if (arguments.has_sinks != 0)
    {
        _1475 = exp2(sink - reference);
    }
    else
    {
        _1475 = 0.0;
    }
    float total = ((totals.x + totals.y) + current_weight) + _1475;
    int _1489 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1489; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < VALUE_SIZE)
        {
            int _1503 = _1501 + at_1;
            lane_set_sums[_1503] += (current_weight * current_values[own_1]);
        }
    }
    int param_8 = 1;
    if (is_coded(param_8))
    {
        int _1525 = int(gl_LocalInvocationID.x);
        for (int own_2 = 0, at_2 = _1525; own_2 < SHARES; own_2++, at_2 += THREADS)
        {
            if (at_2 < VALUE_SIZE)
            {
                int param_9 = 0;
                int param_10 = at_2;
                row[at_2] = sum_of_lane_sets(param_9, param_10, lane_set_sums);
            }
        }
        int param_11 = 1;
        float param_12 = totals.x;
        restore(param_11, param_12, gl_LocalInvocationID, means, gains, spans, v_484, quad_spans, row, held);
    }
    int _1556 = int(gl_LocalInvocationID.x);
    int _1571;
    float _1587;
    float _1611;
    for (int own_3 = 0, at_3 = _1556; own_3 < SHARES; own_3++, at_3 += THREADS)
    {
        if (at_3 < VALUE_SIZE)
        {
            int param_13 = 1;
            if (is_coded(param_13))
            {
                _1571 = channels[own_3];
            }
            else
            {
                _1571 = at_3;
            }
            int channel = _1571;
            int param_14 = THREADS;
            int param_15 = channel;
            int param_16 = 1;
            if (is_coded(param_16))
            {
                _1587 = held[own_3];
            }
            else
            {
                _1587 = 0.0;
            }
            float sum_1 = sum_of_lane_sets(param_14, param_15, lane_set_sums) + _1587;
            if (total > 0.0)
            {
                _1611 = sum_1 / total;
            }
            else
            {
                _1611 = 0.0;
            }
            float param_17 = _1611;
            float param_18 = total;
            _1599.outputs[(((index * arguments.heads) + head) * VALUE_SIZE) + channel] = or_nan(param_17, param_18);
        }
    }
}
