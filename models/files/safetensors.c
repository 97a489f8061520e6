#include "models/files/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

enum { LENGTH_SIZE = 8, MOST_HEADER_SIZE = 100000000 };

/* Those that Tern lacks are here for buffers, which are checked and then skipped. */
static const struct stored_dtype {
    const char *name;
    int size;
    tern_dtype dtype;
} dtypes[] = {{"F32", 4, TERN_F32},
              {"F16", 2, TERN_F16},
              {"BF16", 2, TERN_BF16},
              {"I32", 4, TERN_I32},
              {"F8_E4M3", 1, TERN_E4M3},
              {"I8", 1, TERN_I8},
              {"F64", 8, 0},
              {"F8_E5M2", 1, 0},
              {"F8_E8M0", 1, 0},
              {"BOOL", 1, 0},
              {"U8", 1, 0},
              {"I16", 2, 0},
              {"U16", 2, 0},
              {"U32", 4, 0},
              {"I64", 8, 0},
              {"U64", 8, 0}};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const lm_stored_tensor *)a)->name, ((const lm_stored_tensor *)b)->name);
}

/* An empty tensor goes before the one that starts where it lies. */
static int compare_places(const void *a, const void *b) {
    const lm_stored_tensor *x = a, *y = b;
    if (x->offset != y->offset) return x->offset < y->offset ? -1 : 1;
    return (x->size > y->size) - (x->size < y->size);
}

lm_stored_tensor *lm_find_stored(const lm_stored_tensors *tensors, const char *name) {
    lm_stored_tensor key = {.name = name};
    if (!tensors->count) return NULL;
    return bsearch(&key, tensors->list, tensors->count, sizeof key, compare_names);
}

const lm_stored_tensor *lm_claim_stored(const lm_stored_tensors *tensors, const char *name,
                                        const char *other_name) {
    lm_stored_tensor *found = lm_find_stored(tensors, name);
    if (!found) found = lm_find_stored(tensors, other_name);
    if (found) found->is_claimed = true;
    return found;
}

bool lm_have_same_data(lm_work *work, const lm_stored_tensor *a, const lm_stored_tensor *b) {
    bool is_same = a->dtype == b->dtype && a->size == b->size;
    lm_file a_file = lm_open_file(work, a->path), b_file = lm_open_file(work, b->path);
    lm_seek(work, &a_file, a->offset);
    lm_seek(work, &b_file, b->offset);
    lm_reader x = {.file = &a_file, .left = a->size}, y = {.file = &b_file, .left = b->size};
    while (is_same && lm_read_block(work, &x) && lm_read_block(work, &y))
        is_same = !memcmp(x.block, y.block, x.size);
    lm_close_file(work, &a_file);
    lm_close_file(work, &b_file);
    return is_same;
}

void *lm_read_stored(lm_work *work, const lm_stored_tensor *tensor) {
    void *data = lm_allocate(work, tensor->size, 1);
    lm_file file = lm_open_file(work, tensor->path);
    lm_read_bytes(work, &file, tensor->offset, data, tensor->size);
    lm_close_file(work, &file);
    return data;
}

/* NULL unless it is a list of integers that are not negative. */
static const int64_t *read_sizes(lm_work *work, const json_t *list) {
    if (!json_is_array(list)) return NULL;
    int64_t *sizes = lm_allocate(work, (int64_t)json_array_size(list) + 1, sizeof *sizes);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *size = json_array_get(list, i);
        sizes[i] = json_integer_value(size);
        if (!json_is_integer(size) || sizes[i] < 0) return NULL;
    }
    return sizes;
}

/* Its data's size in bytes, or -1 if that overflows. */
static int64_t packed_size(const lm_stored_tensor *tensor, int64_t element_size) {
    int64_t size = element_size;
    for (int64_t axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(size, tensor->shape[axis], &size)) return -1;
    return size;
}

static lm_stored_tensor read_entry(lm_work *work, const lm_file *file, int64_t data_start,
                                   const char *name, json_t *object) {
    lm_stored_tensor tensor = {.name = lm_format(work, "%s", name), .path = file->path};
    lm_json entry = {work, lm_format(work, "%s: tensor %s", file->path, name), object};

    const char *dtype_name = lm_json_text(&entry, "dtype", "");
    const struct stored_dtype *dtype = NULL;
    for (int i = 0; i < LM_COUNT(dtypes); i++)
        if (!strcmp(dtype_name, dtypes[i].name)) dtype = &dtypes[i];
    const json_t *shape = lm_json_value(&entry, "shape"),
                 *ends = lm_json_value(&entry, "data_offsets");
    tensor.rank = (int64_t)json_array_size(shape);
    tensor.shape = read_sizes(work, shape);
    const int64_t *offsets = json_array_size(ends) == 2 ? read_sizes(work, ends) : NULL;

    if (!dtype) {
        lm_json_refuse(&entry, "dtype", "expected F32, F16 or BF16");
    } else if (!tensor.shape) {
        lm_json_refuse(&entry, "shape", "expected a list of sizes");
    } else if (!offsets || offsets[0] > offsets[1]) {
        lm_json_refuse(&entry, "data_offsets", "expected a start and an end");
    } else if (offsets[1] - offsets[0] != packed_size(&tensor, dtype->size)) {
        lm_json_refuse(&entry, "data_offsets", "that is not the size of its shape and dtype");
    } else if (offsets[1] > file->size - data_start) {
        LM_REFUSE(work, "%s is truncated: it has %" PRId64 " bytes, and %s ends at byte %" PRIu64,
                  file->path, file->size, name, (uint64_t)data_start + (uint64_t)offsets[1]);
    } else {
        tensor.dtype_name = dtype->name;
        tensor.dtype = dtype->dtype;
        tensor.offset = data_start + offsets[0];
        tensor.size = offsets[1] - offsets[0];
    }
    return tensor;
}

