// How the threads of a CPU pool wait for each other. Upstream includes this file, so an edit
// recompiles upstream.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct lrs_waiters;

// Null if memory is short.
struct lrs_waiters * lrs_waiters_new(int threads);
void lrs_waiters_free(struct lrs_waiters * waiters);

// The calling thread starts on a graph, as the pool's thread of this number.
void lrs_waiters_enter(struct lrs_waiters * waiters, int index);
// Returns once the atomic int at `word` is no longer `old`.
void lrs_waiters_wait(struct lrs_waiters * waiters, const void * word, int old);
// Follows each change of that word.
void lrs_waiters_wake(struct lrs_waiters * waiters);
// One step of a thread that polls for the next graph. Returns how many of ggml's rounds it stands for.
unsigned lrs_waiters_poll(struct lrs_waiters * waiters, int index);

#ifdef __cplusplus
}
#endif
