// Records the dispatches that Rust plans for our nodes.
#include "../shim/boundary.h"
#include "loader.h"
#include "lrs-gpu.h"
#include "lrs-vulkan-hooks.h"

namespace {

const lrs_gpu_planner * planner;
lrs_text (*spirv_of)(const char *);

using constants = std::array<int32_t, LRS_GPU_CONSTANTS>;
using arguments = std::array<uint32_t, LRS_GPU_ARGUMENTS>;

// What devices keep between graphs. Upstream never frees a device while the program runs.
struct kept {
    std::mutex mutex;
    std::map<std::tuple<const void *, const char *, constants>, std::pair<std::mutex, vk_pipeline>> pipelines;
    std::map<std::pair<const void *, const uint32_t *>, vk_buffer> tables;
};

// Never destroyed, since the driver may be gone by then.
kept & shared() {
    static kept * const state = new kept;
    return *state;
}

lrs_gpu_limits limits_of(const vk_device & device) {
    const vk::PhysicalDeviceLimits & offered = device->properties.limits;
    lrs_gpu_limits limits = {};
    limits.cores         = device->shader_core_count;
    limits.threads       = std::min(offered.maxComputeWorkGroupInvocations, offered.maxComputeWorkGroupSize[0]);
    limits.shared_bytes  = offered.maxComputeSharedMemorySize;
    limits.binding_bytes = std::min<uint64_t>(offered.maxStorageBufferRange, device->max_buffer_size);
    limits.halves        = device->fp16;
    if (device->fp16 && device->coopmat_support && device->coopmat_acc_f16_support && device->coopmat_acc_f32_support &&
        device->subgroup_size_control && device->subgroup_require_full_support && device->subgroup_vote) {
        limits.matrix[0] = device->coopmat_m;
        limits.matrix[1] = device->coopmat_n;
        limits.matrix[2] = device->coopmat_k;
        limits.subgroup  = std::clamp(32u, device->subgroup_min_size, device->subgroup_max_size);
        limits.fragments = device->driver_id == vk::DriverId::eNvidiaProprietary && device->architecture != NVIDIA_TURING && device->subgroup_shuffle;
    }
    return limits;
}

// A software device would compile our unrolled loops for minutes.
void forbid_unrolling(std::vector<uint32_t> & code) {
    constexpr size_t header = 5;
    for (size_t at = header; at < code.size(); at += code[at] >> spv::WordCountShift) {
        if ((code[at] & spv::OpCodeMask) == spv::OpLoopMerge) {
            code[at + 3] = spv::LoopControlDontUnrollMask;
        }
    }
}

vk_pipeline compile(vk_device & device, const lrs_gpu_dispatch & dispatch, const constants & values) {
    vk_pipeline pipeline         = std::make_shared<vk_pipeline_struct>();
    pipeline->name               = std::string("lrs_") + dispatch.kernel;
    pipeline->parameter_count    = 1 + LRS_GPU_BINDINGS;
    pipeline->push_constant_size = sizeof(arguments);
    pipeline->wg_denoms          = { 1, 1, 1 };

    const lrs_text bytes = spirv_of(dispatch.kernel);
    std::vector<uint32_t> code(bytes.size / sizeof(uint32_t));
    memcpy(code.data(), bytes.data, bytes.size);
    if (device->properties.deviceType == vk::PhysicalDeviceType::eCpu) {
        forbid_unrolling(code);
    }
    ggml_vk_create_pipeline_func(device, pipeline, bytes.size, code.data(), "main", pipeline->parameter_count, pipeline->wg_denoms,
            { values.begin(), values.end() }, true, dispatch.subgroup != 0, dispatch.subgroup);
    return pipeline;
}

// Compiling takes seconds, in which other contexts go on.
vk_pipeline pipeline_for(vk_device & device, const lrs_gpu_dispatch & dispatch) {
    constants values;
    std::copy_n(dispatch.constants, values.size(), values.begin());
    std::unique_lock<std::mutex> all(shared().mutex);
    auto & [own, pipeline] = shared().pipelines[{ device.get(), dispatch.kernel, values }];
    all.unlock();
    const std::lock_guard<std::mutex> lock(own);
    if (!pipeline) {
        pipeline = compile(device, dispatch, values);
    }
    return pipeline;
}

vk::DescriptorBufferInfo tables_for(vk_device & device, const lrs_gpu_dispatch & dispatch) {
    const size_t size = dispatch.table_words * sizeof(uint32_t);
    const std::lock_guard<std::mutex> lock(shared().mutex);
    vk_buffer & buffer = shared().tables[{ device.get(), dispatch.tables }];
    if (!buffer) {
        vk_buffer made = ggml_vk_create_buffer_device(device, size);
        ggml_vk_buffer_write(made, 0, dispatch.tables, size);
        buffer = made;
    }
    return { buffer->buffer, 0, size };
}

void record(ggml_backend_vk_context * backend, vk_context & commands, const lrs_gpu_dispatch & dispatch) {
    const auto bound = [&](size_t number) -> vk::DescriptorBufferInfo {
        const lrs_gpu_binding & binding = dispatch.bindings[number - 1];
        const vk_subbuffer whole = ggml_vk_tensor_subbuffer(backend, binding.tensor);
        return { whole.buffer->buffer, whole.offset + binding.offset, binding.size };
    };
    vk_pipeline pipeline = pipeline_for(backend->device, dispatch);
    ggml_pipeline_request_descriptor_sets(backend, pipeline, 1);
    if (dispatch.waits) {
        ggml_vk_sync_buffers(backend, commands);
    }
    arguments values;
    std::copy_n(dispatch.arguments, values.size(), values.begin());
    static_assert(LRS_GPU_BINDINGS == 6);
    ggml_vk_dispatch_pipeline(backend, commands, pipeline,
            { tables_for(backend->device, dispatch), bound(1), bound(2), bound(3), bound(4), bound(5), bound(6) },
            values, { dispatch.grid[0], dispatch.grid[1], dispatch.grid[2] });
}

}

