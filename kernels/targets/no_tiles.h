#error "a kernel that includes tile.h needs `tiles` in its tern_kernel_options"
