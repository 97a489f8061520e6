/* What every part of the double uses. */
#ifndef HIP_DOUBLE_BASE_H
#define HIP_DOUBLE_BASE_H

#include "tests/hip_double/api.h"

/* All ones is NaN in every float format. */
enum { POISON = 0xff };
bool is_poisoned(const unsigned char *bytes, size_t size);

/* The thread's last error stays until it is taken, as in ROCm 7. */
extern _Thread_local hipError_t last_error;
static inline hipError_t failed(hipError_t code) { return last_error = code; }

/* An error code says too little, so the reason goes to standard error. */
void complain(const char *format, ...) TERN_PRINTF(1);
#define refuse(code, ...) (complain(__VA_ARGS__), failed(code))
/* For misuse that real HIP would not survive, or whose error the caller would not read. */
#define die(...) (complain(__VA_ARGS__), __builtin_abort())

/* Zeroed memory; never NULL. */
void *allocate(size_t size);

/* A pattern for mkstemp or mkdtemp. */
enum { PATH_SIZE = 4096 };
void temporary_pattern(char path[PATH_SIZE]);

/* Holds the library's one lock to the end of the block. Kernels run under it too. */
#define HOLD_LOCK __attribute__((cleanup(unlock), unused)) int held_ = lock()
int lock(void);
void unlock(const int *held);

#endif
