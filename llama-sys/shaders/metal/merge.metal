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
constant uint _135 = CONSTANT_0;
constant uint _138 = uint(CONSTANT_0);
constant int THREADS = int(_138 + 0u);
constant int _140 = (4 * THREADS);
constant int _180 = (4 * THREADS);
constant int KEY_TABLE = CONSTANT_9;
constant int VALUE_TABLE = CONSTANT_22;
constant int KEY_ROUNDS = CONSTANT_7;
constant int VALUE_ROUNDS = CONSTANT_20;
constant int _303 = (KEY_SIZE + VALUE_SIZE);
constant bool _321 = (KEY_WIDTH > VALUE_WIDTH);
constant int WIDEST = _321 ? KEY_WIDTH : VALUE_WIDTH;
constant int _323 = (WIDEST + THREADS);
constant int _324 = (_323 - 1);
constant int SHARES = (_324 / THREADS);

struct Bases
{
    float bases[1];
};

struct Tables
{
    uint tables[1];
};

constant int _430 = (WIDEST / 4);
constant int _431 = (_430 + THREADS);
constant int _432 = (_431 - 1);
constant int QUAD_SHARES = (_432 / THREADS);
constant int KEY_STAGES = CONSTANT_8;
constant int VALUE_STAGES = CONSTANT_21;
constant int COLUMNS = (VALUE_SIZE / 4);
constant int TEAMS = (THREADS / COLUMNS);
constant int _910 = (8 * THREADS);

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
};

struct Sinks
{
    float sinks[1];
};

constant bool _1015 = (TEAMS > 1);

struct Scratch
{
    float4 scratch[1];
};

constant int _1041 = (COLUMNS + 1);
constant bool _1048 = (TEAMS > 1);
constant int _1049 = _1048 ? THREADS : 1;
constant bool _1052 = (TEAMS > 1);
constant bool _1078 = (TEAMS == 1);
constant int _1106 = (COLUMNS + 1);
constant int _1117 = (COLUMNS + 1);
constant bool _1188 = (TEAMS > 1);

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
void load_basis(thread const int& side, thread const int& head, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<int, SHARES>& channels, const device Bases& v_339, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_404, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans)
{
    int param = side;
    int size = size_of(param);
    int first = 3 * ((head * _303) + ((side == 0) ? 0 : KEY_SIZE));
    int _314 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _314; own < SHARES; own++, at += THREADS)
    {
        if (at < size)
        {
            channels[own] = int(v_339.bases[first + at]);
            means[own] = v_339.bases[(first + size) + at];
            gains[own] = v_339.bases[(first + (2 * size)) + at];
        }
    }
    int _382 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _382; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        int param_1 = side;
        if (at_1 < width_of(param_1))
        {
            int param_2 = side;
            spans[own_1] = v_404.tables[rotation_table(param_2) + at_1];
        }
    }
    int _423 = int(gl_LocalInvocationID.x);
    for (int own_2 = 0, quad = _423; own_2 < QUAD_SHARES; own_2++, quad += THREADS)
    {
        int param_3 = side;
        if (quad < (width_of(param_3) / 4))
        {
            int param_4 = side;
            quad_spans[own_2] = v_404.tables[rotation_table(param_4) + (4 * quad)];
        }
    }
}

