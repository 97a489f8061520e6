#ifndef TERN_TESTS_THREADS_COMPILING_H
#define TERN_TESTS_THREADS_COMPILING_H

void kernels_of_one_call_compile_at_once(void **state);
void preparing_waits_for_no_kernel_until_it_ends(void **state);
void failure_to_compile_goes_to_the_stream_that_asked(void **state);
void stream_destroyed_while_preparing_leaves_its_kernels(void **state);
void number_of_threads_is_checked(void **state);

#endif
