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
constant uint _171 = CONSTANT_0;
constant uint _174 = uint(CONSTANT_0);
constant int THREADS = int(_174 + 0u);
constant int _176 = (4 * THREADS);
constant int _216 = (4 * THREADS);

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
constant int _367 = (KEY_SIZE + VALUE_SIZE);
constant bool _385 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _385 ? KEY_WIDTH : VALUE_WIDTH;
constant int _387 = (WIDEST + THREADS);
constant int _388 = (_387 - 1);
constant int SHARES = (_388 / THREADS);

struct Conditioning
{
    float conditioning[1];
};

struct Tables
{
    uint tables[1];
};

constant int _494 = (WIDEST / 4);
constant int _495 = (_494 + THREADS);
constant int _496 = (_495 - 1);
constant int QUAD_SHARES = (_496 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int COLUMNS = (VALUE_SIZE / 4);
constant int LANE_SETS = (THREADS / COLUMNS);
constant int _974 = (8 * THREADS);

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

constant bool _1232 = (LANE_SETS > 1);

struct Scratch
{
    float4 scratch[1];
};

constant int _1258 = (COLUMNS + 1);
constant bool _1265 = (LANE_SETS > 1);
constant int _1266 = _1265 ? THREADS : 1;
constant bool _1283 = (LANE_SETS > 1);
constant bool _1309 = (LANE_SETS == 1);
constant int _1337 = (COLUMNS + 1);
constant int _1348 = (COLUMNS + 1);
constant bool _1419 = (LANE_SETS > 1);
constant int _1483 = (4 * THREADS);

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
void load_conditioning(thread const int& side, thread const int& head, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Conditioning& v_403, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_468, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _367) + ((side == 0) ? 0 : KEY_SIZE));
    int _378 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _378; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_403.conditioning[first + at]);
            means[own] = v_403.conditioning[(first + size) + at];
            gains[own] = v_403.conditioning[(first + (2 * size)) + at];
        }
    }
    int _446 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _446; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_468.tables[rotation_table(param_2) + at_1];
        }
    }
    int _487 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _487; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_468.tables[rotation_table(param_4) + (4 * quad)];
        }
    }
}

static inline __attribute__((always_inline))
float limited(thread const float& x, thread const float& limit)
{
    float _143;
    if (abs(x) <= limit)
    {
        _143 = x;
    }
    else
    {
        float _151;
        if (x < 0.0)
        {
            _151 = -limit;
        }
        else
        {
            _151 = limit;
        }
        _143 = _151;
    }
    return _143;
}

