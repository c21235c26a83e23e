// Lets llama-runtime choose the nodes that a context's CPU backend runs.
#pragma once

#include "lrs.h"

#ifdef __cplusplus
extern "C" {
#endif

// From now on, the context's CPU backend hands each of its graphs to `run`.
void lrs_cpu_intercept(struct llama_context * context, enum ggml_status (*run)(ggml_backend_t backend, struct ggml_cgraph * graph));

// Runs `nodes` in place of the graph's own, as the backend would have.
enum ggml_status lrs_cpu_run(ggml_backend_t backend, const struct ggml_cgraph * graph, struct ggml_tensor ** nodes, size_t count);

// The table that the indices of an IQ1, IQ2 or IQ3 type point into.
struct lrs_grid {
    const int8_t * weights;
    size_t entries; // 0 for every other type
    size_t width;   // weights in an entry
};

struct lrs_grid lrs_weight_grid(enum ggml_type type);

#ifdef __cplusplus
}
#endif
