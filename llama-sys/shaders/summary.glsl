// A batch's mask is the cache's, and then that of the exact copies.

layout(binding = 5) readonly buffer Mask { uvec4 mask[]; };
layout(binding = 4) readonly buffer CopiesMask { uvec4 copies_mask[]; };

// Tokens past the end repeat the last.
uvec4 eight_entries(int stream, int token, int tile, int eighth) {
    int existing = min(token, arguments.tokens - 1), copy = tile - arguments.cache_tiles;
    if (copy < 0) {
        return mask[(mask_row(stream, existing) >> 3) + 8 * tile + eighth];
    }
    return copies_mask[8 * ((stream * arguments.tokens + existing) * (arguments.tiles - arguments.cache_tiles) + copy) + eighth];
}

// The summary of a mask has a word for each block of tokens and run of 16 tiles. Bit `i` says that
// some token sees some of tile `i`, and bit `16 + i` that its mask is not all zeros.

const int RUN = 16;

int summary_at(int stream, int block, int run, int block_tokens) {
    return arguments.summary_first + (stream * (arguments.padded_tokens / block_tokens) + block) * CEILING(arguments.tiles, RUN) + run;
}
