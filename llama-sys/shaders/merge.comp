#version 450
// Combines the partials of one row, as `segment.glsl` describes them, into its output. A lone token's
// own key and value may come with them.

#include "format.glsl"
#include "reduce.glsl"

layout(push_constant) uniform Arguments {
    int rows, tokens, padded_tokens, heads, kv_heads;
    // In words of scratch.
    int partial_first, partial_stride;
    // The first `coded` of a row's partials are sums of rotated rows.
    int partials, coded;
    int has_sinks, has_current_kv;
    // Of the queries and of a token's own rows: the first float, then those between tokens and heads.
    int query_first, query_token_stride, query_head_stride;
    int key_first, key_token_stride, key_head_stride;
    int value_first, value_token_stride, value_head_stride;
    float scale, softcap;
} arguments;

#include "scores.glsl"

layout(binding = 1) readonly buffer Keys { float keys[]; };
layout(binding = 2) readonly buffer Values { float values[]; };
layout(binding = 4) readonly buffer Queries { float queries[]; };
layout(binding = 5) readonly buffer Sinks { float sinks[]; };
// The node, twice.
layout(binding = 6) readonly buffer Scratch { vec4 scratch[]; };
layout(binding = 6) writeonly buffer Output { float outputs[]; };

#define ROW_OF(name, head) (arguments.name##_first + (head) * arguments.name##_head_stride + long_index() * arguments.name##_token_stride)

#define Row float
shared float row[VALUE_SIZE];
#include "rotation.glsl"

const int COLUMNS = VALUE_SIZE / 4, LANE_SETS = THREADS / COLUMNS;

// Each lane set's sum of coded partials, then each lane set's sum of the others.
shared float lane_set_sums[2 * 4 * THREADS];

float sum_of_lane_sets(int first, int at) {
    float sum = 0.0;
    [[unroll]] for (int lane_set = 0; lane_set < LANE_SETS; lane_set++) {
        sum += lane_set_sums[4 * first + lane_set * VALUE_SIZE + at];
    }
    return sum;
}

float own_score(int head, int kv_head) {
    float product = 0.0;
    FOR_OWN(KEY_SIZE) { product += queries[ROW_OF(query, head) + at] * within_half(keys[ROW_OF(key, kv_head) + at]); }
    float score = sum_of_threads(vec4(product)).x * (arguments.scale * LOG2_E);
    return arguments.softcap != 0.0 ? capped(score) : or_nan(score, score);
}

void main() {
    int head = int(gl_WorkGroupID.x), index = long_index(), stream = index / arguments.tokens;
    if (index >= arguments.rows) {
        return;
    }
    int kv_head = head / (arguments.heads / arguments.kv_heads);
    if (is_coded(VALUES)) {
        load_conditioning(VALUES, kv_head);
    }
    float current_values[SHARES];
    FOR_OWN(VALUE_SIZE) { current_values[own] = arguments.has_current_kv != 0 ? within_half(values[ROW_OF(value, kv_head) + at]) : 0.0; }
    int number = (stream * arguments.heads + head) * arguments.padded_tokens + index % arguments.tokens;
    int first = (arguments.partial_first + number * arguments.partial_stride) / 4;
    float sink = arguments.has_sinks != 0 ? max(sinks[head] * LOG2_E, NO_SCORE) : NO_SCORE, reference = sink;
    // A lone lane set's threads each see every partial, and need not tell one another.
    [[dont_unroll]] for (int partial = LANE_SETS > 1 ? thread : 0; partial < arguments.partials; partial += LANE_SETS > 1 ? THREADS : 1) {
        reference = max(reference, scratch[first + partial * (COLUMNS + 1) + COLUMNS].x);
    }
    float score = NO_SCORE;
    if (arguments.has_current_kv != 0) {
        score = own_score(head, kv_head);
        reference = max(reference, score);
    }
    if (LANE_SETS > 1) {
        reference = max_of_threads(vec4(reference)).x;
    }

    int lane_set = thread / COLUMNS, column = thread % COLUMNS;
    vec4 coded_sum = vec4(0.0), plain_sum = vec4(0.0);
    vec2 totals = vec2(0.0);
    for (int partial = LANE_SETS == 1 ? 0 : lane_set < LANE_SETS ? lane_set : arguments.partials; partial < arguments.partials; partial += LANE_SETS) {
        vec4 sum = scratch[first + partial * (COLUMNS + 1) + column], notes = scratch[first + partial * (COLUMNS + 1) + COLUMNS];
        vec2 weights = exp2(notes.x - reference) * (partial < arguments.coded ? vec2(1.0, 0.0) : vec2(0.0, 1.0));
        coded_sum += sum * weights.x;
        plain_sum += sum * weights.y;
        totals += notes.y * weights;
    }
    [[unroll]] for (int i = 0; i < 4; i++) {
        lane_set_sums[4 * thread + i] = coded_sum[i];
        lane_set_sums[4 * (THREADS + thread) + i] = plain_sum[i];
    }
    if (LANE_SETS > 1) {
        totals = sum_of_threads(vec4(column == 0 ? totals : vec2(0.0), 0.0, 0.0)).xy;
    } else {
        barrier();
    }
    float current_weight = arguments.has_current_kv != 0 ? exp2(score - reference) : 0.0;
    float total = totals.x + totals.y + current_weight + (arguments.has_sinks != 0 ? exp2(sink - reference) : 0.0);
    // The first lane set of plain sums takes the token's own value.
    FOR_OWN(VALUE_SIZE) { lane_set_sums[4 * THREADS + at] += current_weight * current_values[own]; }

    if (is_coded(VALUES)) {
        FOR_OWN(VALUE_SIZE) { row[at] = sum_of_lane_sets(0, at); }
        restore(VALUES, totals.x);
    }
    FOR_OWN(VALUE_SIZE) {
        int channel = is_coded(VALUES) ? channels[own] : at;
        float sum = sum_of_lane_sets(THREADS, channel) + (is_coded(VALUES) ? held[own] : 0.0);
        outputs[(index * arguments.heads + head) * VALUE_SIZE + channel] = or_nan(total > 0.0 ? sum / total : 0.0, total);
    }
}
