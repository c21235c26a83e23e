#include "boundary.h"
#include "llama-vocab.h"

using lrs::guarded;

void lrs_backend_init() {
    lrs::catch_asserts();
    guarded(llama_backend_init);
}

llama_model * lrs_model_load(const char * path, llama_model_params params) {
    return lrs::guarded_from_asserts([&] { return llama_model_load_from_file(path, params); });
}

llama_adapter_lora * lrs_adapter_load(llama_model * model, const char * path) {
    return lrs::guarded_from_asserts([&] { return llama_adapter_lora_init(model, path); });
}

int32_t lrs_tokenize(const llama_vocab * vocab, lrs_text text, llama_token * tokens, int32_t capacity, bool parse_special) {
    return guarded([&] { return llama_tokenize(vocab, text.data, text.size, tokens, capacity, false, parse_special); });
}

lrs_text lrs_token_piece(const llama_vocab * vocab, llama_token token) {
    return guarded([&] {
        const std::string & piece = vocab->token_to_piece(token);
        return lrs_text{ piece.data(), piece.size() };
    });
}

lrs_text lrs_detokenize(const llama_vocab * vocab, const llama_token * tokens, size_t count) {
    return guarded([&] { return lrs::lend(vocab->detokenize({ tokens, tokens + count }, true)); });
}