static inline __attribute__((always_inline))
float4 across_threads(thread float4& term, thread const bool& largest, threadgroup float (&reduce_terms)[_176], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    for (int i = 0; i < 4; i++)
    {
        reduce_terms[(4 * int(gl_LocalInvocationID.x)) + i] = term[i];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (int(gl_LocalInvocationID.x) < 32)
    {
        float result = reduce_terms[int(gl_LocalInvocationID.x)];
        float _219;
        for (int other = 32; other < _216; other += 32)
        {
            if (largest)
            {
                _219 = fast::max(result, reduce_terms[other + int(gl_LocalInvocationID.x)]);
            }
            else
            {
                _219 = result + reduce_terms[other + int(gl_LocalInvocationID.x)];
            }
            result = _219;
        }
        reduce_results[int(gl_LocalInvocationID.x)] = result;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float _265;
    float _273;
    for (int i_1 = 0; i_1 < 32; i_1++)
    {
        if (i_1 < 4)
        {
            _265 = reduce_results[i_1];
        }
        else
        {
            if (largest)
            {
                _273 = fast::max(term[i_1 % 4], reduce_results[i_1]);
            }
            else
            {
                _273 = term[i_1 % 4] + reduce_results[i_1];
            }
            _265 = _273;
        }
        term[i_1 % 4] = _265;
    }
    return term;
}

static inline __attribute__((always_inline))
float4 sum_of_threads(thread const float4& term, threadgroup float (&reduce_terms)[_176], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = false;
    float4 _305 = across_threads(param, param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    return _305;
}

static inline __attribute__((always_inline))
float capped(thread const float& score, constant Arguments& arguments)
{
    float cap = arguments.softcap * 1.44269502162933349609375;
    return cap - ((2.0 * cap) / (exp2(fast::min(score * (2.8853900432586669921875 / cap), 60.0)) + 1.0));
}

static inline __attribute__((always_inline))
float own_score(thread const int& head, thread const int& kv_head, thread uint3& gl_WorkGroupID, thread uint3& gl_NumWorkGroups, threadgroup float (&reduce_terms)[_176], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32], constant Arguments& arguments, const device Queries& v_1014, const device Keys& v_1038)
{
    float product = 0.0;
    int _999 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _999; own < SHARES; own++, at += THREADS)
    {
        if (at < KEY_SIZE)
        {
            float param = v_1038.keys[((arguments.key_first + (kv_head * arguments.key_head_stride)) + (long_index(gl_WorkGroupID, gl_NumWorkGroups) * arguments.key_token_stride)) + at];
            float param_1 = 65504.0;
            product += (v_1014.queries[((arguments.query_first + (head * arguments.query_head_stride)) + (long_index(gl_WorkGroupID, gl_NumWorkGroups) * arguments.query_token_stride)) + at] * limited(param, param_1));
        }
    }
    float4 param_2 = float4(product);
    float4 _1071 = sum_of_threads(param_2, reduce_terms, gl_LocalInvocationID, reduce_results);
    float score = _1071.x * (arguments.scale * 1.44269502162933349609375);
    float _1081;
    if (arguments.softcap != 0.0)
    {
        float param_3 = score;
        _1081 = capped(param_3, arguments);
    }
    else
    {
        _1081 = score;
    }
    return _1081;
}

static inline __attribute__((always_inline))
float4 max_of_threads(thread const float4& term, threadgroup float (&reduce_terms)[_176], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = true;
    float4 _312 = across_threads(param, param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    return _312;
}

static inline __attribute__((always_inline))
float sum_of_lane_sets(thread const int& first, thread const int& at, threadgroup float (&lane_set_sums)[_974])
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
void multiply_banded(thread const int& side, thread const bool& transposed, thread uint3& gl_LocalInvocationID, const device Tables& v_468, threadgroup float (&row)[VALUE_SIZE])
{
    int param = side;
    int width = width_of(param);
    int _755 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> sums;
    int _787;
    for (int own = 0, at = _755; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = 0.0;
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _787 = ((3 - _step) * width) + other;
                }
                else
                {
                    _787 = ((3 + _step) * width) + at;
                }
                int entry = _787;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (as_type<float>(v_468.tables[rotation_table(param_1) + entry]) * row[other]);
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _839 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _839; own_1 < SHARES; own_1++, at_1 += THREADS)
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
        int _689 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _689; own < QUAD_SHARES; own++, quad += THREADS)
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
    int _528 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _528; own < SHARES; own++, at += THREADS)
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
void restore(thread const int& side, thread const float& total, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_468, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[VALUE_SIZE], thread spvUnsafeArray<float, SHARES>& held)
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param = side;
    if (is_banded(param))
    {
        int param_1 = side;
        bool param_2 = true;
        multiply_banded(param_1, param_2, gl_LocalInvocationID, v_468, row);
    }
    int _874 = ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) - 1;
    for (int _round = _874; _round >= 0; _round--)
    {
        int param_3 = side;
        int param_4 = _round;
        butterflies(param_3, param_4, gl_LocalInvocationID, quad_spans, row);
        int param_5 = side;
        int param_6 = _round;
        multiply_signs(param_5, param_6, gl_LocalInvocationID, spans, row);
    }
    int _898 = int(gl_LocalInvocationID.x);
    float _923;
    for (int own = 0, at = _898; own < SHARES; own++, at += THREADS)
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
                _923 = (row[at] + row[at + size_of(param_10)]) * 0.707106769084930419921875;
            }
            else
            {
                _923 = row[at];
            }
            float x = _923;
            held[own] = (x / gains[own]) + (means[own] * total);
        }
    }
}