static inline __attribute__((always_inline))
float4 across_threads(thread float4& term, thread const bool& largest, threadgroup float (&reduce_terms)[_140], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    for (int i = 0; i < 4; i++)
    {
        reduce_terms[(4 * int(gl_LocalInvocationID.x)) + i] = term[i];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (int(gl_LocalInvocationID.x) < 32)
    {
        float result = reduce_terms[int(gl_LocalInvocationID.x)];
        float _183;
        for (int other = 32; other < _180; other += 32)
        {
            if (largest)
            {
                _183 = fast::max(result, reduce_terms[other + int(gl_LocalInvocationID.x)]);
            }
            else
            {
                _183 = result + reduce_terms[other + int(gl_LocalInvocationID.x)];
            }
            result = _183;
        }
        reduce_results[int(gl_LocalInvocationID.x)] = result;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    float _229;
    float _237;
    for (int i_1 = 0; i_1 < 32; i_1++)
    {
        if (i_1 < 4)
        {
            _229 = reduce_results[i_1];
        }
        else
        {
            if (largest)
            {
                _237 = fast::max(term[i_1 % 4], reduce_results[i_1]);
            }
            else
            {
                _237 = term[i_1 % 4] + reduce_results[i_1];
            }
            _229 = _237;
        }
        term[i_1 % 4] = _229;
    }
    return term;
}

static inline __attribute__((always_inline))
float4 max_of_threads(thread const float4& term, threadgroup float (&reduce_terms)[_140], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = true;
    float4 _276 = across_threads(param, param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    return _276;
}

static inline __attribute__((always_inline))
float4 sum_of_threads(thread const float4& term, threadgroup float (&reduce_terms)[_140], thread uint3& gl_LocalInvocationID, threadgroup float (&reduce_results)[32])
{
    float4 param = term;
    bool param_1 = false;
    float4 _269 = across_threads(param, param_1, reduce_terms, gl_LocalInvocationID, reduce_results);
    return _269;
}

static inline __attribute__((always_inline))
float sum_of_teams(thread const int& first, thread const int& at, threadgroup float (&team_sums)[_910])
{
    float sum = 0.0;
    for (int team = 0; team < TEAMS; team++)
    {
        sum += team_sums[((4 * first) + (team * VALUE_SIZE)) + at];
    }
    return sum;
}

static inline __attribute__((always_inline))
bool is_banded(thread const int& side)
{
    return ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) == 0;
}

static inline __attribute__((always_inline))
void multiply_banded(thread const int& side, thread const bool& transposed, thread uint3& gl_LocalInvocationID, const device Tables& v_404, threadgroup float (&row)[VALUE_SIZE])
{
    int param = side;
    int width = width_of(param);
    int _690 = int(gl_LocalInvocationID.x);
    spvUnsafeArray<float, SHARES> sums;
    int _723;
    for (int own = 0, at = _690; own < SHARES; own++, at += THREADS)
    {
        if (at < width)
        {
            sums[own] = 0.0;
            for (int _step = -3; _step <= 3; _step++)
            {
                int other = at + _step;
                if (transposed)
                {
                    _723 = ((3 - _step) * width) + other;
                }
                else
                {
                    _723 = ((3 + _step) * width) + at;
                }
                int entry = _723;
                if ((other >= 0) && (other < width))
                {
                    int param_1 = side;
                    sums[own] += (as_type<float>(v_404.tables[rotation_table(param_1) + entry]) * row[other]);
                }
            }
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int _775 = int(gl_LocalInvocationID.x);
    for (int own_1 = 0, at_1 = _775; own_1 < SHARES; own_1++, at_1 += THREADS)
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
        int _623 = int(gl_LocalInvocationID.x);
        for (int own = 0, quad = _623; own < QUAD_SHARES; own++, quad += THREADS)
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
    int _464 = int(gl_LocalInvocationID.x);
    for (int own = 0, at = _464; own < SHARES; own++, at += THREADS)
    {
        int param = side;
        if (at < width_of(param))
        {
            uint span = spans[own] >> uint(16 * _round);
            row[at] *= ((((span & 1u) != 0u) ? (-1.0) : 1.0) * rsqrt(float(1u << ((span >> uint(1)) & 15u))));
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
}

static inline __attribute__((always_inline))
void restore(thread const int& side, thread const float& total, thread uint3& gl_LocalInvocationID, thread spvUnsafeArray<float, SHARES>& means, thread spvUnsafeArray<float, SHARES>& gains, thread spvUnsafeArray<uint, SHARES>& spans, const device Tables& v_404, thread spvUnsafeArray<uint, QUAD_SHARES>& quad_spans, threadgroup float (&row)[VALUE_SIZE], thread spvUnsafeArray<float, SHARES>& held)
{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    int param = side;
    if (is_banded(param))
    {
        int param_1 = side;
        bool param_2 = true;
        multiply_banded(param_1, param_2, gl_LocalInvocationID, v_404, row);
    }
    int _810 = ((side == 0) ? KEY_ROUNDS : VALUE_ROUNDS) - 1;
    for (int _round = _810; _round >= 0; _round--)
    {
        int param_3 = side;
        int param_4 = _round;
        butterflies(param_3, param_4, gl_LocalInvocationID, quad_spans, row);
        int param_5 = side;
        int param_6 = _round;
        multiply_signs(param_5, param_6, gl_LocalInvocationID, spans, row);
    }
    int _834 = int(gl_LocalInvocationID.x);
    float _859;
    for (int own = 0, at = _834; own < SHARES; own++, at += THREADS)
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
                _859 = (row[at] + row[at + size_of(param_10)]) * 0.707106769084930419921875;
            }
            else
            {
                _859 = row[at];
            }
            float x = _859;
            held[own] = (x / gains[own]) + (means[own] * total);
        }
    }
}

kernel void main0(const device Tables& v_404 [[buffer(0)]], constant Arguments& arguments [[buffer(ARGUMENTS)]], const device Scratch& _1038 [[buffer(1)]], const device Sinks& _1002 [[buffer(2)]], const device Bases& v_339 [[buffer(3)]], device Output& _1303 [[buffer(4)]], uint3 gl_WorkGroupID [[threadgroup_position_in_grid]], uint3 gl_NumWorkGroups [[threadgroups_per_grid]], uint3 gl_LocalInvocationID [[thread_position_in_threadgroup]])
{
    threadgroup float reduce_terms[_140];
    threadgroup float reduce_results[32];
    threadgroup float row[VALUE_SIZE];
    threadgroup float team_sums[_910];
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
    int param = 1;
    if (is_coded(param))
    {
        int param_1 = 1;
        int param_2 = head / (arguments.heads / arguments.kv_heads);
        load_basis(param_1, param_2, gl_LocalInvocationID, channels, v_339, means, gains, spans, v_404, quad_spans);
    }
    int number = (((stream * arguments.heads) + head) * arguments.padded_tokens) + (index % arguments.tokens);
    int first = (arguments.partial_first + (number * arguments.partial_stride)) / 4;
    float _996;
    if (arguments.has_sinks != 0)
    {
        _996 = fast::max(_1002.sinks[head] * 1.44269502162933349609375, -1000000015047466219876688855040.0);
    }
    else
    {
        _996 = -1000000015047466219876688855040.0;
    }
    float sink = _996;
    float reference = sink;
    int _1016;
    if (_1015)
    {
        _1016 = int(gl_LocalInvocationID.x);
    }
    else
    {
        _1016 = 0;
    }
    for (int partial = _1016; partial < arguments.partials; partial += _1049)
    {
        reference = fast::max(reference, ((device float*)&_1038.scratch[(first + (partial * _1041)) + COLUMNS])[0u]);
    }
    if (_1052)
    {
        float4 param_3 = float4(reference);
        float4 _1058 = max_of_threads(param_3, reduce_terms, gl_LocalInvocationID, reduce_results);
        reference = _1058.x;
    }
    int team = int(gl_LocalInvocationID.x) / COLUMNS;
    int column = int(gl_LocalInvocationID.x) % COLUMNS;
    float4 coded_sum = float4(0.0);
    float4 plain_sum = float4(0.0);
    float2 totals = float2(0.0);
    int _1079;
    if (_1078)
    {
        _1079 = 0;
    }
    else
    {
        int _1085;
        if (team < TEAMS)
        {
            _1085 = team;
        }
        else
        {
            _1085 = arguments.partials;
        }
        _1079 = _1085;
    }
    for (int partial_1 = _1079; partial_1 < arguments.partials; partial_1 += TEAMS)
    {
        float4 sum = _1038.scratch[(first + (partial_1 * _1106)) + column];
        float4 notes = _1038.scratch[(first + (partial_1 * _1117)) + COLUMNS];
        float2 weights = ((partial_1 < arguments.coded) ? float2(1.0, 0.0) : float2(0.0, 1.0)) * exp2(notes.x - reference);
        coded_sum += (sum * weights.x);
        plain_sum += (sum * weights.y);
        totals += (weights * notes.y);
    }
    for (int i = 0; i < 4; i++)
    {
        team_sums[(4 * int(gl_LocalInvocationID.x)) + i] = coded_sum[i];
        team_sums[(4 * (THREADS + int(gl_LocalInvocationID.x))) + i] = plain_sum[i];
    }
    if (_1188)
    {
        float4 param_4 = float4((column == 0) ? totals : float2(0.0), 0.0, 0.0);
        float4 _1199 = sum_of_threads(param_4, reduce_terms, gl_LocalInvocationID, reduce_results);
        totals = _1199.xy;
    }
    else
    {
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    float _1211;
    if (arguments.has_sinks != 0)
    {
        _1211 = exp2(sink - reference);
    }
    else
    {
        _1211 = 0.0;
    }
    float total = (totals.x + totals.y) + _1211;
    int param_5 = 1;
    if (is_coded(param_5))
    {
        int _1229 = int(gl_LocalInvocationID.x);
        for (int own = 0, at = _1229; own < SHARES; own++, at += THREADS)
        {
            if (at < VALUE_SIZE)
            {
                int param_6 = 0;
                int param_7 = at;
                row[at] = sum_of_teams(param_6, param_7, team_sums);
            }
        }
        int param_8 = 1;
        float param_9 = totals.x;
        restore(param_8, param_9, gl_LocalInvocationID, means, gains, spans, v_404, quad_spans, row, held);
    }
    int _1260 = int(gl_LocalInvocationID.x);
    int _1275;
    float _1291;
    float _1315;
    for (int own_1 = 0, at_1 = _1260; own_1 < SHARES; own_1++, at_1 += THREADS)
    {
        if (at_1 < VALUE_SIZE)
        {
            int param_10 = 1;
            if (is_coded(param_10))
            {
                _1275 = channels[own_1];
            }
            else
            {
                _1275 = at_1;
            }
            int channel = _1275;
            int param_11 = THREADS;
            int param_12 = channel;
            int param_13 = 1;
            if (is_coded(param_13))
            {
                _1291 = held[own_1];
            }
            else
            {
                _1291 = 0.0;
            }
            float sum_1 = sum_of_teams(param_11, param_12, team_sums) + _1291;
            if (total > 0.0)
            {
                _1315 = sum_1 / total;
            }
            else
            {
                _1315 = 0.0;
            }
            _1303.outputs[(((index * arguments.heads) + head) * VALUE_SIZE) + channel] = _1315;
        }
    }
}
