/* A tap on the backends' calls to vendors. The test is linked with dlopen and dlsym wrapped, so a
 * backend binds functions that count, fail or alter each call on its way to the real library. */
#ifndef TERN_TESTS_DRIVERS_TAP_H
#define TERN_TESTS_DRIVERS_TAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct vendor_call {
    const char *backend, *name, *result_type;
    int arity;
    void (*tapped)(void), (*real)(void);
    /* Runs in the real function's place, if set. No vendor's function takes a float by value, so
     * each argument is a word. */
    intptr_t (*stand_in)(const struct vendor_call *call, intptr_t *words);
    int lasting_failure; /* a code that every call returns, if set */
    int live;            /* for one that destroys objects: how many of them there are */
    int failures, reports;
} vendor_call;

/* Ends in one without a name. */
extern vendor_call vendor_calls[];
vendor_call *call_named(const char *name);
intptr_t call_real(const vendor_call *call, const intptr_t *words);
bool is_destructor(const vendor_call *call);

/* Libraries and symbols whose names contain this aren't found. NULL: all are. */
extern const char *hidden;

/* One that names or recalls an error has no way to fail. A push fails only for a context that is
 * gone with all that it held, so never just once. */
bool can_be_trapped(const vendor_call *call);

/* Fails one call with `code`, after `skipped` others. disarm() says which it was, if any. */
void arm(int skipped, int code);
vendor_call *disarm(void);

/* Lists what the vendor has made and not been asked to destroy, as "hipFree: 2; ". */
typedef struct {
    char text[1024];
} census;
census take_census(void);

#endif