kernel void main0(constant Arguments& arguments [[buffer(ARGUMENTS)]], const device Tables& v_468 [[buffer(0)]], const device Keys& v_1038 [[buffer(1)]], const device Values& _1154 [[buffer(2)]], const device Conditioning& v_403 [[buffer(3)]], const device Queries& v_1014 [[buffer(4)]], const device Sinks& _1220 [[buffer(5)]], const device void* spvBufferAliasSet0Binding6 [[buffer(6)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    const device auto& _1255 = *(const device Scratch*)spvBufferAliasSet0Binding6;
    device auto& _1581 = *(device Output*)spvBufferAliasSet0Binding6;
    threadgroup float reduce_terms[_176];
    threadgroup float reduce_results[32];
    threadgroup float row[VALUE_SIZE];
    threadgroup float lane_set_sums[_974];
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
        load_conditioning(param_1, param_2, gl_LocalInvocationID, channels, v_403, means, gains, spans, v_468, quad_spans);
    }
    int _1130 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> current_values;
    float _1148;
    for (int own = 0, at = _1130; own < SHARES; own++, at += THREADS)
    {
        if (at < VALUE_SIZE)
        {
            if (arguments.has_current_kv != 0)
            {
                float param_3 = _1154.values[((arguments.value_first + (kv_head * arguments.value_head_stride)) + (long_index(gl_WorkGroupID, gl_NumWorkGroups) * arguments.value_token_stride)) + at];
                float param_4 = 65504.0;
                _1148 = limited(param_3, param_4);
            }
            else
            {
                _1148 = 0.0;
            }
            current_values[own] = _1148;
        }
    }
    int number = (((stream * arguments.heads) + head) * arguments.padded_tokens) + (index % arguments.tokens);
    int first = (arguments.partial_first + (number * arguments.partial_stride)) / 4;
    float _1214;
    if (arguments.has_sinks != 0)
    {
        _1214 = fast::max(_1220.sinks[head] * 1.44269502162933349609375, -1000000015047466219876688855040.0);
    }
    else
    {
        _1214 = -1000000015047466219876688855040.0;
    }
    float sink = _1214;
    float reference = sink;
    int _1233;
    if (_1232)
    {
        _1233 = int(gl_LocalInvocationID.x);
    }
    else
    {
        _1233 = 0;
    }
    for (int partial = _1233; partial < arguments.partials; partial += _1266)
    {
        reference = fast::max(reference, ((device float*)&_1255.scratch[(first + (partial * _1258)) + COLUMNS])[0u]);
    }
    float score = -1000000015047466219876688855040.0;
    if (arguments.has_current_kv != 0)
    {
        int param_5 = head;
        int param_6 = kv_head;
        float _1279 = own_score(param_5, param_6, gl_WorkGroupID, gl_NumWorkGroups, reduce_terms, gl_LocalInvocationID, reduce_results, arguments, v_1014, v_1038);
        score = _1279;
        reference = fast::max(reference, score);
    }
    if (_1283)
    {
        float4 param_7 = float4(reference);
        float4 _1289 = max_of_threads(param_7, reduce_terms, gl_LocalInvocationID, reduce_results);
        reference = _1289.x;
    }
    int lane_set = int(gl_LocalInvocationID.x) / COLUMNS;
    int column = int(gl_LocalInvocationID.x) % COLUMNS;
    float4 coded_sum = float4(0.0);
    float4 plain_sum = float4(0.0);
    float2 totals = float2(0.0);
    int _1310;
    if (_1309)
    {
        _1310 = 0;
    }
    else
    {
        int _1316;
        if (lane_set < LANE_SETS)
        {
            _1316 = lane_set;
        }
        else
        {
            _1316 = arguments.partials;
        }
        _1310 = _1316;
    }
    for (int partial_1 = _1310; partial_1 < arguments.partials; partial_1 += LANE_SETS)
    {
        float4 sum = _1255.scratch[(first + (partial_1 * _1337)) + column];
        float4 notes = _1255.scratch[(first + (partial_1 * _1348)) + COLUMNS];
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
    if (_1419)
    {
        float4 param_8 = float4((column == 0) ? totals : float2(0.0), 0.0, 0.0);
        float4 _1430 = sum_of_threads(param_8, reduce_terms, gl_LocalInvocationID, reduce_results);
        totals = _1430.xy;
    }
    else
    {
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    float _1437;
    if (arguments.has_current_kv != 0)
    {
        _1437 = exp2(score - reference);
    }
    else
    {
        _1437 = 0.0;
    }
    float current_weight = _1437;
    float _1457;
    if (arguments.has_sinks != 0)
    {
        _1457 = exp2(sink - reference);
    }
    else
    {
        _1457 = 0.0;
    }
    float total = ((totals.x + totals.y) + current_weight) + _1457;
    int _1471 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _1471; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < VALUE_SIZE)
        {
            int _1485 = _1483 + at_1;
            lane_set_sums[_1485] += (current_weight * current_values[own_1]);
        }
    }
    int param_9 = 1;
    if (is_coded(param_9))
    {
        int _1507 = int(gl_LocalInvocationID.x);
        for (int own_2 = 0, at_2 = _1507; own_2 < SHARES; own_2++, at_2 += THREADS)
        {
            if (at_2 < VALUE_SIZE)
            {
                int param_10 = 0;
                int param_11 = at_2;
                row[at_2] = sum_of_lane_sets(param_10, param_11, lane_set_sums);
            }
        }
        int param_12 = 1;
        float param_13 = totals.x;
        restore(param_12, param_13, gl_LocalInvocationID, means, gains, spans, v_468, quad_spans, row, held);
    }
    int _1538 = int(gl_LocalInvocationID.x);
    int _1553;
    float _1569;
    float _1593;
    for (int own_3 = 0, at_3 = _1538; own_3 < SHARES; own_3++, at_3 += THREADS)
    {
        if (at_3 < VALUE_SIZE)
        {
            int param_14 = 1;
            if (is_coded(param_14))
            {
                _1553 = channels[own_3];
            }
            else
            {
                _1553 = at_3;
            }
            int channel = _1553;
            int param_15 = THREADS;
            int param_16 = channel;
            int param_17 = 1;
            if (is_coded(param_17))
            {
                _1569 = held[own_3];
            }
            else
            {
                _1569 = 0.0;
            }
            float sum_1 = sum_of_lane_sets(param_15, param_16, lane_set_sums) + _1569;
            if (total > 0.0)
            {
                _1593 = sum_1 / total;
            }
            else
            {
                _1593 = 0.0;
            }
            _1581.outputs[(((index * arguments.heads) + head) * VALUE_SIZE) + channel] = _1593;
        }
    }
}
