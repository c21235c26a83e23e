// What every function that Rust calls is built from.
#pragma once

#include "lrs.h"

#include <exception>
#include <string>

namespace lrs {

// Keeps a message for lrs_take_exception.
void park_exception(const char * message) noexcept;

// Runs `body`. If it throws, parks the exception and returns zero.
template <typename Body> auto guarded(Body && body) noexcept -> decltype(body()) {
    try {
        return body();
    } catch (const std::exception & error) {
        park_exception(error.what());
    } catch (...) {
        park_exception("unknown C++ exception");
    }
    return decltype(body())();
}

// Runs `body`, and tells whether it finished. If not, the exception is parked.
template <typename Body> bool succeeds(Body && body) noexcept {
    return guarded([&] { return body(), true; });
}

// Installs the handler that lrs_set_asserts_throw relies on.
void catch_asserts();

// As `guarded`, and a failed assert throws too. `body` must not compute a graph, whose other threads would go on.
template <typename Body> auto guarded_from_asserts(Body && body) noexcept -> decltype(body()) {
    const bool before = lrs_set_asserts_throw(true);
    const auto result = guarded(body);
    lrs_set_asserts_throw(before);
    return result;
}

// Throws if computing the graph, which the context has just reserved, would abort or hang.
void check_graph(llama_context & context, const ggml_cgraph & graph);

// Keeps `text` alive until this thread lends the next one.
lrs_text lend(std::string text);

inline std::string to_string(lrs_text text) {
    return { text.data, text.size };
}

}
