// Declares the part of HIP that examples/hip_benchmark calls, so that the tests can build it without ROCm.
// tests/stand_in defines these functions.
#pragma once

#include <cstddef>

enum hipError_t : int { hipSuccess = 0 };
enum hipMemcpyKind { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost = 2 };
using hipStream_t = struct OpaqueStream *;
using hipEvent_t = struct OpaqueEvent *;

constexpr unsigned hipHostMallocDefault = 0, hipEventDefault = 0, hipStreamNonBlocking = 1;

extern "C" {
const char *hipGetErrorString(hipError_t error);

hipError_t hipMalloc(void **address, size_t bytes);
hipError_t hipFree(void *address);
hipError_t hipHostMalloc(void **address, size_t bytes, unsigned flags);
hipError_t hipHostFree(void *address);

hipError_t hipMemsetAsync(void *to, int value, size_t bytes, hipStream_t stream);
hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind kind);
hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream);

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamDestroy(hipStream_t stream);

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop);
hipError_t hipEventDestroy(hipEvent_t event);
}
