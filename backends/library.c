#include "backends/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const tern_library_search *search;
    const tern_logger *log;
    tern_library *library;
    char refusal[1024]; /* why a file that exists didn't load */
} hunt;

/* A library stays loaded for good: vendors' threads and exit handlers outlive any dlclose. */
static bool try_file(hunt *h, const char *path, const char *name) {
    h->library->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!h->library->handle) {
        const char *why = dlerror();
        tern_log(h->log, TERN_SAY_DEBUG, "%s", why);
        if (strncmp(why, name, strlen(name)) != 0)
            snprintf(h->refusal, sizeof h->refusal, " (%s)", why);
        return false;
    }
    h->library->name = name;
    struct link_map *loaded;
    if (dlinfo(h->library->handle, RTLD_DI_LINKMAP, &loaded) == 0) {
        const char *slash = strrchr(loaded->l_name, '/');
        snprintf(h->library->folder, sizeof h->library->folder, "%.*s",
                 slash ? (int)(slash - loaded->l_name) : 0, loaded->l_name);
    }
    tern_log(h->log, TERN_SAY_INFO, "loaded %s/%s", h->library->folder, name);
    return true;
}

static bool try_installation(hunt *h, const char *root) {
    if (!root || !*root) return false;
    static const char *const subfolders[] = {"", "/lib64", "/lib"};
    for (const char *const *name = h->search->names; *name; name++)
        for (size_t i = 0; i < sizeof subfolders / sizeof *subfolders; i++) {
            char path[2048];
            snprintf(path, sizeof path, "%s%s/%s", root, subfolders[i], *name);
            if (access(path, F_OK) == 0 && try_file(h, path, *name)) return true;
        }
    return false;
}

tern_result tern_library_open(const tern_library_search *search, const tern_setup *setup,
                              tern_library *library) {
    *library = (tern_library){0};
    hunt h = {search, &setup->log, library, ""};
    if (try_installation(&h, setup->library_path)) return TERN_RESULT_OK;
    for (const char *const *name = search->names; *name; name++)
        if (try_file(&h, *name, *name)) return TERN_RESULT_OK;
    for (const char *const *root = search->roots; root && *root; root++)
        if (try_installation(&h, secure_getenv(*root))) return TERN_RESULT_OK;
    for (const char *const *folder = search->folders; folder && *folder; folder++)
        if (try_installation(&h, *folder)) return TERN_RESULT_OK;

    char names[256] = "";
    for (const char *const *name = search->names; *name; name++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                 name == search->names ? "" : " or ", *name);
    return tern_result_fail(TERN_RESULT_UNAVAILABLE, "cannot load %s%s; %s", names, h.refusal,
                            search->advice);
}

tern_function tern_library_function(tern_library *library, const char *symbol) {
    union {
        void *object;
        tern_function function;
    } found = {dlsym(library->handle, symbol)};
    if (!found.object) library->missing = symbol;
    return found.function;
}

tern_result tern_library_check(const tern_library *library) {
    if (!library->missing) return TERN_RESULT_OK;
    return tern_result_fail(TERN_RESULT_UNAVAILABLE, "%s/%s has no %s; install a newer version",
                            library->folder, library->name, library->missing);
}
