/* The other calls that -fsanitize=thread emits. Those for atomics replace the operation, so they
   must carry it out, and are never switched off. */
#include "tracer.h"

void __tsan_read_range(const void *start, size_t size) { hotloop_note(start, size, 0, CALLER); }
void __tsan_write_range(const void *start, size_t size) { hotloop_note(start, size, 1, CALLER); }

void __tsan_func_entry(void) {}
void __tsan_func_exit(void) {}
void __tsan_vptr_read(void) {}
void __tsan_vptr_update(void) {}
void __tsan_ignore_thread_begin(void) {}
void __tsan_ignore_thread_end(void) {}

void *__tsan_memset(void *start, int value, size_t size) { return memset(start, value, size); }
void *__tsan_memcpy(void *to, const void *from, size_t size) { return memcpy(to, from, size); }
void *__tsan_memmove(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void __tsan_atomic_thread_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(void) {}

#define UPDATE(bits, name, builtin)                                                        \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *place, uint##bits##_t value) \
    {                                                                                      \
        hotloop_note_atomic(place, sizeof *place, CALLER);                                 \
        return builtin(place, value, __ATOMIC_SEQ_CST);                                    \
    }

#define COMPARE(bits, name, result, expected_type, expected, answer)                         \
    result __tsan_atomic##bits##_compare_exchange_##name(uint##bits##_t *place,              \
                                                         expected_type old, uint##bits##_t value) \
    {                                                                                        \
        int is_done;                                                                         \
        hotloop_note_atomic(place, sizeof *place, CALLER);                                   \
        is_done = __atomic_compare_exchange_n(place, expected, value, 0, __ATOMIC_SEQ_CST,   \
                                              __ATOMIC_SEQ_CST);                             \
        return answer;                                                                       \
    }

#define ATOMICS(bits)                                                                \
    uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t *place)           \
    {                                                                                \
        return __atomic_load_n(place, __ATOMIC_SEQ_CST);                             \
    }                                                                                \
    UPDATE(bits, store, __atomic_exchange_n)                                         \
    UPDATE(bits, exchange, __atomic_exchange_n)                                      \
    UPDATE(bits, fetch_add, __atomic_fetch_add)                                      \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                      \
    UPDATE(bits, fetch_and, __atomic_fetch_and)                                      \
    UPDATE(bits, fetch_or, __atomic_fetch_or)                                        \
    UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                      \
    UPDATE(bits, fetch_nand, __atomic_fetch_nand)                                    \
    COMPARE(bits, strong, int, uint##bits##_t *, old, is_done)                       \
    COMPARE(bits, weak, int, uint##bits##_t *, old, is_done)                         \
    COMPARE(bits, val, uint##bits##_t, uint##bits##_t, &old, ((void)is_done, old))

ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)