static void check_packing(lm_work *work, const lm_file *file, int64_t data_start,
                          lm_stored_tensor *list, int64_t count) {
    qsort(list, count, sizeof *list, compare_places);
    int64_t end = data_start;
    for (int64_t i = 0; i < count && !work->status; i++) {
        if (list[i].offset > end)
            LM_REFUSE(work, "%s: there is a gap before tensor %s", file->path, list[i].name);
        if (i > 0 && list[i].offset < end)
            LM_REFUSE(work, "%s: tensors %s and %s overlap", file->path, list[i - 1].name,
                      list[i].name);
        end = list[i].offset + list[i].size;
    }
    if (end < file->size)
        LM_REFUSE(work, "%s has %" PRId64 " bytes after its last tensor", file->path,
                  file->size - end);
}

static void check_metadata(lm_work *work, const lm_file *file, json_t *header) {
    lm_json metadata = lm_json_object(&(lm_json){work, file->path, header}, "__metadata__");
    const char *key;
    const json_t *value;
    json_object_foreach(metadata.object, key, value) {
        if (!json_is_string(value))
            lm_json_refuse(&metadata, key, "__metadata__ may hold only strings");
    }
}

static int64_t read_header_size(lm_work *work, const lm_file *file) {
    uint64_t size = 0;
    lm_read_bytes(work, file, 0, &size, LENGTH_SIZE);
    if (work->status) return 0;
    if (!memcmp(&size, "version ", LENGTH_SIZE))
        LM_REFUSE(work, "%s is a Git LFS pointer; fetch the file with `git lfs pull`", file->path);
    else if (size > MOST_HEADER_SIZE)
        LM_REFUSE(work, "%s is not a safetensors file: its header would be over 100 MB",
                  file->path);
    else if ((int64_t)size > file->size - LENGTH_SIZE)
        LM_REFUSE(work, "%s is truncated: it has %" PRId64 " bytes, and a header of %" PRIu64,
                  file->path, file->size, size);
    return work->status ? 0 : (int64_t)size;
}

static json_t *read_header(lm_work *work, const lm_file *file, int64_t size) {
    char *text = lm_allocate(work, size + 1, 1);
    lm_read_bytes(work, file, LENGTH_SIZE, text, size);
    if (work->status) return NULL;
    json_error_t error;
    json_t *header = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    if (!header && json_error_code(&error) == json_error_duplicate_key) {
        /* Jansson quotes only short keys, and stops just after this one. */
        const char *end = text + error.position - 1, *start = end;
        while (start > text && start[-1] != '"') start--;
        LM_REFUSE(work, "%s: its header has a duplicate of %.*s", file->path, (int)(end - start),
                  start);
    } else if (!json_is_object(header)) {
        LM_REFUSE(work, "%s: its header is not valid: %s", file->path,
                  header ? "expected a JSON object" : error.text);
    }
    return header;
}

lm_json lm_read_safetensors_metadata(lm_work *work, const char *path) {
    lm_file file = lm_open_file(work, path);
    json_t *header = read_header(work, &file, read_header_size(work, &file));
    check_metadata(work, &file, header);
    lm_json metadata = {work, path, json_incref(json_object_get(header, "__metadata__"))};
    json_decref(header);
    lm_close_file(work, &file);
    return metadata;
}

static lm_stored_tensors by_name(const lm_work *work, lm_stored_tensors tensors) {
    if (work->status || !tensors.list) return (lm_stored_tensors){0};
    qsort(tensors.list, tensors.count, sizeof *tensors.list, compare_names);
    return tensors;
}

lm_stored_tensors lm_read_safetensors_file(lm_work *work, const char *path) {
    lm_file file = lm_open_file(work, path);
    int64_t header_size = read_header_size(work, &file), data_start = LENGTH_SIZE + header_size;
    json_t *header = read_header(work, &file, header_size);
    check_metadata(work, &file, header);
    json_object_del(header, "__metadata__");

    lm_stored_tensors tensors = {
        lm_allocate(work, (int64_t)json_object_size(header), sizeof *tensors.list), 0};
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        tensors.list[tensors.count++] = read_entry(work, &file, data_start, name, entry);
    }
    check_packing(work, &file, data_start, tensors.list, tensors.count);
    json_decref(header);
    lm_close_file(work, &file);
    return by_name(work, tensors);
}

