/* Tern: transformer kernels for CUDA, HIP and OpenCL. This header includes all the others. */
#ifndef TERN_TERN_H
#define TERN_TERN_H

#include <tern/activation.h>
#include <tern/adamw.h>
#include <tern/arithmetic.h>
#include <tern/attention.h>
#include <tern/base.h>
#include <tern/buffer.h>
#include <tern/copy.h>
#include <tern/device.h>
#include <tern/embedding.h>
#include <tern/event.h>
#include <tern/experts.h>
#include <tern/gemm.h>
#include <tern/graph.h>
#include <tern/interop.h>
#include <tern/kernel.h>
#include <tern/norm.h>
#include <tern/packed.h>
#include <tern/quantize.h>
#include <tern/random.h>
#include <tern/reduce.h>
#include <tern/rope.h>
#include <tern/sampling.h>
#include <tern/softmax.h>
#include <tern/stream.h>
#include <tern/tensor.h>

#endif
