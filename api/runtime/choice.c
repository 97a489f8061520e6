/* Lists the backends' devices, and chooses one from text such as "hip,opencl:1". */
#include "api/core/args.h"
#include "api/runtime/cache_folder.h"
#include "api/runtime/choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tern/interop.h>
#include <unistd.h>

static const tern_backend *const backends[] = {&tern_cuda_backend, &tern_hip_backend,
                                               &tern_opencl_backend};

enum { MAX_CHOICES = 16, MAX_LETTERS = 255 };

typedef struct {
    const tern_backend *backend; /* NULL: auto */
    int index;
} choice;

const char *tern_backend_name(int index) {
    return index >= 0 && index < TERN_COUNT(backends) ? backends[index]->name : NULL;
}

static const tern_backend *backend_named(const char *name) {
    for (int i = 0; i < TERN_COUNT(backends); i++)
        if (!strcmp(name, backends[i]->name)) return backends[i];
    return NULL;
}

static tern_result start(const tern_backend *backend, const tern_settings *settings, int *count) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    tern_setup setup = tern_setup_for(backend, settings);
    tern_forbid_fork();
    pthread_mutex_lock(&lock);
    tern_result result = backend->start(&setup, count);
    pthread_mutex_unlock(&lock);
    return result;
}

static tern_result describe(choice c, const tern_settings *settings, tern_chip *chip) {
    int count = 0;
    TERN_TRY(start(c.backend, settings, &count));
    if (c.index < 0 || c.index >= count)
        return tern_result_fail(TERN_RESULT_UNAVAILABLE, "there is no device %d; the last is %s:%d",
                                c.index, c.backend->name, count - 1);
    *chip = (tern_chip){0};
    return c.backend->describe(c.index, chip);
}

static tern_status enter_backend(const char *call, const char *backend,
                                 const tern_device_options *options, const tern_backend **found,
                                 tern_settings *settings) {
    TERN_TRY(tern_enter(call, NULL));
    TERN_TRY(tern_read_settings(options, settings));
    TERN_REQUIRE_GIVEN(backend);
    char name[16];
    *found = tern_normalise(backend, name, sizeof name) ? backend_named(name) : NULL;
    TERN_REQUIRE(*found, "backend is \"%.100s\"; expected cuda, hip or opencl", backend);
    return TERN_OK;
}

tern_status tern_backend_count_devices(const char *backend, const tern_device_options *options,
                                       int *count) {
    const tern_backend *found;
    tern_settings settings;
    TERN_TRY(enter_backend(__func__, backend, options, &found, &settings));
    TERN_REQUIRE_GIVEN(count);
    *count = 0;
    return tern_from_backend(start(found, &settings, count));
}

tern_status tern_backend_describe_device(const char *backend, int index,
                                         const tern_device_options *options,
                                         tern_device_info *info) {
    choice c = {NULL, index};
    tern_settings settings;
    tern_chip chip;
    TERN_TRY(enter_backend(__func__, backend, options, &c.backend, &settings));
    TERN_TRY(tern_from_backend(describe(c, &settings, &chip)));
    tern_choose_target(&chip, settings.target);
    return tern_write_info(c.backend, index, &chip, info);
}

static bool parse_choice(char *word, choice *parsed) {
    char *colon = strchr(word, ':');
    *parsed = (choice){0};
    if (colon) {
        *colon = 0;
        size_t digits = strspn(colon + 1, "0123456789");
        if (digits < 1 || digits > 4 || colon[1 + digits]) return false;
        parsed->index = (int)strtol(colon + 1, NULL, 10);
    }
    parsed->backend = backend_named(word);
    return parsed->backend || !strcmp(word, "auto");
}

static tern_status parse_choices(const char *text, choice *choices, int *count) {
    char words[MAX_LETTERS + 2], *rest = NULL;
    tern_normalise(text, words, sizeof words);
    bool is_sound = strlen(words) <= MAX_LETTERS;
    *count = 0;
    for (char *word = strtok_r(words, ",", &rest); word && is_sound;
         word = strtok_r(NULL, ",", &rest))
        is_sound = *count < MAX_CHOICES && parse_choice(word, &choices[(*count)++]);
    TERN_REQUIRE(
        is_sound,
        "the backend (TERN_BACKEND) is \"%.100s\"; expected cuda, hip, opencl or auto, each "
        "with an optional device (opencl:1), or a list of up to %d of them (hip,opencl)",
        text, MAX_CHOICES);
    if (!*count) choices[(*count)++] = (choice){0};
    return TERN_OK;
}

