/* Tern: transformer kernels for CUDA, HIP and OpenCL. This header includes all the others. */
#ifndef TERN_TERN_H
#define TERN_TERN_H

#include <tern/base.h>
#include <tern/buffer.h>
#include <tern/device.h>
#include <tern/event.h>
#include <tern/graph.h>
#include <tern/interop.h>
#include <tern/kernel.h>
#include <tern/rope.h>
#include <tern/stream.h>
#include <tern/tensor.h>

#endif
