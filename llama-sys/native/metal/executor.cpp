// Encodes the dispatches that Rust plans for our nodes.
#include "../shim/boundary.h"
#include "ggml-backend-impl.h"
#include "ggml-metal.h"
#include "lrs-gpu.h"
#include "lrs-metal-hooks.h"
#include "lrs-probe.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>
#include <vector>

namespace {

const lrs_gpu_planner * planner;
const lrs_metal_kernels * kernels;

// The tables are buffer 0, and the push constants follow the bindings.
constexpr int ARGUMENTS = 1 + LRS_GPU_BINDINGS;

using constants = std::array<int32_t, LRS_GPU_CONSTANTS>;

struct compiled {
    ggml_metal_pipeline_with_params pipeline;
    // Empty unless the pipeline cannot be used.
    std::string failure;
};

// What devices keep between graphs.
struct kept {
    std::mutex mutex;
    std::map<std::tuple<ggml_metal_device_t, const char *, constants>, compiled> pipelines;
    std::map<std::pair<ggml_metal_device_t, const uint32_t *>, ggml_metal_buffer_id> tables;
};

// Never destroyed, like the devices.
kept & shared() {
    static kept * const state = new kept;
    return *state;
}

ggml_metal_device_t device_of(ggml_backend_dev_t handle) {
    return static_cast<ggml_metal_device_t>(handle->context);
}

lrs_gpu_limits limits_of(ggml_metal_device_t device) {
    const ggml_metal_device_props * offered = ggml_metal_device_get_props(device);
    lrs_gpu_limits limits = {};
    // Metal's limit falls from 1024 as a pipeline takes more registers, so leave a wide margin.
    limits.threads       = 256;
    limits.shared_bytes  = offered->max_theadgroup_memory_size;
    limits.binding_bytes = offered->max_buffer_size;
    limits.halves        = true;
    return limits;
}

std::vector<lrs_gpu_dispatch> plan(ggml_metal_device_t device, const ggml_tensor * node) {
    const lrs_gpu_limits limits = limits_of(device);
    const lrs_gpu_dispatch * first = nullptr;
    const size_t count = planner->plan(&limits, node, &first);
    return { first, first + count };
}

// The constants size arrays, so each set of them is a library of its own.
compiled compile(ggml_metal_device_t device, const lrs_gpu_dispatch & dispatch) {
    std::string source = "#define ARGUMENTS " + std::to_string(ARGUMENTS) + "\n";
    for (int number = 0; number < LRS_GPU_CONSTANTS; number++) {
        source += "#define CONSTANT_" + std::to_string(number) + " " + std::to_string(dispatch.constants[number]) + "\n";
    }
    source += lrs::to_string(kernels->source(dispatch.kernel));

    compiled made = {};
    if (ggml_metal_library_t library = ggml_metal_library_init_from_source(device, source.c_str(), true)) {
        made.pipeline = ggml_metal_library_compile_pipeline(library, "main0", dispatch.kernel, nullptr);
    }
    const std::string kernel = std::string("the kernel `") + dispatch.kernel + "`";
    if (!made.pipeline.pipeline) {
        made.failure = "Metal cannot compile " + kernel + "; its messages are in the log";
    } else if (ggml_metal_pipeline_max_theads_per_threadgroup(made.pipeline) < dispatch.constants[0]) {
        made.failure = "Metal cannot give " + kernel + " " + std::to_string(dispatch.constants[0]) + " threads";
    }
    return made;
}

const compiled & pipeline_for(ggml_metal_device_t device, const lrs_gpu_dispatch & dispatch) {
    constants values;
    std::copy_n(dispatch.constants, values.size(), values.begin());
    const std::lock_guard<std::mutex> lock(shared().mutex);
    compiled & found = shared().pipelines[{ device, dispatch.kernel, values }];
    if (!found.pipeline.pipeline && found.failure.empty()) {
        found = compile(device, dispatch);
    }
    return found;
}

ggml_metal_buffer_id upload(ggml_metal_device_t device, const uint32_t * words, size_t count) {
    const size_t size = count * sizeof(uint32_t);
    ggml_metal_buffer_t buffer = ggml_metal_buffer_init(device, size, ggml_metal_device_get_props(device)->use_shared_buffers);
    if (!buffer) {
        throw std::runtime_error("the Metal device is out of memory");
    }
    // Upstream's buffers are only reached through tensors.
    ggml_tensor whole = {};
    whole.type = GGML_TYPE_I32;
    whole.data = ggml_metal_buffer_get_base(buffer);
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++) {
        whole.ne[axis] = axis == 0 ? count : 1;
        whole.nb[axis] = axis == 0 ? sizeof(uint32_t) : size;
    }
    ggml_metal_buffer_set_tensor(buffer, &whole, words, 0, size);
    return ggml_metal_buffer_get_id(buffer, &whole);
}

