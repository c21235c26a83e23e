#version 450
// Attention of many rows over one split of unpacked tiles, on cooperative matrices.
// Subgroups never wait for one another. Each has M tokens of one head.
//
// Which elements of a matrix a thread holds is not known, so work along rows goes through shared
// memory. That is rare: a row's reference score only moves when a score passes it by HEADROOM.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_vote : require
#include "format.glsl"
#include "segment.glsl"
#include "squares.glsl"
#include "summary.glsl"

layout(constant_id = OWN_CONSTANTS) const int SUBGROUPS = 4;
layout(constant_id = OWN_CONSTANTS + 1) const int M = 16;
layout(constant_id = OWN_CONSTANTS + 2) const int N = 16;
layout(constant_id = OWN_CONSTANTS + 3) const int K = 16;

// Views of scratch. Drivers index a buffer more slowly once matrices are loaded from it.
layout(binding = 1) readonly buffer Unpacked { uvec4 unpacked[]; };
layout(binding = 2) readonly buffer Fragments { uvec4 fragments[]; };
layout(binding = 2) readonly buffer Touched { uint unpacked_words[]; };
layout(binding = 3) readonly buffer Prepared { uvec4 prepared[]; };
layout(binding = 3) readonly buffer PreparedWords { uint prepared_words[]; };
layout(binding = 6) buffer Scratch { float scratch[]; };

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Floats coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define Halves coopmat<float16_t, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#include "fragments.glsl"

#define BY_ROW gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMN gl_CooperativeMatrixLayoutColumnMajor
#define FOR_ELEMENTS [[unroll]] for (int i = 0; i < reference.length(); i++)

const float HEADROOM = 8.0;
const int LANES = THREADS / SUBGROUPS;
// In groups of eight halves. An odd stride spreads a column over the banks.
const int DESK_STRIDE = TILE / 8 + 1;

// For each subgroup, M rows: of the mask, of weights, or of N floats.
shared uvec4 desks[SUBGROUPS * M * DESK_STRIDE];

int stream, head, block, first_row, lane, desk;
Left queries[KEY_WIDTH / K], weights[TILE / K];
Floats scores[TILE / N], sums[VALUE_SIZE / N];
// Every column of `reference` is the same. Those of `total` are yet to be added.
Floats reference, total;

