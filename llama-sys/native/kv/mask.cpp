// A GPU waits while the mask is filled, and upstream's loop also reads a set of sequences for each
// cell. Where a stream holds one sequence, positions are enough.
#include "access.h"
#include "lrs-mask-hooks.h"

#include <algorithm>

namespace {

// Our caches hold whole tiles, and compilers vectorize a loop of a known length.
constexpr int TILE = 64;

bool hides(const llama_kv_cells & cells, int cell, llama_pos token) {
    return cells.is_empty(cell) || cells.pos_get(cell) > token;
}

// What the earliest token sees, all do.
void fill_stream(const llama_kv_cells & cells, const llama_pos * tokens, size_t count, int length, ggml_fp16_t * rows) {
    constexpr ggml_fp16_t minus_infinity = 0xfc00;
    const llama_pos earliest = *std::min_element(tokens, tokens + count);
    std::fill_n(rows, count * length, 0);
    for (int first = 0; first < length; first += TILE) {
        uint32_t hidden = 0;
        for (int i = 0; i < TILE; i++) {
            hidden += hides(cells, first + i, earliest);
        }
        for (size_t token = 0; hidden > 0 && token < count; token++) {
            for (int i = 0; i < TILE; i++) {
                rows[token * length + first + i] = hides(cells, first + i, tokens[token]) ? minus_infinity : 0;
            }
        }
    }
}

}

bool lrs::fill_causal_mask(const llama_kv_cache & cache, const llama_ubatch & batch, bool causal, ggml_tensor * mask) {
    const bool plain = causal && !access::slides(cache) && !access::hparams(cache).use_alibi && !batch.is_pos_2d();
    if (!plain || mask->type != GGML_TYPE_F16 || cache.get_n_stream() != cache.get_n_seq_max()) {
        return false;
    }
    const size_t length = mask->ne[0], count = batch.n_tokens / mask->ne[3];
    for (size_t first = 0; first < batch.n_tokens; first += count) {
        ggml_fp16_t * rows = static_cast<ggml_fp16_t *>(mask->data) + first * length;
        fill_stream(access::cells(cache, batch.seq_id[first][0]), batch.pos + first, count, length, rows);
    }
    return true;
}
