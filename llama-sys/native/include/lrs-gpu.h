// Our kernels on GPUs. Rust plans each node as a few dispatches, and a backend only records them.
#pragma once

#include "lrs.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LRS_GPU_CONSTANTS 40
#define LRS_GPU_ARGUMENTS 32
#define LRS_GPU_BINDINGS 6

// What a device offers.
struct lrs_gpu_limits {
    size_t cores;         // compute units, or 0 if that is not known
    size_t threads;       // in a workgroup
    size_t shared_bytes;  // in a workgroup
    size_t binding_bytes;
    bool   halves;        // arithmetic in half precision
    size_t matrix[3];     // M, N and K of cooperative matrices, or zeros
    size_t subgroup;      // the threads that share such a matrix
    bool   fragments;     // matrices lie among threads as attend_fragments.comp expects
};

// Bytes of a tensor that is no view. The offset is a multiple of 256.
struct lrs_gpu_binding {
    const struct ggml_tensor * tensor;
    size_t offset;
    size_t size;
};

struct lrs_gpu_dispatch {
    // The stem of a file in shaders/. One kernel always has the same address here.
    const char * kernel;
    // Specialization constants by number. The first is the threads in a workgroup.
    int32_t constants[LRS_GPU_CONSTANTS];
    // The subgroup size that the kernel needs, or 0 for any.
    uint32_t subgroup;
    // For binding 0. These words never change or move, so a device may keep a copy.
    const uint32_t * tables;
    size_t table_words;
    // Bindings 1 and up. Those that the kernel does not read are valid too.
    struct lrs_gpu_binding bindings[LRS_GPU_BINDINGS];
    // Push constants.
    uint32_t arguments[LRS_GPU_ARGUMENTS];
    // In workgroups.
    uint32_t grid[3];
    // Whether it reads or overwrites what the node's earlier dispatches wrote.
    bool waits;
};

struct lrs_gpu_planner {
    // False for a node that is not ours. The first call for a device runs a graph on it.
    bool (*supports)(ggml_backend_dev_t device, const struct lrs_gpu_limits * limits, const struct ggml_tensor * node);
    // Returns how many dispatches there are: 0 unless the node is ours and fits the limits. They last
    // until the thread plans again.
    size_t (*plan)(const struct lrs_gpu_limits * limits, const struct ggml_tensor * node, const struct lrs_gpu_dispatch ** dispatches);
    // The floating-point operations of a node; 0 unless it is our attention.
    uint64_t (*flops)(const struct ggml_tensor * node);
};

// As ggml_backend_dev_init and ggml_backend_graph_compute. They may park an exception.
ggml_backend_t lrs_backend_new(ggml_backend_dev_t device);
bool lrs_backend_compute(ggml_backend_t backend, struct ggml_cgraph * nodes);

// Adds the Vulkan devices to ggml's, or parks the reason why there are none. `spirv` gives a
// kernel's code. Only the `vulkan` feature has this function.
bool lrs_vulkan_register(const struct lrs_gpu_planner * planner, struct lrs_text (*spirv)(const char * kernel));

struct lrs_metal_kernels {
    // A file of shaders/metal/.
    struct lrs_text (*source)(const char * kernel);
    // Whether the node is attention of so many tokens that llama.cpp's matrix kernels should do it.
    bool (*is_prefill)(const struct ggml_tensor * node);
};

// The same for Metal. Only the `metal` feature has this function, and only on Apple's systems.
bool lrs_metal_register(const struct lrs_gpu_planner * planner, const struct lrs_metal_kernels * kernels);

#ifdef __cplusplus
}
#endif
