// The few rows of a workgroup, in quads of four. They share a stream and a KV head.

// One or two.
layout(constant_id = OWN_CONSTANTS + 9) const int QUADS = 1;
// Query heads for each KV head.
layout(constant_id = OWN_CONSTANTS + 11) const int GROUP = 1;

#define FOR_FOUR(i) FOR_EACH(i, 4)
#define FOR_QUADS FOR_EACH(quad, QUADS)
// For bodies with barriers, which drivers do not unroll.
#define EACH_QUAD(statement) { { const int quad = 0; statement; } if (QUADS > 1) { const int quad = QUADS - 1; statement; } }

int stream, kv_head;

void find_rows() {
    stream = int(gl_WorkGroupID.x) / arguments.kv_heads;
    kv_head = int(gl_WorkGroupID.x) % arguments.kv_heads;
}

uint row_number(int quad, int i) { return (gl_WorkGroupID.z * uint(QUADS) + uint(quad)) * 4u + uint(i); }
bool is_row(int quad, int i) { return row_number(quad, i) < uint(arguments.tokens * GROUP); }
// Rows past the end repeat the last token.
int token_of(int quad, int i) { return min(int(row_number(quad, GROUP % 4 == 0 ? 0 : i) / uint(GROUP)), arguments.tokens - 1); }
int head_of(int quad, int i) { return kv_head * GROUP + int(row_number(quad, i) % uint(GROUP)); }
int partial_of(int quad, int i) { return partial_at(scratch_row(stream, head_of(quad, i), token_of(quad, i)), int(gl_WorkGroupID.y)); }

ivec4 query_starts(int quad) {
    ivec4 starts;
    FOR_FOUR(i) { starts[i] = query_row(stream, head_of(quad, i), token_of(quad, i)); }
    return starts;
}
