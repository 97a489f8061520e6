/* The quantization_config of a config.json. */
#ifndef MODELS_FILES_QUANTIZATION_CONFIG_H
#define MODELS_FILES_QUANTIZATION_CONFIG_H

#include "models/files/checkpoint.h"
#include "models/files/json.h"

lm_quantization lm_read_quantization(const lm_json *file);

#endif
