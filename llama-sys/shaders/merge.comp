#version 450
// Combines the partials of one row, as `segment.glsl` describes them, into its output.

#include "format.glsl"
#include "reduce.glsl"

layout(push_constant) uniform Arguments {
    int rows, tokens, padded_tokens, heads, kv_heads;
    // In words of scratch.
    int partial_first, partial_stride;
    // The first `coded` of a row's partials are sums of rotated rows.
    int partials, coded;
    int has_sinks;
} arguments;

layout(binding = 1) readonly buffer Scratch { vec4 scratch[]; };
layout(binding = 2) readonly buffer Sinks { float sinks[]; };
layout(binding = 4) writeonly buffer Output { float outputs[]; };

#define Row float
shared float row[VALUE_SIZE];
#include "rotation.glsl"

const int COLUMNS = VALUE_SIZE / 4, TEAMS = THREADS / COLUMNS;
const float LOG2_E = 1.44269504, NO_SCORE = -1e30;

// Each team's sum of coded partials, then each team's sum of the others.
shared float team_sums[2 * 4 * THREADS];

float sum_of_teams(int first, int at) {
    float sum = 0.0;
    [[unroll]] for (int team = 0; team < TEAMS; team++) {
        sum += team_sums[4 * first + team * VALUE_SIZE + at];
    }
    return sum;
}

void main() {
    int head = int(gl_WorkGroupID.x), index = long_index(), stream = index / arguments.tokens;
    if (index >= arguments.rows) {
        return;
    }
    if (is_coded(VALUES)) {
        load_basis(VALUES, head / (arguments.heads / arguments.kv_heads));
    }
    int number = (stream * arguments.heads + head) * arguments.padded_tokens + index % arguments.tokens;
    int first = (arguments.partial_first + number * arguments.partial_stride) / 4;
    float sink = arguments.has_sinks != 0 ? max(sinks[head] * LOG2_E, NO_SCORE) : NO_SCORE, reference = sink;
    // A lone team's threads each see every partial, and need not tell one another.
    [[dont_unroll]] for (int partial = TEAMS > 1 ? thread : 0; partial < arguments.partials; partial += TEAMS > 1 ? THREADS : 1) {
        reference = max(reference, scratch[first + partial * (COLUMNS + 1) + COLUMNS].x);
    }
    if (TEAMS > 1) {
        reference = max_of_threads(vec4(reference)).x;
    }

    int team = thread / COLUMNS, column = thread % COLUMNS;
    vec4 coded_sum = vec4(0.0), plain_sum = vec4(0.0);
    vec2 totals = vec2(0.0);
    for (int partial = TEAMS == 1 ? 0 : team < TEAMS ? team : arguments.partials; partial < arguments.partials; partial += TEAMS) {
        vec4 sum = scratch[first + partial * (COLUMNS + 1) + column], notes = scratch[first + partial * (COLUMNS + 1) + COLUMNS];
        vec2 weights = exp2(notes.x - reference) * (partial < arguments.coded ? vec2(1.0, 0.0) : vec2(0.0, 1.0));
        coded_sum += sum * weights.x;
        plain_sum += sum * weights.y;
        totals += notes.y * weights;
    }
    [[unroll]] for (int i = 0; i < 4; i++) {
        team_sums[4 * thread + i] = coded_sum[i];
        team_sums[4 * (THREADS + thread) + i] = plain_sum[i];
    }
    if (TEAMS > 1) {
        totals = sum_of_threads(vec4(column == 0 ? totals : vec2(0.0), 0.0, 0.0)).xy;
    } else {
        barrier();
    }
    float total = totals.x + totals.y + (arguments.has_sinks != 0 ? exp2(sink - reference) : 0.0);

    if (is_coded(VALUES)) {
        FOR_OWN(VALUE_SIZE) { row[at] = sum_of_teams(0, at); }
        restore(VALUES, totals.x);
    }
    FOR_OWN(VALUE_SIZE) {
        int channel = is_coded(VALUES) ? channels[own] : at;
        float sum = sum_of_teams(THREADS, channel) + (is_coded(VALUES) ? held[own] : 0.0);
        outputs[(index * arguments.heads + head) * VALUE_SIZE + channel] = total > 0.0 ? sum / total : 0.0;
    }
}