typedef struct {
    const tern_settings *settings;
    char reasons[TERN_MESSAGE_SIZE];
} search;

/* Notes why a choice failed, if it did. */
static bool succeeded(search *s, choice c, tern_result result) {
    if (!result) return true;
    size_t used = strlen(s->reasons);
    snprintf(s->reasons + used, sizeof s->reasons - used, "\n  %s: %.1000s", c.backend->name,
             tern_result_message());
    tern_log(&s->settings->log, TERN_SAY_INFO, "not using %s: %s", c.backend->name,
             tern_result_message());
    return false;
}

/* OpenCL comes last and lists GPUs first, so the first device found is a GPU if there is one. For
 * auto:1, the backend is still the first that has any: the second GPU is meant, never a CPU. */
static bool open_first(search *s, choice *c, void **native) {
    const tern_backend *asked = c->backend;
    for (int i = 0; i < TERN_COUNT(backends); i++) {
        tern_chip chip;
        int count;
        c->backend = backends[i];
        if ((asked && asked != c->backend) ||
            !succeeded(s, *c, start(c->backend, s->settings, &count)))
            continue;
        if (succeeded(s, *c, describe(*c, s->settings, &chip)) &&
            succeeded(s, *c, c->backend->open(c->index, native)))
            return true;
        if (c->index) return false;
    }
    return false;
}

tern_status tern_device_open(const tern_device_options *options, tern_device **device) {
    TERN_TRY(tern_enter(__func__, NULL));
    TERN_REQUIRE_GIVEN(device);
    *device = NULL;
    tern_settings settings;
    choice choices[MAX_CHOICES];
    int count;
    TERN_TRY(tern_read_settings(options, &settings));
    TERN_TRY(parse_choices(settings.options.backend, choices, &count));

    search s = {&settings, ""};
    void *native;
    for (choice *c = choices; c < choices + count; c++)
        if (open_first(&s, c, &native))
            return tern_device_around(c->backend, c->index, native, &settings, device);
    return tern_fail(TERN_ERROR_UNAVAILABLE, "no device could be opened%s", s.reasons);
}

tern_status tern_device_open_on(const tern_backend *backend, int index,
                                const tern_device_options *options, tern_device **device) {
    tern_settings settings;
    tern_chip chip;
    void *native;
    TERN_TRY(tern_enter(__func__, NULL));
    TERN_TRY(tern_read_settings(options, &settings));
    TERN_TRY(tern_from_backend(describe((choice){backend, index}, &settings, &chip)));
    TERN_TRY(tern_from_backend(backend->open(index, &native)));
    return tern_device_around(backend, index, native, &settings, device);
}

tern_status tern_device_wrap_opencl(void *context, void *device_id,
                                    const tern_device_options *options, tern_device **device) {
    const tern_backend *backend;
    tern_settings settings;
    TERN_TRY(enter_backend(__func__, "opencl", options, &backend, &settings));
    TERN_REQUIRE(context && device_id && device, "context, device_id or device is NULL");
    int count, index;
    void *native;
    TERN_TRY(tern_from_backend(start(backend, &settings, &count)));
    TERN_TRY(tern_from_backend(tern_opencl_open_in(context, device_id, &index, &native)));
    return tern_device_around(backend, index, native, &settings, device);
}

const char *tern_chip_name(int index) { return tern_absent_cuda_name(index); }

tern_status tern_device_open_for_pack(const char *chip, const char *folder,
                                      const tern_device_options *options, tern_device **device) {
    tern_settings settings;
    TERN_TRY(tern_enter(__func__, NULL));
    TERN_REQUIRE(folder && *folder && device, "folder is NULL or empty, or device is NULL");
    *device = NULL;
    TERN_TRY(tern_read_settings(options, &settings));
    settings.options.pack_dir = folder;
    char name[128];
    int number = 0;
    tern_normalise(chip, name, sizeof name);
    if (chip) TERN_TRY(tern_from_backend(tern_find_absent_cuda(name, &number)));

    int made = tern_make_cache_folder(folder, 0755, &settings.log);
    TERN_REQUIRE(made >= 0,
                 "cannot make a pack in %s: it must be a folder that you own, and that others "
                 "can't write to",
                 folder);
    close(made);
    TERN_TRY(chip
                 ? tern_device_open_on(&tern_absent_cuda_backend, number, &settings.options, device)
                 : tern_device_open(&settings.options, device));
    (*device)->kernels.fills_pack = true;
    if (chip) (*device)->index = 0;
    return TERN_OK;
}
