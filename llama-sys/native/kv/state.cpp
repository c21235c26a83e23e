// Streams the memory of a sequence to and from Rust, in one pass.
#include "../shim/boundary.h"
#include "llama-context.h"
#include "llama-io.h"
#include "llama-memory.h"
#include "lrs-kv.h"

#include <cstring>
#include <stdexcept>

using lrs::succeeds;

namespace {

struct writer : llama_io_write_i {
    void * (*reserve)(void * sink, size_t size);
    void * sink;
    size_t written = 0;

    void * room(size_t size) {
        void * room = reserve(sink, size);
        if (!room) {
            throw std::runtime_error("out of memory for " + std::to_string(written + size) + " bytes of the state");
        }
        written += size;
        return room;
    }

    void write(const void * data, size_t size) override { memcpy(room(size), data, size); }
    void write_tensor(ggml_tensor * tensor, size_t offset, size_t size) override { ggml_backend_tensor_get(tensor, room(size), offset, size); }
    size_t n_bytes() override { return written; }
};

struct reader : llama_io_read_i {
    lrs_text state;
    size_t   taken = 0;

    const char * take(size_t size) {
        if (size > state.size - taken) {
            throw std::runtime_error("the state ends early");
        }
        taken += size;
        return state.data + taken - size;
    }

    void read(void * data, size_t size) override { memcpy(data, take(size), size); }
    void read_tensor(ggml_tensor * tensor, size_t offset, size_t size) override { ggml_backend_tensor_set(tensor, take(size), offset, size); }
    size_t n_bytes() override { return taken; }
};

}

bool lrs_state_write(lrs_state_out * out, const void * data, size_t size) {
    return succeeds([&] { reinterpret_cast<llama_io_write_i *>(out)->write(data, size); });
}

bool lrs_state_read(lrs_state_in * in, void * data, size_t size) {
    return succeeds([&] { reinterpret_cast<llama_io_read_i *>(in)->read(data, size); });
}

bool lrs_sequence_save(llama_context * context, llama_seq_id sequence, void * (*reserve)(void * sink, size_t size), void * sink) {
    return succeeds([&] {
        writer io;
        io.reserve = reserve;
        io.sink    = sink;
        context->synchronize();
        context->get_memory()->state_write(io, sequence, 0);
    });
}

bool lrs_sequence_restore(llama_context * context, llama_seq_id sequence, lrs_text state) {
    return succeeds([&] {
        reader io;
        io.state = state;
        context->synchronize();
        context->get_memory()->state_read(io, sequence, 0);
    });
}