void subgroup_barrier() {
    // So few lanes are one register, and need not wait. Lavapipe would make the whole workgroup wait,
    // and lose step where subgroups take different branches.
    if (LANES <= 8) {
        memoryBarrier(gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
    } else {
        controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
    }
}

// The matrix that starts at row `k` and column `n` of a square.
Right load_right(int first, int k, int n) {
    if (FRAGMENTS != 0) {
        uvec4 both = fragments[first + lane];
        return right_of(four_halves(n == 0 ? both.xy : both.zw));
    }
    Right matrix;
    coopMatLoad(matrix, unpacked, first + 2 * n + k / 8, 2, BY_COLUMN);
    return matrix;
}

// GLSL has no prefetch, so each thread reads a word of every few 32-byte sectors of a tile. Those
// words are only looked at a tile later, and end in a partial's padding so that the reads stay.
const int SECTORS = 4 * (KEY_WIDTH + VALUE_SIZE), TOUCHES = CEILING(SECTORS, THREADS);
uint touched[TOUCHES], touched_before;

void prefetch(int tile) {
    FOR_EACH(round, TOUCHES) {
        touched_before ^= touched[round];
        touched[round] = unpacked_words[16 * tile + 8 * min(round * THREADS + thread, SECTORS - 1)];
    }
}

void lay_on_desk(Floats matrix) {
    subgroup_barrier();
    coopMatStore(matrix, desks, desk, DESK_STRIDE, BY_ROW);
    subgroup_barrier();
}

float across_row(int row, bool largest) {
    vec4 result = uintBitsToFloat(desks[desk + row * DESK_STRIDE]);
    [[unroll]] for (int quad = 1; quad < N / 4; quad++) {
        vec4 next = uintBitsToFloat(desks[desk + row * DESK_STRIDE + quad]);
        result = largest ? max(result, next) : result + next;
    }
    return largest ? max(max(result.x, result.y), max(result.z, result.w)) : result.x + result.y + result.z + result.w;
}

void fill_row(int row, float number) { FOR_EACH(quad, N / 4) { desks[desk + row * DESK_STRIDE + quad] = uvec4(floatBitsToUint(number)); } }

Floats take_from_desk() {
    Floats matrix;
    subgroup_barrier();
    coopMatLoad(matrix, desks, desk, DESK_STRIDE, BY_ROW);
    subgroup_barrier();
    return matrix;
}

#define FOR_ROWS [[dont_unroll]] for (int row = lane; row < M; row += LANES)

float offset_of(int row) { return uintBitsToFloat(prepared_words[arguments.offset_first + first_row + row]); }
// Without a cap, the offset is left out of every score alike.
float left_out(int row) { return arguments.softcap != 0.0 ? 0.0 : offset_of(row); }

void score(int tile) {
    FOR_EACH(n, TILE / N) { scores[n] = Floats(0.0); }
    FOR_EACH(k, KEY_WIDTH / K) {
        FOR_EACH(n, TILE / N) {
            Right keys = load_right(square_at(tile, KEYS, k * K / 16, n * N / 16), k * K % 16, n * N % 16);
            scores[n] = coopMatMulAdd(queries[k], keys, scores[n]);
        }
    }
}

void cap() {
    FOR_ROWS { fill_row(row, offset_of(row)); }
    Floats offsets = take_from_desk();
    FOR_EACH(n, TILE / N) FOR_ELEMENTS { scores[n][i] = capped(scores[n][i] + offsets[i]); }
}

void add_mask(int tile) {
    FOR_EACH(round, M * TILE / 8 / LANES) {
        int item = round * LANES + lane, row = item >> 3;
        desks[desk + row * DESK_STRIDE + (item & 7)] = eight_entries(stream, block * M + row, tile, item & 7);
    }
    subgroup_barrier();
    float slope = slope_of(head);
    FOR_EACH(n, TILE / N) {
        Halves entries;
        coopMatLoad(entries, desks, desk + n * N / 8, DESK_STRIDE, BY_ROW);
        scores[n] += Floats(entries) * slope;
    }
    subgroup_barrier();
}

void follow_scores() {
    Floats top = reference;
    bool passes = false;
    FOR_ELEMENTS {
        FOR_EACH(n, TILE / N) { top[i] = max(top[i], scores[n][i]); }
        passes = passes || top[i] > reference[i] + HEADROOM;
    }
    if (subgroupAny(passes)) {
        lay_on_desk(top);
        FOR_ROWS { fill_row(row, across_row(row, true)); }
        top = take_from_desk();
        FOR_ELEMENTS {
            float shrink = exp2(reference[i] - top[i]);
            total[i] *= shrink;
            FOR_EACH(n, VALUE_SIZE / N) { sums[n][i] *= shrink; }
        }
        reference = top;
    }
}

void weigh() {
    FOR_EACH(n, TILE / N) {
        FOR_ELEMENTS { scores[n][i] = exp2(scores[n][i] - reference[i]); }
        total += scores[n];
    }
    if (FRAGMENTS != 0) {
        FOR_EACH(k, TILE / 16) {
            Floats low = scores[2 * k], high = scores[2 * k + 1];
            weights[k] = left_of(f16vec4(low[0], low[1], high[0], high[1]), f16vec4(low[2], low[3], high[2], high[3]));
        }
        return;
    }
    FOR_EACH(n, TILE / N) { coopMatStore(Halves(scores[n]), desks, desk + n * N / 8, DESK_STRIDE, BY_ROW); }
    subgroup_barrier();
    FOR_EACH(k, TILE / K) { coopMatLoad(weights[k], desks, desk + k * K / 8, DESK_STRIDE, BY_ROW); }
    subgroup_barrier();
}

void add_values(int tile) {
    FOR_EACH(k, TILE / K) FOR_EACH(n, VALUE_SIZE / N) {
        Right values = load_right(square_at(tile, VALUES, n * N / 16, k * K / 16), k * K % 16, n * N % 16);
        sums[n] = coopMatMulAdd(weights[k], values, sums[n]);
    }
}

int partial_of(int row) { return partial_at(first_row + row, int(gl_WorkGroupID.y)); }

// Goes on from the partials that the earlier tiles left.
void start() {
    FOR_EACH(k, KEY_WIDTH / K) {
        coopMatLoad(queries[k], prepared, arguments.prepared_first / 4 + first_row * (KEY_WIDTH / 8) + k * K / 8, KEY_WIDTH / 8, BY_ROW);
    }
    reference = Floats(NO_SCORE);
    total = Floats(0.0);
    FOR_EACH(n, VALUE_SIZE / N) { sums[n] = Floats(0.0); }
    if (arguments.first_tile > 0) {
        FOR_EACH(n, VALUE_SIZE / N) { coopMatLoad(sums[n], scratch, partial_of(0) + n * N, arguments.partial_stride, BY_ROW); }
        FOR_ROWS { fill_row(row, scratch[partial_of(row) + VALUE_SIZE] - left_out(row)); }
        reference = take_from_desk();
        FOR_ROWS { fill_row(row, scratch[partial_of(row) + VALUE_SIZE + 1] / float(N)); }
        total = take_from_desk();
    }
}

void store_partials() {
    FOR_EACH(n, VALUE_SIZE / N) { coopMatStore(sums[n], scratch, partial_of(0) + n * N, arguments.partial_stride, BY_ROW); }
    lay_on_desk(reference);
    FOR_ROWS { scratch[partial_of(row) + VALUE_SIZE] = across_row(row, true) + left_out(row); }
    lay_on_desk(total);
    FOR_ROWS {
        scratch[partial_of(row) + VALUE_SIZE + 1] = across_row(row, false);
        scratch[partial_of(row) + VALUE_SIZE + 2] = uintBitsToFloat(touched_before);
    }
}

void main() {
    int kv_head = int(gl_WorkGroupID.x) % arguments.kv_heads, job = int(gl_WorkGroupID.z) * SUBGROUPS + int(gl_SubgroupID);
    if (job >= arguments.padded_tokens / M * group_size()) {
        return;
    }
    stream = int(gl_WorkGroupID.x) / arguments.kv_heads;
    head = kv_head * group_size() + job % group_size();
    block = job / group_size();
    first_row = scratch_row(stream, head, block * M);
    desk = int(gl_SubgroupID) * M * DESK_STRIDE;
    lane = int(gl_SubgroupInvocationID);
    touched_before = 0u;
    FOR_EACH(touch, TOUCHES) { touched[touch] = 0u; }
    start();

    int begin = arguments.first_tile + int(gl_WorkGroupID.y) * arguments.split_tiles, end = min(begin + arguments.split_tiles, arguments.end_tile);
    uint summary = 0u;
    [[dont_unroll]] for (int tile = begin; tile < end; tile++) {
        if (tile == begin || tile % RUN == 0) {
            summary = prepared_words[summary_at(stream, block, tile / RUN, M)];
        }
        uint bit = 1u << tile % RUN;
        if ((summary & bit) == 0u) {
            continue;
        }
        int line = tile_line(KEYS, stream, kv_head, tile - arguments.first_tile);
        prefetch(tile_line(KEYS, stream, kv_head, min(tile + 1, end - 1) - arguments.first_tile));
        score(line);
        if (arguments.softcap != 0.0) {
            cap();
        }
        if ((summary & bit << RUN) != 0u) {
            add_mask(tile);
        }
        follow_scores();
        weigh();
        add_values(line);
    }
    store_partials();
}
