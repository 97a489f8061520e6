/* The rate of a bare loop of mma.sync, which bounds the targets sm80, sm86 and sm120. Its operands
 * are random bf16, since zeros draw less power, and it lasts about as long as a large product. */
#include <algorithm>
#include <cstdio>
#include <cuda_bf16.h>
#include <random>
#include <vector>

constexpr int THREADS = 256, FRAGMENTS = 4, WORDS = 8 * FRAGMENTS, STEPS = 4096, ROUNDS = 21;

__global__ void __launch_bounds__(THREADS) loop(const unsigned *operands, float *out) {
    unsigned x[WORDS];
    float sums[FRAGMENTS * FRAGMENTS * 2][4] = {};
    for (int i = 0; i < WORDS; i++) x[i] = operands[threadIdx.x * WORDS + i];
#pragma unroll 4
    for (int step = 0; step < STEPS; step++)
#pragma unroll
        for (int i = 0; i < FRAGMENTS * FRAGMENTS * 2; i++) {
            const unsigned *a = x + i / 2 % FRAGMENTS * 4;
            const unsigned *b = x + WORDS / 2 + i / 2 / FRAGMENTS * 4 + i % 2 * 2;
            float *c = sums[i];
            asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, "
                "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
        }
    float total = 0;
    for (const auto &c : sums) total += c[0] + c[1] + c[2] + c[3];
    out[blockIdx.x * THREADS + threadIdx.x] = total;
}

int main() {
    std::mt19937 bits;
    std::normal_distribution<float> normal;
    std::vector<__nv_bfloat16> values(2 * WORDS * THREADS);
    for (auto &value : values) value = __float2bfloat16(normal(bits));

    cudaDeviceProp device = {};
    unsigned *operands = nullptr;
    float *out = nullptr;
    cudaEvent_t start = nullptr, end = nullptr;
    cudaGetDeviceProperties(&device, 0);
    int groups = device.multiProcessorCount;
    cudaMalloc(&operands, 2 * values.size());
    cudaMalloc(&out, sizeof *out * groups * THREADS);
    cudaMemcpy(operands, values.data(), 2 * values.size(), cudaMemcpyHostToDevice);
    cudaEventCreate(&start), cudaEventCreate(&end);

    std::vector<float> milliseconds(ROUNDS);
    for (float &time : milliseconds) {
        loop<<<groups, THREADS>>>(operands, out); /* hides the next launch */
        cudaEventRecord(start);
        loop<<<groups, THREADS>>>(operands, out);
        cudaEventRecord(end);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&time, start, end);
    }
    if (cudaError_t error = cudaGetLastError()) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        return 1;
    }
    std::sort(milliseconds.begin(), milliseconds.end());
    double instructions = 2.0 * FRAGMENTS * FRAGMENTS * STEPS * groups * THREADS / 32;
    printf("%s: %.0f TFLOP/s\n", device.name,
           instructions * 2 * 16 * 8 * 16 / milliseconds[ROUNDS / 2] / 1e9);
}
