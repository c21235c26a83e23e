// How the threads of a CPU pool wait for each other.
//
// Spinning is fastest while every thread has a core, and wastes a whole time slice when one has
// none. Yielding at all times is no better: it hands the slice to any other program on the core.
// So a thread yields only to threads of its own pool, and sleeps once a wait is too long to be
// uneven work. Its idle core then takes over the thread that the others wait for. Where a yield
// comes back late, other programs are taking the slice after all, and threads sleep in its place.
#include "lrs-wait-hooks.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>
#include <vector>

#if defined(_WIN32)
#include <windows.h>
#elif defined(__APPLE__)
#include <TargetConditionals.h>
#include <pthread.h>
#elif defined(__linux__)
#include <sched.h>
#endif
#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#endif

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds LONGEST_SPIN(500);
// After a yield that takes longer than the first, threads do without for the second.
constexpr std::chrono::milliseconds LATE_YIELD(1), YIELD_BAN(100);
// Between looks at the clock and at where the other threads are.
constexpr unsigned PAUSES = 32;
// A yield counts as this many pauses, so that a poller that shares its core soon sleeps.
constexpr unsigned PAUSES_PER_YIELD = 1024;
// More than ggml polls for.
constexpr unsigned ALL_ROUNDS = 1 << 30;
// Where the system does not tell a thread its core, it yields after so many looks.
constexpr unsigned BLIND_ROUNDS = 32;
constexpr int NO_CORE = -1;

thread_local int own_index;

int current_core() {
#if defined(_WIN32)
    PROCESSOR_NUMBER number;
    GetCurrentProcessorNumberEx(&number);
    return number.Group * 64 + number.Number;
#elif defined(__APPLE__) && TARGET_OS_OSX && defined(__aarch64__)
    size_t core = 0;
    pthread_cpu_number_np(&core);
    return int(core);
#elif defined(__linux__)
    return sched_getcpu();
#else
    return NO_CORE;
#endif
}

void pause_core() {
#if defined(__x86_64__) || defined(_M_X64)
    _mm_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield" ::: "memory");
#endif
}

}

struct lrs_waiters {
    // For each thread, the core on which it was last seen. It rarely changes, so it stays in every cache.
    std::vector<std::atomic<int>> cores;
    std::atomic<int> sleepers = 0;
    std::atomic<Clock::time_point> yield_from = Clock::time_point();
    std::mutex mutex;
    std::condition_variable changed;

    explicit lrs_waiters(int threads) : cores(threads) {
        for (std::atomic<int> & core : cores) {
            core = NO_CORE;
        }
    }

    int note_core(int index) {
        const int core = current_core();
        if (cores[index].load(std::memory_order_relaxed) != core) {
            cores[index].store(core, std::memory_order_relaxed);
        }
        return core;
    }

    bool should_yield(int index, unsigned round) {
        const int own = note_core(index);
        int count = 0;
        for (const std::atomic<int> & core : cores) {
            count += core.load(std::memory_order_relaxed) == own;
        }
        return own == NO_CORE ? round >= BLIND_ROUNDS : count > 1;
    }

    // Returns false if the thread should sleep instead.
    bool try_yield() {
        const Clock::time_point start = Clock::now();
        if (start < yield_from.load(std::memory_order_relaxed)) {
            return false;
        }
        std::this_thread::yield();
        if (const Clock::time_point end = Clock::now(); end - start > LATE_YIELD) {
            yield_from.store(end + YIELD_BAN, std::memory_order_relaxed);
        }
        return true;
    }
};

lrs_waiters * lrs_waiters_new(int threads) {
    try {
        return new lrs_waiters(threads);
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void lrs_waiters_free(lrs_waiters * waiters) {
    delete waiters;
}

void lrs_waiters_enter(lrs_waiters * waiters, int index) {
    own_index = index;
    waiters->note_core(index);
}

void lrs_waiters_wait(lrs_waiters * waiters, const void * word, int old) {
    const auto is_over = [&] { return static_cast<const std::atomic<int> *>(word)->load() != old; };
    Clock::time_point deadline;
    for (unsigned round = 0;; round++) {
        if (waiters->should_yield(own_index, round)) {
            if (!waiters->try_yield()) {
                break;
            }
        } else {
            for (unsigned i = 0; i < PAUSES && !is_over(); i++) {
                pause_core();
            }
        }
        if (is_over()) {
            return;
        }
        const auto now = Clock::now();
        if (round == 0) {
            deadline = now + LONGEST_SPIN;
        } else if (now > deadline) {
            break;
        }
    }
    // The waker changes the word and then reads the count, so one of the two sees the other.
    std::unique_lock lock(waiters->mutex);
    waiters->sleepers++;
    waiters->changed.wait(lock, is_over);
    waiters->sleepers--;
    waiters->note_core(own_index);
}

void lrs_waiters_wake(lrs_waiters * waiters) {
    if (waiters->sleepers > 0) {
        // A thread that has counted itself holds the mutex until it sleeps.
        { const std::lock_guard lock(waiters->mutex); }
        waiters->changed.notify_all();
    }
    waiters->note_core(own_index);
}

unsigned lrs_waiters_poll(lrs_waiters * waiters, int index) {
    if (waiters->should_yield(index, BLIND_ROUNDS)) {
        return waiters->try_yield() ? PAUSES_PER_YIELD : ALL_ROUNDS;
    }
    for (unsigned i = 0; i < PAUSES / 4; i++) {
        pause_core();
    }
    return PAUSES / 4;
}
