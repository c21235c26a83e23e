// Converts llama.cpp's asserts into exceptions while it loads a file or builds a context. Hundreds of
// them check metadata and shapes, each architecture has its own, and none has run a kernel yet.
#include "boundary.h"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string_view>
#include <utility>

static thread_local bool asserts_throw;

bool lrs_set_asserts_throw(bool on) {
    return std::exchange(asserts_throw, on);
}

// Part of an assert's condition, and what its failure says about the file.
static constexpr std::pair<std::string_view, const char *> EXPLANATIONS[] = {
    { "rope_scaling_type_train != ", "rope.scaling.type must be none, linear, yarn or longrope" },
    { "n_layer_all <= LLAMA_MAX_LAYERS", "block_count must be from 1 to 512" },
    { "n_expert <= LLAMA_MAX_EXPERTS", "expert_count must be at most 1024" },
    { "n_expert_used", "expert_used_count must be from 1 to expert_count" },
};

// ggml gives "FOLDER/FILE:LINE: TEXT".
static std::string describe(std::string_view message) {
    for (const auto & [condition, explanation] : EXPLANATIONS) {
        if (message.find(condition) != message.npos) {
            return explanation;
        }
    }
    const std::string_view place = message.substr(0, message.find(": "));
    std::string_view text = message.substr(std::min(message.size(), place.size() + 2));
    constexpr std::string_view before = "GGML_ASSERT(", after = ") failed";
    const bool is_condition = text.substr(0, before.size()) == before && text.size() >= before.size() + after.size();
    if (is_condition) {
        text = text.substr(before.size(), text.size() - before.size() - after.size());
    }
    const std::string source = " (" + std::string(place.substr(place.find_last_of("/\\") + 1)) + ")";
    return (is_condition ? "llama.cpp requires " : "llama.cpp reports: ") + std::string(text) + source;
}

// ggml's own allocations fail between freeing a buffer and replacing it, so its owner cannot be destroyed.
static bool can_unwind(std::string_view message) {
    const auto has = [&](std::string_view part) { return message.find(part) != message.npos; };
    return !has("ggml-alloc.c:") && !(has("ggml.c:") && has("fatal error")) && std::uncaught_exceptions() == 0;
}

static void on_abort(const char * message) {
    if (asserts_throw && can_unwind(message)) {
        throw std::runtime_error(describe(message));
    }
    fprintf(stderr, "%s\n", message);
}

void lrs::catch_asserts() {
    ggml_set_abort_callback(on_abort);
}