bool lrs::vulkan_supports(ggml_backend_dev_t handle, const vk_device & device, const ggml_tensor * node) {
    if (node->op != GGML_OP_CUSTOM) {
        return false;
    }
    const lrs_gpu_limits limits = limits_of(device);
    return planner->supports(handle, &limits, node);
}

bool lrs::vulkan_record(ggml_backend_vk_context * backend, vk_context & commands, const ggml_tensor * node) {
    const lrs_gpu_limits limits = limits_of(backend->device);
    const lrs_gpu_dispatch * dispatches = nullptr;
    const size_t count = planner->plan(&limits, node, &dispatches);
    if (count == 0 && node->op == GGML_OP_CUSTOM) {
        // Upstream would skip the node without a word.
        throw std::runtime_error("the Vulkan device cannot run a node that it was given");
    }
    for (size_t i = 0; i < count; i++) {
        record(backend, commands, dispatches[i]);
    }
    return count > 0;
}

uint64_t lrs::vulkan_flops(const ggml_tensor * node) {
    return planner->flops(node);
}

bool lrs_vulkan_register(const lrs_gpu_planner * given_planner, lrs_text (*spirv)(const char *)) {
    planner  = given_planner;
    spirv_of = spirv;
    return lrs::succeeds([] {
        if (getenv("GGML_DISABLE_VULKAN")) {
            throw std::runtime_error("GGML_DISABLE_VULKAN is set");
        }
        lrs::open_vulkan_loader();
        try {
            ggml_vk_instance_init();
        } catch (const vk::IncompatibleDriverError &) {
            throw std::runtime_error("no Vulkan driver is installed");
        }
        if (ggml_vk_get_device_count() == 0) {
            throw std::runtime_error("the Vulkan drivers found no GPU");
        }
        ggml_backend_register(ggml_backend_vk_reg());
    });
}
