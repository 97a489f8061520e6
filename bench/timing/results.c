#include "bench/timing/results.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "bench/analysis/reading.h"
#include "bench/timing/statistics.h"
#include "commit.h"

_Static_assert((int)MOST_ROUNDS <= (int)MOST_SAMPLES, "every round is a sample");

static void set_real(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, json_real(value));
}

static void set_integer(json_t *object, const char *key, int64_t value) {
    json_object_set_new(object, key, json_integer(value));
}

static void set_text(json_t *object, const char *key, const char *value) {
    json_object_set_new(object, key, text_to_json(value));
}

static json_t *stats(const timing *timing) {
    statistics s = statistics_of(timing->seconds, timing->rounds);
    json_t *object = json_object(), *data = json_array();
    set_real(object, "min", s.min);
    set_real(object, "max", s.max);
    set_real(object, "mean", s.mean);
    set_real(object, "stddev", s.stddev);
    set_real(object, "median", s.median);
    set_real(object, "q1", s.q1);
    set_real(object, "q3", s.q3);
    set_real(object, "iqr", s.q3 - s.q1);
    set_real(object, "ld15iqr", s.low_whisker);
    set_real(object, "hd15iqr", s.high_whisker);
    set_real(object, "ops", 1 / s.mean);
    set_real(object, "total", s.total);
    set_integer(object, "rounds", timing->rounds);
    set_integer(object, "iterations", 1);
    set_integer(object, "stddev_outliers", s.stddev_outliers);
    set_integer(object, "iqr_outliers", s.iqr_outliers);
    json_object_set_new(object, "outliers",
                        json_sprintf("%d;%d", s.stddev_outliers, s.iqr_outliers));
    for (int i = 0; i < timing->rounds; i++)
        json_array_append_new(data, json_real(timing->seconds[i]));
    json_object_set_new(object, "data", data);
    return object;
}

static json_t *parameters(const fixture *fx) {
    json_t *object = json_object();
    const parameter *p;
    for (int i = 0; (p = workload_parameter_at(fx->workload, i)); i++) {
        int64_t value = fx->small ? p->small : p->full;
        if (!strcmp(p->name, "dtype"))
            set_text(object, p->name, tern_dtype_name((tern_dtype)value));
        else
            set_integer(object, p->name, value);
    }
    return object;
}

static json_t *kernels(const breakdown *b) {
    json_t *list = json_array();
    for (const kernel_share *k = b->kernels; k < b->kernels + b->count; k++)
        json_array_append_new(list, json_pack("{ss si sf}", "name", k->name, "launches",
                                              k->launches, "seconds", k->seconds));
    return list;
}

static json_t *extra_info(const measurement *m, const suite *home) {
    const fixture *fx = &m->fixture;
    json_t *object = json_object();
    set_text(object, "suite", home->name);
    set_text(object, "device", fx->context->info.name);
    set_text(object, "driver", fx->context->info.driver);
    set_text(object, "compiler", tern_device_compiler(fx->context->device));
    set_text(object, "target", fx->context->info.target);
    set_text(object, "commit", BENCH_COMMIT);
    set_text(object, "method", method_name(m->method));
    set_integer(object, "launches", (int64_t)m->launches);
    if (m->method.by_kernel) json_object_set_new(object, "kernels", kernels(&m->kernels));
    json_object_set_new(object, "parameters", parameters(fx));
    set_integer(object, "bytes", fx->bytes);
    set_real(object, "gb_per_s", (double)fx->bytes / m->timing.median / 1e9);
    if (!fx->is_compute_bound) {
        set_real(object, "ceiling_seconds", m->ceiling.seconds);
        set_real(object, "ceiling_share", m->ceiling.seconds / m->timing.median);
        set_text(object, "ceiling_copy", m->ceiling.is_kernel ? "kernel" : "driver");
    }
    if (fx->flops) {
        set_integer(object, "flops", fx->flops);
        set_real(object, "tflop_per_s", (double)fx->flops / m->timing.median / 1e12);
    }
    return object;
}

json_t *results_entry(const measurement *m, const suite *home, const char *backend) {
    const char *name = m->fixture.workload->name, *size = m->fixture.small ? "small" : "full";
    json_t *entry = json_object(), *params = json_object();
    set_text(params, "workload", name);
    set_text(params, "backend", backend);
    set_text(params, "size", size);
    set_text(entry, "group", name);
    json_object_set_new(entry, "name", json_sprintf("%s[%s-%s]", name, backend, size));
    json_object_set_new(entry, "fullname",
                        json_sprintf("%s::%s[%s-%s]", home->name, name, backend, size));
    json_object_set_new(entry, "param", json_sprintf("%s-%s", backend, size));
    json_object_set_new(entry, "params", params);
    json_object_set_new(entry, "extra_info", extra_info(m, home));
    json_object_set_new(entry, "options",
                        json_pack("{ss sb}", "timer", method_timer(m->method), "warmup", true));
    json_object_set_new(entry, "stats", stats(&m->timing));
    return entry;
}

static json_t *machine_info(void) {
    struct utsname host = {0};
    uname(&host);
    json_t *object = json_object();
    set_text(object, "node", host.nodename);
    set_text(object, "machine", host.machine);
    set_text(object, "system", host.sysname);
    set_text(object, "release", host.release);
    set_text(object, "tern_version", tern_version());
    return object;
}

json_t *results_document(json_t *entries, const char *partial) {
    char datetime[32];
    time_t now = time(NULL);
    strftime(datetime, sizeof datetime, "%Y-%m-%dT%H:%M:%S+00:00", gmtime(&now));
    /* The version is that of the pytest-benchmark whose format this is. */
    return json_pack("{si ss* so s{ss} sO ss ss}", "tern_format", RESULTS_FORMAT, "partial",
                     partial, "machine_info", machine_info(), "commit_info", "id", BENCH_COMMIT,
                     "benchmarks", entries, "datetime", datetime, "version", "4.0.0");
}