ggml_metal_buffer_id tables_for(ggml_metal_device_t device, const lrs_gpu_dispatch & dispatch) {
    const std::lock_guard<std::mutex> lock(shared().mutex);
    ggml_metal_buffer_id & found = shared().tables[{ device, dispatch.tables }];
    if (!found.metal) {
        found = upload(device, dispatch.tables, dispatch.table_words);
    }
    return found;
}

ggml_metal_buffer_id bound(const lrs_gpu_binding & binding) {
    const auto buffer = static_cast<ggml_metal_buffer_t>(binding.tensor->buffer->context);
    ggml_metal_buffer_id place = ggml_metal_buffer_get_id(buffer, binding.tensor);
    place.offs += binding.offset;
    return place;
}

// The self-test compiles a few pipelines, and this any other before a cache depends on it.
const char * refusal(ggml_backend_dev_t handle, const ggml_tensor * node) {
    for (const lrs_gpu_dispatch & dispatch : plan(device_of(handle), node)) {
        const std::string & failure = pipeline_for(device_of(handle), dispatch).failure;
        if (!failure.empty()) {
            return failure.c_str();
        }
    }
    return nullptr;
}

bool prefers_dequantize(ggml_backend_dev_t, const ggml_tensor * node) {
    return kernels->is_prefill(node);
}

}

bool lrs::metal_supports(ggml_backend_dev_t handle, const ggml_tensor * node) {
    const lrs_gpu_limits limits = limits_of(device_of(handle));
    // Prefill seldom runs our kernel, so that is not compiled in advance.
    return planner->supports(handle, &limits, node) && (kernels->is_prefill(node) || !refusal(handle, node));
}

void * lrs::metal_proc_address(const char * name) {
    static lrs_device_kernels answers = { refusal, prefers_dequantize, nullptr };
    return strcmp(name, LRS_DEVICE_KERNELS) == 0 ? &answers : nullptr;
}

void lrs::metal_prepare(ggml_backend_dev_t handle, ggml_cgraph * graph) {
    const ggml_metal_device_t device = device_of(handle);
    for (int index = 0; index < ggml_graph_n_nodes(graph); index++) {
        const ggml_tensor * node = ggml_graph_node(graph, index);
        if (node->op != GGML_OP_CUSTOM || ggml_is_empty(node)) {
            continue;
        }
        const std::vector<lrs_gpu_dispatch> dispatches = plan(device, node);
        if (dispatches.empty()) {
            throw std::runtime_error("the Metal device cannot run a node that it was given");
        }
        for (const lrs_gpu_dispatch & dispatch : dispatches) {
            if (const std::string & failure = pipeline_for(device, dispatch).failure; !failure.empty()) {
                throw std::runtime_error(failure);
            }
            tables_for(device, dispatch);
        }
    }
}

void lrs::metal_encode(ggml_metal_device_t device, ggml_metal_encoder_t encoder, const ggml_tensor * node) noexcept {
    for (lrs_gpu_dispatch & dispatch : plan(device, node)) {
        if (dispatch.waits) {
            ggml_metal_encoder_memory_barrier(encoder);
        }
        ggml_metal_encoder_set_pipeline(encoder, pipeline_for(device, dispatch).pipeline);
        ggml_metal_encoder_set_buffer(encoder, tables_for(device, dispatch), 0);
        for (int number = 0; number < LRS_GPU_BINDINGS; number++) {
            ggml_metal_encoder_set_buffer(encoder, bound(dispatch.bindings[number]), 1 + number);
        }
        ggml_metal_encoder_set_bytes(encoder, dispatch.arguments, sizeof(dispatch.arguments), ARGUMENTS);
        const uint32_t * grid = dispatch.grid;
        ggml_metal_encoder_dispatch_threadgroups(encoder, grid[0], grid[1], grid[2], dispatch.constants[0], 1, 1);
    }
}

bool lrs_metal_register(const lrs_gpu_planner * given_planner, const lrs_metal_kernels * given_kernels) {
    planner = given_planner;
    kernels = given_kernels;
    return lrs::succeeds([] {
        const ggml_backend_reg_t backend = ggml_backend_metal_reg();
        const size_t count = ggml_backend_reg_dev_count(backend);
        if (count == 0) {
            throw std::runtime_error("GGML_METAL_DEVICES asks for no device");
        }
        // Upstream lists a device even if the system has none.
        for (size_t index = 0; index < count; index++) {
            const ggml_metal_device_t device = device_of(ggml_backend_reg_dev_get(backend, index));
            if (!ggml_metal_device_get_obj(device)) {
                throw std::runtime_error("the system has no Metal device");
            }
            if (!ggml_metal_device_get_library(device)) {
                throw std::runtime_error("Metal cannot compile llama.cpp's kernels; its messages are in the log");
            }
        }
        ggml_backend_register(backend);
    });
}
