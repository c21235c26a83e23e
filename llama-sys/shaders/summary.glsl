// A batch's mask is the cache's, and then that of the residual window.

layout(binding = 5) readonly buffer Mask { uvec4 mask[]; };
layout(binding = 4) readonly buffer WindowMask { uvec4 window_mask[]; };

// Tokens past the end repeat the last.
uvec4 eight_entries(int stream, int token, int tile, int eighth) {
    int existing = min(token, arguments.tokens - 1), in_window = tile - arguments.cache_tiles;
    if (in_window < 0) {
        return mask[(mask_row(stream, existing) >> 3) + 8 * tile + eighth];
    }
    return window_mask[8 * ((stream * arguments.tokens + existing) * (arguments.tiles - arguments.cache_tiles) + in_window) + eighth];
}

// The summary of a mask has a word for each block of tokens and run of 16 tiles. Bit `i` says that
// some token sees some of tile `i`, and bit `16 + i` that its mask is not all zeros.


int summary_at(int stream, int block, int run, int block_tokens) {
    return arguments.summary_first + (stream * (arguments.padded_tokens / block_tokens) + block) * CEILING(arguments.tiles, RUN) + run;
}
