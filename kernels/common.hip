// What every kernel shares. The files in this folder are joined into one translation unit, this one first,
// and compiled at run time by hipRTC or NVRTC. They include nothing, since neither compiler can be relied on
// to find a header.
//
// Each kernel takes one struct, whose Rust counterpart is in src/backend/gpu/launch.rs.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define MAX_RANKS 64
#define BLOCK 256 // a multiple of both wavefront widths
#define INLINE __device__ inline __attribute__((always_inline))
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)

// NVIDIA copies a by-value table to local memory when it is indexed at run time, which halves
// the speed of a copy. __grid_constant__ leaves it in constant memory, where AMD has it anyway.
#if defined(HIPLAB_NVIDIA) && __CUDA_ARCH__ >= 700
#define ARGUMENTS const __grid_constant__
#else
#define ARGUMENTS const
#endif

// In the order of DataType and ReduceOp in src/model/numeric.rs.
enum DataType { F32, F64, I32, I64, F16, BF16 };
enum ReduceOp { SUM, MIN, MAX, AVG };

template <typename To, typename From> INLINE To reinterpret(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// An element type: how it is stored, and the type in which it is combined.
template <typename T> struct Plain {
  typedef T Stored;
  typedef T Wide;
  static INLINE Wide widen(Stored x) { return x; }
  static INLINE Stored narrow(Wide x) { return x; }
};

struct Half {
  typedef u16 Stored;
  typedef float Wide;
#ifdef HIPLAB_NVIDIA
  static INLINE float widen(u16 x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
  }
  static INLINE u16 narrow(float x) {
    u16 stored;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(stored) : "f"(x));
    return stored;
  }
#else
  static INLINE float widen(u16 x) { return (float)reinterpret<_Float16>(x); }
  static INLINE u16 narrow(float x) { return reinterpret<u16>((_Float16)x); }
#endif
};

struct BrainFloat {
  typedef u16 Stored;
  typedef float Wide;
  static INLINE float widen(u16 x) { return reinterpret<float>((u32)x << 16); }
  static INLINE u16 narrow(float x) { // to nearest, ties to even
    const u32 bits = reinterpret<u32>(x);
    return (u16)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
};

INLINE u64 thread_index() { return (u64)blockIdx.x * BLOCK + threadIdx.x; }

// The row of the grid that a thread works on, and its index within that row.
struct Position {
  u32 row;
  u64 thread;
};

// Blocks start row by row, which is fastest for memory. But where each row uses a different link, that would
// keep only one link busy at a time. So there neighbouring blocks take different rows. That is a kernel of
// its own, whose name ends in _across, since choosing at run time made small launches 5% slower.
template <bool ACROSS> INLINE Position position() {
  if (!ACROSS)
    return {blockIdx.y, thread_index()};
  const u32 block = blockIdx.y * gridDim.x + blockIdx.x;
  return {block % gridDim.y, (u64)(block / gridDim.y) * BLOCK + threadIdx.x};
}

// The widest access that one thread can make.
struct __attribute__((aligned(16))) Vector {
  u32 word[4];
};

// The tests' stand-in for a GPU defines these, to see which links a kernel uses at the same time.
#ifndef NOTE_LOAD
#define NOTE_LOAD(at)
#define NOTE_STORE(at)
#endif

template <typename T> INLINE T load(const T *at) {
  NOTE_LOAD(at);
  return *at;
}

template <typename T> INLINE void store(T *at, T value) {
  NOTE_STORE(at);
  *at = value;
}

// The 16 bytes that start `skew` bytes after the aligned address `at`. It loads both vectors that
// they overlap; the neighbouring thread wants the second one too, so memory is read only once.
// Bytes outside the caller's range are loaded but not used, and lie in the buffer's guard band.
INLINE Vector load_skewed(const Vector *at, u32 skew) {
  const Vector low = load(at), high = at[1];
  u32 w[7] = {low.word[0], low.word[1], low.word[2], low.word[3], high.word[0], high.word[1], high.word[2]};
  u32 last = high.word[3];
  u32 x[6];
#pragma unroll
  for (int i = 0; i < 5; i++)
    x[i] = skew & 8 ? w[i + 2] : w[i];
  x[5] = skew & 8 ? last : w[5];
  Vector out;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const u32 first = skew & 4 ? x[i + 1] : x[i], second = skew & 4 ? x[i + 2] : x[i + 1];
    out.word[i] = (u32)(((u64)second << 32 | first) >> (skew & 3) * 8);
  }
  return out;
}

// A destination cut into the bytes before its first aligned vector, the vectors, and the rest.
struct Cut {
  u64 head, vectors, tail;
};

INLINE Cut cut(const u8 *destination, u64 bytes) {
  const u64 gap = (0 - (u64)destination) & 15, head = gap < bytes ? gap : bytes;
  return {head, (bytes - head) / 16, (bytes - head) % 16};
}
