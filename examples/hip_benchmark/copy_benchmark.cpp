// A HIP benchmark that hiplab can gate: it uploads a pinned buffer in CHUNKS copies (default 4).
// One process is one run, and prints one line of the gpu-runs format: each case's samples, in ns.
// docs/guides/gate-your-own-benchmark.md shows how to build and gate it.

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

constexpr int WARM_UPS = 5, SAMPLES = 20;
// A single upload after a pause is too noisy to judge, so a sample is the mean of several.
constexpr int UPLOADS = 8;
// The data never holds this value, so a byte that was not copied cannot pass the check.
constexpr unsigned char POISON = 0xff;

[[noreturn]] static void fail(const std::string &message) {
  std::fprintf(stderr, "copy_benchmark: %s\n", message.c_str());
  std::exit(EXIT_FAILURE);
}

#define CHECK(call)                                                                                          \
  do {                                                                                                       \
    const hipError_t error = (call);                                                                         \
    if (error != hipSuccess)                                                                                 \
      fail(std::string(#call ": ") + hipGetErrorString(error));                                              \
  } while (false)

// Gives the samples of one case, with commas between them. Only the uploads are timed.
static std::string measure_upload(size_t bytes, size_t chunks) {
  unsigned char *source, *device, *result;
  hipStream_t stream;
  hipEvent_t start, stop;
  CHECK(hipHostMalloc(reinterpret_cast<void **>(&source), bytes, hipHostMallocDefault));
  CHECK(hipHostMalloc(reinterpret_cast<void **>(&result), bytes, hipHostMallocDefault));
  CHECK(hipMalloc(reinterpret_cast<void **>(&device), bytes));
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipEventCreateWithFlags(&start, hipEventDefault));
  CHECK(hipEventCreateWithFlags(&stop, hipEventDefault));
  std::minstd_rand random(bytes);
  std::generate_n(source, bytes, [&] { return random() % POISON; });

  const size_t chunk = (bytes + chunks - 1) / chunks;
  std::string samples;
  for (int sample = -WARM_UPS; sample < SAMPLES; sample++) {
    CHECK(hipMemsetAsync(device, POISON, bytes, stream));
    CHECK(hipStreamSynchronize(stream));

    CHECK(hipEventRecord(start, stream));
    for (int upload = 0; upload < UPLOADS; upload++)
      for (size_t offset = 0; offset < bytes; offset += chunk)
        CHECK(hipMemcpyAsync(device + offset, source + offset, std::min(chunk, bytes - offset),
                             hipMemcpyHostToDevice, stream));
    CHECK(hipEventRecord(stop, stream));
    CHECK(hipStreamSynchronize(stream));
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));

    std::fill_n(result, bytes, POISON);
    CHECK(hipMemcpy(result, device, bytes, hipMemcpyDeviceToHost));
    if (!std::equal(source, source + bytes, result))
      fail("wrong data at byte " +
           std::to_string(std::mismatch(source, source + bytes, result).first - source) + " of " +
           std::to_string(bytes));
    if (sample >= 0)
      samples += (sample ? ", " : "") + std::to_string(milliseconds * 1e6 / UPLOADS);
  }

  CHECK(hipEventDestroy(stop));
  CHECK(hipEventDestroy(start));
  CHECK(hipStreamDestroy(stream));
  CHECK(hipFree(device));
  CHECK(hipHostFree(result));
  CHECK(hipHostFree(source));
  return samples;
}

int main() {
  const char *setting = std::getenv("CHUNKS");
  char *end;
  const long chunks = std::strtol(setting ? setting : "4", &end, 10);
  if (*end || chunks < 1)
    fail("CHUNKS must be a whole number, 1 or more");

  // The number of chunks is what gets compared, so it is not part of the ids.
  std::string cases;
  for (const size_t mebibytes : {1, 2, 4}) {
    const std::string id = "chunked_upload/dir=h2d/size=" + std::to_string(mebibytes) + "MiB";
    cases += (cases.empty() ? "\"" : ", \"") + id + "\": [" + measure_upload(mebibytes << 20, chunks) + "]";
  }
  std::printf("{%s}\n", cases.c_str());
}