/* Only the name is judged: Hugging Face's cache is made of links that do leave the folder. */
static bool stays_in_folder(lm_work *work, const char *name) {
    return *name && *name != '/' && !strstr(lm_format(work, "/%s/", name), "/../");
}

/* The shards read so far. JSON objects serve as hash tables, so that time stays linear. */
typedef struct shards {
    const char *folder;
    json_t *names; /* of the shards, each to null */
    json_t *homes; /* a tensor's name to its shard's */
    lm_stored_tensors tensors;
    int64_t capacity;
} shards;

static void append(lm_work *work, shards *s, lm_stored_tensor tensor) {
    lm_stored_tensors *all = &s->tensors;
    if (all->count == s->capacity)
        all->list = lm_grow(work, all->list, &s->capacity, sizeof tensor);
    all->list[all->count++] = tensor;
}

static void read_shard(lm_work *work, shards *s, json_t *shard) {
    const char *name = json_string_value(shard);
    if (json_object_get(s->names, name)) return;
    json_object_set_new(s->names, name, json_null());
    lm_stored_tensors found = lm_read_safetensors_file(work, lm_path_in(work, s->folder, name));
    for (int64_t i = 0; i < found.count; i++) {
        const lm_stored_tensor *t = &found.list[i];
        const char *home = json_string_value(json_object_get(s->homes, t->name));
        if (home)
            LM_REFUSE(work, "%s: tensor %s is in both %s and %s", s->folder, t->name, home, name);
        json_object_set(s->homes, t->name, shard);
        append(work, s, *t);
    }
}

static lm_stored_tensors read_shards(const lm_json *index, const char *folder) {
    lm_work *work = index->work;
    lm_json map = lm_json_object(index, "weight_map");
    if (!json_object_size(map.object))
        lm_json_refuse(index, "weight_map", "expected the shard of each tensor");
    shards s = {folder, json_object(), json_object(), {0}, 0};
    const char *name;
    json_t *shard;
    json_object_foreach(map.object, name, shard) {
        const char *shard_name = json_string_value(shard);
        if (!shard_name || !stays_in_folder(work, shard_name))
            lm_json_refuse(&map, name, "expected the name of a shard inside the folder");
        if (work->status) break;
        read_shard(work, &s, shard);
        if (!json_equal(json_object_get(s.homes, name), shard))
            LM_REFUSE(work, "%s lacks tensor %s, which %s puts there",
                      lm_path_in(work, folder, shard_name), name, index->path);
    }
    json_decref(s.names);
    json_decref(s.homes);
    return s.tensors;
}

lm_stored_tensors lm_read_safetensors(lm_work *work, const char *folder) {
    lm_stored_tensors tensors = {0};
    const char *whole = lm_path_in(work, folder, "model.safetensors");
    const char *index_path = lm_path_in(work, folder, "model.safetensors.index.json");
    if (lm_path_exists(whole)) {
        tensors = lm_read_safetensors_file(work, whole);
    } else if (lm_path_exists(index_path)) {
        lm_json index = lm_read_json(work, index_path);
        tensors = read_shards(&index, folder);
        json_decref(index.object);
    } else {
        bool is_pickled = lm_path_exists(lm_path_in(work, folder, "pytorch_model.bin")) ||
                          lm_path_exists(lm_path_in(work, folder, "pytorch_model.bin.index.json"));
        LM_REFUSE(
            work, "%s has neither model.safetensors nor model.safetensors.index.json%s", folder,
            is_pickled ? "; convert pytorch_model.bin with transformers' save_pretrained" : "");
    }
    return by_name(work, tensors);
}

/* Moves `offset` past its data. */
static json_t *make_entry(const lm_stored_tensor *tensor, json_int_t *offset) {
    const struct stored_dtype *dtype = dtypes;
    while (dtype->dtype && dtype->dtype != tensor->dtype) dtype++;
    json_t *shape = json_array();
    for (int64_t axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    json_int_t start = *offset;
    *offset += packed_size(tensor, dtype->size);
    return json_pack("{s:s, s:o, s:[I, I]}", "dtype", dtype->name, "shape", shape, "data_offsets",
                     start, *offset);
}

void lm_write_safetensors_header(lm_work *work, const lm_file *file, const lm_stored_tensor *list,
                                 int64_t count, json_t *metadata) {
    json_t *header = json_pack("{s:{s:s}}", "__metadata__", "format", "pt");
    json_object_update(json_object_get(header, "__metadata__"), metadata);
    json_int_t offset = 0;
    bool is_whole = true;
    for (int64_t i = 0; i < count && is_whole; i++)
        is_whole = !json_object_set_new(header, list[i].name, make_entry(&list[i], &offset));
    char *text = is_whole ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    if (!text) {
        lm_fail(work, TERN_ERROR_OUT_OF_MEMORY, "no memory for the header of %s", file->path);
        return;
    }
    /* Blanks align the data, for readers that map the file. */
    int64_t length = (int64_t)strlen(text), padded = (length + 7) / 8 * 8;
    lm_write_bytes(work, file, &padded, LENGTH_SIZE);
    lm_write_bytes(work, file, text, length);
    lm_write_bytes(work, file, "       ", padded - length);
    free(text);
}
