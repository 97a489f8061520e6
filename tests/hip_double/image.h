/* Loading a compiled kernel, and keeping a launch's arguments. */
#ifndef HIP_DOUBLE_IMAGE_H
#define HIP_DOUBLE_IMAGE_H

#include <stddef.h>

/* 0 if it is no ELF file. */
size_t image_size(const void *image);

/* For dlsym, or NULL. Each call gives a copy with variables of its own. */
void *open_image(const void *image);

/* `sizes` ends in 0, and the copy in NULL. */
void **copy_arguments(void **arguments, const unsigned *sizes);
void free_arguments(void **copies);

#endif
