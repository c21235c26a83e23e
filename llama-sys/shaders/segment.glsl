// What the kernels that attend to one segment of cells share.
//
// A *row* is one query head of one token. Each split of the segment leaves a *partial* for each row
// in scratch: the weighted sum of its stored values, then the score that has weight 1, then the
// total weight. `merge.comp` combines the partials.

layout(push_constant) uniform Arguments {
    int tokens, heads, kv_heads;
    // Rows of scratch for each stream and head: `tokens`, rounded up.
    int padded_tokens;
    int query_first, query_token_stride, query_head_stride;
    // By side: the first line of the first stream, the lines of a tile, and the tiles of a head.
    int key_first, key_tile_lines, key_tiles;
    int value_first, value_tile_lines, value_tiles;
    // In halves.
    int mask_first, mask_token_stride, mask_stream_stride;
    int tiles, split_tiles;
    // In words of scratch: the first row's first partial, and the distance between rows.
    int partial_first, partial_stride;
    float scale, softcap, max_bias;
    // An entry of the mask that also hides its cell.
    uint stale_entry;
    // For `attend_matrix.comp`: three places in words of scratch, the tiles before the residual window,
    // and those that are unpacked.
    int prepared_first, offset_first, summary_first;
    int cache_tiles, first_tile, end_tile;
} arguments;

#include "scores.glsl"

const uint HIDDEN_PAIR = uint(HIDDEN) * 0x10001u;
const int PARTIAL = VALUE_SIZE + PARTIAL_HEADER;

int group_size() { return arguments.heads / arguments.kv_heads; }

int tile_line(int side, int stream, int kv_head, int tile) {
    int head = stream * arguments.kv_heads + kv_head;
    return side == KEYS ? arguments.key_first + (head * arguments.key_tiles + tile) * arguments.key_tile_lines
                        : arguments.value_first + (head * arguments.value_tiles + tile) * arguments.value_tile_lines;
}

int scratch_row(int stream, int head, int token) { return (stream * arguments.heads + head) * arguments.padded_tokens + token; }
int partial_at(int row, int split) { return arguments.partial_first + row * arguments.partial_stride + split * PARTIAL; }
int mask_row(int stream, int token) { return arguments.mask_first + stream * arguments.mask_stream_stride + token * arguments.mask_token_stride; }

int query_row(int stream, int head, int token) {
    return arguments.query_first + (stream * arguments.tokens + token) * arguments.query_token_stride + head * arguments.query_head_stride;
}

// What a head multiplies the mask by.
float slope_of(int head) {
    if (arguments.max_bias == 0.0) {
        return LOG2_E;
    }
    int whole = 1 << findMSB(arguments.heads);
    float steps = head < whole ? float(head) + 1.0 : float(head - whole) + 0.5;
    return LOG2_E * exp2(-arguments.max_bias * steps / float(whole));
}
